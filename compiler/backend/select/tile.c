/* The shape of a register tile, and how far its loops are unrolled, by a model of their cost.
 *
 * A core that runs one instruction at a time costs what the instructions count. Any other is taken to start
 * two multiplies and two loads per cycle, with four cycles for a multiply, as Zen 3 to 5, Skylake and later,
 * and Cortex-A76 and later all roughly do. The other constants were fitted to the layers of the benchmark's
 * models, timed on Zen 4. */
#include "backend/select/selector.h"
#include "support/numbers.h"

#include <math.h>

enum {
    SUMS_IN_FLIGHT = 8, /* two multiplies a cycle, for four cycles */
    /* The part of each cache that weights can count on, and how quickly they come from the next. */
    FIRST_CACHE_BYTES = 28 << 10,
    SECOND_CACHE_BYTES = 600 << 10,
    SECOND_CACHE_BYTES_PER_CYCLE = 28,
    THIRD_CACHE_BYTES_PER_CYCLE = 10,
    TILE_OVERHEAD_CYCLES = 8,
    MOST_VECTORS = 8,
    MOST_STEP_COLUMNS = 4,
    MOST_DEPTHWISE_VECTORS = 4,
    MOST_DEPTHWISE_SUMS = 24,
    MOST_SUMS_THAT_RELOAD = 10, /* two rows share each load of an input, so it need not stay in a register */
    MOST_UNROLLED_PRODUCTS = 48,
    MOST_UNROLLED_STEPS = 8,  /* of a block */
    SMALL_PANEL_BYTES = 1024, /* under --favor ram */
};

/* A dot as the model sees it. */
typedef struct Problem {
    const Selector *s;
    const Instruction *instruction;
    int64_t height, width, outputs;
    int64_t blocks;      /* whose sums are scaled and added to a total; else 0 */
    int64_t taps, steps; /* the depth: runs of input, and multiply-adds along each */
    double vector_bytes; /* of weights, for one step */
    bool has_low_bits, wants_sections;
    bool is_step; /* of a decoder over its cache: it has room for a few columns, but nearly always has one */
    bool weights_straddle; /* they are not packed, and their vectors cross cache lines */
} Problem;

typedef struct Tile {
    int rows, columns, vectors;
    bool channels_outside;
} Tile;

static Problem describe_problem(const Selector *s, const LayoutForm *storage)
{
    const Tiling *tiling = &s->kernel->tiling;
    const Instruction *instruction = &tiling->instruction;
    const Axis *axes = &s->nest->axes[tiling->channel_axis - 2];
    int run_axis = s->nest->run_axis;
    double weight_bytes = storage
                              ? (double)element_size((Element)storage->element) / (double)storage->per_element
                          : instruction->widen ? 2.0
                                               : 4.0 / instruction->k;
    return (Problem){s,
                     instruction,
                     axes[0].size,
                     axes[1].size,
                     axes[2].size,
                     .blocks = s->step->total ? axes[3].size : 0,
                     .taps = nest_product(s->nest, tiling->first_depth_axis - !!s->step->total, run_axis),
                     .steps = divide_up(s->nest->axes[run_axis].size, instruction->k),
                     .vector_bytes = instruction->n * instruction->k * weight_bytes,
                     .has_low_bits = storage && storage->per_element > 1,
                     .is_step = axes[1].length && axes[1].length->low <= 1 &&
                                axes[1].size <= MOST_STEP_COLUMNS && !s->step->weights->facts.is_constant,
                     .wants_sections = wants_sections(s),
                     .weights_straddle = storage && !s->step->weights->facts.is_constant &&
                                         !instruction->is_along_depth &&
                                         tiling->weights->strides[run_axis] % instruction->n};
}

/* How many operands a load gives in a tile of so many pixels. */
static int load_parts(const Load *load, int pixels)
{
    if (pixels == 1 && load->lone_parts)
        return load->lone_parts;
    return load->parts && (!load->most_pixels || pixels <= load->most_pixels) ? load->parts : 1;
}

