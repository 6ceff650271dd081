/* Convolutions and matrix products. A tile of sums, some pixels by some vectors of output channels, stays in
 * registers while the depth goes by: each step repeats a pixel's input across a vector, and multiplies. */
#include "emit/formula.h"
#include "emit/kernels/scaled_weights.h"
#include "emit/kernels/tile.h"
#include "emit/values.h"
#include "ir/interpret.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <math.h>

enum {
    MOST_UNROLLED_PRODUCTS = 48,
    MOST_JOINED_PIXELS = 16,
    LEAST_REUSE_OF_FLOATS = 32,
    LEAST_PREFETCHED_BYTES = 128 << 10,
    CACHE_LINE = 64
};

typedef struct DepthAxis {
    int64_t size, input_stride, weight_stride;
} DepthAxis;

typedef struct DotKernel {
    Kernel *kernel;
    Nest *nest; /* batches and groups, then pixels, rows and columns last among them, then channels */
    BoundFormula *after;
    Access *input, *weights, *bias;
    const Tensor *known_weights;
    Products products;
    Tile tile;
    int first_pixel_axis, channel_axis;
    DepthAxis depth[MAX_SPATIAL_RANK + 1]; /* taps, then one run */
    int run_axis;
    int64_t taps, steps, loads; /* the last two along one run */

    /* Each channel stands for one of `true_outputs` of one of several pixels, whose runs are `pixel_stride`
     * apart. */
    int64_t true_outputs, true_run, pixel_stride;

    Access *factors;       /* the scales and zeros of weights that are stored as codes; else NULL */
    int64_t factor_stride; /* from one tap's to the next */
    int64_t prefetch_step; /* bytes of the next block's weights to ask for at each step of the depth */
} DotKernel;

static void find_depth_axes(DotKernel *d, Place weights)
{
    const Dot *dot = &d->kernel->step->anchor->dot;
    Place input = d->input->place;
    int count = 0;
    d->taps = 1;
    for (int i = 0; i <= dot->geometry.rank; i++) {
        int back = dot->geometry.rank + 1 - i;
        int64_t dilation = i < dot->geometry.rank ? dot->geometry.axes[i].dilation : 1;
        DepthAxis axis = {weights.shape.dims[weights.shape.rank - back],
                          input.view.strides[input.shape.rank - back] * dilation,
                          weights.view.strides[weights.shape.rank - back]};
        if (axis.size == 1 && back == 1 && d->products.per_lane > 1)
            axis.input_stride = axis.weight_stride = 1; /* a run of codes, however short */
        else if (axis.size == 1 && (back > 1 || count))
            continue;
        d->depth[count++] = axis;
    }
    for (int i = count - 1; i > 0; i--) {
        DepthAxis *outer = &d->depth[i - 1];
        DepthAxis inner = d->depth[i];
        if (i == count - 1 && outer->input_stride == inner.input_stride * inner.size &&
            outer->weight_stride == inner.weight_stride * inner.size) {
            *outer = (DepthAxis){outer->size * inner.size, inner.input_stride, inner.weight_stride};
            count--;
        } else {
            d->taps *= outer->size;
        }
    }
    d->run_axis = count - 1;
    d->true_run = d->depth[d->run_axis].size;
}

/* With few outputs, neighbouring pixels share a vector: the run grows to cover them all, and each has zero
 * weights for the others' inputs. Rows of a float matrix are left apart, lest one's NaN reach another. */
static void join_pixels(DotKernel *d)
{
    Nest *nest = d->nest;
    const Products *products = &d->products;
    DepthAxis *run = &d->depth[d->run_axis];
    int columns = d->channel_axis - 1;
    int64_t stride = d->input->strides[columns];
    if (!d->known_weights || d->factors || products->lanes == 1 || products->step > 1 ||
        d->first_pixel_axis || run->input_stride != 1 || stride <= 0 || stride > run->size ||
        (is_float(products->sum) && !d->kernel->step->anchor->dot.geometry.rank) ||
        (stride % products->per_lane && run->size % products->per_lane == 0))
        return;
    Access input = *d->input;
    Access weights = *d->weights;
    d->input->strides[columns] = d->weights->strides[d->channel_axis] = 0;
    int64_t best = 1;
    double least = INFINITY;
    for (int64_t factor = 1; factor <= MOST_JOINED_PIXELS && nest_can_widen(nest); factor++) {
        int64_t steps = d->taps * divide_up(run->size + (factor - 1) * stride, products->per_lane);
        double cost = (double)divide_up(factor * d->true_outputs, products->lanes) / (double)factor *
                      (double)(steps + 3 + d->after->formula->nodes.count);
        if (nest->shape.dims[columns] % factor == 0 && cost < 0.92 * least) {
            least = cost;
            best = factor;
        }
    }
    nest_widen_by(nest, best);
    *d->input = input;
    *d->weights = weights;
    d->input->strides[columns] *= best;
    d->pixel_stride = stride;
    run->size += (best - 1) * stride;
}

