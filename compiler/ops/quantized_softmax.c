/* Softmax in fixed point. */
#include "ops/quantized.h"

#include "ops/fixed_point.h"

#include <math.h>

enum {
    DIFFERENCE_INTEGER_BITS = 5,
    SUM_INTEGER_BITS = 12,
};

static unsigned last_axis(Job *job, const Node *x)
{
    return 1U << shape_axis(job, x->type.shape, -1);
}

/* How far each code lies below the largest of its row, as an unsigned integer. */
static Node *distances_from_largest(Graph *graph, Node *x)
{
    Node *largest = build_reduce(graph, x, REDUCE_MAX, last_axis(graph->job, x), NO_ELEMENT);
    Node *distances = build_binary(graph, FN_SUB, build_cast(graph, largest, I32), build_cast(graph, x, I32));
    return build_cast(graph, distances, integer_element(false, element_bits(x->type.element)));
}

/* exp(-step * distance) with 0 integer bits, and 0 where the argument is out of range. */
static Node *exponentials(Graph *graph, Node *distances, double step)
{
    int point = 31 - DIFFERENCE_INTEGER_BITS;
    if (!(ldexp(step, point) > 1))
        refuse(graph->job, "softmax needs beta times the input's scale to be above 2^-26, and it is %g",
               step);
    Multiplier multiplier = fixed_multiplier(graph->job, fmin(ldexp(step, point), 0x1p31 - 2));
    double radius = floor(ldexp((1 << DIFFERENCE_INTEGER_BITS) - 1, point - multiplier.exponent));
    Node *every = build_cast(graph, quantized_every_code(graph, distances), I32);
    Node *arguments = fixed_scale(graph, build_unary(graph, FN_NEG, every), multiplier);
    Node *values = fixed_exp(graph, arguments, DIFFERENCE_INTEGER_BITS);
    Node *in_range = build_with_number(graph, FN_LESS_EQUAL, every, radius);
    return quantized_lookup(graph, distances,
                            build_select(graph, in_range, values, build_integer(graph, I32, 0)));
}

static Node *sum_of_row(Graph *graph, Node *values)
{
    Node *terms = fixed_shift(graph, values, -SUM_INTEGER_BITS);
    unsigned axes = last_axis(graph->job, values);
    if (shape_channels(values->type.shape) < 1 << SUM_INTEGER_BITS)
        return build_reduce(graph, terms, REDUCE_SUM, axes, I32);
    Node *wide = build_reduce(graph, terms, REDUCE_SUM, axes, I64);
    return build_cast(graph, build_with_number(graph, FN_MIN, wide, INT32_MAX), I32);
}

static Node *softmax_of_bytes(Graph *graph, Node *x, double step, Codes codes)
{
    Node *values = exponentials(graph, distances_from_largest(graph, x), step);
    Normalized sum = fixed_normalize(graph, sum_of_row(graph, values));
    Node *reciprocal = fixed_reciprocal(graph, sum.fraction);
    Node *shift =
        build_with_number(graph, FN_ADD, sum.length, 30 + SUM_INTEGER_BITS - element_bits(codes.element));
    /* Only a row this long can ask for more than the largest shift; all its results then round to nothing. */
    if (shape_channels(x->type.shape) >= 512) {
        Node *in_range = build_with_number(graph, FN_LESS_EQUAL, shift, 62);
        reciprocal = build_select(graph, in_range, reciprocal, build_integer(graph, I32, 0));
    }
    Node *zero = build_integer(graph, I32, element_min(codes.element));
    return build_rescale(graph, values, reciprocal, shift, zero, codes);
}

static void require_unit_span(Job *job, Encoding result, int bits, int64_t zero)
{
    Affine to = quantized_affine(job, result.quantization);
    if (fabs(ldexp(to.scale, bits) - 1) > 0.001 || to.zero != zero)
        refuse(job, "softmax gives codes with the scale 1/%g and the zero point %d, not %g and %d",
               ldexp(1, bits), (int)zero, to.scale, to.zero);
}

Node *quantized_softmax(Graph *graph, Node *x, float beta, Encoding result)
{
    Job *job = graph->job;
    Codes codes = encoding_codes(job, result, ROUND_TWICE);
    double step = (double)beta * quantized_affine(job, x->type.quantization).scale;
    if (element_bits(x->type.element) > 8 || element_bits(result.element) > 16)
        refuse(job, "quantized softmax cannot go from %s to %s", element_name(job, x->type.element),
               element_name(job, result.element));
    require_unit_span(job, result, element_bits(result.element), element_min(result.element));
    Node *probabilities = softmax_of_bytes(graph, x, step, codes);
    probabilities->type.quantization = result.quantization;
    return probabilities;
}
