/* Changes the float types in which a model computes, as precision.c advises. Nodes change in place, and each
 * operand is converted where it is read: a constant at compile time, anything else by a shared cast. */
#include "ir/build.h"
#include "ir/entries.h"
#include "ir/interpret.h"
#include "passes/constants.h"
#include "passes/precision.h"
#include "passes/types.h"

enum {
    FLOAT_TYPES = 4,
    LEAST_TABLE_OF_WEIGHTS = 1024, /* elements; a smaller table costs little, and may be a list of settings */
};

typedef struct Copies {
    Node *in_type[FLOAT_TYPES];
} Copies;

typedef struct Conversion {
    Element dtype; /* NO_ELEMENT keeps the types of states, of bodies' ports and of casts */
    const Table *precisions;
    Copies *copies; /* by id, in the graph that is being converted */
} Conversion;

static int float_index(Element element)
{
    return element == F16 ? 0 : element == BF16 ? 1 : element == F32 ? 2 : 3;
}

/* A broadcast stays one, and codes stay codes. */
static Node *build_converted_constant(Graph *graph, Node *node, Element element, int depth)
{
    Node *x = node->input_count && depth < MAX_NESTING ? node->inputs[0] : NULL;
    if (x && node->op == OP_VIEW)
        return build_view(graph, build_converted_constant(graph, x, element, depth + 1), node->type.shape,
                          node->view);
    if (x && node_is_map(node, FN_DEQUANTIZE) && tensor_is_in_range(node_value(node->inputs[1]), element)) {
        Node *scale = build_const(graph, tensor_converted(graph->job, node_value(node->inputs[1]), element));
        return build_dequantize(graph, x, scale, node->inputs[2]);
    }
    return build_const(graph, tensor_converted(graph->job, node_value(node), element));
}

/* The type of the one copy that all the readers of a converted node start from. */
static Element stored_type(const Conversion *conversion, const Node *node)
{
    const Precision *own = precision_of(conversion->precisions, node);
    return own->is_wide || node->is_constant ? node->type.element : own->narrow;
}

static Node *converted(Graph *graph, const Conversion *conversion, Node *node, Element element)
{
    if (!is_float(node->type.element))
        return node;
    Element stored = stored_type(conversion, node);
    if (element == stored && element == node->type.element)
        return node;
    Node **copy = &conversion->copies[node->id].in_type[float_index(element)];
    if (!*copy && node->is_constant)
        *copy = build_converted_constant(graph, node, element, 0);
    else if (!*copy)
        *copy =
            build_cast(graph, element == stored ? node : converted(graph, conversion, node, stored), element);
    return *copy;
}

static Element wide_type(const Conversion *conversion, const Node *node)
{
    return !conversion->dtype && precision_of(conversion->precisions, node)->original == F64 ? F64 : F32;
}

/* Of what passes into or out of a body. */
static Element port_type(const Conversion *conversion, const Node *node)
{
    Element original = precision_of(conversion->precisions, node)->original;
    return conversion->dtype && is_float(original) ? F32 : original;
}

/* These tell apart values that another type may not: they make or read bits, whole numbers or codes, or meet
 * thresholds. */
static bool needs_original_type(const Node *node)
{
    bool is_cast = node_is_map(node, FN_CAST);
    if (is_cast && is_float(node->type.element) != is_float(node->inputs[0]->type.element))
        return true;
    return node->op == OP_CALL || node->op == OP_TREES || node_is_map(node, FN_BITCAST) ||
           node_is_map(node, FN_QUANTIZE) || node_is_map(node, FN_DEQUANTIZE) ||
           (node->op == OP_RESULT && node->inputs[0]->op == OP_CALL);
}

/* These read a half type and give f32, with no cast. */
static bool accumulates(const Node *node)
{
    return node->op == OP_DOT || (node->op == OP_WINDOW && node->window.reduction == REDUCE_SUM) ||
           (node->op == OP_REDUCE && !node->reduce.running && reduction_accumulates(node->reduce.reduction));
}

static bool operands_are_exact_in(const Conversion *conversion, const Node *node, Element element)
{
    for (int k = 0; k < node->input_count; k++) {
        Node *operand = node->inputs[k];
        if (is_float(operand->type.element) &&
            !(operand->is_constant ? tensor_survives(node_value(node_behind_views(operand)), element)
                                   : stored_type(conversion, operand) == element))
            return false;
    }
    return true;
}

static bool looks_up_weights(const Node *node, const Precision *own)
{
    const Tensor *table = node->op == OP_GATHER ? node_value(node_behind_views(node->inputs[0])) : NULL;
    return table && !own->is_angle && tensor_count(table) >= LEAST_TABLE_OF_WEIGHTS &&
           tensor_is_in_range(table, own->narrow);
}

