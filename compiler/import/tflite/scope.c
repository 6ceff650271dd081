/* Lowers a subgraph's operators in turn, and goes on past those that are refused so as to list them all. */
#include "import/tflite/operation.h"

#include "import/tflite/advice.h"
#include "import/tflite/block_weights.h"
#include "import/tflite/compressed.h"
#include "import/tflite/cutting.h"
#include "import/tflite/subgraph.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <string.h>

static const Builtin *const families[] = {
    tflite_activation_builtins,  tflite_arithmetic_builtins, tflite_control_builtins,
    tflite_convolution_builtins, tflite_fourier_builtins,    tflite_index_builtins,
    tflite_loop_builtins,        tflite_lstm_builtins,       tflite_matrix_builtins,
    tflite_rearrange_builtins,   tflite_recurrent_builtins,  tflite_reduce_builtins,
    tflite_resize_builtins,      tflite_shape_builtins,      tflite_slice_builtins,
    tflite_custom_builtins,      tflite_detection_builtins,  tflite_random_builtins,
    tflite_stablehlo_builtins,
};

Scope scope_open(Reader *reader, Graph *graph, int64_t subgraph)
{
    FlatTable table = flat_table_at(reader->subgraphs, subgraph, "subgraph");
    Scope scope = {.reader = reader,
                   .graph = graph,
                   .index = subgraph,
                   .tensors = flat_vector(table, SUBGRAPH_TENSORS, 4),
                   .inputs = flat_vector(table, SUBGRAPH_INPUTS, 4),
                   .outputs = flat_vector(table, SUBGRAPH_OUTPUTS, 4),
                   .operators = flat_vector(table, SUBGRAPH_OPERATORS, 4)};
    reader->tensors_visited += 1 + (int64_t)scope.tensors.count + scope.operators.count;
    if (reader->tensors_visited > 2 * (int64_t)MAX_NODES)
        refuse(reader->job, "the model passes the limit of %d nodes", MAX_NODES);
    if (reader->depth >= MAX_NESTING)
        refuse(reader->job, "subgraphs nest past the limit of %d", MAX_NESTING);
    scope.values = NEW_ARRAY(reader->job, Value, scope.tensors.count);
    return scope;
}

FlatTable scope_tensor(const Scope *scope, int64_t index)
{
    return flat_table_at(scope->tensors, index, "tensor");
}

/* The runtime resets an int8 variable to its zero point, and any other to 0. */
Variable *scope_tensor_variable(Scope *scope, int64_t index)
{
    Job *job = scope->reader->job;
    FlatTable tensor = scope_tensor(scope, index);
    const char *key = format(job, "tensor %" PRId64 " %" PRId64, scope->index, index);
    Variable *variable = variable_named(scope->reader, key, flat_string(tensor, TENSOR_NAME));
    Type type = tflite_type(tensor);
    variable_declare(scope->reader, variable, type, type.element == I8);
    return variable;
}

Value scope_value(Scope *scope, int64_t index)
{
    Job *job = scope->reader->job;
    FlatTable tensor = scope_tensor(scope, index);
    Value *value = &scope->values[index];
    if (value->open_slice)
        refuse(job,
               "the shape of '%s' is computed while the model runs; give the loop a fixed number of trips",
               flat_string(tensor, TENSOR_NAME));
    if (value->node || value->variable || value->list_length || value->is_stand_in)
        return *value;
    if (flat_byte(tensor, TENSOR_IS_VARIABLE)) {
        value->variable = scope_tensor_variable(scope, index);
        return *value;
    }
    *value = table_codes_value(scope, index);
    if (value->node)
        return *value;
    const Tensor *constant = tflite_constant(tensor, scope->reader->buffers);
    if (!constant) {
        Type type = tflite_type(tensor);
        if (shape_count(type.shape))
            refuse(job, "the tensor '%s' has no data, and no earlier layer computes it",
                   flat_string(tensor, TENSOR_NAME));
        Tensor *empty = tensor_new(job, type.element, type.shape);
        empty->type = type;
        constant = empty;
    }
    Node *node = build_const(scope->graph, constant);
    FlatTable blocks = tflite_blocks(tensor);
    *value = blocks.position ? block_weights_value(scope, blocks, node) : (Value){.node = node};
    return *value;
}

void scope_set(Scope *scope, int64_t index, Value value)
{
    if (flat_byte(scope_tensor(scope, index), TENSOR_IS_VARIABLE) && value.node)
        variable_assign(scope->reader, scope_tensor_variable(scope, index), value.node);
    else
        scope->values[index] = value;
}

static const Builtin *find_builtin(Reader *reader, const char *name)
{
    if (!reader->builtins.count)
        for (int i = 0; i < COUNT_OF(families); i++)
            for (const Builtin *row = families[i]; row->name; row++)
                table_set(reader->job, &reader->builtins, row->name, (void *)row);
    return table_get(&reader->builtins, name);
}

/* Codes past 127 moved to a wider field. A file may fill either, or both. */
static int builtin_number(FlatTable code)
{
    return (int)max64(flat_int(code, CODE_BUILTIN), flat_byte(code, CODE_SHORT_BUILTIN));
}

static const char *operator_name(Job *job, FlatTable code)
{
    const BuiltinCode *builtin = tflite_builtin(builtin_number(code));
    return builtin ? builtin->name : format(job, "operator %d", builtin_number(code));
}

