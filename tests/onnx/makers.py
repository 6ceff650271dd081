"""One function per family of operators: each adds a node with random operands and attributes to a draft."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from drafts import Draft, Unsuitable
from onnx import TensorProto, helper

Maker = Callable[[Draft], None]
MAKERS: list[Maker] = []


def maker(weight: int = 1) -> Callable[[Maker], Maker]:
    def register(function: Maker) -> Maker:
        MAKERS.extend([function] * weight)
        return function

    return register


@maker(2)
def exact_unary(d: Draft) -> None:
    names = "Abs Neg Sign Floor Ceil Round Relu Relu Identity IsNaN IsInf Not BitwiseNot"
    d.add(d.pick(*names.split()), d.take())


@maker(3)
def smooth_unary(d: Draft) -> None:
    names = "Exp Log Sqrt Reciprocal Sigmoid Tanh Erf Sin Cos Tan Atan Asinh Sinh Cosh Softplus Softsign HardSwish Mish"
    if d.between(0, 2):
        d.add(d.pick(*names.split(), "Gelu", "Selu"), d.take("f"), exact=False)
    else:
        name = d.pick("LeakyRelu", "Elu", "Celu", "HardSigmoid", "ThresholdedRelu")
        d.add(name, d.take("f"), alpha=d.sometimes(d.pick(0.1, 0.5, 2.0)), exact=False)


@maker(5)
def binary(d: Draft) -> None:
    names = (
        "Add Add Sub Mul Mul Min Max Sum Equal Less Greater LessOrEqual GreaterOrEqual And Or Xor BitwiseAnd BitwiseXor"
    )
    x = d.take()
    pair = [x, d.partner(x)]
    d.random.shuffle(pair)
    d.add(d.pick(*names.split()), *pair)


@maker()
def division(d: Draft) -> None:
    x = d.take("fiu")
    y = d.partner(x)
    if not y.array.all():
        raise Unsuitable
    if d.flag():
        d.add("Div", x, y, exact=False)
    else:
        d.add("Mod", x, y, fmod=d.flag())


@maker()
def power(d: Draft) -> None:
    d.add("Pow", d.take("f"), d.given(d.pick(2, 3, 0.5, -1, 1, 0, 4, 1.5), d.pick(np.float32, np.int64)), exact=False)


@maker()
def clip(d: Draft) -> None:
    x = d.take("fiu")
    low, high = d.sometimes(d.pick(0.0, 1.0)), d.sometimes(d.pick(1.0, 6.0))
    if d.opset < 11:
        d.add("Clip", x, min=low, max=high)
    else:
        d.add("Clip", x, *(None if bound is None else d.given(bound, x.array.dtype) for bound in (low, high)))


@maker()
def where(d: Draft) -> None:
    x = d.take()
    d.add("Where", d.partner(x, np.bool_), x, d.partner(x))


@maker(2)
def cast(d: Draft) -> None:
    x = d.take()
    to = np.dtype(d.pick(np.float32, np.float32, np.float64, np.int8, np.uint8, np.int16, np.int32, np.int64, np.bool_))
    if x.array.dtype.kind == "f" and to.kind in "iu" and (x.array.astype(to) != np.trunc(x.array)).any():
        raise Unsuitable  # ONNX leaves this undefined
    d.add("Cast", x, to=helper.np_dtype_to_tensor_dtype(to))


@maker(2)
def reshape(d: Draft) -> None:
    x = d.take(empty=False)
    shape = []
    left = x.array.size
    for _ in range(d.between(0, 4)):
        shape.append(d.pick(*(size for size in range(1, left + 1) if left % size == 0)))
        left //= shape[-1]
    shape.insert(d.between(0, len(shape)), d.pick(left, -1))
    d.add(
        "Reshape",
        x,
        d.constant([0 if [size] == x.shape[k : k + 1] and d.flag() else size for k, size in enumerate(shape)]),
    )


@maker()
def change_rank(d: Draft) -> None:
    x = d.take()
    name = d.pick("Squeeze", "Unsqueeze", "Flatten")
    if name == "Flatten":
        d.add(name, x, axis=d.between(-x.rank * (d.opset >= 11), x.rank))
        return
    count = d.between(1, 2)
    axes = d.axes(x.rank + count, count) if name == "Unsqueeze" else d.sometimes(d.axes(x.rank, 1))
    given, attribute = d.moved("axes", axes, 13)
    d.add(name, x, given, **attribute)


@maker(2)
def transpose(d: Draft) -> None:
    x = d.take(ranks=range(2, 6))
    d.add("Transpose", x, perm=d.random.sample(range(x.rank), x.rank) if d.between(0, 4) else None)


@maker()
def repeat(d: Draft) -> None:
    x = d.take(ranks=range(1, 5))
    if d.flag():
        d.add("Tile", x, d.constant([d.pick(1, 1, 2, 3) for _ in x.shape]))
    else:
        d.add("Expand", x, d.constant(d.several(d.flag(), 1, 3) + [d.size() if size == 1 else 1 for size in x.shape]))


@maker(2)
def concat(d: Draft) -> None:
    x = d.take(ranks=range(1, 6))
    axis = d.axis(x.rank)
    shape = x.shape
    shape[axis] = d.between(0, 5)
    alike = [value for value in d.pool if value.shape == x.shape and value.array.dtype == x.array.dtype]
    parts = [x, d.fresh(shape, x.array.dtype), *alike[-2:]]
    d.add("Concat", *d.random.sample(parts, d.between(1, len(parts))), axis=axis)


@maker()
def split(d: Draft) -> None:
    x = d.take(ranks=range(1, 6))
    axis = d.axis(x.rank)
    cuts = [0, *sorted(d.several(d.between(1, 2), 0, x.shape[axis])), x.shape[axis]]
    sizes = d.sometimes(np.diff(cuts).tolist())
    given, attribute = d.moved("split", sizes, 13)
    count = len(cuts) - 1
    d.add("Split", x, given, outputs=count, axis=axis, num_outputs=None if sizes else d.since(18, count), **attribute)


@maker(2)
def strided_slice(d: Draft) -> None:
    x = d.take(ranks=range(1, 6))
    axes = d.axes(x.rank)[:2]
    steps = [d.pick(1, 1, 1, 2, 3, -1, -2) if d.opset >= 10 else 1 for _ in axes]
    bounds = [
        [d.pick(0, 1, -x.shape[axis] // 2, -1000), d.pick(-1, x.shape[axis] // 2 + 1, 1000)][:: np.sign(step)]
        for axis, step in zip(axes, steps)
    ]
    starts, ends = np.transpose(bounds).tolist()
    if d.opset < 10:
        d.add("Slice", x, starts=starts, ends=ends, axes=axes)
    else:
        d.add("Slice", x, *map(d.constant, (starts, ends, axes, steps)))


@maker(2)
def pad(d: Draft) -> None:
    x = d.take(ranks=range(1, 5), empty=False)
    mode = d.pick("constant", "constant", "reflect", "edge", d.since(19, "wrap"))
    pads = [d.pick(0, 0, 0, 1, 2, 3) for _ in x.shape * 2]
    if mode == "reflect":
        pads = [min(amount, size - 1) for amount, size in zip(pads, x.shape * 2)]
    elif mode == "constant" and x.shape[-1] > 1 and d.flag():
        pads[-1] = -1
    if d.opset < 11:
        d.add("Pad", x, pads=pads, mode=mode, value=d.sometimes(1.5))
    else:
        d.add("Pad", x, d.constant(pads), d.sometimes(d.fresh([], x.array.dtype)), mode=mode)


@maker()
def blocks(d: Draft) -> None:
    x = d.take("f", [4])
    if d.flag():
        d.add("DepthToSpace", x, blocksize=d.between(2, 3), mode=d.since(11, d.pick("DCR", "CRD")))
    else:
        d.add("SpaceToDepth", x, blocksize=d.between(2, 3))


def indices_into(d: Draft, size: Any, shape: list[int]) -> Any:
    return d.numbers.integers(-np.asarray(size) * (d.opset >= 11), size, shape)


@maker(2)
def gather(d: Draft) -> None:
    x = d.take(ranks=range(1, 5), empty=False)
    axis = d.axis(x.rank)
    name = d.pick("Gather", "Gather", "GatherElements", "GatherND")
    if name == "GatherND":
        batch = d.between(0, x.rank - 1) if d.opset >= 12 else 0
        sizes = x.shape[batch : d.between(batch + 1, x.rank)]
        indices = indices_into(d, sizes, [*x.shape[:batch], *d.several(d.flag(), 1, 4), len(sizes)])
        d.add(name, x, d.given(indices), batch_dims=batch or None)
        return
    shape = d.several(d.between(0, 2), 1, 4) if name == "Gather" else [d.between(1, size) for size in x.shape]
    d.add(name, x, d.given(indices_into(d, x.shape[axis], shape), d.pick(np.int32, np.int64)), axis=axis)


@maker()
def scatter(d: Draft) -> None:
    """Without a reduction, the indices must be distinct."""
    x = d.take("fi", range(1, 5), empty=False)
    reduction = d.since(16, d.pick(None, "add", "mul", "max", "min"))
    if d.flag():
        sizes = x.shape[: d.between(1, x.rank)]
        rows = d.numbers.choice(np.prod(sizes), d.between(1, min(6, np.prod(sizes))), replace=bool(reduction))
        updates = d.fresh([len(rows), *x.shape[len(sizes) :]], x.array.dtype)
        d.add("ScatterND", x, d.given(np.transpose(np.unravel_index(rows, sizes))), updates, reduction=reduction)
        return
    axis = d.axis(x.rank)
    indices = np.argsort(d.numbers.random(x.shape), axis)[tuple(slice(d.between(1, size)) for size in x.shape)]
    updates = d.fresh(indices.shape, x.array.dtype)
    d.add(
        "ScatterElements", x, d.given(indices // 2 if reduction else indices), updates, axis=axis, reduction=reduction
    )


@maker()
def choose(d: Draft) -> None:
    x = d.take("fi", range(1, 5), empty=False)
    axis = d.axis(x.rank)
    name = d.pick("TopK", "Trilu", "OneHot", "ReverseSequence")
    if name == "TopK":
        count = d.constant([d.between(1, x.shape[axis])])
        d.add(name, x, count, outputs=2, axis=axis, largest=d.since(11, d.flag()))
    elif name == "Trilu":
        d.add(name, x, d.sometimes(d.given(d.between(-3, 3))), upper=d.flag())
    elif name == "OneHot":
        depth = d.between(1, 6)
        d.add(name, d.given(indices_into(d, depth + 2, x.shape)), d.constant(depth), d.fresh([2]), axis=axis)
    elif x.rank > 1:
        batch = d.flag()
        lengths = d.given(d.several(x.shape[batch], 1, x.shape[1 - batch]))
        d.add(name, x, lengths, batch_axis=batch, time_axis=1 - batch)


@maker(3)
def reduce(d: Draft) -> None:
    kind = d.pick("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSum", "LogSumExp")
    x = d.take("fi" if kind in ("Sum", "Max", "Min", "L1") else "f", range(1, 6), empty=False)
    given, attribute = d.moved("axes", d.axes(x.rank) if d.between(0, 4) else None, 13 if kind == "Sum" else 18)
    d.add(f"Reduce{kind}", x, given, keepdims=d.sometimes(d.flag()), exact=kind in ("Max", "Min"), **attribute)


@maker()
def along_an_axis(d: Draft) -> None:
    x = d.take("fi", range(1, 6), empty=False)
    axis = d.axis(x.rank)
    if d.flag():
        d.add(d.pick("ArgMax", "ArgMin"), x, axis=axis, keepdims=d.flag(), select_last_index=d.since(12, d.flag()))
    else:
        d.add("CumSum", x, d.constant(axis), exclusive=d.flag(), reverse=d.flag(), exact=False)


@maker()
def softmax(d: Draft) -> None:
    x = d.take("f", range(1, 5), empty=False)
    d.add(d.pick("Softmax", "LogSoftmax"), x, axis=d.axis(x.rank), exact=False)


def window(d: Draft, rank: int) -> dict[str, Any]:
    kernel = [d.pick(1, 2, 3, 3, 5) for _ in range(rank)]
    attributes: dict[str, Any] = {"kernel_shape": kernel, "strides": d.sometimes(d.several(rank, 1, 3))}
    if d.between(0, 3):
        return {**attributes, "pads": [d.between(0, size - 1) for size in kernel * 2]}
    return {
        **attributes,
        "strides": [min(size, 2) for size in kernel],
        "auto_pad": d.pick("SAME_UPPER", "SAME_LOWER", "VALID"),
    }


@maker(5)
def convolution(d: Draft) -> None:
    x = d.take("f", [3, 4, 4, 4, 5], empty=False)
    channels = x.shape[1]
    group = d.pick(1, 1, channels, d.pick(*(count for count in range(1, channels + 1) if channels % count == 0)))
    each = d.size() if group == 1 else d.pick(1, 1, 2, 3)
    attributes = window(d, x.rank - 2)
    attributes["dilations"] = d.sometimes(d.several(x.rank - 2, 1, 2)) if "pads" in attributes else None
    name = d.pick("Conv", "Conv", "Conv", "ConvTranspose")
    leading = (group * each, channels // group) if name == "Conv" else (channels, each)
    weights = d.weights(*leading, *attributes["kernel_shape"])
    d.add(name, x, weights, d.sometimes(d.weights(group * each)), group=group, exact=False, **attributes)


@maker(2)
def pool(d: Draft) -> None:
    x = d.take("f", [3, 4, 4, 5], empty=False)
    name = d.pick("MaxPool", "MaxPool", "AveragePool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool")
    attributes = {} if "Global" in name else window(d, x.rank - 2)
    if any(size < taps for size, taps in zip(x.shape[2:], attributes.get("kernel_shape", []))):
        raise Unsuitable
    if name == "AveragePool":
        attributes["count_include_pad"] = d.flag()
    if "pads" in attributes and not attributes.get("count_include_pad"):
        attributes["ceil_mode"] = d.since(22, d.flag())
    d.add(name, x, exact="Max" in name, **attributes)


@maker(3)
def matrix_product(d: Draft) -> None:
    x = d.take("f", [1, 2, 2, 3, 4], empty=False)
    count = d.size()
    if x.rank == 2 and d.flag():
        flip_a, flip_b = d.flag(), d.flag()
        weights = d.weights(*[x.shape[1 - flip_a], count][:: -1 if flip_b else 1])
        scales: dict[str, Any] = {"alpha": d.sometimes(0.5), "beta": d.sometimes(2.0)}
        d.add("Gemm", x, weights, d.weights(d.pick(1, count)), transA=flip_a, transB=flip_b, exact=False, **scales)
    elif x.rank > 1 and d.between(0, 3) == 0:
        d.add("MatMul", d.weights(count, x.shape[-2]), x, exact=False)
    else:
        batch = [d.pick(1, size) for size in x.shape[d.between(0, x.rank) : -2]]
        d.add("MatMul", x, d.weights(*batch, x.shape[-1], count), exact=False)


@maker(2)
def normalize(d: Draft) -> None:
    x = d.take("f", range(2, 5), empty=False)
    name = d.pick("BatchNormalization", "InstanceNormalization", *["LayerNormalization"] * (d.opset >= 17))
    if name == "LayerNormalization":
        axis = d.axis(x.rank)
        d.add(
            name,
            x,
            d.weights(*x.shape[axis:]),
            d.sometimes(d.weights(*x.shape[axis:])),
            axis=axis,
            epsilon=0.01,
            exact=False,
        )
        return
    parameters = [d.weights(x.shape[1]), d.weights(x.shape[1])]
    if name == "BatchNormalization":
        parameters += [d.weights(x.shape[1]), d.constant(d.numbers.uniform(0.2, 3, x.shape[1]), np.float32)]
    d.add(name, x, *parameters, epsilon=0.01, exact=False)


@maker()
def resize(d: Draft) -> None:
    x = d.take("f", [4], empty=False)
    scales = d.constant([1, 1, d.pick(0.5, 1, 2, 4), d.pick(0.5, 2, 4)], np.float32)
    if (scales.array * x.shape % 1).any():
        raise Unsuitable
    mode = d.pick("nearest", "linear")
    transform = d.pick("half_pixel", "asymmetric", "align_corners" if mode == "linear" else None)
    d.add(
        "Resize",
        x,
        d.constant([], np.float32),
        scales,
        mode=mode,
        coordinate_transformation_mode=transform,
        exact=False,
    )


@maker()
def recurrent(d: Draft) -> None:
    x = d.take("f", [3], empty=False)
    name, gates = d.pick(("RNN", 1), ("GRU", 3), ("LSTM", 4))
    direction = d.pick("forward", "reverse", "bidirectional")
    count, hidden = 1 + (direction == "bidirectional"), d.between(1, 9)
    shapes = [(gates * hidden, x.shape[2]), (gates * hidden, hidden), (2 * gates * hidden,)]
    weights = [d.constant(d.numbers.uniform(-0.3, 0.3, (count, *shape)), np.float32) for shape in shapes]
    state = d.sometimes(d.fresh([count, x.shape[1], hidden]))
    reset = d.flag() if name == "GRU" else None
    d.add(
        name,
        x,
        *weights,
        None,
        state,
        outputs=2,
        hidden_size=hidden,
        direction=direction,
        linear_before_reset=reset,
        exact=False,
    )


def body(nodes: list[tuple[str, list[str], str]], inputs: list[Any], outputs: list[Any]) -> Any:
    return helper.make_graph(
        [helper.make_node(op, names, [name]) for op, names, name in nodes], "body", inputs, outputs
    )


def declared(name: str, shape: list[int], element: int = TensorProto.FLOAT) -> Any:
    return helper.make_tensor_value_info(name, element, shape)


@maker(2)
def control(d: Draft) -> None:
    x = d.take("f", range(1, 5), empty=False)
    other = d.partner(x)
    a, b, c, i, going, again = (f"{name}{d.names}" for name in ("a", "b", "c", "i", "going", "again"))
    first, second = (d.pick("Add", "Sub", "Mul") for _ in range(2))
    name = d.pick("If", "Loop", "Scan")
    if name == "If":
        then = body([(first, [x.name, other.name], a)], [], [declared(a, x.shape)])
        otherwise = body([("Neg", [x.name], b)], [], [declared(b, x.shape)])
        d.add(name, d.fresh([], np.bool_), uses=[x, other], then_branch=then, else_branch=otherwise)
    elif name == "Loop":
        trips, stop = d.given(d.between(1, 4)), d.given(d.between(0, 5))
        stacks = trips.constant and stop.constant
        nodes = [(first, [a, other.name], b), (second, [b, a], c), ("Less", [i, stop.name], again)]
        inputs = [declared(i, [], TensorProto.INT64), declared(going, [], TensorProto.BOOL), declared(a, x.shape)]
        outputs = [declared(again, [], TensorProto.BOOL), declared(b, x.shape), declared(c, x.shape)][: 2 + stacks]
        d.add(
            name,
            trips,
            d.constant(True, np.bool_),
            x,
            outputs=1 + stacks,
            uses=[other, stop],
            body=body(nodes, inputs, outputs),
        )
    elif d.opset >= 9:
        axis = d.between(0, x.rank - 1)
        shape = x.shape[:axis] + x.shape[axis + 1 :]
        nodes = [("Add", [a, i], b), (second, [b, i], c)]
        graph = body(nodes, [declared(a, shape), declared(i, shape)], [declared(b, shape), declared(c, shape)])
        directions: dict[str, Any] = {"scan_input_directions": [d.flag()], "scan_output_directions": [d.flag()]}
        axes: dict[str, Any] = {"scan_input_axes": [axis], "scan_output_axes": [d.between(0, x.rank - 1)]}
        d.add(name, d.fresh(shape), x, outputs=2, num_scan_inputs=1, body=graph, **directions, **axes)
