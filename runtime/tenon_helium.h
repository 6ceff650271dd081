/* Tenon runtime: Helium's integer instructions. tenon_helium_plain.h says in C what each one does.
 *
 * There are eight vector registers, and a tile fits them only in the order in which it is written. So its
 * steps are volatile: the C compiler gives them registers, but does not move them. */
#ifndef TENON_HELIUM_H
#define TENON_HELIUM_H

#define TN_DEFINE_WIDENING(name, type, instruction)                                                   \
    TN_INLINE tn_ints tn_widen_##name(const type *from)                                               \
    {                                                                                                 \
        tn_ints x;                                                                                    \
        __asm__(instruction " %q0, [%1]" : "=w"(x) : "l"(from), "m"(*(const type(*)[TN_LANES])from)); \
        return x;                                                                                     \
    }

TN_DEFINE_WIDENING(i8, int8_t, "vldrb.s32")
TN_DEFINE_WIDENING(u8, uint8_t, "vldrb.u32")
TN_DEFINE_WIDENING(i16, int16_t, "vldrh.s32")
TN_DEFINE_WIDENING(u16, uint16_t, "vldrh.u32")

TN_INLINE void tn_narrow_to_bytes(void *to, tn_ints x)
{
    __asm__("vstrb.32 %q1, [%2]" : "=m"(*(char(*)[TN_LANES])to) : "w"(x), "l"(to));
}

TN_INLINE void tn_narrow_to_words(void *to, tn_ints x)
{
    __asm__("vstrh.32 %q1, [%2]" : "=m"(*(char(*)[2 * TN_LANES]) to) : "w"(x), "l"(to));
}

#define TN_DEFINE_BINARY(name, qualifier, instruction)                              \
    TN_INLINE tn_ints tn_##name(tn_ints a, tn_ints b)                               \
    {                                                                               \
        __asm__ qualifier(instruction " %q0, %q1, %q2" : "=w"(a) : "w"(a), "w"(b)); \
        return a;                                                                   \
    }

TN_DEFINE_BINARY(min, , "vmin.s32")
TN_DEFINE_BINARY(max, , "vmax.s32")
TN_DEFINE_BINARY(high_product, , "vmulh.s32")
TN_DEFINE_BINARY(q31_product, , "vqrdmulh.s32")
TN_DEFINE_BINARY(q31_floor_product, , "vqdmulh.s32")
TN_DEFINE_BINARY(rounding_shift, , "vrshl.s32")
TN_DEFINE_BINARY(saturating_add, , "vqadd.s32")
TN_DEFINE_BINARY(min_halves, , "vmin.s16")
TN_DEFINE_BINARY(max_halves, , "vmax.s16")
TN_DEFINE_BINARY(multiply_halves, volatile, "vmul.i16")
TN_DEFINE_BINARY(add_halves, volatile, "vadd.i16")
TN_DEFINE_BINARY(even_products, volatile, "vmullb.s16")
TN_DEFINE_BINARY(odd_products, volatile, "vmullt.s16")
TN_DEFINE_BINARY(add_lanes, volatile, "vadd.i32")

/* VRSHL takes ties up, so one that should go down starts a little lower. */
#define TN_HAS_SHIFT_NEAREST
TN_INLINE tn_ints tn_shift_nearest_lanes(tn_ints x, tn_ints shift, tn_ints ties_go_up)
{
    return tn_rounding_shift(tn_saturating_add(x, (ties_go_up - 1) & -shift >> 31), -shift);
}

TN_INLINE tn_ints tn_shift_half_up_lanes(tn_ints x, tn_ints shift)
{
    return tn_rounding_shift(x, -shift);
}

TN_INLINE tn_ints tn_shift_half_away_lanes(tn_ints x, tn_ints shift)
{
    return tn_shift_half_up_lanes(tn_add(x, x >> 31), shift);
}

/* Sums of products need all the even registers, so a tile's three pointers have their homes in odd ones. */
#define TN_HOME_w "r1"
#define TN_HOME_x0 "r3"
#define TN_HOME_x1 "r5"

/* An instruction moves its pointer by at most 127 elements. */
#define TN_STREAM(instruction, pointer, step)                                 \
    __extension__({                                                           \
        tn_ints tn_loaded;                                                    \
        __asm__ volatile(instruction " %q0, [%1], %2"                         \
                         : "=w"(tn_loaded), "+r"(pointer)                     \
                         : "n"(TN_NEAR(step, 127) * (int)sizeof *(pointer))); \
        tn_loaded;                                                            \
    })

