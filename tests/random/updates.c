/* Random updates that the backend may do in place: scatters and concats on states, carried values and
 * temporaries, through views, in loops and branches. Old versions are read before and after. The values are
 * integers, so any stale or spoiled element shows. */
#include "generate.h"

#include "ir/view.h"

#include <inttypes.h>

enum { DEEPEST_BODY = 3 };

/* The versions of some tensors of one type that the graph being built can see. */
typedef struct Versions {
    Generator *generator;
    NodeList nodes;
    int depth;
} Versions;

static Node *updated(Versions *versions, Node *x);

static Node *any_version(const Versions *versions)
{
    return versions->nodes.items[between(&versions->generator->dice, 0, versions->nodes.count - 1)];
}

static Node *sliced(const Versions *versions, Node *x, int axis, int64_t first, int64_t count)
{
    Shape shape = x->type.shape;
    View view = view_dense(shape);
    view.offset = first * view.strides[axis];
    shape.dims[axis] = count;
    return build_view(versions->generator->graph, x, shape, view);
}

static Node *plus_input(const Versions *versions, Node *x)
{
    Value input = random_input(versions->generator, x->type.element, x->type.shape);
    return build_binary(versions->generator->graph, FN_ADD, x, input.node);
}

/* An input, or the first elements of some version, as they are or changed. */
static Node *new_part(const Versions *versions, Shape shape)
{
    Dice *dice = &versions->generator->dice;
    Node *source = any_version(versions);
    int64_t spare = shape_count(source->type.shape) - shape_count(shape);
    if (spare < 0 || one_in(dice, 2))
        return random_input(versions->generator, source->type.element, shape).node;
    View view = view_dense(shape);
    view.offset = between(dice, 0, spare);
    Node *part = build_view(versions->generator->graph, source, shape, view);
    return one_in(dice, 2) ? part : plus_input(versions, part);
}

static Node *scattered(const Versions *versions, Node *x)
{
    Generator *generator = versions->generator;
    Dice *dice = &generator->dice;
    Shape shape = x->type.shape;
    shape.dims[0] = between(dice, 1, 2);
    Node *indices = one_in(dice, 3)
                        ? build_reshape(generator->graph, build_iota(generator->graph, I32, shape.dims[0]),
                                        SHAPE(shape.dims[0]))
                        : random_input(generator, I4, SHAPE(shape.dims[0])).node;
    Node *updates = new_part(versions, shape);
    return build_scatter(generator->graph, x, indices, updates,
                         one_in(dice, 3) ? REDUCE_SUM : REDUCE_REPLACE);
}

static Node *scattered_through_view(const Versions *versions, Node *x)
{
    Graph *graph = versions->generator->graph;
    Shape shape = x->type.shape;
    if (one_in(&versions->generator->dice, 2)) {
        Node *rows = build_reshape(graph, x, SHAPE(shape.dims[0] * shape.dims[1], shape.dims[2]));
        return build_reshape(graph, scattered(versions, rows), shape);
    }
    const int order[] = {1, 0, 2};
    return build_transpose(graph, scattered(versions, build_transpose(graph, x, order)), order);
}

/* Drops some rows, and puts as many new ones at the same place, or before or after the rest. */
static Node *spliced(const Versions *versions, Node *x)
{
    Dice *dice = &versions->generator->dice;
    int axis = (int)between(dice, 0, 2);
    Shape shape = x->type.shape;
    int64_t rows = shape.dims[axis];
    int64_t count = shape.dims[axis] = between(dice, 1, (rows + 1) / 2);
    int64_t first = ANY_OF(dice, 0, rows - count, between(dice, 0, rows - count));
    Node *parts[3];
    parts[0] = parts[1] = sliced(versions, x, axis, 0, first);
    parts[2] = sliced(versions, x, axis, first + count, rows - first - count);
    int at = (int)between(dice, 0, 2);
    parts[1] = at == 2 ? parts[2] : parts[1];
    parts[at] = new_part(versions, shape);
    return build_concat(versions->generator->graph, parts, 3, axis);
}

/* Joins new rows to either end, and keeps as many rows as there were. */
static Node *windowed(Versions *versions, Node *x)
{
    Generator *generator = versions->generator;
    Dice *dice = &generator->dice;
    int axis = (int)between(dice, 0, 2);
    Shape shape = x->type.shape;
    int64_t count = shape.dims[axis] = between(dice, 1, 2);
    Node *parts[] = {x, x};
    parts[between(dice, 0, 1)] = new_part(versions, shape);
    Node *window = build_concat(generator->graph, parts, 2, axis);
    if (!versions->depth)
        keep_value(generator, (Value){.node = plus_input(versions, window)});
    return sliced(versions, window, axis, between(dice, 0, count), x->type.shape.dims[axis]);
}

