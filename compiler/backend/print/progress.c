#include "backend/print/progress.h"

#include "support/numbers.h"

#include <inttypes.h>

void start_progress(Printer *printer)
{
    if (!printer->options->slice_work)
        return;
    include_runtime(printer, "tenon_slices.h");
    printer->progress = NEW(printer->job, Progress);
    printer->progress->members.text = (Text){.job = printer->job, .depth = 1};
}

void find_progress(const Printer *printer, CFunction *body)
{
    if (printer->progress)
        LINE(body, "$0_progress *const progress = AT($0_progress, $1);", printer->entry->prefix,
             printer->module->progress_offset);
}

void write_point(Printer *printer, CFunction *body, Code *work)
{
    Progress *progress = printer->progress;
    if (!progress)
        return;
    body->depth--;
    LINE(body, "point$0:", ++progress->points);
    body->depth++;
    if (printer->command_type)
        LINE(body, "command = (const $0 *)progress->command;", printer->command_type);
    OPEN(body, "if (tn_fills_slice(&done, $0, $1))", work, printer->options->slice_work);
    LINE(body, "progress->at.point = $0;", progress->points);
    LINE(body, "return;");
    close_block(body);
}

Code *cut_counter(Printer *printer, int index)
{
    return code_text(printer->job,
                     declare_run_variable(printer, "tn_index", format(printer->job, "cut%d", index)));
}

static void count_by_pieces(Printer *printer, CFunction *body, int index, Code *end, int64_t piece)
{
    OPEN(body, "for ($0 = 0; $0 < $1; $0 += $2)", cut_counter(printer, index), end, piece);
}

void open_cuts(Printer *printer, CFunction *body, const Phase *phase, int first, int end)
{
    for (int i = first; i < end; i++)
        count_by_pieces(printer, body, i, length_code(printer, phase->cuts.items[i].span),
                        phase->cuts.items[i].piece);
}

Code *piece_work(Printer *printer, const Phase *phase)
{
    Job *job = printer->job;
    int64_t each = phase->work;
    for (int i = 0; i < phase->factors.count; i++)
        each = max64(each / max64(phase->factors.items[i].most, 1), 1);
    Code *work = phase->factors.count ? CODE(job, "(int64_t)$0", each) : code_number(job, each);
    for (const OpenFactor *factor = phase->factors.items; factor < LIST_END(phase->factors); factor++) {
        Code *length = length_code(printer, factor->length);
        work =
            factor->cut < 0
                ? CODE(job, "$0 * ($1)", work, length)
                : CODE(job, "$0 * tn_shorter($1, $2 - $3)", work, factor->most, length,
                       code_add(job, code_number(job, 0), cut_counter(printer, factor->cut), factor->parts));
    }
    return work;
}

void slide_by_pieces(Printer *printer, CFunction *body, Code *buffer, Code *const numbers[3])
{
    Job *job = printer->job;
    int64_t piece = slide_piece(printer->options);
    Code *moved = cut_counter(printer, 0);
    Code *size = CODE(job, "tn_shorter($0, $1 - $2)", piece, numbers[2], moved);
    count_by_pieces(printer, body, 0, numbers[2], piece);
    write_point(printer, body, size);
    LINE(body, "tn_slide_piece($0, $1, $2, $3);", buffer, code_list(job, (CodeList){(Code **)numbers, 3, 3}),
         moved, size);
    LINE(body, "TN_BARRIER();");
    close_block(body);
}

void end_any_run(const Printer *printer, CFunction *body)
{
    if (printer->options->slice_work)
        LINE(body, "AT(tn_progress, $0)->entry = 0;", printer->module->progress_offset);
}

static bool writes_sizes(const Entry *entry)
{
    for (int i = 0; i < entry->interface.members.count; i++)
        if (entry->interface.members.items[i].is_written)
            return true;
    return false;
}

static void finish_start(Printer *printer, CFunction *start)
{
    const Entry *entry = printer->entry;
    if (writes_sizes(entry))
        LINE(start, "$0 = sizes;",
             declare_run_variable(printer, format(printer->job, "%s_sizes *", entry->prefix), "sizes"));
    keep_ports(printer, start);
    LINE(start, "progress->at.point = 0;");
    LINE(start, "progress->at.entry = $0;", entry_number(printer) + 1);
    LINE(start, "TN_BARRIER();");
    if (entry->interface.can_fail)
        LINE(start, "return true;");
}

