/* Turns a fused group into a step, and gives its kernel the operands in a form that it can read. */
#include "backend/plan/planner.h"
#include "ir/interpret.h"
#include "ir/view.h"
#include "support/numbers.h"

#include <string.h>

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

bool is_left_to_dots(const Planner *planner, const Node *node)
{
    NodeList users = planner->users[node->id];
    if (!picks_channels(node) || users.count != node->use_count)
        return false;
    const Tensor *picks = node_value(node->inputs[1]);
    int64_t channels = shape_channels(node->inputs[0]->type.shape);
    int64_t runs = 0;
    for (int64_t i = 0; i < tensor_count(picks); i++) {
        int64_t pick = tensor_integer(picks, i);
        if (pick < 0 || pick >= channels)
            return false;
        runs += !i || pick != tensor_integer(picks, i - 1) + 1;
    }
    for (int i = 0; i < users.count; i++)
        if (!dot_may_pick(planner->entry->machine, users.items[i], runs))
            return false;
    return true;
}

static Place dot_input(Planner *planner, Step *step, const Instruction *instruction)
{
    const Node *dot = step->anchor;
    if (dot->inputs[0]->op == OP_GATHER && planner->nodes[dot->inputs[0]->id].is_absorbed) {
        Place all = place_of(planner, dot->inputs[0]->inputs[0]);
        step->picks = node_value(dot->inputs[0]->inputs[1]);
        return ends_densely(all, 1) ? all : dense_copy(planner, all);
    }
    Place place = place_of(planner, dot->inputs[0]);
    bool takes_runs = instruction->k > 1 && !instruction->streams && !instruction->is_along_depth;
    bool is_depthwise_step = step->kind == STEP_DEPTHWISE;
    if (!takes_runs && !(is_depthwise_step && !instruction->is_scalar && planner->entry->machine->lanes > 1))
        return place;

    /* A kernel that takes several codes at a time reads a little past the last one, and gives those no
     * weight. Only the context has room for that. */
    Shape weights = dot->inputs[1]->type.shape;
    int64_t depth = length_divisor(shape_length(planner->job, weights, weights.rank - 1));
    bool overreads = takes_runs && (is_depthwise_step || depth % instruction->k);
    int dense_axes = takes_runs && is_depthwise_step ? 1 + dot->dot.geometry.rank : 1;
    if (ends_densely(place, dense_axes) && (!overreads || is_in_context(planner->entry, place.buffer)))
        return place;
    return dense_copy(planner, place);
}

/* Whether it outlives the run or the trip, so that a copy would be made again and again. */
static bool is_kept(const Node *node)
{
    while (node->op == OP_VIEW || node->op == OP_SCATTER)
        node = node->inputs[0];
    for (int k = 0; node->op == OP_CONCAT && k < node->input_count; k++)
        if (node->inputs[k]->op != OP_CONCAT && is_kept(node->inputs[k]))
            return true;
    return node->op == OP_STATE || (node->op == OP_INPUT && node->graph->parent);
}

/* Compares vector instructions for each output. By a rough count, a transpose takes five for each vector, and
 * adding up the lanes of a sum takes three. */
static bool transposing_pays(const Node *dot, int64_t outputs, int lanes, int k)
{
    Shape weights = dot->inputs[1]->type.shape;
    int64_t depth = shape_product(weights, dot->dot.batch_rank + 1, weights.rank);
    double rows = (double)shape_product(dot->type.shape, dot->dot.batch_rank, dot->type.shape.rank - 1);
    double along = rows * (double)(divide_up(depth, (int64_t)lanes * k) + 3);
    double across =
        (double)depth * (rows * (double)divide_up(outputs, lanes) / (double)(outputs * k) + 5.0 / lanes);
    return across < along;
}

/* Weights that are not constant are read where they lie, with vectors across the outputs or along the depth.
 * If neither is a run, or if many rows would use them, a copy transposes them first. */
static Place dot_weights(Planner *planner, const Step *step, const Instruction *instruction)
{
    const Node *dot = step->anchor;
    Node *weights = dot->inputs[1];
    if (weights->is_constant) {
        Place place = constant_place(planner->job, step->weights->values);
        place.shape = weights->type.shape;
        place.view = step->weights->view;
        return place;
    }
    Place place = place_of(planner, weights);
    int output_axis = dot->dot.batch_rank;
    int64_t outputs = place.shape.dims[output_axis];
    if (instruction->is_scalar || outputs == 1 || place.view.strides[output_axis] == 1)
        return place;
    Place *input = &step->inputs.items[0];
    bool is_cache = place.buffer->storage == IN_STATE || is_kept(weights);
    if (ends_densely(place, 1) && is_cache && !ends_densely(*input, 1))
        *input = dense_copy(planner, *input);
    if (ends_densely(place, 1) && ends_densely(*input, 1) &&
        (is_cache || !transposing_pays(dot, outputs, layout_lanes(planner->entry->machine), instruction->k)))
        return place;
    Place transposed = new_place(planner, weights->type);
    int64_t stride = outputs;
    transposed.view.strides[output_axis] = 1;
    for (int axis = transposed.shape.rank - 1; axis > output_axis; axis--) {
        transposed.view.strides[axis] = stride;
        stride *= transposed.shape.dims[axis];
    }
    copy_place(planner, place, transposed);
    return transposed;
}

