/* Loops, branches and calls. A body's steps stand in line, between markers. */
#include "backend/plan/planner.h"
#include "ir/infer.h"
#include "support/numbers.h"

static Planner inner_planner(const Planner *outer, Graph *body)
{
    Planner inner = *outer;
    inner.outer = outer;
    inner.graph = body;
    return inner;
}

/* Whether the value can be computed in its home, because the old one is no longer needed by then. */
static bool can_move_in(const Entry *entry, Place value, const Buffer *home, int first_step)
{
    const Buffer *buffer = value.buffer;
    if (buffer->storage != IN_ARENA || buffer->same_as || buffer->counts_trips_of ||
        !place_is_whole_buffer(value) || buffer->first_step < first_step)
        return false;
    return home->last_step < buffer->first_step ||
           (home->last_step == buffer->first_step &&
            step_can_overwrite(entry->steps.items[buffer->first_step], home));
}

void commit_values(Planner *planner, Place *values, const Place *homes, int count, int first_step)
{
    for (int i = 0; i < count; i++)
        for (int k = 0; k < count && !places_equal(values[i], homes[i]); k++)
            if (values[i].buffer == homes[k].buffer)
                values[i] = dense_copy(planner, values[i]);
    for (int i = 0; i < count; i++) {
        if (can_move_in(planner->entry, values[i], homes[i].buffer, first_step))
            values[i].buffer->same_as = homes[i].buffer;
        else
            copy_place(planner, values[i], homes[i]);
    }
}

static Place *new_results(Planner *planner, Node *node)
{
    Place *results = NEW_ARRAY(planner->job, Place, node_result_count(node));
    for (int i = 0; i < node_result_count(node); i++) {
        Node result = {.op = OP_RESULT, .inputs = &node, .input_count = 1, .result_index = i};
        results[i] = new_place(planner, infer_type(planner->job, &result));
    }
    planner->results[node->id] = results;
    return results;
}

static Place row_of_trip(Place stacked, int axis, int loop_depth)
{
    Place row = stacked;
    row.loop_depth = loop_depth;
    row.trip_stride = stacked.view.strides[axis];
    row.shape.rank--;
    for (int k = axis; k < row.shape.rank; k++) {
        row.shape.dims[k] = stacked.shape.dims[k + 1];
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
    if (!depth || data.loop_depth || loop->trips > data.shape.dims[gather->gather.axis])
        return false;
    Shape shape = gather->type.shape;
    View dense = {0};
    shape_strides(shape, dense.strides);
    return view_place(row_of_trip(data, gather->gather.axis, depth), shape, dense, place);
}

void plan_loop(Planner *planner, Node *node)
{
    Entry *entry = planner->entry;
    Graph *body = node->bodies[0];
    int carried = node->loop.carried_count;
    int first_buffer = entry->buffers.count;
    Place *results = new_results(planner, node);
    Planner inner = inner_planner(planner, body);
    inner.loop_depth++;
    inner.trips = node->loop.trips;
    inner.repeats = min64(inner.repeats * (node->loop.conditional ? 1 : inner.trips), MAX_ELEMENTS);

    Place *inputs = NEW_ARRAY(planner->job, Place, body->inputs.count);
    Place *targets = NEW_ARRAY(planner->job, Place, body->outputs.count);
    inputs[0] = new_place(planner, (Type){.element = I64});
    inputs[0].buffer->counts_trips_of = inner.loop_depth;
    for (int i = 0; i < node->input_count; i++) {
        inputs[1 + i] = place_of(planner, node->inputs[i]);
        if (i < carried) {
            copy_place(planner, inputs[1 + i], results[i]);
            inputs[1 + i] = results[i];
        }
    }
    int head_index = entry->steps.count;
    for (int i = first_buffer; i < entry->buffers.count; i++)
        use_buffer(entry->buffers.items[i], head_index);
    for (int i = carried; i < body->outputs.count; i++)
        targets[i] = row_of_trip(results[i], 0, inner.loop_depth);
    Step *head = new_step(planner, STEP_LOOP, node);
    head->output = inputs[0];
    if (node->loop.conditional)
        PUSH(planner->job, head->inputs, results[0]);
    add_step(planner, head);

    start_planner(&inner, inputs);
    plan_nodes(&inner, targets);
    Place *next = NEW_ARRAY(planner->job, Place, carried);
    for (int i = 0; i < carried; i++)
        next[i] = place_of(&inner, body->outputs.items[i].node);
    commit_values(&inner, next, results, carried, head_index + 1);

    /* What a trip reads from outside must last until the final one. */
    for (int i = 0; i < body->inputs.count; i++)
        use_buffer(inputs[i].buffer, entry->steps.count);
    for (int i = carried; i < body->outputs.count; i++)
        use_buffer(results[i].buffer, entry->steps.count);
    add_step(planner, new_step(planner, STEP_END, node));
}

void plan_branch(Planner *planner, Node *node)
{
    const Place *results = new_results(planner, node);
    Place *operands = NEW_ARRAY(planner->job, Place, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        operands[i] = place_of(planner, node->inputs[i]);
    Step *head = new_step(planner, STEP_IF, node);
    PUSH(planner->job, head->inputs, operands[0]);
    add_step(planner, head);
    operands++;
    for (int side = 0; side < 2; side++) {
        Planner inner = inner_planner(planner, node->bodies[side]);
        start_planner(&inner, operands);
        plan_nodes(&inner, results);
        add_step(planner, new_step(planner, side ? STEP_END : STEP_ELSE, node));
        operands += node->bodies[side]->inputs.count;
    }
}

void plan_call(Planner *planner, Node *node)
{
    Step *step = new_step(planner, STEP_CALL, node);
    for (int i = 0; i < node->input_count; i++) {
        Place place = place_of(planner, node->inputs[i]);
        place = place_is_dense(place) ? place : dense_copy(planner, place);
        PUSH(planner->job, step->inputs, place);
    }
    const Place *results = new_results(planner, node);
    for (int i = 0; i < node->call.result_count; i++)
        PUSH(planner->job, step->inputs, results[i]);
    add_step(planner, step);
}
