/* A .tenon file's declarations, and the model's inputs and outputs. */
#include "import/language/architectures.h"

#include "ir/build.h"
#include "ir/print.h"

#include <limits.h>
#include <string.h>

PortNames port_names(const Syntax *port)
{
    return (PortNames){port->label ? port->label : port->text, .alias = port->alias};
}

static int take_position(Translator *translator, const Syntax *port, int *next_position)
{
    if (port->position) {
        Value position = evaluate(translator, port->position, (Demand){0});
        *next_position = (int)as_integer(translator, &position, *next_position, INT_MAX / 2);
    }
    return (*next_position)++;
}

static const Pattern *input_pattern(Translator *translator, const Syntax *port)
{
    const Pattern *pattern = port->type ? evaluate_type(translator, port->type, true).type : NULL;
    if (!pattern || pattern->shape.rank < 0)
        fail_at(translator, port,
                "the input '%s' needs a type with a shape, such as f32[1, 16]; a scalar's shape is []",
                port->text);
    translator->span = port->span;
    return pattern;
}

/* The symbolic dimensions' names, and NULL for the others. */
static const char **dimension_names(Job *job, const Pattern *pattern)
{
    const char **names = NEW_ARRAY(job, const char *, MAX_RANK);
    for (int axis = 0; axis < pattern->shape.rank; axis++)
        names[axis] = pattern->shape.dims[axis] < 0 ? pattern->dims[axis]->text : NULL;
    return names;
}

/* What --set gives an open shape is the same all along its open axes. */
static Node *input_node(Graph *graph, ImportOptions *options, const Syntax *port, int position,
                        const Pattern *pattern)
{
    PortNames names = port_names(port);
    names.dim_names = dimension_names(graph->job, pattern);
    names.dim_count = pattern->shape.rank;
    Type type = {.element = pattern->element, .shape = pattern->shape};
    if (!shape_any_open(type.shape) || !take_setting(options->values, names))
        return import_input(graph, options, names, position, type);
    for (int axis = 0; axis < type.shape.rank; axis++)
        type.shape.dims[axis] = shape_open(&type.shape, axis) ? 1 : type.shape.dims[axis];
    Node *constant = import_input(graph, options, names, position, type);
    Shape shape = constant->type.shape;
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape_open(&pattern->shape, axis))
            shape_copy_axis(&shape, axis, &pattern->shape, axis);
    return build_broadcast(graph, constant, shape);
}

/* A dimension that --size or --shape gives to one input is given to all that share its name. */
static void bind_given_dimensions(Translator *translator, const Syntax *port, void *unused)
{
    (void)unused;
    ImportOptions *options = translator->options;
    bind_sizes(translator, input_pattern(translator, port));
    if (take_setting(options->shapes, port_names(port))) {
        const Pattern *pattern = input_pattern(translator, port);
        const Node *probe = input_node(graph_new(translator->job, ""), options, port, 0, pattern);
        bind_dimensions(translator, pattern, probe->type.shape);
    }
}

static const Legend *port_legend(Translator *translator, const Syntax *port, Type type)
{
    if (!port->value)
        return NULL;
    Legend *legend = NEW(translator->job, Legend);
    legend->are_columns = !strcmp(port->value->text, "for");
    for (int i = 0; i < port->value->items.count; i++)
        PUSH(translator->job, legend->names, port->value->items.items[i]->text);
    translator->span = port->value->span;
    check_legend(translator->job, legend, type);
    return legend;
}

static void declare_input(Translator *translator, const Syntax *port, void *next_position)
{
    Graph *graph = translator->place.graph;
    int position = take_position(translator, port, next_position);
    const Pattern *pattern = input_pattern(translator, port);
    Node *node = input_node(graph, translator->options, port, position, pattern);
    bind_dimensions(translator, pattern, node->type.shape);
    Value value = tensor_value(node);
    if (node->op == OP_INPUT) {
        node->type = pattern_type(translator, pattern, node->type.shape);
        graph->inputs.items[graph->inputs.count - 1].quantization = node->type.quantization;
        graph->inputs.items[graph->inputs.count - 1].legend = port_legend(translator, port, node->type);
    } else {
        value = conform(translator, port, pattern, value, 0);
    }
    define_variable(translator, port, ROLE_VARIABLE, value);
    if (translator->cut)
        cut_give(translator->cut, cut_new_name(translator->cut, port_names(port).name), node, true);
}

/* Only a name in quotes is symbolic here, so that a misspelt one is still noticed. */
static const Pattern *output_pattern(Translator *translator, const Syntax *port)
{
    const Pattern *pattern = port->type ? evaluate_type(translator, port->type, true).type : NULL;
    for (int axis = 0; pattern && axis < pattern->shape.rank; axis++)
        if (pattern->shape.dims[axis] < 0 && pattern->dims[axis]->kind == SYNTAX_NAME)
            fail_undefined(translator, pattern->dims[axis], pattern->dims[axis]->text);
    return pattern;
}

