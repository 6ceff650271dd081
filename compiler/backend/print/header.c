/* NAME.h: all that a user's program sees. */
#include "backend/print/conversions.h"
#include "backend/print/printer.h"
#include "ir/pulse.h"

#include <inttypes.h>

static const char *signature(const Printer *printer, const char *start)
{
    const Graph *graph = printer->entry->graph;
    Text text = {.job = printer->job};
    const char *prefix = printer->entry->prefix;
    text_print(&text, "%s %s_%s%s_context *context", printer->entry->interface.can_fail ? "bool" : "void",
               prefix, start, printer->options->name);
    if (printer->entry->interface.members.count)
        text_print(&text, ", %s_sizes *sizes", prefix);
    for (int i = 0; i < graph->inputs.count && !printer->options->overlay_io; i++)
        text_print(&text, ", const %s *input_%d", stored_type(graph->inputs.items[i].node->type.element), i);
    for (int i = 0; i < graph->outputs.count && !printer->options->overlay_io; i++)
        text_print(&text, ", %s *output_%d", stored_type(graph->outputs.items[i].node->type.element), i);
    text_print(&text, ")");
    return text_string(&text);
}

const char *run_signature(const Printer *printer)
{
    return signature(printer, "run(");
}

const char *pool_run_signature(const Printer *printer)
{
    return signature(printer, "run_on(const tenon_pool *pool, ");
}

static void define_pulse(Text *text, const char *macro, const Pulse *pulse, int port)
{
    for (int i = 0; pulse && i < pulse->inputs.count; i++) {
        PulsedInput input = pulse->inputs.items[i];
        if (input.port != port)
            continue;
        text_line(text, "/* A run takes the newest frames of a window that slides along this axis. */");
        text_line(text, "#define %s_PULSE_AXIS %d", macro, input.axis);
        text_line(text, "#define %s_PULSE_FRAMES %" PRId64, macro, input.frames);
        text_line(text, "#define %s_WINDOW_FRAMES %" PRId64, macro, input.window);
    }
}

const char *start_signature(const Printer *printer)
{
    return signature(printer, "start(");
}

const char *resume_signature(const Printer *printer, bool takes_pool)
{
    const char *name = printer->options->name;
    return format(printer->job, "bool %s_resume%s%s_context *context)", name,
                  takes_pool ? "_on(const tenon_pool *pool, " : "(", name);
}

static void declare_resume(Text *text, const Printer *printer)
{
    if (!printer->options->slice_work)
        return;
    text_line(text,
              "/* Does about %" PRId64
              " multiply-adds of the run that was started, and is true once that is over. */",
              printer->options->slice_work);
    text_line(text, "%s;", resume_signature(printer, false));
    if (printer->options->threads > 1)
        text_line(text, "%s;", resume_signature(printer, true));
    text_line(text, "%s", "");
}

static void write_port(Text *text, const Printer *printer, Port port, const Buffer *buffer)
{
    Job *job = text->job;
    Type type = port.node->type;
    PortNames names = {.model = printer->entry->prefix, .is_input = buffer->storage == IN_INPUT};
    names.port = format(job, "%s_%d", names.is_input ? "input" : "output", buffer->port);
    names.macro = upper_case(job, format(job, "%s_%s", names.model, names.port));
    text_line(text, "%s", "");
    print_wrapped(text, format(job, "/* %s: \"%s\", %s%s */", names.port, comment_text(job, port.name),
                               comment_text(job, port_type_text(job, &printer->entry->interface, type)),
                               shape_any_open(type.shape) ? ". The macros give the largest." : ""));
    Type largest = {type.element, shape_largest(type.shape), NULL};
    text_line(text, "#define %s_RANK %d", names.macro, type.shape.rank);
    for (int axis = 0; axis < type.shape.rank; axis++)
        text_line(text, "#define %s_DIM_%d %" PRId64, names.macro, axis, largest.shape.dims[axis]);
    text_line(text, "#define %s_COUNT %" PRId64, names.macro, shape_count(largest.shape));
    text_line(text, "#define %s_BYTES %" PRId64, names.macro, type_bytes(largest));
    if (names.is_input)
        define_pulse(text, names.macro, printer->entry->graph->pulse, buffer->port);
    define_size_helpers(text, printer, names.port, type.shape);
    if (port.legend)
        define_legend(text, format(job, "%s_%s", names.model, names.port), port, names.is_input);
    if (port.quantization && is_integer(type.element) && tensor_count(port.quantization->scale))
        write_conversions(text, printer, names, (Type){type.element, type.shape, port.quantization});
    if (printer->options->overlay_io) {
        const char *stored = stored_type(type.element);
        text_line(text, "\nstatic inline %s *%s_%s(%s_context *context)\n{", stored, names.model, names.port,
                  printer->options->name);
        text_line(text, "    return (%s *)(void *)(context->memory + %s);\n}", stored,
                  port_offset(printer, buffer));
    }
}

const char *define_placement(Text *text, const Printer *printer, const char *part)
{
    const char *stem = format(text->job, "%s_%s", upper_case(text->job, printer->options->name), part);
    text_line(text, "/* To choose a linker section, define %s_SECTION as its name, in quotes. */", stem);
    text_line(text, "#if !defined(%s_PLACEMENT) && defined(%s_SECTION)", stem, stem);
    text_line(text, "#define %s_PLACEMENT __attribute__((section(%s_SECTION)))", stem, stem);
    text_line(text, "#elif !defined(%s_PLACEMENT)\n#define %s_PLACEMENT\n#endif", stem, stem);
    return format(text->job, "%s_PLACEMENT", stem);
}

