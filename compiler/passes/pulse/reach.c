#include "passes/pulse/reach.h"

#include "ir/build.h"
#include "passes/pulse/picks.h"
#include "support/numbers.h"

static Reach row_by_row(int axis, int64_t offset)
{
    return (Reach){axis, 1, offset, offset, .unit = 1};
}

static Reach *reaches_of_all(const Node *node)
{
    Reach *reaches = NEW_ARRAY(node->graph->job, Reach, node->input_count);
    for (int k = 0; k < node->input_count; k++)
        reaches[k].axis = NO_AXIS;
    return reaches;
}

/* How a dot or a window slides along the axis; NULL if it does not. */
static Slide *slide_along(Node *node, int axis)
{
    if (node->op != OP_DOT && node->op != OP_WINDOW)
        return NULL;
    Geometry *geometry = node->op == OP_DOT ? &node->dot.geometry : &node->window.geometry;
    int index = axis - (node->type.shape.rank - 1 - geometry->rank);
    return index >= 0 && index < geometry->rank ? &geometry->axes[index] : NULL;
}

static void find_map_reaches(const Node *node, int axis, Reach *reaches)
{
    for (int k = 0; k < (node_is_map(node, FN_LOOKUP) ? 1 : node->input_count); k++) {
        Shape shape = node->inputs[k]->type.shape;
        int own = axis - (node->type.shape.rank - shape.rank);
        if (own >= 0 && shape.dims[own] == node->type.shape.dims[axis])
            reaches[k] = row_by_row(own, 0);
    }
}

static void find_concat_reaches(const Node *node, int axis, Reach *reaches)
{
    int64_t start = 0;
    for (int k = 0; k < node->input_count; k++) {
        reaches[k] = row_by_row(axis, -start);
        start += axis == node->concat_axis ? node->inputs[k]->type.shape.dims[axis] : 0;
    }
}

static Reach reach_of_picks(const Node *node, int axis)
{
    int64_t step;
    RowRange even = evenly_picking_rows(node, axis, &step);
    RowRange picked = picked_rows(node, axis, (RowRange){even.first, even.first + 1});
    int64_t start = even.first * step;
    return (Reach){node->gather.axis, step, picked.first - start, picked.end - 1 - start, 1, even};
}

static void find_gather_reaches(const Node *node, int axis, Reach *reaches)
{
    Gather gather = node->gather;
    int picked_rank = node->inputs[1]->type.shape.rank - gather.batch_rank;
    if (picks_rows(node, axis))
        reaches[0] = reach_of_picks(node, axis);
    else if (axis < gather.axis)
        reaches[0] = row_by_row(axis, 0);
    else if (axis < gather.axis + picked_rank)
        reaches[1] = row_by_row(axis - gather.axis + gather.batch_rank, 0);
    else
        reaches[0] = row_by_row(axis - picked_rank + 1, 0);
    if (axis < gather.batch_rank)
        reaches[1] = reaches[0];
}

/* Along its outputs, a dot goes through its weights, as where a constant matrix multiplies from the left. */
static bool find_dot_reaches(const Node *node, int axis, Reach *reaches)
{
    bool is_along_outputs = axis == node->type.shape.rank - 1;
    if (!is_along_outputs)
        reaches[0] = row_by_row(axis, 0);
    if (is_along_outputs || axis < node->dot.batch_rank)
        reaches[1] = row_by_row((int)min64(axis, node->dot.batch_rank), 0);
    if (is_along_outputs && node->input_count == 3)
        reaches[2] = row_by_row(0, 0);
    return !is_along_outputs || node->dot.groups == 1;
}

