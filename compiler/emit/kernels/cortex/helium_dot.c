/* Dots of bytes with Helium. One instruction adds sixteen products to a sum in an even integer register, and
 * there are eight of those: two pixels by four channels, or one by eight. Short runs are first gathered into
 * one. */
#include "emit/kernels/cortex/helium.h"
#include "support/numbers.h"

#include <inttypes.h>

enum { MOST_SUMS = 8, MOST_UNROLLED_VECTORS = 9 };

typedef struct HeliumDot {
    Tiles *tiles;
    int block;    /* of channels */
    int together; /* of those, in one pass over the depth */
    bool gathers;
    bool reads_whole_vectors;          /* from the input, as it gathers */
    Stride axes[MAX_SPATIAL_RANK + 1]; /* what the tile reads, down to vectors */
    int axis_count;
    int64_t run, vectors;
} HeliumDot;

static void choose_input(HeliumDot *d)
{
    const Tiles *tiles = d->tiles;
    int64_t taps = tiles->depth / tiles->run.size;
    int64_t direct = taps * divide_up(tiles->run.size, VECTOR_BYTES);
    int64_t gathered = divide_up(tiles->depth, VECTOR_BYTES);
    int64_t excess = round_up(tiles->run.size, VECTOR_BYTES) - tiles->run.size;
    d->reads_whole_vectors = tiles->run.stride == 1 && may_overread(tiles->kernel, excess);
    d->gathers = !d->reads_whole_vectors || (direct - gathered) * tiles->outputs > direct + 2;
    d->run = d->gathers ? tiles->depth : tiles->run.size;
    d->vectors = d->gathers ? gathered : direct;
    for (int i = 0; i < tiles->tap_axes && !d->gathers; i++)
        d->axes[d->axis_count++] = tiles->taps[i];
    d->axes[d->axis_count++] = (Stride){divide_up(d->run, VECTOR_BYTES), VECTOR_BYTES};
}

static bool has_scalings_in_stream(const Tiles *tiles)
{
    return tiles->rescale && !tiles->rescale->is_uniform;
}

/* Sums are numbered in the order of their vectors. */
static int64_t channel_of(const HeliumDot *d, int sum)
{
    return d->block == WIDE_BLOCK && d->tiles->rescale ? sum % LANES * 2 + sum / LANES : sum;
}

static void pack_pass(const HeliumDot *d, int64_t block, int first)
{
    Tiles *tiles = d->tiles;
    int end = first + d->together;
    int64_t padded_run = round_up(d->run, VECTOR_BYTES);
    for (int sum = first; sum < end; sum++)
        put_word(tiles, (uint32_t)bias_at(tiles, block + channel_of(d, sum)));
    for (int64_t vector = 0; vector < d->vectors; vector++)
        for (int sum = first; sum < end; sum++)
            for (int64_t at = vector * VECTOR_BYTES; at < (vector + 1) * VECTOR_BYTES; at++)
                put_byte(
                    tiles,
                    weight_at(tiles, block + channel_of(d, sum),
                              at % padded_run < d->run ? at / padded_run * d->run + at % padded_run : -1));
    for (int sum = first; sum < end && has_scalings_in_stream(tiles); sum += LANES)
        pack_scalings(tiles, block + channel_of(d, sum), d->block / LANES);
}

typedef struct Pass {
    const HeliumDot *dot;
    Kernel *tile;
    const char *sums[MOST_PIXELS][MOST_SUMS];
} Pass;

static void write_vector(const Pass *pass, int64_t advance)
{
    Kernel *tile = pass->tile;
    int pixels = pass->dot->tiles->pixels;
    const char *x[MOST_PIXELS] = {0};
    for (int pixel = 0; pixel < pixels; pixel++)
        x[pixel] = kernel_let(tile, "tn_ints", "bytes",
                              format(tile->job, "tn_next_bytes(x%d, %" PRId64 ")", pixel, advance));
    for (int channel = 0; channel < pass->dot->together; channel++) {
        const char *weights = kernel_let(tile, "tn_ints", "w", "tn_next_bytes(w, 16)");
        for (int pixel = 0; pixel < pixels; pixel++) {
            const char *sum = pass->sums[pixel][channel];
            text_line(&tile->body, "%s = tn_add_products(%s, %s, %s);", sum, sum, x[pixel], weights);
        }
    }
}

/* Everything from this axis inward. It leaves the input pointers `advance` bytes past where it found them. */
static void write_axis(const Pass *pass, int index, int64_t advance)
{
    const HeliumDot *d = pass->dot;
    Text *body = &pass->tile->body;
    if (index == d->axis_count) {
        write_vector(pass, advance);
        return;
    }
    Stride axis = d->axes[index];
    int64_t inner = 1;
    for (int i = index + 1; i < d->axis_count; i++)
        inner *= d->axes[i].size;
    int64_t most = d->tiles->saves_flash ? 0 : max64(MOST_UNROLLED_VECTORS / inner, 1);
    int64_t trips = axis.size <= most ? 0 : divide_up(axis.size, max64(most, 1));
    int64_t together = trips ? axis.size / trips : 0;
    int64_t rest = axis.size;
    if (trips) {
        text_line(body, "TN_LOOP");
        text_open(body, "for (tn_index k%d = %s; k%d; k%d--)", index,
                  kernel_size(pass->tile, format(body->job, "trips%d", index), axis.size / together), index,
                  index);
        for (int64_t i = 0; i < together; i++)
            write_axis(pass, index + 1, axis.stride);
        text_close(body);
        rest %= together;
    }
    for (int64_t i = 1; i <= rest; i++)
        write_axis(pass, index + 1, i < rest ? axis.stride : advance - (axis.size - 1) * axis.stride);
    int64_t lack = rest ? 0 : advance - axis.size * axis.stride;
    for (int pixel = 0; pixel < d->tiles->pixels; pixel++)
        move_input(pass->tile, pixel, lack);
}

