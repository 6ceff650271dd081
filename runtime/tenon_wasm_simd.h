/* Tenon runtime: WebAssembly's 128-bit vectors. tenon_vector.h says what each function does. */
#ifndef TENON_WASM_SIMD_H
#define TENON_WASM_SIMD_H

#if !defined(__wasm_simd128__)
#error \
    "this model was compiled for wasm-simd: build it for WebAssembly with -msimd128, or choose another --target"
#endif

#define TN_LANES 4
#include "tenon_lanes.h"

#include <wasm_simd128.h>

TN_INLINE tn_ints tn_load_bytes(const void *from, int size)
{
    if (size == 16)
        return wasm_v128_load(from);
    if (size == 8)
        return wasm_v128_load64_zero(from);
    if (size == 4)
        return wasm_v128_load32_zero(from);
    uint64_t low = tn_load_short(from, size);
    uint64_t high = size > 8 ? tn_load_short((const char *)from + 8, size - 8) : 0;
    return wasm_u64x2_make(low, high);
}

TN_INLINE void tn_store_bytes(void *to, tn_ints bytes, int first, int size)
{
    __builtin_memcpy(to, (const char *)&bytes + first, size);
}

TN_INLINE tn_ints tn_load_u8(const uint8_t *from, int count)
{
    return wasm_u32x4_extend_low_u16x8(wasm_u16x8_extend_low_u8x16(tn_load_bytes(from, count)));
}

TN_INLINE tn_ints tn_load_i8(const int8_t *from, int count)
{
    return wasm_i32x4_extend_low_i16x8(wasm_i16x8_extend_low_i8x16(tn_load_bytes(from, count)));
}

TN_INLINE tn_ints tn_load_u16(const uint16_t *from, int count)
{
    return wasm_u32x4_extend_low_u16x8(tn_load_bytes(from, 2 * count));
}

TN_INLINE tn_ints tn_load_i16(const int16_t *from, int count)
{
    return wasm_i32x4_extend_low_i16x8(tn_load_bytes(from, 2 * count));
}

TN_INLINE void tn_store_words(void *to, tn_ints x, int count)
{
    tn_store_bytes(to, wasm_i16x8_shuffle(x, x, 0, 2, 4, 6, 0, 2, 4, 6), 0, 2 * count);
}

TN_INLINE tn_ints tn_pack_u8(tn_ints a, tn_ints b, tn_ints c, tn_ints d)
{
    return wasm_u8x16_narrow_i16x8(wasm_i16x8_narrow_i32x4(a, b), wasm_i16x8_narrow_i32x4(c, d));
}

TN_INLINE tn_ints tn_pack_i8(tn_ints a, tn_ints b, tn_ints c, tn_ints d)
{
    return wasm_i8x16_narrow_i16x8(wasm_i16x8_narrow_i32x4(a, b), wasm_i16x8_narrow_i32x4(c, d));
}

TN_INLINE tn_ints tn_pack_i16(tn_ints a, tn_ints b, int low, int high)
{
    v128_t words = wasm_i16x8_max(wasm_i16x8_narrow_i32x4(a, b), wasm_i16x8_splat((int16_t)low));
    return wasm_i16x8_min(words, wasm_i16x8_splat((int16_t)high));
}

TN_INLINE tn_floats tn_at_least(tn_floats x, tn_floats bound)
{
    return (tn_floats)wasm_f32x4_pmax((v128_t)x, (v128_t)bound);
}

TN_INLINE tn_floats tn_at_most(tn_floats x, tn_floats bound)
{
    return (tn_floats)wasm_f32x4_pmin((v128_t)x, (v128_t)bound);
}

TN_INLINE tn_floats tn_sqrt(tn_floats x)
{
    return (tn_floats)wasm_f32x4_sqrt((v128_t)x);
}

TN_INLINE tn_floats tn_round_half_even(tn_floats x)
{
    return (tn_floats)wasm_f32x4_nearest((v128_t)x);
}

TN_INLINE tn_floats tn_round_floor(tn_floats x)
{
    return (tn_floats)wasm_f32x4_floor((v128_t)x);
}

TN_INLINE tn_ints tn_min(tn_ints a, tn_ints b)
{
    return wasm_i32x4_min(a, b);
}

TN_INLINE tn_ints tn_max(tn_ints a, tn_ints b)
{
    return wasm_i32x4_max(a, b);
}

TN_INLINE tn_ints tn_high_product(tn_ints a, tn_ints b)
{
    return wasm_i32x4_shuffle(wasm_i64x2_extmul_low_i32x4(a, b), wasm_i64x2_extmul_high_i32x4(a, b), 1, 3, 5,
                              7);
}

TN_INLINE tn_ints tn_q31_product(tn_ints a, tn_ints b)
{
    v128_t half = wasm_i64x2_splat(1 << 30);
    v128_t low = wasm_i64x2_shl(wasm_i64x2_add(wasm_i64x2_extmul_low_i32x4(a, b), half), 1);
    v128_t high = wasm_i64x2_shl(wasm_i64x2_add(wasm_i64x2_extmul_high_i32x4(a, b), half), 1);
    return wasm_i32x4_shuffle(low, high, 1, 3, 5, 7);
}

TN_INLINE tn_ints tn_dot_words(tn_ints sum, tn_ints x, tn_ints weights)
{
    return tn_add(sum, wasm_i32x4_dot_i16x8(x, weights));
}

TN_INLINE tn_ints tn_load_i8_as_words(const int8_t *from)
{
    return wasm_i16x8_load8x8(from);
}

TN_INLINE void tn_store_as_words(int32_t *to, v128_t bytes)
{
    wasm_v128_store(to, wasm_u16x8_extend_low_u8x16(bytes));
    wasm_v128_store(to + 4, wasm_u16x8_extend_high_u8x16(bytes));
}

TN_INLINE void tn_interleave_words(int32_t *to, const uint8_t *a, const uint8_t *b)
{
    v128_t first = wasm_v128_load(a);
    v128_t second = wasm_v128_load(b);
    tn_store_as_words(
        to, wasm_i8x16_shuffle(first, second, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23));
    tn_store_as_words(to + 8, wasm_i8x16_shuffle(first, second, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29,
                                                 14, 30, 15, 31));
}

#define TN_LACKS_HALVES
#define TN_LACKS_FMA
#include "tenon_generic.h"

#include "tenon_vector.h"

#endif
