/* If, Loop and Scan. */
#include "import/onnx/reader.h"
#include "ir/interpret.h"
#include "ir/sizes.h"
#include "ops/common.h"
#include "ops/padding.h"
#include "ops/rearrange.h"
#include "support/numbers.h"

#include <string.h>

enum {
    MAX_UNROLLED_TRIPS = 10000,
    MAX_NODES_UNROLLED_TO_FOLD = 20000,
};

static Node *tensor_of(OnnxNode *node, OnnxValue value)
{
    if (!value.tensor)
        refuse(
            node->job,
            "a sequence or an optional can pass only through control flow that is decided at compile time");
    onnx_pass_codes(node, value.format);
    return value.tensor;
}

static Node *scalar(OnnxNode *node, Graph *graph, Node *value, Element element)
{
    if (shape_count(value->type.shape) != 1)
        refuse(node->job, "a condition or a count must be one value, not %s",
               type_text(node->job, value->type));
    return build_cast(graph, build_reshape(graph, value, SCALAR_SHAPE), element);
}

static void set_outputs(OnnxNode *node, OnnxValueList values)
{
    if (node->output_count > values.count)
        refuse(node->job, "it has %d outputs, but its body gives %d", node->output_count, values.count);
    for (int i = 0; i < values.count; i++)
        onnx_set_output_value(node, i, values.items[i]);
}

static OnnxValueList results_of(OnnxNode *node, Node *source, int first)
{
    OnnxValueList results = {0};
    for (int i = first; i < source->bodies[0]->outputs.count; i++)
        PUSH(node->job, results, (OnnxValue){.tensor = build_result(node->graph, source, i)});
    return results;
}

/* Whether the two differ only along axes that may differ from run to run anyway. */
static bool differ_in_lengths(Node *condition, Type a, Type b)
{
    return a.element == b.element && a.shape.rank == b.shape.rank &&
           (bound_length((Bound){condition, 0}) || shape_any_open(a.shape) || shape_any_open(b.shape));
}

static bool is_found_inside(const Graph *body, const Length *length)
{
    SizeList sizes = {0};
    length_list_sizes(body->job, length, &sizes);
    for (int id = 0; id < body->nodes.count && sizes.count; id++)
        if (body->nodes.items[id]->op == OP_FIND_SIZE &&
            size_is_listed(sizes, body->nodes.items[id]->found_size))
            return true;
    return false;
}

/* How long one axis of a branch's result is. */
typedef struct Extent {
    const Length *length; /* NULL if the branch's result at `index` tells */
    int index;
    int64_t low, high;
    const Length *sides[2];
} Extent;

/* Each side is padded to the longer. A size that a side finds cannot leave it, so then both are padded to
 * their bound, and give their length as a further result. */
static Extent even_out(Node *condition, Graph *const *bodies, Node **results, int axis)
{
    Job *job = bodies[0]->job;
    const Length *lengths[] = {axis_length(results[0], axis), axis_length(results[1], axis)};
    if (lengths[0] == lengths[1])
        return (Extent){.length = lengths[0]};
    bool is_inner = is_found_inside(bodies[0], lengths[0]) || is_found_inside(bodies[1], lengths[1]);
    const Length *longer = length_max(job, lengths[0], lengths[1]);
    longer = is_inner ? length_constant(job, longer->high) : longer;
    const Length *truth = is_inner ? NULL : bound_length((Bound){condition, 0});
    Extent extent = {truth ? length_select(job, truth, lengths[0], lengths[1]) : NULL,
                     bodies[0]->outputs.count,
                     min64(lengths[0]->low, lengths[1]->low),
                     longer->high,
                     {lengths[0], lengths[1]}};
    for (int side = 0; side < 2; side++) {
        OpenPad pad = {0};
        pad.after[axis] = length_subtract(job, longer, lengths[side]);
        results[side] = op_open_pad(bodies[side], results[side], &pad, BORDER_CONSTANT, NULL);
        if (!truth)
            graph_add_output(bodies[side], "length", build_length(bodies[side], I64, lengths[side]));
    }
    return extent;
}

typedef struct Outcome {
    int index; /* among the branch's results */
    Extent extents[MAX_RANK];
} Outcome;

