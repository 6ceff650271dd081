"""Turns Python's values into the words of a command line, and into the temporary files that those name."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from ._frameworks import as_array, export_module, is_onnx_model, is_torch_module
from ._program import UsageError, run_tenon

StrPath = str | os.PathLike[str]


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def as_operand(path: StrPath) -> str:
    """A name that starts with - would be taken for an option."""
    name = os.fspath(path)
    return os.path.join(os.curdir, name) if name.startswith("-") else name


class Workspace:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._array_count = 0

    def run(self, *words: str) -> str:
        return run_tenon(words, unsaid=f"{self.folder}{os.sep}")

    def models(self, model: Any, example: Any = None, export: Mapping[str, Any] | None = None) -> list[str]:
        """The operands for one model, or for a list of files that become entries."""
        if not is_torch_module(model) and (example is not None or export):
            raise UsageError("example= and export= are for a PyTorch module")
        if isinstance(model, list | tuple) and all(map(is_path, model)):
            return [as_operand(path) for path in model]
        return [as_operand(self._file_of(model, example, export or {}, "model"))]

    def _file_of(self, model: Any, example: Any, export: Mapping[str, Any], stem: str) -> StrPath:
        path = self.folder / f"{stem}.onnx"
        if is_path(model):
            return model
        if is_torch_module(model):
            export_module(model, example, export, path)
        elif is_onnx_model(model):
            path.write_bytes(model.SerializeToString())
        else:
            raise TypeError(
                f"a model is a path, a list of paths, an ONNX model or a PyTorch module, not {type(model).__name__}"
            )
        return path

    def options(self, options: Mapping[str, Any]) -> list[str]:
        words = []
        for key, value in options.items():
            name = key.removesuffix("_").replace("_", "-")  # pass_ and from_ would be keywords
            if value is True:
                words.append(f"--{name}")
            elif value is not None and value is not False:
                words += [f"--{name}={text}" for text in self._values(name, value)]
        return words

    def _values(self, name: str, value: Any) -> list[str]:
        if isinstance(value, Mapping):
            return [f"{key}={self._setting(name, each)}" for key, each in value.items()]
        texts = [self.text(each) for each in (value if isinstance(value, list | tuple) else [value])]
        return [",".join(texts)] if name == "pass" else texts

    def _setting(self, name: str, value: Any) -> str:
        if isinstance(value, list | tuple) and name in ("shape", "pulse"):
            return "x".join(map(self.text, value))
        if isinstance(value, list | tuple):
            return ",".join(map(self.text, np.ravel(value).tolist()))
        return self.text(value)

    def text(self, value: Any) -> str:
        if is_path(value):
            return os.fspath(value)
        if isinstance(value, Integral | Real):
            return str(int(value) if isinstance(value, Integral) else float(value))
        if isinstance(value, range):
            if value.step != 1:
                raise UsageError(f"a size takes every value of its range, so {value} cannot have a step")
            return f"{value.start}..{value.stop - 1}"
        if is_onnx_model(value):
            return os.fspath(self._file_of(value, None, {}, "other"))
        return self._save(value)

    def _save(self, value: Any) -> str:
        path = self.folder / f"array_{self._array_count}.npy"
        self._array_count += 1
        if not hasattr(value, "__array__"):
            raise TypeError(f"an option or an operand cannot be a {type(value).__name__}")
        np.save(path, as_array(value), allow_pickle=False)
        return str(path)


@contextmanager
def workspace() -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory(prefix="tenon-") as folder:
        yield Workspace(Path(folder).resolve())
