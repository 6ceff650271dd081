"""What every Python test can ask for. $TENON is the program under test; the default is build/tenon."""

import os
import re
import resource
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = Path(os.environ.get("TENON", ROOT / "build/tenon")).resolve()
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or ONNX Runtime reports its use over the network


@pytest.fixture
def tenon(tmp_path):
    """tenon("run", ..., status=0) runs the program in tmp_path, and returns the process. None is any status."""

    def run(*words, status=0, cwd=tmp_path, env=None, **options):
        command = [str(word) for word in (PROGRAM, *words)]
        environment = {**os.environ, **(env or {})}
        done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, check=False, **options)
        assert status in (None, done.returncode), f"{command}\n{done.stdout}{done.stderr}"
        return done

    run.program = PROGRAM
    return run


@pytest.fixture
def capped(tenon):
    """As `tenon`, with 1 GB of memory. AddressSanitizer cannot start under such a cap."""

    def cap_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))

    cap = None if b"__asan_init" in PROGRAM.read_bytes() else cap_memory
    return lambda *words, **options: tenon(*words, preexec_fn=cap, **options)


@pytest.fixture
def follow_page(tmp_path, tmp_path_factory):
    """follow_page("x.md") does in tmp_path what a page of the docs shows, and returns how many commands it ran.

    A block after a line "`NAME`:" becomes that file, and any other in the language is named after its model, and must
    load. The lines of `sh` blocks must succeed, and those of `console` blocks must print what follows them.
    """
    programs = tmp_path_factory.mktemp("bin")
    (programs / "tenon").symlink_to(PROGRAM)
    (programs / "python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    (programs / "python").chmod(0o755)
    environment = {**os.environ, "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}

    def steps_of(page, name, kind, text):
        steps = [(line, None) for line in text.splitlines()] if kind == "sh" else []
        if kind == "tenon" and not name:
            name = re.search(r"^model (\w+)", text, re.MULTILINE)[1] + ".tenon"
            steps = [] if f" {name}" in page else [(f"tenon inspect {name}", None)]
        if name:
            (tmp_path / name).write_text(text, encoding="utf-8")
        if kind == "console":
            return [step.split("\n", 1) for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]]
        return steps

    def follow(page, leave_out=()):
        text = (ROOT / "docs" / page).read_text(encoding="utf-8")
        count = 0
        for block in re.findall(r"^(?:`(\S+)`:\n\n)?```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
            for command, wanted in (step for step in steps_of(text, *block) if step[0] not in leave_out):
                done = subprocess.run(
                    ["sh", "-c", command], cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
                )
                printed = done.stdout + done.stderr
                assert done.returncode == 0 if wanted is None else printed == wanted, f"{command}\n{printed}"
                count += 1
        return count

    return follow