/* The type in which a node takes its float operands, of which `x` is one. */
static Element working_type(const Conversion *conversion, const Node *node, const Node *x)
{
    const Precision *own = precision_of(conversion->precisions, node);
    Element narrow = precision_of(conversion->precisions, x)->narrow;
    for (int k = 0; k < node->input_count; k++) {
        Node *operand = node->inputs[k];
        if (operand->is_constant && operand->type.element == F64 &&
            !tensor_is_in_range(node_value(node_behind_views(operand)), F32))
            return F64;
    }
    if (node->op == OP_DOT)
        return own->keeps_weights || (own->keeps_input && stored_type(conversion, x) != narrow)
                   ? wide_type(conversion, x)
                   : narrow;
    if (node->op == OP_VIEW || node->op == OP_RESHAPE || (node->op == OP_GATHER && !x->is_constant) ||
        node_is_map(node, FN_CAST))
        return stored_type(conversion, x);
    bool selects = node_only_selects(node);
    if ((selects && !own->is_wide) || looks_up_weights(node, own) ||
        ((selects || accumulates(node)) && operands_are_exact_in(conversion, node, narrow)))
        return narrow;
    return wide_type(conversion, x);
}

static Element weights_type(const Conversion *conversion, const Node *dot, Element working)
{
    Element narrow = precision_of(conversion->precisions, dot->inputs[1])->narrow;
    return working == F32 && !precision_of(conversion->precisions, dot)->keeps_weights ? narrow : working;
}

static Element result_type(const Conversion *conversion, const Node *node, Element working)
{
    const Precision *own = precision_of(conversion->precisions, node);
    /* A model's own cast rounds. The one that ends an operator, such as a mean of squares, need not overflow.
     */
    if (node_is_map(node, FN_CAST) && !conversion->dtype &&
        !(own->is_far && own->original == F16 && node->layer == node->inputs[0]->layer))
        return own->original;
    if (!accumulates(node) || !is_half(working))
        return working;
    Node *bias = dot_bias(node);
    bool bias_fits = !bias || (bias->is_constant && tensor_is_in_range(node_value(bias), working));
    return !own->is_wide && own->narrow == working && bias_fits ? working : F32;
}

static void convert_step(Graph *graph, Node *node, const Conversion *conversion)
{
    const Node *x = NULL;
    for (int k = node->input_count - 1; k >= 0; k--)
        x = is_float(node->inputs[k]->type.element) ? node->inputs[k] : x;
    if (!x)
        return;
    Element working = working_type(conversion, node, x);
    if (is_float(node->type.element))
        node->type.element = result_type(conversion, node, working);
    for (int k = 0; k < node->input_count; k++) {
        Element element = node->op != OP_DOT || k == 0 ? working
                          : k == 1                     ? weights_type(conversion, node, working)
                                                       : node->type.element;
        node->inputs[k] = converted(graph, conversion, node->inputs[k], element);
    }
}

static void convert_graph(Graph *graph, Conversion conversion);

static Node *visit(Graph *graph, Node *node, void *argument)
{
    const Conversion *conversion = argument;
    const Precision *own = precision_of(conversion->precisions, node);
    if (node->is_constant || (node->op == OP_INPUT && !graph->parent) || node_is_shared_state(node))
        return node;
    if (node->op == OP_STATE) {
        node->type.element = own->is_wide ? port_type(conversion, node) : own->narrow;
    } else if (needs_original_type(node) || node->bodies[0]) {
        for (int k = 0; k < node->input_count; k++) {
            Node *operand = node->inputs[k];
            node->inputs[k] =
                converted(graph, conversion, operand,
                          node->bodies[0] ? port_type(conversion, operand)
                                          : precision_of(conversion->precisions, operand)->original);
        }
        for (int side = 0; side < 2 && node->bodies[side]; side++)
            convert_graph(node->bodies[side], *conversion);
    } else if (node->op == OP_INPUT || node->op == OP_RESULT) {
        node->type.element = port_type(conversion, node);
    } else {
        convert_step(graph, node, conversion);
    }
    return node;
}

/* Ids have changed since the copies were made, so these casts are new. `fold` shares them. */
static Node *build_as(Graph *graph, const Conversion *conversion, Node *node, Element element)
{
    if (!is_float(node->type.element))
        return node;
    graph->layer = node->layer;
    if (node->is_constant)
        return node->type.element == element ? node : build_converted_constant(graph, node, element, 0);
    return build_cast(graph, build_cast(graph, node, stored_type(conversion, node)), element);
}

static void convert_graph(Graph *graph, Conversion conversion)
{
    Job *job = graph->job;
    conversion.copies = NEW_ARRAY(job, Copies, graph->nodes.count);
    graph_rewrite(graph, visit, &conversion);
    for (int i = 0; i < graph->outputs.count; i++) {
        Node **output = &graph->outputs.items[i].node;
        *output = build_as(graph, &conversion, *output,
                           graph->parent ? port_type(&conversion, *output)
                                         : precision_of(conversion.precisions, *output)->original);
    }
    for (int i = 0; i < graph->states.count; i++) {
        State *state = &graph->states.items[i];
        Element element = state->node->type.element;
        state->next = build_as(graph, &conversion, state->next, element);
        if (state->initial->type.element != element)
            state->initial = tensor_converted(job, state->initial, element);
    }
}

static void sweep_and_find_halves(Graph *graph, void *argument)
{
    bool *has_halves = argument;
    graph_sweep(graph);
    for (int id = 0; id < graph->nodes.count; id++)
        *has_halves = *has_halves || is_half(graph->nodes.items[id]->type.element);
}

void convert_floats(Graph *graph, Element dtype)
{
    bool has_halves = false;
    graph_visit_nested(graph, sweep_and_find_halves, &has_halves);
    if (dtype || has_halves)
        convert_graph(graph, (Conversion){.dtype = dtype, .precisions = find_precisions(graph, dtype)});
}
