/* A channel shuffle moves no data. Each channel that a pointwise dot reads is traced back through views and
 * concats to the node that computes it. Those nodes are joined, so that they are written side by side, and
 * the dot picks its channels from there. Maps and depthwise dots on the way are done before the picking. */
#include "backend/lower/lower.h"
#include "ir/build.h"
#include "ir/interpret.h"
#include "ir/view.h"
#include "passes/constants.h"
#include "support/numbers.h"
#include "support/table.h"

#include <stdlib.h>

enum {
    LONGEST_TRACE = 256, /* views and concats */
    LONGEST_CHAIN = 16,
    MOST_SOURCES = 64,
    MOST_RUNS = 32,  /* each gets a chain of its own */
    MOST_GROWTH = 8, /* of joined sources over their widest reader, since they all stay in memory */
};

typedef struct Origin {
    Node *source;
    int64_t channel;  /* of the source */
    int64_t position; /* among the dot's inputs */
} Origin;

typedef struct Reader {
    NodeList chain; /* from the dot's input back to the shuffle */
    Shape shape;    /* of the shuffle */
    Origin *origins;
} Reader;

/* A node whose channels are picked. Those that meet in some reader are a family, in the graph's order. */
typedef struct Source {
    struct Source *head, *previous; /* in its family */
    Node *node;
    int64_t channels, start;
    int64_t family_channels, widest_reader; /* of a head */
    struct Source *last;                    /* likewise */
    Node *joined;                           /* it and all before it */
} Source;

typedef struct Shuffles {
    Reader **readers; /* by the dot's id */
    Table sources;    /* by node */
} Shuffles;

/* `view` gives one channel of each pixel. It is made a view of the operand that holds them all. */
static Node *enter_concat(const Node *concat, Shape pixels, View *view)
{
    Shape shape = concat->type.shape;
    int axis = concat->concat_axis;
    int64_t inner = shape_product(shape, axis + 1, shape.rank);
    Shape fields = SHAPE(shape_product(shape, 0, axis), shape.dims[axis], inner);
    View along;
    if (!view_compose(fields, (View){.strides = {0, 1, 0}}, pixels, *view, &along))
        return NULL;
    for (int k = 0; k < pixels.rank; k++)
        if (along.strides[k])
            return NULL;
    Node **part = concat->inputs;
    int64_t start = 0;
    while (start + (*part)->type.shape.dims[axis] <= along.offset)
        start += (*part++)->type.shape.dims[axis];
    View inside = {-start * inner, {(*part)->type.shape.dims[axis] * inner, inner, 1}};
    return view_compose(fields, inside, pixels, *view, view) ? *part : NULL;
}

/* False unless that channel of x is one channel of the same pixels in some node. */
static bool trace_channel(Node *x, Origin *origin, bool *is_copied)
{
    Shape pixels = x->type.shape;
    View view = view_dense(pixels);
    view.offset = origin->position;
    pixels.dims[pixels.rank - 1] = 1;
    for (int depth = 0; x && (x->op == OP_VIEW || x->op == OP_CONCAT); depth++) {
        if (depth == LONGEST_TRACE || node_any_open(x))
            return false;
        *is_copied |= x->op == OP_VIEW && x->inputs[0]->op == OP_VIEW; /* else they would be one view */
        x = x->op == OP_CONCAT                                          ? enter_concat(x, pixels, &view)
            : view_compose(x->type.shape, x->view, pixels, view, &view) ? x->inputs[0]
                                                                        : NULL;
    }
    if (!x || x->is_constant || shape_count(x->type.shape) % shape_count(pixels))
        return false;
    int64_t channels = shape_count(x->type.shape) / shape_count(pixels);
    View dense = view_dense(pixels);
    for (int k = 0; k < pixels.rank; k++)
        if (pixels.dims[k] > 1 && view.strides[k] != dense.strides[k] * channels)
            return false;
    origin->source = x;
    origin->channel = view.offset;
    return view.offset < channels;
}

static bool keeps_to_channels(Node *node)
{
    if (node->use_count != 1 || node_any_open(node))
        return false;
    if (node->op == OP_DOT)
        return is_depthwise(node) && !node->dot.compression && dot_has_plain_constants(node) &&
               !dot_has_nonfinite_weights(node);
    bool keeps = node->op == OP_MAP && !node_is_map(node, FN_LOOKUP) &&
                 shape_equal(node->type.shape, node->inputs[0]->type.shape);
    for (int k = 1; keeps && k < node->input_count; k++)
        keeps = node->inputs[k]->is_constant &&
                varies_only_along(node->inputs[k], node->type.shape, node->type.shape.rank - 1);
    return keeps;
}

static int compare_origins(const void *left, const void *right)
{
    const Origin *a = left;
    const Origin *b = right;
    if (a->source != b->source)
        return a->source->id - b->source->id;
    return a->channel != b->channel ? (a->channel > b->channel ? 1 : -1)
                                    : (a->position > b->position ? 1 : -1);
}

