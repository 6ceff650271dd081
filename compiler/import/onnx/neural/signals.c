#include "import/onnx/neural/windows.h"
#include "ops/audio.h"
#include "ops/common.h"
#include "ops/fourier.h"

#include <inttypes.h>
#include <math.h>

static int64_t positive_input(OnnxNode *node, int index, const char *name, int64_t omitted)
{
    int64_t value = onnx_constant_int(node, index, omitted);
    if (value <= 0 || value > MAX_ELEMENTS)
        refuse(node->job, "'%s' cannot be %" PRId64, name, value);
    return value;
}

static Node *lower_dft(OnnxNode *node)
{
    Graph *graph = node->graph;
    Node *x = onnx_input(node, 0);
    Shape shape = x->type.shape;
    int axis = shape_axis(node->job, shape,
                          node->opset < 20 ? onnx_int(node, "axis", 1) : onnx_constant_int(node, 2, -2));
    if (axis == shape.rank - 1)
        refuse(node->job, "the last axis holds the real and imaginary parts, and cannot be transformed");
    Fourier fourier = {.inverse = onnx_flag(node, "inverse", false),
                       .one_sided = onnx_flag(node, "onesided", false)};
    bool from_half = fourier.inverse && fourier.one_sided;
    fourier.length =
        positive_input(node, 1, "dft_length", from_half ? 2 * (shape.dims[axis] - 1) : shape.dims[axis]);
    return build_move_axis(graph, op_fourier(graph, build_move_axis(graph, x, axis, -2), fourier), -2, axis);
}

static Node *lower_stft(OnnxNode *node)
{
    Graph *graph = node->graph;
    Node *x = onnx_input(node, 0);
    Shape shape = x->type.shape;
    if (shape.rank == 2)
        shape_append(node->job, &shape, 1);
    onnx_expect_rank(node, "signal", build_reshape(graph, x, shape), 3);
    Node *window = onnx_optional_input(node, 2);
    int64_t step = positive_input(node, 1, "frame_step", 0);
    int64_t length =
        positive_input(node, 3, "frame_length", window ? shape_count(window->type.shape) : shape.dims[1]);
    fixed_dim(node->job, shape, 2, "the parts of a sample");
    if (!window && !onnx_has_input(node, 3))
        fixed_dim(node->job, shape, 1, "a signal that is one frame");
    Node *frames = op_frames(graph, build_reshape(graph, op_widen(graph, x), shape), 1, length, step);
    if (window) {
        onnx_expect_shape(node, "window", window, SHAPE(length));
        frames = build_binary(graph, FN_MUL, frames, op_along_axis(graph, op_widen(graph, window), 2, 4));
    }
    Fourier fourier = {.length = length, .one_sided = onnx_flag(node, "onesided", true)};
    return build_cast(graph, op_fourier(graph, frames, fourier), x->type.element);
}

enum { HANN, HAMMING, BLACKMAN };

static Node *lower_window(OnnxNode *node)
{
    static const double terms[][3] = {{0.5, 0.5, 0}, {25.0 / 46, 21.0 / 46, 0}, {0.42, 0.5, 0.08}};
    int64_t size = positive_input(node, 0, "size", 0);
    int64_t period = size - !onnx_flag(node, "periodic", true);
    return op_cosine_window(node->graph, onnx_element(node, "output_datatype", F32), size, period,
                            terms[node->variant]);
}

static double to_mel(double hertz)
{
    return 2595 * log10(1 + hertz / 700);
}

static double from_mel(double mel)
{
    return 700 * (pow(10, mel / 2595) - 1);
}

static double triangle(double at, const double *corners)
{
    if (at == corners[1])
        return 1;
    if (at <= corners[0] || at >= corners[2])
        return 0;
    double foot = at < corners[1] ? corners[0] : corners[2];
    return (at - foot) / (corners[1] - foot);
}

static Node *lower_mel_weights(OnnxNode *node)
{
    int64_t bands = positive_input(node, 0, "num_mel_bins", 0);
    int64_t length = positive_input(node, 1, "dft_length", 0);
    double bins_per_hertz = (double)(length + 1) / (double)positive_input(node, 2, "sample_rate", 0);
    double low = to_mel(onnx_constant_real(node, 3, NAN));
    double step = (to_mel(onnx_constant_real(node, 4, NAN)) - low) / (double)(bands + 2);
    if (!(low >= 0 && step >= 0 && step < INFINITY))
        refuse(node->job, "the edges must be frequencies, the lower one first");
    Tensor *weights =
        table_tensor(node->job, onnx_element(node, "output_datatype", F32), SHAPE(length / 2 + 1, bands));
    for (int64_t band = 0; band < bands; band++) {
        double corners[3];
        for (int k = 0; k < 3; k++)
            corners[k] = floor(from_mel(low + (double)(band + k) * step) * bins_per_hertz);
        for (int64_t bin = 0; bin <= length / 2; bin++)
            tensor_set_real(weights, bin * bands + band, triangle((double)bin, corners));
    }
    return build_const(node->graph, weights);
}

const OnnxOperator onnx_signal_operators[] = {
    {"", "BlackmanWindow", lower_window, BLACKMAN, OPEN},
    {"", "DFT", lower_dft, 0, OPEN},
    {"", "HammingWindow", lower_window, HAMMING, OPEN},
    {"", "HannWindow", lower_window, HANN, OPEN},
    {"", "MelWeightMatrix", lower_mel_weights, 0, OPEN},
    {"", "STFT", lower_stft, 0, OPEN},
    {0},
};
