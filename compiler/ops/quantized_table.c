/* Functions of one quantized tensor, as tables. */
#include "ops/quantized.h"

#include "ir/interpret.h"
#include "support/numbers.h"

#include <math.h>

enum { CURVE_SEGMENTS = 512, CURVE_SEGMENT_BITS = 7 };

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

Node *quantized_interpolate(Graph *graph, Node *x, int bits, const int64_t *points, int count)
{
    int segments = count - 1;
    Element index = integer_element(false, bit_length((uint64_t)segments) - 1);
    Element entry = points[segments] > INT16_MAX ? U16 : I16;
    Node *segment = build_cast(graph, build_with_number(graph, FN_SHIFT_RIGHT, x, bits), index);
    Node *ends[2];
    for (int i = 0; i < 2; i++) {
        Node *table = build_integers(graph, entry, points + i, segments);
        ends[i] = build_cast(graph, build_binary(graph, FN_LOOKUP, segment, table), I32);
    }
    Node *rest = build_with_number(graph, FN_AND, x, (1 << bits) - 1);
    Node *rise = build_binary(graph, FN_MUL, rest, build_binary(graph, FN_SUB, ends[1], ends[0]));
    return build_binary(graph, FN_ADD, build_with_number(graph, FN_MUL, ends[0], 1 << bits), rise);
}

static double narrowed(const Curve *curve, double value)
{
    return curve->in_f32 ? (float)value : value;
}

/* The function in steps of the result, not yet rounded. */
static double sample(const Curve *curve, double x)
{
    double value = curve->function(narrowed(curve, x));
    value = value == INFINITY ? curve->highest : value > -INFINITY ? value : curve->lowest;
    return narrowed(curve, value * narrowed(curve, 65536 / narrowed(curve, curve->highest - curve->lowest)));
}

/* Each point is moved so as to halve the error in the middle of its segment. */
static double point(const Curve *curve, int index)
{
    if (index == CURVE_SEGMENTS)
        return round(sample(curve, curve->last));
    double step = narrowed(curve, curve->last - curve->first) / CURVE_SEGMENTS;
    double start = narrowed(curve, curve->first + narrowed(curve, index * step));
    double here = round(sample(curve, start));
    double next = sample(curve, curve->first + narrowed(curve, (index + 1) * step));
    double error = round(narrowed(curve, next + here) / 2) - round(sample(curve, start + step / 2));
    return here - round(error / 2);
}

Node *quantized_curve(Graph *graph, Node *x, Curve curve)
{
    int64_t points[CURVE_SEGMENTS + 1];
    for (int i = 0; i <= CURVE_SEGMENTS; i++)
        points[i] = (int64_t)fmax(fmin(point(&curve, i), INT16_MAX), INT16_MIN);
    Node *position = build_with_number(graph, FN_SUB, x, INT16_MIN);
    Node *fine = quantized_interpolate(graph, position, CURVE_SEGMENT_BITS, points, COUNT_OF(points));
    fine = build_with_number(graph, FN_ADD, fine, 1 << (CURVE_SEGMENT_BITS - 1));
    return build_with_number(graph, FN_SHIFT_RIGHT, fine, CURVE_SEGMENT_BITS);
}

static Node *table_of_words(Graph *graph, Node *x, RealFunction *function, Encoding result)
{
    Affine from = quantized_affine(graph->job, x->type.quantization);
    Affine to = quantized_affine(graph->job, result.quantization);
    if (x->type.element != I16 || result.element != I16 || from.zero || to.zero)
        refuse(graph->job, "past 8 bits, this operator takes and gives i16 with the zero point 0");
    Curve curve = {
        function, from.scale * INT16_MIN, from.scale * INT16_MAX, to.scale * INT16_MIN, to.scale * INT16_MAX,
        true};
    Node *codes = build_cast(graph, quantized_curve(graph, build_cast(graph, x, I32), curve), I16);
    return quantized_clamp(graph, codes, result);
}

Node *quantized_table(Graph *graph, Node *x, RealFunction *function, Encoding result)
{
    Job *job = graph->job;
    if (element_bits(x->type.element) > 8)
        return table_of_words(graph, x, function, result);
    Affine from = quantized_affine(job, x->type.quantization);
    Affine to = quantized_affine(job, result.quantization);
    Codes codes = encoding_codes(job, result, ROUND_HALF_AWAY);
    const Tensor *every = node_value(quantized_every_code(graph, x));
    Tensor *table = tensor_new(job, result.element, every->type.shape);
    for (int64_t i = 0; i < tensor_count(every); i++) {
        float value = (float)function(from.scale * (float)(tensor_integer(every, i) - from.zero));
        double code = (double)roundf(value * (1 / to.scale)) + to.zero;
        tensor_set_real(table, i, fmin(fmax(code, (double)codes.low), (double)codes.high));
    }
    table->type.quantization = result.quantization;
    return quantized_lookup(graph, x, build_const(graph, table));
}
