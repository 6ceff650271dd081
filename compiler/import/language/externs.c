/* `extern`: a user's C function. */
#include "import/language/operators.h"

#include "import/kernels.h"

#include <string.h>

/* Its last parameter may be the bare word, which no caller gives. */
static bool takes_facts(const Syntax *definition)
{
    const Syntax *last =
        definition->items.count ? definition->items.items[definition->items.count - 1] : NULL;
    return last && !last->type && !last->value && !strcmp(last->text, "facts");
}

/* The index of the parameter that a result starts as, or -1. */
static int updated_parameter(const Syntax *definition, const Syntax *result)
{
    for (int i = 0; result->value && i < definition->items.count - takes_facts(definition); i++)
        if (result->value->kind == SYNTAX_NAME &&
            !strcmp(result->value->text, definition->items.items[i]->text))
            return i;
    return -1;
}

static void check_updates(Translator *translator, const Syntax *definition)
{
    for (int i = 0; i < definition->results.count; i++) {
        const Syntax *result = definition->results.items[i];
        if (result->value && updated_parameter(definition, result) < 0)
            fail_at(translator, result->value, "a result can start only as one of the parameters");
        if (i && !result->value && definition->results.items[i - 1]->value)
            fail_at(translator, result, "results that start as parameters must come last");
    }
}

void check_extern(Translator *translator, const Syntax *definition, void *unused)
{
    (void)unused;
    const SyntaxList lists[] = {definition->items, definition->results};
    for (int side = 0; side < COUNT_OF(lists); side++) {
        for (int i = 0; i < lists[side].count - (!side && takes_facts(definition)); i++) {
            const Syntax *parameter = lists[side].items[i];
            if (!parameter->type)
                fail_at(translator, parameter, "'%s' needs a type, such as f32[1, 16]%s", parameter->text,
                        strcmp(parameter->text, "facts") ? "" : ", unless it is the last parameter");
        }
    }
    check_updates(translator, definition);
    if (!definition->results.count)
        fail_at(translator, definition, "'%s' gives nothing, so it would never be called; declare a result",
                definition->text);
}

/* The function's inputs, its facts, and then what its results start as. */
static NodeList list_operands(Translator *translator, const Syntax *definition, ValueList arguments,
                              Call *call)
{
    Job *job = translator->job;
    NodeList operands = {0};
    NodeList updated = {0};
    bool *is_updated = NEW_ARRAY(job, bool, arguments.count);
    for (int i = 0; i < definition->results.count; i++) {
        int index = updated_parameter(definition, definition->results.items[i]);
        if (index < 0)
            continue;
        is_updated[index] = true;
        PUSH(job, updated, as_node(translator, &arguments.items[index], NO_ELEMENT));
    }
    for (int i = 0; i < arguments.count; i++)
        if (!is_updated[i])
            PUSH(job, operands, as_node(translator, &arguments.items[i], NO_ELEMENT));
    if (takes_facts(definition)) {
        Node *facts = build_facts(translator->place.graph, operands, call->results, call->result_count);
        PUSH(job, operands, facts);
    }
    for (int i = 0; i < updated.count; i++)
        PUSH(job, operands, updated.items[i]);
    call->updated_count = updated.count;
    return operands;
}

Value call_extern(Translator *translator, const Syntax *definition, const Syntax *call, Demand demand)
{
    Job *job = translator->job;
    Place outer = translator->place;
    const Layer *outer_layer = outer.graph->layer;
    Syntax *given = NEW(job, Syntax);
    *given = *definition;
    given->items.count -= takes_facts(definition);
    ValueList arguments = enter_function(translator, takes_facts(definition) ? given : definition, call);
    LIST(Type) results = {0};
    for (int i = 0; i < definition->results.count; i++) {
        const Syntax *result = definition->results.items[i];
        const Pattern *pattern = evaluate_annotation(translator, result);
        if (!pattern)
            fail_again(translator);
        if (pattern->shape.rank < 0)
            fail_at(translator, result->type, "a result needs a shape; a scalar's is []");
        PUSH(job, results, pattern_type(translator, pattern, pattern->shape));
    }
    translator->place = outer;
    translator->span = call->span;
    if (!outer.in_layer)
        enter_layer(translator, made_up_name(translator, demand.name ? demand.name : definition->text),
                    definition->text);
    Call attributes = {definition->text, definition->label, results.items, .result_count = results.count};
    require_callable(job, &attributes);
    NodeList inputs = list_operands(translator, definition, arguments, &attributes);
    Value value = node_results(translator, build_call(outer.graph, inputs.items, inputs.count, attributes));
    for (int i = 0; i < results.count; i++)
        (value.kind == VALUE_TENSOR ? &value : &value.list.items[i])->node->type.quantization =
            results.items[i].quantization;
    outer.graph->layer = outer_layer;
    return value;
}
