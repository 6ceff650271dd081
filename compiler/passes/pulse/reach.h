/* Which rows of its operands each primitive reads, and how it is built for only some rows of its result. */
#ifndef TENON_PASSES_PULSE_REACH_H
#define TENON_PASSES_PULSE_REACH_H

#include "ir/graph.h"
#include "passes/pulse/rows.h"

enum { NO_AXIS = -1 };

/* Row r of a result reads the operand's rows (r * stride + first) / unit to (r * stride + last) / unit,
 * rounded down. Those that the operand lacks are padding. With NO_AXIS it may read all of the operand. */
typedef struct Reach {
    int axis;
    int64_t stride, first, last, unit;
    RowRange regular; /* if not empty, only these rows of the result follow that rule */
} Reach;

/* One for each operand. NULL if the node cannot be computed a row at a time along that axis. Not for views.
 */
Reach *node_reaches(const Node *node, int axis);

/* Also gives the view's own axis along which the operand's rows follow one another. If there is none, that is
 * NO_AXIS, and the view counts as one row. */
Reach *view_reaches(const Node *view, int operand_axis, int *axis);

/* The rows that read nothing outside `operand_rows`. */
RowRange rows_confined_to(Reach reach, RowRange operand_rows);

/* Whether the node combines all its operand's rows along that axis, in a way that their order cannot change.
 */
bool ignores_order(const Node *node, int axis);

/* Such a node, of rows that come in several parts. */
Node *build_from_parts(Graph *graph, const Node *node, int axis, NodeList parts);

/* Some rows of a node. */
typedef struct Strip {
    const Node *node;
    const Reach *reaches;
    int axis;
    RowRange rows;
} Strip;

/* Its rows, and any more that it takes to read something besides padding. */
RowRange strip_with_operand(Strip strip);

/* Of an operand whose reach has an axis. */
RowSet strip_reads(Strip strip, int operand);

/* Each operand is the rows that strip_reads() names, joined; NULL if there are none. */
Node *build_strip(Graph *graph, Strip strip, Node **operands);

#endif
