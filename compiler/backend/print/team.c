#include "backend/print/team.h"

#include "backend/print/progress.h"

#include <string.h>

typedef struct Parameter {
    const char *type, *name;
} Parameter;

typedef LIST(Parameter) ParameterList;

static ParameterList port_parameters(const Printer *printer)
{
    Job *job = printer->job;
    const Entry *entry = printer->entry;
    ParameterList ports = {0};
    for (int i = 0; i < entry->graph->inputs.count && !printer->options->overlay_io; i++)
        PUSH(job, ports,
             (Parameter){format(job, "const %s *", stored_type(entry->inputs[i]->element)),
                         format(job, "input_%d", i)});
    for (int i = 0; i < entry->graph->outputs.count && !printer->options->overlay_io; i++)
        PUSH(job, ports,
             (Parameter){format(job, "%s *", stored_type(entry->outputs[i]->element)),
                         format(job, "output_%d", i)});
    return ports;
}

void start_team(Printer *printer)
{
    Job *job = printer->job;
    if (printer->options->threads < 2)
        return;
    if (!has_teamwork(printer->entry)) {
        include_runtime(printer, "tenon_pool.h");
        return;
    }
    include_runtime(printer, "tenon_threads.h");
    printer->team = NEW(job, Team);
    *printer->team =
        (Team){.members.text = {.job = job, .depth = 1}, .stages = {.job = job}, .loop_head = -1};
}

void declare_frame(const Printer *printer, CFunction *body)
{
    LINE(body, "$0_frame frame = {.context = context};", printer->entry->prefix);
    LINE(body, "$0_frame *const run = &frame;", printer->entry->prefix);
}

void keep_ports(Printer *printer, CFunction *body)
{
    ParameterList ports = port_parameters(printer);
    for (const Parameter *port = ports.items; port < LIST_END(ports); port++)
        LINE(body, "$0 = $1;", declare_run_variable(printer, port->type, port->name), port->name);
}

const char *declare_run_variable(Printer *printer, const char *type, const char *name)
{
    Job *job = printer->job;
    Team *team = printer->team;
    bool is_pointer = type[strlen(type) - 1] == '*';
    bool is_local = team && team->loop_head >= 0;
    if (is_local)
        table_set(job, &team->locals, name, team);
    if (is_local || !(team || printer->progress))
        return format(job, "%s%s%s", type, is_pointer ? "" : " ", name);
    Members *members = printer->progress ? &printer->progress->members : &team->members;
    /* Loops of one depth share a member, so every count of trips has the widest type. */
    if (!table_get(&members->names, name))
        text_line(&members->text, "%s%s;",
                  is_pointer                 ? type
                  : strncmp(name, "trip", 4) ? "tn_index "
                                             : "int64_t ",
                  name);
    table_set(job, &members->names, name, members);
    return run_variable(printer, name);
}

const char *run_variable(const Printer *printer, const char *name)
{
    const Team *team = printer->team;
    if (printer->progress)
        return format(printer->job, "progress->%s", name);
    return team && !table_get(&team->locals, name) ? format(printer->job, "run->%s", name) : name;
}

bool is_threads_own(const Printer *printer, const Buffer *buffer)
{
    const Team *team = printer->team;
    return team && team->loop_head >= 0 && is_local_to_loop(printer->entry, buffer, team->loop_head);
}

CFunction *new_stage(Printer *printer)
{
    CFunction *stage = new_function(printer->job, &printer->file);
    LINE(stage, "$0_frame *const run = ($0_frame *)frame;", printer->entry->prefix);
    LINE(stage, "$0_context *const context = run->context;", printer->options->name);
    find_progress(printer, stage);
    LINE(stage, "(void)$0;", printer->progress ? "progress" : "context");
    return stage;
}

static Code *worth_code(Printer *printer, Worth worth)
{
    Job *job = printer->job;
    Code *product = NULL;
    for (int i = 0; i < worth.factors.count; i++) {
        Code *factor = length_code(printer, worth.factors.items[i]);
        product = product ? CODE(job, "$0 * ($1)", product, factor) : CODE(job, "(int64_t)($0)", factor);
    }
    return product ? CODE(job, "$0 >= $1", product, worth.least) : code_number(job, 1);
}

void finish_stage(Printer *printer, CFunction *stage, const char *parameter, const Step *step, Worth worth,
                  CFunction *leader)
{
    Job *job = printer->job;
    Team *team = printer->team;
    team->loop_head = -1;
    team->locals = (Table){0};
    const char *name = unique_name(job, &printer->file.taken_names,
                                   format(job, "stage_%s", identifier_text(job, step->layer->name)));
    text_line(&team->stages, "static void %s(void *frame, int %s)\n{\n%s}\n", name, parameter,
              function_body(stage));
    LINE(leader, "tn_run_stage(&run->team, $0, $1);", name, worth_code(printer, worth));
}

void finish_team(Text *text, Printer *printer, CFunction *leader, CFunction *body)
{
    const char *prefix = printer->entry->prefix;
    int parts = printer->options->threads;
    text_line(text, "/* What the threads of one run share. */");
    text_line(text, "typedef struct %s_frame {\n    %s_context *context;", prefix, printer->options->name);
    text_print(text, "%s", text_string(&printer->team->members.text));
    text_line(text, "    tn_team team;\n    tn_slot parts[%d];\n} %s_frame;\n", parts, prefix);
    text_print(text, "%s", text_string(&printer->team->stages));
    text_line(text, "static void %s_lead(void *frame)\n{\n%s}\n", prefix, function_body(leader));
    LINE(body, "tn_run_team(&run->team, pool, $0_lead, run, run->parts, $1);", prefix, parts);
    LINE(body, "TN_BARRIER();");
}

const char *run_arguments(const Printer *printer)
{
    Text text = {.job = printer->job};
    text_print(&text, "context%s", printer->entry->interface.members.count ? ", sizes" : "");
    ParameterList ports = port_parameters(printer);
    for (int i = 0; i < ports.count; i++)
        text_print(&text, ", %s", ports.items[i].name);
    return text_string(&text);
}

void write_run_without_pool(Text *text, const Printer *printer)
{
    const Entry *entry = printer->entry;
    print_wrapped(text, run_signature(printer));
    text_line(text, "{");
    text->depth++;
    print_wrapped(text,
                  format(printer->job, "%s%s_run_on(NULL, %s);", entry->interface.can_fail ? "return " : "",
                         entry->prefix, run_arguments(printer)));
    text->depth--;
    text_line(text, "}\n");
}
