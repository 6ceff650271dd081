/* NAME_reset and the run functions: the steps in order, each with the addresses of its tensors. */
#include "backend/allocate/bands.h"
#include "backend/print/progress.h"
#include "support/numbers.h"

/* What the thread that runs a function does there. */
typedef enum Role {
    LEADS,       /* or has no team */
    TAKES_PART,  /* of each kernel */
    TAKES_TRIPS, /* of a loop, and so whole kernels */
} Role;

typedef struct Run {
    Printer *printer;
    Job *job;
    CFunction *body;
    int loop_depth;
    int layer_count;
    Role role;
} Run;

static Code *buffer_address(Printer *printer, const Buffer *buffer)
{
    if (buffer->storage == IN_CONSTANT)
        return code_text(printer->job, constant_address(printer, buffer, ""));
    if (is_in_context(printer->entry, buffer))
        return CODE(printer->job, is_threads_own(printer, buffer) ? "AT($0, own + $1)" : "AT($0, $1)",
                    stored_type(buffer->element), buffer->offset);
    const char *port =
        format(printer->job, "%s_%d", buffer->storage == IN_INPUT ? "input" : "output", buffer->port);
    return code_text(printer->job, run_variable(printer, port));
}

static const char *trip_name(Job *job, int loop_depth)
{
    return format(job, "trip%d", loop_depth - 1);
}

Code *place_address(Printer *printer, Place place)
{
    Job *job = printer->job;
    Code *base = buffer_address(printer, place.buffer);
    if (place.band_operand)
        return CODE(job, "$0 + command[$1]", base, place.band_operand);
    if (!shape_count(place.shape))
        return base;
    Code *sum = code_add(job, code_number(job, place.view.offset), base, 1);
    if (place.shift)
        sum = code_add(job, sum, CODE(job, "($0)", length_code(printer, place.shift)), 1);
    if (!place.loop_depth)
        return sum;
    return code_add(job, sum, code_text(job, run_variable(printer, trip_name(job, place.loop_depth))),
                    place.trip_stride);
}

static void call_kernel(const Run *run, const Kernel *kernel, const Phase *phase, const Step *whole)
{
    const CFunction *function = print_kernel(run->printer, kernel, phase, whole);
    CodeList arguments = {0};
    for (int i = 0; i < function->parameters.count; i++)
        PUSH(run->job, arguments, function->parameters.items[i]->variable->argument);
    bool takes_all_parts = run->role == TAKES_TRIPS && kernel->parts > 1;
    bool is_first_parts = run->role == TAKES_PART && kernel->parts == 1;
    if (takes_all_parts)
        LINE(run->body, "for (int part = 0; part < $0; part++)", kernel->parts);
    if (is_first_parts)
        LINE(run->body, "if (part == 0)");
    LINE(run->body, "$0$1($2);", takes_all_parts || is_first_parts ? "    " : "", function->name,
         code_list(run->job, arguments));
}

static void call_user(const Run *run, const Step *step)
{
    CodeList arguments = {0};
    for (int i = 0; i < step->inputs.count; i++)
        PUSH(run->job, arguments,
             CODE(run->job, "($0void *)($1)", i < call_input_count(step->anchor) ? "const " : "",
                  place_address(run->printer, step->inputs.items[i])));
    LINE(run->body, "/* $0 */", comment_text(run->job, step->layer->name));
    write_point(run->printer, run->body, code_number(run->job, run->printer->options->slice_work));
    LINE(run->body, "$0($1);", step->anchor->call.symbol, code_list(run->job, arguments));
}

/* The numbers are those of tn_slide(). */
static void write_slide(const Run *run, const Buffer *buffer, Code *numbers[3])
{
    Code *address = buffer_address(run->printer, buffer);
    include_runtime(run->printer, "tenon_bands.h");
    if (run->printer->progress)
        slide_by_pieces(run->printer, run->body, address, numbers);
    else
        LINE(run->body, "tn_slide($0, $1, $2, $3);", address, numbers[0], numbers[1], numbers[2]);
}

