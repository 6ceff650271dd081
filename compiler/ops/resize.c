/* Every mode is separable, so each axis is resampled in turn: by a gather, or a weighted sum of gathers. */
#include "ops/resize.h"

#include "ir/folding_limits.h"
#include "ops/common.h"
#include "support/numbers.h"

#include <math.h>

enum { MOST_UNROLLED_TAPS = 4 };

typedef struct Axis {
    const Resize *resize;
    int index;
    int64_t input, output;
    double length; /* the output's, before it was rounded to a whole number */
} Axis;

static double source_position(const Axis *axis, int64_t output)
{
    double at = (double)output;
    double size = (double)axis->input;
    double centered = (at + 0.5) * size / axis->length;
    ResizeAxis region = axis->resize->axes[axis->index];
    switch (axis->resize->coordinates) {
    case COORDINATES_HALF_PIXEL: return centered - 0.5;
    case COORDINATES_HALF_PIXEL_SYMMETRIC:
        return size / 2 * (1 - (double)axis->output / axis->length) + centered - 0.5;
    case COORDINATES_PYTORCH_HALF_PIXEL: return axis->output > 1 ? centered - 0.5 : 0;
    case COORDINATES_ALIGN_CORNERS: return axis->length > 1 ? at * (size - 1) / (axis->length - 1) : 0;
    case COORDINATES_ASYMMETRIC: return at * size / axis->length;
    case COORDINATES_PIXEL_CENTER: return centered;
    default:
        if (axis->length <= 1)
            return (region.start + region.end) * (size - 1) / 2;
        return region.start * (size - 1) + at * (region.end - region.start) * (size - 1) / (axis->length - 1);
    }
}

static int64_t clamp_position(const Axis *axis, double position)
{
    return (int64_t)fmin(fmax(position, 0), (double)(axis->input - 1));
}

/* Runtimes find positions in f32, which absorbs the error of a scale such as 0.6. */
static int64_t nearest_index(const Axis *axis, int64_t output)
{
    double position = source_position(axis, output);
    bool ceiling = axis->resize->ceiling_when_shrinking && axis->length < (double)axis->input;
    position = fabs(position) < 1 << 20 ? (float)position : position;
    return clamp_position(axis, round_real(position, ceiling ? ROUND_CEILING : axis->resize->nearest));
}

static Tensor *nearest_indices(Job *job, const Axis *axis)
{
    Tensor *indices = table_tensor(job, I32, SHAPE(axis->output));
    for (int64_t i = 0; i < axis->output; i++)
        tensor_set_integer(indices, i, nearest_index(axis, i));
    return indices;
}

/* Whether the axis only repeats each element, or stays as it is. */
static bool only_repeats(Job *job, const Axis *axis)
{
    bool nearest = axis->resize->interpolation == INTERPOLATE_NEAREST;
    if (axis->output % axis->input || (!nearest && axis->output != axis->input))
        return false;
    if (axis->output == axis->input && axis->length == (double)axis->input &&
        axis->resize->coordinates != COORDINATES_CROP)
        return true;
    check_generated_size(job, "a table", I32, SHAPE(axis->output));
    for (int64_t i = 0; i < axis->output; i++)
        if (nearest ? nearest_index(axis, i) != i / (axis->output / axis->input)
                    : source_position(axis, i) != (double)i)
            return false;
    return true;
}

