/* Chooses how a tile's constant weights are stored. */
#include "backend/select/selector.h"
#include "ir/interpret.h"
#include "ir/intervals.h"
#include "support/numbers.h"

enum {
    LEAST_PACKED_WEIGHTS = 64, /* fewer would save less than the code that unpacks them takes */
    LEAST_REUSE_OF_WORDS = 8,  /* weights that serve fewer pixels are quicker to widen than to fetch */
};

static void try_low_bits(const Selector *s, LayoutForm *form)
{
    const WeightFacts *facts = &s->step->weights->facts;
    Shape shape = s->step->inputs.items[1].shape;
    /* A weight of zero must exist, to pad with, unless nothing needs padding. */
    bool pads = shape_channels(shape) % form->k || s->step->picks || s->kernel->tiling.instruction.streams;
    int64_t step = facts->all_odd && !pads ? 2 : 1;
    Interval range = facts->range;
    range = step == 1 ? (Interval){min64(range.low, 0), max64(range.high, 0)} : range;
    int bits = bit_length((uint64_t)((range.high - range.low) / step));
    if (bits > 4 || s->step->kind != STEP_DOT ||
        shape_count(s->whole->inputs.items[1].shape) < LEAST_PACKED_WEIGHTS)
        return;
    form->element = I8;
    form->per_element = bits <= 1 ? 8 : bits == 2 ? 4 : 2;
    form->low = range.low;
    form->step = step;
    int raises_to = s->kernel->tiling.instruction.raises_to;
    if (raises_to && interval_signed_bits(range) <= 8 / form->per_element) {
        form->low = 0;
        form->raise = raises_to - 8 / form->per_element;
    }
}

static bool range_fits(Interval range, Element element)
{
    return range.low >= element_min(element) && range.high <= element_max(element);
}

LayoutForm choose_storage(const Selector *s)
{
    const Instruction *instruction = &s->kernel->tiling.instruction;
    const Weights *weights = s->step->weights;
    LayoutForm form = {.element = s->step->inputs.items[1].buffer->element,
                       .per_element = 1,
                       .n = instruction->n,
                       .k = instruction->k,
                       .in_halves = instruction->in_halves,
                       .packs_pairs = (instruction->needs & NEEDS_PACKED_PAIRS) != 0,
                       .is_stream = instruction->streams,
                       .phases = 1};
    if (is_float((Element)form.element) || !weights->facts.is_constant || s->sharing == GIVEN_LAYOUT)
        return form;
    Interval range = weights->facts.range;
    int64_t reuse = shape_count(s->step->output.shape) / shape_channels(s->step->output.shape);
    bool wants_words =
        instruction->weights == I16 &&
        (!instruction->load_narrow_weights ||
         (reuse >= LEAST_REUSE_OF_WORDS && s->favor != FAVOR_FLASH && s->sharing == OWN_LAYOUT));
    if (range_fits(range, I8) && !wants_words)
        form.element = I8;
    else if (instruction->weights == U8)
        form.element = U8;
    else if (range_fits(range, I16) && !weights->scales)
        form.element = I16;
    if (range_fits(range, I8) && !unpacks_portions(s))
        try_low_bits(s, &form);
    return form;
}

/* The output whose sum is at each position of each matrix; -1 for padding. Helium narrows two vectors into
 * one by interleaving them, so of eight channels the even ones come first. */
static int64_t *list_outputs(const Selector *s, const LayoutForm *form, bool interleaves)
{
    int64_t outputs = s->nest->axes[s->kernel->tiling.channel_axis].size;
    int64_t *list = NEW_ARRAY(s->job, int64_t, form->matrices * form->channels);
    for (int64_t i = 0; i < form->matrices * form->channels; i++) {
        int64_t at = i % form->channels;
        if (interleaves && at < form->channels / 8 * 8)
            at = at / 8 * 8 + at % 4 * 2 + at % 8 / 4;
        list[i] = at < outputs ? i / form->channels * outputs + at : -1;
    }
    return list;
}

