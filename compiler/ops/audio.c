#include "ops/audio.h"

#include "ir/interpret.h"
#include "ir/learned.h"
#include "ir/view.h"
#include "ops/common.h"
#include "ops/fourier.h"
#include "ops/matmul.h"
#include "ops/rearrange.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <math.h>

/* A mel bank is a few products, each over just the bins that its bands reach. */
enum { BANDS_IN_GROUP = 8, MOST_GROUPS = 16 };

const double hann_terms[3] = {0.5, 0.5, 0};

Node *op_frames(Graph *graph, Node *x, int axis, int64_t size, int64_t stride)
{
    Job *job = graph->job;
    Shape source = x->type.shape;
    axis = shape_axis(job, source, axis);
    Shape shape = shape_part(job, source, 0, axis);
    shape_append_length(job, &shape,
                        slide_output_length(job, (Slide){size, stride, 1, 0, 0}, axis_length(x, axis)));
    shape_append(job, &shape, size);
    shape_append_axes(job, &shape, source, axis + 1, source.rank);
    View dense = view_dense(source);
    View view = {0};
    for (int k = 0; k < shape.rank; k++)
        view.strides[k] = dense.strides[k - (k > axis)];
    view.strides[axis] *= shape.dims[axis] > 1 ? stride : 0;
    return build_view(graph, x, shape, view);
}

Node *op_cosine_window(Graph *graph, Element element, int64_t size, int64_t period, const double terms[3])
{
    Tensor *window = table_tensor(graph->job, element, SHAPE(size));
    for (int64_t i = 0; i < size; i++) {
        double angle = 2 * M_PI * (double)i / (double)max64(period, 1);
        tensor_set_real(window, i, terms[0] - terms[1] * cos(angle) + terms[2] * cos(2 * angle));
    }
    return as_literal(build_const(graph, window));
}

Node *op_spectrogram(Graph *graph, Node *x, Spectrogram spectrogram)
{
    int64_t size = shape_count(spectrogram.window->type.shape);
    int64_t length = spectrogram.fft_size ? spectrogram.fft_size : 1;
    while (!spectrogram.fft_size && length < size)
        length *= 2;
    if (length < size)
        refuse(graph->job, "a transform of %" PRId64 " samples cannot hold a frame of %" PRId64, length,
               size);
    Node *frames = op_frames(graph, op_widen(graph, x), -1, size, spectrogram.stride);
    frames = build_binary(graph, FN_MUL, frames, build_cast(graph, spectrogram.window, frames->type.element));
    Complex bins = op_real_fourier(graph, frames, length);
    Node *y = build_binary(graph, FN_MUL, bins.real, bins.real);
    y = build_binary(graph, FN_ADD, y, build_binary(graph, FN_MUL, bins.imaginary, bins.imaginary));
    if (spectrogram.power == 1)
        y = build_unary(graph, FN_SQRT, y);
    else if (spectrogram.power != 2)
        y = build_with_number(graph, FN_POW, y, spectrogram.power / 2);
    return build_cast(graph, y, x->type.element);
}

/* Only ratios of mels matter, so neither scale has its usual factor. Slaney's is straight below 1 kHz. */
static double to_mel(MelStyle style, double hertz)
{
    if (style != MEL_LIBROSA)
        return log1p(hertz / 700);
    return hertz < 1000 ? hertz / 1000 : 1 + 1.8 * log(hertz / 1000) / log(6.4);
}

static double to_hertz(MelStyle style, double mel)
{
    if (style != MEL_LIBROSA)
        return 700 * expm1(mel);
    return mel < 1 ? 1000 * mel : 1000 * pow(6.4, (mel - 1) / 1.8);
}

