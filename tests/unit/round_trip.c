/* A graph that is saved and read again is the same graph, field by field. */
#include "host/process.h"
#include "import/import.h"
#include "import/language/save.h"
#include "ir/build.h"
#include "ir/entries.h"
#include "ir/print.h"
#include "ir/quantization.h"
#include "unit.h"

#include <string.h>

#define ASSERT_SAME(field) ck_assert_mem_eq(&a->field, &b->field, sizeof a->field)

static void assert_same_graph(const Graph *a, const Graph *b);

static void assert_same_geometry(const Geometry *a, const Geometry *b)
{
    ck_assert_int_eq(a->rank, b->rank);
    for (int i = 0; i < a->rank; i++)
        ASSERT_SAME(axes[i]);
}

static void assert_same_attributes(const Node *a, const Node *b)
{
    switch (a->op) {
    case OP_CONST: ck_assert(tensor_equal(a->constant, b->constant)); break;
    case OP_MAP: ASSERT_SAME(map); break;
    case OP_VIEW: ASSERT_SAME(view); break;
    case OP_PAD: ASSERT_SAME(pad); break;
    case OP_CONCAT: ASSERT_SAME(concat_axis); break;
    case OP_GATHER: ASSERT_SAME(gather); break;
    case OP_SCATTER: ASSERT_SAME(scatter); break;
    case OP_TREES: ASSERT_SAME(trees); break;
    case OP_REDUCE:
        ck_assert(a->reduce.reduction == b->reduce.reduction && a->reduce.axes == b->reduce.axes &&
                  a->reduce.running == b->reduce.running);
        break;
    case OP_WINDOW:
        ASSERT_SAME(window.reduction);
        assert_same_geometry(&a->window.geometry, &b->window.geometry);
        break;
    case OP_DOT:
        ck_assert(a->dot.groups == b->dot.groups && a->dot.batch_rank == b->dot.batch_rank &&
                  a->dot.input_zero == b->dot.input_zero);
        assert_same_geometry(&a->dot.geometry, &b->dot.geometry);
        break;
    case OP_SORT:
        ck_assert(a->sort.count == b->sort.count && a->sort.descending == b->sort.descending);
        break;
    case OP_DECODE: ck_assert(a->format == b->format); break;
    case OP_LOOP:
        ck_assert(a->loop.trips == b->loop.trips && a->loop.carried_count == b->loop.carried_count &&
                  a->loop.conditional == b->loop.conditional);
        break;
    case OP_CALL:
        ck_assert_str_eq(a->call.symbol, b->call.symbol);
        ck_assert_pstr_eq(a->call.header, b->call.header);
        ASSERT_SAME(call.result_count);
        break;
    case OP_RESULT: ASSERT_SAME(result_index); break;
    default: break;
    }
}

static int input_index(const Node *node)
{
    int index = 0;
    while (node->graph->inputs.items[index].node != node)
        index++;
    return index;
}

static void assert_same_node(const Node *a, const Node *b)
{
    ck_assert(a->op == b->op && a->input_count == b->input_count && type_equal(a->type, b->type));
    ck_assert(quantization_equal(a->type.quantization, b->type.quantization));
    assert_same_attributes(a, b);
    if (a->op == OP_INPUT)
        ck_assert_int_eq(input_index(a), input_index(b));
    if (!op_is_leaf(a->op))
        ck_assert(!strcmp(a->layer->name, b->layer->name) && !strcmp(a->layer->op, b->layer->op));
    for (int i = 0; i < a->input_count; i++)
        assert_same_node(a->inputs[i], b->inputs[i]);
    for (int side = 0; side < 2 && a->bodies[side]; side++)
        assert_same_graph(a->bodies[side], b->bodies[side]);
}

