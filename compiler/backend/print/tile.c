/* The loops around the tiles, and a tile from its first sums to its stores. */
#include "backend/print/tile.h"

#include "backend/code/expression.h"
#include "ir/interpret.h"
#include "support/numbers.h"

void finish_products(Tile *tile)
{
    Job *job = tile->job;
    const Instruction *instruction = tile->instruction;
    CFunction *body = tile->loops->body;
    Code *temporaries[MOST_HELD_PRODUCTS] = {0};
    for (int stage = 0; stage < MOST_STAGES && instruction->multiply[stage]; stage++) {
        for (int i = 0; i < tile->held_count; i++) {
            Product product = tile->held[i];
            Code *sum = product.sum->variable;
            temporaries[i] = stage ? temporaries[i] : new_variable(body, "", "pairs");
            bool is_first = instruction->first_multiply && product.sum->fresh_in == tile->loops->block;
            Code *before = tile->skips_gaps ? let(body, operand_type(tile), "before", sum) : NULL;
            Code *operands[] = {sum, product.x.value, product.weight, code_number(job, product.x.part),
                                temporaries[i]};
            add_statement(
                body, code_pattern(job, is_first ? instruction->first_multiply : instruction->multiply[stage],
                                   "sxwit", operands));
            if (before)
                LINE(body, "$0 = tn_unless_gap($1, $0, $2);", sum, product.weight, before);
            product.sum->fresh_in = -1;
        }
    }
    tile->held_count = 0;
}

void add_product(Tile *tile, Product product)
{
    if (!product.weight) { /* of a pool */
        Code *sum = product.sum->variable;
        LINE(tile->loops->body, "$0 = $1;", sum,
             combination(tile->job, tile->loops->kernel->step->anchor->window.reduction,
                         tile->instruction->sum, tile->instruction->n, sum, product.x.value));
        return;
    }
    tile->held[tile->held_count++] = product;
    if (tile->held_count >= tile->instruction->together)
        finish_products(tile);
}

/* Otherwise the bias is added to the results. */
static bool starts_at_bias(const Tile *tile)
{
    const Instruction *instruction = tile->instruction;
    return instruction->streams ||
           (instruction->start ? !instruction->is_along_depth
                               : instruction->m == 1 && instruction->n == instruction->result_channels);
}

static int lanes_in_use(const Tile *tile, int64_t channel)
{
    return (int)min64(tile->channels - channel, tile->instruction->result_channels);
}

static Code *zero_sum(const Tile *tile)
{
    return code_text(tile->job, tile->loops->kernel->epilogue.lanes > 1 ? "{0}"
                                : tile->instruction->sum == F32         ? "0.0f"
                                                                        : "0");
}

static Code *read_bias(const Tile *tile, int pixel, int64_t channel)
{
    Shift shift = pixel_shift(tile->loops, pixel, channel);
    return tile->tiling->bias && starts_at_bias(tile) && lanes_in_use(tile, channel) > 0
               ? loops_load(tile->loops, tile->tiling->bias, &shift, tile->instruction->result_channels,
                            lanes_in_use(tile, channel))
               : code_text(tile->job, "tn_ints_of(0)");
}

static Code *first_sum(Tile *tile, Reader *biases, int group, int vector)
{
    const Tiling *tiling = tile->tiling;
    const Instruction *instruction = tile->instruction;
    if (!tiling->weights)
        return literal(tile->job, instruction->sum,
                       reduction_start(tile->loops->kernel->step->anchor->window.reduction, instruction->sum),
                       instruction->n);
    if (tiling->constants) {
        Shift shift = stream_shift(tile, tiling->constants, vector, 0, element_size(instruction->sum));
        return read_operand(tile, biases, group, &shift, NULL, 1).value;
    }
    if (!instruction->start && (!tiling->bias || !starts_at_bias(tile)))
        return zero_sum(tile);
    int pixel = tiling->has_sections ? group : 0;
    int64_t channel = (int64_t)vector * instruction->n;
    Code *first = read_bias(tile, pixel, channel);
    return instruction->start ? CODE(tile->job, instruction->start, first,
                                     read_bias(tile, pixel, channel + instruction->result_channels))
                              : first;
}

