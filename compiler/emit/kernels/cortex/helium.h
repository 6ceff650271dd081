/* What the Helium kernels share. They end in vectors of four sums: of a block's even channels, then of its
 * odd ones, since narrowing interleaves two vectors. */
#ifndef TENON_EMIT_KERNELS_CORTEX_HELIUM_H
#define TENON_EMIT_KERNELS_CORTEX_HELIUM_H

#include "emit/kernels/cortex/tiles.h"

enum { LANES = 4, VECTOR_BYTES = 16, MOST_PIXELS = 2, WIDE_BLOCK = 8 };

/* The multipliers and shifts of one vector, whose channels are `spacing` apart. */
void pack_scalings(Tiles *tiles, int64_t first, int spacing);

/* Rescales each of `count` vectors of the same channels, in place. */
void write_rescaling(Kernel *tile, const SumRescale *rescale, bool is_in_stream, const char **vectors,
                     int count);

/* Adds the zero point, clamps, and stores through y0 or y1. `odd` is NULL in a block of four. */
void write_codes(Kernel *tile, const SumRescale *rescale, int pixel, const char *even, const char *odd);

/* Adds to x0 or x1. */
void move_input(Kernel *tile, int pixel, int64_t step);

Kernel *start_helium_tile(const Tiles *tiles);

Kernel *finish_helium_tile(const Tiles *tiles, Kernel *tile);
void call_helium_tile(const Tiles *tiles, const Kernel *tile);

#endif
