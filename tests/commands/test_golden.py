import shutil
from xml.etree import ElementTree

import pytest
from arrays import COUNTER, DOT, SCALE, load, save, write


@pytest.fixture
def model(tmp_path):
    """A model with one right case and one wrong one."""
    for name, last in ("test_2", 7), ("test_10", 7.5):
        save(tmp_path / name / "input_0.npy", "f4", (1, 3), [1, 2, 3])
        save(tmp_path / name / "output_0.npy", "f4", (1, 3), [3, 5, last])
    return write(tmp_path / "m.tenon", SCALE).name


def test_a_failure_shows_where_and_by_how_much(tenon, model):
    assert tenon("test", model, "--interpret", status=1).stdout == (
        "ok   m.tenon [interpreter] test_2\n"
        "FAIL m.tenon [interpreter] test_10\n"
        "     output 0 'y': 1 of 3 values differ, by up to 0.5 where 0.0015 is allowed\n"
        "         at [0, 2]: wanted 7.5, actual 7\n"
        "1 passed, 1 failed\n"
    )


def test_tolerances(tenon, model):
    tenon("test", model, "--interpret", "--absolute", "0.5")
    tenon("test", model, "--interpret", "--absolute", "0.49", status=1)
    tenon("test", model, "--interpret", "--relative", "0.07")
    tenon("test", model, "--interpret", "--relative", "0.06", status=1)


@pytest.mark.parametrize(
    ("given", "golden", "status"),
    [("nan", "nan", 0), ("inf", "inf", 0), ("nan", "1", 1), ("1", "nan", 1), ("1", "inf", 1), ("-inf", "inf", 1)],
)
def test_values_that_are_not_finite(tenon, tmp_path, model, given, golden, status):
    save(tmp_path / "test_2/input_0.npy", "f4", (1, 3), [1, 2, float(given)])
    save(tmp_path / "test_2/output_0.npy", "f4", (1, 3), [3, 5, float(golden)])
    tenon("test", model, "test_2/", "--interpret", status=status)


def test_stored_options_yield_to_the_command_line(tenon, tmp_path, model):
    write(tmp_path / "tenon.options", "\ufeff# loose\r\n\r\n--absolute 0.6 \r\n--relative=0")
    tenon("test", model, "--interpret")
    tenon("test", model, "--interpret", "--absolute", "0", status=1)
    write(tmp_path / "tenon.options", "\n--cc clang\n")
    assert "tenon.options:2: '--cc' cannot be stored" in tenon("test", model, "--interpret", status=1).stderr


def test_positions_are_counted_before_set(tenon, tmp_path):
    write(tmp_path / "m.tenon", COUNTER)
    for case in "test_a", "test_b":  # the second passes only if the state is reset
        save(tmp_path / case / "input_1.npy", "i4", (2, 2), [1, 2, 3, 4])
        save(tmp_path / case / "output_0.npy", "i4", (2, 2), [2, 4, 8, 12])
    tenon("test", "m.tenon", "--set", "step=2", "--target", "portable")
    assert "no input_0.npy for 'step'" in tenon("test", "m.tenon", "--interpret", status=1).stderr


def test_nothing_passes_for_want_of_checks(tenon, tmp_path, model):
    shutil.copy(tmp_path / "test_2/output_0.npy", tmp_path / "test_2/output_1.npy")
    assert "no such output" in tenon("test", model, "test_2", "--interpret", status=1).stderr
    (tmp_path / "test_10/output_0.npy").unlink()
    assert "no output_0.npy" in tenon("test", model, "test_10", "--interpret", status=1).stderr
    write(tmp_path / "alone/m.tenon", SCALE)
    assert "no test_* folders" in tenon("test", "alone/m.tenon", "--interpret", status=1).stderr


def test_several_models_and_targets_as_tap(tenon, tmp_path, model):
    write(tmp_path / "b#.tenon", SCALE)
    lines = tenon("test", model, "b#.tenon", "test_2", "--target=portable,native", "--format=tap").stdout.splitlines()
    assert lines[0] == "TAP version 13"
    assert lines[3:] == ["ok 3 - b\\#.tenon [portable] test_2", "ok 4 - b\\#.tenon [native] test_2", "1..4"]


def test_junit_keeps_names_as_text(tenon, tmp_path, model):
    name = 'test_<a b="&">\x01é'
    (tmp_path / "test_10").rename(tmp_path / name)
    write(tmp_path / "broken.tenon", "tenon 1\n<")
    done = tenon("test", model, "broken.tenon", "--interpret", "--format", "junit", status=1)
    suite = ElementTree.fromstring(done.stdout.encode())[0]
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["3", "1", "1"]
    failed = suite.find("testcase[failure]")
    assert failed.get("name") == name.replace("\x01", "?")
    assert "at [0, 2]: wanted 7.5, actual 7" in failed[0].text


