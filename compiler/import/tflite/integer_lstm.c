/* The LSTM cells for integers. Gates and the cell state have 16 bits, and are held in i32 meanwhile. */
#include "import/tflite/lstm.h"

#include "ops/fixed_point.h"
#include "support/numbers.h"

#include <math.h>

enum { GATE_INTEGER_BITS = 3, GATE_POINT = 15 - GATE_INTEGER_BITS, HIDDEN = GATE_COUNT };

static const Codes words = {I32, ROUND_TWICE, INT16_MIN, INT16_MAX};

static float scale_of(const Lstm *lstm, Type type)
{
    return quantized_affine(lstm->op->job, type.quantization).scale;
}

/* The file gives the encodings of the four gates and of the hidden state as tensors with no data. */
static Affine intermediate(const Lstm *lstm, int index)
{
    Operation *op = lstm->op;
    FlatVector listed = flat_vector(op->table, OPERATOR_INTERMEDIATES, 4);
    if (listed.count != HIDDEN + 1)
        refuse(op->job, "an integer LSTM needs 5 intermediate tensors, not %d; convert it with 16-bit gates",
               listed.count);
    FlatTable tensor = scope_tensor(op->scope, flat_integer_at(listed, index));
    return quantized_affine(op->job, tflite_quantization(tensor, I32, SCALAR_SHAPE));
}

static float gate_scale(const Lstm *lstm, Gate gate)
{
    return lstm->norm_weights[gate] ? intermediate(lstm, (int)gate).scale : 1.0F / (1 << GATE_POINT);
}

static int cell_exponent(const Lstm *lstm)
{
    float exponent = log2f(scale_of(lstm, lstm->states[CELL_STATE]));
    if (fabsf(exponent - roundf(exponent)) >= 1e-3F || exponent < -15.5F || exponent > -8.5F)
        refuse(lstm->op->job, "the cell state's scale must be a power of two from 2^-15 to 2^-9");
    return (int)roundf(exponent);
}

/* All the gates' sums, each in its own units. */
static Node *gate_sums(Graph *graph, const Lstm *lstm, Node *x, Type encoding, Node *weights, Node *bias,
                       Codes codes)
{
    Job *job = graph->job;
    Affine from = quantized_affine(job, encoding.quantization);
    const Tensor *scales = weights->type.quantization->scale;
    Multiplier *multipliers = NEW_ARRAY(job, Multiplier, tensor_count(scales));
    for (Gate gate = lstm->first_gate; gate < GATE_COUNT && lstm->size; gate++) {
        int64_t first = (gate - lstm->first_gate) * lstm->size;
        Multiplier multiplier =
            fixed_multiplier(job, (float)tensor_real(scales, first) * from.scale / gate_scale(lstm, gate));
        for (int64_t i = 0; i < lstm->size; i++)
            multipliers[first + i] = multiplier;
    }
    Node *sums = build_dot(graph, x, weights, NULL, (Dot){.groups = 1, .input_zero = from.zero},
                           encoding.element == I16 ? I64 : I32);
    return fixed_scale_channels(graph, op_add_bias(graph, sums, bias), multipliers, tensor_count(scales), 0,
                                codes);
}

Node *integer_lstm_drives(const Lstm *lstm, Node *x)
{
    Element element = x->type.element;
    if (!is_signed(element) || lstm->states[OUTPUT_STATE].element != element ||
        lstm->states[CELL_STATE].element != I16)
        refuse_types(lstm->op);
    if (element == I16 &&
        (lstm->first_gate != INPUT_GATE || lstm->peepholes[FORGET_GATE] || !lstm->bias || lstm->projection))
        refuse(lstm->op->job, "in 16 bits it cannot have coupled gates, peepholes, normalization or a "
                              "projection; convert it to int8");
    return gate_sums(lstm->op->graph, lstm, x, x->type, lstm->weights, lstm->bias,
                     all_codes(I16, ROUND_TWICE));
}

static Node *saturating_sum(Graph *graph, Node *a, Node *b)
{
    return build_clamp(graph, build_binary(graph, FN_ADD, a, b), INT16_MIN, INT16_MAX);
}

