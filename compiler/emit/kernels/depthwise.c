/* The code of depthwise convolutions and pools. */
#include "emit/kernels/depthwise.h"

#include "emit/expression.h"
#include "emit/kernels/long_sums.h"
#include "emit/values.h"
#include "ir/interpret.h"
#include "plan/fuse.h"
#include "support/numbers.h"

#include <inttypes.h>

static void write_interleaving(const LaneKernel *d)
{
    Job *job = d->nest->job;
    Text *body = &d->kernel->body;
    int group = d->products.per_lane;
    const char *scratch = add_term(job, nest_index(d->nest, d->source, 0), "at", 1);
    const char *input = add_term(job, nest_index(d->nest, d->input, 0), "at", 1);
    text_open(body, "for (tn_index at = 0; at < %" PRId64 "; at += TN_VECTOR_BYTES)", d->span);
    for (int64_t plane = 0; plane < d->planes; plane++) {
        Text rows = {.job = job};
        for (int k = 0; k < group; k++)
            text_print(
                &rows, ", &input[%s]",
                add_term(job, input, NULL, min64(plane * group + k, d->row_count - 1) * d->row_stride));
        text_line(body, "tn_interleave_%s%s(&interleaved[%s]%s);", group == 4 ? "bytes" : "words",
                  d->interleaves_in_halves ? "_in_halves" : "", add_term(job, scratch, NULL, plane * d->span),
                  text_string(&rows));
    }
    text_close(body);
}

static void write_products(const LaneKernel *d, SlotList slots, int vectors, int vector, const char *weights)
{
    Job *job = d->nest->job;
    const Step *step = d->kernel->step;
    const char *type = d->is_pool ? value_type(d->products.sum, d->products.lanes) : sum_type(&d->products);
    int64_t load_size = (int64_t)d->products.lanes * d->products.per_lane;
    Table loaded = {0};
    MultiplyAdds adds = {.kernel = d->kernel, .products = &d->products};
    for (int i = 0; i < d->taps.count; i++) {
        const Tap *tap = &d->taps.items[i];
        const char *weight = NULL;
        if (!d->is_pool) {
            int64_t offset =
                (int64_t)vector * d->products.lanes * d->weights->strides[d->channel_axis] + i * load_size;
            weight = kernel_let(
                d->kernel, type, "w",
                load_weights(&d->products, d->weights->name, add_term(job, weights, NULL, offset), 0));
        }
        for (int column = 0; column < d->columns; column++) {
            const Slot *slot = &slots.items[(tap->row * d->columns + column) * vectors + vector];
            int64_t offset = source_offset(d, tap, column, vector);
            const char *key = format(job, "%" PRId64, offset);
            const char *x = table_get(&loaded, key);
            if (!x) {
                int count = d->source == d->input ? slot->count : d->products.lanes;
                x = nest_load(d->nest, d->source, offset, d->products.lanes, count);
                if (d->products.in_halves && !d->interleaves_in_halves)
                    x = format(job, "tn_in_halves(%s)", x);
                x = kernel_let(d->kernel, type, "x", x);
                table_set(job, &loaded, key, (void *)x);
            }
            if (d->is_pool)
                text_line(&d->kernel->body, "%s = %s;", slot->value,
                          combination(job, step->anchor->window.reduction, d->products.sum, d->products.lanes,
                                      slot->value, x));
            else
                write_multiply_add(&adds, (MultiplyAdd){slot->value, x, weight, EVERY_LANE});
        }
    }
    finish_multiply_adds(&adds);
}

static SlotList declare_sums(const LaneKernel *d, int64_t channels, int vectors)
{
    Job *job = d->nest->job;
    const Products *products = &d->products;
    SlotList slots = {0};
    for (int i = 0; i < d->rows * d->columns * vectors; i++) {
        int64_t channel = (int64_t)(i % vectors) * products->lanes;
        Slot slot = {format(job, "sum%d", d->kernel->variable_count++),
                     .count = (int)min64(channels - channel, products->lanes)};
        slot.shift.along[d->channel_axis - 2] = i / vectors / d->columns;
        slot.shift.along[d->channel_axis - 1] = i / vectors % d->columns;
        slot.shift.along[d->channel_axis] = channel;
        const char *start;
        if (i >= vectors)
            start = slots.items[i % vectors].value;
        else if (d->is_pool)
            start = literal(job, products->sum,
                            reduction_start(d->kernel->step->anchor->window.reduction, products->sum),
                            products->lanes);
        else
            start = first_sum(products, d->nest, d->bias, &slot.shift, slot.count);
        text_line(&d->kernel->body, "%s %s = %s;",
                  d->is_pool ? value_type(products->sum, products->lanes) : sum_type(products), slot.value,
                  start);
        PUSH(job, slots, slot);
    }
    return slots;
}

