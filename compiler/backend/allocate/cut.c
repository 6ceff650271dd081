/* Cuts a step into bands, along the first axis of its output that is longer than 1. */
#include "backend/allocate/bands.h"
#include "support/numbers.h"

/* Each band costs a command in the generated code's table. These limits on its length are guesses. */
enum { MOST_BANDS = 128, MOST_BANDS_IN_SLABS = 1024 };

/* The height of the largest tile of Winograd's method. */
enum { ROWS_OF_A_TILE = 4 };

Geometry *geometry_of(Node *anchor)
{
    return anchor->op == OP_DOT ? &anchor->dot.geometry : &anchor->window.geometry;
}

int spatial_axis(Node *anchor, int axis)
{
    return axis - (anchor->type.shape.rank - 1 - geometry_of(anchor)->rank);
}

Node *node_with_dim(Job *job, const Node *node, int axis, int64_t size)
{
    Node *copy = NEW(job, Node);
    *copy = *node;
    copy->inputs = NEW_ARRAY(job, Node *, node->input_count);
    for (int k = 0; k < node->input_count; k++)
        copy->inputs[k] = node->inputs[k];
    if (axis >= 0)
        copy->type.shape.dims[axis] = size;
    return copy;
}

static Formula copy_formula(Job *job, Formula formula)
{
    Formula copy = {.nodes = formula.nodes, .result = formula.result};
    for (int i = 0; i < formula.leaves.count; i++)
        PUSH(job, copy.leaves, formula.leaves.items[i]);
    return copy;
}

/* The copy has its own places, and shares the nodes. */
Step *copy_step(Job *job, const Step *step)
{
    Step *copy = NEW(job, Step);
    *copy = *step;
    copy->inputs.items = NULL;
    copy->inputs.count = copy->inputs.capacity = 0;
    for (int i = 0; i < step->inputs.count; i++)
        PUSH(job, copy->inputs, step->inputs.items[i]);
    copy->prologue = copy_formula(job, step->prologue);
    copy->epilogue = copy_formula(job, step->epilogue);
    return copy;
}

static Footprint footprint_of(Place place, const BandedKernel *banded)
{
    Interval extent = place_extent(place);
    Footprint footprint = {.buffer = place.buffer,
                           .first = extent.low,
                           .span = extent.high - extent.low + 1,
                           .stride = place.row_stride,
                           .slab_stride = place.slab_stride,
                           .offset = place.view.offset,
                           .row_stride = place.row_stride};
    if (banded->slabs > 1 &&
        (banded->rows - 1) * footprint.stride > footprint.slab_stride) { /* they interleave */
        footprint.span += (banded->rows - banded->height) * footprint.stride;
        footprint.stride = 0;
    }
    return footprint;
}

int64_t band_count(const BandedKernel *banded)
{
    return banded->slabs * divide_up(banded->rows, banded->height);
}

/* NULL if a place is empty, runs backward, follows a loop, or moves through a constant, which a kernel may
 * repack. */
static BandedKernel *add_footprints(Job *job, BandedKernel shape)
{
    BandedKernel *banded = NEW(job, BandedKernel);
    *banded = shape;
    for (int i = 0; i < step_place_count(banded->step); i++) {
        Place *place = step_place(banded->step, i);
        bool is_constant = place->buffer && place->buffer->storage == IN_CONSTANT;
        if (!place->buffer || (is_constant && !place->row_stride && !place->slab_stride))
            continue;
        if (is_constant || place->row_stride < 0 || place->slab_stride < 0 || place->loop_depth ||
            !shape_count(place->shape))
            return NULL;
        PUSH(job, banded->footprints, footprint_of(*place, banded));
        place->band_operand = banded->footprints.count;
    }
    return banded;
}

BandedKernel *new_banded_kernel(Job *job, Step *band, int step_index, int64_t rows, int64_t height)
{
    return add_footprints(
        job,
        (BandedKernel){.step = band, .step_index = step_index, .rows = rows, .height = height, .slabs = 1});
}

int64_t largest_place_bytes(Step *step)
{
    int64_t largest = 0;
    for (int i = 0; i < step_place_count(step); i++) {
        const Place *place = step_place(step, i);
        if (place->buffer && place->buffer->storage != IN_CONSTANT)
            largest = max64(largest, min64(shape_count(place->shape) * element_size(place->buffer->element),
                                           place->buffer->size));
    }
    return largest;
}

