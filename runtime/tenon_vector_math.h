/* Tenon runtime: functions of float vectors, each within a few units in the last place.
 * The polynomials are minimax fits of the relative error. An instruction set's header comes first. */
#ifndef TENON_VECTOR_MATH_H
#define TENON_VECTOR_MATH_H

#include "tenon_float.h"
#include "tenon_vector.h"

TN_INLINE tn_floats tn_abs(tn_floats x)
{
    return (tn_floats)((tn_ints)x & INT32_MAX);
}

TN_INLINE tn_floats tn_with_sign_of(tn_floats size, tn_floats sign)
{
    return (tn_floats)tn_choose(tn_ints_of(INT32_MAX), (tn_ints)size, (tn_ints)sign);
}

/* NaN if either is. */
TN_INLINE tn_floats tn_maximum(tn_floats a, tn_floats b)
{
    return tn_choose_floats(tn_equal(b, b), tn_at_least(a, b), b);
}

TN_INLINE tn_floats tn_minimum(tn_floats a, tn_floats b)
{
    return tn_choose_floats(tn_equal(b, b), tn_at_most(a, b), b);
}

/* As tn_carry(). */
TN_INLINE tn_floats tn_carry_lanes(volatile tn_floats *total, tn_floats part)
{
    const tn_floats zero = {0};
    tn_floats before = *total;
    tn_floats after = before + part;
    *total = after;
    return tn_choose_floats(tn_equal(after - after, zero), part - (after - before), zero);
}

TN_INLINE tn_floats tn_round_toward_zero(tn_floats x)
{
    return tn_with_sign_of(tn_round_floor(tn_abs(x)), x);
}

/* Just under one half, since adding a whole half would round the float below it up to one. */
TN_INLINE tn_floats tn_round_half_away(tn_floats x)
{
    return tn_with_sign_of(tn_round_floor(tn_abs(x) + 0.49999997f), x);
}

TN_INLINE tn_floats tn_round_ties_up(tn_floats x)
{
    tn_floats below = tn_round_floor(x);
    return tn_choose_floats(tn_less(x - below, tn_floats_of(0.5f)), below, -tn_round_floor(-x));
}

/* Cut toward zero, this is x rounded with ties away from zero. */
TN_INLINE tn_floats tn_half_further(tn_floats x)
{
    return x + tn_with_sign_of(tn_floats_of(0.49999997f), x);
}

#ifndef TN_HAS_CODES
/* Cuts toward zero, into a range of at most 24 bits. NaN gives `low`. */
TN_INLINE tn_ints tn_codes(tn_floats x, float low, float high)
{
    tn_floats lows = tn_floats_of(low);
    return tn_to_ints(tn_choose_floats(tn_less(lows, x), tn_at_most(x, tn_floats_of(high)), lows));
}
#endif

TN_INLINE tn_floats tn_horner(tn_floats sum, tn_floats x, float coefficient)
{
    return tn_fma(sum, x, tn_floats_of(coefficient));
}

/* x - n log 2. The first part of the logarithm is short, so that its product is exact even where nothing is
 * fused. */
TN_INLINE tn_floats tn_exp_remainder(tn_floats x, tn_floats n)
{
    return tn_fma(n, tn_floats_of(2.12194440e-4f), tn_fma(n, tn_floats_of(-0.693359375f), x));
}

/* (e^r - 1 - r) / r^2, for such a remainder, times a constant power of two. */
TN_INLINE tn_floats tn_exp_quotient(tn_floats r, float unit)
{
    tn_floats q = tn_horner(tn_floats_of(0.00138831115f * unit), r, 0.00836652983f * unit);
    q = tn_horner(tn_horner(q, r, 0.0416671932f * unit), r, 0.166665435f * unit);
    return tn_horner(q, r, 0.49999997f * unit);
}

/* e^x is 2^power * (1 + the result). */
TN_INLINE tn_floats tn_exp_parts(tn_floats x, tn_ints *power)
{
    const float whole = 0x1.8p23f; /* floats near this are integers, in their low bits */
    tn_floats shifted = tn_horner(x, tn_floats_of(1.44269502f), whole);
    *power = tn_sub((tn_ints)shifted, (tn_ints)tn_floats_of(whole));
    tn_floats r = tn_exp_remainder(x, shifted - whole);
    return tn_fma(r * r, tn_exp_quotient(r, 1), r);
}

TN_INLINE tn_floats tn_power_of_two(tn_ints power)
{
    return (tn_floats)(((tn_uints)power + 127) << 23);
}

