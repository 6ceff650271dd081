/* Packs the buffers into one context: the largest first, each in the lowest gap that is free while it lives.
 */
#include "plan/planner.h"
#include "support/numbers.h"

#include <stdlib.h>

typedef LIST(Buffer *) BufferList;

static Buffer *owner_of(Buffer *buffer)
{
    while (buffer->same_as)
        buffer = buffer->same_as;
    return buffer;
}

bool buffer_needs_room(const Plan *plan, const Buffer *buffer)
{
    return !buffer->same_as && buffer->first_step >= 0 &&
           (buffer->storage <= IN_STATE || plan->options.overlay_io);
}

static void settle_lifetimes(Plan *plan)
{
    for (int i = 0; i < plan->buffers.count; i++) {
        Buffer *buffer = plan->buffers.items[i];
        if (buffer->storage == IN_INPUT || buffer->storage == IN_STATE)
            use_buffer(buffer, 0);
        if (buffer->storage == IN_OUTPUT || buffer->storage == IN_STATE)
            use_buffer(buffer, plan->steps.count);
    }
    for (int i = 0; i < plan->buffers.count; i++) {
        Buffer *buffer = plan->buffers.items[i];
        if (buffer->same_as) {
            use_buffer(owner_of(buffer), buffer->first_step);
            use_buffer(owner_of(buffer), buffer->last_step);
        }
    }
}

/* A map writes over an operand that nothing reads afterwards. */
static void run_maps_in_place(Plan *plan)
{
    for (int index = 0; index < plan->steps.count; index++) {
        const Step *step = plan->steps.items[index];
        Buffer *output = step->output.buffer;
        for (int i = 0; step->kind == STEP_MAP && i < step->after.leaves.count; i++) {
            Buffer *operand = step->after.leaves.items[i].place.buffer;
            Buffer *owner = owner_of(operand);
            if (operand->storage != IN_CONSTANT && buffer_needs_room(plan, output) &&
                buffer_needs_room(plan, owner) && output->first_step == index && owner->last_step == index &&
                operand->size == output->size && step_can_overwrite(step, operand)) {
                output->same_as = owner;
                use_buffer(owner, output->last_step);
            }
        }
    }
}

static int larger_first(const void *first, const void *second)
{
    const Buffer *a = *(Buffer *const *)first;
    const Buffer *b = *(Buffer *const *)second;
    if (a->size != b->size)
        return a->size > b->size ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static int lower_first(const void *first, const void *second)
{
    const Buffer *a = *(Buffer *const *)first;
    const Buffer *b = *(Buffer *const *)second;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static void sort_buffers(BufferList list, int (*order)(const void *, const void *))
{
    if (list.count)
        qsort((void *)list.items, (size_t)list.count, sizeof(Buffer *), order);
}

static int64_t lowest_gap(BufferList neighbours, const Buffer *buffer, int64_t alignment)
{
    sort_buffers(neighbours, lower_first);
    int64_t offset = 0;
    for (int i = 0; i < neighbours.count && neighbours.items[i]->offset < offset + buffer->size; i++)
        offset = max64(offset, round_up(neighbours.items[i]->offset + neighbours.items[i]->size, alignment));
    return offset;
}

void assign_offsets(Plan *plan)
{
    Job *job = plan->graph->job;
    settle_lifetimes(plan);
    run_maps_in_place(plan);
    BufferList waiting = {0};
    for (int i = 0; i < plan->buffers.count; i++) {
        plan->buffers.items[i]->offset = i; /* breaks ties in the sort */
        if (buffer_needs_room(plan, plan->buffers.items[i]))
            PUSH(job, waiting, plan->buffers.items[i]);
    }
    sort_buffers(waiting, larger_first);

    BufferList *live_at = NEW_ARRAY(job, BufferList, plan->steps.count + 1);
    BufferList neighbours = {0};
    int64_t end = 0;
    for (int i = 0; i < waiting.count; i++) {
        Buffer *buffer = waiting.items[i];
        neighbours.count = 0;
        for (int step = buffer->first_step; step <= buffer->last_step; step++) {
            for (int k = 0; k < live_at[step].count; k++)
                if (step == buffer->first_step || live_at[step].items[k]->first_step == step)
                    PUSH(job, neighbours, live_at[step].items[k]);
            PUSH(job, live_at[step], buffer);
        }
        buffer->offset = lowest_gap(neighbours, buffer, plan->options.machine.alignment);
        end = max64(end, buffer->offset + buffer->size);
    }
    for (int i = 0; i < plan->buffers.count; i++) {
        Buffer *owner = owner_of(plan->buffers.items[i]);
        plan->buffers.items[i]->offset = buffer_needs_room(plan, owner) ? owner->offset : 0;
    }
    plan->context_bytes = round_up(max64(end + plan->overread, 1), plan->options.machine.alignment);
}
