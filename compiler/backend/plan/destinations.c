/* A node that ends up inside an output, a concat or a pad is written there in the first place. */
#include "backend/plan/updates.h"
#include "ir/open_views.h"
#include "ir/view.h"

static bool is_written_by_a_step(const Node *node)
{
    while (node->op == OP_VIEW)
        node = node->inputs[0];
    return !node->is_constant && node->op != OP_INPUT && node->op != OP_STATE && node->op != OP_RESULT;
}

static bool keeps_channels_together(Place place)
{
    int axis = place.shape.rank - 1;
    while (axis >= 0 && place.shape.dims[axis] == 1)
        axis--;
    return axis < 0 || place.view.strides[axis] == 1;
}

/* Where a view's operand must be for the view to be at `place`, if the view takes every element once. */
static bool invert_view(const Node *view, Place place, Place *source)
{
    Shape shape = view->inputs[0]->type.shape;
    View forward = view->view;
    for (int axis = 0; axis < place.shape.rank; axis++) {
        if (forward.strides[axis] >= 0 || shape_open(&place.shape, axis))
            continue;
        forward.offset += (place.shape.dims[axis] - 1) * forward.strides[axis];
        place.view.offset += (place.shape.dims[axis] - 1) * place.view.strides[axis];
        forward.strides[axis] *= -1;
        place.view.strides[axis] *= -1;
    }
    if (shape_count(shape) != shape_count(view->type.shape) || forward.offset ||
        !shapes_hold_the_same(view->graph->job, shape, view->type.shape))
        return false;
    Place sorted = place; /* with its axes in the operand's order */
    sorted.shape.rank = 0;
    for (int64_t expected = shape_count(shape); expected > 1;) {
        int axis = 0;
        while (axis < place.shape.rank &&
               (place.shape.dims[axis] == 1 || forward.strides[axis] * place.shape.dims[axis] != expected))
            axis++;
        if (axis == place.shape.rank)
            return false;
        sorted.view.strides[sorted.shape.rank] = place.view.strides[axis];
        sorted.shape.dims[sorted.shape.rank++] = place.shape.dims[axis];
        expected = forward.strides[axis];
    }
    return view_place(sorted, shape, view_dense(shape), source);
}

static void offer(Planner *planner, Node *node, Place place)
{
    if (!is_written_by_a_step(node) || !shape_count(node->type.shape))
        return;
    for (; node->op == OP_VIEW; node = node->inputs[0])
        if (!invert_view(node, place, &place))
            return;
    /* A lone map can as well write with any strides; other kernels want whole vectors. */
    const Group *group = planner->groups[node->id];
    bool any_order = planner->entry->machine->lanes == 1 || (group && !group->anchor && node->use_count == 1);
    if (!planner->nodes[node->id].place.buffer && (any_order || keeps_channels_together(place)))
        set_place(planner, node, place);
}

/* Data that only the scatter reads can be computed where the scatter's result belongs. A concat or a pad
 * cannot, since its operands would lie there too, and may have other readers. */
static void offer_to_scattered_data(Planner *planner, const Node *scatter)
{
    const Node *data = scatter->inputs[0];
    while (data->op == OP_VIEW && data->use_count == 1)
        data = data->inputs[0];
    Place place = planner->nodes[scatter->id].place;
    if (place.buffer && data->use_count == 1 && (planner->groups[data->id] || data->op == OP_SCATTER))
        offer(planner, scatter->inputs[0], place);
}

static void offer_to_parts(Planner *planner, Node *concat)
{
    NodePlan *plan = &planner->nodes[concat->id];
    if (plan->place.buffer && !plan->is_carried)
        plan->old_version = NULL;
    if (plan->old_version || plan->is_absorbed) {
        for (int k = 0; k < concat->input_count; k++)
            planner->nodes[concat->inputs[k]->id].is_absorbed |= is_inner_concat(concat->inputs[k], concat);
        return;
    }
    Place whole = place_of(planner, concat);
    PartList parts = concat_parts(planner, concat, false);
    for (const Part *part = parts.items; part < LIST_END(parts); part++) {
        whole.buffer->is_tight = whole.buffer->is_tight || part->start;
        offer(planner, part->node, place_of_part(planner->job, whole, concat, part));
    }
}

void choose_destinations(Planner *planner, const Place *targets)
{
    Graph *graph = planner->graph;
    for (int i = 0; i < graph->outputs.count; i++) {
        if (!targets[i].buffer)
            continue;
        if (targets[i].is_packed)
            continue;
        planner->nodes[graph->outputs.items[i].node->id].target = &targets[i];
        protect_buffer(planner, targets[i].buffer);
        offer(planner, graph->outputs.items[i].node, targets[i]);
    }
    for (int id = graph->nodes.count - 1; id >= 0; id--) {
        Node *node = graph->nodes.items[id];
        planner->layer = node->layer;
        if (node->is_constant)
            continue;
        if (node->op == OP_CONCAT)
            offer_to_parts(planner, node);
        if (node->op == OP_SCATTER)
            offer_to_scattered_data(planner, node);
        if (node->op == OP_PAD)
            offer(planner, node->inputs[0],
                  part_of_place(place_of(planner, node), node->inputs[0]->type.shape, node->pad.before));
    }
}
