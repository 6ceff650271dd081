"""A TensorFlow Lite model under construction, and the random choices that go into it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

Item = TypeVar("Item")
Shape = Sequence[int]

RUNS = 3  # each model runs this many times in a row, keeping its state

# The forms in which an operator is tried: the type of its data, and that of its weights.
FORMS = {
    "float32": ("float32", "float32"),
    "int8": ("int8", "int8"),
    "uint8": ("uint8", "uint8"),
    "int8 state": ("int8", "int8"),
    "16x8": ("int16", "int8"),
    "int4 weights": ("int8", "int4"),
    "float16 weights": ("float32", "float16"),
    "hybrid": ("float32", "int8"),
    "int32": ("int32", "int32"),
    "int64": ("int64", "int64"),
    "bool": ("bool", "bool"),
}
QUANTIZED = ("int8", "uint8", "int16", "int4")


@dataclass(eq=False)
class Tensor:
    dtype: str
    shape: list[int] = field(default_factory=list)
    scale: Any = None  # a number, or one per index of `axis`
    zero: int = 0
    axis: int = 0
    data: Any = None  # of a constant
    samples: Any = None  # of an input: its value in each run
    is_variable: bool = False
    sparsity: Any = None
    blocks: tuple[Tensor, Tensor | None, int] | None = None  # the scales, the zero points and the size of its blocks
    signature: list[int] | None = None  # the shape, with -1 where it is left open
    table_codes: tuple[bytes, bytes, int] | None = None  # if compression metadata lists it: codes, tables and bits

    def real(self) -> Any:
        return ((self.samples if self.data is None else self.data).astype(np.float64) - self.zero) * self.scale


@dataclass
class Operator:
    name: str
    inputs: list[Tensor | None]
    outputs: list[Tensor]
    options_type: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    intermediates: list[Tensor] = field(default_factory=list)


@dataclass(eq=False)
class Graph:
    inputs: list[Tensor] = field(default_factory=list)
    outputs: list[Tensor] = field(default_factory=list)
    operators: list[Operator] = field(default_factory=list)

    def add(
        self, name: str, inputs: Sequence[Tensor | None], output: Tensor, table: str = "", /, **options: Any
    ) -> Tensor:
        self.add_many(name, inputs, [output], table, **options)
        return output

    def add_many(
        self, name: str, inputs: Sequence[Tensor | None], outputs: list[Tensor], table: str = "", /, **options: Any
    ) -> None:
        """`table` names the options in the schema, less "Options". An option that is a Graph becomes a subgraph."""
        self.operators.append(Operator(name, list(inputs), outputs, table, options))


def code_range(dtype: str) -> tuple[int, int]:
    return (-8, 7) if dtype == "int4" else (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))


def like(tensor: Tensor, shape: Shape | None = None) -> Tensor:
    return Tensor(tensor.dtype, list(tensor.shape if shape is None else shape), tensor.scale, tensor.zero)


def integers(values: Any, dtype: str = "int32") -> Tensor:
    data = np.array(values, dtype)
    return Tensor(dtype, list(data.shape), data=data)


class Draft(Graph):
    """One case: an operator in one form, or a short chain."""

    def __init__(self, form: str, seed: Sequence[int]) -> None:
        super().__init__()
        self.form = form
        self.dtype, self.weight_dtype = FORMS[form]
        self.quantized = self.dtype in QUANTIZED
        self.random = np.random.default_rng(seed)
        self.has_ties = self.chance(0.25)  # scales are powers of two, so that roundings often meet a tie
        self.previous: Tensor | None = None  # in a chain, what the next operator takes
        self.real_result: Any = None  # set where TensorFlow has no kernel; the codes may then be a little off
        self.slack = 1  # by this many steps

    def between(self, low: int, high: int) -> int:
        return int(self.random.integers(low, high + 1))

    def chance(self, probability: float = 0.5) -> bool:
        return bool(self.random.random() < probability)

    def choose(self, *items: Item) -> Item:
        return items[self.between(0, len(items) - 1)]

    def spread(self, low: float, high: float) -> float:
        return math.exp(self.random.uniform(math.log(low), math.log(high)))

    def channels(self) -> int:
        return self.choose(self.between(1, 9), self.between(1, 40), self.choose(1, 3, 8, 16, 17, 32, 64, 65))

    def shape(self, lowest_rank: int = 1, highest_rank: int = 4) -> list[int]:
        rank = self.between(lowest_rank, highest_rank)
        return [self.between(1, 4) for _ in range(rank - 1)] + [self.channels()][:rank]

    def image(self, least: int = 1) -> list[int]:
        return [self.choose(1, 1, 2), self.between(least, least + 8), self.between(least, least + 8), self.channels()]

    def axis(self, rank: int) -> int:
        return self.between(-rank, rank - 1)

    def scale(self, about: float) -> float:
        return 2.0 ** round(math.log2(about)) if self.has_ties else float(np.float32(about))

    def tensor(self, span: float, dtype: str = "", shape: Shape = ()) -> Tensor:
        """If it is quantized, its codes cover about `span` on either side of their middle."""
        dtype = dtype or self.dtype
        if dtype not in QUANTIZED:
            return Tensor(dtype, list(shape))
        low, high = code_range(dtype)
        zero = self.choose(low, high, (low + high + 1) // 2, self.between(low, high), self.between(low, high))
        return Tensor(dtype, list(shape), self.scale(2 * span / (high - low)), 0 if dtype == "int16" else zero)

    def result(self, span: float) -> Tensor:
        """For values of about that size. Some results mostly saturate, and some hardly leave zero."""
        span *= self.choose(1, 1, self.spread(0.3, 3), self.spread(0.05, 20))
        return self.tensor(max(span, 2e-4))  # TensorFlow refuses a RELU6 whose limit is past 32 bits of steps

    def values(self, dtype: str, shape: Shape, span: float) -> Any:
        if dtype == "bool":
            return self.random.random(shape) < 0.5
        if dtype.startswith("float"):
            return self.random.uniform(-span, span, shape).astype(dtype)
        low, high = code_range(dtype) if dtype in QUANTIZED else (-20, 20)
        codes = self.random.integers(low, high + 1, shape)
        extremes = np.where(self.random.random(shape) < 0.5, low, high)
        return np.where(self.random.random(shape) < 0.1, extremes, codes).astype(dtype.replace("int4", "int8"))

    def input(self, shape: Shape, span: float = 0, dtype: str = "") -> Tensor:
        if self.previous:
            tensor, self.previous = self.previous, None
            return tensor
        span = span or (self.spread(0.01, 100) if self.quantized else 2)
        tensor = self.tensor(span, dtype, shape)
        return self.feed(tensor, self.values(tensor.dtype, (RUNS, *shape), span))

    def feed(self, tensor: Tensor, samples: Any) -> Tensor:
        tensor.samples = np.asarray(samples).astype(tensor.dtype)
        tensor.shape = list(tensor.samples.shape[1:])
        self.inputs.append(tensor)
        return tensor

    def input_like(self, model: Tensor, shape: Shape) -> Tensor:
        return self.feed(like(model), self.values(model.dtype, (RUNS, *shape), 2))

    def constant_like(self, model: Tensor, shape: Shape, span: float = 2) -> Tensor:
        data = self.values(model.dtype, shape, span)
        return Tensor(model.dtype, list(shape), model.scale, model.zero, data=data)

    def operand(self, model: Tensor, shape: Shape) -> Tensor:
        return self.constant_like(model, shape) if self.chance(0.3) else self.input_like(model, shape)

    def indices(self, shape: Shape, end: Any, dtype: str = "int32") -> Tensor:
        samples = self.random.integers(0, end, (RUNS, *shape))
        return integers(samples[0], dtype) if self.chance(0.4) else self.feed(Tensor(dtype), samples)

    def broadcastable(self, shape: Shape) -> list[int]:
        if self.chance():
            return list(shape)
        return [self.choose(size, 1) for size in shape[self.between(0, len(shape)) :]]

    def weights(self, shape: Shape, span: float, channel_axis: int | None = None, dtype: str = "") -> Tensor:
        dtype = dtype or self.weight_dtype
        tensor = self.constant_like(self.tensor(span, dtype), shape, span)
        if dtype == "float16":
            return self.add("DEQUANTIZE", [tensor], Tensor("float32", list(shape)))
        if dtype in QUANTIZED and dtype != "uint8":
            tensor.zero = 0
            tensor.data = np.maximum(tensor.data, -code_range(dtype)[1])
            if channel_axis is not None:
                tensor.axis = channel_axis
                tensor.scale = np.array(
                    [self.scale(tensor.scale * self.spread(0.2, 2)) for _ in range(shape[channel_axis])]
                )
        return tensor

    def bias(self, count: int, x: Tensor, weights: Tensor, dtype: str = "int32") -> Tensor:
        if not self.quantized:
            return self.constant_like(Tensor("float32"), [count], 1)
        limit = code_range(x.dtype)[1] * code_range(weights.dtype)[1]
        data = self.random.integers(-limit, limit, count).astype(dtype)
        return Tensor(dtype, [count], np.float32(x.scale) * np.float32(weights.scale), data=data)

    def activation(self) -> int:
        return self.choose(0, 0, 1, 2, 3)


def span_of(tensor: Tensor) -> float:
    if tensor.scale is None:
        return 2
    low, high = code_range(tensor.dtype)
    return float(np.mean(tensor.scale)) * (high - low) / 2


Maker = Callable[[Draft, str], Any]


@dataclass
class Recipe:
    operator: str
    forms: list[str]
    make: Maker  # adds the operator, and returns its output or a list of them
    chains: bool  # it takes any image, and gives one


RECIPES: list[Recipe] = []

FLOAT = "float32"
BYTES = "float32, int8, uint8"
CODES = "float32, int8, uint8, 16x8"
NUMBERS = "float32, int8, uint8, 16x8, int32, int64"


def recipe(operators: str, forms: str, chains: bool = False) -> Callable[[Maker], Maker]:
    def register(make: Maker) -> Maker:
        RECIPES.extend(Recipe(name, forms.split(", "), make, chains) for name in operators.split())
        return make

    return register
