/* Reading an image between its pixels, at positions known only at run time. */
#ifndef TENON_OPS_SAMPLE_H
#define TENON_OPS_SAMPLE_H

#include "ops/resize.h"

/* What lies beyond the image. */
typedef enum Outside {
    OUTSIDE_ZERO,
    OUTSIDE_BORDER,
    OUTSIDE_MIRROR_EDGES,   /* its reflection in the outer edges of the outer pixels */
    OUTSIDE_MIRROR_CENTERS, /* likewise, in their centres */
} Outside;

/* The nodes broadcast to one shape, that of the samples. */
typedef struct Sampling {
    Node *images;              /* i32: an index into the first axis */
    Node *positions[MAX_RANK]; /* in pixels, for each spatial axis */
    Interpolation interpolation;
    Outside outside;
    bool largest_term; /* take the largest of the weighted pixels, not their sum */
} Sampling;

/* x is [N, spatial..., C], and the result is [samples..., C]. */
Node *op_sample(Graph *graph, Node *x, const Sampling *sampling);

#endif
