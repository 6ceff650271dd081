"""When things go wrong: a clear error, earlier outputs intact, and no temporary files."""

import functools
import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest
from arrays import DOT, SCALE, load, save, snapshot, write


@pytest.fixture
def temporary(tmp_path):
    (tmp_path / "tmp").mkdir()
    write(tmp_path / "m.tenon", SCALE)
    return {"TMPDIR": str(tmp_path / "tmp")}


def script(path, body):
    write(path, f"#!/bin/sh\n{body}\n").chmod(0o755)
    return str(path)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def wait_for_the_compiler(process, folder):
    """Until Tenon waits for it. Before that, Tenon has not noted the child, and SIGKILL gives it no time to."""
    wait_until((folder / "started").exists)
    status = Path(f"/proc/{process.pid}/status")
    wait_until(lambda: not status.exists() or "State:\tS" in status.read_text())


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (None, "cannot find the C compiler"),
        ("echo complaint; exit 3", "complaint\ntenon: the C compiler failed with status 3"),
        ("exit 0", "cannot start the generated code"),
        (
            'for last; do :; done; printf "#!/bin/sh\\nkill -TERM \\$\\$" >"$last"; chmod +x "$last"',
            "stopped by a signal",
        ),
    ],
)
def test_a_missing_or_failing_compiler(tenon, tmp_path, temporary, body, message):
    compiler = script(tmp_path / "my cc", body) if body else "no-such-compiler"
    done = tenon("run", "m.tenon", "--set", "x=1", "-o", "out", env={**temporary, "CC": compiler}, status=1)
    assert message in done.stderr
    assert not (tmp_path / "out").exists()
    assert not os.listdir(tmp_path / "tmp")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupt_leaves_nothing(tenon, tmp_path, temporary, number):
    compiler = script(tmp_path / "cc", 'touch "$TMPDIR/cc.s" started; exec sleep 30')
    command = [tenon.program, "run", "m.tenon", "--set", "x=1", "--cc", compiler]
    heed = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job ignores it
    with subprocess.Popen(command, cwd=tmp_path, env={**os.environ, **temporary}, preexec_fn=heed) as process:
        wait_for_the_compiler(process, tmp_path)
        process.send_signal(number)
    assert process.returncode == -number
    if number == signal.SIGKILL:
        wait_until(lambda: not os.listdir(tmp_path / "tmp"))
    assert not os.listdir(tmp_path / "tmp")


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("manner", ["", "trap '' TERM;"], ids=["meek", "stubborn"])
def test_an_interrupt_ends_what_the_compiler_started(tenon, tmp_path, temporary, number, manner):
    """As gcc starts cc1. Tenon's standard error closes only when every process that shares it has ended."""
    compiler = script(tmp_path / "cc", f"({manner} touch started; sleep 30 && echo survived) & wait")
    command = [tenon.program, "run", "m.tenon", "--set", "x=1", "--cc", compiler]
    heed = functools.partial(signal.signal, number if number != signal.SIGKILL else signal.SIGINT, signal.SIG_DFL)
    environment = {**os.environ, **temporary}
    with subprocess.Popen(command, cwd=tmp_path, env=environment, preexec_fn=heed, stderr=subprocess.PIPE) as process:
        wait_for_the_compiler(process, tmp_path)
        process.send_signal(number)
        assert b"survived" not in process.stderr.read()
    assert process.returncode == -number
    assert not os.listdir(tmp_path / "tmp")


def test_no_place_for_temporary_files(tenon, temporary):
    done = tenon("run", "m.tenon", "--set", "x=1", env={"TMPDIR": "absent"}, status=1)
    assert "absent: cannot make a temporary folder" in done.stderr


@pytest.mark.parametrize(
    "line",
    [
        "compile m.tenon -o out",
        "opt m.tenon -o out/m.tenon",
        "inspect m.tenon --html out/m.html",
        "run m.tenon --interpret --set x=1 -o out",
        "test m.tenon --record --force --random 1 -o out",
    ],
)
def test_a_full_disk_keeps_earlier_outputs(tenon, tmp_path, line):
    write(tmp_path / "m.tenon", SCALE)
    tenon(*line.split())
    before = snapshot(tmp_path / "out")
    write(tmp_path / "m.tenon", DOT)
    done = tenon(*line.split(), status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64)))
    assert "cannot write: File too large" in done.stderr
    assert snapshot(tmp_path / "out") == before


def test_a_folder_that_cannot_be_written(tenon, tmp_path):
    write(tmp_path / "m.tenon", SCALE)
    assert "m.tenon/out: cannot make the folder" in tenon("compile", "m.tenon", "-o", "m.tenon/out", status=1).stderr


def test_a_full_standard_output(tenon):
    with open("/dev/full", "w") as full:
        done = subprocess.run([tenon.program, "--help"], stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert done.returncode == 1
    assert "cannot write to standard output" in done.stderr


def test_runs_into_one_folder_leave_one_whole_result(tenon, tmp_path):
    results = []
    for name, text in ("a", SCALE), ("b", DOT):
        tenon("compile", write(tmp_path / f"{name}.tenon", text), "--name", "m", "-o", name)
        results.append([(tmp_path / name / file).read_bytes() for file in ("m.h", "m.c")])
    commands = [[tenon.program, "compile", f"{name}.tenon", "--name", "m", "-o", "out"] for name in "ab" * 6]
    processes = [subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) for command in commands]
    assert [process.wait() for process in processes] == [0] * len(processes)
    assert [(tmp_path / "out" / file).read_bytes() for file in ("m.h", "m.c")] in results
    assert not list((tmp_path / "out").glob("*.tmp"))


def test_odd_paths_stay_paths(tenon, tmp_path):
    folder = tmp_path / "dé jà $(touch ran); 'a' \"b\" \\n??"
    write(folder / "my `model`.TENON", SCALE)
    save(folder / "-x.NPY", "f8", (3,), [1, 2, 3])
    environment = {"TMPDIR": str(folder), "LC_ALL": "de_DE.UTF-8"}
    tenon("run", "-o", folder / "out", "--", "my `model`.TENON", "-x.NPY", cwd=folder, env=environment)
    assert load(folder / "out/output_0.npy") == ((1, 3), [3, 5, 7])
    assert sorted(os.listdir(folder)) == ["-x.NPY", "my `model`.TENON", "out"]


def test_an_output_never_replaces_an_input(tenon, tmp_path):
    model = write(tmp_path / "m.tenon", SCALE)
    refusal = tenon("compile", model, "--depfile", "./m.tenon", status=1).stderr
    assert "the output would replace this input" in refusal
    assert os.listdir(tmp_path) == ["m.tenon"] and model.read_text() == SCALE


@pytest.mark.parametrize(("name", "message"), [("math", "would hide"), ("tenon_scalar", "belong to the runtime")])
def test_a_name_that_a_header_has(tenon, tmp_path, name, message):
    refusal = tenon("compile", write(tmp_path / f"{name}.tenon", SCALE), status=1).stderr
    assert message in refusal and "--name" in refusal
