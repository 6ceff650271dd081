/* Tenon runtime: the last steps from a sum to a code, on the Cortex-M3 and M4. */
#ifndef TENON_THUMB2_H
#define TENON_THUMB2_H

#include "tenon_scalar.h"

/* By the low byte of `shift`. */
TN_INLINE int32_t tn_shift_down(int32_t x, int32_t shift)
{
    __asm__ volatile("asr %0, %1, %2" : "=r"(x) : "r"(x), "r"(shift));
    return x;
}

/* x >> shift, clamped to so many bits, for a constant shift of 0 to 31. */
#define TN_SATURATE(instruction, bits, x, shift)                                                \
    __extension__({                                                                             \
        int32_t tn_code = (x);                                                                  \
        if (shift)                                                                              \
            __asm__ volatile(instruction " %0, #" #bits ", %1, asr %2"                          \
                             : "=r"(tn_code)                                                    \
                             : "r"(tn_code), "n"((shift) + !(shift)));                          \
        else                                                                                    \
            __asm__ volatile(instruction " %0, #" #bits ", %1" : "=r"(tn_code) : "r"(tn_code)); \
        tn_code;                                                                                \
    })
#define tn_saturate_i8(x, shift) TN_SATURATE("ssat", 8, x, shift)
#define tn_saturate_u8(x, shift) TN_SATURATE("usat", 8, x, shift)
#define tn_saturate_i16(x, shift) TN_SATURATE("ssat", 16, x, shift)

#endif
