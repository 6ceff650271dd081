/* The reference adds two 8-bit tensors with three 64-bit products. There are only 65,536 pairs of codes, so a
 * cheaper form can be sought and tried on them all: clamp((A * a + B * b + C) >> shift), in 32 bits. */
#ifndef TENON_OPS_PLANE_H
#define TENON_OPS_PLANE_H

#include "ops/quantized.h"

/* terms[0][a] plus or minus terms[1][b], then encoded as by quantized_encode. */
typedef struct CodeSum {
    Node *operands[2];
    const Tensor *terms[2]; /* for every code */
    Function function;
    double factor;
} CodeSum;

/* NULL if no plane gives the same code for every pair. */
Node *sum_as_plane(Graph *graph, const CodeSum *sum, Encoding result);

#endif
