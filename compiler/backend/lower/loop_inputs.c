/* A recurrent layer takes its product with all the steps at once, which is quick, but several times as large
 * as its input. To save RAM, each trip computes the row that it reads: from a row of the input, or in step
 * with the loop that gives that row. */
#include "backend/lower/lower.h"
#include "ir/build.h"
#include "ir/intervals.h"
#include "ir/view.h"
#include "support/numbers.h"

#include <stdlib.h>

/* Each trip reads one of `trips` equal parts of an axis. */
typedef struct Rows {
    int axis;
    bool is_reversed;
} Rows;

enum { SAME_IN_EACH_TRIP = -1 };

/* What is known of a node of the loop's graph. */
typedef struct Source {
    int readers; /* that want it a row at a time, and alike */
    Rows rows;
    bool moves;         /* into the body */
    int64_t kept_bytes; /* that must then last through the loop */
    Node *row;          /* in the new body, once it has moved */
} Source;

typedef struct Sinking {
    Graph *graph, *body;
    Node *loop;
    Node *feeder; /* an earlier loop that joins it, or NULL */
    Node **feeder_outputs;
    Source *sources; /* by id */
    Copies *copies;
} Sinking;

static Shape row_shape(const Sinking *s, Shape shape, int axis)
{
    shape_set_length(s->graph->job, &shape, axis,
                     length_constant(s->graph->job, shape.dims[axis] / s->loop->loop.trips));
    return shape;
}

/* The view's rows as those of its operand, and one of them as a view of that one. */
static bool view_rows(const Sinking *s, const Node *node, Rows rows, Rows *source_rows, View *row)
{
    Shape source = node->inputs[0]->type.shape;
    Shape own = row_shape(s, node->type.shape, rows.axis);
    int64_t trips = s->loop->loop.trips;
    int64_t step = node->view.strides[rows.axis] * own.dims[rows.axis];
    int64_t size = llabs(step); /* of the run that a row has, in each position of the outer axes */
    int axis = 0;
    while (axis < source.rank &&
           (source.dims[axis] % trips || shape_product(source, axis, source.rank) != size * trips))
        axis++;
    if (axis == source.rank || (s->loop->loop.length && (step < 0 || source.dims[axis] != trips)))
        return false;
    int64_t first = node->view.offset + min64(step, 0) * (trips - 1);
    Interval reach = {first % (size * trips), first % (size * trips)};
    *row = (View){.offset = first / (size * trips) * size + reach.low};
    for (int i = 0; i < own.rank; i++) {
        int64_t stride = own.dims[i] > 1 ? node->view.strides[i] : 0;
        bool is_outer = stride % (size * trips) == 0;
        row->strides[i] = is_outer ? stride / trips : stride;
        *(stride < 0 ? &reach.low : &reach.high) += is_outer ? 0 : stride * (own.dims[i] - 1);
    }
    *source_rows = (Rows){axis, rows.is_reversed != (step < 0)};
    return first >= 0 && reach.low >= 0 && reach.high < size;
}

/* What a row of the node needs of its operand k. False if that is more than a row. */
static bool operand_rows(const Sinking *s, const Node *node, int k, Rows rows, Rows *needed)
{
    Shape shape = node->type.shape;
    Shape operand = node->inputs[k]->type.shape;
    *needed = rows;
    switch (node->op) {
    case OP_VIEW: return view_rows(s, node, rows, needed, &(View){0});
    case OP_CONCAT: return rows.axis != node->concat_axis;
    case OP_REDUCE: return !(node->reduce.axes >> rows.axis & 1);
    case OP_DOT:
        needed->axis = k ? SAME_IN_EACH_TRIP : rows.axis;
        return !node->dot.batch_rank && rows.axis < shape.rank - 1 - node->dot.geometry.rank;
    case OP_MAP:
        needed->axis -= shape.rank - operand.rank;
        if (needed->axis < 0 || operand.dims[needed->axis] == 1 || (node_is_map(node, FN_LOOKUP) && k))
            needed->axis = SAME_IN_EACH_TRIP;
        return true;
    default: return false;
    }
}

