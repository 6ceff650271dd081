/* Slices and ranges that start where the data says, but whose length is fixed. */
#ifndef TENON_OPS_RUNS_H
#define TENON_OPS_RUNS_H

#include "ir/build.h"

/* One element of an integer tensor. */
typedef struct Bound {
    Node *tensor;
    int64_t index;
} Bound;

/* Whether it is the same in every run, though its neighbours may not be. */
bool bound_is_known(Bound bound, int64_t *value);

/* As op_integer_range(), in the type of `start`. NULL unless limit - start is the same in every run. */
Node *op_range_from(Graph *graph, Bound start, Bound limit, int64_t step);

/* As op_slice(). NULL unless both bounds are known, or, outside any body, end - start is. What the slice
 * would then take from outside x is the nearest element of x. */
Node *op_slice_from(Graph *graph, Node *x, int axis, Bound start, Bound end, int64_t step);

#endif
