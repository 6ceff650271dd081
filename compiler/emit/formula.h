/* A step's fused maps, applied to values in a nest: the same code ends every kind of kernel. */
#ifndef TENON_EMIT_FORMULA_H
#define TENON_EMIT_FORMULA_H

#include "emit/nest.h"

typedef struct BoundFormula {
    Nest *nest;
    const Formula *formula;
    Access **leaves; /* NULL for one that is the same everywhere */
    Access *output;  /* NULL if the result is not stored */
    int lanes;
    const char *function;
    bool *is_read; /* by leaf: whether the function takes it */
} BoundFormula;

/* One scalar or vector of a tile. */
typedef struct Slot {
    const char *value; /* the anchor's; NULL if the formula has none */
    Shift shift;
    int count; /* of lanes in use */
} Slot;

typedef LIST(Slot) SlotList;

/* Slots without values that cover `length` elements along the lane axis. */
SlotList slots_of_run(const Nest *nest, int64_t length, int lanes);

/* Adds the formula's operands to the nest, and the step's output too if it is the step's last formula. */
BoundFormula *bind_formula(Nest *nest, const Formula *formula);

/* Whether it can be computed in vectors, and how many of its maps would then go lane by lane. */
bool formula_fits_lanes(const Formula *formula);
int formula_lanewise_count(Job *job, const Formula *formula);

/* Once the nest's axes are settled: writes the formula's function. */
void define_formula(BoundFormula *bound, int lanes);

const char *formula_value(BoundFormula *bound, Slot slot);

/* Computes the slots, and stores them in the step's output. */
void finish_slots(BoundFormula *bound, SlotList slots);

/* kernels/transpose.c: writes the whole of a map, if turning it in registers suits it. */
bool try_transposing(BoundFormula *bound);

/* Stores one value for each slot. */
void store_slots(Nest *nest, const Access *output, int lanes, SlotList slots);

#endif
