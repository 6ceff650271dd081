/* Turns a fused group into a step, and gives its kernel the operands in a form that it can read. */
#include "ir/view.h"
#include "plan/planner.h"

enum { MOST_INTERLEAVED_TAPS = 128 };

static bool contains(NodeList nodes, const Node *node)
{
    for (int i = 0; i < nodes.count; i++)
        if (nodes.items[i] == node)
            return true;
    return false;
}

static void add_leaf(Planner *planner, Formula *formula, Node *node, bool is_table)
{
    for (int i = 0; i < formula->leaves.count; i++)
        if (formula->leaves.items[i].node == node && formula->leaves.items[i].is_table == is_table)
            return;
    Place place = place_of(planner, node);
    if (!is_table)
        place = broadcast_place(place, formula->result->type.shape);
    else if (!place_is_dense(place))
        place = dense_copy(planner, place);
    PUSH(planner->job, formula->leaves, (Leaf){node, place, is_table});
}

static Formula make_formula(Planner *planner, NodeList last_first, Node *result, const Node *anchor)
{
    Formula formula = {.result = result};
    if (!last_first.count && result != anchor)
        add_leaf(planner, &formula, result, false);
    for (int i = last_first.count - 1; i >= 0; i--) {
        Node *node = last_first.items[i];
        for (int k = 0; k < node->input_count; k++)
            if (node->inputs[k] != anchor && !contains(formula.nodes, node->inputs[k]))
                add_leaf(planner, &formula, node->inputs[k], node_is_map(node, FN_LOOKUP) && k == 1);
        PUSH(planner->job, formula.nodes, node);
    }
    return formula;
}

/* Whether the last `count` axes are one run of memory. */
static bool ends_densely(Place place, int count)
{
    int64_t run = 1;
    for (int axis = place.shape.rank - 1; axis >= 0 && axis >= place.shape.rank - count; axis--) {
        if (place.shape.dims[axis] != 1 && place.view.strides[axis] != run)
            return false;
        run *= place.shape.dims[axis];
    }
    return true;
}

bool is_in_context(const Plan *plan, const Buffer *buffer)
{
    return buffer->storage != IN_CONSTANT && (plan->options.overlay_io || buffer->storage <= IN_STATE);
}

static Place dot_input(Planner *planner, const Step *step)
{
    Plan *plan = planner->plan;
    const Node *dot = step->anchor;
    Place place = place_of(planner, dot->inputs[0]);
    bool packs = step->multiplier >= MULTIPLY_WORDS;
    bool is_depthwise_step = step->kind == STEP_DEPTHWISE;
    if (!packs && !(is_depthwise_step && step->multiplier == MULTIPLY_LANES))
        return place;

    /* A kernel that takes several codes at a time reads a little past the last one, and gives those no
     * weight. */
    int64_t depth = shape_channels(dot->inputs[1]->type.shape);
    bool overreads = packs && (is_depthwise_step || depth % (step->multiplier == MULTIPLY_BYTES ? 4 : 2));
    if (overreads)
        plan->overread = 4 * (int64_t)plan->options.machine.lanes;
    int dense_axes = packs && is_depthwise_step ? 1 + dot->dot.geometry.rank : 1;
    if (ends_densely(place, dense_axes) && (!overreads || is_in_context(plan, place.buffer)))
        return place;
    return dense_copy(planner, place);
}

/* Constant weights are packed by the kernel. Others are read in place, a vector of outputs at a time. */
static Place dot_weights(Planner *planner, const Step *step)
{
    Node *weights = step->anchor->inputs[1];
    if (weights->is_constant)
        return (Place){0};
    Place place = place_of(planner, weights);
    int output_axis = step->anchor->dot.batch_rank;
    if (step->multiplier == MULTIPLY_SCALARS || place.shape.dims[output_axis] == 1 ||
        place.view.strides[output_axis] == 1)
        return place;
    Place turned = new_place(planner, weights->type);
    int64_t stride = turned.shape.dims[output_axis];
    turned.view.strides[output_axis] = 1;
    for (int axis = turned.shape.rank - 1; axis > output_axis; axis--) {
        turned.view.strides[axis] = stride;
        stride *= turned.shape.dims[axis];
    }
    copy_place(planner, place, turned);
    return turned;
}

static void add_dot_operands(Planner *planner, Step *step)
{
    Node *dot = step->anchor;
    step->kind =
        is_depthwise(dot) && dot->dot.geometry.rank && !dot->dot.input_zero ? STEP_DEPTHWISE : STEP_DOT;
    step->multiplier = choose_multiplier(&planner->plan->options.machine, dot);
    bool can_interleave = step->kind == STEP_DEPTHWISE && dot->dot.geometry.rank <= 2 &&
                          geometry_tap_count(&dot->dot.geometry) <= MOST_INTERLEAVED_TAPS;
    if (is_depthwise(dot) && !can_interleave && step->multiplier > MULTIPLY_LANES)
        step->multiplier = MULTIPLY_LANES;
    Place input = dot_input(planner, step);
    Place weights = dot_weights(planner, step);
    Place bias = dot->input_count == 3 ? place_of(planner, dot->inputs[2]) : (Place){0};
    PUSH(planner->job, step->inputs, input);
    PUSH(planner->job, step->inputs, weights);
    PUSH(planner->job, step->inputs, bias);
}

void plan_group(Planner *planner, const Group *group)
{
    Node *anchor = group->anchor;
    planner->layer = anchor ? anchor->layer : group->result->layer;
    Place output = place_of(planner, group->result);
    if (!shape_count(output.shape))
        return;
    Step *step = new_step(planner, STEP_MAP, anchor);
    step->output = output;
    step->after = make_formula(planner, group->after, group->result, anchor);
    if (anchor && anchor->op == OP_DOT) {
        add_dot_operands(planner, step);
    } else if (anchor && anchor->op == OP_WINDOW) {
        step->kind = STEP_WINDOW;
        Place input = place_of(planner, anchor->inputs[0]);
        PUSH(planner->job, step->inputs, input);
    } else if (anchor) {
        step->kind = STEP_REDUCE;
        step->before = make_formula(planner, group->before, anchor->inputs[0], NULL);
    }
    add_step(planner, step);
}
