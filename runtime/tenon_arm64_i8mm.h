/* Tenon runtime: 64-bit Arm with the matrix product of bytes. tenon_vector.h says what most functions do. */
#ifndef TENON_ARM64_I8MM_H
#define TENON_ARM64_I8MM_H

#if !defined(__aarch64__) || !defined(__ARM_FEATURE_MATMUL_INT8) || defined(__ARM_BIG_ENDIAN)
#error "this model was compiled for arm64-i8mm: build it with -march=armv8.6-a, or choose another --target"
#endif

#include "tenon_arm64_dot.h"

/* Eight bytes of each of two pixels. */
TN_INLINE tn_ints tn_load_two_pixels(const int8_t *first, const int8_t *second)
{
    return (tn_ints)vcombine_s8(vld1_s8(first), vld1_s8(second));
}

/* The sums are those of the first pixel with two channels, and then the second pixel's. */
TN_INLINE tn_ints tn_dot_matrices(tn_ints sums, tn_ints x, tn_ints weights)
{
    __asm__(".arch_extension i8mm\n\tsmmla %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(x), "w"(weights));
    return sums;
}

/* One pixel's four channels, from two such vectors. */
TN_INLINE tn_ints tn_matrix_row(tn_ints left, tn_ints right, int pixel)
{
    return (tn_ints)(pixel ? vzip2q_s64((int64x2_t)left, (int64x2_t)right)
                           : vzip1q_s64((int64x2_t)left, (int64x2_t)right));
}

#endif
