#!/usr/bin/env python3
"""Sets the error, size and speed of `tenon quantize` beside ONNX Runtime's quantizers and NNCF, as a Markdown table.

A case is a folder with model.onnx, calibration_K.npy and fresh_K.npy for each input K, and perhaps labels.npy and an
empty file named transformer. quantizer_cases.py makes some. The peers' models are kept for the next run.
"""

from __future__ import annotations

import argparse
import contextlib
import hashlib
import re
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import native
import numpy as np
from models import TENON, Failure, Model, output_of
from peer_quantizers import Quantizer, Samples, peer_quantizers
from peers import Task, idle_onnx, start_onnx_runtime, start_openvino
from timing import Engine, fastest

PACKAGES = {"ONNX Runtime": "onnxruntime", "NNCF": "nncf", "OpenVINO": "openvino"}


@dataclass
class Case:
    folder: Path
    model: Model

    def files(self, stem: str) -> list[Path]:
        return [self.folder / f"{stem}_{k}.npy" for k in range(len(self.model.inputs))]

    def samples(self, stem: str) -> Samples:
        inputs = self.model.inputs
        arrays = [np.load(file).reshape(-1, *like.shape) for file, like in zip(self.files(stem), inputs.values())]
        return [dict(zip(inputs, sample)) for sample in zip(*arrays, strict=True)]

    def digest(self) -> str:
        """Of all that a peer's result depends on."""
        digest = hashlib.sha256(" ".join(map(metadata.version, PACKAGES.values())).encode())
        for file in Path(__file__).with_name("peer_quantizers.py"), self.model.path, *self.files("calibration"):
            digest.update(file.read_bytes())
        return digest.hexdigest()[:16]


@dataclass
class Entrant:
    size: int
    engine: Engine
    idle: Engine | None = None  # whose time is the cost of a call from Python


def size_of(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.iterdir())


def in_runtime(case: Case, path: Path) -> Entrant:
    """An ONNX file runs in ONNX Runtime, and NNCF's own format in OpenVINO."""
    names = [port["name"] for port in case.model.facts["outputs"]]
    weights = path.with_suffix(".bin").read_bytes() if path.suffix == ".xml" else b""
    task = Task(path.suffix, path.read_bytes(), case.model.inputs, names, weights)
    start = start_openvino if path.suffix == ".xml" else start_onnx_runtime
    return Entrant(len(task.contents) + len(weights), start(task, 1), start(idle_onnx(task), 1))


def by_peer(case: Case, quantize: Quantizer, folder: Path) -> Entrant:
    if not folder.exists():
        draft = folder.with_suffix(".partial")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        with contextlib.redirect_stdout(sys.stderr):
            quantize(case.model.path, case.samples("calibration"), draft)
        draft.rename(folder)
    return in_runtime(case, next(path for path in folder.iterdir() if path.suffix != ".bin"))


def by_tenon(case: Case, suffix: str) -> Entrant:
    with tempfile.TemporaryDirectory() as written, tempfile.TemporaryDirectory() as code:
        path = Path(written, "model" + suffix)
        output_of(TENON, "quantize", case.model.path, "--calibration", *case.files("calibration"), "-o", path)
        if suffix == ".onnx":
            return in_runtime(case, path)
        model = Model(path)
        model.describe("native")
        return Entrant(size_of(path.parent), native.build_model(model, "native", 1, Path(code)))


def contestants(case: Case, args: argparse.Namespace) -> dict[str, Callable[[], Entrant]]:
    makers: dict[str, Callable[[], Entrant]] = {"Tenon": partial(by_tenon, case, ".tenon")}
    if args.exported:
        makers["Tenon, in ONNX Runtime"] = partial(by_tenon, case, ".onnx")
    cache = args.cache / f"{case.model.name}-{case.digest()}"
    for name, quantize in peer_quantizers((case.folder / "transformer").exists()).items():
        makers[name] = partial(by_peer, case, quantize, cache / re.sub(r"\W+", "-", name).lower())
    return makers


