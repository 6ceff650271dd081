#!/usr/bin/env python3
"""Times Tenon beside LiteRT, ONNX Runtime and OpenVINO, and writes speed.md and speed.svg.

--shape and --set apply to the model before them. Inputs come from a test_* folder beside the model, or else are seeded.
$TENON is the program (build/tenon); $CC and $CFLAGS build its code.
"""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import native
import numpy as np
import report
from models import Failure, Model
from peers import PEERS, task_for
from timing import Engine, Repeat, fastest

# As a share of an output's range. The peers' fast integer kernels round otherwise than their reference ones.
FLOAT_TOLERANCE, QUANTIZED_TOLERANCE = 1e-3, 0.1
REST_SECONDS = 0.05  # for the last engine's idle threads to stop spinning


def parse_arguments() -> tuple[argparse.Namespace, list[Model]]:
    usage = "%(prog)s [OPTION...] MODEL [--shape INPUT=1x3x48] [--set INPUT=VALUE] ..."
    parser = argparse.ArgumentParser(usage=usage, description=__doc__, allow_abbrev=False)
    parser.add_argument("-o", "--output", type=Path, default=Path("build/bench"), help="the folder (build/bench)")
    parser.add_argument("--target", default="native", help="for Tenon; the peers use all that the processor has")
    parser.add_argument("--threads", type=int, default=1, help="for Tenon and the peers (1)")
    parser.add_argument("--seconds", type=float, default=2, help="of timing for each model (2)")
    arguments, rest = parser.parse_known_args()
    models: list[Model] = []
    words = iter(rest)
    for word in words:
        flag, _, value = word.partition("=")
        if flag in ("--shape", "--set") and models:
            models[-1].options += [flag, value or next(words, "")]
        elif word.startswith("-"):
            parser.error(f"{word} is no option, or comes before any model")
        else:
            models.append(Model(Path(word)))
    if not models or arguments.threads < 1:
        parser.error("give at least one model and one thread")
    return arguments, models


def difference(ours: list[Any], theirs: list[Any]) -> float:
    """The largest, as a share of a code's range or else of the largest magnitude in that output."""
    if [array.size for array in ours] != [array.size for array in theirs]:
        return np.inf
    largest = 0.0
    for our, their in zip(ours, theirs):
        a, b = (array.astype(np.float64).ravel() for array in (our, their))
        differs = (a != b) & ~(np.isnan(a) & np.isnan(b))
        is_code = our.dtype.kind in "iu" and our.itemsize <= 2
        scale = 256**our.itemsize if is_code else np.abs(b[np.isfinite(b)]).max(initial=1e-3)
        largest = max(largest, np.nan_to_num(np.abs(a[differs] - b[differs]), nan=np.inf).max(initial=0) / scale)
    return largest


def start_peers(model: Model, threads: int, ours: list[Any], result: report.Result) -> dict[str, Repeat]:
    """Runs each peer once, and judges its outputs. Returns what is to be timed."""
    work = {}
    peers = [peer for peer in PEERS if model.path.suffix.lower() in peer.suffixes]
    for peer in peers:
        try:
            task = task_for(model)
            engine = peer.start(task, threads)
            engine.repeat(1)
        except Exception as error:  # each has exceptions of its own
            result.left_out[peer.name] = "it cannot run the model"
            print(f"{model.name}: {peer.name}: {' '.join(str(error).split())[:300]}", file=sys.stderr)
            continue
        found = result.differences[peer.name] = difference(ours, engine.outputs())
        if found > (QUANTIZED_TOLERANCE if result.macs["int8"] else FLOAT_TOLERANCE):
            result.left_out[peer.name] = f"its outputs differ from Tenon's by {found:.2g} of their range"
        work[peer.name] = engine.repeat
        work[f"idle {peer.name}"] = peer.start(peer.idle(task), threads).repeat
    return work


def measure(
    model: Model, engines: dict[int, Engine], machine: native.Machine, arguments: argparse.Namespace
) -> report.Result:
    threads = arguments.threads
    result = report.Result(model.name, {"int8": model.macs(in_integers=True), "f32": model.macs(in_integers=False)})
    engines[threads].repeat(1)
    work = {"Tenon": engines[threads].repeat, **start_peers(model, threads, engines[threads].outputs(), result)}
    if threads > 1:
        work |= {"alone": engines[1].repeat, "loop": machine.loop("f32"), "loops": machine.loop("f32", threads)}
    times = fastest(work, arguments.seconds, REST_SECONDS * (threads > 1))
    result.seconds = times["Tenon"]
    for name in result.differences:
        result.peers[name] = max(times[name] - times[f"idle {name}"], 1e-9)
    if threads > 1:
        result.thread_gains = (times["alone"] / times["Tenon"], threads * times["loop"] / times["loops"])
    return result


def build(model: Model, arguments: argparse.Namespace, folder: Path) -> dict[int, Engine]:
    """Tenon's code by its number of threads, or nothing if it refuses the model."""
    try:
        model.describe(arguments.target)
        counts = {1, arguments.threads}
        return {n: native.build_model(model, arguments.target, n, Path(tempfile.mkdtemp(dir=folder))) for n in counts}
    except Failure as failure:
        print(f"{model.name}: {failure}", file=sys.stderr)
        return {}


def write_report(results: list[report.Result], peaks: dict[str, float], arguments: argparse.Namespace) -> None:
    peers = [peer for peer in PEERS if any(peer.name in {**each.peers, **each.left_out} for each in results)]
    setting = {
        "Hardware": native.hardware(),
        "Measured peak of one core": ", ".join(f"{peak / 1e9:.0f} {kind} GMAC/s" for kind, peak in peaks.items()),
        "Code": f"{native.tools()}, for the target {arguments.target}",
        "Peers": ", ".join(f"{peer.name} {peer.version}" for peer in peers) or "none",
        "Threads": str(arguments.threads),
    }
    all_cores = {kind: peak * arguments.threads for kind, peak in peaks.items()}
    table = report.markdown(results, [peer.name for peer in peers], all_cores, setting)
    print(table, end="")
    (arguments.output / "speed.md").write_text(table, encoding="utf-8")
    (arguments.output / "speed.svg").write_text(report.chart(results), encoding="utf-8")


def main() -> int:
    arguments, models = parse_arguments()
    if arguments.target not in native.targets():
        raise Failure(f"the targets that run here without an emulator are {', '.join(native.targets())}")
    arguments.output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        machine = native.Machine(Path(folder), arguments.threads)
        built = list(pool.map(lambda model: build(model, arguments, Path(folder)), models))
    results = []
    peaks = {"int8": 0.0, "f32": 0.0}
    for model, engines in zip(models, built):
        if engines:
            print(f"timing {model.name}", file=sys.stderr)
            results.append(measure(model, engines, machine, arguments))
            turns = fastest({kind: machine.loop(kind) for kind in peaks}, arguments.seconds / 20)
            peaks = {kind: max(peak, machine.macs(kind) / turns[kind]) for kind, peak in peaks.items()}
    if results:
        write_report(results, peaks, arguments)
    unconfirmed = [result.name for result in results if result.peers and not result.rival]
    if unconfirmed:
        print(f"no peer agrees with Tenon on {', '.join(unconfirmed)}", file=sys.stderr)
    return int(bool(unconfirmed) or len(results) < len(models))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Failure, OSError) as problem:
        sys.exit(str(problem))
