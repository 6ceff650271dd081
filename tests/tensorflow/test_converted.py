"""Models as TensorFlow's converter really writes them."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from tensorflow.lite.tools import flatbuffer_utils
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2


def convert(model, folder, quantize=False):
    """Writes model.tflite, and a case from the reference kernels."""
    shape = model.inputs[0].shape
    samples = np.random.default_rng(0).normal(size=(4, *shape)).astype(np.float32)
    function = tf.function(lambda x: model(x)).get_concrete_function(tf.TensorSpec(shape))
    frozen = convert_variables_to_constants_v2(function, lower_control_flow=False)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([frozen])
    if quantize:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([sample] for sample in samples)
        converter.inference_output_type = tf.int8
    converted = converter.convert()
    (folder / "model.tflite").write_bytes(converted)

    # The reference resolver has these kernels, but does not list their newest versions.
    relabelled = flatbuffer_utils.read_model_from_bytearray(converted)
    for code in relabelled.operatorCodes:
        code.version = 1
    interpreter = tf.lite.Interpreter(
        model_content=bytes(flatbuffer_utils.convert_object_to_bytearray(relabelled)),
        experimental_op_resolver_type=tf.lite.experimental.OpResolverType.BUILTIN_REF,
    )
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], samples[0])
    interpreter.invoke()
    (folder / "test_0").mkdir()
    np.save(folder / "test_0/input_0.npy", samples[0])
    np.save(folder / "test_0/output_0.npy", interpreter.get_tensor(interpreter.get_output_details()[0]["index"]))


def test_a_recurrent_layer_stays_a_counted_loop(tenon, tmp_path):
    keras.utils.set_random_seed(0)
    convert(keras.Sequential([keras.Input((7, 8), batch_size=1), layers.GRU(12, return_sequences=True)]), tmp_path)
    tenon("test", "model.tflite")
    before, _, body = tenon("opt", "model.tflite", "--pass", "fold,hoist-from-loops").stdout.partition(
        "trips = 7, carried = 1)"
    )
    assert (before.count("@dot"), body.count("@dot"), body.count("@scatter")) == (1, 1, 0)


def test_a_quantized_encoder_and_decoder(tenon, tmp_path):
    keras.utils.set_random_seed(0)
    image = keras.Input((16, 16, 3), batch_size=1)
    near = layers.Conv2D(16, 3, padding="same", activation="hard_silu")(image)
    far = layers.SeparableConv2D(16, 3, padding="same", dilation_rate=2, activation="swish")(layers.MaxPool2D()(near))
    far = far * layers.Conv2D(16, 1, activation="hard_sigmoid")(layers.GlobalAveragePooling2D(keepdims=True)(far))
    enlarged = [layers.Conv2DTranspose(8, 3, 2, "same")(far), layers.UpSampling2D(interpolation="bilinear")(far)]
    joined = layers.Concatenate()([*enlarged, near + layers.UpSampling2D()(far)])
    convert(keras.Model(image, layers.Conv2D(2, 1)(layers.LeakyReLU()(joined))), tmp_path, quantize=True)
    tenon("test", "model.tflite")
