/* Changes the float type in which a model computes. Nodes change in place, and each operand is converted
 * where it is read: a constant at compile time, anything else by a cast that its readers share. */
#include "ir/build.h"
#include "ir/interpret.h"
#include "passes/constants.h"
#include "passes/types.h"

#include <math.h>

enum { FLOAT_TYPES = 4 };

typedef struct Converted {
    Element original;
    bool is_wide;              /* it stays in f32 or more, and so do the maps that depend on it alone */
    Node *copies[FLOAT_TYPES]; /* in the other types */
} Converted;

typedef struct Conversion {
    Element dtype;
    Converted *nodes; /* by id */
} Conversion;

static int float_index(Element element)
{
    return element == F16 ? 0 : element == BF16 ? 1 : element == F32 ? 2 : 3;
}

/* Whether the type has the range for it: nothing overflows, and not everything sinks below its precision. */
static bool is_in_range(const Tensor *tensor, Element element)
{
    if (element_holds(element, tensor->type.element))
        return true;
    double largest = 0;
    for (int64_t i = 0, count = tensor_count(tensor); i < count; i++) {
        double size = fabs(tensor_get(tensor, i).real);
        largest = size > largest && isfinite(size) ? size : largest;
    }
    return largest == 0 || (largest >= (element == F16 ? 0x1p-14 : 0x1p-126) &&
                            isfinite(scalar_narrow((Scalar){.real = largest}, element).real));
}

/* A broadcast stays one, and codes stay codes. */
static Node *build_converted_constant(Graph *graph, Node *node, Element element, int depth)
{
    Node *x = node->input_count && depth < MAX_NESTING ? node->inputs[0] : NULL;
    if (x && node->op == OP_VIEW)
        return build_view(graph, build_converted_constant(graph, x, element, depth + 1), node->type.shape,
                          node->view);
    if (x && node_is_map(node, FN_DEQUANTIZE) && is_in_range(node_value(node->inputs[1]), element)) {
        Node *scale = build_const(graph, tensor_converted(graph->job, node_value(node->inputs[1]), element));
        return build_dequantize(graph, x, scale, node->inputs[2]);
    }
    return build_const(graph, tensor_converted(graph->job, node_value(node), element));
}

static Node *converted(Graph *graph, const Conversion *conversion, Node *node, Element element)
{
    if (!is_float(node->type.element) || node->type.element == element)
        return node;
    Node **copy = &conversion->nodes[node->id].copies[float_index(element)];
    if (!*copy)
        *copy = node->is_constant ? build_converted_constant(graph, node, element, 0)
                                  : build_cast(graph, node, element);
    return *copy;
}

static Element original_of(const Conversion *conversion, const Node *node)
{
    return conversion->nodes[node->id].original;
}

/* These tell apart values that the new type may not: they make or read bits, whole numbers or codes. */
static bool needs_original_type(const Node *node)
{
    bool is_cast = node_is_map(node, FN_CAST);
    if (is_cast && is_float(node->type.element) != is_float(node->inputs[0]->type.element))
        return true;
    return node->op == OP_CALL || node_is_map(node, FN_BITCAST) || node_is_map(node, FN_QUANTIZE) ||
           node_is_map(node, FN_DEQUANTIZE) || (node->op == OP_RESULT && node->inputs[0]->op == OP_CALL);
}

static bool accumulates(const Node *node)
{
    return (node->op == OP_WINDOW && node->window.reduction == REDUCE_SUM) ||
           (node->op == OP_REDUCE && !node->reduce.running && node->reduce.reduction <= REDUCE_PRODUCT);
}

/* The type in which a node takes its float operands. */
static Element working_type(const Conversion *conversion, const Node *node, bool *is_wide)
{
    Element widest = F32;
    bool reads_wide = false;
    bool reads_narrow = false;
    bool constants_fit = true;
    for (int k = 0; k < node->input_count; k++) {
        Node *operand = node->inputs[k];
        if (!is_float(operand->type.element))
            continue;
        bool operand_is_wide = conversion->nodes[operand->id].is_wide;
        widest = operand->type.element == F64 ? F64 : widest;
        if (operand->is_constant)
            constants_fit =
                constants_fit && is_in_range(node_value(node_behind_views(operand)), conversion->dtype);
        reads_wide = reads_wide || operand_is_wide;
        reads_narrow = reads_narrow || (!operand->is_constant && !operand_is_wide);
    }
    *is_wide =
        reads_wide && !reads_narrow && (node->op == OP_MAP || node->op == OP_VIEW || accumulates(node));
    return *is_wide || !constants_fit ? widest : conversion->dtype;
}

static void convert_node(Graph *graph, Node *node, const Conversion *conversion)
{
    Converted *own = &conversion->nodes[node->id];
    Element dtype = conversion->dtype;
    if (needs_original_type(node)) {
        for (int k = 0; k < node->input_count; k++)
            node->inputs[k] =
                converted(graph, conversion, node->inputs[k], original_of(conversion, node->inputs[k]));
        own->is_wide = is_float(node->type.element) && node->op == OP_MAP &&
                       element_bits(node->type.element) > element_bits(dtype);
        return;
    }
    Element working = node->op >= OP_LOOP ? dtype : working_type(conversion, node, &own->is_wide);
    for (int k = 0; k < node->input_count; k++)
        node->inputs[k] = converted(graph, conversion, node->inputs[k], working);
    for (int side = 0; side < 2 && node->bodies[side]; side++)
        convert_floats(node->bodies[side], dtype);
    if (!is_float(node->type.element))
        return;
    node->type.element = working;
    if (accumulates(node) && element_bits(working) == 16) {
        node->type.element = F32;
        own->is_wide = true;
    }
}

static Node *visit(Graph *graph, Node *node, void *argument)
{
    const Conversion *conversion = argument;
    bool is_converted_port = node->op == OP_STATE || (node->op == OP_INPUT && graph->parent);
    if (is_converted_port && is_float(node->type.element))
        node->type.element = conversion->dtype;
    else if (node->op > OP_CONST && !node->is_constant)
        convert_node(graph, node, conversion);
    return node;
}

static Node *build_as(Graph *graph, Node *node, Element element)
{
    if (!is_float(node->type.element) || node->type.element == element)
        return node;
    graph->layer = node->layer;
    return node->is_constant ? build_converted_constant(graph, node, element, 0)
                             : build_cast(graph, node, element);
}

void convert_floats(Graph *graph, Element dtype)
{
    Job *job = graph->job;
    graph_sweep(graph);
    Conversion conversion = {dtype, NEW_ARRAY(job, Converted, graph->nodes.count)};
    for (int id = 0; id < graph->nodes.count; id++)
        conversion.nodes[id].original = graph->nodes.items[id]->type.element;
    Element *outputs = NEW_ARRAY(job, Element, graph->outputs.count);
    for (int i = 0; i < graph->outputs.count; i++)
        outputs[i] = graph->parent ? dtype : graph->outputs.items[i].node->type.element;
    graph_rewrite(graph, visit, &conversion);
    for (int i = 0; i < graph->outputs.count; i++)
        graph->outputs.items[i].node = build_as(graph, graph->outputs.items[i].node, outputs[i]);
    for (int i = 0; i < graph->states.count; i++) {
        State *state = &graph->states.items[i];
        state->next = build_as(graph, state->next, dtype);
        if (is_float(state->initial->type.element))
            state->initial = tensor_converted(job, state->initial, dtype);
    }
}
