/* What `tenon inspect` shows of --pulse. */
#ifndef TENON_REPORT_PULSES_H
#define TENON_REPORT_PULSES_H

#include "ir/pulse.h"
#include "report/json.h"
#include "support/text.h"

/* "'x' takes 2 of 49 frames along axis 1" */
const char *pulsed_input_text(Job *job, const Graph *graph, PulsedInput input);

/* Of the multiply-adds and the bytes kept. */
const char *pulse_totals_text(Job *job, const Pulse *pulse);

/* The cells of a layer's row in the table, after its name and operation. */
enum { PULSE_CELL_COUNT = 6 };
extern const char *const pulse_headings[PULSE_CELL_COUNT];
void fill_pulse_cells(Job *job, const PulsedLayer *layer, const char **cells);

/* For a graph without a pulse, these print nothing and give NULL. */
void print_pulse(Text *text, const Graph *graph);
json_t *pulse_json(Job *job, const Graph *graph);

#endif
