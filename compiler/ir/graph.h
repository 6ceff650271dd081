/* The graph of primitives. The comments on Op define them; the interpreter is that definition in code.
 * Along an open axis each works on the length that it has in that run. */
#ifndef TENON_IR_GRAPH_H
#define TENON_IR_GRAPH_H

#include "ir/block_formats.h"
#include "ir/function.h"
#include "support/pages.h"

typedef struct Graph Graph;
typedef struct Node Node;
typedef struct Pulse Pulse;
typedef LIST(Node *) NodeList;
typedef LIST(Graph *) GraphList;

typedef enum Op {
    OP_INPUT, /* of the model, or of a body */
    OP_STATE, /* a state's value at the start of the run */
    OP_CONST,

    OP_SIZE,      /* (): a length, as an i64 scalar */
    OP_FIND_SIZE, /* (one integer): it, clamped to a size's range, as an i64 scalar. It sets that size. */

    /* One scalar function of operands that broadcast by NumPy's rule. */
    OP_MAP,

    /* (x): y[i...] = flat x[offset + sum of i * strides]. Reshape, transpose, slice, reverse, broadcast.
     * See ir/open_views.h. */
    OP_VIEW,

    /* (x): its elements in order, in another shape. It is for open shapes that no view can join or split. */
    OP_RESHAPE,

    OP_PAD,    /* (x, scalar value) */
    OP_CONCAT, /* (x...) */

    /* (x, indices): y[b..., p..., i..., r...] = x[b..., p..., indices[b..., i...], r...], where b is the
     * first batch_rank axes. A negative index counts from the end; then it is clamped into range. An open
     * axis that turns out empty gives zeros. */
    OP_GATHER,

    /* (x [N, r...], indices [U], updates [U, r...]): x, with each update in turn combined into its row.
     * A negative index counts from the end; one that is then out of range is skipped. */
    OP_SCATTER,

    /* (x): the reduced axes remain, with size 1. Of bool, cast first. */
    OP_REDUCE,

    /* (x [n..., spatial..., C]): a sum, minimum or maximum per window. Taps outside x are skipped. */
    OP_WINDOW,

    /* (x [b..., n..., spatial..., C], w [b..., O, kernel..., C / groups], optional bias [O])
     *     -> [b..., n..., spatial..., O]
     * y = bias + sum of (x - input_zero) * w. b is the first batch_rank axes. Taps outside x are skipped
     * if w is constant, and otherwise read input_zero; only an infinite or NaN weight can tell.
     * With no spatial axes it is a matrix product. Floats share a type, except that an f32 x may have
     * half weights. Half types are summed in f32.
     * Integers may differ in type, and give i32 or i64. The bias has the result's type. */
    OP_DOT,

    /* (x): i64 positions along the last axis, in sorted order, the first `count` only: all, if that is
     * the axis's dimension. Stable; NaN is largest. */
    OP_SORT,

    /* (x [N, features], splits i32 [S, 4], thresholds [S], leaves [L, W], roots i32 [G, T]) -> [N, G * W]
     * Each row goes down each tree, and the leaves that it reaches in a group's T trees are combined in
     * order. All but x are constant, and the floats are all f32 or all f64. See ir/trees.h. */
    OP_TREES,

    /* (u8 [n..., whole blocks]) -> f32 [n..., their weights], as ir/block_formats.h defines them. It never
     * counts as constant, so that no pass expands the weights. */
    OP_DECODE,

    /* In the backend only, and never constant. `bytes` is a constant [O, whole blocks].
     * (codes i8 [n..., K], bytes, scales f32 [n..., K / BLOCK_RUN], optional sums) -> f32 [n..., O]: the dot
     * of codes * scales and the decoded bytes. backend/lower/decodes.c says what the sums are. */
    OP_BLOCK_DOT,
    OP_BLOCK_ROWS, /* likewise (bytes, indices): the decode of the gathered rows */

    /* (carried..., captured...). The body takes (i64 scalar iteration, carried..., captured...) and gives
     * (carried..., stacked...). The results are the last carried values, then the stacked ones with a new
     * first axis of size `trips`. A conditional loop also ends once carried[0], one bool, is false before a
     * trip; it stacks nothing. */
    OP_LOOP,

    /* (one bool, inputs of bodies[0]..., inputs of bodies[1]...): the outputs of bodies[0] if it is true. */
    OP_BRANCH,

    /* A user's C function: void symbol(const T *input..., T *result...). */
    OP_CALL,

    /* (loop, branch or call): one of its results. Those three have no value themselves, and type bool[0]. */
    OP_RESULT,

    OP_COUNT
} Op;