static void assert_same_ports(PortList left, PortList right, bool are_public)
{
    ck_assert_int_eq(left.count, right.count);
    for (int i = 0; i < left.count; i++) {
        const Port *a = &left.items[i];
        const Port *b = &right.items[i];
        assert_same_node(a->node, b->node);
        ASSERT_SAME(position);
        ck_assert(!are_public ||
                  (!strcmp(a->name, b->name) && quantization_equal(a->quantization, b->quantization)));
    }
}

static void assert_same_graph(const Graph *a, const Graph *b)
{
    ASSERT_SAME(nodes.count);
    ASSERT_SAME(states.count);
    assert_same_ports(a->inputs, b->inputs, !a->parent);
    assert_same_ports(a->outputs, b->outputs, !a->parent);
    for (int i = 0; i < a->states.count; i++) {
        ck_assert_str_eq(a->states.items[i].name, b->states.items[i].name);
        ck_assert(tensor_equal(a->states.items[i].initial, b->states.items[i].initial));
        assert_same_node(a->states.items[i].next, b->states.items[i].next);
    }
}

/* Through the text alone, and through saved files. Gives their size. */
static int64_t assert_round_trip(Graph *graph)
{
    Job *job = graph->job;
    const char *path = path_join(job, temporary_folder(job), "saved \"é\".tenon");
    graph_sweep(graph);
    const char *text = print_graph(graph);
    int64_t size = save_model(one_entry(graph), path);
    const Bytes forms[] = {{(const uint8_t *)text, strlen(text)}, read_file(job, path)};
    for (int i = 0; i < COUNT_OF(forms); i++) {
        const Graph *again = import_language(job, path, forms[i], &(ImportOptions){0});
        ck_assert_str_eq(graph->name, again->name);
        assert_same_graph(graph, again);
        ck_assert(!strcmp(text, print_graph(again)));
    }
    return size;
}

static Tensor *random_tensor(Job *job, Element element, Shape shape)
{
    static uint64_t seed = 1;
    Tensor *tensor = tensor_new(job, element, shape);
    Tensor bits = {{.element = is_float(element) ? integer_element(false, element_bits(element)) : element},
                   tensor->data};
    for (int64_t i = 0; i < tensor_count(tensor); i++) {
        seed = seed * 6364136223846793005U + 1442695040888963407U;
        tensor_set(&bits, i,
                   (Scalar){.integer = (int64_t)(element == BOOL ? seed >> 63 : seed ^ seed >> 32)});
    }
    return tensor;
}

static const Quantization *random_quantization(Job *job, Shape shape, int axis, int64_t block_size)
{
    Tensor *scale = random_tensor(job, F32, quantization_shape(shape, axis, block_size));
    for (int64_t i = 0; i < tensor_count(scale); i++)
        tensor_set_real(scale, i, 1.0 / (double)(i + 3));
    Quantization *quantization = NEW(job, Quantization);
    *quantization = (Quantization){scale, random_tensor(job, I32, scale->type.shape), axis, block_size};
    return quantization;
}

TEST(constants_keep_every_bit)
{
    const Element others[] = {BOOL, F16, BF16, F32, F64};
    const Shape shapes[] = {SCALAR_SHAPE, SHAPE(2, 0, 3), SHAPE(1), SHAPE(3, 1, 7)};
    Graph *graph = graph_new(job, "constants");
    for (int i = 0; i < 128 + COUNT_OF(others); i++) {
        Element element = i < 128 ? integer_element(i % 2, i / 2 + 1) : others[i - 128];
        for (int k = 0; k < COUNT_OF(shapes); k++)
            graph_add_output(graph, "y", build_const(graph, random_tensor(job, element, shapes[k])));
        Tensor *many = random_tensor(job, element, is_float(element) ? SHAPE(2000) : SHAPE(14, 5));
        many->type.quantization =
            is_integer(element) ? random_quantization(job, many->type.shape, i % 4 / 2, i % 3) : NULL;
        graph_add_output(graph, "many", build_const(graph, many));
    }
    assert_round_trip(graph);
}

