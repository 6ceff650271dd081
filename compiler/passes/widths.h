/* The parts of `infer-widths`. Each needs current intervals, and works on one graph without its bodies. */
#ifndef TENON_PASSES_WIDTHS_H
#define TENON_PASSES_WIDTHS_H

#include "ir/graph.h"

/* Moves each sum that could overflow to 64 bits, or refuses. This one takes the whole model, and leaves its
 * intervals current. */
void widen_sums(Graph *model);

/* Deletes the channels that are constant or that nothing reads. Tells whether there were any. */
bool prune_channels(Graph *graph);

#endif