static Outcome add_outcome(OnnxNode *node, Node *condition, Graph *const *bodies, OnnxValue a, OnnxValue b)
{
    Node *results[] = {a.tensor, b.tensor};
    if (!a.tensor || !b.tensor || a.format != b.format ||
        !(type_equal(a.tensor->type, b.tensor->type) ||
          differ_in_lengths(condition, a.tensor->type, b.tensor->type)))
        onnx_refuse_unknown(node, condition, "the condition, which decides a shape,");
    Outcome outcome = {0};
    for (int axis = 0; axis < a.tensor->type.shape.rank; axis++)
        outcome.extents[axis] = even_out(condition, bodies, results, axis);
    outcome.index = bodies[0]->outputs.count;
    for (int side = 0; side < 2; side++)
        graph_add_output(bodies[side], "result", results[side]);
    return outcome;
}

/* Both sides must fit the state that takes a result, since a run is turned away before its condition is
 * known. */
static void fit_state(Graph *graph, Outcome *outcome, Shape state)
{
    for (int axis = 0; axis < state.rank; axis++) {
        Extent *extent = &outcome->extents[axis];
        if (extent->length || extent->high <= state.dims[axis])
            continue;
        extent->high = state.dims[axis];
        for (int side = 0; side < 2; side++)
            require_at_most(graph, extent->sides[side], length_constant(graph->job, extent->high));
    }
}

/* Axes that agree on each side share one size, so that they still agree afterwards. */
static const Length *find_length(Graph *graph, Node *branch, const Extent *extent, Table *found)
{
    const char *key = format(graph->job, "%d %d %lld", extent->sides[0]->number, extent->sides[1]->number,
                             (long long)extent->high);
    if (!table_get(found, key))
        table_set(graph->job, found, key,
                  (void *)build_found_size(graph, build_result(graph, branch, extent->index), extent->low,
                                           extent->high));
    return table_get(found, key);
}

/* With the shape of the side that ran. */
static Node *read_outcome(Graph *graph, Node *branch, const Outcome *outcome, Table *found)
{
    Node *result = build_result(graph, branch, outcome->index);
    for (int axis = 0; axis < result->type.shape.rank; axis++) {
        const Extent *extent = &outcome->extents[axis];
        const Length *length = extent->length ? extent->length : find_length(graph, branch, extent, found);
        result = build_cut(graph, result, axis, length_min(graph->job, length, axis_length(result, axis)));
    }
    return result;
}

/* In place of a cache that a side leaves as it is, Optimum's merged decoders give a constant batch of 0. */
static OnnxValueList expand_side(OnnxNode *node, const char *name, Graph *body)
{
    OnnxValueList values = onnx_expand_body(node, name, body, (OnnxValueList){0});
    for (int i = 0; i < values.count; i++) {
        Node *given = values.items[i].tensor;
        Node *state = onnx_state_of_output(node, i);
        if (state && given && given->is_constant && given->type.shape.rank && state->type.shape.rank &&
            !given->type.shape.dims[0] && axis_length(state, 0)->low)
            values.items[i].tensor = graph_capture(body, state);
    }
    return values;
}

static Node *lower_if(OnnxNode *node)
{
    static const char *const names[] = {"then_branch", "else_branch"};
    Node *condition = scalar(node, node->graph, onnx_input(node, 0), BOOL);
    if (condition->is_constant) {
        int side = !tensor_integer(node_value(condition), 0);
        onnx_ignore(node, names[!side]);
        set_outputs(node, onnx_expand_body(node, names[side], node->graph, (OnnxValueList){0}));
        return NULL;
    }
    Graph *bodies[2];
    OnnxValueList values[2];
    for (int side = 0; side < 2; side++) {
        bodies[side] = graph_new_body(node->graph);
        values[side] = expand_side(node, names[side], bodies[side]);
    }
    if (values[0].count != values[1].count)
        refuse(node->job, "the branches give %d and %d results", values[0].count, values[1].count);
    Outcome *outcomes = NEW_ARRAY(node->job, Outcome, values[0].count);
    for (int i = 0; i < values[0].count; i++) {
        outcomes[i] = add_outcome(node, condition, bodies, values[0].items[i], values[1].items[i]);
        const Node *state = onnx_state_of_output(node, i);
        if (state)
            fit_state(node->graph, &outcomes[i], state->type.shape);
    }
    Table found = {0};
    Node *branch = build_branch(node->graph, condition, bodies[0], bodies[1]);
    for (int i = 0; i < values[0].count; i++)
        values[0].items[i].tensor = read_outcome(node->graph, branch, &outcomes[i], &found);
    set_outputs(node, values[0]);
    return NULL;
}

