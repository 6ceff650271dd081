/* Tenon runtime: integer arithmetic for generated code. ISO C99, freestanding. */
#ifndef TENON_SCALAR_H
#define TENON_SCALAR_H

#include <stddef.h>
#include <stdint.h>

/* Define TENON_PLAIN_C to build without GNU's extensions where the compiler has them. */
#if defined(__GNUC__) && !defined(TENON_PLAIN_C)
#define TN_HAS_GNU_C
#define TN_INLINE static inline __attribute__((always_inline, unused))
#define TN_KERNEL static __attribute__((noinline))
/* Layers reuse memory under other types, so no access may move from one layer into the next. */
#define TN_BARRIER() __asm__ volatile("" ::: "memory")
/* Before a loop that is already unrolled as far as the registers allow. */
#define TN_LOOP _Pragma("GCC unroll 1")
/* Hides what the compiler knows about a pointer. */
#define TN_FORGET(pointer) __asm__ volatile("" : "+r"(pointer))
#else
#define TN_INLINE static inline
#define TN_KERNEL static
/* A compiler cannot know what a volatile pointer calls, so it must assume that any memory is used. */
static inline void tn_do_nothing(void)
{
}
static inline void tn_barrier(void)
{
    void (*volatile unknown)(void) = tn_do_nothing;
    unknown();
}
#define TN_BARRIER() tn_barrier()
#define TN_LOOP
#endif

typedef ptrdiff_t tn_index;

/* An array of negative size stops the build where one of these does not hold. */
typedef char tn_needs_twos_complement[(((-1 >> 1) == -1) && ((int8_t)0x80U == -128)) ? 1 : -1];
typedef char tn_needs_int_of_32_bits[(sizeof(int) >= 4U) ? 1 : -1];

TN_INLINE tn_index tn_shorter(tn_index a, tn_index b)
{
    return a < b ? a : b;
}

TN_INLINE tn_index tn_longer(tn_index a, tn_index b)
{
    return a > b ? a : b;
}

/* For a size that comes from the data. */
TN_INLINE tn_index tn_size_within(int64_t count, tn_index low, tn_index high)
{
    return count < low ? low : count > high ? high : (tn_index)count;
}

/* Where one of `parts` equal shares of `count` things begins. */
TN_INLINE tn_index tn_share(int64_t count, int part, int parts)
{
    return (tn_index)(count * part / parts);
}

TN_INLINE int32_t tn_clamp32(int32_t x, int32_t low, int32_t high)
{
/* clang defines __ARM_FEATURE_SAT for a Cortex-M23 too, which lacks it. */
#if defined(TN_HAS_GNU_C) && defined(__ARM_FEATURE_SAT) && defined(__thumb2__)
    /* gcc misses this instruction once it has put the bounds in registers. */
    if (__builtin_constant_p(low) && __builtin_constant_p(high) && low == INT8_MIN && high == INT8_MAX) {
        __asm__("ssat %0, #8, %1" : "=r"(x) : "r"(x));
        return x;
    }
    if (__builtin_constant_p(low) && __builtin_constant_p(high) && low == INT16_MIN && high == INT16_MAX) {
        __asm__("ssat %0, #16, %1" : "=r"(x) : "r"(x));
        return x;
    }
    if (__builtin_constant_p(low) && __builtin_constant_p(high) && low == 0 && high == INT16_MAX) {
        __asm__("usat %0, #15, %1" : "=r"(x) : "r"(x));
        return x;
    }
#endif
    return x < low ? low : x > high ? high : x;
}

TN_INLINE int64_t tn_clamp64(int64_t x, int64_t low, int64_t high)
{
    return x < low ? low : x > high ? high : x;
}

/* The low `bits` bits, read as a signed number. */
TN_INLINE int64_t tn_wrap_signed(uint64_t x, int bits)
{
    return (int64_t)(x << (64 - bits)) >> (64 - bits);
}

TN_INLINE int32_t tn_divide32(int32_t a, int32_t b)
{
    return b == 0 ? 0 : b == -1 ? (int32_t)(0U - (uint32_t)a) : a / b;
}

TN_INLINE int64_t tn_divide64(int64_t a, int64_t b)
{
    return b == 0 ? 0 : b == -1 ? (int64_t)(0U - (uint64_t)a) : a / b;
}

TN_INLINE uint64_t tn_power_unsigned(uint64_t base, uint64_t exponent)
{
    uint64_t power = 1;
    uint64_t square = base;
    for (uint64_t rest = exponent; rest != 0U; rest >>= 1) {
        power *= ((rest & 1U) != 0U) ? square : 1U;
        square *= square;
    }
    return power;
}

