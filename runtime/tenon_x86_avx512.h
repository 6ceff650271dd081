/* Tenon runtime: AVX-512 with VNNI. tenon_vector.h says what each function does. */
#ifndef TENON_X86_AVX512_H
#define TENON_X86_AVX512_H

#if !defined(TENON_X86_H) && (!defined(__AVX512F__) || !defined(__AVX512BW__) || !defined(__AVX512DQ__) || \
                              !defined(__AVX512VL__) || !defined(__AVX512VNNI__))
#error "this model was compiled for x86-avx512: build it with -march=cascadelake, or choose another --target"
#endif

#define TN_LANES 16
#include "tenon_lanes.h"

#include <immintrin.h>

TN_INLINE __m512i tn_load_raw(const void *from, int size)
{
    if (size == 64)
        return _mm512_loadu_si512(from);
    if (size == 32)
        return _mm512_zextsi256_si512(_mm256_loadu_si256(from));
    if (size == 16)
        return _mm512_zextsi128_si512(_mm_loadu_si128(from));
    if (size < 16)
        return _mm512_zextsi128_si512(_mm_maskz_loadu_epi8((__mmask16)((1U << size) - 1), from));
    return _mm512_maskz_loadu_epi8((UINT64_C(1) << size) - 1, from);
}

TN_INLINE tn_ints tn_load_bytes(const void *from, int size)
{
    return (tn_ints)tn_load_raw(from, size);
}

TN_INLINE void tn_store_bytes(void *to, tn_ints bytes, int first, int size)
{
    __m512i all = (__m512i)bytes;
    __m256i half = first < 32 ? _mm512_castsi512_si256(all) : _mm512_extracti64x4_epi64(all, 1);
    __m128i quarter = first < 16   ? _mm512_castsi512_si128(all)
                      : first < 32 ? _mm512_extracti32x4_epi32(all, 1)
                      : first < 48 ? _mm512_extracti32x4_epi32(all, 2)
                                   : _mm512_extracti32x4_epi32(all, 3);
    if (size == 64)
        _mm512_storeu_si512(to, all);
    else if (size == 32 && first % 32 == 0)
        _mm256_storeu_si256(to, half);
    else if (size == 16)
        _mm_storeu_si128(to, quarter);
    else if (size == 8)
        _mm_storel_epi64(to, quarter);
    else if (size < 16)
        _mm_mask_storeu_epi8(to, (__mmask16)((1U << size) - 1), quarter);
    else
        _mm512_mask_storeu_epi8((void *)((uintptr_t)to - (uintptr_t)first),
                                ((UINT64_C(1) << size) - 1) << first, all);
}

TN_INLINE tn_ints tn_load_u8(const uint8_t *from, int count)
{
    return (tn_ints)_mm512_cvtepu8_epi32(_mm512_castsi512_si128(tn_load_raw(from, count)));
}

TN_INLINE tn_ints tn_load_i8(const int8_t *from, int count)
{
    return (tn_ints)_mm512_cvtepi8_epi32(_mm512_castsi512_si128(tn_load_raw(from, count)));
}

TN_INLINE tn_ints tn_load_u16(const uint16_t *from, int count)
{
    return (tn_ints)_mm512_cvtepu16_epi32(_mm512_castsi512_si256(tn_load_raw(from, 2 * count)));
}

TN_INLINE tn_ints tn_load_i16(const int16_t *from, int count)
{
    return (tn_ints)_mm512_cvtepi16_epi32(_mm512_castsi512_si256(tn_load_raw(from, 2 * count)));
}

TN_INLINE tn_floats tn_load_f16(const uint16_t *from, int count)
{
    return _mm512_cvtph_ps(_mm512_castsi512_si256(tn_load_raw(from, 2 * count)));
}

TN_INLINE void tn_store_f16(uint16_t *to, tn_floats x, int count)
{
    tn_store_bytes(to, (tn_ints)_mm512_castsi256_si512(_mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT)), 0,
                   2 * count);
}

TN_INLINE void tn_store_words(void *to, tn_ints x, int count)
{
    tn_store_bytes(to, (tn_ints)_mm512_castsi256_si512(_mm512_cvtepi32_epi16((__m512i)x)), 0, 2 * count);
}

/* Swaps which quarter a group of four bytes is in with its place in that quarter. */
TN_INLINE __m512i tn_transpose_quarters(__m512i x)
{
    return _mm512_permutexvar_epi32((__m512i)(tn_ints){0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15},
                                    x);
}

TN_INLINE tn_ints tn_pack_u8(tn_ints a, tn_ints b, tn_ints c, tn_ints d)
{
    return (tn_ints)tn_transpose_quarters(_mm512_packus_epi16(_mm512_packs_epi32((__m512i)a, (__m512i)b),
                                                              _mm512_packs_epi32((__m512i)c, (__m512i)d)));
}

