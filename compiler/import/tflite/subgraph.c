#include "import/tflite/subgraph.h"

static Value passable(const Operation *op, Value value)
{
    if (value.imaginary)
        refuse(op->job, "complex tensors cannot enter or leave a subgraph; pass their REAL and IMAG parts");
    return value;
}

ValueList operation_values(Operation *op, int first)
{
    ValueList values = {0};
    for (int i = first; i < op->inputs.count; i++)
        PUSH(op->job, values, passable(op, operation_value(op, i)));
    return values;
}

void operation_set_values(Operation *op, ValueList values)
{
    if (values.count != op->outputs.count)
        refuse(op->job, "it has %d outputs, but its subgraph gives %d", op->outputs.count, values.count);
    for (int i = 0; i < values.count; i++)
        operation_set_value(op, i, values.items[i]);
}

static void pass_argument(Scope *scope, int position, Value value)
{
    int64_t index = flat_integer_at(scope->inputs, position);
    if (value.node) {
        Type type = value.node->type;
        value.node = quantized_as(scope->graph, value.node,
                                  tflite_quantization(scope_tensor(scope, index), type.element, type.shape));
    }
    scope_set(scope, index, value);
}

ValueList run_subgraph(Operation *op, Graph *graph, int field, ValueList arguments)
{
    Reader *reader = op->scope->reader;
    Scope scope = scope_open(reader, graph, flat_int(op->options, field));
    if (scope.inputs.count != arguments.count)
        refuse(op->job, "its subgraph takes %d inputs, not %d", scope.inputs.count, arguments.count);
    for (int i = 0; i < arguments.count; i++)
        pass_argument(&scope, i, arguments.items[i]);
    const Layer *layer = graph->layer;
    int failures = reader->failures.count;
    scope_lower(&scope);
    graph->layer = layer;
    if (reader->failures.count > failures) {
        op->is_reported = true;
        refuse(op->job, "its subgraph was refused");
    }
    ValueList results = {0};
    for (int i = 0; i < scope.outputs.count; i++)
        PUSH(op->job, results, passable(op, scope_value(&scope, flat_integer_at(scope.outputs, i))));
    return results;
}

NodeList save_variables(const Reader *reader)
{
    NodeList saved = {0};
    for (int i = 0; i < reader->variables.count; i++)
        PUSH(reader->job, saved, reader->variables.items[i]->value);
    return saved;
}

Node *saved_value(const Reader *reader, NodeList saved, int index)
{
    return index < saved.count ? saved.items[index] : reader->model->states.items[index].node;
}

void restore_variables(Reader *reader, NodeList saved)
{
    for (int i = 0; i < reader->variables.count; i++)
        reader->variables.items[i]->value = saved_value(reader, saved, i);
}

void add_side_results(Job *job, Sides *sides, Node **target, Node *if_true, Node *if_false)
{
    if (!if_true || !if_false)
        refuse(job,
               "its branches give different resources; a variable cannot be chosen while the model runs");
    graph_add_output(sides->bodies[0], "result", if_true);
    graph_add_output(sides->bodies[1], "result", if_false);
    PUSH(job, sides->targets, target);
}

void join_sides(Reader *reader, Graph *graph, Node *condition, Sides *sides)
{
    for (int i = 0; i < reader->variables.count; i++) {
        Variable *variable = reader->variables.items[i];
        Node *if_false = saved_value(reader, sides->variables[1], i);
        variable->value = saved_value(reader, sides->variables[0], i);
        if (variable->value != if_false)
            add_side_results(reader->job, sides, &variable->value, variable->value, if_false);
    }
    Node *branch = build_branch(graph, condition, sides->bodies[0], sides->bodies[1]);
    for (int i = 0; i < sides->targets.count; i++)
        *sides->targets.items[i] = build_result(graph, branch, i);
}

Node *as_condition(Operation *op, Value value)
{
    if (!value.node || value.node->type.element != BOOL ||
        shape_count(fixed_shape(op->job, value.node->type.shape, "a condition")) != 1)
        refuse(op->job, "its condition must be one bool");
    return value.node;
}
