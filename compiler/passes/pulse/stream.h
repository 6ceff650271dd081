/* What the stages of --pulse share. Rows are counted within the latest window, from its oldest. */
#ifndef TENON_PASSES_PULSE_STREAM_H
#define TENON_PASSES_PULSE_STREAM_H

#include "ir/pulse.h"
#include "passes/pulse/pulse.h"
#include "passes/pulse/reach.h"

/* Within `steady`, each row is what the row `shift` further on was in the run before. The rows outside it
 * read padding, or something else that does not move with time. A node with NO_AXIS runs whole. */
typedef struct Drift {
    int axis;
    int64_t shift;
    RowRange steady; /* longer than `shift` */
} Drift;

/* Of one node of the windowed model. */
typedef struct Track {
    Drift drift;
    const Reach *reaches; /* NULL if it reads all of each operand */

    RowSet wanted;     /* by its users */
    RowSet ordered;    /* by those to which the order of the rows matters */
    int64_t reads;     /* of steady rows, by all of those together */
    RowSet computed;   /* in each run */
    RowRange kept;     /* in a state, once a run has put the last `shift` of them there */
    int64_t slot_rows; /* in each slot of its ring: 1 or `shift`. 0 if the kept rows slide instead. */

    const Tensor *start; /* the kept rows after a reset */
} Track;

typedef struct Streaming {
    Job *job;
    Graph *graph;
    PulseOptions options;
    Pulse *pulse;
    NodeList nodes; /* of the windowed model */
    Track *tracks;  /* by their ids */
} Streaming;

/* A node that could keep rows if the pulses were `factor` times as long. */
typedef struct Misfit {
    const Node *node;
    int64_t factor;
} Misfit;

/* The stages, in order. The first gives the first misfit, if there is one. */
Misfit find_drifts(Streaming *stream);
void find_wanted_rows(const Streaming *stream);
void find_starts(const Streaming *stream);
void summarize_stream(const Streaming *stream);
void rebuild_as_stream(const Streaming *stream);

/* Whether the node only maps each row of its first operand in the same way, for its one user, and keeps none.
 */
bool maps_rows_alike(const Streaming *stream, const Node *node);

static inline Strip strip_of(const Streaming *stream, const Node *node, RowRange rows)
{
    const Track *track = &stream->tracks[node->id];
    return (Strip){node, track->reaches, track->drift.axis, rows};
}

/* A node that runs whole is one row. */
static inline RowRange all_rows(const Node *node, Drift drift)
{
    return (RowRange){0, drift.axis == NO_AXIS ? 1 : node->type.shape.dims[drift.axis]};
}

static inline int64_t row_bytes(const Node *node, Drift drift)
{
    return type_bytes(node->type) / all_rows(node, drift).end;
}

/* The kept rows that a run computes. */
static inline RowRange new_rows(const Track *track)
{
    return (RowRange){track->kept.end - track->drift.shift, track->kept.end};
}

#endif
