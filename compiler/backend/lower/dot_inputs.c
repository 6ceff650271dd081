/* A dot instruction takes unsigned bytes, signed bytes or words. Adding a constant to every code, and to the
 * zero point, changes no sum, and the map that makes the codes can add it for free. */
#include "backend/lower/lower.h"
#include "ir/build.h"
#include "ir/interpret.h"
#include "ir/intervals.h"
#include "ir/learned.h"
#include "passes/constants.h"
#include "support/numbers.h"
#include "support/table.h"

/* A way to store a tensor of codes: each plus `offset`, in the type `element`. */
typedef struct Coding {
    Element element;
    int64_t offset;
} Coding;

typedef struct Recoding {
    const Node *original;
    Coding coding;
    Node *recoded;
} Recoding;

typedef struct Recoder {
    Coding *wanted;  /* by id: of a dot's input, or of the node's own result */
    Table recodings; /* by node */
} Recoder;

static bool fits_with_offset(Element element, Interval range, int64_t offset)
{
    return range.low >= element_min(element) - offset && range.high <= element_max(element) - offset;
}

/* Whether a zero point has to be taken out after the dot, since no bias can hold it. */
static bool needs_correction(const Node *dot)
{
    return dot->dot.batch_rank || !dot->inputs[1]->is_constant;
}

static int64_t count_rows(const Node *dot)
{
    return shape_product(dot->type.shape, dot->dot.batch_rank, dot->type.shape.rank - 1);
}

/* That takes the sums of the weights, which a few rows are not worth. */
static bool can_correct(const Node *dot)
{
    enum { LEAST_ROWS = 4 };
    return !dot->dot.geometry.rank && dot->dot.groups == 1 &&
           (dot->inputs[1]->is_constant || count_rows(dot) >= LEAST_ROWS);
}

/* Bytes that are stored as words are unsigned: they clamp more cheaply, and share their biases with
 * instructions that take unsigned bytes. */
static int64_t choose_offset(Element given, Interval range, Element stored)
{
    Element codes = stored == I16 && element_bits(given) == 8 ? U8 : stored;
    if (fits_with_offset(codes, range, 0))
        return 0;
    if (element_bits(given) == element_bits(codes) && given != codes)
        return element_min(codes) - element_min(given); /* the same for all its readers */
    return element_min(codes) - range.low;
}

/* The coding that the first suitable instruction wants for the dot's input; all zero if none suits. */
static Coding choose_coding(const Machine *machine, Node *dot)
{
    const Node *x = dot->inputs[0];
    int64_t zero = dot->dot.input_zero;
    if (!is_integer(x->type.element) || dot->type.element != I32 || !fits_lanes(x->type.element))
        return (Coding){0};
    Interval range = node_interval(x);
    range = (Interval){min64(range.low, zero), max64(range.high, zero)};
    Node *w = dot->inputs[1];
    WeightFacts weights = weight_facts_of(w, w->type.shape);
    for (const Instruction *const *row = machine->instructions; *row; row++) {
        Element element = (*row)->input;
        if (!element || ((*row)->widen && count_rows(dot) < LEAST_ROWS_FOR_REARRANGING) ||
            ((*row)->weights == U8 && (x->type.element != element || zero || has_learned_zero(dot))))
            continue;
        int64_t offset = choose_offset(x->type.element, range, element);
        if (needs_correction(dot) && fits_with_offset(element, range, -zero))
            offset = -zero;
        if (fits_with_offset(element, range, offset) &&
            (offset == -zero || !needs_correction(dot) || can_correct(dot)) &&
            instruction_suits(machine, *row, dot, &weights,
                              (Interval){range.low + offset, range.high + offset}))
            return (Coding){element, offset};
    }
    return (Coding){0};
}

static bool only_moves_codes(const Node *node)
{
    return node->op == OP_VIEW || node->op == OP_PAD || node->op == OP_CONCAT || picks_channels(node);
}

/* How many of its operands, from the first, hold the codes that it moves. */
static int moved_operands(const Node *node)
{
    return picks_channels(node) ? 1 : only_moves_codes(node) ? node->input_count : 0;
}

/* For each node, whether it can be made to give other codes at no cost. */
static bool *find_recodable(const Graph *graph)
{
    bool *recodable = NEW_ARRAY(graph->job, bool, graph->nodes.count);
    for (int id = 0; id < graph->nodes.count; id++) {
        const Node *node = graph->nodes.items[id];
        bool rounds = node_is_map(node, FN_RESCALE) || node_is_map(node, FN_QUANTIZE);
        recodable[id] = node->is_constant || only_moves_codes(node) ||
                        (rounds && node->inputs[node->input_count - 1]->is_constant &&
                         element_bits(node->type.element) <= 16) ||
                        (node_is_map(node, FN_LOOKUP) && node->inputs[1]->is_constant);
        for (int k = 0; k < moved_operands(node); k++)
            recodable[id] = recodable[id] && recodable[node->inputs[k]->id];
    }
    return recodable;
}

