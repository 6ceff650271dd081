/* Walks a graph in order, and makes its steps. */
#include "backend/plan/planner.h"

static void plan_view(Planner *planner, Node *node)
{
    Place source = place_of(planner, node->inputs[0]);
    Place *place = &planner->places[node->id];
    if (view_place(source, node->type.shape, node->view, place))
        return;
    *place = dense_copy(planner, source);
    place->shape = node->type.shape;
    place->view = node->view;
}

static void plan_pad(Planner *planner, Node *node)
{
    Place whole = place_of(planner, node);
    Place inside = place_of(planner, node->inputs[0]);
    copy_place(planner, inside, part_of_place(whole, inside.shape, node->pad.before));
    Step *step = new_step(planner, STEP_BORDER, node);
    Place value = place_of(planner, node->inputs[1]);
    PUSH(planner->job, step->inputs, value);
    step->output = whole;
    if (!shape_equal(whole.shape, inside.shape))
        add_step(planner, step);
}

static void plan_concat(Planner *planner, Node *node)
{
    Place whole = place_of(planner, node);
    int64_t corner[MAX_RANK] = {0};
    for (int k = 0; k < node->input_count; k++) {
        Place part = place_of(planner, node->inputs[k]);
        copy_place(planner, part, part_of_place(whole, part.shape, corner));
        corner[node->concat_axis] += part.shape.dims[node->concat_axis];
    }
}

static void plan_indexing(Planner *planner, Node *node, StepKind kind)
{
    Place address;
    if (kind == STEP_GATHER && gather_is_address(planner, node, &address)) {
        planner->places[node->id] = address; /* whoever hoped to find it elsewhere copies it */
        return;
    }
    Step *step = new_step(planner, kind, node);
    step->output = place_of(planner, node);
    for (int k = 0; k < node->input_count; k++) {
        Place operand = place_of(planner, node->inputs[k]);
        PUSH(planner->job, step->inputs, operand);
    }
    if (kind == STEP_SCATTER)
        copy_place(planner, step->inputs.items[0], step->output);
    add_step(planner, step);
}

static void plan_node(Planner *planner, Node *node)
{
    const Group *group = planner->groups[node->id];
    if (group && group->result == node)
        plan_group(planner, group);
    if (group || node->is_constant)
        return;
    switch (node->op) {
    case OP_VIEW: plan_view(planner, node); break;
    case OP_PAD: plan_pad(planner, node); break;
    case OP_CONCAT: plan_concat(planner, node); break;
    case OP_GATHER: plan_indexing(planner, node, STEP_GATHER); break;
    case OP_SCATTER: plan_indexing(planner, node, STEP_SCATTER); break;
    case OP_SORT: plan_indexing(planner, node, STEP_SORT); break;
    case OP_LOOP: plan_loop(planner, node); break;
    case OP_BRANCH: plan_branch(planner, node); break;
    case OP_CALL: plan_call(planner, node); break;
    case OP_RESULT:
        planner->places[node->id] = planner->results[node->inputs[0]->id][node->result_index];
        break;
    default: break;
    }
}

void start_planner(Planner *planner, const Place *inputs)
{
    Graph *graph = planner->graph;
    planner->groups = fuse_graph(graph, planner->entry->machine);
    planner->places = NEW_ARRAY(planner->job, Place, graph->nodes.count);
    planner->results = NEW_ARRAY(planner->job, Place *, graph->nodes.count);
    for (int i = 0; i < graph->inputs.count; i++)
        planner->places[graph->inputs.items[i].node->id] = inputs[i];
}

void plan_nodes(Planner *planner, const Place *targets)
{
    Graph *graph = planner->graph;
    choose_destinations(planner, targets);
    for (int id = 0; id < graph->nodes.count; id++) {
        planner->layer = graph->nodes.items[id]->layer;
        plan_node(planner, graph->nodes.items[id]);
    }
    for (int i = 0; i < graph->outputs.count; i++) {
        planner->layer = graph->outputs.items[i].node->layer;
        if (targets[i].buffer)
            copy_place(planner, place_of(planner, graph->outputs.items[i].node), targets[i]);
    }
}

static Place *port_places(Entry *entry, PortList ports, Storage storage, Buffer ***buffers)
{
    Job *job = entry->graph->job;
    Place *places = NEW_ARRAY(job, Place, ports.count);
    *buffers = NEW_ARRAY(job, Buffer *, ports.count);
    for (int i = 0; i < ports.count; i++) {
        Type type = ports.items[i].node->type;
        places[i] = dense_place(new_buffer(entry, storage, ports.items[i].name, type), type.shape);
        places[i].buffer->port = i;
        (*buffers)[i] = places[i].buffer;
    }
    return places;
}

Entry *plan_entry(Graph *graph, const EmitOptions *options, Catalog *catalog)
{
    Job *job = graph->job;
    Entry *entry = NEW(job, Entry);
    *entry = (Entry){.graph = graph, .options = options, .machine = &options->target->machine};
    Planner planner = {
        .entry = entry, .job = job, .catalog = catalog, .graph = graph, .repeats = 1, .layer = graph->layer};
    start_planner(&planner, port_places(entry, graph->inputs, IN_INPUT, &entry->inputs));
    Place *homes = NEW_ARRAY(job, Place, graph->states.count);
    Place *next = NEW_ARRAY(job, Place, graph->states.count);
    for (int i = 0; i < graph->states.count; i++) {
        State state = graph->states.items[i];
        homes[i] =
            dense_place(new_buffer(entry, IN_STATE, state.name, state.node->type), state.node->type.shape);
        homes[i].buffer->values = state.initial;
        planner.places[state.node->id] = homes[i];
    }
    plan_nodes(&planner, port_places(entry, graph->outputs, IN_OUTPUT, &entry->outputs));
    for (int i = 0; i < graph->states.count; i++)
        next[i] = place_of(&planner, graph->states.items[i].next);
    commit_values(&planner, next, homes, graph->states.count, 0);
    return entry;
}
