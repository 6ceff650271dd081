/* Matrix products. On integer codes the result is the accumulator. */
#ifndef TENON_OPS_MATMUL_H
#define TENON_OPS_MATMUL_H

#include "ir/build.h"

/* x [n..., K] and weights [O, K] give [n..., O]. The bias may be NULL. */
Node *op_linear(Graph *graph, Node *x, Node *weights, Node *bias);

/* NumPy's matmul: a [..., M, K] and b [..., K, N], whose leading axes broadcast; either may be a vector. */
Node *op_matmul(Graph *graph, Node *a, Node *b);

/* The same of (a - a_zero) and b. NO_ELEMENT as the accumulator means a's float type, or i32. */
Node *op_matmul_codes(Graph *graph, Node *a, Node *b, int64_t a_zero, Element accumulator);

/* The same in the operands' own type, so that integers wrap. */
Node *op_matmul_wrapping(Graph *graph, Node *a, Node *b);

/* NumPy's einsum, such as "bij,bjk->bik". */
Node *op_einsum(Graph *graph, const char *text, NodeList operands);

/* Multiplies the last axis, whose size is a power of two, by Sylvester's Hadamard matrix of 1 and -1.
 * `normalize` divides by the square root of that size, and needs floats. */
Node *op_hadamard(Graph *graph, Node *x, bool normalize);

#endif
