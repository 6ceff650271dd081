"""What `tenon test --record` may replace, and what it will not record."""

import math
import resource
import shutil

import pytest
from arrays import SCALE, load, save, snapshot, write

RETRAINED = SCALE.replace("x * 2", "x * 3")
NARROWER = "tenon 1\nmodel m(x: f32[1, 3]) -> (y) { y = @dot(x, f32([[1, 2, 3]])) }\n"
TWO_PORTS = "tenon 1\nmodel m(x: f32[1, 3], z: f32[1]) -> (y, w) {\n y = x * z\n w = z + 1\n}\n"


@pytest.fixture
def recorded(tenon, tmp_path):
    write(tmp_path / "a.tenon", SCALE)
    tenon("test", "a.tenon", "--record")


def forget_owners(folder):
    """Makes the cases look as release 0.1.0 left them."""
    for file in folder.glob("test_*/tenon.owner"):
        file.unlink()


def passes(tenon, *words):
    return tenon("test", *words, "--interpret").stdout.endswith(" 0 failed\n")


@pytest.mark.parametrize("marked", [True, False])
@pytest.mark.parametrize("other", [RETRAINED, NARROWER])
@pytest.mark.parametrize("words", [(), (".",), ("--seed", "10", "--favor", "ram"), ("x.npy",)])
def test_another_models_cases_stay_as_they_are(tenon, tmp_path, recorded, other, marked, words):
    write(tmp_path / "b.tenon", other)
    save(tmp_path / "x.npy", "f4", (1, 3), [1, 2, 3])
    if not marked:
        forget_owners(tmp_path)
    before = snapshot(tmp_path)
    complaint = tenon("test", "b.tenon", "--record", *words, status=1).stderr
    assert ("'a.tenon'" if marked or other == RETRAINED else "does not fit") in complaint
    assert snapshot(tmp_path) == before


def test_the_advice_of_the_refusal_works(tenon, tmp_path, recorded):
    write(tmp_path / "b.tenon", RETRAINED)
    tenon("test", "b.tenon", "--record", "-o", "b")
    assert passes(tenon, "a.tenon")
    assert passes(tenon, "b.tenon", "b")
    tenon("test", "b.tenon", "--record", "--force")
    assert passes(tenon, "b.tenon")
    tenon("test", "a.tenon", "--record", status=1)


def test_force_leaves_no_file_of_the_other_model_in_a_case(tenon, tmp_path):
    write(tmp_path / "a.tenon", TWO_PORTS)
    write(tmp_path / "b.tenon", SCALE)
    tenon("test", "a.tenon", "--record", "--random", "1")
    write(tmp_path / "test_random_0/input_notes.txt", "mine")
    tenon("test", "b.tenon", "--record", "--random", "1", "--force")
    names = {file.name for file in (tmp_path / "test_random_0").iterdir()}
    assert names == {"input_0.npy", "output_0.npy", "tenon.owner", "input_notes.txt"}


@pytest.mark.parametrize("marked", [True, False])
def test_a_retrained_model_replaces_its_own(tenon, tmp_path, recorded, marked):
    if not marked:
        forget_owners(tmp_path)
    write(tmp_path / "a.tenon", RETRAINED)
    write(tmp_path / "unrelated.tenon", NARROWER)
    write(tmp_path / "broken.onnx", "?")
    tenon("test", "../a.tenon", "--record", cwd=tmp_path / "test_random_1")
    assert passes(tenon, "a.tenon")
    write(tmp_path / "a.tenon", TWO_PORTS)
    assert "does not fit" in tenon("test", "a.tenon", "--record", status=1).stderr


def test_a_renamed_model_shows_itself_by_its_results(tenon, tmp_path, recorded):
    shutil.copy(tmp_path / "a.tenon", tmp_path / "b.tenon")
    tenon("test", "b.tenon", "--record", status=1)
    (tmp_path / "a.tenon").unlink()
    write(tmp_path / "c.tenon", RETRAINED)
    tenon("test", "c.tenon", "--record", status=1)
    tenon("test", "b.tenon", "--record")
    assert (tmp_path / "test_random_0/tenon.owner").read_text() == "../b.tenon\n"


