/* The rescaling of a dot's sums to codes of 8 or 16 bits, in the form that a machine's requantizer takes. */
#ifndef TENON_BACKEND_TARGET_SUM_RESCALE_H
#define TENON_BACKEND_TARGET_SUM_RESCALE_H

#include "backend/target/machine.h"

/* One channel's sum * multiplier / 2^(31 + shift), with ties going up. */
typedef struct Scaling {
    int32_t multiplier; /* not negative */
    int shift;          /* 1 to 31 */
    Interval sums, codes;
} Scaling;

typedef struct SumRescale {
    const Node *node;
    Scaling *channels;
    int64_t channel_count;
    Element element; /* I8, U8, or I16 with no zero point */
    int zero, low, high;
    bool is_uniform;   /* all channels have one multiplier and shift */
    bool rounds_twice; /* first to 31 bits of the shift */
    bool minds_sign;   /* and then ties of negative values go down, where the clamp does not hide it */
} SumRescale;

/* Whether some sum * multiplier / 2^shift is halfway between two integers. The multiplier is not 0. */
bool product_can_tie(Interval sums, int64_t multiplier, int64_t shift);

/* NULL unless the node is the only user of a dot, and gives codes in that way. */
const SumRescale *find_sum_rescale(Job *job, const Node *node);

#endif
