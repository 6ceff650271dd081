/* Operators that change a tensor's shape, or move its elements by a fixed rule. */
#include "import/onnx/lowering.h"
#include "ops/rearrange.h"
#include "ops/runs.h"
#include "support/numbers.h"

#include <inttypes.h>

static OnnxInts required(OnnxNode *node, const char *name, OnnxInts list)
{
    if (!list.given)
        refuse(node->job, "'%s' is missing", name);
    return list;
}

static void require_count(OnnxNode *node, const char *name, OnnxInts list, int count)
{
    if (required(node, name, list).count != count)
        refuse(node->job, "'%s' must have %d values, not %d", name, count, list.count);
}

/* The axes in their given order, none negative; by default, the first `usual_count`. */
static OnnxInts listed_axes(OnnxNode *node, OnnxInts axes, Shape shape, int usual_count)
{
    onnx_axis_set(node, axes, shape.rank);
    int count = axes.given ? axes.count : usual_count;
    int64_t *items = NEW_ARRAY(node->job, int64_t, count);
    for (int i = 0; i < count; i++)
        items[i] = shape_axis(node->job, shape, axes.given ? axes.items[i] : i);
    return (OnnxInts){items, count, true};
}

static Node *lower_reshape(OnnxNode *node)
{
    Node *x = onnx_input(node, 0);
    Shape source = x->type.shape;
    Shape shape = onnx_constant_shape(node, 1);
    bool zero_copies = !onnx_flag(node, "allowzero", false);
    for (int axis = 0; axis < shape.rank; axis++)
        if (!shape.dims[axis] && zero_copies)
            shape.dims[axis] = source.dims[shape_axis(node->job, source, axis)];
    return op_reshape(node->graph, x, shape);
}

static Node *lower_flatten(OnnxNode *node)
{
    Node *x = onnx_input(node, 0);
    Shape shape = x->type.shape;
    int64_t given = onnx_int(node, "axis", 1);
    int axis = given == shape.rank ? shape.rank : shape_axis(node->job, shape, given);
    return build_reshape(node->graph, x,
                         SHAPE(shape_product(shape, 0, axis), shape_product(shape, axis, shape.rank)));
}

static Node *lower_squeeze(OnnxNode *node)
{
    Node *x = onnx_input(node, 0);
    OnnxInts listed = onnx_moved_ints(node, "axes", 1, 13);
    unsigned axes = onnx_axis_set(node, listed, x->type.shape.rank);
    for (int axis = 0; !listed.count && axis < x->type.shape.rank; axis++)
        axes |= (unsigned)(x->type.shape.dims[axis] == 1) << axis;
    return op_drop_axes(node->graph, x, axes);
}

static Node *lower_unsqueeze(OnnxNode *node)
{
    Node *x = onnx_input(node, 0);
    OnnxInts axes = required(node, "axes", onnx_moved_ints(node, "axes", 1, 13));
    return op_insert_axes(node->graph, x, onnx_axis_set(node, axes, x->type.shape.rank + axes.count));
}

static Node *lower_transpose(OnnxNode *node)
{
    Node *x = onnx_input(node, 0);
    Shape shape = x->type.shape;
    OnnxInts given = onnx_ints(node, "perm");
    if (given.given)
        require_count(node, "perm", given, shape.rank);
    int order[MAX_RANK] = {0};
    for (int axis = 0; axis < shape.rank; axis++)
        order[axis] = given.given ? shape_axis(node->job, shape, given.items[axis]) : shape.rank - 1 - axis;
    return build_transpose(node->graph, x, order);
}

static Node *lower_expand(OnnxNode *node)
{
    Node *x = onnx_input(node, 0);
    Shape shape = onnx_constant_shape(node, 1);
    shape_check(node->job, shape);
    return build_broadcast(node->graph, x, shape_broadcast(node->job, x->type.shape, shape));
}

static Node *lower_tile(OnnxNode *node)
{
    Node *x = onnx_input(node, 0);
    OnnxInts repeats = onnx_constant_ints(node, 1);
    require_count(node, "repeats", repeats, x->type.shape.rank);
    return op_tile(node->graph, x, repeats.items);
}

/* Beside parts that have elements, an empty one may have any shape, as exporters assume. */
static Node *lower_concat(OnnxNode *node)
{
    onnx_require(node, "axis");
    bool any_filled = shape_count(onnx_input(node, 0)->type.shape);
    for (int i = 1; i < node->input_count; i++)
        any_filled |= shape_count(onnx_input(node, i)->type.shape) > 0;
    Node **parts = NEW_ARRAY(node->job, Node *, node->input_count);
    int count = 0;
    for (int i = 0; i < node->input_count; i++)
        if (!any_filled || shape_count(onnx_input(node, i)->type.shape))
            parts[count++] = onnx_input(node, i);
    int axis = onnx_axis(node, "axis", 0, parts[0]->type.shape);
    return count == 1 ? parts[0] : build_concat(node->graph, parts, count, axis);
}

static Node *lower_split(OnnxNode *node)
{
    Node *x = onnx_input(node, 0);
    int axis = onnx_axis(node, "axis", 0, x->type.shape);
    int64_t size = x->type.shape.dims[axis];
    int count = node->output_count;
    OnnxInts sizes = onnx_moved_ints(node, "split", 1, 13);
    if (!count || onnx_int(node, "num_outputs", count) != count || (sizes.count && sizes.count != count))
        refuse(node->job, "the number of parts differs from its %d outputs", count);
    if (!sizes.count && node->opset < 18 && size % count)
        refuse(node->job, "an axis of size %" PRId64 " does not make %d equal parts", size, count);
    int64_t start = 0;
    for (int i = 0; i < count; i++) {
        int64_t part = sizes.count ? sizes.items[i] : min64(divide_up(size, count), size - start);
        onnx_set_output(node, i, build_slice(node->graph, x, axis, start, part, 1));
        start += part;
    }
    if (start != size)
        refuse(node->job, "the parts add up to %" PRId64 ", but the axis has size %" PRId64, start, size);
    return NULL;
}