/* A block of weights that share a scale becomes a tap. */
static void take_factors(DotKernel *d, const ScaledWeights *scaled)
{
    DepthAxis run = d->depth[0];
    d->factors = nest_access(d->nest, "factors", constant_place(d->nest->job, scaled->factors), false);
    for (int axis = 0; axis < MAX_RANK; axis++)
        d->factors->strides[axis] = d->weights->strides[axis] / (d->taps * d->true_run);
    if (scaled->block == d->taps * d->true_run)
        return;
    d->taps = run.size / scaled->block;
    d->true_run = scaled->block;
    d->depth[0] = (DepthAxis){d->taps, run.input_stride * scaled->block, scaled->block};
    d->depth[++d->run_axis] = (DepthAxis){scaled->block, run.input_stride, 1};
    d->factor_stride = 2 * shape_channels(scaled->factors->type.shape);
}

static void arrange_axes(DotKernel *d, Place weights)
{
    Nest *nest = d->nest;
    const Dot *dot = &d->kernel->step->anchor->dot;
    int last = nest->shape.rank - 1;
    int64_t channel_stride = d->input->strides[last];
    d->input->strides[last] = 0;
    for (int axis = dot->batch_rank; axis < MAX_RANK; axis++)
        d->weights->strides[axis] = axis == last ? weights.view.strides[dot->batch_rank] : 0;
    last = nest_merge(nest, 0, last);
    if (dot->groups > 1) {
        nest_split_axis(nest, last, nest->shape.dims[last] / dot->groups);
        d->input->strides[last++] = channel_stride * shape_channels(weights.shape);
    }
    for (int axis = 0; axis < last; axis++)
        if (d->weights->strides[axis])
            nest_move_axis(nest, axis, d->first_pixel_axis++);
    for (; last - d->first_pixel_axis < 2; last++)
        nest_insert_axis(nest, d->first_pixel_axis);
    nest->lane_axis = d->channel_axis = last;
}

static void pack_channel(const DotKernel *d, Tensor *packed, int64_t to, int64_t from, int64_t load_stride,
                         int64_t lead)
{
    const Products *products = &d->products;
    int64_t run = d->true_run;
    for (int64_t tap = 0; tap < d->taps; tap++) {
        for (int64_t step = 0; step < d->steps; step++) {
            int64_t at = to + (tap * d->loads + step / products->per_load) * load_stride;
            for (int64_t k = step * products->per_lane - lead; k < (step + 1) * products->per_lane - lead;
                 k++)
                pack_weight(products, packed, at++, (int)(step % products->per_load),
                            k >= 0 && k < run ? tensor_get(d->known_weights, from + tap * run + k)
                                              : (Scalar){0});
        }
    }
}

