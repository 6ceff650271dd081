/* The form of equalize-activations that the quantizer calls, which has no name on the command line. */
#include "unit.h"

#include "import/import.h"
#include "passes/passes.h"

#include <string.h>

/* Whether the model's last dot then reads a product with a constant. */
static bool gets_a_multiply(Job *job, const char *operand)
{
    const char *text = format(job,
                              "tenon 1\nmodel m(x: f32[1, 3]) -> (y) {\n"
                              "    h = %s\n    y = @dot(h, f32([[1, 2, 3]])) + h\n}\n",
                              operand);
    Graph *graph =
        import_language(job, "m.tenon", (Bytes){(const uint8_t *)text, strlen(text)}, &(ImportOptions){0});
    PassOptions options = default_pass_options;
    options.calibration = (const Tensor *[]){tensor_from_data(job, F32, SHAPE(1, 1, 3), (float[]){9, 1, 2})};
    equalize_activations_in_place(graph, &options);
    const Node *x = graph->outputs.items[0].node->inputs[0]->inputs[0];
    return node_is_map(x, FN_MUL) && x->inputs[1]->is_constant;
}

TEST(only_a_norm_gets_a_multiply)
{
    ck_assert(gets_a_multiply(job, "layer_norm(x, f32([1, 2, 3]), f32([1, 0, 1]))"));
    ck_assert(gets_a_multiply(job, "rms_norm(x)"));
    ck_assert(gets_a_multiply(job, "x * pow(mean(x * x, axes = [1], keep_axes = true), -0.5)"));
    ck_assert(!gets_a_multiply(job, "gelu(x)"));
    ck_assert(!gets_a_multiply(job, "softmax(x)"));
}
