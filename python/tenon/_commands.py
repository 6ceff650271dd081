"""The commands. A keyword is the option of that name, with _ for -."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ._frameworks import is_torch_module
from ._program import UsageError
from ._recording import record
from ._report import Report
from ._workspace import StrPath, as_operand, is_path, workspace

Export = Mapping[str, Any] | None


class Text(str):
    """What a command printed. A notebook shows it as lines, with no quotes."""

    def __repr__(self) -> str:
        return self.rstrip()


@dataclass(frozen=True, repr=False)
class Output:
    """The file or folder that a command wrote. It can stand wherever a path does."""

    path: Path
    summary: str

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return self.summary.rstrip()


def command(
    name: str, model: Any, /, *operands: Any, example: Any = None, export: Export = None, **options: Any
) -> str:
    """Runs any command on a model, and gives what it printed. An operand is a path or an array."""
    with workspace() as work:
        words = [*work.models(model, example, export), *(as_operand(work.text(each)) for each in operands)]
        return Text(work.run(name, *words, *work.options(options)))


def compile(model: Any, /, *, output: StrPath, example: Any = None, export: Export = None, **options: Any) -> Output:
    """Writes the model's C into the folder `output`."""
    return Output(Path(output), command("compile", model, example=example, export=export, output=output, **options))


def quantize(
    model: Any,
    /,
    *,
    output: StrPath,
    calibration: Any = None,
    example: Any = None,
    export: Export = None,
    **options: Any,
) -> Output:
    """Writes the quantized model as `output`. `calibration` is an array of samples, or a tuple with one per input."""
    options.update(output=output, calibration=calibration)
    return Output(Path(output), command("quantize", model, example=example, export=export, **options))


def inspect(model: Any, /, *, example: Any = None, export: Export = None, **options: Any) -> Report:
    """Describes what `compile` would write with these options."""
    with workspace() as work:
        page = Path(options.pop("html", None) or work.folder / "report.html")
        words = work.options({**options, "html": page, "json": True, "text": True})
        facts = json.loads(work.run("inspect", *work.models(model, example, export), *words))
        return Report(facts, facts.pop("text"), page.read_text(encoding="utf-8"))


def test(model: Any, /, *cases: Any, example: Any = None, export: Export = None, **options: Any) -> str:
    """Checks the model against golden cases, and raises Error if any fails.

    With no cases, a PyTorch module is checked against its own outputs on `example`.
    """
    if options.get("record") and not (is_path(model) or cases or options.get("output")):
        raise UsageError("this model has no folder of its own, so give output= for the cases")
    has_inputs = cases or any(options.get(name) for name in ("random", "worst_case", "record"))
    with workspace() as work:
        if is_torch_module(model) and example is not None and not has_inputs:
            cases = (record(model, example, output=work.folder),)
        return command("test", model, *cases, example=example, export=export, **options)