static Node *build_offset(Graph *graph, Node *x, Coding coding)
{
    return build_rescale(graph, x, build_integer(graph, I32, 1), build_integer(graph, I32, 0),
                         build_integer(graph, I32, coding.offset), all_codes(coding.element, ROUND_FLOOR));
}

static void remember(Graph *graph, Recoder *recoder, Recoding recoding)
{
    Recoding *kept = NEW(graph->job, Recoding);
    *kept = recoding;
    table_set_bytes(graph->job, &recoder->recodings, (const void *)&kept->original, sizeof(Node *), kept);
}

static Node *recode(Graph *graph, Recoder *recoder, Node *x, Coding coding)
{
    if (x->type.element == coding.element && !coding.offset)
        return x;
    const Recoding *known = table_get_bytes(&recoder->recodings, (const void *)&x, sizeof(Node *));
    if (known && known->coding.element == coding.element && known->coding.offset == coding.offset)
        return known->recoded;
    Node *recoded = build_offset(graph, x, coding);
    if (!known)
        remember(graph, recoder, (Recoding){x, coding, recoded});
    return recoded;
}

/* A copy of the node that gives its result in the coding directly. */
static Node *recode_at_source(Graph *graph, Recoder *recoder, const Node *node, Coding coding)
{
    Node prototype = *node;
    prototype.type = (Type){.element = coding.element, .shape = node->type.shape};
    prototype.inputs = NEW_ARRAY(graph->job, Node *, node->input_count);
    int last = node->input_count - 1;
    for (int k = 0; k <= last; k++) {
        bool holds_codes = k < moved_operands(node) || (node_is_map(node, FN_LOOKUP) && k == last);
        prototype.inputs[k] = holds_codes ? recode(graph, recoder, node->inputs[k], coding) : node->inputs[k];
    }
    if (node_is_map(node, FN_RESCALE) || node_is_map(node, FN_QUANTIZE)) {
        Node *zero = node->inputs[last];
        zero = build_cast(graph, zero, element_bits(zero->type.element) <= 16 ? I32 : I64);
        prototype.inputs[last] = build_with_number(graph, FN_ADD, zero, (double)coding.offset);
        if (constant_fits(prototype.inputs[last], I32))
            prototype.inputs[last] = build_cast(graph, prototype.inputs[last], I32);
        int64_t low = element_min(coding.element);
        int64_t high = element_max(coding.element);
        prototype.map.low = clamp64(node->map.low + coding.offset, low, high);
        prototype.map.high = clamp64(node->map.high + coding.offset, low, high);
    }
    return graph_add(graph, prototype);
}

/* sum (x - zero) w = sum x w - zero sum w */
static Node *take_out_zero(Graph *graph, Node *dot)
{
    Node *sums = build_weight_sums(graph, dot, dot->inputs[1], I32);
    Node *result =
        build_binary(graph, FN_SUB, dot, build_with_number(graph, FN_MUL, sums, (double)dot->dot.input_zero));
    result->intervals = dot->intervals;
    result->interval_count = dot->interval_count;
    dot->interval_count = 0;
    dot->dot.input_zero = 0;
    return result;
}

/* Other users of a recoded node get a map that undoes the coding. It is swept away if there are none. */
static Node *recode_node(Graph *graph, Node *node, void *argument)
{
    Recoder *recoder = argument;
    Coding coding = recoder->wanted[node->id];
    if (!coding.element || node->is_constant)
        return node;
    if (node->op == OP_DOT) {
        node->inputs[0] = recode(graph, recoder, node->inputs[0], coding);
        node->dot.input_zero += coding.offset;
        return node->dot.input_zero && needs_correction(node) ? take_out_zero(graph, node) : node;
    }
    Node *recoded = recode_at_source(graph, recoder, node, coding);
    Node *restored = build_offset(graph, recoded, (Coding){node->type.element, -coding.offset});
    remember(graph, recoder, (Recoding){restored, coding, recoded});
    return restored;
}

void suit_dot_inputs(Graph *graph, const Machine *machine)
{
    if (!machine->instructions)
        return;
    graph_sweep(graph);
    const bool *recodable = find_recodable(graph);
    Recoder recoder = {.wanted = NEW_ARRAY(graph->job, Coding, graph->nodes.count)};
    for (int id = graph->nodes.count - 1; id >= 0; id--) {
        Node *node = graph->nodes.items[id];
        if (node->op == OP_DOT)
            recoder.wanted[id] = choose_coding(machine, node);
        Coding coding = recoder.wanted[id];
        int sources = node->op == OP_DOT ? 1 : moved_operands(node);
        for (int k = 0; k < sources && coding.element; k++) {
            const Node *source = node->inputs[k];
            if (recodable[source->id] && !source->is_constant && !recoder.wanted[source->id].element &&
                (source->type.element != coding.element || coding.offset) &&
                fits_with_offset(coding.element, node_interval(source), coding.offset))
                recoder.wanted[source->id] = coding;
        }
    }
    graph_rewrite(graph, recode_node, &recoder);
}