/* Whether the step's windows move along that axis of its output. */
static bool slides_along(const Step *step, int axis)
{
    const Node *anchor = step->anchor;
    if (!anchor || (anchor->op != OP_DOT && anchor->op != OP_WINDOW))
        return step->kind == STEP_BORDER;
    return spatial_axis(step->anchor, axis) >= 0;
}

/* For the cache, bands of an image take whole tiles of rows, which the quickest kernels work on. */
static int64_t band_height(Step *step, int axis, Granularity granularity, int64_t most_bands)
{
    Shape shape = step->output.shape;
    int64_t rows = shape.dims[axis];
    int64_t pixels = shape_product(shape, axis + 1, shape.rank - 1);
    int64_t unit = granularity.band_bytes && slides_along(step, axis) ? ROWS_OF_A_TILE : 1;
    int64_t least = max64(divide_up(granularity.least_pixels, pixels), divide_up(rows, most_bands));
    least = max64(least, granularity.band_bytes / max64(largest_place_bytes(step) / rows, 1));
    least = min64(round_up(least, unit), rows);
    int64_t best = least;
    for (int64_t height = least + unit; height <= min64(least + min64(least / 2, MOST_BANDS), rows);
         height += unit)
        if (round_up(rows, height) < round_up(rows, best))
            best = height;
    return best;
}

static void keep_rows(Place *place, int axis, int64_t count, int64_t stride)
{
    place->row_stride = place->view.strides[axis] * stride;
    place->shape.dims[axis] = count;
}

static void keep_formula_rows(Formula *formula, int axis, int64_t count)
{
    for (int i = 0; i < formula->leaves.count; i++)
        if (!formula->leaves.items[i].is_table)
            keep_rows(&formula->leaves.items[i].place, axis, count, 1);
}

static Node *replacement(Node *node, NodeList old, NodeList fresh)
{
    for (int i = 0; i < fresh.count; i++)
        if (old.items[i] == node)
            return fresh.items[i];
    return node;
}

/* Gives the band an anchor and maps of its own shape. */
static void resize_nodes(Job *job, Step *band, int axis, int64_t height)
{
    NodeList old = {0};
    NodeList fresh = {0};
    if (band->anchor)
        PUSH(job, old, band->anchor);
    for (int i = 0; i < band->epilogue.nodes.count; i++)
        PUSH(job, old, band->epilogue.nodes.items[i]);
    for (int i = 0; i < old.count; i++) {
        int missing_axes = band->output.shape.rank - old.items[i]->type.shape.rank;
        Node *node = node_with_dim(job, old.items[i], axis - missing_axes, height);
        for (int k = 0; k < node->input_count; k++)
            node->inputs[k] = replacement(node->inputs[k], old, fresh);
        PUSH(job, fresh, node);
    }
    int count = band->epilogue.nodes.count;
    if (count)
        band->epilogue.nodes = (NodeList){fresh.items + fresh.count - count, count, count};
    band->anchor = replacement(band->anchor, old, fresh);
    band->epilogue.result = replacement(band->epilogue.result, old, fresh);
}

static bool keep_operand_rows(Job *job, Step *band, int axis, int64_t height)
{
    Node *anchor = band->anchor;
    int64_t count = height;
    keep_formula_rows(&band->prologue, axis, height);
    if (band->kind == STEP_REDUCE && anchor->reduce.axes >> axis & 1)
        return false;
    if (band->kind != STEP_REDUCE) {
        int spatial = spatial_axis(anchor, axis);
        Slide slide = spatial >= 0 ? geometry_of(anchor)->axes[spatial] : (Slide){1, 1, 1, 0, 0};
        count = (height - 1) * slide.stride + (slide.size - 1) * slide.dilation + 1;
        keep_rows(&band->inputs.items[0], axis, count, slide.stride);
    }
    anchor->inputs[0] = node_with_dim(job, anchor->inputs[0], axis, count);
    if (anchor->op != OP_DOT || axis >= anchor->dot.batch_rank)
        return true;
    if (anchor->inputs[1]->is_constant)
        return false;
    keep_rows(&band->inputs.items[1], axis, height, 1);
    anchor->inputs[1] = node_with_dim(job, anchor->inputs[1], axis, height);
    return true;
}

static Step *first_band(Job *job, const Step *step, int axis, int64_t height)
{
    Step *band = copy_step(job, step);
    for (int i = 0; i < step_place_count(band); i++) {
        Place *place = step_place(band, i);
        place->slab_stride = place->row_stride; /* if the step is a band already */
        place->row_stride = 0;
    }
    keep_rows(&band->output, axis, height, 1);
    keep_formula_rows(&band->epilogue, axis, height);
    resize_nodes(job, band, axis, height);
    return !band->anchor || keep_operand_rows(job, band, axis, height) ? band : NULL;
}

