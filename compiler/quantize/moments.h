/* The mean and covariance of the inputs that meet one row of a dot's weights. They tell what an error in
 * the weights does to the result. */
#ifndef TENON_QUANTIZE_MOMENTS_H
#define TENON_QUANTIZE_MOMENTS_H

#include "ir/graph.h"

/* Covariance is kept within runs of this many inputs, so memory is linear in the length of a row. */
enum { MAX_SPAN = 320 };

typedef struct Moments {
    const Node *dot;
    int64_t length;     /* of a row */
    int64_t span;       /* input k is paired with those from k - k % span on */
    double *means;      /* [groups, length] */
    double *covariance; /* [groups, length, span] */
    int64_t patch_count;

    /* While gathering. */
    double share; /* of the patches that are used */
    uint64_t random;
    int64_t *taps;
    double *patch;
} Moments;

/* The dot has no batch axes. */
Moments *moments_new(const Node *dot, int64_t sample_count);
void moments_add(Moments *moments, const Tensor *input);
void moments_finish(Moments *moments);

#endif
