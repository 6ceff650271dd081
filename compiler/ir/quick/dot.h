/* Dots, summed in f32. */
#ifndef TENON_IR_QUICK_DOT_H
#define TENON_IR_QUICK_DOT_H

#include "ir/graph.h"

typedef struct DotOperands {
    const Tensor *input, *weights;
    const Tensor *bias;   /* may be NULL */
    const Tensor *scales; /* may be NULL; else f32, one for each of as many equal runs of the weights */
} DotOperands;

void quick_dot(Job *scratch, const Node *dot, DotOperands operands, Tensor *result);

/* The tensor's own data if it is f32, and otherwise a converted copy. */
const float *floats_of(Job *job, const Tensor *tensor);

/* The inputs that meet a row of weights in one group, given the pixel's taps from locate_taps(). */
void copy_patch(float *patch, const Node *dot, const float *input, const int64_t *taps, int64_t group);

#endif