/* The mean has 10 bits after the point. The variance is exact only if the size is a power of two. */
static Node *normalized(Graph *graph, const Lstm *lstm, Node *x, Gate gate)
{
    enum { POINT = 10, ONE = 1 << POINT };
    Node *weights = lstm->norm_weights[gate];
    float scale = scale_of(lstm, weights->type);
    Node *sum = build_reduce(graph, x, REDUCE_SUM, 1U << 1, I64);
    Node *mean =
        build_with_number(graph, FN_DIV, build_with_number(graph, FN_MUL, sum, ONE), (double)lstm->size);
    Node *squares = build_reduce(graph, build_binary(graph, FN_MUL, x, x), REDUCE_SUM, 1U << 1, I64);
    squares = build_binary(graph, FN_MUL, squares,
                           build_integer(graph, I64, (1 << 2 * POINT) / max64(lstm->size, 1)));
    Node *variance = build_binary(graph, FN_SUB, squares, build_binary(graph, FN_MUL, mean, mean));
    variance = build_cast(graph, build_with_number(graph, FN_SHIFT_RIGHT, variance, 2 * POINT), I32);
    Node *guard = build_real(graph, I32, fmaxf(10000 * scale, 1));
    variance = build_select(graph, build_with_number(graph, FN_LESS, variance, 1), guard, variance);

    Node *centered =
        build_binary(graph, FN_SUB, build_with_number(graph, FN_MUL, x, ONE), build_cast(graph, mean, I32));
    Node *unit = fixed_scale_by(graph, centered, fixed_reciprocal_root(graph, variance), 0, 0,
                                all_codes(I32, ROUND_TWICE));
    Node *scaled = op_add_bias(graph, build_binary(graph, FN_MUL, unit, build_cast(graph, weights, I32)),
                               lstm->biases[gate]);
    return fixed_scale_to(graph, fixed_shift(graph, scaled, -POINT),
                          fixed_multiplier(graph->job, ldexp(scale, GATE_POINT)), 0, words);
}

static Node *integer_gate(Graph *graph, const Lstm *lstm, Node *stacked, Gate gate, Node *cell)
{
    Node *sums = lstm_gate(graph, lstm, stacked, gate);
    Node *peephole = lstm->peepholes[gate];
    if (peephole) {
        float factor = ldexpf(scale_of(lstm, peephole->type), cell_exponent(lstm)) / gate_scale(lstm, gate);
        Node *products = build_binary(graph, FN_MUL, cell, build_cast(graph, peephole, I32));
        sums =
            saturating_sum(graph, sums, fixed_scale(graph, products, fixed_multiplier(graph->job, factor)));
    }
    if (lstm->norm_weights[gate])
        sums = normalized(graph, lstm, sums, gate);
    return (gate == CELL_GATE ? fixed_tanh : fixed_sigmoid)(graph, sums,
                                                            (FixedFormat){16, GATE_INTEGER_BITS});
}

static Node *clipped_codes(Graph *graph, Node *x, float limit, float scale, int64_t most)
{
    double steps = limit > 0 ? trunc(fmin(limit / scale, (double)most)) : 0;
    return steps > 0 ? build_clamp(graph, x, -steps, steps) : x;
}

/* Before a projection, the reference subtracts the hidden state's zero point where it would otherwise add it.
 */
static Node *next_output(Graph *graph, const Lstm *lstm, Node *gated)
{
    Job *job = graph->job;
    Affine hidden = intermediate(lstm, HIDDEN);
    Codes bytes = all_codes(I8, ROUND_TWICE);
    int64_t zero = lstm->projection ? -(int64_t)hidden.zero : hidden.zero;
    Node *output =
        fixed_scale_to(graph, gated, fixed_multiplier(job, (float)(0x1p-30 / hidden.scale)), zero, bytes);
    if (!lstm->projection)
        return output;
    Affine to = quantized_affine(job, lstm->states[OUTPUT_STATE].quantization);
    Node *sums =
        build_dot(graph, output, lstm->projection, NULL, (Dot){.groups = 1, .input_zero = zero}, I32);
    Multiplier multiplier =
        fixed_multiplier(job, scale_of(lstm, lstm->projection->type) * hidden.scale / to.scale);
    output =
        fixed_scale_to(graph, op_add_bias(graph, sums, lstm->projection_bias), multiplier, to.zero, bytes);
    return clipped_codes(graph, output, lstm->projection_clip,
                         scale_of(lstm, operation_output_type(lstm->op, 0)), INT8_MAX);
}

