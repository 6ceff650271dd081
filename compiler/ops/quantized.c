/* Encodings, conversions and tables. */
#include "ops/quantized.h"

#include "ir/interpret.h"
#include "ir/view.h"
#include "ops/fixed_point.h"
#include "support/numbers.h"

#include <math.h>

Encoding encoding_of(Type type)
{
    return (Encoding){type.element, type.quantization, -INFINITY, INFINITY};
}

static void require_quantization(Job *job, const Quantization *quantization)
{
    if (!quantization)
        refuse(job, "a tensor has no scale and zero point, which this operator needs for integers");
}

Affine quantized_affine(Job *job, const Quantization *quantization)
{
    require_quantization(job, quantization);
    if (tensor_count(quantization->scale) != 1)
        refuse(job, "a tensor has several scales, where this operator takes one for the whole tensor");
    Affine affine = {(float)tensor_real(quantization->scale, 0),
                     (int32_t)tensor_integer(quantization->zero_point, 0)};
    if (!(affine.scale > 0) || isinf(affine.scale))
        refuse(job, "a tensor has the scale %g, which must be positive and finite", affine.scale);
    return affine;
}

static int64_t bound_code(Job *job, Encoding encoding, double bound)
{
    double code = bound;
    if (!isinf(bound)) {
        Affine affine = quantized_affine(job, encoding.quantization);
        code = affine.zero + (double)roundf((float)bound / affine.scale);
    }
    return scalar_cast((Scalar){.real = code}, F64, encoding.element).integer;
}

Codes encoding_codes(Job *job, Encoding encoding, Rounding rounding)
{
    if (!is_integer(encoding.element) || element_bits(encoding.element) > 32)
        refuse(job, "a quantized result is an integer of at most 32 bits, not %s",
               element_name(job, encoding.element));
    return (Codes){encoding.element, rounding, bound_code(job, encoding, encoding.low),
                   bound_code(job, encoding, encoding.high)};
}

bool quantized_alike(const Quantization *a, const Quantization *b)
{
    return a == b ||
           (a && b && tensor_equal(a->scale, b->scale) && tensor_equal(a->zero_point, b->zero_point) &&
            (!a->scale->type.shape.rank || (a->axis == b->axis && a->block_size == b->block_size)));
}

Node *quantized_as(Graph *graph, Node *x, const Quantization *quantization)
{
    if (quantized_alike(x->type.quantization, quantization))
        return x;
    Type type = {x->type.element, x->type.shape, quantization};
    return graph_add(
        graph,
        (Node){.op = OP_VIEW, .type = type, .inputs = &x, .input_count = 1, .view = view_dense(type.shape)});
}

Node *quantized_steps(Graph *graph, Node *x)
{
    int32_t zero = quantized_affine(graph->job, x->type.quantization).zero;
    if (!is_integer(x->type.element))
        refuse(graph->job, "a quantized tensor holds integers, not %s",
               element_name(graph->job, x->type.element));
    Node *codes = build_cast(graph, x, I32);
    return zero ? build_with_number(graph, FN_SUB, codes, zero) : codes;
}

/* The scales or the zero points, in a shape that broadcasts against the tensor's. */
static Node *spread(Graph *graph, const Tensor *values, const Quantization *quantization, Shape shape)
{
    if (tensor_is_uniform(values))
        return build_real(graph, values->type.element, tensor_real(values, 0));
    Node *node = build_const(graph, values);
    int axis = shape_axis(graph->job, shape, quantization->axis);
    if (quantization->block_size) {
        Node *positions = build_iota(graph, I64, shape.dims[axis]);
        Node *blocks = build_with_number(graph, FN_DIV, positions, (double)quantization->block_size);
        return build_gather(graph, node, blocks, axis, 0);
    }
    Shape column = SHAPE(shape.dims[axis]);
    while (column.rank < shape.rank - axis)
        shape_append(graph->job, &column, 1);
    return build_reshape(graph, node, column);
}

