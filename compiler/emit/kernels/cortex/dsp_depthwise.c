/* Depthwise dots of bytes with the DSP extension. A tile takes one channel at a time. Two inputs, from two
 * rows of taps, are packed into a word once, and that word serves every pixel of the tile whose window holds
 * them.
 *
 * The weights are halves, so raising the sums costs nothing: it is in the weights. */
#include "emit/kernels/cortex/dsp.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <math.h>

enum { MOST_PIXELS = 6, MOST_WEIGHT_WORDS = 3 };

/* One multiplication for each pixel: of two taps, or of one tap by a half of the word. */
typedef struct Product {
    int64_t taps[2]; /* the second is -1 if there is none */
    int word;        /* of the channel's weights */
    bool is_high;
    int batch; /* those of one batch have their weights in registers together */
} Product;

typedef struct DspDepthwise {
    Tiles *tiles;
    LIST(Product) products;
    int words;
    int shift; /* of every channel; 0 if each has its own */
} DspDepthwise;

static void add_pairs(DspDepthwise *d, int64_t first, int64_t count)
{
    int batch = d->products.count ? d->products.items[d->products.count - 1].batch + 1 : 0;
    for (int64_t i = 0; i < count; i++)
        PUSH(d->tiles->job, d->products,
             (Product){
                 {first + i, first + count + i}, d->words++, false, batch + (int)(i / MOST_WEIGHT_WORDS)});
}

static void add_singles(DspDepthwise *d, int64_t first, int64_t end)
{
    int batch = d->products.count ? d->products.items[d->products.count - 1].batch + 1 : 0;
    for (int64_t i = 0; i < end - first; i++) {
        d->words += i % 2 == 0;
        PUSH(d->tiles->job, d->products, (Product){{first + i, -1}, d->words - 1, i % 2, batch});
    }
}

/* A last long row is paired with its own second half. */
static void list_products(DspDepthwise *d)
{
    const Tiles *tiles = d->tiles;
    int64_t row = tiles->tap_axes ? tiles->taps[tiles->tap_axes - 1].size : 1;
    int64_t tap = 0;
    for (; tap + 2 * row <= tiles->depth; tap += 2 * row)
        add_pairs(d, tap, row);
    for (; tiles->depth - tap >= 2 * MOST_WEIGHT_WORDS; tap += 2 * (int64_t)MOST_WEIGHT_WORDS)
        add_pairs(d, tap, MOST_WEIGHT_WORDS);
    add_singles(d, tap, tiles->depth);
}

static int channel_raise(const DspDepthwise *d, int64_t channel)
{
    const SumRescale *rescale = d->tiles->rescale;
    if (!rescale || is_constant_channel(rescale, channel))
        return 0;
    return d->shift ? d->shift + 1 - rescale->channels[channel].shift : LEAST_RAISE;
}

/* Each channel is raised as far as gives all of them one shift, which is then part of the saturation. */
static int find_common_shift(const SumRescale *rescale)
{
    int least = 31;
    int most = MOST_RAISE;
    for (int pass = 0; pass < 2; pass++) {
        for (int64_t channel = 0; channel < rescale->channel_count; channel++) {
            int shift = rescale->channels[channel].shift;
            Line line;
            if (is_constant_channel(rescale, channel))
                continue;
            least = (int)min64(least, shift);
            most = (int)max64(most, shift);
            if (pass && (most - least > (rescale->minds_sign ? 0 : MOST_RAISE - LEAST_RAISE) ||
                         !find_line(rescale, channel, LEAST_RAISE + most - shift, &line)))
                return 0;
        }
    }
    return most + LEAST_RAISE - 1 <= 23 ? most + LEAST_RAISE - 1 : 0;
}

