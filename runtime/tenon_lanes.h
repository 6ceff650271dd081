/* Tenon runtime: the vector types, of TN_LANES lanes of 32 bits, and what needs no particular instruction. */
#ifndef TENON_LANES_H
#define TENON_LANES_H

#include "tenon_scalar.h"

enum { TN_VECTOR_BYTES = 4 * TN_LANES };

typedef float tn_floats __attribute__((vector_size(4 * TN_LANES)));
#if defined(__ARM_NEON) /* whose lanes are ints, even on bare metal, where int32_t is a long */
typedef int tn_ints __attribute__((vector_size(4 * TN_LANES)));
typedef unsigned tn_uints __attribute__((vector_size(4 * TN_LANES)));
#else
typedef int32_t tn_ints __attribute__((vector_size(4 * TN_LANES)));
typedef uint32_t tn_uints __attribute__((vector_size(4 * TN_LANES)));
#endif
typedef uint8_t tn_bytes __attribute__((vector_size(4 * TN_LANES)));

TN_INLINE tn_ints tn_ints_of(int32_t x)
{
    return x + (tn_ints){0};
}

TN_INLINE tn_floats tn_floats_of(float x)
{
    return x - (tn_floats){0}; /* adding would turn -0 into 0 */
}

/* Up to 8 bytes. A copy of 3, 5, 6 or 7 into a word would go through the stack, and the load from there must
 * wait. */
TN_INLINE uint64_t tn_load_short(const void *from, int size)
{
    const uint8_t *bytes = (const uint8_t *)from;
    uint64_t all = 0;
    uint32_t four = 0;
    uint16_t two = 0;
    if (size >= 8) {
        __builtin_memcpy(&all, bytes, 8);
        return all;
    }
    if (size <= 0)
        return 0;
    if (size & 4)
        __builtin_memcpy(&four, bytes, 4);
    if (size & 2)
        __builtin_memcpy(&two, bytes + (size & 4), 2);
    all = four | (uint64_t)two << 8 * (size & 4);
    return size & 1 ? all | (uint64_t)bytes[size & 6] << 8 * (size & 6) : all;
}

/* These wrap. */

TN_INLINE tn_ints tn_add(tn_ints a, tn_ints b)
{
    return (tn_ints)((tn_uints)a + (tn_uints)b);
}

TN_INLINE tn_ints tn_sub(tn_ints a, tn_ints b)
{
    return (tn_ints)((tn_uints)a - (tn_uints)b);
}

TN_INLINE tn_ints tn_mul(tn_ints a, tn_ints b)
{
    return (tn_ints)((tn_uints)a * (tn_uints)b);
}

TN_INLINE tn_ints tn_shift_left(tn_ints x, tn_ints count)
{
    return (tn_ints)((tn_uints)x << (tn_uints)count);
}

/* `mask` comes from a comparison: each lane is all ones or all zeros. */
TN_INLINE tn_ints tn_choose(tn_ints mask, tn_ints if_set, tn_ints if_clear)
{
    return (mask & if_set) | (~mask & if_clear);
}

TN_INLINE tn_floats tn_choose_floats(tn_ints mask, tn_floats if_set, tn_floats if_clear)
{
    return (tn_floats)tn_choose(mask, (tn_ints)if_set, (tn_ints)if_clear);
}

#ifndef TN_HAS_COMPARISONS

/* Each is false of NaN. */

TN_INLINE tn_ints tn_equal(tn_floats a, tn_floats b)
{
    return a == b;
}

TN_INLINE tn_ints tn_less(tn_floats a, tn_floats b)
{
    return a < b;
}

TN_INLINE tn_ints tn_less_equal(tn_floats a, tn_floats b)
{
    return a <= b;
}

TN_INLINE tn_floats tn_to_floats(tn_ints x)
{
    return __builtin_convertvector(x, tn_floats);
}

#ifndef TN_HAS_TO_INTS
/* Toward zero. The lanes must be in range. */
TN_INLINE tn_ints tn_to_ints(tn_floats x)
{
    return __builtin_convertvector(x, tn_ints);
}
#endif

#endif

#endif
