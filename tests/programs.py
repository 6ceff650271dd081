"""Runs the other programs that tests need: compilers, build tools, emulators, and what they build."""

import os
import subprocess


def call(folder: object, *words: object, env: dict[str, str] | None = None, status: int = 0) -> str:
    """Returns all that the program printed. Builds must find Tenon as a user's would, so $TENON is hidden."""
    environment = {**os.environ, **(env or {})}
    environment.pop("TENON", None)
    done = subprocess.run(
        [str(word) for word in words],
        cwd=str(folder),
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
        timeout=900,
    )
    assert done.returncode == status, done.stdout[-5000:]
    return done.stdout
