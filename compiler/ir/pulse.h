/* What --pulse made of a model, for reports and for the header. A row is a position along the time axis. */
#ifndef TENON_IR_PULSE_H
#define TENON_IR_PULSE_H

#include "ir/graph.h"

typedef struct PulsedInput {
    int port; /* its index in the graph's inputs */
    int axis;
    int64_t frames, window; /* the rows that a run takes, and those that the model sees */
} PulsedInput;

typedef struct PulsedLayer {
    const Layer *layer;
    int64_t rows;       /* of its result on a whole window; 0 if it runs whole */
    int64_t new_rows;   /* that a run computes for the first time */
    int64_t again_rows; /* that a run computes although an earlier one did */
    int64_t kept_rows, kept_bytes;
    bool has_ring; /* otherwise the kept rows slide */
} PulsedLayer;

struct Pulse {
    LIST(PulsedInput) inputs;
    LIST(PulsedLayer) layers; /* those that depend on a pulsed input */
    int64_t whole_macs, macs; /* of the dots outside loops and branches, before and after */
};

#endif
