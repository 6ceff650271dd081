/* TensorFlow Lite Micro's Signal operators that lead from a frame to its features, or from a spectrum back.
 */
#include "import/tflite/custom.h"

#include "ir/learned.h"
#include "ops/filter_bank.h"
#include "ops/fourier.h"
#include "ops/rearrange.h"

#include <inttypes.h>
#include <math.h>

static Node *vector_input(Operation *op, int index, Element element)
{
    Node *x = custom_input(op, index, element);
    require_rank(op, x, 1);
    return x;
}

static Node *lower_window(Operation *op)
{
    Graph *graph = op->graph;
    Node *x = custom_input(op, 0, I16);
    Node *weights = vector_input(op, 1, I16);
    int64_t size = shape_count(weights->type.shape);
    if (shape_count(x->type.shape) % size)
        refuse(op->job, "%s is not made of whole windows of %" PRId64, type_text(op->job, x->type), size);
    Node *rows = size == shape_channels(x->type.shape) ? x : op_reshape(graph, x, SHAPE(-1, size));
    Node *shift = as_literal(build_integer(graph, I32, custom_integer(op, "shift", 0, 31)));
    Node *zero = as_literal(build_integer(graph, I32, 0));
    return build_reshape(graph, build_rescale(graph, rows, weights, shift, zero, all_codes(I16, ROUND_FLOOR)),
                         x->type.shape);
}

static Node *lower_auto_scale(Operation *op)
{
    Graph *graph = op->graph;
    Node *x = vector_input(op, 0, I16);
    Node *bits = op_spare_bits(graph, x);
    operation_set_output(op, 1, bits);
    return build_binary(graph, FN_SHIFT_LEFT, x, build_cast(graph, bits, I16));
}

static int64_t fft_length(Operation *op, Element element)
{
    int64_t length = custom_integer(op, "fft_length", 2, MAX_ELEMENTS);
    if (element != F32 && element != I16 && element != I32)
        refuse_types(op);
    if (length % 2 || (element != F32 && (length == 2 || !has_butterflies(element, length))))
        refuse(op->job, "its length, %" PRId64 ", must be even%s", length,
               element == F32 ? "" : ", above 2, and have no prime factor above 5");
    return length;
}

static Node *lower_rfft(Operation *op)
{
    Node *x = custom_input(op, 0, NO_ELEMENT);
    int64_t length = fft_length(op, x->type.element);
    if (shape_channels(x->type.shape) > length)
        refuse(op->job, "the rows of %s are longer than its length, %" PRId64, type_text(op->job, x->type),
               length);
    return op_to_pairs(op->graph, op_real_fourier(op->graph, x, length));
}

static Node *lower_irfft(Operation *op)
{
    Node *x = custom_input(op, 0, NO_ELEMENT);
    int64_t length = fft_length(op, x->type.element);
    if (shape_channels(x->type.shape) != length + 2)
        refuse(op->job, "its length needs rows of %" PRId64 ", unlike those of %s", length + 2,
               type_text(op->job, x->type));
    return op_inverse_real_fourier(op->graph, op_from_pairs(op->graph, x), length);
}

/* The reference does not write the bins outside its range. Here they are 0. */
static Node *lower_energy(Operation *op)
{
    Graph *graph = op->graph;
    Node *x = vector_input(op, 0, I16);
    int64_t bins = shape_count(x->type.shape) / 2;
    int64_t start = custom_integer(op, "start_index", 0, bins);
    int64_t end = custom_integer(op, "end_index", start, bins);
    Complex spectrum = op_from_pairs(graph, x);
    Node *squares[] = {spectrum.real, spectrum.imaginary};
    for (int side = 0; side < 2; side++) {
        Node *part = build_cast(graph, build_slice(graph, squares[side], 0, start, end - start, 1), I32);
        squares[side] = build_cast(graph, build_binary(graph, FN_MUL, part, part), U32);
    }
    Node *energy = build_binary(graph, FN_ADD, squares[0], squares[1]);
    return build_pad(graph, energy, as_literal(build_integer(graph, U32, 0)), (Pad){{start}, {bins - end}});
}

