#include "emit/kernels/cortex/tiles.h"

#include "emit/values.h"
#include "ir/interpret.h"
#include "support/numbers.h"

#include <inttypes.h>

bool try_byte_tiles(Kernel *kernel)
{
    static bool (*const generators[][2])(Kernel *) = {
        [DSP_TILES] = {emit_dsp_dot, emit_dsp_depthwise},
        [HELIUM_TILES] = {emit_helium_dot, emit_helium_depthwise},
    };
    const Step *step = kernel->step;
    if ((step->kind != STEP_DOT && step->kind != STEP_DEPTHWISE) ||
        !suits_byte_tiles(kernel->machine, step->anchor) || step->anchor->dot.input_zero ||
        (step->kind == STEP_DOT && step->anchor->dot.groups > 1))
        return false;
    /* The general kernel is slower, but keeps weights of a few bits packed. */
    if (kernel->emitter->options->favor == FAVOR_FLASH && step->kind == STEP_DOT &&
        choose_products(kernel, 1, true).per_load > 1)
        return false;
    return generators[kernel->machine->byte_tiles][step->kind == STEP_DEPTHWISE](kernel);
}

const SumRescale *step_rescale(const Kernel *kernel)
{
    NodeList nodes = kernel->step->after.nodes;
    for (int i = 0; i < nodes.count; i++)
        if (nodes.items[i]->inputs[0] == kernel->step->anchor)
            return find_sum_rescale(kernel->job, nodes.items[i]);
    return NULL;
}

/* To the rest of the formula, the rescale's result then is the anchor's value. */
static void take_out_of_formula(Kernel *kernel, const Node *rescale)
{
    Step *step = NEW(kernel->job, Step);
    *step = *kernel->step;
    step->after.nodes = (NodeList){0};
    for (int i = 0; i < kernel->step->after.nodes.count; i++)
        if (kernel->step->after.nodes.items[i] != rescale)
            PUSH(kernel->job, step->after.nodes, kernel->step->after.nodes.items[i]);
    kernel->step = step;
}

static void find_runs(Tiles *tiles, const Geometry *geometry)
{
    Place input = tiles->input->place;
    int last = input.shape.rank - 1;
    bool has_runs = tiles->kernel->step->kind == STEP_DOT;
    tiles->tap_axes = find_tap_axes(geometry, input, tiles->taps);
    tiles->run = (Stride){has_runs ? input.shape.dims[last] : 1, input.view.strides[last]};
    for (; has_runs && tiles->tap_axes; tiles->tap_axes--) {
        Stride inner = tiles->taps[tiles->tap_axes - 1];
        if (tiles->run.size == 1)
            tiles->run.stride = inner.stride;
        if (inner.stride != tiles->run.size * tiles->run.stride)
            break;
        tiles->run.size *= inner.size;
    }
    if (has_runs && tiles->run.size == 1)
        tiles->run.stride = 1;
}

Tiles *new_tiles(Kernel *kernel, const SumRescale *rescale)
{
    if (rescale)
        take_out_of_formula(kernel, rescale->node);
    const Step *step = kernel->step;
    const Node *dot = step->anchor;
    Nest *nest = nest_new(kernel, step->output.shape);
    Tiles *tiles = NEW(kernel->job, Tiles);
    *tiles = (Tiles){.kernel = kernel,
                     .job = kernel->job,
                     .nest = nest,
                     .rescale = rescale,
                     .weights = node_value(dot->inputs[1]),
                     .bias = dot->input_count == 3 ? node_value(dot->inputs[2]) : NULL,
                     .outputs = shape_channels(nest->shape),
                     .saves_flash = kernel->emitter->options->favor == FAVOR_FLASH,
                     .stream = {.job = kernel->job}};
    tiles->depth = tensor_count(tiles->weights) / tiles->outputs;
    tiles->input = access_window_input(nest, &dot->dot.geometry, step->inputs.items[0]);
    tiles->after = bind_formula(nest, &step->after);
    find_runs(tiles, &dot->dot.geometry);
    nest_merge(nest, 0, nest->shape.rank - 1);
    while (nest->shape.rank < 3)
        nest_insert_axis(nest, 0);
    nest->lane_axis = nest->shape.rank - 1;
    tiles->rows = nest->shape.dims[nest->lane_axis - 2];
    tiles->columns = nest->shape.dims[nest->lane_axis - 1];
    return tiles;
}

int32_t weight_at(const Tiles *tiles, int64_t output, int64_t position)
{
    if (output >= tiles->outputs || position < 0)
        return 0;
    return (int32_t)tensor_get(tiles->weights, output * tiles->depth + position).integer;
}

int32_t bias_at(const Tiles *tiles, int64_t output)
{
    return tiles->bias && output < tiles->outputs ? (int32_t)tensor_get(tiles->bias, output).integer : 0;
}

int64_t tap_offset(const Tiles *tiles, int64_t tap)
{
    int64_t offset = 0;
    for (int i = tiles->tap_axes - 1; i >= 0; tap /= tiles->taps[i--].size)
        offset += tap % tiles->taps[i].size * tiles->taps[i].stride;
    return offset;
}

