/* Which dots a Cortex-M computes with its instructions for bytes, and the rescaling that they end in. */
#ifndef TENON_PLAN_BYTE_TILES_H
#define TENON_PLAN_BYTE_TILES_H

#include "plan/machine.h"

enum { MOST_DEPTHWISE_TILE_TAPS = 64 };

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
    Element bytes; /* I8 or U8 */
    int zero, low, high;
    bool is_uniform;   /* all channels have one multiplier and shift */
    bool rounds_twice; /* first to 31 bits of the shift */
    bool minds_sign;   /* and then ties of negative values go down, where the clamp does not hide it */
} SumRescale;

bool suits_byte_tiles(const Machine *machine, const Node *dot);

/* NULL unless the node is the only user of a dot, and gives bytes in that way. */
const SumRescale *find_sum_rescale(Job *job, const Node *node);

/* Their way is exact and no dearer than any other, so such a rescale is not rewritten. */
bool is_left_to_byte_tiles(const Machine *machine, const Node *rescale);

#endif