def test_models_of_one_name_differ_by_their_folders_which_may_move(tenon, tmp_path):
    write(tmp_path / "a/m.tenon", SCALE)
    write(tmp_path / "b/m.tenon", RETRAINED)
    tenon("test", "a/m.tenon", "--record", "-o", "cases")
    for file in tmp_path.glob("cases/*/tenon.owner"):  # as a checkout on Windows has it
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert "'a/m.tenon'" in tenon("test", "b/m.tenon", "--record", "-o", "cases", status=1).stderr
    (tmp_path / "a").rename(tmp_path / "moved")
    write(tmp_path / "moved/m.tenon", RETRAINED)
    tenon("test", "moved/m.tenon", "--record", "-o", "cases")


def test_an_input_is_not_replaced_even_by_force(tenon, tmp_path, recorded):
    done = tenon("test", "a.tenon", "test_random_1/output_0.npy", "--record", "--random=2", "--force", status=1)
    assert "would replace this input" in done.stderr


def test_a_full_disk_leaves_no_folders(tenon, tmp_path):
    write(tmp_path / "m.tenon", SCALE.replace("1, 3", "1, 3000"))
    limit = (1000, 1000)
    words = ("test", "m.tenon", "--record", "-o", "new/cases")
    tenon(*words, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit))
    assert [file.name for file in tmp_path.iterdir()] == ["m.tenon"]


@pytest.mark.parametrize("function", ["log(x)", "sqrt(-x)", "sqrt(x - 1)", "log(x - 5)", "log(relu(x))"])
def test_random_inputs_are_drawn_where_the_model_is_defined(tenon, tmp_path, function):
    model = f"tenon 1\nmodel m(x: f32[1, 40]) -> (y) {{\n const w: f32[2, 40] = 0.5\n y = linear({function}, w)\n}}\n"
    write(tmp_path / "right.tenon", model)
    write(tmp_path / "wrong.tenon", model.replace("0.5", "7"))
    tenon("test", "right.tenon", "--record")
    assert all(map(math.isfinite, load(tmp_path / "test_random_2/output_0.npy")[1]))
    assert passes(tenon, "right.tenon")
    for words in (), ("--against", "right.tenon", "--random", "3"):
        assert tenon("test", "wrong.tenon", "--interpret", *words, status=1).stdout.endswith("0 passed, 3 failed\n")


def test_an_output_of_nan_alone_is_not_recorded(tenon, tmp_path):
    write(tmp_path / "m.tenon", "tenon 1\nmodel m(x: f32[2]) -> (y) { y = sqrt(x - 1000) }\n")
    assert "'y' would be all NaN" in tenon("test", "m.tenon", "--record", status=1).stderr
    assert "compares nothing" in tenon("test", "m.tenon", "--random", "1", "--interpret", status=1).stderr
    save(tmp_path / "x.npy", "f4", (2,), [1, 2])
    assert "'y' would be all NaN" in tenon("test", "m.tenon", "x.npy", "--record", status=1).stderr
    assert not list(tmp_path.glob("test_*"))
    save(tmp_path / "x.npy", "f4", (2,), [1, 1004])
    tenon("test", "m.tenon", "x.npy", "--record")
    assert load(tmp_path / "test_data_set_0/output_0.npy")[1][1] == 2


def test_all_targets_names_those_that_it_skips(tenon, tmp_path, recorded):
    write(tmp_path / "b.tenon", SCALE)
    (tmp_path / "empty").mkdir()
    bare = {"PATH": str(tmp_path / "empty"), "CC": "cc"}
    done = tenon("test", "a.tenon", "b.tenon", "--target", "all", status=1, env=bare)
    assert done.stderr.count("skipping cortex-m4, which needs arm-none-eabi-gcc and qemu-system-arm") == 1
    for line in tenon("targets").stdout.splitlines()[2:]:
        target = line.split()[0]
        assert (f"[{target}]" in done.stdout) != (f"skipping {target}," in done.stderr)
