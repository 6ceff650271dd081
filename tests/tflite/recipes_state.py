"""Recurrent layers, variables and subgraphs."""

from __future__ import annotations

import numpy as np
from draft import Draft, Graph, Tensor, integers, like, recipe

TANH = 4
INPUT, FORGET, CELL, OUTPUT = range(4)


def variable(model: Tensor, *shape: int) -> Tensor:
    return Tensor(model.dtype, list(shape), model.scale, model.zero, is_variable=True)


def sequence_input(d: Draft, batch: int, time_major: bool | None) -> Tensor:
    steps = [] if time_major is None else [d.between(1, 6)]
    return d.input([*[*steps, batch][:: 1 if time_major else -1], d.channels()], 2)


def matrix(d: Draft, rows: int, columns: int) -> Tensor:
    return d.weights([rows, columns], d.spread(0.5, 2) / columns**0.5)


def rnn_direction(d: Draft, x: Tensor, batch: int) -> list[Tensor | None]:
    size = d.channels()
    return [matrix(d, size, x.shape[-1]), matrix(d, size, size), d.bias(size, x, x), variable(x, batch, size)]


@recipe("RNN UNIDIRECTIONAL_SEQUENCE_RNN BIDIRECTIONAL_SEQUENCE_RNN", "float32, hybrid")
def rnn(d: Draft, name: str) -> Tensor | list[Tensor]:
    batch, time_major = d.between(1, 3), None if name == "RNN" else d.chance()
    options = {"fusedActivationFunction": d.choose(0, 1, 3, TANH), "asymmetricQuantizeInputs": d.chance()}
    # The bidirectional hybrid kernel repeats a time-major sequence once per step, and overruns with a second input.
    fragile = name.startswith("BI") and d.form == "hybrid"
    time_major = False if fragile else time_major
    x = sequence_input(d, batch, time_major)
    operands = [x, *rnn_direction(d, x, batch)]
    if name == "RNN":
        return d.add(name, operands, like(x), "RNN", **options)
    if name == "UNIDIRECTIONAL_SEQUENCE_RNN":
        return d.add(name, operands, like(x), "SequenceRNN", timeMajor=time_major, **options)
    operands += rnn_direction(d, x, batch)
    second = d.input_like(x, x.shape) if d.chance(0.4) and not fragile else None
    weighted = second and (d.chance() or not time_major)
    operands += [
        second,
        *(d.constant_like(each, each.shape, 0.2) if each and weighted else None for each in operands[1::4]),
    ]
    merges = d.chance()
    outputs = [like(x) for _ in range(2 - merges)]
    d.add_many(
        name, operands, outputs, "BidirectionalSequenceRNN", timeMajor=time_major, mergeOutputs=merges, **options
    )
    return outputs


class Direction:
    """The tensors of one direction of an LSTM."""

    def __init__(self, d: Draft, x: Tensor, batch: int, size: int, width: int, may_normalize: bool) -> None:
        projects = width != size or d.chance(0.2)
        gates = range(d.choose(INPUT, INPUT, FORGET), 4)
        # The integer kernel takes its peepholes' length from the output.
        peeps = d.chance(0.3) and not (d.quantized and width != size)
        normalizes = may_normalize and d.chance(0.3) and size > 2
        wide = "int16" if d.quantized else ""

        def per_gate(made: list[Tensor]) -> list[Tensor | None]:
            return [each if gate in gates else None for gate, each in enumerate(made)]

        self.weights = per_gate([matrix(d, size, x.shape[-1]) for _ in range(4)])
        recurrent = per_gate([matrix(d, size, width) for _ in range(4)])
        peepholes = per_gate([d.weights([size], 0.5, dtype=wide) for _ in range(3)]) if peeps else [None] * 3
        model = matrix(d, 1, 1)
        biases = per_gate([d.bias(size, x, model) for _ in range(4)])
        projection = [matrix(d, width, size), d.choose(d.bias(width, x, model), None)] if projects else [None] * 2
        self.parameters = [*self.weights, *recurrent, *peepholes, *biases, *projection]
        self.norms = (
            per_gate([d.weights([size], 1, dtype=wide or "float32") for _ in range(4)]) if normalizes else [None] * 4
        )
        self.output = d.tensor(1)
        cell = Tensor("int16", [], 2.0 ** -d.between(9, 15)) if d.quantized else x
        self.states = [variable(self.output, batch, width), variable(cell, batch, size)]
        hidden = d.tensor(1) if projects else like(self.output)
        self.intermediates = [d.tensor(d.spread(4, 16), "int16") for _ in range(4)] + [hidden] if d.quantized else []


