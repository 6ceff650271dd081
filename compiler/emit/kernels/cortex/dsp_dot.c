/* Dots of bytes with the DSP extension. A tile's input is widened to halves once, for all the channels. A
 * step then takes two elements of the depth: one word of input for each pixel, and one of weights for each
 * pair of channels.
 *
 * A half of that word is even + 256 * odd, for the pair's two weights. Multiplying by it as it stands gives
 * the even sum plus 256 times the odd one. So if the odd sum fits 24 bits, only the even weights need
 * widening. */
#include "emit/kernels/cortex/dsp.h"
#include "ir/interpret.h"
#include "ir/intervals.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <math.h>

enum {
    MOST_SUMS = 8,
    SHORT_LOOP_STEPS = 4,       /* under --favor flash */
    LONGEST_LOOP = 240,         /* instructions: it should fit the kilobyte of cache that small chips have */
    SMALL_SCRATCH_BYTES = 1024, /* of widened input, under --favor ram */
};

typedef struct DspDot {
    Tiles *tiles;
    int pairs;         /* of channels, in a block */
    bool keeps_packed; /* the odd weights are not widened */
    bool reads_bytes;  /* a lone pixel widens its input as it goes, and needs no scratch */
    int raise;
    int64_t quads; /* of bytes in a run, that are loaded as words */
    int64_t run_steps, steps;
} DspDot;

static bool odd_sums_fit(const Node *dot, const Tensor *weights)
{
    int64_t outputs = shape_channels(dot->type.shape);
    int64_t depth = tensor_count(weights) / outputs;
    for (int64_t odd = 1; odd < outputs; odd += 2) {
        if (interval_signed_bits(node_channel_interval(dot, odd)) > 32 - MOST_RAISE)
            return false;
        for (int64_t k = 0; k < depth; k++)
            if (tensor_get(weights, odd * depth + k).integer == INT8_MIN &&
                tensor_get(weights, (odd - 1) * depth + k).integer < 0)
                return false;
    }
    return true;
}

static bool loads_weights_singly(int pixels)
{
    return pixels == MOST_SUMS / 2;
}

static double step_instructions(int pixels, int pairs)
{
    return pixels / 2.0 + pairs * (2 * pixels + 1 + (loads_weights_singly(pixels) ? 1 : 0.5));
}

static double tile_instructions(const DspDot *d, int pixels, int pairs)
{
    const Tiles *tiles = d->tiles;
    double block = (double)d->steps * step_instructions(pixels, pairs) + pairs * (10.0 * pixels + 5) + 7;
    double stage =
        needs_stage(tiles, pixels, 2 * (int64_t)pairs, EVEN_RESULTS) ? (double)tiles->outputs / 2 + 16 : 0;
    return (double)divide_up(tiles->outputs, 2 * (int64_t)pairs) * block +
           pixels * (2.0 * (double)d->steps + stage) + 20;
}

static int choose_shape(DspDot *d)
{
    const Tiles *tiles = d->tiles;
    bool saves_ram = tiles->kernel->emitter->options->favor == FAVOR_RAM;
    int best = 1;
    double least = INFINITY;
    int most_pixels = d->reads_bytes ? 1 : tiles->saves_flash ? 2 : MOST_SUMS / 2;
    for (int pixels = 1; pixels <= most_pixels; pixels++) {
        if (pixels > 2 && saves_ram && 4 * pixels * d->steps > SMALL_SCRATCH_BYTES)
            break;
        /* Only a lone pixel takes wider blocks, so that bands of one layer can share their weights. */
        bool is_lone = shape_count(tiles->kernel->step->anchor->type.shape) == tiles->outputs;
        for (int pairs = 1; pairs <= (is_lone && pixels == 1 && !tiles->saves_flash ? MOST_SUMS / 2 : 1);
             pairs++) {
            double cost = (double)count_tiles(tiles, pixels) * tile_instructions(d, pixels, pairs);
            if (cost < least) {
                least = cost;
                best = pixels;
                d->pairs = pairs;
            }
        }
    }
    return best;
}

/* Where in the depth a half of a step is, or -1 for padding. Widening a word gives bytes 0 and 2, then 1
 * and 3. */
static int64_t depth_position(const DspDot *d, int64_t step, int half)
{
    int64_t run = d->tiles->run.size;
    int64_t at = step % d->run_steps;
    int64_t position = at < 2 * d->quads ? at / 2 * 4 + at % 2 + 2 * (int64_t)half : 2 * at + half;
    return position < run ? step / d->run_steps * run + position : -1;
}

static bool has_lines_in_stream(const Tiles *tiles)
{
    return tiles->rescale && !tiles->rescale->is_uniform;
}

