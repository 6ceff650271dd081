/* Quantized pools, means, sums and norms. */
#include "ops/quantized.h"

#include "ir/interpret.h"
#include "ops/fixed_point.h"
#include "support/numbers.h"

/* How many taps of each window lie inside x: a scalar if all agree. */
static Node *taps_inside(Graph *graph, const Node *x, Geometry geometry)
{
    Shape shape = x->type.shape;
    Shape plane = {0};
    bool padded = false;
    for (int i = 0; i < geometry.rank; i++) {
        shape_append(graph->job, &plane, shape.dims[shape.rank - 1 - geometry.rank + i]);
        padded = padded || geometry.axes[i].before || geometry.axes[i].after;
    }
    if (!padded)
        return build_integer(graph, I64, geometry_tap_count(&geometry));
    shape_append(graph->job, &plane, 1);
    Node *ones = build_broadcast(graph, build_integer(graph, I8, 1), plane);
    return build_window(graph, ones, REDUCE_SUM, geometry, I64);
}

static Node *folded(Graph *graph, Node *x)
{
    return build_const(graph, node_value(x));
}

Node *quantized_average_pool(Graph *graph, Node *x, Geometry geometry, Encoding result)
{
    Codes codes = encoding_codes(graph->job, result, ROUND_HALF_AWAY);
    Node *sums = build_window(graph, x, REDUCE_SUM, geometry, I32);
    int bits = element_bits(x->type.element);
    int tap_bits = bit_length((uint64_t)geometry_tap_count(&geometry));
    if (bits + tap_bits > 31)
        refuse(graph->job, "the window is too large for a 32-bit sum of %d-bit values", bits);

    /* A reciprocal that errs upward by under 2^-shift keeps ties going away from zero, and moves no other
     * quotient past a half: those are at least 1 / (2 * taps) from one. */
    int shift = bits + 2 * tap_bits + 1;
    Node *taps = taps_inside(graph, x, geometry);
    Node *below = build_binary(graph, FN_DIV, build_integer(graph, I64, (INT64_C(1) << shift) - 1), taps);
    Node *reciprocal = build_with_number(graph, FN_ADD, below, 1);
    double uniform = 0;
    if (node_is_uniform(reciprocal, &uniform))
        reciprocal = build_real(graph, uniform <= INT32_MAX ? I32 : I64, uniform);
    else
        reciprocal = folded(graph, build_cast(graph, reciprocal, shift < 31 ? I32 : I64));
    Node *count = build_integer(graph, I32, shift);
    Node *means = build_rescale(graph, sums, reciprocal, count, build_integer(graph, I32, 0), codes);
    means->type.quantization = result.quantization;
    return means;
}

Node *quantized_max_pool(Graph *graph, Node *x, Geometry geometry, Encoding result)
{
    Node *largest = build_window(graph, x, REDUCE_MAX, geometry, NO_ELEMENT);
    largest->type.quantization = result.quantization;
    return quantized_clamp(graph, largest, result);
}

static Node *sum_or_mean(Graph *graph, Node *x, unsigned axes, bool is_mean, Encoding result)
{
    Job *job = graph->job;
    Affine from = quantized_affine(job, x->type.quantization);
    Affine to = quantized_affine(job, result.quantization);
    Node *sums = build_reduce(graph, x, REDUCE_SUM, axes, I32);
    int64_t count = max64(shape_count(x->type.shape) / max64(shape_count(sums->type.shape), 1), 1);
    Multiplier multiplier = fixed_multiplier(job, (double)from.scale / to.scale);
    if (is_mean) {
        int shift = (int)min64(bit_length((uint64_t)count) - 1, 31 + multiplier.exponent);
        multiplier.mantissa = (int32_t)(((int64_t)multiplier.mantissa << shift) / count);
        multiplier.exponent -= shift;
    }
    if (from.zero)
        sums = build_binary(graph, FN_SUB, sums, build_integer(graph, I32, from.zero * count));
    Node *codes = fixed_scale_to(graph, sums, multiplier, to.zero, encoding_codes(job, result, ROUND_TWICE));
    codes->type.quantization = result.quantization;
    return codes;
}

Node *quantized_mean(Graph *graph, Node *x, unsigned axes, Encoding result)
{
    return sum_or_mean(graph, x, axes, true, result);
}

Node *quantized_sum(Graph *graph, Node *x, unsigned axes, Encoding result)
{
    return sum_or_mean(graph, x, axes, false, result);
}

Node *quantized_l2_normalize(Graph *graph, Node *x, Encoding result)
{
    Job *job = graph->job;
    Codes codes = encoding_codes(job, result, ROUND_TWICE);
    int64_t zero = is_signed(result.element) ? 0 : 128;
    require_encoding(job, result, 1.0 / 128, zero);
    if (element_bits(x->type.element) > 8)
        refuse(job, "this operator takes 8 bits, not %s", element_name(job, x->type.element));
    Node *steps = quantized_steps(graph, x);
    Node *squares = build_binary(graph, FN_MUL, steps, steps);
    Node *sum = build_reduce(graph, squares, REDUCE_SUM, 1U << shape_axis(job, x->type.shape, -1), I32);
    Factor inverse = fixed_reciprocal_root(graph, sum);

    /* The unsigned kernel multiplies by 128 before it rounds, and the signed one after. */
    Node *units =
        zero ? fixed_scale_by(graph, build_with_number(graph, FN_MUL, steps, 128), inverse, 0, zero, codes)
             : fixed_scale_by(graph, steps, inverse, 7, zero, codes);
    units->type.quantization = result.quantization;
    return units;
}
