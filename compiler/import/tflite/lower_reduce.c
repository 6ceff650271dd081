/* Pools, reductions and normalizations. */
#include "import/tflite/step.h"

#include "ops/activation.h"
#include "ops/arithmetic.h"
#include "ops/normalization.h"
#include "ops/pooling.h"
#include "ops/rearrange.h"
#include "support/numbers.h"

enum { AVERAGE_POOL, MAX_POOL, L2_POOL };

static Node *lower_pool(Step *step)
{
    enum { PADDING, STRIDE_WIDTH, STRIDE_HEIGHT, WIDTH, HEIGHT, ACTIVATION };
    Graph *graph = step->graph;
    Node *x = step->variant == L2_POOL ? step_float_input(step, 0) : step_input(step, 0);
    require_rank(step, x, 4);
    Pool pool = {.geometry = geometry_unit(step->job, 2), .padding = step_padding(step, PADDING)};
    for (int i = 0; i < 2; i++) {
        pool.geometry.axes[i].size = flat_int(step->options, HEIGHT - i);
        pool.geometry.axes[i].stride = flat_int(step->options, STRIDE_HEIGHT - i);
    }
    if (is_quantized(x))
        return (step->variant == MAX_POOL ? quantized_max_pool : quantized_average_pool)(
            graph, x, pool_geometry(step->job, pool, x->type.shape), step_encoding(step, ACTIVATION));
    if (step->variant != L2_POOL)
        return step_activate(
            step, (step->variant == MAX_POOL ? op_max_pool : op_average_pool)(graph, x, pool), ACTIVATION);
    Node *mean_square = op_average_pool(graph, build_binary(graph, FN_MUL, x, x), pool);
    return step_activate(step, build_unary(graph, FN_SQRT, mean_square), ACTIVATION);
}

static unsigned listed_axes(Step *step, const Node *x)
{
    Shape listed = step_integers(step, 1);
    unsigned axes = 0;
    for (int i = 0; i < listed.rank && x->type.shape.rank; i++)
        axes |= 1U << shape_axis(step->job, x->type.shape, listed.dims[i]);
    return axes;
}

static Node *keep_or_drop(Step *step, Node *reduced, unsigned axes)
{
    return flat_byte(step->options, 0) ? reduced : op_drop_axes(step->graph, reduced, axes);
}

static Node *lower_mean(Step *step)
{
    Graph *graph = step->graph;
    Node *x = step_input(step, 0);
    unsigned axes = listed_axes(step, x);
    if (is_quantized(x))
        return keep_or_drop(step, quantized_mean(graph, x, axes, step_encoding(step, NO_ACTIVATION)), axes);
    if (is_float(x->type.element))
        return keep_or_drop(step, op_mean(graph, x, axes), axes);
    Node *sums = build_reduce(graph, x, REDUCE_SUM, axes, I64);
    int64_t count = shape_count(x->type.shape) / max64(shape_count(sums->type.shape), 1);
    return keep_or_drop(
        step, build_cast(graph, build_with_number(graph, FN_DIV, sums, (double)count), x->type.element),
        axes);
}

static Node *as_number(Graph *graph, Node *x)
{
    return x->type.element == BOOL ? build_cast(graph, x, integer_element(false, 1)) : x;
}

static Node *lower_reduce(Step *step)
{
    Graph *graph = step->graph;
    Node *x = step_input(step, 0);
    unsigned axes = listed_axes(step, x);
    if (is_quantized(x) && step->variant == REDUCE_PRODUCT)
        refuse_types(step);
    if (is_quantized(x) && step->variant == REDUCE_SUM)
        return keep_or_drop(step, quantized_sum(graph, x, axes, step_encoding(step, NO_ACTIVATION)), axes);
    require_output_codes(step, x, 0);
    Node *reduced = build_reduce(graph, as_number(graph, x), step->variant, axes, NO_ELEMENT);
    return keep_or_drop(step, build_cast(graph, reduced, x->type.element), axes);
}

