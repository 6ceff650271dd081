/* TensorFlow Lite's hybrid layers: floats times quantized weights, in integers, with a scale for each sample.
 * Their roundings and the order of their float operations differ from those of ONNX, in dynamic.h. */
#ifndef TENON_OPS_HYBRID_H
#define TENON_OPS_HYBRID_H

#include "ops/dynamic.h"

/* To i8, with an f32 scale and an i32 zero point for each index of the first `batch_rank` axes. */
Quantized hybrid_quantize(Graph *graph, Node *x, int batch_rank, bool symmetric);

Node *hybrid_steps(Graph *graph, Quantized x); /* codes - zero, in i8 or i16 */

/* Sums of steps times weights, as f32. The weights have one scale, or one per index of the sums' last axis.
 */
Node *hybrid_finish(Graph *graph, Node *sums, Quantized x, const Quantization *weights);

/* All of that, as build_dot. The weights are symmetric. */
Node *hybrid_dot(Graph *graph, Quantized x, Node *weights, Dot dot);

#endif
