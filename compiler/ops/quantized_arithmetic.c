/* Quantized sums and products of two tensors. */
#include "ops/quantized.h"

#include "ops/fixed_point.h"

#include <math.h>

/* (x - zero) * 2^headroom * x's scale / unit */
static Node *in_common_units(Graph *graph, Node *x, int headroom, double unit)
{
    double factor = quantized_affine(graph->job, x->type.quantization).scale / unit;
    Node *steps = quantized_steps(graph, x);
    if (factor == 0.5)
        return build_with_number(graph, FN_MUL, steps, ldexp(1, headroom - 1));
    Node *widened = build_with_number(graph, FN_MUL, steps, ldexp(1, headroom));
    return fixed_scale(graph, widened, fixed_multiplier(graph->job, factor));
}

static Node *encode(Graph *graph, Node *x, double factor, Encoding result)
{
    Job *job = graph->job;
    Node *codes = fixed_scale_to(graph, x, fixed_multiplier(job, factor),
                                 quantized_affine(job, result.quantization).zero,
                                 encoding_codes(job, result, ROUND_TWICE));
    codes->type.quantization = result.quantization;
    return codes;
}

static void require_narrow(Job *job, const Node *a, const Node *b)
{
    if (element_bits(a->type.element) > 16 || element_bits(b->type.element) > 16)
        refuse(job, "quantized arithmetic takes integers of at most 16 bits, not %s and %s",
               element_name(job, a->type.element), element_name(job, b->type.element));
}

static Node *add_or_sub(Graph *graph, Function function, Node *a, Node *b, Encoding result)
{
    Job *job = graph->job;
    require_narrow(job, a, b);
    int headroom = element_bits(a->type.element) > 8 || element_bits(b->type.element) > 8 ? 15 : 20;
    double unit = 2.0 * fmaxf(quantized_affine(job, a->type.quantization).scale,
                              quantized_affine(job, b->type.quantization).scale);
    Node *left = in_common_units(graph, a, headroom, unit);
    Node *total = build_binary(graph, function, left, in_common_units(graph, b, headroom, unit));
    return encode(graph, total, unit / ldexp(quantized_affine(job, result.quantization).scale, headroom),
                  result);
}

Node *quantized_add(Graph *graph, Node *a, Node *b, Encoding result)
{
    return add_or_sub(graph, FN_ADD, a, b, result);
}

Node *quantized_sub(Graph *graph, Node *a, Node *b, Encoding result)
{
    return add_or_sub(graph, FN_SUB, a, b, result);
}

Node *quantized_mul(Graph *graph, Node *a, Node *b, Encoding result)
{
    Job *job = graph->job;
    require_narrow(job, a, b);
    float factor = quantized_affine(job, a->type.quantization).scale *
                   quantized_affine(job, b->type.quantization).scale /
                   quantized_affine(job, result.quantization).scale;
    Node *left = quantized_steps(graph, a);
    return encode(graph, build_binary(graph, FN_MUL, left, quantized_steps(graph, b)), factor, result);
}