static void write_shift(const Run *run, const Step *step)
{
    Job *job = run->job;
    int64_t size = element_size(step->output.buffer->element);
    LINE(run->body, "/* $0 */", step_heading(job, step));
    write_slide(run, step->output.buffer,
                (Code *[]){code_number(job, step->output.view.offset * size),
                           code_number(job, step->inputs.items[0].view.offset * size),
                           code_number(job, shape_count(step->output.shape) * size)});
}

static Code *trip_count(const Run *run, const Step *step)
{
    Loop loop = step->anchor->loop;
    return loop.length ? length_code(run->printer, loop.length) : code_number(run->job, loop.trips);
}

static void open_loop(Run *run, const Step *step, Code *first, Code *end)
{
    const char *name = trip_name(run->job, ++run->loop_depth);
    const char *declared = declare_run_variable(
        run->printer, step->anchor->loop.trips > INT32_MAX ? "int64_t" : "tn_index", name);
    const char *trip = run_variable(run->printer, name);
    Code *condition = step->inputs.count
                          ? CODE(run->job, " && *($0)", place_address(run->printer, step->inputs.items[0]))
                          : code_text(run->job, "");
    OPEN(run->body, "for ($0 = $1; $2 < $3$4; $2++)", declared, first, trip, end, condition);
    write_point(run->printer, run->body, code_number(run->job, LEAST_WORK));
    LINE(run->body, "*$0 = $1;", place_address(run->printer, step->output), trip);
    LINE(run->body, "TN_BARRIER();");
}

/* Only the leader calls it. After a stage of kernels, it does so when all the parts are done. */
static void call_hook(const Run *run, int layer)
{
    if (!run->printer->options->layer_hook || run->role == TAKES_PART)
        return;
    if (run->role == TAKES_TRIPS)
        LINE(run->body, "if (tn_is_leaders_part(&run->team, share))");
    LINE(run->body, "$0$1_after_layer($2);", run->role == TAKES_TRIPS ? "    " : "",
         run->printer->options->name, layer);
}

static Run start_stage(const Run *run, Role role)
{
    return (Run){run->printer,    run->job,         new_stage(run->printer),
                 run->loop_depth, run->layer_count, .role = role};
}

/* As a stage of its own. */
static void share_kernel(const Run *run, const Kernel *kernel, const Phase *phase, const Step *whole)
{
    Printer *printer = run->printer;
    if (printer->command_type && !printer->progress)
        LINE(run->body, "$0 = command;", declare_run_variable(printer, "const void *", "command"));
    Run part = start_stage(run, TAKES_PART);
    if (printer->command_type) {
        LINE(part.body, "const $0 *command = (const $0 *)$1;", printer->command_type,
             run_variable(printer, "command"));
        LINE(part.body, "(void)command;");
    }
    call_kernel(&part, kernel, phase, whole);
    finish_stage(printer, part.body, "part", whole, whole->stage ? whole->stage->worth : (Worth){0},
                 run->body);
}

static void run_phase(const Run *run, const Kernel *kernel, const Phase *phase, const Step *whole)
{
    bool has_no_stage = run->role == LEADS && (whole->chain || phase);
    (kernel->parts > 1 && has_no_stage ? share_kernel : call_kernel)(run, kernel, phase, whole);
}

static void close_blocks(CFunction *body, int count)
{
    for (int i = 0; i < count; i++)
        close_block(body);
}

static void run_kernel(const Run *run, const Kernel *kernel, const Step *whole)
{
    Printer *printer = run->printer;
    const Pieces *pieces = &kernel->pieces;
    if (!pieces->phases.count)
        run_phase(run, kernel, NULL, whole);
    int depth = 0;
    for (const Phase *phase = pieces->phases.items; phase < LIST_END(pieces->phases); phase++) {
        open_cuts(printer, run->body, phase, depth, phase->cuts.count);
        depth = phase->shared_cuts;
        write_point(printer, run->body, piece_work(printer, phase));
        run_phase(run, kernel, phase, whole);
        if (phase->cuts.count || pieces->phases.count > 1)
            LINE(run->body, "TN_BARRIER();");
        close_blocks(run->body, phase->cuts.count - depth);
    }
    close_blocks(run->body, depth);
}