/* A band that is one matrix of a batch, and still too large for the cache, is cut along its next axis. */
static BandedKernel *cut_slabs(Job *job, const BandedKernel *coarse, int slab_axis, Granularity granularity)
{
    Step *slab = coarse->step;
    int axis = first_long_axis(slab->output.shape);
    if (!granularity.band_bytes || coarse->height > 1 ||
        largest_place_bytes(slab) < 2 * granularity.band_bytes || axis >= slab->output.shape.rank - 1 ||
        slides_along(slab, slab_axis))
        return NULL;
    int64_t height = band_height(slab, axis, granularity, MOST_BANDS_IN_SLABS / coarse->rows);
    Step *band = first_band(job, slab, axis, height);
    return band ? add_footprints(job, (BandedKernel){.step = band,
                                                     .step_index = coarse->step_index,
                                                     .rows = slab->output.shape.dims[axis],
                                                     .height = height,
                                                     .slabs = coarse->rows})
                : NULL;
}

/* Winograd's tiles must fall where they would without bands, or --threads would change the rounding. With few
 * registers, its products also lose more on a band's few tiles than the cache gives back. */
static bool spoils_winograd(const Machine *machine, const Step *step, int axis)
{
    return step_is_plain_3x3(step) && slides_along(step, axis) &&
           (step->output.shape.dims[axis] % ROWS_OF_A_TILE || machine->registers < 32);
}

static BandedKernel *cut_kernel(Job *job, Step *step, int step_index, int axis, Granularity granularity)
{
    int64_t height = band_height(step, axis, granularity, MOST_BANDS);
    Step *band = first_band(job, step, axis, height);
    BandedKernel *banded =
        band ? new_banded_kernel(job, band, step_index, step->output.shape.dims[axis], height) : NULL;
    BandedKernel *finer = banded ? cut_slabs(job, banded, axis, granularity) : NULL;
    return finer ? finer : banded;
}

/* The rows above the tensor, the sides of those that hold it, and the rows below. */
static BandedKernelList cut_border(Job *job, const Step *step, int step_index, int axis,
                                   Granularity granularity)
{
    const Pad *pad = &step->anchor->pad;
    Shape inside = step->anchor->inputs[0]->type.shape;
    int64_t counts[] = {pad->before[axis], inside.dims[axis], pad->after[axis]};
    int64_t corner[MAX_RANK] = {0};
    BandedKernelList kernels = {0};
    for (int part = 0; part < 3; corner[axis] += counts[part++]) {
        Shape shape = step->output.shape;
        shape.dims[axis] = counts[part];
        if (!counts[part] || (part == 1 && shape_equal(shape, inside)))
            continue;
        Step *band = copy_step(job, step);
        band->output = part_of_place(step->output, shape, corner);
        int64_t height = band_height(band, axis, granularity, MOST_BANDS);
        keep_rows(&band->output, axis, height, 1);
        band->anchor = node_with_dim(job, step->anchor, axis, height);
        band->anchor->inputs[0] = node_with_dim(job, step->anchor->inputs[0], axis, part == 1 ? height : 0);
        band->anchor->pad.before[axis] = part == 1 ? 0 : height;
        band->anchor->pad.after[axis] = 0;
        BandedKernel *banded = new_banded_kernel(job, band, step_index, counts[part], height);
        if (!banded)
            return (BandedKernelList){0};
        PUSH(job, kernels, banded);
    }
    return kernels;
}

BandedKernelList cut_into_bands(const Entry *entry, int step_index, Granularity granularity)
{
    Job *job = entry->graph->job;
    Step *step = entry->steps.items[step_index];
    int axis = first_long_axis(step->output.shape);
    BandedKernelList kernels = {0};
    if (!step_kind_info[step->kind].has_rows || step->is_update || step->siblings.count ||
        step_is_open(step) || axis >= step->output.shape.rank - 1)
        return kernels;
    if (granularity.band_bytes && spoils_winograd(entry->machine, step, axis))
        return kernels;
    if (step->kind == STEP_BORDER)
        return cut_border(job, step, step_index, axis, granularity);
    BandedKernel *banded = cut_kernel(job, step, step_index, axis, granularity);
    if (banded)
        PUSH(job, kernels, banded);
    return kernels;
}
