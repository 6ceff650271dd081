"""Small models, quantized by ONNX Runtime's quantizer or written with its operators, against ONNX Runtime."""

import re

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

MICROSOFT = "com.microsoft"
QONNX = "qonnx.custom_op.general"
f32 = np.float32


class Net:
    """net.Conv(x, array, pads=...) adds a node; arrays become initializers, and None an omitted input."""

    def __init__(self, x):
        self.x, self.nodes, self.constants = x, [], []
        self.random = np.random.default_rng(1)

    def normal(self, *shape):
        return (self.random.normal(size=shape) / np.sqrt(np.prod(shape[1:]))).astype(f32)

    def codes(self, dtype, *shape):
        return self.random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)

    def name(self, value):
        if value is None or isinstance(value, str):
            return value or ""
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __getattr__(self, op):
        def add(*inputs, outputs=1, **attributes):
            names = [f"t{len(self.nodes)}_{k}" for k in range(outputs)]
            self.nodes.append(helper.make_node(op, list(map(self.name, inputs)), names, names[0], **attributes))
            return names if outputs > 1 else names[0]

        return add

    def save(self, path, output):
        x = helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(self.x.dtype), self.x.shape)
        graph = helper.make_graph(self.nodes, "net", [x], [helper.make_empty_tensor_value_info(output)], self.constants)
        opsets = [helper.make_opsetid(*pair) for pair in [("", 21), (MICROSOFT, 1), (QONNX, 1)]]
        onnx.save(
            onnx.shape_inference.infer_shapes(helper.make_model(graph, opset_imports=opsets, ir_version=10)), path
        )
        return path


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(f32)


# The positions of each operator's weights and their zero points.
WEIGHT_INPUTS = {
    "DynamicQuantizeLSTM": (1, 2, 9, 11),
    "MatMulInteger": (1, 3),
    "QAttention": (1, 7),
    "QGemm": (3, 5),
    "QLinearConv": (3, 5),
    "QLinearMatMul": (3, 5),
}


def with_unsigned_weights(model):
    """The same function. Without VNNI, ONNX Runtime's sums of uint8 times int8 saturate at 16 bits."""
    names = {node.input[k] for node in model.graph.node for k in WEIGHT_INPUTS.get(node.op_type, ())}
    for tensor in model.graph.initializer:
        if tensor.name in names and tensor.data_type == onnx.TensorProto.INT8:
            shifted = numpy_helper.to_array(tensor).astype(np.int16) + 128
            tensor.CopyFrom(numpy_helper.from_array(np.asarray(shifted, np.uint8), tensor.name))
    return model


def reference(path, x):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    model = with_unsigned_weights(onnx.load(path))
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, {"x": x})[0]


@pytest.fixture
def compiled(tenon, tmp_path):
    """The result after the default passes, and the graph that they leave."""

    def run(path, x):
        np.save(tmp_path / "x.npy", x)
        tenon("opt", path, "--pass", "default", "-o", "optimized.tenon")
        tenon("run", "optimized.tenon", "x.npy", "--interpret", "-o", "out")
        return np.load(tmp_path / "out/output_0.npy"), (tmp_path / "optimized.tenon").read_text()

    return run


def dot_types(text):
    """The element types of each dot's input and weights."""
    types = dict(re.findall(r"(\w+): (\w+)\[", text))
    return [(types[x], types[w]) for x, w in re.findall(r"@dot\((\w+), (\w+)", text)]


def assert_byte_dots(text):
    assert dot_types(text)
    assert all(re.fullmatch("[iu][1-8]", x) and re.fullmatch("[iu][1-8]", w) for x, w in dot_types(text)), text


def assert_floats_only_at_the_ends(text):
    assert set(re.findall(r": f32\[.*\] = @(\w+)", text)) <= {"dequantize", "reshape", "transpose"}, text
    assert text.count("@quantize(") == text.count("@dequantize(") == 1, text


