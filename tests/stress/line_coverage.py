#!/usr/bin/env python3
"""Measures which lines of compiler/ the tests run, with gcc and gcov, in a build folder of its own."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
LEAST_SHARE = 0.9


def run_tests(build: Path, compiler: str, pytests: list[str]) -> bool:
    build.mkdir(exist_ok=True)
    if not (build / "Makefile").exists():
        configure = os.path.relpath(SOURCE / "configure", build)
        subprocess.run([configure, "-q", f"CC={compiler}", "CFLAGS=-O0 --coverage"], cwd=build, check=True)
    for counts in build.rglob("*.gcda"):
        counts.unlink()
    statuses = [subprocess.run(["make", "-sk", "check"], cwd=build, check=False).returncode]
    environment = {**os.environ, "TENON": str(build / "tenon")}
    statuses += [subprocess.run(line.split(), cwd=SOURCE, env=environment, check=False).returncode for line in pytests]
    return not any(statuses)


def lines_run(build: Path) -> dict[Path, dict[int, bool]]:
    """A line of a header counts once, and has run if it has in any file."""
    files: dict[Path, dict[int, bool]] = defaultdict(lambda: defaultdict(bool))
    command = ["gcov", "--json-format", "--stdout", *map(str, build.rglob("*.gcno"))]
    for report in subprocess.run(command, cwd=build, capture_output=True, check=True).stdout.splitlines():
        for file in json.loads(report)["files"]:
            path = (build / file["file"]).resolve()
            for line in file["lines"] if path.is_relative_to(SOURCE / "compiler") else []:
                files[path.relative_to(SOURCE)][line["line_number"]] |= line["count"] > 0
    return files


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--also", action="append", default=[], metavar="COMMAND", help="tests besides `make check`")
    parser.add_argument("--build", type=Path, default=SOURCE / "build-coverage")
    parser.add_argument("--cc", default="gcc")
    parser.add_argument("--no-tests", action="store_true", help="report the counts that are there")
    parser.add_argument("--missed", action="store_true", help="list the lines that never ran")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    passed = arguments.no_tests or run_tests(build, arguments.cc, arguments.also)
    folders: dict[str, list[bool]] = defaultdict(list)
    for path, lines in sorted(lines_run(build).items()):
        folders[f"compiler/{path.parts[1]}"] += lines.values()
        missed = sorted(number for number, ran in lines.items() if not ran)
        if arguments.missed and missed:
            print(f"{path}:", *missed)
    folders["compiler"] = [ran for lines in folders.values() for ran in lines]
    for folder, ran in folders.items():
        print(f"{folder:18} {sum(ran):6} of {len(ran):6} lines, {sum(ran) / len(ran):.1%}")
    return 0 if passed and sum(folders["compiler"]) >= LEAST_SHARE * len(folders["compiler"]) else 1


if __name__ == "__main__":
    sys.exit(main())
