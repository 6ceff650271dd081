/* Convolutions and matrix products. A tile of sums, some pixels by some vectors of output channels, stays in
 * registers while the depth goes by: each step repeats a pixel's input across a vector, and multiplies. */
#ifndef TENON_EMIT_KERNELS_DOT_H
#define TENON_EMIT_KERNELS_DOT_H

#include "emit/formula.h"
#include "emit/kernels/scaled_weights.h"
#include "emit/kernels/tile.h"

typedef struct DepthAxis {
    int64_t size, input_stride, weight_stride;
} DepthAxis;

typedef struct DotKernel {
    Kernel *kernel;
    Nest *nest; /* batches and groups, then pixels, rows and columns last among them, then channels */
    BoundFormula *after;
    Access *input, *weights, *bias;
    const Tensor *known_weights;
    Products products;
    Tile tile;
    int first_pixel_axis, channel_axis;
    DepthAxis depth[MAX_SPATIAL_RANK + 1]; /* taps, then one run */
    int run_axis;
    int64_t taps, steps, loads; /* the last two along one run */

    /* Each channel stands for one of `true_outputs` of one of several pixels, whose runs are `pixel_stride`
     * apart. */
    int64_t true_outputs, true_run, pixel_stride;
    bool has_gaps; /* as a Dot's, which joined pixels leave too */

    Access *factors;       /* the scales and zeros of weights that are stored as codes; else NULL */
    int64_t factor_stride; /* from one tap's to the next */
    int64_t prefetch_step; /* bytes of the next block's weights to ask for at each step of the depth */
} DotKernel;

/* Finds the axes of the nest and of the depth. `scaled` is NULL unless the weights stay codes. */
void arrange_dot(DotKernel *d, Place weights, const ScaledWeights *scaled);

/* Whether its sums are carried, as long_sums.h describes. */
bool has_long_sums(const DotKernel *d);

/* In the order of use: by block of channels, tap, load, vector, lane. */
void pack_dot_weights(DotKernel *d);

/* One tile, from its first sums to its stores, where the nest's open loops say. */
void write_dot_tile(const DotKernel *d, int64_t channels);

#endif
