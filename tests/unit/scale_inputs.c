/* An input of unlike units, taken as codes with a scale and a zero point per channel. */
#include "unit.h"

#include "host/samples.h"
#include "import/import.h"
#include "ir/interpret.h"
#include "passes/inputs/scale_inputs.h"

#include <math.h>
#include <string.h>

enum { SAMPLES = 50 };

/* The second output reads the input in its own units. */
static const char model_text[] =
    "tenon 1\n"
    "model m(x: f32[2]) -> (y, z) {\n"
    "    y = @dot((x - f32([101325, 0.002])) / f32([4, 0.0004]), f32([[1, 2]]))\n"
    "    z = @max(x, 0)\n"
    "}\n";

static Graph *read_model(Job *job)
{
    Bytes text = {(const uint8_t *)model_text, strlen(model_text)};
    return import_language(job, "m.tenon", text, &(ImportOptions){0});
}

static void check_codes(Job *job, Element element, double error)
{
    Tensor *samples = tensor_new(job, F32, SHAPE(SAMPLES, 2));
    for (int64_t i = 0; i < SAMPLES; i++) {
        tensor_set_real(samples, 2 * i, 101325 + 10 * sin((double)i));
        tensor_set_real(samples, 2 * i + 1, 0.002 + 0.001 * cos(3 * (double)i));
    }
    Graph *reals = read_model(job);
    Graph *codes = read_model(job);
    ScaledInputList scaled = scale_inputs_by_samples(codes, (const Tensor *[]){samples});
    ck_assert_int_eq(scaled.count, 1);
    take_input_as_codes(codes, scaled.items[0], element);
    graph_verify(codes, "take_input_as_codes");
    ck_assert_int_eq(codes->inputs.items[0].node->type.element, element);

    for (int64_t i = 0; i < SAMPLES; i++) {
        const Tensor *x = tensor_from_data(job, F32, SHAPE(2), (const float *)samples->data + 2 * i);
        const Tensor **wanted = interpreter_run(interpreter_new(reals), job, &x);
        const Tensor **actual = interpreter_run(interpreter_new(codes), job,
                                                translate_tensors(job, &x, reals->inputs, codes->inputs));
        ck_assert_double_eq_tol(tensor_real(actual[0], 0), tensor_real(wanted[0], 0), error);
        ck_assert_double_eq_tol(tensor_real(actual[1], 0), tensor_real(wanted[1], 0), 0.1);
        ck_assert_double_eq_tol(tensor_real(actual[1], 1), tensor_real(wanted[1], 1), 1e-5);
    }
}

TEST(bytes_keep_half_a_step_of_each_channel)
{
    check_codes(job, I8, 0.05);
}

TEST(wide_codes_keep_what_a_float_has)
{
    check_codes(job, I16, 0.002);
}