/* Leaves each pixel's vectors in vectors[first / LANES] and after. */
static void write_pass(const HeliumDot *d, Kernel *tile, int first, const char *vectors[][MOST_PIXELS])
{
    Job *job = tile->job;
    const Tiles *tiles = d->tiles;
    Pass pass = {.dot = d, .tile = tile};
    for (int i = 0; i < d->together / 2 * tiles->pixels; i++) {
        int pixel = i % tiles->pixels;
        int channel = i / tiles->pixels * 2;
        const char *pair = format(job, "sums%d_%d", pixel, first + channel);
        text_line(&tile->body, "tn_pair %s = tn_next_sums(w, %d);", pair, pixel + 1 < tiles->pixels ? 0 : 8);
        pass.sums[pixel][channel] = format(job, "%s.first", pair);
        pass.sums[pixel][channel + 1] = format(job, "%s.second", pair);
    }
    write_axis(&pass, 0, 0);
    for (int channel = 0; channel < d->together; channel += LANES) {
        const char **joined = vectors[(first + channel) / LANES];
        for (int pixel = 0; pixel < tiles->pixels; pixel++) {
            const char *const *sums = &pass.sums[pixel][channel];
            joined[pixel] =
                kernel_let(tile, "tn_ints", "sums",
                           format(job, "tn_join_sums(%s, %s, %s, %s)", sums[0], sums[1], sums[2], sums[3]));
        }
        if (tiles->rescale)
            write_rescaling(tile, tiles->rescale, has_scalings_in_stream(tiles), joined, tiles->pixels);
    }
}

static Kernel *write_tile(const HeliumDot *d)
{
    const Tiles *tiles = d->tiles;
    const char *vectors[WIDE_BLOCK / LANES][MOST_PIXELS] = {{0}};
    Kernel *tile = start_helium_tile(tiles);
    for (int first = 0; first < d->block; first += d->together)
        write_pass(d, tile, first, vectors);
    for (int pixel = 0; pixel < tiles->pixels; pixel++) {
        if (tiles->rescale)
            write_codes(tile, tiles->rescale, pixel, vectors[0][pixel], vectors[1][pixel]);
        for (int i = 0; i < d->block / LANES && !tiles->rescale; i++)
            text_line(&tile->body, "tn_put_vector(y%d, %s);", pixel, vectors[i][pixel]);
    }
    return finish_helium_tile(tiles, tile);
}

/* A whole vector is the cheapest thing to copy. What it writes past a run, the next run overwrites. */
static void write_gathering(const HeliumDot *d)
{
    Tiles *tiles = d->tiles;
    Job *job = tiles->job;
    Kernel *kernel = tiles->kernel;
    Stride run = tiles->run;
    int64_t size = d->reads_whole_vectors && run.size != 4 ? round_up(run.size, VECTOR_BYTES) : run.size;
    int64_t spacing = round_up(max64(d->vectors * VECTOR_BYTES, tiles->depth - run.size + size), 4);
    kernel_takes(kernel, "gathered",
                 plan_scratch(kernel->emitter->plan, kernel->step_index, I8, tiles->pixels * spacing), true);
    const char *number;
    const char *index = open_taps(tiles, &number);
    if (run.stride != 1)
        text_open(&kernel->body, "for (tn_index k = 0; k < %" PRId64 "; k++)", run.size);
    for (int pixel = 0; pixel < tiles->pixels; pixel++) {
        const char *to =
            format(job, "(%s) * %" PRId64 " + %" PRId64, *number ? number : "0", run.size, pixel * spacing);
        if (run.stride != 1)
            text_line(&kernel->body, "gathered[%s + k] = x%d[%s + k * %" PRId64 "];", to, pixel,
                      *index ? index : "0", run.stride);
        else
            text_line(&kernel->body, "tn_copy(&gathered[%s], &x%d[%s], %" PRId64 ");", to, pixel,
                      *index ? index : "0", size);
        tiles->inputs[pixel] = format(job, "&gathered[%" PRId64 "]", pixel * spacing);
    }
    if (run.stride != 1)
        text_close(&kernel->body);
    close_taps(tiles);
}

bool emit_helium_dot(Kernel *kernel)
{
    Tiles *tiles = new_tiles(kernel, step_rescale(kernel));
    bool is_lone = shape_count(kernel->step->anchor->type.shape) == tiles->outputs;
    int64_t padding = round_up(tiles->outputs, WIDE_BLOCK) - round_up(tiles->outputs, LANES);
    HeliumDot d = {.tiles = tiles, .block = padding || tiles->saves_flash ? LANES : WIDE_BLOCK};
    d.together = is_lone ? d.block : LANES;
    choose_input(&d);
    settle_tiles(tiles, tiles->rows * tiles->columns > 1 ? MOST_PIXELS : 1, d.block, ANY_SPACING);
    for (int64_t block = 0; block < tiles->outputs; block += d.block)
        for (int first = 0; first < d.block; first += d.together)
            pack_pass(&d, block, first);
    const Kernel *tile = write_tile(&d);

    open_rows(tiles);
    open_tiles(tiles, 0, tiles->columns, tiles->pixels);
    if (d.gathers)
        write_gathering(&d);
    call_helium_tile(tiles, tile);
    close_tiles(tiles, tiles->pixels);
    close_rows(tiles, "dot", d.block);
    return true;
}
