#!/usr/bin/env python3
"""Compares Tenon with TensorFlow 2.19's reference kernels on seeded random models; integers must be equal.

Case number N is made from seed N. The numbers go round every operator in every form, and short chains.
Other options, such as --interpret or --target portable, are passed on to `tenon run`.
"""

from __future__ import annotations

import argparse
import random
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from cases import CHAIN_KINDS, KINDS, Case, make_case, merged
from judge import faults_in, save
from writer import serialize

CHAINS_PER_ROUND = 15  # of each form


def one_round(pattern: str = "") -> list[tuple[str, str]]:
    kinds = [kind for kind in KINDS + CHAIN_KINDS * CHAINS_PER_ROUND if re.search(pattern, " ".join(kind))]
    random.Random(0).shuffle(kinds)
    return kinds


def check(kinds: list[tuple[str, str]], seeds: range, batch: int, options: list[str]) -> Iterator[tuple[Case, str]]:
    """Each case, with what is wrong with it."""
    for start in range(0, len(seeds), batch):
        cases = [make_case(*kinds[seed % len(kinds)], seed) for seed in seeds[start : start + batch]]
        yield from zip(cases, faults_in(cases, options))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--count", type=int, help="how many cases; the default is one round")
    parser.add_argument("--seed", type=int, default=0, help="the number of the first case")
    parser.add_argument("--only", default="", metavar="REGEX", help="choose by operator and form, as in 'POOL.* int8'")
    parser.add_argument("--batch", type=int, default=40, help="how many cases share a model")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="save each failing case there, for `tenon test`")
    parser.add_argument("--write", type=Path, metavar="DIR", help="only write the models there, as seeds for fuzzing")
    arguments, options = parser.parse_known_args()
    kinds = one_round(arguments.only)
    if not kinds:
        parser.error("no operator matches --only")
    seeds = range(arguments.seed, arguments.seed + (arguments.count or len(kinds)))
    if arguments.write:
        arguments.write.mkdir(parents=True, exist_ok=True)
        for seed in seeds:
            case = make_case(*kinds[seed % len(kinds)], seed)
            (arguments.write / f"{seed}.tflite").write_bytes(serialize(merged([case])))
        return 0
    failed = 0
    for case, fault in check(kinds, seeds, arguments.batch, options):
        if fault:
            failed += 1
            print(f"{case}: {fault}", flush=True)
            if arguments.keep:
                save([case], arguments.keep / f"{case.operator.lower()}_{case.seed}")
    print(f"{len(seeds) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
