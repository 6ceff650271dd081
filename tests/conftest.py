"""What every Python test can ask for. $TENON is the program under test; the default is build/tenon."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = Path(os.environ.get("TENON", ROOT / "build/tenon")).resolve()


@pytest.fixture
def tenon(tmp_path):
    """tenon("run", ..., status=0) runs the program in tmp_path, and returns the finished process."""

    def run(*words, status=0, cwd=tmp_path, env=None, **options):
        command = [str(word) for word in (PROGRAM, *words)]
        environment = {**os.environ, **(env or {})}
        done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, check=False, **options)
        assert done.returncode == status, f"{command}\n{done.stdout}{done.stderr}"
        return done

    run.program = PROGRAM
    return run
