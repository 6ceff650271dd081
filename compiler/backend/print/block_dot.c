/* A tile of a product with block weights. Each group of the depth is summed in integers, and then scaled and
 * added to a float total. The weights are unpacked in registers, or for many pixels into scratch. */
#include "backend/print/tile.h"
#include "backend/select/strip.h"
#include "support/numbers.h"

enum { MOST_VECTORS = 4, MOST_PIXELS = 16 };

/* The pixels of a tile that read one strip: all, or that of one section. */
typedef struct BlockTile {
    Tile *tile;
    Strip strip;
    const Access *weights; /* the strip as it is stored, or its unpacked copy */
    int lanes;
    int results; /* vectors of them, for each pixel */
    int section, pixels;
    int pixel_groups; /* of the instruction's m. A last one that is short repeats its pixel */
    Code *head;       /* the address of the first section's block */
    const Slot *totals;
    Code *packed;  /* the latest stored vector, */
    int packed_at; /* and its offset */
} BlockTile;

static BlockTile start_block_tile(Tile *tile, const Access *weights)
{
    int pixels = tile->tiling->has_sections ? 1 : tile->pixels;
    return (BlockTile){tile,
                       strip_of(tile->tiling->weights->place.buffer->layout),
                       weights,
                       tile->loops->machine->lanes,
                       .results = (int)tile->tiling->weights->place.buffer->layout->form.block /
                                  tile->loops->machine->lanes,
                       .pixels = pixels,
                       .pixel_groups = (int)divide_up(pixels, tile->instruction->m)};
}

static Code *address_in_run(const BlockTile *b, const Access *access, int offset)
{
    Shift shift = pixel_shift(b->tile->loops, b->section, 0);
    shift.extra = offset + (access == b->tile->tiling->weights ? b->strip.head_bytes : 0);
    return loops_address(b->tile->loops, access, &shift);
}

static Code *load_vector(const BlockTile *b, int offset)
{
    return CODE(b->tile->job, "tn_load_bytes($0, TN_VECTOR_BYTES)", address_in_run(b, b->weights, offset));
}

static Shift input_shift(const BlockTile *b, int pixel, int64_t elements)
{
    Shift shift = pixel_shift(b->tile->loops, (int)min64(pixel, b->pixels - 1), 0);
    shift.extra = elements;
    return shift;
}

/* The pixel's scale or sum, in every lane. */
static Code *load_for_pixel(const BlockTile *b, const Access *access, int pixel, int group)
{
    Shift shift = input_shift(b, pixel, group * access->reach);
    return loops_load(b->tile->loops, access, &shift, b->lanes, 1);
}

static Code *read_packed(BlockTile *b, int offset)
{
    if (!b->packed || b->packed_at != offset)
        b->packed = let(b->tile->loops->body, "tn_ints", "packed", load_vector(b, offset));
    b->packed_at = offset;
    return b->packed;
}

static Code *read_vector(BlockTile *b, int vector, int position)
{
    Job *job = b->tile->job;
    int size = b->strip.n * b->strip.k;
    /* A stored vector may be wider than this machine's. */
    int at = position_offset(&b->strip, position) + vector * b->tile->instruction->n * b->strip.k;
    if (b->weights == b->tile->tiling->unpacked)
        return load_vector(b, at);
    Spot spot = vector_spot(&b->strip, at / size);
    spot.offset += at % size;
    Code *packed = read_packed(b, spot.offset);
    int bits = b->strip.format->bits;
    const Access *levels = b->tile->tiling->levels;
    if (levels) {
        ASSERT(bits == 4);
        return CODE(job, spot.shift ? "tn_translate_nibbles($0, $1 >> $2)" : "tn_translate_nibbles($0, $1)",
                    loops_address(b->tile->loops, levels, &no_shift), packed, spot.shift);
    }
    int low_bits = (int)min64(bits, 8 - spot.shift);
    Code *low = bits == 8 ? packed : CODE(job, "tn_move_bits($0, $1, $2, 0)", packed, low_bits, spot.shift);
    if (low_bits == bits)
        return low;
    return CODE(job, "$0 | tn_move_bits($1, $2, 0, $3)", low, read_packed(b, spot.offset + size),
                bits - low_bits, low_bits);
}

