/* Tenon runtime: what the microcontrollers without vectors share. */
#ifndef TENON_WORD_TILES_H
#define TENON_WORD_TILES_H

#include "tenon_stream.h"

/* Each byte holds several weights of `bits` bits. This gives low + step * the one at `position`. */
TN_INLINE int32_t tn_unpack_word(int32_t packed, int bits, int position, int low, int step)
{
    uint32_t fields = (uint32_t)packed >> position & 0x01010101U * ((1U << bits) - 1);
    return (int32_t)((fields * (uint32_t)step + 0x01010101U * (uint32_t)(128 + low)) ^ 0x80808080U);
}

/* The same weight, if it is signed, at the top of its byte. */
TN_INLINE int32_t tn_tops_of_bytes(int32_t packed, int bits, int position)
{
    return (int32_t)((uint32_t)packed << (8 - bits - position) & 0x01010101U * (0xFF00U >> bits & 0xFFU));
}

/* These wrap. */

TN_INLINE int32_t tn_offset(int32_t x, int32_t offset)
{
    return (int32_t)((uint32_t)x + (uint32_t)offset);
}

TN_INLINE int32_t tn_raise(int32_t x, int bits)
{
    return (int32_t)((uint32_t)x << bits);
}

/* One sum of a packed pair, times 256 or as it is. */

TN_INLINE int32_t tn_raised_sum(tn_pair sums, int part)
{
    return part ? (int32_t)((uint32_t)sums.second - (uint32_t)sums.first) : tn_raise(sums.first, 8);
}

TN_INLINE int32_t tn_packed_sum(tn_pair sums, int part)
{
    return part ? tn_raised_sum(sums, 1) >> 8 : sums.first;
}

/* Two sums of 64 bits, each as its low word and its high one. */
typedef struct tn_long_pair {
    tn_pair first, second;
} tn_long_pair;

TN_INLINE int64_t tn_long_part(tn_long_pair sums, int part)
{
    return tn_long_of(part ? sums.second : sums.first);
}

/* For a function that takes four pairs of sums in memory. */
#define TN_ADD_RUN(function, a, b, c, d, x, weights, count)                     \
    do {                                                                        \
        tn_pair tn_sums[] = {a, b, c, d};                                       \
        function(tn_sums, x, weights, count);                                   \
        (a) = tn_sums[0], (b) = tn_sums[1], (c) = tn_sums[2], (d) = tn_sums[3]; \
    } while (0)

#if defined(TN_HAS_GNU_C) && !defined(__thumb2__)
/* Words would have to be aligned. The size is a small constant. */
TN_INLINE void tn_copy(void *to, const void *from, tn_index size)
{
    TN_UNROLL
    for (tn_index at = 0; at < size; at++) {
        char byte = ((const char *)from)[at];
        __asm__("" : "+r"(byte)); /* or the loop would become a call */
        ((char *)to)[at] = byte;
    }
}
#elif defined(TN_HAS_GNU_C)
/* These go by words, since the C library's small builds go by bytes. The size is a constant. */

TN_INLINE void tn_copy(void *to, const void *from, tn_index size)
{
    char *target = to;
    const char *source = from;
    TN_LOOP
    for (const char *end = source + size / 32 * 32; source != end; source += 32, target += 32) {
        TN_UNROLL
        for (int at = 0; at < 32; at += 4)
            tn_store_word(target + at, tn_load_word(source + at));
        TN_BARRIER(); /* or the loop would become a call */
    }
    TN_UNROLL
    for (int at = 0; at < (size & 28); at += 4)
        tn_store_word(target + at, tn_load_word(source + at));
    TN_UNROLL
    for (int at = size & 28; at < (size & 31); at++)
        target[at] = source[at];
}

TN_INLINE void tn_fill(void *to, int32_t four_bytes, tn_index size)
{
    char *target = to;
    __asm__("" : "+r"(four_bytes)); /* or the stores would become a call */
    TN_LOOP
    for (const char *end = target + size / 32 * 32; target != end; target += 32) {
        TN_UNROLL
        for (int at = 0; at < 32; at += 4)
            tn_store_word(target + at, four_bytes);
    }
    TN_UNROLL
    for (int at = 0; at < (size & 28); at += 4)
        tn_store_word(target + at, four_bytes);
    TN_UNROLL
    for (int at = size & 28; at < (size & 31); at++)
        target[at] = (char)(four_bytes >> at % 4 * 8);
}
#endif

#endif
