/* The ONNX reader, on the models in tests/onnx/fixtures. */
#include "unit.h"

#include "host/compare.h"
#include "import/import.h"
#include "import/onnx/onnx.h"
#include "import/tensors/tensor_file.h"
#include "ir/interpret.h"

#include <string.h>

static const char *fixture_path(Job *job, const char *name, const char *extension)
{
    return format(job, "%s/tests/onnx/fixtures/%s.%s", SOURCE_FOLDER, name, extension);
}

static const Tensor *named(NamedTensorList tensors, const char *name)
{
    for (int i = 0; i < tensors.count; i++)
        if (!strcmp(tensors.items[i].name, name))
            return tensors.items[i].tensor;
    BUG(name);
}

static Graph *check_fixture(Job *job, const char *name)
{
    Graph *graph = import_model(job, fixture_path(job, name, "onnx"), &(ImportOptions){0});
    NamedTensorList recorded = load_tensors(job, fixture_path(job, name, "npz"));
    ck_assert_int_eq(graph->inputs.count + graph->outputs.count, recorded.count);
    const Tensor **inputs = NEW_ARRAY(job, const Tensor *, graph->inputs.count);
    for (int i = 0; i < graph->inputs.count; i++)
        inputs[i] = named(recorded, graph->inputs.items[i].name);
    const Tensor **outputs = interpreter_run(interpreter_new(graph), job, inputs);
    for (int i = 0; i < graph->outputs.count; i++) {
        const char *output = graph->outputs.items[i].name;
        Text report = {.job = job};
        bool match =
            tensors_match(&report, output, named(recorded, output), outputs[i], (Tolerance){1e-6, 1e-6}, 4);
        ck_assert_msg(match, "%s", text_string(&report));
    }
    return graph;
}

static int count_of(const Graph *graph, Op op)
{
    int count = 0;
    for (int i = 0; i < graph->nodes.count; i++)
        count += graph->nodes.items[i]->op == op;
    return count;
}

TEST(operators_give_what_onnx_runtime_gave)
{
    static const char *const names[] = {"arithmetic", "early_opset", "functions", "indexing", "shapes"};
    for (int i = 0; i < COUNT_OF(names); i++)
        check_fixture(job, names[i]);
}

TEST(only_the_loop_whose_shapes_change_is_unrolled)
{
    Graph *graph = check_fixture(job, "control");
    ck_assert_int_eq(count_of(graph, OP_LOOP), 3);
    ck_assert_int_eq(count_of(graph, OP_BRANCH), 1);
}

TEST(a_fixed_condition_leaves_no_branch)
{
    ImportOptions options = {0};
    PUSH(job, options.values, (Setting){"flag", "true", false});
    ck_assert_int_eq(count_of(import_model(job, fixture_path(job, "control", "onnx"), &options), OP_BRANCH),
                     0);
}

TEST(one_message_lists_all_that_is_refused_and_no_consequences)
{
    ASSERT_REFUSED(import_model(job, fixture_path(job, "refused", "onnx"), &(ImportOptions){0}),
                   "layers 'first', 'second' (Secret): this operator of the domain 'vendor'");
    ASSERT_CONTAINS(job->refusal, "layer 'words' (StringNormalizer): text is not");
    ASSERT_CONTAINS(job->refusal, "--set shape=");
    ASSERT_CONTAINS(job->refusal, "layer 'odd' (Abs): the attribute 'colour' is not supported");
    ASSERT_CONTAINS(job->refusal, "layer 'padded' (Pad): mode 'fold' is not supported");
    ck_assert_ptr_null(strstr(job->refusal, "unharmed"));
}

TEST(a_custom_operator_becomes_a_call)
{
    ImportOptions options = {0};
    PUSH(job, options.custom_operators, (CustomOperator){"Blend", .symbol = "blend"});
    Graph *graph = import_model(job, fixture_path(job, "custom", "onnx"), &options);
    const Node *call = graph->outputs.items[0].node->inputs[0];
    ck_assert_str_eq(call->call.symbol, "blend");
    ck_assert_str_eq(type_text(job, call->call.results[0]), "f32[1, 2]");
    ck_assert_int_eq(call->input_count, 4);
    ck_assert(tensor_real(node_value(call->inputs[1]), 0) == 0.5);
    ck_assert_str_eq(node_value(call->inputs[2])->data, "soft");
    ck_assert_str_eq(type_text(job, call->inputs[3]->type), "i64[2]");
}

static void import_bytes(Job *scratch, void *argument)
{
    Graph *graph = import_onnx(scratch, "damaged.onnx", *(Bytes *)argument, &(ImportOptions){0});
    graph_sweep(graph);
    graph_verify(graph, "import");
}

TEST(every_cut_of_a_model_is_refused)
{
    Bytes whole = read_file(job, fixture_path(job, "control", "onnx"));
    for (Bytes cut = {whole.data, 0}; cut.size < whole.size; cut.size++)
        ASSERT_REFUSED(with_scratch(job, import_bytes, &cut), "damaged.onnx: this is no complete ONNX model");
}

TEST(tensor_files_are_read_and_checked)
{
    /* Three 4-bit integers, two to a byte. */
    static const uint8_t packed[] = {0x08, 3, 0x10, 22, 0x4A, 2, 0xF7, 0x08};
    const Tensor *tensor = read_onnx_tensor(job, "x.pb", (Bytes){packed, sizeof packed}, NULL);
    ck_assert(tensor_equal(tensor, tensor_from_data(job, I4, SHAPE(3), (int8_t[]){7, -1, -8})));
    static const uint8_t short_of_data[] = {0x08, 3, 0x10, 1, 0x4A, 2, 0, 0};
    ASSERT_REFUSED(read_onnx_tensor(job, "x.pb", (Bytes){short_of_data, sizeof short_of_data}, NULL),
                   "x.pb: f32[3] takes 12 bytes, but 2 are stored");
    ASSERT_REFUSED(read_onnx_tensor(job, "x.pb", (Bytes){packed, 5}, NULL), "no complete ONNX tensor");
}