static int64_t run_length(const Origin *origins, int64_t count)
{
    int64_t length = 1;
    while (length < count && origins[length].source == origins->source &&
           origins[length].channel == origins->channel + length)
        length++;
    return length;
}

static Reader *find_reader(Job *job, const Machine *machine, Node *dot)
{
    if (!dot_may_pick(machine, dot, 1))
        return NULL;
    Reader reader = {0};
    Node *x = dot->inputs[0];
    for (; reader.chain.count < LONGEST_CHAIN && keeps_to_channels(x); x = x->inputs[0])
        PUSH(job, reader.chain, x);
    if ((x->op != OP_VIEW && x->op != OP_CONCAT) || !shape_count(x->type.shape))
        return NULL;
    int64_t count = shape_channels(x->type.shape);
    reader.shape = x->type.shape;
    reader.origins = NEW_ARRAY(job, Origin, count);
    bool is_copied = false;
    for (int64_t i = 0; i < count; i++) {
        reader.origins[i].position = i;
        if (!trace_channel(x, &reader.origins[i], &is_copied))
            return NULL;
    }
    qsort(reader.origins, (size_t)count, sizeof(Origin), compare_origins);
    int64_t runs = 0;
    for (int64_t i = 0; i < count; i += run_length(reader.origins + i, count - i))
        runs++;
    if (!is_copied || (reader.chain.count && runs > MOST_RUNS) || !dot_may_pick(machine, dot, runs))
        return NULL;
    Reader *kept = NEW(job, Reader);
    *kept = reader;
    return kept;
}

static Source *source_of(const Shuffles *shuffles, Node *node)
{
    return table_get_bytes(&shuffles->sources, (const void *)&node, sizeof(Node *));
}

static Source *family_of(Source *source)
{
    while (source->head != source)
        source = source->head = source->head->head;
    return source;
}

static void note_sources(Job *job, Shuffles *shuffles, const Reader *reader)
{
    int64_t count = shape_channels(reader->shape);
    Source *family = NULL;
    for (int64_t i = 0; i < count; i++) {
        Node *node = reader->origins[i].source;
        Source *source = source_of(shuffles, node);
        if (!source) {
            source = NEW(job, Source);
            *source =
                (Source){source, .node = node,
                         .channels = shape_count(node->type.shape) / (shape_count(reader->shape) / count)};
            table_set_bytes(job, &shuffles->sources, (const void *)&source->node, sizeof(Node *), source);
        }
        family = family ? family : family_of(source);
        Source *other = family_of(source);
        family->widest_reader = max64(max64(family->widest_reader, other->widest_reader), count);
        other->head = family;
    }
}

/* Whether the whole family has the reader's pixels, and its memory is bearable. */
static bool is_worth_joining(const Shuffles *shuffles, const Reader *reader)
{
    int64_t pixels = shape_count(reader->shape) / shape_channels(reader->shape);
    const Source *family = family_of(source_of(shuffles, reader->origins->source));
    if (family->family_channels > MOST_GROWTH * family->widest_reader)
        return false;
    int members = 0;
    for (const Source *member = family->last; member; member = member->previous)
        if (member->channels * pixels != shape_count(member->node->type.shape) || ++members > MOST_SOURCES)
            return false;
    return true;
}

static Node *with_channels(Graph *graph, Node *x, Shape shape, int64_t channels)
{
    shape.dims[shape.rank - 1] = channels;
    return build_reshape(graph, x, shape);
}

static Node *join_sources(Graph *graph, Source *source, Shape shape)
{
    if (!source->joined) {
        Node *parts[] = {source->previous ? join_sources(graph, source->previous, shape) : NULL,
                         with_channels(graph, source->node, shape, source->channels)};
        source->joined = source->previous ? build_concat(graph, parts, 2, shape.rank - 1) : parts[1];
    }
    return with_channels(graph, source->joined, shape, source->start + source->channels);
}

static Node *take_channels(Graph *graph, Node *constant, int axis, const Origin *origins, int64_t count)
{
    int64_t *positions = NEW_ARRAY(graph->job, int64_t, count);
    for (int64_t i = 0; i < count; i++)
        positions[i] = origins[i].position;
    Node *taken = build_gather(graph, constant, build_integers(graph, I64, positions, count), axis, 0);
    return build_const(graph, node_value(taken));
}

/* The node of a chain, for those of its channels alone. */
static Node *narrowed(Graph *graph, const Node *node, Node *x, const Origin *origins, int64_t count)
{
    Node prototype = *node;
    Node *operands[MAX_OPERANDS] = {x};
    for (int k = 1; k < node->input_count; k++) {
        Shape shape = node->inputs[k]->type.shape;
        operands[k] = node->op != OP_DOT && shape_count(shape) == 1
                          ? node->inputs[k]
                          : take_channels(graph, node->inputs[k], node->op == OP_DOT ? 0 : shape.rank - 1,
                                          origins, count);
    }
    if (node->op == OP_DOT)
        prototype.dot.groups = count;
    graph->layer = node->layer;
    return build_like(graph, &prototype, operands);
}

