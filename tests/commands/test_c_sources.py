"""What is read from C: kernels' prototypes, arrays, and the audit."""

import json
from pathlib import Path

import pytest

FIXTURES = Path(__file__).resolve().parent.parent / "onnx/fixtures"
EXTERN = """tenon 1
extern twice(x: i8[n], gain: f32[] = 2) -> (y: f32[n]) from "kernels.h"
model m(x: i8[3]) -> (y) { y = twice(x) + 1 }
"""
PROTOTYPE = "void twice(const int8_t *x, const float *gain, float *y)"
DEFINITION = PROTOTYPE + " { for (int i = 0; i < 3; i++) y[i] = x[i] * *gain; }\n"


@pytest.fixture(autouse=True)
def needs_libclang(tenon):
    if b"built without it; install libclang" in tenon.program.read_bytes():
        pytest.skip("built without libclang")


def declare(folder, prototype):
    folder.mkdir(exist_ok=True)
    (folder / "kernels.h").write_text(f"#include <stdint.h>\n{prototype};\n")


def test_a_kernel_is_called_and_its_header_is_a_dependency(tenon, tmp_path):
    (tmp_path / "m.tenon").write_text(EXTERN)
    (tmp_path / "kernels.c").write_text('#include "kernels.h"\n' + DEFINITION)
    declare(tmp_path / "my headers", PROTOTYPE)
    assert "give its folder with -I" in tenon("opt", "m.tenon", status=1).stderr
    assert "with --source" in tenon("run", "m.tenon", "--set", "x=1,-2,3", "-I", "my headers", status=1).stderr
    ran = tenon("run", "m.tenon", "--set", "x=1,-2,3", "--source", "kernels.c", "-I", "my headers")
    assert "3, -3, 7" in ran.stdout
    tenon("compile", "m.tenon", "-o", "out", "-I", "my headers", "--depfile", "m.d")
    assert "kernels.h" in (tmp_path / "m.d").read_text()


def test_a_custom_operator_calls_a_kernel(tenon, tmp_path):
    model = FIXTURES / "custom.onnx"
    assert "--kernel Blend=FUNCTION:FILE.h" in tenon("opt", model, status=1).stderr
    prototype = "void blend(const float *x, const float *amount, const uint8_t *manner, const int64_t *picks, float *y)"
    declare(tmp_path, prototype)
    body = "{ (void)manner; for (int i = 0; i < 2; i++) y[i] = x[picks[i]] * *amount; }"
    (tmp_path / "kernels.c").write_text(f'#include "kernels.h"\n{prototype} {body}\n')
    options = ["--kernel", "Blend=blend:kernels.h", "-I", ".", "--set", "x=2,4,6"]
    assert "1, 3" in tenon("run", model, *options, "--source", "kernels.c").stdout
    declare(tmp_path, prototype.replace("int64_t", "int32_t"))
    assert "cannot take i64[2]" in tenon("opt", model, *options, status=1).stderr
    assert "cannot be the name of a C function" in tenon("opt", model, "--kernel", "Blend=a()", status=1).stderr


@pytest.mark.parametrize(
    ("prototype", "message"),
    [
        ("void twice(const signed char x[3], const float gain[], void *restrict y)", None),
        ("void twice(const uint8_t *x, const float *g, float *y)", "2:27: error: 'const uint8_t *' cannot take i8[3]"),
        ("void twice(int8_t *x, const float *g, float *y)", "an input must be const; the model calls void twice("),
        ("void twice(const int8_t *x, const float *g, const float *y)", "a result cannot be const"),
        ("void twice(const int8_t *x, float g, float *y)", "is passed by its address"),
        ("void twice(const int8_t *x, const float *g, float y[4])", "it has 3 elements"),
        ("void twice(const int8_t *x, float *y)", "exactly 3 parameters"),
        ("void twice()", "exactly 3 parameters"),
        ("int twice(const int8_t *x, const float *g, float *y)", "would be ignored"),
        ("void twice(const q7_t *x, const float *g, float *y)", "kernels.h:2:18: error: unknown type name 'q7_t'"),
        ("void twcie(void)", "did you mean 'twcie'?"),
    ],
)
def test_prototypes_are_checked(tenon, tmp_path, prototype, message):
    (tmp_path / "m.tenon").write_text(EXTERN)
    declare(tmp_path, prototype)
    assert (message or "") in tenon("opt", "m.tenon", status=int(bool(message))).stderr


@pytest.mark.parametrize(
    ("element", "is_fixed"), [("int64_t", True), ("wide", True), ("long", False), ("intptr_t", False)]
)
def test_a_kernels_types_have_one_width_on_every_processor(tenon, tmp_path, element, is_fixed):
    (tmp_path / "m.tenon").write_text(EXTERN.replace("i8", "i64"))
    declare(tmp_path, f"typedef int64_t wide;\n{PROTOTYPE.replace('int8_t', element)}")
    printed = tenon("opt", "m.tenon", status=int(not is_fixed)).stderr
    assert ("depends on the processor; use int64_t" in printed) != is_fixed


