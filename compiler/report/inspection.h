/* What `tenon inspect` shows. */
#ifndef TENON_REPORT_INSPECTION_H
#define TENON_REPORT_INSPECTION_H

#include "backend/backend.h"
#include "support/table.h"

/* An integer sum as the model states it, before planning changes its operands. */
typedef struct SumFacts {
    const Node *node;
    const Layer *layer;
    const Graph *entry;
    int bits_from_types;
    Interval range;
    /* On request: the model's inputs, or else the sum's operands, that drive it to its wider end. */
    OutputFileList worst_files;
} SumFacts;

typedef struct Inspection {
    const char *title;
    const EmitOptions *options;
    const Emitted *code;
    Table sums; /* from a node's address to its facts */
    /* The widest add of each layer that has no other sum. Most end up inside another layer's step. */
    LIST(const SumFacts *) adds;
} Inspection;

/* For graphs that have been through the passes. The caller then plans or emits them, and sets `code`. */
Inspection begin_inspection(GraphList entries, const char *title, const EmitOptions *options,
                            bool with_worst_files);

/* NULL unless the layer sums integers. */
const SumFacts *layer_sum(const Inspection *inspection, int index);

/* The type of what the layer gives; NULL or empty for a plain copy or a call. */
const Type *layer_result_type(const EmittedLayer *layer);
const char *result_text(Job *job, const EmittedLayer *layer);

bool has_single_scale(const Port *port);
int proven_bits(const SumFacts *add);

const char *inspection_text(Job *job, const Inspection *inspection);

/* `text`, unless it is NULL, becomes the key of that name. */
const char *inspection_json(Job *job, const Inspection *inspection, const char *text);

#endif
