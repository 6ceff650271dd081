"""PlatformIO runs this before each build. It compiles each `custom_tenon_model_NAME` that is out of date.

It does so at once, and not as a rule, so that the search for libraries and an editor's index find the header.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import SCons.Script

MODEL_OPTION = "custom_tenon_model_"


def find_program(env: Any) -> str:
    """The one that the project names, or the one installed with this library, or that on the PATH."""
    named = env.GetProjectOption("custom_tenon_program", "")
    installed = Path.cwd().parent.parent.parent / "bin"  # a library's script runs in its own folder
    if named:
        program = shutil.which(Path(env["PROJECT_DIR"], os.path.expanduser(named)))
    else:
        program = shutil.which("tenon", path=installed) or shutil.which("tenon")
    if not program:
        sys.exit(f"Tenon: the program {named or 'tenon'} was not found. Give its path as custom_tenon_program")
    return str(program)


def target_of_board(env: Any, program: str, folder: Path) -> str:
    """SCons runs the command, since the flags are quoted for its shell."""
    answer = folder / "target"
    words = ["$TENON", "targets", "--for-compiler", "--", "$CC", "$CFLAGS", "$CCFLAGS", ">", "$ANSWER"]
    with_paths = env.Override({"TENON": env.Literal(program), "ANSWER": env.Literal(str(answer))})
    if with_paths.Execute(env.Action([words], None, chdir=env["PROJECT_DIR"])):
        sys.exit("Tenon: the board's target is not known. Name one with custom_tenon_cpu")
    return answer.read_text().strip()


def files_read(depfile: Path) -> list[str]:
    """Each has an empty rule, on a line of its own."""
    rules = os.fsdecode(depfile.read_bytes()).partition("\n\n")[2].split("\n")
    return [re.sub(r"\\(.)|\$(\$)", r"\1\2", rule[:-1]) for rule in rules if rule]


def is_up_to_date(stem: Path, command: list[str]) -> bool:
    try:
        made = stem.with_suffix(".stamp").stat().st_mtime_ns
        record = json.loads(stem.with_suffix(".json").read_text())
        inputs = [command[0], *files_read(stem.with_suffix(".d"))]
        return (
            record["command"] == command
            and all((stem.parent / name).exists() for name in record["outputs"])
            and all(os.stat(path).st_mtime_ns < made for path in inputs)
        )
    except (OSError, ValueError):
        return False


def compile_model(env: Any, program: str, stem: Path, target: str, words: list[str]) -> None:
    command = [program, "compile", "-o", str(stem.parent), "--name", stem.name, "--single-file"]
    command += ["--depfile", f"{stem}.d", "--stamp", f"{stem}.stamp", *words]
    if not any(word.partition("=")[0] == "--target" for word in words):
        command += ["--target", target]
    if is_up_to_date(stem, command):
        return
    print(f"Compiling the model {stem.name}", flush=True)
    if subprocess.run(command, cwd=env["PROJECT_DIR"], check=False).returncode:
        sys.exit(f"Tenon: {MODEL_OPTION}{stem.name} was not compiled")
    outputs = [path.name for path in stem.parent.iterdir() if path.suffix in (".c", ".h", ".weights")]
    stem.with_suffix(".json").write_text(json.dumps({"command": command, "outputs": outputs}))


def add_to_program(env: Any, stem: Path) -> None:
    folder = env.Dir(str(stem.parent))
    # Any library may include the header. Those that PlatformIO has yet to meet start from the default environment.
    for other in env, SCons.Script.DefaultEnvironment(), *(library.env for library in env.GetLibBuilders()):
        other.AppendUnique(CPPPATH=[folder.abspath])
    own = env.Clone()
    kernel_headers = [Path(path) for path in files_read(stem.with_suffix(".d")) if path.endswith(".h")]
    own.AppendUnique(CPPPATH=[str(header.parent) for header in kernel_headers])
    # Platforms ask for -Os. The model is tuned for -O2, unless the project has a wish of its own.
    if not re.search(r"(^|\s)-O", " ".join(env.GetProjectOption("build_flags", []))):
        own.Append(CCFLAGS=["-O2"])
    SCons.Script.DefaultEnvironment().AppendUnique(PIOBUILDFILES=own.Object(f"{stem}.c"), LIBS=["m"])


def main(env: Any) -> None:
    options = env.GetProjectOptions()
    models = {key.removeprefix(MODEL_OPTION): text for key, text in options if key.startswith(MODEL_OPTION) and text}
    if not models:
        return
    program = find_program(env)
    folder = Path(env.Dir("$BUILD_DIR").abspath, "tenon")
    folder.mkdir(parents=True, exist_ok=True)
    target = env.GetProjectOption("custom_tenon_cpu", "") or target_of_board(env, program, folder)
    for name, text in models.items():
        if not re.fullmatch(r"[a-z_][a-z0-9_]*", name):
            sys.exit(f"Tenon: {MODEL_OPTION}{name} must end in a name that C allows")
        try:
            words = shlex.split(text)
        except ValueError as problem:
            sys.exit(f"Tenon: {MODEL_OPTION}{name}: {problem}")
        compile_model(env, program, folder / name / name, target, words)
        add_to_program(env, folder / name / name)


SCons.Script.Import("env")
main(globals()["env"])
