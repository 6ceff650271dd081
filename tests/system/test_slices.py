"""--resumable: every kind of step is bounded, and a run in slices gives what a whole one does."""

import json
import re
import shutil
import textwrap

import numpy as np
import pytest
from programs import call
from small_checkpoints import HALVES, TYPES

LIMIT = 2000
WARNINGS = {"CFLAGS": "-O1 -Wall -Wextra -Werror"}
CODES = "quant(scale = 0.05, zero_point = 3)"
WEIGHTS = "quant(scale = 0.002)"

# In each model, every step is several times the limit. Its constants are seeded, and of these types.
KINDS = {
    "products": (
        f"""(image: i8[1, 9, 7, 16] {CODES}, wide: i8[1, 9001] {CODES}) -> (a, b, c) {{
            const w: i8[30, 3, 3, 16] {WEIGHTS} = load("w.npy")
            const d: i8[30, 3, 3, 1] {WEIGHTS} = load("d.npy")
            const v: i8[24, 9001] {WEIGHTS} = load("v.npy")
            a: i8[1, 9, 7, 30] {CODES} = conv(image, w, pad = same)
            b: i8[1, 9, 7, 30] {CODES} = depthwise_conv(a, d, pad = same)
            c: i8[1, 24] quant(scale = 2) = linear(wide, v)
        }}""",
        {"w": ("i1", 30, 3, 3, 16), "d": ("i1", 30, 3, 3, 1), "v": ("i1", 24, 9001)},
    ),
    "rows": (
        f"""(x: f32[2, 3001], q: i8[1, 900] {CODES}, image: i8[1, 50, 50, 3]) -> (a, b, c, d, e, f, g, h) {{
            const v: f32[3, 3001] = load("v.npy")
            a = softmax(x)
            b: i8[1, 900] quant(scale = 0.00390625, zero_point = -128) = softmax(q)
            c = argmax(x)
            d = cumulative_sum(x)
            e, f = top_k(x, 200)
            g = max_pool(image, 50)
            h = linear(x, v)
        }}""",
        {"v": ("f4", 3, 3001)},
    ),
    "copies": (
        """(x: i8[120, 250], rows: i32[3], long: i8[2, 30000]) -> (a, b, c, d, e) {
            state history: i8[30000] = 0
            history = concat(history[7:], x[0, :7], axis = 0)
            a = @transpose(x, order = [1, 0])
            b = @pad(x, i8(5), before = [130, 1], after = [0, 2])
            c = @gather(long, rows, axis = 0)
            d = @scatter(long, rows[:2], long[::-1], max)
            e = max(history)
        }""",
        {},
    ),
    "control": (
        """(x: f32[1, 12, 40], flip: bool[]) -> (y, z) {
            const w: f32[160, 40] = load("w.npy")
            y, h, c = lstm(x, w, w)
            z = @branch(flip) do () { return exp(y) } else () { return tanh(y) }
        }""",
        {"w": ("f4", 160, 40)},
    ),
    "trees": (
        """(x: f32[5, 2]) -> (y) {
            const splits: i32[1, 4] = [[1, 0, 1, 0]]
            const roots: i32[2, 500] = 2
            y = @trees(x, splits, f32([0.25]), f32([[1, 2], [3, 4]]), roots, sum)
        }""",
        {},
    ),
}
BANDS = (
    f"""(image: i8[1, 32, 32, 3] {CODES}) -> (y) {{
        const w: i8[16, 3, 3, 3] {WEIGHTS} = load("w.npy")
        const v: i8[4, 3, 3, 16] {WEIGHTS} = load("v.npy")
        a: i8[1, 32, 32, 16] {CODES} = conv(image, w, pad = same)
        y: i8[1, 32, 32, 4] {CODES} = conv(a, v, pad = same)
    }}""",
    {"w": ("i1", 16, 3, 3, 3), "v": ("i1", 4, 3, 3, 16)},
)


def write_model(folder, text, constants):
    random = np.random.default_rng(0)
    for name, (kind, *shape) in constants.items():
        values = random.integers(-127, 128, shape) if kind == "i1" else random.normal(0, 0.1, shape)
        np.save(folder / f"{name}.npy", values.astype(kind))
    (folder / "m.tenon").write_text(f"tenon 2\nmodel m{text}\n")