static Node *build_chain(Graph *graph, const Reader *reader, const Node *first, Node *x,
                         const Origin *origins)
{
    for (int k = reader->chain.count - 1; k >= 0; k--)
        x = narrowed(graph, k == reader->chain.count - 1 ? first : reader->chain.items[k], x, origins,
                     shape_channels(x->type.shape));
    return x;
}

/* Does the chain on each run of `channels` in x, and changes those to where the results are. Floats are
 * padded once for all runs, where they lie. Depthwise kernels for integers need their channels side by side.
 */
static Node *build_chains(Graph *graph, const Reader *reader, Node *x, int64_t *channels)
{
    int axis = reader->shape.rank - 1;
    int64_t count = shape_channels(reader->shape);
    Node first = *reader->chain.items[reader->chain.count - 1];
    bool is_in_place = is_float(x->type.element);
    if (first.op == OP_DOT && is_in_place)
        x = build_padding_of(graph, x, &first.dot.geometry, build_real(graph, x->type.element, 0));
    Node *runs[MOST_RUNS];
    int run_count = 0;
    for (int64_t i = 0, length, done = 0; i < count; i += length) {
        const Origin *origins = reader->origins + i;
        length = run_length(origins, count - i);
        /* A lone channel's results would be computed apart and then copied, so it takes a neighbour along. */
        int64_t width =
            is_in_place && count > 1 && shape_channels(x->type.shape) > 1 ? max64(length, 2) : length;
        int64_t start = min64(channels[i], shape_channels(x->type.shape) - width);
        Node *run = build_slice(graph, x, axis, start, width, 1);
        runs[run_count++] = !is_in_place
                                ? run
                                : build_chain(graph, reader, &first, run,
                                              width > length ? (Origin[]){*origins, *origins} : origins);
        for (int64_t k = i; k < i + length; k++)
            channels[k] += done - start;
        done += width;
    }
    x = run_count > 1 ? build_concat(graph, runs, run_count, axis) : runs[0];
    return is_in_place ? x : build_chain(graph, reader, &first, x, reader->origins);
}

static Node *read_in_place(Graph *graph, Node *dot, void *argument)
{
    const Shuffles *shuffles = argument;
    const Reader *reader = shuffles->readers[dot->id];
    if (!reader)
        return dot;
    int64_t count = shape_channels(reader->shape);
    Node *x = join_sources(graph, source_of(shuffles, reader->origins[count - 1].source), reader->shape);
    int64_t *channels = NEW_ARRAY(graph->job, int64_t, count);
    for (int64_t i = 0; i < count; i++)
        channels[i] = source_of(shuffles, reader->origins[i].source)->start + reader->origins[i].channel;
    x = reader->chain.count ? build_chains(graph, reader, x, channels) : x;
    graph->layer = dot->layer;
    bool takes_any_order = dot->dot.groups == 1;
    int64_t *picks = NEW_ARRAY(graph->job, int64_t, count);
    bool takes_all = count == shape_channels(x->type.shape);
    for (int64_t i = 0; i < count; i++) {
        int64_t position = takes_any_order ? i : reader->origins[i].position;
        picks[position] = channels[i];
        takes_all = takes_all && picks[position] == position;
    }
    dot->inputs[0] = takes_all ? x
                               : build_gather(graph, x, build_integers(graph, I32, picks, count),
                                              reader->shape.rank - 1, 0);
    if (takes_any_order)
        dot->inputs[1] =
            take_channels(graph, dot->inputs[1], dot->inputs[1]->type.shape.rank - 1, reader->origins, count);
    return dot;
}

void remove_shuffles(Graph *graph, void *machine)
{
    Job *job = graph->job;
    graph_sweep(graph);
    NodeList nodes = graph->nodes;
    Shuffles shuffles = {NEW_ARRAY(job, Reader *, nodes.count), {0}};
    for (int id = 0; id < nodes.count; id++)
        if ((shuffles.readers[id] = find_reader(job, machine, nodes.items[id])))
            note_sources(job, &shuffles, shuffles.readers[id]);
    for (int id = 0; id < nodes.count; id++) {
        Source *source = source_of(&shuffles, nodes.items[id]);
        if (!source)
            continue;
        Source *family = family_of(source);
        source->previous = family->last;
        source->start = family->family_channels;
        family->last = source;
        family->family_channels += source->channels;
    }
    bool has_any = false;
    for (int id = 0; id < nodes.count; id++) {
        if (shuffles.readers[id] && !is_worth_joining(&shuffles, shuffles.readers[id]))
            shuffles.readers[id] = NULL;
        has_any = has_any || shuffles.readers[id];
    }
    if (has_any)
        graph_rewrite(graph, read_in_place, &shuffles);
}
