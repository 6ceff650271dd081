"""Runs Tenon once, and tells what that cost. $TENON is the program; the default is build/tenon."""

from __future__ import annotations

import os
import resource
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

TENON = Path(os.environ.get("TENON", Path(__file__).resolve().parents[2] / "build/tenon")).resolve()
MOST_SECONDS = 120
MOST_BYTES = 4 << 30


@dataclass
class Outcome:
    status: int  # negative for a signal
    message: str
    seconds: float  # of CPU, so that other work on the machine matters little
    megabytes: float  # resident at the peak


def cap_resources() -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS))
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))


def measure(*words: object) -> Outcome:
    # GNU time forks afresh. A child of Python would count Python's own memory in its peak.
    with tempfile.NamedTemporaryFile("r") as peak:
        command = [str(word) for word in ("/usr/bin/time", "-q", "-f", "%M", "-o", peak.name, TENON, *words)]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        done = subprocess.run(command, capture_output=True, errors="replace", preexec_fn=cap_resources, check=False)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        status = done.returncode if done.returncode < 128 else 128 - done.returncode
        return Outcome(status, done.stderr, seconds, int(peak.read()) / 1024)
