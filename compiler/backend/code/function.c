#include "backend/code/function.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { LINE_WIDTH = 110, INDENT = 4 }; /* as in Tenon's own source */

CFunction *new_function(Job *job, CFile *file)
{
    CFunction *function = NEW(job, CFunction);
    *function = (CFunction){.job = job, .file = file, .depth = 1};
    return function;
}

Code *new_parameter(CFunction *function, const char *type, const char *stem, Code *argument)
{
    Code *code = NEW(function->job, Code);
    *code = (Code){.kind = CODE_VARIABLE, .variable = NEW(function->job, Variable)};
    *code->variable = (Variable){
        .type = type, .stem = stem, .argument = argument, .serial = function->file->variable_count++};
    return code;
}

Code *new_variable(CFunction *function, const char *type, const char *stem)
{
    Code *code = new_parameter(function, type, stem, NULL);
    code->variable->owner = function;
    return code;
}

static bool is_pointer(const char *type)
{
    return type[strlen(type) - 1] == '*';
}

static Code *declarator(Job *job, Code *variable)
{
    return CODE(job, is_pointer(variable->variable->type) ? "$0$1" : "$0 $1", variable->variable->type,
                variable);
}

void add_assignment(CFunction *function, Code *variable, Code *code)
{
    PUSH(function->job, function->statements, (Statement){code, variable->variable, function->depth});
}

static Code *add_declaration(CFunction *function, const char *qualifier, Code *variable, Code *value)
{
    add_assignment(function, variable,
                   CODE(function->job, "$0$1 = $2;", qualifier, declarator(function->job, variable), value));
    return variable;
}

Code *let(CFunction *function, const char *type, const char *stem, Code *value)
{
    return add_declaration(function, is_pointer(type) ? "" : "const ", new_variable(function, type, stem),
                           value);
}

Code *declare(CFunction *function, const char *type, const char *stem, Code *value)
{
    return add_declaration(function, "", new_variable(function, type, stem), value);
}

void add_statement(CFunction *function, Code *code)
{
    PUSH(function->job, function->statements, (Statement){.code = code, .depth = function->depth});
}

void open_block(CFunction *function, Code *head)
{
    LINE(function, "$0 {", head);
    function->depth++;
}

void close_block(CFunction *function)
{
    function->depth--;
    LINE(function, "}");
}

/* The last space that fits among those in the fewest brackets, or failing that the first one past the width.
 */
static size_t find_break(const char *line, size_t width, bool is_comment)
{
    size_t best = 0;
    int least = INT_MAX;
    int brackets = 0;
    for (size_t at = 1; line[at] && (at <= width || !best); at++) {
        brackets += !is_comment * ((strchr("([{", line[at]) != NULL) - (strchr(")]}", line[at]) != NULL));
        bool may_break = line[at] == ' ' && line[at + 1] != '{' && strcmp(line + at, " */") != 0 &&
                         (is_comment || strchr(",;=+-*<>?:&|", line[at - 1]));
        if (may_break && (brackets <= least || best < width / 2)) {
            least = brackets;
            best = at;
        }
    }
    return best;
}

void print_wrapped(Text *text, const char *line)
{
    bool is_comment = !strncmp(line, "/*", 2);
    const char *prefix = "";
    for (;;) {
        int room = LINE_WIDTH - INDENT * text->depth - (int)strlen(prefix);
        size_t width = room > LINE_WIDTH / 2 ? (size_t)room : LINE_WIDTH / 2;
        size_t length = strnlen(line, width + 1) > width ? find_break(line, width, is_comment) : 0;
        if (!length)
            break;
        text_line(text, "%s%.*s", prefix, (int)length, line);
        line += length + 1;
        prefix = is_comment ? " * " : "    ";
    }
    text_line(text, "%s%s", prefix, line);
}

typedef struct Survey {
    CFunction *function;
    CodeList variables;
} Survey;