static void pack_block(const DspDot *d, int64_t first)
{
    Tiles *tiles = d->tiles;
    int64_t end = first + 2 * (int64_t)d->pairs;
    for (int64_t even = first; even < end; even += 2) {
        uint32_t biases[] = {(uint32_t)bias_at(tiles, even), (uint32_t)bias_at(tiles, even + 1)};
        put_word(tiles, biases[0]);
        put_word(tiles, d->keeps_packed ? biases[0] + 256 * biases[1] : biases[1]);
    }
    for (int64_t step = 0; step < d->steps; step++) {
        for (int64_t i = 0; i < 2 * (int64_t)d->pairs; i++) {
            int64_t position = depth_position(d, step, (int)(i % 2));
            int32_t even = weight_at(tiles, first + i / 2 * 2, position);
            put_byte(tiles, even);
            put_byte(tiles,
                     weight_at(tiles, first + i / 2 * 2 + 1, position) - (d->keeps_packed && even < 0));
        }
    }
    for (int64_t even = first; even < end && has_lines_in_stream(tiles); even += 2) {
        Line lines[2];
        find_line(tiles->rescale, even + 1, d->raise, &lines[0]);
        find_line(tiles->rescale, even, d->raise, &lines[1]);
        put_word(tiles, (uint32_t)(lines[0].shift | lines[1].shift << 8));
        for (int i = 0; i < 2; i++) {
            put_word(tiles, (uint32_t)lines[i].multiplier);
            put_word(tiles, (uint32_t)lines[i].offset);
        }
    }
}

/* With `biases`, this declares the sum. */
static void write_product(Kernel *tile, const char *const *biases, int pixel, int channel, const char *x,
                          const char *weights)
{
    const char *sum = format(tile->job, "sum%d_%d", pixel, channel);
    if (biases)
        text_line(&tile->body, "int32_t %s = tn_start_both(%s, %s, %s);", sum, biases[channel], x, weights);
    else
        text_line(&tile->body, "%s = tn_add_both(%s, %s, %s);", sum, sum, x, weights);
}

static void write_steps(const DspDot *d, Kernel *tile, int64_t count, const char *const *biases)
{
    Job *job = tile->job;
    int pixels = d->tiles->pixels;
    Words inputs = {.tile = tile, .pointer = "x", .left = count * pixels};
    Words weights = {tile, "w", count * d->pairs, loads_weights_singly(pixels), NULL};
    const char *bytes = NULL;
    for (int64_t step = 0; step < count; step++, biases = NULL) {
        if (d->reads_bytes && step % 2 == 0)
            bytes = kernel_let(tile, "int32_t", "bytes", "tn_next_loose_word(&x)");
        const char *x = NULL;
        if (d->reads_bytes)
            x = kernel_let(tile, "int32_t", "x",
                           format(job, "tn_%s_bytes(%s)", step % 2 ? "odd" : "even", bytes));
        else if (pixels == 1)
            x = next_word(&inputs);
        for (int pair = 0; pair < d->pairs; pair++) {
            const char *odd = next_word(&weights);
            const char *even = format(job, "tn_even_bytes(%s)", odd);
            if (pixels > 1) /* else it is widened last, in the word's own register */
                even = kernel_let(tile, "int32_t", "even", even);
            if (!d->keeps_packed)
                odd = kernel_let(tile, "int32_t", "odd", format(job, "tn_odd_bytes(%s)", odd));
            for (int pixel = 0; pixel < pixels; pixel++) {
                x = pixels == 1 ? x : next_word(&inputs);
                write_product(tile, biases, pixel, 2 * pair + 1, x, odd);
                write_product(tile, biases, pixel, 2 * pair, x, even);
            }
        }
    }
}

static void write_depth(const DspDot *d, Kernel *tile)
{
    int pixels = d->tiles->pixels;
    const char *biases[MOST_SUMS] = {0};
    Words words = {.tile = tile, .pointer = "w", .left = 2 * (int64_t)d->pairs};
    for (int channel = 0; channel < 2 * d->pairs; channel++)
        biases[channel] = next_word(&words);
    int64_t most = (int64_t)(LONGEST_LOOP / step_instructions(pixels, d->pairs));
    int64_t trips = divide_up(d->steps, most);
    int64_t together = trips > 1 ? max64(d->steps / trips / 2 * 2, 2) : 0;
    if (d->tiles->saves_flash)
        together = d->steps >= SHORT_LOOP_STEPS ? SHORT_LOOP_STEPS : 0;
    int64_t leading = together ? d->steps % together : d->steps;
    write_steps(d, tile, leading, biases);
    for (int i = 0; i < 2 * d->pairs * pixels && !leading; i++)
        text_line(&tile->body, "int32_t sum%d_%d = %s;", i % pixels, i / pixels, biases[i / pixels]);
    if (!together)
        return;
    text_line(&tile->body, "TN_LOOP");
    text_open(&tile->body, "do");
    write_steps(d, tile, together, NULL);
    tile->body.depth--;
    text_line(&tile->body, "} while (x != &input[%s]);",
              kernel_size(tile, "input_bytes", d->steps * (d->reads_bytes ? 2 : 4 * pixels)));
}

