/* Float 3x3 convolutions with a quarter or less than half of the multiplies. A chunk of tiles is transformed,
 * goes through one matrix product for each position in the tile, and is transformed back. A tile whose
 * windows would feel each other's values is computed the direct way: see tenon_winograd.h. */
#include "emit/formula.h"
#include "emit/kernels/products.h"
#include "ir/build.h"
#include "ir/interpret.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <math.h>

enum { MOST_POINTS = 6, SMALL_CHUNK = 24, LARGE_CHUNK = 64, LARGE_WEIGHT_BYTES = 600 << 10 };

/* With the inputs that a tile's check lets through, nothing then overflows. */
#define LARGEST_WEIGHT 1e9f

/* As in tenon_winograd.h. The last point is at infinity. */
static const double points[2][MOST_POINTS - 1] = {{0, 1, -1}, {0, 0.625, -0.625, 1.5, -1.5}};

typedef struct Winograd {
    Kernel *kernel;
    Nest *nest; /* images, rows, columns, channels */
    BoundFormula *after;
    Access *input, *bias;
    int size, span; /* of a tile of output, and of input */
    int64_t inputs, outputs;
    int64_t across, down, tiles, chunk;
    Place spectra[2]; /* the chunk's tiles before and after the products, as [position, tile, channel] */
} Winograd;

/* Weights that are often zero or whole are a stencil, as for growing a mask, and its sums must be exact. */
static bool weights_are_suitable(const Tensor *weights)
{
    const float *values = weights->data;
    int64_t count = tensor_count(weights);
    int64_t whole = 0;
    for (int64_t i = 0; i < count; i++) {
        if (!(fabsf(values[i]) <= LARGEST_WEIGHT))
            return false;
        whole += values[i] == floorf(values[i]);
    }
    return 3 * whole < count;
}

static bool is_suitable(const Step *step)
{
    const Node *dot = step->anchor;
    return step_is_plain_3x3(step) && step->multiplier == MULTIPLY_LANES && dot->type.shape.rank == 4 &&
           !dot->dot.batch_rank && !dot->dot.has_gaps && dot->inputs[1]->is_constant &&
           step->inputs.items[0].view.strides[3] == 1 && weights_are_suitable(node_value(dot->inputs[1]));
}

/* In the terms of tile.c's model; size 1 is the direct way. Larger weights take longer to arrive. */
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

int winograd_size(const Kernel *kernel)
{
    const Node *dot = kernel->step->anchor;
    const Node *whole = whole_step(kernel)->anchor;
    if (kernel->emitter->options->favor != FAVOR_SPEED || kernel->machine->registers < 16 ||
        !is_suitable(kernel->step))
        return 0;
    int best = 0;
    double least = 0.85 * estimate_cycles(whole, kernel->machine->lanes, 1);
    for (int size = 2; size <= 4 && size <= min64(dot->type.shape.dims[1], dot->type.shape.dims[2]);
         size += 2) {
        double cycles = estimate_cycles(whole, kernel->machine->lanes, size);
        if (cycles < least) {
            least = cycles;
            best = size;
        }
    }
    return best;
}

static void evaluate_at_points(int span, double rows[MOST_POINTS][3])
{
    const double *at = points[span == MOST_POINTS];
    for (int i = 0; i < span - 1; i++) {
        double divisor = 1;
        for (int other = 0; other < span - 1; other++)
            divisor *= other == i ? 1 : at[i] - at[other];
        for (int power = 0; power < 3; power++)
            rows[i][power] = pow(at[i], power) / divisor;
    }
    rows[span - 1][2] = 1;
}

static const Tensor *transformed_weights(const Winograd *w)
{
    const float *weights = node_value(w->kernel->step->anchor->inputs[1])->data;
    double rows[MOST_POINTS][3] = {{0}};
    evaluate_at_points(w->span, rows);
    Tensor *result =
        tensor_new(w->kernel->job, F32, SHAPE((int64_t)w->span * w->span, w->outputs, w->inputs));
    float *next = result->data;
    for (int position = 0; position < w->span * w->span; position++) {
        double factors[9];
        for (int tap = 0; tap < 9; tap++)
            factors[tap] = rows[position / w->span][tap / 3] * rows[position % w->span][tap % 3];
        for (int64_t output = 0; output < w->outputs; output++) {
            for (int64_t input = 0; input < w->inputs; input++) {
                double sum = 0;
                for (int tap = 0; tap < 9; tap++)
                    sum += factors[tap] * weights[(output * 9 + tap) * w->inputs + input];
                *next++ = (float)sum;
            }
        }
    }
    return result;
}

