/* Sees any convolution or matrix product as pixels by channels, over a depth of taps and one run. */
#include "backend/select/dot.h"

#include "ir/view.h"
#include "support/numbers.h"

#include <math.h>

enum {
    MOST_OUTPUTS_ALONG_DEPTH = 4, /* whose lanes are added up together */
    /* With this many rows, unpacking a block of codes once costs less than a tenth of their products. */
    LEAST_ROWS_FOR_UNPACKING = 32,
    /* A lone pixel's input is quicker to widen once if more than two blocks of channels use it. */
    MOST_CHANNELS_FROM_BYTES = 16,
};

static void arrange_axes(DotChoice *d)
{
    Nest *nest = d->s->nest;
    Tiling *tiling = d->tiling;
    const Dot *dot = &d->s->step->anchor->dot;
    int last = nest->rank - 1;
    int64_t channel_stride = tiling->input->strides[last];
    tiling->input->strides[last] = 0;
    for (int axis = 0; axis < dot->batch_rank; axis++)
        tiling->weights->strides[axis] = d->weights.shape.dims[axis] == 1 ? 0 : d->weights.view.strides[axis];
    tiling->weights->strides[last] = d->weights.view.strides[dot->batch_rank];
    if (d->s->step->total)
        nest_move_axis(nest, 0, last--);
    last = nest_merge(nest, 0, last);
    if (dot->groups > 1) {
        nest_split_axis(nest, last, nest->axes[last].size / dot->groups);
        tiling->input->strides[last++] = channel_stride * shape_channels(d->weights.shape);
    }
    for (int axis = 0; axis < last; axis++)
        if (tiling->weights->strides[axis])
            nest_move_axis(nest, axis, tiling->first_pixel_axis++);
    for (; last - tiling->first_pixel_axis < 2; last++)
        nest_insert_axis(nest, tiling->first_pixel_axis);
    nest->lane_axis = tiling->channel_axis = last;
    cut_into_portions(d->s);
    last = tiling->channel_axis;
    d->true_outputs = nest->axes[last].size;
    d->blocks = nest_product(nest, last + 1, nest->rank);
    if (d->s->step->total)
        nest->axes[last + 1].name = "block";
}

/* Taps that follow the channels in memory become part of the run. */
static void find_depth_axes(DotChoice *d)
{
    const Geometry *geometry = &d->s->step->anchor->dot.geometry;
    Place input = d->tiling->input->place;
    Place weights = d->weights;
    int count = 0;
    for (int i = 0; i <= geometry->rank; i++) {
        int back = geometry->rank + 1 - i;
        int64_t dilation = i < geometry->rank ? geometry->axes[i].dilation : 1;
        DepthAxis axis = {weights.shape.dims[weights.shape.rank - back],
                          input.view.strides[input.shape.rank - back] * dilation,
                          weights.view.strides[weights.shape.rank - back]};
        if (axis.size == 1 && back == 1 && (d->instruction->k > 1 || !count))
            axis.input_stride = axis.weight_stride = 1; /* a run, however short */
        else if (axis.size == 1)
            continue;
        d->depth[count++] = axis;
    }
    for (; count > 1; count--) {
        DepthAxis *outer = &d->depth[count - 2];
        DepthAxis inner = d->depth[count - 1];
        bool takes_any_stride = inner.size == 1 && d->instruction->input_form != INPUT_IN_PLACE;
        if (!takes_any_stride && (outer->input_stride != inner.input_stride * inner.size ||
                                  outer->weight_stride != inner.weight_stride * inner.size))
            break;
        if (!takes_any_stride)
            *outer = (DepthAxis){outer->size * inner.size, inner.input_stride, inner.weight_stride};
    }
    d->run_axis = count - 1;
    d->true_run = d->depth[d->run_axis].size;
    d->taps = 1;
    for (int i = 0; i < d->run_axis; i++)
        d->taps *= d->depth[i].size;
}

/* Counts the multiplies and adds for a pixel. The sums' lanes cost about two of those to add up. */
static bool pairing_lanes_pays(const DotChoice *d)
{
    const Instruction *instruction = d->instruction;
    int64_t paired =
        divide_up(d->true_outputs, instruction->n) * (d->taps * divide_up(d->true_run, instruction->k) + 2);
    int64_t plain =
        divide_up(d->true_outputs, 2 * instruction->n) * d->taps * divide_up(d->true_run, instruction->k / 2);
    return 8 * paired < 7 * plain;
}

