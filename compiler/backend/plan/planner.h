/* The planner's working state, shared by the files that make steps. */
#ifndef TENON_BACKEND_PLAN_PLANNER_H
#define TENON_BACKEND_PLAN_PLANNER_H

#include "backend/plan/entry.h"
#include "backend/plan/fuse.h"
#include "support/table.h"

/* What the planner knows about one node. */
typedef struct NodePlan {
    Place place;         /* `buffer` is NULL until it is known */
    const Place *target; /* if it is an output: where it must end up */
    Node *old_version;   /* of a concat that may be done in place: the tensor that it updates */
    NodeList followers; /* that wait for it as if they read it, since it is one of a step's several results */
    int operands_left;  /* that are not planned yet */
    int uses_left;      /* that no step has made yet; an output's use never ends */
    bool is_planned;
    bool is_absorbed; /* its user's steps read its operands, and it never reaches memory */
    bool is_carried;  /* it is likely to lie in a home */
} NodePlan;

/* One graph or body. */
typedef struct Planner {
    Entry *entry;
    Job *job;
    Catalog *catalog;
    Graph *graph;
    Group **groups; /* these three are by id */
    NodeList *users;
    NodePlan *nodes;
    Table residents; /* by buffer: the nodes that have a place in it */
    int loop_depth;
    int64_t repeats;
    const Layer *layer;
    const struct Planner *outer;
    const Length *trips; /* of the loop whose body this is */
} Planner;

/* steps.c */
Place new_place(Planner *planner, Type type);
Place place_of(Planner *planner, Node *node);
Step *new_step(Planner *planner, StepKind kind, Node *anchor);
void add_step(Planner *planner, Step *step);
Step *copy_place(Planner *planner, Place from, Place to); /* NULL if it is there already */
Place dense_copy(Planner *planner, Place from);

/* Gives each element of the buffer within `extent` the value that lies `shift` elements after it. */
void shift_elements(Planner *planner, Buffer *buffer, Interval extent, int64_t shift);

/* destinations.c: decides, from the outputs back, where nodes are written so that no copy is needed later. */
void choose_destinations(Planner *planner, const Place *targets);

/* operands.c */
void plan_group(Planner *planner, const Group *group);
bool is_left_to_dots(const Planner *planner, const Node *node); /* a gather that they do as they read */
void plan_block_rows(Planner *planner, Node *node);

/* open.c */
void plan_size(Planner *planner, Node *node);
void plan_reshape(Planner *planner, Node *node);
Place packed_elements(Buffer *buffer, Shape shape); /* as callers lay a tensor out */
Place unpacked_copy(Planner *planner, Place from);  /* `from` itself unless it is packed */

/* If the state's next value is a concat onto its end, gives that the state's home as its place. */
void append_in_place(Planner *planner, State state, Place home);

/* control.c */
void plan_loop(Planner *planner, Node *loop);
void plan_branch(Planner *planner, Node *branch);
void plan_call(Planner *planner, Node *call);
bool gather_is_address(Planner *planner, Node *gather, Place *place);

/* homes.c: in `window = concat(old, x); next = window[k:]`, the old value can live inside the window, which
 * saves copying it there. Returns such a home for each value where that pays; the others have no buffer. */
Place *homes_in_windows(Planner *planner, Node *const *olds, Node *const *nexts, int count);

/* Makes the home's buffer outlive the run, and gives it the state's name and first value. */
void make_state(Job *job, Place home, State state);

/* Moves the nodes' values into their homes, as if all at once, and skips homes that have no buffer. Steps
 * from `first_step` on may be changed to write there directly. */
void commit_values(Planner *planner, Node *const *nodes, const Place *homes, int count, int first_step);

/* plan.c: prepares to plan `planner->graph`. */
void start_planner(Planner *planner);

/* Makes its steps. An output is written to its target, unless that has no buffer. */
void plan_nodes(Planner *planner, const Place *inputs, const Place *targets);

#endif
