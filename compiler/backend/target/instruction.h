/* The instructions that dots multiply with. Each is a row of data: the dot and depthwise generators know none
 * of them by name. */
#ifndef TENON_BACKEND_TARGET_INSTRUCTION_H
#define TENON_BACKEND_TARGET_INSTRUCTION_H

#include "ir/graph.h"

/* The kernels that an instruction serves. */
enum { FOR_DOTS = 1, FOR_DEPTHWISE = 2, FOR_BLOCKS = 4 };

/* What must hold of a dot, beyond its types. */
enum {
    NEEDS_PAIRS_IN_16_BITS = 1, /* the sum of any two neighbouring products */
    NEEDS_NO_LEAST_WEIGHT = 2,  /* no weight is -128 */
    NEEDS_ONE_RUN = 4,          /* the input is one run of one pixel */
    NEEDS_REQUANTIZER = 8,      /* the machine's own rescaling follows, and no sum comes near 32 bits */
    /* Each odd channel's weights, times 256, are added to its even neighbour's, and are never widened. The
     * odd sums must fit 24 bits. */
    NEEDS_PACKED_PAIRS = 16,
    NEEDS_SUMS_IN_16_BITS = 32,   /* of block weights: it adds several steps' pairs of products up there */
    NEEDS_PACKED_WEIGHTS = 64,    /* so the depth has a fixed length too */
    NEEDS_PLAIN_OPERANDS = 128,   /* no halves, no codes with scales, and not several weights to a byte */
    NEEDS_FULL_VECTORS = 256,     /* a later row has vectors of half the length */
    NEEDS_FOURS_IN_16_BITS = 512, /* the sum of every other product of eight, where runs are long enough */
};

typedef enum InputForm {
    INPUT_IN_PLACE,
    INPUT_GATHERED,    /* a dot's short runs are first copied into one, in a panel */
    INPUT_WIDENED,     /* a dot's input goes into a panel, with 16 bits each: by step, then pixel */
    INPUT_INTERLEAVED, /* k rows of a depthwise input are first interleaved, so that a lane holds k taps */
    INPUT_PAIRED,      /* two taps of a depthwise input, $v and $u, are joined as they are loaded. A lone
 tap takes the low weight if $i is 1, and the high one if it is 2 */
} InputForm;

/* How an operand reaches a register. In the code, $a is its address and $v its ordinary load, of type $e. For
 * m pixels, $b is the second one's address. If the instruction streams or moves pointers, $a is a pointer
 * that the load moves on by $d elements, and $p is the pixel's number. */
typedef struct Load {
    const char *code; /* NULL for the ordinary load */
    const char *type; /* NULL for the sums' scalar or vector */
    int parts;        /* if not 0, one load gives up to this many neighbouring operands: $n of them */
    const char *part; /* operand $i of the load $v; NULL if the multiply takes $i itself */
    int most_pixels;  /* if not 0, a larger tile has no register for a second part */
    int lone_parts;   /* if not 0, a tile of one pixel has the registers for so many */
} Load;

typedef struct TileShape {
    int pixels, vectors;
} TileShape;

enum { ALL_LANES = 0, MOST_STAGES = 5, MOST_TILE_SHAPES = 8 };

/* One multiply-add takes k elements of the depth, for each of m pixels and n channels. The n weights' worth
 * of one such step are called a vector, whatever register holds them. */