static int count_splits(const Problem *p, int sums)
{
    int splits = 1;
    while (p->instruction->waits_for_sum && !p->blocks && !p->s->machine->single_issue &&
           sums * splits < SUMS_IN_FLIGHT && 2 * sums * splits <= p->instruction->registers / 2 &&
           p->steps >= 4 * (int64_t)splits)
        splits *= 2;
    return splits;
}

/* So that the loop's own instructions matter little. */
static int steps_per_trip(const Problem *p, int sums)
{
    return !p->s->machine->single_issue ? 1 : sums > SUMS_IN_FLIGHT ? 2 : 4;
}

static double step_instructions(const Problem *p, int pixels, int vectors)
{
    const Instruction *instruction = p->instruction;
    double products = pixels * vectors * instruction->operations;
    if (instruction->streams || instruction->moves_pointers)
        return products +
               pixels * (instruction->input_operations + 1.0 / load_parts(&instruction->load_input, pixels)) +
               vectors *
                   (instruction->weight_operations + 1.0 / load_parts(&instruction->load_weights, pixels) +
                    (instruction->raises_to ? 1 : 4) * p->has_low_bits);
    bool widens = p->vector_bytes < 4 * instruction->n * instruction->k;
    return products + vectors * (widens ? 3 : 1) + pixels +
           (3.0 + pixels) / steps_per_trip(p, pixels * vectors);
}

/* Along an open axis, the last pixels take smaller tiles. Those are less efficient. */
static double tiles_along(Axis axis, int step)
{
    bool has_rest = axis.length && length_divisor(axis.length) % step;
    return has_rest ? ((double)axis.size + (step - 1) / 4.0) / step : (double)divide_up(axis.size, step);
}

static double count_tiles(const Problem *p, Tile tile)
{
    const Axis *axes = &p->s->nest->axes[p->s->kernel->tiling.channel_axis - 2];
    if (p->instruction->streams && !axes[0].length && !axes[1].length)
        return (double)divide_up(p->height * p->width, tile.columns);
    return tiles_along(axes[0], tile.rows) * tiles_along(axes[1], tile.columns);
}

static double cycles_per_byte(double working_set)
{
    if (working_set <= FIRST_CACHE_BYTES)
        return 0;
    return 1.0 /
           (working_set <= SECOND_CACHE_BYTES ? SECOND_CACHE_BYTES_PER_CYCLE : THIRD_CACHE_BYTES_PER_CYCLE);
}

/* For all the pixels of one block of channels. */
static double block_cycles(const Problem *p, Tile tile, int vectors)
{
    const Instruction *instruction = p->instruction;
    int pixels = tile.rows * tile.columns;
    int groups = pixels / instruction->m;
    double results =
        (double)pixels * (double)divide_up(vectors * instruction->n, instruction->result_channels);
    double finish = results * (2 + p->s->step->epilogue.nodes.count + 12 * instruction->is_along_depth);
    finish += results * (double)p->blocks * (1 + p->s->step->prologue.nodes.count);
    double taps = (double)p->taps;
    double depth = taps * (double)p->steps;
    if (!vectors)
        return 0;
    if (p->s->machine->single_issue)
        return count_tiles(p, tile) *
               (depth * step_instructions(p, pixels, vectors) + taps * (4 + pixels) * !instruction->streams +
                finish + TILE_OVERHEAD_CYCLES);
    double work = groups * (vectors * instruction->operations + instruction->input_operations) / 2.0;
    int served =
        instruction->load_input.part ? 1 : load_parts(&instruction->load_input, pixels); /* by one register */
    double loads =
        ((double)pixels / served + vectors * (1 + p->weights_straddle)) / (instruction->widen ? 1.0 : 2.0);
    work += instruction->moves_pointers ? loads : 0; /* such cores start them one after the other */
    double wait = 4.0 / count_splits(p, groups * vectors);
    double cached_vectors = tile.channels_outside ? vectors + 2 * p->weights_straddle
                                                  : (double)divide_up(p->outputs, instruction->n);
    double fetches = vectors * p->vector_bytes * cycles_per_byte(depth * p->vector_bytes * cached_vectors);
    double step = fmax(fmax(work, wait), fmax(loads, fetches)) + 0.2 * (loads + fetches) + 0.25;
    double input_bytes = (double)p->s->kernel->tiling.input->place.buffer->size;
    return count_tiles(p, tile) * (depth * step + finish / 3 + TILE_OVERHEAD_CYCLES + 2 * taps) +
           (tile.channels_outside ? input_bytes * cycles_per_byte(input_bytes) / 2 : 0);
}

