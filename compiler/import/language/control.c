/* The primitives with several results: @loop, @branch and @call. */
#include "import/language/operators.h"

#include "import/kernels.h"

static void declare_parameter(Translator *translator, const Syntax *parameter, Type type)
{
    if (parameter->value)
        fail_at(translator, parameter->value,
                "a body's parameter takes an operand, so it has no default value");
    const Pattern *pattern = evaluate_annotation(translator, parameter);
    if (pattern && !pattern_matches(pattern, type))
        fail_at(translator, parameter, "'%s' is declared as %s, but its operand is %s", parameter->text,
                pattern_text(translator, pattern), type_text(translator->job, type));
    if (pattern)
        type = pattern_type(translator, pattern, type.shape);
    Node *input = graph_add_input(translator->place.graph, parameter->text, type);
    if (parameter->text[0] != '_' || parameter->text[1])
        define_variable(translator, parameter, ROLE_VARIABLE, tensor_value(input));
}

/* Its parameters take the given operands, after the iteration if it has one. Those operands, and then the
 * variables that it reads from outside, are appended to `all`. */
static Graph *translate_body(const Invocation *call, const Syntax *syntax, bool has_iteration,
                             NodeList operands, NodeList *all)
{
    Translator *translator = call->translator;
    if (syntax->items.count != operands.count + has_iteration)
        fail_at(translator, syntax,
                "this body has %d parameters, but needs %d: the iteration, and one for each operand",
                syntax->items.count, operands.count + 1);
    Place outer = translator->place;
    Graph *body = graph_new_body(call->graph);
    translator->place.graph = body;
    translator->place.scope = scope_new(translator, outer.scope, true);
    for (int i = 0; i < syntax->items.count; i++)
        declare_parameter(translator, syntax->items.items[i],
                          i < has_iteration ? (Type){.element = I64}
                                            : operands.items[i - has_iteration]->type);
    Value result = run_statements(translator, syntax->body, (Demand){0});
    ValueList results = result.kind == VALUE_RESULTS ? result.list : (ValueList){&result, 1, 1};
    for (int i = 0; i < results.count; i++)
        graph_add_output(body, "result", as_node(translator, &results.items[i], NO_ELEMENT));
    translator->place = outer;
    translator->span = call->syntax->span;
    for (int i = 0; i < operands.count + body->captured.count; i++)
        PUSH(call->job, *all,
             i < operands.count ? operands.items[i] : body->captured.items[i - operands.count]);
    body->captured.count = 0;
    return body;
}

static Value add_with_operands(const Invocation *call, Node node, NodeList operands)
{
    node.inputs = operands.items;
    node.input_count = operands.count;
    return node_results(call->translator, graph_add(call->graph, node));
}

static Value apply_loop(Invocation *call)
{
    if (call->syntax->results.count != 1)
        refuse(call->job, "@loop takes one body: @loop(x, trips = 3) do (iteration, x) { return x + 1 }");
    NodeList operands = rest_nodes(call, NO_ELEMENT);
    const Value *trips = argument(call, "trips");
    const Value *carried = argument(call, "carried");
    Node node = {.op = OP_LOOP};
    if (trips && trips->kind == VALUE_SIZE) {
        Shape steps = as_shape(call->translator, trips);
        node.loop = (Loop){.trips = steps.dims[0], .length = shape_open(&steps, 0)};
    } else {
        node.loop.trips = trips ? as_integer(call->translator, trips, 0, UNBOUNDED_TRIPS) : UNBOUNDED_TRIPS;
    }
    node.loop.carried_count =
        carried ? (int)as_integer(call->translator, carried, 0, operands.count) : operands.count;
    node.loop.conditional = flag_argument(call, "conditional", false);
    if (node.loop.conditional > node.loop.carried_count)
        refuse(call->job, "a conditional loop carries its condition as the first operand");
    NodeList all = {0};
    node.bodies[0] = translate_body(call, call->syntax->results.items[0], true, operands, &all);
    if (node.bodies[0]->outputs.count < node.loop.carried_count)
        refuse(call->job, "the loop carries %d values, but its body returns %d", node.loop.carried_count,
               node.bodies[0]->outputs.count);
    return add_with_operands(call, node, all);
}

static Value apply_branch(Invocation *call)
{
    SyntaxList bodies = call->syntax->results;
    if (bodies.count != 2)
        refuse(call->job,
               "@branch takes two bodies: @branch(condition) do () { return a } else () { return b }");
    NodeList all = {0};
    PUSH(call->job, all, operand_argument(call, "condition", BOOL));
    NodeList operands = rest_nodes(call, NO_ELEMENT);
    int first_count = bodies.items[0]->items.count;
    if (first_count + bodies.items[1]->items.count != operands.count)
        refuse(call->job, "the bodies have %d and %d parameters, but %d operands follow the condition",
               first_count, bodies.items[1]->items.count, operands.count);
    NodeList sides[2] = {0};
    for (int i = 0; i < operands.count; i++)
        PUSH(call->job, sides[i >= first_count], operands.items[i]);
    Node node = {.op = OP_BRANCH};
    for (int side = 0; side < 2; side++)
        node.bodies[side] = translate_body(call, bodies.items[side], false, sides[side], &all);
    return add_with_operands(call, node, all);
}

static Value apply_call(Invocation *call)
{
    Translator *translator = call->translator;
    const Value *types = argument(call, "results");
    const Value *header = argument(call, "header");
    if (types->kind != VALUE_LIST)
        fail_expecting(translator, types, "a list of types");
    Type *results = NEW_ARRAY(call->job, Type, types->list.count);
    spend_steps(translator, 2 * (int64_t)types->list.count);
    for (int i = 0; i < types->list.count; i++) {
        const Pattern *pattern = as_pattern(translator, &types->list.items[i]);
        if (pattern->shape.rank < 0 || pattern->scale)
            fail_expecting(translator, &types->list.items[i], "a type with a shape, and with no quant(...)");
        results[i] = pattern_type(translator, pattern, pattern->shape);
    }
    Node node = {.op = OP_CALL, .call = {.results = results, .result_count = types->list.count}};
    node.call.symbol = as_string(translator, argument(call, "symbol"));
    node.call.header = header ? as_string(translator, header) : NULL;
    const Value *updated = argument(call, "updated");
    node.call.updated_count = updated ? (int)as_integer(translator, updated, 0, types->list.count) : 0;
    require_callable(call->job, &node.call);
    return add_with_operands(call, node, rest_nodes(call, NO_ELEMENT));
}

const Operator control_operators[] = {
    {"@loop", "operands... | trips? carried? conditional?", apply_loop, 0},
    {"@branch", "condition operands...", apply_branch, 0},
    {"@call", "operands... | symbol header? results updated?", apply_call, 0},
    {0},
};