static void note_use(Code *variable, void *argument)
{
    Survey *survey = argument;
    if (variable->variable->used_by != survey->function)
        PUSH(survey->function->job, survey->variables, variable);
    variable->variable->used_by = survey->function;
}

static int earlier_first(const void *first, const void *second)
{
    return (*(Code *const *)first)->variable->serial - (*(Code *const *)second)->variable->serial;
}

static bool is_needed(const CFunction *function, Statement statement)
{
    return !statement.declared || statement.declared->used_by == function;
}

static void name_variables(CFunction *function)
{
    typedef struct Stem {
        int count, named;
    } Stem;
    Job *job = function->job;
    Survey survey = {.function = function};
    for (int i = function->statements.count - 1; i >= 0; i--)
        if (is_needed(function, function->statements.items[i]))
            code_visit_variables(function->statements.items[i].code, note_use, &survey);
    if (function->kept_parameter && function->kept_parameter->variable->used_by != function) {
        Statement last = function->statements.items[--function->statements.count];
        LINE(function, "(void)$0;", function->kept_parameter);
        PUSH(job, function->statements, last);
        note_use(function->kept_parameter, &survey);
    }
    CodeList variables = survey.variables;
    if (variables.count)
        qsort((void *)variables.items, (size_t)variables.count, sizeof(Code *), earlier_first);
    Table stems = {0};
    for (int i = 0; i < variables.count; i++) {
        const char *stem = variables.items[i]->variable->stem;
        if (!table_get(&stems, stem))
            table_set(job, &stems, stem, NEW(job, Stem));
        ((Stem *)table_get(&stems, stem))->count++;
    }
    for (int i = 0; i < variables.count; i++) {
        Variable *variable = variables.items[i]->variable;
        Stem *stem = table_get(&stems, variable->stem);
        variable->name =
            stem->count > 1 ? format(job, "%s%d", variable->stem, stem->named++) : variable->stem;
        if (variable->owner != function)
            PUSH(job, function->parameters, variables.items[i]);
    }
}

const char *function_body(CFunction *function)
{
    name_variables(function);
    Text body = {.job = function->job};
    Text line = {.job = function->job};
    for (int i = 0; i < function->statements.count; i++) {
        Statement statement = function->statements.items[i];
        if (!is_needed(function, statement))
            continue;
        line.length = 0;
        code_print(&line, statement.code);
        body.depth = text_string(&line)[0] == '#' ? 0 : statement.depth;
        print_wrapped(&body, text_string(&line));
    }
    return text_string(&body);
}

const char *unique_name(Job *job, Table *taken, const char *name)
{
    int *count = table_get(taken, name);
    while (count && table_get(taken, format(job, "%s_%d", name, *count + 2)))
        ++*count;
    name = count ? format(job, "%s_%d", name, *count + 2) : name;
    table_set(job, taken, name, NEW(job, int));
    return name;
}

void define_function(CFunction *function, const char *head, const char *name, const char *comment)
{
    Job *job = function->job;
    CFile *file = function->file;
    const char *body = function_body(function);
    CodeList declarators = {0};
    for (int i = 0; i < function->parameters.count; i++)
        PUSH(job, declarators, declarator(job, function->parameters.items[i]));
    const char *parameters = declarators.count ? code_string(job, code_list(job, declarators)) : "void";
    const char *key = format(job, "%s(%s)%s", head, parameters, body);
    function->name = table_get(&file->names_by_text, key);
    if (function->name)
        return;
    function->name = unique_name(job, &file->taken_names, name);
    table_set(job, &file->names_by_text, key, (void *)function->name);
    if (comment)
        print_wrapped(&file->functions, format(job, "/* %s */", comment));
    print_wrapped(&file->functions, format(job, "%s %s(%s)", head, function->name, parameters));
    text_print(&file->functions, "{\n%s}\n\n", body);
}

Code *call_function(const CFunction *callee)
{
    return CODE(callee->job, "$0($1)", callee->name, code_list(callee->job, callee->parameters));
}
