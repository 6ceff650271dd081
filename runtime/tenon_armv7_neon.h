/* Tenon runtime: 32-bit Arm with NEON. tenon_vector.h says what each function does, and tenon_arm64_neon.h
 * how bytes are multiplied. */
#ifndef TENON_ARMV7_NEON_H
#define TENON_ARMV7_NEON_H

#if !defined(__arm__) || !defined(__ARM_NEON) || !defined(__ARM_FEATURE_FMA) || defined(__ARM_BIG_ENDIAN)
#error \
    "this model was compiled for armv7-neon: build it with -march=armv7-a -mfpu=neon-vfpv4, or choose another --target"
#endif

#define TN_HAS_COMPARISONS
#include "tenon_neon.h"

/* NEON takes subnormal floats for zero. As integers they keep their order, so a comparison is exact. */

TN_INLINE tn_ints tn_rank(tn_floats x)
{
    tn_ints sign = (tn_ints)x >> 31;
    return (((tn_ints)x & INT32_MAX) ^ sign) - sign;
}

TN_INLINE tn_ints tn_are_numbers(tn_floats a, tn_floats b)
{
    return (((tn_ints)a & INT32_MAX) <= 0x7F800000) & (((tn_ints)b & INT32_MAX) <= 0x7F800000);
}

TN_INLINE tn_ints tn_equal(tn_floats a, tn_floats b)
{
    return (tn_rank(a) == tn_rank(b)) & tn_are_numbers(a, b);
}

TN_INLINE tn_ints tn_less(tn_floats a, tn_floats b)
{
    return (tn_rank(a) < tn_rank(b)) & tn_are_numbers(a, b);
}

TN_INLINE tn_ints tn_less_equal(tn_floats a, tn_floats b)
{
    return (tn_rank(a) <= tn_rank(b)) & tn_are_numbers(a, b);
}

/* Most bounds are constants that are not negative, and those need no ranks. As integers, the negative numbers
 * lie below every NaN. */

TN_INLINE int tn_is_plain_bound(tn_floats bound)
{
    tn_ints bits = (tn_ints)bound;
    int32_t signs = bits[0] | bits[1] | bits[2] | bits[3];
    return __builtin_constant_p(signs) && signs >= 0;
}

TN_INLINE tn_floats tn_at_least(tn_floats x, tn_floats bound)
{
    tn_ints unless_negative = (tn_ints)x & ((tn_ints)x > (int32_t)0xFF800000);
    return tn_is_plain_bound(bound) ? (tn_floats)vmaxq_u32((uint32x4_t)unless_negative, (uint32x4_t)bound)
                                    : tn_choose_floats(tn_less(x, bound), bound, x);
}

TN_INLINE tn_floats tn_at_most(tn_floats x, tn_floats bound)
{
    return tn_is_plain_bound(bound)
               ? tn_choose_floats((tn_ints)x > 0x7F800000, x, (tn_floats)tn_min((tn_ints)x, (tn_ints)bound))
               : tn_choose_floats(tn_less(bound, x), bound, x);
}

TN_INLINE tn_floats tn_to_floats(tn_ints x)
{
    return (tn_floats)vcvtq_f32_s32((int32x4_t)x);
}

TN_INLINE tn_ints tn_to_ints(tn_floats x)
{
    return (tn_ints)vcvtq_s32_f32((float32x4_t)x);
}

/* Assembly, because gcc has these intrinsics only with -mfp16-format. */

TN_INLINE tn_floats tn_load_f16(const uint16_t *from, int count)
{
    tn_floats x;
    __asm__("vcvt.f32.f16 %q0, %P1" : "=w"(x) : "w"(vget_low_s8((int8x16_t)tn_load_bytes(from, 2 * count))));
    return x;
}

TN_INLINE void tn_store_f16(uint16_t *to, tn_floats x, int count)
{
    int8x8_t halves;
    __asm__("vcvt.f16.f32 %P0, %q1" : "=w"(halves) : "w"(x));
    tn_store_bytes(to, (tn_ints)vcombine_s8(halves, halves), 0, 2 * count);
}

TN_INLINE void tn_store_words(void *to, tn_ints x, int count)
{
    int16x4_t words = vmovn_s32((int32x4_t)x);
    tn_store_bytes(to, (tn_ints)vcombine_s16(words, words), 0, 2 * count);
}

/* Assembly, because gcc would narrow into other registers, and then move the halves together. */
#define TN_DEFINE_NARROWING(name, instruction, from, to)                                \
    TN_INLINE to name(from a, from b)                                                   \
    {                                                                                   \
        __asm__(instruction " %e0, %q0\n" instruction " %f0, %q1" : "+&w"(a) : "w"(b)); \
        return (to)a;                                                                   \
    }

