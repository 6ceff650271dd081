/* Gives each dot the form that reads its data most directly. */
#include "passes/passes.h"

#include "ir/view.h"
#include "ops/common.h"
#include "ops/convolution.h"
#include "passes/constants.h"
#include "passes/layout/access.h"
#include "passes/layout/dots.h"
#include "support/numbers.h"

#include <stdlib.h>

enum {
    MOST_CHANNEL_PARTS = 6,
    LARGEST_UPSAMPLING = 16, /* in all axes together: the weights grow with it */
};

bool dot_is_pointwise(const Node *dot)
{
    for (int i = 0; i < dot->dot.geometry.rank; i++) {
        Slide slide = dot->dot.geometry.axes[i];
        if (slide.size != 1 || slide.stride != 1 || slide.before || slide.after)
            return false;
    }
    return true;
}

static Node *rebuilt(Graph *graph, const Node *node, Node *x, Node *weights, Dot dot)
{
    return build_reshape(graph, build_dot(graph, x, weights, dot_bias(node), dot, node->type.element),
                         node->type.shape);
}

/* Drops the taps at either end that only ever meet padding. Where there is one output, the input shrinks to
 * what that reads. */
static Node *trim_taps(Graph *graph, Node *node)
{
    Node *x = node->inputs[0];
    Node *weights = node->inputs[1];
    Dot dot = node->dot;
    for (int i = 0; i < dot.geometry.rank; i++) {
        Slide *slide = &dot.geometry.axes[i];
        int axis = spatial_axis(x->type.shape, &dot.geometry, i);
        int64_t size = x->type.shape.dims[axis];
        int64_t travel = (node->type.shape.dims[axis] - 1) * slide->stride;
        int64_t first = max64(divide_up(slide->before - travel, slide->dilation), 0);
        int64_t end = min64(divide_up(slide->before + size, slide->dilation), slide->size);
        int64_t before = slide->before - first * slide->dilation;
        int64_t after = travel + (end - 1) * slide->dilation + 1 - slide->before - size;
        if (shape_open(&x->type.shape, axis) || first >= end ||
            (travel && (before < 0 || after <= -slide->stride || end - first == slide->size)))
            continue;
        weights = build_slice(graph, weights, 1 + i, first, end - first, 1);
        if (!travel)
            x = build_slice(graph, x, axis, -before, end - first, slide->dilation);
        *slide = travel ? (Slide){end - first, slide->stride, slide->dilation, before, max64(after, 0)}
                        : (Slide){end - first, 1, 1, 0, 0};
    }
    return x == node->inputs[0] && weights == node->inputs[1] ? node : rebuilt(graph, node, x, weights, dot);
}

/* A pad that comes directly before the dot can be folded into it. */
static Node *pad_after_transposing(Graph *graph, Node *node)
{
    Node *x = node->inputs[0];
    int order[MAX_RANK];
    if (!node->dot.geometry.rank || !node_is_transpose(x, order) || x->inputs[0]->op != OP_PAD ||
        x->inputs[0]->use_count > 1 || x->use_count > 1)
        return node;
    const Node *padded = x->inputs[0];
    Pad pad = {0};
    for (int axis = 0; axis < x->type.shape.rank; axis++) {
        pad.before[axis] = padded->pad.before[order[axis]];
        pad.after[axis] = padded->pad.after[order[axis]];
    }
    x = build_pad(graph, build_transpose(graph, padded->inputs[0], order), padded->inputs[1], pad);
    return rebuilt(graph, node, x, node->inputs[1], node->dot);
}

/* A window that covers its whole input makes a matrix product. */
static Node *flatten_window(Graph *graph, Node *node)
{
    Dot dot = node->dot;
    Shape rows = node->inputs[0]->type.shape;
    int first = spatial_axis(rows, &dot.geometry, 0);
    for (int i = 0; i < dot.geometry.rank; i++) {
        Slide slide = dot.geometry.axes[i];
        if (slide.size != rows.dims[first + i] || shape_open(&rows, first + i) || slide.before ||
            slide.after || (slide.dilation > 1 && slide.size > 1))
            return node;
    }
    if (dot.groups > 1 || geometry_tap_count(&dot.geometry) == 1)
        return node;
    int64_t terms = shape_product(rows, first, rows.rank);
    for (int axis = first; axis < rows.rank; axis++)
        rows.dims[axis] = axis == rows.rank - 1 ? terms : 1;
    dot.geometry = (Geometry){0};
    return rebuilt(graph, node, build_reshape(graph, node->inputs[0], rows),
                   build_reshape(graph, node->inputs[1], SHAPE(shape_channels(node->type.shape), terms)),
                   dot);
}

