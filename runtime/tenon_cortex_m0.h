/* Tenon runtime: Cortex-M0, M0+ and M23.
 *
 * A multiply overwrites an operand, a signed byte takes two instructions to load, and only eight registers
 * can do more than add. So inputs are unsigned, and weights come by words, from which each is taken straight
 * into the register that the multiply overwrites. C compilers make poor use of the other registers, so a
 * whole run of eight channels is a function in assembly. */
#ifndef TENON_CORTEX_M0_H
#define TENON_CORTEX_M0_H

#if defined(__GNUC__) && (!defined(__thumb__) || defined(__ARM_BIG_ENDIAN))
#error \
    "this model was compiled for cortex-m0: build it with -mthumb -mcpu=cortex-m0, or choose another --target"
#endif

#include "tenon_word_tiles.h"

#ifndef TN_HAS_GNU_C
#include "tenon_plain_tiles.h"
#else
#include "tenon_no_dsp.h"

#define tn_next_input(pointer, step) tn_next(uint8_t, pointer, step)

/* As tn_high_product32(), in five registers. */
TN_INLINE int32_t tn_scale(int32_t sum, int32_t multiplier, int32_t offset)
{
    int32_t sum_low, multiplier_low, first;
    __asm__ volatile(".syntax unified\n uxth %2, %0\n asrs %0, %0, #16\n uxth %3, %1\n asrs %1, %1, #16\n"
                     "movs %4, %2\n muls %4, %3, %4\n lsrs %4, %4, #16\n muls %3, %0, %3\n adds %4, %4, %3\n"
                     "muls %2, %1, %2\n uxth %3, %4\n adds %2, %2, %3\n asrs %2, %2, #16\n asrs %4, %4, #16\n"
                     "muls %0, %1, %0\n adds %0, %0, %4\n adds %0, %0, %2"
                     : "+l"(sum), "+l"(multiplier), "=&l"(sum_low), "=&l"(multiplier_low), "=&l"(first)
                     :
                     : "cc");
    return tn_offset(sum, offset);
}

TN_INLINE int32_t tn_shift_down(int32_t x, int32_t shift)
{
    __asm__ volatile(".syntax unified\n asrs %0, %0, %1" : "+l"(x) : "l"(shift) : "cc");
    return x;
}

#define TN_DEFINE_SATURATION(name, instructions)                                                    \
    TN_INLINE int32_t name(int32_t x, int shift)                                                    \
    {                                                                                               \
        int32_t spare;                                                                              \
        x >>= shift;                                                                                \
        __asm__ volatile(".syntax unified\n" instructions "\n1:" : "+l"(x), "=&l"(spare) : : "cc"); \
        return x;                                                                                   \
    }

TN_DEFINE_SATURATION(tn_saturate_u8,
                     "lsrs %1, %0, #8\n beq 1f\n mvns %0, %0\n asrs %0, %0, #31\n uxtb %0, %0")
TN_DEFINE_SATURATION(tn_saturate_i8,
                     "sxtb %1, %0\n cmp %1, %0\n beq 1f\n asrs %0, %0, #31\n movs %1, #127\n eors %0, %0, %1")
TN_DEFINE_SATURATION(tn_saturate_i16, "sxth %1, %0\n cmp %1, %0\n beq 1f\n asrs %0, %0, #31\n movs %1, #128\n"
                                      "lsls %1, %1, #8\n subs %1, #1\n eors %0, %0, %1")

/* Two channels, whose weights are the bytes of a half word. */

TN_INLINE tn_pair tn_add_packed_half(tn_pair sums, int32_t x, int32_t weights)
{
    return (tn_pair){tn_add_product(sums.first, x, (int8_t)weights),
                     tn_add_product(sums.second, x, (int16_t)weights)};
}

TN_INLINE tn_pair tn_add_split_half(tn_pair sums, int32_t x, int32_t weights)
{
    return (tn_pair){tn_add_product(sums.first, x, (int8_t)weights),
                     tn_add_product(sums.second, x, (int8_t)(weights >> 8))};
}

/* Four channels, with the input in r0 and r3 to spare. */
// clang-format off
#define TN_TIMES_INPUT(weight, sum) "muls " weight ", r0, " weight "\n add " sum ", " weight "\n"
#define TN_PACKED_WORD(word, a, b, c, d)                \
    "sxtb r3, " word "\n" TN_TIMES_INPUT("r3", a)       \
    "sxth r3, " word "\n" TN_TIMES_INPUT("r3", b)       \
    "asrs " word ", " word ", #16\n"                    \
    "sxtb r3, " word "\n" TN_TIMES_INPUT("r3", c)       \
    TN_TIMES_INPUT(word, d)
#define TN_SPLIT_WORD(word, a, b, c, d)                 \
    "sxtb r3, " word "\n" TN_TIMES_INPUT("r3", a)       \
    "asrs r3, " word ", #24\n" TN_TIMES_INPUT("r3", d)  \
    "rev16 " word ", " word "\n"                        \
    "sxtb r3, " word "\n" TN_TIMES_INPUT("r3", b)       \
    "asrs " word ", " word ", #24\n" TN_TIMES_INPUT(word, c)
#define TN_RUN_STEP(word, at)                           \
    "ldrb r0, [r1, #" at "]\n ldm r2!, {r4, r5}\n"      \
    word("r4", "r8", "r9", "r10", "r11") word("r5", "r12", "lr", "r6", "r7")

/* The stack holds the address of the sums, and where the last four inputs would begin. */
#define TN_DEFINE_RUN(name, word)                                                                          \
    __attribute__((naked, noinline, unused)) static void tn_##name##_sums(                                 \
        __attribute__((unused)) tn_pair *sums, __attribute__((unused)) const void *x,                      \
        __attribute__((unused)) const void *weights, __attribute__((unused)) int count)                    \
    {                                                                                                      \
        __asm__(".syntax unified\n"                                                                        \
                "push {r4-r7, lr}\n mov r4, r8\n mov r5, r9\n mov r6, r10\n mov r7, r11\n"                 \
                "adds r3, r3, r1\n subs r3, #4\n push {r0, r3-r7}\n"                                       \
                "ldm r0!, {r4-r7}\n mov r8, r4\n mov r9, r5\n mov r10, r6\n mov r11, r7\n"                 \
                "ldm r0!, {r4-r7}\n mov r12, r4\n mov lr, r5\n b 2f\n"                                     \
                "1:\n" TN_RUN_STEP(word, "0") TN_RUN_STEP(word, "1") TN_RUN_STEP(word, "2")                \
                TN_RUN_STEP(word, "3") "adds r1, #4\n"                                                     \
                "2: ldr r3, [sp, #4]\n subs r3, r3, r1\n bpl 1b\n b 4f\n"                                  \
                "3:\n" TN_RUN_STEP(word, "0") "adds r1, #1\n ldr r3, [sp, #4]\n subs r3, r3, r1\n"         \
                "4: adds r3, #4\n bne 3b\n"                                                                \
                "pop {r0, r1}\n mov r1, r8\n mov r2, r9\n mov r3, r10\n mov r4, r11\n stm r0!, {r1-r4}\n"  \
                "mov r4, r12\n mov r5, lr\n stm r0!, {r4-r7}\n"                                            \
                "pop {r4-r7}\n mov r8, r4\n mov r9, r5\n mov r10, r6\n mov r11, r7\n pop {r4-r7, pc}");    \
    }
// clang-format on

TN_DEFINE_RUN(packed, TN_PACKED_WORD)
TN_DEFINE_RUN(split, TN_SPLIT_WORD)
#endif

#endif