static void fill_band(Tensor *weights, MelBank bank, int64_t band)
{
    int64_t bins = weights->type.shape.dims[1];
    bool is_in_mels = bank.style == MEL_TENSORFLOW;
    double low = to_mel(bank.style, bank.low);
    double step = (to_mel(bank.style, bank.high) - low) / (double)(bank.bands + 1);
    double corners[3];
    for (int k = 0; k < 3; k++) {
        corners[k] = low + (double)(band + k) * step;
        corners[k] = is_in_mels ? corners[k] : to_hertz(bank.style, corners[k]);
    }
    double peak = bank.style == MEL_LIBROSA ? 2 / (corners[2] - corners[0]) : 1;
    for (int64_t bin = bank.first_bin; bin < bins; bin++) {
        double hertz = (double)bin * bank.hertz_per_bin;
        double at = is_in_mels ? to_mel(bank.style, hertz) : hertz;
        if (hertz >= bank.high || at >= corners[2])
            break;
        double foot = at < corners[1] ? corners[0] : corners[2];
        if (hertz > bank.low && at > corners[0])
            tensor_set_real(weights, band * bins + bin, peak * (at - foot) / (corners[1] - foot));
    }
}

static Node *weigh_bins(Graph *graph, Node *x, Node *weights)
{
    const Tensor *values = node_value(weights);
    int64_t bins = values->type.shape.dims[1];
    Interval reach = {bins - 1, 0};
    for (int64_t i = 0; i < tensor_count(values); i++)
        if (tensor_real(values, i) != 0)
            reach = (Interval){min64(reach.low, i % bins), max64(reach.high, i % bins)};
    int64_t count = max64(reach.high - reach.low + 1, 1);
    weights = as_literal(op_folded(graph, build_slice(graph, weights, 1, reach.low, count, 1)));
    return op_linear(graph, build_slice(graph, x, -1, reach.low, count, 1), weights, NULL);
}

Node *op_mel_bank(Graph *graph, Node *x, MelBank bank)
{
    Job *job = graph->job;
    int64_t bins = fixed_dim(job, x->type.shape, -1, "the bins of a spectrum");
    if (!(bank.low >= 0 && bank.low < bank.high && bank.high < (double)bins * bank.hertz_per_bin))
        refuse(job, "the bands cannot span %g to %g Hz: they must rise, within 0 to %g Hz", bank.low,
               bank.high, (double)(bins - 1) * bank.hertz_per_bin);
    Node *wide = op_widen(graph, x);
    Tensor *table = table_tensor(job, wide->type.element, SHAPE(bank.bands, bins));
    for (int64_t band = 0; band < bank.bands; band++)
        fill_band(table, bank, band);
    Node *weights = build_const(graph, table);
    int64_t group = BANDS_IN_GROUP * divide_up(bank.bands, (int64_t)BANDS_IN_GROUP * MOST_GROUPS);
    Node *parts[MOST_GROUPS];
    int count = 0;
    for (int64_t first = 0; first < bank.bands; first += group)
        parts[count++] = weigh_bins(graph, wide, op_slice(graph, weights, 0, first, first + group, 1));
    return build_cast(graph, build_concat(graph, parts, count, x->type.shape.rank - 1), x->type.element);
}

Node *op_cepstrum(Graph *graph, Node *x, int64_t count, double least, bool orthonormal)
{
    int64_t bands = fixed_dim(graph->job, x->type.shape, -1, "the bands of a spectrum");
    if (count > bands)
        refuse(graph->job, "%" PRId64 " bands cannot give %" PRId64 " coefficients", bands, count);
    Node *logs = build_unary(graph, FN_LOG, build_clamp(graph, op_widen(graph, x), least, INFINITY));
    Tensor *cosines = table_tensor(graph->job, logs->type.element, SHAPE(count, bands));
    for (int64_t term = 0; term < count; term++) {
        double scale = sqrt((orthonormal && !term ? 1 : 2) / (double)bands);
        for (int64_t band = 0; band < bands; band++)
            tensor_set_real(cosines, term * bands + band,
                            scale * cos(M_PI * (double)term * ((double)band + 0.5) / (double)bands));
    }
    Node *y = op_linear(graph, logs, as_literal(build_const(graph, cosines)), NULL);
    return build_cast(graph, y, x->type.element);
}
