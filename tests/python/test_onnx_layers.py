"""Neural-network operators and the rewrites of their graphs, against ONNX Runtime on seeded random attributes.

$LAYER_SEEDS raises the number of models of each kind.
"""

import os
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "onnx"))
from running import mismatch, run_model

SEEDS = int(os.environ.get("LAYER_SEEDS", "12"))
OPTIONS = os.environ.get("LAYER_OPTIONS", "--interpret --pass default").split()
KINDS = []


class Model:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.nodes, self.constants, self.inputs = [], [], {}
        self.opset = 21

    def number(self, low, high):
        return int(self.random.integers(low, high + 1))

    def numbers(self, count, low, high):
        return [self.number(low, high) for _ in range(count)]

    def pick(self, *choices):
        return choices[self.number(0, len(choices) - 1)]

    def floats(self, *shape, scale=1.0):
        return (scale * self.random.standard_normal(shape)).astype(np.float32)

    def feed(self, array):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = array
        return name

    def input(self, *shape):
        return self.feed(self.floats(*shape))

    def name(self, operand):
        if isinstance(operand, str):
            return operand
        self.constants.append(numpy_helper.from_array(np.asarray(operand), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def add(self, op, *operands, outputs=1, **attributes):
        names = [f"t{len(self.nodes)}_{k}" for k in range(outputs)]
        self.nodes.append(helper.make_node(op, [self.name(each) for each in operands], names, **attributes))
        return names if outputs > 1 else names[0]

    def finish(self, outputs):
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in self.inputs.items()
        ]
        results = [onnx.ValueInfoProto(name=name) for name in ([outputs] if isinstance(outputs, str) else outputs)]
        graph = helper.make_graph(self.nodes, "layers", inputs, results, self.constants)
        return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", self.opset)])


def kind(function):
    KINDS.append(function)
    return function


def window(m, rank, dilate=True):
    """Attributes, and spatial sizes that leave at least one output."""
    kernel = m.numbers(rank, 1, 4)
    dilations = m.numbers(rank, 1, 3 if dilate else 1)
    pads = [m.number(0, size - 1) for size in kernel * 2]
    least = [max((k - 1) * d + 1 - pads[i] - pads[rank + i], 1) for i, (k, d) in enumerate(zip(kernel, dilations))]
    attributes = {"kernel_shape": kernel, "dilations": dilations, "pads": pads, "strides": m.numbers(rank, 1, 3)}
    return attributes, [size + m.pick(0, 0, 1, 2, 5) for size in least]


def convolve(m, x, channels, attributes, groups=1):
    outputs = groups * m.number(1, 3)
    weights = m.floats(outputs, channels // groups, *attributes["kernel_shape"])
    return m.add("Conv", x, weights, m.floats(outputs), group=groups, **attributes), outputs


def batch_norm(m, x, channels):
    return m.add("BatchNormalization", x, *m.floats(3, channels), 1 + abs(m.floats(channels)))


@kind
def convolution(m):
    attributes, sizes = window(m, m.number(1, 3))
    if m.number(0, 3) == 0:
        del attributes["pads"], attributes["dilations"]
        attributes["auto_pad"] = m.pick("SAME_UPPER", "SAME_LOWER")
    groups = m.number(1, 3)
    channels = groups * m.number(1, 3)
    return convolve(m, m.input(m.number(1, 2), channels, *sizes), channels, attributes, groups)[0]


@kind
def transposed_convolution(m):
    attributes, sizes = window(m, m.number(1, 3))
    attributes["output_padding"] = [m.number(0, stride - 1) for stride in attributes["strides"]]
    groups, inputs, outputs = m.numbers(3, 1, 3)
    x = m.input(m.number(1, 2), groups * inputs, *(size + 3 for size in sizes))
    weights = m.floats(groups * inputs, outputs, *attributes["kernel_shape"])
    y = m.add("ConvTranspose", x, weights, m.floats(groups * outputs), group=groups, **attributes)
    return m.add("LeakyRelu", batch_norm(m, y, groups * outputs))


@kind
def pool(m):
    op = m.pick("MaxPool", "AveragePool", "LpPool")
    attributes, sizes = window(m, m.number(1, 3))
    x = m.input(2, 3, *(size + 6 for size in sizes))
    attributes["ceil_mode"] = m.number(0, 1)
    if op == "MaxPool":
        return m.add(op, x, outputs=2, storage_order=m.number(0, 1), **attributes)
    extra = {"p": m.number(1, 3)} if op == "LpPool" else {"count_include_pad": m.number(0, 1)}
    return m.add(op, x, **attributes, **extra)


@kind
def resize(m):
    mode = m.pick("nearest", "linear", "cubic")
    attributes = {"coordinate_transformation_mode": m.pick("half_pixel", "asymmetric", "align_corners")}
    if mode == "nearest":
        attributes["nearest_mode"] = m.pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
    if mode == "cubic":
        attributes["exclude_outside"] = m.number(0, 1)
    sizes = [1, 2, m.pick(2, 4, 8, 16), m.pick(2, 4, 8, 16)]
    return m.add("Resize", m.input(1, 2, *m.numbers(2, 3, 9)), "", "", sizes, mode=mode, **attributes)


@kind
def old_resize(m):
    m.opset = 10
    scales = np.float32([1, 1, m.pick(0.5, 0.75, 1.5, 3), m.pick(0.6, 2, 2.5)])
    return m.add("Resize", m.input(1, 2, *m.numbers(2, 4, 10)), scales, mode=m.pick("nearest", "linear"))


@kind
def recurrent(m):
    op, gates = m.pick(("RNN", 1), ("GRU", 3), ("LSTM", 4))
    direction = m.pick("forward", "reverse", "bidirectional", "bidirectional")
    count = 2 if direction == "bidirectional" else 1
    steps, batch, features, hidden = m.pick(1, 2, 5), m.number(1, 3), m.number(1, 4), m.pick(1, 3, 17)
    operands = [
        m.floats(count, gates * hidden, features, scale=0.5),
        m.floats(count, gates * hidden, hidden, scale=0.3),
        m.pick("", m.floats(count, 2 * gates * hidden)),
        m.feed(np.int32(m.numbers(batch, 1, steps))) if m.number(0, 2) == 0 else "",
        m.input(count, batch, hidden) if m.number(0, 1) else "",
    ]
    attributes = m.pick({}, {"clip": 0.7})
    if op == "GRU":
        attributes["linear_before_reset"] = m.number(0, 1)
    if op == "LSTM":
        operands += [m.input(count, batch, hidden), m.pick("", m.floats(count, 3 * hidden))]
        attributes["input_forget"] = m.number(0, 1)
    if op != "RNN" and m.number(0, 1):
        attributes["activations"] = ["HardSigmoid", "Softsign", "Tanh"][: gates - 1] * count
        attributes["activation_alpha"], attributes["activation_beta"] = [0.3] * count, [0.4] * count
    x = m.input(steps, batch, features)
    return m.add(op, x, *operands, outputs=2 + (op == "LSTM"), direction=direction, hidden_size=hidden, **attributes)


@kind
def matrix_product(m):
    rows, terms, columns = m.numbers(3, 1, 4)
    batches = [m.pick([], [1], [3], [2, 1], [1, 3], [2, 3]) for _ in range(2)]
    a, b = m.floats(*batches[0], rows, terms), m.floats(*batches[1], terms, columns)
    constant = m.number(0, 2)
    return m.add("MatMul", a if constant == 0 else m.feed(a), b if constant == 1 else m.feed(b))


@kind
def einsum(m):
    equation = m.pick("bij,bjk,kl->lbi", "iij,jk", "...ij,...kj->...ki", "ab,cd->adcb", "abc,cb->", "ij,ij,ij->j")
    sizes = {letter: m.number(1, 4) for letter in "abcdijkl."}
    terms = equation.replace("...", ".").split("->")[0].split(",")
    return m.add("Einsum", *(m.input(*(sizes[letter] for letter in term)) for term in terms), equation=equation)


@kind
def grid_sample(m):
    mode = m.pick("nearest", "linear", "cubic")
    rank = 2 if mode == "cubic" else m.number(2, 3)
    x, grid = m.input(2, 3, *m.numbers(rank, 2, 5)), m.input(2, *m.numbers(rank, 1, 4), rank)
    padding = m.pick("zeros", "border", "reflection")
    return m.add("GridSample", x, grid, mode=mode, padding_mode=padding, align_corners=m.number(0, 1))


@kind
def regions(m):
    corners = m.floats(4, 2, scale=3) + 3
    boxes = np.hstack([corners, corners + abs(m.floats(4, 2, scale=8))])
    images = np.int64(m.numbers(4, 0, 1))
    x = m.input(2, 3, 7, 9)
    if m.number(0, 2) == 0:
        boxes = np.float32(np.column_stack([images, boxes]))
        return m.add("MaxRoiPool", x, m.feed(boxes), pooled_shape=m.numbers(2, 1, 3), spatial_scale=0.75)
    attributes = {"mode": m.pick("avg", "max"), "sampling_ratio": m.number(0, 2), "spatial_scale": 0.75}
    attributes["coordinate_transformation_mode"] = m.pick("half_pixel", "output_half_pixel")
    return m.add("RoiAlign", x, m.feed(boxes), m.feed(images), output_height=2, output_width=3, **attributes)


@kind
def fourier(m):
    length, inverse = m.pick(7, 67, 96, 256, 289, 2048), m.number(0, 1)
    one_sided = 0 if inverse else m.number(0, 1)
    x = m.input(2, length + m.pick(-2, 0, 3), 1 if one_sided else m.number(1, 2))
    return m.add("DFT", x, np.int64(length), inverse=inverse, onesided=one_sided)


@kind
def upsampled_convolution(m):
    attributes, sizes = window(m, 2, dilate=m.number(0, 4) == 0)
    attributes["strides"] = [1, m.pick(1, 1, 1, 2)]
    x = m.add("Resize", m.add("Relu", m.input(1, 3, *sizes)), "", np.float32([1, 1, *m.numbers(2, 1, 3)]))
    return m.add("Relu", convolve(m, x, 3, attributes)[0])


@kind
def unfolded_product(m):
    taps, stride, dilation, count = m.number(2, 3), m.number(1, 2), m.number(1, 2), m.number(2, 6)
    positions = np.arange(taps)[:, None] * dilation + np.arange(count) * stride
    x = m.add("Pad", m.input(2, 3, 2, int(positions.max())), [0, 0, 0, 1, 0, 0, 0, 1])
    patches = m.add("Transpose", m.add("Gather", x, positions, axis=3), perm=[0, 1, 3, 2, 4])
    y = m.add("Reshape", patches, [2, 3 * taps, 2, count])
    return convolve(m, y, 3 * taps, {"kernel_shape": [1, m.pick(1, 1, 2)]})[0]


@kind
def updated_cache(m):
    shape = m.numbers(3, 2, 6)
    y = m.input(*shape)
    outputs = []
    for _ in range(m.number(1, 4)):
        ranges = [np.arange(m.number(0, size - 1), size, m.number(1, 2))[: m.number(1, 6)] for size in shape]
        indices = np.stack(np.meshgrid(*ranges[: m.number(1, 3)], indexing="ij"), axis=-1)
        y = m.add("ScatterND", y, indices, m.input(*indices.shape[:-1], *shape[indices.shape[-1] :]))
        outputs.append(m.add("Slice", y, [m.number(0, 1)], [m.number(2, 6)], [m.number(0, 2)], [m.number(1, 2)]))
    return [y, m.pick(*outputs)]


def rearrange(m, x, shape):
    """One step of the kinds that surround convolutions. Gives the result, and its shape."""
    n, c, h, w = shape
    axis = m.number(0, 3)
    resized = list(shape)
    step = m.number(0, 9)
    if step == 0:
        order = [int(k) for k in m.random.permutation(4)]
        return m.add("Transpose", x, perm=order), [shape[k] for k in order]
    if step == 1:
        resized[axis] *= 2
        return m.add("Concat", x, m.pick(m.add("Neg", x), m.input(*shape)), axis=axis), resized
    if step == 2:
        start, stride = m.number(0, shape[axis] - 1), m.pick(1, 2, -1)
        resized[axis] = len(range(shape[axis])[start::stride])
        return m.add("Slice", x, [start], [1000 * stride], [axis], [stride]), resized
    if step == 3:
        pads = m.numbers(8, 0, 1)
        return m.add("Pad", x, pads), [size + pads[k] + pads[4 + k] for k, size in enumerate(shape)]
    if step == 4:
        return m.add("Sub", x, m.add(m.pick("ReduceMean", "ReduceMax"), x, [axis])), shape
    if step == 5:
        indices = m.pick(np.repeat(np.arange(shape[axis]), 2), np.pad(np.arange(shape[axis]), 3, "reflect"))
        resized[axis] = len(indices)
        return m.add("Gather", x, indices, axis=axis), resized
    if step == 6:
        resized = m.pick([n, c * h, 1, w], [n, c, w, h], [1, n * c * h * w, 1, 1], [n, 1, c, h * w])
        return m.add("Reshape", x, resized), resized
    if step == 7:
        other = [m.pick(1, size) for size in shape[axis:]]
        return m.add("Mul", m.pick(m.floats(*other), m.input(*other)), m.add("Tanh", x)), shape
    size = m.pick(1, 3)
    y, outputs = convolve(m, x, c, {"kernel_shape": [size] * 2, "pads": [size // 2] * 4})
    return y, [n, outputs, h, w]


@kind
def rearranged_convolutions(m):
    shape = m.numbers(4, 1, 4)
    steps = [m.input(*shape)]
    while len(steps) < 14 and np.prod(shape) < 3000:
        y, shape = rearrange(m, steps[-1], shape)
        steps.append(y)
    return list(dict.fromkeys([steps[-1], m.pick(*steps[1:])]))


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("make", KINDS, ids=lambda make: make.__name__)
def test_matches_onnx_runtime(make, seed, tmp_path):
    m = Model(seed)
    path = tmp_path / "model.onnx"
    onnx.save(m.finish(make(m)), path)
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    settings.intra_op_num_threads = 1
    settings.log_severity_level = 3
    wanted = onnxruntime.InferenceSession(path, settings).run(None, m.inputs)
    assert not mismatch(wanted, run_model(path, m.inputs, OPTIONS), slack=50)
