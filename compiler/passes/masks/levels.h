/* The few values that a mask can take, and where it takes the low ones. */
#ifndef TENON_PASSES_MASKS_LEVELS_H
#define TENON_PASSES_MASKS_LEVELS_H

#include "ir/graph.h"

enum { MAX_LEVELS = 8 };

typedef struct Levels {
    int count;                 /* 0 if they are unknown, or too many */
    double values[MAX_LEVELS]; /* from the highest down */
} Levels;

/* By node id. A model's input is taken to hold 0 and 1, unless `samples`, which may be NULL, show otherwise.
 */
Levels *find_levels(Graph *graph, const Tensor *const *samples);

/* Bools that broadcast to `node < bound`. They are taken from as early a tensor as possible, so that a mask
 * which starts as integers needs no floats. */
Node *build_is_below(Graph *graph, Node *node, double bound);

/* What `view` would make of `x`, which broadcasts to the shape of the view's operand. */
Node *build_same_view(Graph *graph, const Node *view, Node *x);

#endif