bool may_overread(const Kernel *kernel, int64_t bytes)
{
    Plan *plan = kernel->emitter->plan;
    if (bytes && !is_in_context(plan, kernel->step->inputs.items[0].buffer))
        return false;
    plan->overread = max64(plan->overread, bytes);
    return true;
}

static Element result_element_type(const Tiles *tiles)
{
    return tiles->rescale ? tiles->rescale->bytes : I32;
}

static bool is_plain_store(const Tiles *tiles)
{
    return !tiles->after->formula->nodes.count &&
           (tiles->outputs == 1 || tiles->after->output->strides[tiles->nest->lane_axis] == 1);
}

bool needs_stage(const Tiles *tiles, int pixels, int64_t block, Spacing spacing)
{
    return !is_plain_store(tiles) || tiles->outputs % block ||
           (spacing == EVEN_RESULTS && tiles->columns % pixels);
}

int64_t count_tiles(const Tiles *tiles, int pixels)
{
    return divide_up(tiles->rows * tiles->columns, pixels);
}

void settle_tiles(Tiles *tiles, int pixels, int64_t block, Spacing spacing)
{
    Kernel *kernel = tiles->kernel;
    Nest *nest = tiles->nest;
    int columns = nest->lane_axis - 1;
    tiles->pixels = pixels;
    tiles->spacing = spacing;
    tiles->crosses_rows = spacing != WITHIN_ROWS && tiles->columns % pixels;
    tiles->padded_outputs = round_up(tiles->outputs, block);
    tiles->output_stride = tiles->after->output->strides[columns];
    if (needs_stage(tiles, pixels, block, spacing)) {
        Place stage = plan_scratch(kernel->emitter->plan, kernel->step_index, result_element_type(tiles),
                                   pixels * tiles->padded_outputs);
        tiles->stage = NEW(tiles->job, Access);
        *tiles->stage = (Access){.name = "stage", .place = stage, .is_written = true};
        tiles->stage->strides[nest->lane_axis] = 1;
        tiles->output_stride = tiles->padded_outputs;
        define_formula(tiles->after, formula_fits_lanes(tiles->after->formula) ? kernel->machine->lanes : 1);
    }
    /* The columns then count all the pixels, and each row adds only what lies between two rows. */
    for (int i = 0; tiles->crosses_rows && i < nest->accesses.count; i++) {
        int64_t *strides = nest->accesses.items[i]->strides;
        strides[columns - 1] = tiles->rows > 1 ? strides[columns - 1] - tiles->columns * strides[columns] : 0;
    }
}

void put_byte(Tiles *tiles, int32_t value)
{
    text_append(&tiles->stream, &(uint8_t){(uint8_t)value}, 1);
}

void put_word(Tiles *tiles, uint32_t value)
{
    for (int shift = 0; shift < 32; shift += 8)
        put_byte(tiles, (int32_t)(value >> shift & 0xFF));
}

const char *result_type(const Tiles *tiles)
{
    return stored_type(result_element_type(tiles));
}

Kernel *start_tile(const Tiles *tiles)
{
    Kernel *tile = NEW(tiles->job, Kernel);
    *tile = (Kernel){
        .job = tiles->job, .emitter = tiles->kernel->emitter, .body = {.job = tiles->job, .depth = 1}};
    text_line(&tile->body, "TN_BARRIER();");
    return tile;
}

void finish_tile(Kernel *tile, const char *parameters)
{
    text_line(&tile->body, "TN_BARRIER();");
    tile->function = define_function(tile->emitter, NULL, "TN_KERNEL void", "tile",
                                     format(tile->job, "%s%s", parameters, size_parameters(tile)),
                                     text_string(&tile->body));
}

void call_tile(const Tiles *tiles, const Kernel *tile, const char *arguments)
{
    text_line(&tiles->kernel->body, "%s(%s%s);", tile->function, arguments,
              size_arguments(tile, tiles->kernel));
}

void open_rows(Tiles *tiles)
{
    Tensor *stream =
        tensor_from_data(tiles->job, I8, SHAPE((int64_t)tiles->stream.length), tiles->stream.bytes);
    kernel_takes(tiles->kernel, "constants", constant_place(tiles->job, stream), false);
    nest_open_axes(tiles->nest, 0, tiles->nest->lane_axis - 1 - tiles->crosses_rows);
}

/* Until the next call, addresses are those of the pixel with this number. */
static void go_to_pixel(const Tiles *tiles, const char *number)
{
    Nest *nest = tiles->nest;
    nest->indices[nest->lane_axis - 1] = number;
    if (tiles->crosses_rows)
        nest->indices[nest->lane_axis - 2] =
            number
                ? format(tiles->job, "%s / %s", number, kernel_size(tiles->kernel, "columns", tiles->columns))
                : NULL;
}