typedef struct Looping {
    OnnxNode *node;
    Node *limit;  /* on the trips; NULL if there is none */
    Node *going;  /* before the first trip */
    bool listens; /* to the condition that the body gives */
    OnnxValueList first_values;
    OnnxValueList results; /* the last values, then the stacked ones */
    bool folds;            /* unrolling it would give constants, at little cost */
    bool may_stack_some;   /* it may stay rolled though the data decides how many rows it stacks */
} Looping;

/* A body may declare its iteration and its condition as lists of one. */
static OnnxValue as_body_declares(OnnxNode *node, Graph *graph, size_t position, Node *value)
{
    const Wire__Graph *body = onnx_body(node, "body");
    const Wire__Type *type = position < body->n_inputs ? body->inputs[position]->type : NULL;
    bool is_list = type && type->tensor && type->tensor->shape && type->tensor->shape->n_dims == 1;
    return (OnnxValue){.tensor = is_list ? build_reshape(graph, value, SHAPE(1)) : value};
}

/* The body gives the condition, the next values, and then those to stack. A trip is only made if the
 * condition holds, so the body always sees it true. */
static OnnxValueList take_trip(const Looping *loop, Graph *graph, Node *iteration, OnnxValueList values)
{
    OnnxNode *node = loop->node;
    OnnxValueList inputs = {0};
    Node *holds = build_integer(graph, BOOL, 1);
    PUSH(node->job, inputs, as_body_declares(node, graph, 0, iteration));
    PUSH(node->job, inputs, as_body_declares(node, graph, 1, holds));
    for (int i = 0; i < values.count; i++)
        PUSH(node->job, inputs, values.items[i]);
    OnnxValueList outputs = onnx_expand_body(node, "body", graph, inputs);
    if (outputs.count <= values.count)
        refuse(node->job, "its body must give a condition and %d carried values", values.count);
    outputs.items[0].tensor =
        loop->listens ? scalar(node, graph, tensor_of(node, outputs.items[0]), BOOL) : holds;
    return outputs;
}

static bool is_known_to_be(Node *condition, bool value)
{
    return condition->is_constant && tensor_integer(node_value(condition), 0) == value;
}

/* NULL if there is no limit, or it depends on the data. */
static const Length *most_trips(const Looping *loop)
{
    Job *job = loop->node->job;
    if (is_known_to_be(loop->going, false))
        return length_constant(job, 0);
    const Length *limit = loop->limit ? bound_length((Bound){loop->limit, 0}) : NULL;
    return limit ? length_max(job, limit, length_constant(job, 0)) : NULL;
}

/* Only once the body is lowered is it known what else it must carry. That goes first, after the iteration. */
static Node *insert_carried(Graph *body, NodeList *first_values, Node *first)
{
    Node *input = graph_add_input(body, "carried", first->type);
    Port *ports = body->inputs.items;
    Port port = ports[body->inputs.count - 1];
    memmove(ports + 2, ports + 1, (size_t)(body->inputs.count - 2) * sizeof *ports);
    ports[1] = port;
    for (int i = 0; i < body->inputs.count; i++)
        ports[i].position = i;
    PUSH(body->job, *first_values, first);
    memmove((void *)(first_values->items + 1), (void *)first_values->items,
            (size_t)(first_values->count - 1) * sizeof(Node *));
    first_values->items[0] = first;
    return input;
}

static Node *and_below_limit(Graph *graph, Node *condition, Node *trips_made, Node *limit)
{
    return build_binary(graph, FN_AND, condition, build_binary(graph, FN_LESS, trips_made, limit));
}

/* A loop that ends on a condition cannot stack. So it carries a count of its trips, and for each stack a
 * buffer with room for all. `outputs` gets their next values. */
static void carry_stacks(Looping *loop, Graph *body, NodeList *first_values, NodeList rows,
                         const Length *trips, NodeList *outputs)
{
    Graph *graph = loop->node->graph;
    Node *iteration = body->inputs.items[0].node;
    for (int i = rows.count - 1; i >= 0; i--) {
        Type row = rows.items[i]->type;
        Node *empty = op_zeros(graph, row.element, shape_joined(graph->job, SHAPE(trips->high), row.shape));
        rows.items[i] =
            build_scatter(body, insert_carried(body, first_values, empty), op_flatten(body, iteration),
                          op_insert_axes(body, rows.items[i], 1), REDUCE_REPLACE);
    }
    insert_carried(body, first_values, build_integer(graph, I64, 0));
    PUSH(graph->job, *outputs, build_with_number(body, FN_ADD, iteration, 1));
    for (int i = 0; i < rows.count; i++)
        PUSH(graph->job, *outputs, rows.items[i]);
}