def residual(net):
    x = net.Relu(net.Conv("x", net.normal(8, 4, 3, 3), net.normal(8), pads=[1] * 4))
    y = net.Clip(net.Conv(x, net.normal(8, 1, 3, 3), net.normal(8), pads=[1] * 4, group=8), f32(0), f32(6))
    x = net.MaxPool(net.Add(x, y), kernel_shape=[2, 2], strides=[2, 2])
    x = net.AveragePool(x, kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=1)
    return net.Softmax(net.Gemm(net.Reshape(x, [4, 32]), net.normal(10, 32), net.normal(10), transB=1))


def gated(net):
    x = net.Conv("x", net.normal(6, 2, 1, 1), net.normal(6), group=2)
    x = net.Mul(x, net.Sigmoid(x))
    gate = net.Sigmoid(net.Conv(net.GlobalAveragePool(x), net.normal(6, 6, 1, 1)))
    x = net.Concat(net.Mul(x, gate), net.LeakyRelu(x, alpha=0.2), axis=1)
    return net.Pad(x, [0, 0, 1, 0, 0, 0, 0, 2])


def attention(net):
    x = net.Reshape("x", [2, 16, 8])
    keys = net.Transpose(net.MatMul(x, net.normal(8, 8)), perm=[0, 2, 1])
    return net.MatMul(net.Softmax(net.MatMul(x, keys)), net.Add(net.MatMul(x, net.normal(8, 8)), net.normal(8)))


def upsampling(net):
    x = net.ConvTranspose("x", net.normal(4, 3, 4, 4), net.normal(3), strides=[2, 2], pads=[1] * 4)
    x = net.Resize(net.Relu(x), None, f32([1, 1, 2, 2]), mode="nearest")
    return net.Conv(x, net.normal(2, 3, 3, 3))


def recurrent(net):
    weights = net.normal(2, 20, 16) * 4, net.normal(2, 20, 5) * 4, net.normal(2, 40)
    return net.LSTM(net.Reshape("x", [8, 2, 16]), *weights, hidden_size=5, direction="bidirectional")


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, shape):
        self.samples = ({"x": normal(*shape, seed=seed)} for seed in range(4))

    def get_next(self):
        return next(self.samples, None)


def quantized_statically(tmp_path, build, **options):
    net = Net(normal(1, 4, 8, 8))
    source = net.save(tmp_path / "float.onnx", build(net))
    quantization.quantize_static(source, tmp_path / "model.onnx", Calibration(net.x.shape), **options)
    return tmp_path / "model.onnx", net.x


def assert_same_codes(actual, expected):
    """A tie that falls the other way moves a few results by a step or two of their 255."""
    assert np.abs(actual - expected).max() <= 2.5 * np.ptp(expected) / 255 + 1 / 255
    assert np.isclose(actual, expected, atol=1e-6).mean() > 0.95


@pytest.mark.parametrize("build", [residual, gated, attention, upsampling])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"per_channel": True, "activation_type": QuantType.QUInt8},
        {"activation_type": QuantType.QUInt8, "weight_type": QuantType.QUInt8},
    ],
    ids=["i8", "per_channel", "u8_weights"],
)
def test_qdq(tmp_path, compiled, build, options):
    path, x = quantized_statically(tmp_path, build, **options)
    y, text = compiled(path, x)
    assert_same_codes(y, reference(path, x))
    assert_floats_only_at_the_ends(text)
    if "weight_type" not in options:
        assert_byte_dots(text)


@pytest.mark.parametrize("build", [residual, gated, attention])
@pytest.mark.parametrize("per_channel", [False, True])
def test_qoperator(tmp_path, compiled, build, per_channel):
    options = {"quant_format": QuantFormat.QOperator, "activation_type": QuantType.QUInt8, "per_channel": per_channel}
    path, x = quantized_statically(tmp_path, build, **options)
    y, text = compiled(path, x)
    assert_same_codes(y, reference(path, x))
    assert_floats_only_at_the_ends(text)
    assert_byte_dots(text)


def test_4_bit_weights_stay_narrow(tmp_path, compiled):
    path, x = quantized_statically(tmp_path, residual, weight_type=QuantType.QInt4, per_channel=True)
    y, text = compiled(path, x)
    assert_same_codes(y, reference(path, x))
    assert dot_types(text) == [("i8", "i4")] * 3


