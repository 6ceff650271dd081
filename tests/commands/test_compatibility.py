"""The frozen cases of docs/compatibility.md. Each release's folder must pass, unedited, in every later one."""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
RELEASES = sorted(path.parent for path in (ROOT / "tests/compatibility").glob("*/commands.txt"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)


def test_the_first_release_is_there():
    assert RELEASES[0].name == "0.1"


@each_release
def test_no_file_was_edited(release):
    files = [path for path in release.rglob("*") if path.is_file() and path.name != "SHA256SUMS"]
    sums = {f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.relative_to(release)}" for path in files}
    assert sums == set((release / "SHA256SUMS").read_text().splitlines())


@each_release
def test_every_command_succeeds(tenon, tmp_path, release):
    folder = shutil.copytree(release, tmp_path / "cases", copy_function=shutil.copyfile)
    folder.chmod(0o755)  # a source tree may be read-only
    (tmp_path / "tenon").symlink_to(tenon.program)
    environment = {**os.environ, "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}", "RUNTIME": ROOT / "runtime"}
    for line in (release / "commands.txt").read_text().splitlines():
        done = subprocess.run(
            line, shell=True, cwd=folder, env=environment, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"