/* Makes `body` the graph being built, and returns its own view of the versions. */
static Versions enter_body(const Versions *outer, Graph *body)
{
    Versions inner = {.generator = outer->generator, .depth = outer->depth + 1};
    Node *captured = any_version(outer);
    PUSH(body->job, inner.nodes, captured);
    outer->generator->graph = body;
    return inner;
}

static Node *looped(Versions *versions, Node *x)
{
    Generator *generator = versions->generator;
    Dice *dice = &generator->dice;
    Graph *outer = generator->graph;
    Loop loop = {.trips = between(dice, 0, 3), .carried_count = (int)between(dice, 1, 2)};
    Node *first[] = {x, any_version(versions)};
    Graph *body = build_loop_body(outer, first, loop.carried_count);
    Versions inner = enter_body(versions, body);
    for (int i = 0; i < loop.carried_count; i++)
        PUSH(body->job, inner.nodes, body->inputs.items[1 + i].node);
    for (int i = 0; i < loop.carried_count; i++)
        graph_add_output(body, "next",
                         updated(&inner, one_in(dice, 4) ? any_version(&inner) : inner.nodes.items[1 + i]));
    graph_add_output(body, "stacked", sliced(&inner, any_version(&inner), 0, 0, 1));
    generator->graph = outer;
    Node *node = build_loop(outer, body, first, loop);
    for (int i = 1; i <= loop.carried_count && !versions->depth; i++)
        keep_value(generator, (Value){.node = build_result(outer, node, i)});
    return build_result(outer, node, 0);
}

static Node *branched(Versions *versions, Node *x)
{
    Generator *generator = versions->generator;
    Graph *outer = generator->graph;
    Node *condition = random_input(generator, BOOL, SCALAR_SHAPE).node;
    Graph *bodies[2];
    for (int side = 0; side < 2; side++) {
        Versions inner = enter_body(versions, bodies[side] = graph_new_body(outer));
        graph_add_output(bodies[side], "result", updated(&inner, x));
        graph_add_output(bodies[side], "other", updated(&inner, any_version(&inner)));
    }
    generator->graph = outer;
    Node *node = build_branch(outer, condition, bodies[0], bodies[1]);
    if (one_in(&generator->dice, 2)) {
        Node *other = build_result(outer, node, 1);
        PUSH(outer->job, versions->nodes, other);
    }
    return build_result(outer, node, 0);
}

static Node *updated_once(Versions *versions, Node *x)
{
    switch (between(&versions->generator->dice, 0, versions->depth < DEEPEST_BODY ? 8 : 6)) {
    case 0:
    case 1: return scattered(versions, x);
    case 2: return scattered_through_view(versions, x);
    case 3:
    case 4: return spliced(versions, x);
    case 5: return windowed(versions, x);
    case 6: return plus_input(versions, x);
    case 7: return looped(versions, x);
    default: return branched(versions, x);
    }
}

static Node *updated(Versions *versions, Node *x)
{
    Generator *generator = versions->generator;
    for (int64_t left = ANY_OF(&generator->dice, 0, 1, 1, 1, 2, 3 - versions->depth); left > 0; left--) {
        x = updated_once(versions, x);
        if (one_in(&generator->dice, 2))
            PUSH(generator->graph->job, versions->nodes, x);
    }
    return x;
}

void generate_updates(Generator *generator)
{
    Dice *dice = &generator->dice;
    Graph *model = generator->model;
    Element element = (Element)ANY_OF(dice, I8, I16, I32, I32, I64);
    Shape shape = {.rank = 3};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = ANY_OF(dice, 1, 2, 3, 5, 8, 11);
    Versions versions = {.generator = generator};
    int first_state = model->states.count;
    for (int64_t left = between(dice, 1, 3); left > 0; left--) {
        const char *name = format(model->job, "state%" PRIu64 "_%d", generator->seed, generator->names++);
        int index = graph_add_state(model, name, random_tensor(model->job, dice, element, shape, 2));
        PUSH(model->job, versions.nodes, model->states.items[index].node);
    }
    for (int i = first_state; i < model->states.count; i++) {
        Node *next =
            updated(&versions, one_in(dice, 6) ? any_version(&versions) : model->states.items[i].node);
        model->states.items[i].next = next;
        PUSH(model->job, versions.nodes, next);
    }
    if (one_in(dice, 2))
        keep_value(generator,
                   (Value){.node = updated(&versions, plus_input(&versions, any_version(&versions)))});
    for (int64_t left = between(dice, 1, 3); left > 0; left--) {
        Node *seen = any_version(&versions);
        if (one_in(dice, 2))
            seen = sliced(&versions, seen, (int)between(dice, 0, 2), 0, 1);
        keep_value(generator, (Value){.node = one_in(dice, 2) ? seen : plus_input(&versions, seen)});
    }
}