static void add_dot_operands(Planner *planner, Step *step)
{
    Node *dot = step->anchor;
    step->kind = is_depthwise(dot) ? STEP_DEPTHWISE : STEP_DOT;
    step->weights = find_weights(planner->catalog, dot);
    const Instruction *instruction =
        next_instruction(planner->entry->machine, NULL, dot, &step->weights->facts);
    Place input = dot_input(planner, step, instruction);
    PUSH(planner->job, step->inputs, input);
    Place weights = dot_weights(planner, step, instruction);
    PUSH(planner->job, step->inputs, weights);
    if (dot->inputs[1]->is_constant && !step->total && !dot->dot.has_gaps)
        step->codebook =
            choose_codebook(planner->catalog, dot,
                            (Channels){step->weights->values, weights.shape, weights.view,
                                       shape_product(weights.shape, 0, dot->dot.batch_rank + 1)});
    Place bias = dot_bias(dot) ? place_of(planner, dot_bias(dot)) : (Place){0};
    PUSH(planner->job, step->inputs, bias);
}

/* The bytes are packed from their values, even if they are a broadcast. Codes are read several at a time. */
static void add_block_operands(Planner *planner, Step *step)
{
    const Node *anchor = step->anchor;
    int bytes = anchor->op == OP_BLOCK_DOT;
    for (int k = 0; k < anchor->input_count; k++) {
        Place place = k == bytes ? constant_place(planner->job, node_value(anchor->inputs[k]))
                                 : place_of(planner, anchor->inputs[k]);
        if (!k && !ends_densely(place, 1))
            place = dense_copy(planner, place);
        PUSH(planner->job, step->inputs, place);
    }
}

void plan_block_rows(Planner *planner, Node *node)
{
    Step *step = new_step(planner, STEP_BLOCK_ROWS, node);
    step->output = place_of(planner, node);
    add_block_operands(planner, step);
    add_step(planner, step);
}

/* The blocks' scales and zero points take a good part of the weights' room, and are often exact in fewer
 * bits.
 */
static void narrow_constant(Job *job, Leaf *leaf)
{
    const Buffer *buffer = leaf->place.buffer;
    if (leaf->is_table || job->is_updatable || buffer->storage != IN_CONSTANT ||
        element_size(buffer->element) != 4)
        return;
    Tensor *narrow = tensor_new(job, is_float(buffer->element) ? F16 : I8, buffer->values->type.shape);
    for (int64_t i = 0; i < tensor_count(narrow); i++) {
        tensor_set(narrow, i, tensor_get(buffer->values, i));
        if (tensor_real(narrow, i) != tensor_real(buffer->values, i))
            return;
    }
    leaf->place.buffer = constant_place(job, narrow).buffer;
}

static bool is_stackable(const Job *job, const Leaf *leaf)
{
    const Buffer *buffer = leaf->place.buffer;
    return !leaf->is_table && buffer->storage == IN_CONSTANT && !holds_one_literal(job, buffer);
}

/* Constants of one type go one after another in one buffer, so that one pointer reaches them all. */
static void stack_constants(Job *job, Formula *formula)
{
    Leaf **stack = NEW_ARRAY(job, Leaf *, formula->leaves.count);
    bool *is_stacked = NEW_ARRAY(job, bool, formula->leaves.count);
    for (int first = 0; first < formula->leaves.count; first++) {
        int count = 0;
        for (int i = first; i < formula->leaves.count; i++) {
            Leaf *leaf = &formula->leaves.items[i];
            if (is_stacked[i] || !is_stackable(job, leaf) ||
                (count &&
                 !type_equal(leaf->place.buffer->values->type, stack[0]->place.buffer->values->type)))
                continue;
            is_stacked[i] = true;
            stack[count++] = leaf;
        }
        if (count < 2)
            continue;
        const Buffer *own = stack[0]->place.buffer;
        int64_t length = tensor_count(own->values);
        Tensor *values = tensor_new(job, own->element, SHAPE(count, length));
        Buffer *buffer = constant_place(job, values).buffer;
        for (int i = 0; i < count; i++) {
            memcpy((char *)values->data + i * own->size, stack[i]->place.buffer->values->data,
                   (size_t)own->size);
            stack[i]->place.buffer = buffer;
            stack[i]->place.view.offset += i * length;
        }
    }
}

void plan_group(Planner *planner, const Group *group)
{
    Node *anchor = group->blocks ? group->blocks : group->anchor;
    planner->layer = anchor ? anchor->layer : group->result->layer;
    Place output = place_of(planner, group->result);
    if (!shape_count(output.shape))
        return;
    Step *step = new_step(planner, STEP_MAP, anchor);
    step->output = output;
    step->epilogue = make_formula(planner, group->epilogue, group->result, group->anchor);
    for (int i = 0; i < group->siblings.count; i++) {
        Sibling sibling = {group->siblings.items[i], place_of(planner, group->siblings.items[i])};
        PUSH(planner->job, step->siblings, sibling);
    }
    if (group->siblings.count)
        stack_constants(planner->job, &step->epilogue);
    if (group->blocks) {
        step->total = group->anchor;
        step->prologue = make_formula(planner, group->prologue, step->total->inputs[0], anchor);
        for (int i = 0; i < step->prologue.leaves.count; i++)
            narrow_constant(planner->job, &step->prologue.leaves.items[i]);
    }
    if (anchor && anchor->op == OP_DOT) {
        add_dot_operands(planner, step);
    } else if (anchor && anchor->op == OP_BLOCK_DOT) {
        step->kind = STEP_BLOCK_DOT;
        add_block_operands(planner, step);
    } else if (anchor && anchor->op == OP_WINDOW) {
        step->kind = STEP_WINDOW;
        Place input = place_of(planner, anchor->inputs[0]);
        PUSH(planner->job, step->inputs, input);
    } else if (anchor) {
        step->kind = STEP_REDUCE;
        step->prologue = make_formula(planner, group->prologue, anchor->inputs[0], NULL);
    }
    add_step(planner, step);
}
