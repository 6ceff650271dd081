/* Loops, branches and calls. A body's steps stand in line, between markers. */
#include "backend/plan/updates.h"
#include "ir/infer.h"
#include "support/numbers.h"

static Planner inner_planner(const Planner *outer, Graph *body)
{
    Planner inner = *outer;
    inner.outer = outer;
    inner.graph = body;
    start_planner(&inner);
    return inner;
}

static Node **output_nodes(const Graph *body)
{
    Node **nodes = NEW_ARRAY(body->job, Node *, body->outputs.count);
    for (int i = 0; i < body->outputs.count; i++)
        nodes[i] = body->outputs.items[i].node;
    return nodes;
}

static Place new_result(Planner *planner, Node *node, int index)
{
    Node result = {.op = OP_RESULT, .inputs = &node, .input_count = 1, .result_index = index};
    return new_place(planner, infer_type(planner->job, &result));
}

static void set_results(Planner *planner, const Node *node, const Place *results)
{
    NodeList users = planner->users[node->id];
    for (int i = 0; i < users.count; i++)
        set_place(planner, users.items[i], results[users.items[i]->result_index]);
}

static bool has_buffer(const Place *places, int count, const Buffer *buffer)
{
    for (int i = 0; i < count; i++)
        if (places[i].buffer == buffer)
            return true;
    return false;
}

static Place row_of_trip(Place stacked, int axis, int loop_depth)
{
    Place row = stacked;
    row.loop_depth = loop_depth;
    row.trip_stride = stacked.view.strides[axis];
    row.shape.rank--;
    for (int k = axis; k < row.shape.rank; k++) {
        shape_copy_axis(&row.shape, k, &stacked.shape, k + 1);
        row.view.strides[k] = stacked.view.strides[k + 1];
    }
    return row;
}

bool gather_is_address(Planner *planner, Node *gather, Place *place)
{
    if (gather->inputs[1]->is_constant || shape_count(gather->inputs[1]->type.shape) != 1)
        return false;
    int depth = place_of(planner, gather->inputs[1]).buffer->counts_trips_of;
    const Planner *loop = planner;
    while (loop->outer && loop->outer->loop_depth >= depth)
        loop = loop->outer;
    Place data = place_of(planner, gather->inputs[0]);
    if (!depth || data.loop_depth ||
        !length_never_exceeds(planner->job, loop->trips,
                              shape_length(planner->job, data.shape, gather->gather.axis)))
        return false;
    Shape shape = gather->type.shape;
    View dense = {0};
    shape_strides(shape, dense.strides);
    return view_place(row_of_trip(data, gather->gather.axis, depth), shape, dense, place);
}

/* A carried value stays where its first value is, if nothing else needs that. Otherwise that is copied. */
static Place *carried_homes(Planner *planner, Planner *inner, Node *loop)
{
    int carried = loop->loop.carried_count;
    Node **olds = NEW_ARRAY(planner->job, Node *, carried);
    for (int i = 0; i < carried; i++)
        olds[i] = inner->graph->inputs.items[1 + i].node;
    Place *homes = homes_in_windows(inner, olds, output_nodes(inner->graph), carried);
    for (int i = 0; i < carried; i++) {
        Update update;
        if (!homes[i].buffer && claim_buffer(planner, loop, i, &update)) {
            homes[i] = update.place;
        } else {
            homes[i] = homes[i].buffer ? homes[i] : new_result(planner, loop, i);
            copy_place(planner, place_of(planner, loop->inputs[i]), homes[i]);
        }
        homes[i].buffer->is_home = true;
    }
    return homes;
}

