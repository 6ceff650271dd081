"""Draws a random model of a sliding window, in Tenon's language: in floats, or in 8-bit codes."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

LONGEST_PERIOD = 12
ACTIVATION_SCALE = 0.03


@dataclass(frozen=True)
class Value:
    """[1, time, channels], or that with a second spatial axis before or after time."""

    name: str
    shape: tuple[int, ...]
    axis: int
    rate: Fraction = Fraction(1)  # its rows for each frame of the first input

    @property
    def rows(self) -> int:
        return self.shape[self.axis]

    @property
    def channels(self) -> int:
        return self.shape[-1]

    def resized(self, axis: int, size: int) -> Value:
        shape = list(self.shape)
        shape[axis] = size
        return replace(self, shape=tuple(shape))


@dataclass(frozen=True)
class Input:
    name: str
    shape: tuple[int, ...]
    axis: int | None  # None if it is not pulsed
    rate: int
    zero_point: int


class Draft:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.is_quantized = seed % 2 == 0
        self.inputs: list[Input] = []
        self.lines: list[str] = []
        self.outputs: list[str] = []
        self.period = 1  # a pulse of any multiple of it suits every stride

    def between(self, low: int, high: int) -> int:
        return self.random.randint(low, high)

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def type_of(self, shape: Sequence[int] | None, zero_point: int) -> str:
        dims = "" if shape is None else str(list(shape))
        return (
            f"i8{dims} quant(scale = {ACTIVATION_SCALE}, zero_point = {zero_point})"
            if self.is_quantized
            else f"f32{dims}"
        )

    def to(self) -> str:
        """The last argument of an operator that rounds its result."""
        return f", to = {self.type_of(None, self.between(-20, 20))}" if self.is_quantized else ""

    def let(self, expression: str) -> str:
        name = f"v{len(self.lines)}"
        self.lines.append(f"{name} = {expression}")
        return name

    def make(self, like: Value, expression: str) -> Value:
        self.period = math.lcm(self.period, like.rate.denominator)
        return replace(like, name=self.let(expression))

    def constant(self, shape: Sequence[int], spread: float = 1) -> str:
        name, codes = f"c{len(self.lines)}", [self.between(-127, 127) for _ in range(math.prod(shape))]
        if self.is_quantized:
            self.lines.append(f"const {name}: i8{list(shape)} quant(scale = {spread / 73:.6g}) = {codes}")
        else:
            self.lines.append(f"const {name}: f32{list(shape)} = {[round(code * spread / 73, 4) for code in codes]}")
        return name

    def weights(self, *shape: int) -> str:
        """With a bias, so that a window of zeros gives something else."""
        bias = [round(self.random.uniform(-1, 1), 2) for _ in range(shape[0])]
        return f"{self.constant(shape, math.prod(shape[1:]) ** -0.5)}, {bias}"

    def add_input(self, shape: Sequence[int], axis: int | None, rate: int = 1) -> str:
        self.inputs.append(Input(f"x{len(self.inputs)}", tuple(shape), axis, rate, self.between(-30, 30)))
        return self.inputs[-1].name

    def stride_for(self, x: Value) -> int:
        stride = self.random.choice([1, 1, 1, 2, 2, 3])
        period = math.lcm(self.period, (x.rate / stride).denominator)
        return stride if period <= LONGEST_PERIOD and x.rows >= 6 * stride else 1

    def text(self) -> str:
        inputs = ", ".join(f"{each.name}: {self.type_of(each.shape, each.zero_point)}" for each in self.inputs)
        body = "".join(f"    {line}\n" for line in self.lines)
        return f"tenon 2\n\nmodel m({inputs}) -> ({', '.join(self.outputs)}) {{\n{body}}}\n"


def along(x: Value, in_time: int, elsewhere: int) -> list[int]:
    """A number for each spatial axis."""
    return [in_time if axis == x.axis else elsewhere for axis in range(1, len(x.shape) - 1)]


def subscript(x: Value, rows: str) -> str:
    return f"{x.name}[{':, ' * x.axis}{rows}]"


def slide(draft: Draft, x: Value, keeps_shape: bool, is_pool: bool = False) -> tuple[Value, list[int], str]:
    """The result of a random window, its sizes, and the other arguments."""
    y, axes = x, []
    for axis in range(1, len(x.shape) - 1):
        is_time, length = axis == x.axis, x.shape[axis]
        size = draft.between(1, 5 if is_time else 3)
        dilation = draft.random.choice([1, 1, 1, 2, 4, 9]) if is_time and not is_pool else 1
        stride = 1 if keeps_shape else draft.stride_for(x) if is_time else draft.between(1, 2)
        reach = (size - 1) * dilation
        choices = [(reach, 0), (reach // 2, reach - reach // 2)]
        if not keeps_shape and reach < length / 2:
            most = reach + (0 if is_pool else 2)
            choices += [(0, 0), (0, 0), (0, 0), (draft.between(0, most), draft.between(0, most))]
        pad = draft.random.choice(choices)
        y = y.resized(axis, (length + sum(pad) - reach - 1) // stride + 1)
        y = replace(y, rate=y.rate / stride) if is_time else y
        axes.append((size, stride, dilation, list(pad)))
    sizes, strides, dilations, pads = map(list, zip(*axes))
    return y, sizes, f"stride = {strides}, pad = {pads}" + ("" if is_pool else f", dilation = {dilations}")


def convolution(draft: Draft, x: Value, keeps_shape: bool = False) -> Value:
    y, sizes, arguments = slide(draft, x, keeps_shape)
    groups = draft.random.choice([1, 1, x.channels, math.gcd(x.channels, 2)])
    outputs = x.channels if keeps_shape else groups * draft.between(1, max(12 // groups, 1))
    weights = draft.weights(outputs, *sizes, x.channels // groups)
    return draft.make(y.resized(-1, outputs), f"conv({x.name}, {weights}, groups = {groups}, {arguments}{draft.to()})")


def pool(draft: Draft, x: Value) -> Value:
    y, sizes, arguments = slide(draft, x, keeps_shape=False, is_pool=True)
    kind, more = draft.random.choice([("max", ""), ("average", ""), ("average", ", count_pad = true")])
    return draft.make(y, f"{kind}_pool({x.name}, {sizes}, {arguments}{more})")


def activation(draft: Draft, x: Value) -> Value:
    return draft.make(x, f"{draft.random.choice(['relu', 'tanh', 'silu', 'leaky_relu', 'abs'])}({x.name}{draft.to()})")


def linear(draft: Draft, x: Value) -> Value:
    outputs = draft.random.choice([1, 3, 8, 17, 32])
    return draft.make(x.resized(-1, outputs), f"linear({x.name}, {draft.weights(outputs, x.channels)}{draft.to()})")


def residual(draft: Draft, x: Value) -> Value:
    branch = activation(draft, convolution(draft, x, keeps_shape=True))
    return draft.make(x, f"{draft.random.choice(['add', 'add', 'mul'])}({x.name}, {branch.name}{draft.to()})")


def difference(draft: Draft, x: Value) -> Value:
    lag = draft.between(1, max(x.rows // 3, 1))
    later, earlier = subscript(x, f"{lag}:"), subscript(x, f":{-lag}")
    return draft.make(x.resized(x.axis, x.rows - lag), f"sub({later}, {earlier}{draft.to()})")


def join_channels(draft: Draft, x: Value) -> Value:
    other = draft.constant(x.shape) if draft.chance(0.1) else convolution(draft, x, keeps_shape=True).name
    return draft.make(x.resized(-1, 2 * x.channels), f"concat({other}, {x.name}, axis = -1{draft.to()})")


def join_in_time(draft: Draft, x: Value) -> Value:
    count = draft.between(1, 3)
    other = subscript(x, f"{-count}:") if draft.chance(0.5) else draft.constant(x.resized(x.axis, count).shape)
    parts = ", ".join(draft.random.sample([other, x.name], 2))
    return draft.make(x.resized(x.axis, x.rows + count), f"concat({parts}, axis = {x.axis}{draft.to()})")


def crop(draft: Draft, x: Value) -> Value:
    first, end, step = draft.between(0, x.rows // 4), x.rows - draft.between(0, x.rows // 4), draft.stride_for(x)
    y = replace(x.resized(x.axis, len(range(first, end, step))), rate=x.rate / step)
    return draft.make(y, subscript(x, f"{first}:{end}:{step}"))


def pad(draft: Draft, x: Value) -> Value:
    before, after = ([0, *(draft.between(0, min(size - 1, 3)) for size in x.shape[1:])] for _ in range(2))
    mode = draft.random.choice(["constant", "constant, value = 0.6", "reflect", "edge"])
    y = replace(x, shape=tuple(map(sum, zip(before, x.shape, after))))
    return draft.make(y, f"pad({x.name}, before = {before}, after = {after}, mode = {mode})")


def pick_rows(draft: Draft, x: Value) -> Value:
    """Evenly, but for the ends."""
    step = draft.stride_for(x)
    before, after = ([draft.between(-x.rows, x.rows - 1) for _ in range(draft.between(0, 2))] for _ in range(2))
    picks = [*before, *range(0, x.rows, step), *after]
    y = replace(x.resized(x.axis, len(picks)), rate=x.rate / step)
    return draft.make(y, f"gather({x.name}, i32({picks}), axis = {x.axis})")


def spectrum(draft: Draft, x: Value) -> Value:
    """Of the first channel."""
    size, step = draft.random.choice([4, 6, 8]), draft.stride_for(x)
    if draft.is_quantized or len(x.shape) > 3 or x.rows < 3 * size:
        return activation(draft, x)
    y = Value("", (1, (x.rows - size) // step + 1, 5), 1, x.rate / step)
    return draft.make(y, f"spectrogram({x.name}[:, :, 0], {size}, stride = {step}, fft_size = 8) / {size}")


def rearrange(draft: Draft, x: Value) -> Value:
    if len(x.shape) == 3:
        parts = math.gcd(x.channels, 6)
        y = replace(x, shape=(1, x.rows, parts, x.channels // parts))
    elif x.axis == 2 or draft.chance(0.4):
        y = replace(x, shape=(1, x.shape[2], x.shape[1], x.channels), axis=3 - x.axis)
        return draft.make(y, f"transpose({x.name}, [0, 2, 1, 3])")
    elif draft.chance(0.7):
        y = replace(x, shape=(1, x.rows, x.shape[2] * x.channels))
    else:
        y = replace(x, shape=(1, x.rows * x.shape[2], x.channels), rate=x.rate * x.shape[2])
    return draft.make(y, f"reshape({x.name}, {list(y.shape)})")


def stack_frames(draft: Draft, x: Value) -> Value:
    count = draft.stride_for(x) if x.axis == len(x.shape) - 2 else 1
    y = replace(x.resized(x.axis, x.rows // count).resized(-1, x.channels * count), rate=x.rate / count)
    return draft.make(y, f"reshape({subscript(x, f'{x.rows % count}:')}, {list(y.shape)})")


def upsample(draft: Draft, x: Value) -> Value:
    y = replace(x.resized(x.axis, 2 * x.rows), rate=2 * x.rate)
    if draft.chance(0.5):
        return draft.make(y, f"resize({x.name}, scale = {along(x, 2, 1)}, mode = nearest)")
    weights = draft.weights(x.channels, *along(x, draft.between(2, 4), 1), x.channels)
    return draft.make(y, f"conv_transpose({x.name}, {weights}, stride = {along(x, 2, 1)}, pad = same{draft.to()})")


def across_channels(draft: Draft, x: Value) -> Value:
    picks = [draft.between(0, x.channels - 1) for _ in range(x.channels)]
    choices = [f"gather({x.name}, i32({picks}), axis = -1)", f"reverse({x.name}, axis = -1)"]
    choices += [f"sub({x.name}, max({x.name}, axes = -1, keep_axes = true){draft.to()})"]
    if not draft.is_quantized:
        choices += [f"softmax({x.name})", f"cumulative_sum({x.name})", f"rms_norm({x.name}, epsilon = 0.1)"]
    return draft.make(x, draft.random.choice(choices))


def multiply_from_left(draft: Draft, x: Value) -> Value:
    matrix = draft.constant([5, x.channels], x.channels**-0.5)
    return draft.make(x.resized(-1, 5), f"transpose(matmul({matrix}, transpose({x.name}){draft.to()}))")


def add_other_input(draft: Draft, x: Value) -> Value:
    """One that is pulsed too, at the same rate or at twice that, or one that is not."""
    if x.rate.denominator > 1 or draft.chance(0.2):
        other = draft.add_input([x.channels], None)
    else:
        factor = draft.between(1, 2)
        other = draft.add_input(x.resized(x.axis, x.rows * factor).shape, x.axis, int(x.rate) * factor)
        other = f"max_pool({other}, {along(x, factor, 1)})"
    return draft.make(x, f"add({x.name}, {other}{draft.to()})")


def mix_window(draft: Draft, x: Value) -> Value:
    """What leaves no row as it was in the run before."""
    mean = f"mean({x.name}, axes = {x.axis}, keep_axes = true)"
    choices = [f"sub({x.name}, {mean}{draft.to()})", f"reverse({x.name}, axis = {x.axis})"]
    return draft.make(x, draft.random.choice([*choices, f"add({x.name}, {draft.constant(x.shape)}{draft.to()})"]))


def head(draft: Draft, x: Value) -> str:
    name, width = x.name, x.channels
    kinds = ["rows", "mean", "max", "pool", "dense", "last", "last", "some", "state"]
    kind = draft.random.choice(
        kinds + (["attention", "lstm"] * 2 if len(x.shape) == 3 and not draft.is_quantized else [])
    )
    if kind in ("mean", "max"):
        return draft.let(f"{kind}({name}, axes = {x.axis})")
    if kind == "pool":
        return draft.let(f"global_average_pool({name})")
    if kind == "dense":
        return draft.let(f"linear(flatten({name}), {draft.weights(2, math.prod(x.shape))}{draft.to()})")
    if kind in ("last", "some"):
        return draft.let(subscript(x, "-1" if kind == "last" else f"{draft.between(0, x.rows - 1)}:"))
    if kind == "attention":
        return draft.let(f"attention({linear(draft, x).name}[:, :, :1], {name}[:, :, :1], {name}, heads = 1)")
    if kind == "lstm":
        weights, output = f"{draft.constant([12, width], width**-0.5)}, {draft.constant([12, 3], 0.5)}", draft.let("0")
        draft.lines.append(f"_, {output}, _ = lstm({name}, {weights})")
        return output
    if kind == "state":
        peak = f"peak{len(draft.lines)}"
        values, element = (f"codes({name})", "i8") if draft.is_quantized else (name, "f32")
        draft.lines += [f"state {peak}: {element}{list(x.shape)} = 0", f"{peak} = maximum({peak}, {values})"]
        return draft.let(peak)
    return draft.let(name)


LAYERS: dict[Callable[[Draft, Value], Value], float] = {
    convolution: 8,
    pool: 2,
    activation: 2,
    linear: 1,
    residual: 3,
    difference: 1,
    join_channels: 1,
    join_in_time: 1,
    crop: 1,
    pad: 2,
    pick_rows: 1,
    spectrum: 2,
    rearrange: 2,
    stack_frames: 1,
    upsample: 1,
    across_channels: 1,
    multiply_from_left: 0.5,
    add_other_input: 1,
    mix_window: 0.3,
}


def draw_model(seed: int) -> Draft:
    draft = Draft(seed)
    window, across, channels = draft.between(26, 72), draft.between(1, 4), draft.random.choice([1, 2, 3, 8, 16, 40])
    if draft.chance(0.15):  # short rows and long pulses, as of samples
        window, across, channels, draft.period = draft.between(900, 1500), 1, draft.between(1, 2), 12
    shape, axis = draft.random.choice(
        [((1, window, channels), 1), ((1, window, across, channels), 1), ((1, across, window, channels), 2)]
    )
    if draft.chance(0.3):
        name = f"channels_last({draft.add_input((1, channels, *shape[1:-1]), axis + 1)})"
    else:
        name = draft.add_input(shape, axis)
    x = draft.make(Value(name, shape, axis), name)
    for _ in range(draft.between(2, 7)):
        if x.rows < 4 or math.prod(x.shape) > 12000:
            break
        x = draft.random.choices(list(LAYERS), list(LAYERS.values()))[0](draft, x)
        if draft.chance(0.05):
            draft.outputs.append(head(draft, x))
    draft.outputs.append(head(draft, x))
    return draft