typedef enum Reduction {
    REDUCE_SUM, /* SUM and PRODUCT of integers may give a wider type; half types are combined in f32 */
    REDUCE_PRODUCT,
    REDUCE_MIN, /* NaN if any is; of nothing, the type's other extreme (infinite for floats) */
    REDUCE_MAX,
    REDUCE_ARGMIN, /* OP_REDUCE along one axis: i64, the first such position; NaN is largest */
    REDUCE_ARGMAX,
    REDUCE_REPLACE, /* OP_SCATTER only */
    REDUCTION_COUNT
} Reduction;

/* How a dot's constant weights, or the constant rows that a gather picks, are to be stored. It changes no
 * value. */
typedef enum Compression {
    UNCOMPRESSED,
    BY_TABLES,  /* each is a position in a short table of values */
    BY_PRUNING, /* the commonest value takes one bit */
    BY_HUFFMAN,
    COMPRESSION_COUNT
} Compression;

extern const char *const compression_names[COMPRESSION_COUNT];
extern const char *const op_names[OP_COUNT];
extern const char *const reduction_names[REDUCTION_COUNT];

/* It has no operands: its value is given, not computed. */
static inline bool op_is_leaf(Op op)
{
    return op == OP_INPUT || op == OP_STATE || op == OP_CONST;
}

/* It has a `format`. */
static inline bool op_reads_blocks(Op op)
{
    return op == OP_DECODE || op == OP_BLOCK_DOT || op == OP_BLOCK_ROWS;
}

/* It has no value itself, and is read through OP_RESULT. */
static inline bool op_has_results(Op op)
{
    return op == OP_LOOP || op == OP_BRANCH || op == OP_CALL;
}

/* It runs a body or a C function, or is a result of that, so its operands' values alone do not give it. */
static inline bool op_is_control(Op op)
{
    return op_has_results(op) || op == OP_RESULT;
}

/* It computes a new value, where the others choose one. So it may round, or need a wider type. */
static inline bool reduction_accumulates(Reduction reduction)
{
    return reduction == REDUCE_SUM || reduction == REDUCE_PRODUCT;
}

static inline bool reduction_finds_position(Reduction reduction)
{
    return reduction == REDUCE_ARGMIN || reduction == REDUCE_ARGMAX;
}

/* How a window slides along one spatial axis. Output i, tap j reads input i * stride - before + j * dilation.
 * There are (input + before + after - (size - 1) * dilation - 1) / stride + 1 outputs, or none. */
typedef struct Slide {
    int64_t size, stride, dilation, before, after;
} Slide;

typedef struct Geometry {
    int rank; /* 0 to MAX_SPATIAL_RANK */
    Slide axes[MAX_SPATIAL_RANK];
} Geometry;

typedef struct View {
    int64_t offset;
    int64_t strides[MAX_RANK];
} View;

typedef struct Pad {
    int64_t before[MAX_RANK], after[MAX_RANK]; /* not negative */
} Pad;

typedef struct Gather {
    int axis, batch_rank;
    Compression compression;
} Gather;

typedef struct Reduce {
    Reduction reduction;
    unsigned axes; /* a bit per axis */
    bool running;  /* along one axis, keep every partial result: the shape stays */
} Reduce;

typedef struct Window {
    Reduction reduction;
    Geometry geometry;
} Window;

typedef struct Dot {
    Geometry geometry; /* each size is taken from the weights */
    int64_t groups;
    int batch_rank;
    int64_t input_zero;
    Compression compression;
    bool has_zero;      /* in the backend only: input_zero is learned, whatever type the input has by now */
    bool has_gaps;      /* in the backend only: a float weight of -0 is no term, even beside a NaN */
    bool is_by_channel; /* in the backend only: it counts as depthwise, even with one channel */
} Dot;

typedef struct Sort {
    int64_t count;
    bool descending;
} Sort;

#define UNBOUNDED_TRIPS INT64_MAX

typedef struct Loop {
    int64_t trips;
    int carried_count;
    bool conditional;
    const Length *length; /* if not NULL, that many trips; `trips` is then its room */
} Loop;

