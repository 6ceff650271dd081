/* Keeps what is computed at compile time within the limits. Each function refuses before the work is done. */
#ifndef TENON_IR_FOLDING_LIMITS_H
#define TENON_IR_FOLDING_LIMITS_H

#include "ir/graph.h"

/* A zeroed tensor that the caller fills with values which no file spells out. `what` is for the refusal. */
Tensor *generated_tensor(Job *job, const char *what, Element element, Shape shape);

/* Refuses if generated_tensor() would. */
void check_generated_size(Job *job, const char *what, Element element, Shape shape);

/* For one constant node that is about to be computed. */
void check_folding(const Node *node);

/* Adds a new constant node to its model's totals. */
void count_folding(Graph *model, const Node *node);

#endif
