/* The product with the input is one dot for all steps; each trip of the loop has one more for all gates. */
#include "ops/recurrent.h"

#include "ops/activation.h"
#include "ops/common.h"
#include "ops/dynamic.h"
#include "ops/matmul.h"
#include "ops/rearrange.h"

/* Up to these sizes a step waits on latency, not on arithmetic, so both directions share one loop. */
enum { MOST_SHARED_HIDDEN = 16, MOST_SHARED_FEATURES = 64 };

typedef struct CellState {
    Node *hidden, *memory;
} CellState;

int cell_gate_count(Cell cell)
{
    return cell == CELL_LSTM ? 4 : cell == CELL_GRU ? 3 : 1;
}

static int64_t hidden_size(const Recurrence *layer)
{
    return shape_channels(layer->state_weights->type.shape);
}

static Node *add(Graph *graph, Node *a, Node *b)
{
    return a && b ? build_binary(graph, FN_ADD, a, b) : a ? a : b;
}

static Node *multiply(Graph *graph, Node *a, Node *b)
{
    return a && b ? build_binary(graph, FN_MUL, a, b) : NULL;
}

/* `count` gates, from gate `first`, along the axis. */
static Node *gates(Graph *graph, const Recurrence *layer, Node *all, int axis, int first, int count)
{
    return all ? build_slice(graph, all, axis, first * hidden_size(layer), count * hidden_size(layer), 1)
               : NULL;
}

static Node *gate(Graph *graph, const Recurrence *layer, Node *all, int index)
{
    return gates(graph, layer, all, -1, index, 1);
}

static Node *activate(Graph *graph, const Recurrence *layer, int which, Node *x)
{
    GateActivation given = layer->activations[which];
    if (layer->clip > 0 && which < 2)
        x = build_clamp(graph, x, -layer->clip, layer->clip);
    switch (given.function) {
    case GATE_SIGMOID: return build_unary(graph, FN_SIGMOID, x);
    case GATE_TANH: return build_unary(graph, FN_TANH, x);
    case GATE_RELU: return op_relu(graph, x);
    case GATE_AFFINE:
        return build_with_number(graph, FN_ADD, build_with_number(graph, FN_MUL, x, given.alpha), given.beta);
    case GATE_LEAKY_RELU: return op_leaky_relu(graph, x, given.alpha);
    case GATE_THRESHOLDED_RELU: return op_thresholded_relu(graph, x, given.alpha);
    case GATE_SCALED_TANH:
        x = build_unary(graph, FN_TANH, build_with_number(graph, FN_MUL, x, given.beta));
        return build_with_number(graph, FN_MUL, x, given.alpha);
    case GATE_HARD_SIGMOID: return op_hard_sigmoid(graph, x, given.alpha, given.beta);
    case GATE_ELU: return op_elu(graph, x, given.alpha);
    case GATE_SOFTSIGN: return op_softsign(graph, x);
    default: return op_softplus(graph, x);
    }
}

static Node *project(Graph *graph, Node *x, Node *weights, Node *scales, Node *bias)
{
    return scales ? op_dynamic_linear(graph, x, weights, scales, bias) : op_linear(graph, x, weights, bias);
}

static Node *state_product(Graph *graph, const Recurrence *layer, Node *hidden, int first, int count)
{
    return project(graph, hidden, gates(graph, layer, layer->state_weights, 0, first, count),
                   layer->state_scales, gates(graph, layer, layer->state_bias, 0, first, count));
}

static CellState step_gru(Graph *graph, const Recurrence *layer, Node *input, Node *hidden)
{
    Node *product = state_product(graph, layer, hidden, 0, layer->reset_after ? 3 : 2);
    Node *update =
        activate(graph, layer, 0, add(graph, gate(graph, layer, input, 0), gate(graph, layer, product, 0)));
    Node *reset =
        activate(graph, layer, 0, add(graph, gate(graph, layer, input, 1), gate(graph, layer, product, 1)));
    Node *past = layer->reset_after ? multiply(graph, reset, gate(graph, layer, product, 2))
                                    : state_product(graph, layer, multiply(graph, reset, hidden), 2, 1);
    Node *candidate = activate(graph, layer, 1, add(graph, gate(graph, layer, input, 2), past));
    Node *kept = multiply(graph, update, build_binary(graph, FN_SUB, hidden, candidate));
    return (CellState){.hidden = add(graph, candidate, kept)};
}

