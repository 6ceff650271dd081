/* A step's fused maps, applied to values in a nest, and the stores of their results. */
#ifndef TENON_BACKEND_PRINT_FORMULA_H
#define TENON_BACKEND_PRINT_FORMULA_H

#include "backend/print/loops.h"

typedef struct FormulaCode {
    Loops *loops;
    const Binding *binding;
    CFunction *function; /* NULL if it has no maps */
    Code *sum, **leaves; /* that function's variables */
} FormulaCode;

/* One scalar or vector of a tile. */
typedef struct Slot {
    Code *value; /* the anchor's; NULL if the formula has none */
    Shift shift;
    int count; /* of lanes in use */
} Slot;

typedef LIST(Slot) SlotList;

/* Slots without values that cover `length` elements along the lane axis. */
SlotList slots_of_run(const Loops *loops, int64_t length, int lanes);

/* Writes the formula's function. */
FormulaCode *define_formula(Loops *loops, const Binding *binding);

Code *formula_value(const FormulaCode *formula, Slot slot);

/* The same for one of several, up to `end`. `shared` starts empty, and keeps what they have in common. */
Code *slot_value(const FormulaCode *code, const Slot *slot, const Slot *end, Table *shared);

/* Computes the slots, and stores them in the step's output. */
void finish_slots(const FormulaCode *formula, SlotList slots);

/* Likewise for a step with siblings. Its maps stand in the loop itself, since a function has one result. */
void finish_siblings(Loops *loops, Slot slot);

/* store.c: stores one value for each slot. */
bool packs_words(const Loops *loops, const Binding *binding);
void store_slots(Loops *loops, const Binding *binding, SlotList slots);

enum { VECTORS_OF_BYTES = 4 }; /* as many as are packed into one */

#endif
