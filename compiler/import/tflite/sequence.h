/* Runs a recurrent cell along a sequence, with its state in variable tensors. */
#ifndef TENON_IMPORT_TFLITE_SEQUENCE_H
#define TENON_IMPORT_TFLITE_SEQUENCE_H

#include "import/tflite/products.h"

enum { MAX_CELL_STATES = 2 };

/* Replaces the states, each [batch, size], given one step's drive. The first state is the step's output. */
typedef void Advance(Graph *graph, Node *drive, Node **states, const void *cell);

typedef struct Sequence {
    Advance *advance;
    const void *cell;
    int state_input, state_count; /* where the states are among the operator's inputs */
    int64_t state_sizes[MAX_CELL_STATES];
    bool time_major, backward;
} Sequence;

/* `drives` is all that a cell takes from its input, for one step [batch, n] or for many, with a further axis
 * for time. The outputs are laid out alike. */
Node *run_sequence(Operation *op, Node *drives, const Sequence *sequence);

/* Sets the one or two outputs of a bidirectional layer. */
void set_both_directions(Operation *op, Node *forward, Node *backward, bool merge);

#endif
