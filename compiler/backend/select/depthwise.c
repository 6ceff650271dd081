/* Depthwise convolutions and pools: each lane keeps to its channel. Their taps are listed here, in the order
 * in which a tile multiplies by them. */
#include "backend/select/selector.h"
#include "ir/intervals.h"
#include "support/numbers.h"

/* Up to 5 x 5 with vectors, and 3 x 3 with scalars. Larger windows have loops. */
enum { MOST_LISTED_TAPS = 25, MOST_LISTED_SCALAR_TAPS = 9 };

typedef struct TapAxes {
    int count;
    int64_t sizes[MAX_SPATIAL_RANK], strides[MAX_SPATIAL_RANK];
} TapAxes;

/* The axes along which the window has several taps. */
static TapAxes find_tap_axes(const Geometry *geometry, Place input)
{
    TapAxes axes = {.sizes = {1, 1}, .strides = {1}};
    int first = input.shape.rank - 1 - geometry->rank;
    for (int i = 0; i < geometry->rank; i++) {
        if (geometry->axes[i].size == 1)
            continue;
        axes.sizes[axes.count] = geometry->axes[i].size;
        axes.strides[axes.count++] = geometry->axes[i].dilation * input.view.strides[first + i];
    }
    return axes;
}

/* Adds a multiply-add by the listed tap `first`, and by `second` too unless that is -1. */
static void list_tap(const Selector *s, int64_t first, int64_t second, bool ends_batch)
{
    Tiling *tiling = &s->kernel->tiling;
    Tap tap = {.has_pair = second >= 0,
               .load = tiling->weight_loads++,
               .weights = {first, second, -1, -1},
               .ends_batch = ends_batch};
    for (int axis = tiling->listed_axis; axis < s->nest->rank; axis++) {
        for (int half = 0; half <= tap.has_pair; half++)
            tap.at[half].along[axis] =
                tap.weights[half] / nest_product(s->nest, axis + 1, s->nest->rank) % s->nest->axes[axis].size;
        tap.offset += tap.at[0].along[axis] * tiling->input->strides[axis];
    }
    PUSH(s->job, tiling->taps, tap);
}

/* Each tap is paired with the one below it, so that one pair of inputs serves every pixel whose window holds
 * it. A last long row is paired with its own second half. */
static void list_paired_taps(const Selector *s, int64_t count)
{
    Tiling *tiling = &s->kernel->tiling;
    int64_t together = tiling->instruction.taps_together;
    int64_t row = s->nest->rank > tiling->listed_axis ? s->nest->axes[s->nest->rank - 1].size : 1;
    int64_t first = 0;
    while (count - first >= 2 * min64(row, together)) {
        int64_t length = count - first >= 2 * row ? row : together;
        for (int64_t i = 0; i < length; i++)
            list_tap(s, first + i, first + length + i, i + 1 == length || (i + 1) % together == 0);
        first += 2 * length;
    }
    for (int64_t i = 0; first + i < count; i++) { /* two lone taps share a load */
        list_tap(s, first + i, -1, first + i + 1 == count);
        Tap *tap = &tiling->taps.items[tiling->taps.count - 1];
        tap->part = 1 + (int)i % 2;
        if (i % 2) {
            tap->load = --tiling->weight_loads - 1;
            tap[-1].weights[1] = first + i;
        }
    }
}

/* Whether the products of these taps can be summed in 16 bits, in every channel. */
static bool taps_fit_halves(const Selector *s, int64_t first, int64_t end)
{
    Interval codes = node_interval(s->step->anchor->inputs[0]);
    Place weights = s->step->inputs.items[1];
    return !s->job->is_updatable &&
           largest_tap_sum(s->step->weights, weights.shape, weights.view, first, end) *
                   max64(-codes.low, codes.high) <=
               INT16_MAX;
}

