/* What `tenon inspect` shows. */
#ifndef TENON_REPORT_INSPECTION_H
#define TENON_REPORT_INSPECTION_H

#include "emit/emit.h"

typedef struct Inspection {
    const char *title;
    const Graph *graph; /* as emit_model() left it, with its intervals */
    const EmitOptions *options;
    const Emitted *code;
} Inspection;

/* Whether the layer's anchor is an integer sum that ir/sums.h can answer for. */
bool layer_has_sum(const EmittedLayer *layer);

/* For each layer, the bytes of the context that are in use during it. */
int64_t *live_bytes(Job *job, const Emitted *code);

/* "i8[1, 10], scale 0.5, zero point 3" */
const char *port_text(Job *job, const Port *port);

const char *inspection_text(Job *job, const Inspection *inspection);
const char *inspection_json(Job *job, const Inspection *inspection);

#endif
