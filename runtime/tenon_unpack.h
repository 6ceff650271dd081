/* Tenon runtime: unpacks compressed weights, a few channels at a time. ISO C99, freestanding.
 *
 * A compressed constant has these parts, in this order. Numbers and codes have their highest bit first.
 *
 *   starts  for each portion, the bit of the codes at which it begins; none if all codes have one width
 *   spans   pairs of counts: of a channel's weights, and then of the zeros that pad them; none if only one
 *   limits  of a Huffman code, for each length from the shortest: the least 24 bits that begin a longer
 *           code, and how far a code of this length lies above the position of its value
 *   values  the tables, or the values of the Huffman code
 *   codes   channel after channel, and then four spare bytes */
#ifndef TENON_UNPACK_H
#define TENON_UNPACK_H

#include "tenon_scalar.h"

typedef enum tn_scheme {
    TN_BY_TABLES,  /* a code is a position in its channel's table */
    TN_BY_PRUNING, /* a bit of 0 stands for the filler, and a 1 is followed by the value */
    TN_BY_HUFFMAN
} tn_scheme;

/* Every member is a constant where it is used, so only one scheme's code is left. */
typedef struct tn_packing {
    tn_scheme scheme;
    int bits;                  /* of a code, or of the shortest */
    int value_size, is_signed; /* as a value is stored */
    int size, is_float;        /* and as it is unpacked */
    uint32_t filler;
    tn_index channels, depth;              /* of a portion */
    tn_index table_channels, table_size;   /* so many channels share a table of so many bytes */
    tn_index spans, limits, values, codes; /* where the parts begin */
    /* A portion is unpacked to blocks of channels, which take turns with a run of their slots each. */
    tn_index padded_channels, slots, block, block_size, run;
} tn_packing;

TN_INLINE uint32_t tn_read_number(const uint8_t *from, int size)
{
    const uint32_t first = from[0];
    if (size < 4) {
        return size == 1 ? first : (first << 8) | from[1];
    }
    return (first << 24) | ((uint32_t)from[1] << 16) | ((uint32_t)from[2] << 8) | from[3];
}

/* At least 25 bits from that one on, at the top of a word. */
TN_INLINE uint32_t tn_peek_bits(const uint8_t *codes, uint32_t at)
{
    return tn_read_number(&codes[at / 8U], 4) << (at % 8U);
}

TN_INLINE void tn_put_weight(const tn_packing *p, void *to, tn_index at, uint32_t value)
{
    const uint32_t sign =
        p->is_signed && p->value_size < p->size ? (uint32_t)1 << (8 * p->value_size - 1) : 0U;
    union {
        uint32_t bits;
        float real;
    } weight;
    weight.bits = (value ^ sign) - sign;
    if (p->size == 1) {
        ((uint8_t *)to)[at] = (uint8_t)weight.bits;
    } else if (p->size == 2) {
        ((uint16_t *)to)[at] = (uint16_t)weight.bits;
    } else if (p->is_float) {
        ((float *)to)[at] = weight.real;
    } else {
        ((uint32_t *)to)[at] = weight.bits;
    }
}

/* How far a slot lies from its channel's first. */
TN_INLINE tn_index tn_slot_offset(const tn_packing *p, tn_index slot)
{
    return p->block == 1 ? slot : slot + (tn_index)((size_t)slot / (size_t)p->run) * (p->block - 1) * p->run;
}

TN_INLINE uint32_t tn_table_value(const tn_packing *p, const uint8_t *table, uint32_t position)
{
    return tn_read_number(&table[position * (uint32_t)p->value_size], p->value_size);
}

/* Moves `at` past the code. */
TN_INLINE uint32_t tn_next_value(const tn_packing *p, const uint8_t *from, const uint8_t *table, uint32_t *at)
{
    const uint32_t top = tn_peek_bits(&from[p->codes], *at);
    if (p->scheme == TN_BY_TABLES) {
        *at += (uint32_t)p->bits;
        return tn_table_value(p, table, top >> (32 - p->bits));
    }
    if (p->scheme == TN_BY_HUFFMAN) {
        const uint8_t *limit = &from[p->limits];
        int length = p->bits;
        for (; (top >> 8) >= tn_read_number(limit, 4); limit += 8) {
            length++;
        }
        *at += (uint32_t)length;
        return tn_table_value(p, table, (top >> (32 - length)) - tn_read_number(&limit[4], 4));
    }
    if ((top >> 31) == 0U) {
        *at += 1U;
        return p->filler;
    }
    *at += 1U + 8U * (uint32_t)p->value_size;
    if (p->value_size < 4) {
        return (top << 1) >> (32 - 8 * p->value_size);
    }
    return ((top << 1) & 0xFFFF0000U) | (tn_peek_bits(&from[p->codes], *at - 16U) >> 16);
}

