/* Tenon runtime: 64-bit Arm with the dot product. tenon_vector.h says what each function does. */
#ifndef TENON_ARM64_DOT_H
#define TENON_ARM64_DOT_H

#if !defined(__aarch64__) || !defined(__ARM_FEATURE_DOTPROD) || defined(__ARM_BIG_ENDIAN)
#error \
    "this model was compiled for arm64-dot: build it with -march=armv8.2-a+dotprod, or choose another --target"
#endif

#include "tenon_arm64.h"

/* Assembly, because gcc 12 and its assembler each know the instruction under only some of the -march values
 * that have it. */
#define TN_SDOT ".arch_extension dotprod\n\tsdot "

TN_INLINE tn_ints tn_dot_bytes(tn_ints sum, tn_ints x, tn_ints weights)
{
    __asm__(TN_SDOT "%0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(weights), "w"(x));
    return sum;
}

#define TN_DOT_BY_LANE(n) __asm__(TN_SDOT "%0.4s, %1.16b, %2.4b[" #n "]" : "+w"(sum) : "w"(weights), "w"(x))

TN_INLINE tn_ints tn_dot_bytes_by_lane(tn_ints sum, tn_ints x, int lane, tn_ints weights)
{
    switch (lane) {
    case 0: TN_DOT_BY_LANE(0); break;
    case 1: TN_DOT_BY_LANE(1); break;
    case 2: TN_DOT_BY_LANE(2); break;
    default: TN_DOT_BY_LANE(3);
    }
    return sum;
}

#endif
