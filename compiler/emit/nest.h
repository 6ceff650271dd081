/* A nest of loops over a shape, and the tensors that it steps through. */
#ifndef TENON_EMIT_NEST_H
#define TENON_EMIT_NEST_H

#include "emit/kernel.h"

/* A tensor as the nest sees it. It becomes a parameter of the kernel when its address is first asked for. */
typedef struct Access {
    const char *name;
    Place place;
    bool is_written;
    bool is_pinned;            /* see nest_pin */
    int64_t strides[MAX_RANK]; /* in elements, by the nest's axes */
    /* Of an output whose values come as indices of this type, and go through the table once they are packed.
     */
    const struct Access *table;
    Element table_index;
} Access;

typedef struct Nest {
    Kernel *kernel;
    Job *job;
    Shape shape;
    LIST(Access *) accesses;
    const char *indices[MAX_RANK]; /* the variable of each open loop */
    int64_t origins[MAX_RANK];     /* the position on an axis that needed no loop */
    int lane_axis;                 /* along which vectors lie */
    int split_axis;                /* whose loops threads share, or -1 */
} Nest;

Nest *nest_new(Kernel *kernel, Shape shape);

/* Takes the strides from the place. Change them afterwards if it has another shape than the nest. */
Access *nest_access(Nest *nest, const char *name, Place place, bool is_written);
Element access_element(const Access *access);

/* Before any loop is opened, the axes can be rearranged. Every access follows. */
int nest_merge(Nest *nest, int first, int end); /* drops and joins what it can there; returns the new end */
void nest_move_axis(Nest *nest, int from, int to);
void nest_split_axis(Nest *nest, int axis, int64_t inner); /* into [size / inner, inner] */
void nest_insert_axis(Nest *nest, int at);                 /* of size 1 */

/* Moves a factor of the axis before the last into the last, so that it fills vectors better. Constants that
 * depend on the last axis alone are repeated to suit. nest_widen chooses the factor, which may be 1. */
bool nest_can_widen(const Nest *nest);
void nest_widen_by(Nest *nest, int64_t factor);
void nest_widen(Nest *nest, int lanes);

/* Lets threads share the loops over `axis`, if they have enough trips of `step`. */
void nest_offer_split(Nest *nest, int axis, int64_t step);

/* A loop from `first` to `end`. A last step that would pass the end is moved back, and repeats some work. */
void nest_open_range(Nest *nest, int axis, int64_t first, int64_t end, int64_t step);
void nest_open(Nest *nest, int axis, int64_t step);
void nest_close(Nest *nest, int axis);

/* Loops in steps of 1 over the axes from `first` up to `end`. */
void nest_open_axes(Nest *nest, int first, int end);
void nest_close_axes(Nest *nest, int first, int end);

/* A position relative to the loops' own. */
typedef struct Shift {
    int64_t along[MAX_RANK];
} Shift;

int64_t shift_offset(const Nest *nest, const Access *access, const Shift *shift);

/* "i0 * 12 + i1 + offset", "name + that" and "name[that]". */
const char *nest_index(const Nest *nest, const Access *access, int64_t offset);
const char *nest_address(const Nest *nest, const Access *access, int64_t offset);
const char *nest_element(const Nest *nest, const Access *access, int64_t offset);

/* The tensor through a pointer to the loops' position, which the C compiler cannot see through. It then gives
 * no register to each offset from there. For vector targets. */
Access *nest_pin(const Nest *nest, const Access *access);

/* `sum` + `variable` * factor, or + factor if there is no variable; "" stands for 0. */
const char *add_term(Job *job, const char *sum, const char *variable, int64_t factor);

/* A value of `count` elements along the lane axis. It may write lines. */
const char *nest_load(Nest *nest, const Access *access, int64_t offset, int lanes, int count);

#endif
