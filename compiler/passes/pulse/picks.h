/* A gather of rows by constant indices, as in a reflecting pad or in framing. Each row of its result picks
 * some of its operand's. */
#ifndef TENON_PASSES_PULSE_PICKS_H
#define TENON_PASSES_PULSE_PICKS_H

#include "ir/graph.h"
#include "passes/pulse/rows.h"

/* Whether the node is such a gather, whose result has its rows along that axis. */
bool picks_rows(const Node *node, int axis);

/* From the first to the last of the operand's rows that those rows pick. */
RowRange picked_rows(const Node *gather, int axis, RowRange rows);

/* The rows around the middle in which each picks `step` rows further on than the one before. Unless
 * most rows do, it gives just one. */
RowRange evenly_picking_rows(const Node *gather, int axis, int64_t *step);

/* Those rows of it. `operand` has the picked rows. */
Node *build_picks(Graph *graph, const Node *gather, int axis, RowRange rows, Node *operand);

#endif
