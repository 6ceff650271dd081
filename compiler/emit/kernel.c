#include "emit/kernel.h"

#include "emit/values.h"

#include <string.h>

/* Waking a thread costs about as much as this many vector operations. */
enum { LEAST_PARALLEL_WORK = 12000, LONGEST_INLINED_BODY = 600 };

static void (*const generators[])(Kernel *) = {
    [STEP_MAP] = emit_map,       [STEP_BORDER] = emit_border,
    [STEP_DOT] = emit_dot,       [STEP_DEPTHWISE] = emit_depthwise,
    [STEP_WINDOW] = emit_window, [STEP_REDUCE] = emit_reduce,
    [STEP_GATHER] = emit_gather, [STEP_SCATTER] = emit_scatter,
    [STEP_SORT] = emit_sort,
};

void kernel_takes(Kernel *kernel, const char *name, Place place, bool is_written)
{
    for (int i = 0; i < kernel->arguments.count; i++)
        if (!strcmp(kernel->arguments.items[i].name, name))
            return;
    PUSH(kernel->job, kernel->arguments, (Argument){name, place, is_written});
}

const Step *whole_step(const Kernel *kernel)
{
    return kernel->emitter->plan->steps.items[kernel->step_index];
}

const char *kernel_let(Kernel *kernel, const char *type, const char *stem, const char *value)
{
    const char *name = format(kernel->job, "%s%d", stem, kernel->variable_count++);
    text_line(&kernel->body, "const %s %s = %s;", type, name, value);
    return name;
}

const char *define_function(Emitter *emitter, const char *comment, const char *head, const char *stem,
                            const char *parameters, const char *body)
{
    Job *job = emitter->job;
    char *key = format(job, "%s(%s)%s", head, parameters, body);
    char *name = table_get(&emitter->function_names, key);
    if (name)
        return name;
    name = format(job, "%s_%zu", stem, emitter->function_names.count);
    table_set(job, &emitter->function_names, key, name);
    if (comment)
        text_line(&emitter->functions, "/* %s */", comment);
    text_print(&emitter->functions, "%s %s(%s)\n{\n%s}\n\n", head, name, *parameters ? parameters : "void",
               body);
    return name;
}

const char *step_heading(Job *job, const Step *step)
{
    Text text = {.job = job};
    if (*step->layer->name || *step->layer->op)
        text_print(&text, "%s: %s, ", comment_text(job, step->layer->name),
                   comment_text(job, step->layer->op));
    const Node *anchor = step->anchor;
    for (int k = 0; anchor && k < anchor->input_count && k < 1 + (anchor->op == OP_DOT); k++)
        text_print(&text, "%s %s ", type_text(job, anchor->inputs[k]->type),
                   !k && anchor->op == OP_DOT ? "x" : "->");
    Type result = {.element = step->output.buffer->element, .shape = step->output.shape};
    return format(job, "%s%s", text_string(&text), type_text(job, result));
}

static int64_t vector_operations(const Machine *machine, const Step *step)
{
    const Node *anchor = step->anchor;
    int64_t work = shape_count(step->output.shape) * (2 + step->after.nodes.count);
    if (step->kind == STEP_DOT || step->kind == STEP_DEPTHWISE)
        work += node_macs(anchor) / (step->multiplier == MULTIPLY_BYTES ? 4 : 1);
    if (step->kind == STEP_WINDOW)
        work += shape_count(step->output.shape) * geometry_tap_count(&anchor->window.geometry);
    if (step->kind == STEP_REDUCE)
        work += shape_count(anchor->inputs[0]->type.shape);
    return work / machine->lanes;
}

/* A body that takes sizes is a function of its own, which the layer's calls. */
static void define_layer(Kernel *kernel)
{
    Job *job = kernel->job;
    Text parameters = {.job = job};
    Text names = {.job = job};
    for (int i = 0; i < kernel->arguments.count; i++) {
        Argument argument = kernel->arguments.items[i];
        text_print(&parameters, "%s%s%s *%s", i ? ", " : "", argument.is_written ? "" : "const ",
                   stored_type(argument.place.buffer->element), argument.name);
        text_print(&names, "%s%s", i ? ", " : "", argument.name);
    }
    if (kernel->is_split) {
        text_print(&parameters, ", int part");
        text_print(&names, ", part");
    }
    const char *body = text_string(&kernel->body);
    bool stands_alone = kernel->body.length > LONGEST_INLINED_BODY || kernel->machine->is_microcontroller;
    const char *head = stands_alone ? "TN_KERNEL void" : "static void";
    const char *sizes = size_parameters(kernel);
    if (*sizes) {
        const char *shared = define_function(kernel->emitter, kernel->description, head, "kernel",
                                             format(job, "%s%s", text_string(&parameters), sizes), body);
        body = format(job, "    %s(%s%s);\n", shared, text_string(&names), size_arguments(kernel, NULL));
        head = "static void";
    }
    const char *comment = format(job, "%s\n * %s", step_heading(job, kernel->step), kernel->description);
    kernel->function =
        define_function(kernel->emitter, comment, head, "layer", text_string(&parameters), body);
}

static Kernel *write_kernel(Emitter *emitter, Step *step, int step_index, int parts)
{
    Job *job = emitter->job;
    Kernel *kernel = NEW(job, Kernel);
    *kernel = (Kernel){.job = job,
                       .emitter = emitter,
                       .machine = emitter->machine,
                       .step = step,
                       .step_index = step_index,
                       .body = {.job = job, .depth = 1},
                       .parts = parts};
    if (!try_byte_tiles(kernel))
        generators[step->kind](kernel);

    define_layer(kernel);
    return kernel;
}

Kernel *emit_kernel(Emitter *emitter, Step *step, int step_index)
{
    int threads = emitter->options->threads;
    bool is_worth_threads = threads > 1 && vector_operations(emitter->machine, step) >= LEAST_PARALLEL_WORK;
    return write_kernel(emitter, step, step_index, is_worth_threads ? threads : 1);
}

Kernel *emit_part_of_kernel(const Kernel *whole, Step *step)
{
    return write_kernel(whole->emitter, step, whole->step_index, 1);
}

void include_runtime(Emitter *emitter, const char *header)
{
    for (int i = 0; i < emitter->headers.count; i++)
        if (!strcmp(emitter->headers.items[i], header))
            return;
    PUSH(emitter->job, emitter->headers, header);
}
