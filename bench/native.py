"""The C that is timed: Tenon's code for a model, and the loops that measure the machine."""

from __future__ import annotations

import ctypes
import os
import platform
import re
from functools import partial
from pathlib import Path

import numpy as np
from models import TENON, Model, numpy_type, output_of
from timing import Engine, Repeat, feeder

HERE = Path(__file__).resolve().parent
COMPILER = os.environ.get("CC", "cc").split()


def build_library(sources: list[Path], flags: list[str], folder: Path) -> ctypes.CDLL:
    library = folder / "library.so"
    shared = ["-shared", "-fPIC", "-fvisibility=hidden", f"-I{folder}"]
    output_of(*COMPILER, "-O2", *flags, *os.environ.get("CFLAGS", "").split(), *shared, *sources, "-lm", "-o", library)
    return ctypes.CDLL(str(library))


def build_model(model: Model, target: str, threads: int, folder: Path) -> Engine:
    options = ["--target", target, "--threads", str(threads), *model.options]
    output_of(TENON, "compile", model.path, "-o", folder, "--name", "timed", *options)
    outputs = [np.zeros(port["shape"], numpy_type(port)) for port in model.facts["outputs"]]
    buffers = [*model.inputs.values(), *outputs]
    flags = output_of(TENON, "targets", target).split() + ["-fopenmp"] * (threads > 1)
    flags.append("-DBUFFERS=" + ",".join(f"buffers[{index}]" for index in range(len(buffers))))
    library = build_library([HERE / "repeat.c", *sorted(folder.glob("*.c"))], flags, folder)
    addresses = (ctypes.c_void_p * len(buffers))(*(buffer.ctypes.data for buffer in buffers))
    library.reset_model()
    feed = feeder([partial(np.copyto, buffer) for buffer in model.inputs.values()])
    return Engine(lambda count: library.repeat_model(addresses, count), lambda: outputs, feed)


class Machine:
    """Loops of nothing but multiply-adds, with the best instructions that this processor has."""

    def __init__(self, folder: Path, threads: int) -> None:
        flags = ["-march=native", "-ffp-contract=fast"] + ["-fopenmp"] * (threads > 1)
        self.library = build_library([HERE / "peak.c"], flags, folder)

    def macs(self, kind: str) -> int:
        """In one turn of the loop for "int8" or "f32"."""
        return int(getattr(self.library, f"{kind}_macs")())

    def loop(self, kind: str, threads: int = 1) -> Repeat:
        """Each thread makes all the turns."""
        return lambda count: getattr(self.library, f"{kind}_loop")(count, threads)


def targets() -> list[str]:
    """Those whose code this processor runs itself."""
    return re.findall(r"^(\S+) +(?:yes|as) ?", output_of(TENON, "targets"), re.MULTILINE)


def hardware() -> str:
    details = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    fields = dict(re.findall(r"^(model name|cpu family|model)\s*: (.*)$", details, re.MULTILINE))
    name = fields.pop("model name", platform.machine())
    return ", ".join([name, *(f"{key} {value}" for key, value in fields.items()), f"{os.cpu_count()} logical cores"])


def tools() -> str:
    compiler = output_of(*COMPILER, "--version").splitlines()[0]
    return f"{output_of(TENON, '--version').strip()}, built by {compiler} at -O2 {os.environ.get('CFLAGS', '')}".strip()
