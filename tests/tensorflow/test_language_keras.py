"""Weights that Keras made give Keras's results."""

import keras
import numpy as np
from keras import layers

IMAGE, SEQUENCE = (2, 6, 7, 4), (2, 5, 3)

# W stands for the layer's weights, in Keras's order.
CASES = [
    (
        IMAGE,
        layers.Conv2D(6, (3, 2), strides=2, padding="same", groups=2),
        "conv(x, W, stride = 2, pad = same, groups = 2)",
    ),
    (IMAGE, layers.DepthwiseConv2D(3, depth_multiplier=2), "depthwise_conv(x, W)"),
    (IMAGE, layers.Conv2DTranspose(3, 3, strides=2, padding="same"), "conv_transpose(x, W, stride = 2, pad = same)"),
    (IMAGE, layers.Dense(4), "linear(x, W)"),
    (IMAGE, layers.AveragePooling2D(3, padding="same"), "average_pool(x, 3, pad = same)"),
    (IMAGE, layers.LayerNormalization(), "layer_norm(x, W)"),
    (IMAGE, layers.GroupNormalization(2), "group_norm(x, W, groups = 2)"),
    (IMAGE, layers.BatchNormalization(), "normalize(x, W)"),
    (IMAGE, layers.UpSampling2D(2, interpolation="bilinear"), "resize(x, scale = 2, mode = linear)"),
    (SEQUENCE, layers.Conv1D(2, 3, padding="causal", dilation_rate=2), "conv(x, W, pad = causal, dilation = 2)"),
    (SEQUENCE, layers.SimpleRNN(4, return_sequences=True), "rnn(x, W)[0]"),
    (SEQUENCE, layers.GRU(4, return_sequences=True), "gru(x, W)[0]"),
    (SEQUENCE, layers.GRU(4, reset_after=False), "gru(x, W)[1]"),
    (SEQUENCE, layers.LSTM(4, return_sequences=True), "lstm(x, W)[0]"),
    (SEQUENCE, layers.LSTM(4, go_backwards=True), "lstm(x, W, reverse = true)[1]"),
]
HEAD = """tenon 1
weights "w.npz" from keras
def normalize(x, scale, bias, m, v) = batch_norm(x, scale, bias, mean = m, variance = v)
"""


def test_layers(tenon, tmp_path):
    generator = np.random.default_rng(0)
    for shape, layer, expression in CASES:
        x = generator.normal(size=shape).astype(np.float32)
        layer.build(shape)
        layer.set_weights(
            [generator.uniform(0.01 - 0.5 * ("variance" not in w.name), 0.5, w.shape) for w in layer.weights]
        )
        np.savez(tmp_path / "w.npz", *layer.get_weights(), unused=x)
        np.save(tmp_path / "x.npy", x)
        names = ", ".join(f'weight("arr_{i}")' for i in range(len(layer.weights)))
        model = f"model m(x: f32{list(shape)}) -> (y) {{ y = {expression.replace('W', names)} }}"
        (tmp_path / "m.tenon").write_text(HEAD + model)
        tenon("run", "m.tenon", "x.npy", "--interpret", "-o", ".")
        wanted = keras.ops.convert_to_numpy(layer(x))
        np.testing.assert_allclose(np.load(tmp_path / "output_0.npy"), wanted, atol=1e-4, err_msg=expression)
