/* A home is where a value stays from one run or trip to the next: a state, or a loop's carried value. */
#include "backend/plan/updates.h"
#include "ir/entries.h"
#include "ir/view.h"

void make_state(Job *job, Place home, State state)
{
    Buffer *buffer = home.buffer;
    buffer->storage = IN_STATE;
    buffer->is_home = true;
    buffer->name = state.name;
    buffer->values = state.initial;
    /* A small state's start may be learned, and so is a zero point. No one trains the start of a cache. */
    enum { MOST_LEARNED_ELEMENTS = 1024 };
    buffer->is_literal = tensor_count(state.initial) > MOST_LEARNED_ELEMENTS && !state.starts_from_weights &&
                         !state.node->type.quantization && tensor_real(state.initial, 0) == 0;
    if (place_is_whole_buffer(home))
        return;
    /* The rest of a window repeats the first element, so that a uniform state stays uniform. */
    Tensor *values = tensor_new(job, buffer->element, SHAPE(buffer->size / element_size(buffer->element)));
    for (int64_t i = 0; i < tensor_count(values); i++)
        tensor_set(values, i, tensor_get(state.initial, 0));
    for (int64_t i = 0; i < tensor_count(state.initial); i++)
        tensor_set(values, place_element_offset(home, i), tensor_get(state.initial, i));
    buffer->values = values;
}

/* Whether a map would write its result over a temporary copy of the node, which then takes no room of its
 * own. */
static bool lends_bytes_to_map(const Planner *planner, const Node *node)
{
    NodeList users = planner->users[node->id];
    for (int i = 0; i < users.count; i++) {
        const Group *group = planner->groups[users.items[i]->id];
        if (node_is_reshape(users.items[i]) && lends_bytes_to_map(planner, users.items[i]))
            return true;
        if (group && !group->anchor && type_bytes(group->result->type) == type_bytes(node->type) &&
            group->result->use_count == planner->users[group->result->id].count)
            return true;
    }
    return false;
}

/* The rest of a window then stays in memory for good. If each of the `count` windows adds no more than
 * 1 / count of its value, together they add no more than the largest copy that they save. */
Place *homes_in_windows(Planner *planner, Node *const *olds, Node *const *nexts, int count)
{
    Place *homes = NEW_ARRAY(planner->job, Place, count);
    Node **windows = NEW_ARRAY(planner->job, Node *, count);
    int window_count = 0;
    for (int i = 0; i < count; i++) {
        windows[i] = node_is_shared_state(olds[i]) ? NULL : window_around(planner, olds[i], nexts[i]);
        window_count += windows[i] != NULL;
    }
    for (int i = 0; i < count; i++) {
        Node *window = windows[i];
        int64_t bytes = type_bytes(olds[i]->type);
        if (!window || !bytes || planner->nodes[window->id].place.buffer ||
            type_bytes(window->type) - bytes > bytes / window_count || lends_bytes_to_map(planner, window))
            continue;
        Place whole = new_place(planner, window->type);
        int64_t corner[MAX_RANK] = {0};
        for (int k = 0; window->inputs[k] != olds[i]; k++)
            corner[window->concat_axis] += window->inputs[k]->type.shape.dims[window->concat_axis];
        set_place(planner, window, whole);
        homes[i] = part_of_place(whole, olds[i]->type.shape, corner);
    }
    return homes;
}

/* Whether the value can be computed in its home, because the old one is no longer needed by then. */
static bool can_move_in(Planner *planner, const Node *node, Place value, Place home, int first_step)
{
    Buffer *buffer = value.buffer;
    /* It might be cut from something longer, which would spoil what a state keeps past its length. */
    if (shape_any_open(home.shape) && !planner->groups[node->id])
        return false;
    if (buffer->storage != IN_ARENA || buffer->same_as || buffer->counts_trips_of ||
        buffer_is_protected(planner, buffer) || !place_is_whole_buffer(value) ||
        !place_is_whole_buffer(home) || buffer->first_step < first_step)
        return false;
    return home.buffer->last_step < buffer->first_step ||
           (home.buffer->last_step == buffer->first_step &&
            step_can_overwrite(planner->entry->steps.items[buffer->first_step], home.buffer));
}

static bool can_shift_into(Place value, Place home)
{
    return shape_any_open(home.shape) ? places_equal(value, home) : places_are_parallel(value, home);
}

void commit_values(Planner *planner, Node *const *nodes, const Place *homes, int count, int first_step)
{
    Place *values = NEW_ARRAY(planner->job, Place, count);
    for (int i = 0; i < count; i++) {
        values[i] = place_of(planner, nodes[i]);
        for (int k = 0; k < count && homes[i].buffer && !can_shift_into(values[i], homes[i]); k++)
            if (values[i].buffer == homes[k].buffer)
                values[i] = dense_copy(planner, values[i]);
    }
    for (int i = 0; i < count; i++) {
        if (!homes[i].buffer)
            continue;
        planner->layer = nodes[i]->layer;
        if (values[i].buffer == homes[i].buffer)
            shift_elements(planner, homes[i].buffer, place_extent(homes[i]),
                           values[i].view.offset - homes[i].view.offset);
        else if (can_move_in(planner, nodes[i], values[i], homes[i], first_step))
            values[i].buffer->same_as = homes[i].buffer;
        else
            copy_place(planner, values[i], homes[i]);
    }
}
