/* The parts of the page. Each writes its own heading. */
#ifndef TENON_REPORT_HTML_SECTIONS_H
#define TENON_REPORT_HTML_SECTIONS_H

#include "report/inspection.h"
#include "report/words.h"

void write_cost_section(Text *page, const Emitted *code);
void write_memory_section(Text *page, const Emitted *code);
bool has_pulse_section(const Emitted *code);
void write_pulse_section(Text *page, const Emitted *code);
void write_graph_section(Text *page, const Inspection *inspection);
void write_accumulator_section(Text *page, const Inspection *inspection);
void write_weights_section(Text *page, GraphList plain, GraphList equalized);

/* Starts a table. A heading that starts with > belongs to a column of numbers. The list ends in NULL. */
void open_table(Text *page, const char *style, const char *const *headings);
void close_table(Text *page);

/* A name cut to the cell's width, which shows in full under the pointer. */
void write_name_cell(Text *page, const char *name);

/* Starts a row with a link to the layer in the graph, its name and its operation. */
void open_layer_row(Text *page, const Emitted *code, int index);

/* A number, over a bar of its share of `most`. Nothing for 0. */
void write_bar_cell(Text *page, int64_t value, int64_t most);

#endif