Reach *node_reaches(const Node *node, int axis)
{
    Reach *reaches = reaches_of_all(node);
    const Slide *slide = slide_along((Node *)node, axis);
    if (slide) {
        int64_t last = (slide->size - 1) * slide->dilation - slide->before;
        reaches[0] = (Reach){axis, slide->stride, -slide->before, last, .unit = 1};
        return reaches;
    }
    switch (node->op) {
    case OP_MAP: find_map_reaches(node, axis, reaches); return reaches;
    case OP_CONCAT: find_concat_reaches(node, axis, reaches); return reaches;
    case OP_GATHER: find_gather_reaches(node, axis, reaches); return reaches;
    case OP_DOT: return find_dot_reaches(node, axis, reaches) ? reaches : NULL;
    default: reaches[0] = row_by_row(axis, node->op == OP_PAD ? -node->pad.before[axis] : 0);
    }
    bool keeps_rows_apart =
        node->op == OP_PAD || node->op == OP_WINDOW ||
        (node->op == OP_REDUCE && !(node->reduce.axes >> axis & 1)) ||
        ((node->op == OP_SORT || node->op == OP_TREES) && axis < node->type.shape.rank - 1);
    return keeps_rows_apart ? reaches : NULL;
}

/* An offset or a stride is some whole blocks, each with all the rows once, and a step within a block. */
Reach *view_reaches(const Node *view, int operand_axis, int *axis)
{
    Shape shape = view->type.shape;
    Shape source = view->inputs[0]->type.shape;
    int64_t block = shape_product(source, operand_axis, source.rank);
    int64_t least = view->view.offset % block;
    int64_t most = least;
    int64_t farthest = 0;
    *axis = NO_AXIS;
    for (int own = 0; own < shape.rank; own++) {
        int64_t stride = view->view.strides[own];
        int64_t distance = stride % block * (shape.dims[own] - 1);
        *(distance < 0 ? &least : &most) += distance;
        if (distance > farthest && stride < block) {
            farthest = distance;
            *axis = own;
        }
    }
    Reach *reaches = reaches_of_all(view);
    if (least < 0 || most >= block)
        *axis = NO_AXIS;
    else
        reaches[0] = (Reach){operand_axis, *axis == NO_AXIS ? 1 : view->view.strides[*axis], least,
                             most - farthest, .unit = block / source.dims[operand_axis]};
    return reaches;
}

RowRange rows_confined_to(Reach reach, RowRange operand_rows)
{
    RowRange rows = {divide_up(operand_rows.first * reach.unit - reach.first, reach.stride),
                     divide_down(operand_rows.end * reach.unit - 1 - reach.last, reach.stride) + 1};
    return range_count(reach.regular) ? range_overlap(rows, reach.regular) : rows;
}

bool ignores_order(const Node *node, int axis)
{
    if ((node->op != OP_REDUCE && node->op != OP_WINDOW) || !is_integer(node->type.element))
        return false;
    if (node->op == OP_REDUCE)
        return node->reduce.axes >> axis & 1 && !node->reduce.running &&
               !reduction_finds_position(node->reduce.reduction);
    const Slide *slide = slide_along((Node *)node, axis);
    return slide && slide->size == node->inputs[0]->type.shape.dims[axis] && slide->dilation == 1 &&
           !slide->before && !slide->after;
}

Node *build_from_parts(Graph *graph, const Node *node, int axis, NodeList parts)
{
    static const Function combinations[REDUCTION_COUNT] = {
        [REDUCE_SUM] = FN_ADD, [REDUCE_PRODUCT] = FN_MUL, [REDUCE_MIN] = FN_MIN, [REDUCE_MAX] = FN_MAX};
    Function combination =
        combinations[node->op == OP_REDUCE ? node->reduce.reduction : node->window.reduction];
    Node like = *node;
    Slide *slide = slide_along(&like, axis);
    Node *total = NULL;
    for (int i = 0; i < parts.count; i++) {
        if (slide)
            slide->size = parts.items[i]->type.shape.dims[axis];
        Node *part = build_like(graph, &like, &parts.items[i]);
        total = total ? build_binary(graph, combination, total, part) : part;
    }
    return total;
}

static RowRange operand_range(Strip strip, int operand)
{
    return (RowRange){0, strip.node->inputs[operand]->type.shape.dims[strip.reaches[operand].axis]};
}