static bool can_read_operands(const DotChoice *d)
{
    const Instruction *instruction = d->instruction;
    const Nest *nest = d->s->nest;
    DepthAxis run = d->depth[d->run_axis];
    int64_t pixels = nest_product(nest, d->tiling->first_pixel_axis, d->tiling->channel_axis);
    if (d->s->step->picks && (!instruction_can_pick(instruction) || (instruction->k > 1 && !d->packs) ||
                              shape_channels(d->tiling->input->place.shape) < instruction->k))
        return false;
    if (instruction->is_along_depth)
        return !d->packs && run.input_stride == 1 && run.weight_stride == 1;
    if (instruction->pairs_lanes)
        return d->packs && d->s->sharing == OWN_LAYOUT && !d->s->step->total && run.input_stride == 1 &&
               pairing_lanes_pays(d);
    if (instruction->needs & NEEDS_ONE_RUN)
        return d->packs && pixels == 1 && d->taps == 1 && run.input_stride == 1 &&
               (run.size % 4 == 0 || may_overread(d->s)) &&
               (d->s->favor != FAVOR_SPEED || d->true_outputs <= MOST_CHANNELS_FROM_BYTES);
    /* It takes five instructions where a later row takes six, but pads a run to twice the length. */
    if (instruction->needs & NEEDS_FOURS_IN_16_BITS && 5 * round_up(run.size, 8) >= 6 * round_up(run.size, 4))
        return false;
    bool is_open =
        nest->axes[d->tiling->channel_axis - 1].length || nest->axes[d->tiling->channel_axis - 2].length;
    if (d->packs) /* another reader of shared weights may have a lone pixel, and so may a run */
        return instruction->m == 1 || (pixels >= instruction->m && d->s->sharing == OWN_LAYOUT && !is_open);
    if (instruction->streams || instruction->widen || instruction->needs & NEEDS_PACKED_WEIGHTS ||
        (instruction->k > 1 && (instruction->m > 1 || d->true_outputs == 1)))
        return false;
    return instruction->is_scalar || d->true_outputs == 1 ||
           d->tiling->weights->strides[d->tiling->channel_axis] == 1;
}

static Access *access_factors(const DotChoice *d, const char *name, const Tensor *factors)
{
    Access *access = nest_access(d->s->nest, name, constant_place(d->s->job, factors), false);
    clear_strides(access);
    for (int axis = 0; axis < d->tiling->first_pixel_axis; axis++)
        access->strides[axis] =
            nest_product(d->s->nest, axis + 1, d->tiling->first_pixel_axis) * d->true_outputs;
    access->strides[d->tiling->channel_axis] = 1;
    return access;
}

/* A block of weights that share a scale becomes a tap. */
static void take_factors(DotChoice *d)
{
    const Weights *weights = d->s->step->weights;
    d->tiling->scales = access_factors(d, "scales", weights->scales);
    d->tiling->zeros = weights->has_one_zero ? NULL : access_factors(d, "zeros", weights->zeros);
    if (weights->block == d->taps * d->true_run)
        return;
    DepthAxis run = d->depth[0];
    d->taps = run.size / weights->block;
    d->true_run = weights->block;
    d->depth[0] = (DepthAxis){d->taps, run.input_stride * d->true_run, run.weight_stride * d->true_run};
    d->depth[++d->run_axis] = (DepthAxis){d->true_run, run.input_stride, run.weight_stride};
}

bool has_long_sums(const DotChoice *d)
{
    return is_long_sum(d->instruction->sum,
                       d->taps * d->true_run / (d->instruction->is_along_depth ? d->instruction->k : 1),
                       DOT_BLOCK);
}

int64_t padded_run(const DotChoice *d)
{
    const Instruction *instruction = d->instruction;
    int64_t size = d->depth[d->run_axis].size;
    if (instruction->is_along_depth || instruction->input_form == INPUT_GATHERED)
        return size;
    return round_up(size, instruction->needs & NEEDS_ONE_RUN ? 4 : instruction->k);
}

static void add_depth_axes(DotChoice *d)
{
    Nest *nest = d->s->nest;
    Tiling *tiling = d->tiling;
    bool has_panel = d->instruction->input_form != INPUT_IN_PLACE;
    tiling->first_depth_axis = nest->rank;
    for (int i = 0; i <= d->run_axis; i++) {
        bool is_run = i == d->run_axis;
        int axis = nest_add_axis(nest, is_run ? "k" : "tap",
                                 is_run && !has_panel && d->packs ? padded_run(d) : d->depth[i].size);
        tiling->input->strides[axis] = d->depth[i].input_stride;
        tiling->weights->strides[axis] = d->depth[i].weight_stride;
    }
    const Length *open = shape_open(&d->weights.shape, d->weights.shape.rank - 1);
    nest->axes[nest->rank - 1].length = open;
    if (!d->packs && !d->instruction->is_along_depth)
        tiling->input->reach =
            open ? d->instruction->k - common_divisor(d->instruction->k, length_divisor(open))
                 : padded_run(d) - d->true_run;
    Access *factors[] = {tiling->scales, tiling->zeros};
    for (int i = 0; i < COUNT_OF(factors) && factors[i] && factors[i]->place.shape.dims[0] > 1; i++)
        factors[i]->strides[tiling->first_depth_axis] = factors[i]->place.shape.dims[1];
    if (has_panel)
        tiling->first_depth_axis =
            nest_add_axis(nest, "k", round_up(d->taps * padded_run(d), d->instruction->k));
    nest->run_axis = nest->rank - 1;
    nest->axes[nest->run_axis].step = d->instruction->k;
}