/* `values` are the condition, the next values and the rows to stack. */
static Node *loop_until(Looping *loop, Graph *body, NodeList first_values, NodeList values, Node *going,
                        const Length *trips)
{
    OnnxNode *node = loop->node;
    Graph *graph = node->graph;
    int count = first_values.count;
    NodeList rows = {values.items + 1 + count, values.count - 1 - count, 0};
    const Length *bound = trips || !rows.count || !loop->limit || !loop->may_stack_some
                              ? trips
                              : count_of(node->counts, graph, (Bound){loop->limit, 0});
    if (rows.count && !(bound && loop->may_stack_some)) {
        onnx_known_value(node, going, "the number of trips, which decides a shape,");
        refuse(node->job, "a loop that stacks values needs a limit on its trips");
    }
    NodeList outputs = {0};
    PUSH(node->job, outputs, values.items[0]);
    if (rows.count)
        carry_stacks(loop, body, &first_values, rows, bound, &outputs);
    insert_carried(body, &first_values, going);
    int first_result = outputs.count;
    for (int i = 0; i < first_result + count; i++)
        graph_add_output(body, i ? "result" : "condition",
                         i < first_result ? outputs.items[i] : values.items[1 + i - first_result]);
    Loop shape = trips ? loop_of_length(trips, first_values.count)
                       : (Loop){UNBOUNDED_TRIPS, .carried_count = first_values.count};
    shape.conditional = true;
    Node *built = build_loop(graph, body, first_values.items, shape);
    loop->results = results_of(node, built, first_result);
    const Length *made = rows.count ? build_found_size(graph, build_result(graph, built, 1),
                                                       is_known_to_be(going, true) && bound->low, bound->high)
                                    : NULL;
    for (int i = 0; i < rows.count; i++)
        PUSH(node->job, loop->results,
             (OnnxValue){.tensor = build_cut(graph, build_result(graph, built, 2 + i), 0, made)});
    return built;
}

static void keep_rolled(void *argument)
{
    Looping *loop = argument;
    OnnxNode *node = loop->node;
    Graph *graph = node->graph;
    NodeList first_values = {0};
    for (int i = 0; i < loop->first_values.count; i++)
        PUSH(node->job, first_values, tensor_of(node, loop->first_values.items[i]));
    Graph *body = build_loop_body(graph, first_values.items, first_values.count);
    Node *iteration = body->inputs.items[0].node;
    OnnxValueList carried = {0};
    for (int i = 0; i < first_values.count; i++)
        PUSH(node->job, carried, (OnnxValue){.tensor = body->inputs.items[1 + i].node});
    carried = take_trip(loop, body, iteration, carried);
    NodeList values = {0};
    for (int i = 0; i < carried.count; i++)
        PUSH(node->job, values, tensor_of(node, carried.items[i]));

    Node *going = loop->going;
    const Length *trips = most_trips(loop);
    if (loop->limit && !trips) {
        going = and_below_limit(graph, going, build_integer(graph, I64, 0), loop->limit);
        values.items[0] = and_below_limit(body, values.items[0],
                                          build_with_number(body, FN_ADD, iteration, 1), loop->limit);
    }
    Node *built;
    if (trips && (!trips->high || (is_known_to_be(going, true) && is_known_to_be(values.items[0], true)))) {
        for (int i = 1; i < values.count; i++)
            graph_add_output(body, "result", values.items[i]);
        built = build_loop(graph, body, first_values.items, loop_of_length(trips, first_values.count));
        loop->results = results_of(node, built, 0);
    } else {
        built = loop_until(loop, body, first_values, values, going, trips);
    }
    loop->folds = trips && length_is_constant(trips) && trips->high &&
                  trips->high <= MAX_NODES_UNROLLED_TO_FOLD / body->nodes.count;
    for (int i = 0; i < built->input_count; i++)
        loop->folds &= built->inputs[i]->is_constant;
}

