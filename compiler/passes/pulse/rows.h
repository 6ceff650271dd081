/* Sets of rows. A row is a position along a tensor's time axis. */
#ifndef TENON_PASSES_PULSE_ROWS_H
#define TENON_PASSES_PULSE_ROWS_H

#include "support/job.h"

/* From `first` up to but not `end`. It is empty if those are in the wrong order. */
typedef struct RowRange {
    int64_t first, end;
} RowRange;

/* In order, and none is empty or touches another. */
typedef LIST(RowRange) RowSet;

int64_t range_count(RowRange range);
RowRange range_overlap(RowRange a, RowRange b);
bool range_holds(RowRange outer, RowRange inner);

/* These leave their operands as they are. */
RowSet rows_in(Job *job, RowRange range);
RowSet rows_united(Job *job, RowSet a, RowSet b);
RowSet rows_within(Job *job, RowSet rows, RowRange range);
RowSet rows_without(Job *job, RowSet rows, RowRange range);

/* With its narrowest gaps filled, until at most `most` ranges are left. */
RowSet rows_coarsened(Job *job, RowSet rows, int most);

int64_t rows_count(RowSet rows);
RowRange rows_hull(RowSet rows);

#endif
