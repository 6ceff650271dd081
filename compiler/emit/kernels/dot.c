/* The loops of a dot, around its tiles. */
#include "emit/kernels/dot.h"

#include "ir/interpret.h"
#include "support/numbers.h"

#include <inttypes.h>

enum { LEAST_REUSE_OF_FLOATS = 32, LEAST_PREFETCHED_BYTES = 128 << 10, CACHE_LINE = 64 };

static int64_t pixel_step(const DotKernel *d, int axis)
{
    return axis == d->channel_axis - 1 ? d->tile.columns : axis == d->channel_axis - 2 ? d->tile.rows : 1;
}

static void open_pixels(const DotKernel *d)
{
    for (int axis = d->first_pixel_axis; axis < d->channel_axis; axis++)
        nest_open(d->nest, axis, pixel_step(d, axis));
}

static void write_channels(const DotKernel *d, int64_t first, int64_t end, int64_t step)
{
    if (first == end)
        return;
    nest_open_range(d->nest, d->channel_axis, first, end, step);
    if (d->prefetch_step)
        text_line(&d->kernel->body, "ahead = (uintptr_t)%s + %" PRId64 ";",
                  nest_address(d->nest, d->weights, 0),
                  step * d->weights->strides[d->channel_axis] * element_size(d->products.weights));
    if (d->tile.weights_stay)
        open_pixels(d);
    bool needs_scope = first && !d->nest->indices[d->channel_axis];
    if (needs_scope)
        text_open(&d->kernel->body, "%s", "");
    write_dot_tile(d, step);
    if (needs_scope)
        text_close(&d->kernel->body);
    if (d->tile.weights_stay)
        nest_close_axes(d->nest, d->first_pixel_axis, d->channel_axis);
    nest_close(d->nest, d->channel_axis);
}

/* Large weights come from memory. While the tiles work through one block, they fetch the next. */
static void plan_prefetching(DotKernel *d)
{
    int64_t tiles = 1;
    for (int axis = d->first_pixel_axis; axis < d->channel_axis; axis++)
        tiles *= divide_up(d->nest->shape.dims[axis], pixel_step(d, axis));
    int64_t step_bytes = (int64_t)d->tile.vectors * d->products.lanes * d->products.per_lane *
                         element_size(d->products.weights);
    if (!d->known_weights || !d->tile.weights_stay || d->kernel->machine->registers < 16 ||
        d->products.per_load > 1 || d->weights->place.buffer->size < LEAST_PREFETCHED_BYTES ||
        step_bytes > tiles * CACHE_LINE || d->steps < CACHE_LINE)
        return;
    d->prefetch_step = divide_up(step_bytes, tiles);
    text_line(&d->kernel->body, "uintptr_t ahead;");
}

static void write_loops(const DotKernel *d)
{
    Nest *nest = d->nest;
    int64_t outputs = nest->shape.dims[d->channel_axis];
    int64_t block = (int64_t)d->tile.vectors * d->products.lanes;
    bool weights_are_larger = outputs > shape_product(nest->shape, d->first_pixel_axis, d->channel_axis);
    if (weights_are_larger && outputs % block == 0)
        nest_offer_split(nest, d->channel_axis, block);
    for (int axis = 0; axis <= d->channel_axis; axis++)
        nest_offer_split(nest, axis, axis == d->channel_axis ? block : pixel_step(d, axis));
    nest_open_axes(nest, 0, d->first_pixel_axis);
    if (!d->tile.weights_stay)
        open_pixels(d);
    write_channels(d, 0, outputs - outputs % block, block);
    write_channels(d, outputs - outputs % block, outputs, outputs % block);
    nest_close_axes(nest, 0, d->channel_axis);
}

void emit_dot(Kernel *kernel)
{
    const Step *step = kernel->step;
    int winograd = winograd_size(kernel);
    if (winograd) {
        emit_winograd(kernel, winograd);
        return;
    }
    Nest *nest = nest_new(kernel, step->output.shape);
    int64_t reuse = shape_count(nest->shape) / shape_channels(nest->shape);
    DotKernel d = {.kernel = kernel, .nest = nest, .products = choose_products(kernel, reuse, true)};
    ScaledWeights scaled;
    bool keeps_codes = (reuse < LEAST_REUSE_OF_FLOATS || kernel->emitter->options->favor != FAVOR_SPEED ||
                        d.products.lanes <= 4) &&
                       !step->anchor->dot.batch_rank &&
                       find_scaled_weights(kernel->job, step->anchor->inputs[1], &scaled);
    d.known_weights = keeps_codes ? scaled.codes : node_value(step->anchor->inputs[1]);
    if (keeps_codes)
        store_as_codes(&d.products, scaled.codes);
    Place weights = d.known_weights ? constant_place(kernel->job, d.known_weights) : step->inputs.items[1];
    d.input = access_window_input(nest, &step->anchor->dot.geometry, step->inputs.items[0]);
    d.weights = nest_access(nest, "weights", weights, false);
    d.bias = access_bias(nest);
    d.after = bind_formula(nest, &step->after);
    arrange_dot(&d, weights, keeps_codes ? &scaled : NULL);
    const int64_t *dims = &nest->shape.dims[d.channel_axis - 2];
    TileProblem problem = {.height = dims[0],
                           .width = dims[1],
                           .outputs = dims[2],
                           .taps = d.taps,
                           .steps = d.steps,
                           .input_bytes = d.input->place.buffer->size,
                           .finish_cost = 2 + step->after.nodes.count,
                           .weights_straddle =
                               !d.known_weights && d.depth[d.run_axis].weight_stride % d.products.lanes};
    if (takes_sizes(kernel)) /* the distances between a tile's pixels would be in its code */
        problem.height = problem.width = 1;
    d.tile = choose_tile(kernel->machine, &d.products, problem);
    if (d.known_weights)
        pack_dot_weights(&d);
    define_formula(d.after, d.products.lanes);
    plan_prefetching(&d);
    write_loops(&d);
    kernel->description = format(kernel->job, "dot, tiles of %d x %d pixels by %d channels", d.tile.rows,
                                 d.tile.columns, d.tile.vectors * d.products.lanes);
}