/* Which weight of an output is at that slot of the depth, for the pixel at `lead`. */
static int64_t weight_at_slot(const DotChoice *d, int64_t slot, int64_t per_tap, int64_t lead)
{
    if (d->picked_weights)
        return slot < d->depth[0].size ? d->picked_weights[slot] : NO_WEIGHT;
    int64_t at = slot % per_tap;
    if (d->instruction->swaps_middle && d->depth[d->run_axis].input_stride == 1 &&
        at < (d->instruction->input_form == INPUT_WIDENED ? d->true_run : padded_run(d)) / 4 * 4)
        at = at / 4 * 4 + at % 2 * 2 + at % 4 / 2;
    int64_t tap_weights = d->true_run * (d->blocks > 1 ? d->true_outputs : 1);
    bool exists = slot / per_tap < d->blocks * d->taps && at >= lead && at - lead < d->true_run;
    return exists ? slot / per_tap * tap_weights + at - lead : NO_WEIGHT;
}

static void lay_out_weights(const DotChoice *d)
{
    Selector *s = d->s;
    const Tiling *tiling = d->tiling;
    LayoutForm *form = &d->layout->form;
    int64_t load = form->k * form->per_element;
    int64_t per_tap = round_up(padded_run(d), tiling->panel ? 1 : load);
    form->slots = round_up(d->blocks * d->taps * per_tap, load);
    d->layout->depth_offsets = NEW_ARRAY(s->job, int64_t, form->phases * form->slots);
    for (int64_t i = 0; i < form->phases * form->slots; i++)
        d->layout->depth_offsets[i] =
            weight_at_slot(d, i % form->slots, per_tap, i / form->slots * d->pixel_stride);
    int64_t outputs = s->nest->axes[tiling->channel_axis].size;
    int64_t count = nest_product(s->nest, 0, tiling->first_pixel_axis) * outputs;
    int64_t *first_weights = NEW_ARRAY(s->job, int64_t, count);
    for (int64_t i = 0; i < count; i++)
        first_weights[i] =
            (i / outputs * d->true_outputs + i % outputs % d->true_outputs) * d->taps * d->true_run;
    pack_weights_as(s, d->layout, first_weights);
}

static void choose_loops(DotChoice *d)
{
    Selector *s = d->s;
    Nest *nest = s->nest;
    Tiling *tiling = d->tiling;
    Axis channels = nest->axes[tiling->channel_axis];
    int64_t fewest_pixels = 1;
    for (int axis = tiling->first_pixel_axis; axis < tiling->channel_axis; axis++)
        fewest_pixels *= nest_length(nest, axis)->low;
    if (channels.size > fewest_pixels && channels.size % channels.step == 0)
        nest_offer_split(nest, tiling->channel_axis, d->instruction->streams ? 1 : s->threads);
    offer_splits(s, d->instruction->streams ? 0 : tiling->channel_axis + 1);
    choose_dot_unrolling(s, &d->layout->form);
    Axis run = nest->axes[nest->run_axis];
    int64_t steps = divide_up(run.size, run.step);
    tiling->carries_in_run = steps > DOT_BLOCK;
    if (has_long_sums(d))
        s->kernel->carry_period = DOT_BLOCK / (tiling->carries_in_run ? run.unroll : steps);
}

/* Codes with scales are first made floats, bytes may be widened, and rows of integers that nobody packed are
 * first interleaved. */
static bool should_unpack(const DotChoice *d)
{
    const Tiling *tiling = d->tiling;
    int64_t rows = nest_product(d->s->nest, tiling->first_pixel_axis, tiling->channel_axis);
    if (d->s->favor != FAVOR_SPEED || d->instruction->is_along_depth || d->s->step->total ||
        unpacks_portions(d->s))
        return false;
    if (d->instruction->widen)
        return d->packs;
    return d->packs ? tiling->scales && d->instruction->n > 4 && rows >= LEAST_ROWS_FOR_UNPACKING
                    : d->instruction->k > 1 && rows >= LEAST_ROWS_FOR_REARRANGING;
}

static Element unpacked_element(const Instruction *instruction)
{
    return instruction->widen ? I16 : instruction->k > 1 ? instruction->weights : F32;
}

