/* An inspection as tables, for people. */
#include "report/inspection.h"

#include "ir/interval_math.h"
#include "report/columns.h"
#include "report/pulses.h"
#include "report/summary.h"
#include "report/words.h"

#include <inttypes.h>

/* "i8[1, 10], scale 0.5, zero point 3" */
static const char *port_text(Job *job, const SizeMembers *interface, const Port *port)
{
    const char *type = port_type_text(job, interface, port->node->type);
    if (!has_single_scale(port))
        return port->quantization ? format(job, "%s, scales along axis %d", type, port->quantization->axis)
                                  : type;
    return format(job, "%s, scale %.9g, zero point %" PRId64, type, tensor_real(port->quantization->scale, 0),
                  tensor_integer(port->quantization->zero_point, 0));
}

static void add_port_rows(Columns *table, const SizeMembers *interface, const char *role, PortList ports)
{
    for (int i = 0; i < ports.count; i++)
        ADD_ROW(table, format(table->job, "%s %d", role, ports.items[i].position), ports.items[i].name,
                port_text(table->job, interface, &ports.items[i]));
}

static const char *count_or_nothing(Job *job, int64_t count)
{
    return count ? count_text(job, count) : "";
}

static void print_layers(Text *text, const Inspection *inspection, const EmittedEntry *entry)
{
    const Emitted *code = inspection->code;
    Job *job = text->job;
    Columns table = {.job = job, .alignment = "rlllrrrrrl", .has_heading = true};
    ADD_ROW(&table, "#", "layer", "op", "result", "MACs", "weights", "RAM", "sum bits", "by types", "kernel");
    for (int i = entry->first_layer; i < entry->end_layer; i++) {
        const EmittedLayer *layer = &code->layers.items[i];
        ADD_ROW(
            &table, format(job, "%d", i), shortened(job, layer->layer->name), layer->layer->op,
            result_text(job, layer), count_or_nothing(job, layer->macs),
            count_or_nothing(job, layer->weight_bytes), count_or_nothing(job, layer->live_bytes),
            count_or_nothing(job, layer->accumulator_bits),
            count_or_nothing(job, layer_sum(inspection, i) ? layer_sum(inspection, i)->bits_from_types : 0),
            layer->kernel);
    }
    print_columns(text, &table);
}

static void print_adds(Text *text, const Inspection *inspection, const Graph *entry)
{
    Job *job = text->job;
    Columns table = {.job = job, .alignment = "rllrr", .has_heading = true};
    ADD_ROW(&table, "add", "layer", "op", "sum bits", "by types");
    bool has_any = false;
    for (int i = 0; i < inspection->adds.count; i++) {
        const SumFacts *add = inspection->adds.items[i];
        if (add->entry != entry)
            continue;
        has_any = true;
        ADD_ROW(&table, format(job, "%d", i), shortened(job, add->layer->name), add->layer->op,
                count_text(job, proven_bits(add)), count_text(job, add->bits_from_types));
    }
    if (!has_any)
        return;
    text_print(text, "\n");
    print_columns(text, &table);
}

static void print_entry(Text *text, const Inspection *inspection, const EmittedEntry *entry)
{
    Job *job = text->job;
    const Graph *graph = entry->graph;
    Columns ports = {.job = job, .alignment = "lll"};
    if (inspection->code->entries.count > 1)
        ADD_ROW(&ports, "entry", graph->name, format(job, "%s_run", entry->prefix));
    add_port_rows(&ports, entry->interface, "input", graph->inputs);
    add_port_rows(&ports, entry->interface, "output", graph->outputs);
    for (int i = 0; i < graph->states.count; i++) {
        const State *state = &graph->states.items[i];
        ADD_ROW(&ports, "state", shortened(job, state->name),
                format(job, "%s%s", type_text(job, state->node->type), state->is_shared ? ", shared" : ""));
    }
    RequirementList requirements = entry->interface->sizes.requirements;
    print_columns(text, &ports);
    for (int i = 0; i < requirements.count; i++)
        text_line(text, "a run needs %s", requirement_text(job, requirements.items[i]));
    text_print(text, "\n");
    print_layers(text, inspection, entry);
    print_adds(text, inspection, graph);
    print_pulse(text, graph);
}

const char *inspection_text(Job *job, const Inspection *inspection)
{
    Text text = {.job = job};
    for (int i = 0; i < inspection->code->entries.count; i++) {
        text_print(&text, "%s", i ? "\n" : "");
        print_entry(&text, inspection, &inspection->code->entries.items[i]);
    }
    text_print(&text, "\n%s", compile_summary(job, inspection->options, inspection->code));
    return text_string(&text);
}
