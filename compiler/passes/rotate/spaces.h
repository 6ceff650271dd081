/* Which tensors can be rotated together without changing a graph's function, and which constants must turn
 * with them.
 *
 * A space is a connected set of tensors. Each is cut along one axis into vectors of the space's size, and all
 * of those turn by the same orthogonal matrix. Only sums, factors that are the same for a whole vector, and
 * inner products may meet them. */
#ifndef TENON_PASSES_ROTATE_SPACES_H
#define TENON_PASSES_ROTATE_SPACES_H

#include "ir/graph.h"

/* A constant operand. */
typedef struct Turned {
    Node *user;
    int operand;
    int axis;           /* counted from the last, which is 0 */
    int64_t length;     /* of that axis, to which the constant may have to be broadcast */
    const bool *chosen; /* of a dot that is a source: the rows that turn, with their biases */
    bool is_source;     /* its values join the space, rather than read it */
} Turned;

typedef struct Space {
    int64_t size;
    LIST(Turned) constants;
    NodeList gains; /* a norm's multiplies and adds by constants, which must move into the dots after them */
    NodeList centerings; /* x - mean(x): each becomes x, once every source has lost its mean */
} Space;

typedef LIST(Space) SpaceList;

/* They share no tensor. */
SpaceList find_spaces(Graph *graph);

#endif
