/* Names, errors and limits. */
#include "import/language/translator.h"

#include "support/spelling.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_NOTES = 4 };

void fail_at(Translator *translator, const Syntax *syntax, const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    const char *message = format_list(translator->job, pattern, arguments);
    va_end(arguments);
    if (syntax)
        translator->span = syntax->span;
    refuse(translator->job, "%s", message);
}

void fail_again(Translator *translator)
{
    translator->is_follow_up = true;
    refuse(translator->job, "this follows from an earlier error");
}

void spend_steps(Translator *translator, int64_t steps)
{
    translator->steps_left -= steps;
    if (translator->steps_left < 0)
        refuse(translator->job, "the file expands past the limit of %" PRId64 " steps", MAX_EXPANSION_STEPS);
}

typedef struct Part {
    Translator *translator;
    void (*action)(Translator *, const Syntax *, void *);
    const Syntax *syntax;
    void *argument;
} Part;

static void run_part(void *argument)
{
    const Part *part = argument;
    part->action(part->translator, part->syntax, part->argument);
}

static void report(Translator *translator, const char *message)
{
    source_error(translator->source, translator->span, message);
    int shown = 0;
    for (const Expansion *use = translator->place.expansion; use; use = use->outer)
        if (++shown < MOST_NOTES || !use->outer)
            source_note(translator->source, use->call->span,
                        format(translator->job, "in this use of '%s'", use->definition->text));
}

/* Reports a refusal and carries on, so that one run shows several errors. */
bool try_part(Translator *translator, void (*action)(Translator *, const Syntax *, void *),
              const Syntax *syntax, void *argument)
{
    if (translator->source->error_count > MAX_ERRORS || translator->steps_left < 0)
        return false;
    Place place = translator->place;
    translator->span = syntax->span;
    const char *message = attempt(translator->job, run_part, &(Part){translator, action, syntax, argument});
    if (message && !translator->is_follow_up)
        report(translator, message);
    translator->is_follow_up = false;
    translator->place = place;
    return !message;
}

Scope *scope_new(Translator *translator, Scope *parent, bool is_body)
{
    spend_steps(translator, 4);
    Scope *scope = NEW(translator->job, Scope);
    *scope = (Scope){.parent = parent, .is_body = is_body};
    return scope;
}

Variable *find_variable(const Scope *scope, const char *name)
{
    Variable *variable = NULL;
    for (; scope && !variable; scope = scope->parent)
        variable = table_get(&scope->by_name, name);
    return variable;
}

Variable *define_variable(Translator *translator, const Syntax *name, Role role, Value value)
{
    Scope *scope = translator->place.scope;
    spend_steps(translator, 4 + (int64_t)strlen(name->text) / 16);
    if (table_get(&scope->by_name, name->text))
        fail_at(translator, name, "'%s' is defined already; choose another name", name->text);
    Variable *variable = NEW(translator->job, Variable);
    *variable = (Variable){.name = name->text, .role = role, .value = value};
    table_set(translator->job, &scope->by_name, name->text, variable);
    PUSH(translator->job, scope->variables, variable);
    return variable;
}

void fail_undefined(Translator *translator, const Syntax *syntax, const char *name)
{
    if (table_get(&translator->functions, name) || table_get(&translator->operators, name))
        fail_at(translator, syntax, "'%s' is not defined as a value; to call it, write %s(...)", name, name);
    Suggestion suggestion = {.typed = name};
    for (const Scope *scope = translator->place.scope; scope; scope = scope->parent)
        for (int i = 0; i < scope->variables.count; i++)
            suggestion_consider(&suggestion, scope->variables.items[i]->name);
    suggestion_consider(&suggestion, "true");
    suggestion_consider(&suggestion, "false");
    fail_at(translator, syntax, "'%s' is not defined%s", name, suggestion_text(translator->job, &suggestion));
}

/* "block.conv", then "block.conv_2". */
const char *made_up_name(Translator *translator, const char *stem)
{
    Job *job = translator->job;
    const char *first = format(job, "%s%s", translator->place.prefix, stem);
    const char *name = first;
    spend_steps(translator, 1 + (int64_t)strlen(first) / 16);
    for (int *repeats = table_get(&translator->made_up_names, first);
         table_get(&translator->made_up_names, name);)
        name = format(job, "%s_%d", first, ++*repeats + 1);
    table_set(job, &translator->made_up_names, name, NEW(job, int));
    return name;
}
