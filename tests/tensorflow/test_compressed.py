"""TensorFlow Lite Micro's compressed weights: the same results as the plain model's, from less flash."""

import json

import numpy as np
import pytest
from cases import Case, run_reference
from compression import HUFFMAN, PRUNED, TABLES, bytes_tensor, compress, header
from draft import RUNS, Draft, Tensor, code_range, integers
from judge import faults_in, save
from tflite_micro import runtime
from tflite_micro.tensorflow.lite.micro.compression import compress as micro_tool
from tflite_micro.tensorflow.lite.micro.compression import spec
from writer import serialize

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:tensorflow.lite.python.interpreter")

FORMS = ["metadata", "one table", "tables by rows", "tables by scales", "pruned", "huffman16", "huffman32"]
UNIT_STEPS = {"strideW": 1, "strideH": 1, "dilationWFactor": 1, "dilationHFactor": 1}


class Network:
    """Layers whose weights suit a form of compression."""

    def __init__(self, numbers, form, values=8):
        self.draft = Draft(numbers, [values])
        self.form, self.values = form, values
        self.weights = []

    def data(self, shape, dtype=None, scale=0.05):
        dtype = dtype or self.draft.dtype
        return Tensor(dtype, list(shape), None if dtype == "float32" else scale, 3 * (dtype == "int8"))

    def input(self, *shape):
        x = self.data(shape)
        random = self.draft.random
        x.samples = (
            random.integers(*code_range(x.dtype), (RUNS, *shape)) if x.scale else random.normal(size=(RUNS, *shape))
        )
        x.samples = x.samples.astype(x.dtype)
        self.draft.inputs.append(x)
        return x

    def constant(self, shape, axis=None):
        random = self.draft.random
        codes = random.choice(random.permutation(np.arange(-127, 128))[: self.values], shape)
        if self.form == "pruned":
            codes = random.integers(-127, 128, shape) * (random.random(shape) < 0.2)
        elif self.form.startswith("huffman"):
            codes = np.clip(random.laplace(0, 3, shape), -127, 127)
        if self.draft.weight_dtype == "float32":
            made = Tensor("float32", list(shape), data=(codes / 512).astype(np.float32))
        else:
            scale = 0.002 if axis is None else random.uniform(0.001, 0.002, shape[axis])
            made = Tensor("int8", list(shape), scale, axis=axis or 0, data=codes.astype(np.int8))
        self.weights.append(made)
        return made

    def layer(self, name, x, shape, result, table, axis=None, **options):
        weights = self.constant(shape, axis)
        dtype = {"float32": "float32", "int8": "int32", "int16": "int64"}[x.dtype]
        bias = Tensor(dtype, [result[-1]], x.scale and x.scale * weights.scale, data=np.arange(result[-1], dtype=dtype))
        return self.draft.add(name, [x, weights, bias], self.data(result, scale=0.1), table, **options)

    def whole(self):
        """Runs that fill no instruction, channels that fill no vector, several portions, and a table of rows."""
        x = self.layer("CONV_2D", self.input(1, 4, 3, 3), (48, 5, 5, 3), (1, 4, 3, 48), "Conv2D", 0, **UNIT_STEPS)
        x = self.layer(
            "DEPTHWISE_CONV_2D", x, (1, 5, 5, 48), x.shape, "DepthwiseConv2D", 3, depthMultiplier=1, **UNIT_STEPS
        )
        x = self.layer("CONV_2D", x, (22, 3, 3, 48), (1, 4, 3, 22), "Conv2D", 0, **UNIT_STEPS)
        self.draft.outputs = [x, self.layer("FULLY_CONNECTED", x, (13, 264), (1, 13), "FullyConnected")]
        rows = Tensor("int32", [5], samples=self.draft.random.integers(0, 50, (RUNS, 5), np.int32))
        table = self.constant((50, 43))
        self.draft.inputs.append(rows)
        picked = Tensor(table.dtype, [5, 43], table.scale)
        self.draft.outputs.append(self.draft.add("GATHER", [table, rows], picked, "Gather"))
        return self

    def dense(self):
        self.draft.outputs = [self.layer("FULLY_CONNECTED", self.input(1, 67), (12, 67), (1, 12), "FullyConnected")]
        return self

    def compressed(self):
        """As a case, whose outputs are TensorFlow's for the plain model."""
        wanted = run_reference(self.draft)
        compress(self.draft, self.weights, self.form)
        return Case("", self.draft.form, 0, self.draft, wanted)


def facts(tenon, *options):
    return json.loads(tenon("inspect", "model.tflite", "--json", *options).stdout)


