/* The input of a tile of the DSP extension's dot, as halves: by step, then pixel. */
#include "emit/kernels/cortex/dsp.h"
#include "support/numbers.h"

static void store_words(Text *body, const char *const *words, int count)
{
    for (int i = 0; i + 1 < count; i += 2)
        text_line(body, "tn_put_pair(&to, %s, %s);", words[i], words[i + 1]);
    if (count % 2)
        text_line(body, "tn_put_word(&to, %s);", words[count - 1]);
}

static const char *input_element(Job *job, int pixel, const char *index, int64_t offset)
{
    index = add_term(job, index, NULL, offset);
    return format(job, "x%d[%s]", pixel, *index ? index : "0");
}

static void widen_quads(const Tiles *tiles, const char *index, int64_t first, int64_t end)
{
    Job *job = tiles->job;
    const char *words[2 * MOST_TILE_PIXELS] = {0};
    for (int64_t quad = first; quad < end; quad++) {
        for (int pixel = 0; pixel < tiles->pixels; pixel++) {
            const char *bytes =
                kernel_let(tiles->kernel, "int32_t", "bytes",
                           format(job, "tn_load_word(&%s)", input_element(job, pixel, index, 4 * quad)));
            words[pixel] = format(job, "tn_even_bytes(%s)", bytes);
            words[tiles->pixels + pixel] = format(job, "tn_odd_bytes(%s)", bytes);
        }
        store_words(&tiles->kernel->body, words, 2 * tiles->pixels);
    }
}

/* The last element of an odd run is beside a weight of zero. */
static void widen_steps(const Tiles *tiles, const char *index, int64_t first, int64_t end)
{
    Job *job = tiles->job;
    const char *words[2 * MOST_TILE_PIXELS] = {0};
    for (int64_t at = 2 * first; at < 2 * end; at += 2) {
        for (int pixel = 0; pixel < tiles->pixels; pixel++) {
            words[pixel] = input_element(job, pixel, index, at * tiles->run.stride);
            if (at + 1 < tiles->run.size)
                words[pixel] = format(job, "tn_halves(%s, %s)", words[pixel],
                                      input_element(job, pixel, index, (at + 1) * tiles->run.stride));
        }
        store_words(&tiles->kernel->body, words, tiles->pixels);
    }
}

void write_widening(Tiles *tiles)
{
    int64_t quads = tiles->run.stride == 1 ? tiles->run.size / 4 : 0;
    int64_t run_steps = divide_up(tiles->run.size, 2);
    int64_t words = tiles->depth / tiles->run.size * run_steps * tiles->pixels;
    Text *body = &tiles->kernel->body;
    const char *number;
    kernel_takes(tiles->kernel, "widened",
                 plan_scratch(tiles->kernel->emitter->plan, tiles->kernel->step_index, I32, words), true);
    text_line(body, "int32_t *to = widened;");
    const char *index = open_taps(tiles, &number);
    void (*widen)(const Tiles *, const char *, int64_t, int64_t) = quads ? widen_quads : widen_steps;
    int64_t pieces = quads ? quads : tiles->run.size / 2;
    int64_t together = tiles->saves_flash ? 1 : tiles->pixels == 1 ? 8 : pieces % 4 ? 2 : 4;
    int64_t looped = pieces / together > 1 || tiles->saves_flash ? pieces / together : 0;
    if (looped) {
        text_line(body, "TN_LOOP");
        text_open(body, "for (tn_index k = 0; k < %s; k++)", kernel_size(tiles->kernel, "pieces", looped));
        widen(tiles, add_term(tiles->job, index, "k", together * (quads ? 4 : 2 * tiles->run.stride)), 0,
              together);
        text_close(body);
    }
    widen(tiles, index, looped * together, pieces);
    widen_steps(tiles, index, quads ? 2 * pieces : pieces, run_steps);
    close_taps(tiles);
}
