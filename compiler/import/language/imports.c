/* `import`: a model of another file, called like a block. Each use reads the file anew, for the shapes of its
 * arguments, and copies its nodes and states into the caller's graph. */
#include "import/language/exact.h"

#include "ir/copy.h"
#include "ir/interpret.h"
#include "ops/quantized.h"

#include <math.h>
#include <string.h>

typedef struct Argument {
    const Syntax *binding;
    Value value;
    bool is_taken;
} Argument;

typedef struct Use {
    Translator *translator;
    const Syntax *definition, *call;
    const char *entry; /* may be NULL */
    LIST(Argument) arguments;
    Caller caller;
} Use;

static const char *imported_path(const Translator *translator, const Syntax *definition)
{
    return path_join(translator->job, path_folder(translator->job, translator->source->path),
                     definition->label);
}

void check_import(Translator *translator, const Syntax *definition)
{
    const char *path = imported_path(translator, definition);
    if (!path_exists(path))
        fail_at(translator, definition, "there is no file '%s'", path);
}

static void evaluate_arguments(Use *use)
{
    Translator *translator = use->translator;
    SyntaxList bindings = use->call->items;
    for (int i = 0; i < bindings.count; i++) {
        const Syntax *binding = bindings.items[i];
        if (!binding->text && i && bindings.items[i - 1]->text)
            fail_at(translator, binding, "this argument follows a named one, so it needs a name too");
        Value value = evaluate(translator, binding->value, (Demand){0});
        if (binding->text && !strcmp(binding->text, "entry") && value.kind == VALUE_STRING && !use->entry) {
            use->entry = value.text;
            continue;
        }
        if (!is_literal(&value))
            as_node(translator, &value, NO_ELEMENT);
        PUSH(translator->job, use->arguments, (Argument){binding, value, false});
    }
}

static Argument *argument_for(const Use *use, PortNames names, int position)
{
    for (int i = 0; i < use->arguments.count; i++) {
        const char *name = use->arguments.items[i].binding->text;
        if (name ? port_is_called(names, name) : i == position)
            return &use->arguments.items[i];
    }
    return NULL;
}

static Shape without_ones(Job *job, Shape shape)
{
    Shape kept = SCALAR_SHAPE;
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] != 1)
            shape_append_axes(job, &kept, shape, axis, axis + 1);
    return kept;
}

/* Whether it is symbolic or open, so that an argument settles it. */
static bool is_free(Shape shape, int axis)
{
    return shape.dims[axis] < 0 || shape_open(&shape, axis);
}

/* The argument's shape, with axes of size 1 added or dropped to match the input's. Where that leaves a
 * choice, the earlier free axes get the ones, as a batch should. */
static Shape align_with_input(Job *job, Shape given, Shape input)
{
    bool matches = given.rank == input.rank;
    int fixed = 0;
    for (int axis = 0; axis < input.rank; axis++) {
        matches = matches && (is_free(input, axis) || input.dims[axis] == given.dims[axis]);
        fixed += !is_free(input, axis) && input.dims[axis] != 1;
    }
    if (matches)
        return given;
    Shape rest = without_ones(job, given);
    Shape aligned = {.rank = input.rank};
    for (int axis = input.rank - 1, left = rest.rank; axis >= 0; axis--) {
        bool is_fixed = !is_free(input, axis) && input.dims[axis] != 1;
        aligned.dims[axis] = 1;
        if (is_fixed ? left > 0 : is_free(input, axis) && left > fixed)
            shape_copy_axis(&aligned, axis, &rest, --left);
        fixed -= is_fixed;
    }
    return aligned;
}

static bool holds_reals(const Value *value)
{
    for (int i = 0; value->kind == VALUE_LIST && i < value->list.count; i++)
        if (holds_reals(&value->list.items[i]))
            return true;
    return value->kind == VALUE_NUMBER && value->number.kind == NUMBER_REAL;
}

