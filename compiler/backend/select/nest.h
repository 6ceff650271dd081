/* A kernel's loops, as data: their axes, and the tensors that they step through. */
#ifndef TENON_BACKEND_SELECT_NEST_H
#define TENON_BACKEND_SELECT_NEST_H

#include "backend/plan/entry.h"

/* A tensor's axes, and those that a dot adds: groups, portions and their own two, taps, a run, and a panel's.
 */
enum { MAX_AXES = MAX_RANK + MAX_SPATIAL_RANK + 8, NO_AXIS = -1 };

typedef struct Axis {
    int64_t size;
    int64_t step;         /* positions that the loop's body takes at a time */
    int64_t unroll;       /* where the loop is walked: steps in a trip, or 0 to write them all out */
    const char *name;     /* of its index */
    const Length *length; /* if it is open; `size` is then its room */
} Axis;

/* A tensor as the nest sees it. Accesses with one name are one parameter of the kernel. */
typedef struct Access {
    const char *name;
    Place place;
    bool is_written;
    int number;                /* among the nest's */
    int64_t strides[MAX_AXES]; /* in elements */
    int64_t offset;            /* from the place's first element */
    int64_t from_parameter;    /* to that element, if an earlier access of its name has another place */
    int64_t reach;             /* how many elements it touches beyond each position */
    int64_t pixel_stride;      /* of a panel: from one pixel of a tile to the next */
    int64_t part_stride;       /* of scratch: from one thread's to the next */
} Access;

typedef struct Nest {
    Job *job;
    int rank;
    Axis axes[MAX_AXES];
    LIST(Access *) accesses;
    int lane_axis;        /* along which vectors lie */
    int split_axis;       /* whose loops threads share */
    int run_axis;         /* of a dot's depth, along which its instruction takes several elements */
    bool remainder_first; /* steps that fill no trip come before the loop */
} Nest;

/* A position relative to that of the open loops. */
typedef struct Shift {
    int64_t along[MAX_AXES];
    int64_t extra; /* elements */
    int pixel;     /* of the tile */
} Shift;

typedef LIST(Nest *) NestList;

Nest *new_nest(Job *job, Shape shape);
Nest *copy_nest(const Nest *nest);                          /* with accesses of its own */
int64_t nest_product(const Nest *nest, int first, int end); /* of the sizes of those axes */

/* Sets an axis's size, and its length unless that is a constant. */
void nest_set_length(Nest *nest, int axis, const Length *length);
const Length *nest_length(const Nest *nest, int axis);

/* Takes the strides from the place. Change them afterwards if it has another shape than the nest. */
Access *nest_access(Nest *nest, const char *name, Place place, bool is_written);
Element access_element(const Access *access);
void clear_strides(Access *access);

/* The first and last elements that it touches, from its place's first. False if it touches none. */
bool access_extent(const Nest *nest, const Access *access, Interval *extent);

/* How many bytes it reads past its place's last element. */
int64_t access_overread(const Nest *nest, const Access *access);

/* These rearrange the axes. Every access follows. */
int nest_add_axis(Nest *nest, const char *name, int64_t size); /* last; nothing moves along it yet */
int nest_merge(Nest *nest, int first, int end); /* drops and joins what it can there; returns the new end */
void nest_move_axis(Nest *nest, int from, int to);
void nest_split_axis(Nest *nest, int axis, int64_t inner); /* into [size / inner, inner] */
void nest_insert_axis(Nest *nest, int at);                 /* of size 1 */

/* Moves a factor of the axis before the last into the last, so that it fills vectors better. Constants that
 * depend on the last axis alone are repeated to suit. nest_widen chooses the factor, which may be 1. An open
 * axis is rounded up to a multiple of it, so that needs tensors with nothing in the rest of their room. */
bool nest_can_widen(const Nest *nest);
void nest_widen_by(Nest *nest, int64_t factor);
void nest_widen(Nest *nest, int lanes);

/* Lets `parts` threads share the loop over `axis`, if they share none yet and it has enough trips. */
void nest_offer_split(Nest *nest, int axis, int parts);

/* If they still share none: of the axes before `end`, the one that leaves them idle least. */
void nest_split_unevenly(Nest *nest, int end, int parts);

#endif
