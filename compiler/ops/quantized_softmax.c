/* Softmax and its logarithm, in fixed point. */
#include "ops/quantized.h"

#include "ops/fixed_point.h"

#include <math.h>

enum {
    DIFFERENCE_INTEGER_BITS = 5,
    DIFFERENCE_POINT = 31 - DIFFERENCE_INTEGER_BITS,
    SUM_INTEGER_BITS = 12,
};

static unsigned last_axis(Job *job, const Node *x)
{
    return 1U << shape_axis(job, x->type.shape, -1);
}

/* How far each code lies below the largest of its row. */
static Node *distances_from_largest(Graph *graph, Node *x)
{
    Node *largest = build_reduce(graph, x, REDUCE_MAX, last_axis(graph->job, x), NO_ELEMENT);
    Node *wide = build_cast(graph, largest, I32);
    return build_binary(graph, FN_SUB, wide, build_cast(graph, x, I32));
}

/* What softmax and its logarithm share, for 8 bits. */
typedef struct Exponentials {
    Multiplier multiplier; /* from codes to exponents */
    double radius;         /* a larger distance counts as infinite */
    Node *distances, *values, *sum;
} Exponentials;

static Node *sum_of_row(Graph *graph, Node *terms, int64_t longest_in_i32)
{
    unsigned axes = last_axis(graph->job, terms);
    if (shape_channels(terms->type.shape) <= longest_in_i32)
        return build_reduce(graph, terms, REDUCE_SUM, axes, I32);
    Node *wide = build_reduce(graph, terms, REDUCE_SUM, axes, I64);
    return build_cast(graph, build_with_number(graph, FN_MIN, wide, INT32_MAX), I32);
}

static Exponentials exponentials(Graph *graph, Node *x, float beta)
{
    Job *job = graph->job;
    double step = (double)beta * quantized_affine(job, x->type.quantization).scale;
    if (element_bits(x->type.element) > 8)
        refuse(job, "this operator takes 8 bits, not %s", element_name(job, x->type.element));
    if (!(ldexp(step, DIFFERENCE_POINT) > 1))
        refuse(job, "softmax needs beta times the input's scale to be above 2^-26, and it is %g", step);
    Exponentials row = {.multiplier = fixed_multiplier(job, fmin(ldexp(step, DIFFERENCE_POINT), 0x1p31 - 2))};
    row.radius = floor(ldexp((1 << DIFFERENCE_INTEGER_BITS) - 1, DIFFERENCE_POINT - row.multiplier.exponent));
    row.distances = distances_from_largest(graph, x);

    Node *bytes = build_cast(graph, row.distances, U8);
    Node *every = build_cast(graph, quantized_every_code(graph, bytes), I32);
    Node *exponents = fixed_scale(graph, build_unary(graph, FN_NEG, every), row.multiplier);
    Node *table = fixed_exp(graph, exponents, (FixedFormat){32, DIFFERENCE_INTEGER_BITS});
    Node *in_range = build_with_number(graph, FN_LESS_EQUAL, every, row.radius);
    row.values =
        quantized_lookup(graph, bytes, build_select(graph, in_range, table, build_integer(graph, I32, 0)));
    row.sum =
        sum_of_row(graph, fixed_shift(graph, row.values, -SUM_INTEGER_BITS), (1 << SUM_INTEGER_BITS) - 1);
    return row;
}

static Node *softmax_of_bytes(Graph *graph, Node *x, float beta, Encoding result)
{
    int bits = element_bits(result.element);
    require_encoding(graph->job, result, ldexp(1, -bits), element_min(result.element));
    Exponentials row = exponentials(graph, x, beta);
    Factor inverse = fixed_reciprocal(graph, row.sum);
    int exponent = bits - SUM_INTEGER_BITS;

    /* Only a row this long can ask for more than the largest shift; all its results then round to nothing. */
    if (shape_channels(x->type.shape) >= 2 << bits) {
        Node *in_range = build_with_number(graph, FN_LESS_EQUAL, inverse.shift, 31 + exponent);
        inverse.mantissa = build_select(graph, in_range, inverse.mantissa, build_integer(graph, I32, 0));
    }
    return fixed_scale_by(graph, row.values, inverse, exponent, element_min(result.element),
                          encoding_codes(graph->job, result, ROUND_TWICE));
}

