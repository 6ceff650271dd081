/* The interpreter's primitives at about the speed of generated code, for running many samples. Sums are kept
 * in f32, so results are close to the interpreter's, and the same on every processor. */
#ifndef TENON_IR_QUICK_EVALUATE_H
#define TENON_IR_QUICK_EVALUATE_H

#include "ir/graph.h"

/* Any node that interpret_node() takes. `result` has the node's type, and is none of the operands. */
void quick_evaluate(Job *job, const Node *node, const Tensor *const *operands, Tensor *result);

#endif
