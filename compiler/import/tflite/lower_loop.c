/* WHILE becomes a loop: a counted one where that can be shown. If shapes depend on the counter, it is
 * unrolled. */
#include "import/tflite/subgraph.h"

#include "ir/interpret.h"
#include "ir/view.h"
#include "ops/common.h"
#include "ops/rearrange.h"

enum { CONDITION, BODY };
enum { MOST_COUNTED_TRIPS = 4096, MOST_LIMITS_DEPTH = 4 };

/* What a loop does with one of its values. */
typedef enum Role {
    CARRIED,
    INVARIANT, /* it stays outside, so that weights remain constants */
    COUNTER,   /* 0, 1, ... in a counted loop */
    STACKED,   /* each trip of a counted loop writes its own row, and reads none */
} Role;

/* What is known of a loop. Its body is lowered again until that teaches nothing new. */
typedef struct Plan {
    Operation *op;
    ValueList first;
    Role *roles;
    LIST(Variable *) variables; /* those that it assigns */
    const Length *trips;        /* NULL until it is known to be counted */
} Plan;

/* One such lowering. */
typedef struct Trial {
    Graph *body;
    Node *condition;
    bool condition_assigns; /* a variable, so that it must run however the trips are counted */
    ValueList values, next; /* at the start of a trip, and at its end */
    LIST(Node **) places;   /* of the carried nodes, in the loop's order */
} Trial;

/* A copy, which the caller may change. */
static ValueList first_values(const Plan *plan)
{
    ValueList values = {0};
    for (int i = 0; i < plan->first.count; i++)
        PUSH(plan->op->job, values, plan->first.items[i]);
    return values;
}

static Node *run_condition(Operation *op, Graph *graph, ValueList values)
{
    ValueList results = run_subgraph(op, graph, CONDITION, values);
    return as_condition(op, results.count == 1 ? results.items[0] : (Value){0});
}

static ValueList run_body(Operation *op, Graph *graph, ValueList values)
{
    ValueList results = run_subgraph(op, graph, BODY, values);
    if (results.count != values.count)
        refuse(op->job, "its body takes %d values and gives %d", values.count, results.count);
    for (int i = 0; i < values.count; i++)
        if (results.items[i].variable != values.items[i].variable ||
            !results.items[i].list_length != !values.items[i].list_length ||
            (!results.items[i].node != !values.items[i].node && !values.items[i].list_length))
            refuse(op->job, "its body changes a resource; a variable cannot be chosen while the model runs");
    return results;
}

static bool is_uniformly(Node *node, double wanted)
{
    double value = 0;
    return node_is_uniform(node, &value) && value == wanted;
}

static bool counts_trips(const Plan *plan, const Trial *trial, int i)
{
    Node *first = plan->first.items[i].node;
    const Node *next = trial->next.items[i].node;
    return plan->roles[i] == CARRIED && first->type.element == I32 && !first->type.shape.rank &&
           is_uniformly(first, 0) && type_equal(next->type, first->type) && node_is_map(next, FN_ADD) &&
           next->inputs[0] == trial->values.items[i].node && is_uniformly(next->inputs[1], 1);
}

static bool assigns_variables(const Reader *reader, NodeList before)
{
    for (int i = 0; i < reader->variables.count; i++)
        if (reader->variables.items[i]->value != saved_value(reader, before, i))
            return true;
    return false;
}

/* The trips that a condition allows if it only holds counters below limits that the sizes give. Else NULL. */
static const Length *trips_allowed(const Plan *plan, const Trial *trial, Node *condition, int depth)
{
    Job *job = plan->op->job;
    if (node_is_map(condition, FN_AND) && depth < MOST_LIMITS_DEPTH) {
        const Length *a = trips_allowed(plan, trial, condition->inputs[0], depth + 1);
        const Length *b = trips_allowed(plan, trial, condition->inputs[1], depth + 1);
        return a && b ? length_min(job, a, b) : NULL;
    }
    for (int i = 0; i < plan->first.count && node_is_map(condition, FN_LESS); i++)
        if (counts_trips(plan, trial, i) && condition->inputs[0] == trial->next.items[i].node)
            return bound_length((Bound){condition->inputs[1], 0});
    return NULL;
}

static void make_counted(Plan *plan, const Trial *trial, const Length *trips)
{
    for (int i = 0; i < plan->first.count; i++)
        plan->roles[i] = counts_trips(plan, trial, i) ? COUNTER : plan->roles[i];
    plan->trips = length_max(plan->op->job, trips, length_constant(plan->op->job, 0));
}

