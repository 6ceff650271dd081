/* Tenon runtime: 32-bit RISC-V with the multiply. */
#ifndef TENON_RV32_H
#define TENON_RV32_H

#if defined(__GNUC__) && (!defined(__riscv_mul) || __riscv_xlen != 32)
#error \
    "this model was compiled for rv32: build it with -march=rv32imac -mabi=ilp32, or choose another --target"
#endif

#include "tenon_word_tiles.h"

#ifndef TN_HAS_GNU_C
#include "tenon_plain_tiles.h"
#else
#include "tenon_no_dsp.h"

#define tn_scale(sum, multiplier, offset) tn_offset(tn_high_product32(sum, multiplier), offset)

TN_INLINE int32_t tn_shift_down(int32_t x, int32_t shift)
{
    __asm__ volatile("sra %0, %1, %2" : "=r"(x) : "r"(x), "r"(shift));
    return x;
}

/* Assembly, because a compiler loads the bounds again after each of its own branches. */
TN_INLINE int32_t tn_within(int32_t x, int32_t low, int32_t high)
{
    __asm__ volatile("bge %0, %z1, 1f\n\tmv %0, %z1\n1:\tble %0, %2, 2f\n\tmv %0, %2\n2:"
                     : "+&r"(x)
                     : "rJ"(low), "r"(high));
    return x;
}

#define tn_saturate_i8(x, shift) tn_within((x) >> (shift), INT8_MIN, INT8_MAX)
#define tn_saturate_i16(x, shift) tn_within((x) >> (shift), INT16_MIN, INT16_MAX)
#define tn_saturate_u8(x, shift) tn_within((x) >> (shift), 0, UINT8_MAX)
#endif

#endif
