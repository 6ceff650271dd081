/* What the backend knows about a processor, and which of its instructions suit a dot. */
#ifndef TENON_BACKEND_TARGET_MACHINE_H
#define TENON_BACKEND_TARGET_MACHINE_H

#include "backend/target/instruction.h"

/* What the target's header does in an instruction or a few. */
enum {
    COPIES_RUNS = 1,      /* tn_copy and tn_fill */
    SHUFFLES_LANES = 2,   /* picks any lanes of two vectors */
    TRANSLATES_BYTES = 4, /* takes a whole vector of bytes through a table */
    PACKS_BYTES = 8,      /* narrows four vectors into one */
    RESCALES_BY_FMA = 16, /* these two forms of rescaling are cheaper than the general one */
    RESCALES_BY_FLOOR = 32,
    PACKS_WORDS = 64,      /* narrows two vectors into one, and clamps them there */
    PACKS_LOW_WORDS = 128, /* as PACKS_BYTES, from the low 16 bits of each lane */
    FOLDS_LOADS = 256,     /* gcc would load an operand again in each multiply, but for TN_HELD */
};

enum { CACHE_LINE = 64 }; /* bytes, on the processors that have caches */

enum { LEAST_ROWS_FOR_REARRANGING = 8 }; /* fewer are one tile, which rearranges its weights as it goes */

/* How a tile that streams turns its sums into codes, where find_sum_rescale() allows. */
typedef enum Requantizer { NO_REQUANTIZER, REQUANTIZE_SMMLA, REQUANTIZE_VQRDMULH } Requantizer;

typedef struct Machine {
    int lanes;         /* of 32 bits in a vector; 1 for scalar code */
    int layout_lanes;  /* if not 0, weights are laid out as for so many, so that several machines can share
                          them */
    int registers;     /* that can hold them */
    int alignment;     /* of buffers, in bytes */
    int cache_bytes;   /* of a core's second level; 0 if there may be none */
    bool single_issue; /* it runs one instruction at a time, so a kernel costs what its instructions count */
    unsigned features;
    const Instruction *const *instructions; /* the best first, ending in NULL */
    Requantizer requantizer;
} Machine;

/* What decides the order of the weights goes by these lanes. */
static inline int layout_lanes(const Machine *machine)
{
    return machine->layout_lanes ? machine->layout_lanes : machine->lanes;
}

/* All that the choice of a kernel may know of a dot's weights. */
typedef struct WeightFacts {
    bool is_constant;

    /* Of floats. */
    double largest;     /* magnitude; infinite if one is NaN */
    double whole_share; /* of those that are whole numbers */

    /* Of integers. */
    Interval range;
    Interval pair_sums;   /* of any two neighbours */
    int64_t largest_four; /* sum of the magnitudes of every other weight of eight */
    bool all_odd;
    bool pairs_can_pack; /* no odd channel's -128 stands over a negative weight of the even channel before */
} WeightFacts;

/* Of the node, reshaped. Weights that are learned, or not constant, may be any of their type. */
WeightFacts weight_facts_of(Node *weights, Shape shape);

/* Whether values of this type, or all those of a node and its operands, can be computed in 32-bit lanes. */
bool fits_lanes(Element element);
bool node_fits_lanes(const Node *node);

/* Whether a vector of elements that far apart is picked from whole vectors, and not loaded lane by lane. */
enum { LARGEST_SHUFFLED_STRIDE = 4 };
bool loads_by_shuffles(const Machine *machine, int64_t stride);

/* Whether the node is constant, with integers within the range of `element`. */
bool constant_fits(Node *node, Element element);

/* Whether the node is a rescale that clamps to all of a byte's range, as a store that packs does. */
bool saturates_to_bytes(const Node *node);

/* Whether it slides a window over each channel alone, with constant weights. */
bool is_depthwise(const Node *dot);

/* Whether its depthwise tiles have no loop over the taps. Which of them share 16 bits goes by their weights.
 */
bool lists_every_tap(const Instruction *instruction);

/* Whether it gathers along the last axis, by a list of constant indices. */
bool picks_channels(const Node *node);

/* Whether a step of the depth can start at any element of a pixel that a table names. */
bool instruction_can_pick(const Instruction *instruction);

/* Whether the node is a pointwise dot that would lose little by picking its channels, in so many runs, from a
 * wider tensor. */
bool dot_may_pick(const Machine *machine, const Node *dot, int64_t runs);

/* The machine's instruction at this position, the common ones included; NULL past the last. */
const Instruction *instruction_at(const Machine *machine, int position);

/* Whether it could multiply by this dot's weights, if the input had the instruction's type and that range. */
bool instruction_suits(const Machine *machine, const Instruction *instruction, const Node *dot,
                       const WeightFacts *weights, Interval input);

/* The first instruction after `previous`, which may be NULL, that takes the dot as it is. The last always
 * does. */
const Instruction *next_instruction(const Machine *machine, const Instruction *previous, const Node *dot,
                                    const WeightFacts *weights);

/* The first that multiplies weights of this format by codes of -127 to 127; NULL if there is none. */
const Instruction *choose_block_instruction(const Machine *machine, const BlockFormat *format);

/* How much of a group's depth it can take into one sum. */
int block_span(const Instruction *instruction, const BlockFormat *format);

/* How far the bytes that it multiplies lie above the weights' levels. */
int block_excess(const Instruction *instruction, const BlockFormat *format);

#endif