static void unroll(void *argument)
{
    Looping *loop = argument;
    OnnxNode *node = loop->node;
    Job *job = node->job;
    if (loop->limit)
        onnx_known_value(node, loop->limit, "the number of trips");
    OnnxValueList values = loop->first_values;
    int stack_count = (int)max64((int64_t)onnx_body(node, "body")->n_outputs - 1 - values.count, 0);
    NodeList *stacks = NEW_ARRAY(job, NodeList, stack_count);
    Node *going = loop->going;
    const Length *trips = most_trips(loop);
    for (int64_t trip = 0; (!trips || trip < trips->high) && !node->site->doubtful; trip++) {
        if (!tensor_integer(onnx_known_value(node, going, "the condition"), 0))
            break;
        if (trip == MAX_UNROLLED_TRIPS)
            refuse(job, "it passes the limit of %d trips", MAX_UNROLLED_TRIPS);
        OnnxValueList outputs = take_trip(loop, node->graph, build_integer(node->graph, I64, trip), values);
        going = outputs.items[0].tensor;
        values.items = outputs.items + 1;
        for (int i = 0; i < stack_count; i++)
            PUSH(job, stacks[i], tensor_of(node, outputs.items[1 + values.count + i]));
    }
    OnnxValueList results = {0};
    for (int i = 0; i < values.count; i++)
        PUSH(job, results, values.items[i]);
    for (int i = 0; i < stack_count; i++)
        PUSH(job, results, (OnnxValue){.tensor = op_stack(node->graph, stacks[i].items, stacks[i].count, 0)});
    loop->results = results;
}

static void forget_problems(OnnxNode *node, int kept)
{
    node->site->scope->reader->problems.count = kept;
    node->site->doubtful = false;
}

/* A loop stays one if it can. It is unrolled if its shapes, its sequences or its end depend on the trip.
 * Where that cannot be done either, its stacks get a length that the run finds. */
static void roll_or_unroll(Looping *loop)
{
    OnnxNode *node = loop->node;
    const OnnxReader *reader = node->site->scope->reader;
    int earlier_problems = reader->problems.count;
    const char *rolled = attempt(node->job, keep_rolled, loop);
    bool body_was_refused = node->site->doubtful;
    if (!rolled && !body_was_refused && !loop->folds)
        return;
    forget_problems(node, earlier_problems);
    const char *unrolled = attempt(node->job, unroll, loop);
    if (!unrolled)
        return;
    if (rolled && !body_was_refused) {
        forget_problems(node, earlier_problems);
        loop->may_stack_some = true;
        rolled = attempt(node->job, keep_rolled, loop);
        if (!rolled)
            return;
        refuse(node->job, "%s; nor can the loop be unrolled: %s", rolled, unrolled);
    }
    /* Once more, for the body's own problems. */
    forget_problems(node, earlier_problems);
    int64_t earlier_unknowns = reader->unknowns;
    attempt(node->job, keep_rolled, loop);
    node->site->certain = reader->unknowns > earlier_unknowns;
    if (body_was_refused)
        refuse(node->job, "its body needs it unrolled, but %s", unrolled);
}

static Node *lower_loop(OnnxNode *node)
{
    Graph *graph = node->graph;
    Node *limit = onnx_optional_input(node, 0);
    Node *going = onnx_optional_input(node, 1);
    Looping loop = {.node = node,
                    .limit = limit ? scalar(node, graph, limit, I64) : NULL,
                    .going = going ? scalar(node, graph, going, BOOL) : build_integer(graph, BOOL, 1),
                    .listens = going || !limit};
    for (int i = 2; i < node->input_count; i++)
        PUSH(node->job, loop.first_values, onnx_input_value(node, i));
    loop.may_stack_some = node->site->doubtful;
    if (node->site->doubtful)
        keep_rolled(&loop);
    else
        roll_or_unroll(&loop);
    set_outputs(node, loop.results);
    return NULL;
}

/* An entry of one of Scan's lists, which default to zeros. */
static int64_t scan_setting(OnnxNode *node, const char *name, int index, int count)
{
    OnnxInts list = onnx_ints(node, name);
    if (list.given && list.count != count)
        refuse(node->job, "'%s' must have %d values, not %d", name, count, list.count);
    return list.given ? list.items[index] : 0;
}

