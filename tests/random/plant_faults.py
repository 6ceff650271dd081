#!/usr/bin/env python3
"""Shows that the random graphs find faults: plants each of a list in a copy of one source file, links the
tester with that copy, and expects it to fail. The source tree and the build folder are left as they are."""

import argparse
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
TESTER = "tests/random/random_graphs"


@dataclass
class Fault:
    name: str
    file: str
    right: str
    wrong: str
    target: str = ""


FAULTS = [
    Fault("sum ignores borders", "ir/sums.c", "if (proof->inside[i * proof->taps + tap])", "if (1)"),
    Fault("sum ignores weight signs", "ir/sums.c", "(row[i] < 0)", "(row[i] < -128 + i - i)"),
    Fault("interval ignores wrapping", "ir/intervals.c", "same_span && ends.low", "(same_span || 1) && ends.low"),
    Fault("loop analysed once", "ir/intervals.c", "if (is_closed(cycle) &&", "if ((is_closed(cycle) || 1) &&"),
    Fault("pad value forgotten", "ir/intervals.c", "if (pads_pixels ||", "if ((pads_pixels && 0) ||"),
    Fault("remainder one short", "ir/interval_maps.c", "b.high - 1 : 0", "b.high - 2 : 0"),
    Fault("any pad joins a dot", "passes/fold_structure.c", "!= skipped.integer", "== skipped.integer + 999"),
    Fault("repeats ignore offset", "passes/fold_repeats.c", "ADD(repeats, node->view.offset);", ""),
    Fault("wrong branch inlined", "passes/fold_control.c", "side = !tensor_integer", "side = !!tensor_integer"),
    Fault("bias not scaled by norm", "passes/fuse_bias.c", ".real * affine.factor", ".real"),
    Fault("offset folded at borders", "passes/fuse_bias.c", "share != 0 &&", "share != share &&"),
    Fault("column under padding", "passes/bias_column.c", "== TAP_ALWAYS", "!= TAP_NEVER"),
    Fault("share ignores borders", "passes/shares.c", "i % taps) >= 0)", "i % taps) >= -1)"),
    Fault("needed channel deleted", "passes/prune_channels.c", "own->channels * taps &&", "own->channels &&"),
    Fault("live clamp dropped", "passes/infer_widths.c", "reach.low >= node->map.low", "reach.high >= node->map.low"),
    Fault("differences joined", "passes/layout/products.c", "dot_may_cancel_exactly(first)", "0"),
    Fault("differences rescaled", "passes/fuse_bias.c", "dot_takes_differences(match.source)", "0", "portable"),
    Fault("large offset folded", "passes/fuse_bias.c", "fabs(offset) > largest_offset", "0"),
    Fault("phases padded with zeros", "ops/convolution.c", "if (has_idle_taps &&", "if (0 &&"),
    Fault("mean subtracted once", "passes/steady_norms.c", "term_count(sum) <= 2", "1", "portable"),
    Fault(
        "Winograd never checks",
        "backend/print/winograd.c",
        "= tn_winograd_suits(",
        "= 1 | tn_winograd_suits(",
        "native",
    ),
    Fault("pixels share a NaN", "backend/select/dot.c", "best > 1 && is_float(", "best < 1 && is_float(", "native"),
    Fault("groups share a NaN", "backend/select/dot.c", "? GAPS_IN_TENSOR :", "? NO_GAPS :", "native"),
    Fault(
        "old value overwritten",
        "backend/plan/updates.c",
        "if (planner->nodes[residents->items[i]->id].uses_left)",
        "if (0)",
        "portable",
    ),
    Fault(
        "captured value updated",
        "backend/plan/updates.c",
        "->is_protected = true",
        "->is_protected = false",
        "portable",
    ),
    Fault("parts shift as one", "backend/plan/updates.c", "pass && shift == update->shift", "pass", "portable"),
    Fault("long sums drift", "backend/select/select.c", "&& element != F64 &&", "&& 0 &&", "portable"),
    Fault("code rounds ties up", "backend/code/rescale.c", '"($0 >> 31) + 1"', '"($0 >> 31) * 0 + 1"', "portable"),
    Fault(
        "code skips a clamp",
        "backend/code/rescale.c",
        "result.high > (double)map->high && !",
        "result.low > (double)map->high && !",
        "native",
    ),
]


def make_variables(build: Path, *names: str) -> list[str]:
    rule = "show: ; @echo " + " ".join(f"$({name})" for name in names)
    command = ["make", "-s", "-f", "Makefile", "-f", "-", "show"]
    return shlex.split(
        subprocess.run(command, cwd=build, input=rule, stdout=subprocess.PIPE, text=True, check=True).stdout
    )


def first_finding(fault: Fault, build: Path, scratch: Path, count: int) -> str | None:
    text = (SOURCE / "compiler" / fault.file).read_text()
    if text.count(fault.right) != 1:
        sys.exit(f"'{fault.right}' is no longer in {fault.file} exactly once; update this script")
    planted, tester = scratch / "planted.c", scratch / "tester"
    planted.write_text(text.replace(fault.right, fault.wrong))
    compiler = make_variables(build, "CC", "DEFS", "AM_CPPFLAGS", "AM_CFLAGS", "CFLAGS")
    objects = make_variables(build, "tests_random_random_graphs_OBJECTS", "LDADD", "LIBS")
    subprocess.run([*compiler, "-w", planted, *objects, "-o", tester], cwd=build, check=True)
    options = ["--count", str(count), "--most-faults", "1", *(["--target", fault.target] if fault.target else [])]
    done = subprocess.run([tester, *options], stdout=subprocess.PIPE, text=True, check=False)
    return done.stdout.splitlines()[0].removeprefix("FAIL ") if done.returncode else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="plant only the faults whose names contain one of these")
    parser.add_argument("--build", type=Path, default=SOURCE / "build")
    parser.add_argument("--count", type=int, default=2000, help="the most graphs to try for each fault")
    args = parser.parse_args()
    subprocess.run(["make", "-s", TESTER], cwd=args.build, check=True)
    faults = [fault for fault in FAULTS if any(part in fault.name for part in args.parts or [""])]
    missed = 0
    for fault in faults:
        with tempfile.TemporaryDirectory() as scratch:
            finding = first_finding(fault, args.build, Path(scratch), args.count)
        print(f"{fault.name:28} {finding or 'NOT FOUND'}", flush=True)
        missed += finding is None
    print(f"{len(faults) - missed} passed, {missed} failed")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
