/* Under --resumable, a kernel that is too much for one slice is called many times, each for a piece of its
 * nest. Work is counted in multiply-adds, and other operations as about so many of those. */
#ifndef TENON_BACKEND_SELECT_PIECES_H
#define TENON_BACKEND_SELECT_PIECES_H

#include "backend/select/nest.h"

enum {
    LEAST_WORK = 16, /* of a call or a trip, however little it does; as in tenon_slices.h */
    PIECES_IN_SLICE =
        4, /* so that a slice is at least three quarters full when the next piece does not fit */
    LEAST_RUN_PIECE = 64, /* elements or bytes that are worth a call of a copy */
};

/* The caller counts along the axis, and each call takes the positions from that count on. Where threads share
 * the axis, it counts from the start of each one's share. */
typedef struct Cut {
    int axis;
    int64_t piece;      /* positions that a call takes */
    const Length *span; /* where the count ends */
    bool is_inside; /* of one sum or one panel: a call that leaves some of it returns right after its piece */
} Cut;

/* An open axis, of which a piece has fewer than `most` positions if the length ends sooner. */
typedef struct OpenFactor {
    const Length *length;
    int64_t most;
    int cut;   /* its index, or -1 */
    int parts; /* the threads that share it, or 1 */
} OpenFactor;

/* Many kernels prepare something, such as a panel or a heap, that several of their pieces then use.
 * Compressed weights are unpacked before even that. */
typedef enum PhaseKind { PHASE_WHOLE, PHASE_UNPACKING, PHASE_PREPARING, PHASE_COMPUTING } PhaseKind;

/* One function of a kernel, and the loops that call it. */
typedef struct Phase {
    PhaseKind kind;
    const Nest *nest; /* NULL for all the kernel's, of which none is cut */
    LIST(Cut) cuts;   /* the outermost first */
    int shared_cuts;  /* so many of their loops are around all the later phases too */
    int64_t work;     /* of a piece, at the largest sizes */
    LIST(OpenFactor) factors;
} Phase;

typedef struct Pieces {
    LIST(Phase) phases; /* in turn; none without --resumable */
    Access *kept;       /* scratch, where sums wait for their next piece; or NULL */
    int64_t kept_size;  /* bytes for each */
} Pieces;

/* The bytes that one call moves, when a window or a state slides. */
int64_t slide_piece(const EmitOptions *options);

#endif
