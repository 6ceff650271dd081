#include "ops/selection.h"

#include "ir/interpret.h"
#include "ir/view.h"
#include "ops/common.h"
#include "ops/indexing.h"
#include "ops/rearrange.h"
#include "support/numbers.h"

static Node *known_true_positions(Graph *graph, const Tensor *flags)
{
    LIST(int64_t) kept = {0};
    for (int64_t i = 0; i < tensor_count(flags); i++)
        if (tensor_integer(flags, i))
            PUSH(graph->job, kept, i);
    return build_integers(graph, I32, kept.items, kept.count);
}

/* For each true flag, how many come before it. */
static Node *ranks_of(Graph *graph, Node *flags)
{
    return build_with_number(graph, FN_SUB,
                             build_running(graph, build_cast(graph, flags, I32), REDUCE_SUM, 0), 1);
}

static Node *found_true_positions(Graph *graph, Node *flags)
{
    int64_t room = flags->type.shape.dims[0];
    Node *ranks = ranks_of(graph, flags);
    Node *places = build_select(graph, flags, ranks, build_integer(graph, I32, room));
    Node *zeros = op_zeros(graph, I32, SHAPE(room));
    Node *packed =
        build_scatter(graph, zeros, places, op_coordinates(graph, flags->type.shape, 0), REDUCE_REPLACE);
    Node *count = build_reduce(graph, build_cast(graph, flags, I32), REDUCE_SUM, 1, NO_ELEMENT);
    return build_cut(graph, packed, 0, build_found_size(graph, count, 0, axis_length(flags, 0)->high));
}

Node *op_true_positions(Counts *counts, Graph *graph, Node *x)
{
    while (x->op == OP_RESHAPE || (node_is_reshape(x) && !node_any_open(x)))
        x = x->inputs[0];
    Node *positions = counts_recall(counts, graph, x);
    if (positions)
        return positions;
    Node *flags = op_flatten(graph, build_cast(graph, x, BOOL));
    positions = flags->is_constant ? known_true_positions(graph, node_value(flags))
                                   : found_true_positions(graph, flags);
    counts_keep(counts, graph, x, positions);
    return positions;
}

Node *op_nonzero_coordinates(Counts *counts, Graph *graph, Node *x)
{
    Job *job = graph->job;
    Shape shape = x->type.shape;
    Node *positions = op_true_positions(counts, graph, x);
    if (!shape.rank)
        return op_zeros(graph, I64, shape_joined(job, positions->type.shape, SHAPE(0)));
    Node *columns[MAX_RANK];
    for (int axis = 0; axis < shape.rank; axis++) {
        const Length *step = shape_length_product(job, shape, axis + 1, shape.rank);
        Node *outer = axis == shape.rank - 1 ? positions : op_with_length(graph, FN_DIV, positions, step);
        columns[axis] =
            build_cast(graph, axis ? op_with_length(graph, FN_REM, outer, axis_length(x, axis)) : outer, I64);
    }
    return op_stack(graph, columns, shape.rank, 1);
}

static Node *sorted_by(Graph *graph, Node *order, Node *keys)
{
    keys = build_gather(graph, keys, order, 0, 0);
    return build_gather(graph, order, build_sort(graph, keys, keys->type.shape.dims[0], false), 0, 0);
}

/* A sort keeps equal keys in order, so one by each column, from the last, sorts whole rows. */
static Node *order_of_rows(Graph *graph, Node *rows)
{
    Node *order = op_coordinates(graph, shape_part(graph->job, rows->type.shape, 0, 1), 0);
    Shape width = shape_part(graph->job, rows->type.shape, 1, 2);
    if (width.dims[0] <= 1)
        return width.dims[0] ? sorted_by(graph, order, op_flatten(graph, rows)) : order;
    Graph *body = build_loop_body(graph, &order, 1);
    Node *from_end = build_unary(body, FN_NOT, body->inputs.items[0].node);
    graph_add_output(body, "order",
                     sorted_by(body, body->inputs.items[1].node, build_gather(body, rows, from_end, 1, 0)));
    return build_result(
        graph, build_loop(graph, body, &order, loop_of_length(shape_length(graph->job, width, 0), 1)), 0);
}

