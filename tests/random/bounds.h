/* How far each float of a run may be from the interpreter's value in a right implementation. A bound follows
 * from the values that the element depends on and from no others, so a huge neighbour excuses nothing, and a
 * window of zeros has the bound 0. An infinite bound means that any value is right, as after an overflow. */
#ifndef TENON_TESTS_RANDOM_BOUNDS_H
#define TENON_TESTS_RANDOM_BOUNDS_H

#include "ir/graph.h"

typedef struct Bounds {
    Job *job;
    bool is_tame;     /* the inputs are near 1, so loops and states, which are not followed, err little */
    bool may_regroup; /* as passes do, after which a sum of infinities may have other signs */
    const Tensor **values; /* by id, of the model's nodes */
    Tensor **bounds;       /* f64; NULL for what is exact */
} Bounds;

/* Takes each node of the model in order, with its value. */
void follow_node(Bounds *bounds, const Node *node, const Tensor *value);

#endif
