/* Rewrites that suit a graph to one machine. Each keeps the graph's function, bit for bit for integers. */
#ifndef TENON_BACKEND_LOWER_LOWER_H
#define TENON_BACKEND_LOWER_LOWER_H

#include "backend/target/machine.h"

/* All of the below, in order, in the bodies too. It needs intervals, and leaves them up to date.
 * Dots, windows and reductions are changed in place, so they can be recognized afterwards. */
void lower_graph(Graph *graph, const Machine *machine);

/* Gives each integer dot the activations that the machine multiplies, by shifting their producers' codes. */
void suit_dot_inputs(Graph *graph, const Machine *machine);

/* Replaces rescaling by a cheaper formula, where one gives the same result for every proven input. */
void fit_rescales(Graph *graph, const Machine *machine);

/* The same for the sum of two tensors of bytes, where it agrees on every pair. */
void fit_pairs(Graph *graph);

/* Moves reshapes below maps, where they would otherwise keep those out of the kernel above. */
void sink_reshapes(Graph *graph);

/* x, clamped to the range of `rescale` and in its type. */
Node *build_clamped_like(Graph *graph, Node *x, const Node *rescale);

/* Gives a dot another bias. */
void set_dot_bias(Graph *graph, Node *dot, Node *bias);

#endif