/* In the order of use: by block of channels, tap, load, vector, lane. */
static void pack_weights(DotKernel *d)
{
    Nest *nest = d->nest;
    int64_t lanes = d->products.lanes;
    int64_t per_lane = d->products.per_lane;
    int64_t outputs = nest->shape.dims[d->channel_axis];
    int64_t padded = round_up(outputs, lanes);
    int64_t block = d->tile.vectors * lanes;
    int64_t per_channel = d->taps * d->loads * per_lane;
    Shape matrices = nest->shape;
    matrices.rank = d->first_pixel_axis;
    Tensor *packed =
        tensor_new(nest->job, d->products.weights, SHAPE(shape_count(matrices), padded, per_channel));
    Shift matrix = {0};
    int64_t start = 0;
    do {
        for (int64_t channel = 0; channel < outputs; channel++) {
            int64_t first = channel - channel % block;
            pack_channel(d, packed, start + first * per_channel + channel % block * per_lane,
                         shift_offset(nest, d->weights, &matrix) +
                             channel % d->true_outputs * d->weights->strides[d->channel_axis],
                         min64(block, padded - first) * per_lane,
                         channel / d->true_outputs * d->pixel_stride);
        }
        start += padded * per_channel;
    } while (shape_next_index(&matrices, matrix.along));
    d->weights->place = constant_place(nest->job, packed);
    for (int axis = 0; axis < matrices.rank; axis++)
        d->weights->strides[axis] = shape_product(matrices, axis + 1, matrices.rank) * padded * per_channel;
    d->weights->strides[d->channel_axis] = per_channel;
}

/* One tile while it is written. */
typedef struct TileCode {
    int vectors, splits;
    int64_t channels;
    SlotList slots;              /* by pixel, then vector */
    const char *input, *weights; /* the indices of the open loops over the depth */
    const char *scales[8], *zeros[8];
    const char **inputs;                /* the latest load, by pixel */
    int64_t load_stride, vector_stride; /* in the weights */
} TileCode;

static const char *split_name(Job *job, const char *sum, int split)
{
    return split ? format(job, "%s_%d", sum, split) : sum;
}

static const char *input_value(const DotKernel *d, const char *pointer, const char *index)
{
    Job *job = d->nest->job;
    Element element = access_element(d->input);
    const char *value = format(job, "%s[%s]", pointer, *index ? index : "0");
    if (d->products.per_lane > 1)
        return format(job, "tn_repeat_bytes(&%s)", value);
    int64_t zero = d->kernel->step->anchor->dot.input_zero;
    if (zero)
        value = format(job, "(%s)%s - (%s)%" PRId64, d->products.sum == I32 ? "uint32_t" : "uint64_t", value,
                       d->products.sum == I32 ? "uint32_t" : "uint64_t", zero);
    return splat(job, element, from_stored(job, element, value), d->products.lanes);
}

static const char *weight_value(const DotKernel *d, const TileCode *code, int64_t step, int vector)
{
    Job *job = d->nest->job;
    const Products *products = &d->products;
    const char *index =
        add_term(job, code->weights, NULL,
                 step / products->per_load * code->load_stride + vector * code->vector_stride);
    int count = code->slots.items[vector].count;
    if (d->factors)
        return format(job, "(%s(%s) - %s) * %s", products->lanes > 1 ? "tn_to_floats" : "(float)",
                      load_weights(products, "w", index, (int)(step % products->per_load)),
                      code->zeros[vector], code->scales[vector]);
    if (d->known_weights || count == products->lanes)
        return load_weights(products, "w", index, (int)(step % products->per_load));
    return format(job, "tn_load_%s(&w[%s], %d)", stored_suffix(job, products->weights), *index ? index : "0",
                  count);
}

/* How many steps one load of input serves, where each takes a lane of it. */
static int64_t steps_per_input(const DotKernel *d)
{
    return multiplies_by_lane(d->kernel->machine, &d->products) && d->depth[d->run_axis].input_stride == 1
               ? d->products.lanes
               : 1;
}

static const char *input_lanes(const DotKernel *d, const char *pointer, const char *index, int64_t step)
{
    Job *job = d->nest->job;
    int64_t count = min64(steps_per_input(d), d->steps - step);
    bool is_codes = d->products.per_lane > 1;
    return format(job, "tn_load_%s(&%s[%s], %" PRId64 ")",
                  is_codes ? "bytes" : stored_suffix(job, access_element(d->input)), pointer,
                  *index ? index : "0", is_codes ? 4 * count : count);
}

