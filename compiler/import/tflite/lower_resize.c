/* Resizing images. Positions are worked out with the reference's roundings, which differ by type. */
#include "import/tflite/operation.h"

#include "ir/interpret.h"
#include "ops/common.h"
#include "ops/indexing.h"
#include "ops/resize.h"
#include "support/numbers.h"

#include <math.h>

enum { IMAGE_RANK = 4, WEIGHT_BITS = 10, WHOLE = 1 << WEIGHT_BITS };

/* One axis. A step of the output is `input_span` / `output_span` of the input. */
typedef struct Sampling {
    int axis;
    int64_t input, output, input_span, output_span;
    bool align_corners, half_pixel;
} Sampling;

static Sampling read_sampling(Operation *op, const Node *x, int axis, int first_field)
{
    require_rank(op, x, IMAGE_RANK);
    Shape sizes = operation_shape(op, 1);
    if (sizes.rank != 2 || !shape_count(sizes) || !shape_count(x->type.shape))
        refuse(op->job, "cannot resize %s to %s", type_text(op->job, x->type), shape_text(op->job, sizes));
    Sampling sampling = {.axis = axis,
                         .input = x->type.shape.dims[axis],
                         .output = sizes.dims[axis - 1],
                         .align_corners = flat_byte(op->options, first_field),
                         .half_pixel = flat_byte(op->options, first_field + 1)};
    bool aligned = sampling.align_corners && sampling.output > 1;
    sampling.input_span = sampling.input - aligned;
    sampling.output_span = sampling.output - aligned;
    return sampling;
}

static float center_of(Sampling sampling, int64_t index)
{
    return ((float)index + (sampling.half_pixel ? 0.5F : 0)) *
           ((float)sampling.input_span / (float)sampling.output_span);
}

static Node *nearest_along(Graph *graph, Node *x, Sampling sampling)
{
    Tensor *sources = table_tensor(graph->job, I32, SHAPE(sampling.output));
    int64_t factors[IMAGE_RANK] = {1, 1, 1, 1};
    factors[sampling.axis] = sampling.output / sampling.input;
    bool repeats = sampling.output % sampling.input == 0;
    for (int64_t i = 0; i < sampling.output; i++) {
        float center = center_of(sampling, i);
        int64_t source =
            min64((int64_t)(sampling.align_corners ? roundf(center) : center), sampling.input - 1);
        tensor_set_integer(sources, i, source);
        repeats = repeats && source == i / factors[sampling.axis];
    }
    return repeats ? op_repeat(graph, x, factors)
                   : op_gather(graph, x, build_const(graph, sources), sampling.axis);
}

static Node *lower_nearest(Operation *op)
{
    Node *x = operation_input(op, 0);
    for (int axis = 2; axis >= 1; axis--)
        x = nearest_along(op->graph, x, read_sampling(op, x, axis, 0));
    return x;
}

/* The two inputs behind each output, and their weights. */
typedef struct Taps {
    Node *sources[2], *weights[2];
    bool is_coarse; /* every weight is a multiple of 1/256 */
} Taps;

static double position_of(Sampling sampling, int64_t index, bool in_fixed_point)
{
    if (!in_fixed_point)
        return center_of(sampling, index) - (sampling.half_pixel ? 0.5F : 0);
    int64_t stride = (WHOLE * sampling.input_span + sampling.output_span / 2) / sampling.output_span;
    return (double)(index * stride + (sampling.half_pixel ? stride / 2 - WHOLE / 2 : 0)) / WHOLE;
}