/* Runs the condition with only the counters known. Tells whether that decides the number of trips. */
static bool learn_trips(Plan *plan, const Trial *trial)
{
    Operation *op = plan->op;
    const Length *open = trips_allowed(plan, trial, trial->condition, 0);
    if (open && !length_is_constant(open)) {
        make_counted(plan, trial, open);
        return true;
    }
    ValueList values = first_values(plan);
    NodeList before = save_variables(op->scope->reader);
    for (int trips = 0; trips <= MOST_COUNTED_TRIPS; trips++) {
        Graph *aside = graph_new_body(trial->body);
        for (int i = 0; i < values.count; i++)
            if (plan->roles[i] == CARRIED)
                values.items[i].node = counts_trips(plan, trial, i) ? build_integer(aside, I32, trips)
                                                                    : trial->values.items[i].node;
        const Tensor *goes_on = node_value(run_condition(op, aside, values));
        if (!goes_on || assigns_variables(op->scope->reader, before))
            return false;
        if (tensor_integer(goes_on, 0))
            continue;
        make_counted(plan, trial, length_constant(op->job, trips));
        return true;
    }
    return false;
}

static bool writes_own_row(const Plan *plan, const Trial *trial, int i, const NodeList *users)
{
    const Node *next = trial->next.items[i].node;
    const Node *rows = trial->values.items[i].node;
    if (plan->roles[i] != CARRIED || next->op != OP_SCATTER || next->scatter != REDUCE_REPLACE ||
        next->inputs[0] != rows || users[rows->id].count != 1 || users[next->id].count ||
        axis_length(rows, 0) != plan->trips || shape_count(next->inputs[1]->type.shape) != 1)
        return false;
    for (int k = 0; k < trial->next.count; k++)
        if (k != i && (trial->next.items[k].node == rows || trial->next.items[k].node == next))
            return false;
    for (int k = 0; k < plan->variables.count; k++)
        if (plan->variables.items[k]->value == rows || plan->variables.items[k]->value == next)
            return false;
    const Node *index = next->inputs[1];
    while (node_is_reshape(index) || (node_is_map(index, FN_CAST) && index->type.element == I32))
        index = index->inputs[0];
    return index == trial->body->inputs.items[0].node;
}

static bool learn_stacked(Plan *plan, const Trial *trial)
{
    const NodeList *users = graph_users(trial->body);
    bool learned = false;
    for (int i = 0; i < plan->first.count; i++) {
        if (writes_own_row(plan, trial, i, users)) {
            plan->roles[i] = STACKED;
            learned = true;
        }
    }
    return learned;
}

/* What the body writes to a fresh list tells the shape of its items. */
static bool learn_lists(Plan *plan, const Trial *trial)
{
    bool learned = false;
    for (int i = 0; i < plan->first.count; i++) {
        const Node *items = trial->next.items[i].node;
        if (items && !plan->first.items[i].node) {
            plan->first.items[i].node = op_zeros(plan->op->graph, items->type.element, items->type.shape);
            plan->roles[i] = CARRIED;
            learned = true;
        }
    }
    return learned;
}

static bool learn_variables(Plan *plan, NodeList at_start)
{
    const Reader *reader = plan->op->scope->reader;
    int known = plan->variables.count;
    for (int i = 0; i < reader->variables.count; i++) {
        Variable *variable = reader->variables.items[i];
        bool is_new = variable->value != saved_value(reader, at_start, i);
        for (int k = 0; k < known && is_new; k++)
            is_new = plan->variables.items[k] != variable;
        if (is_new)
            PUSH(reader->job, plan->variables, variable);
    }
    return plan->variables.count > known;
}

/* Opens the body, with its inputs in the carried places. Returns what those held. */
static Node **begin_trial(const Plan *plan, Trial *trial)
{
    Operation *op = plan->op;
    if (!plan->trips) {
        NodeList before = save_variables(op->scope->reader);
        trial->condition = run_condition(op, op->graph, plan->first);
        trial->condition_assigns = assigns_variables(op->scope->reader, before);
        PUSH(op->job, trial->places, &trial->condition);
    }
    trial->values = first_values(plan);
    for (int i = 0; i < trial->values.count; i++)
        if (plan->roles[i] == CARRIED)
            PUSH(op->job, trial->places, &trial->values.items[i].node);
    for (int i = 0; i < plan->variables.count; i++)
        PUSH(op->job, trial->places, &plan->variables.items[i]->value);
    Node **first = NEW_ARRAY(op->job, Node *, trial->places.count);
    for (int i = 0; i < trial->places.count; i++)
        first[i] = *trial->places.items[i];
    trial->body = build_loop_body(op->graph, first, trial->places.count);
    for (int i = 0; i < trial->places.count; i++)
        *trial->places.items[i] = trial->body->inputs.items[1 + i].node;
    for (int i = 0; i < trial->values.count; i++)
        if (plan->roles[i] == COUNTER)
            trial->values.items[i].node = build_cast(trial->body, trial->body->inputs.items[0].node, I32);
    return first;
}

