/* Choices that look random, and are the same in every run. */
#ifndef TENON_QUANTIZE_CHANCE_H
#define TENON_QUANTIZE_CHANCE_H

#include <stdint.h>

/* From 0 up to but not 1. The state may start as 0. */
static inline double next_fraction(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (double)(*state >> 32) * 0x1p-32;
}

static inline int64_t next_below(uint64_t *state, int64_t limit)
{
    return (int64_t)(next_fraction(state) * (double)limit);
}

#endif