def outputs_on(engine: Engine, samples: Samples) -> list[Any]:
    runs = []
    for sample in samples:
        engine.feed(list(sample.values()))
        engine.repeat(1)
        runs.append([np.array(output, np.float64).ravel() for output in engine.outputs()])
    return [np.stack(output) for output in zip(*runs)]


def worst_error(outputs: list[Any], truth: list[Any]) -> float:
    return float(np.max([np.linalg.norm(got - wanted) / np.linalg.norm(wanted) for got, wanted in zip(outputs, truth)]))


def top_1(scores: Any, labels: Any) -> float:
    """One score is the logit of class 1."""
    return float(np.mean((scores.argmax(1) if scores.shape[1] > 1 else scores[:, 0] > 0) == labels))


def column(numbers: list[float], show: Callable[[float], str], best: Callable[[list[float]], float]) -> list[str]:
    """The first is the float model's. The best of the others is bold, with those that print the same."""
    texts = [show(number) for number in numbers]
    winner = show(best(numbers[1:])) if len(numbers) > 1 else None
    return [f"**{text}**" if k and text == winner else text for k, text in enumerate(texts)]


def compare(case: Case, args: argparse.Namespace) -> tuple[list[list[str]], list[str]]:
    """The table's rows, and those who gave no model."""
    entrants, failed = {"None (f32 in ONNX Runtime)": in_runtime(case, case.model.path)}, []
    for name, make in contestants(case, args).items():
        print(f"{case.model.name}: {name}", file=sys.stderr)
        try:
            entrants[name] = make()
        except Exception as error:  # each tool has exceptions of its own
            print(" ".join(str(error).split())[-400:], file=sys.stderr)
            failed.append(name)
    fresh = case.samples("fresh")
    outputs = [outputs_on(entrant.engine, fresh) for entrant in entrants.values()]
    accuracy = [""] * len(outputs)
    if (case.folder / "labels.npy").exists():
        labels = np.load(case.folder / "labels.npy")
        accuracy = column([100 * top_1(each[0], labels) for each in outputs], "{:.1f} %".format, max)
    work = {name: entrant.engine.repeat for name, entrant in entrants.items()}
    work |= {f"idle {name}": entrant.idle.repeat for name, entrant in entrants.items() if entrant.idle}
    times = fastest(work, args.seconds)
    micros = [1e6 * max(times[name] - times.get(f"idle {name}", 0), 0) for name in entrants]
    columns = [
        [case.model.name] + [""] * len(outputs),
        list(entrants),
        ["", *column([100 * worst_error(each, outputs[0]) for each in outputs], "{:.2f} %".format, min)[1:]],
        accuracy,
        column([entrant.size / 1000 for entrant in entrants.values()], "{:,.1f}".format, min),
        column(micros, lambda time: f"{time:,.{0 if time >= 100 else 1}f}", min),
    ]
    return [list(row) for row in zip(*columns)] + [["", name, "no model", "", "", ""] for name in failed], failed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("cases", type=Path, nargs="+", metavar="CASE")
    add("--cache", type=Path, default=Path("build/bench/peers"), help="for the peers' models (%(default)s)")
    add("--seconds", type=float, default=3, help="of timing for each case (%(default)s)")
    add("--exported", action="store_true", help="also run what `tenon quantize -o model.onnx` writes in ONNX Runtime")
    args = parser.parse_args()
    print("| Model | Quantizer | Error | Top-1 | Size, kB | Time, µs |\n|---|---|--:|--:|--:|--:|")
    tenon_failed = False
    for folder in args.cases:
        case = Case(folder, Model(folder / "model.onnx"))
        case.model.describe("native")
        rows, failed = compare(case, args)
        print("\n".join(f"| {' | '.join(row)} |" for row in rows), flush=True)
        tenon_failed |= any(name.startswith("Tenon") for name in failed)
    peers = ", ".join(f"{name} {metadata.version(package)}" for name, package in PACKAGES.items())
    print(f"\n- Hardware: {native.hardware()}\n- Code: {native.tools()}\n- Peers: {peers}")
    return int(tenon_failed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Failure, OSError) as problem:
        sys.exit(str(problem))
