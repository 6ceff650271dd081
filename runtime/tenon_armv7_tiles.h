/* Tenon runtime: the loads and products of tiles on 32-bit Arm.
 *
 * A load takes no offset there, but can move its pointer on by its own size or by a register. Compilers
 * rarely make use of that, and take several vectors through the stack. So the loads are assembly, and those
 * of several vectors have registers of their own: the last that gcc would give to anything else. Each moves
 * its pointer on by `step` elements. */
#ifndef TENON_ARMV7_TILES_H
#define TENON_ARMV7_TILES_H

#include "tenon_neon.h"

typedef struct {
    tn_ints parts[4];
} tn_vectors;

#define TN_READS(pointer, size) "Q"(*(const int8_t(*)[size])(pointer))

/* A last load has a step of 0, and the compiler then drops what takes the move back. */
#define TN_LOAD_AND_MOVE(load, size, pointer, step, ...)                                                     \
    do {                                                                                                     \
        if ((int)sizeof *(pointer) * (step) == (size) || !(step))                                            \
            __asm__ volatile(load ", [%[at]]!" : __VA_ARGS__, [at] "+r"(pointer) : TN_READS(pointer, size)); \
        else                                                                                                 \
            __asm__ volatile(load ", [%[at]], %[by]"                                                         \
                             : __VA_ARGS__, [at] "+r"(pointer)                                               \
                             : [by] "r"((int)sizeof *(pointer) * (step)), TN_READS(pointer, size));          \
        (pointer) -= (step) ? 0 : (size) / sizeof *(pointer);                                                \
    } while (0)

/* `count` bytes, of at most 8. */
#define TN_NEXT_HALF(pointer, count, step)                                            \
    __extension__({                                                                   \
        int8x8_t tn_half_loaded;                                                      \
        if ((count) * sizeof *(pointer) == 8) {                                       \
            TN_LOAD_AND_MOVE("vld1.8 {%P0}", 8, pointer, step, "=w"(tn_half_loaded)); \
        } else {                                                                      \
            tn_half_loaded = vget_low_s8((int8x16_t)tn_load_bytes(pointer, count));   \
            (pointer) += (step);                                                      \
        }                                                                             \
        tn_half_loaded;                                                               \
    })

/* `size` bytes, and anything after them. */
#define TN_NEXT_VECTOR(pointer, size, step)                                             \
    __extension__({                                                                     \
        tn_ints tn_one;                                                                 \
        if ((size) == 16) {                                                             \
            TN_LOAD_AND_MOVE("vld1.8 {%e0, %f0}", 16, pointer, step, "=w"(tn_one));     \
        } else if ((size) == 8) {                                                       \
            TN_LOAD_AND_MOVE("vld1.8 {%e0}", 8, pointer, step, "=w"(tn_one));           \
        } else if ((size) == 4) {                                                       \
            TN_LOAD_AND_MOVE("vld1.32 {%e0[], %f0[]}", 4, pointer, step, "=w"(tn_one)); \
        } else {                                                                        \
            tn_one = tn_load_bytes(pointer, size);                                      \
            (pointer) += (step);                                                        \
        }                                                                               \
        tn_one;                                                                         \
    })

#define TN_NEXT_FLOATS(pointer, count, step) ((tn_floats)TN_NEXT_VECTOR(pointer, 4 * (count), step))

/* Of packed weights, which have the alignment that vldm needs. */
#define TN_NEXT_VECTORS(pointer, count, step)                                                            \
    __extension__({                                                                                      \
        tn_vectors tn_all;                                                                               \
        register tn_ints tn_a __asm__("q4"), tn_b __asm__("q5"), tn_c __asm__("q6"), tn_d __asm__("q7"); \
        if ((count) == 1) {                                                                              \
            tn_ints tn_only = TN_NEXT_VECTOR(pointer, 16, step);                                         \
            tn_all = (tn_vectors){{tn_only, tn_only, tn_only, tn_only}};                                 \
        } else if ((count) == 2) {                                                                       \
            TN_LOAD_AND_MOVE("vld1.8 {d12-d15}", 32, pointer, step, "=w"(tn_c), "=w"(tn_d));             \
            tn_all = (tn_vectors){{tn_c, tn_d, tn_c, tn_d}};                                             \
        } else {                                                                                         \
            __asm__ volatile("vldm %[at]!, {d8-d%c[last]}"                                               \
                             : "=w"(tn_a), "=w"(tn_b), "=w"(tn_c), "=w"(tn_d), [at] "+r"(pointer)        \
                             : [last] "n"(7 + 2 * (count)), TN_READS(pointer, 16 * (count)));            \
            tn_all = (tn_vectors){{tn_a, tn_b, tn_c, tn_d}};                                             \
            (pointer) += (step) - 16 * (count) / (int)sizeof *(pointer);                                 \
        }                                                                                                \
        tn_all;                                                                                          \
    })

