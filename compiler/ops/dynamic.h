/* Quantized arithmetic whose scales and zero points are nodes, so that they may be computed at run time. */
#ifndef TENON_OPS_DYNAMIC_H
#define TENON_OPS_DYNAMIC_H

#include "ir/build.h"

/* Real value = scale * (codes - zero). The scale and the zero point broadcast against the codes. */
typedef struct Quantized {
    Node *codes, *scale;
    Node *zero; /* NULL if symmetric */
} Quantized;

/* REDUCE_MIN or REDUCE_MAX of x and 0: one end of the range that codes must span. */
Node *op_range_end(Graph *graph, Node *x, Reduction end, unsigned axes);

/* u8 codes that span x's own range and 0, as ONNX defines them. The scale and the zero point are scalars. */
Quantized op_quantize_dynamically(Graph *graph, Node *x);

/* x, rounded to 8 bits with a scale for each `block` elements of its last axis, or for all of them if that is
 * 0, and dequantized again. The codes are symmetric i8, or u8 with a zero point. find-integers multiplies
 * them as integers. */
Node *op_round_rows(Graph *graph, Node *x, int64_t block, bool symmetric);

/* codes - zero, in a type that holds it. As a dot's operand, the find-integers pass narrows it again. */
Node *op_center(Graph *graph, Node *codes, Node *zero);

/* The floats that a dot's integer sums stand for. */
Node *op_scale_sums(Graph *graph, Node *sums, Node *x_scale, Node *w_scale);

/* op_matmul() and op_linear() of floats, which are quantized first, and of integers with a scale per output.
 */
Node *op_dynamic_matmul(Graph *graph, Node *a, Node *b, Node *scales);
Node *op_dynamic_linear(Graph *graph, Node *x, Node *weights, Node *scales, Node *bias);

#endif
