"""Runs the frozen cases of docs/compatibility.md."""

import shutil
from pathlib import Path

from programs import call

FROZEN = Path(__file__).resolve().parent / "compatibility"


def run_frozen(commands: Path, scratch: Path, env: dict[str, str]) -> None:
    """Each line of that file must succeed, in a copy of its folder."""
    folder = shutil.copytree(commands.parent, scratch / "cases", copy_function=shutil.copyfile)
    folder.chmod(0o755)  # a source tree may be read-only
    for line in commands.read_text().splitlines():
        call(folder, "sh", "-vc", line, env=env)
