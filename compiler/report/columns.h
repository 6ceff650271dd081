/* A table for a terminal. */
#ifndef TENON_REPORT_COLUMNS_H
#define TENON_REPORT_COLUMNS_H

#include "support/text.h"

/* Make one with a letter per column, l or r, for the side that it is aligned to. */
typedef struct Columns {
    Job *job;
    const char *alignment;
    bool has_heading;
    StringList cells;
} Columns;

/* One string per column. */
#define ADD_ROW(columns, ...) add_row(columns, (const char *[]){__VA_ARGS__})
void add_row(Columns *columns, const char *const *cells);

/* Leaves out a column that has nothing below a heading. */
void print_columns(Text *text, const Columns *columns);

/* A long name with its middle left out. */
const char *shortened(Job *job, const char *name);

#endif
