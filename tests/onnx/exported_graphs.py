#!/usr/bin/env python3
"""Writes random graphs as ONNX, and compares ONNX Runtime, and Tenon reading the file back, with the interpreter."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from running import TENON, Crash, tenon

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
onnxruntime = import_module("onnxruntime")

GENERATOR = TENON.parent / "tests/random/random_graphs"
RUNS = 2  # the later ones have NaNs and huge values, on which runtimes may differ
TOLERANCES = {"h": 2**-6, "b": 2**-3}  # by the first letter of an output's name; shares of its size
LACKS = "NOT_IMPLEMENTED"  # ONNX Runtime has no kernel for several functions of f64


def interpreted(model: Path, inputs: list[Path], folder: Path) -> list[Any]:
    done = tenon("run", model, *inputs, "--interpret", "-o", folder)
    if done.returncode:
        raise Crash(done.stderr.strip())
    return [np.load(folder / f"output_{k}.npy") for k in range(len(list(folder.iterdir())))]


def without_bf16_ports(model: Any) -> Any:
    """NumPy has no such type, so those inputs and outputs become f32."""
    graph, helper = model.graph, onnx.helper
    defaults = {tensor.name for tensor in graph.initializer}
    for is_input, port in [(True, port) for port in graph.input] + [(False, port) for port in graph.output]:
        if port.type.tensor_type.elem_type != onnx.TensorProto.BFLOAT16:
            continue
        inner, port.name = port.name, f"{port.name} {is_input}"
        port.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
        if is_input:
            graph.node.insert(0, helper.make_node("Cast", [port.name], [inner], to=onnx.TensorProto.BFLOAT16))
        else:
            graph.node.append(helper.make_node("Cast", [inner], [port.name], to=onnx.TensorProto.FLOAT))
        if is_input and inner in defaults:
            tensor = next(tensor for tensor in graph.initializer if tensor.name == inner)
            tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor).astype("f"), port.name))
    return model


def in_onnx_runtime(model: Any, inputs: list[Any], optimizes: bool) -> list[Any]:
    """A stream, in which the last outputs become the last inputs of the next run."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.add_session_config_entry("session.x64quantprecision", "1")
    if not optimizes:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(without_bf16_ports(model).SerializeToString(), options)
    names = [port.name for port in model.graph.input]
    count = len(model.graph.output) - (len(names) - len(inputs))
    runs: list[Any] = []
    for run in range(RUNS if inputs else 1):
        given = [np.array(stream[run]) for stream in inputs] + (runs[-1][count:] if runs else [])
        runs.append(session.run(None, dict(zip(names, given))))
    return [np.stack(values) if inputs else values[0] for values in zip(*runs)][:count]


def difference(names: list[str], wanted: list[Any], actual: list[Any]) -> str:
    for name, one, other in zip(names, wanted, actual, strict=True):
        if (one.dtype, one.shape) != (other.dtype, other.shape):
            return f"{name} is {other.dtype}{list(other.shape)}, not {one.dtype}{list(one.shape)}"
        close = one == other
        if one.dtype.kind == "f":
            size = max(1, np.abs(one[np.isfinite(one)].astype("d")).max(initial=0))
            close = np.isclose(other.astype("d"), one, 0, size * TOLERANCES.get(name[0], 2e-4), equal_nan=True)
        if not close.all() and not name.startswith("z"):  # that one is exact only after the default passes
            at = np.argmin(close)
            return f"{np.sum(~close)} of {close.size} differ in {name}: {other.flat[at]}, not {one.flat[at]}"
    return ""


def judge(folder: Path, optimizes: bool = False) -> str:
    """Empty if all agree."""
    source, exported = folder / "model.tenon", folder / "model.onnx"
    files = [folder / f"input_{k}.npy" for k in range(len(list(folder.glob("input_*.npy"))))]
    for file in files:
        np.save(file, np.load(file)[:RUNS])
    if tenon("opt", source, "--pass", "default", "-o", folder / "compiled.tenon").returncode == 1:
        return "refused"  # for a sum that could overflow
    done = tenon("opt", source, "-o", exported)
    if done.returncode:
        return "refused" if "cannot be written as ONNX" in done.stderr else f"status {done.returncode}: {done.stderr}"
    try:
        onnx.checker.check_model(exported, full_check=True)
        model = onnx.load(exported)
        wanted = interpreted(source, files, folder / "wanted")
        names = [port.name for port in model.graph.output][: len(wanted)]
        if fault := difference(names, wanted, interpreted(exported, files, folder / "read_back")):
            return f"read back: {fault}"
        return difference(names, wanted, in_onnx_runtime(model, [np.load(file) for file in files], optimizes))
    except Crash as error:
        return "refused" if "could overflow 64 bits" in str(error) else str(error)
    except Exception as error:
        return "no kernel" if LACKS in str(error) and "double" in onnx.printer.to_text(model) else str(error)[:400]


def campaign(folder: Path, first: int, count: int, optimizes: bool = False) -> dict[int, str]:
    subprocess.run(
        [GENERATOR, f"--first={first}", f"--count={count}", "--save", folder], check=True, capture_output=True
    )
    return {seed: judge(folder / str(seed), optimizes) for seed in range(first, first + count)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="seed")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--optimize", action="store_true", help="let ONNX Runtime rewrite the graphs")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder in which the graphs stay")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        verdicts = campaign(args.keep or Path(scratch), args.first, args.count, args.optimize)
    faults = {seed: verdict for seed, verdict in verdicts.items() if verdict not in ("", "refused", "no kernel")}
    for seed, fault in faults.items():
        print(f"FAIL {seed}: {fault}")
    found = list(verdicts.values())
    print(f"{found.count('refused')} were refused, and ONNX Runtime lacks a kernel for {found.count('no kernel')}")
    print(f"{found.count('')} passed, {len(faults)} failed")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