/* Returns the type of its entries. */
static const char *write_command_table(const Run *run, const Chain *chain)
{
    enum { WIDTH = 80 };
    int64_t largest = 0;
    for (int i = 0; i < chain->commands.count; i++)
        largest = max64(largest, chain->commands.items[i]);
    const char *type = largest <= UINT16_MAX ? "uint16_t" : largest <= INT32_MAX ? "int32_t" : "int64_t";
    OPEN(run->body, "static const $0 commands[] =", type);
    for (int at = 0; at < chain->commands.count;) {
        Text line = {.job = run->job};
        while (at < chain->commands.count && line.length < WIDTH)
            for (int i = 0, length = command_length(chain, chain->commands.items[at]); i < length; i++)
                text_print(&line, "%s%lld,", !i && line.length ? " " : "",
                           (long long)chain->commands.items[at++]);
        LINE(run->body, "$0", text_string(&line));
    }
    run->body->depth--;
    LINE(run->body, "};");
    return type;
}

static void write_case(Run *run, const Chain *chain, int number)
{
    const BandedKernel *banded = number < chain->kernels.count ? chain->kernels.items[number] : NULL;
    const RowWindow *window = banded ? NULL : &chain->windows.items[number - chain->kernels.count];
    const Step *whole = run->printer->entry->steps.items[banded ? banded->step_index : window->writer];
    LINE(run->body, "case $0:", number);
    run->body->depth++;
    LINE(run->body, "/* $0 */", banded ? step_heading(run->job, whole) : "makes room in a window");
    if (banded)
        run_kernel(run, banded->step->kernel, whole);
    else
        write_slide(run, window->buffer,
                    (Code *[]){code_text(run->job, "command[1]"), code_text(run->job, "command[2]"),
                               code_text(run->job, "command[3]")});
    call_hook(run, run->layer_count + (banded ? banded->step_index : window->writer) - chain->first_step);
    LINE(run->body, "command += $0;", command_length(chain, number));
    LINE(run->body, "break;");
    run->body->depth--;
}

static void write_chain(Run *run, const Chain *chain)
{
    CFunction *body = run->body;
    LINE(body, "/* By bands of rows. A command is a case, and where the band starts in each tensor. */");
    LINE(body, "{");
    body->depth++;
    Printer *printer = run->printer;
    const char *type = printer->command_type = write_command_table(run, chain);
    if (printer->progress) /* C++ lets no jump pass a variable's first value */
        LINE(body, "const $0 *command;", type);
    OPEN(body,
         printer->progress ? "for (command = commands; command < commands + $1;)"
                           : "for (const $0 *command = commands; command < commands + $1;)",
         type, chain->commands.count);
    if (printer->progress)
        LINE(body, "$0 = command;", declare_run_variable(printer, "const void *", "command"));
    LINE(body, "switch (command[0]) {");
    for (int number = 0; number < chain->kernels.count + chain->windows.count; number++)
        write_case(run, chain, number);
    LINE(body, "}");
    LINE(body, "TN_BARRIER();");
    close_block(body);
    close_block(body);
    printer->command_type = NULL;
    run->layer_count += chain->end_step - chain->first_step;
}

static void write_step(Run *run, int index)
{
    const Step *step = run->printer->entry->steps.items[index];
    if (step->chain) {
        if (index == step->chain->first_step)
            write_chain(run, step->chain);
        return;
    }
    switch (step->kind) {
    case STEP_SIZE: write_size_step(run->printer, run->body, step); return;
    case STEP_LOOP: open_loop(run, step, code_number(run->job, 0), trip_count(run, step)); return;
    case STEP_IF: OPEN(run->body, "if (*($0))", place_address(run->printer, step->inputs.items[0])); return;
    case STEP_ELSE:
        run->body->depth--;
        OPEN(run->body, "} else");
        return;
    case STEP_END:
        run->loop_depth -= step->anchor->op == OP_LOOP;
        close_block(run->body);
        return;
    case STEP_SHIFT: write_shift(run, step); break;
    case STEP_CALL: call_user(run, step); break;
    default: LINE(run->body, "/* $0 */", step_heading(run->job, step)); run_kernel(run, step->kernel, step);
    }
    call_hook(run, run->layer_count++);
    LINE(run->body, "TN_BARRIER();");
}

