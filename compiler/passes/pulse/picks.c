#include "passes/pulse/picks.h"

#include "ir/build.h"
#include "ir/interpret.h"
#include "ir/learned.h"
#include "support/numbers.h"

bool picks_rows(const Node *node, int axis)
{
    if (node->op != OP_GATHER || node->gather.batch_rank)
        return false;
    const Node *indices = node->inputs[1];
    return indices->is_constant && !node_is_learned(indices) && shape_count(indices->type.shape) > 1 &&
           axis - node->gather.axis == first_long_axis(indices->type.shape);
}

static int64_t picks_per_row(const Node *gather, int axis)
{
    return shape_count(gather->inputs[1]->type.shape) / gather->type.shape.dims[axis];
}

static int64_t pick_at(const Node *gather, int64_t position)
{
    int64_t rows = gather->inputs[0]->type.shape.dims[gather->gather.axis];
    int64_t index = tensor_integer(node_value(gather->inputs[1]), position);
    return clamp64(index < 0 ? index + rows : index, 0, rows - 1);
}

RowRange picked_rows(const Node *gather, int axis, RowRange rows)
{
    int64_t count = picks_per_row(gather, axis);
    RowRange picked = {INT64_MAX, 0};
    for (int64_t at = rows.first * count; at < rows.end * count; at++) {
        int64_t pick = pick_at(gather, at);
        picked = (RowRange){min64(picked.first, pick), max64(picked.end, pick + 1)};
    }
    return picked;
}

static bool follows_row_before(const Node *gather, int64_t count, int64_t row, int64_t step)
{
    for (int64_t at = row * count; at < (row + 1) * count; at++)
        if (pick_at(gather, at) != pick_at(gather, at - count) + step)
            return false;
    return true;
}

RowRange evenly_picking_rows(const Node *gather, int axis, int64_t *step)
{
    int64_t count = picks_per_row(gather, axis);
    int64_t rows = gather->type.shape.dims[axis];
    RowRange even = {rows / 2, rows / 2 + 1};
    *step = max64(pick_at(gather, even.first * count) - pick_at(gather, (even.first - 1) * count), 1);
    while (even.first && follows_row_before(gather, count, even.first, *step))
        even.first--;
    while (even.end < rows && follows_row_before(gather, count, even.end, *step))
        even.end++;
    bool is_chance = range_count(even) < 3 || 2 * range_count(even) <= rows;
    return is_chance ? (RowRange){even.first, even.first + 1} : even;
}

Node *build_picks(Graph *graph, const Node *gather, int axis, RowRange rows, Node *operand)
{
    Shape shape = gather->inputs[1]->type.shape;
    shape.dims[axis - gather->gather.axis] = range_count(rows);
    Tensor *indices = tensor_new(graph->job, I32, shape);
    int64_t start = rows.first * picks_per_row(gather, axis);
    int64_t first_picked = picked_rows(gather, axis, rows).first;
    for (int64_t i = 0, count = tensor_count(indices); i < count; i++)
        tensor_set_integer(indices, i, pick_at(gather, start + i) - first_picked);
    return build_gather(graph, operand, as_literal(build_const(graph, indices)), gather->gather.axis, 0);
}
