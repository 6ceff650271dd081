#include "host/glue.h"

#include "host/counter.h"
#include "support/numbers.h"
#include "support/text.h"

#include <inttypes.h>

/* The parts of the header that list something of each entry, or of each port. */
typedef struct Glue {
    Text text;
    const EmitOptions *options;
    Text entries, sizes, rooms, skews, calls;
    int port_count;
} Glue;

static void define_path(Text *text, const char *macro, const char *path)
{
    text_print(text, "#define %s \"", macro);
    for (; *path; path++)
        text_print(text, "\\%03o", (unsigned char)*path);
    text_print(text, "\"\n");
}

/* Gives the argument for it. */
static const char *add_port(Glue *glue, const EmittedEntry *entry, const char *role, int index, Type type)
{
    int number = glue->port_count++;
    if (glue->options->overlay_io) {
        text_print(&glue->rooms, ", (void *)%s_%s_%d(&context)", entry->prefix, role, index);
        text_print(&glue->skews, "0, ");
        return "";
    }
    text_line(&glue->text, "static _Alignas(64) char room_%d[%" PRId64 "];", number,
              max64(type_bytes(type), 1));
    text_print(&glue->rooms, ", room_%d", number);
    text_print(&glue->skews, "%d, ", element_size(type.element));
    return format(glue->text.job, ", buffers[%d]", number);
}

static void add_entry(Glue *glue, const EmittedEntry *entry, int index, bool is_last)
{
    Job *job = glue->text.job;
    const Graph *graph = entry->graph;
    int size_count = entry->interface->members.count;
    text_print(&glue->entries, "{%d, %d, %d, %d}, ", glue->port_count, graph->inputs.count,
               graph->outputs.count, size_count);
    Text arguments = {.job = job};
    if (size_count) {
        text_print(&glue->sizes, " %s_sizes of_%d;", entry->prefix, index);
        text_print(&arguments, ", &sizes.of_%d", index);
    }
    for (int i = 0; i < graph->inputs.count; i++)
        text_print(&arguments, "%s", add_port(glue, entry, "input", i, graph->inputs.items[i].node->type));
    for (int i = 0; i < graph->outputs.count; i++)
        text_print(&arguments, "%s", add_port(glue, entry, "output", i, graph->outputs.items[i].node->type));
    text_line(&glue->calls, "    %s%s%s%s_%s(&context%s);", index ? "else " : "",
              is_last ? "" : format(job, "if (entry == %d) ", index),
              entry->interface->can_fail ? "has_run = " : "", entry->prefix,
              glue->options->slice_work ? "start" : "run", text_string(&arguments));
}

static void describe_entries(Glue *glue, const Emitted *code)
{
    Text *text = &glue->text;
    int most_sizes = 1;
    for (int i = 0; i < code->entries.count; i++) {
        add_entry(glue, &code->entries.items[i], i, i + 1 == code->entries.count);
        most_sizes = (int)max64(most_sizes, code->entries.items[i].interface->members.count);
    }
    text_line(text, "static const struct { int first_port, inputs, outputs, sizes; } entries[] = {%s};",
              text_string(&glue->entries));
    text_line(text, "static union { int32_t values[%d];%s } sizes;", most_sizes, text_string(&glue->sizes));
    text_line(text, "static void *room_at(int port) { return (void *[]){0%s}[port + 1]; }",
              text_string(&glue->rooms));
    text_line(text, "static int skew_at(int port) { return (int[]){%s0}[port]; }", text_string(&glue->skews));
    text_line(text, "#define PORT_COUNT %d\nstatic void *buffers[PORT_COUNT + 1];", glue->port_count);
    text_line(text, "static int entry, has_run;\nstatic void start_run(void)\n{\n%s}",
              text_string(&glue->calls));
}

/* Only a lone entry is timed. */
static void list_kept_sizes(Text *text, const EmittedEntry *entry)
{
    int count = entry->interface->sizes.kept.count;
    text_print(text, "#define KEPT_COUNT %d\nstatic const size_t kept_offsets[] = {", count);
    for (int i = 0; i < count; i++)
        text_print(text, "%" PRId64 ", ", entry->kept_offsets[i]);
    text_line(text, "0};");
}

Bytes write_glue(Job *job, const char *folder, const EmitOptions *options, const Emitted *code)
{
    const char *name = options->name;
    Text empty = {.job = job};
    Glue glue = {empty, options, empty, empty, empty, empty, empty, 0};
    Text *text = &glue.text;
    text_line(text, "#include \"../code/%s.h\"\n#include <stddef.h>", name);
    define_path(text, "REQUEST_PATH", path_join(job, folder, "request"));
    define_path(text, "ANSWER_PATH", path_join(job, folder, "answer"));
    define_path(text, "COUNTER_PATH", path_join(job, folder, COUNTER_FILE));
    text_line(text, "#define AFTER_LAYER %s_after_layer", name);
    text_line(text, "#define LAYER_COUNT %d", options->layer_hook ? code->layers.count : 0);
    text_line(text, "static %s_context context;", name);
    if (options->stowage == STOW_APART) {
        define_path(text, "WEIGHTS_PATH", path_join(job, folder, format(job, "code/%s.weights", name)));
        text_line(text, "#define WEIGHTS(fact) %s_WEIGHTS_##fact\n#define LOAD_WEIGHTS %s_load",
                  upper_case(job, name), name);
    }
    text_line(text, "static void reset_model(void) { %s_reset(&context); }", name);
    text_line(text, "#define IS_SLICED %d\n#define FINISHES_RUN() %s", options->slice_work != 0,
              options->slice_work ? format(job, "%s_resume(&context)", name) : "1");
    list_kept_sizes(text, &code->entries.items[0]);
    describe_entries(&glue, code);
    return text_bytes(text);
}
