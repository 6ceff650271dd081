/* Tenon runtime: AVX2 with the dot products of VNNI. tenon_vector.h says what each function does. */
#ifndef TENON_X86_AVX_VNNI_H
#define TENON_X86_AVX_VNNI_H

/* Processors with AVX-512 may have the same instructions in another encoding. */
#if defined(__AVXVNNI__)
#define TN_VNNI_ENCODING "%{vex%} "
#elif defined(__AVX512VNNI__) && defined(__AVX512VL__)
#define TN_VNNI_ENCODING ""
#else
#error "this model was compiled for x86-avx-vnni: build it with -march=alderlake, or choose another --target"
#endif

#include "tenon_x86_avx2.h"

/* Assembly, because gcc copies the sum of the intrinsic to another register and back. */
TN_INLINE tn_ints tn_dot_bytes(tn_ints sum, tn_ints x, tn_ints weights)
{
    __asm__(TN_VNNI_ENCODING "vpdpbusd {%2, %1, %0|%0, %1, %2}" : "+x"(sum) : "x"(x), "x"(weights));
    return sum;
}

TN_INLINE tn_ints tn_dot_words(tn_ints sum, tn_ints x, tn_ints weights)
{
    __asm__(TN_VNNI_ENCODING "vpdpwssd {%2, %1, %0|%0, %1, %2}" : "+x"(sum) : "x"(x), "x"(weights));
    return sum;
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
    tn_store_i32(to, (tn_ints)_mm256_unpacklo_epi16(low[0], low[1]), TN_LANES);
    tn_store_i32(to + 8, (tn_ints)_mm256_unpackhi_epi16(low[0], low[1]), TN_LANES);
    tn_store_i32(to + 16, (tn_ints)_mm256_unpacklo_epi16(high[0], high[1]), TN_LANES);
    tn_store_i32(to + 24, (tn_ints)_mm256_unpackhi_epi16(high[0], high[1]), TN_LANES);
}

#endif