#define TN_NEXT(instruction, pointer, home, step)                                 \
    __extension__({                                                               \
        register __typeof__(&*(pointer)) tn_at __asm__(TN_HOME_##home) = pointer; \
        tn_ints tn_next = TN_STREAM(instruction, tn_at, step);                    \
        (pointer) = tn_at + ((step) - TN_NEAR(step, 127));                        \
        tn_next;                                                                  \
    })

#define tn_next_bytes(pointer, home, step) TN_NEXT("vldrb.8", pointer, home, step)
#define tn_next_halves(pointer, home, step) TN_NEXT("vldrb.s16", pointer, home, step)
#define tn_next_lanes(pointer, home, step) TN_NEXT("vldrb.s32", pointer, home, step)
#define tn_next_eight(pointer, home, step) TN_NEXT("vldrh.16", pointer, home, step)

#define tn_next_eight_anywhere(pointer, step)                   \
    __extension__({                                             \
        tn_ints tn_next = TN_STREAM("vldrh.16", pointer, step); \
        (pointer) += (step) - TN_NEAR(step, 127);               \
        tn_next;                                                \
    })

#define tn_next_sums(pointer, step)                                       \
    __extension__({                                                       \
        int32_t tn_first, tn_second;                                      \
        register const int8_t *tn_at __asm__(TN_HOME_w) = pointer;        \
        __asm__ volatile("ldrd %0, %1, [%2], %3"                          \
                         : "=Te"(tn_first), "=Te"(tn_second), "+r"(tn_at) \
                         : "n"(step));                                    \
        (pointer) = tn_at;                                                \
        (tn_pair){tn_first, tn_second};                                   \
    })

#define tn_put_halves(pointer, x, step) \
    __asm__ volatile("vstrb.16 %q1, [%0], %2" : "+l"(pointer) : "w"(x), "n"(step))
#define tn_put_lanes(pointer, x, step) \
    __asm__ volatile("vstrb.32 %q1, [%0], %2" : "+l"(pointer) : "w"(x), "n"(step))
#define tn_put_wide_halves(pointer, x, step) \
    __asm__ volatile("vstrh.16 %q1, [%0], %2" : "+r"(pointer) : "w"(x), "n"(2 * (step)))
#define tn_put_wide_lanes(pointer, x, step) \
    __asm__ volatile("vstrh.32 %q1, [%0], %2" : "+l"(pointer) : "w"(x), "n"(2 * (step)))

/* The sum must be in an even register. */
TN_INLINE int32_t tn_add_products(int32_t sum, tn_ints x, tn_ints weights)
{
    __asm__ volatile("vmlava.s8 %0, %q1, %q2" : "+Te"(sum) : "w"(x), "w"(weights));
    return sum;
}

TN_INLINE int32_t tn_add_half_products(int32_t sum, tn_ints x, tn_ints weights)
{
    __asm__ volatile("vmlava.s16 %0, %q1, %q2" : "+Te"(sum) : "w"(x), "w"(weights));
    return sum;
}

TN_INLINE int64_t tn_add_long_products(int64_t sum, tn_ints x, tn_ints weights)
{
    __asm__ volatile("vmlalva.s16 %Q0, %R0, %q1, %q2" : "+r"(sum) : "w"(x), "w"(weights));
    return sum;
}

TN_INLINE tn_ints tn_join_sums(int32_t a, int32_t b, int32_t c, int32_t d)
{
    tn_ints x;
    __asm__ volatile("vmov %q0[2], %q0[0], %1, %3\n\tvmov %q0[3], %q0[1], %2, %4"
                     : "=w"(x)
                     : "r"(a), "r"(b), "r"(c), "r"(d));
    return x;
}

TN_INLINE tn_ints tn_low_halves(tn_ints halves)
{
    __asm__ volatile("vmovlb.s16 %q0, %q1" : "=w"(halves) : "w"(halves));
    return halves;
}

TN_INLINE tn_ints tn_add_low_halves(tn_ints sum, tn_ints halves)
{
    __asm__ volatile("vadd.i32 %q0, %q0, %q1" : "+w"(sum) : "w"(tn_low_halves(halves)));
    return sum;
}

TN_INLINE tn_ints tn_add_scaled(tn_ints sum, tn_ints x, int32_t q31_factor)
{
    __asm__ volatile("vqdmlah.s32 %q0, %q1, %2" : "+w"(sum) : "w"(x), "r"(q31_factor));
    return sum;
}

TN_INLINE tn_ints tn_narrow_to_low_halves(tn_ints x)
{
    __asm__("vqmovnb.s32 %q0, %q0" : "+w"(x));
    return x;
}

TN_INLINE tn_ints tn_set_high_halves(tn_ints halves, tn_ints x)
{
    __asm__("vqmovnt.s32 %q0, %q1" : "+w"(halves) : "w"(x));
    return halves;
}

TN_INLINE tn_ints tn_offset_halves(tn_ints halves, int32_t offset)
{
    __asm__("vqadd.s16 %q0, %q1, %2" : "=w"(halves) : "w"(halves), "r"(offset));
    return halves;
}

TN_INLINE tn_ints tn_halves_to_u8(tn_ints halves)
{
    __asm__("vqmovunb.s16 %q0, %q0" : "+w"(halves));
    return halves;
}

TN_INLINE tn_ints tn_halves_to_i8(tn_ints halves)
{
    __asm__("vqmovnb.s16 %q0, %q0" : "+w"(halves));
    return halves;
}

#endif
