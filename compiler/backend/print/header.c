/* NAME.h: all that a user's program sees. */
#include "backend/print/printer.h"

#include <inttypes.h>

static const char *upper_case(Job *job, const char *text)
{
    char *upper = format(job, "%s", text);
    for (char *at = upper; *at; at++)
        *at = (char)(*at >= 'a' && *at <= 'z' ? *at - 'a' + 'A' : *at);
    return upper;
}

const char *run_signature(const Printer *printer)
{
    const Graph *graph = printer->entry->graph;
    const char *name = printer->options->name;
    Text text = {.job = printer->job};
    text_print(&text, "void %s_run(%s_context *context", name, name);
    for (int i = 0; i < graph->inputs.count && !printer->options->overlay_io; i++)
        text_print(&text, ", const %s *input_%d", stored_type(graph->inputs.items[i].node->type.element), i);
    for (int i = 0; i < graph->outputs.count && !printer->options->overlay_io; i++)
        text_print(&text, ", %s *output_%d", stored_type(graph->outputs.items[i].node->type.element), i);
    text_print(&text, ")");
    return text_string(&text);
}

typedef struct PortNames {
    const char *model, *port, *macro; /* "kws", "input_0", "KWS_INPUT_0" */
    bool is_input;
} PortNames;

/* For a macro, in which a long list continues on further lines. */
static const char *initializer(Job *job, const Tensor *values)
{
    enum { PER_LINE = 4 };
    Text text = {.job = job};
    for (int64_t i = 0, count = tensor_count(values); i < count; i++)
        text_print(&text, "%s%s%s", i ? ", " : "", count > PER_LINE && i % PER_LINE == 0 ? "\\\n    " : "",
                   literal_text(job, values->type.element, tensor_get(values, i)));
    return text_string(&text);
}

static void write_conversion(Text *text, PortNames names, Element element, bool is_per_tensor)
{
    const char *type = stored_type(element);
    const char *group = is_per_tensor ? "" : ", int group";
    text_line(text, "%s", "");
    if (names.is_input)
        text_line(text, "static inline %s %s_quantize_%s(float real%s)\n{", type, names.model, names.port,
                  group);
    else
        text_line(text, "static inline float %s_dequantize_%s(%s code%s)\n{", names.model, names.port, type,
                  group);
    text->depth++;
    const char *scale = format(text->job, "%s_SCALE", names.macro);
    const char *zero = format(text->job, "%s_ZERO_POINT", names.macro);
    if (!is_per_tensor) {
        text_line(text, "static const float scales[] = %sS;", scale);
        text_line(text, "static const int32_t zero_points[] = %sS;", zero);
        scale = "scales[group]";
        zero = "zero_points[group]";
    }
    if (names.is_input) {
        const char *low = code_string(text->job, code_number(text->job, element_min(element)));
        const char *high = code_string(text->job, code_number(text->job, element_max(element)));
        text_line(text, "const float steps = real / %s;", scale);
        text_line(text, "if (!(steps > -4e18f && steps < 4e18f))");
        text_line(text, "    return (%s)(steps > 0 ? %s : %s);", type, high, low);
        text_line(text, "const int64_t whole = (int64_t)steps;");
        text_line(text, "const float rest = steps - (float)whole;");
        text_line(text, "const int64_t code = whole + (rest >= 0.5f) - (rest <= -0.5f) + %s;", zero);
        if (element_bits(element) < 63)
            text_line(text, "return (%s)(code < %s ? %s : code > %s ? %s : code);", type, low, low, high,
                      high);
        else
            text_line(text, "return (%s)code;", type);
    } else {
        text_line(text, "return (float)((%s)code - %s) * %s;",
                  element_bits(element) > 16 ? "int64_t" : "int32_t", zero, scale);
    }
    text_close(text);
}

static void write_quantization(Text *text, PortNames names, Element element, const Quantization *quantization)
{
    const char *scales = initializer(text->job, quantization->scale);
    const char *zero_points = initializer(text->job, quantization->zero_point);
    bool is_per_tensor = tensor_count(quantization->scale) == 1;
    if (is_per_tensor) {
        text_line(text, "#define %s_SCALE %s", names.macro, scales);
        text_line(text, "#define %s_ZERO_POINT (%s)", names.macro, zero_points);
    } else {
        text_line(text, "#define %s_QUANTIZED_AXIS %d", names.macro, quantization->axis);
        text_line(text, "#define %s_BLOCK_SIZE %" PRId64, names.macro, quantization->block_size);
        text_line(text, "#define %s_SCALES {%s}", names.macro, scales);
        text_line(text, "#define %s_ZERO_POINTS {%s}", names.macro, zero_points);
    }
    write_conversion(text, names, element, is_per_tensor);
}

