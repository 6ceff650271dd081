#include "emit/kernels/cortex/helium.h"

#include "emit/values.h"
#include "support/numbers.h"

#include <inttypes.h>

void pack_scalings(Tiles *tiles, int64_t first, int spacing)
{
    const Scaling *scalings[LANES];
    for (int64_t lane = 0; lane < LANES; lane++) {
        scalings[lane] = &tiles->rescale->channels[min64(first + lane * spacing, tiles->outputs - 1)];
        put_word(tiles, (uint32_t)scalings[lane]->multiplier);
    }
    for (int lane = 0; lane < LANES; lane++)
        put_byte(tiles, -scalings[lane]->shift);
}

void write_rescaling(Kernel *tile, const SumRescale *rescale, bool is_in_stream, const char **vectors,
                     int count)
{
    Job *job = tile->job;
    const char *multipliers =
        kernel_let(tile, "tn_ints", "multipliers",
                   is_in_stream ? "tn_next_bytes(w, 16)"
                                : format(job, "tn_ints_of(%s)",
                                         kernel_size(tile, "multiplier", rescale->channels->multiplier)));
    const char *shifts = kernel_let(
        tile, "tn_ints", "shifts",
        is_in_stream ? "tn_next_lanes(w, 4)"
                     : format(job, "tn_ints_of(%s)", kernel_size(tile, "shift", -rescale->channels->shift)));
    for (int i = 0; i < count; i++) {
        const char *value =
            kernel_let(tile, "tn_ints", "product",
                       format(job, "tn_q31_%sproduct(%s, %s)", rescale->rounds_twice ? "" : "floor_",
                              vectors[i], multipliers));
        if (rescale->minds_sign) /* a factor of 2^-31 leaves just the sign */
            value = format(job, "tn_add_scaled(%s, %s, 1)", value, value);
        vectors[i] =
            kernel_let(tile, "tn_ints", "scaled", format(job, "tn_rounding_shift(%s, %s)", value, shifts));
    }
}

static const char *bounded(Job *job, const char *halves, const char *function, int bound)
{
    return format(job, "tn_%s_halves(%s, tn_ints_of(%d))", function, halves,
                  (int32_t)((uint16_t)bound * 0x10001U));
}

void write_codes(Kernel *tile, const SumRescale *rescale, int pixel, const char *even, const char *odd)
{
    Job *job = tile->job;
    const char *halves = format(job, "tn_narrow_to_low_halves(%s)", even);
    if (odd)
        halves = format(job, "tn_set_high_halves(%s, %s)", halves, odd);
    if (rescale->zero)
        halves = format(job, "tn_offset_halves(%s, %s)", halves, kernel_size(tile, "zero", rescale->zero));
    if (rescale->low > element_min(rescale->bytes))
        halves = bounded(job, halves, "max", rescale->low);
    if (rescale->high < element_max(rescale->bytes))
        halves = bounded(job, halves, "min", rescale->high);
    halves = kernel_let(tile, "tn_ints", "codes",
                        format(job, "tn_halves_to_%s(%s)", stored_suffix(job, rescale->bytes), halves));
    text_line(&tile->body, "tn_put_%s(y%d, %s);", odd ? "halves" : "lanes", pixel, halves);
}

void move_input(Kernel *tile, int pixel, int64_t step)
{
    if (step)
        text_line(&tile->body, "x%d += %s;", pixel, kernel_size(tile, "step", step));
}

Kernel *start_helium_tile(const Tiles *tiles)
{
    Kernel *tile = start_tile(tiles);
    text_line(&tile->body, "const %s *end = &y0[%s];", result_type(tiles),
              kernel_size(tile, "outputs", tiles->padded_outputs));
    text_line(&tile->body, "TN_LOOP");
    text_open(&tile->body, "do");
    return tile;
}

Kernel *finish_helium_tile(const Tiles *tiles, Kernel *tile)
{
    Text parameters = {.job = tiles->job};
    tile->body.depth--;
    text_line(&tile->body, "} while (y0 != end);");
    text_print(&parameters, "const int8_t *w");
    for (int pixel = 0; pixel < tiles->pixels; pixel++)
        text_print(&parameters, ", const int8_t *x%d, %s *y%d", pixel, result_type(tiles), pixel);
    finish_tile(tile, text_string(&parameters));
    return tile;
}

void call_helium_tile(const Tiles *tiles, const Kernel *tile)
{
    Text arguments = {.job = tiles->job};
    for (int pixel = 0; pixel < tiles->pixels; pixel++)
        text_print(&arguments, ", %s, %s", tiles->inputs[pixel], tiles->results[pixel]);
    call_tile(tiles, tile, format(tiles->job, "constants%s", text_string(&arguments)));
}