def facts(tenon, command, *options):
    return json.loads(tenon(command, "m.tenon", "--json", *options, env=WARNINGS).stdout)


def needs_board():
    if not (shutil.which("arm-none-eabi-gcc") and shutil.which("qemu-system-arm")):
        pytest.skip("needs a compiler and an emulator for Cortex-M")


@pytest.mark.parametrize("kind", [*KINDS, "bands"])
def test_every_kind_of_step_is_bounded(tenon, tmp_path, kind):
    needs_board()
    write_model(tmp_path, *KINDS.get(kind, BANDS))
    options = ["--target", "cortex-m4", "--resumable", LIMIT, *["--favor", "ram"] * (kind == "bands")]
    planned, counted = facts(tenon, "inspect", *options), facts(tenon, "bench", *options)
    assert any("by bands" in layer["kernel"] for layer in planned["layers"]) == (kind == "bands")
    assert planned["largest_slice_macs"] <= LIMIT
    assert counted["slices"] == planned["slices"] > 10
    assert counted["longest_slice_instructions"] < 6 * LIMIT
    tenon("test", "m.tenon", "--random", 2, *options, env=WARNINGS)


@pytest.mark.parametrize("kind", KINDS)
def test_vector_kernels_are_cut_too(tenon, tmp_path, kind):
    write_model(tmp_path, *KINDS[kind])
    assert facts(tenon, "inspect", "--resumable", LIMIT)["largest_slice_macs"] <= LIMIT
    tenon("test", "m.tenon", "--random", 2, "--resumable", LIMIT, env=WARNINGS)


def test_long_float_sums_round_as_they_do_unbroken(tenon, tmp_path):
    model = '(x: f32[2, 9000]) -> (a, b) {\nconst v: f32[9, 9000] = load("v.npy")\na = linear(x, v)\nb = sum(x)\n}'
    write_model(tmp_path, model, {"v": ("f4", 9, 9000)})
    np.save(tmp_path / "x.npy", np.random.default_rng(1).normal(3, 1, (2, 9000)).astype("f4"))
    tenon("run", "m.tenon", "x.npy", "-o", "whole")
    tenon("run", "m.tenon", "x.npy", "-o", "sliced", "--resumable", 500)
    for name in "output_0.npy", "output_1.npy":
        assert np.array_equal(np.load(tmp_path / "whole" / name), np.load(tmp_path / "sliced" / name))


def test_the_code_does_not_grow_with_the_slices(tenon, tmp_path):
    write_model(tmp_path, *KINDS["products"])
    sizes, counts = [], []
    for limit in 300, 100:
        summary = tenon("compile", "m.tenon", "--target", "portable", "--resumable", limit, "-o", "out").stdout
        counts.append(int(re.search(r"slices +([\d,]+)", summary)[1].replace(",", "")))
        sizes.append((tmp_path / "out/m.c").stat().st_size)
    assert counts[1] > 2 * counts[0]
    assert sizes[1] < 1.1 * sizes[0]


def test_a_piece_that_cannot_be_cut_is_named(tenon, tmp_path):
    write_model(tmp_path, *KINDS["products"])
    assert "can be cut no further" in tenon("inspect", "m.tenon", "--resumable", 1).stdout
    assert "can be cut no further" not in tenon("inspect", "m.tenon", "--resumable", LIMIT).stdout
    assert "from 1 to 1000000000" in tenon("inspect", "m.tenon", "--resumable", 0, status=2).stderr


@pytest.mark.parametrize(
    "compiler", ["cc -std=c99 -pedantic", "clang-19 -std=c11 -pedantic", "clang-19 -xc++ -std=c++17"]
)
def test_strict_compilers_take_the_jumps(tenon, tmp_path, compiler):
    write_model(tmp_path, *BANDS)
    tenon("compile", "m.tenon", "--target", "portable", "--favor", "ram", "--resumable", 100, "-o", "out")
    call(tmp_path, *compiler.split(), "-O2", "-Wall", "-Wextra", "-Werror", "-c", "out/m.c")


