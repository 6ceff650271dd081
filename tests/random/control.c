/* Random loops, branches and states. */
#include "generate.h"

#include <inttypes.h>

/* A few steps from `x`, and then a value of its type. */
static Value next_value(Generator *generator, Value x)
{
    Dice *dice = &generator->dice;
    Type type = x.node->type;
    keep_value(generator, x);
    generate_primitives(generator, (int)between(dice, 0, 3));
    Value other = operand_like(generator, type.element, type.shape, true);
    if (one_in(dice, 8))
        return x;
    Function function =
        (Function)(type.element == BOOL ? FN_XOR : ANY_OF(dice, FN_ADD, FN_ADD, FN_SUB, FN_MIN, FN_MAX));
    Node *next = build_binary(generator->graph, function, x.node, other.node);
    if (is_float(type.element))
        next = build_clamp(generator->graph, next, -4, 4);
    else if (type.element != BOOL && one_in(dice, 3))
        next = build_clamp(generator->graph, next, 0, 100);
    Value result = derived(next, x, other);
    result.is_rounded = is_float(type.element);
    result.size = 4;
    return result;
}

static Value going_round(Node *node, Value first)
{
    return (Value){node, 4, is_float(node->type.element), first.jumps};
}

Value random_loop(Generator *generator, Value x)
{
    Dice *dice = &generator->dice;
    Graph *outer = generator->graph;
    int values = generator->values.count;
    Loop loop = {.trips = ANY_OF(dice, 0, 1, 2, 3, 5, 9), .conditional = one_in(dice, 3)};
    loop.carried_count = 1 + loop.conditional;
    Value goes_on = operand_like(generator, BOOL, SCALAR_SHAPE, false);
    Node *first[] = {loop.conditional ? goes_on.node : x.node, x.node};
    Graph *body = generator->graph = build_loop_body(outer, first, loop.carried_count);
    Node *iteration = body->inputs.items[0].node;
    keep_value(generator, (Value){.node = iteration});
    Value next = next_value(generator, going_round(body->inputs.items[loop.carried_count].node, x));
    if (loop.conditional)
        graph_add_output(body, "goes_on",
                         build_with_number(body, FN_LESS, iteration, (double)between(dice, 0, 9)));
    graph_add_output(body, "next", next.node);
    bool stacks = !loop.conditional && one_in(dice, 2);
    Value last = generator->values.items[generator->values.count - 1];
    if (stacks)
        graph_add_output(body, "stacked", last.node);
    generator->graph = outer;
    generator->values.count = values;
    Node *node = build_loop(outer, body, first, loop);
    Value result = stacks && one_in(dice, 2) ? last : derived(NULL, next, x);
    result.jumps = result.jumps || next.jumps || goes_on.jumps;
    result.node = build_result(outer, node, result.node ? 1 : loop.conditional);
    return result;
}

Value random_branch(Generator *generator, Value x)
{
    Graph *outer = generator->graph;
    int values = generator->values.count;
    Value condition = operand_like(generator, BOOL, SCALAR_SHAPE, false);
    Value result = derived(NULL, x, condition);
    Graph *bodies[2];
    for (int side = 0; side < 2; side++) {
        bodies[side] = generator->graph = graph_new_body(outer);
        Value output = next_value(generator, x);
        graph_add_output(bodies[side], "result", output.node);
        result = derived(NULL, result, output);
        generator->values.count = values;
    }
    generator->graph = outer;
    result.node = build_result(outer, build_branch(outer, condition.node, bodies[0], bodies[1]), 0);
    return result;
}

Value random_state(Generator *generator, Value x)
{
    Graph *model = generator->model;
    if (generator->graph != model)
        return x;
    Type type = x.node->type;
    const char *name = format(model->job, "state%" PRIu64 "_%d", generator->seed, generator->names++);
    int index = graph_add_state(model, name,
                                random_tensor(model->job, &generator->dice, type.element, type.shape, 2));
    Value state = going_round(model->states.items[index].node, (Value){.jumps = true});
    model->states.items[index].next =
        one_in(&generator->dice, 3) ? x.node : next_value(generator, state).node;
    return state;
}
