/* Tenon runtime: AVX2 with FMA. tenon_vector.h says what each function does. */
#ifndef TENON_X86_AVX2_H
#define TENON_X86_AVX2_H

#if !defined(TENON_X86_H) && \
    (!defined(__x86_64__) || !defined(__AVX2__) || !defined(__FMA__) || !defined(__F16C__))
#error \
    "this model was compiled for x86-avx2: build it for x86-64 with -march=haswell, or choose another --target"
#endif

#define TN_LANES 8
#include "tenon_lanes.h"

#include <immintrin.h>

/* Up to 16 bytes. Masked moves are slow on some of these processors, so parts go in pieces. */
TN_INLINE __m128i tn_load_half(const void *from, int size)
{
    if (size == 16)
        return _mm_loadu_si128(from);
    int64_t low = tn_load_short(from, size);
    int64_t high = size > 8 ? tn_load_short((const char *)from + 8, size - 8) : 0;
    return size == 8 ? _mm_loadl_epi64(from) : _mm_set_epi64x(high, low);
}

TN_INLINE void tn_store_half(void *to, __m128i bytes, int size)
{
    int64_t rest = size < 8 ? _mm_cvtsi128_si64(bytes) : _mm_extract_epi64(bytes, 1);
    if (size == 16) {
        _mm_storeu_si128(to, bytes);
        return;
    }
    if (size >= 8)
        _mm_storel_epi64(to, bytes);
    __builtin_memcpy((char *)to + (size & 8), &rest, size & 7);
}

TN_INLINE tn_ints tn_load_bytes(const void *from, int size)
{
    if (size == 32)
        return (tn_ints)_mm256_loadu_si256(from);
    if (size <= 16)
        return (tn_ints)_mm256_zextsi128_si256(tn_load_half(from, size));
    return (tn_ints)_mm256_set_m128i(tn_load_half((const char *)from + 16, size - 16), _mm_loadu_si128(from));
}

TN_INLINE void tn_store_bytes(void *to, tn_ints bytes, int first, int size)
{
    __m256i all = (__m256i)bytes;
    if (size == 32) {
        _mm256_storeu_si256(to, all);
        return;
    }
    if (first == 8)
        all = _mm256_permute4x64_epi64(all, 0xF9);
    __m128i low = first < 16 ? _mm256_castsi256_si128(all) : _mm256_extracti128_si256(all, 1);
    tn_store_half(to, first == 24 ? _mm_unpackhi_epi64(low, low) : low, size < 16 ? size : 16);
    if (size > 16)
        tn_store_half((char *)to + 16, _mm256_extracti128_si256(all, 1), size - 16);
}

TN_INLINE tn_ints tn_load_u8(const uint8_t *from, int count)
{
    return (tn_ints)_mm256_cvtepu8_epi32(tn_load_half(from, count));
}

TN_INLINE tn_ints tn_load_i8(const int8_t *from, int count)
{
    return (tn_ints)_mm256_cvtepi8_epi32(tn_load_half(from, count));
}

TN_INLINE tn_ints tn_load_u16(const uint16_t *from, int count)
{
    return (tn_ints)_mm256_cvtepu16_epi32(tn_load_half(from, 2 * count));
}

TN_INLINE tn_ints tn_load_i16(const int16_t *from, int count)
{
    return (tn_ints)_mm256_cvtepi16_epi32(tn_load_half(from, 2 * count));
}

TN_INLINE tn_floats tn_load_f16(const uint16_t *from, int count)
{
    return _mm256_cvtph_ps(tn_load_half(from, 2 * count));
}

TN_INLINE void tn_store_f16(uint16_t *to, tn_floats x, int count)
{
    tn_store_half(to, _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT), 2 * count);
}

TN_INLINE void tn_store_words(void *to, tn_ints x, int count)
{
    __m256i low = (__m256i)(x & 0xFFFF);
    tn_store_half(to, _mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1)),
                  2 * count);
}

TN_INLINE tn_ints tn_order_packed(__m256i bytes)
{
    return (tn_ints)_mm256_permutevar8x32_epi32(bytes, (__m256i)(tn_ints){0, 4, 1, 5, 2, 6, 3, 7});
}