def lstm_sizes(d: Draft) -> tuple[int, int]:
    """Of the cell and of the output. The runtime's scratch space cannot hold a larger output."""
    size = d.channels()
    return size, d.choose(size, size, d.between(1, size))


def lstm_options(d: Draft) -> dict[str, float]:
    return {
        "fusedActivationFunction": TANH if d.quantized else d.choose(TANH, TANH, 2),
        "cellClip": d.choose(0, 10, 0.7),
        "projClip": d.choose(0, 0.4),
        "asymmetricQuantizeInputs": d.chance(),
    }


@recipe("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", "float32, int8, hybrid")
def lstm(d: Draft, name: str) -> Tensor:
    batch, time_major = d.between(1, 3), None if name == "LSTM" else d.chance()
    x = sequence_input(d, batch, time_major)
    layer = Direction(d, x, batch, *lstm_sizes(d), may_normalize=True)
    operands = [x, *layer.parameters, *layer.states, *layer.norms]
    if name == "LSTM":
        d.add(name, operands, layer.output, "LSTM", **lstm_options(d))
    else:
        d.add(name, operands, layer.output, "UnidirectionalSequenceLSTM", timeMajor=time_major, **lstm_options(d))
    d.operators[-1].intermediates = layer.intermediates
    return layer.output


@recipe("UNIDIRECTIONAL_SEQUENCE_LSTM", "16x8")
def wide_lstm(d: Draft, name: str) -> Tensor:
    batch, size = d.between(1, 3), d.channels()
    x = sequence_input(d, batch, time_major=True)
    weights, recurrent = ([matrix(d, size, width) for _ in range(4)] for width in (x.shape[2], size))
    biases = [d.bias(size, x, each, "int64") for each in weights]
    y = d.tensor(1.5)
    states = [variable(y, batch, size), variable(Tensor("int16", [], 2.0 ** -d.between(11, 13)), batch, size)]
    d.slack, outputs = 64, []
    output = cell = np.zeros((batch, size))
    for row in x.real().reshape(-1, *x.shape[1:]):
        sums = [row @ w.real().T + output @ r.real().T + b.real() for w, r, b in zip(weights, recurrent, biases)]
        gates = 1 / (1 + np.exp(-np.array(sums)))
        cell = np.clip(gates[FORGET] * cell + gates[INPUT] * np.tanh(sums[CELL]), -2, 2)
        output = gates[OUTPUT] * np.tanh(cell)
        outputs.append(output)
    d.real_result = np.reshape(outputs, (-1, x.shape[0], batch, size))
    operands = [x, *weights, *recurrent, None, None, None, *biases, None, None, *states]
    return d.add(
        name, operands, y, "UnidirectionalSequenceLSTM", timeMajor=True, fusedActivationFunction=TANH, cellClip=2
    )


@recipe("SVDF", "int8 state")
def narrow_svdf(d: Draft, name: str) -> Tensor:
    batch, units, rank, memory = d.between(1, 3), d.between(1, 20), d.between(1, 3), d.between(1, 9)
    x = d.input([batch, d.channels()], 2)
    features, time_weights = matrix(d, units * rank, x.shape[1]), d.weights([units * rank, memory], 0.5)
    state = variable(d.tensor(4), batch, units * rank * memory)
    codes = np.clip(np.round(x.real() @ features.real().T / state.scale) + state.zero, -128, 127)
    history = np.pad((codes - state.zero) * state.scale, [(memory - 1, 0), (0, 0), (0, 0)])
    sums = [np.einsum("tbf,ft->bf", history[run : run + memory], time_weights.real()) for run in range(len(codes))]
    d.real_result, d.slack = np.reshape(sums, (-1, batch, units, rank)).sum(axis=3), 2
    return d.add(name, [x, features, time_weights, None, state], d.tensor(8), "SVDF", rank=rank)


