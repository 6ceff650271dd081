"""Firmware's build systems. PlatformIO is the real one; the others, and its platform, are the stand-ins of boards/."""

import json
import os
import re
import shutil
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from frozen import FROZEN
from platformio.dependencies import get_core_dependencies
from programs import call

ROOT = Path(__file__).resolve().parents[2]
STAND_INS = ROOT / "tests/system/boards"
QEMU = "qemu-system-arm -nic user,restrict=on -display none -monitor none -semihosting -machine mps2-an386 -kernel"
M4, M33 = "-mthumb -mcpu=cortex-m4", "-mthumb -mcpu=cortex-m33"
RISC_V = {"BOARD_TOOLS": "riscv64-unknown-elf-"}


def install_scons(folder):
    """As the very version that PlatformIO wants, so that it downloads none."""
    folder.mkdir(parents=True)
    shutil.copy(STAND_INS / "platformio/scons.py", folder)
    package = {"name": "tool-scons", "version": get_core_dependencies()["tool-scons"].lstrip("~")}
    origin = {"type": "tool", "spec": {"owner": "platformio", "name": "tool-scons"}}
    (folder / "package.json").write_text(json.dumps(package))
    (folder / ".piopm").write_text(json.dumps(package | origin))


class Project:
    """One of the frozen projects, with Tenon laid out as it is installed. Every path has a space."""

    def __init__(self, top, program, system, flags, **variables):
        self.top = shutil.copytree(FROZEN / "0.2-boards", top / "my firmware", copy_function=shutil.copyfile)
        self.folder, self.system = self.top / system, system
        prefix = top / "my tools"
        shutil.copytree(ROOT / "packaging", prefix / "share/tenon")
        (prefix / "bin").mkdir()
        (prefix / "bin/tenon").symlink_to(program)
        install_scons(top / "core/packages/tool-scons")
        self.env = {
            "TENON_FOLDER": str(prefix / "share/tenon"),
            "PROGRAM": str(program),
            "PYTHON": sys.executable,
            "ZEPHYR_BASE": str(STAND_INS / "zephyr"),
            "IDF_PATH": str(STAND_INS / "esp-idf"),
            "PICO_SDK_PATH": str(STAND_INS / "pico-sdk"),
            "BOARD": "mps2",
            "BOARD_FLAGS": flags,
            "BOARD_PLATFORM": f"symlink://{STAND_INS}/platformio/platform",
            "PLATFORMIO_CORE_DIR": str(top / "core"),
            "PLATFORMIO_SETTING_ENABLE_TELEMETRY": "no",
            "PLATFORMIO_DISABLE_UPGRADE_CHECK": "true",
            "PYTHONDONTWRITEBYTECODE": "1",
            "CFLAGS": "",
            **variables,
        }

    def configure(self, *words, status=0):
        return call(self.folder, "cmake", "-B", "build", *words, env=self.env, status=status)

    def build(self, environment="automatic", status=0):
        if self.system == "platformio":
            command = sys.executable, "-m", "platformio", "run", "-v", "-e", environment
            return call(self.folder, *command, env=self.env, status=status)
        if not (self.folder / "build").exists():
            self.configure("-G", "Ninja")
        return call(self.folder, "cmake", "--build", "build", "-v", env=self.env, status=status)

    def run(self, status=0):
        [firmware] = *self.folder.glob("build/firmware"), *self.folder.glob(".pio/build/*/firmware")
        call(self.folder, "timeout", 60, *QEMU.split(), firmware, status=status)

    def edit(self, name, old, new):
        path = self.top / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
        self.touch(name)

    def touch(self, name):
        """The clock of a file system is coarse."""
        time.sleep(0.02)
        os.utime(self.top / name)


@pytest.fixture
def project(tenon, tmp_path):
    return lambda *words, **variables: Project(tmp_path, tenon.program, *words, **variables)


def target_in(printed):
    """The one that `tenon compile` reported, or None if it did not run."""
    found = re.search(r"^target +([\w-]+)", printed, re.MULTILINE)
    return found and found[1]


def model_flags(printed):
    [line] = (line for line in printed.splitlines() if "gcc " in line and re.search(r'/mix\.c["\']?$', line))
    return line.split()


