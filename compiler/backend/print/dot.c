/* The depth of a dot's tile: at each step, every group of pixels meets every vector of weights. */
#include "backend/print/tile.h"
#include "support/numbers.h"

enum { MOST_GROUPS = 32 };

typedef struct Depth {
    Tile *tile;
    int run_axis;
    int half;     /* of the step, if the instruction widens */
    bool unpacks; /* it stores each vector of weights, and multiplies nothing */
    Code *scales[MOST_TILE_VECTORS], *zeros[MOST_TILE_VECTORS];
} Depth;

/* Packed weights, and unpacked ones, go by load and then by vector. A last block of channels has shorter
 * loads. */
static void set_weight_strides(const Tile *tile, const Access *access)
{
    const Nest *nest = tile->loops->nest;
    const Layout *layout = access->place.buffer->layout;
    Cursor *cursor = &tile->loops->cursors[access->number];
    int64_t channels = (int64_t)tile->vectors * tile->instruction->n;
    int64_t stride =
        (layout ? min64(layout->form.block, round_up(channels, layout_unit(tile->tiling))) : channels) *
        tile->instruction->k;
    int first = tile->tiling->first_depth_axis - (tile->prologue != NULL); /* with the blocks */
    cursor->run_unit = tile->instruction->k * (layout ? layout->form.per_element : 1);
    for (int axis = nest->run_axis; axis >= first; axis--) {
        cursor->access.strides[axis] = stride;
        stride *= divide_up(nest->axes[axis].size, axis == nest->run_axis ? cursor->run_unit : 1);
    }
}

static int channels_of_vector(const Tile *tile, int vector)
{
    return (int)min64(tile->channels - (int64_t)vector * tile->instruction->n, tile->instruction->n);
}

/* Where a vector of the step at `at` is. */
static Shift weight_shift(const Tile *tile, const Access *access, Shift at, int vector)
{
    const Layout *layout = access->place.buffer->layout;
    int channel_axis = tile->tiling->channel_axis;
    at.along[channel_axis] = (int64_t)vector * tile->instruction->n;
    if (access == tile->tiling->unpacked)
        at.extra = at.along[channel_axis] * tile->instruction->k;
    if (layout) {
        Shift in_block = stream_shift(tile, access, vector, layout->form.head_bytes, tile->instruction->k);
        at.along[channel_axis] = in_block.along[channel_axis];
        at.extra = in_block.extra;
    }
    return at;
}

/* Each lane takes its channel's weights from k rows. Past the last row they are zero. */
static Code *interleave_rows(const Depth *d, Shift at, int vector)
{
    Tile *tile = d->tile;
    const Access *access = tile->weights.access;
    int k = tile->instruction->k;
    Code *value = NULL;
    Shift shift = weight_shift(tile, access, at, vector);
    for (int row = 0; row < loops_step_length(tile->loops, d->run_axis, &at);
         row++, shift.along[d->run_axis]++) {
        Code *weights =
            loops_load(tile->loops, access, &shift, tile->instruction->n, channels_of_vector(tile, vector));
        Code *field = CODE(tile->job, "tn_field($0, $1, $2)", weights, 32 / k, row);
        value = row ? CODE(tile->job, "$0 | $1", value, field) : field;
    }
    return let(tile->loops->body, operand_type(tile), "w",
               tile->instruction->in_halves ? CODE(tile->job, "tn_in_halves($0)", value) : value);
}

static Shift in_half(const Depth *d, const Access *access, Shift shift)
{
    const Instruction *instruction = d->tile->instruction;
    shift.extra += access == d->tile->tiling->unpacked ? d->half * instruction->n * instruction->k / 2 : 0;
    return shift;
}