@pytest.mark.parametrize(
    ("numbers", "form", "options"),
    [
        ("int8", "metadata", "--target cortex-m4"),
        ("int8", "one table", "--target cortex-m55 --favor ram"),
        ("int8", "tables by rows", "--target x86"),
        ("int8", "pruned", "--target cortex-m0"),
        ("int8", "pruned", "--target armv7-neon"),
        ("int8", "pruned", "--threads 2"),
        ("int8", "huffman32", "--target cortex-m4 --favor flash"),
        ("int8", "huffman16", "--target cortex-m4 --resumable 300"),
        ("int8", "one table", "--resumable 5000"),
        ("16x8", "tables by scales", "--target cortex-m55"),
        ("float32", "one table", "--weights-file"),
        ("float32", "pruned", "--target portable"),
    ],
)
def test_generated_code_gives_the_results_of_the_plain_model(monkeypatch, numbers, form, options):
    monkeypatch.setenv("CFLAGS", "-O2 -Wall -Wextra -Werror")
    assert faults_in([Network(numbers, form).whole().compressed()], options.split()) == [""]


@pytest.mark.parametrize("bits", range(1, 8))
def test_codes_of_every_width(bits):
    case = Network("int8", "one table", 2**bits).dense().compressed()
    assert faults_in([case], ["--target", "portable"]) == [""]


@pytest.mark.parametrize("form", FORMS)
def test_weights_stay_compressed_and_take_little_ram(tenon, tmp_path, form):
    network = Network("int8", form).whole()
    plain = sum(each.data.nbytes for each in network.weights)
    save([network.compressed()], tmp_path)
    for target in ("cortex-m4", "cortex-m55", "x86-avx2", "arm64-dot", "portable"):
        assert facts(tenon, "--target", target)["weight_bytes"] < 0.65 * plain
    assert facts(tenon, "--target", "cortex-m4", "--favor", "ram")["context_bytes"] < 0.35 * plain
    tenon("opt", "model.tflite", "-o", "text.tenon")
    as_text = json.loads(tenon("inspect", "text.tenon", "--json").stdout)
    assert as_text["weight_bytes"] == facts(tenon)["weight_bytes"]


def transposed(network):
    x, weights = network.input(1, 3, 3, 32), network.constant((24, 4, 4, 32), 0)
    y = network.data((1, 6, 6, 24))
    return network.draft.add(
        "TRANSPOSE_CONV", [integers(y.shape), weights, x], y, "TransposeConv", strideW=2, strideH=2
    )


def batches(network):
    x, weights = network.input(2, 3, 96), network.constant((2, 96, 32))
    return network.draft.add("BATCH_MATMUL", [x, weights], network.data((2, 3, 32)), "BatchMatMul")


def dequantized(network):
    codes = network.constant((32, 192))
    weights = network.draft.add("DEQUANTIZE", [codes], Tensor("float32", codes.shape))
    inputs = [network.input(2, 192), weights, None]
    return network.draft.add("FULLY_CONNECTED", inputs, network.data((2, 32)), "FullyConnected")


def hybrid(network):
    return network.layer("FULLY_CONNECTED", network.input(2, 192), (32, 192), (2, 32), "FullyConnected")


@pytest.mark.parametrize(
    ("numbers", "build"), [("int8", transposed), ("int8", batches), ("hybrid", dequantized), ("hybrid", hybrid)]
)
def test_other_products_keep_their_weights_compressed(tenon, tmp_path, numbers, build):
    network = Network(numbers, "one table")
    network.draft.outputs = [build(network)]
    plain = network.weights[0].data.nbytes
    case = network.compressed()
    save([case], tmp_path)
    assert facts(tenon)["weight_bytes"] < 0.6 * plain
    assert faults_in([case], []) == [""]


def test_the_built_image_is_smaller(tenon, tmp_path):
    network = Network("int8", "one table", 4).whole()
    (tmp_path / "plain.tflite").write_bytes(serialize(network.draft))
    save([network.compressed()], tmp_path)
    plain, packed = (
        json.loads(tenon("bench", name, "--target", "cortex-m4", "--json").stdout)["flash_bytes"]
        for name in ("plain.tflite", "model.tflite")
    )
    assert packed < plain - 0.5 * sum(np.prod(each.shape) for each in network.weights)


@pytest.mark.filterwarnings("ignore:Compression of tensor")
@pytest.mark.parametrize("mode", [spec.PerTensor(), spec.PerChannel(0), spec.PerChannel(3)])
def test_files_of_micros_own_tool(tenon, tmp_path, mode):
    network = Network("int8", "one table")
    draft = network.draft
    draft.outputs = [
        network.layer("CONV_2D", network.input(1, 2, 2, 64), (6, 1, 1, 64), (1, 2, 2, 6), "Conv2D", 0, **UNIT_STEPS)
    ]
    save([Case("", draft.form, 0, draft, run_reference(draft))], tmp_path)
    weights = spec.Tensor(0, 1, [spec.LookUpTableCompression(3, mode)])
    (tmp_path / "model.tflite").write_bytes(micro_tool(serialize(draft), [weights]))
    tenon("test", "model.tflite", "--interpret")


