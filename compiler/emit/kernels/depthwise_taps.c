/* What a depthwise kernel or a pool will read and in what order, before any of its code is written. */
#include "emit/kernels/depthwise.h"
#include "ir/interpret.h"
#include "support/numbers.h"

#include <math.h>

enum { MOST_LISTED_TAPS = 25, MOST_SUMS = 24 };

int64_t taps_from(const LaneKernel *d, int first_axis)
{
    int64_t count = 1;
    for (int i = first_axis; i < d->axis_count; i++)
        count *= d->axes[i].size;
    return count;
}

static void list_plain_taps(LaneKernel *d)
{
    while (taps_from(d, d->looped_count) > (d->products.lanes > 1 ? MOST_LISTED_TAPS : 9))
        d->looped_count++;
    for (int64_t tap = 0; tap < taps_from(d, d->looped_count); tap++) {
        int64_t offset = 0;
        for (int i = d->looped_count; i < d->axis_count; i++)
            offset += tap / taps_from(d, i + 1) % d->axes[i].size * d->axes[i].stride;
        PUSH(d->nest->job, d->taps, (Tap){offset, 0, {tap, -1, -1, -1}});
    }
}

/* The first axis of taps is interleaved. If it runs along the columns too, one plane serves all its taps. */
static void list_interleaved_taps(LaneKernel *d)
{
    const int64_t *strides = d->input->strides;
    const int64_t *dims = d->nest->shape.dims;
    int64_t group = d->products.per_lane;
    Stride down = d->axis_count ? d->axes[0] : (Stride){1, 1};
    Stride across = d->axis_count > 1 ? d->axes[1] : (Stride){1, 0};
    int columns = d->channel_axis - 1;
    d->span =
        (dims[columns] - 1) * strides[columns] + (across.size - 1) * across.stride + dims[d->channel_axis];
    d->row_stride = down.stride;
    bool is_one_plane = d->axis_count < 2 && d->span > down.stride;
    int64_t row_step = strides[columns - 1] / down.stride;
    if (!is_one_plane && dims[columns - 1] > 1 && row_step > 0 && strides[columns - 1] % down.stride == 0 &&
        divide_up(down.size + row_step, group) == divide_up(down.size, group))
        d->rows = 2;
    d->row_count = down.size + (d->rows - 1) * row_step;
    int64_t groups = divide_up(d->row_count, group);
    d->planes = is_one_plane ? 1 : groups;
    d->span = round_up(d->span + (is_one_plane ? (groups - 1) * group * down.stride : 0),
                       4 * (int64_t)d->products.lanes);
    for (int64_t i = 0; i < groups * across.size * d->rows; i++) {
        int64_t plane = i / d->rows / across.size;
        int64_t column = i / d->rows % across.size;
        Tap tap = {plane * (is_one_plane ? group * down.stride : d->span) + column * across.stride,
                   (int)(i % d->rows),
                   {-1, -1, -1, -1}};
        bool has_weight = false;
        for (int k = 0; k < group; k++) {
            int64_t row = plane * group + k - tap.row * row_step;
            has_weight = has_weight || (row >= 0 && row < down.size);
            tap.weights[k] = row >= 0 && row < down.size ? row * across.size + column : -1;
        }
        if (has_weight)
            PUSH(d->nest->job, d->taps, tap);
    }
    Plan *plan = d->kernel->emitter->plan;
    plan->overread = max64(plan->overread,
                           4 * (int64_t)d->products.lanes + (is_one_plane ? (group - 1) * down.stride : 0));
    d->source = nest_access(
        d->nest, "interleaved",
        plan_scratch(plan, d->kernel->step_index, I32, d->kernel->parts * d->planes * d->span), true);
    for (int axis = 0; axis < MAX_RANK; axis++)
        d->source->strides[axis] = axis >= columns ? strides[axis] : 0;
}

/* A vector that is stored in halves has no lanes to start a load from, except its first. */
static bool loads_whole_vectors(const LaneKernel *d)
{
    int columns = d->channel_axis - 1;
    bool whole = d->nest->shape.dims[columns] == 1 || d->source->strides[columns] % d->products.lanes == 0;
    for (int i = 0; i < d->taps.count; i++)
        whole = whole && d->taps.items[i].offset % d->products.lanes == 0;
    return whole;
}

int64_t source_offset(const LaneKernel *d, const Tap *tap, int64_t column, int64_t vector)
{
    return tap->offset + column * d->source->strides[d->channel_axis - 1] +
           vector * d->products.lanes * d->source->strides[d->channel_axis];
}

static int count_loads(const LaneKernel *d, int columns)
{
    int64_t stride = d->source->strides[d->channel_axis - 1];
    int loads = 0;
    for (int i = 0; i < d->taps.count; i++) {
        int64_t fresh = columns;
        for (int earlier = (int)max64(i - 16, 0); earlier < i && stride > 0; earlier++) {
            int64_t distance = d->taps.items[i].offset - d->taps.items[earlier].offset;
            if (distance >= 0 && distance % stride == 0)
                fresh = min64(fresh, distance / stride);
        }
        loads += (int)fresh;
    }
    return loads;
}