static void add_stream_constants(const Selector *s, Layout *layout, const int64_t *outputs)
{
    const Node *dot = s->step->anchor;
    const Requantization *requantization = s->kernel->tiling.requantization;
    const Tensor *bias = dot_bias(dot) ? node_value(dot_bias(dot)) : NULL;
    int64_t count = layout->form.matrices * layout->form.channels;
    Text heads = {.job = s->job};
    uint32_t previous = 0;
    for (int64_t i = 0; i < count; i++) {
        uint64_t first_sum = bias && outputs[i] >= 0 ? (uint64_t)tensor_get(bias, outputs[i]).integer : 0;
        uint32_t word = (uint32_t)first_sum << layout->form.raise;
        if (requantization && requantization->raises)
            word <<= requantization->raises[outputs[i]];
        append_word(&heads, layout->form.packs_pairs && i % 2 ? previous + 256 * word : word);
        if (dot->type.element == I64)
            append_word(&heads, (uint32_t)(first_sum >> 32));
        previous = word;
    }
    Bytes tails = requantizer_constants(s, outputs, count);
    layout->form.head_bytes = element_size(dot->type.element);
    layout->form.tail_bytes = (int64_t)tails.size / count;
    layout->heads = text_bytes(&heads).data;
    layout->tails = tails.data;
}

static void point_at(const Selector *s, Access *access, const Layout *layout)
{
    const Tiling *tiling = &s->kernel->tiling;
    int64_t size = layout_channel_size(layout);
    access->place = packed_place(s->job, s->step->inputs.items[1].buffer->values, layout);
    clear_strides(access);
    for (int axis = 0; axis < tiling->first_pixel_axis; axis++)
        access->strides[axis] =
            nest_product(s->nest, axis + 1, tiling->first_pixel_axis) * layout->form.channels * size;
    access->strides[tiling->channel_axis] = size;
}

void pack_weights_as(Selector *s, Layout *layout, const int64_t *first_weights)
{
    Tiling *tiling = &s->kernel->tiling;
    LayoutForm *form = &layout->form;
    Place given = s->step->inputs.items[1];
    bool is_depthwise_step = s->step->kind == STEP_DEPTHWISE;
    form->matrices = nest_product(s->nest, 0, tiling->first_pixel_axis);
    form->channels = round_up(s->nest->axes[tiling->channel_axis].size, layout_unit(tiling));
    /* With a block of one vector, tiles of every width can read the same layout. */
    form->block = is_depthwise_step || s->sharing != OWN_LAYOUT || tiling->least_block
                      ? layout_unit(tiling)
                      : tiling->vectors * form->n;
    form->n = max64(form->n, tiling->least_block);
    form->phase_channels = form->phases > 1 ? form->phase_channels : form->channels;
    const int64_t *sums = list_outputs(s, form, interleaves_channels(tiling));
    const int64_t *outputs = is_depthwise_step ? list_outputs(s, form, false) : sums;
    layout->channel_offsets = NEW_ARRAY(s->job, int64_t, form->matrices * form->channels);
    for (int64_t i = 0; i < form->matrices * form->channels; i++)
        layout->channel_offsets[i] =
            outputs[i] < 0 ? NO_WEIGHT : view_offset(given.shape, given.view, first_weights[outputs[i]]);
    for (int64_t *offset = layout->depth_offsets; offset < layout->depth_offsets + form->phases * form->slots;
         offset++)
        *offset = *offset == NO_WEIGHT ? NO_WEIGHT
                                       : view_offset(given.shape, given.view, *offset) - given.view.offset;
    layout->raises = tiling->requantization ? tiling->requantization->raises : NULL;

    tiling->constants = form->is_stream ? tiling->weights : NULL;
    if (form->is_stream && s->sharing == OWN_LAYOUT) {
        add_stream_constants(s, layout, sums);
    } else if (form->is_stream) {
        Layout *apart = NEW(s->job, Layout);
        apart->form = *form;
        apart->form.slots = 0;
        add_stream_constants(s, apart, sums);
        tiling->constants = nest_access(s->nest, "constants", given, false);
        point_at(s, tiling->constants, apart);
    }
    point_at(s, tiling->weights, layout);
    if (unpacks_portions(s))
        read_weights_from_portions(s);
}

bool interleaves_channels(const Tiling *tiling)
{
    const Instruction *instruction = &tiling->instruction;
    return tiling->requantization && instruction->result_channels > 1 &&
           tiling->passes * tiling->vectors * instruction->n > instruction->result_channels;
}
