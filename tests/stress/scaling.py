#!/usr/bin/env python3
"""Checks that 10 times the layers, or 10 times the weights, cost at most 15 times the time and memory to compile."""

from __future__ import annotations

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from measure import Outcome, measure

GROWTH, MOST_COST = 10, 15
generator = np.random.default_rng(0)


class Model:
    """A .tenon model in the making. Every weight differs, so that no two layers can be shared."""

    def __init__(self, x_type: str) -> None:
        self.x_type = x_type
        self.lines: list[str] = []
        self.weights: dict[str, Any] = {}

    def floats(self, *shape: int) -> str:
        return self.stored(generator.standard_normal(shape, np.float32) / 8)

    def codes(self, element: str, *shape: int) -> str:
        most = 2 ** (int(element[1:]) - 1) - 1
        stored = self.stored(generator.integers(-most, most + 1, shape, np.int8))
        scales = self.stored(generator.uniform(0.001, 0.002, shape[0]).astype(np.float32))
        name = f"codes{len(self.weights)}"
        self.lines.append(f"const {name}: {element}{list(shape)} quant(axis = 0, scale = {scales}) = {stored}")
        return name

    def stored(self, array: Any) -> str:
        name = f"w{len(self.weights)}"
        self.weights[name] = array
        return f'weight("{name}")'

    def add(self, line: str) -> None:
        self.lines.append(line)

    def save(self, folder: Path) -> Path:
        np.savez(folder / "w.npz", **self.weights)
        body = "\n".join(self.lines)
        text = f'tenon 1\nweights "w.npz"\nmodel m(x: {self.x_type}) -> (y) {{\n{body}\ny = x\n}}\n'
        (folder / "m.tenon").write_text(text)
        return folder / "m.tenon"


def some_codes() -> str:
    return f"i8 quant(scale = {generator.uniform(0.05, 0.1):.6f}, zero_point = -3)"


def float_residuals(count: int, folder: Path) -> Path:
    m = Model("f32[1, 8, 8, 8]")
    for _ in range(count):
        m.add(f"x = x + relu(conv(x, {m.floats(8, 3, 3, 8)}, {m.floats(8)}, pad = same))")
    return m.save(folder)


def integer_residuals(count: int, folder: Path) -> Path:
    m = Model("i8[1, 8, 8, 8] quant(scale = 0.1)")
    for _ in range(count):
        m.add(f"t = depthwise_conv(x, {m.codes('i8', 8, 3, 3, 1)}, pad = same, to = {some_codes()})")
        m.add(f"t = conv(t, {m.codes('i8', 8, 1, 1, 8)}, {m.floats(8)}, to = {some_codes()})")
        m.add(f"x = add(x, t, to = {some_codes()})")
    return m.save(folder)


def transformer(count: int, folder: Path) -> Path:
    m = Model("f32[1, 8, 16]")
    for _ in range(count):
        m.add(f"q, k, v = split(linear(layer_norm(x, {m.floats(16)}), {m.floats(48, 16)}), 3, axis = -1)")
        m.add(f"x = x + gelu(linear(attention(q, k, v, heads = 2), {m.floats(16, 16)}))")
    return m.save(folder)


def recurrent(count: int, folder: Path) -> Path:
    m = Model("f32[1, 6, 8]")
    for _ in range(count):
        m.add(f"x, _, _ = lstm(x, {m.floats(32, 8)}, {m.floats(32, 8)}, {m.floats(32)})")
    return m.save(folder)


def long_skips(count: int, folder: Path) -> Path:
    """As in a U-Net, half of all tensors are live at once."""
    m = Model("f32[1, 16]")
    for i in range(count):
        m.add(f"x = tanh(linear(x, {m.floats(16, 16)}))\nskip{i} = x")
    for i in reversed(range(count)):
        m.add(f"x = linear(x, {m.floats(16, 16)}) * skip{i}")
    return m.save(folder)


def branches(count: int, folder: Path) -> Path:
    m = Model("f32[1, 16]")
    parts = (f"linear(tanh(linear(x, {m.floats(8, 16)})), {m.floats(4, 8)})" for _ in range(count))
    m.add(f"x = concat({', '.join(parts)}, axis = 1)")
    return m.save(folder)


def views_and_joins(count: int, folder: Path) -> Path:
    m = Model("f32[64, 4]")
    for _ in range(count):
        m.add("x = concat(x[1:], tanh(x[:1]), axis = 0)")
    return m.save(folder)


