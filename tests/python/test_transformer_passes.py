"""Equalization and rotation keep the function of seeded transformers, and lower the error of rounding them."""

import importlib.util
import re
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

TOKENS, WORDS = 6, 20


class Transformer:
    """Writes a model with outliers of two kinds.

    Fixed channels of the stream, the gains, the heads and the MLP are `outlier` times the others. Each word, and each
    row of weights, has one value of its own that is `spike` times the others.
    """

    def __init__(self, seed, outlier, spike=1, **shape):
        self.random = np.random.default_rng(seed)
        self.outlier = outlier
        self.spike = spike
        self.shape = SimpleNamespace(**shape)
        self.width = self.shape.heads * self.shape.depth
        self.weights = {}
        self.steps = []

    def constant(self, values):
        name = f"w{len(self.weights)}"
        self.weights[name] = values.astype(np.float32)
        self.steps.append(f'const {name}: f32{list(values.shape)} = weight("{name}")')
        return name

    def named(self, expression):
        self.steps.append(f"s{len(self.steps)} = {expression}")
        return f"s{len(self.steps) - 1}"

    def sizes(self, count):
        return np.where(np.arange(count) == self.random.integers(count), self.outlier, 1.0)

    def spiky(self, rows, columns):
        values = self.random.normal(size=(rows, columns))
        values[range(rows), self.random.integers(columns, size=rows)] += self.spike - 1
        return values / values.std()

    def linear(self, x, rows, columns):
        """`rows` is the size of each output, and `columns` that of each input."""
        weights = self.spiky(len(rows), len(columns)) / np.sqrt(len(columns))
        bias = f", {self.constant(self.random.normal(size=len(rows)) * rows / 4)}" if self.shape.biases else ""
        return self.named(f"@dot({x}, {self.constant(weights * rows[:, None] / columns)}{bias})")

    def norm(self, x, sizes):
        gain = self.constant(self.random.uniform(0.5, 1.5, self.width) * sizes)
        if self.shape.norm == "rms":
            return self.named(f"rms_norm({x}, {gain})")
        return self.named(f"layer_norm({x}, {gain}, {self.constant(self.random.normal(size=self.width) * sizes / 4)})")

    def turned_by_position(self, x):
        half = self.shape.depth // 2
        angles = np.tile(np.arange(TOKENS)[:, None] * 0.7 ** np.arange(half), 2)
        swapped = f"concat([-{x}[:, :, {half}:], {x}[:, :, :{half}]], axis = 2)"
        return self.named(f"{x} * {self.constant(np.cos(angles))} + {swapped} * {self.constant(np.sin(angles))}")

    def attention(self, x, columns):
        heads, depth, shared = self.shape.heads, self.shape.depth, self.shape.shared
        keys = np.concatenate([np.tile(self.sizes(depth // 2), 2) for _ in range(heads // shared)])
        values = np.concatenate([self.sizes(depth) for _ in range(heads // shared)])

        def for_each_head(sizes):
            return np.repeat(sizes.reshape(-1, depth), shared, 0).ravel()

        rows = [1 / for_each_head(keys), keys, values]
        if self.shape.fused:
            whole, ends = self.linear(x, np.concatenate(rows), columns), np.cumsum([0, *map(len, rows)])
            parts = [f"{whole}[:, {start}:{end}]" for start, end in pairwise(ends)]
        else:
            parts = [self.linear(x, sizes, columns) for sizes in rows]
        q, k, v = (self.named(f"transpose(reshape({part}, [{TOKENS}, -1, {depth}]), [1, 0, 2])") for part in parts)
        if self.shape.rotary:
            q, k = self.turned_by_position(q), self.turned_by_position(k)
        repeated = [heads // shared, shared, TOKENS, depth]
        k, v = (f"reshape(broadcast(unsqueeze({t}, [1]), {repeated}), [{heads}, {TOKENS}, {depth}])" for t in (k, v))
        context = self.named(f"matmul(softmax(matmul({q}, transpose({k})) / {depth**0.5}), {v})")
        joined = f"reshape(transpose({context}, [1, 0, 2]), [{TOKENS}, -1])"
        return self.linear(joined, np.ones(self.width), for_each_head(values))

    def mlp(self, x, columns):
        even = np.ones(2 * self.width)
        sizes = self.sizes(len(even)) if self.shape.gated else even
        hidden = self.linear(x, even, columns)
        hidden = f"silu({hidden}) * {self.linear(x, sizes, columns)}" if self.shape.gated else f"gelu({hidden})"
        return self.linear(hidden, np.ones(self.width), sizes)

    def write(self, folder):
        even = np.ones(self.width)
        table = self.spiky(WORDS, self.width)
        table[:, self.random.integers(self.width)] += (self.outlier - 1) / 2
        x = self.named(f"gather({self.constant(table)}, tokens)")
        sizes = even
        for block in [self.attention, self.mlp] * 2:
            if self.shape.norm == "after":
                total = self.named(f"{x} / {self.constant(sizes)} + {block(x, sizes)}")
                sizes = self.sizes(self.width)
                x = self.norm(total, sizes)
            else:
                sizes = self.sizes(self.width)
                x = self.named(f"{x} + {block(self.norm(x, sizes), sizes)}")
        y = self.linear(self.norm(x, even), np.ones(WORDS), even)
        np.savez(folder / "w.npz", **self.weights)
        lines = [
            "tenon 1",
            'weights "w.npz"',
            f"model m(tokens: i32[{TOKENS}]) -> (y) {{",
            *self.steps,
            f"y = {y}",
            "}",
        ]
        (folder / "m.tenon").write_text("\n".join(lines))
        for name in "calibration", "fresh":
            np.save(folder / f"{name}.npy", self.random.integers(WORDS, size=(8, TOKENS), dtype=np.int32))


def random_shape(seed):
    random = np.random.default_rng(seed)
    flags = dict(zip(("biases", "fused", "rotary", "gated"), random.random(4) < 0.5))
    sizes = {"heads": 2 * int(random.integers(1, 3)), "depth": int(random.choice([4, 6, 8, 10]))}
    return {"norm": ("rms", "layer", "after")[seed % 3], "shared": int(random.integers(1, 3)), **flags, **sizes}


KINDS = {
    "llama": {"norm": "rms", "biases": False, "fused": False, "rotary": True, "gated": True, "shared": 2},
    "gpt": {"norm": "layer", "biases": True, "fused": True, "rotary": False, "gated": False, "shared": 1},
    "bert": {"norm": "after", "biases": True, "fused": False, "rotary": False, "gated": False, "shared": 1},
}


@pytest.mark.parametrize("seed", range(12))
def test_the_function_stays(tenon, tmp_path, seed):
    Transformer(seed, 5, **random_shape(seed)).write(tmp_path)
    tenon("run", "m.tenon", "fresh.npy", "--interpret", "-o", "before")
    wanted = np.load(tmp_path / "before/output_0.npy")
    for passes in "rotate", "equalize", "equalize-activations", "default,equalize,rotate,equalize-activations,rotate":
        tenon("opt", "m.tenon", "--pass", passes, "--calibration", "calibration.npy", "-o", "after.tenon")
        tenon("run", "after.tenon", "fresh.npy", "--interpret", "-o", "after")
        np.testing.assert_allclose(np.load(tmp_path / "after/output_0.npy"), wanted, atol=1e-4, err_msg=passes)


@pytest.mark.parametrize("first", ["fold", "default"])
@pytest.mark.parametrize("kind", ["llama", "gpt"])
def test_a_rotated_stream_has_no_gains_and_no_means(tenon, tmp_path, kind, first):
    Transformer(1, 5, heads=4, depth=6, **KINDS[kind]).write(tmp_path)
    text = tenon("opt", "m.tenon", "--pass", f"{first},rotate").stdout
    assert len(re.findall(r"@reduce\(\w+, sum, axes = \[1\]", text)) == 5
    assert not re.search(r"f32\[6, 24\] = @(mul|add)\(\w+, c\d", text)


@pytest.fixture
def errors(tenon, tmp_path):
    """Of the model in tmp_path: plain, equalized, rotated, and both. Each has a value for each scheme."""
    script = importlib.util.spec_from_file_location("bench", Path(__file__).parents[2] / "bench/preparation.py")
    bench = importlib.util.module_from_spec(script)
    script.loader.exec_module(bench)
    bench.TENON = str(tenon.program)

    def measure():
        samples = [tmp_path / "calibration.npy"], [tmp_path / "fresh.npy"]
        rows = bench.measure(tmp_path / "m.tenon", *samples, "--interpret")
        for passes, row in rows.items():
            print(f"{passes:38}", *(f"{error:8.1%}" for error in row))
        return np.array(list(rows.values()))

    return measure


@pytest.mark.parametrize("kind", KINDS)
def test_equalization_serves_outliers_of_fixed_channels(errors, tmp_path, kind):
    Transformer(1, 20, heads=4, depth=12, **KINDS[kind]).write(tmp_path)
    plain, equalized, _, _ = errors()
    assert (equalized < plain * [0.3, 0.8, 0.4]).all()


@pytest.mark.parametrize("kind", ["llama", "gpt"])
def test_rotation_serves_outliers_of_any_channel(errors, tmp_path, kind):
    Transformer(1, 1, 20, heads=4, depth=12, **KINDS[kind]).write(tmp_path)
    plain, equalized, rotated, both = errors()
    assert (rotated < plain * [0.95, 0.7, 0.9]).all() and (both < equalized * 0.9).all()


def test_a_huge_weight_does_not_enlarge_the_largest_channel(tenon, tmp_path):
    model = "tenon 1\nmodel m(x: f32[1, 8]) -> (y) { y = @dot(x, f32([[256, 1, 1, 1, 1, 1, 1, 1]])) }"
    (tmp_path / "m.tenon").write_text(model)
    np.save(tmp_path / "x.npy", np.float32([[16, 1, 1, 1, 1, 1, 1, 1]]))
    text = tenon("opt", "m.tenon", "--pass", "equalize-activations", "--calibration", "x.npy").stdout
    assert "f32[8] = [0.5, 1, 1, 1, 1, 1, 1, 1]" in text
