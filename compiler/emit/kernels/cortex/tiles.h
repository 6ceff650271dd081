/* What the byte kernels of the Cortex-M targets share.
 *
 * A tile is a few consecutive pixels, with all their channels. Its function takes a block of channels at a
 * time, and reads biases, weights and multipliers as one stream. The layer's function goes through the tiles
 * in order, and gives each its input. Where the tile cannot store the results itself, they pass through a
 * small stage. */
#ifndef TENON_EMIT_KERNELS_CORTEX_TILES_H
#define TENON_EMIT_KERNELS_CORTEX_TILES_H

#include "emit/formula.h"
#include "emit/kernels/products.h"
#include "plan/byte_tiles.h"

enum { MOST_TILE_PIXELS = 8 };

typedef enum Spacing {
    WITHIN_ROWS,  /* the generator covers each row with tiles of its own */
    EVEN_RESULTS, /* a tile's inputs may lie anywhere */
    ANY_SPACING,  /* and so may its results */
} Spacing;

typedef struct Tiles {
    Kernel *kernel;
    Job *job;
    Nest *nest; /* it ends in rows, columns and channels */
    BoundFormula *after;
    Access *input, *stage;
    const SumRescale *rescale; /* what the tile does to its sums; NULL for nothing */
    const Tensor *weights, *bias;
    int64_t rows, columns, outputs;
    int64_t depth; /* weights per output */
    bool saves_flash;

    /* The input of one output: runs, at the positions of the taps. A depthwise dot has taps alone. */
    Stride taps[MAX_SPATIAL_RANK], run;
    int tap_axes;

    /* From settle_tiles(). */
    int pixels;
    Spacing spacing;
    bool crosses_rows;
    int64_t padded_outputs;
    int64_t output_stride; /* from one pixel to the next, where they are evenly spaced */

    /* Addresses, between open_tiles() and close_tiles(). */
    const char *inputs[MOST_TILE_PIXELS], *results[MOST_TILE_PIXELS];

    Text stream;
} Tiles;

/* The rescale that the step begins its formula with, or NULL. */
const SumRescale *step_rescale(const Kernel *kernel);

Tiles *new_tiles(Kernel *kernel, const SumRescale *rescale);

/* Zero past the last output, and for a negative position. */
int32_t weight_at(const Tiles *tiles, int64_t output, int64_t position);
int32_t bias_at(const Tiles *tiles, int64_t output);

int64_t tap_offset(const Tiles *tiles, int64_t tap);

/* Whether the layer's kernel may read `bytes` past the end of its input. It then has that room. */
bool may_overread(const Kernel *kernel, int64_t bytes);

/* Whether tiles of this shape would need the stage, and how many of them there would be. */
bool needs_stage(const Tiles *tiles, int pixels, int64_t block, Spacing spacing);
int64_t count_tiles(const Tiles *tiles, int pixels);

void settle_tiles(Tiles *tiles, int pixels, int64_t block, Spacing spacing);

/* The constants, in the order of their use. */
void put_byte(Tiles *tiles, int32_t value);
void put_word(Tiles *tiles, uint32_t value);

/* A tile's function is written as a kernel's body is. Its stream is `w`, and its results are of
 * result_type(). */
Kernel *start_tile(const Tiles *tiles);
void finish_tile(Kernel *tile, const char *parameters);
void call_tile(const Tiles *tiles, const Kernel *tile, const char *arguments);
const char *result_type(const Tiles *tiles);

/* The loops of the layer's function. The stream must be whole by now, and is passed as `constants`. */
void open_rows(Tiles *tiles);
void open_tiles(Tiles *tiles, int64_t first_column, int64_t end_column, int pixels);
void close_tiles(Tiles *tiles, int pixels);
void close_rows(Tiles *tiles, const char *kind, int64_t block);

/* Declares x0, x1, ... and opens loops over the taps. Returns a run's index from those, and the run's number.
 */
const char *open_taps(Tiles *tiles, const char **number);
void close_taps(Tiles *tiles);

/* The generators. Each returns false, having done nothing, if the layer does not suit it. */
bool emit_dsp_dot(Kernel *kernel);
bool emit_dsp_depthwise(Kernel *kernel);
bool emit_helium_dot(Kernel *kernel);
bool emit_helium_depthwise(Kernel *kernel);

#endif