static LongSums begin_sums(const LaneKernel *d, SlotList slots)
{
    bool adds = !d->is_pool || d->kernel->step->anchor->window.reduction == REDUCE_SUM;
    StringList sums = {0};
    for (int i = 0; i < slots.count && adds && is_long_sum(d->products.sum, taps_from(d, 0), SUM_BLOCK); i++)
        PUSH(d->nest->job, sums, slots.items[i].value);
    return begin_long_sums(d->kernel, sums, d->products.lanes);
}

static void write_channels(const LaneKernel *d, int64_t first, int64_t end, int64_t step)
{
    Nest *nest = d->nest;
    if (first == end)
        return;
    nest_open_range(nest, d->channel_axis, first, end, step);
    int vectors = (int)divide_up(step, d->products.lanes);
    SlotList slots = declare_sums(d, step, vectors);
    LongSums sums = begin_sums(d, slots);

    /* Loops over taps are further axes, along which only the input and the weights move. */
    int rank = nest->shape.rank;
    for (int i = 0; i < d->looped_count; i++) {
        nest_insert_axis(nest, rank + i);
        nest->shape.dims[rank + i] = d->axes[i].size;
        d->source->strides[rank + i] = d->axes[i].stride;
        if (d->weights)
            d->weights->strides[rank + i] = taps_from(d, i + 1) * d->products.lanes;
        nest_open(nest, rank + i, 1);
    }
    LaneKernel here = *d;
    if (has_short_reach(d)) {
        here.input = here.source = nest_pin(nest, d->source);
        here.weights = d->weights ? nest_pin(nest, d->weights) : NULL;
    }
    for (int vector = 0; vector < vectors; vector++)
        write_products(&here, slots, vectors, vector, d->weights ? nest_index(nest, here.weights, 0) : NULL);
    carry_long_sums(&sums, divide_up(SUM_BLOCK, d->taps.count));
    nest_close_axes(nest, rank, nest->shape.rank);
    nest->shape.rank = rank;
    end_long_sums(&sums);

    for (int i = 0; i < slots.count && !d->is_pool; i++)
        slots.items[i].value = finished_sum(&d->products, slots.items[i].value);
    finish_slots(d->after, slots);
    nest_close(nest, d->channel_axis);
}

static void write_lane_kernel(LaneKernel *d, const Geometry *geometry)
{
    Nest *nest = d->nest;
    const Step *step = d->kernel->step;
    bool interleaves = d->products.per_lane > 1;
    d->source = d->input = access_window_input(nest, geometry, step->inputs.items[0]);
    d->bias = d->is_pool ? NULL : access_bias(nest);
    d->after = bind_formula(nest, &step->after);
    arrange_lanes(d, geometry);
    define_formula(d->after, d->products.lanes);

    int rows = d->channel_axis - 2;
    int64_t channels = nest->shape.dims[d->channel_axis];
    int64_t block = (int64_t)d->vectors * d->products.lanes;
    for (int axis = 0; axis <= rows; axis++)
        nest_offer_split(nest, axis, axis == rows ? d->rows : 1);
    if (interleaves && nest->split_axis >= 0)
        text_line(&d->kernel->body, "interleaved += part * %" PRId64 ";", d->planes * d->span);
    nest_open_axes(nest, 0, rows);
    nest_open(nest, rows, d->rows);
    if (interleaves)
        write_interleaving(d);
    nest_open(nest, rows + 1, d->columns);
    write_channels(d, 0, channels - channels % block, block);
    write_channels(d, channels - channels % block, channels, channels % block);
    nest_close_axes(nest, 0, d->channel_axis);
    d->kernel->description = format(nest->job, "%s, tiles of %d x %d pixels by %" PRId64 " channels",
                                    d->is_pool ? "pool" : "depthwise", d->rows, d->columns, block);
}

void emit_depthwise(Kernel *kernel)
{
    LaneKernel d = {.kernel = kernel, .nest = nest_new(kernel, kernel->step->output.shape), .rows = 1};
    d.products = choose_products(kernel, shape_count(d.nest->shape) / shape_channels(d.nest->shape), false);
    write_lane_kernel(&d, &kernel->step->anchor->dot.geometry);
}

void emit_window(Kernel *kernel)
{
    const Node *window = kernel->step->anchor;
    LaneKernel d = {
        .kernel = kernel, .nest = nest_new(kernel, window->type.shape), .rows = 1, .is_pool = true};
    bool fits = node_fits_lanes(window) && formula_fits_lanes(&kernel->step->after);
    d.products = (Products){.job = kernel->job,
                            .lanes = fits ? kernel->machine->lanes : 1,
                            .per_lane = 1,
                            .sum = window->type.element};
    write_lane_kernel(&d, &window->window.geometry);
}
