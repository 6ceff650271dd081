/* WHILE: a loop, or its unrolled trips if shapes depend on the counter. */
#include "import/tflite/subgraph.h"

#include "ir/interpret.h"

enum { CONDITION, BODY };

static Node *run_condition(Step *step, Graph *graph, ValueList values)
{
    ValueList results = run_subgraph(step, graph, CONDITION, values);
    return as_condition(step, results.count == 1 ? results.items[0] : (Value){0});
}

static ValueList run_body(Step *step, Graph *graph, ValueList values)
{
    ValueList results = run_subgraph(step, graph, BODY, values);
    if (results.count != values.count)
        refuse(step->job, "its body takes %d values and gives %d", values.count, results.count);
    for (int i = 0; i < values.count; i++)
        if (results.items[i].variable != values.items[i].variable ||
            !results.items[i].node != !values.items[i].node)
            refuse(step->job,
                   "its body changes a resource; a variable cannot be chosen while the model runs");
    return results;
}

/* What the body hands on untouched stays outside the loop, so that weights remain constants. */
static bool is_invariant(const Step *step, int position)
{
    FlatTable body = flat_table_at(step->scope->reader->subgraphs, flat_int(step->options, BODY), "subgraph");
    return flat_integer_at(flat_vector(body, SUBGRAPH_INPUTS, 4), position) ==
           flat_integer_at(flat_vector(body, SUBGRAPH_OUTPUTS, 4), position);
}

typedef struct Carried {
    Node *condition;
    ValueList values;
    LIST(Variable *) variables; /* those that the loop is known to assign */
} Carried;

typedef LIST(Node **) Places;

/* Where the carried nodes are, in the loop's order. */
static Places carried_places(Step *step, Carried *carried)
{
    Places places = {0};
    PUSH(step->job, places, &carried->condition);
    for (int i = 0; i < carried->values.count; i++)
        if (carried->values.items[i].node && !is_invariant(step, i))
            PUSH(step->job, places, &carried->values.items[i].node);
    for (int i = 0; i < carried->variables.count; i++)
        PUSH(step->job, places, &carried->variables.items[i]->value);
    return places;
}

/* Returns false, having listed them in `carried`, if the body assigns further variables. */
static bool try_loop(Step *step, Carried *carried)
{
    Reader *reader = step->scope->reader;
    Places places = carried_places(step, carried);
    NodeList before = save_variables(reader);
    Node **first = NEW_ARRAY(step->job, Node *, places.count);
    for (int i = 0; i < places.count; i++)
        first[i] = *places.items[i];
    Graph *body = build_loop_body(step->graph, first, places.count);
    for (int i = 0; i < places.count; i++)
        *places.items[i] = body->inputs.items[1 + i].node;

    ValueList next = run_body(step, body, carried->values);
    carried->condition = run_condition(step, body, next);
    for (int i = 0; i < next.count; i++)
        if (!is_invariant(step, i))
            carried->values.items[i] = next.items[i];
    for (int i = 0; i < places.count; i++) {
        graph_add_output(body, "carried", *places.items[i]);
        *places.items[i] = first[i];
    }

    int known = carried->variables.count;
    for (int i = 0; i < reader->variables.count; i++)
        if (reader->variables.items[i]->value != saved_value(reader, before, i))
            PUSH(step->job, carried->variables, reader->variables.items[i]);
    restore_variables(reader, before);
    if (carried->variables.count > known)
        return false;
    Node *loop = build_loop(step->graph, body, first, (Loop){UNBOUNDED_TRIPS, places.count, true});
    for (int i = 0; i < places.count; i++)
        *places.items[i] = build_result(step->graph, loop, i);
    return true;
}

static void lower_as_loop(void *argument)
{
    Step *step = argument;
    Carried carried = {.values = step_values(step, 0)};
    carried.condition = run_condition(step, step->graph, carried.values);
    while (!try_loop(step, &carried))
        continue;
    step_set_values(step, carried.values);
}

/* Returns false if a condition is not known until the model runs. */
static bool unroll(Step *step)
{
    ValueList values = step_values(step, 0);
    for (;;) {
        const Tensor *goes_on = node_value(run_condition(step, step->graph, values));
        if (!goes_on)
            return false;
        if (!tensor_integer(goes_on, 0))
            break;
        values = run_body(step, step->graph, values);
    }
    step_set_values(step, values);
    return true;
}

static Node *lower_while(Step *step)
{
    Reader *reader = step->scope->reader;
    NodeList before = save_variables(reader);
    StringList earlier = reader->failures;
    const char *failure = attempt(step->job, lower_as_loop, step);
    if (!failure)
        return NULL;
    StringList with_loop = reader->failures;
    bool is_reported = step->is_reported;
    reader->failures = earlier;
    reader->failures.capacity = earlier.count;
    step->is_reported = false;
    restore_variables(reader, before);
    if (unroll(step))
        return NULL;
    reader->failures = with_loop;
    step->is_reported = is_reported;
    refuse(step->job, "%s", failure);
}

const Builtin tflite_loop_builtins[] = {
    {"WHILE", lower_while, 0},
    {0},
};