/* For tn_winograd_direct(): by vector of outputs, tap, input, lane. */
static const Tensor *direct_weights(const Winograd *w)
{
    const float *weights = node_value(w->kernel->step->anchor->inputs[1])->data;
    int64_t lanes = w->kernel->machine->lanes;
    int64_t terms = 9 * w->inputs;
    Tensor *result = tensor_new(w->kernel->job, F32, SHAPE(divide_up(w->outputs, lanes), terms, lanes));
    float *packed = result->data;
    for (int64_t output = 0; output < w->outputs; output++)
        for (int64_t term = 0; term < terms; term++)
            packed[(output / lanes * terms + term) * lanes + output % lanes] = weights[output * terms + term];
    return result;
}

/* For tn_winograd_suits(): each input channel's share of the squares of the weights. */
static const Tensor *channel_shares(const Winograd *w)
{
    const float *weights = node_value(w->kernel->step->anchor->inputs[1])->data;
    double *squares = NEW_ARRAY(w->kernel->job, double, w->inputs);
    double total = 0;
    for (int64_t i = 0; i < 9 * w->inputs * w->outputs; i++) {
        squares[i % w->inputs] += (double)weights[i] * weights[i];
        total += (double)weights[i] * weights[i];
    }
    Tensor *result = tensor_new(w->kernel->job, F32, SHAPE(round_up(w->inputs, w->kernel->machine->lanes)));
    for (int64_t input = 0; input < w->inputs; input++)
        ((float *)result->data)[input] = (float)(squares[input] / total);
    return result;
}

/* A tile's values lie together. The extra vector keeps tiles out of each other's cache sets. */
static Place new_spectrum(const Winograd *w, int64_t channels)
{
    Kernel *kernel = w->kernel;
    int64_t positions = (int64_t)w->span * w->span;
    int64_t padded = round_up(channels, kernel->machine->lanes);
    int64_t per_tile = positions * padded + kernel->machine->lanes;
    Place place =
        plan_scratch(kernel->emitter->plan, kernel->step_index, F32, kernel->parts * w->chunk * per_tile);
    place.shape = SHAPE(positions, w->chunk, channels);
    place.view = (View){.strides = {padded, per_tile, 1}};
    return place;
}

static const Kernel *define_products(const Winograd *w)
{
    Job *job = w->kernel->job;
    Graph *graph = graph_new(job, "products");
    Node *x = graph_add_input(graph, "tiles", (Type){.element = F32, .shape = w->spectra[0].shape});
    Node *dot = build_dot(graph, x, build_const(graph, transformed_weights(w)), NULL,
                          (Dot){.groups = 1, .batch_rank = 1}, F32);
    Step *step = NEW(job, Step);
    *step = (Step){.kind = STEP_DOT,
                   .layer = w->kernel->step->layer,
                   .anchor = dot,
                   .multiplier = MULTIPLY_LANES,
                   .after.result = dot,
                   .output = w->spectra[1]};
    for (int i = 0; i < 3; i++)
        PUSH(job, step->inputs, i ? (Place){0} : w->spectra[0]);
    return emit_part_of_kernel(w->kernel, step);
}

static void open_tiles(Winograd *w)
{
    Text *body = &w->kernel->body;
    Nest *nest = w->nest;
    const char *end = w->tiles % w->chunk ? format(nest->job, " && first + tile < %" PRId64, w->tiles) : "";
    text_open(body, "for (tn_index tile = 0; tile < %" PRId64 "%s; tile++)", w->chunk, end);
    static const char *const names[] = {"image", "y", "x"};
    int64_t counts[] = {nest->shape.dims[0], w->down, w->across};
    for (int axis = 0; axis < 3; axis++) {
        int64_t last = nest->shape.dims[axis] - w->size;
        if (counts[axis] == 1)
            continue;
        int64_t inner = axis == 0 ? w->down * w->across : axis == 1 ? w->across : 1;
        const char *place =
            format(nest->job, "(first + tile) / %" PRId64 " %% %" PRId64, inner, counts[axis]);
        if (axis && last % w->size) {
            text_line(body, "const int %s_is_moved = %s == %" PRId64 ";", names[axis], place,
                      counts[axis] - 1);
            place = format(nest->job, "%s_is_moved ? %" PRId64 " : %s", names[axis], last, place);
        }
        text_line(body, "const tn_index %s = %s%s;", names[axis], place,
                  axis ? format(nest->job, " * %d", w->size) : "");
        nest->indices[axis] = names[axis];
    }
}

static const char *spectrum_address(const Winograd *w, int side, int position)
{
    Job *job = w->nest->job;
    const int64_t *strides = w->spectra[side].view.strides;
    const char *index = add_term(job, "", "tile", strides[1]);
    index = add_term(job, index, w->nest->indices[3], w->nest->indices[3] != NULL);
    return format(job, "&%s[%s]", side ? "products" : "tiles",
                  add_term(job, index, NULL, position * strides[0] + w->nest->origins[3]));
}