void advance_integer_lstm(Graph *graph, Node *drive, Node **states, const void *argument)
{
    const Lstm *lstm = argument;
    int exponent = cell_exponent(lstm);
    Node *recurrent =
        gate_sums(graph, lstm, states[OUTPUT_STATE], lstm->states[OUTPUT_STATE], lstm->recurrent_weights,
                  NULL, (Codes){I32, ROUND_TWICE, -UINT16_MAX, UINT16_MAX});
    Node *stacked = saturating_sum(graph, recurrent, build_cast(graph, drive, I32));
    Node *cell = build_cast(graph, states[CELL_STATE], I32);
    Node *forget = integer_gate(graph, lstm, stacked, FORGET_GATE, cell);
    Node *admit = lstm->first_gate == INPUT_GATE
                      ? integer_gate(graph, lstm, stacked, INPUT_GATE, cell)
                      : build_binary(graph, FN_SUB, build_integer(graph, I32, INT16_MAX), forget);
    Node *added = build_binary(graph, FN_MUL, admit, integer_gate(graph, lstm, stacked, CELL_GATE, cell));
    Node *kept = fixed_shift(graph, build_binary(graph, FN_MUL, forget, cell), -15);
    cell = saturating_sum(graph, kept, fixed_shift(graph, added, -30 - exponent));
    cell = clipped_codes(graph, cell, lstm->cell_clip, scale_of(lstm, lstm->states[CELL_STATE]), INT16_MAX);
    Node *shown = fixed_tanh(graph, cell, (FixedFormat){16, 15 + exponent});
    Node *gated = build_binary(graph, FN_MUL, integer_gate(graph, lstm, stacked, OUTPUT_GATE, cell), shown);
    states[OUTPUT_STATE] = next_output(graph, lstm, gated);
    states[CELL_STATE] = build_cast(graph, cell, I16);
}

/* Of 16-bit values with that many bits after the point, by the table of the 16-bit operators. */
static Node *squashed(Graph *graph, Node *x, int point, Function function)
{
    Job *job = graph->job;
    Node *codes =
        quantized_as(graph, build_cast(graph, x, I16), quantization_per_tensor(job, ldexpf(1, -point), 0));
    Type unit = {.element = I16, .quantization = quantization_per_tensor(job, 0x1p-15F, 0)};
    return build_cast(graph, quantized_function(graph, codes, function, encoding_of(unit)), I32);
}

static Node *scaled_product(Graph *graph, Node *a, Node *b, double factor, Codes codes)
{
    return fixed_scale_to(graph, build_binary(graph, FN_MUL, a, b), fixed_multiplier(graph->job, factor), 0,
                          codes);
}

/* The reference has no such kernel, so this follows TensorFlow Lite Micro's. */
void advance_wide_lstm(Graph *graph, Node *drive, Node **states, const void *argument)
{
    const Lstm *lstm = argument;
    int exponent = cell_exponent(lstm);
    Type output = lstm->states[OUTPUT_STATE];
    Node *recurrent =
        gate_sums(graph, lstm, states[OUTPUT_STATE], output, lstm->recurrent_weights, NULL, words);
    Node *stacked = saturating_sum(graph, recurrent, build_cast(graph, drive, I32));
    Node *gates[GATE_COUNT];
    for (Gate gate = INPUT_GATE; gate < GATE_COUNT; gate++)
        gates[gate] = squashed(graph, lstm_gate(graph, lstm, stacked, gate), GATE_POINT,
                               gate == CELL_GATE ? FN_TANH : FN_SIGMOID);
    Node *kept =
        scaled_product(graph, gates[FORGET_GATE], build_cast(graph, states[CELL_STATE], I32), 0x1p-15, words);
    Node *added = scaled_product(graph, gates[INPUT_GATE], gates[CELL_GATE], ldexp(1, -30 - exponent), words);
    Node *cell = clipped_codes(graph, saturating_sum(graph, kept, added), lstm->cell_clip,
                               ldexpf(1, exponent), INT16_MAX);
    states[OUTPUT_STATE] =
        scaled_product(graph, squashed(graph, cell, -exponent, FN_TANH), gates[OUTPUT_GATE],
                       0x1p-30 / scale_of(lstm, output), all_codes(I16, ROUND_TWICE));
    states[CELL_STATE] = build_cast(graph, cell, I16);
}
