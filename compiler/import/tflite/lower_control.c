/* Resource variables, and the operators that run other subgraphs. */
#include "import/tflite/subgraph.h"

#include "import/tflite/advice.h"
#include "import/tflite/detection.h"
#include "ir/interpret.h"

#include <string.h>

static Node *lower_variable_handle(Step *step)
{
    enum { CONTAINER, NAME };
    const char *container = flat_string(step->options, CONTAINER);
    const char *name = flat_string(step->options, NAME);
    const char *key = format(step->job, "resource %zu %s%s", strlen(container), container, name);
    step_set_value(step, 0, (Value){.variable = variable_named(step->scope->reader, key, name)});
    return NULL;
}

static Variable *handled_variable(Step *step)
{
    Variable *variable = step_value(step, 0).variable;
    if (!variable)
        refuse(step->job, "input 0 must be a resource from VAR_HANDLE");
    return variable;
}

/* A variable that nothing initializes starts as real zeros. */
static Node *lower_read_variable(Step *step)
{
    Variable *variable = handled_variable(step);
    variable_declare(step->scope->reader, variable, step_output_type(step, 0), true);
    return variable->value;
}

static Node *lower_assign_variable(Step *step)
{
    Variable *variable = handled_variable(step);
    variable_assign(step->scope->reader, variable, step_input(step, 1));
    return NULL;
}

static Node *lower_call_once(Step *step)
{
    if (step->graph->parent)
        refuse(step->job, "it cannot be inside a branch or a loop; move it to the start of the model");
    step->scope->reader->initializing = true;
    run_subgraph(step, step->graph, 0, (ValueList){0});
    return NULL;
}

static Node *lower_composite(Step *step)
{
    step_set_values(step, run_subgraph(step, step->graph, 1, step_values(step, 0)));
    return NULL;
}

/* What differs between the branches becomes a result of theirs. */
static void add_result(Step *step, Graph *const *bodies, Node *if_true, Node *if_false)
{
    if (!if_true || !if_false)
        refuse(step->job,
               "its branches give different resources; a variable cannot be chosen while the model runs");
    graph_add_output(bodies[0], "result", if_true);
    graph_add_output(bodies[1], "result", if_false);
}

static Node *lower_if(Step *step)
{
    Reader *reader = step->scope->reader;
    Node *condition = as_condition(step, step_value(step, 0));
    ValueList arguments = step_values(step, 1);
    if (condition->is_constant) {
        step_set_values(
            step, run_subgraph(step, step->graph, !tensor_integer(node_value(condition), 0), arguments));
        return NULL;
    }
    NodeList before = save_variables(reader);
    Graph *bodies[2];
    ValueList results[2];
    NodeList after[2];
    for (int side = 0; side < 2; side++) {
        bodies[side] = graph_new_body(step->graph);
        results[side] = run_subgraph(step, bodies[side], side, arguments);
        after[side] = save_variables(reader);
        restore_variables(reader, before);
    }
    if (results[0].count != results[1].count)
        refuse(step->job, "its branches give %d and %d results", results[0].count, results[1].count);

    LIST(Node **) targets = {0};
    for (int i = 0; i < results[0].count; i++) {
        Value *value = &results[0].items[i];
        if (value->variable && value->variable == results[1].items[i].variable)
            continue;
        add_result(step, bodies, value->node, results[1].items[i].node);
        PUSH(step->job, targets, &value->node);
    }
    for (int i = 0; i < reader->variables.count; i++) {
        Variable *variable = reader->variables.items[i];
        variable->value = saved_value(reader, after[0], i);
        if (variable->value == saved_value(reader, after[1], i))
            continue;
        add_result(step, bodies, variable->value, saved_value(reader, after[1], i));
        PUSH(step->job, targets, &variable->value);
    }
    Node *branch = build_branch(step->graph, condition, bodies[0], bodies[1]);
    for (int i = 0; i < targets.count; i++)
        *targets.items[i] = build_result(step->graph, branch, i);
    step_set_values(step, results[0]);
    return NULL;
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
static void require_stored_shapes(Step *step)
{
    bool is_open = false;
    for (int i = 0; i < step->outputs.count; i++)
        is_open = is_open || has_open_dimension(scope_tensor(step->scope, flat_integer_at(step->outputs, i)));
    for (int i = 0; i < step->inputs.count && is_open; i++) {
        Shape shape = step_input(step, i)->type.shape;
        if (!shape_equal(shape,
                         tflite_type(scope_tensor(step->scope, flat_integer_at(step->inputs, i))).shape))
            refuse(step->job,
                   "the file does not say what shape it gives for an input of %s; convert the model with "
                   "fixed shapes",
                   shape_text(step->job, shape));
    }
}

/* The function takes the inputs, then the bytes of the operator's options if it has any, then the outputs. */
static void call_custom(Step *step, const CustomOperator *custom)
{
    Job *job = step->job;
    require_stored_shapes(step);
    NodeList operands = {0};
    for (int i = 0; i < step->inputs.count; i++)
        PUSH(job, operands, step_input(step, i));
    FlatVector options = flat_attachment(step->table, OPERATOR_CUSTOM_OPTIONS, OPERATOR_CUSTOM_OFFSET);
    const uint8_t *bytes = flat_bytes(options.file, options.position, options.count);
    if (options.count)
        PUSH(job, operands, build_const(step->graph, tensor_from_data(job, U8, SHAPE(options.count), bytes)));
    Type *results = NEW_ARRAY(job, Type, step->outputs.count);
    for (int i = 0; i < step->outputs.count; i++)
        results[i] = step_output_type(step, i);
    Node *call = build_call(step->graph, operands.items, operands.count,
                            (Call){custom->symbol, custom->header, results, step->outputs.count});
    for (int i = 0; i < step->outputs.count; i++)
        step_set_output(step, i, build_result(step->graph, call, i));
}

static Node *lower_custom(Step *step)
{
    const Reader *reader = step->scope->reader;
    const char *name = flat_string(step->code, CODE_CUSTOM_NAME);
    for (int i = 0; i < reader->options->custom_operators.count; i++) {
        if (!strcmp(reader->options->custom_operators.items[i].name, name)) {
            call_custom(step, &reader->options->custom_operators.items[i]);
            return NULL;
        }
    }
    if (!strcmp(name, DETECTION_OPERATOR)) {
        require_version(step, 1);
        lower_detection(step);
        return NULL;
    }
    refuse(step->job, "%s", advice_on_custom(step->job, name));
}

const Builtin tflite_control_builtins[] = {
    {"ASSIGN_VARIABLE", lower_assign_variable, 0},
    {"CALL_ONCE", lower_call_once, 0},
    {"CUSTOM", lower_custom, 0},
    {"IF", lower_if, 0},
    {"READ_VARIABLE", lower_read_variable, 0},
    {"STABLEHLO_COMPOSITE", lower_composite, 0},
    {"VAR_HANDLE", lower_variable_handle, 0},
    {0},
};