static double one_over_one_plus(double x)
{
    return 1 / (1 + x);
}

/* Both the exponential, over [-10, 0], and the reciprocal are interpolated. */
static Node *softmax_of_words(Graph *graph, Node *x, float beta, Encoding result)
{
    Job *job = graph->job;
    require_encoding(job, result, 0x1p-15, 0);
    double unit = 2.0 / UINT16_MAX;
    Curve exponential = {exp, 10.0 / UINT16_MAX * -UINT16_MAX, 0, unit * INT16_MIN, unit * INT16_MAX, false};
    Curve reciprocal = {one_over_one_plus, 0, 1, unit * INT16_MIN, unit * INT16_MAX, false};
    float step = quantized_affine(job, x->type.quantization).scale * beta;
    Node *differences = build_unary(graph, FN_NEG, distances_from_largest(graph, x));
    Codes words = {I32, ROUND_TWICE, INT16_MIN, INT16_MAX};
    Node *exponents = fixed_scale_to(graph, differences, fixed_multiplier(job, step / (10.0 / UINT16_MAX)),
                                     INT16_MAX, words);
    Node *values = quantized_curve(graph, exponents, exponential);

    /* The sum, brought into [1, 2) with 16 bits after the point. */
    Node *sum = sum_of_row(graph, values, UINT16_MAX);
    Node *shift = build_with_number(graph, FN_SUB, build_unary(graph, FN_BIT_LENGTH, sum), 1);
    words.rounding = ROUND_HALF_UP;
    Node *one = build_integer(graph, I32, 1 << 16);
    Node *fraction =
        build_rescale(graph, sum, one, shift, build_integer(graph, I32, INT16_MIN - (1 << 16)), words);
    Codes codes = encoding_codes(job, result, ROUND_HALF_UP);
    Node *inverse = quantized_curve(graph, fraction, reciprocal);
    return build_rescale(graph, values, inverse, shift, build_integer(graph, I32, 0), codes);
}

Node *quantized_softmax(Graph *graph, Node *x, float beta, Encoding result)
{
    bool of_words = x->type.element == I16 && result.element == I16;
    if (element_bits(result.element) > 16 || !is_integer(result.element))
        refuse(graph->job, "quantized softmax cannot give %s", element_name(graph->job, result.element));
    Node *probabilities = (of_words ? softmax_of_words : softmax_of_bytes)(graph, x, beta, result);
    probabilities->type.quantization = result.quantization;
    return probabilities;
}

Node *quantized_log_softmax(Graph *graph, Node *x, Encoding result)
{
    enum { RESULT_POINT = 4 };
    Job *job = graph->job;
    Codes codes = encoding_codes(job, result, ROUND_HALF_AWAY);
    require_encoding(job, result, ldexp(1, -RESULT_POINT), element_max(result.element));
    Exponentials row = exponentials(graph, x, 1);
    Node *logarithm = fixed_log(graph, row.sum, SUM_INTEGER_BITS, DIFFERENCE_INTEGER_BITS);
    Node *differences = build_unary(graph, FN_NEG, row.distances);
    Node *fine = build_binary(graph, FN_SUB, fixed_scale(graph, differences, row.multiplier), logarithm);
    Node *one = build_integer(graph, I32, 1);
    Node *shift = build_integer(graph, I32, DIFFERENCE_POINT - RESULT_POINT);
    Node *usual =
        build_rescale(graph, fine, one, shift, build_integer(graph, I32, element_max(result.element)), codes);

    /* Past this difference, `fine` would have overflowed. */
    Multiplier back =
        fixed_multiplier(job, ldexp(1.0 / row.multiplier.mantissa, 31 - row.multiplier.exponent));
    Node *least = fixed_scale(graph, build_with_number(graph, FN_ADD, logarithm, INT32_MIN), back);
    Node *in_range =
        build_binary(graph, FN_LESS, build_with_number(graph, FN_MAX, least, -row.radius - 1), differences);
    Node *either = build_select(graph, in_range, usual, build_integer(graph, result.element, codes.low));
    either->type.quantization = result.quantization;
    return either;
}
