/* Tenon runtime: what the Cortex-M targets share.
 *
 * A tile reads its constants as one stream, through a pointer that each load moves on. The C compiler does
 * not see those loads as reading memory, so a tile begins and ends with TN_BARRIER(). */
#ifndef TENON_THUMB_H
#define TENON_THUMB_H

#include "tenon_scalar.h"

#define TN_UNROLL _Pragma("GCC unroll 8")

typedef struct tn_pair {
    int32_t first, second;
} tn_pair;

/* These three need an address that is a multiple of four. */

TN_INLINE int32_t tn_next_word(const int8_t **stream)
{
    int32_t word;
    __asm__ volatile("ldr %0, [%1], #4" : "=r"(word), "+r"(*stream));
    return word;
}

TN_INLINE tn_pair tn_next_pair(const int8_t **stream)
{
    tn_pair pair;
    __asm__ volatile("ldrd %0, %1, [%2], #8" : "=r"(pair.first), "=r"(pair.second), "+r"(*stream));
    return pair;
}

TN_INLINE tn_pair tn_peek_pair(const int8_t *stream)
{
    tn_pair pair;
    __asm__ volatile("ldrd %0, %1, [%2]" : "=&r"(pair.first), "=r"(pair.second) : "r"(stream));
    return pair;
}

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
