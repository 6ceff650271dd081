/* NAME_reset and NAME_run: the steps in order, each with the addresses of its tensors. */
#include "emit/nest.h"
#include "emit/parts.h"
#include "emit/values.h"
#include "plan/bands.h"
#include "support/numbers.h"

#include <inttypes.h>

enum { TURNS_WIDTH = 80 };

typedef struct Schedule {
    Emitter *emitter;
    Text text;
    int loop_depth;
    int layer_count;
} Schedule;

static const char *buffer_address(Schedule *schedule, const Buffer *buffer)
{
    Emitter *emitter = schedule->emitter;
    if (buffer->storage == IN_CONSTANT)
        return constant_address(emitter, buffer->values);
    if (buffer->storage <= IN_STATE || emitter->options->overlay_io)
        return format(emitter->job, "AT(%s, %" PRId64 ")", stored_type(buffer->element), buffer->offset);
    return format(emitter->job, "%s_%d", buffer->storage == IN_INPUT ? "input" : "output", buffer->port);
}

static const char *address(Schedule *schedule, Place place)
{
    Job *job = schedule->emitter->job;
    const char *base = buffer_address(schedule, place.buffer);
    if (place.band_operand)
        return format(job, "%s + turn[%d]", base, place.band_operand);
    if (!shape_count(place.shape))
        return base;
    const char *trip = format(job, "trip%d", place.loop_depth);
    return add_term(job, add_term(job, base, NULL, place.view.offset), trip,
                    place.loop_depth ? place.trip_stride : 0);
}

static void write_kernel_call(Schedule *schedule, const Kernel *kernel)
{
    Text *text = &schedule->text;
    Text arguments = {.job = text->job};
    for (int i = 0; i < kernel->arguments.count; i++)
        text_print(&arguments, "%s%s", i ? ", " : "", address(schedule, kernel->arguments.items[i].place));
    if (kernel->is_split) {
        text_print(text, "#pragma omp parallel for num_threads(%d)\n", schedule->emitter->options->threads);
        text_line(text, "for (int part = 0; part < %d; part++)", kernel->parts);
        text_line(text, "    %s(%s, part);", kernel->function, text_string(&arguments));
    } else {
        text_line(text, "%s(%s);", kernel->function, text_string(&arguments));
    }
}

static void write_user_call(Schedule *schedule, const Step *step)
{
    Text arguments = {.job = schedule->text.job};
    for (int i = 0; i < step->inputs.count; i++)
        text_print(&arguments, "%s(%svoid *)(%s)", i ? ", " : "",
                   i < step->anchor->input_count ? "const " : "", address(schedule, step->inputs.items[i]));
    text_line(&schedule->text, "/* %s */", comment_text(arguments.job, step->layer->name));
    text_line(&schedule->text, "%s(%s);", step->anchor->call.symbol, text_string(&arguments));
}

static void open_loop(Schedule *schedule, const Step *step)
{
    Job *job = schedule->text.job;
    const char *trip = format(job, "trip%d", ++schedule->loop_depth);
    int64_t trips = step->anchor->loop.trips;
    const char *condition =
        step->inputs.count ? format(job, " && *(%s)", address(schedule, step->inputs.items[0])) : "";
    text_open(&schedule->text, "for (%s %s = 0; %s < %" PRId64 "%s; %s++)",
              trips > INT32_MAX ? "int64_t" : "tn_index", trip, trip, trips, condition, trip);
    text_line(&schedule->text, "*%s = %s;", address(schedule, step->output), trip);
    text_line(&schedule->text, "TN_BARRIER();");
}

static void call_hook(Schedule *schedule, int layer)
{
    const EmitOptions *options = schedule->emitter->options;
    if (options->layer_hook)
        text_line(&schedule->text, "%s_after_layer(%d);", options->name, layer);
}

const char *describe_kernels(const Step *step, KernelList kernels)
{
    const Kernel *kernel = kernels.items[0];
    if (!step->chain)
        return kernel->description;
    bool sums_parts = kernels.count > 1 && step->kind != STEP_BORDER;
    return format(kernel->job, "%s, by %s", kernel->description, sums_parts ? "partial sums" : "bands");
}

static int turn_length(const Chain *chain, int64_t number)
{
    return 1 + (number < chain->stages.count ? chain->stages.items[number]->tracks.count : 3);
}

/* Returns the type of its entries. */
static const char *write_turn_table(Text *text, const Chain *chain)
{
    int64_t largest = 0;
    for (int i = 0; i < chain->turns.count; i++)
        largest = max64(largest, chain->turns.items[i]);
    const char *type = largest <= UINT16_MAX ? "uint16_t" : largest <= INT32_MAX ? "int32_t" : "int64_t";
    text_open(text, "static const %s turns[] =", type);
    for (int at = 0; at < chain->turns.count;) {
        Text line = {.job = text->job};
        while (at < chain->turns.count && line.length < TURNS_WIDTH)
            for (int i = 0, length = turn_length(chain, chain->turns.items[at]); i < length; i++)
                text_print(&line, "%s%" PRId64 ",", !i && line.length ? " " : "", chain->turns.items[at++]);
        text_line(text, "%s", text_string(&line));
    }
    text->depth--;
    text_line(text, "};");
    return type;
}