TN_INLINE uint64_t tn_power(int64_t base, int64_t exponent)
{
    const int is_fraction = (exponent < 0) && (base != 1) && (base != -1);
    return is_fraction ? 0U : tn_power_unsigned((uint64_t)base, (uint64_t)exponent);
}

TN_INLINE int32_t tn_bit_length(uint64_t x)
{
#if defined(TN_HAS_GNU_C) && (defined(__x86_64__) || defined(__ARM_FEATURE_CLZ))
    return x ? 64 - __builtin_clzll(x) : 0;
#else
    int32_t length = 0;
    for (int step = 32; step; step /= 2) {
        if (x >> step) {
            x >>= step;
            length += step;
        }
    }
    return length + (int32_t)x;
#endif
}

/* x / 2^shift for a shift of 0 to 62, by each rounding. None overflows. */

TN_INLINE int64_t tn_shift_floor(int64_t x, int shift)
{
    return x >> shift;
}

TN_INLINE int64_t tn_shift_adding(int64_t x, int shift, int64_t addend)
{
    return (x >> shift) + (((x & ((INT64_C(1) << shift) - 1)) + addend) >> shift);
}

TN_INLINE int64_t tn_shift_ceiling(int64_t x, int shift)
{
    return tn_shift_adding(x, shift, (INT64_C(1) << shift) - 1);
}

TN_INLINE int64_t tn_shift_toward_zero(int64_t x, int shift)
{
    return x < 0 ? tn_shift_ceiling(x, shift) : x >> shift;
}

TN_INLINE int64_t tn_shift_away(int64_t x, int shift)
{
    return x < 0 ? x >> shift : tn_shift_ceiling(x, shift);
}

TN_INLINE int64_t tn_shift_nearest(int64_t x, int shift, int ties_go_up)
{
    return tn_shift_adding(x, shift, ((INT64_C(1) << shift) - 1 + ties_go_up) >> 1);
}

TN_INLINE int64_t tn_shift_half_up(int64_t x, int shift)
{
    const int64_t halves = x >> (shift - (int)(shift > 0));
    return shift > 0 ? (halves >> 1) + (halves & 1) : x;
}

TN_INLINE int64_t tn_shift_half_away(int64_t x, int shift)
{
    return tn_shift_nearest(x, shift, x >= 0);
}

TN_INLINE int64_t tn_shift_half_toward_zero(int64_t x, int shift)
{
    return tn_shift_nearest(x, shift, x < 0);
}

TN_INLINE int64_t tn_shift_half_even(int64_t x, int shift)
{
    return tn_shift_nearest(x, shift, (int)(x >> shift & 1));
}

TN_INLINE int64_t tn_shift_twice(int64_t x, int shift)
{
    return shift <= 31 ? tn_shift_half_up(x, shift) : tn_shift_half_away(tn_shift_half_up(x, 31), shift - 31);
}

/* The pieces of a rescaling whose values are proven to fit 32 bits. */

TN_INLINE int32_t tn_high_product32(int32_t a, int32_t b)
{
#if defined(__thumb__) && \
    !defined(__thumb2__) /* a Cortex-M0 has no long multiply, and the library's is slow */
    uint32_t a_low = (uint16_t)a;
    uint32_t b_low = (uint16_t)b;
    int32_t first = (a >> 16) * (int32_t)b_low + (int32_t)(a_low * b_low >> 16);
    int32_t second = (b >> 16) * (int32_t)a_low + (uint16_t)first;
    return (a >> 16) * (b >> 16) + (first >> 16) + (second >> 16);
#else
    return (int32_t)((int64_t)a * b >> 32);
#endif
}

/* a * b / 2^31, ties up. Not for two INT32_MIN. */
TN_INLINE int32_t tn_q31_product32(int32_t a, int32_t b)
{
    return (int32_t)(((int64_t)a * b + (1 << 30)) >> 31);
}

/* After this, taking ties up takes those of x away from zero. */
TN_INLINE int64_t tn_lower_negative(int64_t x)
{
    return x + (x >> 63);
}

/* For a shift of 1 to 31, and an x that is at neither end of its type. */

TN_INLINE int32_t tn_shift_half_up_inside(int32_t x, int32_t shift)
{
    return ((x >> ((shift - 1) & 31)) + 1) >> 1;
}

TN_INLINE int32_t tn_shift_half_away_inside(int32_t x, int32_t shift)
{
    return tn_shift_half_up_inside(x + (x >> 31), shift);
}

/* For a shift of 0 to 31. */
TN_INLINE int32_t tn_shift_nearest32(int32_t x, int32_t shift, int32_t ties_go_up)
{
    uint32_t mask = ((uint32_t)1 << shift) - 1;
    return (x >> shift) + (int32_t)((((uint32_t)x & mask) + ((mask + (uint32_t)ties_go_up) >> 1)) >> shift);
}

#endif
