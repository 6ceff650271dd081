/* Elementwise operators of one tensor: activations, functions and conversions. */
#include "import/tflite/step.h"

#include "ops/activation.h"
#include "ops/arithmetic.h"
#include "ops/common.h"
#include "ops/rearrange.h"

#include <math.h>

static Encoding plain_encoding(Step *step)
{
    return step_encoding(step, NO_ACTIVATION);
}

static Node *lower_plain(Step *step)
{
    return build_unary(step->graph, step->variant, step_plain_input(step, 0));
}

static Node *lower_function(Step *step)
{
    Node *x = step_input(step, 0);
    if (!is_quantized(x))
        return lower_plain(step);
    return step->variant == FN_ABS ? quantized_abs(step->graph, x, plain_encoding(step))
                                   : quantized_function(step->graph, x, step->variant, plain_encoding(step));
}

static Node *lower_round(Step *step)
{
    return build_round(step->graph, step_float_input(step, 0), step->variant);
}

static Node *lower_sign(Step *step)
{
    return op_sign(step->graph, step_plain_input(step, 0));
}

static Node *lower_square(Step *step)
{
    Node *x = step_plain_input(step, 0);
    return build_binary(step->graph, FN_MUL, x, x);
}

static Node *lower_rsqrt(Step *step)
{
    Node *x = step_input(step, 0);
    return is_quantized(x) ? quantized_rsqrt(step->graph, x, plain_encoding(step))
                           : op_reciprocal(step->graph, build_unary(step->graph, FN_SQRT, x));
}

enum { FROM_0, FROM_0_TO_1, FROM_0_TO_6, FROM_MINUS_1_TO_1 };

static Node *lower_relu(Step *step)
{
    static const double ranges[][2] = {{0, INFINITY}, {0, 1}, {0, 6}, {-1, 1}};
    Node *x = step_input(step, 0);
    Encoding result = plain_encoding(step);
    result.low = ranges[step->variant][0];
    result.high = ranges[step->variant][1];
    return is_quantized(x) ? quantized_relu(step->graph, x, result)
                           : build_clamp(step->graph, x, result.low, result.high);
}

static Node *lower_leaky_relu(Step *step)
{
    Node *x = step_input(step, 0);
    float slope = flat_float(step->options, 0);
    return is_quantized(x) ? quantized_leaky_relu(step->graph, x, slope, plain_encoding(step))
                           : op_leaky_relu(step->graph, x, slope);
}

static Node *lower_hard_swish(Step *step)
{
    Node *x = step_input(step, 0);
    return is_quantized(x) ? quantized_hard_swish(step->graph, x, plain_encoding(step))
                           : op_hard_swish(step->graph, x);
}

/* These round as the reference does when it fills a table. */
static double elu(double x)
{
    return x < 0 ? expm1f((float)x) : x;
}

static double gelu(double x)
{
    return 0.5F * (float)x * erfcf((float)x * (float)-M_SQRT1_2);
}

static double gelu_tanh(double value)
{
    float x = (float)value;
    return 0.5F * x * (1 + tanhf((float)(M_2_SQRTPI * M_SQRT1_2) * (x + 0.044715F * x * x * x)));
}

static Node *lower_elu(Step *step)
{
    Node *x = step_input(step, 0);
    return is_quantized(x) ? quantized_table(step->graph, x, elu, plain_encoding(step))
                           : op_elu(step->graph, x, 1);
}

static Node *lower_gelu(Step *step)
{
    Node *x = step_input(step, 0);
    bool approximate = flat_byte(step->options, 0);
    return is_quantized(x)
               ? quantized_table(step->graph, x, approximate ? gelu_tanh : gelu, plain_encoding(step))
               : (approximate ? op_gelu_tanh : op_gelu)(step->graph, x);
}

static Node *lower_quantize(Step *step)
{
    Node *x = step_input(step, 0);
    return (is_float(x->type.element) ? quantized_from_real : quantized_convert)(step->graph, x,
                                                                                 plain_encoding(step));
}

static Node *lower_dequantize(Step *step)
{
    Node *x = step_input(step, 0);
    return is_float(x->type.element) ? build_cast(step->graph, x, F32) : quantized_to_real(step->graph, x);
}

