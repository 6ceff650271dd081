/* Tenon runtime: what every x86-64 processor has. tenon_vector.h says what each function does. */
#ifndef TENON_X86_SSE2_H
#define TENON_X86_SSE2_H

#define TN_LANES 4
#include "tenon_lanes.h"

#include <emmintrin.h>

TN_INLINE tn_ints tn_load_bytes(const void *from, int size)
{
    if (size == 16)
        return (tn_ints)_mm_loadu_si128(from);
    int64_t low = tn_load_short(from, size);
    int64_t high = size > 8 ? tn_load_short((const char *)from + 8, size - 8) : 0;
    return (tn_ints)_mm_set_epi64x(high, low);
}

TN_INLINE void tn_store_bytes(void *to, tn_ints bytes, int first, int size)
{
    __builtin_memcpy(to, (const char *)&bytes + first, size);
}

TN_INLINE tn_ints tn_load_u8(const uint8_t *from, int count)
{
    __m128i zero = _mm_setzero_si128();
    return (tn_ints)_mm_unpacklo_epi16(_mm_unpacklo_epi8((__m128i)tn_load_bytes(from, count), zero), zero);
}

TN_INLINE tn_ints tn_load_i8(const int8_t *from, int count)
{
    return (tn_load_u8((const uint8_t *)from, count) ^ 0x80) - 0x80;
}

TN_INLINE tn_ints tn_load_u16(const uint16_t *from, int count)
{
    return (tn_ints)_mm_unpacklo_epi16((__m128i)tn_load_bytes(from, 2 * count), _mm_setzero_si128());
}

TN_INLINE tn_ints tn_load_i16(const int16_t *from, int count)
{
    return (tn_load_u16((const uint16_t *)from, count) ^ 0x8000) - 0x8000;
}

TN_INLINE void tn_store_words(void *to, tn_ints x, int count)
{
    __m128i low = _mm_srai_epi32(_mm_slli_epi32((__m128i)x, 16), 16);
    tn_store_bytes(to, (tn_ints)_mm_packs_epi32(low, low), 0, 2 * count);
}

TN_INLINE tn_ints tn_pack_u8(tn_ints a, tn_ints b, tn_ints c, tn_ints d)
{
    return (tn_ints)_mm_packus_epi16(_mm_packs_epi32((__m128i)a, (__m128i)b),
                                     _mm_packs_epi32((__m128i)c, (__m128i)d));
}

TN_INLINE tn_ints tn_pack_i8(tn_ints a, tn_ints b, tn_ints c, tn_ints d)
{
    return (tn_ints)_mm_packs_epi16(_mm_packs_epi32((__m128i)a, (__m128i)b),
                                    _mm_packs_epi32((__m128i)c, (__m128i)d));
}

TN_INLINE tn_ints tn_pack_i16(tn_ints a, tn_ints b, int low, int high)
{
    __m128i words = _mm_packs_epi32((__m128i)a, (__m128i)b);
    if (low > INT16_MIN)
        words = _mm_max_epi16(words, _mm_set1_epi16((int16_t)low));
    if (high < INT16_MAX)
        words = _mm_min_epi16(words, _mm_set1_epi16((int16_t)high));
    return (tn_ints)words;
}

TN_INLINE tn_floats tn_at_least(tn_floats x, tn_floats bound)
{
    return _mm_max_ps(bound, x);
}

TN_INLINE tn_floats tn_at_most(tn_floats x, tn_floats bound)
{
    return _mm_min_ps(bound, x);
}

TN_INLINE tn_floats tn_sqrt(tn_floats x)
{
    return _mm_sqrt_ps(x);
}

TN_INLINE tn_ints tn_min(tn_ints a, tn_ints b)
{
    return tn_choose(a < b, a, b);
}

TN_INLINE tn_ints tn_max(tn_ints a, tn_ints b)
{
    return tn_choose(a > b, a, b);
}

