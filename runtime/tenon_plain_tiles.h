/* Tenon runtime: the functions of cortex-m0, cortex-m3, cortex-m4 and rv32 in ISO C, for compilers that lack
 * GNU's inline assembly. The targets' own headers say what each does. */
#ifndef TENON_PLAIN_TILES_H
#define TENON_PLAIN_TILES_H

#include "tenon_word_tiles.h"

#define TN_FORGET(pointer) ((void)0)
#define TN_SETTLE(sum) ((void)0)

/* Moves the pointer on, and gives where it was. */
#define TN_PASS(pointer, step) (((pointer) += (step)) - (step))

TN_INLINE int32_t tn_load_half(const void *from)
{
    const uint8_t *bytes = (const uint8_t *)from;
    return (int16_t)(bytes[0] | (bytes[1] << 8));
}

TN_INLINE int32_t tn_halves(int32_t low, int32_t high)
{
    return (int32_t)((uint16_t)low | ((uint32_t)high << 16));
}

TN_INLINE int32_t tn_load_word(const void *from)
{
    return tn_halves(tn_load_half(from), tn_load_half((const uint8_t *)from + 2));
}

TN_INLINE tn_pair tn_load_words(const void *from, int count)
{
    return tn_pair_of(tn_load_word(from), count > 1 ? tn_load_word((const uint8_t *)from + 4) : 0);
}

/* The bytes of the pair repeat. */
TN_INLINE void tn_store_pair(void *to, tn_pair words, tn_index size)
{
    for (tn_index at = 0; at < size; at++) {
        ((uint8_t *)to)[at] = (uint8_t)((uint32_t)tn_part(words, (int)(at & 4)) >> ((at % 4) * 8));
    }
}

TN_INLINE void tn_copy(void *to, const void *from, tn_index size)
{
    for (tn_index at = 0; at < size; at++) {
        ((uint8_t *)to)[at] = ((const uint8_t *)from)[at];
    }
}

#define tn_fill(to, word, size) tn_store_pair(to, tn_pair_of(word, word), size)
#define tn_put_word(pointer, word, step) tn_store_pair(TN_PASS(pointer, step), tn_pair_of(word, 0), 4)
#define tn_put_pair(pointer, first, second, step) \
    tn_store_pair(TN_PASS(pointer, step), tn_pair_of(first, second), 8)
#define tn_next_byte(pointer, step) (*(const int8_t *)TN_PASS(pointer, step))
#define tn_next_input(pointer, step) (*(const uint8_t *)TN_PASS(pointer, step))
#define tn_next_half(pointer, step) tn_load_half(TN_PASS(pointer, step))
#define tn_next_loose_word(pointer, step) tn_load_word(TN_PASS(pointer, step))
#define tn_next_words(pointer, count, step) tn_load_words(TN_PASS(pointer, step), count)

#define tn_even_bytes(word) tn_widen_pair(word, 0)
#define tn_odd_bytes(word) tn_widen_pair(word, 1)

TN_INLINE int32_t tn_widen_pair(int32_t word, int part)
{
    return tn_halves((int8_t)(word >> (8 * part)), (int8_t)(word >> ((8 * part) + 16)));
}

#define tn_add_product(sum, x, weight) tn_offset(sum, (x) * (weight))
#define tn_start_taps tn_add_taps
#define tn_start_packed tn_add_packed
#define tn_start_split tn_add_split

TN_INLINE int32_t tn_add_taps(int32_t sum, int32_t x, int32_t weights, int which)
{
    const int32_t first = tn_add_product(sum, (int16_t)x, which == 2 ? weights >> 16 : (int16_t)weights);
    return which ? first : tn_add_product(first, x >> 16, weights >> 16);
}

TN_INLINE tn_pair tn_add_packed(tn_pair sums, int32_t x, int32_t weights)
{
    return tn_pair_of(tn_add_taps(sums.first, x, tn_even_bytes(weights), 0),
                      tn_add_taps(sums.second, x, weights, 0));
}

TN_INLINE tn_pair tn_add_split(tn_pair sums, int32_t x, int32_t weights)
{
    return tn_pair_of(tn_add_taps(sums.first, x, tn_even_bytes(weights), 0),
                      tn_add_taps(sums.second, x, tn_odd_bytes(weights), 0));
}

TN_INLINE tn_pair tn_tops_of_halves(int32_t packed, int bits, int position)
{
    const uint32_t tops = (uint32_t)tn_tops_of_bytes(packed, bits, position);
    return tn_pair_of((int32_t)((tops << 8) & 0xFF00FF00U), (int32_t)(tops & 0xFF00FF00U));
}

TN_INLINE tn_pair tn_add_each(tn_pair sums, int32_t x, tn_pair weights)
{
    return tn_pair_of(tn_add_taps(sums.first, x, weights.first, 0),
                      tn_add_taps(sums.second, x, weights.second, 0));
}

TN_INLINE tn_long_pair tn_load_long_pair(const void *from)
{
    tn_long_pair sums = {tn_load_words(from, 2), tn_load_words((const uint8_t *)from + 8, 2)};
    return sums;
}

#define tn_next_long_pair(pointer, step) tn_load_long_pair(TN_PASS(pointer, step))

TN_INLINE tn_pair tn_offset_long(tn_pair sum, int32_t offset)
{
    const uint64_t total = (uint64_t)tn_long_of(sum) + (uint64_t)(int64_t)offset;
    return tn_pair_of((int32_t)(uint32_t)total, (int32_t)(uint32_t)(total >> 32));
}

TN_INLINE tn_long_pair tn_add_long_split(tn_long_pair sums, int32_t x, int32_t weights)
{
    const tn_pair products = tn_add_split(tn_pair_of(0, 0), x, weights);
    tn_long_pair result = {tn_offset_long(sums.first, products.first),
                           tn_offset_long(sums.second, products.second)};
    return result;
}

#define tn_add_packed_half(sums, x, weights) tn_add_packed(sums, x, (uint16_t)(weights))
#define tn_add_split_half(sums, x, weights) tn_add_split(sums, x, (uint16_t)(weights))

#define TN_DEFINE_RUN(name)                                                                       \
    TN_INLINE void tn_##name##_sums(tn_pair *sums, const void *x, const void *weights, int count) \
    {                                                                                             \
        for (int i = 0; i < 4 * count; i++) {                                                     \
            sums[i % 4] = tn_add_##name##_half(sums[i % 4], ((const uint8_t *)x)[i / 4],          \
                                               tn_load_half((const uint8_t *)weights + 2 * i));   \
        }                                                                                         \
    }

TN_DEFINE_RUN(packed)
TN_DEFINE_RUN(split)

#define tn_scale(sum, multiplier, offset) tn_offset(tn_high_product32(sum, multiplier), offset)
#define tn_shift_down(x, shift) ((x) >> ((shift) & 31))
#define tn_saturate_i8(x, shift) tn_clamp32((x) >> (shift), INT8_MIN, INT8_MAX)
#define tn_saturate_i16(x, shift) tn_clamp32((x) >> (shift), INT16_MIN, INT16_MAX)
#define tn_saturate_u8(x, shift) tn_clamp32((x) >> (shift), 0, UINT8_MAX)

#endif