/* With the scanned axis first, and in the order of the trips. */
static Node *scanned_input(OnnxNode *node, Node *x, int index, int count)
{
    int axis = shape_axis(node->job, x->type.shape, scan_setting(node, "scan_input_axes", index, count));
    x = build_move_axis(node->graph, x, axis, 0);
    bool backward =
        scan_setting(node, node->opset < 9 ? "directions" : "scan_input_directions", index, count);
    return backward ? op_reverse(node->graph, x, 0) : x;
}

static Node *scanned_output(OnnxNode *node, Node *x, int index, int count)
{
    if (scan_setting(node, "scan_output_directions", index, count))
        x = op_reverse(node->graph, x, 0);
    int axis = shape_axis(node->job, x->type.shape, scan_setting(node, "scan_output_axes", index, count));
    return build_move_axis(node->graph, x, 0, axis);
}

/* `operands` are the first states, then the tensors to scan. */
static OnnxValueList scan(OnnxNode *node, NodeList operands)
{
    Job *job = node->job;
    int64_t scanned_count = onnx_int(node, "num_scan_inputs", 0);
    if (scanned_count < 1 || scanned_count > operands.count)
        refuse(job, "num_scan_inputs must be from 1 to %d", operands.count);
    int state_count = operands.count - (int)scanned_count;
    Graph *body = build_loop_body(node->graph, operands.items, state_count);
    OnnxValueList values = {0};
    for (int i = 0; i < state_count; i++)
        PUSH(job, values, (OnnxValue){.tensor = body->inputs.items[1 + i].node});
    const Length *trips = NULL;
    for (int i = 0; i < scanned_count; i++) {
        Node *x = scanned_input(node, operands.items[state_count + i], i, (int)scanned_count);
        const Length *size = axis_length(x, 0);
        if (trips && !lengths_agree(node->graph, trips, size))
            refuse_unequal(job, trips, size, "it scans axes of sizes %s and %s", length_text(job, trips),
                           length_text(job, size));
        trips = trips ? trips : size;
        if (!size->high)
            x = op_pad(node->graph, x, (Pad){.after = {1}}, BORDER_CONSTANT, NULL);
        PUSH(job, values, (OnnxValue){.tensor = build_gather(body, x, body->inputs.items[0].node, 0, 0)});
    }
    values = onnx_expand_body(node, "body", body, values);
    for (int i = 0; i < values.count; i++)
        graph_add_output(body, "result", tensor_of(node, values.items[i]));
    values = results_of(node,
                        build_loop(node->graph, body, operands.items, loop_of_length(trips, state_count)), 0);
    for (int i = state_count; i < values.count; i++)
        values.items[i].tensor =
            scanned_output(node, values.items[i].tensor, i - state_count, values.count - state_count);
    return values;
}

/* In opset 8, every tensor has a batch axis in front. */
static OnnxValueList scan_batches(OnnxNode *node, NodeList operands)
{
    Job *job = node->job;
    int64_t batches = 0;
    for (int i = operands.count - 1; i >= 0; i--)
        batches = fixed_dim(job, operands.items[i]->type.shape, 0, "the batch of a scan in opset 8");
    NodeList *stacks = NEW_ARRAY(job, NodeList, onnx_body(node, "body")->n_outputs);
    OnnxValueList values = {0};
    for (int64_t batch = 0; batch < batches; batch++) {
        NodeList each = {0};
        for (int i = 0; i < operands.count; i++)
            PUSH(job, each, op_pick(node->graph, operands.items[i], 0, batch));
        values = scan(node, each);
        for (int i = 0; i < values.count; i++)
            PUSH(job, stacks[i], values.items[i].tensor);
    }
    for (int i = 0; i < values.count; i++)
        values.items[i].tensor = op_stack(node->graph, stacks[i].items, stacks[i].count, 0);
    return values;
}

static Node *lower_scan(OnnxNode *node)
{
    bool batched = node->opset < 9;
    NodeList operands = {0};
    for (int i = batched; i < node->input_count; i++)
        PUSH(node->job, operands, onnx_input(node, i));
    /* Read here too, for a scan that stacks nothing. */
    onnx_ints(node, "scan_output_axes");
    onnx_ints(node, "scan_output_directions");
    set_outputs(node, batched ? scan_batches(node, operands) : scan(node, operands));
    return NULL;
}

const OnnxOperator onnx_control_operators[] = {
    {"", "If", lower_if, 0, OPEN},
    {"", "Loop", lower_loop, 0, OPEN},
    {"", "Scan", lower_scan, 0, OPEN},
    {0},
};