static void start_sums(Tile *tile, CodeList *variables)
{
    const Instruction *instruction = tile->instruction;
    const Tiling *tiling = tile->tiling;
    const char *type = instruction->sum_type ? instruction->sum_type : operand_type(tile);
    Load load = instruction->load_bias.code ? instruction->load_bias : instruction->load_weights;
    load.type = load.type ? load.type : type;
    Reader own = new_reader(tile, tiling->constants, load,
                            element_size(instruction->sum) * (int64_t)instruction->n, "bias");
    Reader *biases =
        instruction->load_bias.code || tiling->constants != tiling->weights ? &own : &tile->weights;
    /* From a stream, two sums are one load, which is cheaper than two copies. */
    bool copies = instruction->streams ? instruction->first_multiply != NULL : !tiling->has_sections;
    int groups = tile->pixels / instruction->m;
    Code **firsts = NEW_ARRAY(tile->job, Code *, groups * tile->vectors);
    for (int i = 0; i < groups * tile->vectors; i++)
        firsts[i] = i % groups && copies ? NULL : first_sum(tile, biases, i % groups, i / groups);
    tile->sums = NEW_ARRAY(tile->job, Accumulator, groups * tile->vectors * tiling->splits);
    for (int i = 0; i < groups * tile->vectors * tiling->splits; i++) {
        int vector = i / tiling->splits % tile->vectors;
        Code *first = firsts[vector * groups + i / tiling->splits / tile->vectors];
        first = i % tiling->splits ? zero_sum(tile)
                : first            ? first
                                   : tile->sums[vector * tiling->splits].variable;
        tile->sums[i] = (Accumulator){declare_sum(tile->loops, type, "sum", first), tile->loops->block};
        PUSH(tile->job, *variables, tile->sums[i].variable);
    }
}

static Code *sum_of(const Tile *tile, Code *a, Code *b)
{
    return CODE(tile->job, is_float(tile->instruction->sum) ? "$0 + $1" : "tn_add($0, $1)", a, b);
}

/* Returns the variables that hold the sums, by group of pixels and then vector. */
static CodeList print_sums(Tile *tile)
{
    const Tiling *tiling = tile->tiling;
    bool is_dot = tile->loops->kernel->kind == KERNEL_DOT;
    if (tiling->weights)
        tile->weights = weight_reader(tile, tiling->unpacked ? tiling->unpacked : tiling->weights);
    CodeList all = {0};
    int kept_outside = tile->loops->kept.count;
    start_sums(tile, &all);
    tile->long_sums = begin_long_sums(tile->loops, all, tile->loops->kernel->epilogue.lanes);
    (is_dot ? print_dot_depth : print_taps)(tile);
    end_long_sums(&tile->long_sums);
    tile->loops->kept.count = kept_outside;
    CodeList sums = {0};
    for (Code **sum = all.items; sum < LIST_END(all); sum += tiling->splits) {
        for (int half = tiling->splits / 2; half; half /= 2)
            for (int split = 0; split < half; split++)
                LINE(tile->loops->body, "$0 = $1;", sum[split], sum_of(tile, sum[split], sum[split + half]));
        PUSH(tile->job, sums, *sum);
    }
    return sums;
}

/* A gap adds nothing to a sum unless its input is not finite, and then it gives NaN. So only a tile with a
 * NaN is summed again, in the same order but without the gaps. */
static void mend_gaps(const Tile *tile, CodeList sums)
{
    Code *all = sums.items[0];
    for (int i = 1; i < sums.count; i++)
        all = sum_of(tile, all, sums.items[i]);
    OPEN(tile->loops->body, "if (tn_may_hold_nan($0))", all);
    Tile again = *tile;
    again.skips_gaps = true;
    CodeList mended = print_sums(&again);
    for (int i = 0; i < sums.count; i++)
        LINE(tile->loops->body, "$0 = $1;", sums.items[i], mended.items[i]);
    close_block(tile->loops->body);
}