TN_INLINE tn_ints tn_pack_u8(tn_ints a, tn_ints b, tn_ints c, tn_ints d)
{
    return tn_order_packed(_mm256_packus_epi16(_mm256_packs_epi32((__m256i)a, (__m256i)b),
                                               _mm256_packs_epi32((__m256i)c, (__m256i)d)));
}

TN_INLINE tn_ints tn_pack_i8(tn_ints a, tn_ints b, tn_ints c, tn_ints d)
{
    return tn_order_packed(_mm256_packs_epi16(_mm256_packs_epi32((__m256i)a, (__m256i)b),
                                              _mm256_packs_epi32((__m256i)c, (__m256i)d)));
}

TN_INLINE tn_ints tn_pack_i16(tn_ints a, tn_ints b, int low, int high)
{
    __m256i words =
        low ? _mm256_packs_epi32((__m256i)a, (__m256i)b) : _mm256_packus_epi32((__m256i)a, (__m256i)b);
    __m256i highs = _mm256_set1_epi16((int16_t)high);
    if (low && low > INT16_MIN)
        words = _mm256_max_epi16(words, _mm256_set1_epi16((int16_t)low));
    if (!low || high < INT16_MAX)
        words = low ? _mm256_min_epi16(words, highs) : _mm256_min_epu16(words, highs);
    return (tn_ints)_mm256_permute4x64_epi64(words, 0xD8);
}

#define TN_HAS_CODES
TN_INLINE tn_ints tn_codes(tn_floats x, float low, float high)
{
    return (tn_ints)_mm256_cvttps_epi32(
        _mm256_min_ps(_mm256_max_ps(x, _mm256_set1_ps(low)), _mm256_set1_ps(high)));
}

TN_INLINE tn_floats tn_fma(tn_floats a, tn_floats b, tn_floats c)
{
    return _mm256_fmadd_ps(a, b, c);
}

TN_INLINE tn_floats tn_at_least(tn_floats x, tn_floats bound)
{
    return _mm256_max_ps(bound, x);
}

TN_INLINE tn_floats tn_at_most(tn_floats x, tn_floats bound)
{
    return _mm256_min_ps(bound, x);
}

TN_INLINE tn_floats tn_sqrt(tn_floats x)
{
    return _mm256_sqrt_ps(x);
}