/* Whether the axis has the loop's own length, and no other is open. */
static bool has_rows(const Sinking *s, const Node *node, int axis)
{
    Shape shape = node->type.shape;
    return shape_open(&shape, axis) == s->loop->loop.length && shape_count(shape) &&
           !shape_any_open(row_shape(s, shape, axis));
}

static bool works_by_rows(const Sinking *s, const Node *node, Rows rows)
{
    bool works = !node->is_constant && node->input_count;
    for (int k = 0; k < node->input_count && works; k++) {
        Rows needed;
        works = operand_rows(s, node, k, rows, &needed) &&
                (needed.axis == SAME_IN_EACH_TRIP || has_rows(s, node->inputs[k], needed.axis));
    }
    return works;
}

static void want_rows(const Sinking *s, const Node *node, Rows rows)
{
    if (rows.axis == SAME_IN_EACH_TRIP)
        return;
    Source *source = &s->sources[node->id];
    source->rows = source->readers ? source->rows : rows;
    source->readers += source->rows.axis == rows.axis && source->rows.is_reversed == rows.is_reversed;
}

/* The operand of the loop whose row for the trip this node of its body is, or NULL. */
static Node *gathered_operand(const Sinking *s, const Node *node)
{
    const Graph *body = s->loop->bodies[0];
    if (node->op != OP_GATHER || node->inputs[1] != body->inputs.items[0].node ||
        node->inputs[0]->use_count > 1)
        return NULL;
    for (int k = s->loop->loop.carried_count; k < s->loop->input_count; k++) {
        Node *operand = s->loop->inputs[k];
        if (body->inputs.items[1 + k].node == node->inputs[0] &&
            operand->type.shape.dims[node->gather.axis] == s->loop->loop.trips &&
            has_rows(s, operand, node->gather.axis))
            return operand;
    }
    return NULL;
}

/* Whether the loop that stacks this result can run in step with ours, which must need nothing else of it. */
static bool can_feed(const Sinking *s, const Node *result, Rows rows)
{
    const Node *feeder = result->inputs[0];
    if (feeder->op != OP_LOOP || result->result_index < feeder->loop.carried_count || rows.axis ||
        rows.is_reversed || feeder->loop.trips != s->loop->loop.trips)
        return false;
    bool *follows = NEW_ARRAY(s->graph->job, bool, s->loop->id + 1);
    follows[feeder->id] = true;
    for (int id = feeder->id + 1; id <= s->loop->id; id++) {
        const Node *node = s->graph->nodes.items[id];
        for (int k = 0; k < node->input_count && node != result; k++)
            follows[id] = follows[id] || follows[node->inputs[k]->id];
    }
    return !follows[s->loop->id];
}

/* Marks all that could move, from the loop backward. */
static void find_movable(Sinking *s)
{
    NodeList inner = s->loop->bodies[0]->nodes;
    for (int id = 0; id < inner.count; id++) {
        const Node *operand = gathered_operand(s, inner.items[id]);
        if (operand)
            want_rows(s, operand, (Rows){inner.items[id]->gather.axis, false});
    }
    for (int id = s->loop->id - 1; id >= 0; id--) {
        Node *node = s->graph->nodes.items[id];
        Source *source = &s->sources[id];
        if (!source->readers || source->readers != node->use_count)
            continue;
        if (node->op == OP_RESULT) {
            source->moves = !s->feeder && can_feed(s, node, source->rows);
            s->feeder = source->moves ? node->inputs[0] : s->feeder;
            continue;
        }
        source->moves = works_by_rows(s, node, source->rows);
        for (int k = 0; k < node->input_count && source->moves; k++) {
            Rows needed;
            operand_rows(s, node, k, source->rows, &needed);
            want_rows(s, node->inputs[k], needed);
        }
    }
}

/* A node stays if it is smaller than what it is computed from. Inputs and states exist before it anyway. */
static void keep_smallest(const Sinking *s)
{
    for (int id = 0; id < s->loop->id; id++) {
        const Node *node = s->graph->nodes.items[id];
        Source *source = &s->sources[id];
        int64_t own = op_is_leaf(node->op) || node->is_constant ? 0 : type_bytes(node->type);
        int64_t operands = 0;
        for (int k = 0; k < node->input_count; k++)
            operands += s->sources[node->inputs[k]->id].kept_bytes / node->inputs[k]->use_count;
        source->moves = source->moves && (operands <= own || node->op == OP_VIEW);
        source->kept_bytes = source->moves ? operands : own;
    }
}

