/* The code of one register tile of a dot. */
#include "emit/kernels/dot.h"
#include "emit/kernels/long_sums.h"
#include "emit/values.h"
#include "support/numbers.h"

#include <inttypes.h>

enum { MOST_UNROLLED_PRODUCTS = 48, MOST_PAIRED_PIXELS = 3 };

/* One tile while it is written. */
typedef struct TileCode {
    int vectors, splits;
    int64_t channels;
    SlotList slots;              /* by pixel, then vector */
    const char *input, *weights; /* the indices of the open loops over the depth */
    const char *scales[8], *zeros[8];
    const char **inputs;                /* the latest load, by pixel */
    int64_t load_stride, vector_stride; /* in the weights */
    bool skips_gaps;
    LongSums long_sums;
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
    value = from_stored(job, element, value);
    return multiplies_by_scalar(d->kernel->machine, &d->products)
               ? format(job, "tn_f32_to_bits(%s)", value)
               : splat(job, element, value, d->products.lanes);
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

/* With the weights loaded late, a lone pixel needs one register for them. The input of two steps is one load.
 */
static void write_lean_step(const DotKernel *d, const TileCode *code, int64_t step)
{
    Job *job = d->nest->job;
    const char *weights[8] = {0};
    int pixels = code->slots.count / code->vectors;
    int64_t stride = d->depth[d->run_axis].input_stride;
    bool by_scalar = multiplies_by_scalar(d->kernel->machine, &d->products);
    int together = by_scalar && stride == 1 && pixels <= MOST_PAIRED_PIXELS ? 2 : 1;
    MultiplyAdds adds = {.kernel = d->kernel, .products = &d->products, .skips_gaps = code->skips_gaps};
    for (int i = 0; i < code->slots.count; i++) {
        const Slot *slot = &code->slots.items[i];
        const char **x = &code->inputs[(ptrdiff_t)(i / code->vectors) * together];
        int64_t offset = shift_offset(d->nest, d->input, &slot->shift) + step * stride;
        for (int k = 0;
             k < min64(together, d->steps - step) && i % code->vectors == 0 && step % together == 0; k++)
            x[k] = kernel_let(d->kernel, by_scalar ? "int32_t" : sum_type(&d->products), "x",
                              input_value(d, "x", add_term(job, code->input, NULL, offset + k)));
        if (i < code->vectors)
            weights[i] = kernel_let(d->kernel, sum_type(&d->products), "w", weight_value(d, code, step, i));
        write_multiply_add(&adds, (MultiplyAdd){slot->value, x[step % together], weights[i % code->vectors],
                                                by_scalar ? NO_LANES : EVERY_LANE});
        if (i % code->vectors == code->vectors - 1 && code->vectors > 1)
            finish_multiply_adds(&adds);
    }
    finish_multiply_adds(&adds);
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
    MultiplyAdds adds = {.kernel = d->kernel, .products = &d->products, .skips_gaps = code->skips_gaps};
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
    const Machine *machine = d->kernel->machine;
    void (*write)(const DotKernel *, const TileCode *, int64_t) =
        machine->is_microcontroller ? write_lean_step : write_step;
    int64_t unit = max64(max64(code->splits, d->products.per_load), steps_per_input(d));
    unit = max64(unit, steps_per_trip(machine, code->slots.count));
    int64_t looped = (d->steps * code->slots.count <= MOST_UNROLLED_PRODUCTS && !takes_sizes(d->kernel)) ||
                             d->steps < 2 * unit
                         ? 0
                         : d->steps / unit;
    if (looped) {
        TileCode inner = *code;
        inner.input =
            add_term(job, code->input, "k", unit * d->products.per_lane * d->depth[d->run_axis].input_stride);
        inner.weights = add_term(job, code->weights, "k", unit / d->products.per_load * code->load_stride);
        text_line(&d->kernel->body, "TN_LOOP");
        text_open(&d->kernel->body, "for (tn_index k = 0; k < %s; k++)",
                  kernel_size(d->kernel, "trips", looped));
        if (d->prefetch_step)
            text_line(&d->kernel->body, "tn_prefetch(ahead += %" PRId64 ");", unit * d->prefetch_step);
        for (int64_t step = 0; step < unit; step++)
            write(d, &inner, step);
        if (d->steps > DOT_BLOCK)
            carry_long_sums(&code->long_sums, DOT_BLOCK / unit);
        text_close(&d->kernel->body);
    }
    for (int64_t step = looped * unit; step < d->steps; step++)
        write(d, code, step);
    if (d->steps <= DOT_BLOCK)
        carry_long_sums(&code->long_sums, DOT_BLOCK / d->steps);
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
    StringList sums = {0};
    for (int i = 0; i < code.slots.count * code.splits && has_long_sums(d); i++)
        PUSH(job, sums, split_name(job, code.slots.items[i / code.splits].value, i % code.splits));
    code.long_sums = begin_long_sums(d->kernel, sums, d->products.lanes);
    int64_t inner_taps = d->taps;
    for (int i = 0; i < d->run_axis; i++) {
        const char *tap = format(job, "tap%d", i);
        inner_taps /= d->depth[i].size;
        text_line(body, "TN_LOOP");
        text_open(body, "for (tn_index %s = 0; %s < %" PRId64 "; %s++)", tap, tap, d->depth[i].size, tap);
        code.input = add_stride(d->kernel, code.input, tap, "x_stride", d->depth[i].input_stride);
        code.weights = add_stride(d->kernel, code.weights, tap, "w_stride",
                                  d->known_weights ? inner_taps * d->loads * code.load_stride
                                                   : d->depth[i].weight_stride);
    }
    if (d->factors)
        load_factors(d, &code);
    write_run(d, &code);
    for (int i = 0; i < d->run_axis; i++)
        text_close(body);
    end_long_sums(&code.long_sums);
}

/* The slots' sums, from the bias on. The second time, their variables exist. */
static void write_sums(const DotKernel *d, TileCode code)
{
    Job *job = d->nest->job;
    Text *body = &d->kernel->body;
    const Products *products = &d->products;
    const char *type = sum_type(products);
    for (int i = 0; i < code.slots.count; i++) {
        const Slot *slot = &code.slots.items[i];
        const char *start = i >= code.vectors
                                ? code.slots.items[i % code.vectors].value
                                : first_sum(products, d->nest, d->bias, &slot->shift, slot->count);
        if (code.skips_gaps)
            text_line(body, "%s = (%s)%s;", slot->value, type, start);
        else
            text_line(body, "%s %s = %s;", type, slot->value, start);
        for (int split = 1; split < code.splits; split++)
            text_line(body, "%s %s = {0};", type, split_name(job, slot->value, split));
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
    }
}

/* A gap adds nothing to a sum unless its input is not finite, and then it gives NaN. So only a tile with a
 * NaN is summed again, in the same order but without the gaps. */
static void mend_gaps(const DotKernel *d, TileCode code)
{
    Text all = {.job = d->nest->job};
    for (int i = 0; i < code.slots.count; i++)
        text_print(&all, "%s%s", i ? " + " : "", code.slots.items[i].value);
    text_open(&d->kernel->body, "if (tn_may_hold_nan(%s))", text_string(&all));
    code.skips_gaps = true;
    write_sums(d, code);
    text_close(&d->kernel->body);
}

void write_dot_tile(const DotKernel *d, int64_t channels)
{
    Job *job = d->nest->job;
    const Products *products = &d->products;
    int lanes = products->lanes;
    int pixels = d->tile.rows * d->tile.columns;
    TileCode code = {
        .vectors = (int)divide_up(channels, lanes), .channels = channels, .input = "", .weights = ""};
    code.inputs = NEW_ARRAY(job, const char *, 2 * (int64_t)pixels);
    code.splits = depth_splits(d->kernel->machine, products, pixels * code.vectors, d->steps);
    if (is_float(products->sum) && whole_step(d->kernel)->sums_in_order)
        code.splits = 1;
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
        PUSH(job, code.slots, slot);
    }
    write_sums(d, code);
    if (d->has_gaps)
        mend_gaps(d, code);
    for (int i = 0; i < code.slots.count; i++)
        code.slots.items[i].value = finished_sum(products, code.slots.items[i].value);
    finish_slots(d->after, code.slots);
}
