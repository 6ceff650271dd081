"""Random float graphs between quantizers give the same codes after find-integers, but for near ties."""

import os

import numpy as np
import pytest

SHAPE = (2, 4, 4, 3)
RANGES = {"i8": (-128, 127), "u8": (0, 255), "u3": (0, 7), "i16": (-32768, 32767), "u1": (0, 1)}
ROWS = np.array([4, 0, 2, 1])
ROUNDINGS = ["half_even", "half_away", "floor", "toward_zero"]


class Writer:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.lines = []

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def let(self, expression):
        self.lines.append(f"t{len(self.lines)} = {expression}")
        return f"t{len(self.lines) - 1}"

    def const(self, element, values):
        self.lines.append(f"const c{len(self.lines)}: {element}{list(values.shape)} = {values.ravel().tolist()}")
        return f"c{len(self.lines) - 1}"

    def reals(self, shapes=((1,), (1,), (3,), (4, 1))):
        shape = self.pick(shapes)
        odd = self.random.choice([1, 1, 1, 1, 1, 1, 0, 1e-6, 50], shape)
        return self.const("f32", np.float32(self.random.normal(size=shape) * odd))

    def dequantized(self, codes, element, shape=(1,)):
        low, high = RANGES[element]
        scale = self.const("f32", np.float32(self.random.uniform(1, 9, shape) / (high - low)))
        zero = self.const(element, self.random.integers(low, high + 1, shape) * self.pick([0, 1]))
        return self.let(f"@dequantize({codes}, {scale}, {zero})")

    def dot(self, x):
        element, groups = self.pick(list(RANGES)), self.pick([1, 3])
        codes = self.const(element, self.random.integers(*RANGES[element], (3, 2, 3, 3 // groups), endpoint=True))
        weights = self.dequantized(codes, element, self.pick([(1,), (3, 1, 1, 1)]))
        return f"@dot({x}, {weights}, groups = {groups}, before = [1, 1], after = [0, 1])"

    def step(self, x, y):
        window = "size = [2, 3], before = [0, 1], after = [1, 1]"
        steps = [
            lambda: f"@{self.pick(['add', 'sub', 'mul', 'min', 'max'])}({x}, {self.reals()})",
            lambda: f"@{self.pick(['add', 'sub', 'mul', 'min', 'max'])}({self.reals()}, {x})",
            lambda: f"@{self.pick(['add', 'sub', 'mul', 'min', 'max'])}({x}, {y})",
            lambda: f"@{self.pick(['neg', 'abs'])}({x})",
            lambda: f"@select(@less({x}, 0), @mul({x}, {self.reals()}), {x})",
            lambda: f"@window({x}, {self.pick(['sum', 'max', 'min'])}, {window})",
            lambda: f"@add(@reduce({x}, {self.pick(['sum', 'max'])}, axes = [{self.pick([1, 3])}]), {y})",
            lambda: f"@transpose({x}, order = [0, 2, 1, 3])",
            lambda: f"@reshape(@transpose({x}, order = [0, 3, 1, 2]), shape = {list(SHAPE)})",
            lambda: f"@view(@concat({x}, {y}, axis = 3), shape = {list(SHAPE)}, offset = 1, strides = [96, 24, 6, 1])",
            lambda: f"@gather(@pad({x}, f32(0), after = [0, 1, 0, 0]), {self.const('i32', ROWS)}, axis = 1)",
            lambda: self.dot(x),
        ]
        return self.let(self.pick(steps)())


@pytest.mark.parametrize("seed", range(int(os.environ.get("TENON_SEEDS", "100"))))
def test_random_graph(tenon, tmp_path, seed):
    writer = Writer(seed)
    elements = [writer.pick(list(RANGES)) for _ in "ab"]
    for name, element in zip("ab", elements):
        dtype = {"i8": np.int8, "i16": np.int16}.get(element, np.uint8)
        np.save(tmp_path / f"{name}.npy", writer.random.integers(*RANGES[element], SHAPE, dtype, endpoint=True))
    values = [writer.dequantized(name, element) for name, element in zip("ba", elements[::-1])]
    for _ in range(writer.random.integers(1, 5)):
        values.append(writer.step(values[-1], writer.pick(values)))

    def run(result, passes):
        header = f"tenon 1\nmodel m(a: {elements[0]}{list(SHAPE)}, b: {elements[1]}{list(SHAPE)}) -> (y) {{"
        (tmp_path / "m.tenon").write_text("\n".join([header, *writer.lines, f"y = {result}", "}"]))
        tenon("run", "m.tenon", "a.npy", "b.npy", "--interpret", "--pass", passes, "-o", ".")
        return np.load(tmp_path / "output_0.npy").astype(np.float64)

    floats = run(values[-1], "")
    scale = max(np.abs(floats).max(), 0.5) / 137.77
    codes = f"@quantize({values[-1]}, f32({scale}), i8(3), rounding = {writer.pick(ROUNDINGS)}, to = i8)"
    expected, actual = run(codes, ""), run(codes, "default")
    halves = 2 * floats / scale
    near_tie = np.abs(halves - np.round(halves)) < 0.02
    assert (np.abs(actual - expected) <= near_tie).all()
    np.testing.assert_allclose(run(values[-1], "default"), floats, atol=scale / 100)
