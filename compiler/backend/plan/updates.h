/* Updates in place. An update gives a new version of a tensor: a scatter, a concat that keeps part of its
 * operand, a loop's carried value, or a result of a branch or a call that comes from one of its operands. It
 * can take over the old version's buffer once nothing else in that buffer will be read again. */
#ifndef TENON_BACKEND_PLAN_UPDATES_H
#define TENON_BACKEND_PLAN_UPDATES_H

#include "backend/plan/planner.h"

typedef struct Update {
    Place place;     /* of the new version, in the old one's buffer */
    NodeList kept;   /* the operands that it takes from there, once for each use */
    Interval extent; /* of a concat: the first and last elements of the new places of those operands */
    int64_t shift;   /* and how many elements further on they lie now */
} Update;

/* An operand of a concat, and the index in the result at which it starts. */
typedef struct Part {
    Node *node;
    int64_t corner[MAX_RANK];
    const Length *start; /* if not NULL, it starts that much further along the concat's axis */
} Part;

typedef LIST(Part) PartList;

/* The concat's operands. With `is_update`, its inner concats are replaced by their own operands. */
PartList concat_parts(const Planner *planner, const Node *concat, bool is_update);

/* Where the part belongs if the concat is at `whole`. */
Place place_of_part(Job *job, Place whole, const Node *concat, const Part *part);

/* A scatter at constant indices becomes concats within concats, one for each axis. */
bool is_inner_concat(const Node *operand, const Node *concat);

/* Fills in `is_carried` and `old_version` for every node. */
void find_concat_updates(const Planner *planner);

/* The concat that has all of `old` as an operand, if `next` is a slice of it or slides `old` along; else
 * NULL. */
Node *window_around(const Planner *planner, const Node *old, const Node *next);

/* Records where a node's value is, or will be. */
void set_place(Planner *planner, Node *node, Place place);

/* Forbids updates in a buffer whose values an enclosing graph still needs. */
void protect_buffer(Planner *planner, Buffer *buffer);
bool buffer_is_protected(Planner *planner, Buffer *buffer);

/* Whether the node is an update that other readers of the old version should go before. */
bool update_should_wait(Planner *planner, Node *node);

/* Takes over the old version's buffer for the node, or for that result of it. Smaller values that are still
 * needed are first copied out. False if the update needs a buffer of its own. */
bool claim_buffer(Planner *planner, Node *node, int result, Update *update);

#endif
