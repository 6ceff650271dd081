"""Names from a model cannot steer the terminal, or start a line of their own."""

import json
import re

import pytest
from arrays import save, write

SPELLED = r"a\x1B[2J\x07\x0D\x0A\x09\x7F\xC2\x9Bz"
MODEL = f"""tenon 1
model m(x as "{SPELLED}": f32[1, 2]) -> (y as "{SPELLED}!") {{
    layer "{SPELLED}" "{SPELLED}" {{ y = @dot(x, f32([[1, 2], [3, 4]])) }}
}}
"""


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("inspect m.tenon", 0),
        ("inspect m.tenon --json", 0),
        ("opt m.tenon", 0),
        ("run m.tenon --interpret", 1),
        ("run m.tenon wide.npy --interpret", 1),
        ("run m.tenon test_0/input_0.npy --interpret", 0),
        ("test m.tenon --interpret", 1),
        ("test m.tenon --interpret --format tap", 1),
        ("test m.tenon --interpret --against other.tenon --layers", 1),
        ("eval m.tenon --interpret --inputs test_0/input_0.npy --against other.tenon", 0),
        ("quantize m.tenon --calibration test_0/input_0.npy -o q.tenon", 0),
    ],
)
def test_no_control_byte_is_printed(tenon, tmp_path, command, status):
    write(tmp_path / "m.tenon", MODEL)
    write(tmp_path / "other.tenon", MODEL.replace("[3, 4]", "[3, 5]"))
    save(tmp_path / "wide.npy", "f4", (1, 3), [1, 2, 3])
    save(tmp_path / "test_0/input_0.npy", "f4", (1, 2), [1, 2])
    save(tmp_path / "test_0/output_0.npy", "f4", (1, 2), [0, 0])
    done = tenon(*command.split(), status=status)
    printed = done.stdout + done.stderr
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", printed)
    lines = [line for line in printed.split("\n") if "[2J" in line]
    assert lines
    assert all(re.search(r"\[2J\S+z", line) for line in lines)


def test_json_keeps_the_exact_name(tenon, tmp_path):
    write(tmp_path / "m.tenon", MODEL)
    assert json.loads(tenon("inspect", "m.tenon", "--json").stdout)["inputs"][0]["name"] == "a\x1b[2J\a\r\n\t\x7f\x9bz"


def test_wrong_usage_is_reported_safely(tenon):
    assert "'?[2J?'" in tenon("compile", "m.tenon", "--dtype", "\x1b[2J\n", status=2).stderr