/* Whether each row, in that order, differs from the one before. */
static Node *starts_of_runs(Graph *graph, Node *rows, Node *order, Node *places)
{
    Node *earlier = build_gather(graph, order, build_with_number(graph, FN_SUB, places, 1), 0, 0);
    Node *own = build_gather(graph, rows, order, 0, 0);
    Node *equal = build_binary(graph, FN_EQUAL, own, build_gather(graph, rows, earlier, 0, 0));
    Node *differs = build_cast(graph, build_unary(graph, FN_NOT, equal), U8);
    differs = op_drop_axes(graph, build_reduce(graph, differs, REDUCE_MAX, 1U << 1, NO_ELEMENT), 1U << 1);
    differs = build_cast(graph, differs, BOOL);
    return build_binary(graph, FN_OR, differs, build_with_number(graph, FN_EQUAL, places, 0));
}

Distinct op_distinct_rows(Counts *counts, Graph *graph, Node *rows, bool is_sorted)
{
    Shape shape = shape_part(graph->job, rows->type.shape, 0, 1);
    Node *zeros = op_zeros(graph, I32, shape);
    if (!shape.dims[0])
        return (Distinct){zeros, zeros, zeros};
    rows = rows->type.element == BOOL ? build_cast(graph, rows, U8) : rows;
    Node *places = op_coordinates(graph, shape, 0);
    Node *order = order_of_rows(graph, rows);
    Node *starts = starts_of_runs(graph, rows, order, places);
    Distinct distinct = {0};
    if (is_sorted) {
        distinct.firsts = build_gather(graph, order, op_true_positions(counts, graph, starts), 0, 0);
        distinct.kinds = build_scatter(graph, zeros, order, ranks_of(graph, starts), REDUCE_REPLACE);
    } else {
        Node *heads = build_running(graph, build_select(graph, starts, places, zeros), REDUCE_MAX, 0);
        Node *first_alike =
            build_scatter(graph, zeros, order, build_gather(graph, order, heads, 0, 0), REDUCE_REPLACE);
        Node *is_first = build_binary(graph, FN_EQUAL, first_alike, places);
        distinct.firsts = op_true_positions(counts, graph, is_first);
        distinct.kinds = build_gather(graph, ranks_of(graph, is_first), first_alike, 0, 0);
    }
    Node *ones = build_with_number(graph, FN_ADD, zeros, 1);
    Node *tally =
        build_scatter(graph, op_zeros(graph, I32, shape_fixed(shape)), distinct.kinds, ones, REDUCE_SUM);
    distinct.counts = build_cut(graph, tally, 0, axis_length(distinct.firsts, 0));
    return distinct;
}

/* The same tensor, with one size for the length of that axis. Equal lengths get the same size. */
static Node *with_found_length(Counts *counts, Graph *graph, Node *x, int axis)
{
    const Length *length = axis_length(x, axis);
    if (length->term_count <= 1)
        return x;
    Node *size = counts_recall(counts, graph, length);
    if (!size) {
        const Length *found =
            build_found_size(graph, build_length(graph, I64, length), length->low, length->high);
        size = build_length(graph, I64, found);
        counts_keep(counts, graph, length, size);
    }
    return build_cut(graph, x, axis, bound_length((Bound){size, 0}));
}

Node *op_concat(Counts *counts, Graph *graph, Node *const *parts, int count, int axis)
{
    enum { GROUP = MAX_TERMS / 2 };
    int selections = 0;
    for (int i = 0; i < count; i++)
        selections += axis < parts[i]->type.shape.rank &&
                      length_depends_on_data(graph->job, axis_length(parts[i], axis));
    if (selections <= GROUP)
        return build_concat(graph, parts, count, axis);
    NodeList groups = {0};
    for (int first = 0; first < count; first += GROUP) {
        Node *group = build_concat(graph, parts + first, (int)min64(GROUP, count - first), axis);
        PUSH(graph->job, groups, with_found_length(counts, graph, group, axis));
    }
    return op_concat(counts, graph, groups.items, groups.count, axis);
}