@pytest.mark.parametrize(
    ("command", "best"),
    [
        ("arm-none-eabi-gcc -mcpu=cortex-m0plus", "cortex-m0"),
        ("arm-none-eabi-gcc -mcpu=cortex-m23", "cortex-m0"),
        ("arm-none-eabi-gcc -mcpu=cortex-m33+nodsp", "cortex-m3"),
        ("arm-none-eabi-gcc -mcpu=cortex-m7 -Wundef -Werror -MMD", "cortex-m4"),
        ("arm-none-eabi-gcc -mcpu=cortex-m55 -mfloat-abi=soft", "cortex-m4"),
        ("arm-none-eabi-gcc -mcpu=cortex-m55 -mfloat-abi=hard", "cortex-m55"),
        ("arm-none-eabi-gcc -mcpu=cortex-m4 -mbig-endian", "portable"),
        ("arm-none-eabi-gcc -mcpu=cortex-r5", "portable"),
        ("arm-none-eabi-gcc -mcpu=cortex-a7 -mfloat-abi=hard", "armv7-neon"),
        ("clang-19 --target=arm-none-eabi -mcpu=cortex-m23 -ffreestanding", "cortex-m0"),
        ("clang-19 --target=arm-none-eabi -mcpu=cortex-m85 -mfloat-abi=hard -ffreestanding", "cortex-m55"),
        ("riscv64-unknown-elf-gcc -march=rv32imc -mabi=ilp32 -ffreestanding", "rv32"),
        ("riscv64-unknown-elf-gcc -march=rv32i -mabi=ilp32 -ffreestanding", "portable"),
        ("riscv64-unknown-elf-gcc -march=rv64imac -mabi=lp64 -ffreestanding", "portable"),
        ("aarch64-linux-gnu-gcc -mcpu=cortex-a53", "arm64-neon"),
        ("aarch64-linux-gnu-gcc -mcpu=cortex-a76", "arm64-dot"),
        ("aarch64-linux-gnu-gcc -march=armv8.6-a", "arm64-i8mm"),
        ("aarch64-linux-gnu-gcc -mgeneral-regs-only", "portable"),
        ("clang-19 --target=x86_64-linux-gnu -march=skylake", "x86-avx2"),
    ],
)
def test_the_compiler_builds_the_target_that_is_picked_for_it(tenon, tmp_path, command, best):
    assert tenon("targets", "--for-compiler", "--", *command.split()).stdout == f"{best}\n"
    rows = json.loads(tenon("targets", "--json", "--for-compiler", "--", *command.split()).stdout)
    assert (rows[0]["name"], rows[-1]["name"]) == (best, "portable")
    assert not list(tmp_path.iterdir())
    model = FROZEN / "0.2-boards/model"
    tenon("compile", model / "mix.tenon", "--stored-options", model, "--target", best, "--single-file")
    call(tmp_path, *command.replace("-Wundef", "").split(), "-O1", "-c", "mix.c")


def test_every_target_can_be_picked(tenon):
    rows = (ROOT / "compiler/host/compiler_targets.c").read_text()
    names = {row["name"] for row in json.loads(tenon("targets", "--json").stdout)}
    assert names - set(re.findall(r'\{"([\w-]+)",', rows)) == {"native", "portable", "x86"}


def test_what_is_no_working_compiler_is_refused(tenon):
    assert "needs a command" in tenon("targets", "--for-compiler", status=2).stderr
    assert "usage" in tenon("targets", "rv32", "portable", status=2).stderr
    for command, message in ("true", "did not preprocess"), ("cc -mwrong", "failed"), ("./cc", "cannot start"):
        assert message in tenon("targets", "--for-compiler", "--", *command.split(), status=1).stderr


def test_stored_options_yield_to_the_command_line_and_must_exist(tenon, tmp_path):
    model = FROZEN / "0.2-boards/model"
    words = "compile", model / "mix.tenon", "--target", "portable", "--stored-options"
    assert "no tenon.options" in tenon(*words, ".", status=1).stderr
    tenon(*words, model, "--set", "offset=12345", "-o", "given")
    tenon(*words[:-1], "--set", "offset=12345", "-o", "plain")
    call(tmp_path, "diff", "-r", "given", "plain")


@pytest.mark.parametrize("system", ["zephyr", "pico", "platformio"])
def test_a_firmware_follows_its_model_its_weights_and_its_options(project, system):
    app = project(system, M4)
    assert target_in(app.build()) == "cortex-m4"
    app.run()
    assert not target_in(app.build())

    app.edit("model/tenon.options", "offset=3", "offset=4")
    app.build()
    app.run(status=1)
    app.edit("model/mix.tenon", "+ offset", "+ offset - 1")
    app.build()
    app.run()
    np.save(app.top / "model/gains.npy", -np.load(app.top / "model/gains.npy"))
    app.touch("model/gains.npy")
    app.build()
    app.run(status=1)

    app.touch("model/gains.npy")
    again = app.build()
    assert target_in(again)
    assert "arm-none-eabi-gcc" not in again


