"""Makes a case from a seed, and finds its right outputs with TensorFlow's reference kernels."""

from __future__ import annotations

import warnings
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import recipes_elementwise
import recipes_movement
import recipes_products
import recipes_state
import tensorflow as tf
from draft import RECIPES, RUNS, Draft, Graph, Recipe, code_range, span_of
from writer import serialize, tensors_of

FAMILIES = [recipes_elementwise, recipes_movement, recipes_products, recipes_state]  # they fill RECIPES
CHAIN = "chain"

warnings.filterwarnings("ignore", module="tensorflow.lite.python.interpreter")  # that it is deprecated

# Every operator in every form, and chains of them.
KINDS = sorted((each.operator, form) for each in RECIPES for form in each.forms)
CHAIN_KINDS = [(CHAIN, form) for form in ("float32", "int8", "uint8", "16x8")]

# These go to the usual resolver. The reference one lacks them or, for the last, leaves a channel out of each window.
WITHOUT_REFERENCE = {"CEIL", "CUMSUM", "ELU", "ROUND", "RFFT2D", "SEGMENT_SUM", "LOCAL_RESPONSE_NORMALIZATION"}


@dataclass
class Case:
    operator: str
    form: str
    seed: int
    draft: Draft
    wanted: list[Any]  # by output, with a leading axis for the runs

    def __str__(self) -> str:
        return f"{self.operator} in {self.form}, seed {self.seed}"


def run_reference(graph: Graph) -> list[Any]:
    """Also gives the tensors their true shapes."""
    kinds = tf.lite.experimental.OpResolverType
    lacking = any(operator.name in WITHOUT_REFERENCE for operator in graph.operators)
    resolver = kinds.BUILTIN_WITHOUT_DEFAULT_DELEGATES if lacking else kinds.BUILTIN_REF
    interpreter = tf.lite.Interpreter(model_content=serialize(graph), experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    index = {tensor: position for position, tensor in enumerate(tensors_of(graph))}
    runs = []
    for run in range(RUNS):
        for tensor in graph.inputs:
            interpreter.set_tensor(index[tensor], np.asarray(tensor.samples[run]))
        interpreter.invoke()
        runs.append([interpreter.get_tensor(index[tensor]) for tensor in graph.outputs])
    for tensor, value in zip(graph.outputs, runs[0]):
        tensor.shape = list(value.shape)
    return [np.stack(values) for values in zip(*runs)]


def wanted_outputs(draft: Draft) -> list[Any]:
    if draft.real_result is None:
        return run_reference(draft)
    y = draft.outputs[0]
    y.shape = list(draft.real_result.shape[1:])
    return [np.clip(np.round(draft.real_result / y.scale) + y.zero, *code_range(y.dtype)).astype(y.dtype)]


def apply(draft: Draft, recipe: Recipe) -> list[Any]:
    outputs = recipe.make(draft, recipe.operator)
    draft.outputs = outputs if isinstance(outputs, list) else [outputs]
    return wanted_outputs(draft)


def make_chain(draft: Draft) -> list[Any]:
    links = [each for each in RECIPES if each.chains and draft.form in each.forms]
    convolutions = [each for each in links if "CONV" in each.operator]
    draft.outputs = [draft.input(draft.image(3))]
    wanted: list[Any] = []
    for _ in range(draft.between(2, 5)):
        draft.previous = draft.outputs[0]
        wanted = apply(draft, draft.choose(*draft.choose(links, convolutions)))
        if wanted[0].size > 30000 or not 1e-3 < span_of(draft.outputs[0]) < 1e3:
            break
    return wanted


def make_case(operator: str, form: str, seed: int) -> Case:
    draft = Draft(form, [seed, zlib.crc32(f"{operator} {form}".encode())])
    if operator == CHAIN:
        return Case(operator, form, seed, draft, make_chain(draft))
    recipe = next(each for each in RECIPES if each.operator == operator and form in each.forms)
    return Case(operator, form, seed, draft, apply(draft, recipe))


def merged(cases: list[Case]) -> Graph:
    """Many cases side by side in one model, so that one run of the C compiler serves them all."""
    graph = Graph()
    for case in cases:
        graph.inputs += case.draft.inputs
        graph.outputs += case.draft.outputs
        graph.operators += case.draft.operators
    return graph