Code *gather_result(const Tile *tile, const char *pattern, int pixel, int index)
{
    const Instruction *instruction = tile->instruction;
    int parts = (int)max64(instruction->n / instruction->result_channels, 1);
    int first = index * instruction->result_channels / instruction->n;
    Code *operands[5] = {[4] = code_number(tile->job, pixel % instruction->m * parts + index % parts)};
    for (int i = 0; i < 4; i++)
        operands[i] =
            tile->sums[(pixel / instruction->m * tile->vectors + min64(first + i, tile->vectors - 1)) *
                       tile->tiling->splits]
                .variable;
    if (instruction->is_scalar && !is_float(instruction->sum))
        return CODE(tile->job, "($0)$1", value_type(instruction->sum, 1), operands[0]);
    Code *result = pattern ? code_pattern(tile->job, pattern, "0123i", operands) : operands[0];
    return instruction->raises_to ? CODE(tile->job, "($0 >> $1)", result,
                                         tile->tiling->weights->place.buffer->layout->form.raise)
                                  : result;
}

static void print_pass(Tile *tile, Slot *slots, int per_pixel)
{
    const Instruction *instruction = tile->instruction;
    /* A sum that goes by pieces cannot be made again. */
    tile->skips_gaps = tile->tiling->has_gaps && loops_stop_inside(tile->loops);
    CodeList sums = print_sums(tile);
    if (tile->tiling->has_gaps && !tile->skips_gaps)
        mend_gaps(tile, sums);
    for (int i = 0; instruction->put_aside && i < sums.count; i++) {
        Code *operands[] = {sums.items[i], new_variable(tile->loops->body, "", "stored")};
        add_statement(tile->loops->body, code_pattern(tile->job, instruction->put_aside, "st", operands));
        tile->sums[i * tile->tiling->splits].variable = operands[1];
    }
    int count = (int)divide_up(tile->vectors * instruction->n, instruction->result_channels);
    for (int i = 0; i < tile->pixels * count; i++) {
        int64_t channel = tile->first_channel + i % count * instruction->result_channels;
        Slot *slot = &slots[i / count * per_pixel + i % count];
        *slot = (Slot){gather_result(tile, instruction->result, i / count, i % count),
                       pixel_shift(tile->loops, i / count, channel), lanes_in_use(tile, channel)};
        if (tile->tiling->bias && !starts_at_bias(tile))
            slot->value = sum_of(tile, slot->value,
                                 loops_load(tile->loops, tile->tiling->bias, &slot->shift,
                                            tile->loops->machine->lanes, slot->count));
    }
    if (tile->tiling->requantization)
        scale_sums(tile, slots, per_pixel, count);
}

/* Leaves the totals in the slots. */
static void print_blocks(Tile *tile, Slot *slots, int per_pixel)
{
    Loops *loops = tile->loops;
    int axis = tile->tiling->channel_axis + 1;
    int count = tile->pixels * per_pixel;
    Code **totals = NEW_ARRAY(tile->job, Code *, count);
    for (int i = 0; i < count; i++)
        totals[i] =
            declare_sum(loops, value_type(F32, tile->prologue->binding->lanes), "total", zero_sum(tile));
    loops_open_axes(loops, axis, axis + 1);
    print_pass(tile, slots, per_pixel);
    Table shared = {0};
    for (int i = 0; i < count; i++) {
        LINE(loops->body, "$0 += $1;", totals[i],
             slot_value(tile->prologue, &slots[i], slots + count, &shared));
        slots[i].value = totals[i];
    }
    loops_close_axes(loops, axis, axis + 1);
}

