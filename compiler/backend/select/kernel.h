/* How one step is computed, as plain data. Selection fills it in; the verifier, the reports and the printer
 * read it. */
#ifndef TENON_BACKEND_SELECT_KERNEL_H
#define TENON_BACKEND_SELECT_KERNEL_H

#include "backend/select/layout.h"
#include "backend/select/pieces.h"
#include "backend/target/sum_rescale.h"

/* A formula, with its operands in a nest. */
typedef struct Binding {
    Formula formula;
    const Node *sum;   /* whose value the kernel hands it, or NULL */
    Access **leaves;   /* NULL for one that is the same everywhere */
    Access *output;    /* NULL if the result is not stored */
    Access **siblings; /* where the step's siblings are stored */
    int lanes;
    const Access *table;  /* of a last look-up from bytes to bytes, which is left to the store */
    const Node *to_words; /* a cast to 16 bits that is left to the store, with the clamp after it; or NULL */
} Binding;

/* The code is (high word of raised sum * multiplier + offset) >> shift, exactly. */
typedef struct Line {
    int32_t multiplier, offset;
    int shift;
} Line;

/* A rescale that the machine's requantizer does, ahead of the epilogue. */
typedef struct Requantization {
    const SumRescale *rescale;
    bool is_uniform; /* its constants are in the code, and not in the stream */
    /* The rest is for SMMLA. */
    int raise;        /* how far each sum is shifted up; in a depthwise tile, the least */
    uint8_t *raises;  /* a depthwise tile's weights are shifted instead, by these; else NULL */
    int common_shift; /* 0 if each channel has its own */
    Line *lines;
} Requantization;

/* One multiply-add for each column of a depthwise tile. */
typedef struct Tap {
    Shift at[2]; /* what it reads; the second if the instruction pairs taps, and has_pair */
    bool has_pair;
    int64_t offset;     /* of the first, in elements */
    int row;            /* of the tile */
    int load, part;     /* which of the loads of weights it takes, and the instruction's $i */
    int64_t weights[4]; /* for each of that load's k weights, its tap among the listed ones, or -1 */
    bool ends_batch;    /* of taps whose weights are held together, or whose products are summed in 16 bits */
} Tap;

typedef LIST(const Kernel *) KernelList;

/* A dot, a depthwise dot or a pool. A tile of sums, some pixels by some vectors of channels, stays in
 * registers while the depth goes by. The nest's axes are: batches and groups; pixels, with rows and columns
 * last among them; channels; those that fill a panel, or the blocks of a step with a total; and those of the
 * depth. */
typedef struct Tiling {
    Instruction instruction; /* with its n, k and result_channels for this machine */
    int first_pixel_axis, channel_axis, first_depth_axis;
    int rows, columns, vectors;
    int least_block; /* channels whose weights lie together, if other machines read them too; else 0 */
    int passes; /* over the depth, each for `vectors` vectors, before the results are finished together */
    int splits; /* the depth is spread over this many sums, so that a small tile need not wait */
    bool channels_outside; /* of the loops over pixels, so that a block's weights stay in the cache */
    bool crosses_rows;     /* a tile is consecutive pixels, wherever their rows end */
    bool pins_operands;    /* see loops_pin() */
    bool holds_operands;   /* in registers, where a compiler would load them again for each use */

    Access *input;
    Access *panel;  /* where the input is copied first; else NULL */
    Access *source; /* what the multiplies read: the input, or the panel */
    Access *picks;  /* if not NULL, a table of where each position of the depth is in a pixel */
    Access *weights, *bias;
    Access
        *constants; /* a stream's biases and requantizer's constants: `weights`, unless others share those */
    Access *scales, *zeros; /* of weights that are stored as codes; no zeros if all are the same */
    Access *unpacked; /* scratch for a block of weights as the multiplies take them, where many rows use it */
    const Requantization *requantization;

    /* Of block weights. The depth's axes are the format's blocks, and the runs of each. */
    Access *input_scales, *input_sums; /* the latter may be NULL */
    Access *levels;                    /* the byte that each code stands for; NULL if that is the code */

    int64_t
        prefetch_distance; /* if not 0, each tile asks for its weights so many bytes before it reads them */
    const Length *prefetch_step; /* bytes of the next block to ask for in each trip over the depth, or NULL */
    bool has_gaps;               /* see Dot */
    bool carries_in_run;         /* a long sum counts the trips of the run's loop, and not whole runs */

    KernelList lone_kernels; /* together they take its place where there is just one pixel: see sections.c */
    bool has_sections;       /* it is one of those: its rows share the input, and each has its own weights */

    LIST(Tap) taps;
    int weight_loads;
    int listed_axis; /* the axes of the depth from here on have no loops: they are listed in `taps` */
} Tiling;