static Node *lstm_gate(Graph *graph, const Recurrence *layer, Node *sums, int index, Node *memory)
{
    Node *peek = multiply(graph, gate(graph, layer, layer->peepholes, index), memory);
    return activate(graph, layer, 0, add(graph, gate(graph, layer, sums, index), peek));
}

static CellState step_lstm(Graph *graph, const Recurrence *layer, Node *sums, Node *memory)
{
    Node *admit = lstm_gate(graph, layer, sums, 0, memory);
    Node *keep = layer->coupled ? build_binary(graph, FN_SUB, build_real(graph, sums->type.element, 1), admit)
                                : lstm_gate(graph, layer, sums, 2, memory);
    Node *candidate = activate(graph, layer, 1, gate(graph, layer, sums, 3));
    memory = add(graph, multiply(graph, keep, memory), multiply(graph, admit, candidate));
    Node *show = lstm_gate(graph, layer, sums, 1, memory);
    return (CellState){multiply(graph, show, activate(graph, layer, 2, memory)), memory};
}

/* `active` is NULL, or tells which rows of the batch take this step. */
static CellState step(Graph *graph, const Recurrence *layer, Node *input, Node *active, CellState old)
{
    CellState next = {0};
    if (layer->cell == CELL_GRU) {
        next = step_gru(graph, layer, input, old.hidden);
    } else {
        Node *sums =
            add(graph, state_product(graph, layer, old.hidden, 0, cell_gate_count(layer->cell)), input);
        next = old.memory ? step_lstm(graph, layer, sums, old.memory)
                          : (CellState){.hidden = activate(graph, layer, 0, sums)};
    }
    if (!active)
        return next;
    return (CellState){build_select(graph, active, next.hidden, old.hidden),
                       old.memory ? build_select(graph, active, next.memory, old.memory) : NULL};
}

static Node *in_order(Graph *graph, const Recurrence *layer, Node *x)
{
    return x && layer->reverse ? op_reverse(graph, x, 0) : x;
}

static Node *only_step(Graph *graph, Node *x)
{
    return x ? op_drop_axes(graph, x, 1) : NULL;
}

static Recurred run_steps(Graph *graph, const Recurrence *layer, Node *inputs, Node *active, CellState first)
{
    if (inputs->type.shape.dims[0] == 1) {
        CellState last = step(graph, layer, only_step(graph, inputs), only_step(graph, active), first);
        return (Recurred){op_insert_axes(graph, last.hidden, 1), last.hidden, last.memory};
    }
    Node *carried[] = {first.hidden, first.memory};
    int count = first.memory ? 2 : 1;
    Graph *body = build_loop_body(graph, carried, count);
    Node *time = body->inputs.items[0].node;
    CellState old = {body->inputs.items[1].node, first.memory ? body->inputs.items[2].node : NULL};
    Node *input = build_gather(body, inputs, time, 0, 0);
    CellState next = step(body, layer, input, active ? build_gather(body, active, time, 0, 0) : NULL, old);
    graph_add_output(body, "hidden", next.hidden);
    if (next.memory)
        graph_add_output(body, "memory", next.memory);
    graph_add_output(body, "sequence", next.hidden);
    Node *loop = build_loop(graph, body, carried, loop_of_length(axis_length(inputs, 0), count));
    return (Recurred){build_result(graph, loop, count), build_result(graph, loop, 0),
                      first.memory ? build_result(graph, loop, 1) : NULL};
}

static Node *or_zeros(Graph *graph, Node *given, Element element, Shape shape)
{
    return given ? op_expand(graph, given, shape) : op_zeros(graph, element, shape);
}

/* bool [steps, batch, 1] */
static Node *active_steps(Graph *graph, Node *lengths, const Length *steps)
{
    Node *time = op_along_axis(graph, build_open_iota(graph, lengths->type.element, steps), 0, 3);
    return build_binary(graph, FN_LESS, time, op_along_axis(graph, lengths, 1, 3));
}

