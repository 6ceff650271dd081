/* Tenon runtime: what the microcontrollers share.
 *
 * A tile reads its constants as one stream, through a pointer that each load moves on. The C compiler does
 * not see those loads as reading memory, so a tile begins and ends with TN_BARRIER(). */
#ifndef TENON_STREAM_H
#define TENON_STREAM_H

#include "tenon_scalar.h"

typedef struct tn_pair {
    int32_t first, second;
} tn_pair;

TN_INLINE tn_pair tn_pair_of(int32_t first, int32_t second)
{
    tn_pair pair = {first, second};
    return pair;
}

TN_INLINE int32_t tn_part(tn_pair pair, int part)
{
    return part ? pair.second : pair.first;
}

TN_INLINE int64_t tn_long_of(tn_pair words)
{
    return (int64_t)(((uint64_t)(uint32_t)words.second << 32) | (uint32_t)words.first);
}

/* The step, if one instruction can move a pointer that far; else 0. */
#define TN_NEAR(step, reach) ((step) >= -(reach) && (step) <= (reach) ? (step) : 0)

#ifdef TN_HAS_GNU_C
#define TN_UNROLL _Pragma("GCC unroll 8")

/* These take any address. */

TN_INLINE int32_t tn_load_word(const void *from)
{
    int32_t word;
    __builtin_memcpy(&word, from, 4);
    return word;
}

TN_INLINE void tn_store_word(void *to, int32_t word)
{
    __builtin_memcpy(to, &word, 4);
}
#endif

#endif
