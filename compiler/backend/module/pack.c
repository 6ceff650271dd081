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
    Tensor *packed;
} Packing;

/* `channel` counts through all the matrices. */
static Scalar weight_at(const Packing *p, int64_t channel, int64_t slot)
{
    const LayoutForm *form = &p->layout->form;
    int64_t first = p->layout->channel_offsets[channel];
    if (first == NO_WEIGHT)
        return (Scalar){0};
    int64_t offset =
        p->layout->depth_offsets[channel % form->channels / form->phase_channels * form->slots + slot];
    if (offset == NO_WEIGHT)
        return form->gaps ? (Scalar){.real = -0.0} : (Scalar){0};
    Scalar weight = tensor_get(p->source, first + offset);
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

/* The channel is number `place` of a block of `count`, whose weights begin at `start`. */
static void pack_channel(const Packing *p, int64_t channel, int64_t place, int64_t count, int64_t start)
{
    const LayoutForm *form = &p->layout->form;
    int64_t k = form->k;
    int64_t run = form->in_halves ? k / 2 : k; /* of one channel's weights, in a vector */
    int64_t first = place / form->n * form->n * k + place % form->n * run;
    for (int64_t slot = 0, step = 0; slot < form->slots; step++) {
        int64_t load = first + step / form->per_element * count * k;
        for (int64_t product = 0; product < k; product++, slot++) {
            Scalar weight = weight_at(p, channel, slot);
            if (p->layout->raises)
                weight.integer *= 1 << p->layout->raises[channel];
            if (form->packs_pairs && place % 2) /* a negative low byte borrows from the high one */
                weight.integer -= weight_at(p, channel - 1, slot).integer < 0;
            put_weight(p, start, load + product + (product >= run) * (form->n - 1) * run,
                       (int)(step % form->per_element), weight);
        }
    }
}

const Tensor *pack_constant(Job *job, const Buffer *constant)
{
    const Layout *layout = constant->layout;
    if (!layout)
        return constant->values;
    const LayoutForm *form = &layout->form;
    Packing p = {layout, constant->values,
                 tensor_new(job, constant->element, SHAPE(constant->size / element_size(constant->element)))};
    if (form->transform == CHANNEL_SHARES)
        p.source = channel_shares(job, p.source, form->inputs);
    else if (form->transform != AS_GIVEN)
        p.source = winograd_weights(job, p.source, form->inputs, form->transform == WINOGRAD_2 ? 4 : 6);
    uint8_t *bytes = p.packed->data;
    for (int64_t first = 0, count; first < form->matrices * form->channels; first += count) {
        count = min64(form->block, form->channels - first % form->channels);
        int64_t head = first * layout_channel_size(layout);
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
