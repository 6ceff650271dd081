/* Tenon runtime: what the 64-bit Arm targets share. tenon_vector.h says what each function does. */
#ifndef TENON_ARM64_H
#define TENON_ARM64_H

#include "tenon_neon.h"

TN_INLINE tn_floats tn_load_f16(const uint16_t *from, int count)
{
    return vcvt_f32_f16((float16x4_t)vget_low_s32(tn_load_bytes(from, 2 * count)));
}

TN_INLINE void tn_store_f16(uint16_t *to, tn_floats x, int count)
{
    tn_store_bytes(to, vcombine_s32((int32x2_t)vcvt_f16_f32(x), vdup_n_s32(0)), 0, 2 * count);
}

TN_INLINE void tn_store_words(void *to, tn_ints x, int count)
{
    tn_store_bytes(to, (tn_ints)vuzp1q_s16((int16x8_t)x, (int16x8_t)x), 0, 2 * count);
}

TN_INLINE int16x8_t tn_pack_words(tn_ints a, tn_ints b)
{
    return vqmovn_high_s32(vqmovn_s32(a), b);
}

TN_INLINE int16x8_t tn_low_words(tn_ints a, tn_ints b)
{
    return vuzp1q_s16((int16x8_t)a, (int16x8_t)b);
}

TN_INLINE tn_ints tn_words_to_u8(int16x8_t a, int16x8_t b)
{
    return (tn_ints)vqmovun_high_s16(vqmovun_s16(a), b);
}

TN_INLINE tn_ints tn_words_to_i8(int16x8_t a, int16x8_t b)
{
    return (tn_ints)vqmovn_high_s16(vqmovn_s16(a), b);
}

TN_DEFINE_PACKS

TN_INLINE tn_floats tn_at_least(tn_floats x, tn_floats bound)
{
    return vmaxq_f32(x, bound);
}

TN_INLINE tn_floats tn_at_most(tn_floats x, tn_floats bound)
{
    return vminq_f32(x, bound);
}

TN_INLINE tn_floats tn_sqrt(tn_floats x)
{
    return vsqrtq_f32(x);
}

TN_INLINE tn_floats tn_round_half_even(tn_floats x)
{
    return vrndnq_f32(x);
}

TN_INLINE tn_floats tn_round_floor(tn_floats x)
{
    return vrndmq_f32(x);
}

TN_INLINE tn_ints tn_high_product(tn_ints a, tn_ints b)
{
    return vuzp2q_s32((int32x4_t)vmull_s32(vget_low_s32(a), vget_low_s32(b)),
                      (int32x4_t)vmull_high_s32(a, b));
}

/* An instruction looks in 64 bytes, and leaves alone the lanes whose index is beyond them. */
TN_INLINE tn_ints tn_translate_bytes(const void *table, tn_ints bytes)
{
    const uint8_t *parts = table;
    uint8x16_t index = (uint8x16_t)bytes;
    uint8x16_t entries = vqtbl4q_u8(vld1q_u8_x4(parts), index);
    entries = vqtbx4q_u8(entries, vld1q_u8_x4(parts + 64), index ^ 64);
    entries = vqtbx4q_u8(entries, vld1q_u8_x4(parts + 128), index ^ 128);
    return (tn_ints)vqtbx4q_u8(entries, vld1q_u8_x4(parts + 192), index ^ 192);
}

TN_INLINE tn_ints tn_translate_nibbles(const void *table, tn_ints bytes)
{
    return (tn_ints)vqtbl1q_u8(vld1q_u8(table), (uint8x16_t)bytes & 15);
}

#define TN_HAS_LOOKUP_BYTES
TN_INLINE tn_ints tn_lookup_bytes(const void *table, tn_ints index)
{
    return tn_translate_bytes(table, index) & 0xFF;
}

/* A lane's number must be a literal, even where nothing is optimized. */
#define TN_BY_LANE(lane, step) \
    ((lane) == 0 ? step(0) : (lane) == 1 ? step(1) : (lane) == 2 ? step(2) : step(3))

TN_INLINE tn_floats tn_fma_by_lane(tn_floats sum, tn_floats x, int lane, tn_floats weights)
{
#define TN_STEP(n) vfmaq_laneq_f32(sum, weights, x, n)
    return TN_BY_LANE(lane, TN_STEP);
#undef TN_STEP
}

/* Words come in halves: every lane's first, and then every lane's second. */

TN_INLINE tn_ints tn_dot_words(tn_ints sum, tn_ints x, tn_ints weights)
{
    sum = vmlal_s16(sum, vget_low_s16((int16x8_t)x), vget_low_s16((int16x8_t)weights));
    return vmlal_high_s16(sum, (int16x8_t)x, (int16x8_t)weights);
}

TN_INLINE tn_ints tn_dot_words_by_lane(tn_ints sum, tn_ints x, int lane, tn_ints weights)
{
    int16x8_t words = (int16x8_t)weights;
#define TN_STEP(n)                                                                                \
    vmlal_high_laneq_s16(vmlal_laneq_s16(sum, vget_low_s16(words), (int16x8_t)x, 2 * (n)), words, \
                         (int16x8_t)x, 2 * (n) + 1)
    return TN_BY_LANE(lane, TN_STEP);
#undef TN_STEP
}

/* From lanes that each hold their own two words, or two pairs of bytes. */
TN_INLINE tn_ints tn_in_halves(tn_ints x)
{
    const uint8x16_t order = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
    return (tn_ints)vqtbl1q_u8((uint8x16_t)x, order);
}

/* The words of a and b, in turn. */
TN_INLINE void tn_store_pairs(int32_t *to, int16x8_t a, int16x8_t b)
{
    tn_store_bytes(to, (tn_ints)vzip1q_s16(a, b), 0, 16);
    tn_store_bytes(to + 4, (tn_ints)vzip2q_s16(a, b), 0, 16);
}

TN_INLINE void tn_interleave_words(int32_t *to, const int8_t *a, const int8_t *b)
{
    tn_store_pairs(to, vmovl_s8(vld1_s8(a)), vmovl_s8(vld1_s8(b)));
    tn_store_pairs(to + 8, vmovl_s8(vld1_s8(a + 8)), vmovl_s8(vld1_s8(b + 8)));
}

/* Sixteen pairs of a byte from each. */
TN_INLINE int16x8x2_t tn_pair_bytes(const void *a, const void *b)
{
    int8x16_t first = (int8x16_t)tn_load_bytes(a, 16);
    int8x16_t second = (int8x16_t)tn_load_bytes(b, 16);
    return (int16x8x2_t){{(int16x8_t)vzip1q_s8(first, second), (int16x8_t)vzip2q_s8(first, second)}};
}

TN_INLINE void tn_interleave_bytes(int32_t *to, const void *a, const void *b, const void *c, const void *d)
{
    int16x8x2_t first = tn_pair_bytes(a, b);
    int16x8x2_t second = tn_pair_bytes(c, d);
    tn_store_pairs(to, first.val[0], second.val[0]);
    tn_store_pairs(to + 8, first.val[1], second.val[1]);
}

#include "tenon_vector.h"

#endif
