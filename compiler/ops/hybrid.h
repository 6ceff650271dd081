/* Floats times quantized weights, in integers: each sample gets a scale of its own while the model runs. */
#ifndef TENON_OPS_HYBRID_H
#define TENON_OPS_HYBRID_H

#include "ir/build.h"

/* Real value = scale * (codes - zero). The scale (f32) and the zero point (i32) broadcast against the codes.
 */
typedef struct Dynamic {
    Node *codes, *scale;
    Node *zero; /* NULL if symmetric */
} Dynamic;

/* To i8, with one scale for each index of the first `batch_rank` axes. */
Dynamic hybrid_quantize(Graph *graph, Node *x, int batch_rank, bool symmetric);

Node *hybrid_steps(Graph *graph, Dynamic x); /* codes - zero, in i8 or i16 */

/* Sums of steps times weights, as f32. The weights have one scale, or one per index of the sums' last axis.
 */
Node *hybrid_finish(Graph *graph, Node *sums, Dynamic x, const Quantization *weights);

/* All of that, as build_dot. The weights are symmetric. */
Node *hybrid_dot(Graph *graph, Dynamic x, Node *weights, Dot dot);

#endif