TN_INLINE tn_floats tn_round_half_even(tn_floats x)
{
    return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

TN_INLINE tn_floats tn_round_floor(tn_floats x)
{
    return _mm256_round_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

TN_INLINE tn_ints tn_min(tn_ints a, tn_ints b)
{
    return (tn_ints)_mm256_min_epi32((__m256i)a, (__m256i)b);
}

TN_INLINE tn_ints tn_max(tn_ints a, tn_ints b)
{
    return (tn_ints)_mm256_max_epi32((__m256i)a, (__m256i)b);
}

TN_INLINE __m256i tn_odd_products(tn_ints a, tn_ints b)
{
    return _mm256_mul_epi32(_mm256_shuffle_epi32((__m256i)a, 0xF5), _mm256_shuffle_epi32((__m256i)b, 0xF5));
}

TN_INLINE tn_ints tn_high_product(tn_ints a, tn_ints b)
{
    __m256i even = _mm256_shuffle_epi32(_mm256_mul_epi32((__m256i)a, (__m256i)b), 0xF5);
    return (tn_ints)_mm256_blend_epi32(even, tn_odd_products(a, b), 0xAA);
}

TN_INLINE tn_ints tn_q31_product(tn_ints a, tn_ints b)
{
    __m256i half = _mm256_set1_epi64x(1 << 30);
    __m256i even = _mm256_add_epi64(_mm256_mul_epi32((__m256i)a, (__m256i)b), half);
    __m256i odd = _mm256_add_epi64(tn_odd_products(a, b), half);
    return (tn_ints)_mm256_blend_epi32(_mm256_srli_epi64(even, 31), _mm256_add_epi64(odd, odd), 0xAA);
}

/* Else gcc may load this vector again for each multiply, and wait for the loads. */
#define TN_HELD(vector)                 \
    __extension__({                     \
        __auto_type tn_held = (vector); \
        __asm__("" : "+x"(tn_held));    \
        tn_held;                        \
    })

#ifndef TN_VNNI_ENCODING
/* Assembly keeps compilers from regrouping or moving the sums, which costs them registers. */
TN_INLINE tn_ints tn_dot_words(tn_ints sum, tn_ints x, tn_ints weights)
{
    __asm__("vpaddd {%1, %0, %0|%0, %0, %1}"
            : "+x"(sum)
            : "x"(_mm256_madd_epi16((__m256i)x, (__m256i)weights)));
    return sum;
}

/* Saturates if two neighbouring products pass 16 bits. The compiler uses it only where they cannot. */
TN_INLINE tn_ints tn_dot_bytes(tn_ints sum, tn_ints x, tn_ints weights)
{
    return tn_dot_words(sum, (tn_ints)_mm256_maddubs_epi16((__m256i)x, (__m256i)weights),
                        tn_ints_of(0x10001));
}

/* The same for two signed operands. x must not be -128. */
TN_INLINE tn_ints tn_dot_signed_bytes(tn_ints sum, tn_ints x, tn_ints weights)
{
    return tn_dot_bytes(sum, (tn_ints)_mm256_abs_epi8((__m256i)weights),
                        (tn_ints)_mm256_sign_epi8((__m256i)x, (__m256i)weights));
}

/* Each half of a lane sums two of its four products, until tn_add_word_pairs joins the halves. */
TN_INLINE tn_ints tn_dot_bytes_in_words(tn_ints sums, tn_ints x, tn_ints weights)
{
    sums = (tn_ints)_mm256_add_epi16((__m256i)sums, _mm256_maddubs_epi16((__m256i)x, (__m256i)weights));
    __asm__("" : "+x"(sums));
    return sums;
}

TN_INLINE tn_ints tn_repeat_eight_bytes(const void *from)
{
    return (tn_ints)_mm256_set1_epi64x((int64_t)tn_load_short(from, 8));
}

/* The sums of neighbouring lanes: those of a, and then those of b. */
TN_INLINE tn_ints tn_add_lane_pairs(tn_ints a, tn_ints b)
{
    return (tn_ints)_mm256_permute4x64_epi64(_mm256_hadd_epi32((__m256i)a, (__m256i)b), 0xD8);
}

TN_INLINE tn_ints tn_add_word_pairs(tn_ints sums)
{
    return (tn_ints)_mm256_madd_epi16((__m256i)sums, _mm256_set1_epi16(1));
}
#endif

TN_INLINE tn_ints tn_load_i8_as_words(const int8_t *from)
{
    return (tn_ints)_mm256_cvtepi8_epi16(_mm_loadu_si128((const void *)from));
}

TN_INLINE tn_ints tn_widen_bytes(const int8_t *from, int count)
{
    return (tn_ints)_mm256_cvtepi8_epi16(tn_load_half(from, count));
}

TN_INLINE void tn_interleave_words(int32_t *to, const uint8_t *a, const uint8_t *b)
{
    /* Both halves get eight bytes of each row, and a shuffle picks the half's own four. */
    __m256i order = (__m256i)(tn_uints){0x80088000, 0x80098001, 0x800A8002, 0x800B8003,
                                        0x800C8004, 0x800D8005, 0x800E8006, 0x800F8007};
#pragma GCC unroll 4
    for (int i = 0; i < 32; i += 8) {
        __m256i rows = _mm256_blend_epi32(_mm256_set1_epi64x(tn_load_short(a + i, 8)),
                                          _mm256_set1_epi64x(tn_load_short(b + i, 8)), 0xCC);
        _mm256_storeu_si256((void *)(to + i), _mm256_shuffle_epi8(rows, order));
    }
}

/* Groups of four bytes go to the two halves in turn, since unpacking keeps to a half. */
TN_INLINE __m256i tn_load_dealt(const void *from)
{
    return _mm256_permutevar8x32_epi32(_mm256_loadu_si256(from), (__m256i)(tn_ints){0, 2, 4, 6, 1, 3, 5, 7});
}

TN_INLINE void tn_interleave_bytes(int32_t *to, const void *a, const void *b, const void *c, const void *d)
{
    __m256i rows[] = {tn_load_dealt(a), tn_load_dealt(b), tn_load_dealt(c), tn_load_dealt(d)};
    __m256i low[] = {_mm256_unpacklo_epi8(rows[0], rows[1]), _mm256_unpacklo_epi8(rows[2], rows[3])};
    __m256i high[] = {_mm256_unpackhi_epi8(rows[0], rows[1]), _mm256_unpackhi_epi8(rows[2], rows[3])};
    _mm256_storeu_si256((void *)to, _mm256_unpacklo_epi16(low[0], low[1]));
    _mm256_storeu_si256((void *)(to + 8), _mm256_unpackhi_epi16(low[0], low[1]));
    _mm256_storeu_si256((void *)(to + 16), _mm256_unpacklo_epi16(high[0], high[1]));
    _mm256_storeu_si256((void *)(to + 24), _mm256_unpackhi_epi16(high[0], high[1]));
}

TN_INLINE tn_ints tn_translate_nibbles(const void *table, tn_ints bytes)
{
    return (tn_ints)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128(table)),
                                        (__m256i)(bytes & 0x0F0F0F0F));
}

