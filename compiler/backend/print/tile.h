/* One register tile of a dot, a depthwise dot or a pool, while it is written. All that it knows of the
 * processor is its row of the table of instructions. */
#ifndef TENON_BACKEND_PRINT_TILE_H
#define TENON_BACKEND_PRINT_TILE_H

#include "backend/print/kernels.h"

enum { MOST_HELD_PRODUCTS = 4, MOST_TILE_VECTORS = 8 };

typedef struct Operand {
    Code *value;
    int part; /* of it, where the multiply picks one */
} Operand;

/* Loads operands of one kind. A load that has room for the next operand is made to take that too. */
typedef struct Reader {
    const Access *access;
    Load load;
    int64_t size; /* of an operand, in elements */
    const char *stem;
    struct LatestLoad {
        Code *value, *count;
        int64_t offset;
        int block;
    } *latest; /* for each pixel that has loads of its own */
} Reader;

typedef struct Accumulator {
    Code *variable;
    int fresh_in; /* the loops' block in which nothing has been added to it yet */
} Accumulator;

typedef struct Product {
    Accumulator *sum;
    Operand x;
    Code *weight;
} Product;

typedef struct Tile {
    Job *job;
    Loops *loops;
    const Tiling *tiling;
    const Instruction *instruction;
    const FormulaCode *epilogue;
    const FormulaCode *prologue; /* of a step with a total */
    int pixels;
    int64_t channels; /* that it stores */
    Code *ahead;      /* the address that it prefetches next */

    /* Of the pass that is being written. */
    int64_t first_channel;
    int vectors;
    Accumulator *sums; /* by group of m pixels, then vector, then split */
    LongSums long_sums;
    bool skips_gaps;
    Reader input, weights;
    Code *packed[MOST_TILE_VECTORS]; /* the latest load of each vector's weights */
    Product held[MOST_HELD_PRODUCTS];
    int held_count;
} Tile;

/* operands.c */
Reader new_reader(const Tile *tile, const Access *access, Load load, int64_t size, const char *stem);
Operand read_operand(Tile *tile, Reader *reader, int key, const Shift *shift, const Shift *second, int count);
Code *read_word(Tile *tile, Reader *reader, const Shift *shift); /* as a value, whatever its load's parts */
Reader weight_reader(const Tile *tile, const Access *access);
Code *read_weights(Tile *tile, const Shift *shift, int count);
Code *unpack_weights(Tile *tile, Code *packed, int part); /* of a few bits each */
const char *operand_type(const Tile *tile);

/* Asks for so many bytes of weights, at the tiling's prefetch_distance from that address. */
void print_prefetches(const Tile *tile, Code *address, int64_t bytes);
void print_paced_prefetch(const Tile *tile); /* for the next piece of the next block, which moves `ahead` */

/* Where the stream has the part of a vector's block that is so many elements into it, for each of its
 * channels. */
Shift stream_shift(const Tile *tile, const Access *access, int vector, int64_t skipped, int64_t own);

/* tile.c */
void add_product(Tile *tile, Product product);
void finish_products(Tile *tile);

/* dot.c and depthwise.c: they add all of the depth to the tile's sums. */
void print_dot_depth(Tile *tile);
void print_unpacking(Tile *tile);         /* fills the tiling's `unpacked` for the tile's channels */
Code *print_next_block(const Tile *tile); /* declares `ahead`, at the next block of weights */
void print_taps(Tile *tile);

/* block_dot.c: the first leaves the whole products in the slots, and the second is as print_unpacking(). */
void print_block_products(Tile *tile, Slot *slots, int per_pixel);
void print_strip_unpacking(Tile *tile);

/* panel.c: fills the panel for the tile, or for a depthwise row of tiles. */
void print_panel(Loops *loops);

/* requantize.c: the first turns a pass's sums into codes, or nearly, and the second finishes the whole
 * tile's. `slots` has `per_pixel` for each pixel. A slot that has been stored is left with no lanes. */
void scale_sums(Tile *tile, Slot *slots, int per_pixel, int count);
void narrow_sums(Tile *tile, Slot *slots, int per_pixel);

/* The sums of a pixel that make up result `index` of this pass, by one of the instruction's patterns. */
Code *gather_result(const Tile *tile, const char *pattern, int pixel, int index);

#endif