static void write_steps(Run *run, int first, int end)
{
    for (int index = first; index < end; index++)
        write_step(run, index);
}

static void share_kernels(Run *run, int first)
{
    Step *const *steps = run->printer->entry->steps.items;
    const Stage *stage = steps[first]->stage;
    Run part = start_stage(run, TAKES_PART);
    write_steps(&part, first, stage->end_step);
    for (int i = first; i < stage->end_step; i++)
        LINE(run->body, "/* $0 */", step_heading(run->job, steps[i]));
    finish_stage(run->printer, part.body, "part", steps[first], stage->worth, run->body);
    while (run->layer_count < part.layer_count)
        call_hook(run, run->layer_count++);
    LINE(run->body, "TN_BARRIER();");
}

/* Returns the index of the step to go on with. That is in the loop's body if trips may be left over. */
static int share_trips(Run *run, int head)
{
    Job *job = run->job;
    Printer *printer = run->printer;
    const Step *step = printer->entry->steps.items[head];
    const Stage *stage = step->stage;
    int parts = printer->options->threads;
    Loop loop = step->anchor->loop;
    int64_t left = loop.trips % parts <= stage->most_left ? loop.trips % parts : 0;
    Code *whole =
        loop.length ? CODE(job, "tn_whole_trips($0, $1, $2)", trip_count(run, step), parts, stage->most_left)
                    : code_number(job, loop.trips - left);

    Run trips = start_stage(run, TAKES_TRIPS);
    printer->team->loop_head = head;
    LINE(trips.body, "const tn_index own = (tn_index)share * $0;", printer->entry->thread_bytes);
    open_loop(&trips, step, CODE(job, "tn_share($0, share, $1)", whole, parts),
              let(trips.body, "tn_index", "end", CODE(job, "tn_share($0, share + 1, $1)", whole, parts)));
    write_steps(&trips, head + 1, stage->end_step);
    LINE(run->body, "/* $0: the trips of a loop */", comment_text(job, step->layer->name));
    finish_stage(printer, trips.body, "share", step, stage->worth, run->body);
    LINE(run->body, "TN_BARRIER();");
    if (loop.length ? !stage->most_left : !left) {
        run->layer_count = trips.layer_count;
        return stage->end_step;
    }
    open_loop(run, step, whole, trip_count(run, step));
    return head + 1;
}

static void lead_steps(Run *run)
{
    const Entry *entry = run->printer->entry;
    for (int index = 0; index < entry->steps.count;) {
        const Step *step = entry->steps.items[index];
        if (!step->stage || run->printer->progress) {
            write_step(run, index++);
        } else if (step->kind == STEP_LOOP) {
            index = share_trips(run, index);
        } else {
            share_kernels(run, index);
            index = step->stage->end_step;
        }
    }
}

static void reset_state(Printer *printer, CFunction *body, const Buffer *state)
{
    Job *job = printer->job;
    Element element = state->element;
    bool is_literal = holds_one_literal(job, state);
    Periods start = is_literal ? (Periods){1, 1, tensor_count(state->values), NULL} : state_start(job, state);
    Code *to = buffer_address(printer, state);
    Code *from = is_literal ? NULL : buffer_address(printer, constant_place(job, start.values).buffer);
    LINE(body, "/* $0 */", comment_text(job, state->name));
    if (start.repeats > 1) {
        OPEN(body, "for (tn_index block = 0; block < $0; block++)", start.blocks);
        OPEN(body, "for (tn_index turn = 0; turn < $0; turn++)", start.repeats);
    }
    OPEN(body, "for (tn_index i = 0; i < $0; i++)", start.length);
    if (is_literal)
        LINE(body, "$0[i] = $1;", to,
             to_stored(job, element, literal(job, element, tensor_get(state->values, 0), 1)));
    else if (start.repeats > 1)
        LINE(body, "$0[(block * $2 + turn) * $3 + i] = $1[block * $3 + i];", to, from, start.repeats,
             start.length);
    else
        LINE(body, "$0[i] = $1[i];", to, from);
    close_blocks(body, start.repeats > 1 ? 3 : 1);
}