@recipe("BIDIRECTIONAL_SEQUENCE_LSTM", "float32, hybrid")
def bidirectional_lstm(d: Draft, name: str) -> list[Tensor]:
    time_major, merges = d.chance(), d.chance()
    batch = 1 if merges and not time_major else d.between(1, 3)  # the runtime would misplace later samples' outputs
    x = sequence_input(d, batch, time_major)
    sizes = lstm_sizes(d)
    forward, backward = (Direction(d, x, batch, *sizes, may_normalize=False) for _ in range(2))
    second = d.input_like(x, x.shape) if d.chance(0.4) else None
    weighted = second and d.chance() and d.form != "hybrid" and forward.weights[INPUT] and backward.weights[INPUT]
    side = [
        d.constant_like(each, each.shape, 0.2) if each and weighted else None
        for each in forward.weights + backward.weights
    ]
    operands = [x, *forward.parameters, *backward.parameters, *forward.states, *backward.states, second, *side]
    outputs = [like(x) for _ in range(2 - merges)]
    options = {"timeMajor": time_major, "mergeOutputs": merges, **lstm_options(d)}
    d.add_many(name, operands, outputs, "BidirectionalSequenceLSTM", **options)
    return outputs


@recipe("SVDF", "float32, int8, hybrid")
def svdf(d: Draft, name: str) -> Tensor:
    batch, units, rank, memory = d.between(1, 3), d.between(1, 20), d.between(1, 3), d.between(1, 9)
    x = d.input([batch, d.channels()], 2)
    time_weights = d.weights([units * rank, memory], 0.5, dtype="int16" if d.quantized else "")
    if d.quantized:
        time_weights.data //= 16  # so that the 32-bit sums cannot overflow
    state = variable(d.tensor(4, "int16") if d.quantized else x, batch, units * rank * memory)
    features = matrix(d, units * rank, x.shape[1])
    operands = [x, features, time_weights, d.choose(d.bias(units, x, features), None), state]
    activation = 1 if d.quantized else d.choose(0, 1, 3, TANH)
    options = {"rank": rank, "fusedActivationFunction": activation, "asymmetricQuantizeInputs": d.chance()}
    return d.add(name, operands, d.result(0.1), "SVDF", **options)


def handle(graph: Graph, name: str) -> Tensor:
    return graph.add("VAR_HANDLE", [], Tensor("resource"), "VarHandle", container="", sharedName=name)


def initialized_variable(d: Draft, model: Tensor, shape: list[int]) -> str:
    name = f"variable_{d.between(0, 2**60)}"
    start = Graph()
    start.add_many("ASSIGN_VARIABLE", [handle(start, name), d.constant_like(model, shape)], [])
    d.add_many("CALL_ONCE", [], [], "CallOnce", initSubgraphIndex=start)
    return name


@recipe("VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE CALL_ONCE", "float32, int8, 16x8, int32")
def delay_line(d: Draft, _: str) -> Tensor:
    """As streaming convolutions keep their past inputs."""
    x = d.input([d.between(1, 3), d.channels()])
    shape = [d.between(1, 4), x.shape[1]]
    resource = handle(d, initialized_variable(d, x, shape))
    past = d.add("READ_VARIABLE", [resource], like(x, shape))
    joined = d.add("CONCATENATION", [past, x], like(x), "Concatenation", axis=0)
    kept = d.add("SLICE", [joined, integers([x.shape[0], 0]), integers(shape)], like(past))
    d.add_many("ASSIGN_VARIABLE", [resource, kept], [])
    return joined


def combine(d: Draft, graph: Graph, a: Tensor, b: Tensor) -> Tensor:
    name = d.choose("ADD", "SUB", "MAXIMUM")
    return graph.add(name, [a, b], like(a), "" if name == "MAXIMUM" else name.title())


