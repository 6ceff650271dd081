/* Tenon runtime: comparisons and conversions of Helium's float vectors, which compilers get wrong. gcc 12
 * goes lane by lane, and can lose all but the first lane's answer. clang 19 finds NaN less than a constant.
 */
#ifndef TENON_HELIUM_COMPARE_H
#define TENON_HELIUM_COMPARE_H

#if !(__ARM_FEATURE_MVE & 2)
#define TN_COMPARE(relation, condition) \
    TN_EACH_LANE (TN_LANES)             \
    mask[lane] = -(b[lane] relation a[lane])
#define TN_CONVERT(instruction) result = __builtin_convertvector(x, __typeof__(result))
#else
#define TN_CONVERT(instruction) __asm__(instruction " %q0, %q1" : "=w"(result) : "w"(x))
#if defined(__clang__) /* its assembly statements cannot name the predicate */
#define TN_COMPARE(relation, condition) \
    __asm__("" : "+w"(a));              \
    __asm__("" : "+w"(b));              \
    mask = b relation a
#else
#define TN_COMPARE(relation, condition) \
    __asm__("vpt.f32 " condition ", %q2, %q1\n\tvmvnt.i32 %q0, #0" : "+w"(mask) : "w"(a), "w"(b) : "p0")
#endif
#endif

/* The relation is that of b to a: Helium's "greater" is false of NaN, and its "less" is true. */
#define TN_DEFINE_COMPARISON(name, relation, condition)   \
    TN_INLINE tn_ints tn_##name(tn_floats a, tn_floats b) \
    {                                                     \
        tn_ints mask = {0};                               \
        TN_COMPARE(relation, condition);                  \
        return mask;                                      \
    }

TN_DEFINE_COMPARISON(equal, ==, "eq")
TN_DEFINE_COMPARISON(less, >, "gt")
TN_DEFINE_COMPARISON(less_equal, >=, "ge")

TN_INLINE tn_floats tn_to_floats(tn_ints x)
{
    tn_floats result;
    TN_CONVERT("vcvt.f32.s32");
    return result;
}

TN_INLINE tn_ints tn_to_ints(tn_floats x)
{
    tn_ints result;
    TN_CONVERT("vcvt.s32.f32");
    return result;
}

#endif
