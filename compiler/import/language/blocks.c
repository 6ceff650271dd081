/* Blocks: `def`, expanded at each use. */
#include "import/language/translator.h"

#include "support/spelling.h"

#include <string.h>

static int parameter_index(Translator *translator, const Syntax *definition, const Syntax *binding)
{
    SyntaxList parameters = definition->items;
    spend_steps(translator, parameters.count / 16);
    for (int i = 0; i < parameters.count; i++)
        if (!strcmp(parameters.items[i]->text, binding->text))
            return i;
    Suggestion suggestion = {.typed = binding->text};
    for (int i = 0; i < parameters.count; i++)
        suggestion_consider(&suggestion, parameters.items[i]->text);
    fail_at(translator, binding, "'%s' has no parameter '%s'%s", definition->text, binding->text,
            suggestion_text(translator->job, &suggestion));
}

/* One per parameter; one that was left out has no origin. */
static Value *evaluate_arguments(Translator *translator, const Syntax *definition, const Syntax *call)
{
    SyntaxList parameters = definition->items;
    spend_steps(translator, parameters.count);
    Value *values = NEW_ARRAY(translator->job, Value, parameters.count);
    for (int i = 0; i < call->items.count; i++) {
        const Syntax *binding = call->items.items[i];
        if (!binding->text && i && call->items.items[i - 1]->text)
            fail_at(translator, binding, "this argument follows a named one, so it needs a name too");
        if (!binding->text && i >= parameters.count)
            fail_at(translator, binding, "this argument is one too many: '%s' takes %d", definition->text,
                    parameters.count);
        int index = binding->text ? parameter_index(translator, definition, binding) : i;
        if (values[index].origin)
            fail_at(translator, binding, "the argument '%s' is given twice", binding->text);
        values[index] = evaluate(translator, binding->value, (Demand){0});
    }
    for (int i = 0; i < parameters.count; i++)
        if (!values[i].origin && !parameters.items[i]->value)
            fail_at(translator, call, "the argument '%s' of '%s' is missing", parameters.items[i]->text,
                    definition->text);
    return values;
}

static void push_expansion(Translator *translator, const Syntax *definition, const Syntax *call)
{
    const Expansion *outer = translator->place.expansion;
    for (const Expansion *use = outer; use; use = use->outer)
        if (use->definition == definition)
            fail_at(translator, call, "'%s' uses itself, so it would expand without end", definition->text);
    if (outer && outer->depth == MAX_NESTING)
        fail_at(translator, call, "blocks nest past the limit of %d", MAX_NESTING);
    Expansion *expansion = NEW(translator->job, Expansion);
    *expansion = (Expansion){outer, definition, call, outer ? outer->depth + 1 : 1};
    translator->place.expansion = expansion;
    translator->place.scope = scope_new(translator, &translator->globals, false);
}

ValueList enter_function(Translator *translator, const Syntax *definition, const Syntax *call)
{
    SyntaxList parameters = definition->items;
    Value *values = evaluate_arguments(translator, definition, call);
    push_expansion(translator, definition, call);
    for (int i = 0; i < parameters.count; i++) {
        const Syntax *parameter = parameters.items[i];
        const Pattern *pattern =
            parameter->type ? evaluate_type(translator, parameter->type, true).type : NULL;
        if (!values[i].origin)
            values[i] = evaluate(translator, parameter->value, (Demand){0});
        values[i] = conform(translator, parameter, pattern, values[i], translator->place.graph->nodes.count);
        if (pattern)
            bind_dimensions(translator, pattern, values[i].node->type.shape);
        define_variable(translator, parameter, ROLE_VARIABLE, values[i]);
    }
    return (ValueList){values, parameters.count, parameters.count};
}

Value expand_block(Translator *translator, const Syntax *definition, const Syntax *call, Demand demand)
{
    SyntaxList body = definition->body;
    if (!body.count || body.items[body.count - 1]->kind != SYNTAX_RETURN)
        fail_at(translator, definition, "the block '%s' gives nothing; end it with 'return'",
                definition->text);
    Place outer = translator->place;
    enter_function(translator, definition, call);
    translator->place.prefix = format(translator->job, "%s.", made_up_name(translator, definition->text));
    Value result = run_statements(translator, body, (Demand){.type = demand.type});
    if (result.kind == VALUE_WORD)
        fail_undefined(translator, result.origin, result.text);
    translator->place = outer;
    return result;
}
