"""A random ONNX model in the making. ONNX Runtime runs each node as it is added, so every value is known."""

from __future__ import annotations

import os
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or ONNX Runtime reports its use over the network

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper
from running import mismatch

T = TypeVar("T")
MOST_ELEMENTS = 6000
NOISE = 1e-5  # of a tensor's largest magnitude: well above what rounding in another order does

onnxruntime.set_default_logger_severity(4)


class Unsuitable(Exception):
    """The node is invalid, too large, or so sensitive to rounding that no comparison would mean anything."""


@dataclass(eq=False)
class Value:
    name: str
    array: Any
    shadows: list[Any]  # what it might be, had each earlier step rounded differently
    constant: bool = False

    @property
    def shape(self) -> list[int]:
        return list(self.array.shape)

    @property
    def rank(self) -> int:
        return int(self.array.ndim)

    def declaration(self) -> Any:
        return helper.make_tensor_value_info(self.name, helper.np_dtype_to_tensor_dtype(self.array.dtype), self.shape)


@dataclass(eq=False)
class Step:
    node: Any
    inputs: list[Value]  # those that its bodies use included
    outputs: list[Value]


def model_of(steps: Sequence[Step], opset: int) -> tuple[Any, list[Value], list[Value]]:
    """The model, its inputs and its outputs. What these steps use but do not give is an input."""
    used = list(dict.fromkeys(value for step in steps for value in step.inputs))
    given = [value for step in steps for value in step.outputs]
    inputs = [value for value in used if value not in given and not value.constant]
    outputs = [value for value in given if value not in used]
    graph = helper.make_graph(
        [step.node for step in steps],
        "random",
        [value.declaration() for value in inputs],
        [
            value.declaration() if value.array is not None else helper.make_empty_tensor_value_info(value.name)
            for value in outputs
        ],
        [numpy_helper.from_array(value.array, value.name) for value in used if value.constant],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10), inputs, outputs


def plain_session(model: Any) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])


