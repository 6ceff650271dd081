#include "import/tflite/subgraph.h"

static Value passable(const Step *step, Value value)
{
    if (value.imaginary)
        refuse(step->job, "complex tensors cannot enter or leave a subgraph; pass their REAL and IMAG parts");
    return value;
}

ValueList step_values(Step *step, int first)
{
    ValueList values = {0};
    for (int i = first; i < step->inputs.count; i++)
        PUSH(step->job, values, passable(step, step_value(step, i)));
    return values;
}

void step_set_values(Step *step, ValueList values)
{
    if (values.count != step->outputs.count)
        refuse(step->job, "it has %d outputs, but its subgraph gives %d", step->outputs.count, values.count);
    for (int i = 0; i < values.count; i++)
        step_set_value(step, i, values.items[i]);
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

ValueList run_subgraph(Step *step, Graph *graph, int field, ValueList arguments)
{
    Reader *reader = step->scope->reader;
    Scope scope = scope_open(reader, graph, flat_int(step->options, field));
    if (scope.inputs.count != arguments.count)
        refuse(step->job, "its subgraph takes %d inputs, not %d", scope.inputs.count, arguments.count);
    for (int i = 0; i < arguments.count; i++)
        pass_argument(&scope, i, arguments.items[i]);
    const Layer *layer = graph->layer;
    int failures = reader->failures.count;
    scope_lower(&scope);
    graph->layer = layer;
    if (reader->failures.count > failures) {
        step->is_reported = true;
        refuse(step->job, "its subgraph was refused");
    }
    ValueList results = {0};
    for (int i = 0; i < scope.outputs.count; i++)
        PUSH(step->job, results, passable(step, scope_value(&scope, flat_integer_at(scope.outputs, i))));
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

Node *as_condition(Step *step, Value value)
{
    if (!value.node || value.node->type.element != BOOL || shape_count(value.node->type.shape) != 1)
        refuse(step->job, "its condition must be one bool");
    return value.node;
}