@pytest.mark.parametrize("build", [upsampling, residual])
def test_16_bit_activations(tmp_path, compiled, build):
    path, x = quantized_statically(tmp_path, build, activation_type=QuantType.QInt16)
    y, text = compiled(path, x)
    np.testing.assert_allclose(y, reference(path, x), atol=3 * np.ptp(y) / 65535)
    assert_floats_only_at_the_ends(text)


@pytest.mark.parametrize("build", [gated, attention, residual, recurrent])
@pytest.mark.parametrize("weight_type", [QuantType.QInt8, QuantType.QUInt8])
def test_dynamic(tmp_path, compiled, build, weight_type):
    net = Net(normal(1, 4, 8, 8))
    path = tmp_path / "model.onnx"
    source = net.save(tmp_path / "float.onnx", build(net))
    quantization.quantize_dynamic(source, path, weight_type=weight_type, per_channel=weight_type == QuantType.QInt8)
    y, text = compiled(path, net.x)
    np.testing.assert_allclose(y, reference(path, net.x), atol=1e-4)
    assert {x for x, _ in dot_types(text)} - {"f32"} == {"u8"}


def nbits(bits, zeros):
    def build(net):
        zero_points = {"none": None, "packed": net.codes(np.uint8, 5, -(-3 * bits // 8)), "float": net.normal(5, 3)}
        inputs = net.codes(np.uint8, 5, 3, 2 * bits), net.normal(15), zero_points[zeros], None, net.normal(5)
        return net.MatMulNBits("x", *inputs, K=40, N=5, bits=bits, block_size=16, domain=MICROSOFT)

    return build


def bytes_of(net, dtype=np.uint8, shape=None):
    """The input as codes, scale and zero point."""
    parameters = f32(0.02), dtype(100)
    return net.QuantizeLinear(net.Reshape("x", shape) if shape else "x", *parameters), *parameters


def gather_blocks(net):
    inputs = net.codes(np.uint8, 7, 24), net.ArgMax(net.Reshape("x", [20, 6]), axis=1), net.normal(7, 3)
    return net.GatherBlockQuantized(*inputs, net.codes(np.uint8, 7, 2), block_size=16, domain=MICROSOFT)


def blocks(size):
    def build(net):
        parameters = np.abs(net.normal(3, -(-40 // size))) / 20 + f32(0.01), net.codes(np.int8, 3, -(-40 // size))
        return net.DequantizeLinear(net.QuantizeLinear("x", *parameters, block_size=size), *parameters, block_size=size)

    return build


def to_float(net):
    codes, scale, zero = bytes_of(net)
    inputs = codes, net.codes(np.uint8, 40, 5), scale, net.normal(5), zero, net.codes(np.uint8, 5), net.normal(5)
    return net.MatMulIntegerToFloat(*inputs, domain=MICROSOFT)


def float_gemm(net):
    inputs = net.codes(np.uint8, 5, 3), net.normal(5), net.codes(np.uint8, 5), np.int32([1, -900, 3, 4000, 5])
    return net.QGemm(*bytes_of(net), *inputs, transA=1, transB=1, alpha=0.5, domain=MICROSOFT)


def dynamic_conv(net):
    codes, _, zero = net.DynamicQuantizeLinear(net.Reshape("x", [1, 4, 5, 6]), outputs=3)
    return net.ConvInteger(codes, net.codes(np.uint8, 6, 2, 3, 3), zero, np.uint8(9), group=2, pads=[1, 0, 2, 1])


def fused_attention(mask, past=False, **attributes):
    def build(net):
        codes, scale, zero = bytes_of(net, shape=[2, 5, 12])
        inputs = codes, net.codes(np.int8, 12, 24), net.normal(24), scale, net.normal(24) / 400, mask, zero
        inputs += np.zeros(24, np.int8), net.normal(2, 2, 2, 3, 4) if past else None
        outputs = net.QAttention(*inputs, outputs=2, num_heads=2, domain=MICROSOFT, **attributes)
        return net.Concat(*(net.Flatten(output, axis=0) for output in outputs), axis=1)

    return build


def fused_embedding(net):
    words = net.Cast(net.ArgMax(net.Reshape("x", [2, 6, 10]), axis=2, keepdims=0), to=onnx.TensorProto.INT32)
    tables = [net.codes(np.uint8, *shape) for shape in [(10, 8), (9, 8), (2, 8), (8,), (8,)]]
    flags = np.int32([[1, 1, 1, 1, 0, 0], [1, 1, 0, 0, 0, 0]])
    inputs = words, flags, *tables, flags, *net.normal(5) / 50, *net.codes(np.uint8, 5)
    y, lengths = net.QEmbedLayerNormalization(*inputs, outputs=2, domain=MICROSOFT)
    y = net.FastGelu(net.BiasGelu(y, net.normal(8), domain=MICROSOFT), domain=MICROSOFT)
    y = net.SkipLayerNormalization(y, net.normal(2, 6, 8), *net.normal(3, 8), domain=MICROSOFT)
    return net.Add(y, net.Reshape(net.Cast(lengths, to=onnx.TensorProto.FLOAT), [2, 1, 1]))


RESULT = f32(0.013), np.uint8(120)
OPERATORS = {
    "nbits_2": nbits(2, "packed"),
    "nbits_4": nbits(4, "packed"),
    "nbits_8": nbits(8, "none"),
    "nbits_float_zeros": nbits(4, "float"),
    "gather_blocks": gather_blocks,
    "whole_blocks": blocks(8),
    "short_block": blocks(16),
    "attention_lengths": fused_attention(np.int32([3, 5])),
    "attention_spans": fused_attention(np.int32([4, 5, 0, 2]), scale=0.7),
    "attention_mask": fused_attention(np.int32([[1, 0, 1, 1, 0], [1, 1, 1, 0, 1]])),
    "attention_past": fused_attention(None, past=True, unidirectional=1),
    "embedding": fused_embedding,
    "to_float": to_float,
    "float_gemm": float_gemm,
    "dynamic_conv": dynamic_conv,
    "dynamic_matmul": lambda net: net.DynamicQuantizeMatMul(
        "x", net.codes(np.uint8, 40, 5), f32(0.1), np.uint8(77), net.normal(5), domain=MICROSOFT
    ),
    "old_softmax": lambda net: net.QLinearSoftmax(
        *bytes_of(net, shape=[10, 3, 4]), f32(1 / 256), np.uint8(0), axis=1, opset=11, domain=MICROSOFT
    ),
    "where": lambda net: net.QLinearWhere(
        net.Less("x", f32(0)), *bytes_of(net), net.codes(np.uint8, 40), *RESULT, *RESULT, domain=MICROSOFT
    ),
    "channels_last_pool": lambda net: net.QLinearAveragePool(
        *bytes_of(net, shape=[1, 5, 6, 4]),
        *RESULT,
        kernel_shape=[3, 2],
        pads=[1, 0, 1, 1],
        channels_last=1,
        domain=MICROSOFT,
    ),
}


@pytest.mark.parametrize("name", OPERATORS)
def test_operator(tmp_path, compiled, name):
    net = Net(normal(3, 40))
    path = net.save(tmp_path / "model.onnx", OPERATORS[name](net))
    np.testing.assert_allclose(compiled(path, net.x)[0], reference(path, net.x), rtol=1e-5, atol=1e-4, strict=True)


# QONNX has no runtime to ask, so these follow the formulas of its specification.
ROUNDINGS = {
    "ROUND": np.round,
    "ceil": np.ceil,
    "FLOOR": np.floor,
    "UP": lambda v: np.sign(v) * np.ceil(abs(v)),
    "DOWN": np.trunc,
    "HALF_UP": lambda v: np.sign(v) * np.floor(abs(v) + 0.5),
    "HALF_DOWN": lambda v: np.sign(v) * np.ceil(abs(v) - 0.5),
}


def quant(net, x, scale, bits, zero=0, **attributes):
    return net.Quant(x, f32(scale), f32(zero), f32(bits), domain=QONNX, **attributes)


@pytest.mark.parametrize("mode", ROUNDINGS)
@pytest.mark.parametrize(
    ("signed", "narrow", "zero", "low", "high"), [(1, 1, 0, -7, 7), (0, 1, 3, 0, 14), (1, 0, 0.25, -8, 7)]
)
def test_quant_of_codes(tmp_path, compiled, mode, signed, narrow, zero, low, high):
    net = Net(np.arange(-64, 64, dtype=f32) / 8)
    y = quant(net, quant(net, "x", 1 / 8, 8), 0.5, 4, zero, signed=signed, narrow=narrow, rounding_mode=mode)
    expected = (ROUNDINGS[mode](np.clip(net.x / 0.5 + zero, low, high)) - zero) * 0.5
    np.testing.assert_array_equal(compiled(net.save(tmp_path / "model.onnx", y), net.x)[0], expected)


@pytest.mark.parametrize("version", [1, 2])
def test_truncated_average_feeds_an_integer_dot(tmp_path, compiled, version):
    net = Net(np.abs(normal(1, 3, 8, 8)))
    x = net.Mul(net.AveragePool(quant(net, "x", 0.25, 4, signed=0), kernel_shape=[2, 2], strides=[2, 2]), f32(4))
    widths = (f32(6), f32(4)) if version == 1 else (f32(6), f32(1), f32(4))
    x = net.Trunc(x, f32(0.25), f32(0), *widths, domain=QONNX, **({"signed": 0} if version == 2 else {}))
    weights = np.round(net.normal(4, 2))
    y, text = compiled(net.save(tmp_path / "model.onnx", net.MatMul(x, weights)), net.x)
    sums = np.round(net.x * 4).clip(0, 15).reshape(1, 3, 4, 2, 4, 2).sum((3, 5))
    np.testing.assert_array_equal(y, sums // 4 * (0.25 if version == 1 else 1) @ weights)
    assert_byte_dots(text)


@pytest.mark.parametrize(("count", "scale", "bias"), [(1, 2.0, -1.0), (3, 1.0, -2.0), (255, 1.0, 0.0)])
def test_thresholds_on_an_integer_dot(tmp_path, compiled, count, scale, bias):
    net = Net(normal(20, 16))
    weights = net.normal(16, 6)
    thresholds = np.sort(np.round(net.normal(6, count) * 4 * np.sqrt(count)))
    x = net.MatMul(net.BipolarQuant("x", f32(1), domain=QONNX), quant(net, weights, 1, 1))
    x = net.MultiThreshold(x, f32(thresholds), out_scale=scale, out_bias=bias, out_dtype="INT8", domain=QONNX)
    y, text = compiled(net.save(tmp_path / "model.onnx", net.MatMul(x, np.eye(6, dtype=f32)[::-1])), net.x)
    sums = np.sign(net.x) @ np.sign(weights)
    np.testing.assert_array_equal(y[:, ::-1], (sums[..., None] >= thresholds).sum(-1) * scale + bias)
    assert_byte_dots(text)


@pytest.mark.parametrize(("rank", "layout", "axis"), [(3, "", 2), (4, "", 1), (4, "NHWC", 3), (3, "NCW", 1)])
def test_channels_of_thresholds(tmp_path, compiled, rank, layout, axis):
    net = Net(normal(*[3] * rank))
    thresholds = np.sort(net.normal(3, 2))
    y = net.MultiThreshold("x", thresholds, data_layout=layout, domain=QONNX)
    expected = np.moveaxis((np.moveaxis(net.x, axis, -1)[..., None] >= thresholds).sum(-1), -1, axis)
    np.testing.assert_array_equal(compiled(net.save(tmp_path / "model.onnx", y), net.x)[0], expected)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda net: quant(net, "x", 1, 2.5), "one whole number from 1 to 32"),
        (lambda net: quant(net, "x", 1, 4, rounding_mode="STOCHASTIC"), "rounding mode 'STOCHASTIC'"),
        (lambda net: net.QuantizeLinear("x", net.normal(7)), "does not suit axis 1"),
        (lambda net: net.QuantizeLinear("x", net.normal(3, 4), block_size=8), "of shape [3, 5], not [3, 4]"),
    ],
)
def test_refusal(tmp_path, tenon, build, message):
    net = Net(normal(3, 40))
    assert message in tenon("opt", net.save(tmp_path / "model.onnx", build(net)), status=1).stderr