static void lower_operation(void *argument)
{
    Operation *op = argument;
    const Builtin *builtin = find_builtin(op->scope->reader, op->name);
    if (!builtin)
        refuse(op->job, "%s", advice_on_builtin(op->name));
    if (strcmp(op->name, "CUSTOM") != 0)
        require_version(op, tflite_newest_version(builtin_number(op->code)));
    if (flat_has_field_from(flat_table(op->table, OPERATOR_OPTIONS),
                            tflite_option_count(flat_byte(op->table, OPERATOR_OPTIONS_TAG))))
        refuse(op->job, "it has an option that TensorFlow 2.19 lacks, which could change its result");
    if (builtin->openness == FIXED)
        require_fixed_inputs(op);
    op->variant = builtin->variant;
    int64_t visited = op->scope->reader->tensors_visited;
    Node *result = builtin->lower(op);
    if (result)
        operation_set_output(op, 0, result);
    if (op->scope->reader->tensors_visited == visited) /* a subgraph's operators speak for themselves */
        inherit_compression(op);
}

static void stand_in_for_outputs(void *argument)
{
    Operation *op = argument;
    for (int i = 0; i < op->outputs.count; i++)
        scope_set(op->scope, flat_integer_at(op->outputs, i), (Value){.is_stand_in = true});
    for (int i = 0; i < op->outputs.count; i++) {
        Node *node = graph_add(op->graph, (Node){.op = OP_INPUT, .type = operation_output_type(op, i)});
        scope_set(op->scope, flat_integer_at(op->outputs, i), (Value){.node = node, .is_stand_in = true});
    }
}

static Operation begin_operation(Scope *scope, int position)
{
    Job *job = scope->reader->job;
    FlatTable table = flat_table_at(scope->operators, position, "operator");
    FlatTable options = flat_table(table, OPERATOR_OPTIONS);
    FlatTable code = flat_table_at(scope->reader->codes, flat_int(table, OPERATOR_CODE), "operator code");
    Operation op = {.job = job,
                    .graph = scope->graph,
                    .scope = scope,
                    .name = operator_name(job, code),
                    .code = code,
                    .table = table,
                    .options = options.position ? options : flat_table(table, OPERATOR_MORE_OPTIONS),
                    .inputs = flat_vector(table, OPERATOR_INPUTS, 4),
                    .outputs = flat_vector(table, OPERATOR_OUTPUTS, 4),
                    .position = position,
                    .first_node = scope->graph->nodes.count};
    const char *name = "";
    if (op.outputs.count)
        name = flat_string(scope_tensor(scope, flat_integer_at(op.outputs, 0)), TENSOR_NAME);
    graph_set_layer(scope->graph, *name ? name : format(job, "operator_%d", position), op.name);
    return op;
}

static void lower_or_stand_in(Operation *op)
{
    Reader *reader = op->scope->reader;
    int depth = reader->depth;
    bool initializing = reader->initializing;
    const Layer *layer = op->graph->layer;
    /* Unless the layer can be cut off, a failure is the model's, and the values no longer matter. */
    NodeList saved =
        cut_is_asked(reader->options) && op->scope->names ? save_variables(reader) : (NodeList){0};
    reader->depth++;
    const char *failure = attempt(reader->job, lower_operation, op);
    reader->depth = depth;
    reader->initializing = initializing;
    if (!failure)
        return;
    counts_note_refusal(reader->counts, op->graph);
    const CutLayer *place = cut_refuse_layer(reader->cut);
    if (!op->is_reported)
        PUSH(reader->job, reader->failures, (Failure){layer, failure, place});
    attempt(reader->job, stand_in_for_outputs, op);
    restore_variables(reader, saved); /* the layer may have left one in a body that is now abandoned */
}

static void lower_from(Scope *scope, int first);

/* The remaining operators go in a branch. The outputs that they give become variables, and so keep their
 * values through the runs that end early. */
static void lower_rest_in_branch(Scope *scope, int first)
{
    Reader *reader = scope->reader;
    Graph *graph = scope->graph;
    Node *condition = scope->goes_on;
    Sides sides = {.variables[1] = save_variables(reader)};
    for (int side = 0; side < 2; side++)
        sides.bodies[side] = graph_new_body(graph);
    scope->goes_on = NULL;
    scope->graph = sides.bodies[0];
    lower_from(scope, first);
    scope->graph = graph;
    for (int i = 0; i < scope->outputs.count && !reader->failures.count; i++) {
        int64_t index = flat_integer_at(scope->outputs, i);
        FlatTable tensor = scope_tensor(scope, index);
        Value *value = &scope->values[index];
        if (!value->node || value->node->graph != sides.bodies[0] || value->imaginary || value->list_length)
            continue;
        fixed_shape(reader->job, value->node->type.shape, "an output after a CIRCULAR_BUFFER");
        const char *key = format(reader->job, "output %" PRId64 " %" PRId64, scope->index, index);
        Variable *held = variable_named(reader, key, flat_string(tensor, TENSOR_NAME));
        variable_assign(reader, held, value->node);
        *value = (Value){.variable = held};
    }
    sides.variables[0] = save_variables(reader);
    join_sides(reader, graph, condition, &sides);
}

static void lower_from(Scope *scope, int first)
{
    Reader *reader = scope->reader;
    for (int i = first; i < scope->operators.count && reader->failures.count < MOST_FAILURES; i++) {
        Operation op = begin_operation(scope, i);
        int64_t visited = reader->tensors_visited;
        if (scope->names)
            cut_begin_layer(reader->cut, scope->graph->layer->name);
        lower_or_stand_in(&op);
        if (scope->names)
            pass_cut_after(&op, reader->tensors_visited > visited);
        if (scope->goes_on) {
            lower_rest_in_branch(scope, i + 1);
            return;
        }
    }
}

void scope_lower(Scope *scope)
{
    lower_from(scope, 0);
}
