/* Writes compressed weights, as runtime/tenon_unpack.h describes them. */
#include "backend/module/module.h"

typedef struct BitWriter {
    uint8_t *bytes;
    int64_t at; /* in bits */
} BitWriter;

static void put_bits(BitWriter *writer, uint64_t bits, int length)
{
    for (int i = length - 1; i >= 0; i--, writer->at++)
        writer->bytes[writer->at / 8] |= (uint8_t)((bits >> i & 1) << (7 - writer->at % 8));
}

static void put_limits(BitWriter *writer, const Codebook *codebook)
{
    uint64_t code = 0;
    uint64_t position = 0;
    for (int length = codebook->shortest; length <= codebook->longest; length++, code *= 2) {
        uint64_t distance = code - position;
        code += (uint64_t)codebook->counts[length];
        position += (uint64_t)codebook->counts[length];
        put_bits(writer, code << (LONGEST_CODE - length), 32);
        put_bits(writer, distance, 32);
    }
}

const Tensor *pack_codes(Job *job, const Layout *layout, const Tensor *values)
{
    const Codebook *codebook = layout->codebook;
    const LayoutForm *form = &layout->form;
    CompressedParts parts = layout_parts(job, layout);
    Tensor *packed = tensor_new(job, U8, SHAPE(parts.end));
    BitWriter head = {packed->data, 0};
    BitWriter codes = {head.bytes + parts.codes, 0};
    int64_t channel = 0;
    for (int64_t i = 0; i < form->matrices * form->channels; i++) {
        if (i % form->channels == 0 && parts.spans)
            put_bits(&head, (uint64_t)codes.at, 32);
        if (layout->channel_offsets[i] == NO_WEIGHT)
            continue;
        for (const int64_t *offset = layout->depth_offsets; offset < layout->depth_offsets + form->slots;
             offset++) {
            if (*offset == NO_WEIGHT)
                continue;
            CodeWord word = codebook_word(
                codebook, channel, codebook_value(codebook, values, layout->channel_offsets[i] + *offset));
            put_bits(&codes, word.bits, word.length);
        }
        channel++;
    }
    SpanList spans = layout_spans(job, layout);
    for (int i = 0; i < spans.count; i++) {
        put_bits(&head, (uint64_t)spans.items[i].weights, 32);
        put_bits(&head, (uint64_t)spans.items[i].zeros, 32);
    }
    if (codebook->scheme == BY_HUFFMAN)
        put_limits(&head, codebook);
    for (const uint32_t *value = codebook->values; head.at < 8 * parts.codes; value++)
        put_bits(&head, *value, 8 * codebook->value_size);
    ASSERT(codes.at == codebook->code_bits);
    return packed;
}
