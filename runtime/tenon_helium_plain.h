/* Tenon runtime: the functions of tenon_helium.h in plain C, for builds that may not use vector registers.
 * A vector is four lanes, or eight halves, or sixteen bytes. */
#ifndef TENON_HELIUM_PLAIN_H
#define TENON_HELIUM_PLAIN_H

typedef int16_t tn_halves __attribute__((vector_size(16)));
typedef int8_t tn_signed_bytes __attribute__((vector_size(16)));

#define TN_PLAIN static __attribute__((noinline, unused))

/* A function whose result has `count` lanes of `type`, each with this value. */
#define TN_DEFINE_PLAIN(name, parameters, type, count, value) \
    TN_PLAIN tn_ints tn_##name parameters                     \
    {                                                         \
        type result = {0};                                    \
        for (int i = 0; i < (count); i++)                     \
            result[i] = (value);                              \
        return (tn_ints)result;                               \
    }
#define TN_DEFINE_LANES(name, parameters, value) \
    TN_DEFINE_PLAIN(name, parameters, tn_ints, 4, (int32_t)(value))
#define TN_DEFINE_HALVES(name, parameters, value) \
    TN_DEFINE_PLAIN(name, parameters, tn_halves, 8, (int16_t)(value))
#define TN_HALF(x) ((tn_halves)(x))[i]

TN_DEFINE_LANES(widen_i8, (const int8_t *from), from[i])
TN_DEFINE_LANES(widen_u8, (const uint8_t *from), from[i])
TN_DEFINE_LANES(widen_i16, (const int16_t *from), from[i])
TN_DEFINE_LANES(widen_u16, (const uint16_t *from), from[i])
TN_DEFINE_HALVES(widen_to_halves, (const int8_t *from), from[i])

TN_DEFINE_LANES(min, (tn_ints a, tn_ints b), a[i] < b[i] ? a[i] : b[i])
TN_DEFINE_LANES(max, (tn_ints a, tn_ints b), a[i] > b[i] ? a[i] : b[i])
TN_DEFINE_LANES(high_product, (tn_ints a, tn_ints b), tn_high_product32(a[i], b[i]))
TN_DEFINE_LANES(q31_product, (tn_ints a, tn_ints b), tn_q31_product32(a[i], b[i]))
TN_DEFINE_LANES(q31_floor_product, (tn_ints a, tn_ints b), (int64_t)a[i] * b[i] >> 31)
/* Down by 0 to 31 bits, given as a negative count. Ties go up. */
TN_DEFINE_LANES(rounding_shift, (tn_ints x, tn_ints count), tn_shift_nearest32(x[i], -count[i] & 31, 1))
TN_DEFINE_LANES(join_sums, (int32_t a, int32_t b, int32_t c, int32_t d), ((tn_ints){a, b, c, d})[i])
TN_DEFINE_LANES(low_halves, (tn_ints halves), (int16_t)halves[i])
TN_DEFINE_LANES(add_low_halves, (tn_ints sum, tn_ints halves), (int64_t)sum[i] + (int16_t)halves[i])
TN_DEFINE_LANES(even_products, (tn_ints a, tn_ints b), (int16_t)a[i] * (int16_t)b[i])
TN_DEFINE_LANES(odd_products, (tn_ints a, tn_ints b), (a[i] >> 16) * (b[i] >> 16))
TN_DEFINE_LANES(add_lanes, (tn_ints a, tn_ints b), (int64_t)a[i] + b[i])
/* The result must fit. */
TN_DEFINE_LANES(add_scaled, (tn_ints sum, tn_ints x, int32_t q31_factor),
                sum[i] + ((int64_t)x[i] * q31_factor >> 31))