static void list_plain_taps(const Selector *s, TapAxes axes)
{
    Nest *nest = s->nest;
    Tiling *tiling = &s->kernel->tiling;
    const Instruction *instruction = &tiling->instruction;
    tiling->first_depth_axis = tiling->listed_axis = nest->rank;
    for (int i = 0; i < axes.count; i++)
        tiling->input->strides[nest_add_axis(nest, "tap", axes.sizes[i])] = axes.strides[i];
    while (!lists_every_tap(instruction) &&
           nest_product(nest, tiling->listed_axis, nest->rank) >
               (instruction->n > 1 ? MOST_LISTED_TAPS : MOST_LISTED_SCALAR_TAPS))
        tiling->listed_axis++;
    int64_t count = nest_product(nest, tiling->listed_axis, nest->rank);
    if (instruction->input_form == INPUT_PAIRED) {
        list_paired_taps(s, count);
        return;
    }
    int64_t row = axes.count ? axes.sizes[axes.count - 1] : 1;
    /* Under --favor flash, batches of two let layers with other weights share the code. */
    for (int64_t tap = 0, first = 0; tap < count; tap++) {
        bool goes_on = instruction->flush && tap + 1 < count && (s->favor != FAVOR_FLASH || tap == first) &&
                       taps_fit_halves(s, first, tap + 2);
        if (instruction->taps_together)
            goes_on = tap + 1 - first < instruction->taps_together &&
                      (instruction->flush ? goes_on : (tap + 1) % row);
        list_tap(s, tap, -1, !goes_on);
        first = goes_on ? first : tap + 1;
    }
}

/* A vector that is stored in halves has no lanes to start a load from, except its first. */
static void prefer_aligned_interleave(const Selector *s)
{
    Tiling *tiling = &s->kernel->tiling;
    Instruction *instruction = &tiling->instruction;
    int columns = tiling->channel_axis - 1;
    bool is_aligned =
        s->nest->axes[columns].size == 1 || tiling->source->strides[columns] % instruction->n == 0;
    for (int i = 0; i < tiling->taps.count; i++)
        is_aligned = is_aligned && tiling->taps.items[i].offset % instruction->n == 0;
    if (is_aligned && instruction->aligned_interleave) {
        instruction->interleave = instruction->aligned_interleave;
        instruction->load_input.code = NULL;
    }
}

/* For each row of tiles, k rows of input at a time are interleaved into a plane, so that a lane holds one
 * channel's column of taps. The nest gets an axis for those rows, and one along them. */
static void add_planes(Selector *s, int64_t planes, int64_t span, int64_t row_count, int64_t row_stride)
{
    Nest *nest = s->nest;
    Tiling *tiling = &s->kernel->tiling;
    int columns = tiling->channel_axis - 1;
    nest->axes[columns - 1].step = tiling->rows;
    offer_splits(s, columns);
    tiling->panel = add_scratch(s, "panel", I32, planes * span);
    tiling->source = nest_access(nest, "panel", tiling->panel->place, false);
    clear_strides(tiling->source);
    for (int axis = columns; axis <= tiling->channel_axis; axis++) {
        tiling->source->strides[axis] = tiling->input->strides[axis];
        tiling->input->strides[axis] = 0;
    }
    int64_t channels = nest->axes[tiling->channel_axis].size;
    for (int i = 0; i < tiling->taps.count; i++)
        tiling->source->reach =
            max64(tiling->source->reach,
                  tiling->taps.items[i].offset + round_up(channels, tiling->instruction.n) - channels);
    tiling->input->strides[nest_add_axis(nest, "plane", row_count)] = row_stride;
    int along = nest_add_axis(nest, "at", span);
    int64_t step = nest->axes[along].step = 4 * (int64_t)tiling->instruction.n;
    if (nest->axes[columns].length) {
        const Length *unused = length_subtract(s->job, length_constant(s->job, nest->axes[columns].size),
                                               nest->axes[columns].length);
        const Length *spare = length_times(s->job, unused, max64(tiling->source->strides[columns], 0));
        const Length *needed = length_subtract(s->job, length_constant(s->job, span), spare);
        needed = length_times(s->job, length_divide_up(s->job, needed, step), step);
        nest->axes[along].length = length_is_constant(needed) ? NULL : needed;
    }
    tiling->input->strides[along] = tiling->panel->strides[along] = 1;
    tiling->input->reach =
        -(tiling->rows - 1) * tiling->input->strides[columns - 1]; /* the rows hold the second one's */
    tiling->panel->reach = (planes - 1) * span;
    tiling->first_depth_axis = tiling->listed_axis = nest->rank;
    prefer_aligned_interleave(s);
}