static void declare_output(Translator *translator, const Syntax *port, void *next_position)
{
    Graph *graph = translator->place.graph;
    int position = take_position(translator, port, next_position);
    const Variable *variable = find_variable(translator->place.scope, port->text);
    if (!variable)
        fail_at(translator, port, "the output '%s' is never assigned", port->text);
    Value value = variable->value;
    value.origin = port;
    const Pattern *pattern = output_pattern(translator, port);
    if (pattern) {
        Pattern plain = {.element = pattern->element, .shape = pattern->shape, .dims = pattern->dims};
        value = conform(translator, port, &plain, value, 0);
    }
    Type type = as_node(translator, &value, NO_ELEMENT)->type;
    if (pattern && pattern->scale)
        type = pattern_type(translator, pattern, type.shape);
    graph_add_output(graph, port_names(port).name, hand_over(translator, port, &value, type));
    Port *output = &graph->outputs.items[graph->outputs.count - 1];
    output->quantization = type.quantization;
    output->position = position;
    output->alias = port->alias;
    output->legend = port_legend(translator, port, type);
    output->dim_names = pattern ? dimension_names(graph->job, pattern) : NULL;
}

static void translate_model(Translator *translator, const Syntax *model, void *unused)
{
    (void)unused;
    translator->place.scope = scope_new(translator, &translator->globals, false);
    bool *failed = NEW_ARRAY(translator->job, bool, model->items.count);
    for (int i = 0; i < model->items.count; i++)
        failed[i] = !try_part(translator, bind_given_dimensions, model->items.items[i], NULL);
    int inputs = 0;
    for (int i = 0; i < model->items.count; i++)
        if (failed[i] || !try_part(translator, declare_input, model->items.items[i], &inputs))
            mark_failed(translator, model->items.items[i]);
    run_model_statements(translator, model->body);
    int outputs = 0;
    for (int i = 0; i < model->results.count; i++)
        try_part(translator, declare_output, model->results.items[i], &outputs);
}

static void declare_function(Translator *translator, const Syntax *definition, void *unused)
{
    const Syntax *earlier = table_get(&translator->functions, definition->text);
    if (earlier)
        fail_at(translator, definition, "'%s' is defined already, on line %d", definition->text,
                source_line(translator->source, earlier->span.start));
    table_set(translator->job, &translator->functions, definition->text, (void *)definition);
    PUSH(translator->job, translator->function_list, definition);
    if (definition->kind == SYNTAX_EXTERN)
        check_extern(translator, definition, unused);
    if (definition->kind == SYNTAX_IMPORT)
        check_import(translator, definition);
}

static void require_version(Source *source, const Syntax *file)
{
    bool is_known = false;
    for (int version = 1; version <= LANGUAGE_VERSION; version++)
        is_known = is_known || !strcmp(file->text, format(source->job, "%d", version));
    if (!is_known)
        source_error(
            source, file->span,
            format(source->job,
                   "this release reads the language up to version %d; a later version needs a newer release",
                   LANGUAGE_VERSION));
    source_refuse_errors(source);
}

static void declare_file(Translator *translator, const Syntax *syntax, void *unused)
{
    Job *job = translator->job;
    const char *path = path_join(job, path_folder(job, translator->source->path), syntax->text);
    if (!is_checkpoint(path))
        declare_weights(translator, syntax, unused);
    else if (syntax->value)
        fail_at(translator, syntax->value,
                "a checkpoint's weights are laid out as PyTorch's; leave out 'from'");
    else
        use_checkpoint(translator, open_checkpoint(job, path));
}

/* Blocks and files may be declared anywhere. */
static void declare_blocks_and_files(Translator *translator, SyntaxList declarations)
{
    for (int i = 0; i < declarations.count; i++) {
        const Syntax *declaration = declarations.items[i];
        if (declaration->kind == SYNTAX_WEIGHTS && !try_part(translator, declare_file, declaration, NULL))
            translator->lacks_weights = true;
        if (declaration->kind == SYNTAX_DEF || declaration->kind == SYNTAX_EXTERN ||
            declaration->kind == SYNTAX_IMPORT)
            try_part(translator, declare_function, declaration, NULL);
    }
}

