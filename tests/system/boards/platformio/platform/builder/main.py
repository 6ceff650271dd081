"""Builds a firmware that starts under QEMU."""

import os
from pathlib import Path

import SCons.Script

env = SCons.Script.DefaultEnvironment()
start_up = Path(env.PioPlatform().get_dir()).resolve().parents[4] / "examples/bare-metal"
flags = os.environ["BOARD_FLAGS"].split()
env.Replace(CC="arm-none-eabi-gcc", LINK="arm-none-eabi-gcc", PROGNAME="firmware")
env.Append(CCFLAGS=[*flags, "-Os", "-ffreestanding", "-Wall", "-Werror"])
env.Append(LINKFLAGS=[*flags, "-nostartfiles", f"-T{start_up}/board.ld"])
env.BuildSources("$BUILD_DIR/start-up", str(start_up), "+<board.c>")
SCons.Script.Default(env.BuildProgram())
