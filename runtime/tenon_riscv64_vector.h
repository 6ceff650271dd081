/* Tenon runtime: RISC-V's vector extension. tenon_vector.h says what each function does.
 *
 * A vector is 16 lanes in a group of four registers, which every processor with the extension holds, so the
 * code runs at any vector length. The groups are smaller if -march promises longer vectors. The C compiler
 * picks the instructions: clang from version 17, gcc from 14.
 */
#ifndef TENON_RISCV64_VECTOR_H
#define TENON_RISCV64_VECTOR_H

#if !defined(__riscv_v) || __riscv_xlen != 64
#error "this model was compiled for riscv64-vector: build it with -march=rv64gcv, or choose another --target"
#endif

#define TN_HAS_TO_INTS
#define TN_LANES 16
#include "tenon_lanes.h"

#define TN_VECTOR_OF(type, count) type __attribute__((vector_size(sizeof(type) * (count))))

typedef TN_VECTOR_OF(int64_t, TN_LANES) tn_longs;

/* `name` is that of one of clang's elementwise functions, and `scalar` does the same to a `lane`. */
#if defined(__clang__)
#define TN_RETURN_EACH(type, scalar, name, ...) return __builtin_elementwise_##name(__VA_ARGS__)
#else
#define TN_RETURN_EACH(type, scalar, name, ...) \
    type result;                                \
    for (int lane = 0; lane < TN_LANES; lane++) \
        result[lane] = (scalar);                \
    return result
#endif

TN_INLINE tn_ints tn_load_bytes(const void *from, int size)
{
    tn_bytes all = {0};
    __builtin_memcpy(&all, from, size);
    return (tn_ints)all;
}

TN_INLINE void tn_store_bytes(void *to, tn_ints bytes, int first, int size)
{
    tn_bytes all = (tn_bytes)bytes;
    __builtin_memcpy(to, (const char *)&all + first, size);
}

/* Without this, clang switches to bytes and back for each. */
#define TN_OF_WORDS(pointer) __builtin_assume_aligned(pointer, 4)

#define TN_DEFINE_LOAD(name, type)                            \
    TN_INLINE tn_ints name(const type *from, int count)       \
    {                                                         \
        TN_VECTOR_OF(type, TN_LANES) narrow = {0};            \
        __builtin_memcpy(&narrow, from, sizeof *from *count); \
        return __builtin_convertvector(narrow, tn_ints);      \
    }

TN_DEFINE_LOAD(tn_load_u8, uint8_t)
TN_DEFINE_LOAD(tn_load_i8, int8_t)
TN_DEFINE_LOAD(tn_load_u16, uint16_t)
TN_DEFINE_LOAD(tn_load_i16, int16_t)

TN_INLINE void tn_store_words(void *to, tn_ints x, int count)
{
    typedef TN_VECTOR_OF(uint16_t, TN_LANES) words;
    words narrow = __builtin_convertvector(x, words);
    __builtin_memcpy((uint16_t *)to, &narrow, 2 * count);
}

TN_INLINE tn_ints tn_min(tn_ints a, tn_ints b)
{
    TN_RETURN_EACH(tn_ints, a[lane] < b[lane] ? a[lane] : b[lane], min, a, b);
}

TN_INLINE tn_ints tn_max(tn_ints a, tn_ints b)
{
    TN_RETURN_EACH(tn_ints, a[lane] > b[lane] ? a[lane] : b[lane], max, a, b);
}

#define TN_DEFINE_STORE(name, type, low, high)                                                               \
    TN_INLINE void name(type *to, tn_ints x, int count)                                                      \
    {                                                                                                        \
        typedef TN_VECTOR_OF(type, TN_LANES) bytes;                                                          \
        bytes narrow = __builtin_convertvector(tn_min(tn_max(x, tn_ints_of(low)), tn_ints_of(high)), bytes); \
        __builtin_memcpy(to, &narrow, count);                                                                \
    }

TN_DEFINE_STORE(tn_store_u8, uint8_t, 0, UINT8_MAX)
TN_DEFINE_STORE(tn_store_i8, int8_t, INT8_MIN, INT8_MAX)

/* Told that both operands are narrow, clang would switch to a narrow multiply and back for every product. */
TN_INLINE tn_ints tn_widened(tn_ints weights)
{
    int32_t zero = 0;
    __asm__("" : "+r"(zero));
    return weights | zero;
}

/* After any assembly it sets the vector length again, so there is none inside a loop. */
#undef TN_FORGET
#define TN_FORGET(pointer) ((void)0)

TN_INLINE tn_floats tn_fma(tn_floats a, tn_floats b, tn_floats c)
{
    TN_RETURN_EACH(tn_floats, __builtin_fmaf(a[lane], b[lane], c[lane]), fma, a, b, c);
}

TN_INLINE tn_floats tn_nearest(tn_floats x)
{
    TN_RETURN_EACH(tn_floats, __builtin_rintf(x[lane]), rint, x);
}

/* By the conversion that rounds, since QEMU 7.2 can crash on the one that truncates. */
TN_INLINE tn_ints tn_to_ints(tn_floats x)
{
    tn_floats size = (tn_floats)((tn_ints)x & INT32_MAX);
    tn_ints whole = __builtin_convertvector(tn_nearest(size), tn_ints);
    whole += tn_to_floats(whole) > size;
    return tn_choose(x < 0, -whole, whole);
}

TN_INLINE tn_floats tn_sqrt(tn_floats x)
{
    TN_RETURN_EACH(tn_floats, __builtin_sqrtf(x[lane]), sqrt, x);
}

TN_INLINE tn_ints tn_high_product(tn_ints a, tn_ints b)
{
    tn_longs product = __builtin_convertvector(a, tn_longs) * __builtin_convertvector(b, tn_longs);
    return __builtin_convertvector(product >> 32, tn_ints);
}

TN_INLINE tn_ints tn_q31_product(tn_ints a, tn_ints b)
{
    tn_longs product = __builtin_convertvector(a, tn_longs) * __builtin_convertvector(b, tn_longs);
    return __builtin_convertvector((product + (1 << 30)) >> 31, tn_ints);
}

#define TN_LACKS_HALVES
#define TN_LACKS_BOUNDS
#define TN_LACKS_ROUNDING
#include "tenon_generic.h"

#include "tenon_vector.h"

#include "tenon_riscv64_words.h"

#endif
