import subprocess
from pathlib import Path

MODEL = Path(__file__).resolve().parents[2] / "examples/make/xor.tenon"

CORE = """#include <cstdio>
struct {
    void begin(long) {}
    void print(unsigned long n) { printf("%lu", n); }
    void println(const char *s) { puts(s); }
} Serial;
inline unsigned long micros() { static unsigned long now; return now += 7; }
inline void delay(int) {}
void setup(), loop();
int main() { setup(); loop(); }
"""


def test_the_sketch_builds_and_runs_on_a_stand_in_core(tenon, tmp_path):
    tenon("compile", MODEL, "--name", "gate", "--target", "portable", "--arduino", "-o", "libraries")
    library = tmp_path / "libraries/gate"
    properties = dict(line.split("=", 1) for line in (library / "library.properties").read_text().splitlines())
    assert properties.keys() >= {"name", "version", "author", "maintainer", "sentence", "paragraph", "url"}
    (tmp_path / "Arduino.h").write_text(CORE)
    subprocess.run(["cc", "-c", library / "src/gate.c"], cwd=tmp_path, check=True)
    sketch = ["-include", "Arduino.h", "-x", "c++", library / "examples/run_gate/run_gate.ino"]
    subprocess.run(["c++", "-Wall", "-Werror", f"-I{library}/src", "gate.o", *sketch], cwd=tmp_path, check=True)
    assert subprocess.check_output(tmp_path / "a.out") == b"7 us\n"
