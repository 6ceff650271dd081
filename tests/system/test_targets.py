"""Each target's code has the instructions that it exists for, and the emulated ones can be measured."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from programs import call

ROOT = Path(__file__).resolve().parents[2]

PRELUDE = """tenon 1
def noise(count, shape) = reshape(sin(pow(cumulative_sum(broadcast(f32(0.37), [count])), 2)), shape)
"""
BYTES = """model m(x: i8[1, 6, 6, 32]) -> (y) {
    layer "first" "conv" {
        sum = @dot(x, @cast(noise(1024, [32, 1, 1, 32]) * %d, to = i8))
        y = @rescale(sum, 1518500249, 39, 3, rounding = twice, to = i8)
    }
}
"""
MODELS = {
    "bytes": BYTES % 127,
    "small bytes": BYTES % 60,  # no pair of products can pass 16 bits
    "floats": "model m(x: f32[1, 6, 6, 32]) -> (y) { y = @dot(x, noise(1024, [32, 1, 1, 32])) }\n",
}

# For each kind of processor: gcc's name, clang's --target, and what both need besides the target's flags.
BARE_ARM = ("arm-none-eabi-gcc", "arm-none-eabi")
TOOLS = {
    "x86": ("x86_64-linux-gnu-gcc", "x86_64-linux-gnu", []),
    "arm64": ("aarch64-linux-gnu-gcc", "aarch64-linux-gnu", []),
    "armv7": ("arm-linux-gnueabihf-gcc", "arm-linux-gnueabihf", []),
    "cortex": (*BARE_ARM, ["-mfloat-abi=hard", "-isystem", "/usr/include/newlib"]),
    "cortex-m0": (*BARE_ARM, ["-isystem", "/usr/include/newlib"]),
    "cortex-m3": (*BARE_ARM, ["-isystem", "/usr/include/newlib"]),
    "rv32": ("riscv64-unknown-elf-gcc", "riscv32", ["-isystem", "/usr/lib/picolibc/riscv64-unknown-elf/include"]),
    "riscv64": (None, "riscv64-linux-gnu", []),  # gcc 12 builds it, but knows no vectors
    "wasm": (None, "wasm32-wasi", []),
}
EMULATED = (
    *("arm64-neon", "arm64-dot", "arm64-i8mm", "armv7-neon", "cortex-m0", "cortex-m3", "cortex-m4", "cortex-m55"),
    *("rv32", "riscv64-vector", "wasm-simd"),
)


def write_model(folder, name):
    (folder / "m.tenon").write_text(PRELUDE + MODELS[name])


def assemble(folder, family, compiler, flags):
    gcc, triple, needed = TOOLS.get(family) or TOOLS[family.split("-")[0]]
    if compiler == "gcc" and not gcc:
        pytest.skip("only clang has these instructions")
    command = [gcc] if compiler == "gcc" else ["clang-19", f"--target={triple}"]
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    command += ["-O2", "-Wall", "-Wextra", "-Werror", *needed, *flags.split(), "-S", "m.c", "-o", "-"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    ("target", "model", "instructions"),
    [
        ("x86-avx512", "bytes", "vpdpbusd"),
        ("x86-avx512", "floats", r"vfmadd\d+ps"),
        ("x86-avx-vnni", "bytes", r"\{vex\}\s+vpdpbusd"),
        ("x86-avx2", "bytes", "vpmaddwd"),
        ("x86-avx2", "small bytes", "vpmaddubsw vpmaddwd"),
        ("x86-avx2", "floats", r"vfmadd\d+ps"),
        ("arm64-neon", "bytes", "smull smlal2 sadalp"),
        ("arm64-neon", "floats", "fmla"),
        ("arm64-dot", "bytes", "sdot"),
        ("arm64-i8mm", "bytes", "smmla"),
        ("x86", "bytes", r"pmaddwd vpmaddwd \{vex\}\s+vpdpbusd vpdpbusd"),
        ("armv7-neon", "bytes", r"vld4\.16 vmull\.s8 vmlal\.s8 vpadal\.s16"),
        ("armv7-neon", "floats", r"vmla\.f32\s+q\d+,\s*q\d+,\s*d\d+"),
        ("riscv64-vector", "bytes", r"vwmacc\.vx"),
        ("riscv64-vector", "floats", r"vfma(cc|dd)\.vf"),
        ("wasm-simd", "bytes", r"i32x4\.dot_i16x8_s"),
        ("wasm-simd", "floats", r"f32x4\.mul"),
        ("cortex-m0", "bytes", "muls"),
        ("cortex-m3", "bytes", "mla ssat"),
        ("rv32", "bytes", r"mul mulhs?u?"),
        ("cortex-m4", "bytes", "smlad sxtb16"),
        ("cortex-m55", "bytes", r"vmla(da)?va\.s8"),
        ("cortex-m55", "floats", r"vfma\.f32\s+q\d"),
    ],
)
def test_the_assembly_has_the_instruction(tenon, tmp_path, target, model, instructions, compiler):
    write_model(tmp_path, model)
    tenon("compile", "m.tenon", "--target", target)
    done = assemble(tmp_path, target, compiler, tenon("targets", target).stdout)
    assert done.returncode == 0, done.stderr
    for instruction in instructions.split():
        assert re.search(rf"^\s+{instruction}\b", done.stdout, re.MULTILINE), instruction


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("target", ["x86", "x86-avx2", "x86-avx-vnni", "x86-avx512", *EMULATED])
def test_a_debug_build_has_no_warning(tenon, tmp_path, target, compiler):
    """At -O0, gcc inlines the loads of whole and partial vectors, and keeps their dead branches."""
    tenon("compile", ROOT / "tests/cases/kernels/byte_convolutions.tenon", "--name", "m", "--target", target)
    done = assemble(tmp_path, target, compiler, tenon("targets", target).stdout + " -O0")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("target", "family", "flags"),
    [
        ("x86-avx2", "x86", "-march=nehalem"),
        ("x86-avx512", "x86", "-march=skylake-avx512"),
        ("x86-avx-vnni", "x86", "-march=haswell"),
        ("x86-avx2", "x86", "-m32 -ffreestanding -march=haswell"),
        ("x86-avx2", "arm64", ""),
        ("arm64-neon", "x86", ""),
        ("arm64-dot", "arm64", "-march=armv8-a"),
        ("arm64-i8mm", "arm64", "-march=armv8.2-a+dotprod"),
        ("cortex-m4", "cortex", "-mthumb -mcpu=cortex-m3 -mfloat-abi=soft"),
        ("cortex-m4", "arm64", ""),
        ("cortex-m3", "cortex-m0", "-mthumb -mcpu=cortex-m0"),
        ("cortex-m0", "x86", ""),
        ("armv7-neon", "armv7", "-mfpu=vfpv3"),
        ("rv32", "rv32", "-march=rv32i -mabi=ilp32"),
        ("riscv64-vector", "x86", ""),
        ("wasm-simd", "x86", ""),
        ("x86", "arm64", ""),
        ("cortex-m55", "cortex", "-mthumb -mcpu=cortex-m4"),
    ],
)
def test_the_wrong_processor_stops_the_build_and_names_the_flags(tenon, tmp_path, target, family, flags):
    write_model(tmp_path, "bytes")
    tenon("compile", "m.tenon", "--target", target)
    done = assemble(tmp_path, family, "gcc", flags)
    first_error = next(line for line in done.stderr.splitlines() if "error" in line)
    assert f'#error "this model was compiled for {target}' in first_error
    assert tenon("targets", target).stdout.strip() in first_error


def test_portable_code_builds_where_clang_claims_an_instruction_in_error(tenon, tmp_path):
    write_model(tmp_path, "bytes")
    tenon("compile", "m.tenon", "--target", "portable")
    done = assemble(tmp_path, "cortex", "clang", "-mcpu=cortex-m23 -mfloat-abi=soft")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_unsafe_math_leaves_rounding_alone(tenon, tmp_path, compiler):
    (tmp_path / "m.tenon").write_text("tenon 1\nmodel m(x: f32[2]) -> (y) { y = @quantize(x, f32(1), i8(0), to = i8) }")
    np.save(tmp_path / "x.npy", np.float32([1.75, -2.75]))
    words = ("run", "m.tenon", "x.npy", "--target", "portable", "--cc", compiler)
    assert "[2, -3]" in tenon(*words, env={"CFLAGS": "-funsafe-math-optimizations"}).stdout


LIBERTIES = "tenon 1\nmodel m(x: f32[2]) -> (third, zero) {\nthird = x / 3\nzero = 1 / (x * 0 + 0)\n}"


@pytest.mark.parametrize("target", ["portable", "native"])
@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_unsafe_math_leaves_quotients_and_zeros_alone(tenon, tmp_path, compiler, target):
    (tmp_path / "m.tenon").write_text(LIBERTIES)
    x = np.float32([5, -7])
    np.save(tmp_path / "x.npy", x)
    words = ("run", "m.tenon", "x.npy", "-o", "out", "--target", target, "--cc", compiler)
    tenon(*words, env={"CFLAGS": "-funsafe-math-optimizations"})
    assert (np.load(tmp_path / "out/output_0.npy") == x / np.float32(3)).all()
    assert (np.load(tmp_path / "out/output_1.npy") == np.inf).all()


def test_unsafe_math_is_an_error_where_clang_cannot_override_it(tenon, tmp_path):
    (tmp_path / "m.tenon").write_text(LIBERTIES)
    tenon("compile", "m.tenon", "--target", "cortex-m4")
    build = ["clang-19", "--target=thumbv7em-none-eabihf", "-mcpu=cortex-m4", "-O2", "-Werror", "-c", "m.c"]
    build += ["-isystem", "/usr/lib/arm-none-eabi/include"]
    call(tmp_path, *build)
    assert "without -funsafe-math" in call(tmp_path, *build, "-funsafe-math-optimizations", status=1)


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_contraction_leaves_ties_alone(tenon, tmp_path, compiler):
    """Each product is a tie in f32, and just past one if it is not rounded."""
    body = "y = @quantize(x * 0.1, f32(1), i8(0), to = i8)"
    (tmp_path / "m.tenon").write_text(f"tenon 1\nmodel m(x: f32[3]) -> (y) {{ {body} }}")
    np.save(tmp_path / "x.npy", np.float32([5, 25, -45]))
    words = ("run", "m.tenon", "x.npy", "--target", "portable", "--cc", compiler)
    assert "[0, 2, -4]" in tenon(*words, env={"CFLAGS": "-march=native -ffp-contract=fast"}).stdout


@pytest.mark.parametrize("target", ["portable", "native"])
@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_contraction_leaves_a_models_own_product_rounded(tenon, tmp_path, compiler, target):
    (tmp_path / "m.tenon").write_text("tenon 1\nmodel m(x: f32[2], square: f32[2]) -> (y) { y = x * x - square }")
    x = np.float32([0.1, 1.3])
    np.savez(tmp_path / "in.npz", x=x, square=x * x)
    words = ("run", "m.tenon", "in.npz", "--target", target, "--cc", compiler)
    assert "[0, 0]" in tenon(*words, env={"CFLAGS": "-march=native -ffp-contract=fast"}).stdout


@pytest.mark.parametrize("case", ["byte_convolutions", "byte_depthwise"])
def test_avx_vnni_is_exact_in_the_encoding_of_avx512(tenon, tmp_path, case):
    """For the processors that have only that encoding, on which `--target all` leaves this target out."""
    if "avx512_vnni" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this processor lacks AVX-512")
    model = ROOT / f"tests/cases/kernels/{case}.tenon"
    tenon("test", model, "--record", "--interpret", "-o", "cases")
    tenon("compile", model, "--name", "m", "--target", "x86-avx-vnni", "--self-test", "cases", "--overlay-io")
    (tmp_path / "main.c").write_text(
        '#include "m.h"\nstatic m_context context;\nint main(void) { return !m_self_test(&context).passed; }\n'
    )
    subprocess.run(["cc", "-O1", "-march=cascadelake", *tmp_path.glob("*.c"), "-lm"], cwd=tmp_path, check=True)
    subprocess.run([tmp_path / "a.out"], check=True)


def test_target_all_includes_the_emulated_ones(tenon, tmp_path):
    """The kernel cases say `--target all`, which leaves out in silence what cannot run."""
    write_model(tmp_path, "bytes")
    printed = tenon("test", "m.tenon", "--random", "1", "--target", "all").stdout
    assert set(re.findall(r"^ok .*\[(.*)\]", printed, re.MULTILINE)) >= set(EMULATED)


@pytest.mark.parametrize(
    ("target", "present", "packages"),
    [
        ("cortex-m4", "arm-none-eabi-gcc", "qemu-system-arm"),
        ("cortex-m55", "qemu-system-arm", "gcc-arm-none-eabi libnewlib-arm-none-eabi"),
        ("arm64-dot", "true", "gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user"),
    ],
)
def test_a_missing_tool_is_named_by_its_package(tenon, tmp_path, target, present, packages):
    if target.startswith("arm64") and os.uname().machine == "aarch64":
        pytest.skip("this processor needs no emulator")
    write_model(tmp_path, "bytes")
    (tmp_path / present).symlink_to(shutil.which(present))
    done = tenon("bench", "m.tenon", "--target", target, env={"PATH": str(tmp_path)}, status=1)
    assert f"apt install {packages})" in done.stderr


@pytest.mark.parametrize(("target", "most_per_instruction"), [("cortex-m4", 2), ("cortex-m55", 16)])
def test_bench_counts_instructions_and_memory(tenon, tmp_path, target, most_per_instruction):
    write_model(tmp_path, "bytes")
    code = json.loads(tenon("inspect", "m.tenon", "--target", target, "--json").stdout)
    counts = json.loads(tenon("bench", "m.tenon", "--target", target, "--layers", "--json").stdout)
    assert code["macs"] / most_per_instruction < counts["instructions"] < 2 * code["macs"]
    assert [layer["name"] for layer in counts["layers"]] == [layer["name"] for layer in code["layers"]]
    assert sum(layer["instructions"] for layer in counts["layers"]) == pytest.approx(counts["instructions"], abs=40)
    assert counts["ram_bytes"] == code["context_bytes"] + 2 * 6 * 6 * 32
    assert code["weight_bytes"] < counts["flash_bytes"] < code["weight_bytes"] + 8192
    assert 0 < counts["stack_bytes"] <= 1024
    printed = tenon("bench", "m.tenon", "--target", target).stdout
    assert f"{counts['instructions']:,} instructions per run" in printed


@pytest.mark.parametrize(
    ("target", "least_gain"),
    [("arm64-dot", 2), ("armv7-neon", 2), ("riscv64-vector", 2), ("rv32", 1), ("cortex-m0", 1)],
)
def test_bench_counts_instructions_of_portable_code_on_another_target(tenon, tmp_path, target, least_gain):
    write_model(tmp_path, "bytes")
    own = json.loads(tenon("bench", "m.tenon", "--target", target, "--layers", "--json").stdout)
    plain = json.loads(tenon("bench", "m.tenon", "--target", "portable", "--on", target, "--json").stdout)
    assert own["macs"] / 32 < own["instructions"] < plain["instructions"] / least_gain
    assert sum(layer["instructions"] for layer in own["layers"]) == pytest.approx(own["instructions"], abs=80)
    assert (
        "--on is for --target portable"
        in tenon("bench", "m.tenon", "--target", target, "--on", "rv32", status=1).stderr
    )


VECTOR_TILES = ROOT / "tests/cases/kernels/vector_tiles.tenon"


@pytest.mark.parametrize("target", ["armv7-neon", "riscv64-vector"])
@pytest.mark.parametrize("options", ["--worst-case", "--random 2 --resumable 900"])
def test_vector_tiles_agree_with_the_interpreter(tenon, target, options):
    tenon("test", VECTOR_TILES, *options.split(), "--target", target, env={"CFLAGS": "-Wall -Wextra -Werror"})


@pytest.mark.parametrize(("bits", "promised"), [(256, 128), (1024, 128), (256, 256), (1024, 512)])
def test_risc_v_code_runs_at_any_vector_length(tenon, tmp_path, bits, promised):
    emulator = tmp_path / "qemu-riscv64"
    emulator.write_text(f'#!/bin/sh\nexec {shutil.which(emulator.name)} "$1" "$2,vlen={bits}" "$3"\n')
    emulator.chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "CFLAGS": f"-march=rv64gcv_zvl{promised}b"}
    tenon("test", VECTOR_TILES, "--random", "1", "--target", "riscv64-vector", env=env)


@pytest.mark.parametrize(("bits", "group"), [(128, "m4"), (256, "m2"), (512, "m1")])
def test_longer_risc_v_vectors_take_smaller_groups_of_registers(tenon, tmp_path, bits, group):
    write_model(tmp_path, "bytes")
    tenon("compile", "m.tenon", "--target", "riscv64-vector")
    assembly = assemble(tmp_path, "riscv64", "clang", f"-march=rv64gcv_zvl{bits}b").stdout
    assert re.findall(r"e16, (m\w+)", assembly[: assembly.index("vwmacc")])[-1] == group


@pytest.mark.parametrize("compiler", ["clang-19 --target=arm-linux-gnueabihf", "arm-linux-gnueabihf-gcc"])
@pytest.mark.parametrize("flags", ["-O0", "-Os -marm"])
def test_the_assembly_for_32_bit_arm_suits_each_compiler(tenon, compiler, flags):
    env = {"CFLAGS": f"{flags} -Wall -Wextra -Werror"}
    tenon("test", VECTOR_TILES, "--random", "1", "--target", "armv7-neon", "--cc", compiler, env=env)


def test_risc_v_code_converts_floats_under_any_qemu(tenon, tmp_path):
    (tmp_path / "m.tenon").write_text("""tenon 1
