"""Builds a model's C as a shared library, and loads it."""

import ctypes
import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

import numpy as np

from ._commands import Export
from ._model import NAME, Model, members_of
from ._ports import Port
from ._program import Error, UsageError, run_tenon
from ._workspace import StrPath, as_operand, workspace

# Each entry gets a function that lists the dimensions of its inputs and outputs, as the header gives them.
DIMS_FUNCTION = """
void {function}_dims(const int32_t *sizes, int64_t *dims)
{{
    (void)sizes, (void)dims;
{statements}}}
"""


def _dims_function(entry: dict[str, Any]) -> str:
    prefix = entry["function"].removesuffix("_run")
    members = [size["name"] for size in members_of(entry)]
    dims = []
    for role in "input", "output":
        for k, port in enumerate(map(Port.from_json, entry[f"{role}s"])):
            for axis, dim in enumerate(port.shape):
                if isinstance(dim, int):
                    dims.append(str(dim))
                elif dim in members:
                    dims.append(f"sizes[{members.index(dim)}]")
                else:
                    dims.append(f"{prefix}_{role}_{k}_dim_{axis}((const {prefix}_sizes *)sizes)")
    return DIMS_FUNCTION.format(function=entry["function"], statements="".join(f"    *dims++ = {d};\n" for d in dims))


def _paths(value: StrPath | list[StrPath] | None) -> list[str]:
    return [as_operand(path) for path in (value if isinstance(value, list | tuple) else [value]) if path]


def _target_flags(name: str) -> list[str]:
    [target] = json.loads(run_tenon(["targets", "--json", "--", name]))
    if not target["runs"] or target["emulated"]:
        raise UsageError(f"this processor cannot run code for {name}; test() can, where there is an emulator")
    return target["flags"].split()


def _compiler_words(compiler: str) -> list[str]:
    words = [compiler] if shutil.which(compiler) else compiler.split()  # a path may have spaces in it
    if not words or not shutil.which(words[0]):
        raise Error(f"cannot find the C compiler '{compiler}'; install one, or name it with cc= or $CC")
    return words


def _build(words: list[str], library: Path) -> ctypes.CDLL:
    done = subprocess.run([*words, "-o", library], capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise Error(f"the C compiler failed:\n{done.stderr.strip()}")
    try:
        return ctypes.CDLL(str(library))
    except OSError as error:
        raise Error(f"{error}; name the files that define the model's kernels with source=") from None


def load(
    model: Any,
    /,
    *,
    example: Any = None,
    export: Export = None,
    target: str = "native",
    cc: StrPath | None = None,
    source: StrPath | list[StrPath] | None = None,
    **options: Any,
) -> Model:
    """Compiles and builds the model, and gives a function on NumPy arrays. It takes the options of `compile`."""
    for name in "output", "name", "overlay_io", "arduino":
        if options.get(name):
            raise UsageError(f"{name} is for compile(); load() keeps no C")
    compiler = _compiler_words(os.fspath(cc or os.environ.get("CC") or "cc"))
    flags = ["-O2", "-shared", "-fPIC", *_target_flags(target), *os.environ.get("CFLAGS", "").split()]
    if int(options.get("threads") or 1) > 1:
        flags.append("-fopenmp")
    with workspace() as work:
        models = work.models(model, example, export)
        # A library is never unloaded, but weights that are mapped go when the model does.
        words = [*models, *work.options({**options, "target": target, "name": NAME, "weights_file": True})]
        code = work.folder / "code"
        facts = json.loads(work.run("compile", *words, f"--output={code}", "--json"))
        (code / "dims.c").write_text(f'#include "{NAME}.h"\n' + "".join(map(_dims_function, facts["entries"])))
        folders = [*(os.path.dirname(path) or os.curdir for path in models), *_paths(options.get("include"))]
        sources = [*map(str, sorted(code.glob("*.c"))), *_paths(source)]
        library = _build([*compiler, *flags, *(f"-I{each}" for each in folders), *sources, "-lm"], code / "model.so")
        return Model(library, np.memmap(code / f"{NAME}.weights", np.uint8, "r"), facts)
