/* Custom operators: a function of the user's, or else one of those that have a row here by their name. */
#include "import/tflite/custom.h"

#include "import/kernels.h"
#include "import/tflite/advice.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const Builtin *const families[] = {
    tflite_compression_customs, tflite_detection_customs, tflite_list_customs,  tflite_mediapipe_customs,
    tflite_signal_customs,      tflite_speech_customs,    tflite_stream_customs};

FlatVector custom_bytes(const Operation *op)
{
    return flat_attachment(op->table, OPERATOR_CUSTOM_OPTIONS, OPERATOR_CUSTOM_OFFSET);
}

double custom_number(const Operation *op, const char *name, double absent)
{
    double value = flat_map_number(custom_bytes(op), name, absent);
    if (isnan(value))
        refuse(op->job, "the option %s is missing", name);
    return value;
}

static int64_t whole_number(const Operation *op, const char *name, double value, Interval range)
{
    if (value < (double)range.low || value > (double)range.high)
        refuse(op->job, "the option %s cannot be %.10g", name, value);
    return (int64_t)value;
}

int64_t custom_count(const Operation *op, const char *name, double absent)
{
    return whole_number(op, name, custom_number(op, name, absent), (Interval){1, MAX_ELEMENTS});
}

int64_t custom_integer(const Operation *op, const char *name, int64_t low, int64_t high)
{
    return whole_number(op, name, custom_number(op, name, NAN), (Interval){low, high});
}

Node *custom_input(Operation *op, int index, Element element)
{
    Node *x = operation_input(op, index);
    if (element && x->type.element != element)
        refuse_types(op);
    if (!x->type.shape.rank || !shape_count(x->type.shape))
        refuse(op->job, "input %d needs an axis and some elements, unlike %s", index,
               type_text(op->job, x->type));
    fixed_dim(op->job, x->type.shape, -1, "the last axis of this operator's input");
    return x;
}

Variable *custom_state(Operation *op, const char *role, Type type)
{
    Reader *reader = op->scope->reader;
    const char *key = format(op->job, "operator %" PRId64 " %d %s", op->scope->index, op->position, role);
    Variable *variable = variable_named(reader, key, format(op->job, "%s.%s", op->graph->layer->name, role));
    variable_declare(reader, variable, type, false);
    if (!type_equal(variable->value->type, type))
        refuse(op->job, "it keeps state, so its input must have one shape wherever its subgraph runs");
    cut_may_write_state(reader->cut);
    return variable;
}

static bool has_open_dimension(FlatTable tensor)
{
    FlatVector signature = flat_vector(tensor, TENSOR_SHAPE_SIGNATURE, 4);
    for (int axis = 0; axis < signature.count; axis++)
        if (flat_integer_at(signature, axis) < 0)
            return true;
    return false;
}

/* Only the file says what shapes a custom operator gives, and it says so for the inputs' stored shapes. */
static void require_stored_shapes(Operation *op)
{
    bool is_open = false;
    for (int i = 0; i < op->outputs.count; i++)
        is_open = is_open || has_open_dimension(scope_tensor(op->scope, flat_integer_at(op->outputs, i)));
    for (int i = 0; i < op->inputs.count && is_open; i++) {
        Shape shape = operation_input(op, i)->type.shape;
        if (!shape_equal(shape, tflite_type(scope_tensor(op->scope, flat_integer_at(op->inputs, i))).shape))
            refuse(op->job,
                   "the file does not say what shape it gives for an input of %s; convert the model with "
                   "fixed shapes",
                   shape_text(op->job, shape));
    }
}

/* An operator is known by its place in the file, so every call of its subgraph has the same state. */
static Variable *state_of(Operation *op, const CustomLayer *layer)
{
    Job *job = op->job;
    Reader *reader = op->scope->reader;
    const char *key = format(job, "state of the operator at %lld", (long long)op->table.position);
    Variable *state = table_get(&reader->variables_by_name, key);
    state = state ? state : variable_named(reader, key, custom_state_name(job, layer->custom));
    variable_declare(reader, state, custom_state_type(job, layer), false);
    if (!op->graph->parent)
        cut_may_write_state(reader->cut);
    return state;
}

/* The options are one more input. Without facts, which give their length, it is left out if it is empty. */
static void call_custom(Operation *op, const CustomOperator *custom)
{
    Job *job = op->job;
    require_fixed_inputs(op);
    require_stored_shapes(op);
    CustomLayer layer = {.custom = custom};
    for (int i = 0; i < op->inputs.count; i++)
        PUSH(job, layer.inputs, operation_input(op, i));
    FlatVector options = custom_bytes(op);
    const uint8_t *bytes = flat_bytes(options.file, options.position, options.count);
    if (options.count || custom->takes_facts)
        PUSH(job, layer.inputs,
             build_const(op->graph, tensor_from_data(job, U8, SHAPE(options.count), bytes)));
    for (int i = 0; i < op->outputs.count; i++)
        PUSH(job, layer.outputs, operation_output_type(op, i));
    Variable *state = custom->state ? state_of(op, &layer) : NULL;
    Node *value = state ? state->value : NULL;
    Node *call = build_custom_call(op->graph, layer, &value);
    if (state)
        variable_assign(op->scope->reader, state, value);
    for (int i = 0; i < op->outputs.count; i++)
        operation_set_output(op, i, build_result(op->graph, call, i));
}

static Node *lower_custom(Operation *op)
{
    const Reader *reader = op->scope->reader;
    const char *name = flat_string(op->code, CODE_CUSTOM_NAME);
    const CustomOperator *custom = find_custom_operator(reader->options, name);
    if (custom) {
        call_custom(op, custom);
        return NULL;
    }
    for (int i = 0; i < COUNT_OF(families); i++) {
        for (const Builtin *row = families[i]; row->name; row++) {
            if (!strcmp(row->name, name)) {
                require_version(op, row->variant);
                if (row->openness == FIXED)
                    require_fixed_inputs(op);
                return row->lower(op);
            }
        }
    }
    refuse(op->job, "%s", advice_on_custom(op->job, name));
}

const Builtin tflite_custom_builtins[] = {
    {"CUSTOM", lower_custom, 0, OPEN},
    {0},
};