static void write_port(Text *text, const Printer *printer, Port port, const Buffer *buffer)
{
    Job *job = text->job;
    Type type = port.node->type;
    PortNames names = {.model = printer->options->name, .is_input = buffer->storage == IN_INPUT};
    names.port = format(job, "%s_%d", names.is_input ? "input" : "output", buffer->port);
    names.macro = upper_case(job, format(job, "%s_%s", names.model, names.port));
    text_line(text, "%s", "");
    print_wrapped(text, format(job, "/* %s: \"%s\", %s */", names.port, comment_text(job, port.name),
                               type_text(job, type)));
    text_line(text, "#define %s_RANK %d", names.macro, type.shape.rank);
    for (int axis = 0; axis < type.shape.rank; axis++)
        text_line(text, "#define %s_DIM_%d %" PRId64, names.macro, axis, type.shape.dims[axis]);
    text_line(text, "#define %s_COUNT %" PRId64, names.macro, shape_count(type.shape));
    text_line(text, "#define %s_BYTES %" PRId64, names.macro, type_bytes(type));
    if (port.quantization && is_integer(type.element) && tensor_count(port.quantization->scale))
        write_quantization(text, names, type.element, port.quantization);
    if (printer->options->overlay_io) {
        const char *stored = stored_type(type.element);
        text_line(text, "\nstatic inline %s *%s_%s(%s_context *context)\n{", stored, names.model, names.port,
                  names.model);
        text_line(text, "    return (%s *)(void *)(context->memory + %" PRId64 ");\n}", stored,
                  buffer->offset);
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

const char *write_header(const Printer *printer)
{
    Job *job = printer->job;
    const Entry *entry = printer->entry;
    const char *name = printer->options->name;
    const char *macro = upper_case(job, name);
    int alignment = printer->machine->alignment;
    Text text = {.job = job};
    text_line(&text, "/* The model %s, for the target %s. Generated by Tenon. */", name,
              printer->options->target->name);
    text_line(&text, "#ifndef TENON_MODEL_%s_H\n#define TENON_MODEL_%s_H\n\n#include <stdint.h>\n", name,
              name);
    text_line(&text, "#ifdef __cplusplus\nextern \"C\" {\n#endif\n");
    text_line(&text, "#define %s_INPUTS %d", macro, entry->graph->inputs.count);
    text_line(&text, "#define %s_OUTPUTS %d", macro, entry->graph->outputs.count);
    text_line(&text, "#define %s_CONTEXT_BYTES %" PRId64 "\n", macro, printer->module->context_bytes);
    text_line(
        &text,
        "/* All the working memory and state. Each run that goes on at the same time needs its own. */");
    text_line(&text, "typedef struct %s_context {", name);
    text_line(&text, "#ifdef __cplusplus\n    alignas(%d)\n#else\n    _Alignas(%d)\n#endif", alignment,
              alignment);
    text_line(&text, "    unsigned char memory[%s_CONTEXT_BYTES];\n} %s_context;\n", macro, name);
    const char *placement = define_placement(&text, printer, "CONTEXT");
    text_line(&text, "/* Use: %s static %s_context context; It need not start as zeros. */\n", placement,
              name);
    text_line(&text, "/* Call it before the first run, and to clear the state. */");
    text_line(&text, "void %s_reset(%s_context *context);\n", name, name);
    text_line(&text, "/* %s */",
              printer->options->overlay_io
                  ? "Inputs and outputs are in the context. A run may overwrite the inputs."
                  : "The buffers are dense, and no output may overlap another buffer.");
    print_wrapped(&text, format(job, "%s;", run_signature(printer)));
    declare_self_test(&text, printer);
    for (int i = 0; i < entry->graph->inputs.count; i++)
        write_port(&text, printer, entry->graph->inputs.items[i], entry->inputs[i]);
    for (int i = 0; i < entry->graph->outputs.count; i++)
        write_port(&text, printer, entry->graph->outputs.items[i], entry->outputs[i]);
    text_line(&text, "\n#ifdef __cplusplus\n}\n#endif\n\n#endif");
    return text_string(&text);
}