static void write_step(const DotKernel *d, const TileCode *code, int64_t step)
{
    Job *job = d->nest->job;
    const char *type = sum_type(&d->products);
    const char *weights[8];
    for (int vector = 0; vector < code->vectors; vector++)
        weights[vector] = kernel_let(d->kernel, type, "w", weight_value(d, code, step, vector));
    int lane = (int)(step % steps_per_input(d));
    /* Left to themselves, compilers keep inputs or their addresses for later steps, and run out of registers.
     */
    const char *pointer = "x";
    const char *index = code->input;
    if (d->products.lanes > 1 && code->slots.count > code->vectors && !lane) {
        pointer = format(job, "at%d", d->kernel->variable_count++);
        text_line(&d->kernel->body, "const %s *%s = &x[%s];", stored_type(access_element(d->input)), pointer,
                  *index ? index : "0");
        text_line(&d->kernel->body, "TN_FORGET(%s);", pointer);
        index = "";
    }
    MultiplyAdds adds = {.kernel = d->kernel, .products = &d->products};
    bool by_lane = multiplies_by_lane(d->kernel->machine, &d->products);
    for (int i = 0; i < code->slots.count; i++) {
        const Slot *slot = &code->slots.items[i];
        const char **x = &code->inputs[i / code->vectors];
        if (i % code->vectors == 0 && !lane) {
            int64_t offset = shift_offset(d->nest, d->input, &slot->shift) +
                             step * d->products.per_lane * d->depth[d->run_axis].input_stride;
            const char *at = add_term(job, index, NULL, offset);
            *x = kernel_let(d->kernel, type, "x",
                            by_lane ? input_lanes(d, pointer, at, step) : input_value(d, pointer, at));
        }
        const char *sum = split_name(job, slot->value, (int)(step % code->splits));
        write_multiply_add(&adds,
                           (MultiplyAdd){sum, *x, weights[i % code->vectors], by_lane ? lane : EVERY_LANE});
    }
    finish_multiply_adds(&adds);
}

static void write_run(const DotKernel *d, const TileCode *code)
{
    Job *job = d->nest->job;
    int64_t unit = max64(max64(code->splits, d->products.per_load), steps_per_input(d));
    int64_t looped =
        d->steps * code->slots.count <= MOST_UNROLLED_PRODUCTS || d->steps < 2 * unit ? 0 : d->steps / unit;
    if (looped) {
        TileCode inner = *code;
        inner.input =
            add_term(job, code->input, "k", unit * d->products.per_lane * d->depth[d->run_axis].input_stride);
        inner.weights = add_term(job, code->weights, "k", unit / d->products.per_load * code->load_stride);
        text_line(&d->kernel->body, "TN_LOOP");
        text_open(&d->kernel->body, "for (tn_index k = 0; k < %" PRId64 "; k++)", looped);
        if (d->prefetch_step)
            text_line(&d->kernel->body, "tn_prefetch(ahead += %" PRId64 ");", unit * d->prefetch_step);
        for (int64_t step = 0; step < unit; step++)
            write_step(d, &inner, step);
        text_close(&d->kernel->body);
    }
    for (int64_t step = looped * unit; step < d->steps; step++)
        write_step(d, code, step);
}

static void load_factors(const DotKernel *d, TileCode *code)
{
    Nest *nest = d->nest;
    int tap_axis = nest->shape.rank; /* a further axis, for as long as the loads take */
    nest_insert_axis(nest, tap_axis);
    nest->indices[tap_axis] = "tap0";
    d->factors->strides[tap_axis] = d->factor_stride;
    for (int i = 0; i < 2 * code->vectors; i++) {
        const Slot *slot = &code->slots.items[i / 2];
        int64_t offset =
            shift_offset(nest, d->factors, &slot->shift) + i % 2 * shape_channels(d->factors->place.shape);
        const char *value = nest_load(nest, d->factors, offset, d->products.lanes, slot->count);
        (i % 2 ? code->zeros : code->scales)[i / 2] =
            kernel_let(d->kernel, sum_type(&d->products), i % 2 ? "zero" : "scale", value);
    }
    nest->indices[--nest->shape.rank] = NULL;
}