static inline Loop loop_of_length(const Length *trips, int carried_count)
{
    return (Loop){.trips = length_room(trips),
                  .carried_count = carried_count,
                  .length = length_is_constant(trips) ? NULL : trips};
}

typedef struct Call {
    const char *symbol;
    const char *header; /* that declares it, as written in #include; NULL to have a prototype generated */
    const Type *results;
    int result_count;
    /* So many of the last results start as copies of the last operands. The function takes each pair as one.
     */
    int updated_count;
} Call;

/* The part of the source model that a node came from. Both strings are the user's text. */
typedef struct Layer {
    const char *name;
    const char *op;
} Layer;

typedef struct Interval {
    int64_t low, high;
} Interval;

struct Node {
    Op op;
    Type type;
    Node **inputs;
    int input_count;
    union {
        const Tensor *constant;
        Map map;
        View view;
        Pad pad;
        int concat_axis;
        Gather gather;
        Reduction scatter;
        Reduce reduce;
        Window window;
        Dot dot;
        Sort sort;
        Reduction trees;
        const BlockFormat *format;
        Loop loop;
        Call call;
        int result_index;
        const Length *length;
        const Size *found_size;
    };
    Graph *bodies[2];
    const Layer *layer; /* never NULL */

    /* Kept by the graph. */
    Graph *graph;
    int id;               /* position in graph->nodes */
    int use_count;        /* as an operand, an output or a next state; exact after graph_sweep() */
    bool is_constant;     /* it depends on constants alone, so node_value() gives it */
    bool is_literal;      /* and no weight went into it; see ir/learned.h */
    const Tensor *value;  /* node_value()'s cache */
    const Length **known; /* see ir/known_lengths.h */

    /* From ir/intervals.h: one interval, or one per index of the last axis. */
    const Interval *intervals;
    int64_t interval_count;
};

/* The user's text, for which a port's integers stand, or which names the positions along its last axis. */
typedef struct Legend {
    StringList names;
    bool are_columns;
} Legend;

/* An input or an output. */
typedef struct Port {
    const char *name;
    Node *node;
    const Quantization *quantization; /* what the user's codes mean; may be NULL */
    int position;                     /* in the source model, counted before --set */
    const char *alias;                /* a second name that users may give; may be NULL */
    const char *const *dim_names; /* of an output: the model's name for each axis; it and they may be NULL */
    const Legend *legend;         /* may be NULL */
} Port;

typedef struct State {
    const char *name;
    const Tensor *initial;    /* it fills the room of open axes */
    Node *node;               /* OP_STATE */
    Node *next;               /* its value for the next run; starts as `node` */
    bool starts_from_weights; /* so retraining changes `initial`, whatever it looks like */

    /* From ir/entries.h. Other entries use it too, so its type and layout are fixed, and a run may find any
     * integers of `shared_range` in it. */
    bool is_shared;
    Interval shared_range;
} State;

typedef LIST(Port) PortList;

/* What the given and the kept sizes must satisfy for a run to start: left <= right, or left == right. */
typedef struct Requirement {
    const Length *left, *right;
    bool is_equality;
} Requirement;

typedef LIST(Requirement) RequirementList;

struct Graph {
    Job *job;
    const char *name;
    NodeList nodes; /* operands come before their users */
    PortList inputs, outputs;
    LIST(State) states;           /* only the model has any */
    const Layer *layer;           /* what new nodes belong to */
    Graph *parent;                /* of a body */
    NodeList captured;            /* while a body is built: the parent's nodes behind its last inputs */
    RequirementList requirements; /* of the model */
    bool is_open;                 /* of the model: some node has had a length */
    bool is_rewritten;            /* of the model: it has been read, and what it requires is final */
    int nested_nodes;             /* of the model: how many nodes its bodies were given */
    bool is_lowered;              /* of the model: the backend has it */
    const Pulse *pulse;           /* of the model: see ir/pulse.h; NULL without --pulse */
    int64_t period;               /* of the model, if above 1: only every so many runs is whole */
    BlockRange read_blocks;       /* of a model just read: large tensors that it alone holds */
    struct {
        int64_t given_bytes, bytes, steps;
    } folding; /* of the model: its constants, and the cost of all that follows from them alone */
};

Graph *graph_new(Job *job, const char *name);

