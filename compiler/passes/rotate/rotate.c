/* Spreads the outliers of a few channels over all of them, wherever weights can take the rotation. */
#include "passes/passes.h"

#include "ir/build.h"
#include "ir/interpret.h"
#include "passes/constants.h"
#include "passes/rotate/rotation.h"
#include "passes/rotate/spaces.h"
#include "support/numbers.h"

typedef struct Edit {
    Tensor **operands; /* the new constants, by operand; may be NULL */
    bool is_dropped;   /* its operand that is not constant takes its place */
} Edit;

typedef struct Edits {
    Job *job;
    Edit *by_id;
    int next_id; /* while rewriting, as it was before */
} Edits;

/* A copy of a constant operand, which may be changed. A dot without a bias gets one of zeros. */
static Tensor **edited_operand(const Edits *edits, const Node *user, int operand)
{
    Edit *edit = &edits->by_id[user->id];
    if (!edit->operands)
        edit->operands = NEW_ARRAY(edits->job, Tensor *, user->input_count + 1);
    if (!edit->operands[operand])
        edit->operands[operand] = operand == user->input_count
                                      ? copy_of_bias(edits->job, user)
                                      : tensor_from_data(edits->job, F32, user->inputs[operand]->type.shape,
                                                         user->inputs[operand]->constant->data);
    return &edit->operands[operand];
}

/* Moves the gains and biases before a dot into it, from the nearest back. */
static void absorb_gains(const Edits *edits, const Node *dot)
{
    for (Node *map = node_behind_views(dot->inputs[0]); edits->by_id[map->id].is_dropped;
         map = node_behind_views(map->inputs[map->inputs[0]->is_constant])) {
        const Tensor *constant = map->inputs[!map->inputs[0]->is_constant]->constant;
        Tensor *weights = *edited_operand(edits, dot, 1);
        Tensor *bias = node_is_map(map, FN_ADD) ? *edited_operand(edits, dot, 2) : NULL;
        int64_t width = shape_channels(weights->type.shape);
        for (int64_t row = 0; row < weights->type.shape.dims[0]; row++) {
            float *values = (float *)weights->data + row * width;
            double sum = 0;
            for (int64_t i = 0; i < width; i++) {
                double product = values[i] * channel_value(constant, i).real;
                sum += product;
                values[i] = bias ? values[i] : (float)product;
            }
            if (bias)
                tensor_set_real(bias, row, tensor_real(bias, row) + sum);
        }
    }
}

static Tensor *broadcast_along(Graph *graph, const Tensor *tensor, int axis_from_last, int64_t length)
{
    Shape own = tensor->type.shape;
    Shape shape = {.rank = (int)max64(own.rank, axis_from_last + 1)};
    for (int axis = 0, from = own.rank - shape.rank; axis < shape.rank; axis++, from++)
        shape.dims[axis] = axis == shape.rank - 1 - axis_from_last ? length : from < 0 ? 1 : own.dims[from];
    const Tensor *wide = node_value(build_broadcast(graph, build_const(graph, tensor), shape));
    return tensor_from_data(graph->job, F32, shape, wide->data);
}

/* This comes before any rotation, since it may give a dot a bias. */
static void drop_gains(const Edits *edits, const Space *space)
{
    for (int i = 0; i < space->gains.count; i++)
        edits->by_id[space->gains.items[i]->id].is_dropped = true;
    for (int i = 0; i < space->constants.count; i++)
        if (!space->constants.items[i].is_source)
            absorb_gains(edits, space->constants.items[i].user);
}

/* Its own, or one that it took from a norm. */
static bool has_bias(const Edits *edits, const Node *dot)
{
    return dot->input_count == 3 || edits->by_id[dot->id].operands[2];
}

static void turn_space(Graph *graph, const Edits *edits, const Space *space)
{
    Rotation rotation = rotation_new(graph->job, space->size);
    bool centers = space->centerings.count > 0;
    for (int i = 0; i < space->centerings.count; i++)
        edits->by_id[space->centerings.items[i]->id].is_dropped = true;
    for (int i = 0; i < space->constants.count; i++) {
        Turned turned = space->constants.items[i];
        Tensor **tensor = edited_operand(edits, turned.user, turned.operand);
        int axis = (*tensor)->type.shape.rank - 1 - turned.axis;
        if (axis < 0 || (*tensor)->type.shape.dims[axis] != turned.length)
            *tensor = broadcast_along(graph, *tensor, turned.axis, turned.length);
        rotate_along(&rotation, *tensor, (int)max64(axis, 0), turned.chosen, centers && turned.is_source);
        if (turned.chosen && has_bias(edits, turned.user))
            rotate_along(&rotation, *edited_operand(edits, turned.user, 2), 0, turned.chosen, centers);
    }
}

static Node *apply_edit(Graph *graph, Node *node, void *argument)
{
    Edits *edits = argument;
    Edit edit = edits->by_id[edits->next_id++];
    if (edit.is_dropped)
        return node->inputs[node->inputs[0]->is_constant];
    for (int k = 0; k < node->input_count && edit.operands; k++)
        if (edit.operands[k])
            node->inputs[k] = build_const(graph, edit.operands[k]);
    if (edit.operands && edit.operands[node->input_count])
        return build_dot_like(graph, node, node->inputs[0], node->inputs[1],
                              build_const(graph, edit.operands[2]));
    return node;
}

static void rotate_graph(Graph *graph, void *unused)
{
    (void)unused;
    SpaceList spaces = find_spaces(graph);
    Edits edits = {graph->job, NEW_ARRAY(graph->job, Edit, graph->nodes.count), 0};
    for (int i = 0; i < spaces.count; i++)
        drop_gains(&edits, &spaces.items[i]);
    for (int i = 0; i < spaces.count; i++)
        turn_space(graph, &edits, &spaces.items[i]);
    graph_rewrite(graph, apply_edit, &edits);
}

void rotate(Graph *model, const PassOptions *options)
{
    (void)options;
    run_passes(model, "fold-keeping-quantizers", &(PassOptions){0});
    graph_visit_nested(model, rotate_graph, NULL);
}
