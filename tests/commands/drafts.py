"""Small seeded models and samples, for the tests of the quantizer."""

from __future__ import annotations

import json
import math
import random
import struct
from collections.abc import Callable, Sequence
from pathlib import Path
from subprocess import CompletedProcess

Tenon = Callable[..., "CompletedProcess[str]"]

FORMATS = {"<f4": "f", "<f2": "e", "<i8": "q"}
SAMPLES = 48


def save(path: Path, shape: Sequence[int], values: Sequence[float], kind: str = "<f4") -> None:
    header = repr({"descr": kind, "fortran_order": False, "shape": tuple(shape)}).ljust(117) + "\n"
    path.write_bytes(b"\x93NUMPY\1\0\x76\0" + header.encode() + struct.pack(f"<{len(values)}{FORMATS[kind]}", *values))


class Draft:
    """Writes m.tenon and its samples, x.npy."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.random = folder, random.Random(1)
        self.lines: list[str] = []

    def constant(self, shape: Sequence[int], values: Sequence[float], element: str = "f32") -> str:
        name = f"w{len(self.lines)}"
        self.lines.append(f"const {name}: {element}{list(shape)} = {[round(value, 7) for value in values]}")
        return name

    def dot(
        self,
        x: str,
        shape: Sequence[int],
        attributes: str = "",
        rows: Sequence[float] = (),
        columns: Sequence[float] = (),
        element: str = "f32",
    ) -> str:
        """`rows` and `columns` multiply the output and the input channels."""
        length = math.prod(shape[1:])
        rows, columns = rows or [1] * shape[0], columns or [1] * shape[-1]
        gain = math.sqrt(2 / length)
        values = [self.random.gauss(0, gain) * row * columns[k % shape[-1]] for row in rows for k in range(length)]
        weights = self.constant(shape, values, element)
        bias = self.constant(shape[:1], [self.random.gauss(0, 0.2) * row for row in rows], element)
        return f"@dot({x}, {weights}, {bias}{attributes})"

    def layer(self, name: str, expression: str) -> None:
        self.lines.append(f'layer "{name}" "Step" {{\n{name} = {expression}\n}}')

    def write(self, shape: list[int], element: str = "f32") -> None:
        body = "\n".join(self.lines)
        (self.folder / "m.tenon").write_text(f"tenon 1\nmodel m(x: {element}{shape}) -> (y) {{\n{body}\n}}\n")
        values = [self.random.gauss(0.3, 1) for _ in range(SAMPLES * math.prod(shape))]
        save(self.folder / "x.npy", [SAMPLES, *shape[1:]], values)


def write_network(draft: Draft) -> None:
    same = ", before = 1, after = 1"
    draft.layer("stem", f"@min(@max({draft.dot('x', [8, 3, 3, 2], same)}, 0), 6)")
    draft.layer("deep", f"@max({draft.dot('stem', [8, 3, 3, 1], same + ', groups = 8')}, 0)")
    draft.layer("join", f"@max(@add({draft.dot('deep', [8, 1, 1, 8])}, stem), 0)")
    draft.layer("side", draft.dot("join", [4, 3, 3, 8], same))
    draft.layer("swish", "@mul(side, @sigmoid(side))")
    draft.layer("pool", "@window(@concat(join, swish, axis = 3), max, size = [2, 2], stride = 2)")
    draft.layer("mean", "@reshape(@div(@reduce(pool, sum, axes = [1, 2]), 9), shape = [1, 12])")
    draft.layer("y", draft.dot("mean", [5, 12]))
    draft.write([1, 6, 6, 2])


def write_skewed(draft: Draft, element: str = "f32", skew: float = 2.5) -> None:
    rows = [skew ** (channel - 4) for channel in range(8)]
    draft.layer("first", f"@max({draft.dot('x', [8, 6], rows=rows, element=element)}, 0)")
    draft.layer("y", draft.dot("first", [4, 8], columns=[1 / row for row in rows], element=element))
    draft.write([1, 6], element)


def error_of(tenon: Tenon, model: str, *options: object) -> float:
    done = tenon("eval", model, "--inputs", "x.npy", "--against", "m.tenon", "--json", *(options or ["--interpret"]))
    return float(json.loads(done.stdout)["outputs"][0]["relative_error"])


def quantize(tenon: Tenon, *options: object, status: int = 0) -> CompletedProcess[str]:
    return tenon("quantize", "m.tenon", "--calibration", "x.npy", "-o", "q.tenon", *options, status=status)


def quantized_error(tenon: Tenon, *options: object) -> float:
    quantize(tenon, *options)
    return error_of(tenon, "q.tenon")


def text_of(tenon: Tenon) -> str:
    return tenon("opt", "q.tenon").stdout
