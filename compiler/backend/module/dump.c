/* A module as text, for `inspect --plan`. */
#include "backend/allocate/bands.h"
#include "backend/allocate/teamwork.h"
#include "backend/code/values.h"
#include "backend/module/module.h"

#include <inttypes.h>

typedef struct Dump {
    Text text;
    Module *module;
    Table numbers; /* by buffer: how the text names it */
} Dump;

static void dump_constant(Text *text, const Buffer *constant)
{
    text_print(text, "constant %s: %" PRId64 " bytes, from %s", constant->name, constant->size,
               type_text(text->job, constant->values->type));
    const LayoutForm *form = constant->layout ? &constant->layout->form : NULL;
    if (form && form->compression)
        text_print(text, ", by %s, in %d portions", compression_names[form->compression],
                   (int)form->matrices);
    else if (form)
        text_print(text, ", in blocks of %d channels as %s, %d x %d to a vector", (int)form->block,
                   form->transform == IN_STRIPS ? block_formats[form->block_format].name
                   : form->per_element > 1      ? format(text->job, "%d bits", 8 / (int)form->per_element)
                                                : element_name(text->job, (Element)form->element),
                   (int)form->n, (int)form->k);
    text_line(text, "%s", form && form->head_bytes ? ", with their biases" : "");
}

static const char *buffer_name(Dump *dump, Buffer *buffer)
{
    if (buffer->storage == IN_CONSTANT)
        return pool_constant(dump->module, buffer, "", "")->name;
    return table_get_bytes(&dump->numbers, (const void *)&buffer, sizeof(Buffer *));
}

static void dump_buffers(Dump *dump, const Entry *entry)
{
    static const char *const storages[] = {
        [IN_ARENA] = "buffer", [IN_STATE] = "state", [IN_INPUT] = "input", [IN_OUTPUT] = "output"};
    Text *text = &dump->text;
    int counts[COUNT_OF(storages)] = {0};
    for (int i = 0; i < entry->buffers.count; i++) {
        const Buffer *buffer = entry->buffers.items[i];
        if (buffer->first_step >= 0)
            table_set_bytes(text->job, &dump->numbers, (const void *)&entry->buffers.items[i],
                            sizeof(Buffer *),
                            format(text->job, "%s %d", storages[buffer->storage], counts[buffer->storage]++));
    }
    for (int i = 0; i < entry->buffers.count; i++) {
        Buffer *buffer = entry->buffers.items[i];
        if (buffer->first_step < 0)
            continue;
        const char *where =
            buffer->same_as ? format(text->job, " in %s", buffer_name(dump, buffer_owner(buffer)))
            : buffer_needs_room(entry, buffer) ? format(text->job, " at %" PRId64 "%s", buffer->offset,
                                                        buffer->is_per_thread ? ", for each thread" : "")
                                               : "";
        text_line(text, "%s \"%s\": %s, %" PRId64 " bytes%s, steps %d to %d", buffer_name(dump, buffer),
                  comment_text(text->job, buffer->name), element_name(text->job, buffer->element),
                  buffer->size, where, buffer->first_step, buffer->last_step);
    }
}

static void dump_nest(Dump *dump, const Nest *nest)
{
    Job *job = dump->text.job;
    Text line = {.job = job};
    for (const Axis *axis = nest->axes; axis < nest->axes + nest->rank; axis++)
        text_print(&line, "%s %s %s%s", line.length ? "," : "", axis->name,
                   length_text(job, nest_length(nest, (int)(axis - nest->axes))),
                   axis->step > 1 ? format(job, " by %" PRId64, axis->step) : "");
    text_line(&dump->text, "loops:%s", text_string(&line));
    for (int i = 0; i < nest->accesses.count; i++) {
        const Access *access = nest->accesses.items[i];
        Shape strides = {.rank = nest->rank < MAX_RANK ? nest->rank : MAX_RANK};
        for (int axis = 0; axis < strides.rank; axis++)
            strides.dims[axis] = access->strides[axis];
        text_line(&dump->text, "%s %s: %s + %" PRId64 "%s%s", access->is_written ? "writes" : "reads",
                  access->name, buffer_name(dump, access->place.buffer),
                  access->place.view.offset + access->offset,
                  access->place.shift ? format(job, " + %s", length_text(job, access->place.shift)) : "",
                  access->place.buffer->layout ? "" : format(job, ", strides %s", shape_text(job, strides)));
    }
}