void plan_loop(Planner *planner, Node *node)
{
    Entry *entry = planner->entry;
    Graph *body = node->bodies[0];
    int carried = node->loop.carried_count;
    Planner inner = inner_planner(planner, body);
    inner.loop_depth++;
    inner.trips = node->loop.length ? node->loop.length : length_constant(planner->job, node->loop.trips);
    inner.repeats = min64(inner.repeats * (node->loop.conditional ? 1 : node->loop.trips), MAX_ELEMENTS);

    const Place *homes = carried_homes(planner, &inner, node);
    Place *results = NEW_ARRAY(planner->job, Place, body->outputs.count);
    Place *targets = NEW_ARRAY(planner->job, Place, body->outputs.count);
    for (int i = 0; i < body->outputs.count; i++) {
        results[i] = i < carried ? homes[i] : new_result(planner, node, i);
        use_buffer(results[i].buffer, entry->steps.count);
        if (i >= carried)
            targets[i] = row_of_trip(results[i], 0, inner.loop_depth);
    }
    if (!node->loop.trips) { /* its body would write rows that do not exist */
        set_results(planner, node, results);
        return;
    }
    Place *inputs = NEW_ARRAY(planner->job, Place, body->inputs.count);
    inputs[0] = new_place(planner, (Type){.element = I64});
    inputs[0].buffer->counts_trips_of = inner.loop_depth;
    for (int i = 0; i < node->input_count; i++) {
        inputs[1 + i] = i < carried ? homes[i] : place_of(planner, node->inputs[i]);
        if (i >= carried)
            protect_buffer(&inner, inputs[1 + i].buffer);
    }
    Step *head = new_step(planner, STEP_LOOP, node);
    head->output = inputs[0];
    if (node->loop.conditional)
        PUSH(planner->job, head->inputs, homes[0]);
    add_step(planner, head);

    int first_step = entry->steps.count;
    plan_nodes(&inner, inputs, targets);
    commit_values(&inner, output_nodes(body), homes, carried, first_step);

    /* What a trip reads from outside must last until the final one. */
    for (int i = 0; i < body->inputs.count; i++)
        use_buffer(inputs[i].buffer, entry->steps.count);
    for (int i = carried; i < body->outputs.count; i++)
        use_buffer(results[i].buffer, entry->steps.count);
    add_step(planner, new_step(planner, STEP_END, node));
    set_results(planner, node, results);
}

/* A result that takes over an operand's buffer is a home for both bodies. The others are their targets. */
void plan_branch(Planner *planner, Node *node)
{
    int count = node_result_count(node);
    Place *results = NEW_ARRAY(planner->job, Place, count);
    Place *homes = NEW_ARRAY(planner->job, Place, count);
    Place *targets = NEW_ARRAY(planner->job, Place, count);
    Place *operands = NEW_ARRAY(planner->job, Place, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        operands[i] = place_of(planner, node->inputs[i]);
    for (int i = 0; i < count; i++) {
        Update update;
        if (claim_buffer(planner, node, i, &update) && !has_buffer(homes, i, update.place.buffer)) {
            results[i] = homes[i] = update.place;
            homes[i].buffer->is_home = true;
        } else {
            results[i] = targets[i] = new_result(planner, node, i);
        }
    }
    Step *head = new_step(planner, STEP_IF, node);
    PUSH(planner->job, head->inputs, operands[0]);
    add_step(planner, head);
    operands++;
    for (int side = 0; side < 2; side++) {
        Graph *body = node->bodies[side];
        Planner inner = inner_planner(planner, body);
        int first_step = planner->entry->steps.count;
        for (int i = 0; i < body->inputs.count; i++)
            if (!has_buffer(homes, count, operands[i].buffer))
                protect_buffer(&inner, operands[i].buffer);
        plan_nodes(&inner, operands, targets);
        commit_values(&inner, output_nodes(body), homes, count, first_step);
        for (int i = 0; i < count; i++)
            use_buffer(homes[i].buffer, planner->entry->steps.count);
        add_step(planner, new_step(planner, side ? STEP_END : STEP_ELSE, node));
        operands += body->inputs.count;
    }
    set_results(planner, node, results);
}

/* A result that starts as an operand stays where that is, if nothing else needs it. */
static Place call_result(Planner *planner, Node *call, int index)
{
    Node *old = call_updated_operand(call, index);
    Update update;
    if (old && claim_buffer(planner, call, index, &update))
        return update.place;
    Place result = new_result(planner, call, index);
    if (old)
        copy_place(planner, place_of(planner, old), result);
    return result;
}

void plan_call(Planner *planner, Node *node)
{
    Step *step = new_step(planner, STEP_CALL, node);
    Place *results = NEW_ARRAY(planner->job, Place, node->call.result_count);
    for (int i = 0; i < node->call.result_count; i++)
        results[i] = call_result(planner, node, i);
    for (int i = 0; i < call_input_count(node); i++) {
        Place place = place_of(planner, node->inputs[i]);
        place = place_is_dense(place) ? place : dense_copy(planner, place);
        PUSH(planner->job, step->inputs, place);
    }
    for (int i = 0; i < node->call.result_count; i++)
        PUSH(planner->job, step->inputs, results[i]);
    add_step(planner, step);
    set_results(planner, node, results);
}
