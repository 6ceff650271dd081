/* Tenon runtime: Cortex-M with the DSP extension (M4, M7, M33).
 *
 * A tile needs nearly every register, and fits only in the order in which it is written. So each step is one
 * volatile instruction, which the C compiler gives registers to but does not move. */
#ifndef TENON_CORTEX_M4_H
#define TENON_CORTEX_M4_H

#if defined(__GNUC__) && (!defined(__ARM_FEATURE_DSP) || !defined(__thumb2__) || defined(__ARM_BIG_ENDIAN))
#error \
    "this model was compiled for cortex-m4: build it with -mthumb -mcpu=cortex-m4, or choose another --target"
#endif

#include "tenon_word_tiles.h"

#ifndef TN_HAS_GNU_C
#include "tenon_plain_tiles.h"
#else
#include "tenon_thumb2.h"

/* These load or store, and then move the pointer on by a constant. The address is a multiple of four. */

/* One word or two. */
#define tn_next_words(pointer, count, step)                                                                 \
    __extension__({                                                                                         \
        int32_t tn_first, tn_second = 0;                                                                    \
        if ((count) == 1)                                                                                   \
            __asm__ volatile("ldr %0, [%1], %2" : "=r"(tn_first), "+r"(pointer) : "n"(TN_NEAR(step, 255))); \
        else                                                                                                \
            __asm__ volatile("ldrd %0, %1, [%2], %3"                                                        \
                             : "=r"(tn_first), "=r"(tn_second), "+r"(pointer)                               \
                             : "n"(TN_NEAR((step) / 4, 255) * 4));                                          \
        (pointer) += (step) - ((count) == 1 ? TN_NEAR(step, 255) : TN_NEAR((step) / 4, 255) * 4);           \
        (tn_pair){tn_first, tn_second};                                                                     \
    })

/* From any address. Device memory and CCR.UNALIGN_TRP forbid that, and -mno-unaligned-access says so. */
#if defined(__ARM_FEATURE_UNALIGNED)
#define tn_next_loose_word(pointer, step)                                     \
    __extension__({                                                           \
        int32_t tn_word;                                                      \
        __asm__ volatile("ldr %0, [%1], %2"                                   \
                         : "=r"(tn_word), "+r"(pointer)                       \
                         : "n"(TN_NEAR(step, 127) * (int)sizeof *(pointer))); \
        (pointer) += (step) - TN_NEAR(step, 127);                             \
        tn_word;                                                              \
    })
#else
#define tn_next_loose_word(pointer, step) tn_load_word(((pointer) += (step)) - (step))
#endif

#define tn_next_long_pair(pointer, step)                                \
    __extension__({                                                     \
        tn_long_pair tn_sums = {.first = tn_next_words(pointer, 2, 8)}; \
        tn_sums.second = tn_next_words(pointer, 2, (step) - 8);         \
        tn_sums;                                                        \
    })

#define tn_put_word(pointer, word, step) \
    __asm__ volatile("str %1, [%0], %2" : "+&r"(pointer) : "r"((int32_t)(word)), "n"(step))
#define tn_put_pair(pointer, first, second, step) \
    __asm__ volatile("strd %1, %2, [%0], %3"      \
                     : "+&r"(pointer)             \
                     : "r"((int32_t)(first)), "r"((int32_t)(second)), "n"(step))

/* Bytes 0 and 2, or 1 and 3, as two signed halves. These are not volatile, so that the pixels of a tile share
 * one. */

TN_INLINE int32_t tn_even_bytes(int32_t word)
{
    __asm__("sxtb16 %0, %1" : "=r"(word) : "r"(word));
    return word;
}

TN_INLINE int32_t tn_odd_bytes(int32_t word)
{
    __asm__("sxtb16 %0, %1, ror #8" : "=r"(word) : "r"(word));
    return word;
}

TN_INLINE int32_t tn_widen_pair(int32_t word, int part)
{
    return part ? tn_odd_bytes(word) : tn_even_bytes(word);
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

/* Those three, by number. */
#define tn_add_taps(sum, x, weights, which)        \
    ((which) == 0   ? tn_add_both(sum, x, weights) \
     : (which) == 1 ? tn_add_low(sum, x, weights)  \
                    : tn_add_high(sum, x, weights))
#define tn_start_taps(sum, x, weights, which)        \
    ((which) == 0   ? tn_start_both(sum, x, weights) \
     : (which) == 1 ? tn_start_low(sum, x, weights)  \
                    : tn_start_high(sum, x, weights))

/* The same for two channels, whose weights are the even and the odd bytes of a word. A half of that word is
 * even + 256 * odd, so multiplying by it as it stands gives the even sum plus 256 times the odd one: a packed
 * pair. */
#define TN_DEFINE_PAIR(name, product, odd_weights)                        \
    TN_INLINE tn_pair tn_##name(tn_pair sums, int32_t x, int32_t weights) \
    {                                                                     \
        sums.second = product(sums.second, x, odd_weights);               \
        sums.first = product(sums.first, x, tn_even_bytes(weights));      \
        return sums;                                                      \
    }

TN_DEFINE_PAIR(add_packed, tn_add_both, weights)
TN_DEFINE_PAIR(start_packed, tn_start_both, weights)
TN_DEFINE_PAIR(add_split, tn_add_both, tn_odd_bytes(weights))
TN_DEFINE_PAIR(start_split, tn_start_both, tn_odd_bytes(weights))

/* As tn_tops_of_bytes, but at the tops of halves: a word for the even bytes, and one for the odd. */
#define tn_tops_of_halves(packed, bits, position)               \
    tn_pair_of(TN_TOPS(packed, bits, 16 - (bits) - (position)), \
               TN_TOPS(packed, bits, 8 - (bits) - (position)))
#define TN_TOPS(packed, bits, shift)                                                                       \
    __extension__({                                                                                        \
        int32_t tn_tops;                                                                                   \
        __asm__ volatile("and %0, %1, %2, lsl %3"                                                          \
                         : "=r"(tn_tops)                                                                   \
                         : "r"(0x00010001U * (0xFFFF0000U >> (bits) & 0xFFFFU)), "r"(packed), "n"(shift)); \
        tn_tops;                                                                                           \
    })

TN_INLINE tn_pair tn_add_each(tn_pair sums, int32_t x, tn_pair weights)
{
    sums.second = tn_add_both(sums.second, x, weights.second);
    sums.first = tn_add_both(sums.first, x, weights.first);
    return sums;
}

TN_INLINE tn_pair tn_add_both_long(tn_pair sum, int32_t x, int32_t weights)
{
    __asm__ volatile("smlald %0, %1, %2, %3" : "+r"(sum.first), "+r"(sum.second) : "r"(x), "r"(weights));
    return sum;
}

TN_INLINE tn_long_pair tn_add_long_split(tn_long_pair sums, int32_t x, int32_t weights)
{
    sums.second = tn_add_both_long(sums.second, x, tn_odd_bytes(weights));
    sums.first = tn_add_both_long(sums.first, x, tn_even_bytes(weights));
    return sums;
}

/* What the float depends on is computed by here. */
#if defined(__ARM_FP)
#define TN_SETTLE(sum) __asm__ volatile("" : : "t"(sum))
#else
#define TN_SETTLE(sum) ((void)0)
#endif

/* offset + the high word of sum * multiplier. */
TN_INLINE int32_t tn_scale(int32_t sum, int32_t multiplier, int32_t offset)
{
    __asm__ volatile("smmla %0, %1, %2, %3" : "=r"(sum) : "r"(sum), "r"(multiplier), "r"(offset));
    return sum;
}
#endif

#endif