/* From the row of 16 entries that each byte's top bit and `row` pick. A shuffle gives 0 if that bit is set.
 */
TN_INLINE __m256i tn_translate_in_row(const __m128i *table, int row, __m256i bytes)
{
    __m256i low = _mm256_broadcastsi128_si256(_mm_loadu_si128(table + row));
    __m256i high = _mm256_broadcastsi128_si256(_mm_loadu_si128(table + row + 8));
    return _mm256_shuffle_epi8(low, bytes) | _mm256_shuffle_epi8(high, bytes ^ _mm256_set1_epi8(-128));
}

TN_INLINE __m256i tn_choose_by_bit(__m256i bytes, int bit, __m256i if_clear, __m256i if_set)
{
    return _mm256_blendv_epi8(if_clear, if_set, _mm256_slli_epi16(bytes, 7 - bit));
}

TN_INLINE __m256i tn_translate_in_four_rows(const __m128i *table, int row, __m256i x)
{
    return tn_choose_by_bit(
        x, 5,
        tn_choose_by_bit(x, 4, tn_translate_in_row(table, row, x), tn_translate_in_row(table, row + 1, x)),
        tn_choose_by_bit(x, 4, tn_translate_in_row(table, row + 2, x),
                         tn_translate_in_row(table, row + 3, x)));
}

TN_INLINE tn_ints tn_translate_bytes(const void *table, tn_ints bytes)
{
    __m256i x = (__m256i)bytes;
    return (tn_ints)tn_choose_by_bit(x, 6, tn_translate_in_four_rows(table, 0, x),
                                     tn_translate_in_four_rows(table, 4, x));
}

#if defined(TENON_X86_H) && !defined(TN_VNNI_ENCODING)
/* tn_dot_bytes() for any values, by the even bytes and the odd ones as words. A tile splits each operand
 * once. */
TN_INLINE tn_ints tn_dot_split_bytes(tn_ints sum, tn_ints x, tn_ints weights)
{
    __m256i even = _mm256_maddubs_epi16(_mm256_set1_epi16(1), (__m256i)weights);
    sum = tn_dot_words(sum, x & 0x00FF00FF, (tn_ints)even);
    return tn_dot_words(sum, (tn_ints)_mm256_srli_epi16((__m256i)x, 8),
                        (tn_ints)_mm256_srai_epi16((__m256i)weights, 8));
}

/* The first two bytes of each lane, or the last two, as words. */
TN_INLINE tn_ints tn_widen_half(tn_ints bytes, int half)
{
    __m256i first =
        _mm256_broadcastsi128_si256(_mm_setr_epi32(0x01000000, 0x05000400, 0x09000800, 0x0D000C00));
    __m256i order = _mm256_add_epi16(first, _mm256_set1_epi16((int16_t)(half * 0x200)));
    return (tn_ints)_mm256_srai_epi16(_mm256_shuffle_epi8((__m256i)bytes, order), 8);
}
#endif

#include "tenon_vector.h"

#endif
