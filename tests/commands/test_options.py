"""Options that are given twice, and tenon.options as people save it."""

import pytest
from arrays import COUNTER, SCALE, save, write


@pytest.mark.parametrize(
    ("option", "first", "second"),
    [
        ("--dtype", "f16", "bf16"),
        ("--threads", "1", "2"),
        ("--max-ram", "64K", "64000"),
        ("--absolute", "0.1", "0.2"),
        ("--pass", "fold", "fuse-bias"),
        ("--set", "step=1", "step=2"),
        ("--shape", "x=2", "x=3"),
        ("--kernel", "Op=f", "Op=g"),
    ],
)
def test_two_values_for_one_thing_are_wrong_usage(tenon, tmp_path, option, first, second):
    write(tmp_path / "m.tenon", COUNTER)
    command = ("test", "m.tenon", "--random", "1", "--interpret", "--format", "junit")
    complaint = f"{option} is given twice, as '{first}' and as '{second}'"
    assert complaint in tenon(*command, option, first, f"{option}={second}", status=2).stderr
    write(tmp_path / "tenon.options", f"{option} {first}\n{option} {second}\n")
    done = tenon(*command, status=2)
    assert f"tenon.options: {complaint}" in done.stderr
    assert not done.stdout


def test_the_same_value_may_be_repeated_and_is_stored_once(tenon, tmp_path):
    write(tmp_path / "m.tenon", COUNTER)
    tenon("test", "m.tenon", "--record", "--set=step=2", "--max-ram=64K", "--set=step=2", "--max-ram=65536")
    assert (tmp_path / "tenon.options").read_text() == "--set step=2\n--max-ram 64K\n"
    tenon("compile", "m.tenon", "--target", "portable", "--target", "portable", "-o", "out", "--output", "out")
    tenon("compile", "m.tenon", "-o", "out", "--output", "other", status=2)


def test_the_command_line_settles_a_stored_conflict(tenon, tmp_path):
    write(tmp_path / "m.tenon", SCALE)
    write(tmp_path / "tenon.options", "--favor ram\n--favor flash\n")
    tenon("test", "m.tenon", "--record", "--favor", "speed")
    assert (tmp_path / "tenon.options").read_text() == "--favor speed\n"


@pytest.fixture
def passes_with(tenon, tmp_path):
    """Runs a case that needs both `--absolute 0.6` and `--set g=2`."""
    write(tmp_path / "m.tenon", "tenon 1\nmodel m(x: f32[1], g: f32[]) -> (y) { y = x * g }\n")
    save(tmp_path / "test_0/input_0.npy", "f4", (1,), [1])
    save(tmp_path / "test_0/output_0.npy", "f4", (1,), [2.5])

    def run(contents, status=0):
        (tmp_path / "tenon.options").write_bytes(contents)
        return tenon("test", "m.tenon", "--interpret", status=status).stderr

    return run


@pytest.mark.parametrize(
    "contents",
    [
        b"# loose\r--absolute 0.6\r--set g=2\r",
        b"\xef\xbb\xbf# caf\xe9\r\r\n--absolute 0.6\n\r--set g=2",
        b"\t--absolute\t0.6  # ties\n--set 'g=2'\n",
        b'--absolute = "0.6"\n--set="g=2"\n',
    ],
)
def test_every_way_to_save_the_file_gives_the_same_options(passes_with, contents):
    passes_with(contents)


def test_what_cannot_be_read_is_named(passes_with):
    assert "tenon.options:3: '--cc'" in passes_with(b"#\r\n#\r--cc clang\r", status=1)
    assert "UTF-16" in passes_with("# loose\n--absolute 0.6\n".encode("utf-16"), status=1)
    assert "zero byte" in passes_with("# loose\n--absolute 0.6\n".encode("utf-16-le"), status=1)
