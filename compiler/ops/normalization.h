/* Normalizations of floats. Channels are last. Statistics of half types are taken in f32. */
#ifndef TENON_OPS_NORMALIZATION_H
#define TENON_OPS_NORMALIZATION_H

#include "ir/build.h"

/* y = scale * (x - mean) / sqrt(variance + epsilon) + bias. Both broadcast, and either may be NULL. */
typedef struct Norm {
    Node *scale, *bias;
    double epsilon;
} Norm;

typedef struct Moments {
    Node *mean, *centered, *variance;
} Moments;

/* `axes` has a bit per axis, here and below. The mean and the variance keep those axes, with size 1. */
Moments op_moments(Graph *graph, Node *x, unsigned axes);

/* 1 / sqrt(variance + epsilon) */
Node *op_inverse_deviation(Graph *graph, Node *variance, double epsilon);

/* A norm's last step: scale * x + bias, cast to `element`. */
Node *op_scale_and_shift(Graph *graph, Node *x, Norm norm, Element element);

/* The bits of the axes from `first` to the last. A negative `first` counts from the end. */
unsigned axes_from(Job *job, Shape shape, int64_t first);

/* One multiply and one add, by values that fold if the statistics are constant. A mean that is far
 * from 0, or not constant, is subtracted first. */
Node *op_batch_norm(Graph *graph, Node *x, Node *mean, Node *variance, Norm norm);

Node *op_layer_norm(Graph *graph, Node *x, unsigned axes, Norm norm);
Node *op_rms_norm(Graph *graph, Node *x, unsigned axes, Norm norm);

/* x is [N, spatial..., C]. */
Node *op_instance_norm(Graph *graph, Node *x, Norm norm);
Node *op_group_norm(Graph *graph, Node *x, int64_t groups, Norm norm);

/* x / max(its L1 or L2 norm, least). `power` is 1 or 2. */
Node *op_lp_normalize(Graph *graph, Node *x, unsigned axes, int power, double least);

/* x / (bias + alpha * sum of squares) ^ beta, over the channels from c - before to c + after. */
typedef struct LocalResponse {
    int64_t before, after;
    double bias, alpha, beta;
} LocalResponse;

Node *op_local_response_norm(Graph *graph, Node *x, LocalResponse response);

#endif