/* Its multiply is unsigned, and takes the even lanes. */
TN_INLINE tn_ints tn_high_product(tn_ints a, tn_ints b)
{
    tn_ints even = (tn_ints)_mm_srli_epi64(_mm_mul_epu32((__m128i)a, (__m128i)b), 32);
    tn_ints odd = (tn_ints)_mm_mul_epu32(_mm_srli_epi64((__m128i)a, 32), _mm_srli_epi64((__m128i)b, 32));
    return tn_sub(even | (odd & (tn_ints){0, -1, 0, -1}), tn_add(a >> 31 & b, b >> 31 & a));
}

TN_INLINE tn_ints tn_q31_product(tn_ints a, tn_ints b)
{
    tn_ints high = tn_high_product(a, b);
    return tn_add(tn_add(high, high), (tn_ints)((((tn_uints)tn_mul(a, b) >> 30) + 1) >> 1));
}

TN_INLINE tn_ints tn_dot_words(tn_ints sum, tn_ints x, tn_ints weights)
{
    sum = tn_add(sum, (tn_ints)_mm_madd_epi16((__m128i)x, (__m128i)weights));
    __asm__("" : "+x"(sum)); /* or compilers regroup the sums, which costs them registers */
    return sum;
}

TN_INLINE tn_ints tn_load_i8_as_words(const int8_t *from)
{
    __m128i bytes = _mm_loadl_epi64((const void *)from);
    return (tn_ints)_mm_srai_epi16(_mm_unpacklo_epi8(bytes, bytes), 8);
}

/* Four products of unsigned and signed bytes, by the even ones and the odd ones as words. */
TN_INLINE tn_ints tn_dot_split_bytes(tn_ints sum, tn_ints x, tn_ints weights)
{
    sum = tn_dot_words(sum, x & 0x00FF00FF, (tn_ints)_mm_srai_epi16(_mm_slli_epi16((__m128i)weights, 8), 8));
    return tn_dot_words(sum, (tn_ints)_mm_srli_epi16((__m128i)x, 8),
                        (tn_ints)_mm_srai_epi16((__m128i)weights, 8));
}

/* The first two bytes of each lane, or the last two, as words. */
TN_INLINE tn_ints tn_widen_half(tn_ints bytes, int half)
{
    __m128i pairs =
        half ? _mm_srai_epi32((__m128i)bytes, 16) : _mm_srai_epi32(_mm_slli_epi32((__m128i)bytes, 16), 16);
    pairs = _mm_packs_epi32(pairs, pairs);
    return (tn_ints)_mm_srai_epi16(_mm_unpacklo_epi8(pairs, pairs), 8);
}

TN_INLINE void tn_store_pairs(int32_t *to, __m128i first, __m128i second)
{
    _mm_storeu_si128((void *)to, _mm_unpacklo_epi16(first, second));
    _mm_storeu_si128((void *)(to + 4), _mm_unpackhi_epi16(first, second));
}

TN_INLINE void tn_interleave_bytes(int32_t *to, const void *a, const void *b, const void *c, const void *d)
{
    __m128i rows[] = {_mm_loadu_si128(a), _mm_loadu_si128(b), _mm_loadu_si128(c), _mm_loadu_si128(d)};
    tn_store_pairs(to, _mm_unpacklo_epi8(rows[0], rows[1]), _mm_unpacklo_epi8(rows[2], rows[3]));
    tn_store_pairs(to + 8, _mm_unpackhi_epi8(rows[0], rows[1]), _mm_unpackhi_epi8(rows[2], rows[3]));
}

TN_INLINE void tn_interleave_words(int32_t *to, const uint8_t *a, const uint8_t *b)
{
    static const uint8_t zeros[16];
    tn_interleave_bytes(to, a, zeros, b, zeros);
}

TN_INLINE tn_ints tn_translate_bytes(const void *table, tn_ints bytes)
{
    tn_bytes entries = (tn_bytes)bytes;
    for (int i = 0; i < TN_VECTOR_BYTES; i++)
        entries[i] = ((const uint8_t *)table)[entries[i]];
    return (tn_ints)entries;
}

TN_INLINE tn_ints tn_translate_nibbles(const void *table, tn_ints bytes)
{
    return tn_translate_bytes(table, bytes & 0x0F0F0F0F);
}

#define TN_LACKS_HALVES
#define TN_LACKS_ROUNDING
#define TN_LACKS_FMA
#include "tenon_generic.h"

#include "tenon_vector.h"

#endif