TEST(narrow_weights_are_packed_and_stored_once)
{
    Graph *graph = graph_new(job, "packed");
    Tensor *codes = random_tensor(job, integer_element(true, 3), SHAPE(10, 800));
    codes->type.quantization = quantization_per_tensor(job, 0.5F, 1);
    graph_add_output(graph, "a", build_const(graph, codes));
    graph_add_output(graph, "b", build_const(graph, codes));
    graph_add_output(graph, "c", build_const(graph, random_tensor(job, BOOL, SHAPE(8000))));
    ck_assert_int_lt(assert_round_trip(graph), 3000 + 1000 + 800);
}

TEST(any_text_can_be_a_name)
{
    const char *const names[] = {
        "",    "_",        "t1",     "c1",          "f32", "nan", "state", "return",
        "as",  "codes",    "weight", "9",           "a b", "a_b", "a_b",   "\"\\\n\r\t\x7F",
        "é漢", "\xFF\xC3", "# }",    "__metadata__"};
    Graph *graph = graph_new(job, "a \"model\"");
    for (int i = 0; i < COUNT_OF(names); i++) {
        graph_set_layer(graph, names[i], names[(i + 7) % COUNT_OF(names)]);
        Node *input =
            graph_add_input(graph, names[i], (Type){I8, SHAPE(20), quantization_per_tensor(job, 0.1F, -i)});
        int index = graph_add_state(graph, names[i], random_tensor(job, I8, SHAPE(20)));
        Node *sum = build_binary(graph, FN_ADD, input, graph->states.items[index].node);
        graph->states.items[index].next = i % 2 ? input : graph->states.items[index / 2].node;
        graph_add_output(graph, names[i], i % 3 ? sum : input);
        graph->inputs.items[i].position = 2 * i + 1;
        graph->outputs.items[i].position = 3 * i;
        graph->outputs.items[i].quantization = i % 2 ? NULL : quantization_per_tensor(job, 3, 0);
    }
    assert_round_trip(graph);
}

TEST(every_map_comes_back)
{
    Graph *graph = graph_new(job, "maps");
    Node *x = graph_add_input(graph, "x", (Type){.element = F16, .shape = SHAPE(2, 3)});
    Node *n = graph_add_input(graph, "n", (Type){.element = U4, .shape = SHAPE(3)});
    for (Function function = 0; function < FUNCTION_COUNT; function++) {
        const FunctionInfo *info = &function_info[function];
        Node *operand = info->signature == TAKES_INTEGERS || info->signature == TAKES_BITS ? n : x;
        Node *inputs[] = {build_integer(graph, operand->type.element, 3), operand, operand};
        Node node = {
            .op = OP_MAP, .inputs = inputs, .input_count = info->operand_count, .map.function = function};
        if (info->signature != TAKES_MIXED)
            graph_add_output(graph, info->name, graph_add(graph, node));
    }
    for (Rounding rounding = 0; rounding < ROUNDING_COUNT; rounding++) {
        graph_add_output(graph, "rescaled",
                         build_rescale(graph, n, build_integer(graph, U64, -1), n, n,
                                       (Codes){I64, rounding, INT64_MIN + rounding, 5}));
        if (rounding != ROUND_TWICE)
            graph_add_output(
                graph, "codes",
                build_quantize(graph, build_round(graph, x, rounding), x, n, all_codes(I4, rounding)));
    }
    Node *entry = build_binary(graph, FN_LOOKUP, n, build_const(graph, random_tensor(job, I16, SHAPE(16))));
    graph_add_output(graph, "mixed",
                     build_select(graph, build_cast(graph, n, BOOL), build_bitcast(graph, entry, F16),
                                  build_dequantize(graph, n, x, n)));
    assert_round_trip(graph);
}

