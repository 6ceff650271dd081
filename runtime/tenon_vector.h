/* Tenon runtime: what every vector target shares. Sizes and counts are constants wherever these are called.
 *
 * An instruction set's header defines TN_LANES, includes tenon_lanes.h, defines the following, and includes
 * this.
 *
 *   tn_load_bytes(from, size)              `size` bytes, and zeros after them; it reads no further
 *   tn_store_bytes(to, v, first, size)     `size` bytes of v, from `first`, a multiple of TN_LANES
 *   tn_load_u8, _i8, _u16, _i16, _f16      `count` elements, one per lane
 *   tn_store_f16, tn_store_words           `count` lanes, as f16 or as their low 16 bits
 *   tn_pack_u8, tn_pack_i8                 four vectors in order, saturated to bytes
 *   tn_at_least(x, bound), tn_at_most      NaN if x is
 *   tn_high_product, tn_q31_product        as in tenon_scalar.h
 *   tn_fma                                 rounds twice only under TN_LACKS_FMA; tn_exact_fma never does
 *   tn_sqrt, tn_round_half_even, tn_round_floor, tn_min, tn_max
 *
 * And, if the target's row says that it has them:
 *
 *   tn_pack_low_u8, tn_pack_low_i8         as tn_pack_u8 and tn_pack_i8, of each lane's low 16 bits
 *   tn_dot_bytes(sum, x, weights)          adds four byte products to each lane
 *   tn_dot_words(sum, x, weights)          adds two 16-bit products
 *   tn_pack_i16(a, b, low, high)           two vectors in order, clamped, in 16 bits
 *   tn_load_i8_as_words(from)              a vector of such weights, from half as many bytes
 *   tn_interleave_bytes(to, a, b, c, d)    lane i of four vectors gets a[i], b[i], c[i] and d[i]
 *   tn_interleave_words(to, a, b)          lane i of four vectors gets a[i] and b[i], widened
 *   tn_fma_by_lane(sum, x, lane, weights)  as if every lane held that one of x; the dots have this form too
 *   tn_translate_bytes(table, bytes)       each byte's entry in a table of 256
 *   tn_translate_nibbles(table, bytes)     the entry of each byte's low half in a table of 16
 */
#ifndef TENON_VECTOR_H
#define TENON_VECTOR_H

#include "tenon_lanes.h"

/* For a compiler that picks its loads and stores by the alignment that it knows of. */
#ifndef TN_OF_WORDS
#define TN_OF_WORDS(pointer) (pointer)
#endif

TN_INLINE tn_ints tn_load_i32(const int32_t *from, int count)
{
    return tn_load_bytes(TN_OF_WORDS(from), 4 * count);
}

TN_INLINE tn_floats tn_load_f32(const float *from, int count)
{
    return (tn_floats)tn_load_bytes(TN_OF_WORDS(from), 4 * count);
}

TN_INLINE tn_floats tn_load_bf16(const uint16_t *from, int count)
{
    return (tn_floats)((tn_uints)tn_load_u16(from, count) << 16);
}

TN_INLINE void tn_store_i32(int32_t *to, tn_ints x, int count)
{
    tn_store_bytes(TN_OF_WORDS(to), x, 0, 4 * count);
}

TN_INLINE void tn_store_f32(float *to, tn_floats x, int count)
{
    tn_store_bytes(TN_OF_WORDS(to), (tn_ints)x, 0, 4 * count);
}

TN_INLINE void tn_store_bf16(uint16_t *to, tn_floats x, int count)
{
    tn_uints bits = (tn_uints)x;
    tn_uints rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
    tn_store_words(to, tn_choose(tn_equal(x, x), (tn_ints)rounded, (tn_ints)(bits >> 16 | 0x40)), count);
}

/* The same four bytes in every lane. */
TN_INLINE tn_ints tn_repeat_bytes(const void *from)
{
    int32_t bytes;
    __builtin_memcpy(&bytes, from, 4);
    return tn_ints_of(bytes);
}

/* Each byte holds several weights of `bits` bits. This gives low + step * the one at `position`. */
TN_INLINE tn_ints tn_unpack_bytes(tn_ints packed, int bits, int position, int low, int step)
{
    tn_bytes fields = (tn_bytes)((tn_uints)packed >> position & 0x01010101U * ((1U << bits) - 1));
    return (tn_ints)((step == 2 ? fields + fields : fields) + (uint8_t)low);
}

/* The field of `bits` bits at bit `from` of each byte, alone and at bit `to`. */
TN_INLINE tn_ints tn_move_bits(tn_ints packed, int bits, int from, int to)
{
    if (from + bits == 8 && !to)
        return (tn_ints)((tn_bytes)packed >> from);
    tn_uints moved = from > to ? (tn_uints)packed >> (from - to) : (tn_uints)packed << (to - from);
    return (tn_ints)(moved & 0x01010101U * (((1U << bits) - 1) << to));
}