static const char *reset_body(Printer *printer)
{
    CFunction *body = new_function(printer->job, &printer->file);
    LINE(body, "(void)context;");
    require_weights(printer, body);
    for (int i = 0; i < printer->module->state.count; i++) {
        const Buffer *state = printer->module->state.items[i];
        if (state->size)
            reset_state(printer, body, state);
    }
    reset_sizes(printer, body);
    end_any_run(printer, body);
    LINE(body, "TN_BARRIER();");
    return function_body(body);
}

static void write_unbroken_run(Text *text, Run *run)
{
    Printer *printer = run->printer;
    const Entry *entry = printer->entry;
    bool has_threads = printer->options->threads > 1;
    CFunction *body = run->body;
    LINE(body, "(void)context;");
    require_weights(printer, body);
    for (int i = 0; i < entry->graph->inputs.count && !printer->options->overlay_io; i++)
        LINE(body, "(void)input_$0;", i);
    for (int i = 0; i < entry->graph->outputs.count && !printer->options->overlay_io; i++)
        if (!entry->outputs[i]->size)
            LINE(body, "(void)output_$0;", i);
    LINE(body, "TN_BARRIER();");
    if (printer->team) {
        declare_frame(printer, body);
        keep_ports(printer, body);
    } else if (has_threads) {
        LINE(body, "(void)pool; /* no step is large enough to share */");
    }
    check_sizes(printer, body);
    run->body = printer->team ? new_stage(printer) : body;
    lead_steps(run);
    if (printer->team)
        finish_team(text, printer, run->body, body);
    leave_sizes(printer, body);
    if (entry->interface.can_fail)
        LINE(body, "return true;");
    print_wrapped(text, has_threads ? pool_run_signature(printer) : run_signature(printer));
    text_line(text, "{\n%s}\n", function_body(body));
}

static void write_run_in_slices(Text *text, Run *run)
{
    Printer *printer = run->printer;
    CFunction *start = new_function(run->job, &printer->file);
    find_progress(printer, start);
    require_weights(printer, start);
    LINE(start, "TN_BARRIER();");
    end_any_run(printer, start);
    check_sizes(printer, start);
    lead_steps(run);
    finish_progress(text, printer, start, run->body);
}

/* Layers are counted on from `*layer_count`. */
static void write_run(Text *text, Printer *printer, int *layer_count)
{
    Run run = {printer, printer->job, new_function(printer->job, &printer->file),
               0,       *layer_count, .role = LEADS};
    start_team(printer);
    start_progress(printer);
    (printer->progress ? write_run_in_slices : write_unbroken_run)(text, &run);
    printer->team = NULL;
    printer->progress = NULL;
    *layer_count = run.layer_count;
    if (printer->options->threads > 1)
        write_run_without_pool(text, printer);
}

const char *write_entry_points(Printer *printer)
{
    const char *name = printer->options->name;
    Text runs = {.job = printer->job};
    for (int i = 0, layer_count = 0; i < printer->module->entries.count; i++) {
        printer->entry = printer->module->entries.items[i];
        write_run(&runs, printer, &layer_count);
    }
    write_resume(&runs, printer);
    Text text = {.job = printer->job};
    text_line(&text, "#define AT(type, offset) ((type *)(void *)(context->memory + (offset)))\n");
    text_line(&text, "void %s_reset(%s_context *context)\n{\n%s}\n", name, name, reset_body(printer));
    text_line(&text, "%s#undef AT", text_string(&runs));
    return text_string(&text);
}
