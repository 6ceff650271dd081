/* The C of a run in slices. The steps are in one function, which returns at a point once its slice is full,
 * and jumps back to that point when it is called again. So the run's variables are in the context, where
 * `progress` points. */
#ifndef TENON_BACKEND_PRINT_PROGRESS_H
#define TENON_BACKEND_PRINT_PROGRESS_H

#include "backend/print/team.h"

struct Progress {
    Members members;
    int points;
};

/* Gives the printer a Progress, under --resumable. */
void start_progress(Printer *printer);

/* Declares `progress`, if there is one. */
void find_progress(const Printer *printer, CFunction *body);

/* The run may pause here, before so much work. Without --resumable, this writes nothing. */
void write_point(Printer *printer, CFunction *body, Code *work);

/* The loops over a phase's cuts from `first` up to `end`, and the work of the piece inside them all. */
void open_cuts(Printer *printer, CFunction *body, const Phase *phase, int first, int end);
Code *piece_work(Printer *printer, const Phase *phase);

/* tn_slide() of a buffer, by pieces. The three numbers are in bytes. */
void slide_by_pieces(Printer *printer, CFunction *body, Code *buffer, Code *const numbers[3]);

/* Writes the entry's progress, the function of its steps, and its PREFIX_run. `start` is the body of
 * PREFIX_start, which has checked the sizes. */
void finish_progress(Text *text, Printer *printer, CFunction *start, CFunction *steps);

void end_any_run(const Printer *printer, CFunction *body);

/* NAME_resume, for all the entries. */
void write_resume(Text *text, Printer *printer);

#endif
