"""Under --favor ram, a recurrent model's memory grows with its steps only by its input and by what it gives."""

import json

import numpy as np
import pytest

RANDOM = np.random.default_rng(0)
GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}
FEATURES = 5
FRUGAL = ("--target", "portable", "--favor", "ram")


def constant(name, *shape):
    values = ", ".join(f"{value:.3f}" for value in RANDOM.normal(0, 0.3, np.prod(shape)))
    return f"{name} = Constant <value = float{list(shape)} {{{values}}}> ()\n"


def layer(cell, x, results, features, hidden, direction="forward"):
    sides = 1 + (direction == "bidirectional")
    rows = GATES[cell] * hidden
    return (
        constant(f"w_{x}", sides, rows, features)
        + constant(f"r_{x}", sides, rows, hidden)
        + constant(f"b_{x}", sides, 2 * rows)
        + f'{results} = {cell} <hidden_size = {hidden}, direction = "{direction}"> ({x}, w_{x}, r_{x}, b_{x})\n'
    )


def integers(name, *values):
    return f"{name} = Constant <value_ints = {list(values)}> ()\n"


def alone(cell, direction, hidden):
    return layer(cell, "x", "unused, y", FEATURES, hidden, direction)


def stacked(cells):
    """The last step is sliced from the sequence, as exporters write it."""
    text = integers("sides", 1) + integers("last", -1) + integers("end", 2**30)
    x, features = "x", FEATURES
    for number, cell in enumerate(cells):
        text += layer(cell, x, f"all{number}", features, 6) + f"h{number} = Squeeze(all{number}, sides)\n"
        x, features = f"h{number}", 6
    return text + f"y = Slice({x}, last, end)\n"


def batch_first():
    turned = "turned = Transpose <perm = [1, 0, 2]> (x)\nscaled = Tanh(turned)\n"
    return turned + layer("GRU", "scaled", "unused, y", FEATURES, 7, "reverse")


MODELS = {
    **{f"{cell} {way}": alone(cell, way, 7) for cell in GATES for way in ("forward", "reverse")},
    "both ways in one loop": alone("GRU", "bidirectional", 7),
    "both ways in two": alone("LSTM", "bidirectional", 20),
    "stacked": stacked(["LSTM", "GRU", "RNN"]),
    "batch first": batch_first(),
}


def model_text(name, steps):
    shape = f"2, {steps}" if name == "batch first" else f"{steps}, 2"
    return f"(float[{shape}, {FEATURES}] x) => (float[a, b, c] y) {{ {MODELS[name]} }}"


def context_bytes(tenon, *options):
    return json.loads(tenon("inspect", "m.onnx", "--json", *options).stdout)["context_bytes"]


def sequence(*shape):
    return {"x": RANDOM.normal(size=shape).astype(np.float32)}


@pytest.mark.parametrize("name", MODELS)
def test_the_context_does_not_grow_with_the_steps(tenon, save_text, compare_text, name):
    sizes = []
    for steps in (9, 90):
        save_text(model_text(name, steps))
        sizes.append(context_bytes(tenon, *FRUGAL))
    assert sizes[0] == sizes[1]
    compare_text(model_text(name, 9), sequence(*((2, 9) if name == "batch first" else (9, 2)), FEATURES), *FRUGAL)


def test_an_open_number_of_steps(tenon, compare_text):
    text = model_text("LSTM forward", "steps")
    compare_text(text, sequence(4, 2, FEATURES), *FRUGAL, "--size=steps=1..50")
    assert context_bytes(tenon, *FRUGAL, "--size=steps=1..50") == context_bytes(tenon, *FRUGAL, "--size=steps=1..500")


def test_a_layer_that_needs_the_last_state_of_the_one_before_waits_for_it(compare_text):
    first = layer("GRU", "x", "all, last", FEATURES, 6) + integers("sides", 1) + "h = Squeeze(all, sides)\n"
    second = layer("GRU", "h", "unused, y", 6, 6).replace("b_h)", 'b_h, "", last)')
    text = f"(float[9, 2, {FEATURES}] x) => (float[a, b, c] y) {{ {first} {second} }}"
    compare_text(text, sequence(9, 2, FEATURES), *FRUGAL)


def test_max_ram_gives_up_the_whole_product_only_if_it_must(tenon, save_text):
    save_text(model_text("LSTM forward", 90))
    usual, least = context_bytes(tenon, "--target", "portable"), context_bytes(tenon, *FRUGAL)
    assert context_bytes(tenon, "--target", "portable", "--max-ram", usual) == usual
    assert context_bytes(tenon, "--target", "portable", "--max-ram", usual // 2) == least