/* Transforms one row or column of the variables v0, v1, ... */
static void transform_line(const Winograd *w, const char *direction, int first, int step)
{
    Text arguments = {.job = w->nest->job};
    for (int i = 0; i < w->span; i++)
        text_print(&arguments, "%s&v%d", i ? ", " : "", first + i * step);
    text_line(&w->kernel->body, "tn_winograd%d_%s(%s);", w->size, direction, text_string(&arguments));
}

static void transform_input(const Winograd *w, int count)
{
    Text *body = &w->kernel->body;
    for (int row = 0; row < w->span; row++) {
        for (int column = 0; column < w->span; column++)
            text_line(body, "tn_floats v%d = %s;", row * w->span + column,
                      nest_load(w->nest, w->input, row * w->input->strides[1] + column * w->input->strides[2],
                                w->kernel->machine->lanes, count));
        transform_line(w, "input", row * w->span, 1);
    }
    for (int column = 0; column < w->span; column++) {
        transform_line(w, "input", column, w->span);
        for (int at = column; at < w->span * w->span; at += w->span)
            text_line(body, "tn_store_f32(%s, v%d, TN_LANES);", spectrum_address(w, 0, at), at);
    }
}

/* A last tile that was moved back leaves its neighbour's results alone: its own would round differently. */
static void finish_tile(const Winograd *w, int count)
{
    static const char *const conditions[] = {NULL, "!y_is_moved", "!x_is_moved",
                                             "!y_is_moved && !x_is_moved"};
    Nest *nest = w->nest;
    const char *bias = NULL;
    if (w->bias)
        bias = kernel_let(w->kernel, "tn_floats", "start",
                          nest_load(nest, w->bias, 0, w->kernel->machine->lanes, count));
    SlotList groups[4] = {{0}};
    for (int row = 0; row < w->size; row++) {
        for (int column = 0; column < w->size; column++) {
            Slot slot = {
                format(nest->job, "v%d%s%s", row * w->span + column, bias ? " + " : "", bias ? bias : ""),
                {{0, row, column}},
                count};
            int group = (row < w->down * w->size - nest->shape.dims[1]) +
                        2 * (column < w->across * w->size - nest->shape.dims[2]);
            PUSH(nest->job, groups[group], slot);
        }
    }
    for (int group = 0; group < 4; group++) {
        if (group && groups[group].count)
            text_open(&w->kernel->body, "if (%s)", conditions[group]);
        finish_slots(w->after, groups[group]);
        if (group && groups[group].count)
            text_close(&w->kernel->body);
    }
}

/* The results of a tile that went the direct way are where the transform would leave them. */
static void transform_output(const Winograd *w, int count)
{
    Text *body = &w->kernel->body;
    for (int at = 0; at < w->span * w->span; at++)
        text_line(body, "tn_floats v%d;", at);
    text_open(body, "if (__builtin_expect(suits[tile], 1))");
    for (int column = 0; column < w->span; column++) {
        for (int at = column; at < w->span * w->span; at += w->span)
            text_line(body, "v%d = tn_load_f32(%s, %d);", at, spectrum_address(w, 1, at), count);
        transform_line(w, "output", column, w->span);
    }
    for (int row = 0; row < w->size; row++)
        transform_line(w, "output", row * w->span, 1);
    text_close(body);
    text_open(body, "else");
    for (int at = 0; at < w->size * w->span; at++)
        if (at % w->span < w->size)
            text_line(body, "v%d = tn_load_f32(%s, %d);", at, spectrum_address(w, 1, at), count);
    text_close(body);
    finish_tile(w, count);
}

/* The tn_tile where the open loops are. */
static const char *input_tile(const Winograd *w)
{
    return format(w->nest->job, "(tn_tile){%s, %d, %" PRId64 ", %" PRId64 ", %" PRId64 "}",
                  nest_address(w->nest, w->input, 0), w->span, w->input->strides[1], w->input->strides[2],
                  w->inputs);
}

/* Before any output is written, since that may replace the input. */
static void compute_unsuited_tiles(Winograd *w)
{
    Text *body = &w->kernel->body;
    open_tiles(w);
    text_line(body, "if (!suits[tile])");
    text_line(body, "    tn_winograd_direct(%s, direct_weights, %s, %" PRId64 ");", input_tile(w),
              spectrum_address(w, 1, 0), w->spectra[1].view.strides[0]);
    text_close(body);
}