static Taps find_taps(Graph *graph, Sampling sampling, bool in_fixed_point)
{
    Tensor *sources[2];
    Tensor *weights[2];
    for (int side = 0; side < 2; side++) {
        sources[side] = table_tensor(graph->job, I32, SHAPE(sampling.output));
        weights[side] = table_tensor(graph->job, F32, SHAPE(sampling.output));
    }
    Taps taps = {.is_coarse = true};
    for (int64_t i = 0; i < sampling.output; i++) {
        double position = position_of(sampling, i, in_fixed_point);
        double below = fmax(floor(position), 0);
        tensor_set_real(sources[0], i, fmin(below, (double)sampling.input - 1));
        tensor_set_real(sources[1], i, fmin(ceil(position), (double)sampling.input - 1));
        tensor_set_real(weights[0], i, 1 - (position - below));
        tensor_set_real(weights[1], i, position - below);
        taps.is_coarse = taps.is_coarse && position * 256 == floor(position * 256);
    }
    for (int side = 0; side < 2; side++) {
        taps.sources[side] = build_const(graph, sources[side]);
        taps.weights[side] =
            op_along_axis(graph, build_const(graph, weights[side]), sampling.axis, IMAGE_RANK);
    }
    return taps;
}

static Node *blend_integers(Graph *graph, Node *x, Taps taps, int axis, Element sum)
{
    Node *terms[2];
    for (int side = 0; side < 2; side++) {
        Node *weights = build_const(
            graph,
            node_value(build_cast(graph, build_with_number(graph, FN_MUL, taps.weights[side], WHOLE), sum)));
        terms[side] = build_binary(
            graph, FN_MUL, build_cast(graph, op_gather(graph, x, taps.sources[side], axis), sum), weights);
    }
    return build_binary(graph, FN_ADD, terms[0], terms[1]);
}

/* The kernel for uint8 works in floats. Its roundings matter unless the weights are coarse. */
static Node *blend_floats(Graph *graph, Node *x, Taps rows, Taps columns)
{
    Node *sum = NULL;
    for (int column = 0; column < 2; column++) {
        for (int row = 0; row < 2; row++) {
            Node *corner =
                op_gather(graph, op_gather(graph, x, rows.sources[row], 1), columns.sources[column], 2);
            Node *term = build_binary(graph, FN_MUL, build_cast(graph, corner, F32), rows.weights[row]);
            term = build_binary(graph, FN_MUL, term, columns.weights[column]);
            sum = sum ? build_binary(graph, FN_ADD, sum, term) : term;
        }
    }
    return build_cast(graph, build_with_number(graph, FN_ADD, sum, 0.5), U8);
}

static Node *lower_bilinear(Operation *op)
{
    enum { ALIGN_CORNERS = 2 };
    Graph *graph = op->graph;
    Node *x = operation_input(op, 0);
    Element element = x->type.element;
    Sampling down = read_sampling(op, x, 1, ALIGN_CORNERS);
    Sampling across = read_sampling(op, x, 2, ALIGN_CORNERS);
    if (down.align_corners && down.half_pixel)
        refuse(op->job, "it cannot have both align_corners and half_pixel_centers");
    if (is_float(element)) {
        Resize resize = {.interpolation = INTERPOLATE_LINEAR,
                         .coordinates = down.half_pixel      ? COORDINATES_HALF_PIXEL
                                        : down.align_corners ? COORDINATES_ALIGN_CORNERS
                                                             : COORDINATES_ASYMMETRIC};
        return op_resize(graph, x,
                         SHAPE(x->type.shape.dims[0], down.output, across.output, x->type.shape.dims[3]),
                         &resize);
    }
    if (element != I8 && element != I16 && element != U8)
        refuse_types(op);
    Taps rows = find_taps(graph, down, element != U8);
    Taps columns = find_taps(graph, across, element != U8);
    if (element == U8 && !(rows.is_coarse && columns.is_coarse))
        return blend_floats(graph, x, rows, columns);
    Node *sums =
        blend_integers(graph, blend_integers(graph, x, columns, 2, I32), rows, 1, element == I16 ? I64 : I32);
    Node *one = build_integer(graph, I32, 1);
    Node *shift = build_integer(graph, I32, 2 * (int64_t)WEIGHT_BITS);
    return build_rescale(graph, sums, one, shift, build_integer(graph, I32, 0),
                         all_codes(element, ROUND_HALF_AWAY));
}

const Builtin tflite_resize_builtins[] = {
    {"RESIZE_BILINEAR", lower_bilinear, 0},
    {"RESIZE_NEAREST_NEIGHBOR", lower_nearest, 0},
    {0},
};
