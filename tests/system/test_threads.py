"""What docs/threads.md promises."""

import json
import re
import shutil
from pathlib import Path

import pytest
from programs import call

HERE = Path(__file__).resolve().parent / "threads"
POOL = HERE.parents[2] / "examples/pool"
MODEL = HERE / "everything.tenon"
STRICT = ["-Wall", "-Wextra", "-Werror"]


def build(tenon, folder, threads, options, command):
    tenon("compile", MODEL, "--name", "alone", "-o", "out", *options)
    tenon("compile", MODEL, "--name", "shared", "-o", "out", "--threads", threads, *options)
    sources = [HERE / "main.c", POOL / "pool.c", *(folder / "out").glob("*.c")]
    assert call(folder, *command, *STRICT, "-pthread", "-Iout", f"-I{POOL}", *sources, "-lm") == ""


@pytest.mark.parametrize(("compiler", "threads"), [("gcc", 2), ("clang-19", 7)])
def test_any_number_of_threads_gives_the_same_bits(tenon, tmp_path, compiler, threads):
    build(tenon, tmp_path, threads, [], [compiler, "-O1", "-march=native", "-fopenmp"])
    for limit in (threads, 2, 1):
        assert call(tmp_path, "./a.out", env={"OMP_THREAD_LIMIT": str(limit), "KMP_WARNINGS": "0"}) == "the same\n"


@pytest.mark.parametrize("options", [[], ["--resumable", 100000]], ids=["whole", "sliced"])
def test_a_pool_needs_no_openmp_and_has_no_data_race(tenon, tmp_path, options):
    command = ["clang-19", "-O1", "-std=c11", "-pedantic", "-fsanitize=thread"]
    build(tenon, tmp_path, 3, ["--target", "portable", *options], command)
    assert "tn_run_stage" in (tmp_path / "out/shared.c").read_text()
    assert call(tmp_path, "./a.out") == "the same\n"


def test_a_run_is_one_region_and_passes_the_audit(tenon, tmp_path):
    tenon("compile", MODEL, "--threads", 2, "-o", "out", "--single-file", "--target", "portable")
    assert (tmp_path / "out/everything.c").read_text().count("#pragma omp parallel") == 1
    tenon("audit", "out", "--target", "portable")


def test_only_loops_whose_trips_are_independent_are_shared_by_trips(tenon):
    plan = tenon("inspect", MODEL, "--threads", 2, "--plan").stdout
    *attention, carried, conditional, independent = re.findall(r"step \d+, loop.*\n(.*share the trips)?", plan)
    assert [bool(shared) for shared in (attention[0], carried, conditional, independent)] == [True, False, False, True]
    assert "share the trips" not in tenon("inspect", MODEL, "--threads", 2, "--plan", "--favor", "ram").stdout


@pytest.mark.parametrize(("second", "stages"), [("x", 1), ("a", 2)])
def test_a_step_waits_only_for_what_it_needs(tenon, tmp_path, second, stages):
    (tmp_path / "m.tenon").write_text(f"""tenon 1
model m(x: f32[64, 64], v: f32[64, 64]) -> (a, b) {{
    a = matmul(x, v)
    b = matmul(v, {second})
}}""")
    assert tenon("inspect", "m.tenon", "--threads", 2, "--plan").stdout.count("stage:") == stages


def test_layers_in_shared_loops_are_timed(tenon, tmp_path):
    (tmp_path / "m.tenon").write_text("""tenon 1
model m(x: f32[400, 64]) -> (y) { y = attention(x, x, x, heads = 4) }""")
    assert "share the trips" in tenon("inspect", "m.tenon", "--threads", 2, "--plan").stdout
    layers = json.loads(tenon("bench", "m.tenon", "--threads", 2, "--layers", "--json").stdout)["layers"]
    assert all(layer["seconds"] > 0 for layer in layers if layer["macs"])


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m55"])
def test_a_microcontroller_needs_no_library_for_threads(tenon, tmp_path, target):
    tenon("compile", POOL / "heat.tenon", "--threads", 2, "--target", target, "--single-file")
    flags = tenon("targets", target).stdout.split()
    assert call(tmp_path, "arm-none-eabi-gcc", "-O2", "-mfloat-abi=hard", *flags, *STRICT, "-c", "heat.c") == ""
    assert set(call(tmp_path, "arm-none-eabi-nm", "-u", "heat.o").split()) <= {"U", "memset"}


def test_the_example(tenon, tmp_path):
    project = shutil.copytree(POOL, tmp_path / "pool")
    call(project, "make", f"TENON={tenon.program}")
    # Of the 3^8 ways to take eight steps along an axis, 1107 end where they began.
    assert call(project, "./heat") == f"the middle has cooled from 1000 to {1000 * (1107 / 3**8) ** 2:.2f}\n"
