"""A script written against the Python package."""

from pathlib import Path

import numpy as np
import tenon

model: tenon.Model = tenon.load(
    "total.tenon", example=None, export=None, target="portable", cc="cc", source=None, state={"after": "before"}
)
entry: tenon.Entry = model["total"]
port: tenon.Port = model.inputs[0]
assert (port.name, port.type, port.shape, port.scale, port.zero_point) == ("x", "i8", (2,), 0.5, 1)
assert list(model.entries) == ["total"] and model.outputs[0].name == "y"
codes = np.int8([3, 5])
assert model(codes).tolist() == [2, 4] and entry(x=codes).tolist() == [4, 8]
assert model.with_new_context()(codes).tolist() == [2, 4]
model.reset()
assert model(x=codes).tolist() == [2, 4]

report: tenon.Report = tenon.inspect("language/model.tenon", size={"tokens": range(1, 3)}, pass_=["fold"])
assert report["entries"][0]["sizes"][0]["range"] == [1, 2] and report.text and report.html

samples = np.load("samples.npy")
small: tenon.Output = tenon.quantize("net.tenon", calibration=samples, output="small.tenon", weight_bits=8)
assert Path(tenon.compile(small, output="small", single_file=True), "small.c").exists()
assert "relative_error" in tenon.command("eval", small, inputs=samples, against="net.tenon", interpret=True, json=True)

cases = tenon.record(lambda x, y: (y * 2, y), (np.int8([1, 1]), np.float32([1, 2])), output="recorded", force=False)
assert (cases / "test_source_0/tenon.source").exists()
tenon.test("total.tenon", cases, interpret=True)

for wrong, kind in ({"entry": "absent"}, tenon.Error), ({"absent": True}, tenon.UsageError):
    try:
        tenon.inspect("net.tenon", **wrong)
    except kind:
        continue
    raise AssertionError(wrong)
