/* Compressed weights are unpacked a portion at a time: some of a tile's channels into scratch, which the
 * tiles then read as they would a constant; or a gather's row into its output. */
#include "backend/select/selector.h"
#include "support/numbers.h"

enum {
    /* The most that a portion should take. Each one goes through the input again, so larger ones are quicker.
     */
    FRUGAL_PORTION_BYTES = 512,
    PORTION_BYTES = 4096,
    CACHED_PORTION_BYTES = 16 << 10,
    CHANNELS_PER_INPUT_PASS = 2, /* that take as long as filling a panel, on a Cortex-M4 */
};

int unpacking_work(const Codebook *codebook)
{
    static const int instructions[COMPRESSION_COUNT] = {
        [BY_TABLES] = 5, [BY_PRUNING] = 16, [BY_HUFFMAN] = 32};
    return instructions[codebook->scheme];
}

bool unpacks_portions(const Selector *s)
{
    return s->step->codebook && s->sharing != GIVEN_LAYOUT;
}

/* A divisor of the channels, since portions are all alike. One vector of channels is allowed whatever it
 * takes.
 */
static int64_t portion_channels(const Selector *s, int64_t channels)
{
    const Codebook *codebook = s->step->codebook;
    int64_t unit = layout_unit(&s->kernel->tiling);
    bool is_lone_pixel = shape_count(s->whole->output.shape) == codebook->channels;
    int64_t room = s->favor == FAVOR_RAM     ? FRUGAL_PORTION_BYTES
                   : s->machine->cache_bytes ? CACHED_PORTION_BYTES
                   : is_lone_pixel           ? PORTION_BYTES / 4
                                             : PORTION_BYTES;
    int64_t most = max64(room / (codebook->depth * element_size((Element)choose_storage(s).element)), unit);
    int64_t best = s->step->kind == STEP_DEPTHWISE ? channels : 1;
    for (int64_t count = 1; count <= channels && round_up(count, unit) <= most; count++) {
        bool is_quicker = (round_up(count, unit) + CHANNELS_PER_INPUT_PASS) * best <
                          (round_up(best, unit) + CHANNELS_PER_INPUT_PASS) * count;
        /* A depthwise tile reads whole vectors of its input. */
        if (channels % count == 0 && (s->step->kind == STEP_DEPTHWISE ? count % unit == 0 : is_quicker))
            best = count;
    }
    return best;
}

void cut_into_portions(const Selector *s)
{
    Nest *nest = s->nest;
    Tiling *tiling = &s->kernel->tiling;
    int axis = tiling->channel_axis;
    if (!unpacks_portions(s))
        return;
    nest_split_axis(nest, axis, portion_channels(s, nest->axes[axis].size));
    nest->axes[axis].name = "portion";
    nest_move_axis(nest, axis, tiling->first_pixel_axis);
    nest_offer_split(nest, tiling->first_pixel_axis++, s->threads);
    nest->lane_axis = ++tiling->channel_axis;
}

/* Makes `access` the compressed constant, whose portions are the layout's matrices. */
static void point_at_codes(const Selector *s, Access *access, const Layout *plain, const Tensor *values)
{
    Layout *layout = NEW(s->job, Layout);
    *layout = *plain;
    layout->codebook = s->step->codebook;
    layout->form.compression = layout->codebook->scheme;
    access->place = packed_place(s->job, values, layout);
    clear_strides(access);
    s->kernel->unpacking.codes = access;
    s->kernel->description = format(s->job, "%s, unpacked from %s", s->kernel->description,
                                    compression_names[layout->codebook->scheme]);
}

void read_weights_from_portions(Selector *s)
{
    Access *weights = s->kernel->tiling.weights;
    Place whole = weights->place;
    const Layout *layout = whole.buffer->layout;
    ASSERT(!layout->form.in_halves || layout->form.block == layout->form.n);
    point_at_codes(s, nest_access(s->nest, "codes", whole, false), layout, whole.buffer->values);
    Access *portion = add_scratch(s, "portion_weights", whole.buffer->element,
                                  shape_count(whole.shape) / layout->form.matrices);
    portion->place.buffer->layout = layout;
    weights->place = portion->place;
    weights->part_stride = portion->part_stride;
    for (int axis = 0; axis < s->kernel->tiling.first_pixel_axis; axis++)
        weights->strides[axis] = 0;
    s->kernel->unpacking.portion = portion;
    s->kernel->cost +=
        unpacking_work(s->step->codebook) * (double)(s->step->codebook->channels * s->step->codebook->depth);
}

void gather_from_portions(const Selector *s, Access *data, Access *output)
{
    const Codebook *codebook = s->step->codebook;
    Layout *layout = NEW(s->job, Layout);
    layout->form = (LayoutForm){.element = access_element(data),
                                .per_element = 1,
                                .n = 1,
                                .k = 1,
                                .matrices = codebook->channels,
                                .channels = 1,
                                .block = 1,
                                .slots = codebook->depth,
                                .phases = 1,
                                .phase_channels = 1};
    layout->channel_offsets = NEW_ARRAY(s->job, int64_t, codebook->channels);
    layout->depth_offsets = NEW_ARRAY(s->job, int64_t, codebook->depth);
    for (int64_t row = 0; row < codebook->channels; row++)
        layout->channel_offsets[row] = place_element_offset(data->place, row * codebook->depth);
    for (int64_t i = 0; i < codebook->depth; i++)
        layout->depth_offsets[i] = place_element_offset(data->place, i) - data->place.view.offset;
    point_at_codes(s, data, layout, data->place.buffer->values);
    s->kernel->unpacking.portion = output;
}
