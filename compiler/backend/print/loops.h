/* Writes the loops of a nest, and the addresses of its tensors inside them. Every kernel's loops go through
 * here. */
#ifndef TENON_BACKEND_PRINT_LOOPS_H
#define TENON_BACKEND_PRINT_LOOPS_H

#include "backend/print/printer.h"

enum { MOST_OWN_POINTERS = 6 };

/* What the functions of one kernel share. */
typedef struct Parameters {
    Printer *printer;
    const char *name;   /* of the layer, as part of a function's */
    Table by_name;      /* the tensors, and the sizes under --favor flash */
    Code *part;         /* the thread's number */
    const Phase *phase; /* of which a call takes one piece; NULL without --resumable */
} Parameters;

typedef struct Pointer {
    Code *variable;
    unsigned absorbed; /* a bit for each axis whose loop it follows by itself */
    int64_t position;  /* the offset that it points at */

    /* A pointer that streams is moved by its loads. How far is settled only when the next one is written. */
    bool streams;
    Code *last_step;
    int64_t last_size;
    unsigned unsettled;        /* loops in which it has not yet loaded */
    int64_t entries[MAX_AXES]; /* its position as each open loop begins a trip */
} Pointer;

/* An access, and the pointers through which it is reached now. */
typedef struct Cursor {
    Access access;
    int64_t run_unit; /* positions along the run that share one stride */
    Pointer *pointers;
    int pointer_count; /* more than one if each pixel of a tile has its own */
    struct Cursor *previous;
} Cursor;

typedef struct OpenAxis {
    Code *index;   /* NULL if there is no loop, or pointers count its trips */
    Code *goes_on; /* then their condition */
    int64_t origin, step, trips;
    int part;        /* see loops_next_part() */
    bool is_piece;   /* of a cut axis */
    bool is_guarded; /* it is the rest of one, which only the last piece takes */
} OpenAxis;

/* The loops along an axis that has a length: see ladder.c. */
typedef struct Ladder {
    Code *index, *end; /* in positions; NULL outside them */
    int64_t step;
    bool repeats;
} Ladder;

/* A variable that holds part of a sum. */
typedef struct Kept {
    Code *value;
    const char *type;
} Kept;

typedef struct Loops {
    Job *job;
    Parameters *parameters;
    const Machine *machine;
    const Kernel *kernel;
    const Nest *nest;
    CFunction *body;
    Cursor *cursors; /* by access */
    OpenAxis axes[MAX_AXES];
    Ladder ladders[MAX_AXES];
    int lane_axis;
    int crossed_axis;              /* whose index counts through the axis before it too */
    Code *rows[MOST_OWN_POINTERS]; /* then that axis' index, for each pixel of the tile */
    bool is_in_tile_function;
    int block;       /* changes wherever a loop begins or ends */
    LIST(Kept) kept; /* what a call that returns inside the open loops must leave for the next */
} Loops;

extern const Shift no_shift;

Loops *start_loops(Parameters *parameters, const Kernel *kernel, const Nest *nest, CFunction *body);

/* A number, which under --favor flash is a parameter. Like layers then have the same text, and so one
 * function. Where all its callers pass the same number, the C compiler makes it a constant again. */
bool takes_sizes(const Loops *loops);
Code *loops_size(const Loops *loops, const char *stem, int64_t value);

/* These go by each axis' step. A last step that would pass the end is moved back, and repeats some work. An
 * axis with a length must be a multiple of its step. */
void loops_open_axes(Loops *loops, int first, int end);
void loops_close_axes(Loops *loops, int first, int end);

/* One loop over the pixels of `axis` and of the axis before it. */
void loops_open_across_rows(Loops *loops, int axis);

/* Opens the loop over the axis' whole steps; on the next call the rest; and then nothing. Each call closes
 * what the last opened, and returns the length of a step, or 0. */
int64_t loops_next_part(Loops *loops, int axis);