def accumulate(d: Draft, graph: Graph, name: str, x: Tensor) -> None:
    resource = handle(graph, name)
    graph.add_many(
        "ASSIGN_VARIABLE", [resource, combine(d, graph, graph.add("READ_VARIABLE", [resource], like(x)), x)], []
    )


def with_variable(d: Draft, name: str, outputs: list[Tensor], x: Tensor) -> list[Tensor]:
    return [*outputs, d.add("READ_VARIABLE", [handle(d, name)], like(x))]


@recipe("IF", "float32, int8, int32")
def branch(d: Draft, name: str) -> list[Tensor]:
    x = d.input(d.shape())
    total = initialized_variable(d, x, x.shape)
    bodies = []
    for _ in range(2):
        body = Graph([like(x), like(x)])
        body.outputs = [combine(d, body, body.inputs[0], d.choose(body.inputs[1], d.constant_like(x, x.shape)))]
        if d.chance():
            accumulate(d, body, total, body.inputs[1])
        bodies.append(body)
    operands = [d.operand(Tensor("bool"), d.choose([], [1])), x, d.operand(x, x.shape)]
    y = d.add(name, operands, like(x), "If", thenSubgraphIndex=bodies[0], elseSubgraphIndex=bodies[1])
    return with_variable(d, total, [y], x)


def row_bound(body: Graph, x: Tensor, row: Tensor, rest: int) -> Tensor:
    parts = [body.add("RESHAPE", [row, integers([1])], Tensor("int32", [1])), integers([rest] * (len(x.shape) - 1))]
    return body.add("CONCATENATION", parts, Tensor("int32", [len(x.shape)]), "Concatenation")


def rows_before(body: Graph, x: Tensor, row: Tensor) -> Tensor:
    return body.add("SLICE", [x, integers([0] * len(x.shape)), row_bound(body, x, row, -1)], like(x, []))


def rows_from(body: Graph, x: Tensor, row: Tensor) -> Tensor:
    return body.add("SLICE", [x, row_bound(body, x, row, 0), integers([-1] * len(x.shape))], like(x, []))


@recipe("WHILE", "float32, int8, int32")
def loop(d: Draft, name: str) -> list[Tensor]:
    x = d.input([4, *d.shape(0, 2)])
    total = initialized_variable(d, x, x.shape)
    limit = integers(4) if d.chance() else d.indices([], 5)
    operands = [integers(0), limit, x, d.operand(x, x.shape)]
    condition, body = (Graph([like(each) for each in operands]) for _ in range(2))
    condition.outputs = [condition.add("LESS", condition.inputs[:2], Tensor("bool"))]
    counter, end, value, other = body.inputs
    after = body.add("ADD", [counter, integers(1)], like(counter), "Add")
    if d.chance():
        accumulate(d, body, total, d.choose(value, other))
    if d.chance():  # as the converter collects a recurrent layer's outputs
        source = combine(d, body, other, d.choose(value, other, other))
        row = body.add(
            "GATHER", [source, body.add("RESHAPE", [counter, integers([1])], like(counter, [1]))], like(x), "Gather"
        )
        parts = [rows_before(body, value, counter), row, rows_from(body, value, after)]
    elif limit.data is not None and d.chance():  # shapes that only unrolling can fix
        parts = [rows_from(body, value, counter), rows_before(body, value, counter)]
    else:
        parts = [combine(d, body, value, other)]
    body.outputs = [after, end, body.add("CONCATENATION", parts, like(x), "Concatenation"), other]
    outputs = [like(each) for each in operands]
    d.add_many(name, operands, outputs, "While", condSubgraphIndex=condition, bodySubgraphIndex=body)
    return with_variable(d, total, outputs[::2], x)


@recipe("STABLEHLO_COMPOSITE", "float32, int32")
def composite(d: Draft, name: str) -> Tensor:
    x = d.input(d.shape())
    body = Graph([like(x), like(x)])
    body.outputs = [combine(d, body, *body.inputs)]
    options = {"name": "example", "decompositionSubgraphIndex": body, "compositeAttributes": np.zeros(3, np.uint8)}
    d.add_many(name, [x, d.operand(x, x.shape)], [like(x)], "StableHLOComposite", **options)
    return d.operators[-1].outputs[0]
