/* Copies a tile's input into scratch, in the form that its instruction reads. */
#include "backend/print/tile.h"
#include "support/numbers.h"

static void interleave_planes(Loops *loops)
{
    Job *job = loops->job;
    const Tiling *tiling = &loops->kernel->tiling;
    int rows = tiling->channel_axis + 1;
    const Axis *axes = &loops->nest->axes[rows];
    loops_open_axes(loops, rows + 1, rows + 2);
    for (int64_t row = 0; row < axes[0].size;) {
        CodeList arguments = {0};
        PUSH(job, arguments,
             loops_address(loops, tiling->panel,
                           &(Shift){.extra = row / tiling->instruction.k * axes[1].size}));
        for (int k = 0; k < tiling->instruction.k; k++) {
            Shift shift = {0};
            shift.along[rows] = min64(row++, axes[0].size - 1);
            PUSH(job, arguments, loops_address(loops, tiling->input, &shift));
        }
        LINE(loops->body, "$0($1);", tiling->instruction.interleave, code_list(job, arguments));
    }
    loops_close_axes(loops, rows + 1, rows + 2);
}

static Shift for_pixel(const Loops *loops, Shift at, int pixel)
{
    at.pixel = pixel;
    at.along[loops->kernel->tiling.channel_axis - 1] = pixel;
    return at;
}

static void gather_run(void *argument, Shift at)
{
    Loops *loops = argument;
    const Tiling *tiling = &loops->kernel->tiling;
    int64_t length = loops_step_length(loops, tiling->first_depth_axis - 1, &at) + tiling->input->reach;
    for (int pixel = 0; pixel < tiling->columns; pixel++) {
        Shift shift = for_pixel(loops, at, pixel);
        LINE(loops->body, length > 1 ? "tn_copy(&$0, &$1, $2);" : "$0 = $1;",
             loops_element(loops, tiling->panel, &shift), loops_element(loops, tiling->input, &shift),
             length * element_size(access_element(tiling->input)));
    }
}

/* A word of bytes gives two steps. The last element of an odd run is beside a weight of zero. */
static void widen_run(void *argument, Shift at)
{
    Loops *loops = argument;
    Job *job = loops->job;
    const Tiling *tiling = &loops->kernel->tiling;
    int run_axis = tiling->first_depth_axis - 1;
    int64_t length = loops_step_length(loops, run_axis, &at);
    int pixels = tiling->columns;
    Code *words[2 * MOST_OWN_POINTERS] = {0};
    int count = (int)divide_up(length, 2) * pixels;
    bool is_wide = access_element(tiling->input) == I16;
    for (int i = 0; i < (length == 4 && !is_wide ? pixels : count); i++) {
        Shift shift = for_pixel(loops, at, i % pixels);
        shift.along[run_axis] += i / pixels * 2;
        words[i] = loops_element(loops, tiling->input, &shift);
        shift.along[run_axis]++;
        if (length == 4 && is_wide) {
            words[i] = CODE(job, "tn_load_word(&$0)", words[i]);
        } else if (length == 4) {
            Code *bytes = let(loops->body, "int32_t", "bytes", CODE(job, "tn_load_word(&$0)", words[i]));
            words[i] = CODE(job, "tn_even_bytes($0)", bytes);
            words[pixels + i] = CODE(job, "tn_odd_bytes($0)", bytes);
        } else if (i / pixels * 2 + 1 < length) {
            words[i] = CODE(job, "tn_halves($0, $1)", words[i], loops_element(loops, tiling->input, &shift));
        }
    }
    for (int i = 0; i < count; i += 2, at.extra += 8) {
        Code *step;
        Code *to = loops_stream(loops, tiling->panel, &at, 8, &step);
        LINE(loops->body, i + 1 < count ? "tn_put_pair($0, $1, $2, $3);" : "tn_put_word($0, $1, $3);", to,
             words[i], words[i + (i + 1 < count)], step);
    }
}

void print_panel(Loops *loops)
{
    const Tiling *tiling = &loops->kernel->tiling;
    bool widens = tiling->instruction.input_form == INPUT_WIDENED;
    if (tiling->instruction.input_form == INPUT_INTERLEAVED) {
        interleave_planes(loops);
        return;
    }
    loops_pin(loops, tiling->input, "from", PIN_STILL);
    loops_pin(loops, tiling->panel, "to", widens ? PIN_STREAM : PIN_STILL);
    loops_walk(loops, tiling->channel_axis + 1, tiling->first_depth_axis, no_shift,
               widens ? widen_run : gather_run, loops);
    loops_unpin(loops, tiling->panel);
    loops_unpin(loops, tiling->input);
}