static Code *read_factors(const BlockTile *b, BlockPart part, int group, int vector)
{
    Job *job = b->tile->job;
    const Tiling *tiling = b->tile->tiling;
    int channel = vector * b->lanes;
    if (b->weights == tiling->unpacked)
        return CODE(job, "(tn_floats)$0",
                    load_vector(b, unpacked_factor_offset(&b->strip, part, group, channel)));
    int64_t section =
        b->section * b->tile->loops->cursors[b->weights->number].access.strides[tiling->channel_axis - 2];
    Code *value = CODE(job, "tn_load_f16((const void *)&$0[$1], TN_LANES)", b->head,
                       section + factor_offset(&b->strip, part, channel));
    if (!b->strip.has_multipliers)
        return value;
    Spot spot = multiplier_spot(&b->strip, part, group, channel);
    Code *multipliers = CODE(job,
                             !b->strip.shares_multipliers ? "tn_load_i8((const void *)$0, TN_LANES)"
                             : spot.shift                 ? "tn_load_u8($0, TN_LANES) >> 4"
                                                          : "tn_load_u8($0, TN_LANES) & 15",
                             address_in_run(b, b->weights, spot.offset));
    return CODE(job, "$0 * tn_to_floats($1)", value, multipliers);
}

static void multiply_step(BlockTile *b, int position)
{
    Tile *tile = b->tile;
    int m = tile->instruction->m;
    Code *weights[MOST_VECTORS] = {0};
    for (int vector = 0; vector < tile->vectors; vector++)
        weights[vector] = let(tile->loops->body, "tn_ints", "w", read_vector(b, vector, position));
    for (int group = 0; group < b->pixel_groups; group++) {
        Shift shifts[] = {input_shift(b, group * m, position), input_shift(b, group * m + 1, position)};
        Operand x = read_operand(tile, &tile->input, group, &shifts[0], m > 1 ? &shifts[1] : NULL, 1);
        for (int vector = 0; vector < tile->vectors; vector++)
            add_product(tile, (Product){&tile->sums[group * tile->vectors + vector], x, weights[vector]});
    }
    finish_products(tile);
}

/* Otherwise what cancels the excess is added to the results. */
static bool starts_cancelled(const BlockTile *b)
{
    return b->strip.excess && !b->tile->instruction->result;
}

static void start_sums(const BlockTile *b, int group)
{
    Tile *tile = b->tile;
    for (int i = 0; i < b->pixel_groups * tile->vectors; i++) {
        Code *first = i % tile->vectors ? tile->sums[i - 1].variable
                      : starts_cancelled(b)
                          ? load_for_pixel(b, tile->tiling->input_sums, i / tile->vectors, group)
                          : code_text(tile->job, "{0}");
        tile->sums[i] = (Accumulator){declare(tile->loops->body, "tn_ints", "sum", first), -1};
    }
}

/* Gives the group's sums, by pixel and then vector. Sums of 16 bits are widened before they could overflow.
 */
static void sum_group(BlockTile *b, int group, Code **sums)
{
    Tile *tile = b->tile;
    const BlockFormat *format = b->strip.format;
    int span = block_span(tile->instruction, format);
    for (int first = 0; first < format->group; first += span) {
        start_sums(b, group);
        for (int position = first; position < first + span; position += b->strip.k)
            multiply_step(b, group * format->group + position);
        for (int i = 0; i < b->pixels * b->results; i++) {
            Code *sum = gather_result(tile, tile->instruction->result, i / b->results, i % b->results);
            sum = first ? CODE(tile->job, "tn_add($0, $1)", sum, sums[i]) : sum;
            sums[i] = first + span < format->group ? let(tile->loops->body, "tn_ints", "part", sum) : sum;
        }
    }
}

/* The weights' scale comes first, since its product with a silent input's would be subnormal, and slow. */
static void add_scaled_sums(const BlockTile *b, int group, Code *const *sums)
{
    Tile *tile = b->tile;
    CFunction *body = tile->loops->body;
    const Tiling *tiling = tile->tiling;
    bool has_minimum = b->strip.format->has_minimum;
    Code *scales[MOST_VECTORS];
    Code *minimums[MOST_VECTORS] = {0};
    for (int vector = 0; vector < b->results; vector++) {
        scales[vector] = let(body, "tn_floats", "scale", read_factors(b, OF_SCALE, group, vector));
        if (has_minimum)
            minimums[vector] = let(body, "tn_floats", "minimum", read_factors(b, OF_MINIMUM, group, vector));
    }
    for (int pixel = 0; pixel < b->pixels; pixel++) {
        Code *step = let(body, "tn_floats", "step", load_for_pixel(b, tiling->input_scales, pixel, 0));
        Code *inputs = tiling->input_sums ? let(body, has_minimum ? "tn_floats" : "tn_ints", "inputs",
                                                load_for_pixel(b, tiling->input_sums, pixel, group))
                                          : NULL;
        for (int vector = 0; vector < b->results; vector++) {
            Code *total = b->totals[(b->section + pixel) * b->results + vector].value;
            Code *sum = sums[pixel * b->results + vector];
            if (b->strip.excess && !starts_cancelled(b))
                sum = CODE(tile->job, "tn_add($0, $1)", sum, inputs);
            LINE(body, "$0 = tn_fma(tn_to_floats($1) * $2, $3, $0);", total, sum, scales[vector], step);
            if (has_minimum)
                LINE(body, "$0 = tn_fma($1, $2, $0);", total, minimums[vector], inputs);
        }
    }
}

