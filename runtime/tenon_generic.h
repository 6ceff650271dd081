/* Tenon runtime: vector functions for a processor that has no instruction for them. Its header includes this
 * after its loads and stores, and first says with TN_LACKS_... which it needs. tenon_vector.h says what each
 * function does. */
#ifndef TENON_GENERIC_H
#define TENON_GENERIC_H

#include "tenon_lanes.h"

#ifdef TN_LACKS_HALVES
/* As tn_f16_from_bits() and tn_f16_to_bits(). */

TN_INLINE tn_floats tn_load_f16(const uint16_t *from, int count)
{
    tn_ints bits = tn_load_u16(from, count);
    tn_ints size = bits & 0x7FFF;
    tn_ints tiny = (tn_ints)(tn_to_floats(size) * 0x1p-24f);
    tn_ints normal = (size << 13) + (112 << 23) + ((size >= 0x7C00) & (112 << 23));
    return (tn_floats)(tn_choose(size < 0x400, tiny, normal) | (tn_ints)((tn_uints)(bits ^ size) << 16));
}

TN_INLINE void tn_store_f16(uint16_t *to, tn_floats x, int count)
{
    tn_ints size = (tn_ints)x & INT32_MAX;
    tn_ints tiny = (tn_ints)((tn_floats)size + 0.5f) - 0x3F000000;
    tn_ints normal = (size - (112 << 23) + 0xFFF + (size >> 13 & 1)) >> 13;
    tn_ints huge = 0x7C00 | ((size > 0x7F800000) & 0x200);
    tn_ints bits = tn_choose(size >= 0x47800000, huge, tn_choose(size < 0x38800000, tiny, normal));
    tn_store_words(to, bits | ((tn_ints)x >> 16 & 0x8000), count);
}
#endif

#ifdef TN_LACKS_BOUNDS
TN_INLINE tn_floats tn_at_least(tn_floats x, tn_floats bound)
{
    return tn_choose_floats(tn_less(x, bound), bound, x);
}

TN_INLINE tn_floats tn_at_most(tn_floats x, tn_floats bound)
{
    return tn_choose_floats(tn_less(bound, x), bound, x);
}
#endif

#ifdef TN_LACKS_ROUNDING
/* Floats from 2^23 on are whole, so a sum with that one is rounded. */
TN_INLINE tn_floats tn_round_half_even(tn_floats x)
{
    tn_ints size = (tn_ints)x & INT32_MAX;
    tn_floats rounded = (tn_floats)size + 0x1p23f - 0x1p23f;
    return (tn_floats)tn_choose(size < 0x4B000000, (tn_ints)rounded | ((tn_ints)x ^ size), (tn_ints)x);
}

TN_INLINE tn_floats tn_round_floor(tn_floats x)
{
    tn_floats nearest = tn_round_half_even(x);
    return tn_choose_floats(tn_less(x, nearest), nearest - 1, nearest);
}
#endif

#ifdef TN_LACKS_FMA
TN_INLINE tn_floats tn_fma(tn_floats a, tn_floats b, tn_floats c)
{
    return a * b + c;
}

/* The product of two floats is exact as a double. A sum that is not is made odd, so that it rounds to a float
 * as the exact one would. */
TN_INLINE tn_floats tn_exact_fma(tn_floats a, tn_floats b, tn_floats c)
{
    typedef double doubles __attribute__((vector_size(8 * TN_LANES)));
    typedef int64_t longs __attribute__((vector_size(8 * TN_LANES)));
    doubles product = __builtin_convertvector(a, doubles) * __builtin_convertvector(b, doubles);
    doubles addend = __builtin_convertvector(c, doubles);
    doubles sum = product + addend;
    doubles taken = sum - product;
    doubles lost = (product - (sum - taken)) + (addend - taken);
    longs is_inexact = (lost < 0) | (lost > 0);
    longs toward_zero = (longs)sum + (is_inexact & ((longs)lost ^ (longs)sum) >> 63);
    return __builtin_convertvector((doubles)(toward_zero | (is_inexact & 1)), tn_floats);
}
#endif

#endif
