/* Tenon runtime: float vectors for cortex-m55. Helium's arithmetic takes subnormal numbers as zero. */
#ifndef TENON_HELIUM_FLOAT_H
#define TENON_HELIUM_FLOAT_H

#include "tenon_cortex_m55.h"
#include "tenon_float.h"

#define TN_DEFINE_LANEWISE(name, parameters, value) \
    TN_INLINE tn_floats tn_##name parameters        \
    {                                               \
        tn_floats result = {0};                     \
        TN_EACH_LANE (TN_LANES)                     \
            result[lane] = (value);                 \
        return result;                              \
    }

/* The bits of one float, or of two neighbours. */
#define TN_DEFINE_SCALARS(name, type, to_float)                                                         \
    TN_INLINE tn_pair tn_load_scalars_##name(const type *from, int count)                               \
    {                                                                                                   \
        return (tn_pair){tn_f32_to_bits(to_float(from[0])), tn_f32_to_bits(to_float(from[count - 1]))}; \
    }

TN_DEFINE_SCALARS(f32, float, )
TN_DEFINE_SCALARS(f16, uint16_t, tn_f16_from_bits)
TN_DEFINE_SCALARS(bf16, uint16_t, tn_bf16_from_bits)

#if defined(__ARM_FEATURE_MVE) && (__ARM_FEATURE_MVE & 2)

TN_INLINE tn_floats tn_fma(tn_floats a, tn_floats b, tn_floats c)
{
    __asm__("vfma.f32 %q0, %q1, %q2" : "+w"(c) : "w"(a), "w"(b));
    return c;
}

/* `a` is the bits of a float, and stays in an integer register. */
TN_INLINE tn_floats tn_fma_scalar(int32_t a, tn_floats b, tn_floats c)
{
    __asm__ volatile("vfma.f32 %q0, %q1, %2" : "+w"(c) : "w"(b), "r"(a));
    return c;
}

#if defined(__clang__) /* its assembly statements cannot name the predicate */

TN_INLINE tn_floats tn_at_least(tn_floats x, tn_floats bound)
{
    return tn_choose_floats(tn_less(x, bound), bound, x);
}

TN_INLINE tn_floats tn_at_most(tn_floats x, tn_floats bound)
{
    return tn_choose_floats(tn_less(bound, x), bound, x);
}

#else

/* "Greater" is false of NaN, and "less" would be true. */
TN_INLINE tn_floats tn_at_least(tn_floats x, tn_floats bound)
{
    __asm__("vpt.f32 gt, %q1, %q0\n\tvmovt %q0, %q1" : "+w"(x) : "w"(bound) : "p0");
    return x;
}

TN_INLINE tn_floats tn_at_most(tn_floats x, tn_floats bound)
{
    __asm__("vpt.f32 gt, %q0, %q1\n\tvmovt %q0, %q1" : "+w"(x) : "w"(bound) : "p0");
    return x;
}

#endif

TN_INLINE tn_floats tn_round_half_even(tn_floats x)
{
    __asm__("vrintn.f32 %q0, %q0" : "+w"(x));
    return x;
}

TN_INLINE tn_floats tn_round_floor(tn_floats x)
{
    __asm__("vrintm.f32 %q0, %q0" : "+w"(x));
    return x;
}

#else

TN_DEFINE_LANEWISE(fma, (tn_floats a, tn_floats b, tn_floats c), fmaf(a[lane], b[lane], c[lane]))
TN_DEFINE_LANEWISE(fma_scalar, (int32_t a, tn_floats b, tn_floats c),
                   fmaf(tn_f32_from_bits(a), b[lane], c[lane]))
TN_DEFINE_LANEWISE(at_least, (tn_floats x, tn_floats bound), x[lane] < bound[lane] ? bound[lane] : x[lane])
TN_DEFINE_LANEWISE(at_most, (tn_floats x, tn_floats bound), x[lane] > bound[lane] ? bound[lane] : x[lane])
TN_DEFINE_LANEWISE(round_half_even, (tn_floats x), rintf(x[lane]))
TN_DEFINE_LANEWISE(round_floor, (tn_floats x), floorf(x[lane]))

#endif

TN_DEFINE_LANEWISE(sqrt, (tn_floats x), sqrtf(x[lane]))
TN_DEFINE_LANEWISE(load_f16, (const uint16_t *from, int count),
                   lane < count ? tn_f16_from_bits(from[lane]) : 0)

TN_INLINE void tn_store_f16(uint16_t *to, tn_floats x, int count)
{
    TN_EACH_LANE (count)
        to[lane] = (uint16_t)tn_f16_to_bits(x[lane]);
}

#endif