TN_DEFINE_HALVES(min_halves, (tn_ints a, tn_ints b), TN_HALF(a) < TN_HALF(b) ? TN_HALF(a) : TN_HALF(b))
TN_DEFINE_HALVES(max_halves, (tn_ints a, tn_ints b), TN_HALF(a) > TN_HALF(b) ? TN_HALF(a) : TN_HALF(b))
TN_DEFINE_HALVES(multiply_halves, (tn_ints a, tn_ints b), TN_HALF(a) * TN_HALF(b))
TN_DEFINE_HALVES(add_halves, (tn_ints a, tn_ints b), TN_HALF(a) + TN_HALF(b))
/* The high halves are then of no use. */
TN_DEFINE_HALVES(narrow_to_low_halves, (tn_ints x), tn_clamp32(x[i / 2], INT16_MIN, INT16_MAX))
TN_DEFINE_HALVES(set_high_halves, (tn_ints halves, tn_ints x),
                 i % 2 ? tn_clamp32(x[i / 2], INT16_MIN, INT16_MAX) : TN_HALF(halves))
TN_DEFINE_HALVES(offset_halves, (tn_ints halves, int32_t offset),
                 tn_clamp32(TN_HALF(halves) + offset, INT16_MIN, INT16_MAX))
/* Only the low byte of each half counts afterwards. */
TN_DEFINE_HALVES(halves_to_u8, (tn_ints halves), tn_clamp32(TN_HALF(halves), 0, UINT8_MAX))
TN_DEFINE_HALVES(halves_to_i8, (tn_ints halves), tn_clamp32(TN_HALF(halves), INT8_MIN, INT8_MAX))

TN_PLAIN int32_t tn_add_products(int32_t sum, tn_ints x, tn_ints weights)
{
    for (int i = 0; i < 16; i++)
        sum = (int32_t)((int64_t)sum + ((tn_signed_bytes)x)[i] * ((tn_signed_bytes)weights)[i]);
    return sum;
}

TN_PLAIN int64_t tn_add_long_products(int64_t sum, tn_ints x, tn_ints weights)
{
    for (int i = 0; i < 8; i++)
        sum = (int64_t)((uint64_t)sum + (uint64_t)(TN_HALF(x) * TN_HALF(weights)));
    return sum;
}

#define tn_add_half_products(sum, x, weights) ((int32_t)tn_add_long_products(sum, x, weights))

/* Every `stride`th byte of the vector. */
TN_PLAIN void tn_store_every(void *to, tn_ints x, int stride)
{
    for (int i = 0; i * stride < 16; i++)
        ((uint8_t *)to)[i] = ((tn_bytes)x)[i * stride];
}

TN_INLINE void tn_narrow_to_bytes(void *to, tn_ints x)
{
    tn_store_every(to, x, 4);
}

TN_INLINE void tn_narrow_to_words(void *to, tn_ints x)
{
    for (int i = 0; i < TN_LANES; i++)
        ((uint16_t *)to)[i] = (uint16_t)x[i];
}

TN_INLINE const int8_t *tn_step_on(const int8_t **pointer, tn_index step)
{
    *pointer += step;
    return *pointer - step;
}

TN_INLINE tn_pair tn_load_pair(const int8_t *from)
{
    return (tn_pair){tn_load_word(from), tn_load_word(from + 4)};
}

/* Loads and stores that then move the pointer on by a constant. */
#define tn_next_bytes(pointer, home, step) ((tn_ints) * (const tn_loose_bytes *)tn_step_on(&(pointer), step))
#define tn_next_halves(pointer, home, step) tn_widen_to_halves(tn_step_on(&(pointer), step))
#define tn_next_lanes(pointer, home, step) tn_widen_i8(tn_step_on(&(pointer), step))
#define tn_next_eight(pointer, home, step) \
    ((tn_ints) * (const tn_loose_bytes *)(((pointer) += (step)) - (step)))
#define tn_next_eight_anywhere(pointer, step) tn_next_eight(pointer, x0, step)
#define tn_next_sums(pointer, step) tn_load_pair(tn_step_on(&(pointer), step))
#define tn_put_halves(pointer, x, step) (tn_store_every(pointer, x, 2), (pointer) += (step))
#define tn_put_lanes(pointer, x, step) (tn_store_every(pointer, x, 4), (pointer) += (step))
#define tn_put_wide_halves(pointer, x, step) \
    (*(tn_loose_bytes *)(pointer) = (tn_bytes)(x), (pointer) += (step))
#define tn_put_wide_lanes(pointer, x, step) (tn_narrow_to_words(pointer, x), (pointer) += (step))

#endif
