/* What --updatable forbids the compiler to know.
 *
 * Retraining may change any constant of a model but the literals, which are the numbers in the operators' own
 * formulas. It may also change the zero point of a dot, and the range of a rescale or a quantize. Passes and
 * the backend may compute with all of those, but may decide nothing by them. Without --updatable nothing is
 * learned. */
#ifndef TENON_IR_LEARNED_H
#define TENON_IR_LEARNED_H

#include "ir/graph.h"

bool graph_is_updatable(const Graph *graph);

/* Does the work as if nothing were learned, for a proof about the weights at hand. */
void with_nothing_learned(Job *job, void (*work)(void *), void *argument);

/* It is constant, and not made of literals alone. */
bool node_is_learned(const Node *node);

/* Gives it back. For a number that no weight or scale went into. */
Node *as_literal(Node *constant);

/* Whether a tensor that may be learned can be stored as its first element. */
bool is_one_number(const Job *job, const Tensor *tensor);

/* Signed weights or wide codes whose zero points are all 0. Their scheme chose that, so it will stay. */
bool are_symmetric(const Node *weights, const Tensor *zero_points);

bool has_learned_range(const Node *node);
bool has_learned_zero(const Node *node);

#endif