/* A slice's starts or ends, which need not be constant. */
static Node *slice_bounds(OnnxNode *node, const char *name, int index)
{
    Node *given = node->opset >= 10 ? onnx_optional_input(node, index) : NULL;
    if (given && !given->is_constant && is_integer(given->type.element))
        return given;
    OnnxInts list = required(node, name, onnx_moved_ints(node, name, index, 10));
    return build_integers(node->graph, I64, list.items, list.count);
}

static Node *lower_slice(OnnxNode *node)
{
    Node *x = onnx_input(node, 0);
    Node *starts = slice_bounds(node, "starts", 1);
    Node *ends = slice_bounds(node, "ends", 2);
    int count = (int)shape_count(starts->type.shape);
    OnnxInts axes = listed_axes(node, onnx_moved_ints(node, "axes", 3, 10), x->type.shape, count);
    OnnxInts steps = onnx_constant_ints(node, 4);
    require_count(node, "ends", (OnnxInts){NULL, (int)shape_count(ends->type.shape), true}, count);
    require_count(node, "axes", axes, count);
    if (steps.count)
        require_count(node, "steps", steps, count);
    for (int i = 0; i < count; i++) {
        int64_t step = steps.count ? steps.items[i] : 1;
        Bound end = {ends, i};
        int64_t last = 0;
        /* To ONNX Runtime the largest integer means "to the end", whichever way the slice runs. */
        if (step < 0 && bound_is_known(end, &last) && (last == INT32_MAX || last == INT64_MAX))
            end = (Bound){build_integer(node->graph, I64, INT64_MIN), 0};
        x = op_slice_from(node->graph, x, (int)axes.items[i], (Bound){starts, i}, end, step);
        if (!x)
            onnx_known_value(node, starts->is_constant ? ends : starts, "the slice's length");
    }
    return x;
}

static Node *lower_pad(OnnxNode *node)
{
    Node *x = onnx_input(node, 0);
    Shape shape = x->type.shape;
    Border border = (Border)ONNX_CHOICE(node, "mode", "constant", "reflect", "edge", "wrap");
    OnnxInts amounts = onnx_moved_ints(node, "pads", 1, 11);
    OnnxInts axes = listed_axes(node, onnx_constant_ints(node, 3), shape, shape.rank);
    require_count(node, "pads", amounts, 2 * axes.count);
    Node *value = node->opset < 11 ? build_real(node->graph, x->type.element, onnx_real(node, "value", 0))
                                   : onnx_optional_input(node, 2);
    Pad pad = {0};
    for (int i = 0; i < axes.count; i++) {
        pad.before[axes.items[i]] = amounts.items[i];
        pad.after[axes.items[i]] = amounts.items[axes.count + i];
    }
    return op_pad(node->graph, x, pad, border, value && shape_count(value->type.shape) ? value : NULL);
}

static Node *lower_center_crop_pad(OnnxNode *node)
{
    Node *x = onnx_input(node, 0);
    Shape sizes = onnx_constant_shape(node, 1);
    shape_check(node->job, sizes);
    OnnxInts axes = listed_axes(node, onnx_ints(node, "axes"), x->type.shape, x->type.shape.rank);
    require_count(node, "axes", axes, sizes.rank);
    Pad pad = {0};
    for (int i = 0; i < axes.count; i++) {
        int64_t growth = sizes.dims[i] - x->type.shape.dims[axes.items[i]];
        pad.before[axes.items[i]] = growth / 2;
        pad.after[axes.items[i]] = growth - growth / 2;
    }
    return op_pad(node->graph, x, pad, BORDER_CONSTANT, NULL);
}

enum { TO_SPACE, TO_DEPTH };

static Node *lower_blocks(OnnxNode *node)
{
    Graph *graph = node->graph;
    onnx_require(node, "blocksize");
    int64_t block = onnx_int(node, "blocksize", 0);
    Node *x = build_move_axis(graph, onnx_input(node, 0), 1, -1);
    x = node->variant == TO_SPACE
            ? op_depth_to_space(graph, x, block, ONNX_CHOICE(node, "mode", "DCR", "CRD"))
            : op_space_to_depth(graph, x, block, false);
    return build_move_axis(graph, x, -1, 1);
}

const OnnxOperator onnx_shape_operators[] = {
    {"", "CenterCropPad", lower_center_crop_pad, 0},
    {"", "Concat", lower_concat, 0},
    {"", "DepthToSpace", lower_blocks, TO_SPACE},
    {"", "Expand", lower_expand, 0},
    {"", "Flatten", lower_flatten, 0},
    {"", "Pad", lower_pad, 0},
    {"", "Reshape", lower_reshape, 0},
    {"", "Slice", lower_slice, 0},
    {"", "SpaceToDepth", lower_blocks, TO_DEPTH},
    {"", "Split", lower_split, 0},
    {"", "Squeeze", lower_squeeze, 0},
    {"", "Tile", lower_tile, 0},
    {"", "Transpose", lower_transpose, 0},
    {"", "Unsqueeze", lower_unsqueeze, 0},
    {0},
};