@pytest.mark.parametrize(
    ("system", "flags", "variables", "target"),
    [
        ("zephyr", "-mthumb -mcpu=cortex-m55 -mfloat-abi=hard", {}, "cortex-m55"),
        ("pico", "-mthumb -mcpu=cortex-m0plus", {}, "cortex-m0"),
        ("esp-idf", "-march=rv32imafc -mabi=ilp32f --specs=picolibc.specs", RISC_V, "rv32"),
        ("esp-idf", "-mcpu=arm926ej-s", {}, "portable"),
    ],
)
def test_the_board_picks_the_target_and_keeps_its_flags(project, system, flags, variables, target):
    app = project(system, flags, **variables)
    printed = app.build()
    assert target_in(printed) == target
    assert {word for word in model_flags(printed) if word.startswith("-m")} <= set(flags.split())
    assert not target_in(app.build())
    app.touch("model/tenon.options")
    assert target_in(app.build()) == target


@pytest.mark.parametrize(("system", "settings"), [("zephyr", "prj.conf"), ("esp-idf", "sdkconfig.defaults")])
def test_kconfig_names_another_target(project, system, settings):
    app = project(system, M33)
    assert target_in(app.build()) == "cortex-m4"
    app.edit(f"{system}/{settings}", 'CPU=""', 'CPU="cortex-m3"')
    printed = app.build()
    assert target_in(printed) == "cortex-m3"
    assert "-mcpu=cortex-m3" not in model_flags(printed)


def test_zephyr_says_what_is_missing(project):
    app = project("zephyr", M4)
    assert "-DTENON_PROGRAM" in app.configure("-DTENON_PROGRAM=/no/tenon", status=1)
    app.edit("zephyr/prj.conf", 'CONFIG_TENON=y\nCONFIG_TENON_CPU=""', "")
    assert "add CONFIG_TENON=y" in app.configure(status=1)


@pytest.mark.parametrize("target", ["app", "mix"])
def test_zephyr_takes_the_source_tree_as_a_module_and_a_model_from_a_subfolder(project, tenon, target):
    app = project("zephyr", M4, TENON_FOLDER=str(ROOT))
    (app.top / "model/CMakeLists.txt").write_text(
        f"tenon_add_model({target} mix.tenon COMPILE_OPTIONS --stored-options . --self-test .)\n"
        + (target == "mix") * "target_link_libraries(app PRIVATE mix)\n"
    )
    lists = app.folder / "CMakeLists.txt"
    lists.write_text(re.sub("tenon_add_model.*", "add_subdirectory(../model model)", lists.read_text()))
    app.configure("-G", "Unix Makefiles", f"-DTENON_PROGRAM={tenon.program}")
    assert target_in(app.build()) == "cortex-m4"
    app.run()
    app.edit("model/tenon.options", "offset=3", "offset=4")
    app.build()
    app.run(status=1)


def test_flags_count_that_come_after_the_model(project):
    app = project("pico", "")
    with (app.folder / "CMakeLists.txt").open("a") as lists:
        lists.write(
            'target_compile_options(pico_stdlib INTERFACE "$<$<COMPILE_LANGUAGE:ASM,C>:-mthumb;-mcpu=cortex-m7>")\n'
        )
    assert "compiled for cortex-m4" in app.configure()


def test_platformio_takes_a_target_further_models_and_kernels(project):
    app = project("platformio", M4)
    files = {
        "my model/twice.tenon": """tenon 1
            extern doubled(x: i32[2]) -> (y: i32[2]) from "doubled.h"
            model m(x: i32[2]) -> (y) { y = doubled(x) * [3, 4] }""",
        "my model/doubled.h": "#include <stdint.h>\nvoid doubled(const int32_t *x, int32_t *y);",
        "lib/user/user.h": "",
        "lib/user/user.c": '#include "twice.h"\nvoid doubled(const int32_t *x, int32_t *y) { *y = *x, y[1] = x[1]; }',
    }
    for name, text in files.items():
        (app.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (app.folder / name).write_text(text + "\n")
    app.edit("src/main.c", '#include "mix.h"', '#include "mix.h"\n#include "user.h"')
    second = 'custom_tenon_model_twice = "my model/twice.tenon" --updatable --target cortex-m3\nbuild_flags = -O1'
    app.edit("platformio/platformio.ini", "[env:chosen]", f"[env:chosen]\n{second}")
    printed = app.build("chosen")
    assert set(re.findall(r"^target +([\w-]+)", printed, re.MULTILINE)) == {"portable", "cortex-m3"}
    assert "-O2" not in model_flags(printed)
    app.run()
    weights = app.folder / ".pio/build/chosen/tenon/twice/twice.weights"
    weights.unlink()
    assert target_in(app.build("chosen")) == "cortex-m3"
    assert weights.exists()
    app.edit("platformio/my model/twice.tenon", "(x) *", "(z) *")
    for _ in range(2):
        assert "'z' is not defined" in app.build("chosen", status=1)