#define TN_FIRST_HOME_0 "q2"
#define TN_SECOND_HOME_0 "q3"
#define TN_FIRST_HOME_1 "q4"
#define TN_SECOND_HOME_1 "q5"
#define TN_FIRST_HOME_2 "q0"
#define TN_SECOND_HOME_2 "q1"
#define TN_FIRST_HOME_3 "q8"
#define TN_SECOND_HOME_3 "q9"

/* One or two of what tn_repeat_in_halves() gives. */
#define TN_NEXT_PAIRS(pointer, count, pixel, step)                                                  \
    __extension__({                                                                                 \
        tn_vectors tn_all;                                                                          \
        register tn_ints tn_a __asm__(TN_FIRST_HOME_##pixel), tn_b __asm__(TN_SECOND_HOME_##pixel); \
        if ((count) == 1) {                                                                         \
            tn_ints tn_only;                                                                        \
            TN_LOAD_AND_MOVE("vld2.16 {%e0[], %f0[]}", 4, pointer, step, "=w"(tn_only));            \
            tn_all = (tn_vectors){{tn_only, tn_only, tn_only, tn_only}};                            \
        } else {                                                                                    \
            TN_LOAD_AND_MOVE("vld4.16 {%e0[], %f0[], %e1[], %f1[]}", 8, pointer, step, "=w"(tn_a),  \
                             "=w"(tn_b));                                                           \
            tn_all = (tn_vectors){{tn_a, tn_b, tn_a, tn_b}};                                        \
        }                                                                                           \
        tn_all;                                                                                     \
    })

TN_INLINE int8x8_t tn_half(tn_ints bytes, int half)
{
    return half ? vget_high_s8((int8x16_t)bytes) : vget_low_s8((int8x16_t)bytes);
}

TN_INLINE tn_words tn_add_low_products(tn_words sums, tn_ints x, tn_ints weights)
{
    return vmlal_s8(sums, tn_half(x, 0), tn_half(weights, 0));
}

#define TN_BY_LANE(lane) __asm__ volatile("vmla.f32 %q0, %q1, " lane : "+w"(sum) : "w"(weights), "t"(x))

/* It rounds the product too. */
TN_INLINE tn_floats tn_fma_by_lane(tn_floats sum, tn_floats x, int lane, tn_floats weights)
{
    switch (lane) {
    case 0: TN_BY_LANE("%e2[0]"); break;
    case 1: TN_BY_LANE("%e2[1]"); break;
    case 2: TN_BY_LANE("%f2[0]"); break;
    default: TN_BY_LANE("%f2[1]");
    }
    return sum;
}

/* Eight channels' sums, and what they have lately gained, in 16 bits. */
typedef struct {
    int32x4_t low, high;
    int16x8_t partial;
} tn_wide_sums;

TN_INLINE tn_wide_sums tn_wide_sums_of(tn_ints low, tn_ints high)
{
    return (tn_wide_sums){(int32x4_t)low, (int32x4_t)high, vdupq_n_s16(0)};
}

TN_INLINE tn_wide_sums tn_start_partial(tn_wide_sums sums, int8x8_t x, int8x8_t weights)
{
    sums.partial = vmull_s8(x, weights);
    return sums;
}

TN_INLINE tn_wide_sums tn_add_partial(tn_wide_sums sums, int8x8_t x, int8x8_t weights)
{
    sums.partial = vmlal_s8(sums.partial, x, weights);
    return sums;
}

TN_INLINE tn_wide_sums tn_flush_partial(tn_wide_sums sums)
{
    sums.low = vaddw_s16(sums.low, vget_low_s16(sums.partial));
    sums.high = vaddw_s16(sums.high, vget_high_s16(sums.partial));
    return sums;
}

TN_INLINE tn_ints tn_wide_sum(tn_wide_sums sums, int half)
{
    return (tn_ints)(half ? sums.high : sums.low);
}

#endif
