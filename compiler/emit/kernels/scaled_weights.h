#ifndef TENON_EMIT_KERNELS_SCALED_WEIGHTS_H
#define TENON_EMIT_KERNELS_SCALED_WEIGHTS_H

#include "ir/graph.h"

/* weight = (code - zero) * scale */
typedef struct ScaledWeights {
    const Tensor *codes;   /* in the weights' shape */
    const Tensor *factors; /* f32 [block, scale then zero, output] */
    int64_t block;         /* how many weights of an output share them */
} ScaledWeights;

/* For a dot's weights that have no batch axes. */
bool find_scaled_weights(Job *job, Node *weights, ScaledWeights *found);

#endif
