/* Tenon runtime: products of 16-bit words with RISC-V's widening multiply-adds.
 *
 * Sums come in two lengths: TN_LANES, and the wide ones of twice that. They have the types of the intrinsics,
 * since clang fuses only some of these multiply-adds if it has the choice. The only way from those types to
 * tn_ints is through memory. */
#ifndef TENON_RISCV64_WORDS_H
#define TENON_RISCV64_WORDS_H

#include "tenon_vector.h"

#if defined(__riscv_v_intrinsic) && __riscv_v_intrinsic >= 12000
#include <riscv_vector.h>

/* The last three are the groups of registers that hold so many bytes, words and sums. */
#define TN_DEFINE_WORDS(kind, lanes, of_8, of_16, of_32)                                                     \
    typedef vint16##of_16##_t tn_##kind##words;                                                              \
    typedef vint32##of_32##_t tn_##kind##sums;                                                               \
    TN_INLINE tn_##kind##words tn_##kind##words_from_i16(const int16_t *from, int count)                     \
    {                                                                                                        \
        return count == (lanes)                                                                              \
                   ? __riscv_vle16_v_i16##of_16(from, lanes)                                                 \
                   : __riscv_vle16_v_i16##of_16##_tu(__riscv_vmv_v_x_i16##of_16(0, lanes), from, count);     \
    }                                                                                                        \
    TN_INLINE tn_##kind##words tn_##kind##words_from_i8(const int8_t *from, int count)                       \
    {                                                                                                        \
        vint8##of_8##_t narrow = __riscv_vle8_v_i8##of_8(from, count);                                       \
        return count == (lanes) ? __riscv_vsext_vf2_i16##of_16(narrow, lanes)                                \
                                : __riscv_vsext_vf2_tu(__riscv_vmv_v_x_i16##of_16(0, lanes), narrow, count); \
    }                                                                                                        \
    TN_INLINE tn_##kind##sums tn_add_##kind##scaled(tn_##kind##sums sum, int16_t x,                          \
                                                    tn_##kind##words weights)                                \
    {                                                                                                        \
        return __riscv_vwmacc(sum, x, weights, lanes);                                                       \
    }                                                                                                        \
    TN_INLINE tn_##kind##sums tn_add_##kind##products(tn_##kind##sums sum, tn_##kind##words x,               \
                                                      tn_##kind##words weights)                              \
    {                                                                                                        \
        return __riscv_vwmacc(sum, x, weights, lanes);                                                       \
    }                                                                                                        \
    TN_INLINE tn_##kind##sums tn_load_##kind##sums(const tn_ints *from)                                      \
    {                                                                                                        \
        return __riscv_vle32_v_i32##of_32((const int32_t *)from, lanes);                                     \
    }                                                                                                        \
    TN_INLINE void tn_store_##kind##sums(tn_ints *to, tn_##kind##sums sum)                                   \
    {                                                                                                        \
        __riscv_vse32((int32_t *)to, sum, lanes);                                                            \
    }

#define TN_SETTLE_SUMS(sum) __asm__ volatile("" : "+vr"(sum))

#if __riscv_v_min_vlen >= 512
TN_DEFINE_WORDS(, 16, mf4, mf2, m1)
TN_DEFINE_WORDS(wide_, 32, mf2, m1, m2)
#elif __riscv_v_min_vlen >= 256
TN_DEFINE_WORDS(, 16, mf2, m1, m2)
TN_DEFINE_WORDS(wide_, 32, m1, m2, m4)
#else
TN_DEFINE_WORDS(, 16, m1, m2, m4)
TN_DEFINE_WORDS(wide_, 32, m2, m4, m8)
#endif

#else

#define TN_DEFINE_WORDS(kind, lanes)                                                           \
    typedef TN_VECTOR_OF(uint32_t, lanes) tn_##kind##words, tn_##kind##sums;                   \
    TN_DEFINE_WORD_LOAD(tn_##kind##words, i16, int16_t)                                        \
    TN_DEFINE_WORD_LOAD(tn_##kind##words, i8, int8_t)                                          \
    TN_INLINE tn_##kind##sums tn_add_##kind##scaled(tn_##kind##sums sum, int16_t x,            \
                                                    tn_##kind##words weights)                  \
    {                                                                                          \
        return sum + (uint32_t)x * weights;                                                    \
    }                                                                                          \
    TN_INLINE tn_##kind##sums tn_add_##kind##products(tn_##kind##sums sum, tn_##kind##words x, \
                                                      tn_##kind##words weights)                \
    {                                                                                          \
        return sum + x * weights;                                                              \
    }                                                                                          \
    TN_INLINE tn_##kind##sums tn_load_##kind##sums(const tn_ints *from)                        \
    {                                                                                          \
        tn_##kind##sums sum;                                                                   \
        __builtin_memcpy(&sum, from, sizeof sum);                                              \
        return sum;                                                                            \
    }                                                                                          \
    TN_INLINE void tn_store_##kind##sums(tn_ints *to, tn_##kind##sums sum)                     \
    {                                                                                          \
        __builtin_memcpy(to, &sum, sizeof sum);                                                \
    }

#define TN_SETTLE_SUMS(sum) ((void)0)

#define TN_DEFINE_WORD_LOAD(words, suffix, type)                       \
    TN_INLINE words words##_from_##suffix(const type *from, int count) \
    {                                                                  \
        words all = {0};                                               \
        for (int lane = 0; lane < count; lane++)                       \
            all[lane] = (uint32_t)from[lane];                          \
        return all;                                                    \
    }

TN_DEFINE_WORDS(, 16)
TN_DEFINE_WORDS(wide_, 32)

#endif

typedef tn_ints tn_results[1], tn_wide_results[2];

TN_INLINE tn_sums tn_sums_of(tn_ints first)
{
    return tn_load_sums(&first);
}

TN_INLINE tn_wide_sums tn_wide_sums_of(tn_ints low, tn_ints high)
{
    tn_ints halves[] = {low, high};
    return tn_load_wide_sums(halves);
}

#endif
