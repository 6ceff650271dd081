/* Float 3x3 convolutions with a quarter or less than half of the multiplies. A chunk of tiles is transformed,
 * goes through one matrix product for each position in the tile, and is transformed back. A tile whose
 * windows would feel each other's values is computed the direct way: see tenon_winograd.h. */
#include "backend/select/selector.h"
#include "ir/build.h"
#include "support/numbers.h"

#include <math.h>

/* Tiles in a chunk. A small one stays in the first cache; weights that are too large for the second must
 * serve more tiles each time that they are fetched. Timed on Zen 4. */
enum { SMALL_CHUNK = 24, LARGE_CHUNK = 64, LARGE_WEIGHT_BYTES = 600 << 10 };
enum { MOST_TILE_PIXELS = 16 };

/* With the inputs that a tile's check lets through, nothing then overflows. */
#define LARGEST_WEIGHT 1e9

static bool is_suitable(const Selector *s)
{
    const Step *step = s->step;
    const Node *dot = step->anchor;
    const WeightFacts *facts = &step->weights->facts;
    if (s->favor != FAVOR_SPEED || s->machine->registers < 16 || s->machine->lanes == 1 ||
        s->sharing != OWN_LAYOUT)
        return false;
    /* A chunk cannot be cut. */
    double pixels = (double)shape_product(s->whole->output.shape, 0, s->whole->output.shape.rank - 1);
    if (!fits_slice(s, step_work(s->whole) * fmin(LARGE_CHUNK * MOST_TILE_PIXELS / pixels, 1)))
        return false;
    /* Weights that are often zero or whole are a stencil, as for growing a mask, and its sums must be exact.
     */
    return step_is_plain_3x3(step) && dot->type.shape.rank == 4 && !dot->dot.batch_rank &&
           !dot->dot.has_gaps && step->inputs.items[0].view.strides[3] == 1 && facts->is_constant &&
           step->inputs.items[1].buffer->element == F32 && place_is_whole_buffer(step->inputs.items[1]) &&
           facts->largest <= LARGEST_WEIGHT && 3 * facts->whole_share < 1;
}

/* In the terms of tile.c's model, and fitted as that was. Size 1 is the direct way. */
static double estimate_cycles(const Node *dot, int lanes, int size)
{
    const int64_t *dims = dot->type.shape.dims;
    int64_t inputs = shape_channels(dot->inputs[0]->type.shape);
    double vectors_in = (double)divide_up(inputs, lanes);
    double vectors_out = (double)divide_up(dims[3], lanes);
    double positions = (size + 2) * (size + 2);
    double tiles = (double)(dims[0] * divide_up(dims[1], size) * divide_up(dims[2], size));
    double products = (double)inputs * vectors_out;
    double per_position = size == 1 ? products / 2 : 0.58 * products + 3 * vectors_in + 3.5 * vectors_out;
    double work = positions * tiles * per_position;
    double weight_bytes = positions * products * lanes * 4;
    double wait = weight_bytes / (weight_bytes > LARGE_WEIGHT_BYTES ? 10 : 24);
    return fmax(work, wait) + 0.3 * fmin(work, wait);
}

/* By the whole step, so that its bands round as it would. 0 if neither size saves enough for its larger
 * weights. */
static int choose_size(const Selector *s)
{
    int64_t rows = shape_length(s->job, s->step->output.shape, 1)->low;
    int64_t columns = shape_length(s->job, s->step->output.shape, 2)->low;
    int best = 0;
    double least = 0.85 * estimate_cycles(s->whole->anchor, layout_lanes(s->machine), 1);
    for (int size = 2; size <= 4 && size <= min64(rows, columns); size += 2) {
        double cycles = estimate_cycles(s->whole->anchor, layout_lanes(s->machine), size);
        best = cycles < least ? size : best;
        least = fmin(least, cycles);
    }
    return best;
}

/* A tile's values lie together. The extra vector keeps tiles out of each other's cache sets. */
static Access *add_spectrum(Selector *s, const char *name, int channel_axis)
{
    const Axis *axes = s->nest->axes;
    int span = s->kernel->winograd.span;
    int64_t padded = round_up(axes[channel_axis].size, s->machine->lanes);
    int64_t per_tile = (int64_t)span * span * padded + s->machine->lanes;
    Access *spectrum = add_scratch(s, name, F32, axes[WINOGRAD_TILE].size * per_tile);
    spectrum->place.shape = SHAPE((int64_t)span * span, axes[WINOGRAD_TILE].size, axes[channel_axis].size);
    spectrum->place.view = (View){.strides = {padded, per_tile, 1}};
    spectrum->strides[WINOGRAD_TILE] = per_tile;
    spectrum->strides[channel_axis] = 1;
    spectrum->reach = (int64_t)span * span * padded - axes[channel_axis].size;
    return spectrum;
}