static void print_tile(Tile *tile)
{
    const Instruction *instruction = tile->instruction;
    int64_t padded = round_up(tile->channels, channel_unit(tile->tiling));
    int per_pixel = (int)divide_up(padded, instruction->result_channels);
    Slot *slots = NEW_ARRAY(tile->job, Slot, tile->pixels * per_pixel);
    for (tile->first_channel = 0; tile->first_channel < padded;
         tile->first_channel += tile->vectors * instruction->n)
        (tile->tiling->input_scales ? print_block_products
         : tile->prologue
             ? print_blocks
             : print_pass)(tile, slots + tile->first_channel / instruction->result_channels, per_pixel);
    tile->loops->kept.count = 0;
    if (tile->tiling->requantization)
        narrow_sums(tile, slots, per_pixel);
    int kept = 0;
    for (int i = 0; i < tile->pixels * per_pixel; i++)
        if (slots[i].count > 0)
            slots[kept++] = slots[i];
    finish_slots(tile->epilogue, (SlotList){slots, kept, kept});
}

/* The kernel, for a tile with fewer columns. A widened panel holds a step of all its pixels together. */
static void narrow_tile(Loops *loops, int columns)
{
    Kernel *narrow = NEW(loops->job, Kernel);
    *narrow = *loops->kernel;
    Tiling *tiling = &narrow->tiling;
    for (int axis = 0; axis < loops->nest->rank && tiling->instruction.input_form == INPUT_WIDENED; axis++) {
        for (int side = 0; side < 2; side++) {
            int64_t *stride =
                &loops->cursors[(side ? tiling->panel : tiling->source)->number].access.strides[axis];
            *stride = *stride / tiling->columns * columns;
        }
    }
    tiling->columns = columns;
    loops->kernel = narrow;
}

/* Opens the loops over the pixels. Where a row has a length, each later call goes on to the smaller tiles at
 * its end. False once they are all closed again. */
static bool next_pixels(Loops *loops)
{
    const Tiling *tiling = &loops->kernel->tiling;
    int axis = tiling->channel_axis - 1;
    bool fills_by_row = tiling->instruction.input_form == INPUT_INTERLEAVED;
    bool is_first = !loops->axes[axis].step;
    if (is_first)
        loops_open_axes(loops, tiling->first_pixel_axis, axis - tiling->crosses_rows);
    if (is_first && fills_by_row && loops_prepare(loops))
        print_panel(loops);
    if (is_first && tiling->crosses_rows)
        loops_open_across_rows(loops, axis);
    int64_t columns = is_first && tiling->crosses_rows ? tiling->columns : loops_next_tile(loops, axis);
    if (!columns)
        loops_close_axes(loops, tiling->first_pixel_axis, axis);
    if (loops->nest->axes[axis].length)
        narrow_tile(loops, (int)(columns ? columns : loops->nest->axes[axis].step));
    if (columns && tiling->panel && !fills_by_row && loops_prepare(loops))
        print_panel(loops);
    return columns;
}

static void print_tile_of_pixels(Tile *tile)
{
    tile->tiling = &tile->loops->kernel->tiling;
    tile->pixels = tile->tiling->rows * tile->tiling->columns;
    print_tile(tile);
}

static void print_channels(Loops *loops, const FormulaCode *epilogue)
{
    const Tiling *tiling = &loops->kernel->tiling;
    Tile tile = {loops->job,           loops,    tiling,
                 &tiling->instruction, epilogue, .pixels = tiling->rows * tiling->columns};
    tile.prologue = loops->kernel->step->total ? define_formula(loops, &loops->kernel->prologue) : NULL;
    while ((tile.channels = loops_next_part(loops, tiling->channel_axis))) {
        tile.vectors = (int)min64(tiling->vectors,
                                  round_up(tile.channels, channel_unit(tiling)) / tiling->instruction.n);
        tile.first_channel = 0;
        if (tiling->prefetch_step)
            tile.ahead = print_next_block(&tile);
        if (tiling->unpacked && loops_prepare(loops))
            (tiling->input_scales ? print_strip_unpacking : print_unpacking)(&tile);
        if (!loops_compute(loops))
            continue;
        if (!tiling->channels_outside)
            print_tile(&tile);
        while (tiling->channels_outside && next_pixels(loops))
            print_tile_of_pixels(&tile);
    }
}