/* In the terms of tile.c's model. */
static double tile_cycles(const LaneKernel *d, int columns, int vectors)
{
    const int64_t *dims = &d->nest->shape.dims[d->channel_axis - 1];
    double trips = (double)taps_from(d, 0) / (double)taps_from(d, d->looped_count);
    int sums = d->rows * columns * vectors;
    double products = trips * d->taps.count * columns * vectors;
    double loads = vectors * (trips * (count_loads(d, columns) + (d->is_pool ? 0 : d->taps.count)) + 3);
    double finish = sums * (1.0 + d->after->formula->nodes.count / 2.0);
    if (element_size(access_element(d->after->output)) == 1)
        finish += 4.0 * (double)divide_up(sums, 4) +
                  (vectors % 4 && vectors * d->products.lanes != dims[1] ? sums : 0);
    double wait = 2 * trips * d->taps.count / d->rows;
    double cycles = fmax(fmax(products / 2, loads / 2), wait) + 0.1 * loads + finish / 3 + 4;
    double blocks = (double)divide_up(dims[1], d->products.lanes) / vectors;
    double rows = (double)shape_product(d->nest->shape, 0, d->channel_axis - 1) / d->rows;
    return rows * (double)divide_up(dims[0], columns) * (blocks + ceil(blocks)) / 2 * cycles +
           products / trips / 2;
}

bool has_short_reach(const LaneKernel *d)
{
    return d->kernel->machine->is_microcontroller && d->products.lanes > 1;
}

static void choose_lane_tile(LaneKernel *d)
{
    const int64_t *dims = &d->nest->shape.dims[d->channel_axis - 1];
    int registers = registers_for(d->kernel->machine, d->products.sum);
    int most_vectors = has_short_reach(d) ? 1 : 4;
    double least = INFINITY;
    for (int vectors = 1; vectors <= min64(divide_up(dims[1], d->products.lanes), most_vectors); vectors++) {
        for (int columns = 1; columns <= dims[0]; columns++) {
            int sums = d->rows * columns * vectors;
            if (columns + vectors > 2 &&
                (takes_sizes(d->kernel) || sums > MOST_SUMS || sums + columns + 4 > registers))
                break;
            double cycles = tile_cycles(d, columns, vectors);
            if (cycles < least) {
                least = cycles;
                d->columns = columns;
                d->vectors = vectors;
            }
        }
    }
}

/* In the order of use: by vector of channels, trip of the loops, listed tap, lane. */
static void pack_lane_weights(LaneKernel *d)
{
    const Tensor *weights = node_value(d->kernel->step->anchor->inputs[1]);
    int64_t lanes = d->products.lanes;
    int64_t per_lane = d->products.per_lane;
    int64_t channels = d->nest->shape.dims[d->channel_axis];
    int64_t listed = taps_from(d, d->looped_count);
    int64_t loads = taps_from(d, 0) / listed * d->taps.count;
    Tensor *packed =
        tensor_new(d->nest->job, d->products.weights, SHAPE(round_up(channels, lanes), loads, per_lane));
    for (int64_t channel = 0; channel < channels; channel++) {
        int64_t first = channel % weights->type.shape.dims[0] * taps_from(d, 0);
        for (int64_t i = 0; i < loads * per_lane; i++) {
            int64_t load = i / per_lane;
            int64_t tap = d->taps.items[load % d->taps.count].weights[i % per_lane];
            if (tap >= 0)
                pack_weight(&d->products, packed,
                            ((channel / lanes * loads + load) * lanes + channel % lanes) * per_lane +
                                i % per_lane,
                            0, tensor_get(weights, first + load / d->taps.count * listed + tap));
        }
    }
    d->weights = nest_access(d->nest, "weights", constant_place(d->nest->job, packed), false);
    for (int axis = 0; axis < MAX_RANK; axis++)
        d->weights->strides[axis] = axis == d->channel_axis ? loads * per_lane : 0;
}

void arrange_lanes(LaneKernel *d, const Geometry *geometry)
{
    Nest *nest = d->nest;
    bool interleaves = d->products.per_lane > 1;
    d->axis_count = find_tap_axes(geometry, d->input->place, d->axes);
    int last = nest->shape.rank - 1;
    if (geometry->rank == 2 && d->input->place.shape.dims[last - 1] == 1)
        nest_move_axis(nest, last - 1, last - 2);
    nest_merge(nest, 0, interleaves ? last - 1 : last); /* what is interleaved stays one row long */
    while (nest->shape.rank < 3)
        nest_insert_axis(nest, 0);
    nest->lane_axis = d->channel_axis = nest->shape.rank - 1;
    if (d->products.lanes > 1)
        nest_widen(nest, d->products.lanes);
    (interleaves ? list_interleaved_taps : list_plain_taps)(d);
    d->interleaves_in_halves = multiplies_in_stages(&d->products) && loads_whole_vectors(d);
    choose_lane_tile(d);
    if (!d->is_pool)
        pack_lane_weights(d);
}
