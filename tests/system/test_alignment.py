"""What QEMU forgives and a real Cortex-M does not. Inputs and outputs have only their elements' alignment here."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
KERNELS = HERE.parent / "cases/kernels"


@pytest.fixture
def watched(tenon, tmp_path):
    """watched(model, target, flags, ...) tests the model under the plugin, and returns the messages."""
    plugin = tmp_path / "plugin.so"
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", HERE / "alignment_plugin.c", "-o", plugin], check=True)
    emulator = shutil.which("qemu-system-arm")

    def run(*words, flags="", strict="off", status=0):
        wrapper = tmp_path / "qemu-system-arm"
        wrapper.write_text(f'#!/bin/sh\nexec "{emulator}" -plugin "{plugin},strict={strict}" "$@"\n')
        wrapper.chmod(0o755)
        environment = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}", "CFLAGS": f"-DLOOSE_BUFFERS {flags}"}
        done = tenon(*words, env=environment, status=status)
        return done.stdout + done.stderr

    return run


def test_a_misaligned_vector_is_noticed(watched, tmp_path):
    (tmp_path / "m.tenon").write_text(
        "tenon 1\nextern k(x: i8[16]) -> (y: i8[16])\nmodel m(x: i8[16]) -> (y) { y = k(x) }\n"
    )
    (tmp_path / "k.c").write_text(
        'void k(void *x, void *y) { __asm__("vldrw.32 q0, [%0]" : : "r"((int)x | 1) : "q0"); }\n'
    )
    words = ("bench", "m.tenon", "--source", "k.c", "--target", "cortex-m55")
    assert "k: misaligned access of 4 bytes" in watched(*words, status=1)


@pytest.mark.parametrize("case", ["byte_tiles", "half_tiles", "byte_tables", "transposes", "vector_functions"])
def test_helium_keeps_to_the_alignment_of_elements(watched, case):
    words = ("test", KERNELS / f"{case}.tenon", "--random", "1", "--target", "cortex-m55")
    assert "1 passed" in watched(*words, flags="-O3")


@pytest.mark.parametrize(
    ("case", "target"), [("byte_tiles", "cortex-m4"), ("byte_tiles", "cortex-m55"), ("half_tiles", "cortex-m4")]
)
def test_no_unaligned_access_is_obeyed(watched, case, target):
    words = ("test", KERNELS / f"{case}.tenon", "--random", "1", "--target", target)
    assert "misaligned" in watched(*words, strict="on", status=1)
    assert "1 passed" in watched(*words, flags="-mno-unaligned-access", strict="on")