/* A tile that streams needs nearly every register, so its loop over the channels is a function of its own.
 * The C compiler does not see its loads and stores as touching memory, hence the barriers. */
static void print_tile_function(Loops *loops, const FormulaCode *epilogue)
{
    const Tiling *tiling = &loops->kernel->tiling;
    const Nest *nest = loops->nest;
    bool has_own_pointers =
        !tiling->instruction.taps_together && tiling->instruction.input_form != INPUT_WIDENED &&
        (!tiling->instruction.most_own_pointers || tiling->crosses_rows || takes_sizes(loops));
    for (int i = 0; i < nest->accesses.count; i++) {
        const Access *access = nest->accesses.items[i];
        bool is_output = access == epilogue->binding->output;
        loops_pin(loops, access,
                  access == tiling->source    ? "x"
                  : access == tiling->weights ? "w"
                  : is_output                 ? "y"
                                              : "at",
                  has_own_pointers && (access == tiling->source || is_output) ? PIN_STREAM_EACH : PIN_STREAM);
    }
    CFunction *caller = loops->body;
    CFunction *function = loops->body = new_function(loops->job, caller->file);
    loops->is_in_tile_function = true;
    LINE(function, "TN_BARRIER();");
    print_channels(loops, epilogue);
    LINE(function, "TN_BARRIER();");
    define_function(function, "TN_KERNEL void", format(loops->job, "tile_%s", loops->parameters->name), NULL);
    loops->is_in_tile_function = false;
    loops->body = caller;
    LINE(caller, "$0;", call_function(function));
    for (int i = 0; i < nest->accesses.count; i++)
        loops_unpin(loops, nest->accesses.items[i]);
}

/* False if there is never more than one pixel. */
static bool print_lone_kernels(const Loops *loops)
{
    const Tiling *tiling = &loops->kernel->tiling;
    Code *count = loops_count(loops, tiling->channel_axis - 1);
    bool is_open = loops->nest->axes[tiling->channel_axis - 1].length;
    if (is_open)
        OPEN(loops->body, "if ($0 == 1)", count);
    for (int i = 0; i < tiling->lone_kernels.count; i++) {
        const Kernel *lone = tiling->lone_kernels.items[i];
        Loops *own = start_loops(loops->parameters, lone, lone->nests.items[0], loops->body);
        print_channels(own, define_formula(own, &lone->epilogue));
    }
    if (is_open) {
        LINE(loops->body, "return;");
        close_block(loops->body);
    }
    return is_open;
}

/* Counts through the batches, groups and portions. */
static Code *matrix_number(const Loops *loops)
{
    int end = loops->kernel->tiling.first_pixel_axis;
    Code *number = code_number(loops->job, 0);
    for (int axis = 0; axis < end; axis++)
        if (loops->axes[axis].index)
            number = code_add(loops->job, number, loops->axes[axis].index,
                              nest_product(loops->nest, axis + 1, end));
    return number;
}

void print_tiles(Loops *loops)
{
    const Tiling *tiling = &loops->kernel->tiling;
    if (tiling->lone_kernels.count && !print_lone_kernels(loops))
        return;
    const FormulaCode *epilogue = define_formula(loops, &loops->kernel->epilogue);
    loops_open_axes(loops, 0, tiling->first_pixel_axis);
    const Unpacking *unpacking = &loops->kernel->unpacking;
    bool only_unpacks = loops->parameters->phase && loops->parameters->phase->kind == PHASE_UNPACKING;
    if (unpacking->codes && (only_unpacks || !unpacking->next_bit))
        print_portion(loops, matrix_number(loops));
    if (only_unpacks) {
        loops_close_axes(loops, 0, tiling->first_pixel_axis);
        return;
    }
    if (tiling->channels_outside)
        print_channels(loops, epilogue);
    while (!tiling->channels_outside && next_pixels(loops))
        if (loops_compute(loops) || tiling->unpacked)
            (tiling->instruction.streams ? print_tile_function : print_channels)(loops, epilogue);
    loops_close_axes(loops, 0, tiling->first_pixel_axis);
}
