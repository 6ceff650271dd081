/* The code of a target with several levels. Each level is printed as a model of its own would be, and they
 * all go into one file. So its functions, and all that the runtime defines for its vectors, get its name in
 * theirs. */
#include "backend/print/printer.h"

#include <ctype.h>
#include <string.h>

typedef struct Renaming {
    Job *job;
    const char *level;  /* "avx2" */
    Table runtime, own; /* the names that take it after their first word, and at their end */
} Renaming;

/* Moves on to the next name that is outside the comments, and returns its length; 0 at the end. */
static size_t next_name(const char **at)
{
    for (;;) {
        size_t length = word_length(*at);
        if (length || !**at)
            return length;
        *at = strncmp(*at, "/*", 2) ? *at + 1 : strstr(*at + 2, "*/") + 2;
    }
}

/* Of "tn_", "TENON_" and the like, without the underscore; else 0. */
static size_t runtime_prefix(const char *name)
{
    static const char *const prefixes[] = {"tn_", "TN_", "tenon_", "TENON_"};
    for (int i = 0; i < COUNT_OF(prefixes); i++)
        if (!strncmp(name, prefixes[i], strlen(prefixes[i])))
            return strlen(prefixes[i]) - 1;
    return 0;
}

static const char *renamed(const Renaming *renaming, const char *code)
{
    Text text = {.job = renaming->job};
    const char *copied = code;
    for (size_t length; (length = next_name(&code)); code += length) {
        bool is_runtimes = table_get_bytes(&renaming->runtime, code, length);
        if (!is_runtimes && !table_get_bytes(&renaming->own, code, length))
            continue;
        const char *end = code + (is_runtimes ? runtime_prefix(code) : length);
        text_append(&text, copied, (size_t)(end - copied));
        bool is_macro = is_runtimes && isupper((unsigned char)*code);
        text_print(&text, "_%s", is_macro ? upper_case(text.job, renaming->level) : renaming->level);
        copied = end;
    }
    text_print(&text, "%s", copied);
    return text_string(&text);
}

static bool has_vectors(OutputFile header)
{
    const char *text = (const char *)header.contents.data;
    return strstr(text, "TN_LANES") || strstr(text, "tn_ints") || strstr(text, "tn_floats");
}

static void note_runtime_names(Job *job, Table *names, const char *text, const Table *except)
{
    for (size_t length; (length = next_name(&text)); text += length)
        if (runtime_prefix(text) && !table_get_bytes(except, text, length))
            table_set_bytes(job, names, text, length, names);
}

/* The level gets a copy of each header with vectors in it. The others are included once, for all. Returns its
 * #include lines. */
static const char *copy_headers(Printer *printer, const Printer *level, Renaming *renaming)
{
    Job *job = printer->job;
    OutputFileList headers = {0};
    add_runtime_file(job, &headers, printer->options->target->header);
    for (int i = 0; i < level->headers.count; i++)
        add_runtime_file(job, &headers, level->headers.items[i]);
    Table shared = {0};
    for (OutputFile *header = headers.items; header < LIST_END(headers); header++) {
        if (has_vectors(*header))
            continue;
        include_runtime(printer, header->path);
        note_runtime_names(job, &shared, header->path, &(Table){0});
        note_runtime_names(job, &shared, (const char *)header->contents.data, &(Table){0});
    }
    for (OutputFile *header = headers.items; header < LIST_END(headers); header++) {
        note_runtime_names(job, &renaming->runtime, header->path, &shared);
        note_runtime_names(job, &renaming->runtime, (const char *)header->contents.data, &shared);
    }
    Text includes = {.job = job};
    for (OutputFile *header = headers.items; header < LIST_END(headers); header++) {
        if (!has_vectors(*header))
            continue;
        const char *path = renamed(renaming, header->path);
        add_text_file(job, &printer->level_headers, path,
                      renamed(renaming, (const char *)header->contents.data));
        for (int i = 0; i < level->headers.count; i++)
            if (!strcmp(level->headers.items[i], header->path))
                text_line(&includes, "#include \"%s\"", path);
    }
    return text_string(&includes);
}

/* NAME_reset, each entry's runs, and NAME_resume. */
static StringList list_signatures(Printer *printer)
{
    Job *job = printer->job;
    const char *name = printer->options->name;
    StringList signatures = {0};
    PUSH(job, signatures, format(job, "void %s_reset(%s_context *context)", name, name));
    for (int i = 0; i < printer->module->entries.count; i++) {
        printer->entry = printer->module->entries.items[i];
        PUSH(job, signatures, run_signature(printer));
        if (printer->options->threads > 1)
            PUSH(job, signatures, pool_run_signature(printer));
        if (printer->options->slice_work)
            PUSH(job, signatures, start_signature(printer));
    }
    for (int pool = 0; printer->options->slice_work && pool <= (printer->options->threads > 1); pool++)
        PUSH(job, signatures, resume_signature(printer, pool));
    return signatures;
}

