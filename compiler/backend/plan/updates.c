#include "backend/plan/updates.h"

#include "ir/infer.h"
#include "ir/view.h"
#include "support/numbers.h"

#include <stdlib.h>

/* The nodes of one graph that have a place in one buffer. */
typedef struct Residents {
    Buffer *buffer;
    NodeList nodes;
    bool is_protected;
} Residents;

static Residents *residents_of(Planner *planner, Buffer *buffer)
{
    Residents *residents = table_get_bytes(&planner->residents, (const void *)&buffer, sizeof(Buffer *));
    if (residents)
        return residents;
    residents = NEW(planner->job, Residents);
    residents->buffer = buffer;
    table_set_bytes(planner->job, &planner->residents, (const void *)&residents->buffer, sizeof(Buffer *),
                    residents);
    return residents;
}

void set_place(Planner *planner, Node *node, Place place)
{
    Place *known = &planner->nodes[node->id].place;
    if (known->buffer != place.buffer && place.buffer->storage != IN_CONSTANT) {
        Residents *residents = residents_of(planner, place.buffer);
        PUSH(planner->job, residents->nodes, node);
    }
    *known = place;
}

void protect_buffer(Planner *planner, Buffer *buffer)
{
    residents_of(planner, buffer)->is_protected = true;
}

bool buffer_is_protected(Planner *planner, Buffer *buffer)
{
    return residents_of(planner, buffer)->is_protected;
}

bool is_inner_concat(const Node *operand, const Node *concat)
{
    return operand->op == OP_CONCAT && !operand->is_constant && operand->use_count == 1 &&
           operand->concat_axis > concat->concat_axis && !node_any_open(operand);
}

static void add_parts(Job *job, PartList *parts, const Node *concat, Part part, bool is_update)
{
    for (int k = 0; k < concat->input_count; k++) {
        part.node = concat->inputs[k];
        if (is_update && is_inner_concat(part.node, concat))
            add_parts(job, parts, part.node, part, true);
        else
            PUSH(job, *parts, part);
        const Length *open = shape_open(&part.node->type.shape, concat->concat_axis);
        if (open)
            part.start = part.start ? length_add(job, part.start, open) : open;
        else
            part.corner[concat->concat_axis] += part.node->type.shape.dims[concat->concat_axis];
    }
}

Place place_of_part(Job *job, Place whole, const Node *concat, const Part *part)
{
    Place place = part_of_place(whole, part->node->type.shape, part->corner);
    return part->start ? advance_place(job, place, concat->concat_axis, part->start) : place;
}

PartList concat_parts(const Planner *planner, const Node *concat, bool is_update)
{
    PartList parts = {0};
    add_parts(planner->job, &parts, concat, (Part){0}, is_update);
    return parts;
}

/* The tensor of the concat's size from which it takes the most elements, in their order; else NULL. */
static Node *find_old_version(const Planner *planner, const Node *concat, int64_t *kept_count)
{
    PartList parts = concat_parts(planner, concat, true);
    Place whole = dense_place(NULL, concat->type.shape);
    Node *old = NULL;
    *kept_count = 0;
    if (node_any_open(concat))
        return NULL;
    for (const Part *part = parts.items; part < LIST_END(parts); part++) {
        const Node *slice = part->node;
        Shape shape = slice->type.shape;
        if (slice->op != OP_VIEW || slice->is_constant || node_any_open(slice) ||
            shape_count(slice->inputs[0]->type.shape) != shape_count(whole.shape) ||
            !places_are_parallel((Place){.shape = shape, .view = slice->view},
                                 part_of_place(whole, shape, part->corner)))
            continue;
        bool stays = slice->view.offset == part_of_place(whole, shape, part->corner).view.offset;
        if (slice->inputs[0] == old && stays) {
            *kept_count += shape_count(shape);
        } else if (shape_count(shape) > *kept_count) {
            old = slice->inputs[0];
            *kept_count = shape_count(shape);
        }
    }
    return old;
}

/* In place, the new parts are copied and the kept ones are not. For a tensor that is not carried, that gains
 * only if most of it is kept. */
