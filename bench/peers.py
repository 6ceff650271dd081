"""The runtimes that Tenon is compared with. Each learns the shapes and constants that Tenon was given."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from models import Model
from runtimes import onnx_session, onnxruntime, openvino
from timing import Engine, feeder, repeated


@dataclass
class Task:
    suffix: str
    contents: bytes
    inputs: dict[str, Any]  # in the model's order
    output_names: list[str]
    weights: bytes = b""  # of a model in OpenVINO's own format


def onnx_task(model: Model) -> tuple[bytes, dict[str, Any]]:
    proto = onnx.load(str(model.path))
    for port in list(proto.graph.input):
        declared = port.type.tensor_type
        if port.name in model.inputs:
            shape = model.inputs[port.name].shape
            port.CopyFrom(onnx.helper.make_tensor_value_info(port.name, declared.elem_type, shape))
            continue
        dtype = onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type)
        value = model.constant(port.name, dtype, [max(dim.dim_value, 1) for dim in declared.shape.dim])
        if value is not None:
            proto.graph.initializer.append(onnx.numpy_helper.from_array(value, port.name))
        proto.graph.input.remove(port)  # or its initializer would not count as a constant
    proto.ir_version = max(proto.ir_version, 4)  # the first that allows this
    return proto.SerializeToString(), model.inputs


def tflite_task(model: Model) -> tuple[bytes, dict[str, Any]]:
    contents = model.path.read_bytes()
    given = dict(zip((port["position"] for port in model.facts["inputs"]), model.inputs.values()))
    inputs: dict[str, Any] = {}
    for position, port in enumerate(Interpreter(model_content=contents).get_input_details()):
        inputs[port["name"]] = given.get(position, model.constant(port["name"], port["dtype"], port["shape"]))
    return contents, inputs


def task_for(model: Model) -> Task:
    suffix = model.path.suffix.lower()
    contents, inputs = (onnx_task if suffix == ".onnx" else tflite_task)(model)
    return Task(suffix, contents, inputs, [port["name"] for port in model.facts["outputs"]])


def idle_onnx(like: Task) -> Task:
    """A model that does next to nothing, with as many inputs and outputs. Its time is the cost of a call."""
    inputs: dict[str, Any] = {f"x{index}": np.zeros(1, np.float32) for index in range(max(len(like.inputs), 1))}
    outputs = [f"y{index}" for index in range(len(like.output_names))]
    ports = [
        [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1]) for name in names]
        for names in (inputs, outputs)
    ]
    nodes = [onnx.helper.make_node("Identity", ["x0"], [name]) for name in outputs]
    graph = onnx.helper.make_graph(nodes, "idle", *ports)
    proto = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 13)], ir_version=8)
    return Task(".onnx", proto.SerializeToString(), inputs, outputs)


def idle_tflite(_: Task) -> Task:
    """Likewise. LiteRT does nothing for an input or output, so one tensor is enough."""
    tensor, graph, model = schema.TensorT(), schema.SubGraphT(), schema.ModelT()
    tensor.name, tensor.shape = "x", [1]
    graph.tensors, graph.inputs, graph.outputs, graph.operators = [tensor], [0], [0], []
    model.version, model.subgraphs, model.buffers, model.operatorCodes = 3, [graph], [schema.BufferT()], []
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return Task(".tflite", bytes(builder.Output()), {"x": np.zeros(1, np.float32)}, ["x"])


def start_litert(task: Task, threads: int) -> Engine:
    interpreter = Interpreter(model_content=task.contents, num_threads=threads)
    ports = list(zip(interpreter.get_input_details(), task.inputs.values()))
    for port, array in ports:
        if tuple(port["shape"]) != array.shape:
            interpreter.resize_tensor_input(port["index"], array.shape)
    interpreter.allocate_tensors()
    for port, array in ports:
        interpreter.set_tensor(port["index"], array)
    return Engine(
        repeated(interpreter.invoke),
        lambda: [interpreter.get_tensor(port["index"]) for port in interpreter.get_output_details()],
        feeder([partial(interpreter.set_tensor, port["index"]) for port, _ in ports]),
    )


def start_onnx_runtime(task: Task, threads: int) -> Engine:
    session = onnx_session(task.contents, threads)
    binding = session.io_binding()
    setters = []
    for name, array in task.inputs.items():
        value = onnxruntime.OrtValue.ortvalue_from_shape_and_type(array.shape, array.dtype.type)
        value.update_inplace(array)
        setters.append(value.update_inplace)
        binding.bind_ortvalue_input(name, value)
    for name in task.output_names:
        binding.bind_output(name)
    return Engine(repeated(partial(session.run_with_iobinding, binding)), binding.copy_outputs_to_cpu, feeder(setters))


def start_openvino(task: Task, threads: int) -> Engine:
    def port_for(ports: list[Any], position: int, name: str) -> Any:
        return next((port for port in ports if name in port.get_names()), ports[position])

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model" + task.suffix)
        path.write_bytes(task.contents)
        if task.weights:
            path.with_suffix(".bin").write_bytes(task.weights)
        core = openvino.Core()
        graph = core.read_model(path)
        graph.reshape(
            {port_for(graph.inputs, k, name): list(array.shape) for k, (name, array) in enumerate(task.inputs.items())}
        )
        settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
        compiled = core.compile_model(graph, "CPU", {**settings, "ENABLE_CPU_PINNING": False})
    request = compiled.create_infer_request()
    tensors = [request.get_tensor(port_for(compiled.inputs, k, name)) for k, name in enumerate(task.inputs)]
    feed = feeder([partial(np.copyto, tensor.data, casting="unsafe") for tensor in tensors])
    feed(list(task.inputs.values()))
    results = [port_for(compiled.outputs, position, name) for position, name in enumerate(task.output_names)]
    return Engine(
        repeated(partial(request.infer, share_outputs=True)),
        lambda: [request.get_tensor(port).data.copy() for port in results],
        feed,
    )


@dataclass
class Peer:
    name: str
    package: str
    suffixes: tuple[str, ...]
    start: Callable[[Task, int], Engine]
    idle: Callable[[Task], Task]

    @property
    def version(self) -> str:
        return metadata.version(self.package)


PEERS = [
    Peer("LiteRT", "ai-edge-litert", (".tflite",), start_litert, idle_tflite),
    Peer("ONNX Runtime", "onnxruntime", (".onnx",), start_onnx_runtime, idle_onnx),
    Peer("OpenVINO", "openvino", (".onnx", ".tflite"), start_openvino, idle_onnx),
]
