"""A file that is not what its name says gets a message that tells what it is, and what to do."""

import io
import zipfile
from pathlib import Path

import pytest
from arrays import SCALE, write

TESTS = Path(__file__).resolve().parents[1]


def archive_of(entry):
    contents = io.BytesIO()
    with zipfile.ZipFile(contents, "w") as archive:
        archive.writestr(entry, "data")
    return contents.getvalue()


STRANGERS = [
    (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"),
    (b"\n\n<!DOCTYPE html>\n<html>", "download the raw file"),
    (b"\x89HDF\r\n\x1a\n", "Keras"),
    (b"\x80\x02\x8a\x0a", "torch.onnx.export"),
    (b"", "empty"),
    (archive_of("model/data.pkl"), "PyTorch"),
    (archive_of("metadata.json"), "Keras"),
]


@pytest.mark.parametrize("name", ["m.onnx", "m.tflite", "m.tenon", "m.bin", "m.pt", "m.h5"])
def test_files_that_are_no_models(tenon, tmp_path, name):
    for contents, message in [*STRANGERS, (archive_of("model.onnx"), "unpack it")]:
        (tmp_path / name).write_bytes(contents)
        assert message in tenon("compile", name, status=1).stderr


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x.safetensors", "x.pb", "x.pt"])
def test_files_that_hold_no_tensors(tenon, tmp_path, name):
    write(tmp_path / "m.tenon", SCALE)
    write(tmp_path / "loads.tenon", f'tenon 1\nmodel m() -> (y) {{ y = load("{name}") }}')
    for contents, message in STRANGERS:
        (tmp_path / name).write_bytes(contents)
        assert message in tenon("run", "m.tenon", name, "--interpret", status=1).stderr
        assert message in tenon("opt", "loads.tenon", status=1).stderr


@pytest.mark.parametrize("name", ["fortran.npy", "compressed.npz", "mixed.safetensors"])
def test_a_download_of_tensors_that_was_cut_off(tenon, tmp_path, name):
    write(tmp_path / "m.tenon", SCALE)
    whole = (TESTS / "fuzz/seeds" / name).read_bytes()
    for size in range(9, len(whole), 19):
        (tmp_path / name).write_bytes(whole[:size])
        assert "get it again" in tenon("run", "m.tenon", name, "--interpret", status=1).stderr