static double filter_weight(const Resize *resize, double distance)
{
    double a = resize->cubic_coefficient;
    double d = fabs(distance);
    if (resize->interpolation == INTERPOLATE_LINEAR)
        return fmax(1 - d, 0);
    return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

/* Both are [taps, outputs]. */
typedef struct Filter {
    Tensor *indices, *weights;
} Filter;

static Filter make_filter(Job *job, const Axis *axis, Element element)
{
    const Resize *resize = axis->resize;
    double stretch = resize->antialias ? fmax((double)axis->input / axis->length, 1) : 1;
    int64_t radius = (int64_t)ceil((resize->interpolation == INTERPOLATE_LINEAR ? 1 : 2) * stretch);
    Shape shape = SHAPE(2 * radius, axis->output);
    Filter filter = {table_tensor(job, I32, shape), table_tensor(job, element, shape)};
    double *weights = table_tensor(job, F64, SHAPE(2 * radius))->data;
    for (int64_t i = 0; i < axis->output; i++) {
        double position = source_position(axis, i);
        double total = 0;
        for (int64_t tap = 0; tap < 2 * radius; tap++) {
            double source = floor(position) + (double)(tap + 1 - radius);
            int64_t index = clamp_position(axis, source);
            bool excluded = resize->exclude_outside && (double)index != source;
            weights[tap] = excluded ? 0 : filter_weight(resize, (source - position) / stretch);
            total += weights[tap];
            tensor_set_integer(filter.indices, tap * axis->output + i, index);
        }
        for (int64_t tap = 0; tap < 2 * radius; tap++)
            tensor_set_real(filter.weights, tap * axis->output + i, total != 0 ? weights[tap] / total : 0);
    }
    return filter;
}

static Node *interpolate(Graph *graph, Node *x, const Axis *axis)
{
    Filter filter = make_filter(graph->job, axis, x->type.element);
    Node *indices = build_const(graph, filter.indices);
    Node *weights = build_const(graph, filter.weights);
    Shape shape = x->type.shape;
    shape.dims[axis->index] = axis->output;
    int64_t taps = indices->type.shape.dims[0];
    if (taps > MOST_UNROLLED_TAPS) {
        Shape spread = weights->type.shape;
        for (int k = axis->index + 1; k < shape.rank; k++)
            shape_append(graph->job, &spread, 1);
        Node *terms = build_binary(graph, FN_MUL, build_gather(graph, x, indices, axis->index, 0),
                                   build_reshape(graph, weights, spread));
        return build_reshape(graph, build_reduce(graph, terms, REDUCE_SUM, 1U << axis->index, NO_ELEMENT),
                             shape);
    }
    Node *sum = NULL;
    for (int64_t tap = 0; tap < taps; tap++) {
        Node *row = build_reshape(graph, build_slice(graph, indices, 0, tap, 1, 1), SHAPE(axis->output));
        Node *weight =
            op_along_axis(graph, build_slice(graph, weights, 0, tap, 1, 1), axis->index, shape.rank);
        Node *term = build_binary(graph, FN_MUL, build_gather(graph, x, row, axis->index, 0), weight);
        sum = sum ? build_binary(graph, FN_ADD, sum, term) : term;
    }
    return sum;
}

static Node *fill_outside(Graph *graph, Node *x, const Axis *axis)
{
    Tensor *outside = table_tensor(graph->job, BOOL, SHAPE(axis->output));
    bool any = false;
    for (int64_t i = 0; i < axis->output; i++) {
        double position = source_position(axis, i);
        bool is_outside = position < 0 || position > (double)(axis->input - 1);
        tensor_set_integer(outside, i, is_outside);
        any = any || is_outside;
    }
    if (!any)
        return x;
    Node *mask = op_along_axis(graph, build_const(graph, outside), axis->index, x->type.shape.rank);
    return build_select(graph, mask, build_real(graph, x->type.element, axis->resize->outside_value), x);
}

static Axis describe_axis(Job *job, const Resize *resize, int index, int64_t input, int64_t output)
{
    ResizeAxis given = resize->axes[index];
    Axis axis = {resize, index, input, output,
                 given.scale != 0 ? given.scale * (double)input : (double)output};
    if (!(axis.length >= 0.5 && axis.length <= 2.0 * MAX_ELEMENTS) || !isfinite(given.start) ||
        !isfinite(given.end))
        refuse(job, "cannot resize axis %d by %g over the region from %g to %g", index, given.scale,
               given.start, given.end);
    return axis;
}

Node *op_resize(Graph *graph, Node *x, Shape shape, const Resize *resize)
{
    Job *job = graph->job;
    Shape input = x->type.shape;
    shape_check(job, shape);
    if (shape.rank != input.rank || (shape_count(shape) && !shape_count(input)))
        refuse(job, "cannot resize %s to %s", shape_text(job, input), shape_text(job, shape));
    if (!shape_count(shape))
        return build_view(graph, x, shape, (View){0});

    bool nearest = resize->interpolation == INTERPOLATE_NEAREST;
    Axis axes[MAX_RANK];
    int64_t repeats[MAX_RANK];
    Node *y = nearest ? x : op_widen(graph, x);
    /* From the inside out, so that the pass over the largest tensor moves the longest runs. */
    for (int k = shape.rank - 1; k >= 0; k--) {
        axes[k] = describe_axis(job, resize, k, input.dims[k], shape.dims[k]);
        repeats[k] = 1;
        if (only_repeats(job, &axes[k]))
            repeats[k] = shape.dims[k] / input.dims[k];
        else if (nearest)
            y = build_gather(graph, y, build_const(graph, nearest_indices(job, &axes[k])), k, 0);
        else
            y = interpolate(graph, y, &axes[k]);
    }
    y = op_repeat(graph, y, repeats);
    for (int k = 0; k < shape.rank && resize->coordinates == COORDINATES_CROP; k++)
        y = fill_outside(graph, y, &axes[k]);
    return build_cast(graph, y, x->type.element);
}
