/* Tenon runtime: what NEON has on both 32-bit and 64-bit Arm. tenon_vector.h says what each function does. */
#ifndef TENON_NEON_H
#define TENON_NEON_H

/* Kernels are written in an order that fits the registers. These passes of gcc would change it, and spill. */
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("no-schedule-insns", "no-tree-ter")
#endif

#define TN_LANES 4
#include "tenon_lanes.h"

#include <arm_neon.h>

typedef float tn_any_4_bytes __attribute__((aligned(1), may_alias));
typedef double tn_any_8_bytes __attribute__((aligned(1), may_alias));

TN_INLINE tn_ints tn_load_bytes(const void *from, int size)
{
    tn_ints all = {0};
    if (size == 16) {
#if defined(__arm__) /* where gcc would take 16 bytes of unknown alignment through the stack */
        all = (tn_ints)vld1q_s8(from);
#else
        __builtin_memcpy(&all, from, 16);
#endif
        return all;
    }
#if !defined(__clang__) && defined(__aarch64__)
    /* A short load clears the rest of its register, which gcc would do again. It may be unaligned even under
     * -mstrict-align, of which gcc 12 tells no macro. */
    if (size == 4) {
        __asm__("ldr %s0, %1" : "=w"(all) : "m"(*(const tn_any_4_bytes *)from));
        return all;
    }
    if (size == 8 || size == 12) {
        __asm__("ldr %d0, %1" : "=w"(all) : "m"(*(const tn_any_8_bytes *)from));
        return size == 8 ? all
                         : (tn_ints)vsetq_lane_f32(((const tn_any_4_bytes *)from)[2], (tn_floats)all, 2);
    }
#endif
#if defined(__arm__)
    if (size == 8)
        return (tn_ints)vcombine_s8(vld1_s8(from), vdup_n_s8(0));
#endif
    uint64_t low = tn_load_short(from, size);
    uint64_t high = size > 8 ? tn_load_short((const char *)from + 8, size - 8) : 0;
    return (tn_ints)vcombine_u64(vcreate_u64(low), vcreate_u64(high));
}

TN_INLINE void tn_store_bytes(void *to, tn_ints bytes, int first, int size)
{
    if (size == 16) {
#if defined(__arm__)
        vst1q_s8(to, (int8x16_t)bytes);
#else
        __builtin_memcpy(to, &bytes, 16);
#endif
        return;
    }
#if defined(__arm__)
    if (size == 8 && first % 8 == 0) {
        vst1_s8(to, first ? vget_high_s8((int8x16_t)bytes) : vget_low_s8((int8x16_t)bytes));
        return;
    }
#endif
    int done = 0;
    if (size >= 8 && first % 8 == 0) {
        uint64_t half = ((uint64x2_t)bytes)[first / 8];
        __builtin_memcpy(to, &half, done = 8);
    }
#pragma GCC unroll 4
    for (; done < size; done += 4) {
        int32_t lane = bytes[(first + done) / 4 & 3];
        __builtin_memcpy((char *)to + done, &lane, size - done < 4 ? size - done : 4);
    }
}

/* Up to four bytes, and anything after the fourth. */
TN_INLINE int8x8_t tn_load_four(const void *from, int count)
{
#if defined(__arm__) /* where compilers would go through the integer registers */
    if (count == 4) {
        int8x8_t bytes;
        __asm__("vld1.32 {%P0[]}, %1" : "=w"(bytes) : "Q"(*(const tn_any_4_bytes *)from));
        return bytes;
    }
#endif
    return vget_low_s8((int8x16_t)tn_load_bytes(from, count));
}

TN_INLINE tn_ints tn_load_u8(const uint8_t *from, int count)
{
    uint8x8_t bytes = (uint8x8_t)tn_load_four(from, count);
    return (tn_ints)vmovl_u16(vget_low_u16(vmovl_u8(bytes)));
}

TN_INLINE tn_ints tn_load_i8(const int8_t *from, int count)
{
    return vmovl_s16(vget_low_s16(vmovl_s8(tn_load_four(from, count))));
}

TN_INLINE tn_ints tn_load_u16(const uint16_t *from, int count)
{
    return (tn_ints)vmovl_u16(vget_low_u16((uint16x8_t)tn_load_bytes(from, 2 * count)));
}

TN_INLINE tn_ints tn_load_i16(const int16_t *from, int count)
{
    return vmovl_s16(vget_low_s16((int16x8_t)tn_load_bytes(from, 2 * count)));
}

TN_INLINE tn_floats tn_fma(tn_floats a, tn_floats b, tn_floats c)
{
    return vfmaq_f32(c, a, b);
}

TN_INLINE tn_ints tn_min(tn_ints a, tn_ints b)
{
    return vminq_s32(a, b);
}

TN_INLINE tn_ints tn_max(tn_ints a, tn_ints b)
{
    return vmaxq_s32(a, b);
}

TN_INLINE tn_ints tn_q31_product(tn_ints a, tn_ints b)
{
    return vqrdmulhq_s32(a, b);
}

/* The instruction rounds ties up. Taking one off first turns them down, and changes nothing else. */
#define TN_HAS_SHIFT_NEAREST
TN_INLINE tn_ints tn_shift_nearest_lanes(tn_ints x, tn_ints shift, tn_ints ties_go_up)
{
    tn_ints nudge = (ties_go_up - 1) & (shift > 0);
    return vrshlq_s32(vqaddq_s32(x, nudge), -shift);
}

TN_INLINE tn_ints tn_shift_half_up_lanes(tn_ints x, tn_ints shift)
{
    return vrshlq_s32(x, tn_sub(tn_ints_of(0), shift));
}

TN_INLINE tn_ints tn_shift_half_away_lanes(tn_ints x, tn_ints shift)
{
    return tn_shift_half_up_lanes(vsraq_n_s32(x, x, 31), shift);
}

TN_INLINE tn_ints tn_load_i8_as_words(const int8_t *from)
{
    return (tn_ints)vmovl_s8(vld1_s8(from));
}

/* Once a header has the functions that narrow two vectors into one. */
#define TN_DEFINE_PACK(name, to_words, to_bytes)                       \
    TN_INLINE tn_ints name(tn_ints a, tn_ints b, tn_ints c, tn_ints d) \
    {                                                                  \
        return to_bytes(to_words(a, b), to_words(c, d));               \
    }
#define TN_DEFINE_PACKS                                          \
    TN_DEFINE_PACK(tn_pack_u8, tn_pack_words, tn_words_to_u8)    \
    TN_DEFINE_PACK(tn_pack_i8, tn_pack_words, tn_words_to_i8)    \
    TN_DEFINE_PACK(tn_pack_low_u8, tn_low_words, tn_words_to_u8) \
    TN_DEFINE_PACK(tn_pack_low_i8, tn_low_words, tn_words_to_i8)

typedef int16x8_t tn_words;

TN_INLINE tn_words tn_low_products(tn_ints x, tn_ints weights)
{
    return vmull_s8(vget_low_s8((int8x16_t)x), vget_low_s8((int8x16_t)weights));
}

#endif