static void open_turn(Schedule *schedule, int number, const char *comment)
{
    text_line(&schedule->text, "case %d: /* %s */", number, comment);
    schedule->text.depth++;
}

static void close_turn(Schedule *schedule, const Chain *chain, int number, int step_index)
{
    call_hook(schedule, schedule->layer_count + step_index - chain->first_step);
    text_line(&schedule->text, "turn += %d;", turn_length(chain, number));
    text_line(&schedule->text, "break;");
    schedule->text.depth--;
}

static void write_chain(Schedule *schedule, const Chain *chain)
{
    Emitter *emitter = schedule->emitter;
    Text *text = &schedule->text;
    text_line(text, "/* By bands of rows. A turn is a case, and where the band starts in each tensor. */");
    text_open(text, "%s", "");
    const char *type = write_turn_table(text, chain);
    text_open(text, "for (const %s *turn = turns; turn < turns + %d;)", type, chain->turns.count);
    text_line(text, "switch (turn[0]) {");
    int number = 0;
    for (int index = chain->first_step; index < chain->end_step; index++) {
        for (int i = 0; i < emitter->kernels[index].count; i++, number++) {
            open_turn(schedule, number, step_heading(text->job, emitter->plan->steps.items[index]));
            write_kernel_call(schedule, emitter->kernels[index].items[i]);
            close_turn(schedule, chain, number, index);
        }
    }
    for (int i = 0; i < chain->windows.count; i++, number++) {
        RowWindow window = chain->windows.items[i];
        include_runtime(emitter, "tenon_bands.h");
        open_turn(schedule, number, "makes room in a window");
        text_line(text, "tn_slide(%s, turn[1], turn[2], turn[3]);", buffer_address(schedule, window.buffer));
        close_turn(schedule, chain, number, window.writer);
    }
    text_line(text, "}");
    text_line(text, "TN_BARRIER();");
    text_close(text);
    text_close(text);
    schedule->layer_count += chain->end_step - chain->first_step;
}

static void write_step(Schedule *schedule, int index)
{
    Text *text = &schedule->text;
    const Step *step = schedule->emitter->plan->steps.items[index];
    if (step->chain) {
        if (index == step->chain->first_step)
            write_chain(schedule, step->chain);
        return;
    }
    switch (step->kind) {
    case STEP_LOOP: open_loop(schedule, step); return;
    case STEP_IF: text_open(text, "if (*(%s))", address(schedule, step->inputs.items[0])); return;
    case STEP_ELSE:
        text->depth--;
        text_open(text, "} else");
        return;
    case STEP_END:
        schedule->loop_depth -= step->anchor->op == OP_LOOP;
        text_close(text);
        return;
    case STEP_CALL: write_user_call(schedule, step); break;
    default:
        text_line(text, "/* %s */", step_heading(text->job, step));
        write_kernel_call(schedule, schedule->emitter->kernels[index].items[0]);
    }
    call_hook(schedule, schedule->layer_count++);
    text_line(text, "TN_BARRIER();");
}

static void write_reset(Schedule *schedule)
{
    Emitter *emitter = schedule->emitter;
    Text *text = &schedule->text;
    text_line(text, "void %s_reset(%s_context *context)", emitter->options->name, emitter->options->name);
    text_open(text, "%s", "");
    text_line(text, "(void)context;");
    for (int i = 0; i < emitter->plan->buffers.count; i++) {
        const Buffer *state = emitter->plan->buffers.items[i];
        if (state->storage != IN_STATE || !state->size)
            continue;
        Element element = state->element;
        const char *value =
            tensor_is_uniform(state->values)
                ? to_stored(text->job, element, literal(text->job, element, tensor_get(state->values, 0), 1))
                : format(text->job, "%s[i]", constant_address(emitter, state->values));
        text_line(text, "for (tn_index i = 0; i < %" PRId64 "; i++) /* %s */", tensor_count(state->values),
                  comment_text(text->job, state->name));
        text_line(text, "    %s[i] = %s;", buffer_address(schedule, state), value);
    }
    text_line(text, "TN_BARRIER();");
    text_close(text);
}

const char *write_entry_points(Emitter *emitter)
{
    const Plan *plan = emitter->plan;
    Schedule schedule = {.emitter = emitter, .text = {.job = emitter->job}};
    Text *text = &schedule.text;
    text_line(text, "#define AT(type, offset) ((type *)(void *)(context->memory + (offset)))\n");
    write_reset(&schedule);
    text_line(text, "\n%s", run_signature(emitter));
    text_open(text, "%s", "");
    text_line(text, "(void)context;");
    for (int i = 0; i < plan->graph->inputs.count && !emitter->options->overlay_io; i++)
        text_line(text, "(void)input_%d;", i);
    for (int i = 0; i < plan->graph->outputs.count && !emitter->options->overlay_io; i++)
        if (!plan->outputs[i]->size)
            text_line(text, "(void)output_%d;", i);
    text_line(text, "TN_BARRIER();");
    for (int i = 0; i < plan->steps.count; i++)
        write_step(&schedule, i);
    text_close(text);
    text_line(text, "\n#undef AT");
    return text_string(text);
}
