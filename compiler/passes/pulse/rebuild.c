/* Builds the stream: each node's strips, and the states that keep its rows. */
#include "ir/build.h"
#include "ir/learned.h"
#include "passes/pulse/stream.h"
#include "support/numbers.h"
#include "support/table.h"

/* Some rows of a node of the windowed model, and the new node that has them. */
typedef struct Piece {
    RowRange rows;
    Node *node;
} Piece;

typedef LIST(Piece) PieceList;

/* Where a node's rows come from. */
typedef struct Supply {
    PieceList strips;
    PieceList joined; /* so that users of the same rows share them */
    Node *kept;       /* with this run's rows in it */
    Node *cursor;     /* of a ring: the slot of its oldest row */
} Supply;

typedef struct Builder {
    const Streaming *stream;
    Job *job;
    Graph *graph;
    Supply *supplies; /* by the ids of the windowed model */
    Table state_names;
} Builder;

static Node *slice_of(Graph *graph, Piece piece, int axis, RowRange rows)
{
    return build_slice(graph, piece.node, axis, rows.first - piece.rows.first, range_count(rows), 1);
}

static const Piece *piece_holding(PieceList pieces, RowRange rows)
{
    for (int i = 0; i < pieces.count; i++)
        if (range_holds(pieces.items[i].rows, rows))
            return &pieces.items[i];
    return NULL;
}

/* The slots that hold those rows, counted back from the cursor: the newest is -1. */
static RowRange slots_of(const Track *track, RowRange rows)
{
    return (RowRange){divide_down(rows.first - track->kept.end, track->slot_rows),
                      divide_up(rows.end - track->kept.end, track->slot_rows)};
}

/* A negative index counts from the end, so that takes no remainder. */
static Node *build_slots(Graph *graph, Node *cursor, const Track *track, RowSet rows)
{
    LIST(int64_t) slots = {0};
    for (int i = 0; i < rows.count; i++)
        for (RowRange own = slots_of(track, rows.items[i]); own.first < own.end; own.first++)
            PUSH(graph->job, slots, own.first);
    return build_binary(graph, FN_ADD, as_literal(build_integers(graph, I32, slots.items, slots.count)),
                        cursor);
}

/* All the rows of the slots that hold those, with the time axis back in its place. */
static Node *read_ring(const Builder *builder, const Node *node, RowSet rows)
{
    Graph *graph = builder->graph;
    const Track *track = &builder->stream->tracks[node->id];
    const Supply *supply = &builder->supplies[node->id];
    Node *slots = build_gather(graph, supply->kept, build_slots(graph, supply->cursor, track, rows), 0, 0);
    Shape shape = SHAPE(slots->type.shape.dims[0] * track->slot_rows);
    shape_append_axes(builder->job, &shape, node->type.shape, 0, track->drift.axis);
    shape_append_axes(builder->job, &shape, node->type.shape, track->drift.axis + 1, node->type.shape.rank);
    return build_move_axis(graph, build_reshape(graph, slots, shape), 0, track->drift.axis);
}

static void add_kept_rows(const Builder *builder, NodeList *parts, const Node *node, RowSet rows)
{
    const Track *track = &builder->stream->tracks[node->id];
    if (track->slot_rows == 1 && rows.count)
        PUSH(builder->job, *parts, read_ring(builder, node, rows));
    for (int i = 0; i < rows.count && track->slot_rows != 1; i++) {
        Piece holder = {track->kept, builder->supplies[node->id].kept};
        if (track->slot_rows) {
            holder.rows.first = track->kept.end + slots_of(track, rows.items[i]).first * track->slot_rows;
            holder.node = read_ring(builder, node, rows_in(builder->job, rows.items[i]));
        }
        PUSH(builder->job, *parts, slice_of(builder->graph, holder, track->drift.axis, rows.items[i]));
    }
}

/* Rows that are all kept come in one piece from the state. Others come from the strips where they can, since
 * a strip can be computed straight into the join. */
static Node *join_rows(const Builder *builder, const Node *node, RowSet rows)
{
    Job *job = builder->job;
    const Track *track = &builder->stream->tracks[node->id];
    PieceList strips = builder->supplies[node->id].strips;
    NodeList parts = {0};
    bool are_all_kept = range_holds(track->kept, rows_hull(rows));
    for (int i = 0; i < strips.count && !are_all_kept; i++) {
        RowRange strip = strips.items[i].rows;
        add_kept_rows(builder, &parts, node, rows_within(job, rows, (RowRange){0, strip.first}));
        RowSet fresh = rows_within(job, rows, strip);
        for (int k = 0; k < fresh.count; k++)
            PUSH(job, parts, slice_of(builder->graph, strips.items[i], track->drift.axis, fresh.items[k]));
        rows = rows_without(job, rows, (RowRange){0, strip.end});
    }
    add_kept_rows(builder, &parts, node, rows);
    return parts.count == 1 ? parts.items[0]
                            : build_concat(builder->graph, parts.items, parts.count, track->drift.axis);
}