static void finish_loop(const Plan *plan, Trial *trial, Node **first)
{
    Graph *graph = plan->op->graph;
    Value *values = trial->values.items;
    int count = trial->places.count;
    for (int i = 0; i < trial->values.count; i++)
        values[i] = plan->roles[i] == INVARIANT ? values[i] : trial->next.items[i];
    for (int i = 0; i < count; i++)
        graph_add_output(trial->body, "carried", *trial->places.items[i]);
    for (int i = 0; i < trial->values.count; i++)
        if (plan->roles[i] == STACKED)
            graph_add_output(trial->body, "row", op_drop_axes(trial->body, values[i].node->inputs[2], 1));
    Node *loop = build_loop(graph, trial->body, first,
                            plan->trips ? loop_of_length(plan->trips, count)
                                        : (Loop){UNBOUNDED_TRIPS, count, .conditional = true});
    for (int i = 0; i < count; i++)
        *trial->places.items[i] = build_result(graph, loop, i);
    for (int i = 0; i < trial->values.count; i++)
        if (plan->roles[i] == STACKED || plan->roles[i] == COUNTER)
            values[i].node = plan->roles[i] == STACKED ? build_result(graph, loop, count++)
                                                       : build_length(graph, I32, plan->trips);
    operation_set_values(plan->op, trial->values);
}

/* Returns false, having built nothing, if the plan has learned something. */
static bool try_loop(Plan *plan)
{
    Operation *op = plan->op;
    Reader *reader = op->scope->reader;
    NodeList before = save_variables(reader);
    Trial trial = {0};
    Node **first = begin_trial(plan, &trial);
    NodeList at_start = save_variables(reader);
    trial.next = run_body(op, trial.body, trial.values);
    bool is_counted = plan->trips;
    if (!is_counted)
        trial.condition = run_condition(op, trial.body, trial.next);
    NodeList at_end = save_variables(reader);
    bool learned = learn_lists(plan, &trial) || learn_variables(plan, at_start) ||
                   (is_counted && learn_stacked(plan, &trial));
    restore_variables(reader, at_start);
    if (learned || (!is_counted && !trial.condition_assigns && learn_trips(plan, &trial))) {
        restore_variables(reader, before);
        return false;
    }
    restore_variables(reader, at_end);
    finish_loop(plan, &trial, first);
    return true;
}

static void lower_as_loop(void *argument)
{
    Operation *op = argument;
    FlatTable body = flat_table_at(op->scope->reader->subgraphs, flat_int(op->options, BODY), "subgraph");
    FlatVector taken = flat_vector(body, SUBGRAPH_INPUTS, 4);
    FlatVector given = flat_vector(body, SUBGRAPH_OUTPUTS, 4);
    Plan plan = {.op = op, .first = operation_values(op, 0)};
    plan.roles = NEW_ARRAY(op->job, Role, plan.first.count);
    for (int i = 0; i < plan.first.count; i++)
        if (!plan.first.items[i].node || flat_integer_at(taken, i) == flat_integer_at(given, i))
            plan.roles[i] = INVARIANT;
    while (!try_loop(&plan))
        continue;
}

/* Returns false if a condition is not known until the model runs. */
static bool unroll(Operation *op)
{
    ValueList values = operation_values(op, 0);
    for (;;) {
        const Tensor *goes_on = node_value(run_condition(op, op->graph, values));
        if (!goes_on)
            return false;
        if (!tensor_integer(goes_on, 0))
            break;
        values = run_body(op, op->graph, values);
    }
    operation_set_values(op, values);
    return true;
}

static Node *lower_while(Operation *op)
{
    Reader *reader = op->scope->reader;
    NodeList before = save_variables(reader);
    FailureList earlier = reader->failures;
    const char *failure = attempt(op->job, lower_as_loop, op);
    if (!failure)
        return NULL;
    FailureList with_loop = reader->failures;
    bool is_reported = op->is_reported;
    reader->failures = earlier;
    reader->failures.capacity = earlier.count;
    op->is_reported = false;
    restore_variables(reader, before);
    if (unroll(op))
        return NULL;
    reader->failures = with_loop;
    op->is_reported = is_reported;
    refuse(op->job, "%s", failure);
}

const Builtin tflite_loop_builtins[] = {
    {"WHILE", lower_while, 0, OPEN},
    {0},
};
