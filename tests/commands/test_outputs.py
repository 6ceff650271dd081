"""What compile, inspect and bench write."""

import json

import pytest
from arrays import DOT, SCALE, load, save, snapshot, write
from programs import call

LOADER = 'tenon 1\nmodel m(x: f32[2]) -> (y) {{\n    y = x * load("{}")\n}}\n'

MAIN = """#include "m.h"
#include <stdio.h>
static m_context context;
int main(void)
{
    const int8_t x[4] = {1, 2, 3, 4};
    int32_t y[2];
    m_reset(&context);
    m_run(&context, x, y);
    printf("%d %d", (int)y[0], (int)y[1]);
}
"""


def test_unchanged_outputs_keep_their_time_stamps(tenon, tmp_path):
    write(tmp_path / "2 kws.tenon", SCALE)
    assert "C flags     -O2\n" in tenon("compile", "2 kws.tenon", "-o", "out", "--target", "portable").stdout
    before = snapshot(tmp_path / "out")
    assert "model_2_kws.h" in before
    tenon("compile", tmp_path / "2 kws.tenon", "-o", "out", "--target", "portable")
    assert snapshot(tmp_path / "out") == before


@pytest.mark.parametrize("target", ["portable", "native"])
def test_a_single_file_builds_alone(tenon, tmp_path, target):
    tenon("compile", write(tmp_path / "m.tenon", DOT), "-o", "out", "--single-file", "--target", target)
    assert sorted(snapshot(tmp_path / "out")) == ["m.c", "m.h"]
    write(tmp_path / "main.c", MAIN)
    call(
        tmp_path,
        "cc",
        "-Wall",
        "-Werror",
        *tenon("targets", target).stdout.split(),
        "-Iout",
        "out/m.c",
        "main.c",
        "-lm",
    )
    assert call(tmp_path, "./a.out") == "-10 6"


def test_a_single_file_holds_large_constants(tenon, tmp_path):
    save(tmp_path / "w.npy", "f4", (9000,), range(9000))
    write(tmp_path / "m.tenon", LOADER.format("w.npy").replace("f32[2]", "f32[9000]"))
    tenon("compile", "m.tenon", "--single-file", "--target", "portable")
    call(tmp_path, "cc", "-std=c11", "-pedantic", "-Wall", "-Wextra", "-Werror", "-c", "m.c")
    assert (tmp_path / "m.o").stat().st_size > 4 * 9000


def test_inspect_gives_both_widths_and_the_input_that_reaches_the_bound(tenon, tmp_path):
    write(tmp_path / "m.tenon", DOT)
    report = json.loads(tenon("inspect", "m.tenon", "--json", "--worst-input", "worst").stdout)
    [layer] = [layer for layer in report["layers"] if layer["macs"]]
    assert (report["macs"], layer["name"], layer["op"]) == (8, "sum", "dense")
    assert (layer["accumulator_bits"], layer["accumulator_bits_from_types"]) == (12, 18)
    assert layer["accumulator_range"] == [-1274, 1276]
    tenon("run", "m.tenon", *(tmp_path / "worst").glob("*/input_0.npy"), "--interpret", "-o", "out")
    assert load(tmp_path / "out/output_0.npy")[1][0] in layer["accumulator_range"]
    assert " 12 18 " in " ".join(tenon("inspect", "m.tenon").stdout.split())


ADDS = """tenon 1
model m(a: u8[1, 2] quant(scale = 1), b: i8[1, 2] quant(scale = 1)) -> (scaled, both) {
    const gain: i8[2] quant(scale = 1) = [127, -3]
    scaled = scale_bias(a, gain, [1000, 0])
    both = a + b
}
"""


def test_inspect_proves_adds_and_scale_and_bias(tenon, tmp_path):
    write(tmp_path / "m.tenon", ADDS)
    adds = json.loads(tenon("inspect", "m.tenon", "--json", "--worst-input", "worst").stdout)["adds"]
    assert [(add["name"], add["bits"], add["range"]) for add in adds] == [
        ("scaled", 17, [-765, 33385]),
        ("both", 10, [-128, 382]),
    ]
    for index, add in enumerate(adds):
        tenon("run", "m.tenon", *sorted((tmp_path / f"worst/add_{index}").iterdir()), "-o", "out")
        assert add["range"][1] in load(tmp_path / f"out/output_{index}.npy")[1]
    assert "0 scaled scale_bias 17 17 1 both add 10 10" in " ".join(tenon("inspect", "m.tenon").stdout.split())
    assert "4 passed" in tenon("test", "m.tenon", "--worst-case").stdout


def test_reports_cover_copies_and_loops(tenon, tmp_path):
    body = "y, _ = @loop(x, x, trips = 3, carried = 2) do (i, a, b) {\n return b, a * b\n}\n same = x"
    write(tmp_path / "m.tenon", f"tenon 1\nmodel m(x: f32[2]) -> (y, same) {{\n{body}\n}}\n")
    report = json.loads(tenon("inspect", "m.tenon", "--json", "--html", "m.html").stdout)
    assert any("type" not in layer for layer in report["layers"])
    assert (tmp_path / "m.html").read_text().count('<tr id="layer-') == len(report["layers"])
    assert "copy" in tenon("inspect", "m.tenon").stdout
    assert "copy" in tenon("bench", "m.tenon", "--layers", "--seconds", "0", "--target", "portable").stdout


def test_one_plan_gives_the_code_and_every_report(tenon, tmp_path):
    write(tmp_path / "m.tenon", DOT)
    facts = json.loads(tenon("inspect", "m.tenon", "--json").stdout)
    assert json.loads(tenon("compile", "m.tenon", "--json", "-o", "out").stdout) == facts
    assert (tmp_path / "out/m.c").exists()
    for form in [], ["--plan"]:
        text = tenon("inspect", "m.tenon", *form).stdout
        assert tenon("inspect", "m.tenon", *form, "--text", "--html", "m.html").stdout == text
        assert json.loads(tenon("inspect", "m.tenon", *form, "--text", "--json").stdout) == {**facts, "text": text}


def test_bench_times_each_layer(tenon, tmp_path):
    write(tmp_path / "m.tenon", DOT)
    timing = json.loads(tenon("bench", "m.tenon", "--layers", "--json", "--seconds", "0").stdout)
    assert timing["seconds"] > 0
    assert timing["batches"] >= 3
    assert "sum" in [layer["name"] for layer in timing["layers"]]


def test_the_page_does_not_replace_the_model(tenon, tmp_path):
    model = write(tmp_path / "m.tenon", SCALE)
    assert "would replace this input" in tenon("inspect", "m.tenon", "--html", model, status=1).stderr
    assert model.read_text() == SCALE