/* Of a node that drifts, along its time axis. */
static Node *rows_of(const Builder *builder, const Node *node, RowSet rows)
{
    Supply *supply = &builder->supplies[node->id];
    RowRange hull = rows_hull(rows);
    const Piece *known = piece_holding(supply->strips, hull);
    known = known ? known : piece_holding(supply->joined, hull);
    if (known && rows.count == 1)
        return slice_of(builder->graph, *known, builder->stream->tracks[node->id].drift.axis, hull);
    Node *joined = join_rows(builder, node, rows);
    if (rows.count == 1)
        PUSH(builder->job, supply->joined, (Piece){hull, joined});
    return joined;
}

static Node *whole_of(const Builder *builder, const Node *node)
{
    Drift drift = builder->stream->tracks[node->id].drift;
    return drift.axis == NO_AXIS ? builder->supplies[node->id].strips.items[0].node
                                 : rows_of(builder, node, rows_in(builder->job, all_rows(node, drift)));
}

static Node *operand_of(const Builder *builder, Strip strip, int index)
{
    const Node *operand = strip.node->inputs[index];
    int axis = strip.reaches[index].axis;
    if (axis == NO_AXIS)
        return whole_of(builder, operand);
    RowSet rows = strip_reads(strip, index);
    if (!rows.count)
        return NULL;
    if (axis == builder->stream->tracks[operand->id].drift.axis)
        return rows_of(builder, operand, rows);
    return slice_of(builder->graph, (Piece){.node = whole_of(builder, operand)}, axis, rows_hull(rows));
}

/* States of one name in two entries would be one state. */
static State *add_state(Builder *builder, const char *owner, const char *role, const Tensor *start)
{
    const char *stem = format(builder->job, "%s/%s/%s", builder->graph->name, owner, role);
    const char *name = stem;
    for (int number = 2; table_get(&builder->state_names, name); number++)
        name = format(builder->job, "%s_%d", stem, number);
    table_set(builder->job, &builder->state_names, name, builder);
    int index = graph_add_state(builder->graph, name, start);
    return &builder->graph->states.items[index];
}

static Node *advance_cursor(Builder *builder, const char *owner, int64_t step, int64_t slots)
{
    Graph *graph = builder->graph;
    State *cursor = add_state(builder, owner, "cursor", tensor_new(builder->job, I32, SCALAR_SHAPE));
    Node *last_fitting = as_literal(build_integer(graph, I32, slots - step));
    Node *onward = build_binary(graph, FN_ADD, cursor->node, as_literal(build_integer(graph, I32, step)));
    cursor->next = build_select(graph, build_binary(graph, FN_LESS, cursor->node, last_fitting), onward,
                                build_binary(graph, FN_SUB, cursor->node, last_fitting));
    return cursor->next;
}

/* The backend does both kinds of update in place. */
static void keep_rows(Builder *builder, const Node *node, const char *owner)
{
    Graph *graph = builder->graph;
    const Track *track = &builder->stream->tracks[node->id];
    Supply *supply = &builder->supplies[node->id];
    Drift drift = track->drift;
    int64_t count = range_count(track->kept);
    RowSet latest = rows_in(builder->job, new_rows(track));
    Node *fresh = rows_of(builder, node, latest);
    Shape slots = track->start->type.shape;
    if (track->slot_rows)
        supply->cursor = advance_cursor(builder, owner, drift.shift / track->slot_rows, slots.dims[0]);
    State *state = add_state(builder, owner, "rows", track->start);
    state->starts_from_weights = true;
    if (track->slot_rows) {
        slots.dims[0] = drift.shift / track->slot_rows;
        Node *updates = build_reshape(graph, build_move_axis(graph, fresh, drift.axis, 0), slots);
        state->next = build_scatter(graph, state->node, build_slots(graph, supply->cursor, track, latest),
                                    updates, REDUCE_REPLACE);
    } else {
        Node *older = build_slice(graph, state->node, drift.axis, drift.shift, count - drift.shift, 1);
        state->next = build_concat(graph, (Node *[]){older, fresh}, 2, drift.axis);
    }
    supply->kept = state->next;
}

static void rebuild_input(Builder *builder, PulsedInput input)
{
    Port *port = &builder->graph->inputs.items[input.port];
    const Node *window = port->node;
    Type type = window->type;
    type.shape.dims[input.axis] = input.frames;
    builder->graph->layer = window->layer;
    port->node = graph_add(builder->graph, (Node){.op = OP_INPUT, .type = type});
    PUSH(builder->job, builder->supplies[window->id].strips,
         (Piece){{input.window - input.frames, input.window}, port->node});
    if (range_count(builder->stream->tracks[window->id].kept))
        keep_rows(builder, window, port->name);
}

