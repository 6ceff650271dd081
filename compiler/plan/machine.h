/* What the planner knows about a target, and which kernels that allows. */
#ifndef TENON_PLAN_MACHINE_H
#define TENON_PLAN_MACHINE_H

#include "ir/graph.h"

/* Kernels for dots of signed bytes, where the instructions for them do not work lane by lane. */
typedef enum ByteTiles { NO_BYTE_TILES, DSP_TILES, HELIUM_TILES } ByteTiles;

typedef struct Machine {
    int lanes;       /* of 32 bits in a vector; 1 for scalar code */
    int registers;   /* that can hold them */
    int alignment;   /* of buffers, in bytes */
    int cache_bytes; /* of a core's second level; 0 if there may be none */

    /* It runs one instruction at a time, with no cache to plan for, and has little stack. */
    bool is_microcontroller;
    int float_registers; /* if scalar floats have their own */

    /* The activations of the instruction that sums four byte products per lane: U8, I8 or NO_ELEMENT. */
    Element byte_input;
    bool byte_dot_saturates; /* it sums pairs in 16 bits */
    bool has_word_dot;       /* two 16-bit products per lane */
    /* Two instructions make such a sum, each from half of the vector. A half holds half of every lane's
     * values. */
    bool byte_dot_in_halves, word_dot_in_halves;
    bool multiplies_by_lane; /* an operand may be one lane of a vector, so that a load serves several steps */

    bool multiplies_by_scalar; /* a float operand may be in an integer register */

    ByteTiles byte_tiles; /* `byte_input` is then theirs */

    bool translates_bytes; /* a few instructions take a whole vector of bytes through a table */
    bool stores_narrow;    /* a store takes the bytes of one vector, so none are packed */
    bool shuffles_lanes;   /* an instruction or a few can pick any lanes of two vectors */

    /* Forms of rescaling that are cheaper here than the general one. */
    bool likes_float_rescale;
    bool likes_floor_rescale;
} Machine;

/* How a dot multiplies. */
typedef enum Multiplier {
    MULTIPLY_SCALARS,
    MULTIPLY_LANES, /* one product per lane */
    MULTIPLY_WORDS, /* two */
    MULTIPLY_BYTES, /* four */
} Multiplier;

/* That can hold sums of this type. */
int registers_for(const Machine *machine, Element sum);

/* Whether the runtime has tn_copy and tn_fill. */
bool moves_runs(const Machine *machine);

/* Whether values of this type can be computed in 32-bit lanes. */
bool fits_lanes(Element element);

/* One input channel per output channel, with constant weights. */
bool is_depthwise(const Node *dot);

/* Whether the node is constant, with integers within the range of `element`. */
bool constant_fits(Node *node, Element element);

/* For a dot as lower_graph() leaves it. */
Multiplier choose_multiplier(const Machine *machine, const Node *dot);

#endif
