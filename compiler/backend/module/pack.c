/* Packs a constant in the layout that its kernel chose. */
#include "backend/module/module.h"
#include "support/numbers.h"

#include <math.h>
#include <string.h>

enum { MOST_POINTS = 6, TAPS = 9 };

/* As in tenon_winograd.h. The last point is at infinity. */
static const double points[2][MOST_POINTS - 1] = {{0, 1, -1}, {0, 0.625, -0.625, 1.5, -1.5}};

static void evaluate_at_points(int span, double rows[MOST_POINTS][3])
{
    const double *at = points[span == MOST_POINTS];
    for (int i = 0; i < span - 1; i++) {
        double divisor = 1;
        for (int other = 0; other < span - 1; other++)
            divisor *= other == i ? 1 : at[i] - at[other];
        for (int power = 0; power < 3; power++)
            rows[i][power] = pow(at[i], power) / divisor;
    }
    rows[span - 1][2] = 1;
}

/* From [output, tap, input] to [position, output, input]. */
static const Tensor *winograd_weights(Job *job, const Tensor *weights, int64_t inputs, int span)
{
    const float *values = weights->data;
    int64_t outputs = tensor_count(weights) / TAPS / inputs;
    double rows[MOST_POINTS][3] = {{0}};
    evaluate_at_points(span, rows);
    Tensor *result = tensor_new(job, F32, SHAPE((int64_t)span * span, outputs, inputs));
    float *next = result->data;
    for (int position = 0; position < span * span; position++) {
        double factors[TAPS];
        for (int tap = 0; tap < TAPS; tap++)
            factors[tap] = rows[position / span][tap / 3] * rows[position % span][tap % 3];
        for (int64_t output = 0; output < outputs; output++) {
            for (int64_t input = 0; input < inputs; input++) {
                double sum = 0;
                for (int tap = 0; tap < TAPS; tap++)
                    sum += factors[tap] * values[(output * TAPS + tap) * inputs + input];
                *next++ = (float)sum;
            }
        }
    }
    return result;
}

/* For tn_winograd_suits(): each input channel's share of the squares of the weights. */
static const Tensor *channel_shares(Job *job, const Tensor *weights, int64_t inputs)
{
    const float *values = weights->data;
    double *squares = NEW_ARRAY(job, double, inputs);
    double total = 0;
    for (int64_t i = 0, count = tensor_count(weights); i < count; i++) {
        squares[i % inputs] += (double)values[i] * values[i];
        total += (double)values[i] * values[i];
    }
    Tensor *result = tensor_new(job, F32, SHAPE(inputs));
    for (int64_t input = 0; input < inputs; input++)
        ((float *)result->data)[input] = (float)(squares[input] / total);
    return result;
}

typedef struct Packing {
    const Layout *layout;
    const Tensor *source;
    Tensor *packed; /* the piece at hand */
} Packing;

/* Where one channel's weights are in the source. */
typedef struct Channel {
    int64_t first;
    const int64_t *offsets;
} Channel;

/* `number` counts through all the matrices. */
static Channel channel_at(const Layout *layout, int64_t number)
{
    const LayoutForm *form = &layout->form;
    return (Channel){layout->channel_offsets[number],
                     layout->depth_offsets + number % form->channels / form->phase_channels * form->slots};
}

static Scalar weight_at(const Packing *p, Channel channel, int64_t slot)
{
    const LayoutForm *form = &p->layout->form;
    if (channel.first == NO_WEIGHT)
        return (Scalar){0};
    if (channel.offsets[slot] == NO_WEIGHT)
        return form->gaps ? (Scalar){.real = -0.0} : (Scalar){0};
    Scalar weight = tensor_get(p->source, channel.first + channel.offsets[slot]);
    return form->gaps == GAPS_IN_TABLES && weight.real == 0 ? (Scalar){0} : weight;
}

static void put_weight(const Packing *p, int64_t start, int64_t index, int part, Scalar weight)
{
    const LayoutForm *form = &p->layout->form;
    uint8_t *bytes = (uint8_t *)p->packed->data + start;
    int bits = 8 / (int)form->per_element;
    if (bits < 8) {
        bytes[index] |=
            (uint8_t)(((weight.integer - form->low) / form->step & ((1 << bits) - 1)) << part * bits);
    } else if (form->is_stream && form->element == I16) {
        bytes[2 * index] = (uint8_t)weight.integer;
        bytes[2 * index + 1] = (uint8_t)(weight.integer >> 8);
    } else {
        tensor_set(p->packed, start + index, weight);
    }
}

/* Most weights keep their bits, and large models have no time to convert each one and back. */
static bool only_moves_weights(const Packing *p)
{
    const LayoutForm *form = &p->layout->form;
    return p->source->type.element == p->packed->type.element && form->element == p->packed->type.element &&
           form->per_element == 1 && !form->gaps && !form->packs_pairs && !p->layout->raises;
}

static void move_weight(uint8_t *to, const uint8_t *from, int size)
{
    switch (size) {
    case 1: *to = *from; break;
    case 2: memcpy(to, from, 2); break;
    case 4: memcpy(to, from, 4); break;
    default: memcpy(to, from, 8);
    }
}

