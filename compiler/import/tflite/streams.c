/* TensorFlow Lite Micro's operators that keep samples or frames from one run to the next. */
#include "import/tflite/custom.h"

#include "ir/learned.h"
#include "ops/audio.h"
#include "ops/common.h"
#include "ops/rearrange.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <math.h>

static Variable *history_of(Operation *op, const Node *x, int axis, int64_t length)
{
    Type type = x->type;
    type.shape.dims[axis] = length;
    type.quantization = NULL;
    return custom_state(op, "history", type);
}

/* `earlier` and then x, whose end becomes the history. */
static Node *slide_along(Operation *op, Variable *history, Node *earlier, Node *x)
{
    int axis = x->type.shape.rank - 1;
    Node *window = build_concat(op->graph, (Node *[]){earlier, x}, 2, axis);
    variable_assign(
        op->scope->reader, history,
        build_slice(op->graph, window, axis, x->type.shape.dims[axis], earlier->type.shape.dims[axis], 1));
    return window;
}

/* x, after the `count` samples that came before it. */
static Node *with_history(Operation *op, Node *x, int64_t count)
{
    if (!count)
        return x;
    Variable *history = history_of(op, x, x->type.shape.rank - 1, count);
    return slide_along(op, history, history->value, x);
}

static Node *with(Operation *op, Function function, Node *x, int64_t number)
{
    return build_binary(op->graph, function, x, as_literal(build_integer(op->graph, I32, number)));
}

/* True in the run after the first `wait`, and then in every `period`th. */
static Node *is_due(Operation *op, int64_t wait, int64_t period)
{
    if (!wait && period == 1)
        return as_literal(build_integer(op->graph, BOOL, true));
    Variable *count = custom_state(op, "count", (Type){.element = I32});
    Node *due = with(op, FN_EQUAL, count->value, wait);
    Node *restart = as_literal(build_integer(op->graph, I32, wait - period + 1));
    variable_assign(op->scope->reader, count,
                    build_select(op->graph, due, restart, with(op, FN_ADD, count->value, 1)));
    return due;
}

static Node *lower_delay(Operation *op)
{
    Node *x = custom_input(op, 0, I16);
    Node *window = with_history(op, x, custom_integer(op, "delay_length", 0, MAX_ELEMENTS));
    return build_slice(op->graph, window, -1, 0, shape_channels(x->type.shape), 1);
}

/* Without a prefill, frames start at whole steps from the first sample. */
static Node *lower_framer(Operation *op)
{
    Node *x = custom_input(op, 0, I16);
    int64_t samples = shape_channels(x->type.shape);
    bool prefills = custom_number(op, "prefill", 0) != 0;
    int64_t step = custom_count(op, "frame_step", NAN);
    int64_t size = custom_integer(op, "frame_size", prefills ? step : 1, MAX_ELEMENTS);
    if (samples % step)
        refuse(op->job, "the rows of %s are not whole steps of %" PRId64, type_text(op->job, x->type), step);
    int64_t kept = (prefills ? size : round_up(size, step)) - step;
    Node *frames = op_frames(op->graph, with_history(op, x, kept), -1, size, step);
    operation_set_output(op, 1, is_due(op, prefills ? 0 : divide_up(kept, samples), 1));
    return frames;
}

/* The first frame also stands for those before it. */
static Node *lower_stacker(Operation *op)
{
    Graph *graph = op->graph;
    Node *x = custom_input(op, 0, I16);
    require_rank(op, x, 1);
    int64_t channels = shape_count(x->type.shape);
    custom_integer(op, "num_channels", channels, channels);
    int64_t left = custom_integer(op, "stacker_left_context", 0, MAX_ELEMENTS / 2);
    int64_t right = custom_integer(op, "stacker_right_context", 0, MAX_ELEMENTS / 2);
    operation_set_output(op, 1, is_due(op, right, custom_integer(op, "stacker_step", 1, left + right + 1)));
    if (!left)
        return with_history(op, x, right * channels);
    Variable *history = history_of(op, x, 0, (left + right) * channels);
    Variable *started = custom_state(op, "started", (Type){.element = BOOL});
    Node *earlier =
        build_select(graph, started->value, op_split_axis(graph, history->value, 0, -1, channels), x);
    variable_assign(op->scope->reader, started, as_literal(build_integer(graph, BOOL, true)));
    return slide_along(op, history, op_flatten(graph, earlier), x);
}

/* sums + term, where the term starts `offset` samples along. Integers saturate. */
static Node *add_at(Graph *graph, Node *sums, Node *term, int64_t offset)
{
    Element element = term->type.element;
    int axis = term->type.shape.rank - 1;
    Pad pad = {0};
    pad.before[axis] = offset;
    pad.after[axis] = sums->type.shape.dims[axis] - offset - term->type.shape.dims[axis];
    term = build_pad(graph, term, as_literal(build_integer(graph, element, 0)), pad);
    if (is_float(element))
        return build_binary(graph, FN_ADD, sums, term);
    sums = build_cast(graph, sums, I32);
    sums = build_binary(graph, FN_ADD, sums, build_cast(graph, term, I32));
    return build_cast(graph, build_clamp(graph, sums, INT16_MIN, INT16_MAX), element);
}