/* Byte `at` of some vectors of `size` bytes, which are stored in `bits` bits a byte, one after another from
 * the lowest bit up. */
TN_INLINE int tn_read_code(const uint8_t *packed, int size, int at, int bits)
{
    int bit = at / size * bits;
    const uint8_t *byte = &packed[bit / 8 * size + at % size];
    int pair = bit % 8 + bits > 8 ? byte[0] | byte[size] << 8 : byte[0];
    return pair >> bit % 8 & ((1 << bits) - 1);
}

/* As tn_unpack_bytes, for weights that are loaded as 16 bits. */
TN_INLINE tn_ints tn_unpack_words(tn_ints packed, int bits, int position, int low, int step)
{
    typedef uint16_t words __attribute__((vector_size(4 * TN_LANES)));
    words fields = (words)((tn_uints)packed >> position & 0x00010001U * ((1U << bits) - 1));
    return (tn_ints)((step == 2 ? fields + fields : fields) + (uint16_t)low);
}

/* The low bits of each lane, moved to the lane's field of that number. */
TN_INLINE tn_ints tn_field(tn_ints x, int bits, int number)
{
    return (tn_ints)(((tn_uints)x & ((1U << bits) - 1)) << bits * number);
}

TN_INLINE void tn_store_vector(void *to, tn_ints x)
{
    __builtin_memcpy(to, &x, sizeof x);
}

TN_INLINE void tn_copy(void *to, const void *from, tn_index size)
{
    tn_index whole = size / TN_VECTOR_BYTES * TN_VECTOR_BYTES;
    for (tn_index at = 0; at < whole; at += TN_VECTOR_BYTES) {
        tn_store_bytes((char *)to + at, tn_load_bytes((const char *)from + at, TN_VECTOR_BYTES), 0,
                       TN_VECTOR_BYTES);
        TN_BARRIER(); /* or the loop would become a call */
    }
    /* The rest goes in pieces of a power of two, of which the last overlaps what came before. */
    int rest = (int)(size - whole);
    int piece = whole        ? TN_VECTOR_BYTES
                : rest >= 32 ? 32
                : rest >= 16 ? 16
                : rest >= 8  ? 8
                : rest >= 4  ? 4
                             : rest;
    piece = piece < TN_VECTOR_BYTES ? piece : TN_VECTOR_BYTES;
    if (rest > piece)
        tn_store_bytes(to, tn_load_bytes(from, piece), 0, piece);
    if (rest)
        tn_store_bytes((char *)to + size - piece, tn_load_bytes((const char *)from + size - piece, piece), 0,
                       piece);
}

TN_INLINE void tn_fill(void *to, int32_t four_bytes, tn_index size)
{
    tn_index whole = size / TN_VECTOR_BYTES * TN_VECTOR_BYTES;
    for (tn_index at = 0; at < whole; at += TN_VECTOR_BYTES) {
        tn_store_bytes((char *)to + at, tn_ints_of(four_bytes), 0, TN_VECTOR_BYTES);
        TN_BARRIER();
    }
    if (size > whole)
        tn_store_bytes((char *)to + whole, tn_ints_of(four_bytes), 0, (int)(size - whole));
}

/* Into the second-level cache. The address need not be valid. */
TN_INLINE void tn_prefetch(uintptr_t address)
{
    __builtin_prefetch((const void *)address, 0, 2);
}

/* Into the first-level cache, likewise. */
TN_INLINE void tn_prefetch_run(uintptr_t address, int size)
{
#pragma GCC unroll 32
    for (int at = 0; at < size; at += 64)
        __builtin_prefetch((const void *)(address + (uintptr_t)at), 0, 3);
}

/* Lane i holds i. */
TN_INLINE tn_ints tn_lane_numbers(void)
{
    static const int32_t numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return tn_load_i32(numbers, TN_LANES);
}

