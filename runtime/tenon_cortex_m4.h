/* Tenon runtime: Cortex-M with the DSP extension (M4, M7, M33).
 *
 * A tile needs nearly every register, and fits only in the order in which it is written. So each step is one
 * volatile instruction, which the C compiler gives registers to but does not move. */
#ifndef TENON_CORTEX_M4_H
#define TENON_CORTEX_M4_H

#if !defined(__ARM_FEATURE_DSP) || !defined(__thumb2__) || defined(__ARM_BIG_ENDIAN)
#error \
    "this model was compiled for cortex-m4: build it with -mthumb -mcpu=cortex-m4, or choose another --target"
#endif

#include "tenon_thumb.h"

/* These two need an address that is a multiple of four. */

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

/* From any address. Device memory and CCR.UNALIGN_TRP forbid that, and -mno-unaligned-access says so. */
TN_INLINE int32_t tn_next_loose_word(const int8_t **stream)
{
#if defined(__ARM_FEATURE_UNALIGNED)
    return tn_next_word(stream);
#else
    *stream += 4;
    return tn_load_word(*stream - 4);
#endif
}

/* Bytes 0 and 2, or 1 and 3, as two signed halves. */

TN_INLINE int32_t tn_even_bytes(int32_t word)
{
    __asm__ volatile("sxtb16 %0, %1" : "=r"(word) : "r"(word));
    return word;
}

TN_INLINE int32_t tn_odd_bytes(int32_t word)
{
    __asm__ volatile("sxtb16 %0, %1, ror #8" : "=r"(word) : "r"(word));
    return word;
}

TN_INLINE int32_t tn_halves(int32_t low, int32_t high)
{
    __asm__ volatile("pkhbt %0, %0, %1, lsl #16" : "+r"(low) : "r"(high));
    return low;
}

/* tn_add_NAME adds to a sum in its register. tn_start_NAME leaves the first operand for other sums. */
#define TN_DEFINE_PRODUCTS(name, instruction)                                                          \
    TN_INLINE int32_t tn_add_##name(int32_t sum, int32_t x, int32_t weights)                           \
    {                                                                                                  \
        __asm__ volatile(instruction " %0, %1, %2, %0" : "+r"(sum) : "r"(x), "r"(weights));            \
        return sum;                                                                                    \
    }                                                                                                  \
    TN_INLINE int32_t tn_start_##name(int32_t bias, int32_t x, int32_t weights)                        \
    {                                                                                                  \
        int32_t sum;                                                                                   \
        __asm__ volatile(instruction " %0, %1, %2, %3" : "=r"(sum) : "r"(x), "r"(weights), "r"(bias)); \
        return sum;                                                                                    \
    }

TN_DEFINE_PRODUCTS(both, "smlad")  /* half by half, twice */
TN_DEFINE_PRODUCTS(low, "smlabb")  /* x's low half by the low weight */
TN_DEFINE_PRODUCTS(high, "smlabt") /* x's low half by the high weight */

TN_INLINE void tn_put_word(int32_t **to, int32_t word)
{
    __asm__ volatile("str %1, [%0], #4" : "+&r"(*to) : "r"(word));
}

TN_INLINE void tn_put_pair(int32_t **to, int32_t first, int32_t second)
{
    __asm__ volatile("strd %1, %2, [%0], #8" : "+&r"(*to) : "r"(first), "r"(second));
}

/* Keeps the C compiler from giving each offset from this pointer a register of its own. */
#define TN_OPAQUE(pointer) __asm__("" : "+r"(pointer))

/* What the float depends on is computed by here. */
#if defined(__ARM_FP)
#define TN_SETTLE(sum) __asm__ volatile("" : : "t"(sum))
#else
#define TN_SETTLE(sum) ((void)0)
#endif

/* These two wrap. */

TN_INLINE int32_t tn_raise(int32_t x, int bits)
{
    return (int32_t)((uint32_t)x << bits);
}

TN_INLINE int32_t tn_difference(int32_t a, int32_t b)
{
    return (int32_t)((uint32_t)a - (uint32_t)b);
}

/* offset + the high word of sum * multiplier. */
TN_INLINE int32_t tn_scale(int32_t sum, int32_t multiplier, int32_t offset)
{
    __asm__ volatile("smmla %0, %1, %2, %3" : "=r"(sum) : "r"(sum), "r"(multiplier), "r"(offset));
    return sum;
}

/* By the low byte of `shift`. */
TN_INLINE int32_t tn_shift_down(int32_t x, int32_t shift)
{
    __asm__ volatile("asr %0, %1, %2" : "=r"(x) : "r"(x), "r"(shift));
    return x;
}

/* x >> shift, clamped to a byte, for a constant shift of 0 to 31. */
#define TN_SATURATE(instruction, x, shift)                                              \
    __extension__({                                                                     \
        int32_t tn_code = (x);                                                          \
        if (shift)                                                                      \
            __asm__ volatile(instruction " %0, #8, %1, asr %2"                          \
                             : "=r"(tn_code)                                            \
                             : "r"(tn_code), "n"((shift) + !(shift)));                  \
        else                                                                            \
            __asm__ volatile(instruction " %0, #8, %1" : "=r"(tn_code) : "r"(tn_code)); \
        tn_code;                                                                        \
    })
#define tn_saturate_i8(x, shift) TN_SATURATE("ssat", x, shift)
#define tn_saturate_u8(x, shift) TN_SATURATE("usat", x, shift)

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