void open_tiles(Tiles *tiles, int64_t first_column, int64_t end_column, int pixels)
{
    Job *job = tiles->job;
    Nest *nest = tiles->nest;
    int64_t end = tiles->crosses_rows ? tiles->rows * tiles->columns : end_column;
    const char *count = kernel_size(tiles->kernel, "pixels", end);
    /* The pixels that every tile has. A shared function does better not to count on any but the first. */
    int whole = takes_sizes(tiles->kernel) && tiles->spacing == ANY_SPACING
                    ? 1
                    : (int)((end - first_column - 1) % pixels + 1);
    text_open(&tiles->kernel->body, "for (tn_index first = %" PRId64 "; first < %s; first += %d)",
              first_column, count, pixels);
    for (int i = 0; i < pixels; i++) {
        const char *number = i ? format(job, "(first + %d)", i) : "first";
        if (i >= whole) /* it repeats the first */
            number = kernel_let(tiles->kernel, "tn_index", "pixel",
                                format(job, "first + %d < %s ? first + %d : first", i, count, i));
        go_to_pixel(tiles, number);
        tiles->inputs[i] = nest_address(nest, tiles->input, 0);
        tiles->results[i] = tiles->stage ? nest_address(nest, tiles->stage, i * tiles->padded_outputs)
                                         : nest_address(nest, tiles->after->output, 0);
    }
    go_to_pixel(tiles, NULL);
}

static void finish_channels(const Tiles *tiles, int64_t first, int64_t end, int64_t step)
{
    Nest *nest = tiles->nest;
    int lanes = tiles->after->lanes;
    if (first == end)
        return;
    nest_open_range(nest, nest->lane_axis, first, end, step);
    SlotList slots = slots_of_run(nest, step, lanes);
    for (int i = 0; i < slots.count; i++)
        slots.items[i].value = nest_load(nest, tiles->stage, (int64_t)i * lanes, lanes, lanes);
    finish_slots(tiles->after, slots);
    nest_close(nest, nest->lane_axis);
}

static void empty_stage(Tiles *tiles, int pixels)
{
    Nest *nest = tiles->nest;
    Text *body = &tiles->kernel->body;
    int64_t count = tiles->rows * tiles->columns;
    const char *end = format(tiles->job, "first + %d", pixels);
    if (tiles->crosses_rows && count % pixels)
        end = kernel_let(tiles->kernel, "tn_index", "end",
                         format(tiles->job, "%s < %" PRId64 " ? %s : %" PRId64, end, count, end, count));
    text_line(body, "%s *const staged = stage;", result_type(tiles));
    text_line(body, "TN_LOOP");
    text_open(body, "for (tn_index at = first; at < %s; at++, stage += %" PRId64 ")", end,
              tiles->padded_outputs);
    go_to_pixel(tiles, "at");
    const char *output = nest_address(nest, tiles->after->output, 0);
    if (is_plain_store(tiles)) {
        text_line(body, "tn_copy(%s, stage, %" PRId64 ");", output,
                  tiles->outputs * element_size(result_element_type(tiles)));
    } else {
        int64_t step = (int64_t)tiles->after->lanes * (tiles->saves_flash ? 1 : 2);
        int64_t whole = tiles->outputs - tiles->outputs % step;
        finish_channels(tiles, 0, whole, step);
        finish_channels(tiles, whole, tiles->outputs, tiles->outputs - whole);
    }
    go_to_pixel(tiles, NULL);
    text_close(body);
    text_line(body, "stage = staged;");
}

void close_tiles(Tiles *tiles, int pixels)
{
    if (tiles->stage)
        empty_stage(tiles, pixels);
    text_close(&tiles->kernel->body);
}

void close_rows(Tiles *tiles, const char *kind, int64_t block)
{
    nest_close_axes(tiles->nest, 0, tiles->nest->lane_axis - 1);
    tiles->kernel->description =
        format(tiles->job, "%s, tiles of 1 x %d pixels by %" PRId64 " channels", kind, tiles->pixels, block);
}

const char *open_taps(Tiles *tiles, const char **number)
{
    Text *body = &tiles->kernel->body;
    const char *index = "";
    int64_t inner_taps = tiles->depth / tiles->run.size;
    *number = "";
    for (int i = 0; i < tiles->pixels; i++)
        text_line(body, "const int8_t *x%d = %s;", i, tiles->inputs[i]);
    for (int i = 0; i < tiles->tap_axes; i++) {
        const char *tap = format(tiles->job, "tap%d", i);
        inner_taps /= tiles->taps[i].size;
        text_line(body, tiles->run.size <= 16 && !tiles->saves_flash && i == tiles->tap_axes - 1 &&
                                tiles->taps[i].size <= 16
                            ? "TN_UNROLL"
                            : "TN_LOOP");
        text_open(body, "for (tn_index %s = 0; %s < %" PRId64 "; %s++)", tap, tap, tiles->taps[i].size, tap);
        index = add_stride(tiles->kernel, index, tap, "tap_stride", tiles->taps[i].stride);
        *number = add_term(tiles->job, *number, tap, inner_taps);
    }
    return index;
}

void close_taps(Tiles *tiles)
{
    for (int i = 0; i < tiles->tap_axes; i++)
        text_close(&tiles->kernel->body);
}
