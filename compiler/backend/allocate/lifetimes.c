/* When each buffer lives, and which may share bytes even so. */
#include "backend/allocate/bands.h"
#include "support/numbers.h"

static void settle_lifetimes(Entry *entry)
{
    for (int i = 0; i < entry->buffers.count; i++) {
        Buffer *buffer = entry->buffers.items[i];
        if (buffer->storage == IN_INPUT || buffer->storage == IN_STATE)
            use_buffer(buffer, 0);
        if (buffer->storage == IN_OUTPUT || buffer->storage == IN_STATE)
            use_buffer(buffer, entry->steps.count);
    }
    for (int i = 0; i < entry->buffers.count; i++) {
        Buffer *buffer = entry->buffers.items[i];
        if (buffer->same_as) {
            use_buffer(buffer_owner(buffer), buffer->first_step);
            use_buffer(buffer_owner(buffer), buffer->last_step);
        }
    }
}

Buffer *operand_to_overwrite(const Entry *entry, int step_index)
{
    const Step *step = entry->steps.items[step_index];
    const Buffer *output = step->output.buffer;
    if (step->kind != STEP_MAP || step->chain || !buffer_needs_room(entry, output) ||
        output->first_step != step_index || output->storage == IN_STATE)
        return NULL;
    for (int i = 0; i < step->epilogue.leaves.count; i++) {
        Buffer *operand = step->epilogue.leaves.items[i].place.buffer;
        Buffer *owner = buffer_owner(operand);
        if (buffer_needs_room(entry, owner) && owner->last_step == step_index &&
            operand->size == output->size && step_can_overwrite(step, operand))
            return owner;
    }
    return NULL;
}

static void run_maps_in_place(Entry *entry)
{
    for (int index = 0; index < entry->steps.count; index++) {
        Buffer *output = entry->steps.items[index]->output.buffer;
        Buffer *operand = operand_to_overwrite(entry, index);
        if (operand) {
            output->same_as = operand;
            use_buffer(operand, output->last_step);
        }
    }
}

int64_t shared_bytes(const Buffer *lower, const Buffer *upper, int64_t distance)
{
    return clamp64(lower->size - distance, 0, upper->size);
}

void let_overlap(Buffer *fresh, Buffer *spent, bool fresh_is_lower, int64_t distance)
{
    fresh->overlaps = spent;
    fresh->distance = distance;
    fresh->side = fresh_is_lower ? SIDE_LOW : SIDE_HIGH;
    spent->side = fresh_is_lower ? SIDE_HIGH : SIDE_LOW;
}

static void add_bytes(int64_t *changes, int first_step, int last_step, int64_t bytes)
{
    changes[first_step] += bytes;
    changes[last_step + 1] -= bytes;
}

int64_t *live_bytes_by_step(const Entry *entry)
{
    int64_t *bytes = NEW_ARRAY(entry->graph->job, int64_t, entry->steps.count + 2);
    for (int i = 0; i < entry->buffers.count; i++) {
        const Buffer *buffer = entry->buffers.items[i];
        const Buffer *spent = buffer->overlaps;
        if (buffer_needs_room(entry, buffer))
            add_bytes(bytes, buffer->first_step, buffer->last_step, buffer->size);
        if (spent)
            add_bytes(bytes, buffer->first_step, spent->last_step,
                      -(buffer->side == SIDE_LOW ? shared_bytes(buffer, spent, buffer->distance)
                                                 : shared_bytes(spent, buffer, buffer->distance)));
    }
    for (int i = 0; i < entry->steps.count; i++)
        bytes[i + 1] += bytes[i];
    return bytes;
}

int fullest_step(const Entry *entry, int64_t *bytes)
{
    const int64_t *live = live_bytes_by_step(entry);
    int fullest = 0;
    for (int i = 1; i < entry->steps.count; i++)
        fullest = live[i] > live[fullest] ? i : fullest;
    *bytes = live[fullest];
    return fullest;
}

void schedule_entry(Entry *entry, BandAims aims)
{
    entry->aims = aims;
    order_steps(entry);
    settle_lifetimes(entry);
    ChainChoices chains = choose_chains(entry);
    settle_lifetimes(entry);
    run_maps_in_place(entry);
    for (int i = 0; i < chains.count; i++)
        write_commands(entry, chains.items[i].chain, chains.items[i].slack);
}