/* The range is first moved so that 0 is one of its steps. */
static Node *lower_fake_quant(Step *step)
{
    enum { LOW, HIGH, BITS, NARROW };
    Graph *graph = step->graph;
    float low = flat_float(step->options, LOW);
    float high = flat_float(step->options, HIGH);
    int bits = flat_int(step->options, BITS);
    if (bits < 1 || bits > 16 || !(low < high) || flat_byte(step->options, NARROW))
        refuse(step->job, "it needs 1 to 16 bits, a minimum below its maximum, and no narrow range");
    float steps = (float)((1 << bits) - 1);
    float scale = (high - low) / steps;
    float zero = fminf(fmaxf(roundf(-low / scale), 0), steps);
    Node *clamped = build_clamp(graph, step_float_input(step, 0), -zero * scale, (steps - zero) * scale);
    Node *codes =
        build_with_number(graph, FN_MUL, build_with_number(graph, FN_ADD, clamped, zero * scale), 1 / scale);
    Node *above_low = build_with_number(graph, FN_MUL, build_round(graph, codes, ROUND_HALF_AWAY), scale);
    return build_with_number(graph, FN_SUB, above_low, zero * scale);
}

static Node *lower_cast(Step *step)
{
    return build_cast(step->graph, step_input(step, 0), step_output_type(step, 0).element);
}

/* The parts of a wider value lie along a last axis, lowest first. */
static Node *lower_bitcast(Step *step)
{
    Graph *graph = step->graph;
    Node *x = step_input(step, 0);
    Element element = step_output_type(step, 0).element;
    int from = element_bits(x->type.element);
    int to = element_bits(element);
    if (from == to)
        return build_bitcast(graph, x, element);
    int narrow = from < to ? from : to;
    Element wide = integer_element(false, from + to - narrow);
    int count = element_bits(wide) / narrow;
    if (narrow < 8 || (from < to && shape_channels(x->type.shape) != count))
        refuse_types(step);
    Node *bits = build_cast(graph, build_bitcast(graph, x, integer_element(false, from)), wide);
    Node *shifts = build_with_number(graph, FN_MUL, build_iota(graph, wide, count), narrow);
    if (from > to) {
        Node *parts = build_binary(graph, FN_SHIFT_RIGHT,
                                   op_insert_axes(graph, bits, 1U << x->type.shape.rank), shifts);
        return build_bitcast(graph, build_cast(graph, parts, integer_element(false, to)), element);
    }
    unsigned last = 1U << (x->type.shape.rank - 1);
    Node *whole =
        build_reduce(graph, build_binary(graph, FN_SHIFT_LEFT, bits, shifts), REDUCE_SUM, last, NO_ELEMENT);
    return build_bitcast(graph, op_drop_axes(graph, whole, last), element);
}

const Builtin tflite_activation_builtins[] = {
    {"ABS", lower_function, FN_ABS},
    {"BITCAST", lower_bitcast, 0},
    {"CAST", lower_cast, 0},
    {"CEIL", lower_round, ROUND_CEILING},
    {"COS", lower_plain, FN_COS},
    {"DEQUANTIZE", lower_dequantize, 0},
    {"ELU", lower_elu, 0},
    {"EXP", lower_function, FN_EXP},
    {"FAKE_QUANT", lower_fake_quant, 0},
    {"FLOOR", lower_round, ROUND_FLOOR},
    {"GELU", lower_gelu, 0},
    {"HARD_SWISH", lower_hard_swish, 0},
    {"LEAKY_RELU", lower_leaky_relu, 0},
    {"LOG", lower_function, FN_LOG},
    {"LOGICAL_NOT", lower_plain, FN_NOT},
    {"LOGISTIC", lower_function, FN_SIGMOID},
    {"NEG", lower_plain, FN_NEG},
    {"QUANTIZE", lower_quantize, 0},
    {"RELU", lower_relu, FROM_0},
    {"RELU6", lower_relu, FROM_0_TO_6},
    {"RELU_0_TO_1", lower_relu, FROM_0_TO_1},
    {"RELU_N1_TO_1", lower_relu, FROM_MINUS_1_TO_1},
    {"ROUND", lower_round, ROUND_HALF_EVEN},
    {"RSQRT", lower_rsqrt, 0},
    {"SIGN", lower_sign, 0},
    {"SIN", lower_plain, FN_SIN},
    {"SQRT", lower_plain, FN_SQRT},
    {"SQUARE", lower_square, 0},
    {"TANH", lower_function, FN_TANH},
    {0},
};