@pytest.mark.parametrize(("limit", "threads"), [(3000, 1), (40000, 2)])
def test_block_weights_are_unpacked_and_summed_by_pieces(tenon, tmp_path, limit, threads):
    _, weights, size = TYPES["Q4_0"]
    blocks = np.random.default_rng(0).integers(0, 256, (37 * 1024 // weights, size), "u1")
    blocks.view("<f2")[:, HALVES["Q4_0"][0] // 2] = 0.01
    np.save(tmp_path / "w.npy", blocks.reshape(37, -1))
    write_model(tmp_path, '(x: f32[n, 1024]) -> (y) { y = linear(x, @decode(load("w.npy"), format = q4_0)) }', {})
    options = ["--size", "n=1..70", "--resumable", limit, "--threads", threads]
    tenon("test", "m.tenon", "--random", 4, *options, env=WARNINGS)


def test_the_page_of_the_manual(follow_page):
    assert follow_page("slices.md") == 2


def test_a_stream_of_pulses_in_slices(tenon, tmp_path):
    write_model(tmp_path, *BANDS)
    tenon("test", "m.tenon", "--random", 3, "--pulse", "image=1x2x32x3", "--resumable", 500, env=WARNINGS)


ENTRIES = """tenon 2
size n = 1..300
model add(x: f32[n, 64]) -> (y) {
    state total: f32[1, 1] = 0
    const w: f32[200, 64] = 0.5
    y = linear(x, w)
    total = total + sum(y, keep_axes = true)
}
model read() -> (y) {
    state total: f32[1, 1] = 0
    y = total
}
"""
PROGRAM = """
    #include "m.h"
    #include <assert.h>
    #include <stdio.h>
    #include <string.h>

    static m_context context, other;
    static float x[300 * 64], y[300 * 200], total;

    static int finish(m_context *own)
    {
        int slices = 1;
        while (!m_resume(own))
            slices++;
        return slices;
    }

    int main(void)
    {
        memset(&context, 0x55, sizeof context);
        LOAD;
        m_reset(&context);
        m_reset(&other);
        assert(m_resume(&context));
        for (int i = 0; i < 300 * 64; i++)
            x[i] = 1;

        m_add_sizes sizes = {301};
        assert(!m_add_start(&context, &sizes, x, y) && m_resume(&context) && y[0] == 0);
        sizes.n = 300;
        assert(m_add_start(&context, &sizes, x, y) && y[0] == 0);
        assert(!m_resume(&context));
        m_read_run(&other, &total);
        int many = finish(&context);
        assert(total == 0 && y[0] == 32 && y[300 * 200 - 1] == 32 && m_resume(&context));

        sizes.n = 30;
        assert(m_add_start(&context, &sizes, x, y));
        int few = finish(&context);
        assert(many > 300 * 64 * 200 / 100000 && few < many / 5);
        m_read_start(&context, &total);
        assert(finish(&context) == 1 && total == 330 * 200 * 32);

        assert(m_add_start(&context, &sizes, x, y) && !m_resume(&context));
        m_reset(&context);
        assert(m_resume(&context));
        m_read_run(&context, &total);
        assert(total == 0);
    }
"""
LOAD = """{
    static _Alignas(M_WEIGHTS_ALIGNMENT) char file[M_WEIGHTS_BYTES];
    FILE *opened = fopen("out/m.weights", "rb");
    assert(fread(file, 1, sizeof file, opened));
    assert(m_load(&context, file, sizeof file) && m_load(&other, file, sizeof file));
}"""


@pytest.mark.parametrize("options", ["--target portable --weights-file", "--target x86 --threads 2"])
def test_the_api_with_entries_state_and_open_sizes(tenon, tmp_path, options):
    if "x86" in options and "x86" not in call(tmp_path, "uname", "-m"):
        pytest.skip("needs an x86 processor")
    (tmp_path / "m.tenon").write_text(ENTRIES)
    (tmp_path / "main.c").write_text(textwrap.dedent(PROGRAM).replace("LOAD", LOAD if "file" in options else ""))
    tenon("compile", "m.tenon", "--resumable", 100000, "-o", "out", *options.split())
    assert ("tn_run_stage" in (tmp_path / "out/m.c").read_text()) == ("threads" in options)
    sources = sorted((tmp_path / "out").glob("*.c"))
    call(tmp_path, "cc", "-O1", "-fopenmp", "-Wall", "-Wextra", "-Werror", "-Iout", *sources, "main.c", "-lm")
    call(tmp_path, "./a.out")
