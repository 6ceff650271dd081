#include "ops/indexing.h"

#include "ir/interpret.h"
#include "ir/view.h"
#include "ops/common.h"
#include "ops/rearrange.h"

#include <inttypes.h>

static int64_t index_at(const Tensor *indices, int64_t position, int64_t size)
{
    int64_t index = tensor_integer(indices, position);
    return index < 0 ? index + size : index;
}

static void check_indices(Job *job, Node *indices, int64_t size)
{
    if (!is_integer(indices->type.element))
        refuse(job, "indices must be integers, not %s", element_name(job, indices->type.element));
    const Tensor *known = node_value(indices);
    for (int64_t i = 0, count = known ? tensor_count(known) : 0; i < count; i++)
        if (index_at(known, i, size) < 0 || index_at(known, i, size) >= size)
            refuse(job, "the index %" PRId64 " lies outside an axis of size %" PRId64,
                   tensor_integer(known, i), size);
}

/* In i32, and counted from the start. */
static Node *plain_indices(Graph *graph, Node *indices, int64_t size)
{
    check_indices(graph->job, indices, size);
    indices = build_cast(graph, indices, I32);
    Node *from_end = build_with_number(graph, FN_LESS, indices, 0);
    return build_select(graph, from_end, build_with_number(graph, FN_ADD, indices, (double)size), indices);
}

/* Whether the indices are an affine function of their position, and which. */
static bool find_spacing(const Tensor *indices, int64_t size, View *spacing)
{
    Shape shape = indices->type.shape;
    View dense = view_dense(shape);
    *spacing = (View){.offset = index_at(indices, 0, size)};
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] > 1)
            spacing->strides[axis] = index_at(indices, dense.strides[axis], size) - spacing->offset;
    int64_t position[MAX_RANK] = {0};
    int64_t next = 0;
    do {
        int64_t expected = spacing->offset;
        for (int axis = 0; axis < shape.rank; axis++)
            expected += position[axis] * spacing->strides[axis];
        if (index_at(indices, next++, size) != expected)
            return false;
    } while (shape_next_index(&shape, position));
    return true;
}

static void append_view_axis(Job *job, Shape *shape, View *view, int64_t size, int64_t stride)
{
    shape_append(job, shape, size);
    view->strides[shape->rank - 1] = stride;
}

Node *op_gather(Graph *graph, Node *x, Node *indices, int axis)
{
    Job *job = graph->job;
    Shape source = x->type.shape;
    axis = shape_axis(job, source, axis);
    check_indices(job, indices, source.dims[axis]);
    const Tensor *known = node_value(indices);
    View spacing;
    if (!known || !tensor_count(known) || !find_spacing(known, source.dims[axis], &spacing))
        return build_gather(graph, x, indices, axis, 0);
    View dense = view_dense(source);
    View view = {.offset = spacing.offset * dense.strides[axis]};
    Shape shape = {0};
    for (int i = 0; i < source.rank; i++) {
        if (i != axis)
            append_view_axis(job, &shape, &view, source.dims[i], dense.strides[i]);
        for (int k = 0; i == axis && k < known->type.shape.rank; k++)
            append_view_axis(job, &shape, &view, known->type.shape.dims[k],
                             spacing.strides[k] * dense.strides[axis]);
    }
    return build_view(graph, x, shape, view);
}

static void check_element_indices(Job *job, Shape data, Shape indices, int axis)
{
    bool fits = data.rank == indices.rank;
    for (int i = 0; fits && i < data.rank; i++)
        fits = i == axis || indices.dims[i] <= data.dims[i];
    if (!fits)
        refuse(job, "indices of shape %s do not suit %s", shape_text(job, indices), shape_text(job, data));
}

Node *op_gather_elements(Graph *graph, Node *x, Node *indices, int axis)
{
    Shape shape = indices->type.shape;
    axis = shape_axis(graph->job, x->type.shape, axis);
    check_element_indices(graph->job, x->type.shape, shape, axis);
    check_indices(graph->job, indices, x->type.shape.dims[axis]);
    for (int i = 0; i < shape.rank; i++)
        if (i != axis)
            x = build_slice(graph, x, i, 0, shape.dims[i], 1);
    int last = shape.rank - 1;
    x = build_move_axis(graph, x, axis, last);
    x = build_gather(graph, x, build_move_axis(graph, indices, axis, last), last, last);
    return build_move_axis(graph, x, last, axis);
}

Node *op_coordinates(Graph *graph, Shape shape, int axis)
{
    return op_along_axis(graph, build_iota(graph, I32, shape.dims[axis]), axis, shape.rank);
}

