/* Depthwise convolutions and pools: each lane keeps to its channel.
 *
 * Where an instruction sums several products per lane, a first step interleaves that many rows of input, so
 * that a lane holds one channel's column of taps. Two rows of output then often share one interleaving. */
#ifndef TENON_EMIT_KERNELS_DEPTHWISE_H
#define TENON_EMIT_KERNELS_DEPTHWISE_H

#include "emit/formula.h"
#include "emit/kernels/products.h"

/* One multiply-add of a vector. */
typedef struct Tap {
    int64_t offset;     /* in what the lanes read */
    int row;            /* of the tile */
    int64_t weights[4]; /* for each product of a lane, its tap among the listed ones, or -1 */
} Tap;

typedef struct LaneKernel {
    Kernel *kernel;
    Nest *nest; /* it ends in rows, columns and channels */
    BoundFormula *after;
    Access *input, *source, *weights, *bias; /* `source` is the input, or its interleaved rows */
    Products products;
    bool is_pool;
    int channel_axis;
    Stride axes[MAX_SPATIAL_RANK];
    int axis_count, looped_count; /* the first axes are loops, and the rest are listed in `taps` */
    LIST(Tap) taps;
    int rows, columns, vectors;

    /* Interleaving: `planes` of `span` elements each, from rows that are `row_stride` apart. */
    int64_t planes, span, row_stride, row_count;
    bool interleaves_in_halves;
} LaneKernel;

/* Finds the axes, lists the taps, chooses the tile, and packs the weights. */
void arrange_lanes(LaneKernel *d, const Geometry *geometry);

/* A microcontroller's vector loads reach only a few vectors from their pointer. */
bool has_short_reach(const LaneKernel *d);

/* How many taps there are along that axis and those after it. */
int64_t taps_from(const LaneKernel *d, int first_axis);

/* Where a tap reads, for one column and vector of the tile. */
int64_t source_offset(const LaneKernel *d, const Tap *tap, int64_t column, int64_t vector);

#endif