TN_DEFINE_NARROWING(tn_pack_words, "vqmovn.s32", tn_ints, int16x8_t)
TN_DEFINE_NARROWING(tn_low_words, "vmovn.i32", tn_ints, int16x8_t)
TN_DEFINE_NARROWING(tn_words_to_u8, "vqmovun.s16", int16x8_t, tn_ints)
TN_DEFINE_NARROWING(tn_words_to_i8, "vqmovn.s16", int16x8_t, tn_ints)
TN_DEFINE_PACKS

TN_INLINE tn_floats tn_sqrt(tn_floats x)
{
    return (tn_floats){__builtin_sqrtf(x[0]), __builtin_sqrtf(x[1]), __builtin_sqrtf(x[2]),
                       __builtin_sqrtf(x[3])};
}

/* The instruction doubles the product, and so saturates for two INT32_MIN. */
TN_INLINE tn_ints tn_high_product(tn_ints a, tn_ints b)
{
    tn_ints doubled = (tn_ints)vqdmulhq_s32((int32x4_t)a, (int32x4_t)b);
    return (doubled >> 1) - ((a == INT32_MIN) & (b == INT32_MIN));
}

TN_INLINE tn_ints tn_dot_words(tn_ints sum, tn_ints x, tn_ints weights)
{
    int32x4_t low = vmlal_s16((int32x4_t)sum, vget_low_s16((int16x8_t)x), vget_low_s16((int16x8_t)weights));
    return (tn_ints)vmlal_s16(low, vget_high_s16((int16x8_t)x), vget_high_s16((int16x8_t)weights));
}

/* Four bytes or two words, as every lane's: in halves. */

TN_INLINE tn_ints tn_repeat_in_halves(const void *from)
{
#if defined(__clang__)
    int16x4x2_t halves = vld2_dup_s16(from);
    return (tn_ints)vcombine_s16(halves.val[0], halves.val[1]);
#else /* whose intrinsic goes through the stack */
    tn_ints repeated;
    __asm__("vld2.16 {%e0[], %f0[]}, %A1" : "=w"(repeated) : "Um"(*(const tn_any_4_bytes *)from));
    return repeated;
#endif
}

TN_INLINE tn_ints tn_in_halves(tn_ints x)
{
    int16x4x2_t halves = vuzp_s16(vget_low_s16((int16x8_t)x), vget_high_s16((int16x8_t)x));
    return (tn_ints)vcombine_s16(halves.val[0], halves.val[1]);
}

TN_INLINE tn_words tn_high_products(tn_ints x, tn_ints weights)
{
    return vmull_s8(vget_high_s8((int8x16_t)x), vget_high_s8((int8x16_t)weights));
}

TN_INLINE tn_words tn_add_high_products(tn_words low, tn_ints x, tn_ints weights)
{
    return vmlal_s8(low, vget_high_s8((int8x16_t)x), vget_high_s8((int8x16_t)weights));
}

TN_INLINE tn_ints tn_add_pairs(tn_ints sum, tn_words pairs)
{
    __asm__ volatile("vpadal.s16 %q0, %q1" : "+w"(sum) : "w"(pairs)); /* volatile, to keep its place */
    return sum;
}

TN_INLINE void tn_interleave_bytes(int32_t *to, const void *a, const void *b, const void *c, const void *d)
{
    for (int at = 0; at < 16; at += 8) {
        int8x8x4_t rows = {{vld1_s8((const int8_t *)a + at), vld1_s8((const int8_t *)b + at),
                            vld1_s8((const int8_t *)c + at), vld1_s8((const int8_t *)d + at)}};
        vst4_s8((int8_t *)(to + at), rows);
    }
}

TN_INLINE void tn_interleave_bytes_in_halves(int32_t *to, const void *a, const void *b, const void *c,
                                             const void *d)
{
    int8x16x2_t first = vzipq_s8(vld1q_s8(a), vld1q_s8(b));
    int8x16x2_t second = vzipq_s8(vld1q_s8(c), vld1q_s8(d));
#pragma GCC unroll 2
    for (int i = 0; i < 2; i++) {
        vst1q_s8((int8_t *)(to + 8 * i), vcombine_s8(vget_low_s8(first.val[i]), vget_low_s8(second.val[i])));
        vst1q_s8((int8_t *)(to + 8 * i + 4),
                 vcombine_s8(vget_high_s8(first.val[i]), vget_high_s8(second.val[i])));
    }
}

#define TN_LACKS_ROUNDING
#include "tenon_generic.h"

#include "tenon_vector.h"

#include "tenon_armv7_tiles.h"

#endif