def onnx_quantizers(count: int, folder: Path) -> Path:
    """Channels first, with quantizers around each float layer."""
    make, nodes = onnx.helper.make_node, []
    weights: dict[str, Any] = {"zero": np.int8(0)}
    for i in range(count):
        weights[f"s{i}"] = np.float32(generator.uniform(0.01, 0.02))
        weights[f"w{i}"] = generator.integers(-127, 128, (8, 8, 3, 3), np.int8)
        nodes += [
            make("QuantizeLinear", [f"x{i}", f"s{i}", "zero"], [f"q{i}"]),
            make("DequantizeLinear", [f"q{i}", f"s{i}", "zero"], [f"d{i}"]),
            make("DequantizeLinear", [f"w{i}", f"s{i}", "zero"], [f"k{i}"]),
            make("Conv", [f"d{i}", f"k{i}"], [f"c{i}"], pads=[1] * 4),
            make("Relu", [f"c{i}"], [f"x{i + 1}"]),
        ]
    x, y = (onnx.helper.make_tensor_value_info(f"x{i}", onnx.TensorProto.FLOAT, [1, 8, 8, 8]) for i in (0, count))
    stored = [onnx.numpy_helper.from_array(np.asarray(array), name) for name, array in weights.items()]
    graph = onnx.helper.make_graph(nodes, "g", [x], [y], stored)
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 18)]), folder / "m.onnx")
    return folder / "m.onnx"


def float_weights(count: int, folder: Path) -> Path:
    m = Model("f32[1, 16, 16, 128]")
    m.add(f"x = relu(conv(x, {m.floats(count, 3, 3, 128)}, {m.floats(count)}, pad = same))")
    return m.save(folder)


def integer_weights(count: int, folder: Path) -> Path:
    m = Model("i8[1, 16, 16, 128] quant(scale = 0.1)")
    m.add(f"x = conv(x, {m.codes('i8', count, 3, 3, 128)}, {m.floats(count)}, pad = same, to = {some_codes()})")
    return m.save(folder)


def narrow_weights(count: int, folder: Path) -> Path:
    m = Model(f"f32[1, {count}]")
    m.add(f"x = linear(x, {m.codes('i4', 1024, count)})")
    return m.save(folder)


# The smaller size of each is large enough that starting the program is a small part of the cost.
FAMILIES: dict[Callable[[int, Path], Path], int] = {
    float_residuals: 100,
    integer_residuals: 50,
    transformer: 30,
    recurrent: 50,
    long_skips: 200,
    branches: 200,
    views_and_joins: 400,
    onnx_quantizers: 100,
    float_weights: 512,
    integer_weights: 1024,
    narrow_weights: 1024,
}


def cost(family: Callable[[int, Path], Path], size: int, repeats: int, options: list[str]) -> Outcome:
    with tempfile.TemporaryDirectory() as scratch:
        model = family(size, Path(scratch))
        outcomes = [measure("compile", model, "-o", Path(scratch, str(i)), *options) for i in range(repeats)]
    return min(outcomes, key=lambda outcome: (outcome.status == 0, outcome.seconds))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `tenon compile`, as --target=T.")
    parser.add_argument("parts", nargs="*", help="try only the models whose names contain one of these")
    parser.add_argument("--repeats", type=int, default=3, help="the fastest counts")
    arguments, options = parser.parse_known_args()
    families = [each for each in FAMILIES if any(part in each.__name__ for part in arguments.parts or [""])]
    failed = 0
    for family in families:
        small, large = (cost(family, FAMILIES[family] * by, arguments.repeats, options) for by in (1, GROWTH))
        time, memory = large.seconds / small.seconds, large.megabytes / small.megabytes
        passed = small.status == large.status == 0 and max(time, memory) <= MOST_COST
        failed += not passed
        print(
            f"{'ok  ' if passed else 'FAIL'} {family.__name__:18} {small.seconds:5.2f} to {large.seconds:5.2f} s,"
            f" {time:4.1f} times; {small.megabytes:4.0f} to {large.megabytes:4.0f} MB, {memory:4.1f} times",
            (small.message or large.message)[:500],
            flush=True,
        )
    print(f"{len(families) - failed} passed, {failed} failed")
    return 1 if failed or not families else 0


if __name__ == "__main__":
    sys.exit(main())
