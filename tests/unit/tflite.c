/* The TensorFlow Lite reader, on the models in tests/tflite/fixtures. */
#include "unit.h"

#include "host/compare.h"
#include "import/import.h"
#include "import/tensors/tensor_file.h"
#include "ir/interpret.h"

#include <string.h>

static const char *fixture(Job *job, const char *file)
{
    return format(job, "%s/tests/tflite/fixtures/%s", SOURCE_FOLDER, file);
}

static const Tensor *next_recorded(Job *job, Bytes *recording, const Port *port)
{
    Type type = port->node->type;
    size_t size = (size_t)type_bytes(type);
    ck_assert_uint_le(size, recording->size);
    const Tensor *value = tensor_from_data(job, type.element, type.shape, recording->data);
    *recording = (Bytes){recording->data + size, recording->size - size};
    return value;
}

static Graph *replay(Job *job, const char *name)
{
    Graph *graph = import_model(job, fixture(job, format(job, "%s.tflite", name)), &(ImportOptions){0});
    const Tensor *stored = load_tensor(job, fixture(job, format(job, "%s.npy", name)));
    Interpreter *interpreter = interpreter_new(graph);
    const Tensor **inputs = NEW_ARRAY(job, const Tensor *, graph->inputs.count);
    Text report = {.job = job};
    for (Bytes recording = {stored->data, (size_t)tensor_count(stored)}; recording.size;) {
        for (int i = 0; i < graph->inputs.count; i++)
            inputs[i] = next_recorded(job, &recording, &graph->inputs.items[i]);
        const Tensor **outputs = interpreter_run(interpreter, job, inputs);
        for (int i = 0; i < graph->outputs.count; i++) {
            const Port *port = &graph->outputs.items[i];
            const Tensor *wanted = next_recorded(job, &recording, port);
            if (!tensors_match(&report, port->node->layer->op, wanted, outputs[i], (Tolerance){1e-5, 1e-5},
                               2))
                ck_abort_msg("%s", text_string(&report));
        }
    }
    return graph;
}

static void assert_no_floats(Graph *graph, __attribute__((unused)) void *argument)
{
    for (int i = 0; i < graph->nodes.count; i++)
        if (is_float(graph->nodes.items[i]->type.element))
            ck_abort_msg("%s has a float", graph->nodes.items[i]->layer->op);
}

TEST(integer_operators_are_exact_and_need_no_floats)
{
    graph_visit_nested(replay(job, "integers"), assert_no_floats, NULL);
}

TEST(float_and_hybrid_operators_give_what_tensorflow_gave)
{
    replay(job, "others");
}

TEST(a_step_of_an_lstm_takes_one_product_and_its_projection)
{
    const Graph *graph = import_model(job, fixture(job, "integers.tflite"), &(ImportOptions){0});
    int loops = 0;
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        if (node->op != OP_LOOP || !strstr(node->layer->op, "LSTM"))
            continue;
        int products = 0;
        for (int k = 0; k < node->bodies[0]->nodes.count; k++)
            products += node->bodies[0]->nodes.items[k]->op == OP_DOT;
        ck_assert(products == 1 || products == 2);
        loops++;
    }
    ck_assert_int_gt(loops, 0);
}

TEST(one_message_lists_the_refused_layers_but_not_those_that_they_feed)
{
    static const char *const parts[] = {
        "refused.tflite: the model cannot be compiled as it is:\n",
        "layers 't4', 't12' (HASHTABLE_SIZE): it needs a hash table",
        "'t5' (CUSTOM): 'Vendor' is a custom operator",
        "'t8' (RESHAPE): input 1 ('t1') decides a shape",
        "'t9' (SIN): it is not supported from i8 to i8",
        "'t10' (CUSTOM): 'FlexErf' is an operator of TensorFlow with no builtin",
        "'t11' (CAST): the tensor 't11' has the type string",
    };
    for (int i = 0; i < COUNT_OF(parts); i++)
        ASSERT_REFUSED(import_model(job, fixture(job, "refused.tflite"), &(ImportOptions){0}), parts[i]);
    ck_assert_ptr_null(strstr(job->refusal, "'t6'"));
    ck_assert_ptr_null(strstr(job->refusal, "'t7'"));
}

TEST(a_subgraph_that_runs_itself_is_refused_briefly)
{
    ASSERT_REFUSED(import_model(job, fixture(job, "endless.tflite"), &(ImportOptions){0}),
                   "layers 't1', 't2' (IF): subgraphs nest past the limit of 64");
}

TEST(a_refused_body_leaves_no_value_in_a_variable)
{
    ASSERT_REFUSED(import_model(job, fixture(job, "abandoned.tflite"), &(ImportOptions){0}),
                   "(HASHTABLE_SIZE)");
}

TEST(a_custom_operator_gets_its_option_bytes_and_an_open_batch_can_be_set)
{
    ImportOptions options = {0};
    PUSH(job, options.custom_operators, (CustomOperator){"Vendor", .symbol = "vendor_kernel"});
    PUSH(job, options.shapes, (Setting){"t0", "4x3", false});
    const Port *outputs = import_model(job, fixture(job, "custom.tflite"), &options)->outputs.items;
    const Node *call = outputs[0].node->inputs[0];
    ck_assert_str_eq(call->call.symbol, "vendor_kernel");
    ck_assert_int_eq(call->input_count, 2);
    ck_assert(
        tensor_equal(node_value(call->inputs[1]), tensor_from_data(job, U8, SHAPE(2), (uint8_t[]){7, 8})));
    ck_assert_str_eq(type_text(job, outputs[0].node->type), "i32[5]");
    ck_assert_str_eq(type_text(job, outputs[1].node->type), "f32[4, 3]");
}

static void import_and_verify(Job *scratch, void *contents)
{
    import_contents(scratch, "harmed.tflite", *(const Bytes *)contents, &(ImportOptions){0});
}

TEST(a_download_that_was_cut_off_is_called_that)
{
    Bytes cut = read_file(job, fixture(job, "sample.tflite"));
    for (cut.size -= 4; cut.size > 37; cut.size -= 37)
        ASSERT_REFUSED(with_scratch(job, import_and_verify, &cut), "the file is cut off or damaged");
}

typedef struct Harmed {
    Job *job;
    Bytes contents;
} Harmed;

static void import_harmed(void *argument)
{
    Harmed *harmed = argument;
    with_scratch(harmed->job, import_and_verify, &harmed->contents);
}

TEST(a_changed_byte_is_refused_or_gives_a_sound_graph)
{
    Bytes whole = read_file(job, fixture(job, "sample.tflite"));
    uint8_t *copy = (uint8_t *)copy_string(job, (const char *)whole.data, whole.size);
    int refusals = 0;
    for (size_t at = 0; at < whole.size; at += 13) {
        copy[at] ^= (uint8_t)(1 << at % 7);
        const char *refusal = attempt(job, import_harmed, &(Harmed){job, {copy, whole.size}});
        copy[at] = whole.data[at];
        refusals += refusal != NULL;
        if (refusal)
            ASSERT_CONTAINS(refusal, "harmed.tflite: ");
    }
    ck_assert_int_gt(refusals, 100);
}
