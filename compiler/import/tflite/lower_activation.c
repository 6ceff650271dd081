/* Activations and conversions. */
#include "import/tflite/step.h"

#include "ops/activation.h"

static Node *lower_softmax(Step *step)
{
    Node *x = step_input(step, 0);
    float beta = flat_float(step->options, 0);
    if (is_quantized(x))
        return quantized_softmax(step->graph, x, beta, step_encoding(step, NO_ACTIVATION));
    return op_softmax(step->graph, beta == 1 ? x : build_with_number(step->graph, FN_MUL, x, beta), -1);
}

static Node *lower_function(Step *step)
{
    Node *x = step_input(step, 0);
    if (is_quantized(x))
        return quantized_function(step->graph, x, step->variant, step_encoding(step, NO_ACTIVATION));
    return build_unary(step->graph, step->variant, x);
}

static Node *lower_quantize(Step *step)
{
    Node *x = step_input(step, 0);
    return (is_float(x->type.element) ? quantized_from_real : quantized_convert)(
        step->graph, x, step_encoding(step, NO_ACTIVATION));
}

static Node *lower_dequantize(Step *step)
{
    Node *x = step_input(step, 0);
    return is_float(x->type.element) ? build_cast(step->graph, x, F32) : quantized_to_real(step->graph, x);
}

const Builtin tflite_activation_builtins[] = {
    {"SOFTMAX", lower_softmax, 0},       {"LOGISTIC", lower_function, FN_SIGMOID},
    {"TANH", lower_function, FN_TANH},   {"QUANTIZE", lower_quantize, 0},
    {"DEQUANTIZE", lower_dequantize, 0}, {0},
};