/* A body is closed: when a node of an enclosing graph is used in it, that becomes a further input (or a
 * copy, if it is constant). So add the body's own inputs first. */
Graph *graph_new_body(Graph *parent);

/* The outermost graph. */
Graph *graph_model(Graph *graph);

void graph_set_layer(Graph *graph, const char *name, const char *op);

/* Checks the operands and attributes of `prototype`, infers its type, and appends a copy. Refuses a mismatch.
 * Set type.element where the operands do not decide it (it defaults to the first operand's), and type.shape
 * for a view. ir/build.h wraps this for each primitive. */
Node *graph_add(Graph *graph, Node prototype);

/* `node` as `graph` can use it: itself, or its stand-in if it belongs to an enclosing graph. */
Node *graph_capture(Graph *graph, Node *node);

/* A port takes its quantization from the type, and the next position. */
Node *graph_add_input(Graph *graph, const char *name, Type type);
void graph_add_output(Graph *graph, const char *name, Node *node);

/* Of the runs that were whole so far, only every so many stays whole. */
void graph_lengthen_period(Graph *model, int64_t factor);

/* Returns its index in graph->states. */
int graph_add_state(Graph *graph, const char *name, const Tensor *initial);

/* The same with an open shape, whose dimensions are those of `initial`. Along the axis of a kept size, its
 * next value may have any length. Along that of a given size, what a run does not use keeps its value. */
int graph_add_open_state(Graph *graph, const char *name, const Tensor *initial, Shape shape);

/* Drops the nodes that nothing needs (never an input, a state or an OP_FIND_SIZE), renumbers, and counts
 * uses. */
void graph_sweep(Graph *graph);
void graph_sweep_nested(Graph *graph); /* its bodies too */

/* Visits the nodes in order, each with its operands already replaced. The visitor may add nodes, and returns
 * what takes the node's place: itself (it may have changed it), or another of the same type. use_count
 * is kept up to date between visits, and a replacement inherits the uses of what it replaces. Ids are not.
 * Bodies are not visited. Sweeps before and after, and tells whether any node was replaced.
 * A node stays as it was if its visit ends in refuse_open(), or gives other lengths. */
typedef Node *Rewriter(Graph *graph, Node *node, void *argument);
bool graph_rewrite(Graph *graph, Rewriter *rewriter, void *argument);

/* For a graph in which some nodes have come to need later ones: those move up to their first user. Sweeps. */
void graph_restore_order(Graph *graph);

/* Calls `visit` on each body, innermost first, and then on the graph. */
void graph_visit_nested(Graph *graph, void (*visit)(Graph *, void *), void *argument);

/* The users of each node, indexed by id; a user appears once per operand. */
NodeList *graph_users(const Graph *graph);

/* Refuses a state that cannot take its next value, and a size that nothing gives, keeps or finds. */
void graph_check_sizes(Graph *model);

/* Aborts if a pass has broken a rule. `after` names the pass. */
void graph_verify(Graph *graph, const char *after);

static inline bool node_is_map(const Node *node, Function function)
{
    return node->op == OP_MAP && node->map.function == function;
}

/* The length of some open axis of the node or of an operand; NULL if they have none. */
const Length *node_any_open(const Node *node);

/* What is_constant should be, given the operands' flags. */
bool node_depends_on_constants_alone(const Node *node);

int64_t slide_output_size(Slide slide, int64_t input_size);
const Length *slide_output_length(Job *job, Slide slide, const Length *input_length);
int64_t geometry_tap_count(const Geometry *geometry);

/* NULL if it has none. */
static inline Node *dot_bias(const Node *dot)
{
    return dot->input_count == 3 ? dot->inputs[2] : NULL;
}

/* Of an OP_CALL: the operands that its function takes as such, before the results. */
static inline int call_input_count(const Node *call)
{
    return call->input_count - call->call.updated_count;
}

/* The operand that this result of it starts as, or NULL. */
static inline Node *call_updated_operand(const Node *call, int result)
{
    int from_end = call->call.result_count - result;
    return from_end <= call->call.updated_count ? call->inputs[call->input_count - from_end] : NULL;
}

/* Multiply-adds of a dot, padding included; 0 for other nodes. */
int64_t node_macs(const Node *node);

/* A shape like the weights', which is 1 past the output axis, laid out to broadcast against the result. */
Shape along_outputs(const Node *dot, Shape per_weight);

#endif