static Node *lower_filter_bank(Operation *op)
{
    const Tensor *tables[5];
    for (int i = 0; i < COUNT_OF(tables); i++) {
        vector_input(op, 1 + i, I16);
        tables[i] = operation_constant(op, 1 + i);
    }
    FilterBank bank = {
        custom_count(op, "num_channels", NAN), tables[0], tables[1], tables[2], tables[3], tables[4]};
    return op_filter_bank(op->graph, vector_input(op, 0, U32), bank);
}

static Node *lower_square_root(Operation *op)
{
    Graph *graph = op->graph;
    Node *bits = operation_input(op, 1);
    if (bits->type.element != I32)
        refuse_types(op);
    require_rank(op, bits, 0);
    Node *root = op_nearest_root(graph, vector_input(op, 0, U64));
    return build_binary(graph, FN_SHIFT_RIGHT, root, build_cast(graph, bits, U32));
}

static Node *lower_subtraction(Operation *op)
{
    Node *x = vector_input(op, 0, U32);
    int64_t channels = shape_count(x->type.shape);
    custom_integer(op, "num_channels", channels, channels);
    Subtraction subtraction = {.clamps_noise = custom_number(op, "clamping", 0) != 0};
    for (int odd = 0; odd < 2; odd++) {
        const char *prefix = odd ? "alternate_" : "";
        subtraction.smoothing[odd] = custom_integer(op, format(op->job, "%ssmoothing", prefix), 0, INT32_MAX);
        subtraction.keeping[odd] =
            custom_integer(op, format(op->job, "%sone_minus_smoothing", prefix), 0, INT32_MAX);
    }
    subtraction.least_remaining = custom_integer(op, "min_signal_remaining", 0, INT32_MAX);
    subtraction.bits = custom_integer(op, "spectral_subtraction_bits", 0, 63);
    subtraction.noise_bits = custom_integer(op, "smoothing_bits", 0, 31);
    Variable *state = custom_state(op, "noise", (Type){U32, x->type.shape, NULL});
    Node *noise = state->value;
    Node *y = op_subtract_noise(op->graph, x, &noise, subtraction);
    variable_assign(op->scope->reader, state, noise);
    operation_set_output(op, 1, noise);
    return y;
}

static Node *lower_gain_control(Operation *op)
{
    Node *x = vector_input(op, 0, U32);
    Node *noise = vector_input(op, 1, U32);
    Node *gains = vector_input(op, 2, I16);
    if (!type_equal(x->type, noise->type) || shape_count(gains->type.shape) < GAIN_TABLE_SIZE)
        refuse(op->job, "it needs an estimate of noise for each channel, and a table of %d gains",
               GAIN_TABLE_SIZE);
    return op_control_gain(op->graph, x, noise, gains, custom_integer(op, "snr_shift", 0, 63));
}

static Node *lower_log(Operation *op)
{
    int64_t shift = custom_integer(op, "input_correction_bits", 0, 31);
    int64_t scale = custom_integer(op, "output_scale", 0, INT32_MAX);
    return op_scaled_log(op->graph, vector_input(op, 0, U32), shift, scale);
}

const Builtin tflite_signal_customs[] = {
    {"SignalEnergy", lower_energy, 1, FIXED},
    {"SignalFftAutoScale", lower_auto_scale, 1, FIXED},
    {"SignalFilterBank", lower_filter_bank, 1, FIXED},
    {"SignalFilterBankLog", lower_log, 1, FIXED},
    {"SignalFilterBankSpectralSubtraction", lower_subtraction, 1, FIXED},
    {"SignalFilterBankSquareRoot", lower_square_root, 1, FIXED},
    {"SignalIrfft", lower_irfft, 1, OPEN},
    {"SignalPCAN", lower_gain_control, 1, FIXED},
    {"SignalRfft", lower_rfft, 1, OPEN},
    {"SignalWindow", lower_window, 1, OPEN},
    {0},
};