/* Likewise, but a fixed axis has just one part, as loops_open_axes() opens it. */
int64_t loops_next_tile(Loops *loops, int axis);

/* A parameter that holds the length; and that or the size of an axis. */
Code *loops_length(const Loops *loops, const char *stem, const Length *length);
Code *loops_count(const Loops *loops, int axis);

/* The index of an open axis, which is 0 where one step needed no loop. */
Code *loops_position(const Loops *loops, int axis);

/* Calls `visit` for each step of the axes from `first` up to `end`, in loops that are unrolled as the nest
 * says. */
typedef void Visit(void *argument, Shift at);
void loops_walk(Loops *loops, int first, int end, Shift at, Visit *visit, void *argument);
int64_t loops_step_length(const Loops *loops, int axis, const Shift *at); /* a last one may be short */

/* What loops.c takes from ladder.c. next_rung() gives the step that follows one of this length, or 0. */
void start_ladder(Loops *loops, int axis);
void end_ladder(Loops *loops, int axis);
void open_rung(Loops *loops, int axis, int64_t step, bool repeats);
void close_rung(Loops *loops, int axis);
int64_t next_rung(const Loops *loops, int axis, int64_t step);
int64_t climb_ladder(Loops *loops, int axis); /* as loops_next_part() */

/* cuts.c: under --resumable. Writers say what to keep, and drop it from `kept` when it is whole. */
const Cut *loops_cut(const Loops *loops, int axis); /* NULL if a call takes the whole axis */
bool loops_stop_inside(const Loops *loops);         /* of a sum */
bool loops_prepare(const Loops *loops);             /* whether this function does; see PhaseKind */
bool loops_compute(const Loops *loops);
void loops_keep(Loops *loops, Code *value, const char *type);
Code *declare_sum(Loops *loops, const char *type, const char *stem, Code *value); /* and keeps it */
Code *piece_start(const Loops *loops, int axis);                                  /* 0 if it is not cut */

/* What loops.c and ladder.c take from there. The bounds count `unit` positions at a time. */
void narrow_to_piece(const Loops *loops, int axis, int64_t unit, Code *bounds[2]);
Code *is_last_piece(const Loops *loops, int axis);
void enter_piece(Loops *loops, int axis);
void leave_piece(Loops *loops, int axis);

/* What loops.c and addresses.c share. */
const char *pointer_type(Job *job, const Access *access);
int64_t cursor_distance(const Loops *loops, const Cursor *cursor, int axis, int64_t positions);
void move_pointer(const Loops *loops, Pointer *pointer, int64_t position);

/* The rest is in addresses.c. */

/* In elements, from where the open loops' indices point. */
int64_t loops_offset(const Loops *loops, const Access *access, const Shift *shift);

Code *loops_address(Loops *loops, const Access *access, const Shift *shift);
Code *loops_element(Loops *loops, const Access *access, const Shift *shift);

/* A value of `count` elements along the lane axis. */
Code *loops_load(Loops *loops, const Access *access, const Shift *shift, int lanes, int count);

/* Until loops_unpin(), the tensor is reached through a new pointer to the loops' position. */
typedef enum Pin {
    PIN_STILL,
    PIN_HIDDEN, /* the C compiler cannot see through it, and so gives no register to each offset from it */
    PIN_STREAM, /* it moves with the loops, if the tile's pixels are evenly spaced */
    PIN_STREAM_EACH, /* each pixel has one that moves */
} Pin;
void loops_pin(Loops *loops, const Access *access, const char *stem, Pin pin);
void loops_unpin(Loops *loops, const Access *access);

/* The pointer, moved to that element, for a load or store of `size` elements that then adds `*step` to it. */
Code *loops_stream(Loops *loops, const Access *access, const Shift *shift, int64_t size, Code **step);

/* Where a pixel of the tile is, or that many channels on from it. */
Shift pixel_shift(const Loops *loops, int pixel, int64_t channel);

#endif