TN_INLINE tn_floats tn_exp(tn_floats x)
{
    tn_ints power;
    tn_floats rest = tn_exp_parts(tn_at_most(tn_at_least(x, tn_floats_of(-104)), tn_floats_of(89)), &power);
    tn_floats scale = tn_power_of_two(power >> 1); /* in two halves, to reach subnormals and infinity */
    return tn_fma(rest, scale, scale) * tn_power_of_two(tn_sub(power, power >> 1));
}

/* e^x, for x up to 0, in two thirds of the steps. Of the two factors, the power of two is 2^64 times too
 * large, and the polynomial as much too small, so that only their product is ever subnormal. */
TN_INLINE tn_floats tn_exp_negative(tn_floats x)
{
    const float whole = 0x1.8p23f + 127 + 64;
    const float unit = 0x1p-64f;
    x = tn_at_least(x, tn_floats_of(-104));
    tn_floats shifted = tn_horner(x, tn_floats_of(1.44269502f), whole);
    tn_floats r = tn_exp_remainder(x, shifted - whole);
    tn_floats p = tn_horner(tn_horner(tn_exp_quotient(r, unit), r, unit), r, unit);
    return TN_PRODUCT(p, (tn_floats)((tn_uints)shifted << 23));
}

/* e^x - 1, for x up to 0. */
TN_INLINE tn_floats tn_expm1_negative(tn_floats x)
{
    tn_ints power;
    tn_floats rest = tn_exp_parts(tn_at_least(x, tn_floats_of(-18)), &power);
    tn_floats scale = tn_power_of_two(power);
    return tn_fma(rest, scale, scale - 1);
}

TN_INLINE tn_floats tn_sigmoid(tn_floats x)
{
    tn_ints power;
    tn_floats rest = tn_exp_parts(tn_at_most(tn_at_least(-x, tn_floats_of(-20)), tn_floats_of(88)), &power);
    tn_floats scale = tn_power_of_two(power);
    return 1 / tn_fma(rest, scale, scale + 1);
}

TN_INLINE tn_floats tn_tanh(tn_floats x)
{
    tn_floats fall = tn_expm1_negative(-2 * tn_abs(x));
    return tn_with_sign_of(fall / (2 + fall), x);
}

/* A ratio of polynomials, cut off at a point where it rounds to exactly 1. */
TN_INLINE tn_floats tn_erf(tn_floats x)
{
    tn_floats size = tn_at_most(tn_abs(x), tn_floats_of(3.875f));
    tn_floats z = size * size;
    tn_floats p = tn_horner(tn_horner(tn_floats_of(0.000229593788f), z, 0.00349025265f), z, 0.0512122363f);
    p = tn_horner(tn_horner(p, z, 0.187360078f), z, 1.12837911f);
    tn_floats q = tn_horner(tn_horner(tn_floats_of(-1.15079871e-7f), z, 2.33495703e-5f), z, 0.00103479752f);
    q = tn_horner(tn_horner(tn_horner(tn_horner(q, z, 0.0142392414f), z, 0.111848533f), z, 0.499376088f), z,
                  1);
    return tn_with_sign_of(tn_at_most(size * p / q, tn_floats_of(1)), x);
}

/* With x = 2^power * m and m near 1, log m = 2 atanh((m - 1) / (m + 1)). */
TN_INLINE tn_floats tn_log(tn_floats x)
{
    const tn_floats zero = {0};
    tn_ints is_tiny = tn_less(x, tn_floats_of(0x1p-126f));
    tn_ints bits = (tn_ints)tn_choose_floats(is_tiny, x * 0x1p23f, x);
    tn_ints power = tn_sub(bits, tn_ints_of(0x3F3504F3)) >> 23;
    tn_floats m = (tn_floats)tn_sub(bits, tn_shift_left(power, tn_ints_of(23)));
    tn_floats s = (m - 1) / (m + 1);
    tn_floats z = s * s;
    tn_floats p =
        tn_horner(tn_horner(tn_horner(tn_floats_of(0.298718572f), z, 0.399775386f), z, 0.666667759f), z, 2);
    tn_floats result = tn_fma(tn_to_floats(power - (is_tiny & 23)), tn_floats_of(0.693147182f), s * p);
    tn_floats special = tn_choose_floats(tn_equal(x, zero), tn_floats_of(-INFINITY),
                                         tn_choose_floats(tn_less(x, zero), tn_floats_of(NAN), x));
    return tn_choose_floats(tn_less(zero, x) & tn_less(x, tn_floats_of(INFINITY)), result, special);
}

#endif
