/* Finding what a call names, and the layer that its nodes belong to. */
#include "import/language/operators.h"

#include "support/spelling.h"

#include <string.h>

static const Operator *const tables[] = {
    primitive_operators,  control_operators,   constant_operators,  elementwise_operators,
    activation_operators, dot_operators,       reduction_operators, normalization_operators,
    sequence_operators,   attention_operators, shape_operators,     plain_operators,
    setting_operators,    size_operators,      audio_operators,
};

void list_operators(Translator *translator)
{
    Job *job = translator->job;
    for (int i = 0; i < COUNT_OF(tables); i++)
        for (const Operator *row = tables[i]; row->name; row++)
            table_set(job, &translator->operators, row->name, (void *)row);
    for (Function function = 0; function < FUNCTION_COUNT; function++) {
        Operator *row = NEW(job, Operator);
        *row = map_primitive(job, function);
        table_set(job, &translator->operators, row->name, row);
    }
}

static _Noreturn void fail_unknown(Translator *translator, const Syntax *call)
{
    static const char *const elsewhere[][2] = {{"conv1d", "conv"},
                                               {"conv2d", "conv"},
                                               {"conv3d", "conv"},
                                               {"dense", "linear"},
                                               {"fully_connected", "linear"},
                                               {"avg_pool", "average_pool"},
                                               {"cat", "concat"},
                                               {"permute", "transpose"},
                                               {"swish", "silu"},
                                               {"clip", "clamp"},
                                               {"where", "select"},
                                               {"int8", "i8"},
                                               {"float", "f32"}};
    Job *job = translator->job;
    if (find_variable(translator->place.scope, call->text))
        fail_at(translator, call, "'%s' is a value, so it cannot be called", call->text);
    Suggestion suggestion = {.typed = call->text};
    for (int i = 0; i < translator->function_list.count; i++)
        suggestion_consider(&suggestion, translator->function_list.items[i]->text);
    for (int i = 0; i < COUNT_OF(tables); i++)
        for (const Operator *row = tables[i]; row->name; row++)
            if ((row->name[0] == '@') == (call->text[0] == '@'))
                suggestion_consider(&suggestion, row->name);
    for (Function function = 0; function < FUNCTION_COUNT && call->text[0] == '@'; function++)
        suggestion_consider(&suggestion, map_primitive(job, function).name);
    for (int i = 0; i < COUNT_OF(elsewhere); i++)
        if (!strcmp(call->text, elsewhere[i][0]))
            suggestion.best = elsewhere[i][1];
    const char *counterpart = call->text[0] == '@' ? call->text + 1 : format(job, "@%s", call->text);
    if (table_get(&translator->operators, counterpart))
        suggestion.best = counterpart;
    fail_at(translator, call, "there is no %s '%s'%s",
            call->text[0] == '@' ? "primitive" : "operator or block", call->text,
            suggestion_text(job, &suggestion));
}

/* Layers with the same name and operation are one. */
void enter_layer(Translator *translator, const char *name, const char *op)
{
    Graph *graph = translator->place.graph;
    const char *key = format(translator->job, "%zu %s%s", strlen(name), name, op);
    spend_steps(translator, 1 + (int64_t)strlen(key) / 16);
    graph->layer = table_get(&translator->layers, key);
    if (!graph->layer) {
        graph_set_layer(graph, name, op);
        table_set(translator->job, &translator->layers, key, (void *)graph->layer);
    }
}

static bool is_listed(const Operator *called, const Operator *table)
{
    while (table->name && table != called)
        table++;
    return table->name;
}

static bool makes_layer(const Operator *called)
{
    return called->name[0] != '@' && !is_listed(called, constant_operators) &&
           !is_listed(called, plain_operators) && !is_listed(called, setting_operators);
}

/* Weights stay in their file's layout through any function of their elements. */
static Layout kept_layout(const Invocation *call, const Node *result)
{
    bool is_elementwise =
        is_listed(call->called, elementwise_operators) || is_listed(call->called, activation_operators);
    for (int i = 0; i < MAX_PARAMETERS && is_elementwise && result->is_constant; i++) {
        const Value *operand = call->arguments[i];
        if (operand && operand->kind == VALUE_TENSOR && operand->layout &&
            operand->node->type.shape.rank == result->type.shape.rank)
            return operand->layout;
    }
    return LAYOUT_TENON;
}

/* Outside the user's own layers, each operator is a layer, named after the variable that it is assigned to.
 */
Value invoke(Invocation *call, Demand demand)
{
    Translator *translator = call->translator;
    const Layer *outer = call->graph->layer;
    const char *name = call->called->name;
    translator->span = call->syntax->span;
    Value result;
    if (compute_plainly(call, &result))
        return result;
    if (!translator->place.in_layer && makes_layer(call->called))
        enter_layer(translator, made_up_name(translator, demand.name ? demand.name : name), name);
    call->first_new = call->graph->nodes.count;
    result = call->called->apply(call);
    if (result.kind == VALUE_TENSOR && !result.layout)
        result.layout = kept_layout(call, result.node);
    call->graph->layer = outer;
    const Value *to = argument(call, "to");
    if (to && result.kind == VALUE_TENSOR) {
        const Pattern *pattern = as_pattern(translator, to);
        if (!pattern_matches(pattern, result.node->type))
            fail_at(translator, to->origin, "%s gives %s here, not %s", name,
                    type_text(call->job, result.node->type), pattern_text(translator, pattern));
        Syntax binding = {.span = to->origin->span, .text = "to"};
        result = conform(translator, &binding, pattern, result, call->first_new);
    }
    return result;
}

Value apply_operator(Translator *translator, const char *name, const Syntax *syntax, ValueList operands,
                     Demand demand)
{
    Invocation call =
        invocation_from_values(translator, table_get(&translator->operators, name), syntax, operands, demand);
    return invoke(&call, demand);
}

/* The file's own names come first, so that a new operator never changes what an old file means. */
Value evaluate_call(Translator *translator, const Syntax *syntax, Demand demand)
{
    const Syntax *definition = table_get(&translator->functions, syntax->text);
    if (definition && definition->kind == SYNTAX_IMPORT)
        return call_import(translator, definition, syntax);
    if (definition)
        return (definition->kind == SYNTAX_DEF ? expand_block : call_extern)(translator, definition, syntax,
                                                                             demand);
    if (element_named(syntax->text))
        return apply_element_type(translator, syntax, demand);
    const Operator *called = table_get(&translator->operators, syntax->text);
    if (!called)
        fail_unknown(translator, syntax);
    bool takes_bodies = !strcmp(called->name, "@loop") || !strcmp(called->name, "@branch");
    if (syntax->results.count && !takes_bodies)
        fail_at(translator, syntax->results.items[0], "only @loop and @branch take bodies");
    Invocation call = invocation_from_syntax(translator, called, syntax, demand);
    return invoke(&call, demand);
}
