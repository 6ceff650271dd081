/* TensorFlow's operators for speech features, which its stock interpreter runs as custom ones. */
#include "import/tflite/custom.h"

#include "ops/audio.h"

#include <math.h>

static Node *lower_spectrogram(Operation *op)
{
    Node *x = operation_float_input(op, 0);
    require_rank(op, x, 2);
    int64_t size = custom_count(op, "window_size", NAN);
    if (size < 2)
        refuse(op->job, "its window must have two samples or more");
    Spectrogram spectrogram = {.window = op_cosine_window(op->graph, F32, size, size, hann_terms)};
    spectrogram.stride = custom_count(op, "stride", NAN);
    spectrogram.power = custom_number(op, "magnitude_squared", 0) != 0 ? 2 : 1;
    return op_spectrogram(op->graph, build_move_axis(op->graph, x, 0, 1), spectrogram);
}

/* It takes squared magnitudes, and weighs their roots. */
static Node *lower_mfcc(Operation *op)
{
    Node *x = operation_float_input(op, 0);
    require_rank(op, x, 3);
    int64_t bins = fixed_dim(op->job, x->type.shape, -1, "the bins of a spectrum");
    int64_t rate = operation_integer(op, 1);
    if (bins < 2 || rate < 1)
        refuse(op->job, "it needs two bins or more, and a positive sample rate");
    MelBank bank = {MEL_TENSORFLOW, .bands = custom_count(op, "filterbank_channel_count", NAN)};
    bank.hertz_per_bin = 0.5 * (double)rate / (double)(bins - 1);
    bank.low = trunc(custom_number(op, "lower_frequency_limit", 0));
    bank.high = trunc(custom_number(op, "upper_frequency_limit", NAN));
    bank.first_bin = (int64_t)fmin(fmax(1.5 + bank.low / bank.hertz_per_bin, 0), (double)bins);
    Node *bands = op_mel_bank(op->graph, build_unary(op->graph, FN_SQRT, x), bank);
    return op_cepstrum(op->graph, bands, custom_count(op, "dct_coefficient_count", NAN), 1e-12, false);
}

const Builtin tflite_speech_customs[] = {
    {"AudioSpectrogram", lower_spectrogram, 1, OPEN},
    {"Mfcc", lower_mfcc, 1, OPEN},
    {0},
};