TEST(every_attribute_comes_back)
{
    Graph *graph = graph_new(job, "attributes");
    Node *x = graph_add_input(graph, "x", (Type){.element = I8, .shape = SHAPE(2, 9, 8, 4)});
    Geometry geometry = {2, {{2, 3, 4, 5, 6}, {3, 2, 1, 0, 7}}};
    Node *weights = build_const(graph, random_tensor(job, I4, SHAPE(2, 6, 2, 3, 2)));
    Node *const results[] = {
        build_dot(graph, x, weights, build_const(graph, random_tensor(job, I64, SHAPE(6))),
                  (Dot){.geometry = geometry, .groups = 2, .batch_rank = 1, .input_zero = -5}, I64),
        build_window(graph, x, REDUCE_SUM, geometry, I16),
        build_window(graph, x, REDUCE_MIN, (Geometry){0}, NO_ELEMENT),
        build_reduce(graph, x, REDUCE_PRODUCT, 5, I32),
        build_reduce(graph, x, REDUCE_MAX, 0, NO_ELEMENT),
        build_running(graph, x, REDUCE_SUM, 2),
        build_gather(graph, x, build_reduce(graph, x, REDUCE_ARGMIN, 2, NO_ELEMENT), 2, 1),
        build_scatter(graph, x, build_iota(graph, U8, 2), x, REDUCE_MIN),
        build_sort(graph, x, 3, true),
        build_concat(graph, (Node *[]){x, x, x}, 3, 2),
        build_pad(graph, x, build_integer(graph, I8, -7), (Pad){{0, 1, 2, 3}, {4, 5, 6, 0}}),
        build_reshape(graph, x, SHAPE(18, 32)),
        build_move_axis(graph, x, 0, 2),
        build_slice(graph, x, 1, 8, 3, -2),
        build_slice(graph, x, 0, 0, 0, 1),
    };
    for (int i = 0; i < COUNT_OF(results); i++)
        graph_add_output(graph, "y", results[i]);
    assert_round_trip(graph);
}

TEST(bodies_and_calls_come_back)
{
    Graph *graph = graph_new(job, "control");
    Node *flag = graph_add_input(graph, "flag", (Type){.element = BOOL});
    Node *x = graph_add_input(graph, "x", (Type){I8, SHAPE(20), random_quantization(job, SHAPE(20), 0, 0)});
    graph_set_layer(graph, "outer", "While");
    Graph *body = build_loop_body(graph, (Node *[]){flag, x}, 2);
    Graph *sides[] = {graph_new_body(body), graph_new_body(body)};
    graph_set_layer(sides[0], "", "");
    graph_add_output(sides[0], "y", build_binary(sides[0], FN_XOR, x, body->inputs.items[2].node));
    graph_add_output(sides[1], "y", build_const(sides[1], random_tensor(job, I8, SHAPE(20))));
    graph_add_output(body, "again", build_integer(body, BOOL, 0));
    graph_add_output(body, "y", build_result(body, build_branch(body, flag, sides[0], sides[1]), 0));
    Node *y = build_result(
        graph, build_loop(graph, body, (Node *[]){flag, x}, (Loop){UNBOUNDED_TRIPS, 2, .conditional = true}),
        1);

    Graph *scan = build_loop_body(graph, NULL, 0);
    graph_add_output(scan, "steps", scan->inputs.items[0].node);
    graph_add_output(
        graph, "steps",
        build_result(graph, build_loop(graph, scan, NULL, (Loop){7, 0, .conditional = false}), 0));
    const Type results[] = {{.element = F32}, {.element = U4, .shape = SHAPE(2)}};
    Node *call = build_call(graph, &y, 1, (Call){"kernel", "my kernels.h", results, .result_count = 2});
    graph_add_output(graph, "second", build_result(graph, call, 1));
    graph_add_output(
        graph, "made",
        build_result(graph, build_call(graph, NULL, 0, (Call){"source", NULL, results, .result_count = 1}),
                     0));
    assert_round_trip(graph);
}
