"""A model to time: its options, what Tenon says about it, and the inputs that every engine gets."""

from __future__ import annotations

import json
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx

TENON = Path(os.environ.get("TENON", Path(__file__).resolve().parents[1] / "build/tenon")).resolve()


class Failure(Exception):
    """A program that we ran gave up."""


def output_of(*words: object) -> str:
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True, check=False)
    if done.returncode:
        raise Failure(done.stderr.strip() or f"{words[0]} ended with status {done.returncode}")
    return done.stdout


def numpy_type(port: dict[str, Any]) -> Any:
    """Integers of odd widths are held in the next wider type."""
    name = port["type"]
    if name == "bool":
        return np.dtype(bool)
    if name == "bf16":
        raise Failure(f"{port['name']} is bf16, which NumPy lacks")
    return np.dtype(name[0] + str(next(size for size in (1, 2, 4, 8) if 8 * size >= int(name[1:]))))


def seeded_input(port: dict[str, Any]) -> Any:
    """Wide integers are usually indices or masks, so they are 0 or 1."""
    generator = np.random.default_rng(port["position"])
    dtype = numpy_type(port)
    if dtype.kind == "f":
        return generator.uniform(-1, 1, port["shape"]).astype(dtype)
    if dtype.kind == "b" or dtype.itemsize > 2:
        return generator.integers(0, 2, port["shape"]).astype(dtype)
    values = 2 ** int(port["type"][1:])
    low = -values // 2 if dtype.kind == "i" else 0
    return generator.integers(low, low + values, port["shape"]).astype(dtype)


def stored_input(case: Path, port: dict[str, Any]) -> Any:
    """None if the case lacks this input, or is a stream."""
    stem = case / f"input_{port['position']}"
    if stem.with_suffix(".npy").exists():
        array = np.load(stem.with_suffix(".npy"))
    elif stem.with_suffix(".pb").exists():
        array = onnx.numpy_helper.to_array(onnx.load_tensor(str(stem.with_suffix(".pb"))))
    else:
        return None
    return np.array(array, numpy_type(port), order="C") if list(array.shape) == port["shape"] else None


@dataclass
class Model:
    path: Path
    options: list[str] = field(default_factory=list)  # --shape and --set, as Tenon takes them
    facts: dict[str, Any] = field(default_factory=dict)  # from `tenon inspect --json`
    inputs: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.path.resolve().parent.name if self.path.stem == "model" else self.path.stem

    def describe(self, target: str) -> None:
        self.facts = json.loads(output_of(TENON, "inspect", self.path, "--json", "--target", target, *self.options))
        ports = self.facts["inputs"]
        for case in sorted(self.path.parent.glob("test_*")):
            self.inputs = {port["name"]: stored_input(case, port) for port in ports}
            if all(array is not None for array in self.inputs.values()):
                return
        self.inputs = {port["name"]: seeded_input(port) for port in ports}

    def constant(self, name: str, dtype: Any, shape: list[int]) -> Any:
        """The value that --set gives this input, or None. Symbolic dimensions in `shape` are 1."""
        given = dict(text.split("=", 1) for flag, text in zip(self.options, self.options[1:]) if flag == "--set")
        if name not in given:
            return None
        if given[name].lower().endswith(".npy"):
            return np.load(given[name]).astype(dtype)
        return np.resize(np.array(json.loads(f"[{given[name]}]"), dtype), shape)

    def macs(self, in_integers: bool) -> int:
        return sum(layer["macs"] for layer in self.facts["layers"] if ("accumulator_bits" in layer) == in_integers)