static Code *read_vector(const Depth *d, Shift at, int vector)
{
    Tile *tile = d->tile;
    const Instruction *instruction = tile->instruction;
    const Access *access = tile->weights.access;
    const Layout *layout = access->place.buffer->layout;
    if (!layout && access != tile->tiling->unpacked && instruction->k > 1 && !instruction->is_along_depth)
        return interleave_rows(d, at, vector);
    int count = instruction->is_along_depth ? (int)loops_step_length(tile->loops, d->run_axis, &at)
                : layout || access == tile->tiling->unpacked ? instruction->n
                                                             : channels_of_vector(tile, vector);
    Shift shift = in_half(d, access, weight_shift(tile, access, at, vector));
    int64_t parts = layout ? layout->form.per_element : 1;
    int part = (int)(at.along[d->run_axis] / instruction->k % parts);
    if (!part || !instruction->holds_packed)
        tile->packed[vector] = read_weights(tile, &shift, count);
    Code *value = parts > 1 ? unpack_weights(tile, tile->packed[vector], part) : tile->packed[vector];
    if (layout && instruction->widen)
        return let(tile->loops->body, operand_type(tile), "w",
                   code_pattern(tile->job, instruction->widen, "vi",
                                (Code *[]){value, code_number(tile->job, d->half)}));
    if (!d->scales[vector])
        return value;
    return let(tile->loops->body, operand_type(tile), "w",
               CODE(tile->job,
                    instruction->is_scalar ? "(float)($0 - $1) * $2" : "tn_to_floats($0 - $1) * $2", value,
                    d->zeros[vector], d->scales[vector]));
}

static Operand read_input(const Depth *d, Shift at, int group)
{
    Tile *tile = d->tile;
    const Instruction *instruction = tile->instruction;
    Shift shifts[2];
    for (int i = 0; i < instruction->m; i++) {
        shifts[i] = pixel_shift(tile->loops, group * instruction->m + i, 0);
        for (int axis = tile->tiling->first_depth_axis; axis <= d->run_axis; axis++)
            shifts[i].along[axis] = at.along[axis];
        shifts[i].along[d->run_axis] += d->half * instruction->k / 2;
    }
    Operand x =
        read_operand(tile, &tile->input, instruction->input_form == INPUT_WIDENED ? 0 : group, &shifts[0],
                     instruction->m > 1 ? &shifts[1] : NULL,
                     instruction->is_along_depth ? (int)loops_step_length(tile->loops, d->run_axis, &at) : 1);
    int64_t zero = tile->loops->kernel->step->anchor->dot.input_zero;
    if (zero)
        x.value =
            let(tile->loops->body, operand_type(tile), "x",
                CODE(tile->job,
                     instruction->is_scalar ? "$0 - ($1)$2" : "tn_sub($0, tn_ints_of((int32_t)(uint32_t)$2))",
                     x.value, operand_type(tile), zero));
    return x;
}

static Code *held(const Tile *tile, Code *operand)
{
    return tile->tiling->holds_operands
               ? let(tile->loops->body, operand_type(tile), "held", CODE(tile->job, "TN_HELD($0)", operand))
               : operand;
}

static void pin_input(const Depth *d, Shift at)
{
    Loops *loops = d->tile->loops;
    const Tiling *tiling = d->tile->tiling;
    loops_pin(loops, tiling->source, "at", PIN_HIDDEN);
    at.along[d->run_axis] += d->half * tiling->instruction.k / 2;
    if (tiling->picks)
        LINE(loops->body, "$0 += $1;", loops->cursors[tiling->source->number].pointers->variable,
             loops_element(loops, tiling->picks, &at));
}

/* One kind of operand is held in registers, and the other is loaded as it is needed. */
static void multiply_step(const Depth *d, Shift at)
{
    Tile *tile = d->tile;
    const Instruction *instruction = tile->instruction;
    const Tiling *tiling = tile->tiling;
    int groups = tile->pixels / instruction->m;
    int64_t step = at.along[d->run_axis] / instruction->k;
    Operand inputs[MOST_GROUPS] = {{0}};
    Code *weights[MOST_TILE_VECTORS] = {0};
    for (int vector = 0; vector < tile->vectors && groups > 1 && !instruction->holds_inputs; vector++)
        weights[vector] = held(tile, read_vector(d, at, vector));
    for (int group = 0; group < groups && instruction->holds_inputs; group++) {
        inputs[group] = read_input(d, at, group);
        inputs[group].value = held(tile, inputs[group].value);
    }
    bool pins = tiling->picks || (tiling->pins_operands && step % instruction->load_input.parts == 0);
    if (pins)
        pin_input(d, at);
    for (int i = 0; i < groups * tile->vectors; i++) {
        int group = instruction->holds_inputs ? i % groups : i / tile->vectors;
        int vector = instruction->holds_inputs ? i / groups : i % tile->vectors;
        inputs[group] = inputs[group].value ? inputs[group] : read_input(d, at, group);
        weights[vector] = weights[vector] ? weights[vector] : read_vector(d, at, vector);
        add_product(
            tile,
            (Product){&tile->sums[(group * tile->vectors + vector) * tiling->splits + step % tiling->splits],
                      inputs[group], weights[vector]});
        if (vector && vector == tile->vectors - 1 && tile->loops->machine->single_issue)
            finish_products(tile); /* which frees the input's register */
    }
    finish_products(tile);
    if (pins)
        loops_unpin(tile->loops, tiling->source);
}