Recurred op_recurrent(Graph *graph, Node *x, const Recurrence *layer)
{
    Element element = x->type.element;
    Shape state = shape_with_dim(shape_part(graph->job, x->type.shape, 1, 3), 1, hidden_size(layer));
    Node *given[] = {layer->hidden, layer->memory,
                     layer->lengths ? op_insert_axes(graph, layer->lengths, 1U << 1) : NULL};
    for (int i = 0; i < COUNT_OF(given); i++)
        state = given[i] ? common_shape(graph, state, given[i]->type.shape) : state;
    CellState first = {or_zeros(graph, layer->hidden, element, state),
                       layer->cell == CELL_LSTM ? or_zeros(graph, layer->memory, element, state) : NULL};
    Node *active = layer->lengths ? active_steps(graph, layer->lengths, axis_length(x, 0)) : NULL;
    Node *inputs = project(graph, in_order(graph, layer, x), layer->input_weights, layer->input_scales,
                           layer->input_bias);
    Recurred result = run_steps(graph, layer, inputs, in_order(graph, layer, active), first);
    result.sequence = in_order(graph, layer, result.sequence);
    if (active)
        result.sequence = build_select(graph, active, result.sequence, build_real(graph, element, 0));
    return result;
}

static Node *side_by_side(Graph *graph, Node *a, Node *b)
{
    return a ? build_concat(graph, (Node *[]){a, b}, 2, a->type.shape.rank - 1) : NULL;
}

/* Two [gates * H, ...] tensors as one, in which each gate has a's rows and then b's. */
static Node *interleave_gates(Graph *graph, Node *a, Node *b, int64_t gate_count)
{
    if (!a)
        return NULL;
    Shape shape = a->type.shape;
    Shape by_gate = SHAPE(gate_count, shape_count(shape) / gate_count);
    shape.dims[0] *= 2;
    return build_reshape(
        graph, side_by_side(graph, build_reshape(graph, a, by_gate), build_reshape(graph, b, by_gate)),
        shape);
}

static Node *block_diagonal(Graph *graph, Node *a, Node *b, int64_t gate_count)
{
    Node *zeros = op_zeros(graph, a->type.element, a->type.shape);
    return interleave_gates(graph, side_by_side(graph, a, zeros), side_by_side(graph, zeros, b), gate_count);
}

static bool can_share_loop(const Node *x, const Recurrence *a, const Recurrence *b)
{
    bool alike = a->clip == b->clip && !a->input_bias == !b->input_bias && !a->state_bias == !b->state_bias &&
                 !a->hidden == !b->hidden && !a->memory == !b->memory && !a->peepholes == !b->peepholes &&
                 a->reset_after == b->reset_after && a->coupled == b->coupled;
    for (int i = 0; i < COUNT_OF(a->activations); i++)
        alike = alike && a->activations[i].function == b->activations[i].function &&
                a->activations[i].alpha == b->activations[i].alpha &&
                a->activations[i].beta == b->activations[i].beta;
    return alike && !a->input_scales && !a->lengths && !b->lengths && a->input_weights->is_constant &&
           a->state_weights->is_constant && hidden_size(a) <= MOST_SHARED_HIDDEN &&
           shape_channels(x->type.shape) <= MOST_SHARED_FEATURES;
}

/* A forward layer of twice the size, over the input beside its reverse. */
static Recurred share_loop(Graph *graph, Node *x, const Recurrence *a, const Recurrence *b)
{
    int gate_count = cell_gate_count(a->cell);
    Recurrence both = *a;
    both.input_weights = block_diagonal(graph, a->input_weights, b->input_weights, gate_count);
    both.state_weights = block_diagonal(graph, a->state_weights, b->state_weights, gate_count);
    both.input_bias = interleave_gates(graph, a->input_bias, b->input_bias, gate_count);
    both.state_bias = interleave_gates(graph, a->state_bias, b->state_bias, gate_count);
    both.peepholes = interleave_gates(graph, a->peepholes, b->peepholes, 3);
    both.hidden = side_by_side(graph, a->hidden, b->hidden);
    both.memory = side_by_side(graph, a->memory, b->memory);
    Recurred result = op_recurrent(graph, side_by_side(graph, x, op_reverse(graph, x, 0)), &both);
    result.sequence = side_by_side(graph, gate(graph, a, result.sequence, 0),
                                   op_reverse(graph, gate(graph, a, result.sequence, 1), 0));
    return result;
}

Recurred op_bidirectional(Graph *graph, Node *x, const Recurrence *forward, const Recurrence *backward)
{
    if (can_share_loop(x, forward, backward))
        return share_loop(graph, x, forward, backward);
    Recurrence reverse = *backward;
    reverse.reverse = true;
    Recurred a = op_recurrent(graph, x, forward);
    Recurred b = op_recurrent(graph, x, &reverse);
    return (Recurred){side_by_side(graph, a.sequence, b.sequence), side_by_side(graph, a.hidden, b.hidden),
                      side_by_side(graph, a.memory, b.memory)};
}