static double tile_cycles(const Problem *p, Tile tile)
{
    int64_t block = (int64_t)tile.vectors * p->instruction->n;
    int64_t blocks = p->outputs / block;
    int rest = (int)(round_up(p->outputs % block, channel_unit(&p->s->kernel->tiling)) / p->instruction->n);
    /* Code has its price too: in the caches, in flash, and in the C compiler. */
    double code = 2.0 * tile.rows * tile.columns * ((blocks ? tile.vectors : 0) + rest);
    return (double)blocks * block_cycles(p, tile, tile.vectors) + block_cycles(p, tile, rest) + code;
}

/* A step has few pixels, and so more room for sums if it holds their inputs and not the weights. */
static bool holds_inputs(const Problem *p, int pixels, int vectors)
{
    return p->is_step && pixels > 1 && pixels < vectors && !p->instruction->load_input.parts &&
           !p->s->machine->single_issue;
}

static bool is_listed(const Instruction *instruction, int pixels, int vectors)
{
    for (int i = 0; i < MOST_TILE_SHAPES; i++)
        if (instruction->shapes[i].pixels == pixels && instruction->shapes[i].vectors == vectors)
            return true;
    return false;
}

static bool fits_registers(const Problem *p, int pixels, int vectors)
{
    const Instruction *instruction = p->instruction;
    if (instruction->shapes->pixels)
        return is_listed(instruction, pixels, vectors);
    int groups = (int)divide_up(pixels, instruction->m);
    /* Compilers keep the constants of the epilogue in registers too, and would rather reload weights. */
    int spare = 1 + 2 * (p->s->machine->registers > 16) + instruction->temporaries + 2 * p->has_low_bits;
    if (instruction->load_input.parts &&
        !instruction->load_input.part) /* each input then serves several steps */
        spare += groups - 1;
    if (p->blocks)
        spare += groups * vectors;
    return groups * vectors + (groups == 1 || holds_inputs(p, pixels, vectors) ? groups : vectors) + spare <=
           instruction->registers;
}

/* Tiles can cross the ends of rows only where both axes are fixed. */
static int64_t most_streamed_pixels(const Axis *axes)
{
    return axes[1].size * (axes[0].length || axes[1].length ? 1 : axes[0].size);
}

static bool splits_a_block(const Tiling *tiling, int vectors, int64_t outputs)
{
    int64_t channels = (int64_t)vectors * tiling->instruction.n;
    return tiling->least_block && channels % tiling->least_block && channels < outputs;
}

