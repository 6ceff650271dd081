"""Writes a Graph as a .tflite file."""

from __future__ import annotations

from typing import Any

import flatbuffers
import numpy as np
from draft import Graph, Operator, Tensor
from tensorflow.lite.python import schema_py_generated as schema

VERSIONS = {"BROADCAST_TO": 2}  # where the runtime has no version 1
BLOCKWISE = 2  # the tag of those details of quantization


def table(name: str, /, **fields: Any) -> Any:
    made = getattr(schema, name + "T")()
    for key, value in fields.items():
        assert hasattr(made, key), f"{name} has no field {key}"
        setattr(made, key, value)
    return made


class Blocks:
    """A BlockwiseQuantization table, which TensorFlow 2.19's schema lacks."""

    def __init__(self, blocks: tuple[Tensor, Tensor | None, int], index: dict[Tensor | None, int]) -> None:
        self.fields = [index[blocks[0]], index[blocks[1]], blocks[2]]

    def Pack(self, builder: Any) -> Any:
        builder.StartObject(len(self.fields))
        for slot, value in enumerate(self.fields):
            builder.PrependInt32Slot(slot, value, 0)
        return builder.EndObject()


def stored_bytes(tensor: Tensor) -> Any:
    flat = np.ascontiguousarray(tensor.data).reshape(-1).view(np.uint8)
    if tensor.dtype != "int4":
        return flat
    flat = np.pad(flat & 15, (0, flat.size % 2))
    return flat[0::2] | flat[1::2] << 4


def tensors_of(graph: Graph) -> list[Tensor]:
    """In the order of their indices."""
    used = [each for op in graph.operators for each in (*op.inputs, *op.outputs, *op.intermediates) if each]
    of_blocks = [part for each in used for part in each.blocks or () if isinstance(part, Tensor)]
    return list(dict.fromkeys([*graph.inputs, *used, *graph.outputs, *of_blocks]))


def compression_metadata(subgraphs: list[list[tuple[int, int, int]]]) -> bytes:
    """TensorFlow Lite Micro's, for each subgraph's tensors, the buffers of their tables, and their bits."""
    builder = flatbuffers.Builder()

    def holding(slot: int, tables: list[Any]) -> Any:
        builder.StartVector(4, len(tables), 4)
        for each in reversed(tables):
            builder.PrependUOffsetTRelative(each)
        vector = builder.EndVector()
        builder.StartObject(slot + 1)
        builder.PrependUOffsetTRelativeSlot(slot, vector, 0)
        return builder.EndObject()

    def listed(tensor: int, buffer: int, bits: int) -> Any:
        builder.StartObject(3)
        builder.PrependInt32Slot(0, tensor, 0)
        builder.PrependUint32Slot(1, buffer, 0)
        builder.PrependUint8Slot(2, bits, 0)
        return builder.EndObject()

    builder.Finish(holding(1, [holding(0, [listed(*each) for each in tensors]) for tensors in subgraphs]))
    return bytes(builder.Output())


class Writer:
    def __init__(self) -> None:
        self.model = table("Model", version=3, operatorCodes=[], subgraphs=[], buffers=[table("Buffer")])
        self.codes: dict[str, int] = {}
        self.table_codes: list[list[tuple[int, int, int]]] = []

    def buffer(self, data: Any) -> int:
        self.model.buffers.append(table("Buffer", data=np.frombuffer(data, np.uint8)))
        return len(self.model.buffers) - 1

    def tensor(self, tensor: Tensor, name: str, index: dict[Tensor | None, int]) -> Any:
        kind = getattr(schema.TensorType, tensor.dtype.upper())
        made = table("Tensor", name=name, shape=tensor.shape, type=kind, isVariable=tensor.is_variable)
        made.sparsity, made.shapeSignature = tensor.sparsity, tensor.signature
        if tensor.data is not None:
            made.buffer = self.buffer(tensor.table_codes[0] if tensor.table_codes else stored_bytes(tensor))
        if tensor.scale is not None:
            scales = np.atleast_1d(tensor.scale).astype(np.float32)
            zeros = np.full(scales.shape, tensor.zero, np.int64)
            made.quantization = table(
                "QuantizationParameters", scale=scales, zeroPoint=zeros, quantizedDimension=tensor.axis
            )
        if tensor.blocks:
            made.quantization = table(
                "QuantizationParameters", detailsType=BLOCKWISE, details=Blocks(tensor.blocks, index)
            )
        return made

    def code(self, name: str) -> int:
        """A name that is no builtin's is a custom operator's."""
        if name not in self.codes:
            self.codes[name] = len(self.codes)
            number = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
            code = table("OperatorCode", builtinCode=number, deprecatedBuiltinCode=min(number, 127))
            code.version = VERSIONS.get(name, 1)
            code.customCode = name if number == schema.BuiltinOperator.CUSTOM else None
            self.model.operatorCodes.append(code)
        return self.codes[name]

    def operator(self, operator: Operator, index: dict[Tensor | None, int]) -> Any:
        made = table("Operator", opcodeIndex=self.code(operator.name))
        made.inputs = [index[each] for each in operator.inputs]
        made.outputs = [index[each] for each in operator.outputs]
        made.intermediates = [index[each] for each in operator.intermediates] or None
        fields = {
            key: self.subgraph(each) if isinstance(each, Graph) else each for key, each in operator.options.items()
        }
        name = operator.options_type + "Options"
        if hasattr(schema.BuiltinOptions, name):
            made.builtinOptionsType, made.builtinOptions = getattr(schema.BuiltinOptions, name), table(name, **fields)
        elif operator.options_type:
            made.builtinOptions2Type, made.builtinOptions2 = (
                getattr(schema.BuiltinOptions2, name),
                table(name, **fields),
            )
        else:
            made.customOptions = fields.get("custom")
        return made

    def subgraph(self, graph: Graph) -> int:
        number = len(self.model.subgraphs)
        made = table("SubGraph")
        self.model.subgraphs.append(made)
        tensors = tensors_of(graph)
        index: dict[Tensor | None, int] = {None: -1, **{each: position for position, each in enumerate(tensors)}}
        prefix = f"g{number}_" if number else ""
        made.tensors = [self.tensor(each, f"{prefix}t{position}", index) for position, each in enumerate(tensors)]
        listed = [(index[each], *each.table_codes[1:]) for each in tensors if each.table_codes]
        self.table_codes.append([(position, self.buffer(tables), bits) for position, tables, bits in listed])
        made.inputs = [index[each] for each in graph.inputs]
        made.outputs = [index[each] for each in graph.outputs]
        made.operators = [self.operator(each, index) for each in graph.operators]
        return number

    def function(self, key: str, graph: Graph, inputs: list[str], outputs: list[str]) -> None:
        """Adds the graph with a signature, which lists the names in sorted order, as the converter does."""
        number = self.subgraph(graph)
        made = self.model.subgraphs[number]
        signature = table("SignatureDef", signatureKey=key, subgraphIndex=number)
        signature.inputs, signature.outputs = (
            [table("TensorMap", name=name, tensorIndex=index) for name, index in sorted(zip(names, indices))]
            for names, indices in ((inputs, made.inputs), (outputs, made.outputs))
        )
        self.model.signatureDefs = [*(self.model.signatureDefs or []), signature]

    def finish(self) -> bytes:
        if any(self.table_codes):
            buffer = self.buffer(compression_metadata(self.table_codes))
            self.model.metadata = [table("Metadata", name="COMPRESSION_METADATA", buffer=buffer)]
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def serialize(graph: Graph) -> bytes:
    writer = Writer()
    writer.subgraph(graph)
    return writer.finish()