static const char *function_name(Job *job, const char *signature)
{
    const char *name = strchr(signature, ' ') + 1;
    return copy_string(job, name, word_length(name));
}

static void write_level(Text *text, Printer *printer, Module *module, StringList signatures)
{
    Job *job = printer->job;
    const Target *target = module->options->target;
    Printer level = start_printer(module);
    const char *entry_points = write_entry_points(&level);
    const char *code = format(job, "%s%s", text_string(&level.file.functions), entry_points);

    Renaming renaming = {.job = job, .level = target->name};
    const char *includes = copy_headers(printer, &level, &renaming);
    const char *at = code;
    for (size_t length; (length = next_name(&at)); at += length) {
        if (!table_get_bytes(&level.file.taken_names, at, length) ||
            table_get_bytes(&renaming.own, at, length) ||
            table_get_bytes(&printer->file.taken_names, at, length))
            continue;
        table_set_bytes(job, &renaming.own, at, length, text);
        unique_name(job, &printer->file.taken_names, format(job, "%.*s_%s", (int)length, at, target->name));
    }
    static const char *const suffixes[] = {"frame", "lead", "proceed", "progress", "progress_fits"};
    for (int i = 0; i < module->entries.count; i++)
        for (int k = 0; k < COUNT_OF(suffixes); k++)
            table_set(job, &renaming.own, format(job, "%s_%s", module->entries.items[i]->prefix, suffixes[k]),
                      text);
    for (int i = 0; i < signatures.count; i++)
        table_set(job, &renaming.own, function_name(job, signatures.items[i]), text);

    text_line(text, "TN_BEGIN_LEVEL(\"%s\")\n%s", target->flags, includes);
    for (int i = 0; i < signatures.count; i++)
        print_wrapped(text, format(job, "static %s;", renamed(&renaming, signatures.items[i])));
    text_line(text, "\n%sTN_END_LEVEL()\n", renamed(&renaming, code));
}

/* The last word of each parameter. */
static const char *arguments_of(Job *job, const char *signature)
{
    Text text = {.job = job};
    for (size_t length; (length = next_name(&signature)); signature += length)
        if (signature[length] == ',' || signature[length] == ')')
            text_print(&text, "%.*s%s", (int)length, signature, signature[length] == ',' ? ", " : "");
    return text_string(&text);
}

static void write_dispatch(Text *text, const Module *module, const char *signature)
{
    Job *job = text->job;
    bool is_void = !strncmp(signature, "void", strlen("void"));
    print_wrapped(text, signature);
    text_line(text, "{\n    switch (tn_x86_level()) {");
    for (int i = 0; i < module->levels.count; i++) {
        const char *level = module->levels.items[i]->options->target->name;
        text_line(text, "    %s:",
                  i + 1 < module->levels.count ? format(job, "case TENON_X86_%s", upper_case(job, level))
                                               : "default");
        text->depth += 2;
        print_wrapped(text, format(job, "%s%s_%s(%s);", is_void ? "" : "return ",
                                   function_name(job, signature), level, arguments_of(job, signature)));
        if (is_void)
            text_line(text, "break;");
        text->depth -= 2;
    }
    text_line(text, "    }\n}\n");
}

const char *write_levels(Printer *printer)
{
    const Module *module = printer->module;
    StringList signatures = list_signatures(printer);
    Text text = {.job = printer->job};
    for (int i = 0; i < module->levels.count; i++)
        write_level(&text, printer, module->levels.items[i], signatures);
    text_line(&text, "int %s_x86_level(void)\n{\n    return tn_x86_level();\n}\n", printer->options->name);
    for (int i = 0; i < signatures.count; i++)
        write_dispatch(&text, module, signatures.items[i]);
    return text_string(&text);
}

const char *port_offset(const Printer *printer, const Buffer *port)
{
    const Module *module = printer->module;
    int entry = entry_number(printer);
    Text text = {.job = printer->job};
    for (int i = 0; i < module->levels.count; i++) {
        const Entry *own = module->levels.items[i]->entries.items[entry];
        int64_t offset = (port->storage == IN_INPUT ? own->inputs : own->outputs)[port->port]->offset;
        if (offset != port->offset)
            text_print(&text, "%s_x86_level() == %d ? %lld : ", printer->options->name, i + 1,
                       (long long)offset);
    }
    return format(text.job, text.length ? "(%s%lld)" : "%s%lld", text_string(&text), (long long)port->offset);
}