static Node *lower_position(Step *step)
{
    Graph *graph = step->graph;
    Node *x = as_number(graph, step_input(step, 0));
    unsigned axes = 1U << step_axis(step, 1, x->type.shape);
    Node *positions = build_reduce(graph, x, step->variant, axes, NO_ELEMENT);
    return op_drop_axes(graph, build_cast(graph, positions, step_output_type(step, 0).element), axes);
}

static Node *lower_cumulative_sum(Step *step)
{
    enum { EXCLUSIVE, REVERSE };
    Graph *graph = step->graph;
    Node *x = step_input(step, 0);
    int axis = step_axis(step, 1, x->type.shape);
    Node *terms = is_quantized(x) ? quantized_steps(graph, x) : x;
    if (is_quantized(x) && x->type.element != I8)
        refuse_types(step);
    Node *sums = op_cumulative(graph, terms, REDUCE_SUM, axis, flat_byte(step->options, EXCLUSIVE),
                               flat_byte(step->options, REVERSE));
    return is_quantized(x) ? step_encode_sum(step, sums, x) : sums;
}

static Node *lower_softmax(Step *step)
{
    Node *x = step_input(step, 0);
    float beta = flat_float(step->options, 0);
    if (is_quantized(x))
        return quantized_softmax(step->graph, x, beta, step_encoding(step, NO_ACTIVATION));
    return op_softmax(step->graph, beta == 1 ? x : build_with_number(step->graph, FN_MUL, x, beta), -1);
}

static Node *lower_log_softmax(Step *step)
{
    Node *x = step_input(step, 0);
    return is_quantized(x) ? quantized_log_softmax(step->graph, x, step_encoding(step, NO_ACTIVATION))
                           : op_log_softmax(step->graph, x, -1);
}

static Node *lower_l2_normalization(Step *step)
{
    Node *x = step_input(step, 0);
    if (is_quantized(x))
        return quantized_l2_normalize(step->graph, x, step_encoding(step, 0));
    return step_activate(
        step, op_lp_normalize(step->graph, x, axes_from(step->job, x->type.shape, -1), 2, 1e-6), 0);
}

static Node *lower_local_response(Step *step)
{
    enum { RADIUS, BIAS, ALPHA, BETA };
    int radius = flat_int(step->options, RADIUS);
    LocalResponse response = {radius, radius, flat_float(step->options, BIAS),
                              flat_float(step->options, ALPHA), flat_float(step->options, BETA)};
    return op_local_response_norm(step->graph, step_float_input(step, 0), response);
}

const Builtin tflite_reduce_builtins[] = {
    {"ARG_MAX", lower_position, REDUCE_ARGMAX},
    {"ARG_MIN", lower_position, REDUCE_ARGMIN},
    {"AVERAGE_POOL_2D", lower_pool, AVERAGE_POOL},
    {"CUMSUM", lower_cumulative_sum, 0},
    {"L2_NORMALIZATION", lower_l2_normalization, 0},
    {"L2_POOL_2D", lower_pool, L2_POOL},
    {"LOCAL_RESPONSE_NORMALIZATION", lower_local_response, 0},
    {"LOG_SOFTMAX", lower_log_softmax, 0},
    {"MAX_POOL_2D", lower_pool, MAX_POOL},
    {"MEAN", lower_mean, 0},
    {"REDUCE_ALL", lower_reduce, REDUCE_MIN},
    {"REDUCE_ANY", lower_reduce, REDUCE_MAX},
    {"REDUCE_MAX", lower_reduce, REDUCE_MAX},
    {"REDUCE_MIN", lower_reduce, REDUCE_MIN},
    {"REDUCE_PROD", lower_reduce, REDUCE_PRODUCT},
    {"SOFTMAX", lower_softmax, 0},
    {"SUM", lower_reduce, REDUCE_SUM},
    {0},
};
