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
    step->is_reported = step->is_reported || (value.is_stand_in && !value.node);
    return value;
}

Node *step_input(Step *step, int index)
{
    Value value = step_value(step, index);
    Node *node = value.variable ? value.variable->value : value.node;
    if (value.imaginary)
        refuse(step->job, "input %d is complex; take its COMPLEX_ABS, REAL or IMAG first", index);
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

Node *step_plain_input(Step *step, int index)
{
    Node *node = step_input(step, index);
    if (is_quantized(node))
        refuse_types(step);
    return node;
}

const Tensor *step_constant(Step *step, int index)
{
    const Tensor *value = node_value(step_input(step, index));
    if (value)
        return value;
    step->is_reported = step_value(step, index).is_stand_in;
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

Shape step_shape(Step *step, int index)
{
    Shape shape = step_integers(step, index);
    shape_check(step->job, shape);
    return shape;
}

Shape step_per_axis(Step *step, int index, const Node *x)
{
    Shape values = step_integers(step, index);
    if (values.rank != x->type.shape.rank)
        refuse(step->job, "input %d must hold a number for each axis of %s", index,
               type_text(step->job, x->type));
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

static bool is_stand_in(const Step *step, int input)
{
    int64_t index = flat_integer_at(step->inputs, input);
    return index >= 0 && index < step->scope->tensors.count && step->scope->values[index].is_stand_in;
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
        value.is_stand_in = value.is_stand_in || is_stand_in(step, i);
    scope_set(step->scope, output_index(step, index), value);
}

void step_set_value(Step *step, int index, Value value)
{
    if (value.node && !value.imaginary)
        step_set_output(step, index, value.node);
    else
        scope_set(step->scope, output_index(step, index), value);
}

void step_update_state(Step *step, int index, Node *value)
{
    Variable *variable = step_value(step, index).variable;
    if (!variable)
        refuse(step->job, "input %d holds the layer's state, so it must be a variable tensor", index);
    Type type = step_input(step, index)->type;
    Node *next = quantized_as(step->graph, build_reshape(step->graph, value, type.shape), type.quantization);
    variable_assign(step->scope->reader, variable, next);
}

Encoding step_activation_range(Step *step, Encoding encoding, int field)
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
    return step_activation_range(step, encoding_of(step_output_type(step, 0)), activation_field);
}

Node *step_activate(Step *step, Node *x, int activation_field)
{
    Encoding range = step_activation_range(step, encoding_of(x->type), activation_field);
    return build_clamp(step->graph, x, range.low, range.high);
}

Node *step_encode_sum(Step *step, Node *sum, const Node *like)
{
    enum { HEADROOM = 19, LIMIT = 1 << (31 - HEADROOM) };
    Graph *graph = step->graph;
    Encoding result = step_encoding(step, NO_ACTIVATION);
    double ratio = (double)quantized_affine(step->job, like->type.quantization).scale /
                   quantized_affine(step->job, result.quantization).scale;

    /* Its kernels overflow past the limit, so there any fair rounding will do. */
    Node *raised = build_with_number(graph, FN_MUL, sum, 1 << HEADROOM);
    Node *usual = quantized_encode(graph, raised, ldexp(ratio, -HEADROOM), result);
    Node *fits = build_with_number(graph, FN_LESS, build_unary(graph, FN_ABS, sum), LIMIT);
    return build_select(graph, fits, usual, quantized_encode(graph, sum, ratio, result));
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

bool is_symmetric(const Quantization *quantization)
{
    return tensor_is_uniform(quantization->zero_point) && !tensor_integer(quantization->zero_point, 0);
}

void require_output_codes(Step *step, const Node *input, int output)
{
    const Quantization *quantization = step_output_type(step, output).quantization;
    if (is_quantized(input) && quantization && !quantization_equal(input->type.quantization, quantization))
        refuse(step->job,
               "an input's scale or zero point differs from the output's; add a QUANTIZE between them");
}

void require_version(Step *step, int newest)
{
    int version = flat_int(step->code, CODE_VERSION);
    if (version > newest)
        refuse(step->job,
               "it has version %d, and the newest known is %d; convert the model with TensorFlow 2.19",
               version, newest);
}

void require_rank(Step *step, const Node *node, int rank)
{
    if (node->type.shape.rank != rank)
        refuse(step->job, "a tensor of %d axes is needed, not %s", rank, type_text(step->job, node->type));
}

NodeList step_inputs(Step *step)
{
    NodeList inputs = {0};
    for (int i = 0; i < step->inputs.count || !i; i++)
        PUSH(step->job, inputs, step_input(step, i));
    return inputs;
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
    refuse(step->job, "it is not supported from %s to %s; keep this layer in float32", text_string(&types),
           element_name(step->job, step_output_type(step, 0).element));
}