/* A sample takes its terms from the oldest frame on. That goes frame by frame or, if it takes fewer turns, by
 * the same step of all frames at once, from their ends back. */
static Node *lower_overlap_add(Operation *op)
{
    Graph *graph = op->graph;
    Node *x = custom_input(op, 0, NO_ELEMENT);
    int axis = x->type.shape.rank - 2;
    if (x->type.element != I16 && x->type.element != F32)
        refuse_types(op);
    if (axis < 0)
        require_rank(op, x, 2);
    int64_t frames = x->type.shape.dims[axis];
    int64_t size = x->type.shape.dims[axis + 1];
    int64_t step = custom_integer(op, "frame_step", 1, size);
    int64_t steps = divide_up(size, step);
    int64_t kept = (steps - 1) * step;
    Variable *history = kept ? history_of(op, op_pick(graph, x, axis, 0), axis, kept) : NULL;
    if (!history)
        return op_merge_axes(graph, x, axis, axis + 2);
    Node *zero = as_literal(build_integer(graph, x->type.element, 0));
    Pad pads[2] = {0};
    pads[0].after[axis] = frames * step;
    pads[1].after[axis + 1] = steps * step - size;
    Node *sums = build_pad(graph, history->value, zero, pads[0]);
    for (int64_t frame = 0; frame < frames && frames <= steps; frame++)
        sums = add_at(graph, sums, op_pick(graph, x, axis, frame), frame * step);
    x = build_pad(graph, x, zero, pads[1]);
    for (int64_t part = steps - 1; part >= 0 && frames > steps; part--) {
        Node *term = op_merge_axes(graph, build_slice(graph, x, -1, part * step, step, 1), axis, axis + 2);
        sums = add_at(graph, sums, term, part * step);
    }
    variable_assign(op->scope->reader, history, build_slice(graph, sums, axis, frames * step, kept, 1));
    return build_slice(graph, sums, axis, 0, frames * step, 1);
}

/* Files from before the option `cycles_max` get their periods from the reference's rule of thumb. */
static int64_t period_of(Operation *op, Shape shape)
{
    Reader *reader = op->scope->reader;
    if (custom_number(op, "cycles_max", 0) > 0)
        return custom_count(op, "cycles_max", NAN);
    int64_t slots = shape.dims[1];
    bool is_fifth = ++reader->strided_buffers == 5;
    if (slots != 5 && slots != 13 && slots != 25 && !(is_fifth && shape.dims[2] == 2 && shape.dims[3] == 96))
        return 2;
    reader->strided_buffers = 0;
    return 1;
}

static Node *lower_circular_buffer(Operation *op)
{
    Graph *graph = op->graph;
    Node *x = custom_input(op, 0, I8);
    Type type = operation_output_type(op, 0);
    require_rank(op, x, 4);
    require_output_codes(op, x, 0);
    if (type.element != I8 || type.shape.rank != 4 || !shape_count(type.shape) || type.shape.dims[0] != 1 ||
        !shape_equal(shape_with_dim(type.shape, 1, 1), x->type.shape))
        refuse(op->job, "%s cannot be one slot of %s, for a batch of 1", type_text(op->job, x->type),
               type_text(op->job, type));
    int64_t period = period_of(op, type.shape);
    if (period > 1 && (!op->scope->names || cut_is_asked(op->scope->reader->options)))
        refuse(op->job,
               "it ends some runs early, so it cannot be in a subgraph, or be cut by --from or --to");
    graph_lengthen_period(graph_model(graph), period);
    int64_t index = flat_integer_at(op->outputs, 0);
    Variable *slots = scope_tensor_variable(op->scope, index);
    Node *kept = build_slice(graph, slots->value, 1, 1, type.shape.dims[1] - 1, 1);
    Node *next = build_concat(graph, (Node *[]){kept, x}, 2, 1);
    next->type.quantization = type.quantization;
    variable_assign(op->scope->reader, slots, next);
    scope_set(op->scope, index, (Value){.variable = slots});
    op->scope->goes_on = period > 1 ? is_due(op, period - 1, period) : NULL;
    return NULL;
}

const Builtin tflite_stream_customs[] = {
    {"CIRCULAR_BUFFER", lower_circular_buffer, 1, FIXED},
    {"SignalDelay", lower_delay, 1, FIXED},
    {"SignalFramer", lower_framer, 1, FIXED},
    {"SignalOverlapAdd", lower_overlap_add, 1, FIXED},
    {"SignalStacker", lower_stacker, 1, FIXED},
    {0},
};