static void write_depth(const DotKernel *d, TileCode code)
{
    Job *job = d->nest->job;
    Text *body = &d->kernel->body;
    text_line(body, "const %s *x = %s;", stored_type(access_element(d->input)),
              nest_address(d->nest, d->input, 0));
    text_line(body, "const %s *w = %s;", stored_type(d->products.weights),
              nest_address(d->nest, d->weights, 0));
    int64_t inner_taps = d->taps;
    for (int i = 0; i < d->run_axis; i++) {
        const char *tap = format(job, "tap%d", i);
        inner_taps /= d->depth[i].size;
        text_line(body, "TN_LOOP");
        text_open(body, "for (tn_index %s = 0; %s < %" PRId64 "; %s++)", tap, tap, d->depth[i].size, tap);
        code.input = add_term(job, code.input, tap, d->depth[i].input_stride);
        code.weights =
            add_term(job, code.weights, tap,
                     d->known_weights ? inner_taps * d->loads * code.load_stride : d->depth[i].weight_stride);
    }
    if (d->factors)
        load_factors(d, &code);
    write_run(d, &code);
    for (int i = 0; i < d->run_axis; i++)
        text_close(body);
}

static void write_tile(const DotKernel *d, int64_t channels)
{
    Job *job = d->nest->job;
    Text *body = &d->kernel->body;
    const Products *products = &d->products;
    int lanes = products->lanes;
    int pixels = d->tile.rows * d->tile.columns;
    TileCode code = {
        .vectors = (int)divide_up(channels, lanes), .channels = channels, .input = "", .weights = ""};
    code.inputs = NEW_ARRAY(job, const char *, pixels);
    code.splits = depth_splits(d->kernel->machine, products, pixels * code.vectors, d->steps);
    code.vector_stride =
        d->known_weights ? (int64_t)lanes * products->per_lane : lanes * d->weights->strides[d->channel_axis];
    code.load_stride =
        d->known_weights ? code.vectors * code.vector_stride : d->depth[d->run_axis].weight_stride;
    for (int i = 0; i < pixels * code.vectors; i++) {
        int pixel = i / code.vectors;
        int vector = i % code.vectors;
        Slot slot = {format(job, "sum%d_%d", pixel, vector),
                     .count = (int)min64(channels - (int64_t)vector * lanes, lanes)};
        slot.shift.along[d->channel_axis - 2] = pixel / d->tile.columns;
        slot.shift.along[d->channel_axis - 1] = pixel % d->tile.columns;
        slot.shift.along[d->channel_axis] = (int64_t)vector * lanes;
        const char *start = pixel ? code.slots.items[vector].value
                                  : first_sum(products, d->nest, d->bias, &slot.shift, slot.count);
        text_line(body, "%s %s = %s;", sum_type(products), slot.value, start);
        for (int split = 1; split < code.splits; split++)
            text_line(body, "%s %s = {0};", sum_type(products), split_name(job, slot.value, split));
        PUSH(job, code.slots, slot);
    }
    if (d->steps)
        write_depth(d, code);
    for (int i = 0; i < code.slots.count; i++) {
        const char *sum = code.slots.items[i].value;
        for (int half = code.splits / 2; half; half /= 2)
            for (int split = 0; split < half; split++) {
                const char *to = split_name(job, sum, split);
                text_line(body, is_float(products->sum) ? "%s = %s + %s;" : "%s = tn_add(%s, %s);", to, to,
                          split_name(job, sum, split + half));
            }
        code.slots.items[i].value = finished_sum(products, sum);
    }
    finish_slots(d->after, code.slots);
}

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
    write_tile(d, step);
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
    arrange_axes(&d, weights);
    find_depth_axes(&d, weights);
    d.true_outputs = shape_channels(nest->shape);
    if (keeps_codes)
        take_factors(&d, &scaled);
    join_pixels(&d);
    d.steps = divide_up(d.depth[d.run_axis].size, d.products.per_lane);
    d.loads = divide_up(d.steps, d.products.per_load);
    const int64_t *dims = &nest->shape.dims[d.channel_axis - 2];
    TileProblem problem = {
        dims[0], dims[1], dims[2], d.taps, d.steps, d.input->place.buffer->size, 2 + step->after.nodes.count};
    d.tile = choose_tile(kernel->machine, &d.products, problem);
    if (d.known_weights)
        pack_weights(&d);
    define_formula(d.after, d.products.lanes);
    plan_prefetching(&d);
    write_loops(&d);
    kernel->description = format(kernel->job, "dot, tiles of %d x %d pixels by %d channels", d.tile.rows,
                                 d.tile.columns, d.tile.vectors * d.products.lanes);
}
