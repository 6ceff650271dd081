#include "import/tflite/step.h"

#include "ir/interpret.h"
#include "support/text.h"

#include <inttypes.h>
#include <math.h>

static bool has_input(const Step *step, int index)
{
    return index < step->inputs.count && flat_integer_at(step->inputs, index) != -1;
}

Value step_value(Step *step, int index)
{
    if (!has_input(step, index))
        refuse(step->job, "input %d is missing", index);
    Value value = scope_value(step->scope, flat_integer_at(step->inputs, index));
    step->reads_stand_in = step->reads_stand_in || (value.is_stand_in && !value.node);
    return value;
}

Node *step_input(Step *step, int index)
{
    Value value = step_value(step, index);
    Node *node = value.variable ? value.variable->value : value.node;
    if (!node)
        refuse(step->job, "input %d is a resource, where a tensor is needed", index);
    return node;
}

Node *step_optional_input(Step *step, int index)
{
    return has_input(step, index) ? step_input(step, index) : NULL;
}

Node *step_float_input(Step *step, int index)
{
    Node *node = step_input(step, index);
    if (!is_float(node->type.element))
        refuse_types(step);
    return node;
}

const Tensor *step_constant(Step *step, int index)
{
    const Tensor *value = node_value(step_input(step, index));
    if (value)
        return value;
    step->reads_stand_in = step_value(step, index).is_stand_in;
    refuse(step->job,
           "input %d ('%s') decides a shape, but is computed while the model runs; make it a constant, or "
           "fix the inputs behind it with --set",
           index, flat_string(scope_tensor(step->scope, flat_integer_at(step->inputs, index)), TENSOR_NAME));
}

Shape step_integers(Step *step, int index)
{
    const Tensor *tensor = step_constant(step, index);
    if (!is_integer(tensor->type.element))
        refuse_types(step);
    Shape values = {0};
    for (int64_t i = 0; i < tensor_count(tensor); i++) {
        int64_t value = tensor_integer(tensor, i);
        if (value < INT32_MIN || value > INT32_MAX)
            refuse(step->job, "input %d holds %" PRId64 ", past the limit of %" PRId64 " on a dimension",
                   index, value, MAX_ELEMENTS);
        shape_append(step->job, &values, value);
    }
    return values;
}

int64_t step_integer(Step *step, int index)
{
    Shape values = step_integers(step, index);
    if (values.rank != 1)
        refuse(step->job, "input %d must hold one number, not %d", index, values.rank);
    return values.dims[0];
}

int step_axis(Step *step, int index, Shape shape)
{
    return shape_axis(step->job, shape, step_integer(step, index));
}

static int64_t output_index(const Step *step, int index)
{
    if (index >= step->outputs.count)
        refuse(step->job, "output %d is missing", index);
    return flat_integer_at(step->outputs, index);
}

Type step_output_type(Step *step, int index)
{
    return tflite_type(scope_tensor(step->scope, output_index(step, index)));
}

void step_set_output(Step *step, int index, Node *node)
{
    if (node->type.element != step_output_type(step, index).element)
        refuse_types(step);
    FlatTable tensor = scope_tensor(step->scope, output_index(step, index));
    const Quantization *quantization = tflite_quantization(tensor, node->type.element, node->type.shape);
    bool is_new = node->graph == step->graph && node->id >= step->first_node && node->op > OP_CONST;
    if (is_new && !node->type.quantization)
        node->type.quantization = quantization;
    Value value = {.node = quantized_as(step->graph, node, quantization)};
    for (int i = 0; i < step->inputs.count && step->scope->reader->failures.count; i++)
        value.is_stand_in = value.is_stand_in || (has_input(step, i) && step_value(step, i).is_stand_in);
    scope_set(step->scope, output_index(step, index), value);
}

static Encoding with_activation(Step *step, Encoding encoding, int field)
{
    static const double ranges[][2] = {{-INFINITY, INFINITY}, {0, INFINITY}, {-1, 1}, {0, 6}};
    int code = field < 0 ? 0 : flat_byte(step->options, field);
    if (code < 0 || code >= COUNT_OF(ranges))
        refuse(step->job, "the fused activation %d is not supported here; make it a layer of its own", code);
    encoding.low = ranges[code][0];
    encoding.high = ranges[code][1];
    return encoding;
}

Encoding step_encoding(Step *step, int activation_field)
{
    return with_activation(step, encoding_of(step_output_type(step, 0)), activation_field);
}

Node *step_activate(Step *step, Node *x, int activation_field)
{
    Encoding range = with_activation(step, encoding_of(x->type), activation_field);
    return build_clamp(step->graph, x, range.low, range.high);
}

Padding step_padding(Step *step, int field)
{
    int code = flat_byte(step->options, field);
    if (code != 0 && code != 1)
        refuse(step->job, "the padding %d is neither SAME nor VALID", code);
    return code ? PADDING_EXPLICIT : PADDING_SAME;
}

bool is_quantized(const Node *node)
{
    return node->type.quantization && element_bits(node->type.element) <= 16;
}

void require_rank(Step *step, const Node *node, int rank)
{
    if (node->type.shape.rank != rank)
        refuse(step->job, "a tensor of %d axes is needed, not %s", rank, type_text(step->job, node->type));
}

void require_same_quantization(Step *step, const Node *node)
{
    if (!quantized_alike(node->type.quantization, step_output_type(step, 0).quantization))
        refuse(step->job,
               "an input's scale or zero point differs from the output's; add a QUANTIZE between them");
}

void refuse_types(Step *step)
{
    Text types = {.job = step->job};
    for (int i = 0; i < step->inputs.count && i < 4; i++) {
        Node *input = step_optional_input(step, i);
        if (input)
            text_print(&types, "%s%s", types.length ? ", " : "",
                       element_name(step->job, input->type.element));
    }
    refuse(step->job, "it is not supported from %s to %s; convert the model to float32 or to int8",
           text_string(&types), element_name(step->job, step_output_type(step, 0).element));
}