static void pack_channel(const DspDepthwise *d, int64_t channel)
{
    Tiles *tiles = d->tiles;
    int raise = channel_raise(d, channel);
    uint32_t words[MOST_DEPTHWISE_TILE_TAPS] = {0};
    for (int i = 0; i < 2 * d->products.count; i++) {
        const Product *product = &d->products.items[i / 2];
        uint32_t half = (uint16_t)(weight_at(tiles, channel, product->taps[i % 2]) * (1 << raise));
        words[product->word] |= half << (i % 2 || product->is_high ? 16 : 0);
    }
    put_word(tiles, (uint32_t)bias_at(tiles, channel) << raise);
    for (int i = 0; i < d->words; i++)
        put_word(tiles, words[i]);
    if (!tiles->rescale)
        return;
    Line line = constant_line(tiles->rescale, channel, d->shift ? d->shift : MOST_RAISE);
    if (raise)
        find_line(tiles->rescale, channel, raise, &line);
    put_word(tiles, (uint32_t)line.multiplier);
    put_word(tiles, (uint32_t)line.offset);
    if (!d->shift)
        put_word(tiles, (uint32_t)line.shift);
}

/* One tile while it is written. */
typedef struct TileCode {
    Kernel *tile;
    int pixels;
    const char *bias;
    const char *weights[MOST_DEPTHWISE_TILE_TAPS];
    bool has_sum[MOST_PIXELS];
    bool is_done[MOST_DEPTHWISE_TILE_TAPS][MOST_PIXELS];
} TileCode;

static int64_t input_offset(const DspDepthwise *d, const Product *product, int half, int pixel)
{
    const Tiles *tiles = d->tiles;
    return tap_offset(tiles, product->taps[half]) + pixel * tiles->input->strides[tiles->nest->lane_axis - 1];
}

static const char *input_element(const DspDepthwise *d, Kernel *tile, const Product *product, int half,
                                 int pixel)
{
    const Tiles *tiles = d->tiles;
    int64_t tap = product->taps[half];
    int64_t offset = input_offset(d, product, half, pixel);
    const char *index = "";
    for (int i = tiles->tap_axes - 1; i >= 0 && takes_sizes(tile); tap /= tiles->taps[i--].size) {
        Stride axis = tiles->taps[i];
        index = add_term(tile->job, index, kernel_size(tile, "tap_stride", axis.stride), tap % axis.size);
        offset -= tap % axis.size * axis.stride;
    }
    index = add_term(tile->job, index, NULL, offset);
    return format(tile->job, "x[%s]", *index ? index : "0");
}

static bool reads_the_same(const DspDepthwise *d, const Product *a, int a_pixel, const Product *b,
                           int b_pixel)
{
    return a->batch == b->batch && input_offset(d, a, 0, a_pixel) == input_offset(d, b, 0, b_pixel) &&
           (a->taps[1] < 0 || input_offset(d, a, 1, a_pixel) == input_offset(d, b, 1, b_pixel));
}

/* Loads the input of one product of one pixel, and does everything that needs it. */
static void write_input(const DspDepthwise *d, TileCode *code, const Product *first, int first_pixel)
{
    Job *job = code->tile->job;
    const char *x = input_element(d, code->tile, first, 0, first_pixel);
    if (first->taps[1] >= 0)
        x = format(job, "tn_halves(%s, %s)", x, input_element(d, code->tile, first, 1, first_pixel));
    x = kernel_let(code->tile, "int32_t", "x", x);
    for (int i = 0; i < d->products.count * code->pixels; i++) {
        const Product *product = &d->products.items[i % d->products.count];
        int pixel = i / d->products.count;
        if (!reads_the_same(d, first, first_pixel, product, pixel))
            continue;
        const char *part = product->taps[1] >= 0 ? "both" : product->is_high ? "high" : "low";
        const char *weights = code->weights[product->word];
        if (code->has_sum[pixel])
            text_line(&code->tile->body, "sum%d = tn_add_%s(sum%d, %s, %s);", pixel, part, pixel, x, weights);
        else
            text_line(&code->tile->body, "int32_t sum%d = tn_start_%s(%s, %s, %s);", pixel, part, code->bias,
                      x, weights);
        code->has_sum[pixel] = code->is_done[i % d->products.count][pixel] = true;
    }
}