static void count_ports(Text *text, const Entry *entry)
{
    const char *macro = upper_case(text->job, entry->prefix);
    text_line(text, "#define %s_INPUTS %d", macro, entry->graph->inputs.count);
    text_line(text, "#define %s_OUTPUTS %d", macro, entry->graph->outputs.count);
}

static void declare_entry(Text *text, const Printer *printer)
{
    const Entry *entry = printer->entry;
    declare_sizes(text, printer);
    print_wrapped(text, format(text->job, "%s;", run_signature(printer)));
    if (printer->options->threads > 1) {
        text_line(text, "/* The same, on the program's own threads. */");
        print_wrapped(text, format(text->job, "%s;", pool_run_signature(printer)));
    }
    if (printer->options->slice_work) {
        text_line(
            text,
            "/* Starts the same run, for %s_resume to do. Leave its arguments alone until it is over. */",
            printer->options->name);
        print_wrapped(text, format(text->job, "%s;", start_signature(printer)));
    }
    if (entry->graph->period > 1) {
        text_line(text, "/* From a reset on, only the last of every so many runs is whole. The others repeat "
                        "outputs. */");
        text_line(text, "#define %s_PERIOD %" PRId64, upper_case(text->job, entry->prefix),
                  entry->graph->period);
    }
    if (printer->module->entries.count == 1)
        declare_verdict(text, printer);
    declare_self_test(text, printer);
    for (int i = 0; i < entry->graph->inputs.count; i++)
        write_port(text, printer, entry->graph->inputs.items[i], entry->inputs[i]);
    for (int i = 0; i < entry->graph->outputs.count; i++)
        write_port(text, printer, entry->graph->outputs.items[i], entry->outputs[i]);
}

static void declare_entries(Text *text, Printer *printer)
{
    text_line(text, "/* The entries share the context, so they run one at a time, in any order.%s */",
              printer->options->overlay_io ? "\n * One's inputs and outputs may lie where another's do."
                                           : "");
    declare_verdict(text, printer);
    for (int i = 0; i < printer->module->entries.count; i++) {
        printer->entry = printer->module->entries.items[i];
        text_line(text, "\n/* The entry \"%s\". */", comment_text(text->job, printer->entry->graph->name));
        count_ports(text, printer->entry);
        declare_entry(text, printer);
    }
}

static bool can_any_run_fail(const Module *module)
{
    for (int i = 0; i < module->entries.count; i++)
        if (module->entries.items[i]->interface.can_fail)
            return true;
    return false;
}

const char *write_header(Printer *printer)
{
    Job *job = printer->job;
    bool has_one_entry = printer->module->entries.count == 1;
    const char *name = printer->options->name;
    const char *macro = upper_case(job, name);
    int alignment = printer->machine->alignment;
    Text text = {.job = job};
    text_line(&text, "/* The model %s, for the target %s. Generated by Tenon. */", name,
              printer->options->target->name);
    text_line(&text, "#ifndef TENON_MODEL_%s_H\n#define TENON_MODEL_%s_H\n\n#include <stdint.h>\n", name,
              name);
    if (can_any_run_fail(printer->module) || printer->options->slice_work || printer->stowage == STOW_APART)
        text_line(&text, "#include <stdbool.h>\n%s",
                  printer->stowage == STOW_APART ? "#include <stddef.h>\n" : "");
    if (printer->options->threads > 1)
        text_line(&text, "#include \"tenon_pool.h\"\n");
    text_line(&text, "#ifdef __cplusplus\nextern \"C\" {\n#endif\n");
    if (printer->options->threads > 1)
        text_line(&text, "#define %s_THREADS %d", macro, printer->options->threads);
    if (has_one_entry)
        count_ports(&text, printer->entry);
    text_line(&text, "#define %s_CONTEXT_BYTES %" PRId64 "\n", macro, printer->module->context_bytes);
    text_line(
        &text,
        "/* All the working memory and state. Each run that goes on at the same time needs its own. */");
    text_line(&text, "typedef struct %s_context {", name);
    text_line(&text, "#if defined(__cplusplus)\n    alignas(%d)\n#%s\n    _Alignas(%d)\n#endif", alignment,
              printer->options->target->header ? "else" : "elif __STDC_VERSION__ >= 201112L", alignment);
    text_line(&text, "    unsigned char memory[%s_CONTEXT_BYTES];", macro);
    if (!printer->options->target->header)
        text_line(&text,
                  "#if !defined(__cplusplus) && __STDC_VERSION__ < 201112L\n    int64_t alignment;\n#endif");
    text_line(&text, "} %s_context;\n", name);
    const char *placement = define_placement(&text, printer, "CONTEXT");
    text_line(&text, "/* Use: %s static %s_context context; It need not start as zeros. */\n", placement,
              name);
    if (printer->module->levels.count)
        text_line(&text,
                  "/* The code that runs here: 1 for SSE2, 2 for AVX2, 3 for AVX-VNNI, 4 for AVX-512. */\n"
                  "int %s_x86_level(void);\n",
                  name);
    declare_loading(&text, printer);
    text_line(&text, "/* Call it before the first run, and to clear the state. */");
    text_line(&text, "void %s_reset(%s_context *context);\n", name, name);
    declare_resume(&text, printer);
    text_line(&text, "/* %s */",
              printer->options->overlay_io
                  ? "Inputs and outputs are in the context. A run may overwrite the inputs."
                  : "The buffers are dense, and no output may overlap another buffer.");
    if (has_one_entry)
        declare_entry(&text, printer);
    else
        declare_entries(&text, printer);
    text_line(&text, "\n#ifdef __cplusplus\n}\n#endif\n\n#endif");
    return text_string(&text);
}
