/* Writes a plan into the graph, as pairs of quantize and dequantize. */
#ifndef TENON_QUANTIZE_INSERT_H
#define TENON_QUANTIZE_INSERT_H

#include "quantize/plan.h"

/* A copy of the calibrated model, in `job`. With integer_io, inputs, outputs and states become codes. */
Graph *insert_quantizers(Job *job, const Plan *plan);

/* The default passes, as the quantizer runs them. */
void run_integer_passes(Graph *model, const QuantizeOptions *options);

/* Those, on a graph with quantizers in it. */
void finish_model(Graph *model, const QuantizeOptions *options);

/* The pieces, for graphs of a single layer. */
Node *build_codes(Graph *graph, Node *x, Grid grid);
Node *build_reals_of_codes(Graph *graph, Node *codes, Grid grid);
Node *build_rounded_dot(Graph *graph, Node *x, RoundedWeights weights, Dot dot);

#endif