/* How a dot reads its input's source, while that is being rearranged. */
typedef struct Reading {
    Access access;
    Shape shape;
    int first_channel_part;
    int order[MAX_RANK]; /* of the weights as [rows, the channels' parts...] */
    int placed;
} Reading;

static bool is_placed(const Reading *reading, int part)
{
    for (int i = 1; i < reading->placed; i++)
        if (reading->order[i] == 1 + part - reading->first_channel_part)
            return true;
    return false;
}

static void place(Reading *reading, int part)
{
    reading->order[reading->placed++] = 1 + part - reading->first_channel_part;
}

/* The axis' only part; -1 if it has none or several. */
static int only_part(const Access *access, int axis)
{
    int found = -1;
    for (int part = 0, count = 0; part < access->parts.rank; part++)
        if (access->axes[part] == axis)
            found = count++ ? -1 : part;
    return found;
}

/* A part of the channels that steps along the same addresses as an axis does is a window's taps. */
static bool find_taps(Reading *reading, int axis, Slide *slide)
{
    Access *access = &reading->access;
    int row = only_part(access, axis);
    row = row >= 0 && shape_open(&access->parts, row) ? -1 : row;
    for (int part = reading->first_channel_part; row >= 0 && part < access->parts.rank; part++) {
        int64_t stride = access->view.strides[row];
        int64_t dilation = access->view.strides[part];
        int64_t unit = min64(stride, dilation);
        if (unit <= 0 || stride % unit || dilation % unit || is_placed(reading, part) ||
            stride / unit >= access->parts.dims[part] || dilation / unit >= access->parts.dims[row])
            continue;
        *slide = (Slide){access->parts.dims[part], stride / unit, dilation / unit, 0, 0};
        reading->shape.dims[axis] = access->parts.dims[row] =
            (access->parts.dims[row] - 1) * slide->stride + slide_span(*slide);
        reading->shape.dims[reading->shape.rank - 1] /= slide->size;
        access->view.strides[row] = unit;
        place(reading, part);
        return true;
    }
    return false;
}

static Geometry find_window(Reading *reading)
{
    Geometry geometry = {0};
    int end = reading->shape.rank - 1;
    for (int axis = end > MAX_SPATIAL_RANK ? end - MAX_SPATIAL_RANK : 0; axis < end; axis++) {
        Slide slide = {1, 1, 1, 0, 0};
        if (find_taps(reading, axis, &slide) || geometry.rank)
            geometry.axes[geometry.rank++] = slide;
    }
    return geometry;
}

/* The access with the channels' remaining parts in the order of their addresses. */
static Access sort_channels(Reading *reading)
{
    const Access *access = &reading->access;
    Access sorted = *access;
    for (sorted.parts.rank = reading->first_channel_part;; sorted.parts.rank++) {
        int widest = -1;
        for (int part = reading->first_channel_part; part < access->parts.rank; part++)
            if (!is_placed(reading, part) &&
                (widest < 0 || llabs(access->view.strides[part]) > llabs(access->view.strides[widest])))
                widest = part;
        if (widest < 0)
            return sorted;
        sorted.parts.dims[sorted.parts.rank] = access->parts.dims[widest];
        sorted.view.strides[sorted.parts.rank] = access->view.strides[widest];
        place(reading, widest);
    }
}

/* Shuffled channels, such as a flattened NCHW image has, shuffle the weights instead. Channels that are
 * unfolded patches become a convolution's taps. */
static Node *absorb_rearrangement(Graph *graph, Node *node)
{
    Shape shape = node->inputs[0]->type.shape;
    Reading reading = {
        .access = access_of(graph->job, shape, view_dense(shape)), .shape = shape, .placed = 1};
    Node *source = access_source(&reading.access, node->inputs[0]);
    Shape split = SHAPE(shape_count(node->inputs[1]->type.shape) / shape_channels(shape));
    for (int part = 0; part < reading.access.parts.rank && split.rank <= MOST_CHANNEL_PARTS + 1; part++) {
        if (reading.access.axes[part] < shape.rank - 1)
            reading.first_channel_part++;
        else
            split.dims[split.rank++] = reading.access.parts.dims[part];
    }
    if (node->dot.groups > 1 || split.rank < 3 || split.rank > MOST_CHANNEL_PARTS + 1)
        return node;
    Dot dot = node->dot;
    Geometry window = dot_is_pointwise(node) ? find_window(&reading) : (Geometry){0};
    Access sorted = sort_channels(&reading);
    Node *weights = build_reshape(graph, node->inputs[1], split);
    Node *shuffled = build_transpose(graph, weights, reading.order);
    if (!window.rank && shuffled == weights)
        return node;
    dot.geometry = window.rank ? window : dot.geometry;
    Shape kernel = SHAPE(shape_channels(node->type.shape));
    for (int i = 0; i <= dot.geometry.rank; i++)
        kernel.dims[kernel.rank++] =
            i < dot.geometry.rank ? dot.geometry.axes[i].size : shape_channels(reading.shape);
    return rebuilt(graph, node, build_access(graph, source, &sorted, reading.shape),
                   build_reshape(graph, shuffled, kernel), dot);
}