static SyntaxList list_models(Source *source, const Syntax *file)
{
    Job *job = source->job;
    SyntaxList models = {0};
    Table by_name = {0};
    for (int i = 0; i < file->body.count; i++) {
        Syntax *model = file->body.items[i];
        if (model->kind != SYNTAX_MODEL)
            continue;
        const Syntax *earlier = table_get(&by_name, model->text);
        if (earlier) {
            source_error(source, model->span,
                         format(job, "the model '%s' is defined already, on line %d", model->text,
                                source_line(source, earlier->span.start)));
            continue;
        }
        table_set(job, &by_name, model->text, model);
        PUSH(job, models, model);
    }
    if (!models.count)
        source_error(source, file->span,
                     "the file has no model; add: model name(x: f32[1, 16]) -> (y) { ... }");
    return models;
}

static void cut_model(void *argument)
{
    const Translator *translator = argument;
    Graph *graph = translator->place.graph;
    PortList own = graph->outputs;
    for (int i = 0; i < own.count; i++)
        cut_add_output(translator->cut, (PortNames){own.items[i].name, .alias = own.items[i].alias}, NULL,
                       own.items[i].node);
    CutEndList ends = cut_settle(translator->cut);
    graph->outputs = (PortList){0};
    for (int i = 0; i < ends.count; i++) {
        if (ends.items[i].output < 0)
            graph_add_output(graph, ends.items[i].name, ends.items[i].node);
        else
            PUSH(graph->job, graph->outputs, own.items[ends.items[i].output]);
    }
    cut_finish(translator->cut);
}

/* The file's constants are nodes, so each model's graph gets its own. They are in the order of their use. */
static Graph *translate_entry(Translator *translator, const Syntax *file, const Syntax *model,
                              const char *name)
{
    Graph *graph = graph_new(translator->job, name);
    translator->globals = (Scope){0};
    translator->layers = translator->made_up_names = (Table){0};
    translator->place = (Place){.graph = graph, .scope = &translator->globals, .prefix = ""};
    translator->cut = *name && cut_is_asked(translator->options) ? cut_new(graph, translator->options) : NULL;
    bool holds = true;
    for (int i = 0; i < file->body.count; i++) {
        const Syntax *declaration = file->body.items[i];
        if ((declaration->kind == SYNTAX_CONST && !try_part(translator, run_statement, declaration, NULL)) ||
            (declaration->kind == SYNTAX_SIZE &&
             !try_part(translator, declare_size, declaration, (void *)model)))
            mark_failed(translator, declaration);
        if (declaration->kind == SYNTAX_ASSUME || declaration->kind == SYNTAX_REQUIRE)
            holds &= try_part(translator, run_statement, declaration, NULL);
    }
    if (holds)
        try_part(translator, translate_model, model, NULL);
    source_refuse_errors(translator->source);
    const char *refusal = translator->cut ? attempt(translator->job, cut_model, translator) : NULL;
    if (refusal)
        refuse(translator->job, "%s: %s", translator->source->path, refusal);
    graph_sweep_nested(graph);
    return graph;
}

GraphList translate_file(Source *source, const Syntax *file, const Checkpoint *checkpoint,
                         ImportOptions *options)
{
    Job *job = source->job;
    require_version(source, file);
    Translator *translator = NEW(job, Translator);
    /* A file may take steps in proportion to its size; only expansion is limited. */
    *translator = (Translator){.job = job,
                               .source = source,
                               .file = file,
                               .options = options,
                               .steps_left = MAX_EXPANSION_STEPS + 4 * (int64_t)source->size};
    translator->place = (Place){.graph = graph_new(job, ""), .scope = &translator->globals, .prefix = ""};
    list_operators(translator);
    if (checkpoint)
        use_checkpoint(translator, checkpoint);
    declare_blocks_and_files(translator, file->body);

    SyntaxList models = list_models(source, file);
    StringList functions = {0};
    for (int i = 0; i < models.count; i++)
        PUSH(job, functions, models.items[i]->text);
    const char **names = options->keeps_models && !options->entries.count
                             ? functions.items
                             : choose_entries(job, options, functions);
    GraphList entries = {0};
    for (int i = 0; i < models.count; i++) {
        if (names[i])
            PUSH(job, entries, translate_entry(translator, file, models.items[i], names[i]));
        else if (translator->supply) /* to learn which of the checkpoint's weights it reads */
            translate_entry(translator, file, models.items[i], "");
    }
    source_refuse_errors(source);
    if (translator->supply)
        refuse_unread(translator);
    return entries;
}

GraphList import_language_entries(Job *job, const char *path, Bytes contents, ImportOptions *options)
{
    Source *source = source_new(job, path, contents);
    return translate_file(source, parse_source(source), NULL, options);
}

Graph *import_language(Job *job, const char *path, Bytes contents, ImportOptions *options)
{
    return only_entry(job, path, import_language_entries(job, path, contents, options));
}
