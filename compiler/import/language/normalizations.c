/* Normalizations. */
#include "import/language/exact.h"

#include "ops/normalization.h"

enum { BATCH, LAYER, RMS, INSTANCE, GROUP };

/* The default is that of the framework that the weights came from. */
static double epsilon_argument(const Invocation *call)
{
    bool is_keras = false;
    for (int i = 1; i < MAX_PARAMETERS; i++)
        is_keras |= call->arguments[i] && call->arguments[i]->kind == VALUE_TENSOR &&
                    call->arguments[i]->layout == LAYOUT_KERAS;
    return real_argument(call, "epsilon", call->called->variant == RMS ? 1e-6 : is_keras ? 1e-3 : 1e-5);
}

static Value apply_norm(Invocation *call)
{
    Graph *graph = call->graph;
    Node *x = plain_argument(call, "x", NO_ELEMENT);
    Element element = x->type.element;
    int rank = x->type.shape.rank;
    if (!rank || !is_float(element))
        fail_expecting(call->translator, argument(call, "x"), "floats, with the channels last");
    Norm norm = {.epsilon = epsilon_argument(call)};
    norm.scale = plain_argument(call, "scale", element);
    norm.bias = plain_argument(call, "bias", element);
    unsigned axes = axes_argument(call, "axes", rank, 1U << (rank - 1));
    Node *mean = plain_argument(call, "mean", element);
    switch (call->called->variant) {
    case BATCH:
        return tensor_value(op_batch_norm(graph, x, mean, plain_argument(call, "variance", element), norm));
    case LAYER: return tensor_value(op_layer_norm(graph, x, axes, norm));
    case RMS: return tensor_value(op_rms_norm(graph, x, axes, norm));
    case INSTANCE: return tensor_value(op_instance_norm(graph, x, norm));
    default: return tensor_value(op_group_norm(graph, x, integer_argument(call, "groups", 1), norm));
    }
}

static Value apply_l2_normalize(Invocation *call)
{
    Node *x = plain_argument(call, "x", NO_ELEMENT);
    unsigned axes = 1U << axis_argument(call, "axis", x->type.shape.rank, -1);
    return tensor_value(op_lp_normalize(call->graph, x, axes, 2, real_argument(call, "epsilon", 1e-12)));
}

const Operator normalization_operators[] = {
    {"batch_norm", "x scale? bias? | mean variance epsilon?", apply_norm, BATCH},
    {"layer_norm", "x scale? bias? | axes? epsilon?", apply_norm, LAYER},
    {"rms_norm", "x scale? | axes? epsilon?", apply_norm, RMS},
    {"instance_norm", "x scale? bias? | epsilon?", apply_norm, INSTANCE},
    {"group_norm", "x scale? bias? | groups epsilon?", apply_norm, GROUP},
    {"l2_normalize", "x | axis? epsilon?", apply_l2_normalize, 0},
    {0},
};