Node *op_diagonals(Graph *graph, Shape shape)
{
    if (shape.rank < 2)
        refuse(graph->job, "a matrix needs two axes, not %s", shape_text(graph->job, shape));
    Shape matrix = SHAPE(shape.dims[shape.rank - 2], shape_channels(shape));
    Node *rows = op_coordinates(graph, matrix, 0);
    return build_binary(graph, FN_SUB, op_coordinates(graph, matrix, 1), rows);
}

Node *op_from_diagonals(Graph *graph, Node *values, int64_t rows)
{
    Shape shape = values->type.shape;
    View view = {.offset = rows - 1};
    shape_strides(shape, view.strides);
    view.strides[shape.rank - 1] = -1;
    shape_append(graph->job, &shape, shape_channels(shape) - rows + 1);
    shape.dims[shape.rank - 2] = rows;
    view.strides[shape.rank - 1] = 1;
    return build_view(graph, values, shape, view);
}

Node *op_causal_mask(Graph *graph, int64_t queries, int64_t keys, int64_t earlier)
{
    if (!queries || !keys)
        return op_zeros(graph, BOOL, SHAPE(queries, keys));
    Node *diagonals = build_iota(graph, I64, queries + keys - 1);
    return op_from_diagonals(graph, build_with_number(graph, FN_LESS, diagonals, (double)(queries + earlier)),
                             queries);
}

/* position * size + coordinate; `position` may be NULL. */
static Node *append_coordinate(Graph *graph, Node *position, int64_t size, Node *coordinate)
{
    return position ? build_binary(graph, FN_ADD, build_with_number(graph, FN_MUL, position, (double)size),
                                   coordinate)
                    : coordinate;
}

/* Each of `rows` counts through x's first `depth` axes. */
static Node *scatter_rows(Graph *graph, Node *x, int depth, Node *rows, Node *updates, Reduction reduction)
{
    Shape shape = x->type.shape;
    Element element = x->type.element;
    if (element == BOOL && reduction != REDUCE_REPLACE) {
        x = build_cast(graph, x, U8);
        updates = build_cast(graph, updates, U8);
        reduction = reduction == REDUCE_SUM ? REDUCE_MAX : reduction;
    }
    int64_t count = shape_count(rows->type.shape);
    int64_t width = shape_product(shape, depth, shape.rank);
    x = build_reshape(graph, x, SHAPE(shape_product(shape, 0, depth), width));
    rows = build_reshape(graph, rows, SHAPE(count));
    x = build_scatter(graph, x, rows, build_reshape(graph, updates, SHAPE(count, width)), reduction);
    return build_cast(graph, build_reshape(graph, x, shape), element);
}

static void check_updates(Job *job, const Node *updates, Shape expected)
{
    if (!shape_equal(updates->type.shape, expected))
        refuse(job, "the updates must have the shape %s, not %s", shape_text(job, expected),
               shape_text(job, updates->type.shape));
}

Node *op_scatter_elements(Graph *graph, Node *x, Node *indices, Node *updates, int axis, Reduction reduction)
{
    Shape shape = x->type.shape;
    axis = shape_axis(graph->job, shape, axis);
    check_element_indices(graph->job, shape, indices->type.shape, axis);
    check_updates(graph->job, updates, indices->type.shape);
    Node *rows = NULL;
    for (int i = 0; i < shape.rank; i++)
        rows = append_coordinate(graph, rows, shape.dims[i],
                                 i == axis ? plain_indices(graph, indices, shape.dims[i])
                                           : op_coordinates(graph, indices->type.shape, i));
    return scatter_rows(graph, x, shape.rank, rows, updates, reduction);
}

/* The coordinates in the last axis of `indices`, as one index into the axes of `shape` from `first` on. */
static Node *joined_coordinates(Graph *graph, Node *indices, Shape shape, int first)
{
    Job *job = graph->job;
    Shape each = indices->type.shape;
    int64_t depth = shape_channels(each);
    if (first < 0 || first >= each.rank || depth > shape.rank - first)
        refuse(job, "indices of shape %s do not suit %s", shape_text(job, each), shape_text(job, shape));
    each.rank--;
    Node *rows = depth ? NULL : build_broadcast(graph, build_integer(graph, I32, 0), each);
    for (int k = 0; k < depth; k++) {
        int64_t size = shape.dims[first + k];
        rows =
            append_coordinate(graph, rows, size, plain_indices(graph, op_pick(graph, indices, -1, k), size));
    }
    return rows;
}