/* The node whose kept rows this one can combine in any order, perhaps through some maps; else NULL. */
static const Node *unordered_source(const Streaming *stream, const Node *node)
{
    int axis = node->input_count ? stream->tracks[node->inputs[0]->id].drift.axis : NO_AXIS;
    if (axis == NO_AXIS || !ignores_order(node, axis))
        return NULL;
    const Node *source = node->inputs[0];
    while (maps_rows_alike(stream, source))
        source = source->inputs[0];
    const Track *track = &stream->tracks[source->id];
    return range_count(track->kept) && track->slot_rows <= 1 ? source : NULL;
}

/* Reads a ring as it lies, and the rows before and after it on their own. */
static Node *combine_rows(const Builder *builder, const Node *node, const Node *source)
{
    Job *job = builder->job;
    const Track *tracks = builder->stream->tracks;
    const Track *track = &tracks[source->id];
    RowSet others = rows_without(job, rows_in(job, all_rows(source, track->drift)), track->kept);
    Node *kept = builder->supplies[source->id].kept;
    NodeList parts = {0};
    PUSH(job, parts, track->slot_rows ? build_move_axis(builder->graph, kept, 0, track->drift.axis) : kept);
    for (int i = 0; i < others.count; i++)
        PUSH(job, parts, rows_of(builder, source, rows_in(job, others.items[i])));
    NodeList maps = {0};
    for (Node *map = node->inputs[0]; map != source; map = map->inputs[0])
        PUSH(job, maps, map);
    while (maps.count) {
        const Node *map = maps.items[--maps.count];
        for (int i = 0; i < parts.count; i++) {
            Node *operands[MAX_OPERANDS] = {parts.items[i]};
            for (int k = 1; k < map->input_count; k++)
                operands[k] = map->inputs[k];
            parts.items[i] = build_like(builder->graph, map, operands);
        }
    }
    return build_from_parts(builder->graph, node, tracks[node->inputs[0]->id].drift.axis, parts);
}

/* A node that runs whole stays, and has its old id until the graph is swept. */
static Node *rebuild_strip(const Builder *builder, Node *node, RowRange rows)
{
    const Node *source = unordered_source(builder->stream, node);
    if (source)
        return combine_rows(builder, node, source);
    Strip strip = strip_of(builder->stream, node, rows);
    bool stays = !strip.reaches || (node->op == OP_VIEW && strip.reaches->axis == NO_AXIS);
    Node **operands = NEW_ARRAY(builder->job, Node *, node->input_count);
    for (int k = 0; k < node->input_count; k++)
        operands[k] = stays ? whole_of(builder, node->inputs[k]) : operand_of(builder, strip, k);
    if (!stays)
        return build_strip(builder->graph, strip, operands);
    node->inputs = operands;
    PUSH(builder->job, builder->graph->nodes, node);
    return node;
}

static void rebuild_node(Builder *builder, Node *node)
{
    const Track *track = &builder->stream->tracks[node->id];
    builder->graph->layer = node->layer;
    for (int i = 0; i < track->computed.count; i++) {
        RowRange rows = track->computed.items[i];
        PUSH(builder->job, builder->supplies[node->id].strips,
             (Piece){rows, rebuild_strip(builder, node, rows)});
    }
    if (range_count(track->kept))
        keep_rows(builder, node, node->layer->name);
}

void rebuild_as_stream(const Streaming *stream)
{
    Graph *graph = stream->graph;
    Builder builder = {stream, stream->job, graph, NEW_ARRAY(stream->job, Supply, stream->nodes.count), {0}};
    int own_states = graph->states.count;
    for (int i = 0; i < own_states; i++)
        table_set(stream->job, &builder.state_names, graph->states.items[i].name, &builder);
    graph->nodes = (NodeList){0};
    for (int i = 0; i < stream->pulse->inputs.count; i++)
        rebuild_input(&builder, stream->pulse->inputs.items[i]);
    for (int id = 0; id < stream->nodes.count; id++)
        if (!builder.supplies[id].strips.count)
            rebuild_node(&builder, stream->nodes.items[id]);
    for (Port *output = graph->outputs.items; output < LIST_END(graph->outputs); output++) {
        graph->layer = output->node->layer;
        output->node = whole_of(&builder, output->node);
    }
    for (int i = 0; i < own_states; i++)
        graph->states.items[i].next = whole_of(&builder, graph->states.items[i].next);
    graph_sweep(graph);
}