/* Reals stay floats, to be rounded if the input has a scale. */
static Element literal_element(const Value *value, Element input)
{
    return holds_reals(value) && !is_float(input) ? F32 : input;
}

/* A number fills the input's shape, once that is known, and a list brings its own. */
static Node *node_of(const Use *use, Argument *argument, Type input)
{
    Value *value = &argument->value;
    if (value->kind == VALUE_TENSOR)
        return value->node;
    bool is_known = input.shape.rank >= 0;
    for (int axis = 0; axis < input.shape.rank; axis++)
        is_known = is_known && !is_free(input.shape, axis);
    Node *node = literal_node(use->translator, value, literal_element(value, input.element),
                              is_known ? input.shape : (Shape){.rank = -1});
    if (is_known || value->kind == VALUE_LIST)
        *value = (Value){VALUE_TENSOR, value->origin, .node = node};
    return node;
}

/* A constant may decide a shape, so the reader gets its values, as from --set. */
static const Tensor *describe_input(void *self, PortNames names, int position, Type *type)
{
    Use *use = self;
    Argument *argument = argument_for(use, names, position);
    if (!argument)
        return NULL;
    Node *node = node_of(use, argument, *type);
    if (type->shape.rank < 0)
        type->shape = node->type.shape;
    Shape given = align_with_input(use->translator->job, node->type.shape, type->shape);
    for (int axis = 0; axis < given.rank && argument->value.kind == VALUE_TENSOR; axis++)
        if (type->shape.dims[axis] < 0)
            shape_copy_axis(&type->shape, axis, &given, axis);
    if (!node->is_constant || node->type.quantization || !type_equal(node->type, *type))
        return NULL;
    argument->is_taken = true;
    return node_value(node);
}

/* Whether the model left a size open that an argument settles otherwise. */
static bool settle_sizes(Use *use, const Graph *model)
{
    for (int i = 0; i < model->inputs.count; i++) {
        Port port = model->inputs.items[i];
        const Argument *argument =
            argument_for(use, (PortNames){port.name, .alias = port.alias}, port.position);
        Shape shape = port.node->type.shape;
        if (!argument || argument->value.kind != VALUE_TENSOR)
            continue;
        Shape aligned = align_with_input(model->job, argument->value.node->type.shape, shape);
        for (int axis = 0; axis < shape.rank; axis++) {
            const Length *own = shape_open(&shape, axis);
            const Length *given = shape_length(model->job, aligned, axis);
            if (own && own != given && length_as_size(own))
                table_set(model->job, &use->caller.sizes, length_as_size(own)->name, (void *)given);
        }
    }
    return use->caller.sizes.count;
}

static Graph *read_model(Use *use)
{
    Translator *translator = use->translator;
    const char *path = imported_path(translator, use->definition);
    if (!path_exists(path))
        fail_again(translator); /* its declaration has said so */
    use->caller = (Caller){translator->source->path, translator->options, describe_input, .self = use};
    translator->span = use->call->span;
    Graph *model = import_called_model(translator->job, path, use->entry, &use->caller);
    return settle_sizes(use, model) ? import_called_model(translator->job, path, use->entry, &use->caller)
                                    : model;
}

/* Real values are rounded to the input's codes, and axes of size 1 come and go. */
static Node *fit_argument(const Use *use, const Argument *argument, Port port)
{
    Translator *translator = use->translator;
    Job *job = translator->job;
    Graph *graph = translator->place.graph;
    Type type = {port.node->type.element, port.node->type.shape, port.quantization};
    Value value = argument->value;
    Node *node = value.kind == VALUE_TENSOR
                     ? value.node
                     : literal_node(translator, &value, literal_element(&value, type.element), type.shape);
    bool is_real = is_float(node->type.element) || node->type.quantization;
    translator->span = argument->binding->span;
    if ((node->type.element != type.element && !(is_real && type.quantization)) ||
        !shape_equal(without_ones(job, node->type.shape), without_ones(job, type.shape)))
        refuse(job, "the input '%s' of '%s' is %s, but this is %s", port.name, use->definition->text,
               type_text(job, type), type_text(job, node->type));
    if (!shape_equal(node->type.shape, type.shape)) {
        const Quantization *quantization = node->type.quantization;
        node = quantization ? movable(translator, &value) : node;
        value.node = node = quantized_as(graph, build_reshape(graph, node, type.shape), quantization);
    }
    if (!type.quantization || !is_real)
        return node;
    if (is_float(node->type.element))
        return quantized_from_real(graph, build_cast(graph, node, F32), encoding_of(type));
    if (node->type.element == type.element && quantization_equal(node->type.quantization, type.quantization))
        return node;
    Invocation call = {translator, job,
                       graph,      table_get(&translator->operators, "quantize"),
                       use->call,  .first_new = graph->nodes.count};
    return exact_round(&call, exact_of(&call, &value), type, -INFINITY, INFINITY).node;
}

