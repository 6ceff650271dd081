/* Depthwise dots of bytes with Helium, on two pixels by eight channels. Products are made in 16-bit lanes,
 * and added there for as long as the weights allow, which is nearly always two taps. Only then are they
 * widened. */
#include "emit/kernels/cortex/helium.h"
#include "ir/intervals.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <stdlib.h>

static bool taps_fit_halves(const Tiles *tiles, int64_t first, int64_t end)
{
    Interval codes = node_interval(tiles->kernel->step->anchor->inputs[0]);
    for (int64_t channel = 0; channel < tiles->outputs; channel++) {
        int64_t total = 0;
        for (int64_t tap = first; tap < end; tap++)
            total += abs(weight_at(tiles, channel, tap));
        if (total * max64(-codes.low, codes.high) > INT16_MAX)
            return false;
    }
    return true;
}

static void pack_block(Tiles *tiles, int64_t first)
{
    for (int i = 0; i < WIDE_BLOCK; i++)
        put_word(tiles, (uint32_t)bias_at(tiles, first + i % LANES * 2 + i / LANES));
    for (int64_t i = 0; i < tiles->depth * WIDE_BLOCK; i++)
        put_byte(tiles, weight_at(tiles, first + i % WIDE_BLOCK, i / WIDE_BLOCK));
    pack_scalings(tiles, first, 2);
    pack_scalings(tiles, first + 1, 2);
}

static const char *next_input(Kernel *tile, int pixel, int64_t step)
{
    bool is_literal = !takes_sizes(tile);
    const char *value =
        kernel_let(tile, "tn_ints", "input",
                   format(tile->job, "tn_next_halves(x%d, %" PRId64 ")", pixel, is_literal ? step : 0));
    move_input(tile, pixel, is_literal ? 0 : step);
    return value;
}

static void write_taps(const Tiles *tiles, Kernel *tile, int64_t first, int64_t end)
{
    Job *job = tile->job;
    const char *partial[MOST_PIXELS] = {0};
    for (int64_t tap = first; tap < end; tap++) {
        int64_t next = tap + 1 < tiles->depth ? tap_offset(tiles, tap + 1) : WIDE_BLOCK;
        const char *weights = kernel_let(tile, "tn_ints", "w", "tn_next_halves(w, 8)");
        for (int pixel = 0; pixel < tiles->pixels; pixel++) {
            const char *value = format(job, "tn_multiply_halves(%s, %s)",
                                       next_input(tile, pixel, next - tap_offset(tiles, tap)), weights);
            partial[pixel] =
                kernel_let(tile, "tn_ints", "partial",
                           tap > first ? format(job, "tn_add_halves(%s, %s)", partial[pixel], value) : value);
        }
    }
    for (int pixel = 0; pixel < tiles->pixels; pixel++) {
        text_line(&tile->body, "odd%d = tn_add_scaled(odd%d, %s, 1 << 15);", pixel, pixel, partial[pixel]);
        text_line(&tile->body, "even%d = tn_add_low_halves(even%d, %s);", pixel, pixel, partial[pixel]);
    }
}

static Kernel *write_tile(const Tiles *tiles)
{
    static const char *const parities[] = {"even", "odd"};
    const char *sums[2][MOST_PIXELS] = {{0}};
    Kernel *tile = start_helium_tile(tiles);
    for (int parity = 0; parity < 2; parity++) {
        for (int pixel = 0; pixel < tiles->pixels; pixel++) {
            sums[parity][pixel] = format(tile->job, "%s%d", parities[parity], pixel);
            text_line(&tile->body, "tn_ints %s = tn_next_bytes(w, %d);", sums[parity][pixel],
                      pixel + 1 < tiles->pixels ? 0 : VECTOR_BYTES);
        }
    }
    for (int64_t first = 0, end = 1; first < tiles->depth; first = end++) {
        while (end < min64(tiles->depth, tiles->saves_flash ? first + 2 : INT64_MAX) &&
               taps_fit_halves(tiles, first, end + 1))
            end++;
        write_taps(tiles, tile, first, end);
    }
    for (int parity = 0; parity < 2; parity++)
        write_rescaling(tile, tiles->rescale, true, sums[parity], tiles->pixels);
    for (int pixel = 0; pixel < tiles->pixels; pixel++)
        write_codes(tile, tiles->rescale, pixel, sums[0][pixel], sums[1][pixel]);
    return finish_helium_tile(tiles, tile);
}

/* Adding the odd halves saturates, so no partial sum may come near the ends of 32 bits. */
static bool sums_are_moderate(const SumRescale *rescale)
{
    for (int64_t channel = 0; channel < rescale->channel_count; channel++)
        if (rescale->channels[channel].multiplier &&
            interval_signed_bits(rescale->channels[channel].sums) > 31)
            return false;
    return true;
}

bool emit_helium_depthwise(Kernel *kernel)
{
    const SumRescale *rescale = step_rescale(kernel);
    Place input = kernel->step->inputs.items[0];
    int64_t channels = shape_channels(input.shape);
    if (!rescale || !sums_are_moderate(rescale) || input.view.strides[input.shape.rank - 1] != 1 ||
        !may_overread(kernel, round_up(channels, WIDE_BLOCK) - channels))
        return false;
    Tiles *tiles = new_tiles(kernel, rescale);
    settle_tiles(tiles, tiles->rows * tiles->columns > 1 ? MOST_PIXELS : 1, WIDE_BLOCK, ANY_SPACING);
    for (int64_t first = 0; first < tiles->outputs; first += WIDE_BLOCK)
        pack_block(tiles, first);
    const Kernel *tile = write_tile(tiles);

    open_rows(tiles);
    open_tiles(tiles, 0, tiles->columns, tiles->pixels);
    call_helium_tile(tiles, tile);
    close_tiles(tiles, tiles->pixels);
    close_rows(tiles, "depthwise", WIDE_BLOCK);
    return true;
}