TN_INLINE void tn_put_two(const tn_packing *p, void *to, tn_index slot, const uint8_t *table, uint32_t top)
{
    tn_put_weight(p, to, tn_slot_offset(p, slot), tn_table_value(p, table, top >> (32 - p->bits)));
    tn_put_weight(p, to, tn_slot_offset(p, slot + 1),
                  tn_table_value(p, table, (top << p->bits) >> (32 - p->bits)));
}

TN_INLINE void tn_put_four(const tn_packing *p, void *to, tn_index slot, const uint8_t *table,
                           const uint8_t *codes, uint32_t at)
{
    const uint32_t top = tn_peek_bits(codes, at);
    const uint32_t half = 2U * (uint32_t)p->bits;
    tn_put_two(p, to, slot, table, top);
    tn_put_two(p, to, slot + 2, table, p->bits <= 6 ? top << half : tn_peek_bits(codes, at + half));
}

TN_INLINE void *tn_weight_at(const tn_packing *p, void *to, tn_index at)
{
    return &((uint8_t *)to)[at * p->size];
}

/* Fills a channel's slots from `slot` up to `end`. Returns the bit after their codes. */
TN_INLINE uint32_t tn_unpack_span(const tn_packing *p, void *to, tn_index slot, tn_index end,
                                  const uint8_t *from, const uint8_t *table, uint32_t first_bit)
{
    /* Eight codes of one width are whole bytes. */
    const tn_index groups = p->scheme == TN_BY_TABLES && slot % 8 == 0 && end > slot ? (end - slot) / 8 : 0;
    uint32_t at = first_bit + (uint32_t)groups * 8U * (uint32_t)p->bits;
    const uint32_t skipped = first_bit % 8U;
    TN_LOOP
    for (tn_index group = 0; group < groups; group++) {
        const uint8_t *codes = &from[p->codes + (tn_index)(first_bit / 8U) + group * p->bits];
        void *eight = tn_weight_at(p, to, tn_slot_offset(p, slot + 8 * group));
        tn_put_four(p, eight, 0, table, codes, skipped);
        tn_put_four(p, eight, 4, table, &codes[p->bits / 2], skipped + 4U * (uint32_t)(p->bits % 2));
    }
    TN_LOOP
    for (tn_index next = slot + 8 * groups; next < end; next++) {
        tn_put_weight(p, to, tn_slot_offset(p, next), tn_next_value(p, from, table, &at));
    }
    return at;
}

TN_INLINE void tn_clear_span(const tn_packing *p, void *to, tn_index slot, tn_index end)
{
    TN_LOOP
    for (tn_index next = slot; next < end; next++) {
        tn_put_weight(p, to, tn_slot_offset(p, next), 0U);
    }
}

/* Some slots of some channels of a portion. Its parts are taken in order, and `next_bit` leads from one to
 * the next. */
TN_INLINE void tn_unpack_part(const tn_packing *p, void *to, const uint8_t *from, tn_index portion,
                              tn_index first_channel, tn_index end_channel, tn_index first_slot,
                              tn_index end_slot, uint32_t *next_bit)
{
    const int has_spans = p->limits > p->spans;
    uint32_t at = first_channel > 0 || first_slot > 0 ? *next_bit
                  : p->scheme == TN_BY_TABLES
                      ? (uint32_t)(portion * p->channels * p->depth) * (uint32_t)p->bits
                      : tn_read_number(&from[4 * portion], 4);
    TN_LOOP
    for (tn_index channel = first_channel; channel < end_channel; channel++) {
        void *own = tn_weight_at(p, to, channel / p->block * p->block_size + channel % p->block * p->run);
        const tn_index table = (portion * p->channels + channel) / p->table_channels * p->table_size;
        tn_index slot = 0;
        for (tn_index span = p->spans; channel < p->channels && span < p->limits + !has_spans; span += 8) {
            const tn_index end = slot + (has_spans ? (tn_index)tn_read_number(&from[span], 4) : p->depth);
            at = tn_unpack_span(p, own, tn_longer(slot, first_slot), tn_shorter(end, end_slot), from,
                                &from[p->values + table], at);
            slot = end + (has_spans ? (tn_index)tn_read_number(&from[span + 4], 4) : 0);
            tn_clear_span(p, own, tn_longer(end, first_slot), tn_shorter(slot, end_slot));
        }
        tn_clear_span(p, own, tn_longer(slot, first_slot), end_slot);
    }
    *next_bit = at;
}

TN_INLINE void tn_unpack(const tn_packing *p, void *to, const uint8_t *from, tn_index portion)
{
    uint32_t next_bit = 0;
    tn_unpack_part(p, to, from, portion, 0, p->padded_channels, 0, p->slots, &next_bit);
}

#endif
