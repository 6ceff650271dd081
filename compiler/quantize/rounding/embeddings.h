/* Tables whose rows are looked up, which hold most of a text model's weights. */
#ifndef TENON_QUANTIZE_ROUNDING_EMBEDDINGS_H
#define TENON_QUANTIZE_ROUNDING_EMBEDDINGS_H

#include "quantize/rounding/weights.h"

bool is_embedding(const Node *node);

/* Each row, or each block of it, gets a scale. There is no bias. */
RoundedWeights round_table(Job *job, const Node *gather, Scheme scheme);

/* What `gather` gives from the rounded table. Only the rows that are looked up become floats again. */
Node *build_rounded_rows(Graph *graph, const Node *gather, RoundedWeights table);
void look_up_rounded_rows(RoundedWeights table, const Tensor *indices, Tensor *rows);

#endif
