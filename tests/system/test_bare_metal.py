"""Generated code on emulated boards, with no operating system and no C library."""

import re
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from programs import call

ROOT = Path(__file__).resolve().parents[2]
START = Path(__file__).resolve().parent / "freestanding"
FASHION = ROOT / "examples/fashion"
EXAMPLE = ROOT / "examples/bare-metal"
FLOAT_HELPER = re.compile(r"__aeabi_(c?[fdh]|\w+2[fd])\w*|__\w*[sdt]f\w*")


class Chip(NamedTuple):
    tools: str
    flags: str
    emulator: str


CHIPS = {
    "cortex-m0": Chip(
        "arm-none-eabi-",
        "-mthumb -mcpu=cortex-m0 -Wl,--defsym=code_start=0,--defsym=ram_start=0x20000000",
        "qemu-system-arm -machine microbit -global nrf51-soc.sram-size=131072 -semihosting",
    ),
    "rv32": Chip(
        "riscv64-unknown-elf-",
        "-march=rv32imac -mabi=ilp32 -Wl,--defsym=code_start=0x80000000,--defsym=ram_start=0x80400000",
        "qemu-system-riscv32 -machine virt -cpu rv32,f=false,d=false -bios none",
    ),
}


def spoil(golden):
    values = np.load(golden)
    values.flat[-1] ^= 1
    np.save(golden, values)


def run_self_test(tenon, folder, model, chip, status=0):
    options = "--name model --target portable --overlay-io --single-file --self-test cases"
    tenon("compile", model, *options.split())
    flags = "-O2 -std=c11 -pedantic -Wall -Wextra -Werror -ffreestanding -nostdlib -I."
    sources = ("model.c", START / "start.c", EXAMPLE / "memory.c", "-lgcc", "-T", START / "start.ld")
    call(folder, f"{chip.tools}gcc", *flags.split(), *chip.flags.split(), *sources)
    assert not [name for name in call(folder, f"{chip.tools}nm", "-j", "a.out").split() if FLOAT_HELPER.fullmatch(name)]
    call(folder, *chip.emulator.split(), "-nodefaults", "-display", "none", "-kernel", "a.out", status=status)


def test_a_quantized_network_is_exact_with_no_floating_point(tenon, tmp_path):
    calibration = ("--calibration", FASHION / "calibration.npz")
    tenon("quantize", FASHION / "fashion.tenon", *calibration, "--integer-io", "-o", "int8.tenon")
    tenon("test", "int8.tenon", FASHION / "test_0_boot/input_0.npy", "--random", "1", "--record", "-o", "cases")
    for chip in CHIPS.values():
        run_self_test(tenon, tmp_path, "int8.tenon", chip)
    spoil(tmp_path / "cases/test_random_0/output_0.npy")
    for chip in CHIPS.values():
        run_self_test(tenon, tmp_path, "int8.tenon", chip, status=3)


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("kernel", ["byte_convolutions", "byte_depthwise", "residual_add"])
def test_integer_kernels_are_exact_with_no_floating_point(tenon, tmp_path, kernel, chip):
    model = ROOT / f"tests/cases/kernels/{kernel}.tenon"
    tenon("test", model, "--random", "1", "--record", "-o", "cases")
    run_self_test(tenon, tmp_path, model, CHIPS[chip])


def test_the_bare_metal_example(tenon, tmp_path):
    project = shutil.copytree(EXAMPLE, tmp_path / "project")
    make = ("make", f"TENON={tenon.program}", f"FASHION={FASHION}", "CFLAGS=-O2 -Wall -Wextra -Werror")
    assert "self-test passed\nthe image shows a boot\n" in call(project, *make)
    assert "fashion" not in call(project, *make)

    symbols = [line.split() for line in call(project, "arm-none-eabi-objdump", "-t", "out/firmware.elf").splitlines()]
    assert {words[-3] for words in symbols if words and "_constant_" in words[-1]} == {".weights"}
    assert [words[-3] for words in symbols if words and words[-1] == "context"] == [".context"]

    spoil(project / "out/cases/test_data_set_2/output_0.npy")
    (project / "out/fashion.stamp").unlink()
    assert "self-test FAILED in case 2, at element 9\n" in call(project, *make, status=2)