RowRange strip_with_operand(Strip strip)
{
    if (strip.node->op != OP_PAD && !slide_along((Node *)strip.node, strip.axis))
        return strip.rows;
    Reach reach = strip.reaches[0];
    int64_t earliest = divide_up(-reach.last, reach.stride);
    int64_t latest = divide_down(operand_range(strip, 0).end - 1 - reach.first, reach.stride);
    return (RowRange){min64(strip.rows.first, latest), max64(strip.rows.end, earliest + 1)};
}

/* With the padding. Where dilation leaves gaps between the taps, each has a range of its own. */
static RowSet padded_reads(Strip strip, int operand)
{
    Job *job = strip.node->graph->job;
    if (picks_rows(strip.node, strip.axis))
        return rows_in(job, picked_rows(strip.node, strip.axis, strip.rows));
    Reach reach = strip.reaches[operand];
    RowRange all = {divide_down(strip.rows.first * reach.stride + reach.first, reach.unit),
                    divide_down((strip.rows.end - 1) * reach.stride + reach.last, reach.unit) + 1};
    const Slide *slide = slide_along((Node *)strip.node, strip.axis);
    int64_t span = (range_count(strip.rows) - 1) * reach.stride + 1;
    RowSet taps = {0};
    for (int64_t at = all.first; slide && span < slide->dilation && at < all.end; at += slide->dilation)
        PUSH(job, taps, (RowRange){at, at + span});
    return rows_within(job, taps, operand_range(strip, operand)).count ? taps : rows_in(job, all);
}

RowSet strip_reads(Strip strip, int operand)
{
    return rows_within(strip.node->graph->job, padded_reads(strip, operand), operand_range(strip, operand));
}

static Node *build_view_strip(Graph *graph, Strip strip, Node *operand)
{
    Reach reach = strip.reaches[0];
    int64_t block = operand_range(strip, 0).end * reach.unit;
    int64_t shrinkage = block - operand->type.shape.dims[reach.axis] * reach.unit;
    Shape shape = strip.node->type.shape;
    View view = strip.node->view;
    view.offset -= view.offset / block * shrinkage;
    view.offset += strip.rows.first * reach.stride - rows_hull(strip_reads(strip, 0)).first * reach.unit;
    if (strip.axis != NO_AXIS)
        shape.dims[strip.axis] = range_count(strip.rows);
    for (int axis = 0; axis < shape.rank; axis++)
        view.strides[axis] -= view.strides[axis] / block * shrinkage;
    return build_view(graph, operand, shape, view);
}

static Node *build_concat_strip(Graph *graph, Strip strip, Node **operands)
{
    int count = 0;
    for (int k = 0; k < strip.node->input_count; k++)
        if (operands[k])
            operands[count++] = operands[k];
    return count == 1 ? operands[0] : build_concat(graph, operands, count, strip.node->concat_axis);
}

Node *build_strip(Graph *graph, Strip strip, Node **operands)
{
    if (strip.node->op == OP_VIEW)
        return build_view_strip(graph, strip, operands[0]);
    if (strip.node->op == OP_CONCAT)
        return build_concat_strip(graph, strip, operands);
    if (picks_rows(strip.node, strip.axis))
        return build_picks(graph, strip.node, strip.axis, strip.rows, operands[0]);
    Node like = *strip.node;
    Slide *slide = slide_along(&like, strip.axis);
    if (slide || like.op == OP_PAD) {
        RowSet reads = padded_reads(strip, 0);
        int64_t before = rows_count(rows_within(graph->job, reads, (RowRange){INT64_MIN, 0}));
        int64_t after = rows_count(reads) - before - operands[0]->type.shape.dims[strip.axis];
        if (slide) {
            int64_t dilation = reads.count > 1 ? range_count(reads.items[0]) : slide->dilation;
            *slide = (Slide){slide->size, slide->stride, dilation, before, after};
        } else {
            like.pad.before[strip.axis] = before;
            like.pad.after[strip.axis] = after;
        }
    }
    return build_like(graph, &like, operands);
}
