/* One function of a model as a list of steps over buffers: what is computed together, in what order, and
 * where it lives. */
#ifndef TENON_BACKEND_PLAN_ENTRY_H
#define TENON_BACKEND_PLAN_ENTRY_H

#include "backend/plan/options.h"
#include "backend/plan/weights.h"
#include "ir/size_members.h"

typedef enum Storage {
    IN_ARENA, /* the context's working memory */
    IN_STATE, /* the part of the context that outlives a run */
    IN_INPUT,
    IN_OUTPUT,
    IN_CONSTANT,
} Storage;

/* Which end of their common bytes a buffer takes, if it overlaps others. */
typedef enum Side { SIDE_ANY, SIDE_LOW, SIDE_HIGH } Side;

typedef struct Chain Chain;
typedef struct Kernel Kernel;
typedef struct Layout Layout;
typedef struct TreeTables TreeTables;
typedef struct Stage Stage;
typedef struct Buffer Buffer;
typedef LIST(Buffer *) BufferList;

struct Buffer {
    Storage storage;
    const char *name;
    Element element;
    int64_t size;              /* in bytes */
    int port;                  /* of an input or output */
    const Tensor *values;      /* of a constant, or of a state after a reset */
    bool is_literal;           /* those values; see ir/learned.h */
    const Layout *layout;      /* of a constant that is not stored as it is */
    int counts_trips_of;       /* the depth of the loop whose iteration it holds, else 0 */
    bool is_home;              /* it holds a state, a carried value, or a result that a branch updates */
    bool is_tight;             /* what follows an open axis's length in it is another tensor */
    bool is_per_thread;        /* each thread has a copy, the entry's thread_bytes after the one before */
    int first_step, last_step; /* its lifetime; -1 until a step uses it */
    Buffer *same_as;           /* if set, it has no bytes of its own, and uses that buffer's */
    int64_t offset;            /* in the context, from assign_offsets() */
    Side side;
    Buffer *overlaps; /* an input of its chain, whose rows it overwrites once they are no longer needed */
    int64_t distance; /* how far the upper of those two must start above the lower */
};

/* Where a tensor's elements are. A view needs no step: it is another place in its operand's buffer. */
typedef struct Place {
    Buffer *buffer;
    Shape shape;
    View view;
    const Length *shift; /* if not NULL, it starts that many elements further on */
    bool is_packed; /* its elements follow one another at the run's lengths, so only a copy can take it */
    int loop_depth; /* if not 0, the offset grows by trip_stride on each trip of that enclosing loop */
    int64_t trip_stride;
    int band_operand; /* if not 0, the index in a band's command of the offset at which it starts */
    int64_t row_stride, slab_stride; /* how far that offset moves for each row, and each matrix of a batch */
} Place;

/* An operand of a formula. Its place has the formula's shape, unless it is a table. */
typedef struct Leaf {
    Node *node;
    Place place;
    bool is_table;
} Leaf;

/* Maps that are computed element by element. With none, the result is a leaf or the step's anchor. */
typedef struct Formula {
    NodeList nodes;
    Node *result;
    LIST(Leaf) leaves;
} Formula;

typedef enum StepKind {
    STEP_MAP,
    STEP_BORDER, /* fills the padding of `output` with inputs[0] */
    STEP_DOT,
    STEP_BLOCK_DOT,
    STEP_DEPTHWISE,
    STEP_WINDOW,
    STEP_REDUCE,
    STEP_GATHER,
    STEP_BLOCK_ROWS,
    STEP_SCATTER, /* onto `output`, which holds the data already */
    STEP_SORT,
    STEP_TREES, /* its inputs are the rows, and then tables of its own */
    STEP_SHIFT, /* moves the run of elements at inputs[0] to `output`, which may overlap it */
    STEP_CALL,  /* its results follow its operands in `inputs` */

    STEP_SIZE, /* writes a length, which it first finds in inputs[0], if there is one */
    STEP_LOOP, /* `output` is the iteration, and inputs[0] the condition, if there is one */
    STEP_IF,
    STEP_ELSE,
    STEP_END,
    STEP_KIND_COUNT
} StepKind;

typedef struct StepKindInfo {
    const char *name;
    bool is_layer;   /* it computes, and reports list it */
    bool has_kernel; /* we write its code */
    bool has_rows;   /* each row of its output needs only some rows of its operands */
} StepKindInfo;

extern const StepKindInfo step_kind_info[STEP_KIND_COUNT];

/* A map of a formula that is stored beside its result, and has the same shape. */
typedef struct Sibling {
    Node *node;
    Place place;
} Sibling;

