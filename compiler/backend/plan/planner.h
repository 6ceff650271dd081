/* The planner's working state, shared by the files that make steps. */
#ifndef TENON_BACKEND_PLAN_PLANNER_H
#define TENON_BACKEND_PLAN_PLANNER_H

#include "backend/plan/entry.h"
#include "backend/plan/fuse.h"

/* One graph or body. */
typedef struct Planner {
    Entry *entry;
    Job *job;
    Catalog *catalog;
    Graph *graph;
    Group **groups;
    Place *places;   /* by id; `buffer` is NULL until it is known */
    Place **results; /* by id, of loops, branches and calls */
    int loop_depth;
    int64_t repeats;
    const Layer *layer;
    const struct Planner *outer;
    int64_t trips; /* of the loop whose body this is */
} Planner;

/* steps.c */
Place new_place(Planner *planner, Type type);
Place place_of(Planner *planner, Node *node);
Step *new_step(Planner *planner, StepKind kind, Node *anchor);
void add_step(Planner *planner, Step *step);
void copy_place(Planner *planner, Place from, Place to);
Place dense_copy(Planner *planner, Place from);

/* destinations.c: decides, from the outputs back, where nodes are written so that no copy is needed later. */
void choose_destinations(Planner *planner, const Place *targets);

/* operands.c */
void plan_group(Planner *planner, const Group *group);

/* control.c */
void plan_loop(Planner *planner, Node *loop);
void plan_branch(Planner *planner, Node *branch);
void plan_call(Planner *planner, Node *call);
bool gather_is_address(Planner *planner, Node *gather, Place *place);

/* Moves values, all at once, into the buffers that hold them from one trip or run to the next. */
void commit_values(Planner *planner, Place *values, const Place *homes, int count, int first_step);

/* plan.c: plans `planner->graph`. An output is written to its target, unless that has no buffer. */
void start_planner(Planner *planner, const Place *inputs);
void plan_nodes(Planner *planner, const Place *targets);

#endif