/* What a node that stays reads must stay too. Tells whether any work moves. */
static bool settle_moves(Sinking *s)
{
    bool moves_work = false;
    s->feeder = NULL;
    for (int id = s->loop->id - 1; id >= 0; id--) {
        const Node *node = s->graph->nodes.items[id];
        bool moves = s->sources[id].moves;
        for (int k = 0; k < node->input_count && !moves; k++)
            s->sources[node->inputs[k]->id].moves = false;
        s->feeder = moves && node->op == OP_RESULT ? node->inputs[0] : s->feeder;
        moves_work = moves_work || (moves && node->op != OP_VIEW);
    }
    return moves_work;
}

static Node *copy_into_body(const Sinking *s, const Node *node, Node *const *operands)
{
    s->body->layer = node->layer;
    Node *copy = build_like(s->body, node, operands);
    if (node->op == OP_DOT || node->op == OP_REDUCE || node->op == OP_WINDOW)
        PUSH(s->graph->job, *s->copies, (Copy){copy, node});
    return copy;
}

/* The trip's row of the node, in the new body. It keeps the axis. */
static Node *row_of(const Sinking *s, Node *node, Rows rows)
{
    if (rows.axis == SAME_IN_EACH_TRIP || s->sources[node->id].moves)
        return rows.axis == SAME_IN_EACH_TRIP ? graph_capture(s->body, node) : s->sources[node->id].row;
    int64_t trips = s->loop->loop.trips;
    Shape row = row_shape(s, node->type.shape, rows.axis);
    int axis = rows.axis;
    if (row.dims[axis] > 1) {
        Shape split = SHAPE(shape_product(row, 0, axis), trips, shape_product(row, axis, row.rank));
        node = build_reshape(s->graph, node, split);
        axis = 1;
    }
    if (rows.is_reversed)
        node = build_slice(s->graph, node, axis, trips - 1, trips, -1);
    return build_reshape(s->body, build_gather(s->body, node, s->body->inputs.items[0].node, axis, 0), row);
}

static Node *build_row(const Sinking *s, Node *node)
{
    Rows rows = s->sources[node->id].rows;
    Shape shape = row_shape(s, node->type.shape, rows.axis);
    s->body->layer = node->layer;
    if (node->op == OP_RESULT)
        return build_reshape(s->body, s->feeder_outputs[node->result_index], shape);
    Rows needed;
    View view;
    if (node->op == OP_VIEW && view_rows(s, node, rows, &needed, &view))
        return build_view(s->body, row_of(s, node->inputs[0], needed), shape, view);
    Node **operands = NEW_ARRAY(s->graph->job, Node *, node->input_count);
    for (int k = 0; k < node->input_count; k++) {
        operand_rows(s, node, k, rows, &needed);
        operands[k] = row_of(s, node->inputs[k], needed);
    }
    return copy_into_body(s, node, operands);
}

/* Copies a loop's body into the new one, where its carried values start at `first`. Gives its outputs. */
static Node **copy_body(const Sinking *s, const Node *loop, int first)
{
    Job *job = s->graph->job;
    const Graph *old = loop->bodies[0];
    Node **copies = NEW_ARRAY(job, Node *, old->nodes.count);
    for (int i = 0; i < old->inputs.count; i++) {
        bool is_own = i <= loop->loop.carried_count;
        if (is_own || !s->sources[loop->inputs[i - 1]->id].moves)
            copies[old->inputs.items[i].node->id] = is_own ? s->body->inputs.items[i ? first + i : 0].node
                                                           : graph_capture(s->body, loop->inputs[i - 1]);
    }
    for (int id = 0; id < old->nodes.count; id++) {
        const Node *node = old->nodes.items[id];
        const Node *operand = loop == s->loop ? gathered_operand(s, node) : NULL;
        Node **operands = NEW_ARRAY(job, Node *, node->input_count);
        for (int k = 0; k < node->input_count; k++)
            operands[k] = copies[node->inputs[k]->id];
        if (operand && s->sources[operand->id].moves)
            copies[id] = build_reshape(s->body, s->sources[operand->id].row, node->type.shape);
        else if (node->op != OP_INPUT)
            copies[id] = copy_into_body(s, node, operands);
    }
    Node **outputs = NEW_ARRAY(job, Node *, old->outputs.count);
    for (int i = 0; i < old->outputs.count; i++)
        outputs[i] = copies[old->outputs.items[i].node->id];
    return outputs;
}