/* The first axis of taps is interleaved. If it runs along the columns too, one plane serves all its taps. Two
 * rows of output share their planes where that takes no more of them. */
static void list_interleaved_taps(Selector *s, TapAxes axes)
{
    Tiling *tiling = &s->kernel->tiling;
    const int64_t *strides = &tiling->input->strides[tiling->channel_axis - 2];
    const Axis *tile_axes = &s->nest->axes[tiling->channel_axis - 2];
    int64_t k = tiling->instruction.k;
    int64_t height = axes.sizes[0];
    int64_t width = axes.sizes[1];
    int64_t down = axes.strides[0];
    int64_t span = (tile_axes[1].size - 1) * strides[1] + (width - 1) * axes.strides[1] + tile_axes[2].size;
    bool is_one_plane = axes.count < 2 && span > down;
    int64_t row_step = strides[0] / down;
    if (!is_one_plane && tile_axes[0].size > 1 && !tile_axes[0].length && row_step > 0 &&
        strides[0] % down == 0 && s->sharing == OWN_LAYOUT &&
        divide_up(height + row_step, k) == divide_up(height, k))
        tiling->rows = 2;
    int64_t row_count = height + (tiling->rows - 1) * row_step;
    int64_t groups = divide_up(row_count, k);
    span = round_up(span + (is_one_plane ? (groups - 1) * k * down : 0), 4 * (int64_t)tiling->instruction.n);
    for (int64_t i = 0; i < groups * width * tiling->rows; i++) {
        int64_t group = i / tiling->rows / width;
        int64_t column = i / tiling->rows % width;
        Tap tap = {.offset = group * (is_one_plane ? k * down : span) + column * axes.strides[1],
                   .row = (int)(i % tiling->rows),
                   .ends_batch = true};
        tap.at[0].extra = tap.offset;
        bool has_weight = false;
        for (int product = 0; product < k; product++) {
            int64_t row = group * k + product - tap.row * row_step;
            tap.weights[product] = row >= 0 && row < height ? row * width + column : -1;
            has_weight = has_weight || tap.weights[product] >= 0;
        }
        tap.load = tiling->weight_loads;
        tiling->weight_loads += has_weight;
        if (has_weight)
            PUSH(s->job, tiling->taps, tap);
    }
    add_planes(s, is_one_plane ? 1 : groups, span, is_one_plane ? min64(row_count, k) : row_count, down);
}

static void arrange_taps(Selector *s, const Geometry *geometry)
{
    Nest *nest = s->nest;
    Tiling *tiling = &s->kernel->tiling;
    const Instruction *instruction = &tiling->instruction;
    bool interleaves = instruction->input_form == INPUT_INTERLEAVED;
    int last = nest->rank - 1;
    if (geometry->rank == 2 && tiling->input->place.shape.dims[last - 1] == 1)
        nest_move_axis(nest, last - 1, last - 2);
    nest_merge(nest, 0, interleaves ? last - 1 : last); /* what is interleaved stays one row long */
    while (nest->rank < 3)
        nest_insert_axis(nest, 0);
    nest->lane_axis = tiling->channel_axis = nest->rank - 1;
    if (instruction->n > 1 && !instruction->streams && s->sharing == OWN_LAYOUT)
        nest_widen(nest, (int)layout_unit(tiling));
    if (!interleaves)
        cut_into_portions(s);
    TapAxes axes = find_tap_axes(geometry, tiling->input->place);
    if (interleaves)
        list_interleaved_taps(s, axes);
    else
        list_plain_taps(s, axes);
    /* A microcontroller's vector loads reach only a few vectors from their pointer. */
    tiling->pins_operands = s->machine->single_issue && instruction->n > 1 && !instruction->streams;
    choose_depthwise_tile(s);
    offer_splits(s, instruction->streams || interleaves ? 0 : tiling->channel_axis - 1);
    bool adds = tiling->weights || s->step->anchor->window.reduction == REDUCE_SUM;
    if (adds && is_long_sum(instruction->sum, geometry_tap_count(geometry), SUM_BLOCK))
        s->kernel->carry_period = divide_up(SUM_BLOCK, tiling->taps.count);
}