static void write_products(const DspDepthwise *d, Kernel *tile, int pixels)
{
    TileCode code = {.tile = tile, .pixels = pixels};
    const Product *products = d->products.items;
    for (int first = 0, end = 0; first < d->products.count; first = end) {
        while (end < d->products.count && products[end].batch == products[first].batch)
            end++;
        Words words = {
            .tile = tile, .pointer = "w", .left = products[end - 1].word + 1 - products[first].word + !first};
        code.bias = first ? NULL : next_word(&words);
        for (int word = products[first].word; word <= products[end - 1].word; word++)
            code.weights[word] = next_word(&words);
        for (int pixel = 0; pixel < pixels; pixel++)
            for (int i = first; i < end; i++)
                if (!code.is_done[i][pixel])
                    write_input(d, &code, &products[i], pixel);
    }
}

static Kernel *write_tile(const DspDepthwise *d, int pixels)
{
    const Tiles *tiles = d->tiles;
    const char *type = result_type(tiles);
    Kernel *tile = start_tile(tiles);
    text_line(&tile->body, "TN_LOOP");
    text_open(&tile->body, "for (const %s *end = &y[%s]; y != end; y++, x += %" PRId64 ")", type,
              kernel_size(tile, "outputs", tiles->outputs), tiles->run.stride);
    text_line(&tile->body, "TN_OPAQUE(x);");
    write_products(d, tile, pixels);
    LineCode line = {.known_shift = d->shift, .raise = LEAST_RAISE};
    if (tiles->rescale) {
        Words words = {.tile = tile, .pointer = "w", .left = d->shift ? 2 : 3};
        line.multiplier = next_word(&words);
        line.offset = next_word(&words);
        if (!d->shift || takes_sizes(tile))
            line.shift = d->shift ? kernel_size(tile, "shift", d->shift) : next_word(&words);
    }
    for (int pixel = 0; pixel < pixels; pixel++) {
        const char *result = result_element(tiles, tile, pixel, 0);
        if (tiles->rescale)
            store_code(tile, tiles->rescale, line, format(tile->job, "sum%d", pixel), result);
        else
            text_line(&tile->body, "%s = sum%d;", result, pixel);
    }
    text_close(&tile->body);
    finish_tile(tile, format(tile->job, "const int8_t *x, const int8_t *w, %s *y", type));
    return tile;
}

/* Any tile costs about as much again as one and a half of its pixels. One for the rest of a row costs code
 * too. */
static int choose_pixels(const Tiles *tiles)
{
    int best = 1;
    double least = INFINITY;
    for (int pixels = 1; pixels <= min64(tiles->columns, tiles->saves_flash ? 1 : MOST_PIXELS); pixels++) {
        double cost = (double)divide_up(tiles->columns, pixels) * (tiles->columns % pixels ? 1.1 : 1);
        if (cost < least) {
            least = cost;
            best = pixels;
        }
    }
    return best;
}

static void write_columns(const DspDepthwise *d, int64_t first, int64_t end, int pixels)
{
    Tiles *tiles = d->tiles;
    if (first == end)
        return;
    const Kernel *tile = write_tile(d, pixels);
    open_tiles(tiles, first, end, pixels);
    call_tile(tiles, tile, format(tiles->job, "%s, constants, %s", tiles->inputs[0], tiles->results[0]));
    close_tiles(tiles, pixels);
}

bool emit_dsp_depthwise(Kernel *kernel)
{
    const SumRescale *rescale = step_rescale(kernel);
    Tiles *tiles = new_tiles(kernel, lines_exist(rescale, LEAST_RAISE) ? rescale : NULL);
    DspDepthwise d = {.tiles = tiles, .shift = tiles->rescale ? find_common_shift(rescale) : 0};
    list_products(&d);
    int pixels = choose_pixels(tiles);
    settle_tiles(tiles, pixels, 1, WITHIN_ROWS);
    for (int64_t channel = 0; channel < tiles->outputs; channel++)
        pack_channel(&d, channel);
    int64_t whole = tiles->columns - tiles->columns % pixels;
    open_rows(tiles);
    write_columns(&d, 0, whole, pixels);
    write_columns(&d, whole, tiles->columns, (int)(tiles->columns - whole));
    close_rows(tiles, "depthwise", 1);
    return true;
}
