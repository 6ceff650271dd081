"""The frozen cases of docs/compatibility.md. Each release's folder must pass, unedited, in every later one."""

import hashlib
import json
import os
import re
import sys
from pathlib import Path

import pytest
import tenon as package
from frozen import FROZEN, run_frozen

ROOT = Path(__file__).resolve().parents[2]
RELEASES = sorted(path.parent for path in FROZEN.glob("*/commands.txt"))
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
    (tmp_path / "tenon").symlink_to(tenon.program)
    path = os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = {"PATH": path, "RUNTIME": str(ROOT / "runtime"), "PACKAGE": str(ROOT / "python")}
    run_frozen(release / "commands.txt", tmp_path, environment)


def test_every_primitive_is_in_a_frozen_case():
    functions = re.findall(r'\[FN_\w+\] = \{"(\w+)"', (ROOT / "compiler/ir/function.c").read_text())
    sources = "".join(path.read_text() for path in (ROOT / "compiler/import/language").glob("*.c"))
    primitives = {*functions, *re.findall(r'\{"@(\w+)",', sources)}
    assert len(primitives) >= 63
    models = {case.parent / "model.tenon" for case in FROZEN.rglob("test_*")}
    text = "".join(re.sub("#.*", "", model.read_text()) for model in models if model.exists())
    assert not primitives - set(re.findall(r"@(\w+)\(", text))


def frozen_words(*patterns):
    text = "".join(path.read_text() for pattern in patterns for path in FROZEN.glob(pattern))
    return set(re.findall(r"[\w-]+", re.sub("#.*", "", text)))


def first_column(done):
    return re.findall(r"^  (?:-., )?([a-z-]+)", done.stdout.partition("Example:")[0], re.MULTILINE)


def test_every_command_option_pass_and_target_is_in_a_frozen_case(tenon):
    names = set(first_column(tenon("--help")))
    for command in [name for name in names if not name.startswith("-")]:
        names.update(first_column(tenon(command, "--help")))
    names.update(target["name"] for target in json.loads(tenon("targets", "--json").stdout))
    assert {"--pulse", "rotate", "rv32"} <= names
    assert not names - frozen_words("*/commands.txt", "*/system.txt", "**/tenon.options")


def test_every_name_of_the_python_package_is_in_a_frozen_case():
    assert not set(package.__all__) - frozen_words("*/package.py")
