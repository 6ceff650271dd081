/* Finds which float values a half type can hold without harm. convert_floats.c acts on the answer. */
#ifndef TENON_PASSES_PRECISION_H
#define TENON_PASSES_PRECISION_H

#include "ir/graph.h"
#include "support/table.h"

typedef struct Precision Precision;
typedef LIST(Precision *) PrecisionList;

struct Precision {
    Node *node;
    Element original;   /* its type before any conversion */
    Element narrow;     /* what it is stored in, unless it is wide */
    bool is_wide;       /* it keeps the digits and the range of f32 */
    bool is_angle;      /* its whole part is taken off or read, so even its large values need every digit */
    bool is_far;        /* it is likely to leave the range of f16 */
    bool keeps_input;   /* of a dot: its first operand is not rounded */
    bool keeps_weights; /* nor are its weights */

    /* The rest is for precision.c. Values also flow into and out of bodies, and into states. */
    PrecisionList sources, readers;
    bool is_output, is_queued;
    bool follows_dot;   /* some dot comes before it */
    bool is_delicate;   /* a logarithm, a root or a divisor depends on it, so 0 is far from 1e-9 */
    bool is_read_whole; /* a dot reads all of it rounded */
};

/* Covers the model and its bodies, which must be swept. Without a dtype, a node's narrow type is its own. */
Table *find_precisions(Graph *model, Element dtype);
Precision *precision_of(const Table *precisions, const Node *node);

/* Whether each element of the result is one of a float operand, or its negative. Rounding before such a node
 * is the same as rounding after it. */
bool node_only_selects(const Node *node);

/* Whether the type has the range for it: nothing overflows, and not everything sinks below its precision. */
bool tensor_is_in_range(const Tensor *tensor, Element element);

#endif