typedef struct Instruction {
    const char *name;
    unsigned uses, needs;
    Element input, weights; /* NO_ELEMENT for any that an ordinary load can widen */
    Element sum;            /* F32 serves the half types too, and a scalar I64 or F64 every narrower type */
    int m, n, k;            /* n may be ALL_LANES */
    bool is_scalar;
    /* Its lanes lie along the depth, so it reads weights that nobody packed. k is then for one lane. */
    bool is_along_depth;
    /* Each channel has two lanes, which are added at the end. It is for outputs that would leave half a
     * vector empty. */
    bool pairs_lanes;

    /* The order of a vector's weights is by channel, then depth; with `in_halves`, first the lower half of
     * every channel's depth, or the first two of a longer one. With `swaps_middle`, each four elements of a
     * run are taken in the order 0, 2, 1, 3. */
    bool in_halves, swaps_middle;
    InputForm input_form;
    const char *interleave;
    const char *aligned_interleave; /* for loads of whole vectors, which then need no code of their own */

    /* A tile is a function of its own, whose pointers move as they load. Biases and the requantizer's
     * constants lie between the weights. */
    bool streams;
    bool moves_pointers; /* only that, and only for inputs and weights: its loads take no offset */

    Load load_input, load_weights;
    Load load_bias;                  /* from a stream, if not as a weight */
    const char *load_narrow_weights; /* from bytes, for an instruction that takes 16 bits */
    const char *unpack; /* weight $i of those in each element of $v: $l + $t * the $b bits from bit $p */
    const char *unpacked_type; /* if not the load's */
    /* If not 0, it takes only signed weights of a few bits, and unpacks each to the top of so many. That
     * needs no sign extension, and the sums are shifted down at the end. */
    int raises_to;
    bool holds_packed; /* a load of such weights stays in its register for all its steps */
    /* If not NULL, a step is two multiplies of words, each with half of its k. This gives half $i of the
     * bytes $v. The row is only for bytes, and for so many pixels that a block is worth widening once. */
    const char *widen;

    /* Statements that add $x times $w to $s, each written for `together` products before the next, so that a
     * core that runs in order need not wait. $t is a free name, and $i the input's part. */
    const char *multiply[MOST_STAGES];
    int together;
    const char *first_multiply; /* if a sum's first product is cheaper than that */
    /* Adds a whole run of $n steps, at $x and $w, to the four sums $0 to $3 of a tile that has so many. */
    const char *multiply_run;
    const char *flush;  /* products are summed in 16 bits, and this adds them to $s */
    const char *settle; /* makes the C compiler finish $s before it starts the next taps that are together */

    /* The epilogue takes one pixel's `result_channels` sums as a value: part $i of the accumulators $0 to $3.
     */
    const char *sum_type, *result;
    const char *put_aside;     /* declares $t, and stores the finished $s there for `result` to take */
    const char *start;         /* makes a sum from the first values of its results, $0 and $1 */
    const char *raised_result; /* the same times 256, if that is cheaper than a shift */
    int result_channels;       /* 0 for the machine's lanes */

    /* For the choice of a tile. */
    int operations;        /* in one multiply-add */
    int input_operations;  /* beyond the load, for each pixel */
    int weight_operations; /* and for each vector */
    bool waits_for_sum;    /* it takes several cycles before its sum can be added to again */
    int unrolled_steps; /* if not 0: so many make a trip, for cores that cannot hide a loop's own instructions
                         */
    int temporaries;    /* registers */
    int registers;      /* if its sums have other registers than the machine's */
    bool holds_inputs;  /* all the pixels' inputs are loaded first, and then each weight */
    int taps_together;  /* a depthwise tile holds this many weights, and loads each input once */
    TileShape shapes[MOST_TILE_SHAPES]; /* if the tiles that fit the registers follow no rule */
    /* If not 0, its loads take an offset, so the pixels of a row share a pointer. Only a tile of so many
     * pixels has the registers to cross rows. */
    int most_own_pointers;
    int longest_loop; /* in instructions, if it streams */
} Instruction;

/* Every machine has these, after its own. The list ends in NULL. */
extern const Instruction *const common_instructions[];

extern const Instruction *const avx2_instructions[], *const vnni_instructions[];
extern const Instruction *const neon_instructions[], *const sdot_instructions[], *const i8mm_instructions[];
extern const Instruction *const sse2_as_vnni_instructions[], *const avx2_as_vnni_instructions[];
extern const Instruction *const armv7_instructions[], *const rvv_instructions[], *const wasm_instructions[];
extern const Instruction *const m0_instructions[], *const m3_instructions[], *const rv32_instructions[];
extern const Instruction *const dsp_instructions[], *const helium_instructions[];

#endif