static LineCode load_line(const DspDot *d, Kernel *tile, const char *shift)
{
    if (shift) {
        Words words = {.tile = tile, .pointer = "w", .left = 2};
        const char *multiplier = next_word(&words);
        return (LineCode){multiplier, next_word(&words), shift, 0, d->raise};
    }
    Line line;
    find_line(d->tiles->rescale, 0, d->raise, &line);
    return (LineCode){
        kernel_size(tile, "multiplier", line.multiplier), kernel_size(tile, "offset", line.offset),
        takes_sizes(tile) ? kernel_size(tile, "shift", line.shift) : NULL, line.shift, d->raise};
}

static void finish_pair(const DspDot *d, Kernel *tile, int even)
{
    Job *job = tile->job;
    const Tiles *tiles = d->tiles;
    const char *shifts =
        has_lines_in_stream(tiles) ? kernel_let(tile, "int32_t", "shifts", "tn_next_word(&w)") : NULL;
    for (int channel = even + 1; channel >= even; channel--) {
        LineCode line = {0};
        if (tiles->rescale)
            line = load_line(d, tile, shifts && channel == even ? format(job, "%s >> 8", shifts) : shifts);
        for (int pixel = 0; pixel < tiles->pixels; pixel++) {
            const char *result = result_element(tiles, tile, pixel, channel);
            const char *sum = format(job, "sum%d_%d", pixel, channel);
            bool is_raised = d->keeps_packed && channel != even;
            const char *raised = is_raised ? format(job, "tn_difference(%s, sum%d_%d)", sum, pixel, even)
                                           : format(job, "tn_raise(%s, %d)", sum, d->raise);
            if (tiles->rescale)
                store_code(tile, tiles->rescale, line, raised, result);
            else
                text_line(&tile->body, "%s = %s%s;", result, is_raised ? raised : sum,
                          is_raised ? " >> 8" : "");
        }
    }
}

static Kernel *write_tile(const DspDot *d)
{
    const char *type = result_type(d->tiles);
    Kernel *tile = start_tile(d->tiles);
    text_line(&tile->body, "TN_LOOP");
    text_open(&tile->body, "for (const %s *end = &y[%s]; y != end; y += %d)", type,
              kernel_size(tile, "outputs", d->tiles->padded_outputs), 2 * d->pairs);
    text_line(&tile->body, "const int8_t *x = input;");
    write_depth(d, tile);
    for (int pair = 0; pair < d->pairs; pair++)
        finish_pair(d, tile, 2 * pair);
    text_close(&tile->body);
    finish_tile(tile, format(tile->job, "const int8_t *input, const int8_t *w, %s *y", type));
    return tile;
}

/* Widening once is faster only if several blocks of channels use it. */
static bool should_read_bytes(const Tiles *tiles)
{
    return tiles->rows * tiles->columns == 1 && !tiles->tap_axes && tiles->run.stride == 1 &&
           (tiles->kernel->emitter->options->favor != FAVOR_SPEED ||
            tiles->outputs <= 2 * (int64_t)MOST_SUMS) &&
           may_overread(tiles->kernel, round_up(tiles->run.size, 4) - tiles->run.size);
}

bool emit_dsp_dot(Kernel *kernel)
{
    const Node *dot = kernel->step->anchor;
    const SumRescale *rescale = step_rescale(kernel);
    DspDot d = {.keeps_packed = odd_sums_fit(dot, node_value(dot->inputs[1]))};
    if (!lines_exist(rescale, LEAST_RAISE))
        rescale = NULL;
    d.keeps_packed = d.keeps_packed && (!rescale || lines_exist(rescale, MOST_RAISE));
    d.raise = d.keeps_packed ? MOST_RAISE : LEAST_RAISE;
    Tiles *tiles = d.tiles = new_tiles(kernel, rescale);
    d.reads_bytes = should_read_bytes(tiles);
    int64_t run = round_up(tiles->run.size, d.reads_bytes ? 4 : 1);
    d.quads = tiles->run.stride == 1 ? run / 4 : 0;
    d.run_steps = divide_up(run, 2);
    d.steps = tiles->depth / tiles->run.size * d.run_steps;
    int pixels = choose_shape(&d);
    int64_t block = 2 * (int64_t)d.pairs;
    settle_tiles(tiles, pixels, block, EVEN_RESULTS);
    for (int64_t first = 0; first < tiles->outputs; first += block)
        pack_block(&d, first);
    const Kernel *tile = write_tile(&d);

    open_rows(tiles);
    open_tiles(tiles, 0, tiles->columns, pixels);
    if (!d.reads_bytes)
        write_widening(tiles);
    call_tile(tiles, tile,
              format(kernel->job, "%s, constants, %s",
                     d.reads_bytes ? tiles->inputs[0] : "(const int8_t *)widened", tiles->results[0]));
    close_tiles(tiles, pixels);
    close_rows(tiles, "dot", block);
    return true;
}