model m(x: f32[18]) -> (y, z) {
    y = @cast(x, to = i16)
    z = @quantize(x, 0.0625, 3, rounding = half_away, to = i8)
}
""")
    tenon("test", "m.tenon", "--random", "1", "--target", "riscv64-vector")


def test_risc_v_code_builds_without_the_intrinsics(tenon):
    env = {"CFLAGS": "-U__riscv_v_intrinsic -Wall -Wextra -Werror"}
    tenon("test", VECTOR_TILES, "--random", "1", "--target", "riscv64-vector", env=env)


@pytest.mark.parametrize("target", ["cortex-m0", "cortex-m3", "cortex-m4", "rv32"])
@pytest.mark.parametrize("case", ["byte_convolutions", "byte_depthwise", "low_bit_weights"])
def test_microcontrollers_need_no_inline_assembly(tenon, target, case):
    flags = "-DTENON_PLAIN_C -D__asm__=forbidden -ffreestanding -std=c11 -pedantic -Wall -Wextra -Werror"
    tenon(
        "test", ROOT / f"tests/cases/kernels/{case}.tenon", "--random", "1", "--target", target, env={"CFLAGS": flags}
    )


def test_native_on_an_arm64_host(tmp_path):
    """The table of targets, built for arm64, under processors with and without the dot product."""
    (tmp_path / "main.c").write_text("""#include "backend/backend.h"
        #include <stdio.h>
        int main(void) { puts(target_name(target_named(&(Job){0}, "native"))); }""")
    sources = [
        ROOT / "compiler/backend/target/target.c",
        ROOT / "compiler/backend/target/instructions.c",
        *ROOT.glob("compiler/support/*.c"),
        "main.c",
    ]
    build = ["aarch64-linux-gnu-gcc", "-static", "-D_GNU_SOURCE", f"-I{ROOT}/compiler", *sources, "-lm"]
    subprocess.run(build, cwd=tmp_path, check=True)
    for processor, target in (("cortex-a72", "arm64-neon"), ("cortex-a76", "arm64-dot"), ("max", "arm64-i8mm")):
        assert (
            subprocess.check_output(["qemu-aarch64", "-cpu", processor, tmp_path / "a.out"], text=True) == f"{target}\n"
        )
