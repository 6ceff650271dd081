#include "report/pulses.h"

#include "report/columns.h"
#include "report/words.h"

#include <inttypes.h>

const char *pulsed_input_text(Job *job, const Graph *graph, PulsedInput input)
{
    return format(job, "'%s' takes %" PRId64 " of %" PRId64 " frames along axis %d",
                  graph->inputs.items[input.port].name, input.frames, input.window, input.axis);
}

static int64_t kept_bytes(const Pulse *pulse)
{
    int64_t bytes = 0;
    for (int i = 0; i < pulse->layers.count; i++)
        bytes += pulse->layers.items[i].kept_bytes;
    return bytes;
}

const char *pulse_totals_text(Job *job, const Pulse *pulse)
{
    return format(job, "%s bytes are kept, and a run does %s of the whole window's %s multiply-adds",
                  count_text(job, kept_bytes(pulse)), count_text(job, pulse->macs),
                  count_text(job, pulse->whole_macs));
}

static const char *storage_name(const PulsedLayer *layer)
{
    return !layer->kept_rows ? NULL : layer->has_ring ? "ring" : "slide";
}

const char *const pulse_headings[PULSE_CELL_COUNT] = {"rows", "new", "again", "kept", "bytes", "as"};

void fill_pulse_cells(Job *job, const PulsedLayer *layer, const char **cells)
{
    const int64_t counts[] = {layer->rows, layer->new_rows, layer->again_rows, layer->kept_rows,
                              layer->kept_bytes};
    for (int i = 0; i < COUNT_OF(counts); i++)
        cells[i] = counts[i] ? count_text(job, counts[i]) : i ? "" : "whole";
    cells[COUNT_OF(counts)] = storage_name(layer) ? storage_name(layer) : "";
}

void print_pulse(Text *text, const Graph *graph)
{
    Job *job = text->job;
    const Pulse *pulse = graph->pulse;
    if (!pulse)
        return;
    Columns table = {.job = job, .alignment = "llrrrrrl", .has_heading = true};
    const char *cells[2 + PULSE_CELL_COUNT] = {"pulsed layer", "op"};
    for (int i = 0; i < PULSE_CELL_COUNT; i++)
        cells[2 + i] = pulse_headings[i];
    add_row(&table, cells);
    for (const PulsedLayer *layer = pulse->layers.items; layer < LIST_END(pulse->layers); layer++) {
        cells[0] = shortened(job, layer->layer->name);
        cells[1] = layer->layer->op;
        fill_pulse_cells(job, layer, cells + 2);
        add_row(&table, cells);
    }
    text_print(text, "\n");
    print_columns(text, &table);
}

static json_t *layer_json(Job *job, const PulsedLayer *layer)
{
    return json_pack("{s:o, s:o, s:b, s:I, s:I, s:I, s:I, s:I, s:s*}", "name",
                     json_name(job, layer->layer->name), "op", json_name(job, layer->layer->op), "whole",
                     !layer->rows, "rows", (json_int_t)layer->rows, "new_rows", (json_int_t)layer->new_rows,
                     "recomputed_rows", (json_int_t)layer->again_rows, "kept_rows",
                     (json_int_t)layer->kept_rows, "kept_bytes", (json_int_t)layer->kept_bytes, "kept_as",
                     storage_name(layer));
}

json_t *pulse_json(Job *job, const Graph *graph)
{
    const Pulse *pulse = graph->pulse;
    if (!pulse)
        return NULL;
    json_t *inputs = json_array();
    for (const PulsedInput *input = pulse->inputs.items; input < LIST_END(pulse->inputs); input++)
        json_array_append_new(inputs, json_pack("{s:o, s:i, s:I, s:I}", "name",
                                                json_name(job, graph->inputs.items[input->port].name), "axis",
                                                input->axis, "frames", (json_int_t)input->frames, "window",
                                                (json_int_t)input->window));
    json_t *layers = json_array();
    for (int i = 0; i < pulse->layers.count; i++)
        json_array_append_new(layers, layer_json(job, &pulse->layers.items[i]));
    return json_pack("{s:o, s:o, s:I, s:I, s:I}", "inputs", inputs, "layers", layers, "kept_bytes",
                     (json_int_t)kept_bytes(pulse), "macs", (json_int_t)pulse->macs, "whole_macs",
                     (json_int_t)pulse->whole_macs);
}
