/* The C of a run that threads share. The run function checks the sizes and starts the team. A second function
 * leads, and each stage is one more. Their variables are in a frame, to which `run` points. */
#ifndef TENON_BACKEND_PRINT_TEAM_H
#define TENON_BACKEND_PRINT_TEAM_H

#include "backend/allocate/teamwork.h"
#include "backend/print/printer.h"

/* Of a struct that holds a run's variables. */
typedef struct Members {
    Text text;
    Table names;
} Members;

struct Team {
    Members members; /* of the frame */
    Text stages;     /* the functions */
    int loop_head;   /* if the stage at hand takes a loop's trips: that step; else -1 */
    Table locals;    /* the names of the variables that such a stage declares */
};

/* Gives the printer a team, if the entry has work for one. */
void start_team(Printer *printer);

/* Declares `run`, in the function that starts the team. */
void declare_frame(const Printer *printer, CFunction *body);

/* Makes the run function's buffers variables of the run. */
void keep_ports(Printer *printer, CFunction *body);

/* Those that PREFIX_run passes on. */
const char *run_arguments(const Printer *printer);

/* What stands before the = that first sets a variable of the run, and how it is named after that. They serve
 * with no team too. */
const char *declare_run_variable(Printer *printer, const char *type, const char *name);
const char *run_variable(const Printer *printer, const char *name);

/* Whether the stage at hand uses its thread's own copy. */
bool is_threads_own(const Printer *printer, const Buffer *buffer);

/* A function that has `run` and `context`. */
CFunction *new_stage(Printer *printer);

/* Defines it, with its part's number in `parameter`, and has `leader` run it. */
void finish_stage(Printer *printer, CFunction *stage, const char *parameter, const Step *step, Worth worth,
                  CFunction *leader);

/* Writes the frame, the stages and the leader, and has `body` run them. */
void finish_team(Text *text, Printer *printer, CFunction *leader, CFunction *body);

/* PREFIX_run, which calls PREFIX_run_on. */
void write_run_without_pool(Text *text, const Printer *printer);

#endif