static const Kernel *select_products(const Selector *s)
{
    const Winograd *w = &s->kernel->winograd;
    Place tiles = w->spectra[0]->place;
    Place products = w->spectra[1]->place;
    Place weights = dense_place(s->step->inputs.items[1].buffer,
                                SHAPE(tiles.shape.dims[0], products.shape.dims[2], tiles.shape.dims[2]));
    Graph *graph = graph_new(s->job, "products");
    Node *x = graph_add_input(graph, "tiles", (Type){.element = F32, .shape = tiles.shape});
    Node *y = graph_add_input(graph, "weights", (Type){.element = F32, .shape = weights.shape});
    Step *step = NEW(s->job, Step);
    *step =
        (Step){.kind = STEP_DOT, .layer = s->step->layer, .weights = s->step->weights, .output = products};
    step->anchor = step->epilogue.result =
        build_dot(graph, x, y, NULL, (Dot){.groups = 1, .batch_rank = 1}, F32);
    PUSH(s->job, step->inputs, tiles);
    PUSH(s->job, step->inputs, weights);
    PUSH(s->job, step->inputs, (Place){0});

    Selector inner = *s;
    inner.step = step;
    inner.threads = 1;
    inner.kernel = NEW(s->job, Kernel);
    select_transformed_dot(&inner, w->size == 2 ? WINOGRAD_2 : WINOGRAD_4);
    inner.kernel->tiling.input->name = w->spectra[0]->name;
    inner.kernel->epilogue.output->name = w->spectra[1]->name;
    PUSH(s->job, s->kernel->nests, inner.nest);
    return inner.kernel;
}

/* `channels` of the weights, or of a transform of them, by vector, then slot, then lane. */
static Access *add_constant(const Selector *s, const char *name, Transform transform, int64_t channels,
                            int64_t slots)
{
    int64_t lanes = layout_lanes(s->machine);
    Layout *layout = NEW(s->job, Layout);
    layout->form = (LayoutForm){.transform = transform,
                                .inputs = s->nest->axes[WINOGRAD_INPUT].size,
                                .element = F32,
                                .per_element = 1,
                                .n = lanes,
                                .k = 1,
                                .matrices = 1,
                                .channels = round_up(channels, lanes),
                                .block = lanes,
                                .slots = slots,
                                .phases = 1};
    layout->form.phase_channels = layout->form.channels;
    layout->channel_offsets = NEW_ARRAY(s->job, int64_t, layout->form.channels);
    layout->depth_offsets = NEW_ARRAY(s->job, int64_t, slots);
    for (int64_t channel = 0; channel < layout->form.channels; channel++)
        layout->channel_offsets[channel] = channel < channels ? channel * slots : NO_WEIGHT;
    for (int64_t slot = 0; slot < slots; slot++)
        layout->depth_offsets[slot] = slot;
    Access *access = nest_access(
        s->nest, name, packed_place(s->job, s->step->inputs.items[1].buffer->values, layout), false);
    clear_strides(access);
    return access;
}

bool try_winograd(Selector *s)
{
    int size = is_suitable(s) ? choose_size(s) : 0;
    if (!size)
        return false;
    start_kernel(s, KERNEL_WINOGRAD);
    Kernel *kernel = s->kernel;
    Winograd *w = &kernel->winograd;
    *w = (Winograd){.size = size, .span = size + 2};
    Nest *nest = add_nest(s, s->step->output.shape);
    Axis *axes = nest->axes;
    w->input = access_window_input(s, &s->step->anchor->dot.geometry);
    w->bias = access_bias(s);
    bind_formula(s, &kernel->epilogue, s->step->epilogue);
    int64_t inputs = shape_channels(w->input->place.shape);
    int64_t outputs = axes[WINOGRAD_OUTPUT].size;
    w->input->strides[WINOGRAD_OUTPUT] = 0;
    w->input->strides[nest_add_axis(nest, "channel", inputs)] = 1;
    w->input->reach = 2 * (w->input->strides[WINOGRAD_ROW] + w->input->strides[WINOGRAD_COLUMN]);
    axes[WINOGRAD_OUTPUT].name = "channel";
    axes[WINOGRAD_ROW].step = axes[WINOGRAD_COLUMN].step = size;
    axes[WINOGRAD_INPUT].step = axes[WINOGRAD_OUTPUT].step = s->machine->lanes;
    nest->lane_axis = WINOGRAD_OUTPUT;
    set_binding_lanes(s, &kernel->epilogue, s->machine->lanes);

    int64_t tiles = axes[WINOGRAD_IMAGE].size * divide_up(axes[WINOGRAD_ROW].size, size) *
                    divide_up(axes[WINOGRAD_COLUMN].size, size);
    int64_t chunks = divide_up(
        tiles, 4 * inputs * outputs * w->span * w->span > LARGE_WEIGHT_BYTES ? LARGE_CHUNK : SMALL_CHUNK);
    /* Not by the number of threads, which must not change how sums are grouped. */
    int64_t chunk = divide_up(tiles, chunks > 1 ? round_up(chunks, 2) : 1);
    w->tiles = length_constant(s->job, 1);
    for (int axis = WINOGRAD_IMAGE; axis <= WINOGRAD_COLUMN; axis++)
        w->tiles = length_multiply(s->job, w->tiles,
                                   length_divide_up(s->job, nest_length(nest, axis), axes[axis].step));
    nest_set_length(nest, nest_add_axis(nest, "chunk", 0), length_divide_up(s->job, w->tiles, chunk));
    nest_add_axis(nest, "tile", chunk);
    nest->split_axis = s->threads > 1 ? WINOGRAD_CHUNK : NO_AXIS;
    kernel->parts = s->threads;
    w->spectra[0] = add_spectrum(s, "tiles", WINOGRAD_INPUT);
    w->spectra[1] = add_spectrum(s, "products", WINOGRAD_OUTPUT);
    w->shares = add_constant(s, "shares", CHANNEL_SHARES, inputs, 1);
    w->direct_weights = add_constant(s, "direct_weights", AS_GIVEN, outputs, 9 * inputs);
    w->products = select_products(s);
    kernel->cost = estimate_cycles(s->step->anchor, s->machine->lanes, size);
    kernel->description =
        format(s->job, "Winograd, %d tiles of %d x %d pixels at a time", (int)chunk, size, size);
    return true;
}