static Node **input_nodes(Use *use, const Graph *model)
{
    Translator *translator = use->translator;
    Node **nodes = NEW_ARRAY(translator->job, Node *, model->inputs.count);
    for (int i = 0; i < model->inputs.count; i++) {
        Port port = model->inputs.items[i];
        Argument *argument = argument_for(use, (PortNames){port.name, .alias = port.alias}, port.position);
        if (!argument)
            fail_at(translator, use->call, "the input '%s' of '%s' is missing; it is %s", port.name,
                    use->definition->text, type_text(translator->job, port.node->type));
        argument->is_taken = true;
        nodes[i] = fit_argument(use, argument, port);
    }
    for (int i = 0; i < use->arguments.count; i++)
        if (!use->arguments.items[i].is_taken)
            fail_at(translator, use->arguments.items[i].binding, "'%s' has no input left for this argument%s",
                    use->definition->text, port_list_text(translator->job, model->inputs));
    return nodes;
}

typedef struct Naming {
    const char *prefix;
    const Layer *own; /* the caller's layer, if it has named one */
    Table renamed;
} Naming;

static void rename_layers(Graph *graph, void *argument)
{
    Naming *naming = argument;
    Job *job = graph->job;
    for (int id = 0; id < graph->nodes.count; id++) {
        Node *node = graph->nodes.items[id];
        const char *key = format(job, "%p", (const void *)node->layer);
        if (!table_get(&naming->renamed, key)) {
            const char *name = node->layer->name;
            graph_set_layer(graph, format(job, "%s%s%s", naming->prefix, *name ? "." : "", name),
                            node->layer->op);
            table_set(job, &naming->renamed, key, (void *)graph->layer);
        }
        node->layer = naming->own ? naming->own : table_get(&naming->renamed, key);
    }
}

Value call_import(Translator *translator, const Syntax *definition, const Syntax *call)
{
    Job *job = translator->job;
    Graph *graph = translator->place.graph;
    Use use = {translator, definition, call, .entry = NULL};
    evaluate_arguments(&use);
    Graph *model = read_model(&use);
    if (model->states.count && graph->parent)
        fail_at(translator, call, "'%s' has state, so a loop or a branch cannot use it", definition->text);
    const Layer *outer = graph->layer;
    Naming naming = {made_up_name(translator, definition->text),
                     .own = translator->place.in_layer ? outer : NULL};
    if (!naming.own)
        enter_layer(translator, naming.prefix, "quantize");
    Node **inputs = input_nodes(&use, model);
    translator->span = call->span;
    graph_visit_nested(model, rename_layers, &naming);
    for (int i = 0; i < model->states.count; i++)
        model->states.items[i].name = format(job, "%s.%s", naming.prefix, model->states.items[i].name);
    Node **outputs = graph_inline(graph, model, inputs);
    Value results = {.kind = VALUE_RESULTS};
    for (int i = 0; i < model->outputs.count; i++)
        PUSH(job, results.list,
             tensor_value(quantized_as(graph, outputs[i], model->outputs.items[i].quantization)));
    graph->layer = outer;
    return results.list.count == 1 ? results.list.items[0] : results;
}
