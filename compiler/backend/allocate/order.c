/* Reorders the steps between one loop, branch or call and the next, if another order needs less memory.
 *
 * Two orders are tried: the model's own, and depth first with the operand that needs the most memory first,
 * as Sethi and Ullman order registers. In both, a step that frees as much as it takes runs as soon as it can.
 */
#include "backend/allocate/allocate.h"
#include "support/numbers.h"
#include "support/table.h"

#include <stdlib.h>

typedef struct Vertex Vertex;
typedef LIST(Vertex *) VertexList;

/* How the steps of the block use one buffer. */
typedef struct BufferUses {
    Buffer *buffer;
    int64_t taken, freed; /* bytes, at its first use and after its last */
    Vertex *writer;
    VertexList users;
    int first_reader; /* among the users, since the writer */
    int uses_left;
} BufferUses;

/* A step, in the graph of what must run before what. */
struct Vertex {
    Step *step;
    int index;
    VertexList predecessors, successors;
    LIST(BufferUses *) buffers;
    int64_t working_bytes; /* the peak of it and its predecessors, as if they were a tree, less its result */
    int predecessors_left, visited;
    bool is_done;
};

typedef struct BasicBlock {
    Job *job;
    Entry *entry;
    int first, end;
    VertexList vertices;
    Table uses_by_buffer;
    LIST(BufferUses *) buffers;
} BasicBlock;

static BufferUses *uses_of(BasicBlock *block, Buffer *buffer)
{
    BufferUses *uses = table_get_bytes(&block->uses_by_buffer, (const void *)&buffer, sizeof(Buffer *));
    if (uses)
        return uses;
    uses = NEW(block->job, BufferUses);
    uses->buffer = buffer;
    if (buffer_needs_room(block->entry, buffer) && buffer->storage != IN_STATE) {
        uses->taken = buffer->storage != IN_INPUT && buffer->first_step >= block->first ? buffer->size : 0;
        uses->freed = buffer->storage != IN_OUTPUT && buffer->last_step < block->end ? buffer->size : 0;
    }
    table_set_bytes(block->job, &block->uses_by_buffer, (const void *)&uses->buffer, sizeof(Buffer *), uses);
    PUSH(block->job, block->buffers, uses);
    return uses;
}

static void add_edge(const BasicBlock *block, Vertex *vertex, Vertex *earlier)
{
    if (!earlier || earlier == vertex)
        return;
    PUSH(block->job, vertex->predecessors, earlier);
    PUSH(block->job, earlier->successors, vertex);
}

static void note_use(BasicBlock *block, Vertex *vertex, Buffer *buffer, bool writes)
{
    BufferUses *uses = uses_of(block, buffer_owner(buffer));
    add_edge(block, vertex, uses->writer);
    if (!uses->users.count || uses->users.items[uses->users.count - 1] != vertex) {
        PUSH(block->job, uses->users, vertex);
        PUSH(block->job, vertex->buffers, uses);
    }
    for (; writes && uses->first_reader < uses->users.count; uses->first_reader++)
        add_edge(block, vertex, uses->users.items[uses->first_reader]);
    if (writes)
        uses->writer = vertex;
}

static int neediest_first(const void *first, const void *second)
{
    const Vertex *a = *(Vertex *const *)first;
    const Vertex *b = *(Vertex *const *)second;
    return a->working_bytes != b->working_bytes
               ? (a->working_bytes < b->working_bytes) - (a->working_bytes > b->working_bytes)
               : a->index - b->index;
}

static void add_vertex(BasicBlock *block, int index)
{
    Vertex *vertex = NEW(block->job, Vertex);
    *vertex = (Vertex){.step = block->entry->steps.items[index], .index = index};
    for (int i = 0; i < step_place_count(vertex->step); i++)
        if (step_buffer(vertex->step, i) && step_buffer(vertex->step, i)->storage != IN_CONSTANT)
            note_use(block, vertex, step_buffer(vertex->step, i), step_writes(vertex->step, i));
    if (vertex->predecessors.count)
        qsort((void *)vertex->predecessors.items, (size_t)vertex->predecessors.count, sizeof(Vertex *),
              neediest_first);
    int64_t held = 0;
    int64_t peak = 0;
    for (int i = 0; i < vertex->predecessors.count; i++) {
        const Vertex *earlier = vertex->predecessors.items[i];
        held += earlier->buffers.items[0]->taken;
        peak = max64(peak, held + earlier->working_bytes);
    }
    vertex->working_bytes = max64(peak - vertex->buffers.items[0]->taken, held);
    PUSH(block->job, block->vertices, vertex);
}