static bool is_allowed(const Problem *p, Tile tile)
{
    const Selector *s = p->s;
    const Instruction *instruction = p->instruction;
    int pixels = tile.rows * tile.columns;
    int64_t channels = (int64_t)tile.vectors * instruction->n;
    int64_t unit = channel_unit(&s->kernel->tiling);
    const Axis *axes = &s->nest->axes[s->kernel->tiling.channel_axis - 2];
    if (pixels % instruction->m || channels % unit || channels >= p->outputs + unit ||
        (axes[0].length && tile.rows > 1) || (p->is_step && tile.columns > instruction->m) ||
        (p->wants_sections && !instruction->is_along_depth && channels > layout_unit(&s->kernel->tiling) &&
         tile.vectors > most_section_vectors(instruction)))
        return false;
    if (splits_a_block(&s->kernel->tiling, tile.vectors, p->outputs))
        return false;
    /* Under --favor flash, layers share their code, so it cannot hold the distances between pixels. */
    if (!instruction->streams)
        return tile.rows <= p->height && tile.columns <= p->width &&
               (s->favor != FAVOR_FLASH || pixels == instruction->m) &&
               ((channels <= layout_unit(&s->kernel->tiling) && pixels == instruction->m) ||
                fits_registers(p, pixels, tile.vectors)) &&
               (!instruction->is_along_depth || channels <= instruction->result_channels);
    bool is_narrow = s->favor == FAVOR_FLASH || s->sharing != OWN_LAYOUT;
    bool has_large_panel =
        instruction->input_form == INPUT_WIDENED && 4 * pixels * p->steps > SMALL_PANEL_BYTES;
    if (instruction->most_own_pointers && pixels > instruction->most_own_pointers && axes[1].size % pixels)
        return false;
    bool is_frugal = s->favor == FAVOR_FLASH || (p->has_low_bits && !instruction->raises_to) ||
                     (s->favor == FAVOR_RAM && has_large_panel);
    return tile.rows == 1 && !tile.channels_outside && pixels <= most_streamed_pixels(axes) &&
           is_listed(instruction, pixels, tile.vectors) && (!is_narrow || channels == unit) &&
           (!is_frugal || pixels <= 2);
}

static void set_tile(const Selector *s, Tile tile)
{
    Tiling *tiling = &s->kernel->tiling;
    const Axis *axes = &s->nest->axes[tiling->channel_axis - 2];
    tiling->rows = tile.rows;
    tiling->columns = tile.columns;
    tiling->vectors = tile.vectors;
    tiling->channels_outside = tile.channels_outside;
    tiling->crosses_rows = tiling->instruction.streams && !tiling->instruction.taps_together &&
                           most_streamed_pixels(axes) > axes[1].size && axes[1].size % tile.columns;
    set_tile_steps(s);
}

/* `storage` is NULL if each block of weights is first unpacked. */
void choose_dot_tile(const Selector *s, const LayoutForm *storage)
{
    Tiling *tiling = &s->kernel->tiling;
    Problem p = describe_problem(s, storage);
    Tile best = {0};
    s->kernel->cost = INFINITY;
    int most_pixels = p.instruction->registers;
    for (int vectors = 1; vectors <= MOST_VECTORS; vectors++) {
        for (int rows = 1; rows <= min64(p.height, most_pixels); rows++) {
            for (int columns = 1; rows * columns <= most_pixels; columns++) {
                for (int outside = !storage; outside < 2; outside++) {
                    Tile tile = {rows, columns, vectors, outside};
                    double cycles = is_allowed(&p, tile) ? tile_cycles(&p, tile) : INFINITY;
                    best = cycles < s->kernel->cost ? tile : best;
                    s->kernel->cost = fmin(s->kernel->cost, cycles);
                }
            }
        }
    }
    ASSERT(best.vectors);
    tiling->instruction.holds_inputs |= holds_inputs(&p, best.rows * best.columns, best.vectors);
    s->kernel->cost *= (double)nest_product(s->nest, 0, tiling->channel_axis - 2);
    if (!is_float(p.instruction->sum) || !s->whole->sums_in_order)
        tiling->splits = count_splits(&p, best.rows * best.columns / p.instruction->m * best.vectors);
    /* The requantizer is cheaper on two vectors at once, unless that leaves a third copy of the code for the
     * rest. */
    int lanes = p.instruction->result_channels;
    double tile_share = 2.0 * lanes * best.rows * best.columns / (double)shape_count(s->step->output.shape);
    if (tiling->requantization && lanes > 1 && best.vectors * p.instruction->n == lanes &&
        fits_slice(s, tile_share * step_work(s->step)) && s->favor != FAVOR_FLASH &&
        round_up(p.outputs, lanes) % (2 * lanes) == 0 && s->sharing == OWN_LAYOUT)
        tiling->passes = 2;
    set_tile(s, best);
}

