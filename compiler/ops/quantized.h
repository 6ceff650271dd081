/* Operators on quantized tensors, bit-exact with TensorFlow Lite's reference kernels. Each reads its
 * operands' Type.quantization, refuses if that is missing, and gives a node that carries the result's. Only
 * quantized_from_real and quantized_to_real leave a float in the graph. */
#ifndef TENON_OPS_QUANTIZED_H
#define TENON_OPS_QUANTIZED_H

#include "ir/build.h"

/* The form of a result. `low` and `high` are a fused activation, as real values. */
typedef struct Encoding {
    Element element;
    const Quantization *quantization;
    double low, high;
} Encoding;

Encoding encoding_of(Type type); /* with no activation */
Codes encoding_codes(Job *job, Encoding encoding, Rounding rounding);

/* Per-tensor quantization, unpacked. */
typedef struct Affine {
    float scale;
    int32_t zero;
} Affine;

Affine quantized_affine(Job *job, const Quantization *quantization); /* refuses any other kind */
bool quantized_alike(const Quantization *a, const Quantization *b);  /* either may be NULL */

/* x's codes under another quantization, or none. x itself is never changed. */
Node *quantized_as(Graph *graph, Node *x, const Quantization *quantization);

Node *quantized_steps(Graph *graph, Node *x); /* code - zero point, in i32 */

/* Conversions. The first two take any kind of quantization. Ties go away from zero. */
Node *quantized_from_real(Graph *graph, Node *x, Encoding result);
Node *quantized_to_real(Graph *graph, Node *x);
Node *quantized_convert(Graph *graph, Node *x, Encoding result);

/* As build_dot; dot.input_zero is filled in. The weights are quantized per tensor or per output. The bias may
 * be NULL; it is i32 or i64, in units of x's scale times the weights'. An i64 bias makes the sum i64, and so
 * does a 16-bit x with none. Without spatial axes, the factor is rounded as a fully connected layer's. */
Node *quantized_dot(Graph *graph, Node *x, Node *weights, Node *bias, Dot dot, Encoding result);

/* Its two halves, for sums that are rearranged in between. */
Node *quantized_dot_sums(Graph *graph, Node *x, Node *weights, Dot dot, Element sum);
Node *quantized_dot_finish(Graph *graph, Node *sums, const Quantization *input, const Quantization *weights,
                           Encoding result);

/* These broadcast. */
Node *quantized_add(Graph *graph, Node *a, Node *b, Encoding result);
Node *quantized_sub(Graph *graph, Node *a, Node *b, Encoding result);
Node *quantized_mul(Graph *graph, Node *a, Node *b, Encoding result);

/* Pools work on the codes, so the result should have x's quantization. Padding does not count. */
Node *quantized_average_pool(Graph *graph, Node *x, Geometry geometry, Encoding result);
Node *quantized_max_pool(Graph *graph, Node *x, Geometry geometry, Encoding result);
Node *quantized_clamp(Graph *graph, Node *x, Encoding result); /* only the activation, on the codes */

/* The reduced axes remain, with size 1. */
Node *quantized_mean(Graph *graph, Node *x, unsigned axes, Encoding result);
Node *quantized_sum(Graph *graph, Node *x, unsigned axes, Encoding result);

/* Along the last axis. The result's codes must span [0, 1): for i8, scale 1/256 and zero point -128. */
Node *quantized_softmax(Graph *graph, Node *x, float beta, Encoding result);

/* Any function of one tensor of at most 16 bits is a table: apply it to quantized_every_code(x), a constant,
 * and hand the outcome to quantized_lookup. */
Node *quantized_every_code(Graph *graph, Node *x);
Node *quantized_lookup(Graph *graph, Node *x, Node *table);

/* Such a table for a float function, as TensorFlow Lite fills it for logistic and tanh. */
Node *quantized_function(Graph *graph, Node *x, Function function, Encoding result);

#endif