void find_concat_updates(const Planner *planner)
{
    for (int id = 0; id < planner->graph->nodes.count; id++) {
        const Node *node = planner->graph->nodes.items[id];
        NodePlan *plan = &planner->nodes[id];
        if (node->op == OP_CONCAT) {
            int64_t kept;
            Node *old = find_old_version(planner, node, &kept);
            plan->is_carried = old && planner->nodes[old->id].is_carried;
            if (plan->is_carried || (old && old->op != OP_INPUT && 2 * kept > shape_count(node->type.shape)))
                plan->old_version = old;
        } else if (op_is_leaf(node->op)) {
            plan->is_carried = plan->place.buffer && plan->place.buffer->is_home;
        } else if (node->op == OP_VIEW || node->op == OP_SCATTER || op_is_control(node->op)) {
            for (int k = 0; k < (node->op == OP_SCATTER ? 1 : node->input_count); k++)
                plan->is_carried = plan->is_carried || planner->nodes[node->inputs[k]->id].is_carried;
        }
    }
}

Node *window_around(const Planner *planner, const Node *old, const Node *next)
{
    int64_t kept;
    while (next->op == OP_VIEW)
        next = next->inputs[0];
    if (next->op != OP_CONCAT)
        return NULL;
    bool slides = find_old_version(planner, next, &kept) == old;
    NodeList users = planner->users[old->id];
    for (int i = 0; i < users.count; i++)
        if (users.items[i]->op == OP_CONCAT && !node_any_open(users.items[i]) &&
            (slides || users.items[i] == next))
            return users.items[i];
    return NULL;
}

static Node *operand_behind_result(const Planner *planner, const Node *node, int result);

/* Follows a body's value back through updates and reshapes. Returns the input that it started as, or NULL. */
static const Node *first_version(const Planner *planner, const Node *node)
{
    int64_t kept;
    while (node && node->op != OP_INPUT) {
        if (node->op == OP_CONCAT)
            node = find_old_version(planner, node, &kept);
        else if (node->op == OP_RESULT)
            node = operand_behind_result(planner, node->inputs[0], node->result_index);
        else if (node->op == OP_SCATTER || node->op == OP_VIEW)
            node = node->inputs[0];
        else
            node = NULL;
    }
    return node;
}

/* The operand of a loop, a branch or a call of which that result is a new version; else NULL. */
static Node *operand_behind_result(const Planner *planner, const Node *node, int result)
{
    if (node->op == OP_LOOP)
        return result < node->loop.carried_count ? node->inputs[result] : NULL;
    if (node->op == OP_CALL)
        return call_updated_operand(node, result);
    Node **operands = node->inputs + 1;
    for (int side = 0; side < 2 && node->op == OP_BRANCH; side++) {
        const Graph *body = node->bodies[side];
        const Node *output = body->outputs.items[result].node;
        const Node *input = first_version(planner, output);
        for (int i = 0; i < body->inputs.count; i++)
            if (body->inputs.items[i].node == input &&
                shape_count(input->type.shape) == shape_count(output->type.shape) &&
                (shape_equal(input->type.shape, output->type.shape) ||
                 (!shape_any_open(input->type.shape) && !shape_any_open(output->type.shape))))
                return operands[i];
        operands += body->inputs.count;
    }
    return NULL;
}

/* Whether no two elements share an address: each axis steps over all that the finer ones span. */
static bool has_distinct_elements(Place place)
{
    const int64_t *strides = place.view.strides;
    for (int axis = 0; axis < place.shape.rank; axis++) {
        int64_t span = 0;
        for (int finer = 0; finer < place.shape.rank; finer++)
            if (finer != axis && llabs(strides[finer]) <= llabs(strides[axis]))
                span += (place.shape.dims[finer] - 1) * llabs(strides[finer]);
        if (place.shape.dims[axis] > 1 && llabs(strides[axis]) <= span)
            return false;
    }
    return true;
}

/* Only a home is worth updating through a slice or a transpose: another buffer would live longer for it. */
static bool may_overwrite(Planner *planner, const Node *node, Place place)
{
    Buffer *buffer = place.buffer;
    if (!is_in_context(planner->entry, buffer) || buffer->counts_trips_of || place.loop_depth ||
        place.shift || !shape_count(place.shape) || buffer_is_protected(planner, buffer))
        return false;
    return place_is_whole_buffer(place) ||
           (buffer->is_home && !op_has_results(node->op) && has_distinct_elements(place));
}

