/* Arithmetic. */
#include "import/language/operators.h"

static Value apply_cast(Invocation *call)
{
    return tensor_value(
        build_cast(call->graph, operand_argument(call, "x", call->called->variant), call->called->variant));
}

Value apply_element_type(Translator *translator, const Syntax *syntax, Demand demand)
{
    Operator cast = {syntax->text, "x", apply_cast, element_named(syntax->text)};
    Invocation call = invocation_from_syntax(translator, &cast, syntax, demand);
    return apply_cast(&call);
}

static Value apply_function(Invocation *call)
{
    Element element = element_among(call->arguments, 2);
    Node *a = as_node(call->translator, call->arguments[0], element);
    if (a->type.quantization)
        refuse(call->job, "%s takes no quantized tensors", call->called->name);
    if (!call->arguments[1])
        return tensor_value(build_unary(call->graph, call->called->variant, a));
    return tensor_value(
        build_binary(call->graph, call->called->variant, a, operand_argument(call, "b", element)));
}

const Operator elementwise_operators[] = {
    {"add", "a b", apply_function, FN_ADD}, {"sub", "a b", apply_function, FN_SUB},
    {"mul", "a b", apply_function, FN_MUL}, {"div", "a b", apply_function, FN_DIV},
    {"neg", "x", apply_function, FN_NEG},   {0},
};
