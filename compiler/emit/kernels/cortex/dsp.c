#include "emit/kernels/cortex/dsp.h"

#include "emit/values.h"
#include "support/numbers.h"

#include <inttypes.h>

const char *next_word(Words *words)
{
    Job *job = words->tile->job;
    const char *word = words->waiting;
    words->waiting = NULL;
    words->left--;
    if (word)
        return word;
    if (words->singly || !words->left)
        return kernel_let(words->tile, "int32_t", words->pointer,
                          format(job, "tn_next_word(&%s)", words->pointer));
    const char *pair =
        kernel_let(words->tile, "tn_pair", words->pointer, format(job, "tn_next_pair(&%s)", words->pointer));
    words->waiting = format(job, "%s.second", pair);
    return format(job, "%s.first", pair);
}

bool is_constant_channel(const SumRescale *rescale, int64_t channel)
{
    return channel >= rescale->channel_count ||
           rescale->channels[channel].codes.low == rescale->channels[channel].codes.high;
}

/* The half keeps it clear of what is taken off a negative sum. */
Line constant_line(const SumRescale *rescale, int64_t channel, int shift)
{
    int64_t code = channel < rescale->channel_count ? rescale->channels[channel].codes.low : 0;
    return (Line){0, (int32_t)((2 * code + 1) * (INT64_C(1) << (shift - 1))), shift};
}

static bool fits_word(int64_t value)
{
    return value >= INT32_MIN && value <= INT32_MAX;
}

bool find_line(const SumRescale *rescale, int64_t channel, int raise, Line *line)
{
    if (!rescale->is_uniform && is_constant_channel(rescale, channel)) {
        *line = constant_line(rescale, channel, MOST_RAISE + 1);
        return true;
    }
    Scaling scaling = rescale->channels[min64(channel, rescale->channel_count - 1)];
    int shift = scaling.shift + raise - 1;
    int64_t first_half = INT64_C(1) << (raise - 2);
    int64_t offset =
        (2 * (int64_t)rescale->zero + 1) * (INT64_C(1) << (shift - 1)) + rescale->rounds_twice * first_half;
    int64_t low = scaling.sums.low * (INT64_C(1) << raise);
    int64_t high = scaling.sums.high * (INT64_C(1) << raise);
    *line = (Line){scaling.multiplier, (int32_t)offset, shift};
    return shift < 32 && fits_word(low) && fits_word(high) &&
           fits_word(offset + min64(low, 0) / 2 - 2 * first_half - 1) &&
           fits_word(offset + max64(high, 0) / 2);
}

bool lines_exist(const SumRescale *rescale, int raise)
{
    Line line;
    for (int64_t channel = 0; rescale && channel < rescale->channel_count; channel++)
        if (!find_line(rescale, channel, raise, &line))
            return false;
    return rescale;
}

void store_code(Kernel *tile, const SumRescale *rescale, LineCode line, const char *raised_sum,
                const char *result)
{
    Job *job = tile->job;
    if (rescale->minds_sign)
        raised_sum = kernel_let(tile, "int32_t", "raised", raised_sum);
    const char *value = format(job, "tn_scale(%s, %s, %s)", raised_sum, line.multiplier, line.offset);
    if (rescale->minds_sign)
        value = format(job, "%s + (%s >> 31) * %d", value, raised_sum, 1 << (line.raise - 1));
    if (line.shift)
        value = format(job, "tn_shift_down(%s, %s)", value, line.shift);
    value = format(job, "tn_saturate_%s(%s, %d)", stored_suffix(job, rescale->bytes), value,
                   line.shift ? 0 : line.known_shift);
    if (rescale->low > element_min(rescale->bytes))
        value = format(job, "tn_clamp32(%s, %d, INT32_MAX)", value, rescale->low);
    if (rescale->high < element_max(rescale->bytes))
        value = format(job, "tn_clamp32(%s, INT32_MIN, %d)", value, rescale->high);
    text_line(&tile->body, "%s = (%s)%s;", result, stored_type(rescale->bytes), value);
}

const char *result_element(const Tiles *tiles, Kernel *tile, int pixel, int channel)
{
    Job *job = tile->job;
    if (!takes_sizes(tile) || !pixel)
        return format(job, "y[%" PRId64 "]", pixel * tiles->output_stride + channel);
    const char *index = add_term(job, "", kernel_size(tile, "y_stride", tiles->output_stride), pixel);
    return format(job, "y[%s]", add_term(job, index, NULL, channel));
}