/* Takes from the access each spatial axis' innermost part if it only repeats, and tells how often. */
static int64_t take_repeats(Access *access, Shape *shape, int first_axis, int64_t *factors)
{
    int64_t total = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        factors[axis] = 1;
    for (int part = 0; part < access->parts.rank; part++) {
        int axis = access->axes[part];
        bool is_innermost = part + 1 == access->parts.rank || access->axes[part + 1] != axis;
        if (axis < first_axis || axis == shape->rank - 1 || !is_innermost || access->view.strides[part] ||
            shape_open(&access->parts, part))
            continue;
        total *= factors[axis] = access->parts.dims[part];
        shape_set_length(
            access->job, shape, axis,
            length_divide_down(access->job, shape_length(access->job, *shape, axis), factors[axis]));
        access->parts.dims[part] = 1;
    }
    return total;
}

/* The weights along one axis, reversed and summed over every shift below `factor`. */
static Node *smear_taps(Graph *graph, Node *weights, int axis, int64_t factor)
{
    int64_t taps = weights->type.shape.dims[axis];
    Node *reversed = build_slice(graph, weights, axis, taps - 1, taps, -1);
    Node *sum = NULL;
    for (int64_t shift = 0; shift < factor; shift++) {
        Pad pad = {0};
        pad.before[axis] = shift;
        pad.after[axis] = factor - 1 - shift;
        Node *shifted = build_pad(graph, reversed, build_real(graph, weights->type.element, 0), pad);
        sum = sum ? build_binary(graph, FN_ADD, sum, shifted) : shifted;
    }
    return sum;
}

/* A convolution of repeated pixels is a transposed convolution of the pixels themselves, with fewer taps for
 * each output. A pointwise one simply comes before the repetition. */
static Node *absorb_upsampling(Graph *graph, Node *node)
{
    Shape shape = node->inputs[0]->type.shape;
    Access access = access_of(graph->job, shape, view_dense(shape));
    Node *source = access_source(&access, node->inputs[0]);
    Convolution convolution = {.geometry = node->dot.geometry, .groups = 1};
    int first_axis = spatial_axis(shape, &convolution.geometry, 0);
    int64_t factors[MAX_RANK];
    int64_t total = take_repeats(&access, &shape, first_axis, factors);
    if (total == 1 || shape.rank + MAX_SPATIAL_RANK > MAX_RANK)
        return node;
    Node *x = build_access(graph, source, &access, shape);
    Node *weights = node->inputs[1];
    if (dot_is_pointwise(node))
        return op_repeat(graph, build_dot_like(graph, node, x, weights, dot_bias(node)), factors);
    if (node->dot.groups > 1 || total > LARGEST_UPSAMPLING || weights->type.element != F32 ||
        type_bytes(weights->type) > MAX_FOLDED_BYTES / 64 / total)
        return node;
    for (int i = 0; i < convolution.geometry.rank; i++) {
        Slide *slide = &convolution.geometry.axes[i];
        if (slide->stride > 1 || slide->dilation > 1 || max64(slide->before, slide->after) >= slide->size)
            return node;
        weights = smear_taps(graph, weights, 1 + i, factors[first_axis + i]);
        *slide = (Slide){0, factors[first_axis + i], 1, slide->size - 1 - slide->before,
                         slide->size - 1 - slide->after};
    }
    return op_conv_transpose(graph, x, weights, dot_bias(node), convolution);
}

static Node *reshape_dot(Graph *graph, Node *node, void *argument)
{
    Node *(*const *rule)(Graph *, Node *) = argument;
    bool applies = node->op == OP_DOT && !node->is_constant && dot_has_plain_constants(node) &&
                   shape_count(node->inputs[0]->type.shape);
    return applies ? (*rule)(graph, node) : node;
}

void reshape_dots(Graph *graph, const PassOptions *options)
{
    static Node *(*const rules[])(Graph *, Node *) = {absorb_upsampling, trim_taps, flatten_window,
                                                      absorb_rearrangement, pad_after_transposing};
    (void)options;
    for (int i = 0; i < COUNT_OF(rules); i++)
        graph_rewrite(graph, reshape_dot, (void *)&rules[i]);
    read_caches_in_place(graph);
}