TN_INLINE float tn_sum_of_lanes(tn_floats x)
{
    typedef float quad __attribute__((vector_size(16)));
    union {
        tn_floats whole;
        quad quads[TN_LANES / 4];
    } parts = {x};
    quad sum = parts.quads[0];
#pragma GCC unroll 4
    for (int i = 1; i < TN_LANES / 4; i++)
        sum += parts.quads[i];
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

/* True if a lane is NaN, and seldom otherwise. */
TN_INLINE int tn_may_hold_nan(tn_floats x)
{
    return (int)__builtin_expect(__builtin_isnan(tn_sum_of_lanes(x)), 0);
}

/* A weight of -0 marks a gap: the input is another pixel's or group's, so that lane keeps its sum. */
TN_INLINE tn_floats tn_unless_gap(tn_floats weights, tn_floats new_sum, tn_floats sum)
{
    return tn_choose_floats((tn_ints)weights == INT32_MIN, sum, new_sum);
}

/* The lanes of a and then b that the constant indices name. */
#if defined(__clang__)
#define TN_SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#define TN_SHUFFLE_QUADS TN_SHUFFLE
#else
typedef int32_t tn_four_ints __attribute__((vector_size(16)));
#define TN_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (tn_ints){__VA_ARGS__})
#define TN_SHUFFLE_QUADS(a, b, ...) __builtin_shuffle(a, b, (tn_four_ints){__VA_ARGS__})
#endif

/* The first four lanes of the result are the sums of the lanes of a, b, c and d. Each is first folded to four
 * lanes. */
#define TN_DEFINE_SUM_EACH(name, type, lane_type)                                                            \
    TN_INLINE type name(type a, type b, type c, type d)                                                      \
    {                                                                                                        \
        typedef lane_type lanes __attribute__((vector_size(4 * TN_LANES)));                                  \
        typedef lane_type quad __attribute__((vector_size(16)));                                             \
        union {                                                                                              \
            lanes whole;                                                                                     \
            quad quads[TN_LANES / 4];                                                                        \
        } rows[4] = {{(lanes)a}, {(lanes)b}, {(lanes)c}, {(lanes)d}};                                        \
        quad sums[4];                                                                                        \
        _Pragma("GCC unroll 16") for (int i = 0; i < TN_LANES; i++) sums[i % 4] =                            \
            i < 4 ? rows[i].quads[0] : sums[i % 4] + rows[i % 4].quads[i / 4];                               \
        quad ab =                                                                                            \
            TN_SHUFFLE_QUADS(sums[0], sums[1], 0, 4, 1, 5) + TN_SHUFFLE_QUADS(sums[0], sums[1], 2, 6, 3, 7); \
        quad cd =                                                                                            \
            TN_SHUFFLE_QUADS(sums[2], sums[3], 0, 4, 1, 5) + TN_SHUFFLE_QUADS(sums[2], sums[3], 2, 6, 3, 7); \
        quad all = TN_SHUFFLE_QUADS(ab, cd, 0, 1, 4, 5) + TN_SHUFFLE_QUADS(ab, cd, 2, 3, 6, 7);              \
        return (type)tn_load_bytes(&all, sizeof all);                                                        \
    }

TN_DEFINE_SUM_EACH(tn_sum_each, tn_ints, uint32_t)
TN_DEFINE_SUM_EACH(tn_sum_each_floats, tn_floats, float)

#ifndef TN_HAS_LOOKUP_BYTES
/* The unsigned entries of a table of 256 bytes. */
TN_INLINE tn_ints tn_lookup_bytes(const void *table, tn_ints index)
{
    tn_ints entries = {0};
    for (int lane = 0; lane < TN_LANES; lane++)
        entries[lane] = ((const uint8_t *)table)[index[lane] & 0xFF];
    return entries;
}
#endif

/* 0 for lanes that are not positive. With no two neighbouring bits set, the float cannot round up to the next
 * power of two. */
TN_INLINE tn_ints tn_bit_lengths(tn_ints x)
{
    return (((tn_ints)tn_to_floats(x & ~(x >> 1)) >> 23) - 126) & (x > 0);
}

TN_INLINE tn_ints tn_wrap_lanes(tn_ints x, int bits)
{
    return (tn_ints)((tn_uints)x << (32 - bits)) >> (32 - bits);
}

#ifndef TN_LACKS_FMA
#define tn_exact_fma tn_fma
#endif

#ifndef TN_HELD
#define TN_HELD(vector) (vector)
#endif

#ifndef TN_HAS_SHIFT_NEAREST
/* x / 2^shift to the nearest, for shifts of 0 to 31. `ties_go_up` is 0 or 1. */
TN_INLINE tn_ints tn_shift_nearest_lanes(tn_ints x, tn_ints shift, tn_ints ties_go_up)
{
    tn_uints mask = ((tn_uints)tn_ints_of(1) << (tn_uints)shift) - 1;
    tn_uints carry = (((tn_uints)x & mask) + ((mask + (tn_uints)ties_go_up) >> 1)) >> (tn_uints)shift;
    return tn_add(x >> shift, (tn_ints)carry);
}

/* The same for shifts from 1, and an x above INT32_MIN. */

TN_INLINE tn_ints tn_shift_half_up_lanes(tn_ints x, tn_ints shift)
{
    x >>= (shift - 1) & 31;
    return tn_sub(x, x >> 1);
}

TN_INLINE tn_ints tn_shift_half_away_lanes(tn_ints x, tn_ints shift)
{
    return tn_shift_half_up_lanes(tn_add(x, x >> 31), shift);
}
#endif

#endif
