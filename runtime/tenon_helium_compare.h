/* Tenon runtime: comparisons and conversions of Helium's float vectors, for gcc. Version 12 does them lane by
 * lane, and can lose all but the first lane's answer. */
#ifndef TENON_HELIUM_COMPARE_H
#define TENON_HELIUM_COMPARE_H

#if __ARM_FEATURE_MVE & 2

/* The operands are swapped: "greater" is false of NaN, and "less" would be true. */
#define TN_DEFINE_COMPARISON(name, operator, condition)                                    \
    TN_INLINE tn_ints tn_##name(tn_floats a, tn_floats b)                                  \
    {                                                                                      \
        tn_ints mask;                                                                      \
        __asm__("vmov.i32 %q0, #0\n\tvpt.f32 " condition ", %q2, %q1\n\tvmvnt.i32 %q0, #0" \
                : "=&w"(mask)                                                              \
                : "w"(a), "w"(b)                                                           \
                : "p0");                                                                   \
        return mask;                                                                       \
    }
#define TN_DEFINE_CONVERSION(name, to, from, instruction)         \
    TN_INLINE to tn_##name(from x)                                \
    {                                                             \
        to result;                                                \
        __asm__(instruction " %q0, %q1" : "=w"(result) : "w"(x)); \
        return result;                                            \
    }

#else

#define TN_DEFINE_COMPARISON(name, operator, condition)   \
    TN_INLINE tn_ints tn_##name(tn_floats a, tn_floats b) \
    {                                                     \
        tn_ints mask = {0};                               \
        TN_EACH_LANE (TN_LANES)                           \
            mask[lane] = -(a[lane] operator b[lane]);     \
        return mask;                                      \
    }
#define TN_DEFINE_CONVERSION(name, to, from, instruction) \
    TN_INLINE to tn_##name(from x)                        \
    {                                                     \
        return __builtin_convertvector(x, to);            \
    }

#endif

TN_DEFINE_COMPARISON(equal, ==, "eq")
TN_DEFINE_COMPARISON(less, <, "gt")
TN_DEFINE_COMPARISON(less_equal, <=, "ge")
TN_DEFINE_CONVERSION(to_floats, tn_floats, tn_ints, "vcvt.f32.s32")
TN_DEFINE_CONVERSION(to_ints, tn_ints, tn_floats, "vcvt.s32.f32")

#endif
