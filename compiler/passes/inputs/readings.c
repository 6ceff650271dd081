#include "passes/inputs/readings.h"

#include "ir/build.h"
#include "ir/interpret.h"
#include "passes/constants.h"

#include <math.h>

typedef struct Walk {
    Job *job;
    const NodeList *users;
    InputReadingList readings;
} Walk;

static bool is_scaling(Node *node)
{
    bool is_arithmetic = node_is_map(node, FN_ADD) || node_is_map(node, FN_SUB) ||
                         node_is_map(node, FN_MUL) ||
                         (node_is_map(node, FN_DIV) && node->inputs[1]->is_constant);
    if (!is_arithmetic || node->type.element != F32)
        return false;
    int side = node->inputs[0]->is_constant;
    const Tensor *constant = plain_constant(node->inputs[!side]);
    for (int64_t i = 0; constant && node_is_map(node, FN_DIV) && i < tensor_count(constant); i++)
        if (tensor_real(constant, i) == 0)
            return false;
    return constant && tensor_is_finite(constant) && type_equal(node->inputs[side]->type, node->type);
}

static bool passes_readings_on(Node *node)
{
    bool is_rearranged = node->op == OP_VIEW && !node_is_broadcast(node) && shape_count(node->type.shape);
    return is_rearranged || is_scaling(node) || (node_is_map(node, FN_CAST) && node->type.element == F32);
}

static Origin scaled_origin(const Node *map, Origin origin, double number)
{
    switch (map->map.function) {
    case FN_ADD: return (Origin){origin.position, origin.factor, origin.offset + number};
    case FN_MUL: return (Origin){origin.position, origin.factor * number, origin.offset * number};
    case FN_DIV: return (Origin){origin.position, origin.factor / number, origin.offset / number};
    default:
        return map->inputs[0]->is_constant ? (Origin){origin.position, -origin.factor, number - origin.offset}
                                           : (Origin){origin.position, origin.factor, origin.offset - number};
    }
}

static const Origin *origins_after(Job *job, const Node *node, const Origin *before)
{
    if (node_is_map(node, FN_CAST))
        return before;
    Shape shape = node->type.shape;
    const Tensor *constant =
        node->op == OP_MAP ? node_value(node->inputs[!node->inputs[0]->is_constant]) : NULL;
    View view = constant ? (View){0} : node->view;
    if (constant)
        shape_broadcast_strides(constant->type.shape, shape, view.strides);
    Origin *after = NEW_ARRAY(job, Origin, shape_count(shape));
    int64_t index[MAX_RANK] = {0};
    int64_t i = 0;
    do {
        int64_t at = view.offset;
        for (int axis = 0; axis < shape.rank; axis++)
            at += index[axis] * view.strides[axis];
        after[i] = constant ? scaled_origin(node, before[i], tensor_real(constant, at)) : before[at];
        i++;
    } while (shape_next_index(&shape, index));
    return after;
}

static void follow(Walk *walk, InputReading reading, int depth)
{
    NodeList users = walk->users[reading.node->id];
    for (int i = 0; i < users.count; i++) {
        Node *user = users.items[i];
        if (depth < MAX_NESTING && passes_readings_on(user))
            follow(walk,
                   (InputReading){user, origins_after(walk->job, user, reading.origins),
                                  .is_scaled = reading.is_scaled || user->input_count == 2},
                   depth + 1);
        else if (user->op == OP_DOT && dot_has_plain_constants(user) &&
                 user->inputs[1]->type.element == F32 && !dot_has_nonfinite_weights(user))
            PUSH(walk->job, reading.dots, user);
        else
            reading.has_other_users = true;
    }
    reading.has_other_users |= reading.node->use_count > users.count;
    if (reading.node->type.element == F32 && (reading.dots.count || reading.has_other_users))
        PUSH(walk->job, walk->readings, reading);
}

InputReadingList find_readings(Job *job, Node *input, const NodeList *users)
{
    int64_t count = shape_count(input->type.shape);
    Origin *origins = NEW_ARRAY(job, Origin, count);
    for (int64_t i = 0; i < count; i++)
        origins[i] = (Origin){i, 1, 0};
    Walk walk = {job, users, {0}};
    follow(&walk, (InputReading){.node = input, .origins = origins}, 0);
    return walk.readings;
}

Node *build_arranged_as(Graph *graph, const Node *reading, Node *values)
{
    if (reading->op == OP_INPUT)
        return values;
    values = build_arranged_as(graph, reading->inputs[reading->inputs[0]->is_constant], values);
    return reading->op == OP_VIEW ? build_like(graph, reading, &values) : values;
}
