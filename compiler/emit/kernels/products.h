/* What the dot and depthwise kernels share: one multiply-add in C, and weights in the order that it takes
 * them. */
#ifndef TENON_EMIT_KERNELS_PRODUCTS_H
#define TENON_EMIT_KERNELS_PRODUCTS_H

#include "emit/nest.h"

typedef struct Products {
    Job *job;
    Multiplier multiplier;
    int lanes;
    int per_lane;    /* products that one instruction sums in a lane */
    Element sum;     /* what they are summed in */
    Element weights; /* as stored */
    /* Low-bit weights: each stored byte holds `per_load` of them, each low + step * its bits. */
    int per_load, low, step;
    bool in_halves;      /* see Machine */
    bool pairs_may_wrap; /* in the 16 bits where the halves' byte products would meet */
} Products;

/* `reuse` is how many products each weight takes part in. */
Products choose_products(const Kernel *kernel, int64_t reuse, bool may_pack_bits);

/* For float weights that will be loaded as these codes, of at most 8 bits. */
void store_as_codes(Products *products, const Tensor *codes);

/* Of sums, and of their operands. */
const char *sum_type(const Products *products);

/* Whether a dot takes its input from one lane of a vector. */
bool multiplies_by_lane(const Machine *machine, const Products *products);

/* Whether it takes its input as a scalar, with no vector of copies. */
bool multiplies_by_scalar(const Machine *machine, const Products *products);

/* Whether a multiply-add is three instructions, each of which waits for the one before. */
bool multiplies_in_stages(const Products *products);

enum { EVERY_LANE = -1, NO_LANES = -2, STAGED_TOGETHER = 4 };

typedef struct MultiplyAdd {
    const char *sum, *x, *weight;
    int lane; /* of x */
} MultiplyAdd;

/* Those in stages are held back and written several at a time, so that a core that runs in order need not
 * wait. */
typedef struct MultiplyAdds {
    Kernel *kernel;
    const Products *products;
    MultiplyAdd held[STAGED_TOGETHER];
    int count;
    bool skips_gaps; /* see Dot */
} MultiplyAdds;

void write_multiply_add(MultiplyAdds *all, MultiplyAdd next);
void finish_multiply_adds(MultiplyAdds *all);

/* The sum as a value of the dot's type. */
const char *finished_sum(const Products *products, const char *sum);

/* The bias at a shift, or zero. */
const char *first_sum(const Products *products, Nest *nest, const Access *bias, const Shift *shift,
                      int count);

/* From the packed weights at name[index]; `part` picks among those that share their bytes. */
const char *load_weights(const Products *products, const char *name, const char *index, int part);
void pack_weight(const Products *products, Tensor *packed, int64_t index, int part, Scalar weight);

/* Adds the dot's input to a nest over its result. It follows the first tap. */
Access *access_window_input(Nest *nest, const Geometry *geometry, Place input);

typedef struct Stride {
    int64_t size, stride;
} Stride;

/* The axes along which a window has several taps, with their strides in `input`. Returns how many. */
int find_tap_axes(const Geometry *geometry, Place input, Stride axes[MAX_SPATIAL_RANK]);

/* Adds the bias, or returns NULL. */
Access *access_bias(Nest *nest);

#endif