/* One loop takes the place of ours and of its feeder, whose carried values come first. */
static void rebuild_loop(Sinking *s)
{
    Graph *graph = s->graph;
    int old_count = graph->nodes.count;
    int fed = s->feeder ? s->feeder->loop.carried_count : 0;
    Loop loop = s->loop->loop;
    loop.carried_count += fed;
    Node **firsts = NEW_ARRAY(graph->job, Node *, loop.carried_count);
    for (int i = 0; i < loop.carried_count; i++)
        firsts[i] = i < fed ? s->feeder->inputs[i] : s->loop->inputs[i - fed];
    graph->layer = s->loop->layer;
    s->body = build_loop_body(graph, firsts, loop.carried_count);
    s->feeder_outputs = s->feeder ? copy_body(s, s->feeder, 0) : NULL;
    for (int id = 0; id < s->loop->id; id++)
        s->sources[id].row = s->sources[id].moves ? build_row(s, graph->nodes.items[id]) : NULL;
    Node **outputs = copy_body(s, s->loop, fed);
    for (int i = 0; i < loop.carried_count; i++)
        graph_add_output(s->body, "carried", i < fed ? s->feeder_outputs[i] : outputs[i - fed]);

    NodeList results = {0};
    for (int id = 0; id < old_count; id++) {
        Node *result = graph->nodes.items[id];
        const Node *source = result->op == OP_RESULT && !s->sources[id].moves ? result->inputs[0] : NULL;
        if (!source || (source != s->loop && source != s->feeder))
            continue;
        bool is_ours = source == s->loop;
        bool is_carried = result->result_index < source->loop.carried_count;
        if (!is_carried)
            graph_add_output(s->body, "stacked",
                             (is_ours ? outputs : s->feeder_outputs)[result->result_index]);
        result->result_index = is_carried ? result->result_index + fed * is_ours : s->body->outputs.count - 1;
        PUSH(graph->job, results, result);
    }
    graph_sweep(s->body);
    Node *joined = build_loop(graph, s->body, firsts, loop);
    for (int i = 0; i < results.count; i++)
        results.items[i]->inputs[0] = joined;
    graph_restore_order(graph);
}

static bool finds_sizes(const Graph *graph)
{
    for (int id = 0; id < graph->nodes.count; id++)
        if (graph->nodes.items[id]->op == OP_FIND_SIZE)
            return true;
    return false;
}

static void sink_in_graph(Graph *graph, void *copies)
{
    graph_sweep_nested(graph);
    NodeList loops = {0};
    /* What mentions such a size must stay after it, though it is no operand. */
    for (int id = finds_sizes(graph) ? graph->nodes.count : 0; id < graph->nodes.count; id++) {
        Node *node = graph->nodes.items[id];
        if (node->op == OP_LOOP && !node->loop.conditional && node->loop.trips > 1)
            PUSH(graph->job, loops, node);
    }
    for (int i = 0; i < loops.count; i++) {
        Sinking s = {graph, .loop = loops.items[i],
                     .sources = NEW_ARRAY(graph->job, Source, graph->nodes.count), .copies = copies};
        find_movable(&s);
        keep_smallest(&s);
        if (settle_moves(&s))
            rebuild_loop(&s);
    }
}

Copies sink_into_loops(Graph *graph)
{
    Copies copies = {0};
    graph_visit_nested(graph, sink_in_graph, &copies);
    graph_verify(graph, "moving work into loops");
    infer_intervals(graph);
    return copies;
}
