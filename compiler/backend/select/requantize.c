/* The constants with which a machine's requantizer gives exactly the codes of a rescale. */
#include "backend/select/selector.h"
#include "support/numbers.h"

/* SMMLA keeps the high word of a product. A sum that is first raised by this many bits loses nothing that
 * matters in the low word. One that is rounded only once may need no raise at all. */
enum { LEAST_RAISE = 2, MOST_RAISE = 8 };

static bool is_constant_channel(const SumRescale *rescale, int64_t channel)
{
    return rescale->channels[channel].codes.low == rescale->channels[channel].codes.high;
}

/* For a channel that gives one code only. The half keeps it clear of what is taken off a negative sum. */
static Line constant_line(const SumRescale *rescale, int64_t channel, int shift)
{
    int64_t code = rescale->channels[channel].codes.low;
    return (Line){0, (int32_t)((2 * code + 1) * (INT64_C(1) << (shift - 1))), shift};
}

static bool fits_word(int64_t value)
{
    return value >= INT32_MIN && value <= INT32_MAX;
}

static bool find_line(const SumRescale *rescale, int64_t channel, int raise, Line *line)
{
    Scaling scaling = rescale->channels[channel];
    int shift = scaling.shift + raise - 1;
    if (shift < 1)
        return false;
    int64_t first_half = (INT64_C(1) << raise) / 4;
    int64_t offset =
        (2 * (int64_t)rescale->zero + 1) * (INT64_C(1) << (shift - 1)) + rescale->rounds_twice * first_half;
    int64_t low = scaling.sums.low * (INT64_C(1) << raise);
    int64_t high = scaling.sums.high * (INT64_C(1) << raise);
    *line = (Line){scaling.multiplier, (int32_t)offset, shift};
    return shift < 32 && fits_word(low) && fits_word(high) &&
           fits_word(offset + min64(low, 0) / 2 - 2 * first_half - 1) &&
           fits_word(offset + max64(high, 0) / 2);
}

/* With a common shift, each channel is raised as far as gives it that shift. */
static bool find_lines(Requantization *r)
{
    const SumRescale *rescale = r->rescale;
    for (int64_t channel = 0; channel < rescale->channel_count; channel++) {
        int raise = r->common_shift ? r->common_shift + 1 - rescale->channels[channel].shift : r->raise;
        if (!r->is_uniform && is_constant_channel(rescale, channel)) {
            r->lines[channel] =
                constant_line(rescale, channel, r->common_shift ? r->common_shift : MOST_RAISE + 1);
            raise = 0;
        } else if (raise > (rescale->minds_sign ? r->raise : MOST_RAISE) ||
                   !find_line(rescale, channel, raise, &r->lines[channel])) {
            return false;
        }
        if (r->raises)
            r->raises[channel] = (uint8_t)raise;
    }
    return true;
}

/* Weights of 16 bits have room to be raised, which then costs nothing, and one shift can be part of the
 * saturation. */
static bool raise_weights(Job *job, Requantization *r)
{
    const SumRescale *rescale = r->rescale;
    int most = 1;
    for (int64_t channel = 0; channel < rescale->channel_count; channel++)
        most =
            is_constant_channel(rescale, channel) ? most : (int)max64(most, rescale->channels[channel].shift);
    r->raises = NEW_ARRAY(job, uint8_t, rescale->channel_count);
    r->common_shift = most + r->raise - 1;
    /* The offset holds a code above the shift. */
    if (r->common_shift < 32 - element_bits(rescale->element) && find_lines(r))
        return true;
    r->common_shift = 0;
    return find_lines(r);
}

Requantization *find_requantization(const Selector *s, const Instruction *instruction)
{
    const SumRescale *rescale = NULL;
    NodeList nodes = s->step->epilogue.nodes;
    for (int i = 0; i < nodes.count && !rescale; i++)
        rescale =
            nodes.items[i]->inputs[0] == s->step->anchor ? find_sum_rescale(s->job, nodes.items[i]) : NULL;
    if (!rescale)
        return NULL;
    Requantization *r = NEW(s->job, Requantization);
    *r = (Requantization){.rescale = rescale, .is_uniform = rescale->is_uniform && s->step->kind == STEP_DOT};
    if (s->machine->requantizer != REQUANTIZE_SMMLA)
        return r;
    r->lines = NEW_ARRAY(s->job, Line, rescale->channel_count);
    int usual = instruction->needs & NEEDS_PACKED_PAIRS ? MOST_RAISE : LEAST_RAISE;
    r->raise = usual == LEAST_RAISE && !rescale->rounds_twice ? 0 : usual;
    for (; r->raise <= usual; r->raise += LEAST_RAISE)
        if (instruction->weights == I16 && s->sharing == OWN_LAYOUT ? raise_weights(s->job, r)
                                                                    : find_lines(r))
            return r;
    return NULL;
}

void append_word(Text *bytes, uint32_t word)
{
    uint8_t little_endian[] = {(uint8_t)word, (uint8_t)(word >> 8), (uint8_t)(word >> 16),
                               (uint8_t)(word >> 24)};
    text_append(bytes, little_endian, sizeof little_endian);
}

/* For each vector, the last channel first: a word with a byte for each one's shift, then a multiplier and an
 * offset for each. */
static void append_lines(Text *bytes, const Requantization *r, const int64_t *outputs, int count)
{
    uint32_t shifts = 0;
    for (int i = 0; i < count; i++)
        shifts = shifts << 8 | (uint32_t)r->lines[max64(outputs[i], 0)].shift;
    if (!r->common_shift)
        append_word(bytes, shifts);
    for (int i = count - 1; i >= 0; i--) {
        append_word(bytes, (uint32_t)r->lines[max64(outputs[i], 0)].multiplier);
        append_word(bytes, (uint32_t)r->lines[max64(outputs[i], 0)].offset);
    }
}

/* For each four channels: their multipliers, then a byte for each one's shift. */
static void append_scalings(Text *bytes, const Requantization *r, const int64_t *outputs, int count)
{
    uint32_t shifts = 0;
    for (int i = 0; i < count; i++) {
        const Scaling *scaling = &r->rescale->channels[max64(outputs[i], 0)];
        append_word(bytes, (uint32_t)scaling->multiplier);
        shifts |= (uint32_t)(uint8_t)-scaling->shift << 8 * i;
    }
    append_word(bytes, shifts);
}

Bytes requantizer_constants(const Selector *s, const int64_t *outputs, int64_t count)
{
    const Instruction *instruction = &s->kernel->tiling.instruction;
    const Requantization *r = s->kernel->tiling.requantization;
    Text bytes = {.job = s->job};
    int together = r && r->lines ? instruction->n : instruction->result_channels;
    for (int64_t at = 0; r && !r->is_uniform && at < count; at += together)
        (r->lines ? append_lines : append_scalings)(&bytes, r, outputs + at, together);
    return text_bytes(&bytes);
}
