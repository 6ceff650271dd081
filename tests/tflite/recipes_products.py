"""Convolutions, matrix products and pools."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from draft import CODES, FLOAT, Draft, Tensor, integers, like, recipe, span_of
from writer import table

WEIGHTED = CODES + ", int4 weights, float16 weights, hybrid"
SAME, VALID = 0, 1
BIAS_TYPES = {"int32": 2, "int64": 4}


def layer_parts(d: Draft, x: Tensor, shape: list[int], axis: int, per_channel: bool) -> tuple[Tensor, Tensor, Tensor]:
    """Weights, a bias and an output that suit each other."""
    depth = math.prod(shape) // shape[axis]
    weights = d.weights(shape, d.spread(0.01, 3) if d.quantized else depth**-0.5, axis if per_channel else None)
    bias = d.bias(shape[axis], x, weights, d.choose("int32", "int64") if x.dtype == "int16" else "int32")
    return weights, bias, d.result(span_of(x) * span_of(weights) * depth**0.5)


def bias_option(d: Draft, bias: Tensor) -> dict[str, int]:
    needed = d.dtype == "int16" and (bias.dtype == "int32" or d.chance())
    return {"quantizedBiasType": BIAS_TYPES[bias.dtype]} if needed else {}


def window(d: Draft, sizes: list[int], axes: str, dilates: bool) -> tuple[list[int], dict[str, Any]]:
    """A kernel's sizes, and the options that slide it over an input of those sizes."""
    options = {"padding": d.choose(SAME, VALID), "fusedActivationFunction": d.activation()}
    pointwise = d.chance(0.25)
    kernel = []
    for axis, size in zip(axes, sizes):
        dilation = d.choose(1, 1, 2, 3) if dilates else 1
        most = 5 if options["padding"] == SAME else min(5, (size - 1) // dilation + 1)
        kernel.append(1 if pointwise else min(most, d.choose(3, d.between(1, 5))))
        options["stride" + axis] = d.choose(1, 1, 2, 3)
        if dilates:
            options[f"dilation{axis}Factor"] = dilation
    return kernel, options


@recipe("CONV_2D", WEIGHTED, chains=True)
def conv(d: Draft, name: str) -> Tensor:
    x = d.input(d.image())
    kernel, options = window(d, x.shape[1:3], "HW", dilates=True)
    groups = d.choose(1, 1, *(count for count in (2, 3) if x.shape[3] % count == 0))
    shape = [groups * d.channels(), *kernel, x.shape[3] // groups]
    weights, bias, y = layer_parts(d, x, shape, 0, d.chance(0.7) or (d.form == "hybrid" and groups > 1))
    return d.add(name, [x, weights, bias], y, "Conv2D", **options, **bias_option(d, bias))


@recipe("DEPTHWISE_CONV_2D", WEIGHTED, chains=True)
def depthwise(d: Draft, name: str) -> Tensor:
    x = d.input(d.image())
    kernel, options = window(d, x.shape[1:3], "HW", dilates=True)
    multiplier = d.choose(1, 1, 1, 2, 3) if x.shape[3] < 70 else 1
    weights, bias, y = layer_parts(d, x, [1, *kernel, x.shape[3] * multiplier], 3, d.chance(0.7) or d.form == "hybrid")
    if d.dtype == "int16":
        bias = d.bias(bias.shape[0], x, weights, "int64")
    return d.add(name, [x, weights, bias], y, "DepthwiseConv2D", depthMultiplier=multiplier, **options)


@recipe("CONV_3D", FLOAT)
def conv_3d(d: Draft, name: str) -> Tensor:
    x = d.input([d.between(1, 2), *(d.between(1, 6) for _ in range(3)), d.between(1, 9)])
    kernel, options = window(d, x.shape[1:4], "DHW", dilates=True)
    weights, bias, y = layer_parts(d, x, [*kernel, x.shape[4], d.between(1, 20)], 4, False)
    return d.add(name, [x, weights, d.choose(bias, None)], y, "Conv3D", **options)


@recipe("TRANSPOSE_CONV", CODES + ", hybrid")
@recipe("CONV_3D_TRANSPOSE", FLOAT)
def transposed(d: Draft, name: str) -> Tensor:
    axes = "HW" if name == "TRANSPOSE_CONV" else "DHW"
    sizes = [d.between(1, 18 // len(axes)) for _ in axes]
    kernel, options = window(d, sizes, axes, dilates=axes == "DHW")
    inputs = []
    for axis, size, taps in zip(axes, sizes, kernel):
        reach = (taps - 1) * options.get(f"dilation{axis}Factor", 1) if options["padding"] == VALID else 0
        inputs.append((size - reach - 1) // options["stride" + axis] + 1)
    x = d.input([d.between(1, 2), *inputs, d.between(1, 20)])
    count = d.between(1, 20)
    shape = integers([x.shape[0], *sizes, count])
    if axes == "DHW":
        weights, bias, y = layer_parts(d, x, [*kernel, count, x.shape[-1]], 3, False)
        return d.add(name, [shape, weights, x, bias], y, "Conv3D", **options)
    weights, bias, y = layer_parts(d, x, [count, *kernel, x.shape[-1]], 0, d.chance() or d.form == "hybrid")
    operands = [shape, weights, x, bias][: d.choose(3, 4)]
    return d.add(name, operands, y, "TransposeConv", **options, **bias_option(d, bias))


@recipe("FULLY_CONNECTED", WEIGHTED)
def fully_connected(d: Draft, name: str) -> Tensor:
    x = d.input(d.shape())
    keeps_axes = d.chance()
    depth = x.shape[-1] if keeps_axes else math.prod(x.shape[d.between(0, len(x.shape) - 1) :])
    weights, bias, y = layer_parts(d, x, [d.channels(), depth], 0, d.chance())
    if d.form == "int8" and np.ndim(weights.scale) == 0 and d.chance(0.3):
        weights.zero = d.between(-127, 127)
    options = {"keepNumDims": keeps_axes, "asymmetricQuantizeInputs": d.chance(), **bias_option(d, bias)}
    operands = [x, weights, d.choose(bias, bias, None)]
    return d.add(name, operands, y, "FullyConnected", fusedActivationFunction=d.activation(), **options)


@recipe("BATCH_MATMUL", "float32, int8, 16x8, hybrid")
def batch_matmul(d: Draft, name: str) -> Tensor:
    # With several batch axes, the hybrid kernel mixes up its rows' scales.
    batch = [d.between(1, 3) for _ in range(d.between(0, 1 if d.form == "hybrid" else 3))]
    rows, depth, columns = d.between(1, 9), d.channels(), d.channels()
    left, right = d.choose(1, -1), d.choose(1, -1)
    a = d.input(d.broadcastable(batch) + [rows, depth][::left])
    shape = d.broadcastable(batch) + [depth, columns][::right]
    if left < 0 and shape[-3:-2] == [1] and len(a.shape) > 2:
        shape[-3] = a.shape[-3]  # the runtime would fold a's batch into the wrong axis
    b = d.weights(shape, 1) if d.form == "hybrid" else d.operand(d.tensor(1), shape)
    y = Tensor("int32") if d.form == "int8" and d.chance(0.2) else d.result(span_of(a) * depth**0.5)
    return d.add(name, [a, b], y, "BatchMatMul", adjX=left < 0, adjY=right < 0, asymmetricQuantizeInputs=d.chance())


@recipe("AVERAGE_POOL_2D MAX_POOL_2D", CODES, chains=True)
@recipe("L2_POOL_2D", FLOAT, chains=True)
def pool(d: Draft, name: str) -> Tensor:
    x = d.input(d.image())
    kernel, options = window(d, x.shape[1:3], "HW", dilates=False)
    height, width = x.shape[1:3] if d.chance(0.2) else kernel
    return d.add(name, [x], like(x), "Pool2D", filterHeight=height, filterWidth=width, **options)


def index_vector(d: Draft, values: Any, field: str) -> dict[str, Any]:
    kind, name = d.choose((1, "Int32Vector"), (2, "Uint16Vector"), (3, "Uint8Vector"))
    return {field + "Type": kind, field: table(name, values=[int(value) for value in values])}


@recipe("DENSIFY", "float32, int8")
def densify(d: Draft, name: str) -> Tensor:
    """Compressed rows, of single values or of blocks."""
    rows, columns, block = d.between(1, 9), d.between(1, 9), d.choose(1, 2, 4)
    x = d.input([rows, columns * block])
    stored = d.random.random((rows, columns)) < 0.4
    stored[0, 0] = True
    sparse = d.constant_like(x, [int(stored.sum()) * block])
    sparse.shape = x.shape
    segments = index_vector(d, np.cumsum([0, *stored.sum(axis=1)]), "arraySegments")
    levels = [
        table("DimensionMetadata", denseSize=rows),
        table("DimensionMetadata", format=1, **segments, **index_vector(d, stored.nonzero()[1], "arrayIndices")),
        table("DimensionMetadata", denseSize=block),
    ][: 2 + (block > 1)]
    order = list(range(len(levels)))
    sparse.sparsity = table("SparsityParameters", traversalOrder=order, blockMap=[1] * (block > 1), dimMetadata=levels)
    return d.add("MAXIMUM", [x, d.add(name, [sparse], like(x))], like(x))
