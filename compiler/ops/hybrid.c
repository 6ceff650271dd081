#include "ops/hybrid.h"

#include "ops/convolution.h"
#include "ops/quantized.h"

static Node *rounded_to(Graph *graph, Node *x, Element element, int64_t low)
{
    Node *one = build_real(graph, F32, 1);
    return build_quantize(graph, x, one, build_integer(graph, I32, 0),
                          (Codes){element, ROUND_HALF_AWAY, low, INT8_MAX});
}

/* A sample of zeros can take any scale. */
static Node *one_if_zero(Graph *graph, Node *range)
{
    Node *is_zero = build_with_number(graph, FN_EQUAL, range, 0);
    return build_select(graph, is_zero, build_real(graph, F32, 1), range);
}

static Quantized quantize_symmetric(Graph *graph, Node *x, unsigned axes)
{
    Node *range =
        one_if_zero(graph, build_reduce(graph, build_unary(graph, FN_ABS, x), REDUCE_MAX, axes, NO_ELEMENT));
    Node *inverse = build_binary(graph, FN_DIV, build_real(graph, F32, INT8_MAX), range);
    Node *codes = rounded_to(graph, build_binary(graph, FN_MUL, x, inverse), I8, -INT8_MAX);
    return (Quantized){.codes = codes, .scale = build_with_number(graph, FN_DIV, range, INT8_MAX)};
}

static Quantized quantize_asymmetric(Graph *graph, Node *x, unsigned axes)
{
    Node *low = op_range_end(graph, x, REDUCE_MIN, axes);
    Node *high = op_range_end(graph, x, REDUCE_MAX, axes);
    Node *scale = build_with_number(graph, FN_DIV, one_if_zero(graph, build_binary(graph, FN_SUB, high, low)),
                                    UINT8_MAX);
    Node *below = build_binary(graph, FN_DIV, low, scale);
    Node *zero = rounded_to(graph, build_binary(graph, FN_SUB, build_real(graph, F32, INT8_MIN), below), I32,
                            INT8_MIN);
    Node *steps =
        build_binary(graph, FN_MUL, x, build_binary(graph, FN_DIV, build_real(graph, F32, 1), scale));
    Node *codes =
        rounded_to(graph, build_binary(graph, FN_ADD, steps, build_cast(graph, zero, F32)), I8, INT8_MIN);
    return (Quantized){codes, scale, zero};
}

Quantized hybrid_quantize(Graph *graph, Node *x, int batch_rank, bool symmetric)
{
    unsigned axes = (1U << x->type.shape.rank) - (1U << shape_axis(graph->job, x->type.shape, batch_rank));
    return (symmetric ? quantize_symmetric : quantize_asymmetric)(graph, x, axes);
}

Node *hybrid_steps(Graph *graph, Quantized x)
{
    if (!x.zero)
        return x.codes;
    return build_cast(graph, build_binary(graph, FN_SUB, build_cast(graph, x.codes, I32), x.zero), I16);
}

Node *hybrid_finish(Graph *graph, Node *sums, Quantized x, const Quantization *weights)
{
    Node *scale = build_const(graph, weights->scale);
    Node *real = build_cast(graph, sums, F32);
    if (tensor_count(weights->scale) == 1)
        return build_binary(graph, FN_MUL, real, build_binary(graph, FN_MUL, x.scale, scale));
    return build_binary(graph, FN_MUL, build_binary(graph, FN_MUL, real, scale), x.scale);
}

/* Moves a dot's padding into a Pad, and tells whether there was any. */
static bool take_padding(Geometry *geometry, Shape shape, Pad *pad)
{
    bool any = false;
    for (int i = 0; i < geometry->rank; i++) {
        Slide *slide = &geometry->axes[i];
        pad->before[spatial_axis(shape, geometry, i)] = slide->before;
        pad->after[spatial_axis(shape, geometry, i)] = slide->after;
        any = any || slide->before || slide->after;
        slide->before = slide->after = 0;
    }
    return any;
}

/* Keeps the dot in 8 bits where it can, by taking zero * sum(weights) off afterwards. */
static Node *asymmetric_sums(Graph *graph, Quantized x, Node *weights, Dot dot)
{
    Dot unpadded = dot;
    Pad pad = {0};
    bool padded = take_padding(&unpadded.geometry, x.codes->type.shape, &pad);
    if (dot.batch_rank || (padded && shape_count(x.zero->type.shape) != 1))
        return build_dot(graph, hybrid_steps(graph, x), weights, NULL, dot, I32);
    Node *codes = padded ? build_pad(graph, x.codes, build_cast(graph, x.zero, I8), pad) : x.codes;
    Node *sums = build_dot(graph, codes, weights, NULL, unpadded, I32);
    Shape shape = weights->type.shape;
    Node *totals = build_reduce(graph, weights, REDUCE_SUM, (1U << shape.rank) - 2, I32);
    totals = build_reshape(graph, totals, SHAPE(shape.dims[0]));
    return build_binary(graph, FN_SUB, sums, build_binary(graph, FN_MUL, totals, x.zero));
}

Node *hybrid_dot(Graph *graph, Quantized x, Node *weights, Dot dot)
{
    Node *centered = quantized_centered(graph, weights, dot.batch_rank);
    Node *sums = x.zero ? asymmetric_sums(graph, x, centered, dot)
                        : build_dot(graph, x.codes, centered, NULL, dot, I32);
    return hybrid_finish(graph, sums, x, weights->type.quantization);
}