Node *op_gather_nd(Graph *graph, Node *x, Node *indices, int batch_rank)
{
    Shape shape = x->type.shape;
    Node *rows = joined_coordinates(graph, indices, shape, batch_rank);
    int end = batch_rank + (int)shape_channels(indices->type.shape);
    Shape joined = shape;
    joined.rank = batch_rank;
    shape_append(graph->job, &joined, shape_product(shape, batch_rank, end));
    for (int axis = end; axis < shape.rank; axis++)
        shape_append(graph->job, &joined, shape.dims[axis]);
    x = build_reshape(graph, x, joined);
    return batch_rank ? build_gather(graph, x, rows, batch_rank, batch_rank) : op_gather(graph, x, rows, 0);
}

/* Exporters write `x[a:b] = y` as a scatter. NULL unless the rows are one constant run. */
static Node *replace_run(Graph *graph, Node *x, int depth, Node *rows, Node *updates)
{
    Shape shape = x->type.shape;
    int64_t size = shape_product(shape, 0, depth);
    int64_t count = shape_count(rows->type.shape);
    const Tensor *known = count ? node_value(rows) : NULL;
    if (!known)
        return NULL;
    int64_t first = tensor_integer(known, 0);
    for (int64_t i = 1; i < count; i++)
        if (tensor_integer(known, i) != first + i)
            return NULL;
    int64_t width = shape_product(shape, depth, shape.rank);
    x = build_reshape(graph, x, SHAPE(size, width));
    Node *parts[3];
    int part_count = 0;
    if (first)
        parts[part_count++] = build_slice(graph, x, 0, 0, first, 1);
    parts[part_count++] = build_reshape(graph, updates, SHAPE(count, width));
    if (first + count < size)
        parts[part_count++] = build_slice(graph, x, 0, first + count, size - first - count, 1);
    return build_reshape(graph, part_count == 1 ? parts[0] : build_concat(graph, parts, part_count, 0),
                         shape);
}

Node *op_scatter_nd(Graph *graph, Node *x, Node *indices, Node *updates, Reduction reduction)
{
    Node *rows = joined_coordinates(graph, indices, x->type.shape, 0);
    int depth = (int)shape_channels(indices->type.shape);
    Shape expected = rows->type.shape;
    for (int axis = depth; axis < x->type.shape.rank; axis++)
        shape_append(graph->job, &expected, x->type.shape.dims[axis]);
    check_updates(graph->job, updates, expected);
    bool replaces = reduction == REDUCE_REPLACE && x->type.element == updates->type.element;
    Node *result = replaces ? replace_run(graph, x, depth, rows, updates) : NULL;
    return result ? result : scatter_rows(graph, x, depth, rows, updates, reduction);
}

Node *op_one_hot(Graph *graph, Node *indices, int64_t depth, int axis, Node *off, Node *on)
{
    Shape shape = indices->type.shape;
    shape_append(graph->job, &shape, depth);
    shape_check(graph->job, shape);
    axis = shape_axis(graph->job, shape, axis);
    Element element = indices->type.element == I64 ? I64 : I32;
    indices = build_cast(graph, op_insert_axes(graph, indices, 1U << axis), element);
    Node *classes = op_along_axis(graph, build_iota(graph, element, depth), axis, shape.rank);
    return build_select(graph, build_binary(graph, FN_EQUAL, indices, classes), on, off);
}

Node *op_top_k(Graph *graph, Node *x, int64_t count, int axis, bool largest, Node **positions)
{
    int last = x->type.shape.rank - 1;
    x = build_move_axis(graph, x, axis, last);
    Node *order = build_sort(graph, x, count, largest);
    *positions = build_move_axis(graph, order, last, axis);
    return build_move_axis(graph, build_gather(graph, x, order, last, last), last, axis);
}

Node *op_reverse_sequence(Graph *graph, Node *x, Node *lengths, int batch_axis, int time_axis)
{
    Job *job = graph->job;
    Shape shape = x->type.shape;
    batch_axis = shape_axis(job, shape, batch_axis);
    time_axis = shape_axis(job, shape, time_axis);
    if (batch_axis == time_axis || !shape_equal(lengths->type.shape, SHAPE(shape.dims[batch_axis])))
        refuse(job, "reversing needs two different axes of %s, and a length for each sequence",
               shape_text(job, shape));
    Node *time = build_iota(graph, I32, shape.dims[time_axis]);
    lengths = op_insert_axes(graph, build_cast(graph, lengths, I32), 1U << 1);
    Node *mirrored = build_binary(graph, FN_SUB, build_with_number(graph, FN_SUB, lengths, 1), time);
    Node *sources = build_select(graph, build_binary(graph, FN_LESS, time, lengths), mirrored, time);
    x = build_move_axis(graph, x, batch_axis, 0);
    x = build_gather(graph, x, sources, time_axis + (time_axis < batch_axis), 1);
    return build_move_axis(graph, x, 0, batch_axis);
}
