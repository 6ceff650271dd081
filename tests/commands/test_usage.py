import re
import shlex
from pathlib import Path

import pytest
from arrays import COUNTER, SCALE, load, save, write

DOCS = Path(__file__).resolve().parents[2] / "docs"


def commands(tenon):
    return re.findall(r"^  ([a-z]+)  ", tenon("--help").stdout, re.MULTILINE)


def test_every_command_has_an_example_that_parses(tenon):
    assert {"compile", "run", "test", "bench", "inspect", "opt"} <= set(commands(tenon))
    for command in set(commands(tenon)) - {"targets"}:
        example = shlex.split(tenon(command, "--help").stdout.split("Example:\n")[1])
        assert example[:2] == ["tenon", command]
        assert "No such file" in tenon(*example[1:], status=1).stderr


def test_every_option_is_documented(tenon):
    pages = "".join(page.read_text() for page in DOCS.glob("*.md"))
    for command in commands(tenon):
        for option in re.findall(r"^  (?:-., )?(--[a-z-]+)", tenon(command, "--help").stdout, re.MULTILINE):
            assert option in pages


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "usage"),
        ("frobnicate", "no command 'frobnicate'"),
        ("quantise m.tenon", "did you mean 'quantize'?"),
        ("compile m.tenon --favour=ram", "no option --favour; did you mean '--favor'?"),
        ("compile m.tenon --thread 2", "no option --thread; did you mean '--threads'?"),
        ("compile m.tenon --fav=ram", "no option --fav"),
        ("compile", "usage: tenon compile MODEL"),
        ("opt m.tenon extra.tenon", "usage"),
        ("compile m.tenon --interpret", "compile has no option --interpret"),
        ("compile m.tenon -x", "no option -x"),
        ("compile m.tenon -o", "--output needs a value"),
        ("compile m.tenon -o --force", "--output needs a value"),
        ("compile m.tenon --resumable --target=portable", "--resumable needs a value: MACS"),
        ("compile m.tenon --overlay-io=1", "takes no value"),
        ("compile m.tenon --threads 0", "whole number from 1"),
        ("compile m.tenon --favor size", "speed|ram|flash"),
        ("compile m.tenon --max-ram lots", "64K"),
        ("compile m.tenon --name 9-lives", "such as model_9_lives"),
        ("compile m.tenon --shape 1x3", "INPUT="),
        ("compile m.tenon --target portable,native", "one --target"),
        ("compile m.tenon --target z80", "no target 'z80'"),
        ("compile m.tenon --target host", "only 'tenon test' takes several"),
        ("audit . --target all", "only 'tenon test' takes several"),
        ("targets z80 --json", "no target 'z80'"),
        ("compile m.tenon --calibration x.npy", "run 'tenon quantize' first"),
        ("opt m.tenon --pass fuse", "no pass 'fuse'"),
        ("test m.tenon --absolute nan", "a number from 0"),
        ("opt m.tenon -o m.tflite", ".tenon"),
    ],
)
def test_wrong_usage(tenon, tmp_path, line, message):
    write(tmp_path / "m.tenon", SCALE)
    done = tenon(*line.split(), status=2)
    assert message in done.stderr
    assert not done.stdout


@pytest.mark.parametrize("how", ["--interpret", "--target=portable", "--overlay-io"])
def test_run_keeps_state_through_a_stream(tenon, tmp_path, how):
    write(tmp_path / "m.tenon", COUNTER)
    save(tmp_path / "x.npy", "i8", (3, 2), [1, 2, 3, 4, 5, 6])
    tenon("run", "m.tenon", "x.npy", "--set", "step=10", "-o", "out", how)
    assert load(tmp_path / "out/output_0.npy") == ((3, 2), [10, 20, 40, 60, 90, 120])


def test_set_takes_numbers_or_a_file(tenon, tmp_path):
    write(tmp_path / "m.tenon", SCALE)
    save(tmp_path / "x.npy", "f8", (1, 3), [1, 2, 3])
    for value in "1,2,3", "x.npy":
        assert tenon("run", "m.tenon", "--interpret", "--set", f"x={value}").stdout == "y: f32[1, 3] = [3, 5, 7]\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--set z=1", "--set: the model has no input 'z'; it has 'step', 'x'"),
        ("--shape z=1", "--shape: the model has no input 'z'"),
        ("--shape x=3", "that is 3, but the model needs 2"),
        ("--shape x=2x", "joined by x"),
        ("--set x=1,2,3", "3 values"),
        ("--set x=1.5", "values of type i32"),
        ("--set x=4294967296", "values of type i32"),
        ("", "0 input files were given, but the model takes 2"),
        ("--set step=1 three.npy", "its shape is [3], but the input 'x' takes [2]"),
        ("--set step=1 real.npy", "holds f32, but i32 is wanted"),
        ("three.npy stream.npy", "it holds 2 samples, but three.npy holds 3"),
    ],
)
def test_inputs_that_do_not_fit(tenon, tmp_path, words, message):
    write(tmp_path / "m.tenon", COUNTER)
    save(tmp_path / "three.npy", "i4", (3,), [1, 2, 3])
    save(tmp_path / "stream.npy", "i4", (2, 2), [1, 2, 3, 4])
    save(tmp_path / "real.npy", "f4", (2,), [1, 2])
    assert message in tenon("run", "m.tenon", "--interpret", *words.split(), status=1).stderr
