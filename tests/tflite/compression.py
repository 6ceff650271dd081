"""Compresses a Graph's constants in each of TensorFlow Lite Micro's forms."""

from __future__ import annotations

import heapq
from typing import Any

import numpy as np
from draft import Graph, Operator, Tensor

TABLES, HUFFMAN, PRUNED = range(3)
WHOLE_TENSOR = 15


def packed(bits: str) -> bytes:
    """In whole words, and one more, since Micro reads ahead."""
    return np.packbits(np.array(list(bits + "0" * (32 + -len(bits) % 32)), int)).tobytes()


def header(scheme: int, *settings: int) -> bytes:
    return bytes([scheme, 1, 0, 0, 1, *settings]).ljust(16, b"\0")


def axis_of_scales(tensor: Tensor) -> int | None:
    return tensor.axis if np.size(tensor.scale) > 1 else None


def by_tables(data: Any, axis: int | None) -> tuple[bytes, Any, int]:
    """The codes, a table for each index of the axis, and the bits of a code."""
    channels = data[None] if axis is None else np.moveaxis(data, axis, 0)
    found = [np.unique(channel, return_inverse=True) for channel in channels]
    length = max(len(values) for values, _ in found)
    codes = np.array([positions for _, positions in found]).reshape(channels.shape)
    codes = codes if axis is None else np.moveaxis(codes, 0, axis)
    bits = max((length - 1).bit_length(), 1)
    tables = np.array([np.pad(values, (0, length - len(values))) for values, _ in found])
    return packed("".join(f"{code:0{bits}b}" for code in codes.flat)), tables, bits


def huffman_words(data: Any) -> dict[int, str]:
    values, counts = np.unique(data, return_counts=True)
    trees = [(int(count), int(value), {int(value): ""}) for value, count in zip(values, counts)]
    heapq.heapify(trees)
    while len(trees) > 1:
        a, b = heapq.heappop(trees), heapq.heappop(trees)
        words = {value: bit + word for bit, tree in zip("01", (a, b)) for value, word in tree[2].items()}
        heapq.heappush(trees, (a[0] + b[0], a[1], words))
    return {value: word or "0" for value, word in trees[0][2].items()}


def huffman_tables(words: dict[int, str], bits: int, entry: Any) -> bytes:
    value_bits = 8 * np.dtype(entry).itemsize - 5
    entries: list[int] = []

    def add_table(rests: dict[int, str], width: int) -> None:
        start = len(entries)
        entries.extend([0] * 2**width)
        for position in range(2**width):
            seen = f"{position:0{width}b}"
            longer = {value: word[width:] for value, word in rests.items() if word[:width] == seen and word != seen}
            for value, word in rests.items():
                if seen.startswith(word):
                    entries[start + position] = (16 + len(word)) << value_bits | value % 2**value_bits
            if longer:
                further = min(max(map(len, longer.values())), 3)
                entries[start + position] = (further - 1) << value_bits | len(entries) - start - position
                add_table(longer, further)

    add_table(words, bits)
    return np.array(entries, entry).tobytes()


def encode(tensor: Tensor, form: str) -> tuple[bytes, bytes]:
    """The two inputs of a DECODE."""
    data = tensor.data
    if form == "pruned":
        kept = data != tensor.zero
        return packed("".join(map(str, kept.astype(int).flat))), header(PRUNED) + data[kept].tobytes()
    if form.startswith("huffman"):
        is_wide = form == "huffman32" or tensor.dtype == "int16"
        words = huffman_words(data)
        tables = huffman_tables(words, 4, np.uint32 if is_wide else np.uint16)
        return packed("".join(words[value] for value in data.flat)), header(HUFFMAN, 3 << 4 | is_wide) + tables
    axis, field = {
        "one table": (None, WHOLE_TENSOR),
        "tables by rows": (0, 0),
        "tables by columns": (data.ndim - 1, data.ndim - 1),
        "tables by scales": (axis_of_scales(tensor), 0),
    }[form]
    codes, tables, bits = by_tables(data, axis)
    return codes, header(TABLES, field << 4 | bits, tables.shape[1]) + tables.tobytes()


def bytes_tensor(data: bytes) -> Tensor:
    return Tensor("uint8", [len(data)], data=np.frombuffer(data, np.uint8))


def compress(graph: Graph, tensors: list[Tensor], form: str) -> None:
    """In place. One DECODE gives them all."""
    if form == "metadata":
        for tensor in tensors:
            codes, tables, bits = by_tables(tensor.data, axis_of_scales(tensor))
            tensor.table_codes = codes, tables.tobytes(), bits
        return
    inputs: list[Tensor | None] = [bytes_tensor(part) for tensor in tensors for part in encode(tensor, form)]
    for tensor in tensors:
        tensor.data = None
    graph.operators.insert(0, Operator("TFLM_DECODE", inputs, tensors))