static void transform_tile(Winograd *w, int64_t channels, void (*transform)(const Winograd *, int))
{
    int lanes = w->kernel->machine->lanes;
    int64_t ends[] = {0, channels - channels % lanes, channels};
    for (int part = 0; part < 2; part++) {
        int count = (int)min64(ends[part + 1] - ends[part], lanes);
        if (!count)
            continue;
        nest_open_range(w->nest, 3, ends[part], ends[part + 1], count);
        if (!w->nest->indices[3])
            text_open(&w->kernel->body, "%s", "");
        transform(w, count);
        if (!w->nest->indices[3])
            text_close(&w->kernel->body);
        nest_close(w->nest, 3);
    }
}

static void write_chunks(Winograd *w, const Kernel *products)
{
    Kernel *kernel = w->kernel;
    int64_t chunks = divide_up(w->tiles, w->chunk);
    kernel_takes(kernel, "tiles", w->spectra[0], true);
    kernel_takes(kernel, "products", w->spectra[1], true);
    kernel_takes(kernel, "shares", constant_place(kernel->job, channel_shares(w)), false);
    kernel_takes(kernel, "direct_weights", constant_place(kernel->job, direct_weights(w)), false);
    text_line(&kernel->body, "unsigned char suits[%" PRId64 "] = {0};", w->chunk);
    kernel->is_split = kernel->parts > 1;
    if (kernel->is_split) {
        text_line(&kernel->body, "tiles += part * %" PRId64 ";", w->chunk * w->spectra[0].view.strides[1]);
        text_line(&kernel->body, "products += part * %" PRId64 ";", w->chunk * w->spectra[1].view.strides[1]);
        text_open(&kernel->body,
                  "for (tn_index chunk = tn_share(%" PRId64 ", part, %d); chunk < tn_share(%" PRId64
                  ", part + 1, %d); chunk++)",
                  chunks, kernel->parts, chunks, kernel->parts);
    } else {
        text_open(&kernel->body, "for (tn_index chunk = 0; chunk < %" PRId64 "; chunk++)", chunks);
    }
    text_line(&kernel->body, "const tn_index first = chunk * %" PRId64 ";", w->chunk);
    if (w->tiles == 1)
        text_line(&kernel->body, "(void)first;");
    open_tiles(w);
    transform_tile(w, w->inputs, transform_input);
    text_line(&kernel->body, "suits[tile] = tn_winograd_suits(%s, shares);", input_tile(w));
    text_close(&kernel->body);
    Text arguments = {.job = kernel->job};
    for (int i = 0; i < products->arguments.count; i++) {
        Argument argument = products->arguments.items[i];
        bool is_constant = argument.place.buffer->storage == IN_CONSTANT;
        if (is_constant)
            kernel_takes(kernel, argument.name, argument.place, false);
        text_print(&arguments, "%s%s", i ? ", " : "",
                   is_constant           ? argument.name
                   : argument.is_written ? "products"
                                         : "tiles");
    }
    text_line(&kernel->body, "%s(%s);", products->function, text_string(&arguments));
    compute_unsuited_tiles(w);
    open_tiles(w);
    transform_tile(w, w->outputs, transform_output);
    text_close(&kernel->body);
    text_close(&kernel->body);
}

void emit_winograd(Kernel *kernel, int size)
{
    const Step *step = kernel->step;
    Nest *nest = nest_new(kernel, step->output.shape);
    Winograd w = {.kernel = kernel, .nest = nest, .size = size, .span = size + 2};
    w.input = nest_access(nest, "input", step->inputs.items[0], false);
    w.bias = access_bias(nest);
    w.after = bind_formula(nest, &step->after);
    w.inputs = shape_channels(w.input->place.shape);
    w.outputs = nest->shape.dims[3];
    w.down = divide_up(nest->shape.dims[1], size);
    w.across = divide_up(nest->shape.dims[2], size);
    w.tiles = nest->shape.dims[0] * w.down * w.across;
    bool has_large_weights = 4 * w.inputs * w.outputs * w.span * w.span > LARGE_WEIGHT_BYTES;
    int64_t chunks = divide_up(w.tiles, has_large_weights ? LARGE_CHUNK : SMALL_CHUNK);
    /* Not by the number of threads, which must not change how sums are grouped. */
    w.chunk = divide_up(w.tiles, chunks > 1 ? round_up(chunks, 2) : 1);
    w.spectra[0] = new_spectrum(&w, w.inputs);
    w.spectra[1] = new_spectrum(&w, w.outputs);
    nest->lane_axis = 3;
    define_formula(w.after, kernel->machine->lanes);
    include_runtime(kernel->emitter, "tenon_winograd.h");
    write_chunks(&w, define_products(&w));
    kernel->description =
        format(kernel->job, "Winograd, %" PRId64 " tiles of %d x %d pixels at a time", w.chunk, size, size);
}