/* The loops are as long as they may be, from the run outward, and as even. */
static void unroll_stream(const Problem *p, int64_t unit)
{
    const Tiling *tiling = &p->s->kernel->tiling;
    Nest *nest = p->s->nest;
    int64_t most = (int64_t)(p->instruction->longest_loop /
                             step_instructions(p, tiling->rows * tiling->columns, tiling->vectors));
    for (int axis = nest->run_axis; axis >= tiling->first_depth_axis; axis--, unit = 1) {
        Axis *loop = &nest->axes[axis];
        int64_t count = loop->size / loop->step;
        if (p->s->favor == FAVOR_FLASH)
            loop->unroll = axis == nest->run_axis ? max64(unit, 8 / p->instruction->k) : 1;
        else
            loop->unroll =
                count <= most ? 0 : max64(count / divide_up(count, max64(most, 1)) / unit * unit, unit);
        most = loop->unroll ? 0 : most / count;
    }
}

void choose_dot_unrolling(const Selector *s, const LayoutForm *storage)
{
    Tiling *tiling = &s->kernel->tiling;
    Instruction *instruction = &tiling->instruction;
    Problem p = describe_problem(s, storage);
    int pixels = tiling->rows * tiling->columns;
    int sums = pixels / instruction->m * tiling->vectors;
    bool is_run = instruction->input_form == INPUT_WIDENED || tiling->input->strides[s->nest->run_axis] == 1;
    instruction->load_input.parts = is_run ? load_parts(&instruction->load_input, pixels) : 1;
    instruction->load_weights.parts = p.has_low_bits ? 1 : load_parts(&instruction->load_weights, pixels);
    int64_t unit = max64(max64(tiling->splits, storage->per_element), instruction->load_input.parts);
    if (instruction->longest_loop) {
        s->nest->remainder_first = instruction->first_multiply && !p.has_low_bits;
        unroll_stream(&p, unit);
        return;
    }
    /* Left to themselves, compilers keep inputs or their addresses for later steps, and run out of registers.
     */
    tiling->pins_operands = !s->machine->single_issue && !instruction->is_scalar && pixels > 1;
    tiling->holds_operands =
        tiling->pins_operands && sums > tiling->vectors && s->machine->features & FOLDS_LOADS;
    unit = s->machine->single_issue
               ? max64(max64(tiling->splits, storage->per_element), steps_per_trip(&p, sums))
               : max64(unit, instruction->unrolled_steps);
    bool is_short =
        ((p.steps * sums <= MOST_UNROLLED_PRODUCTS || (p.blocks && p.steps <= MOST_UNROLLED_STEPS)) &&
         s->favor != FAVOR_FLASH) ||
        p.steps < 2 * unit;
    Axis *run = &s->nest->axes[s->nest->run_axis];
    run->unroll = is_short && !run->length ? 0 : unit;
}

/* Loads of a depthwise tile: a column reuses what a recent tap loaded for another. */
static int count_loads(const Tiling *tiling, int columns)
{
    enum { RECENT_TAPS = 16 };
    int64_t stride = tiling->source->strides[tiling->channel_axis - 1];
    int loads = 0;
    for (int i = 0; i < tiling->taps.count; i++) {
        int64_t fresh = columns;
        for (int earlier = (int)max64(i - RECENT_TAPS, 0); earlier < i && stride > 0; earlier++) {
            int64_t distance = tiling->taps.items[i].offset - tiling->taps.items[earlier].offset;
            if (distance >= 0 && distance % stride == 0)
                fresh = min64(fresh, distance / stride);
        }
        loads += (int)fresh;
    }
    return loads;
}