Node *quantized_from_real(Graph *graph, Node *x, Encoding result)
{
    const Quantization *quantization = result.quantization;
    require_quantization(graph->job, quantization);
    Node *scale = spread(graph, quantization->scale, quantization, x->type.shape);
    Node *zero = spread(graph, quantization->zero_point, quantization, x->type.shape);
    Node *codes = build_quantize(graph, x, scale, zero, encoding_codes(graph->job, result, ROUND_HALF_AWAY));
    codes->type.quantization = quantization;
    return codes;
}

Node *quantized_to_real(Graph *graph, Node *x)
{
    const Quantization *quantization = x->type.quantization;
    require_quantization(graph->job, quantization);
    Node *scale = spread(graph, quantization->scale, quantization, x->type.shape);
    return build_dequantize(graph, x, scale,
                            spread(graph, quantization->zero_point, quantization, x->type.shape));
}

Node *quantized_convert(Graph *graph, Node *x, Encoding result)
{
    Job *job = graph->job;
    Affine from = quantized_affine(job, x->type.quantization);
    Affine to = quantized_affine(job, result.quantization);
    Multiplier multiplier = fixed_multiplier(job, (double)from.scale / to.scale);
    Node *codes = fixed_scale_to(graph, quantized_steps(graph, x), multiplier, to.zero,
                                 encoding_codes(job, result, ROUND_TWICE));
    codes->type.quantization = result.quantization;
    return codes;
}

Node *quantized_clamp(Graph *graph, Node *x, Encoding result)
{
    Codes codes = encoding_codes(graph->job, result, ROUND_TWICE);
    if (x->type.element != result.element)
        refuse(graph->job, "this operator keeps its input's type, %s, so it cannot give %s",
               element_name(graph->job, x->type.element), element_name(graph->job, result.element));
    Node *clamped =
        build_clamp(graph, x, codes.low > element_min(codes.element) ? (double)codes.low : -INFINITY,
                    codes.high < element_max(codes.element) ? (double)codes.high : INFINITY);
    if (clamped == x)
        return quantized_as(graph, x, result.quantization);
    clamped->type.quantization = result.quantization;
    return clamped;
}

Node *quantized_every_code(Graph *graph, Node *x)
{
    Element element = x->type.element;
    if (!is_integer(element) || element_bits(element) > 16)
        refuse(graph->job, "this operator takes integers of at most 16 bits, not %s",
               element_name(graph->job, element));
    Tensor *codes = tensor_new(graph->job, element, SHAPE(INT64_C(1) << element_bits(element)));
    for (int64_t i = 0; i < tensor_count(codes); i++)
        tensor_set_integer(codes, i, element_min(element) + i);
    codes->type.quantization = x->type.quantization;
    return build_const(graph, codes);
}

Node *quantized_lookup(Graph *graph, Node *x, Node *table)
{
    Tensor *entries = NEW(graph->job, Tensor);
    *entries = *node_value(table);
    entries->type.quantization = NULL;
    Node *result = build_binary(graph, FN_LOOKUP, x, build_const(graph, entries));
    result->type.quantization = table->type.quantization;
    return result;
}

Node *quantized_function(Graph *graph, Node *x, Function function, Encoding result)
{
    Affine to = quantized_affine(graph->job, result.quantization);
    quantized_affine(graph->job, x->type.quantization);
    Node *values = build_unary(graph, function, quantized_to_real(graph, quantized_every_code(graph, x)));
    Node *steps = build_with_number(graph, FN_MUL, values, 1 / to.scale);
    Node *table = build_quantize(graph, steps, build_real(graph, F32, 1), build_integer(graph, I32, to.zero),
                                 encoding_codes(graph->job, result, ROUND_HALF_AWAY));
    table->type.quantization = result.quantization;
    return quantized_lookup(graph, x, table);
}