class Draft:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.opset = self.pick(7, 9, 10, 11, 12, 13, 14, 16, 17, 18, 19, 20, 21, 22, 23)
        self.steps: list[Step] = []
        self.pool: list[Value] = []
        self.names = 0

    def pick(self, *choices: T) -> T:
        return self.random.choice(choices)

    def between(self, low: int, high: int) -> int:
        return self.random.randint(low, high)

    def several(self, count: int, low: int, high: int) -> list[int]:
        return [self.between(low, high) for _ in range(count)]

    def flag(self) -> int:
        return self.between(0, 1)

    def sometimes(self, value: T) -> T | None:
        return value if self.flag() else None

    def since(self, opset: int, value: T) -> T | None:
        return value if self.opset >= opset else None

    def size(self) -> int:
        return self.pick(1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 16, 17, 33)

    def axis(self, rank: int) -> int:
        return self.axes(rank, 1)[0]

    def axes(self, rank: int, count: int | None = None) -> list[int]:
        if rank < (count or 1):
            raise Unsuitable
        chosen = self.random.sample(range(rank), count or self.between(1, rank))
        return [axis - rank if self.opset >= 11 and self.flag() else axis for axis in chosen]

    def value(self, array: Any, constant: bool) -> Value:
        self.names += 1
        return Value(f"v{self.names}", array, [array, array], constant)

    def constant(self, values: Any, dtype: Any = np.int64) -> Value:
        return self.value(np.asarray(values, dtype), constant=True)

    def given(self, values: Any, dtype: Any = np.int64) -> Value:
        """As a constant or as an input."""
        return self.value(np.asarray(values, dtype), constant=bool(self.flag()))

    def fresh(self, shape: Sequence[int], dtype: Any = np.float32, constant: bool | None = None) -> Value:
        """Floats are eighths, so that there are ties, and sums are often exact."""
        if np.prod(shape) > MOST_ELEMENTS:
            raise Unsuitable
        whole = self.numbers.integers(-16, 17, tuple(shape))
        array = whole / 8 if np.dtype(dtype).kind == "f" else whole > 0 if np.dtype(dtype).kind == "b" else whole
        return self.value(np.asarray(array).astype(dtype), bool(self.flag()) if constant is None else constant)

    def weights(self, *shape: int) -> Value:
        return self.fresh(shape, constant=self.random.random() < 0.85)

    def take(self, kinds: str = "fiub", ranks: Sequence[int] = range(6), empty: bool = True) -> Value:
        """Mostly one of the latest values, so that chains form for the backend to fuse."""
        fitting = [
            value
            for value in self.pool
            if value.array.dtype.kind in kinds and value.rank in ranks and (empty or value.array.size)
        ]
        if fitting and self.random.random() < 0.93:
            return self.pick(*fitting[-2:]) if self.random.random() < 0.7 else self.pick(*fitting)
        dtypes = [np.float32] * 8 + [np.int32, np.int64, np.int8, np.uint8, np.bool_]
        dtype = self.pick(*(dtype for dtype in dtypes if np.dtype(dtype).kind in kinds))
        shape = [self.size() for _ in range(self.pick(*ranks))]
        if empty and shape and self.random.random() < 0.04:
            shape[self.axis(len(shape))] = 0
        return self.fresh(shape, dtype, constant=False)

    def partner(self, x: Value, dtype: Any = None) -> Value:
        """A value that broadcasts with x."""
        dtype = dtype or x.array.dtype
        alike = [value for value in self.pool if value.shape == x.shape and value.array.dtype == dtype]
        if alike and self.flag():
            return self.pick(*alike)
        return self.fresh([self.pick(1, size, size) for size in x.shape[self.between(0, x.rank) :]], dtype)

    def moved(self, name: str, values: list[int] | None, opset: int) -> tuple[Value | None, dict[str, Any]]:
        """A list that is an attribute before `opset`, and an input from then on."""
        if values is None or self.opset < opset:
            return None, {name: values}
        return self.constant(values), {}

    def add(
        self,
        op: str,
        *inputs: Value | None,
        outputs: int = 1,
        exact: bool = True,
        uses: Sequence[Value] = (),
        **attributes: Any,
    ) -> Value:
        """Attributes that are None are left out. An operator is `exact` if all runtimes round it alike."""
        results = [self.value(None, constant=False) for _ in range(outputs)]
        names = [value.name if value else "" for value in inputs]
        while names and not names[-1]:
            names.pop()
        node = helper.make_node(op, names, [value.name for value in results], **attributes)
        step = Step(node, [*filter(None, inputs), *uses], results)
        arrays, *shadows = self.evaluate(step)
        for k, result in enumerate(results):
            result.array = arrays[k]
            if result.array.size > MOST_ELEMENTS or result.rank > 5 or not (np.abs(result.array * 1.0) < 1e4).all():
                raise Unsuitable
            noise = self.noise(result.array, step) if not exact and result.array.dtype.kind == "f" else None
            result.shadows = [
                shadow[k] if noise is None else np.asarray(shadow[k] + sign * noise, result.array.dtype)
                for shadow, sign in zip(shadows, (1, -1))
            ]
            if any(mismatch([result.array], [shadow], slack=300) for shadow in result.shadows):
                raise Unsuitable
        self.steps.append(step)
        self.pool += results
        return results[0]

    def noise(self, array: Any, step: Step) -> Any:
        largest = max(np.abs(array).max(initial=0), np.abs(step.inputs[0].array * 0.1).max(initial=0))
        return NOISE * largest * self.numbers.choice([-1, 1], array.shape)

    def evaluate(self, step: Step) -> list[list[Any]]:
        model, inputs, _ = model_of([step], self.opset)
        feeds = [{value.name: [value.array, *value.shadows][k] for value in inputs} for k in range(3)]
        try:
            session = plain_session(model)
            return [session.run(None, feed) for feed in feeds]
        except Exception as error:  # ONNX Runtime's errors have no common base of their own
            raise Unsuitable from error

    def grow(self, makers: Sequence[Callable[[Draft], object]], count: int) -> None:
        while len(self.steps) < count:
            try:
                self.pick(*makers)(self)
            except Unsuitable:
                continue