TN_INLINE tn_ints tn_pack_i8(tn_ints a, tn_ints b, tn_ints c, tn_ints d)
{
    return (tn_ints)tn_transpose_quarters(_mm512_packs_epi16(_mm512_packs_epi32((__m512i)a, (__m512i)b),
                                                             _mm512_packs_epi32((__m512i)c, (__m512i)d)));
}

TN_INLINE tn_ints tn_pack_i16(tn_ints a, tn_ints b, int low, int high)
{
    __m512i words = _mm512_packs_epi32((__m512i)a, (__m512i)b);
    if (low > INT16_MIN)
        words = _mm512_max_epi16(words, _mm512_set1_epi16((int16_t)low));
    if (high < INT16_MAX)
        words = _mm512_min_epi16(words, _mm512_set1_epi16((int16_t)high));
    return (tn_ints)_mm512_permutexvar_epi64(_mm512_set_epi64(7, 5, 3, 1, 6, 4, 2, 0), words);
}

TN_INLINE tn_floats tn_fma(tn_floats a, tn_floats b, tn_floats c)
{
    return _mm512_fmadd_ps(a, b, c);
}

TN_INLINE tn_floats tn_at_least(tn_floats x, tn_floats bound)
{
    return _mm512_max_ps(bound, x);
}

TN_INLINE tn_floats tn_at_most(tn_floats x, tn_floats bound)
{
    return _mm512_min_ps(bound, x);
}

TN_INLINE tn_floats tn_sqrt(tn_floats x)
{
    return _mm512_sqrt_ps(x);
}