static double depthwise_cycles(const Selector *s, int columns, int vectors)
{
    const Tiling *tiling = &s->kernel->tiling;
    const Axis *axes = &s->nest->axes[tiling->channel_axis - 1];
    int lanes = tiling->instruction.n;
    int taps = tiling->taps.count;
    double rows = (double)nest_product(s->nest, 0, tiling->channel_axis - 1) / tiling->rows;
    double blocks = (double)divide_up(axes[1].size, lanes) / vectors;
    double trips = (double)nest_product(s->nest, tiling->first_depth_axis, tiling->listed_axis);
    if (tiling->instruction
            .streams) { /* any tile costs about as much again as one and a half of its pixels */
        double tiles = tiling->instruction.taps_together ? rows * (double)divide_up(axes[0].size, columns)
                                                         : ceil(rows * (double)axes[0].size / columns);
        return tiles * blocks * (columns + 1.5) * 2 * taps;
    }
    int sums = tiling->rows * columns * vectors;
    double products = trips * taps * columns * vectors;
    double loads = vectors * (trips * (count_loads(tiling, columns) + (tiling->weights ? taps : 0)) + 3);
    double finish = sums * (1.0 + s->step->epilogue.nodes.count / 2.0);
    if (element_size(s->step->output.buffer->element) == 1)
        finish +=
            4.0 * (double)divide_up(sums, 4) + (vectors % 4 && vectors * lanes != axes[1].size ? sums : 0);
    double wait = 2 * trips * taps / tiling->rows;
    double cycles = fmax(fmax(products / 2, loads / 2), wait) + 0.1 * loads + finish / 3 + 4;
    return rows * tiles_along(axes[0], columns) * (blocks + ceil(blocks)) / 2 * cycles + products / trips / 2;
}

static bool depthwise_tile_fits(const Selector *s, int columns, int vectors)
{
    const Tiling *tiling = &s->kernel->tiling;
    const Instruction *instruction = &tiling->instruction;
    const Axis *axes = &s->nest->axes[tiling->channel_axis - 2];
    bool has_own_pointers = instruction->streams && !instruction->taps_together;
    if (columns > (has_own_pointers ? most_streamed_pixels(axes) : axes[1].size) ||
        vectors > divide_up(axes[2].size, instruction->n) || (s->favor == FAVOR_FLASH && !has_own_pointers))
        return false;
    int sums = tiling->rows * columns * vectors;
    if (instruction->shapes->pixels)
        return is_listed(instruction, columns, vectors);
    int inputs = tiling->rows > 1 && sums <= MOST_SUMS_THAT_RELOAD ? 0 : columns;
    return sums <= MOST_DEPTHWISE_SUMS && sums + inputs + 4 <= instruction->registers &&
           (vectors == 1 || !tiling->pins_operands);
}

void choose_depthwise_tile(const Selector *s)
{
    const Tiling *tiling = &s->kernel->tiling;
    int64_t channels = s->nest->axes[tiling->channel_axis].size;
    Tile best = {tiling->rows, 1, 1, false};
    while (splits_a_block(tiling, best.vectors, channels))
        best.vectors++;
    s->kernel->cost = depthwise_cycles(s, 1, best.vectors);
    for (int vectors = 1; vectors <= MOST_DEPTHWISE_VECTORS; vectors++) {
        for (int columns = 1;
             !splits_a_block(tiling, vectors, channels) && depthwise_tile_fits(s, columns, vectors);
             columns++) {
            double cycles = depthwise_cycles(s, columns, vectors);
            best = cycles < s->kernel->cost ? (Tile){best.rows, columns, vectors, false} : best;
            s->kernel->cost = fmin(s->kernel->cost, cycles);
        }
    }
    set_tile(s, best);
}
