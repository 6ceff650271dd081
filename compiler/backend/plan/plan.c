/* Walks a graph in order, and makes its steps. */
#include "backend/plan/trees.h"
#include "backend/plan/updates.h"
#include "support/numbers.h"

/* How many waiting updates are tried before the oldest goes ahead. A guess: it only keeps planning linear. */
enum { MOST_UPDATES_TRIED = 16 };

static void plan_view(Planner *planner, Node *node)
{
    Place source = place_of(planner, node->inputs[0]);
    Place place;
    if (!view_place(source, node->type.shape, node->view, &place))
        place = (Place){
            .buffer = dense_copy(planner, source).buffer, .shape = node->type.shape, .view = node->view};
    set_place(planner, node, place);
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

/* In place, the kept parts move as one run of memory. What that spoils between them is written afterwards. */
static void plan_concat(Planner *planner, Node *node)
{
    PartList parts = concat_parts(planner, node, planner->nodes[node->id].old_version);
    Place *sources = NEW_ARRAY(planner->job, Place, parts.count);
    for (int k = 0; k < parts.count; k++)
        sources[k] = place_of(planner, parts.items[k].node);
    Update update;
    bool is_in_place = claim_buffer(planner, node, 0, &update);
    if (is_in_place) {
        set_place(planner, node, update.place);
        shift_elements(planner, update.place.buffer, update.extent, update.shift);
    }
    Place whole = place_of(planner, node);
    for (int k = 0; k < parts.count; k++) {
        Place to = place_of_part(planner->job, whole, node, &parts.items[k]);
        if (is_in_place && places_are_parallel(sources[k], to) &&
            sources[k].view.offset == to.view.offset + update.shift)
            continue;
        Step *copy = copy_place(planner, place_of(planner, parts.items[k].node), to);
        if (copy)
            copy->is_update = is_in_place;
    }
}

static void plan_indexing(Planner *planner, Node *node, StepKind kind)
{
    Step *step = new_step(planner, kind, node);
    step->output = place_of(planner, node);
    for (int k = 0; k < node->input_count; k++) {
        Place operand = kind == STEP_SCATTER && !k ? step->output : place_of(planner, node->inputs[k]);
        PUSH(planner->job, step->inputs, operand);
    }
    Place table = step->inputs.items[0];
    if (kind == STEP_GATHER && node->inputs[0]->is_constant && !node->gather.axis &&
        !shape_any_open(table.shape))
        step->codebook =
            choose_codebook(planner->catalog, node,
                            (Channels){table.buffer->values, table.shape, table.view, table.shape.dims[0]});
    add_step(planner, step);
}

static void plan_trees(Planner *planner, Node *node)
{
    Step *step = new_step(planner, STEP_TREES, node);
    Place rows = place_of(planner, node->inputs[0]);
    step->output = place_of(planner, node);
    PUSH(planner->job, step->inputs, rows);
    add_tree_tables(planner->entry, step);
    add_step(planner, step);
}

static void plan_gather(Planner *planner, Node *node)
{
    /* A reordered constant is read where it lies, since fold leaves one only if other steps read it too. */
    Node *table = node->inputs[0];
    if (table->op == OP_VIEW && table->is_constant && table->inputs[0]->op == OP_CONST &&
        shape_count(table->type.shape) == shape_count(table->inputs[0]->type.shape))
        plan_view(planner, table);
    Place address;
    if (gather_is_address(planner, node, &address))
        set_place(planner, node, address); /* a user that expected it at a destination copies it there */
    else
        plan_indexing(planner, node, STEP_GATHER);
}

static void plan_scatter(Planner *planner, Node *node)
{
    Update update;
    if (claim_buffer(planner, node, 0, &update)) {
        set_place(planner, node, update.place);
    } else {
        Place output = place_of(planner, node);
        copy_place(planner, place_of(planner, node->inputs[0]), output);
    }
    plan_indexing(planner, node, STEP_SCATTER);
}

static void add_node_steps(Planner *planner, Node *node)
{
    if (planner->groups[node->id]) {
        plan_group(planner, planner->groups[node->id]);
        return;
    }
    switch (node->op) {
    case OP_VIEW: plan_view(planner, node); break;
    case OP_RESHAPE: plan_reshape(planner, node); break;
    case OP_SIZE:
    case OP_FIND_SIZE: plan_size(planner, node); break;
    case OP_PAD: plan_pad(planner, node); break;
    case OP_CONCAT: plan_concat(planner, node); break;
    case OP_GATHER: plan_gather(planner, node); break;
    case OP_BLOCK_ROWS: plan_block_rows(planner, node); break;
    case OP_SCATTER: plan_scatter(planner, node); break;
    case OP_SORT: plan_indexing(planner, node, STEP_SORT); break;
    case OP_TREES: plan_trees(planner, node); break;
    case OP_LOOP: plan_loop(planner, node); break;
    case OP_BRANCH: plan_branch(planner, node); break;
    case OP_CALL: plan_call(planner, node); break;
    default: break;
    }
}

static void count_uses(const Planner *planner, const Node *user)
{
    for (int k = 0; k < user->input_count; k++) {
        NodePlan *operand = &planner->nodes[user->inputs[k]->id];
        if (!--operand->uses_left && operand->is_absorbed)
            count_uses(planner, user->inputs[k]);
    }
}

static void release_users(Planner *planner, NodeList users, int end_id, NodeList *ready)
{
    for (int i = users.count - 1; i >= 0; i--)
        if (!--planner->nodes[users.items[i]->id].operands_left && users.items[i]->id < end_id)
            PUSH(planner->job, *ready, users.items[i]);
}

/* Plans the node, and adds to `ready` those of its users before `end_id` that waited only for it. A sibling
 * is planned with its group's result. */
static void plan_node(Planner *planner, Node *node, int end_id, NodeList *ready)
{
    const Group *group = planner->groups[node->id];
    bool is_deferred = is_sibling(group, node);
    planner->layer = node->layer;
    if (!node->is_constant && !planner->nodes[node->id].is_absorbed && !is_deferred) {
        add_node_steps(planner, node);
        count_uses(planner, node);
        for (int i = 0; group && i < group->siblings.count; i++) {
            count_uses(planner, group->siblings.items[i]);
            planner->nodes[group->siblings.items[i]->id].is_planned = true;
        }
    }
    planner->nodes[node->id].is_planned = !is_deferred;
    release_users(planner, planner->users[node->id], end_id, ready);
    release_users(planner, planner->nodes[node->id].followers, end_id, ready);
}

static void plan_ready_nodes(Planner *planner, int end_id, NodeList *ready, NodeList *waiting)
{
    while (ready->count) {
        Node *node = ready->items[--ready->count];
        if (update_should_wait(planner, node))
            PUSH(planner->job, *waiting, node);
        else
            plan_node(planner, node, end_id, ready);
    }
}

/* Lets the updates that wait go ahead, and plans all before `end_id` that waited for them. */
static void plan_waiting_nodes(Planner *planner, int end_id, NodeList *ready, NodeList *waiting)
{
    for (int first = 0; first < waiting->count; first++) {
        int end = (int)min64(first + MOST_UPDATES_TRIED, waiting->count);
        int chosen = first;
        while (chosen < end && update_should_wait(planner, waiting->items[chosen]))
            chosen++;
        chosen = chosen < end ? chosen : first;
        Node *node = waiting->items[chosen];
        waiting->items[chosen] = waiting->items[first];
        plan_node(planner, node, end_id, ready);
        plan_ready_nodes(planner, end_id, ready, waiting);
    }
    waiting->count = 0;
}

/* Follows the graph's order, except that an update and all that needs it wait for the other readers of its
 * old version. If those need the update too, it goes ahead, with a copy. A size is found where the graph
 * says, since the nodes that mention it do not have it as an operand. */
static void plan_in_order(Planner *planner)
{
    NodeList nodes = planner->graph->nodes;
    NodeList ready = {0};
    NodeList waiting = {0};
    for (int id = 0; id < nodes.count; id++) {
        if (nodes.items[id]->op == OP_FIND_SIZE && planner->nodes[id].operands_left)
            plan_waiting_nodes(planner, id, &ready, &waiting);
        if (!planner->nodes[id].operands_left)
            PUSH(planner->job, ready, nodes.items[id]);
        plan_ready_nodes(planner, id, &ready, &waiting);
    }
    plan_waiting_nodes(planner, nodes.count, &ready, &waiting);
}

static void add_follower(Planner *planner, const Node *node, Node *follower)
{
    PUSH(planner->job, planner->nodes[node->id].followers, follower);
    planner->nodes[follower->id].operands_left++;
}

/* The group's result waits for the sibling's operands, and the sibling's readers wait for that result. */
static void defer_sibling(Planner *planner, const Node *sibling)
{
    Node *result = planner->groups[sibling->id]->result;
    planner->nodes[sibling->id].is_absorbed = false;
    add_follower(planner, sibling, result);
    for (int i = 0; i < planner->users[sibling->id].count; i++)
        add_follower(planner, result, planner->users[sibling->id].items[i]);
}

void start_planner(Planner *planner)
{
    Graph *graph = planner->graph;
    planner->groups = fuse_graph(graph, planner->entry->options);
    planner->users = graph_users(graph);
    planner->nodes = NEW_ARRAY(planner->job, NodePlan, graph->nodes.count);
    planner->residents = (Table){0};
    for (int id = 0; id < graph->nodes.count; id++) {
        const Node *node = graph->nodes.items[id];
        planner->nodes[id] =
            (NodePlan){.operands_left = node->input_count,
                       .uses_left = node->use_count,
                       .is_absorbed = planner->groups[id] ? planner->groups[id]->result != node
                                                          : is_left_to_dots(planner, node)};
    }
    for (int id = 0; id < graph->nodes.count; id++)
        if (is_sibling(planner->groups[id], graph->nodes.items[id]))
            defer_sibling(planner, graph->nodes.items[id]);
}

void plan_nodes(Planner *planner, const Place *inputs, const Place *targets)
{
    Graph *graph = planner->graph;
    for (int i = 0; i < graph->inputs.count; i++)
        set_place(planner, graph->inputs.items[i].node, unpacked_copy(planner, inputs[i]));
    find_concat_updates(planner);
    choose_destinations(planner, targets);
    plan_in_order(planner);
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
        places[i] = packed_elements(new_buffer(entry, storage, ports.items[i].name, type), type.shape);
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
    entry->interface = size_members(job, graph);
    Planner planner = {
        .entry = entry, .job = job, .catalog = catalog, .graph = graph, .repeats = 1, .layer = graph->layer};
    start_planner(&planner);
    const Place *inputs = port_places(entry, graph->inputs, IN_INPUT, &entry->inputs);
    int count = graph->states.count;
    Node **olds = NEW_ARRAY(job, Node *, count);
    Node **nexts = NEW_ARRAY(job, Node *, count);
    for (int i = 0; i < count; i++) {
        olds[i] = graph->states.items[i].node;
        nexts[i] = graph->states.items[i].next;
    }
    Place *homes = homes_in_windows(&planner, olds, nexts, count);
    entry->states = NEW_ARRAY(job, Buffer *, count);
    for (int i = 0; i < count; i++) {
        homes[i] = homes[i].buffer ? homes[i] : new_place(&planner, olds[i]->type);
        make_state(job, homes[i], graph->states.items[i]);
        entry->states[i] = homes[i].buffer;
        set_place(&planner, olds[i], homes[i]);
        append_in_place(&planner, graph->states.items[i], homes[i]);
        homes[i].shape = nexts[i]->type.shape;
    }
    plan_nodes(&planner, inputs, port_places(entry, graph->outputs, IN_OUTPUT, &entry->outputs));
    commit_values(&planner, nexts, homes, count, 0);
    return entry;
}