def decoded_alone(dtype, form, data, scale=None, zero=0, axis=0):
    """A model whose output is a DECODE's."""
    draft = Draft("int8", [0])
    draft.outputs = [Tensor(dtype, list(data.shape), scale, zero, axis, data.astype(dtype))]
    compress(draft, draft.outputs[:], form)
    return draft


@pytest.mark.parametrize(
    ("dtype", "form"),
    [
        *((dtype, "one table") for dtype in ("bool", "int16", "int32", "int64", "float32")),
        *((dtype, "pruned") for dtype in ("bool", "int8", "int16", "int64", "float32")),
        ("int8", "tables by rows"),
        ("int8", "tables by columns"),
        ("int8", "huffman16"),
        ("int8", "huffman32"),
        ("int16", "huffman32"),
    ],
)
def test_micro_decodes_the_same(tenon, tmp_path, dtype, form):
    data = np.random.default_rng(0).laplace(0, 6, (5, 3, 7)).astype(int).astype(dtype)
    zero = 2 * (dtype == "int8")
    axis = 2 * (form == "tables by columns")
    scale = np.ones(data.shape[axis]) if dtype == "int8" else None
    model = serialize(decoded_alone(dtype, form, data, scale, zero, axis))
    micro = runtime.Interpreter.from_bytes(model)
    micro.invoke()
    assert np.array_equal(micro.get_output(0), data)
    (tmp_path / "model.tflite").write_bytes(model)
    tenon("run", "model.tflite", "--interpret", "-o", "out")
    assert np.array_equal(np.load(tmp_path / "out/output_0.npy"), data)


@pytest.mark.parametrize(
    ("codes", "ancillary", "message"),
    [
        (b"\0\0", b"\0\1", "has 2 bytes for a header of 16"),
        (b"\0\0", header(127), "has the decode type 127"),
        (b"\0\0", header(TABLES, 2, 4).replace(b"\1", b"\2", 1) + bytes(4), "in version 2 of its form"),
        (b"\0\0", header(TABLES, 0, 4) + bytes(4), "has codes of 0 bits"),
        (b"\0", header(TABLES, 2, 4) + bytes(4), "its 1 bytes of codes end too soon"),
        (b"\0\0", header(TABLES, 2, 4) + bytes(3), "needs 4 values for its tables, and has 3"),
        (b"\0\3", header(TABLES, 2, 3) + bytes(3), "has the code 3, and tables of 3 values"),
        (b"\0\0", header(TABLES, 0x52, 4) + bytes(4), "has tables along axis 5"),
        (b"\xff", header(PRUNED) + bytes(7), "keeps more elements than the 7 that it has"),
        (b"\xff", header(HUFFMAN, 0x10) + bytes(6), "leads to entry 3 of a table of 3"),
        (b"\0", header(HUFFMAN, 0) + bytes(4), "codes end too soon"),  # an entry that leads to itself
    ],
)
def test_damaged_tables_are_refused(tenon, tmp_path, codes, ancillary, message):
    draft = Draft("int8", [0])
    draft.outputs = [draft.add("TFLM_DECODE", [bytes_tensor(codes), bytes_tensor(ancillary)], Tensor("int8", [2, 4]))]
    (tmp_path / "model.tflite").write_bytes(serialize(draft))
    error = tenon("inspect", "model.tflite", status=1).stderr
    assert message in error
    assert "'t2'" in error


def test_damaged_metadata_is_refused(tenon, tmp_path):
    draft = decoded_alone("int8", "metadata", np.arange(8))
    codes, tables, bits = draft.outputs[0].table_codes
    for damaged, message in [
        ((codes[:2], tables, bits), "codes end too soon"),
        ((codes, tables[:7], bits), "has the code 7, and tables of 7 values"),
        ((codes, tables, 8), "has codes of 8 bits"),
    ]:
        draft.outputs[0].table_codes = damaged
        (tmp_path / "model.tflite").write_bytes(serialize(draft))
        assert message in tenon("inspect", "model.tflite", status=1).stderr


def test_tables_that_could_lie_along_either_axis_are_refused(tenon, tmp_path):
    draft = decoded_alone("int8", "tables by scales", np.arange(16).reshape(4, 4), np.ones(4), axis=1)
    (tmp_path / "model.tflite").write_bytes(serialize(draft))
    assert "may lie along axis 0, or along axis 1" in tenon("inspect", "model.tflite", status=1).stderr


def test_updatable_code_cannot_have_compressed_weights(tenon, tmp_path):
    save([Network("int8", "one table").dense().compressed()], tmp_path)
    assert "has compressed weights" in tenon("compile", "model.tflite", "--updatable", status=1).stderr
