"""The Cortex-M kernels are partly assembly, so they must hold under whatever the user builds them with."""

import json
import re
import subprocess
from pathlib import Path

import pytest

KERNELS = Path(__file__).resolve().parents[1] / "cases/kernels"
TARGETS = ("cortex-m4", "cortex-m55")
COMPILERS = {
    "gcc": "arm-none-eabi-gcc",
    "clang": "clang-19 --target=arm-none-eabi -fshort-enums -isystem /usr/include/newlib",
}
WARNINGS = "-Wall -Wextra -Werror"


def build(folder, compiler, flags):
    """Returns the symbols that m.c needs from elsewhere."""
    command = f"{COMPILERS[compiler]} -O1 {WARNINGS} -mthumb {flags} -c m.c".split()
    subprocess.run(command, cwd=folder, check=True)
    return subprocess.check_output(["arm-none-eabi-nm", "-uj", "m.o"], cwd=folder, text=True).split()


@pytest.mark.parametrize("case", ["byte_tiles", "half_tiles", "raised_weights"])
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("compiler", "flags"), [("gcc", "-O0"), ("gcc", "-Os -fno-omit-frame-pointer -ffixed-r9"), ("clang", "-O3")]
)
def test_results_do_not_depend_on_the_compiler(tenon, case, target, compiler, flags):
    words = (KERNELS / f"{case}.tenon", "--random", "1", "--target", target, "--cc", COMPILERS[compiler])
    tenon("test", *words, env={"CFLAGS": f"{WARNINGS} {flags}"})


@pytest.mark.parametrize(
    ("case", "compiler", "extensions"),
    [
        ("byte_tiles", "gcc", "+nomve"),
        ("half_tiles", "gcc", "+nomve"),
        ("vector_functions", "gcc", "+nomve.fp"),
        ("vector_functions", "clang", ""),
    ],
)
def test_each_form_of_the_helium_runtime(tenon, case, compiler, extensions):
    words = (KERNELS / f"{case}.tenon", "--random", "1", "--target", "cortex-m55", "--cc", COMPILERS[compiler])
    tenon("test", *words, env={"CFLAGS": f"{WARNINGS} -mcpu=cortex-m55{extensions}"})


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize(("target", "processor"), [("cortex-m4", "cortex-m33"), ("cortex-m55", "cortex-m55")])
def test_integer_models_need_no_floating_point(tenon, tmp_path, target, processor, compiler):
    tenon("compile", KERNELS / "byte_tiles.tenon", "--name", "m", "--target", target)
    needed = build(tmp_path, compiler, f"-mcpu={processor} -mfloat-abi=soft")
    assert all(re.match(r"m_constant_|(__aeabi_)?mem", symbol) for symbol in needed), needed


@pytest.mark.parametrize("target", TARGETS)
def test_float_models_build_with_the_soft_abi(tenon, tmp_path, target):
    tenon("compile", KERNELS / "shared_kernels.tenon", "--name", "m", "--target", target)
    assert "__aeabi_fcmplt" in build(tmp_path, "gcc", f"-mcpu={target} -mfloat-abi=soft")


@pytest.mark.parametrize("target", TARGETS)
def test_favor_flash_shares_the_tiles(tenon, tmp_path, target):
    """The model has three depthwise and three pointwise layers of bytes, all of different sizes."""
    model = KERNELS / "shared_kernels.tenon"
    tenon("compile", model, "--name", "m", "--target", target, "--favor", "flash")
    assert len(re.findall(r"void tile_\w+\(", (tmp_path / "m.c").read_text())) == 2
    code = {}
    for favor in ("speed", "flash"):
        words = (model, "--target", target, "--favor", favor, "--json")
        flash = json.loads(tenon("bench", *words).stdout)["flash_bytes"]
        code[favor] = flash - json.loads(tenon("inspect", *words).stdout)["weight_bytes"]
    assert code["flash"] < 0.7 * code["speed"]


def test_a_trip_that_writes_one_row_costs_the_same_in_a_longer_tensor(tenon, tmp_path):
    def instructions(rows):
        (tmp_path / "m.tenon").write_text(f"""tenon 1
        model m(x: i32[32, 16], at: i32[1]) -> (y) {{
            state rows: i32[{rows}, 16] = 0
            rows = @loop(rows, trips = 32) do (i, all) {{
                return @scatter(all, reshape(i, [1]), gather(all, at) + gather(x, i), replace)
            }}
            y = gather(rows, at)
        }}
        """)
        return json.loads(tenon("bench", "m.tenon", "--target", "cortex-m4", "--json").stdout)["instructions"]

    assert instructions(1024) < 1.1 * instructions(32)