/* Puts the jumps to the points before the steps, and the end of the run after them. */
static CFunction *finish_steps(Printer *printer, const CFunction *steps)
{
    CFunction *body = printer->team ? new_stage(printer) : new_function(printer->job, &printer->file);
    if (!printer->team)
        find_progress(printer, body);
    int points = printer->progress->points;
    if (points)
        LINE(body, "int32_t done = 0;");
    LINE(body, "switch (progress->at.point) {");
    for (int point = 1; point <= points; point++)
        LINE(body, "case $0: goto point$0;", point);
    LINE(body, "default: break;");
    LINE(body, "}");
    for (int i = 0; i < steps->statements.count; i++)
        PUSH(printer->job, body->statements, steps->statements.items[i]);
    if (writes_sizes(printer->entry))
        LINE(body, "$0_sizes *const sizes = progress->sizes;", printer->entry->prefix);
    leave_sizes(printer, body);
    LINE(body, "progress->at.entry = 0;");
    return body;
}

static void write_proceed(Text *text, Printer *printer, CFunction *body)
{
    bool has_threads = printer->options->threads > 1;
    if (printer->team) {
        CFunction *leader = body;
        body = new_function(printer->job, &printer->file);
        declare_frame(printer, body);
        finish_team(text, printer, leader, body);
    } else if (has_threads) {
        LINE(body, "(void)pool; /* no step is large enough to share */");
    }
    text_line(text, "static void %s_proceed(%s%s_context *context)\n{\n%s}\n", printer->entry->prefix,
              has_threads ? "const tenon_pool *pool, " : "", printer->options->name, function_body(body));
}

static void write_whole_run(Text *text, const Printer *printer)
{
    Job *job = printer->job;
    bool has_threads = printer->options->threads > 1;
    bool can_fail = printer->entry->interface.can_fail;
    CFunction *body = new_function(job, NULL);
    Code *start = CODE(job, "$0_start($1)", printer->entry->prefix, run_arguments(printer));
    LINE(body, can_fail ? "const bool has_started = $0;" : "$0;", start);
    OPEN(body, has_threads ? "while (!$0_resume_on(pool, context))" : "while (!$0_resume(context))",
         printer->options->name);
    close_block(body);
    if (can_fail)
        LINE(body, "return has_started;");
    print_wrapped(text, has_threads ? pool_run_signature(printer) : run_signature(printer));
    text_line(text, "{\n%s}\n", function_body(body));
}

void finish_progress(Text *text, Printer *printer, CFunction *start, CFunction *steps)
{
    const char *prefix = printer->entry->prefix;
    finish_start(printer, start);
    text_line(text, "/* What a run needs from one slice to the next. */");
    text_line(text, "typedef struct %s_progress {\n    tn_progress at;\n%s} %s_progress;", prefix,
              text_string(&printer->progress->members.text), prefix);
    text_line(text, "typedef char %s_progress_fits[sizeof(%s_progress) <= %" PRId64 " ? 1 : -1];\n", prefix,
              prefix, progress_bytes(printer->entry));
    write_proceed(text, printer, finish_steps(printer, steps));
    print_wrapped(text, start_signature(printer));
    text_line(text, "{\n%s}\n", function_body(start));
    write_whole_run(text, printer);
}

void write_resume(Text *text, Printer *printer)
{
    const Module *module = printer->module;
    if (!printer->options->slice_work)
        return;
    bool has_threads = printer->options->threads > 1;
    CFunction *body = new_function(printer->job, &printer->file);
    LINE(body, "const tn_progress *const at = AT(tn_progress, $0);", module->progress_offset);
    require_weights(printer, body);
    LINE(body, "TN_BARRIER();");
    for (int i = 0; i < module->entries.count; i++) {
        LINE(body, "$0if (at->entry == $1)", i ? "else " : "", i + 1);
        LINE(body, "    $0_proceed($1context);", module->entries.items[i]->prefix,
             has_threads ? "pool, " : "");
    }
    LINE(body, "TN_BARRIER();");
    LINE(body, "return !at->entry;");
    text_line(text, "%s\n{\n%s}\n", resume_signature(printer, has_threads), function_body(body));
    if (has_threads)
        text_line(text, "%s\n{\n    return %s_resume_on(NULL, context);\n}\n",
                  resume_signature(printer, false), printer->options->name);
}
