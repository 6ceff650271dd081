/* Elementwise operators of several tensors. */
#include "import/tflite/step.h"

static Node *lower_arithmetic(Step *step)
{
    Node *a = step_input(step, 0);
    Node *b = step_input(step, 1);
    Function function = step->variant;
    if (!is_quantized(a))
        return step_activate(step, build_binary(step->graph, function, a, b), 0);
    return (function == FN_ADD   ? quantized_add
            : function == FN_SUB ? quantized_sub
                                 : quantized_mul)(step->graph, a, b, step_encoding(step, 0));
}

const Builtin tflite_arithmetic_builtins[] = {
    {"ADD", lower_arithmetic, FN_ADD},
    {"SUB", lower_arithmetic, FN_SUB},
    {"MUL", lower_arithmetic, FN_MUL},
    {0},
};