typedef struct Step {
    StepKind kind;
    const Layer *layer;
    Node *anchor; /* the node that decides its kernel, around which maps are fused; NULL for maps alone */
    /* Or NULL. The anchor is then a batch of dots, one for each block of the depth. The prologue scales each
     * block's sums, this node adds them up, and the epilogue starts from that. */
    Node *total;
    const Weights *weights;   /* of a dot */
    const Codebook *codebook; /* if those, or a gather's rows, are compressed */
    const Tensor *picks;      /* of a dot: if not NULL, the channels of its input that it reads */
    const TreeTables *trees;
    LIST(Place) inputs; /* the anchor's operands */
    Formula prologue;   /* gives a reduction its operand */
    Formula epilogue;   /* gives the output from the anchor's value */
    Place output;
    LIST(Sibling) siblings; /* of a step of maps alone: its further results */
    int64_t repeats;        /* per run, as far as loops have fixed trips */
    const Chain *chain;     /* if it runs by bands */
    const Stage *stage;     /* if one that threads share starts here */
    bool is_update;         /* it replaces part of what an earlier step wrote, so it cannot run by bands */
    bool sums_in_order;     /* its rounding must not depend on the shape of its tiles */
    Kernel *kernel;         /* from selection */
    int64_t scratch_bytes;  /* that the kernel takes */
} Step;

/* Why to run steps by bands. */
typedef struct BandAims {
    int64_t
        ram_budget; /* if not 0, to bring the tensors within this many bytes, or as near as they can come */
    bool for_cache; /* with no budget: to keep large tensors in the cache, where that saves time */
} BandAims;

typedef struct Entry {
    Graph *graph;
    const char *prefix; /* of its names in C: NAME, or NAME_ENTRY if the module has several entries */
    SizeMembers interface;
    int64_t *kept_offsets; /* in the context, for each of its kept sizes */
    const EmitOptions *options;
    const Machine *machine;
    BandAims aims;
    LIST(Step *) steps;
    BufferList buffers; /* all but the constants */
    Buffer **inputs, **outputs, **states;
    int64_t tensor_bytes; /* with the scratch, at their fullest and before packing */
    int64_t thread_bytes; /* of the buffers of which each thread has a copy */
} Entry;

/* The steps of a graph that lower_graph() has been through, in the graph's order. */
Entry *plan_entry(Graph *graph, const EmitOptions *options, Catalog *catalog);

Buffer *new_buffer(Entry *entry, Storage storage, const char *name, Type type);

bool is_in_context(const Entry *entry, const Buffer *buffer);

/* Whether it has bytes of its own in the context. */
bool buffer_needs_room(const Entry *entry, const Buffer *buffer);

/* The buffer whose bytes it uses: itself, unless `same_as` is set. */
Buffer *buffer_owner(Buffer *buffer);

/* Extends its lifetime to that step. */
void use_buffer(Buffer *buffer, int step_index);

/* The index after the end of the loop or branch that starts at `head`. */
int end_of_block(const Entry *entry, int head);

/* Some place of the step has an open axis, or starts where the sizes say. */
bool step_is_open(const Step *step);

/* A float convolution whose geometry suits Winograd's method. */
bool step_is_plain_3x3(const Step *step);

/* Describes the step as "name: op, types", in text that is safe in a C comment. */
const char *step_heading(Job *job, const Step *step);

/* A step's places, the output first and its siblings last. Some have no buffer. */
int step_place_count(const Step *step);
Place *step_place(Step *step, int index);
Buffer *step_buffer(const Step *step, int index);
bool step_writes(const Step *step, int index);

Place dense_place(Buffer *buffer, Shape shape);
Place constant_place(Job *job, const Tensor *values);
bool place_is_known(Place place); /* it lies in a constant, and moves with no trip and no size */
bool holds_one_literal(const Job *job, const Buffer *buffer); /* so that the C can state its values */
bool place_is_dense(Place place);
bool place_is_whole_buffer(Place place);
bool places_equal(Place a, Place b);
bool places_are_parallel(Place a, Place b); /* they differ in their offsets at most */

/* The offsets in its buffer of its lowest and highest elements, and of the element at a row-major index. */
Interval place_extent(Place place);
int64_t place_element_offset(Place place, int64_t index);

/* Whether the step is a map that reads `buffer` only at the element that it is writing. */
bool step_can_overwrite(const Step *step, const Buffer *buffer);

/* The place of a view of the tensor at `place`, if strides can express it. */
bool view_place(Place place, Shape shape, View view, Place *viewed);
Place place_at(Place place, SizeValues values); /* as it is in one run */
Place broadcast_place(Place place, Shape shape);

/* The part of `place` that has `shape`, and starts at index `corner`. */
Place part_of_place(Place place, Shape shape, const int64_t *corner);

/* The same, that many positions further along an axis. */
Place advance_place(Job *job, Place place, int axis, const Length *positions);

#endif
