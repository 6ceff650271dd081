/* What each layer of a pulsed model keeps, and computes again. */
#include "report/pulses.h"

#include "report/html/sections.h"

static void write_entry(Text *page, const Graph *graph)
{
    Job *job = page->job;
    const Pulse *pulse = graph->pulse;
    text_print(page, "<p>");
    for (int i = 0; i < pulse->inputs.count; i++)
        text_print(page, "%s. ", markup_text(job, pulsed_input_text(job, graph, pulse->inputs.items[i])));
    text_line(page, "%s.</p>", markup_text(job, pulse_totals_text(job, pulse)));
    const char *cells[3 + PULSE_CELL_COUNT] = {"layer", "op"};
    for (int i = 0; i < PULSE_CELL_COUNT; i++)
        cells[2 + i] = format(job, ">%s", pulse_headings[i]);
    open_table(page, "list", cells);
    for (const PulsedLayer *layer = pulse->layers.items; layer < LIST_END(pulse->layers); layer++) {
        text_print(page, "<tr>");
        write_name_cell(page, layer->layer->name);
        write_name_cell(page, layer->layer->op);
        fill_pulse_cells(job, layer, cells);
        for (int i = 0; i < PULSE_CELL_COUNT; i++)
            text_print(page, "<td class=\"number\">%s</td>", cells[i]);
        text_line(page, "</tr>");
    }
    close_table(page);
}

bool has_pulse_section(const Emitted *code)
{
    for (int i = 0; i < code->entries.count; i++)
        if (code->entries.items[i].graph->pulse)
            return true;
    return false;
}

void write_pulse_section(Text *page, const Emitted *code)
{
    text_line(page,
              "<h2 id=\"pulses\">Pulses</h2>\n<p>Of a layer's rows in time, a run computes the new ones, and "
              "some again, such as those that padding changes. It keeps those that later runs read.</p>");
    for (const EmittedEntry *entry = code->entries.items; entry < LIST_END(code->entries); entry++) {
        if (entry->graph->pulse && code->entries.count > 1)
            text_line(page, "<h3>%s</h3>", markup_text(page->job, entry->graph->name));
        if (entry->graph->pulse)
            write_entry(page, entry->graph);
    }
}
