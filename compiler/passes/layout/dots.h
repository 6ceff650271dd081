/* What the rewrites of dots share, and the one that depends on the target. */
#ifndef TENON_PASSES_LAYOUT_DOTS_H
#define TENON_PASSES_LAYOUT_DOTS_H

#include "ir/graph.h"

/* Whether each output reads just the input at its own position. */
bool dot_is_pointwise(const Node *dot);

/* Spares the second operand of a product a scaling, and a repetition along its last batch axis. */
void read_caches_in_place(Graph *graph);

/* Joins neighbouring groups of a convolution, with zeros between their weights, until a group's outputs fill
 * a vector of that many lanes. That takes no more vector multiplies. Depthwise convolutions stay. */
void join_small_groups(Graph *graph, int lanes);

#endif
