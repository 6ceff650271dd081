/* Tenon runtime: Cortex-M with Helium (M55, M85). tenon_vector.h says what each function does.
 *
 * -mfloat-abi=soft forbids the vector registers. The code then gives the same results, but slowly. */
#ifndef TENON_CORTEX_M55_H
#define TENON_CORTEX_M55_H

#if !(defined(__ARM_ARCH_8M_MAIN__) || defined(__ARM_ARCH_8_1M_MAIN__)) || defined(__ARM_BIG_ENDIAN)
#error \
    "this model was compiled for cortex-m55: build it with -mthumb -mcpu=cortex-m55, or choose another --target"
#endif

#if defined(__ARM_FEATURE_MVE)
#define TN_HAS_COMPARISONS
#endif

#define TN_LANES 4
#include "tenon_lanes.h"
#include "tenon_stream.h"

#define TN_EACH_LANE(count) TN_UNROLL for (int lane = 0; lane < (count); lane++)

typedef uint8_t tn_loose_bytes __attribute__((vector_size(16), aligned(1), may_alias));

#if defined(__ARM_FEATURE_MVE)
#include "tenon_helium.h"
#else
#include "tenon_helium_plain.h"
#endif

#if defined(TN_HAS_COMPARISONS)
#include "tenon_helium_compare.h"
#endif

/* A part of a vector goes in words, and then in bytes. */
TN_INLINE tn_ints tn_load_bytes(const void *from, int size)
{
    if (size == 16)
        return (tn_ints) * (const tn_loose_bytes *)from;
    tn_ints words = {0};
    TN_EACH_LANE (size / 4)
        words[lane] = tn_load_word((const char *)from + 4 * lane);
    tn_bytes bytes = (tn_bytes)words;
    TN_EACH_LANE (size % 4)
        bytes[(size & 12) + lane] = ((const uint8_t *)from)[(size & 12) + lane];
    return (tn_ints)bytes;
}

/* `first` is 0: bytes are narrowed as they are stored, and never packed. */
TN_INLINE void tn_store_bytes(void *to, tn_ints bytes, int first, int size)
{
    (void)first;
    if (size == 16) {
        *(tn_loose_bytes *)to = (tn_bytes)bytes;
        return;
    }
    TN_EACH_LANE (size / 4)
        tn_store_word((char *)to + 4 * lane, bytes[lane]);
    TN_EACH_LANE (size % 4)
        ((uint8_t *)to)[(size & 12) + lane] = ((tn_bytes)bytes)[(size & 12) + lane];
}

#define TN_DEFINE_LOAD(name, type)                                \
    TN_INLINE tn_ints tn_load_##name(const type *from, int count) \
    {                                                             \
        if (count == TN_LANES)                                    \
            return tn_widen_##name(from);                         \
        tn_ints x = {0};                                          \
        TN_EACH_LANE (count)                                      \
            x[lane] = from[lane];                                 \
        return x;                                                 \
    }

TN_DEFINE_LOAD(i8, int8_t)
TN_DEFINE_LOAD(u8, uint8_t)
TN_DEFINE_LOAD(i16, int16_t)
TN_DEFINE_LOAD(u16, uint16_t)

TN_INLINE void tn_store_low_bytes(void *to, tn_ints x, int count)
{
    if (count == TN_LANES)
        tn_narrow_to_bytes(to, x);
    else
        TN_EACH_LANE (count)
            ((uint8_t *)to)[lane] = (uint8_t)x[lane];
}

TN_INLINE void tn_store_i8(int8_t *to, tn_ints x, int count)
{
    tn_store_low_bytes(to, tn_halves_to_i8(tn_narrow_to_low_halves(x)), count);
}

TN_INLINE void tn_store_u8(uint8_t *to, tn_ints x, int count)
{
    tn_store_low_bytes(to, tn_halves_to_u8(tn_narrow_to_low_halves(x)), count);
}

TN_INLINE void tn_store_words(void *to, tn_ints x, int count)
{
    if (count == TN_LANES)
        tn_narrow_to_words(to, x);
    else
        TN_EACH_LANE (count)
            ((uint16_t *)to)[lane] = (uint16_t)x[lane];
}

/* Each byte holds several signed weights of `bits` bits. This leaves the one at `position`, at the byte's
 * top. */
TN_INLINE tn_ints tn_tops_of_lanes(tn_ints packed, int bits, int position)
{
    tn_bytes raised = (tn_bytes)packed << (8 - bits - position);
    return (tn_ints)(position ? raised & (uint8_t)(0xFF00 >> bits) : raised);
}

#define tn_next_long(pointer, step) tn_long_of(tn_next_sums(pointer, step))

/* Eight channels' sums. Products are added in 16-bit lanes, and then flushed to the even and the odd
 * channels'. */
typedef struct tn_wide_sums {
    tn_ints even, odd, partial;
} tn_wide_sums;

#define tn_next_wide_sums(pointer, step)                                \
    __extension__({                                                     \
        tn_wide_sums tn_sums = {.even = tn_next_bytes(pointer, w, 16)}; \
        tn_sums.odd = tn_next_bytes(pointer, w, (step) - 16);           \
        tn_sums;                                                        \
    })

TN_INLINE tn_wide_sums tn_start_partial(tn_wide_sums sums, tn_ints x, tn_ints weights)
{
    sums.partial = tn_multiply_halves(x, weights);
    return sums;
}

TN_INLINE tn_wide_sums tn_add_partial(tn_wide_sums sums, tn_ints x, tn_ints weights)
{
    sums.partial = tn_add_halves(sums.partial, tn_multiply_halves(x, weights));
    return sums;
}

TN_INLINE tn_wide_sums tn_flush_partial(tn_wide_sums sums)
{
    sums.odd = tn_add_scaled(sums.odd, sums.partial, 1 << 15);
    sums.even = tn_add_low_halves(sums.even, sums.partial);
    return sums;
}

/* Products of 16-bit inputs are too large for a partial sum. */
TN_INLINE tn_wide_sums tn_add_wide_products(tn_wide_sums sums, tn_ints x, tn_ints weights)
{
    sums.even = tn_add_lanes(sums.even, tn_even_products(x, weights));
    sums.odd = tn_add_lanes(sums.odd, tn_odd_products(x, weights));
    return sums;
}

TN_INLINE tn_ints tn_wide_sum(tn_wide_sums sums, int part)
{
    return part ? sums.odd : sums.even;
}

/* The first four halves of a vector, or the last four. */
TN_INLINE tn_ints tn_four_halves(tn_ints halves, int part)
{
    union {
        tn_ints vector;
        int16_t halves[8];
    } all = {halves};
    return tn_widen_i16(&all.halves[4 * part]);
}

#include "tenon_vector.h"

#endif