TN_INLINE tn_floats tn_round_half_even(tn_floats x)
{
    return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

TN_INLINE tn_floats tn_round_floor(tn_floats x)
{
    return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

TN_INLINE tn_ints tn_min(tn_ints a, tn_ints b)
{
    return (tn_ints)_mm512_min_epi32((__m512i)a, (__m512i)b);
}

TN_INLINE tn_ints tn_max(tn_ints a, tn_ints b)
{
    return (tn_ints)_mm512_max_epi32((__m512i)a, (__m512i)b);
}

TN_INLINE tn_ints tn_high_words(__m512i even, __m512i odd)
{
    return (tn_ints)_mm512_mask_shuffle_epi32(odd, 0x5555, even, _MM_PERM_DDBB);
}

TN_INLINE __m512i tn_odd_products(tn_ints a, tn_ints b)
{
    return _mm512_mul_epi32(_mm512_shuffle_epi32((__m512i)a, _MM_PERM_DDBB),
                            _mm512_shuffle_epi32((__m512i)b, _MM_PERM_DDBB));
}

TN_INLINE tn_ints tn_high_product(tn_ints a, tn_ints b)
{
    return tn_high_words(_mm512_mul_epi32((__m512i)a, (__m512i)b), tn_odd_products(a, b));
}

TN_INLINE tn_ints tn_q31_product(tn_ints a, tn_ints b)
{
    __m512i half = _mm512_set1_epi64(1 << 30);
    __m512i even = _mm512_add_epi64(_mm512_mul_epi32((__m512i)a, (__m512i)b), half);
    __m512i odd = _mm512_add_epi64(tn_odd_products(a, b), half);
    return (tn_ints)_mm512_mask_blend_epi32(0xAAAA, _mm512_srli_epi64(even, 31), _mm512_add_epi64(odd, odd));
}

/* Assembly, because gcc copies the sum of the intrinsic to another register and back. */
TN_INLINE tn_ints tn_dot_bytes(tn_ints sum, tn_ints x, tn_ints weights)
{
    __asm__("vpdpbusd {%2, %1, %0|%0, %1, %2}" : "+v"(sum) : "v"(x), "v"(weights));
    return sum;
}

TN_INLINE tn_ints tn_dot_words(tn_ints sum, tn_ints x, tn_ints weights)
{
    __asm__("vpdpwssd {%2, %1, %0|%0, %1, %2}" : "+v"(sum) : "v"(x), "v"(weights));
    return sum;
}

TN_INLINE tn_ints tn_load_i8_as_words(const int8_t *from)
{
    return (tn_ints)_mm512_cvtepi8_epi16(_mm256_loadu_si256((const void *)from));
}

TN_INLINE void tn_interleave_bytes(int32_t *to, const void *a, const void *b, const void *c, const void *d)
{
    __m512i first = tn_transpose_quarters(_mm512_loadu_si512(a));
    __m512i second = tn_transpose_quarters(_mm512_loadu_si512(b));
    __m512i third = tn_transpose_quarters(_mm512_loadu_si512(c));
    __m512i fourth = tn_transpose_quarters(_mm512_loadu_si512(d));
    __m512i low_ab = _mm512_unpacklo_epi8(first, second);
    __m512i low_cd = _mm512_unpacklo_epi8(third, fourth);
    __m512i high_ab = _mm512_unpackhi_epi8(first, second);
    __m512i high_cd = _mm512_unpackhi_epi8(third, fourth);
    _mm512_storeu_si512(to, _mm512_unpacklo_epi16(low_ab, low_cd));
    _mm512_storeu_si512(to + 16, _mm512_unpackhi_epi16(low_ab, low_cd));
    _mm512_storeu_si512(to + 32, _mm512_unpacklo_epi16(high_ab, high_cd));
    _mm512_storeu_si512(to + 48, _mm512_unpackhi_epi16(high_ab, high_cd));
}

TN_INLINE void tn_interleave_words(int32_t *to, const uint8_t *a, const uint8_t *b)
{
    for (int i = 0; i < 64; i += 16)
        _mm512_storeu_si512(to + i, (__m512i)(tn_load_u8(a + i, 16) | tn_load_u8(b + i, 16) << 16));
}

TN_INLINE tn_ints tn_translate_nibbles(const void *table, tn_ints bytes)
{
    __m512i entries = _mm512_broadcast_i32x4(_mm_loadu_si128(table));
#ifdef __AVX512VBMI__
    return (tn_ints)_mm512_permutexvar_epi8((__m512i)bytes, entries);
#else
    return (tn_ints)_mm512_shuffle_epi8(entries, (__m512i)(bytes & 0x0F0F0F0F));
#endif
}

#define TN_HAS_LOOKUP_BYTES
#ifdef __AVX512VBMI__
TN_INLINE tn_ints tn_translate_bytes(const void *table, tn_ints bytes)
{
    const __m512i *parts = table;
    __m512i x = (__m512i)bytes;
    __m512i low = _mm512_permutex2var_epi8(_mm512_loadu_si512(parts), x, _mm512_loadu_si512(parts + 1));
    __m512i high = _mm512_permutex2var_epi8(_mm512_loadu_si512(parts + 2), x, _mm512_loadu_si512(parts + 3));
    return (tn_ints)_mm512_mask_blend_epi8(_mm512_movepi8_mask(x), low, high);
}

TN_INLINE tn_ints tn_lookup_bytes(const void *table, tn_ints index)
{
    return tn_translate_bytes(table, index) & 0xFF;
}
#else
/* For each word's high byte, the pair of entries that holds its own. */
TN_INLINE __m512i tn_pairs_of_entries(const __m512i *parts, __m512i words)
{
    __m512i pair = _mm512_srli_epi16(words, 9);
    __m512i low = _mm512_permutex2var_epi16(_mm512_loadu_si512(parts), pair, _mm512_loadu_si512(parts + 1));
    __m512i high =
        _mm512_permutex2var_epi16(_mm512_loadu_si512(parts + 2), pair, _mm512_loadu_si512(parts + 3));
    return _mm512_mask_blend_epi16(_mm512_movepi16_mask(words), low, high);
}

TN_INLINE tn_ints tn_translate_bytes(const void *table, tn_ints bytes)
{
    const __mmask64 odd_places = UINT64_C(0xAAAAAAAAAAAAAAAA);
    __m512i x = (__m512i)bytes;
    __m512i for_even = tn_pairs_of_entries(table, _mm512_slli_epi16(x, 8));
    __m512i for_odd = tn_pairs_of_entries(table, x);
    __m512i firsts = _mm512_mask_blend_epi8(odd_places, for_even, _mm512_slli_epi16(for_odd, 8));
    __m512i seconds = _mm512_mask_blend_epi8(odd_places, _mm512_srli_epi16(for_even, 8), for_odd);
    return (tn_ints)_mm512_mask_blend_epi8(_mm512_test_epi8_mask(x, _mm512_set1_epi8(1)), firsts, seconds);
}

TN_INLINE tn_ints tn_lookup_bytes(const void *table, tn_ints index)
{
    const __m512i *parts = table;
    __m512i four = (__m512i)(index >> 2); /* the table as 64 lanes of four entries */
    __m512i low = _mm512_permutex2var_epi32(_mm512_loadu_si512(parts), four, _mm512_loadu_si512(parts + 1));
    __m512i high =
        _mm512_permutex2var_epi32(_mm512_loadu_si512(parts + 2), four, _mm512_loadu_si512(parts + 3));
    tn_ints entries =
        (tn_ints)_mm512_mask_blend_epi32(_mm512_test_epi32_mask(four, _mm512_set1_epi32(32)), low, high);
    return entries >> ((index & 3) << 3) & 0xFF;
}
#endif

#include "tenon_vector.h"

#endif
