#include "report/html/page.h"

#include "report/columns.h"
#include "report/html/sections.h"

static const uint8_t style_sheet[] = {
#include "report/html/style.inc"
};

void open_table(Text *page, const char *style, const char *const *headings)
{
    text_print(page, "<table class=\"%s\"><thead><tr>", style);
    for (; *headings; headings++)
        text_print(page, "<th%s>%s</th>", **headings == '>' ? " class=\"number\"" : "",
                   *headings + (**headings == '>'));
    text_line(page, "</tr></thead><tbody>");
}

void close_table(Text *page)
{
    text_line(page, "</tbody></table>");
}

void write_name_cell(Text *page, const char *name)
{
    Job *job = page->job;
    text_print(page, "<td class=\"name\" title=\"%s\">%s</td>", markup_text(job, name),
               markup_text(job, shortened(job, name)));
}

void open_layer_row(Text *page, const Emitted *code, int index)
{
    const Layer *layer = code->layers.items[index].layer;
    text_print(page, "<tr><td class=\"number\"><a href=\"#layer-%d\">%d</a></td>", index, index);
    write_name_cell(page, layer->name);
    write_name_cell(page, layer->op);
}

void write_bar_cell(Text *page, int64_t value, int64_t most)
{
    if (value)
        text_print(page, "<td class=\"number bar\" style=\"--share:%.1f%%\">%s</td>",
                   100.0 * (double)value / (double)most, count_text(page->job, value));
    else
        text_print(page, "<td></td>");
}

static void write_figure(Text *page, const char *label, int64_t value)
{
    text_line(page, "<div><dt>%s</dt><dd>%s</dd></div>", label, count_text(page->job, value));
}

static void write_head(Text *page, const Inspection *inspection)
{
    const Emitted *code = inspection->code;
    const char *title = markup_text(page->job, inspection->title);
    text_line(page, "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">");
    text_line(page, "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">");
    text_line(page, "<title>%s: Tenon report</title><style>", title);
    text_append(page, style_sheet, sizeof style_sheet);
    text_line(page, "</style></head><body>\n<h1>%s <small>compiled for %s</small></h1>", title,
              target_name(inspection->options->target));
    text_line(page,
              "<nav><a href=\"#cost\">Cost</a> <a href=\"#memory\">Memory</a> %s<a href=\"#graph\">Graph</a> "
              "<a href=\"#accumulators\">Accumulators</a> <a href=\"#weights\">Weight ranges</a></nav>\n<dl>",
              has_pulse_section(code) ? "<a href=\"#pulses\">Pulses</a> " : "");
    write_figure(page, "layers", code->layers.count);
    write_figure(page, "multiply-adds", code->macs);
    write_figure(page, "bytes of weights", code->weight_bytes);
    write_figure(page, "bytes of context", code->context_bytes);
    text_line(page, "</dl>");
}

Bytes html_page(Job *job, const Inspection *inspection, GraphList plain, GraphList equalized)
{
    Text page = {.job = job};
    write_head(&page, inspection);
    write_cost_section(&page, inspection->code);
    write_memory_section(&page, inspection->code);
    if (has_pulse_section(inspection->code))
        write_pulse_section(&page, inspection->code);
    write_graph_section(&page, inspection);
    write_accumulator_section(&page, inspection);
    write_weights_section(&page, plain, equalized);
    text_line(&page, "</body></html>");
    return text_bytes(&page);
}