/* The sections of a lone pixel share the input. */
static void multiply_sections(const Depth *d, Shift at)
{
    Tile *tile = d->tile;
    const Access *weights = tile->weights.access;
    const Layout *layout = weights->place.buffer->layout;
    int64_t vector_bytes =
        (int64_t)tile->instruction->n * tile->instruction->k * element_size(access_element(weights));
    int64_t together = layout ? min64(layout->form.block / layout->form.n, tile->vectors) : 1;
    Operand x = read_input(d, at, 0);
    for (int i = 0; i < tile->pixels * tile->vectors; i++) {
        int vector = i % tile->vectors;
        at.along[tile->tiling->channel_axis - 2] = i / tile->vectors;
        Shift shift = weight_shift(tile, weights, at, vector);
        if (vector % together == 0 &&
            at.along[d->run_axis] / tile->instruction->k * together * vector_bytes % CACHE_LINE <
                together * vector_bytes)
            print_prefetches(tile, loops_address(tile->loops, weights, &shift), together * vector_bytes);
        add_product(tile, (Product){&tile->sums[i], x, read_vector(d, at, vector)});
    }
    finish_products(tile);
}

static void print_multiplies(const Depth *d, Shift at)
{
    Tile *tile = d->tile;
    Loops *loops = tile->loops;
    const OpenAxis *run = &loops->axes[d->run_axis];
    for (int vector = 0; d->unpacks && vector < tile->vectors; vector++) {
        Shift shift =
            in_half(d, tile->tiling->unpacked, weight_shift(tile, tile->tiling->unpacked, at, vector));
        Code *value = read_vector(d, at, vector);
        LINE(loops->body,
             tile->instruction->k > 1 ? "tn_store_vector($0, $1);" : "tn_store_f32($0, $1, TN_LANES);",
             loops_address(loops, tile->tiling->unpacked, &shift), value);
    }
    if (d->unpacks)
        return;
    if (tile->ahead && run->step && !at.along[d->run_axis] && !d->half)
        print_paced_prefetch(tile);
    const Access *weights = tile->weights.access;
    if (tile->tiling->prefetch_distance && !tile->tiling->has_sections &&
        !tile->instruction->is_along_depth) {
        Shift shift = weight_shift(tile, weights, at, 0);
        print_prefetches(tile, loops_address(loops, weights, &shift),
                         tile->channels * element_size(access_element(weights)));
    }
    (tile->tiling->has_sections ? multiply_sections : multiply_step)(d, at);
    if (tile->tiling->carries_in_run && at.along[d->run_axis] + tile->instruction->k == run->step)
        carry_long_sums(&tile->long_sums);
}

static void print_step(void *argument, Shift at)
{
    Depth d = *(Depth *)argument;
    for (d.half = 0; d.half < (d.tile->instruction->widen ? 2 : 1); d.half++)
        print_multiplies(&d, at);
}

/* The address of a run of so many elements, which the pointer then passes. */
static Code *stream_run(const Tile *tile, const Access *access, Shift at, int64_t size)
{
    Code *step;
    Code *pointer = loops_stream(tile->loops, access, &at, size, &step);
    return let(tile->loops->body, "const void *", "run",
               CODE(tile->job, "&tn_next_byte($0, $1)", pointer, step));
}

static void multiply_run(const Depth *d, Shift at)
{
    Tile *tile = d->tile;
    const Access *weights = tile->weights.access;
    int64_t length = tile->loops->nest->axes[d->run_axis].size;
    Code *operands[7] = {[4] = stream_run(tile, tile->tiling->source, at, length)};
    operands[5] = stream_run(tile, weights, weight_shift(tile, weights, at, 0),
                             length * tile->vectors * tile->instruction->n);
    operands[6] = code_number(tile->job, length);
    for (int i = 0; i < tile->vectors; i++)
        operands[i] = tile->sums[i].variable;
    add_statement(tile->loops->body,
                  code_pattern(tile->job, tile->instruction->multiply_run, "0123xwn", operands));
}