static bool try_dot(Selector *s, const Instruction *instruction, void *transform)
{
    bool packs = s->step->weights->facts.is_constant && s->sharing != GIVEN_LAYOUT;
    if (!start_tiling(s, KERNEL_DOT, instruction))
        return false;
    Tiling *tiling = &s->kernel->tiling;
    DotChoice d = {
        s, tiling, &tiling->instruction, packs, s->step->inputs.items[1], .layout = NEW(s->job, Layout)};
    d.weights.view = packs ? view_dense(d.weights.shape) : d.weights.view;
    d.layout->form = choose_storage(s);
    d.layout->form.transform = *(Transform *)transform;
    d.layout->form.inputs = d.layout->form.transform ? shape_channels(d.weights.shape) : 0;
    d.layout->form.gaps = s->step->anchor->dot.has_gaps ? GAPS_IN_TENSOR : NO_GAPS;
    arrange_axes(&d);
    find_depth_axes(&d);
    if (!can_read_operands(&d))
        return false;
    if (s->step->weights->scales)
        take_factors(&d);
    if (s->step->picks)
        cover_picks(&d);
    join_pixels(&d);
    choose_input_form(&d);
    add_depth_axes(&d);
    if (s->step->picks)
        access_picks(&d);
    tiling->has_gaps = d.layout->form.gaps;
    bool unpacks = should_unpack(&d);
    choose_dot_tile(s, unpacks ? NULL : &d.layout->form);
    choose_loops(&d);
    if (d.instruction->input_form != INPUT_IN_PLACE)
        add_panel(&d);
    if (unpacks) {
        tiling->unpacked = add_scratch(s, "unpacked", unpacked_element(d.instruction),
                                       s->nest->axes[tiling->channel_axis].step * d.taps * padded_run(&d));
        tiling->unpacked->reach = shape_count(tiling->unpacked->place.shape) - 1;
    }
    if (packs)
        lay_out_weights(&d);
    choose_prefetching(&d);
    if (wants_sections(s))
        add_sections(s);
    return true;
}

void select_transformed_dot(Selector *s, Transform transform)
{
    select_by_instruction(s, try_dot, &transform);
}

static bool has_few_outputs(const Selector *s)
{
    const Node *dot = s->whole->anchor;
    const Weights *weights = s->step->weights;
    bool has_low_bits =
        !is_float(dot->type.element) && weights->facts.range.high - weights->facts.range.low < 16;
    return s->machine->lanes > 1 && !s->machine->single_issue && weights->facts.is_constant &&
           !weights->scales && !has_low_bits && !unpacks_portions(s) && !s->step->total &&
           !dot->dot.has_gaps && dot->dot.groups == 1 && !dot->dot.batch_rank &&
           shape_channels(dot->type.shape) <= MOST_OUTPUTS_ALONG_DEPTH;
}

/* Compares the instructions for a pixel, as fitted on Zen 3. Across the outputs, a convolution joins pixels.
 * It goes by the whole step, so that its bands round as it would. */
static bool along_depth_pays(const Selector *s, const Instruction *instruction)
{
    const Node *dot = s->whole->anchor;
    double lanes = layout_lanes(s->machine);
    double outputs = (double)shape_channels(dot->type.shape);
    double steps = (double)shape_count(dot->inputs[1]->type.shape) / outputs / instruction->k;
    double along = 1.6 * steps * outputs / lanes + lanes + (is_float(instruction->sum) ? 2 : 8);
    if (shape_count(dot->type.shape) == 1) /* across the outputs, each step would wait for the one before */
        return true;
    return along < steps * (dot->dot.geometry.rank ? fmin(1, 0.33 + outputs / lanes) : 1);
}

/* Vectors across so few outputs would be mostly empty. Along the depth, they read the weights as they were
 * given. */
static bool try_along_depth(Selector *s)
{
    const Instruction *instruction = NULL;
    do
        instruction = next_instruction(s->machine, instruction, s->step->anchor, &s->step->weights->facts);
    while (!instruction->is_along_depth && !instruction->is_scalar);
    Sharing sharing = s->sharing;
    s->sharing = GIVEN_LAYOUT;
    if (instruction->is_along_depth && (instruction->weights || is_float(instruction->sum)) &&
        along_depth_pays(s, instruction) && try_dot(s, instruction, &(Transform){AS_GIVEN}))
        return true;
    s->sharing = sharing;
    return false;
}

void select_dot(Selector *s)
{
    if (has_few_outputs(s) && try_along_depth(s))
        return;
    if (s->sharing == GIVEN_LAYOUT && s->step->anchor->dot.has_gaps)
        s->sharing = COMMON_LAYOUT; /* only vectors can skip gaps, and only dots read such weights */
    if (unpacks_portions(s) || !try_winograd(s))
        select_transformed_dot(s, AS_GIVEN);
}
