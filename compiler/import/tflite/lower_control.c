/* Resource variables, and the operators that run other subgraphs. */
#include "import/tflite/subgraph.h"

#include "ir/interpret.h"

#include <string.h>

static Node *lower_variable_handle(Operation *op)
{
    enum { CONTAINER, NAME };
    const char *container = flat_string(op->options, CONTAINER);
    const char *name = flat_string(op->options, NAME);
    const char *key = format(op->job, "resource %zu %s%s", strlen(container), container, name);
    operation_set_value(op, 0, (Value){.variable = variable_named(op->scope->reader, key, name)});
    return NULL;
}

static Variable *handled_variable(Operation *op)
{
    Variable *variable = operation_value(op, 0).variable;
    if (!variable)
        refuse(op->job, "input 0 must be a resource from VAR_HANDLE");
    return variable;
}

/* A variable that nothing initializes starts as real zeros. */
static Node *lower_read_variable(Operation *op)
{
    Variable *variable = handled_variable(op);
    variable_declare(op->scope->reader, variable, operation_output_type(op, 0), true);
    return variable->value;
}

static Node *lower_assign_variable(Operation *op)
{
    Variable *variable = handled_variable(op);
    variable_assign(op->scope->reader, variable, operation_input(op, 1));
    return NULL;
}

static Node *lower_call_once(Operation *op)
{
    if (op->graph->parent)
        refuse(op->job, "it cannot be inside a branch or a loop; move it to the start of the model");
    op->scope->reader->initializing = true;
    run_subgraph(op, op->graph, 0, (ValueList){0});
    return NULL;
}

static Node *lower_composite(Operation *op)
{
    operation_set_values(op, run_subgraph(op, op->graph, 1, operation_values(op, 0)));
    return NULL;
}

static Node *lower_if(Operation *op)
{
    Reader *reader = op->scope->reader;
    Node *condition = as_condition(op, operation_value(op, 0));
    ValueList arguments = operation_values(op, 1);
    if (condition->is_constant) {
        operation_set_values(
            op, run_subgraph(op, op->graph, !tensor_integer(node_value(condition), 0), arguments));
        return NULL;
    }
    NodeList before = save_variables(reader);
    Sides sides = {0};
    ValueList results[2];
    for (int side = 0; side < 2; side++) {
        sides.bodies[side] = graph_new_body(op->graph);
        results[side] = run_subgraph(op, sides.bodies[side], side, arguments);
        sides.variables[side] = save_variables(reader);
        restore_variables(reader, before);
    }
    if (results[0].count != results[1].count)
        refuse(op->job, "its branches give %d and %d results", results[0].count, results[1].count);

    for (int i = 0; i < results[0].count; i++) {
        Value *value = &results[0].items[i];
        if (!value->variable || value->variable != results[1].items[i].variable)
            add_side_results(op->job, &sides, &value->node, value->node, results[1].items[i].node);
    }
    join_sides(reader, op->graph, condition, &sides);
    operation_set_values(op, results[0]);
    return NULL;
}

const Builtin tflite_control_builtins[] = {
    {"ASSIGN_VARIABLE", lower_assign_variable, 0, FIXED},
    {"CALL_ONCE", lower_call_once, 0, FIXED},
    {"IF", lower_if, 0, OPEN},
    {"READ_VARIABLE", lower_read_variable, 0, OPEN},
    {"STABLEHLO_COMPOSITE", lower_composite, 0, OPEN},
    {"VAR_HANDLE", lower_variable_handle, 0, OPEN},
    {0},
};