def test_constants_come_from_arrays(tenon, tmp_path):
    (tmp_path / "tables.c").write_text(
        "#include <stdint.h>\n#define HALF(x) ((x) / 2.0f)\n"
        "static const float gains[2][3] = {{HALF(1), -2}, {3e0f, 4, 5}};\n"
        "const int16_t flat[] = {1, -2, 0x10, 'a'};\n"
        'const unsigned char text[5] = "a\\0\\n" "\\xFF";\n'
        "const int sparse[4] = {[2] = 1};\n"
    )
    model = 'tenon 1\nmodel m() -> (a, b, c) {{\na = load("tables.c", "{}")\n'
    model += 'b: i32[2, 2] = load("tables.c", "flat")\nc = load("tables.c", "text")\n}}\n'
    (tmp_path / "m.tenon").write_text(model.format("gains"))
    printed = tenon("opt", "m.tenon").stdout
    assert "a: f32[2, 3] = [[0.5, -2, 0], [3, 4, 5]]" in printed
    assert "b: i32[2, 2] = [[1, -2], [16, 97]]" in printed
    assert "c: u8[5] = [97, 0, 10, 255, 0]" in printed
    for name, message in ("gain", "use gains, flat, text or sparse"), ("sparse", "list the array's values in order"):
        (tmp_path / "m.tenon").write_text(model.format(name))
        assert message in tenon("opt", "m.tenon", status=1).stderr


@pytest.mark.parametrize(
    ("file", "definition", "wanted"),
    [
        ("t.c", 'char t[2][2][2] = {"a", "b"}', "[[[97, 0], [98, 0]], [[0, 0], [0, 0]]]"),
        ("t.c", "int t[2][2][2] = {1, 2, {3}, {4, {5}}}", "[[[1, 2], [3, 0]], [[4, 5], [0, 0]]]"),
        ("t.c", 'char t[2] = {"a", 7}', "does not fit the array's shape"),
        ("t.cc", "double t[2] = {0xFFFFFFFFFFFFFFFF, -1}", "[1.8446744073709552e+19, -1]"),
    ],
)
def test_an_array_has_the_values_that_c_gives_it(tenon, tmp_path, file, definition, wanted):
    (tmp_path / file).write_text(f"const {definition};\n")
    (tmp_path / "m.tenon").write_text(f'tenon 1\nmodel m() -> (t) {{ t = load("{file}", "t") }}\n')
    done = tenon("opt", "m.tenon", status=int(wanted[0] != "["))
    assert wanted in done.stdout + done.stderr


@pytest.mark.parametrize("file", ["m.c", "m.cc"])
def test_a_missing_part_of_a_models_array_is_refused(tenon, tmp_path, file):
    values = "".join(f"{byte}," for byte in (FIXTURES / "arithmetic.onnx").read_bytes())
    (tmp_path / file).write_text(f'const unsigned char m[] = {{{values}\n#include "rest.inc"\n}};\n')
    assert "'rest.inc' file not found" in tenon("opt", file, status=1).stderr


def test_an_unknown_macro_among_a_models_bytes_is_refused(tenon, tmp_path):
    values = "".join(f"{byte}," for byte in (FIXTURES / "arithmetic.onnx").read_bytes())
    (tmp_path / "m.c").write_text(f'#include "absent.h"\nconst unsigned char m[] MORE = {{{values}\nMORE }};\n')
    assert "m.c:3:1: error: use of undeclared identifier 'MORE'" in tenon("opt", "m.c", status=1).stderr


@pytest.mark.parametrize(
    ("file", "head"),
    [
        ("m.c", "unsigned char m_onnx[]"),
        ("m.h", "#pragma once\nconst char m_onnx[] PROGMEM"),
        ("m.cc", '#include <cstdint>\n#include "project/m.h"\nnamespace app {\nalignas(16) const uint8_t m_onnx[]'),
        ("m.c", '#include "absent.h"\nstatic const uint8_t m_onnx[] MODEL_ATTRIBUTE'),
        ("m.c", '#include "absent.h"\nIN_FLASH __aligned(ROW) const unsigned char PLACED m_onnx[] SECTION(".a)")'),
        ("m.c", '#include "absent.h"\nconst char m_onnx[] __attribute__((aligned(ROW), section(PLACE)))'),
        ("m.c", "#define BOTH \\\r\n  FIRST(1) SECOND\nconst int size BOTH = 1; /* it's */\nconst char m_onnx[] BOTH"),
        ("m.h", "extern const uint8_t m_onnx[] PLACED;\nuint8_t arena[8] IN_RAM;\nconst uint8_t m_onnx[] PLACED"),
        (
            "m.cc",
            '#include "absent.hpp"\n#include <cstdint>\nnamespace arm {\nsize_t length() { return sizeof(int[2]); }\n'
            'namespace app { extern "C" {\nalignas(ROW) const std::uint8_t m_onnx[] // a ; here\nMODEL_ATTRIBUTE',
        ),
    ],
)
def test_a_model_in_an_array_equals_its_file(tenon, tmp_path, file, head):
    model = FIXTURES / "arithmetic.onnx"
    (tmp_path / "m.onnx").write_bytes(model.read_bytes())
    values = ", ".join(f"0x{byte:02x}" for byte in model.read_bytes())
    source = f"{head} = {{{values}}};\nunsigned int m_onnx_len = 1;\n{'}' * (head.count('{') - head.count('}'))}\n"
    (tmp_path / file).write_text(source)
    wanted = tenon("opt", "m.onnx").stdout
    assert tenon("opt", file).stdout == wanted
    if file.endswith((".c", ".h")):
        assert "the output would replace this input" in tenon("compile", file, status=1).stderr
    (tmp_path / file).write_text(source + "const unsigned char other[] = {1};\n")
    assert "--array m_onnx or other" in tenon("opt", file, status=1).stderr
    assert tenon("opt", file, "--array", "m_onnx").stdout == wanted


