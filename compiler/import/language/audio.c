/* Audio features. */
#include "import/language/exact.h"

#include "ops/audio.h"

#include <math.h>

static Node *signal_argument(const Invocation *call, const char *wanted, int64_t least)
{
    Node *x = plain_argument(call, "x", NO_ELEMENT);
    if (!x->type.shape.rank || !is_float(x->type.element) || shape_channels(x->type.shape) < least)
        fail_expecting(call->translator, argument(call, "x"), wanted);
    return x;
}

static int64_t count_argument(const Invocation *call, const char *name, int64_t usual)
{
    const Value *value = argument(call, name);
    return value ? as_integer(call->translator, value, 1, MAX_ELEMENTS) : usual;
}

static double positive_argument(const Invocation *call, const char *name, double usual)
{
    double value = real_argument(call, name, usual);
    if (!(value > 0 && value < INFINITY))
        fail_expecting(call->translator, argument(call, name), "a positive number");
    return value;
}

static Node *window_argument(const Invocation *call, Element element, int64_t size)
{
    static const char *const names[] = {"hann", "hamming", "blackman", "rectangular"};
    const double *terms[] = {hann_terms, (double[]){0.54, 0.46, 0}, (double[]){0.42, 0.5, 0.08},
                             (double[]){1, 0, 0}};
    const Value *value = argument(call, "window");
    if (!value || (value->kind != VALUE_TENSOR && value->kind != VALUE_LIST))
        return op_cosine_window(call->graph, element, size, size,
                                terms[choice_argument(call, "window", names, COUNT_OF(names), 0)]);
    Node *window = plain_argument(call, "window", element);
    if (!is_float(window->type.element) || !shape_equal(window->type.shape, SHAPE(size)))
        fail_expecting(call->translator, value,
                       type_text(call->job, (Type){.element = element, .shape = SHAPE(size)}));
    return window;
}

static Value apply_spectrogram(Invocation *call)
{
    Node *x = signal_argument(call, "floats, with the samples last", 0);
    int64_t size = count_argument(call, "size", 0);
    if (axis_length(x, -1)->high < size)
        fail_at(call->translator, argument(call, "size")->origin,
                "the last axis of %s holds the samples, and is shorter than this frame",
                type_text(call->job, x->type));
    Spectrogram spectrogram = {.window = window_argument(call, x->type.element == F64 ? F64 : F32, size)};
    spectrogram.stride = count_argument(call, "stride", size);
    spectrogram.fft_size = count_argument(call, "fft_size", 0);
    spectrogram.power = positive_argument(call, "power", 2);
    return tensor_value(op_spectrogram(call->graph, x, spectrogram));
}

static Value apply_mel_bank(Invocation *call)
{
    static const char *const styles[] = {
        [MEL_TENSORFLOW] = "tensorflow", [MEL_TORCHAUDIO] = "torchaudio", [MEL_LIBROSA] = "librosa"};
    Node *x = signal_argument(call, "floats, with two or more bins last", 2);
    require_fixed_axes(call, x, 1U << (x->type.shape.rank - 1));
    double nyquist = positive_argument(call, "sample_rate", 0) / 2;
    MelBank bank = {.style = choice_argument(call, "style", styles, COUNT_OF(styles), MEL_TENSORFLOW)};
    bank.bands = count_argument(call, "bands", 0);
    bank.hertz_per_bin = nyquist / (double)(shape_channels(x->type.shape) - 1);
    bank.low = real_argument(call, "low", 0);
    bank.high = real_argument(call, "high", nyquist);
    return tensor_value(op_mel_bank(call->graph, x, bank));
}

static Value apply_mfcc(Invocation *call)
{
    Node *x = signal_argument(call, "floats, with the bands last", 1);
    require_fixed_axes(call, x, 1U << (x->type.shape.rank - 1));
    int64_t count = count_argument(call, "count", 0);
    double least = positive_argument(call, "floor", 1e-12);
    return tensor_value(op_cepstrum(call->graph, x, count, least, flag_argument(call, "orthonormal", false)));
}

const Operator audio_operators[] = {
    {"spectrogram", "x size | stride? window? fft_size? power?", apply_spectrogram, 0},
    {"mel_bank", "x bands | sample_rate low? high? style?", apply_mel_bank, 0},
    {"mfcc", "x count | floor? orthonormal?", apply_mfcc, 0},
    {0},
};
