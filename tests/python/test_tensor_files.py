"""Tenon against the libraries that define the formats."""

import numpy as np
import pytest
from onnx import numpy_helper
from safetensors.numpy import load_file, save_file

TYPES = {"bool": "?", "i8": "i1", "u16": "u2", "i32": "i4", "u64": "u8", "f16": "f2", "f32": "f4", "f64": "f8"}
VALUES = np.arange(24).reshape(2, 3, 4) * 5 % 11


def identity(folder, element, shape="2, 3, 4"):
    (folder / "m.tenon").write_text(f"tenon 1\nmodel m(x: {element}[{shape}]) -> (y) {{\n y = x\n}}\n")
    return "m.tenon"


def write_version(version):
    def write(path, array):
        with path.open("wb") as file:
            np.lib.format.write_array(file, array, version)

    return write


WRITERS = {
    "fortran.npy": lambda path, array: np.save(path, np.asfortranarray(array)),
    "big.npy": lambda path, array: np.save(path, array.astype(array.dtype.newbyteorder(">"))),
    "two.npy": write_version((2, 0)),
    "three.npy": write_version((3, 0)),
    "plain.npz": np.savez,
    "small.npz": np.savez_compressed,
    "x.safetensors": lambda path, array: save_file({"é": array}, path, metadata={"format": "np"}),
    "x.pb": lambda path, array: path.write_bytes(numpy_helper.from_array(array).SerializeToString()),
}


@pytest.mark.parametrize("element", TYPES)
def test_every_way_to_save_gives_the_same_result(tenon, tmp_path, element):
    array = VALUES.astype(TYPES[element])
    for name, write in WRITERS.items():
        write(tmp_path / name, array)
        tenon("run", identity(tmp_path, element), name, "--interpret", "-o", "out")
        np.testing.assert_array_equal(np.load(tmp_path / "out/output_0.npy"), array, strict=True)
        (tmp_path / "out/output_0.npy").unlink()


def test_a_damaged_archive_is_refused(tenon, tmp_path):
    np.savez(tmp_path / "x.npz", VALUES)
    whole = (tmp_path / "x.npz").read_bytes()
    flipped = whole[:300] + bytes([whole[300] ^ 1]) + whole[301:]
    for contents in flipped, whole[:-1], whole[:200], whole[:20]:
        (tmp_path / "x.npz").write_bytes(contents)
        assert "get it again" in tenon("run", identity(tmp_path, "i64"), "x.npz", "--interpret", status=1).stderr


def test_one_archive_holds_all_inputs_by_name(tenon, tmp_path):
    (tmp_path / "m.tenon").write_text("tenon 1\nmodel m(a: f32[], b: f32[]) -> (y) {\n y = a - b\n}\n")
    np.savez(tmp_path / "x.npz", b=1.0, a=5.0)
    assert tenon("run", "m.tenon", "x.npz", "--interpret").stdout == "y: f32[] = [4]\n"


def test_the_safetensors_package_reads_saved_weights(tenon, tmp_path):
    weights = np.linspace(-1, 1, 999, dtype="f4")
    np.save(tmp_path / "w.npy", weights)
    (tmp_path / "m.tenon").write_text('tenon 1\nmodel m(x: f32[999]) -> (y) {\n y = x * load("w.npy")\n}\n')
    tenon("opt", "m.tenon", "-o", "out/m.tenon")
    [saved] = load_file(next((tmp_path / "out").glob("*.safetensors"))).values()
    np.testing.assert_array_equal(saved, weights, strict=True)


def test_cases_as_onnx_ships_them(tenon, tmp_path):
    case = tmp_path / "test_data_set_0"
    case.mkdir()
    WRITERS["x.pb"](case / "input_0.pb", VALUES)
    for offset in 0, 1:
        WRITERS["x.pb"](case / "output_0.pb", VALUES + offset)
        tenon("test", identity(tmp_path, "i64"), "--interpret", status=offset)