def test_the_audit_finds_each_concern(tenon, tmp_path):
    (tmp_path / "a.c").write_text(
        "#include <stdlib.h>\n#include <math.h>\n"
        "int odd(int n);\nint calls;\nconst int table[2][2] = {{1}};\nextern int elsewhere;\n"
        "static inline void *unused(void) { return calloc(1, 1); }\n"
        "int even(int n) { static int last; return n ? odd(n - 1) : last; }\n"
        "int root(int n) { return (int)sqrt(n); }\n"
    )
    (tmp_path / "b.c").write_text(
        "#include <stdlib.h>\nint even(int n);\n"
        "int odd(int n) { char room[n]; room[0] = 1; return even(n - room[0]); }\n"
        "void *get(int (*size)(void)) { return malloc(size()); }\n"
    )
    audit = json.loads(tenon("audit", ".", "--json", status=1).stdout)
    assert {key: sorted(item["name"] for item in items) for key, items in audit.items() if isinstance(items, list)} == {
        "heap": ["malloc"],
        "recursion": ["even"],
        "variable_length_arrays": ["room"],
        "mutable_globals": ["calls", "last"],
        "indirect_calls": ["get"],
        "floating_point": ["root"],
        "outside_symbols": ["malloc", "sqrt"],
    }
    assert "malloc  b.c:4:39" in tenon("audit", ".", status=1).stdout


RELEASE = "static inline void release(void *p) { free(p); }\n"


@pytest.mark.parametrize(
    ("source", "concern", "names"),
    [
        (RELEASE + "void f(void) { char c __attribute__((cleanup(release))); }", "heap", ["free"]),
        (RELEASE + 'void f(void *) __attribute__((alias("release")));', "heap", ["free"]),
        (RELEASE + "const unsigned long vectors[] = {(unsigned long)release};", "heap", ["free"]),
        (RELEASE + "__attribute__((unused)) static void f(void) { release(0); }", "heap", []),
        ("__attribute__((constructor)) static void f(void) { malloc(1); }", "heap", ["malloc"]),
        ('void *get(size_t) __asm__("malloc");\nvoid *f(void) { return get(1); }', "heap", ["malloc"]),
        ('char *f(void) { return __builtin_strdup(""); }', "heap", ["__builtin_strdup"]),
        (
            "int *const counts = (int[]){1, 2};\nconst int *const sizes = (const int[]){1};",
            "mutable_globals",
            ["counts"],
        ),
        ("int (*pick(void))(int);\nint f(void) { return pick()(1); }", "indirect_calls", ["f"]),
        ("int f(int n) { return (abs)(n); }", "indirect_calls", []),
    ],
)
def test_the_audit_sees_what_libclang_hides(tenon, tmp_path, source, concern, names):
    (tmp_path / "a.c").write_text(f"#include <stdlib.h>\n{source}\n")
    audit = json.loads(tenon("audit", ".", "--json", status=int(bool(names) and concern != "indirect_calls")).stdout)
    assert [item["name"] for item in audit[concern]] == names


def test_generated_code_passes_the_audit(tenon, tmp_path):
    (tmp_path / "m.tenon").write_text(EXTERN)
    (tmp_path / "kernels.c").write_text('#include "kernels.h"\n' + DEFINITION)
    declare(tmp_path, PROTOTYPE)
    tenon("compile", "m.tenon", "-o", "out")
    alone = json.loads(tenon("audit", "out", "-I", ".", "--json").stdout)
    assert "twice" in [item["name"] for item in alone["outside_symbols"]]
    together = json.loads(tenon("audit", "out", "-I", ".", "--source", "kernels.c", "--json").stdout)
    assert "twice" not in [item["name"] for item in together["outside_symbols"]]
    assert "FAILED" in tenon("audit", "out", "-I", ".", "--no-float", status=1).stdout


def test_the_page_and_the_example(follow_page, tenon):
    assert follow_page("c-sources.md") == 4
    tenon("compile", FIXTURES.parents[2] / "examples/fashion/fashion.tenon", "-o", "fashion", "--target", "portable")
    tenon("audit", "fashion", "--target", "portable")