static void dump_phase(Text *text, const Phase *phase)
{
    static const char *const kinds[] = {[PHASE_WHOLE] = "",
                                        [PHASE_UNPACKING] = " that unpack",
                                        [PHASE_PREPARING] = " that prepare",
                                        [PHASE_COMPUTING] = " that compute"};
    Text cuts = {.job = text->job};
    for (const Cut *cut = phase->cuts.items; cut < LIST_END(phase->cuts); cut++)
        text_print(&cuts, "%s %s by %" PRId64, cuts.length ? "," : "; cut along",
                   phase->nest->axes[cut->axis].name, cut->piece);
    text_line(text, "pieces%s: %" PRId64 " multiply-adds%s", kinds[phase->kind], phase->work,
              text_string(&cuts));
}

static void dump_step(Dump *dump, const Entry *entry, int index)
{
    Text *text = &dump->text;
    const Step *step = entry->steps.items[index];
    text_line(text, "step %d, %s%s%s", index, step_kind_info[step->kind].name,
              step->output.buffer ? format(text->job, ": %s", step_heading(text->job, step)) : "",
              step->chain ? format(text->job, "; by bands, with steps %d to %d", step->chain->first_step,
                                   step->chain->end_step - 1)
                          : "");
    StepList steps = kernel_steps(entry, index);
    text->depth++;
    if (step->stage)
        text_line(text, "stage: threads share %ssteps %d to %d%s",
                  step->kind == STEP_LOOP ? "the trips of " : "", index, step->stage->end_step - 1,
                  step->stage->worth.factors.count ? ", unless the sizes are small" : "");
    for (int i = 0; i < steps.count; i++) {
        const Kernel *kernel = steps.items[i]->kernel;
        bool is_tiled = kernel->kind == KERNEL_DOT || kernel->kind == KERNEL_DEPTHWISE;
        text_line(text, "kernel: %s%s%s; %sabout %.0f cycles", kernel->description, is_tiled ? "; " : "",
                  is_tiled ? kernel->tiling.instruction.name : "",
                  kernel->parts > 1 ? format(text->job, "%d threads; ", kernel->parts) : "", kernel->cost);
        for (int k = 0; k < kernel->pieces.phases.count; k++)
            dump_phase(text, &kernel->pieces.phases.items[k]);
        for (int k = 0; k < kernel->nests.count; k++)
            dump_nest(dump, kernel->nests.items[k]);
    }
    text->depth--;
}

const char *dump_module(Job *job, Module *module)
{
    Dump dump = {.text = {.job = job}, .module = module};
    Text *text = &dump.text;
    text_line(text, "module %s for %s: context %" PRId64 " bytes, weights %" PRId64 " bytes\n",
              module->options->name, module->options->target->name, module->context_bytes,
              module->weight_bytes);
    for (int i = 0; i < module->pool.count; i++)
        dump_constant(text, module->pool.items[i]);
    for (int i = 0; i < module->entries.count; i++) {
        const Entry *entry = module->entries.items[i];
        text_line(text, "%sentry %s_run", module->pool.count || i ? "\n" : "", entry->prefix);
        text->depth++;
        dump_buffers(&dump, entry);
        for (int index = 0; index < entry->steps.count; index++)
            dump_step(&dump, entry, index);
        text->depth--;
    }
    return text_string(text);
}