static VertexList depth_first(const BasicBlock *block)
{
    VertexList order = {0};
    VertexList path = {0};
    for (int i = 0; i < block->vertices.count; i++) {
        if (!block->vertices.items[i]->successors.count)
            PUSH(block->job, path, block->vertices.items[i]);
        while (path.count) {
            Vertex *vertex = path.items[path.count - 1];
            if (vertex->visited >= vertex->predecessors.count) {
                vertex->visited++;
                path.count--;
                PUSH(block->job, order, vertex);
                continue;
            }
            Vertex *earlier = vertex->predecessors.items[vertex->visited++];
            if (!earlier->visited)
                PUSH(block->job, path, earlier);
        }
    }
    return order;
}

static int64_t bytes_taken(const Vertex *vertex)
{
    int64_t bytes = 0;
    for (int i = 0; i < vertex->buffers.count; i++)
        if (vertex->buffers.items[i]->uses_left == vertex->buffers.items[i]->users.count)
            bytes += vertex->buffers.items[i]->taken;
    return bytes;
}

static int64_t bytes_freed(const Vertex *vertex)
{
    int64_t bytes = 0;
    for (int i = 0; i < vertex->buffers.count; i++)
        bytes += vertex->buffers.items[i]->uses_left == 1 ? vertex->buffers.items[i]->freed : 0;
    return bytes;
}

/* Adds to `candidates` the steps that it may have made ready, or worth running. */
static void finish_vertex(const BasicBlock *block, Vertex *vertex, VertexList *candidates)
{
    vertex->is_done = true;
    for (int i = 0; i < vertex->successors.count; i++)
        if (!--vertex->successors.items[i]->predecessors_left)
            PUSH(block->job, *candidates, vertex->successors.items[i]);
    for (int i = 0; i < vertex->buffers.count; i++) {
        BufferUses *uses = vertex->buffers.items[i];
        uses->uses_left--;
        for (int k = 0; uses->uses_left == 1 && k < uses->users.count; k++)
            PUSH(block->job, *candidates, uses->users.items[k]);
    }
}

typedef struct Outcome {
    VertexList order;
    int64_t peak;
} Outcome;

/* Runs the steps in the wanted order. If `is_eager`, those that cost no memory go as early as they can. */
static Outcome try_order(const BasicBlock *block, VertexList wanted, bool is_eager)
{
    for (int i = 0; i < block->buffers.count; i++)
        block->buffers.items[i]->uses_left = block->buffers.items[i]->users.count;
    for (int i = 0; i < wanted.count; i++) {
        wanted.items[i]->predecessors_left = wanted.items[i]->predecessors.count;
        wanted.items[i]->is_done = false;
    }
    Outcome outcome = {0};
    VertexList candidates = {0};
    int64_t bytes = 0;
    for (int next = 0; next < wanted.count;) {
        bool is_early = is_eager && candidates.count;
        Vertex *vertex = is_early ? candidates.items[--candidates.count] : wanted.items[next++];
        if (vertex->is_done ||
            (is_early && (vertex->predecessors_left || bytes_taken(vertex) > bytes_freed(vertex))))
            continue;
        bytes += bytes_taken(vertex);
        outcome.peak = max64(outcome.peak, bytes);
        bytes -= bytes_freed(vertex);
        finish_vertex(block, vertex, &candidates);
        PUSH(block->job, outcome.order, vertex);
    }
    return outcome;
}

static void adopt_order(const BasicBlock *block, VertexList order)
{
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < order.count; i++) {
            Step *step = block->entry->steps.items[block->first + i] = order.items[i]->step;
            for (int k = 0; k < step_place_count(step); k++) {
                Buffer *buffer = step_buffer(step, k);
                if (pass) {
                    use_buffer(buffer, block->first + i);
                } else if (buffer) { /* forgets the uses within the block */
                    buffer->first_step = buffer->first_step >= block->first ? block->end : buffer->first_step;
                    buffer->last_step = buffer->last_step < block->end ? block->first : buffer->last_step;
                }
            }
        }
    }
}

static void order_block(Job *scratch, void *argument)
{
    BasicBlock *block = argument;
    block->job = scratch;
    for (int i = block->first; i < block->end; i++)
        add_vertex(block, i);
    Outcome given = try_order(block, block->vertices, false);
    Outcome eager = try_order(block, block->vertices, true);
    Outcome deep = try_order(block, depth_first(block), true);
    if (min64(eager.peak, deep.peak) < given.peak)
        adopt_order(block, deep.peak < eager.peak ? deep.order : eager.order);
}

/* A user's function may have side effects. */
static bool can_move(const Step *step)
{
    return step_kind_info[step->kind].is_layer && step->kind != STEP_CALL;
}

void order_steps(Entry *entry)
{
    for (int first = 0, end = 0; first < entry->steps.count; first = ++end) {
        while (end < entry->steps.count && can_move(entry->steps.items[end]))
            end++;
        if (end - first > 2)
            with_scratch(entry->graph->job, order_block,
                         &(BasicBlock){.entry = entry, .first = first, .end = end});
    }
}
