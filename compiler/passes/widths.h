/* The parts of `infer-widths`. */
#ifndef TENON_PASSES_WIDTHS_H
#define TENON_PASSES_WIDTHS_H

#include "ir/graph.h"

/* Moves each sum that could overflow to 64 bits, or refuses. Leaves the model's intervals current. */
void widen_sums(Graph *model);

/* The same for sums of constants alone, which folding is about to compute. */
void widen_constant_sums(Graph *model);

/* Deletes the channels that are constant or that nothing reads, in one graph with current intervals. */
void prune_channels(Graph *graph);

#endif