def test_recorded_cases_include_the_worst_and_catch_a_change(tenon, tmp_path):
    write(tmp_path / "m.tenon", DOT)
    tenon("test", "m.tenon", "--record")
    assert load(tmp_path / "test_worst_0/input_0.npy") == ((1, 4), [127, -128, 127, -128])
    assert load(tmp_path / "test_worst_0/output_0.npy")[1][0] == 1276
    assert tenon("test", "m.tenon").stdout.endswith("5 passed, 0 failed\n")
    write(tmp_path / "m.tenon", DOT.replace("-4", "-5"))
    tenon("test", "m.tenon", "--interpret", status=1)
    tenon("test", "m.tenon", ".", "--record")
    tenon("test", "m.tenon", "--interpret")


def test_a_worst_case_that_does_not_exist_is_a_failure(tenon, tmp_path):
    write(tmp_path / "m.tenon", SCALE)
    assert "no integer sum" in tenon("test", "m.tenon", "--worst-case", status=1).stderr
    assert "no integer sum" in tenon("test", "m.tenon", "--record", "--worst-case", status=1).stderr


def test_record_keeps_the_comments_of_stored_options(tenon, tmp_path):
    write(tmp_path / "m.tenon", SCALE)
    write(tmp_path / "tenon.options", "# A tie may go either way.\n--absolute 0.5\n\n--favor ram\n")
    tenon("test", "m.tenon", "--record", "--favor", "flash")
    assert (tmp_path / "tenon.options").read_text() == "# A tie may go either way.\n--absolute 0.5\n\n--favor flash\n"


def test_record_stores_given_inputs_and_options(tenon, tmp_path):
    write(tmp_path / "m.tenon", COUNTER)
    save(tmp_path / "step.npy", "i4", (), [3])
    save(tmp_path / "x.npy", "i4", (2,), [1, 2])
    tenon("test", "m.tenon", "x.npy", "--record", "--set", "step=step.npy", "-o", "golden")
    assert load(tmp_path / "golden/test_data_set_0/output_0.npy") == ((2,), [3, 6])
    assert (tmp_path / "golden/tenon.options").read_text() == "--set step=../step.npy\n"
    tenon("test", "../../m.tenon", ".", "--interpret", cwd=tmp_path / "golden/test_data_set_0")


def test_layers_names_where_one_model_leaves_another(tenon, tmp_path, model):
    for change, layer in ("x * 2", "'first' (mul)"), ("t + 1", "'second' (add)"):
        write(tmp_path / "other.tenon", SCALE.replace(change, change + ".5"))
        done = tenon("test", model, "test_2", "--against", "other.tenon", "--layers", "--interpret", status=1)
        assert f"first at layer {layer}" in done.stdout


def test_layers_names_where_generated_code_leaves_the_interpreter(tenon, tmp_path):
    write(
        tmp_path / "m.tenon",
        """tenon 1
        model m(x: f32[1, 2]) -> (y) {
            layer "sound" "dense" { a = tanh(@dot(x, f32([[1, 2], [3, 4], [5, 7]]))) }
            layer "faulty" "dense" { b = abs(@dot(a, f32([[1, 2, 3], [4, 0.40625, 6]]))) }
            layer "later" "dense" { y = @dot(b, f32([[1, 2], [3, 5]])) }
        }""",
    )
    # A C compiler that first changes one weight.
    edit = r"sed -i 's/0\.40625/9.5/'"
    script = f'#!/bin/sh\nfor word; do case $word in */code/*.c) {edit} "$word";; esac; done\nexec cc "$@"\n'
    compiler = write(tmp_path / "cc", script)
    compiler.chmod(0o755)
    done = tenon("test", "m.tenon", "--random=1", "--layers", "--target=portable", "--cc", compiler, status=1)
    assert "first at layer 'faulty'" in done.stdout


def test_layers_says_how_many_it_could_not_compare(tenon, tmp_path):
    write(tmp_path / "a.tenon", SCALE)
    write(tmp_path / "b.tenon", SCALE.replace("first", "renamed").replace("x * 2", "x * 3"))
    printed = tenon("test", "b.tenon", "--against", "a.tenon", "--random", "1", "--layers", status=1).stdout
    assert "first at layer 'second'" in printed
    assert "earlier layers not compared, for want of the same name, shape and type in both: 1" in printed