static void multiply_run(BlockTile *b)
{
    Tile *tile = b->tile;
    const Tiling *tiling = tile->tiling;
    const Access *moving[] = {b->weights, tiling->input, tiling->input_scales, tiling->input_sums};
    const char *const stems[] = {"weight", "pixel", "steps", "sums_at"};
    int count = COUNT_OF(moving) - !tiling->input_sums;
    for (int i = 0; i < count; i++)
        loops_pin(tile->loops, moving[i], stems[i], PIN_HIDDEN);
    tile->sums = NEW_ARRAY(tile->job, Accumulator, b->pixel_groups * tile->vectors);
    tile->input = new_reader(tile, tiling->input, tile->instruction->load_input, b->strip.k, "x");
    if (tile->ahead)
        print_paced_prefetch(tile);
    print_prefetches(tile, address_in_run(b, b->weights, 0), b->strip.block_bytes / b->strip.runs);
    for (int group = 0; group < b->strip.groups; group++) {
        Code *sums[MOST_PIXELS * MOST_VECTORS];
        sum_group(b, group, sums);
        add_scaled_sums(b, group, sums);
    }
    for (int i = 0; i < count; i++)
        loops_unpin(tile->loops, moving[i]);
}

static void open_runs(BlockTile *b)
{
    Loops *loops = b->tile->loops;
    int axis = b->tile->tiling->first_depth_axis;
    loops_open_axes(loops, axis, axis + 1);
    b->head = let(loops->body, "const uint8_t *", "head", loops_address(loops, b->weights, &no_shift));
    loops_open_axes(loops, axis + 1, axis + 2);
}

static void close_runs(const BlockTile *b)
{
    int axis = b->tile->tiling->first_depth_axis;
    loops_close_axes(b->tile->loops, axis, axis + 2);
}

void print_block_products(Tile *tile, Slot *slots, int per_pixel)
{
    Loops *loops = tile->loops;
    const Tiling *tiling = tile->tiling;
    BlockTile all = start_block_tile(tile, tiling->unpacked ? tiling->unpacked : tiling->weights);
    ASSERT(per_pixel == all.results && tile->pixels <= MOST_PIXELS && tile->vectors <= MOST_VECTORS);
    for (int i = 0; i < tile->pixels * per_pixel; i++) {
        int64_t channel = (int64_t)(i % per_pixel) * all.lanes;
        slots[i] = (Slot){declare_sum(loops, "tn_floats", "total", code_text(tile->job, "{0}")),
                          pixel_shift(loops, i / per_pixel, channel),
                          (int)min64(tile->channels - channel, all.lanes)};
    }
    all.totals = slots;
    open_runs(&all);
    for (; all.section < tile->pixels / all.pixels; all.section++) {
        BlockTile section = all;
        multiply_run(&section);
    }
    close_runs(&all);
}

void print_strip_unpacking(Tile *tile)
{
    CFunction *body = tile->loops->body;
    const Access *unpacked = tile->tiling->unpacked;
    BlockTile b = start_block_tile(tile, tile->tiling->weights);
    const Strip *strip = &b.strip;
    open_runs(&b);
    for (int position = 0; position < BLOCK_RUN; position += strip->k)
        for (int vector = 0; vector < tile->vectors; vector++)
            LINE(body, "tn_store_vector($0, $1);",
                 address_in_run(&b, unpacked,
                                position_offset(strip, position) + vector * tile->instruction->n * strip->k),
                 read_vector(&b, vector, position));
    for (int i = 0; i < (1 + strip->format->has_minimum) * strip->groups * b.results; i++) {
        BlockPart part = (BlockPart)(i / b.results / strip->groups);
        int group = i / b.results % strip->groups;
        int vector = i % b.results;
        LINE(body, "tn_store_vector($0, (tn_ints)($1));",
             address_in_run(&b, unpacked, unpacked_factor_offset(strip, part, group, vector * b.lanes)),
             read_factors(&b, part, group, vector));
    }
    close_runs(&b);
}