/* The channel is number `place` of a block of `count`, whose weights begin at `start`. */
static void pack_channel(const Packing *p, int64_t number, int64_t place, int64_t count, int64_t start)
{
    const LayoutForm form = p->layout->form;
    int64_t k = form.k;
    int64_t run = layout_run(&form);
    int64_t load = place / form.n * form.n * k + place % form.n * run;
    Channel channel = form.slots ? channel_at(p->layout, number) : (Channel){0};
    bool only_moves = only_moves_weights(p);
    int size = element_size(p->source->type.element);
    uint8_t *to = p->packed->data;
    const uint8_t *from = p->source->data;
    for (int64_t slot = 0, part = 0; slot < form.slots;) {
        for (int64_t product = 0; product < k; product++, slot++) {
            int64_t index = load + product + (product < run ? 0 : product / run * (form.n - 1) * run);
            if (only_moves) {
                if (channel.first != NO_WEIGHT && channel.offsets[slot] != NO_WEIGHT)
                    move_weight(to + (start + index) * size,
                                from + (channel.first + channel.offsets[slot]) * size, size);
                continue;
            }
            Scalar weight = weight_at(p, channel, slot);
            if (p->layout->raises)
                weight.integer *= 1 << p->layout->raises[number];
            if (form.packs_pairs && place % 2) /* a negative low byte borrows from the high one */
                weight.integer -= weight_at(p, channel_at(p->layout, number - 1), slot).integer < 0;
            put_weight(p, start, index, (int)part, weight);
        }
        part = part + 1 == form.per_element ? 0 : part + 1;
        load += part ? 0 : count * k;
    }
}

static int64_t block_length(const LayoutForm *form, int64_t first)
{
    return min64(form->block, form->channels - first % form->channels);
}

/* Packs the whole blocks of channels from `begin` up to `end`. */
static const Tensor *pack_blocks(Job *job, Packing p, Element element, int64_t begin, int64_t end)
{
    const Layout *layout = p.layout;
    const LayoutForm *form = &layout->form;
    p.packed = tensor_new(job, element, SHAPE((end - begin) * layout_channel_size(layout)));
    uint8_t *bytes = p.packed->data;
    if (form->transform == IN_STRIPS) {
        pack_strips(layout, p.source, begin, end, bytes);
        return p.packed;
    }
    for (int64_t first = begin, count; first < end; first += count) {
        count = block_length(form, first);
        int64_t head = (first - begin) * layout_channel_size(layout);
        int64_t weights = head + count * form->head_bytes;
        if (form->head_bytes)
            memcpy(bytes + head, layout->heads + first * form->head_bytes,
                   (size_t)(count * form->head_bytes));
        for (int64_t place = 0; place < count; place++)
            pack_channel(&p, first + place, place, count, weights);
        if (form->tail_bytes)
            memcpy(bytes + weights + count * layout_weight_size(layout),
                   layout->tails + first * form->tail_bytes, (size_t)(count * form->tail_bytes));
    }
    return p.packed;
}

static Packing start_packing(Job *job, const Buffer *constant)
{
    const LayoutForm *form = &constant->layout->form;
    Packing p = {constant->layout, tensor_in_use(job, constant->values), NULL};
    if (form->transform == CHANNEL_SHARES)
        p.source = channel_shares(job, p.source, form->inputs);
    else if (form->transform == WINOGRAD_2 || form->transform == WINOGRAD_4)
        p.source = winograd_weights(job, p.source, form->inputs, form->transform == WINOGRAD_2 ? 4 : 6);
    return p;
}

const Tensor *pack_constant(Job *job, const Buffer *constant)
{
    if (!constant->layout)
        return constant->values;
    if (constant->layout->codebook)
        return pack_codes(job, constant->layout, constant->values);
    const LayoutForm *form = &constant->layout->form;
    return pack_blocks(job, start_packing(job, constant), constant->element, 0,
                       form->matrices * form->channels);
}

void stream_constant(Job *job, const Buffer *constant, Sink sink)
{
    enum { PIECE_ELEMENTS = 1 << 14 };
    if (!constant->layout || constant->layout->codebook) {
        pour(job, sink, (Bytes){pack_constant(job, constant)->data, (size_t)constant->size});
        return;
    }
    const LayoutForm *form = &constant->layout->form;
    int64_t channels = form->matrices * form->channels;
    Job *whole = job_temporary(job);
    Job *scratch = job_temporary(whole);
    Packing p = start_packing(whole, constant);
    for (int64_t begin = 0, end = 0; begin < channels; begin = end, job_clear(scratch)) {
        while (end < channels && (end - begin) * layout_channel_size(p.layout) < PIECE_ELEMENTS)
            end += block_length(form, end);
        const Tensor *piece = pack_blocks(scratch, p, constant->element, begin, end);
        sink.take(sink.self, (Bytes){piece->data, (size_t)type_bytes(piece->type)});
    }
    job_free(whole);
}