/* The parts that can stay are those that lie as far from their new places as the largest one does. */
static void keep_parts(Planner *planner, const Node *concat, Update *update)
{
    PartList parts = concat_parts(planner, concat, true);
    int64_t largest = 0;
    update->extent = (Interval){INT64_MAX, 0};
    for (int pass = 0; pass < 2; pass++) {
        for (const Part *part = parts.items; part < LIST_END(parts); part++) {
            Place from = place_of(planner, part->node);
            Place to = part_of_place(update->place, from.shape, part->corner);
            int64_t shift = from.view.offset - to.view.offset;
            if (!places_are_parallel(from, to) || !shape_count(from.shape))
                continue;
            if (pass && shift == update->shift) {
                PUSH(planner->job, update->kept, part->node);
                update->extent.low = min64(update->extent.low, place_extent(to).low);
                update->extent.high = max64(update->extent.high, place_extent(to).high);
            } else if (shape_count(from.shape) > largest) {
                largest = shape_count(from.shape);
                update->shift = shift;
            }
        }
    }
}

static bool find_update(Planner *planner, Node *node, int result, Update *update)
{
    Node *old = node->op == OP_SCATTER  ? node->inputs[0]
                : node->op == OP_CONCAT ? planner->nodes[node->id].old_version
                                        : operand_behind_result(planner, node, result);
    if (!old || old->is_constant)
        return false;
    Shape shape = node->op == OP_BRANCH      ? node->bodies[0]->outputs.items[result].node->type.shape
                  : op_has_results(node->op) ? old->type.shape
                                             : node->type.shape;
    *update = (Update){0};
    if (!view_place(place_of(planner, old), shape, view_dense(shape), &update->place) ||
        !may_overwrite(planner, node, update->place))
        return false;
    const Buffer *destination = planner->nodes[node->id].place.buffer;
    if (destination && (!update->place.buffer->is_home || destination == update->place.buffer))
        return false; /* it would still have to be copied to its destination */
    if (node->op == OP_CONCAT)
        keep_parts(planner, node, update);
    else if (node->op != OP_BRANCH)
        PUSH(planner->job, update->kept, old);
    for (int k = 0; node->op == OP_BRANCH && k < node->input_count; k++)
        PUSH(planner->job, update->kept, node->inputs[k]); /* its bodies look after these */
    return true;
}

/* The values in the update's buffer that something else will still read. */
static NodeList values_at_risk(Planner *planner, const Update *update)
{
    NodeList *residents = &residents_of(planner, update->place.buffer)->nodes;
    NodeList at_risk = {0};
    for (int i = residents->count - 1; i >= 0; i--) {
        const NodePlan *plan = &planner->nodes[residents->items[i]->id];
        if (!plan->uses_left || plan->place.buffer != update->place.buffer)
            residents->items[i] = residents->items[--residents->count];
    }
    for (int k = 0; k < update->kept.count; k++)
        planner->nodes[update->kept.items[k]->id].uses_left--;
    for (int i = 0; i < residents->count; i++)
        if (planner->nodes[residents->items[i]->id].uses_left)
            PUSH(planner->job, at_risk, residents->items[i]);
    for (int k = 0; k < update->kept.count; k++)
        planner->nodes[update->kept.items[k]->id].uses_left++;
    return at_risk;
}

/* How many elements it takes to copy them out. An output is copied in any case. */
static int64_t rescue_cost(const Planner *planner, NodeList at_risk)
{
    int64_t count = 0;
    for (int i = 0; i < at_risk.count; i++) {
        const NodePlan *plan = &planner->nodes[at_risk.items[i]->id];
        if (!plan->is_planned)
            return INT64_MAX;
        count += plan->target ? 0 : shape_count(plan->place.shape);
    }
    return count;
}

/* A loop's first value is copied only once, so that is no reason to reorder, unless it is carried already. */
bool update_should_wait(Planner *planner, Node *node)
{
    int results =
        op_has_results(node->op) ? node_result_count(node) : node->op == OP_SCATTER || node->op == OP_CONCAT;
    Update update;
    for (int i = 0; i < results && !planner->nodes[node->id].is_absorbed; i++)
        if (find_update(planner, node, i, &update) && (node->op != OP_LOOP || update.place.buffer->is_home) &&
            rescue_cost(planner, values_at_risk(planner, &update)))
            return true;
    return false;
}

bool claim_buffer(Planner *planner, Node *node, int result, Update *update)
{
    if (!find_update(planner, node, result, update))
        return false;
    NodeList at_risk = values_at_risk(planner, update);
    if (rescue_cost(planner, at_risk) >= shape_count(update->place.shape))
        return false;
    for (int i = 0; i < at_risk.count; i++) {
        const NodePlan *plan = &planner->nodes[at_risk.items[i]->id];
        Place safe = plan->target ? *plan->target : new_place(planner, at_risk.items[i]->type);
        copy_place(planner, plan->place, safe);
        set_place(planner, at_risk.items[i], safe);
    }
    return true;
}
