/* The shape of a dot's register tile, chosen by a model of its cost. */
#ifndef TENON_EMIT_KERNELS_TILE_H
#define TENON_EMIT_KERNELS_TILE_H

#include "emit/kernels/products.h"

/* A matrix product as the tile sees it. */
typedef struct TileProblem {
    int64_t height, width; /* pixels */
    int64_t outputs;       /* channels */
    int64_t taps, steps;   /* the depth: runs of input, and multiply-adds along each */
    int64_t input_bytes;
    int finish_cost;       /* instructions for each finished sum */
    bool weights_straddle; /* they are not packed, and their vectors cross cache lines */
} TileProblem;

typedef struct Tile {
    int rows, columns; /* of pixels */
    int vectors;       /* of output channels */
    bool weights_stay; /* the loop over channels is outside those over pixels */
} Tile;

Tile choose_tile(const Machine *machine, const Products *products, TileProblem problem);

/* Over how many sums to spread the depth, so that a small tile does not wait for its own results. */
int depth_splits(const Machine *machine, const Products *products, int sums, int64_t steps);

/* How far to unroll the loop over the depth, so that its own instructions matter little. */
int steps_per_trip(const Machine *machine, int sums);

#endif