static void print_run(void *argument, Shift at)
{
    Depth *d = argument;
    Tile *tile = d->tile;
    const Tiling *tiling = tile->tiling;
    int lanes = tile->loops->kernel->epilogue.lanes;
    for (int vector = 0; tiling->scales && tile->weights.access == tiling->weights && vector < tile->vectors;
         vector++) {
        Shift shift = at;
        shift.along[tiling->channel_axis] = (int64_t)vector * tile->instruction->n;
        int count = channels_of_vector(tile, vector);
        d->scales[vector] = let(tile->loops->body, operand_type(tile), "scale",
                                loops_load(tile->loops, tiling->scales, &shift, lanes, count));
        d->zeros[vector] =
            tiling->zeros
                ? let(tile->loops->body, value_type(I32, lanes), "zero",
                      loops_load(tile->loops, tiling->zeros, &shift, lanes, count))
                : code_number(tile->job, tensor_integer(tile->loops->kernel->step->weights->zeros, 0));
    }
    if (tile->instruction->multiply_run && tile->vectors == 4 && !loops_cut(tile->loops, d->run_axis) &&
        tile->weights.access->place.buffer->layout->form.per_element == 1)
        multiply_run(d, at);
    else
        loops_walk(tile->loops, d->run_axis, d->run_axis + 1, at, print_step, d);
    if (!d->unpacks && !tiling->carries_in_run)
        carry_long_sums(&tile->long_sums);
}

static void walk_depth(Tile *tile, bool unpacks)
{
    const Access *weights = tile->weights.access;
    Depth depth = {tile, tile->loops->nest->run_axis, .unpacks = unpacks};
    if (weights->place.buffer->layout || weights == tile->tiling->unpacked)
        set_weight_strides(tile, weights);
    if (!tile->instruction->streams)
        loops_pin(tile->loops, weights, "weight", tile->instruction->moves_pointers ? PIN_STREAM : PIN_STILL);
    bool asks_for_rows = tile->instruction->is_along_depth && !tile->tiling->has_sections;
    for (int vector = 0; asks_for_rows && vector < tile->vectors; vector++) {
        Shift shift = weight_shift(tile, weights, no_shift, vector);
        print_prefetches(tile, loops_address(tile->loops, weights, &shift),
                         tile->loops->nest->axes[depth.run_axis].size *
                             element_size(access_element(weights)));
    }
    loops_walk(tile->loops, tile->tiling->first_depth_axis, depth.run_axis, no_shift, print_run, &depth);
    if (!tile->instruction->streams)
        loops_unpin(tile->loops, weights);
}

void print_dot_depth(Tile *tile)
{
    const Instruction *instruction = tile->instruction;
    const Access *source = tile->tiling->source;
    Load load = instruction->load_input;
    load.code = !load.code && instruction->is_along_depth ? "tn_load_$e($a, $n)" : load.code;
    tile->input = new_reader(tile, source, load,
                             instruction->input_form == INPUT_WIDENED ? source->pixel_stride : instruction->k,
                             instruction->streams ? "input" : "x");
    if (!instruction->streams)
        loops_pin(tile->loops, source, "pixel", instruction->moves_pointers ? PIN_STREAM : PIN_STILL);
    walk_depth(tile, false);
    if (!instruction->streams)
        loops_unpin(tile->loops, source);
}

void print_unpacking(Tile *tile)
{
    tile->weights = weight_reader(tile, tile->tiling->weights);
    set_weight_strides(tile, tile->tiling->unpacked);
    walk_depth(tile, true);
}

Code *print_next_block(const Tile *tile)
{
    Loops *loops = tile->loops;
    const Access *weights = tile->tiling->weights;
    int64_t bytes =
        tile->channels * weights->strides[tile->tiling->channel_axis] * element_size(access_element(weights));
    return declare(loops->body, "uintptr_t", "ahead",
                   CODE(tile->job, "(uintptr_t)$0 + $1", loops_address(loops, weights, &no_shift), bytes));
}