/* The nest's axes. */
enum {
    WINOGRAD_IMAGE,
    WINOGRAD_ROW,
    WINOGRAD_COLUMN,
    WINOGRAD_OUTPUT,
    WINOGRAD_INPUT,
    WINOGRAD_CHUNK,
    WINOGRAD_TILE
};

typedef struct Winograd {
    int size, span;      /* of a tile of output, and of input */
    const Length *tiles; /* how many there are */
    Access *input, *bias, *shares, *direct_weights;
    Access *spectra[2]; /* a chunk's tiles before and after the products */
    const Kernel *products;
} Winograd;

/* The nest's axes, for trees. */
enum { TREES_ROW, TREES_OUTPUT, TREES_FEATURE, TREES_GROUP, TREES_TREE };

typedef enum ReduceWay { SIDE_BY_SIDE, ALONG_ROWS, FIND_POSITION } ReduceWay;

typedef enum KernelKind {
    KERNEL_MAP,
    KERNEL_COPY,
    KERNEL_TRANSPOSE,
    KERNEL_BORDER,
    KERNEL_DOT,
    KERNEL_DEPTHWISE, /* pools too */
    KERNEL_WINOGRAD,
    KERNEL_REDUCE,
    KERNEL_GATHER,
    KERNEL_BLOCK_ROWS,
    KERNEL_SCATTER,
    KERNEL_SORT,
    KERNEL_TREES,
    KERNEL_KIND_COUNT
} KernelKind;

/* Where a float sum is long, it carries what it holds into a second variable after each block of about this
 * many terms. Equal terms, the worst case, lose about 1e-8 of the sum for each. A running sum is often a
 * phase, which needs every digit, and a dot has no time to spare. */
enum { RUNNING_SUM_BLOCK = 8, SUM_BLOCK = 32, DOT_BLOCK = 256 };

/* Below this many vector operations, threads lose more in passing data between cores than they gain. */
enum { LEAST_PARALLEL_WORK = 4000 };

/* See unpacking.c. All NULL unless the kernel's weights are compressed. */
typedef struct Unpacking {
    const Access *codes;
    const Access *portion;
    /* If a portion takes several pieces: the nest's last two axes are its channels and their slots, and this
     * scratch holds the position among the codes. */
    const Access *next_bit;
} Unpacking;

struct Kernel {
    KernelKind kind;
    const Step *step;
    const char *description; /* for reports */
    double cost;             /* in cycles, roughly */
    NestList nests;          /* most have one */
    Binding prologue, epilogue;
    BufferList scratch;
    int parts;            /* threads that share it */
    int64_t carry_period; /* of a long sum, in trips; else 0 */
    Pieces pieces;
    Unpacking unpacking;
    union {
        Tiling tiling;
        Winograd winograd;
        struct {
            ReduceWay way;
            int kept; /* the nest's first axes; the rest are reduced */
        } reduce;
        bool stays_dense; /* of a transpose: its rows are few, and side by side in the result */
        int row_axis;     /* of a gather, a scatter or a sort: the axis whose index comes from data */
    };
};

/* A tile's channels are padded to a multiple of this. */
int64_t channel_unit(const Tiling *tiling);

/* The same for the layout of its weights. */
int64_t layout_unit(const Tiling *tiling);

/* Whether, of each eight channels, the even ones' sums come first. */
bool interleaves_channels(const Tiling *tiling);

bool stores_whole_vectors(const Nest *nest, const Binding *binding);

/* How far a dot gives up its own choice of layout, so that other steps can read the same stored weights. */
typedef enum Sharing { OWN_LAYOUT, COMMON_LAYOUT, GIVEN_LAYOUT } Sharing;

/* `whole` is the entry's step, of which `step` may be a band or a part. */
Kernel *select_kernel(const Entry *entry, const Step *step, const Step *whole, Sharing sharing);

#endif
