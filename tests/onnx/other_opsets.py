#!/usr/bin/env python3
"""Replays ONNX's one-node cases under every version of their operator, with all default attributes written out.

Whatever ONNX's checker and ONNX Runtime accept, Tenon must accept too and agree on, unless it refuses the original.
"""

from __future__ import annotations

import argparse
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
from drafts import plain_session
from node_cases import SUITES, judge, load_arrays, run_fixing_inputs
from running import Crash, Refusal, mismatch

OLDEST_OPSET = 7

# But for the first, ONNX Runtime departs here from ONNX's recorded results or text, which Tenon follows.
LEFT_OUT = re.compile(
    "_expanded|maxunpool_export_with_output_shape|onehot_negative|resize_downsample_scales_(cubic|linear)_align_corners"
)


def variants(original: Any) -> Iterator[Any]:
    op = original.graph.node[0].op_type
    schemas = [
        schema for schema in onnx.defs.get_all_schemas_with_history() if (schema.domain, schema.name) == ("", op)
    ]
    for opset in sorted({max(schema.since_version, OLDEST_OPSET) for schema in schemas}):
        model = onnx.helper.make_model(
            original.graph, opset_imports=[onnx.helper.make_opsetid("", opset)], ir_version=10
        )
        node = model.graph.node[0]
        given = {attribute.name for attribute in node.attribute}
        defaults = [attribute.default_value for attribute in onnx.defs.get_schema(op, opset).attributes.values()]
        node.attribute.extend(default for default in defaults if default.name and default.name not in given)
        yield model


def reference_outputs(model: Any, inputs: dict[str, Any]) -> list[Any] | None:
    try:
        onnx.checker.check_model(model, full_check=True)
        return list(plain_session(model).run(None, inputs))
    except Exception:  # the two libraries' errors have no common base of their own
        return None


def faults(case: Path, path: Path) -> Iterator[str]:
    """One for each variant that was compared; empty if it agrees."""
    original = onnx.load(case / "model.onnx")
    if len(original.graph.node) > 1 or LEFT_OUT.search(case.name) or judge(case, ["--interpret"]).verdict != "passed":
        return
    declared = list(original.graph.input)
    inputs = dict(zip((declaration.name for declaration in declared), load_arrays(case, "input", declared)))
    for model in variants(original):
        wanted = reference_outputs(model, inputs)
        if wanted is None:
            continue
        onnx.save(model, path)
        try:
            fault = mismatch(wanted, run_fixing_inputs(path, inputs, ["--interpret"]), slack=100)
        except (Refusal, Crash) as failure:
            fault = str(failure)
        yield fault and f"{case.name} at opset {model.opset_import[0].version}: {fault}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", metavar="REGEX", help="only the cases whose names match")
    pattern = re.compile(parser.parse_args().pattern)
    cases = [case for case in sorted((SUITES / "node").iterdir()) if pattern.search(case.name)]
    with tempfile.TemporaryDirectory() as folder:
        results = [fault for case in cases for fault in faults(case, Path(folder) / "model.onnx")]
    print(*filter(None, results), f"{results.count('')} of {len(results)} variants agree", sep="\n")
    return int(any(results) or not results)


if __name__ == "__main__":
    sys.exit(main())
