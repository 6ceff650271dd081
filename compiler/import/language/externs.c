/* `extern`: a user's C function. */
#include "import/language/operators.h"

#include "import/kernels.h"

void check_extern(Translator *translator, const Syntax *definition, void *unused)
{
    (void)unused;
    const SyntaxList lists[] = {definition->items, definition->results};
    for (int side = 0; side < COUNT_OF(lists); side++) {
        for (int i = 0; i < lists[side].count; i++) {
            const Syntax *parameter = lists[side].items[i];
            if (!parameter->type)
                fail_at(translator, parameter, "'%s' needs a type, such as f32[1, 16]", parameter->text);
            if (side && parameter->value)
                fail_at(translator, parameter->value, "a result cannot have a default value");
        }
    }
    if (!definition->results.count)
        fail_at(translator, definition, "'%s' gives nothing, so it would never be called; declare a result",
                definition->text);
}

Value call_extern(Translator *translator, const Syntax *definition, const Syntax *call, Demand demand)
{
    Job *job = translator->job;
    Place outer = translator->place;
    const Layer *outer_layer = outer.graph->layer;
    ValueList arguments = enter_function(translator, definition, call);
    NodeList inputs = {0};
    for (int i = 0; i < arguments.count; i++)
        PUSH(job, inputs, as_node(translator, &arguments.items[i], NO_ELEMENT));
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
    Call attributes = {definition->text, definition->label, results.items, results.count};
    require_callable(job, &attributes);
    Value value = node_results(translator, build_call(outer.graph, inputs.items, inputs.count, attributes));
    for (int i = 0; i < results.count; i++)
        (value.kind == VALUE_TENSOR ? &value : &value.list.items[i])->node->type.quantization =
            results.items[i].quantization;
    outer.graph->layer = outer_layer;
    return value;
}