/* In the order of use: by vector of channels, trip of the loops, listed tap, lane. */
static void lay_out_weights(Selector *s)
{
    Tiling *tiling = &s->kernel->tiling;
    Shape shape = s->step->inputs.items[1].shape;
    int64_t window = shape_count(shape) / shape.dims[0];
    int64_t trips = nest_product(s->nest, tiling->first_depth_axis, tiling->listed_axis);
    Layout *layout = NEW(s->job, Layout);
    LayoutForm *form = &layout->form;
    *form = choose_storage(s);
    form->slots = trips * tiling->weight_loads * form->k;
    layout->depth_offsets = NEW_ARRAY(s->job, int64_t, form->slots);
    for (int64_t i = trips * tiling->taps.count - 1; i >= 0; i--) { /* a load's first tap lists its weights */
        const Tap *tap = &tiling->taps.items[i % tiling->taps.count];
        int64_t trip = i / tiling->taps.count;
        for (int k = 0; k < form->k; k++)
            layout->depth_offsets[(trip * tiling->weight_loads + tap->load) * form->k + k] =
                tap->weights[k] < 0 ? NO_WEIGHT : trip * (window / trips) + tap->weights[k];
    }
    int64_t channels =
        nest_product(s->nest, 0, tiling->first_pixel_axis) * s->nest->axes[tiling->channel_axis].size;
    int64_t *first_weights = NEW_ARRAY(s->job, int64_t, channels);
    for (int64_t channel = 0; channel < channels; channel++)
        first_weights[channel] = channel % shape.dims[0] * window;
    pack_weights_as(s, layout, first_weights);
    for (int axis = tiling->first_depth_axis; axis < tiling->listed_axis; axis++)
        tiling->weights->strides[axis] =
            nest_product(s->nest, axis + 1, tiling->listed_axis) * tiling->weight_loads * form->n * form->k;
}

static bool try_depthwise(Selector *s, const Instruction *instruction, void *unused)
{
    (void)unused;
    if (!start_tiling(s, KERNEL_DEPTHWISE, instruction))
        return false;
    Tiling *tiling = &s->kernel->tiling;
    int64_t channels = shape_channels(s->step->output.shape);
    bool has_own_load = instruction->input_form == INPUT_IN_PLACE && instruction->load_input.code;
    if (has_own_load && tiling->input->strides[s->nest->rank - 1] != 1)
        return false;
    if (instruction->streams && instruction->n > 1) {
        tiling->input->reach = round_up(channels, instruction->n) - channels;
        if (tiling->input->reach && !may_overread(s))
            return false;
    }
    arrange_taps(s, &s->step->anchor->dot.geometry);
    lay_out_weights(s);
    return true;
}

void select_depthwise(Selector *s)
{
    s->sharing = s->sharing == OWN_LAYOUT
                     ? OWN_LAYOUT
                     : COMMON_LAYOUT; /* as given, no channel's weights are side by side */
    select_by_instruction(s, try_depthwise, NULL);
}

void select_window(Selector *s)
{
    const Node *window = s->step->anchor;
    bool has_lanes =
        s->machine->lanes > 1 && node_fits_lanes(window) && formula_fits_lanes(&s->step->epilogue);
    Instruction combining = {.name = reduction_names[window->window.reduction],
                             .m = 1,
                             .n = has_lanes ? ALL_LANES : 1,
                             .k = 1,
                             .result_channels = !has_lanes};
    for (const Instruction *const *row = s->machine->instructions; row && *row; row++)
        combining.registers = (*row)->is_scalar && (*row)->sum == window->type.element ? (*row)->registers
                                                                                       : combining.registers;
    start_tiling(s, KERNEL_DEPTHWISE, &combining);
    arrange_taps(s, &window->window.geometry);
}
