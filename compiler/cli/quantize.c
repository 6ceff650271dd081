#include "quantize/quantize.h"
#include "cli/model.h"
#include "import/language/save.h"
#include "report/accuracy.h"
#include "report/columns.h"
#include "report/words.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { CHECKED_SAMPLES = 16 }; /* on which the result is compared with the float model */

/* A terminal sees the count go up in place; a log gets a line as each stage ends. */
static void show_progress(const char *stage, int64_t done, int64_t total)
{
    bool is_terminal = isatty(STDERR_FILENO);
    if (is_terminal || done == total)
        fprintf(stderr, "%s%s: %" PRId64 " of %" PRId64 "%s", is_terminal ? "\r" : "", stage, done, total,
                done == total ? "\n" : "");
}

static RangeMethod range_method(const Options *options)
{
    bool has_percentile = options->percentile != 0;
    const char *name = options->method ? options->method : has_percentile ? "percentile" : "mse";
    RangeMethod method = !strcmp(name, "min-max") ? RANGE_MIN_MAX
                         : !strcmp(name, "mse")   ? RANGE_LEAST_ERROR
                                                  : RANGE_PERCENTILE;
    if (has_percentile && method != RANGE_PERCENTILE)
        misuse("--percentile does not go with --method %s", name);
    return method;
}

static QuantizeOptions quantize_options(const Options *options)
{
    QuantizeOptions chosen = default_quantize_options;
    chosen.method = range_method(options);
    if (options->percentile)
        chosen.percentile = options->percentile;
    if (options->weight_bits)
        chosen.weight_bits = (int)options->weight_bits;
    if (options->activation_bits)
        chosen.activation_bits = !strcmp(options->activation_bits, "16") ? 16 : 8;
    if (options->accumulator_bits)
        chosen.accumulator_bits = (int)options->accumulator_bits;
    chosen.per_tensor = options->per_tensor;
    chosen.equalize = !options->no_equalize;
    chosen.correct_biases = !options->no_bias_correction;
    chosen.integer_io = options->integer_io;
    chosen.float_layers = options->keep_float;
    chosen.show_progress = show_progress;
    return chosen;
}

static const char *percent(Job *job, double fraction)
{
    return fraction ? format(job, "%.2f %%", 100 * fraction) : "";
}

static void print_report(Job *job, const char *path, int64_t size, const QuantizeReport *report,
                         const Accuracy *check)
{
    Text text = {.job = job};
    text_line(&text, "%s: %s bytes with its weights", one_line(job, path), count_text(job, size));
    text_line(&text, "dots: %d in integers, %d in float; their sums are proven to fit %d bits",
              report->integer_dots, report->float_dots, report->accumulator_bits);
    text_line(&text, "on %" PRId64 " of the calibration samples:\n%s", check->sample_count,
              accuracy_text(job, check));
    Columns columns = {.job = job, .alignment = "rrrll"};
    ADD_ROW(&columns, "error", "weights", "result", "op", "layer");
    for (int i = 0; i < report->layers.count; i++) {
        LayerError error = report->layers.items[i];
        ADD_ROW(&columns, format(job, "%.2f %%", 100 * error.total), percent(job, error.weights),
                percent(job, error.activations), one_line(job, error.layer->op),
                one_line(job, error.layer->name));
    }
    print_columns(&text, &columns);
    fputs(text_string(&text), stdout);
}

static Accuracy compare_models(Graph *source, Graph *quantized, Samples all)
{
    Job *job = source->job;
    Samples few = {NEW_ARRAY(job, const Tensor *, source->inputs.count), min64(all.count, CHECKED_SAMPLES),
                   STREAM};
    for (int i = 0; i < source->inputs.count; i++)
        few.tensors[i] =
            tensor_reshaped(job, all.tensors[i], samples_shape(job, few, &source->inputs.items[i]));
    Samples outputs = run_samples((Runner){quantized, NULL},
                                  translate_samples(job, few, source->inputs, quantized->inputs));
    Accuracy accuracy = {.sample_count = few.count,
                         .ports = source->outputs,
                         .deviations = NEW_ARRAY(job, Deviation, source->outputs.count)};
    add_deviations(&accuracy, translate_samples(job, outputs, quantized->outputs, source->outputs).tensors,
                   run_samples((Runner){source, NULL}, few).tensors);
    return accuracy;
}

/* The table is of what each layer adds, and a later layer may magnify that. */
static void warn_of_large_error(const Accuracy *check)
{
    double error = worst_relative_error(check);
    if (error <= 0.25)
        return;
    fflush(stdout);
    fprintf(stderr,
            "tenon: warning: an output is off by %.0f %% on the calibration samples; try more bits or "
            "--keep-float\n",
            100 * error);
}

static int quantize(Job *job, const Options *options)
{
    if (!options->calibration.count)
        misuse("give --calibration X.npy: typical samples, a file per input");
    if (!options->output || !path_has_extension(options->output, ".tenon"))
        misuse("give -o with a name that ends in .tenon");
    QuantizeOptions chosen = quantize_options(options);
    Graph *source = load_model(job, options->operands.items[0], options);
    check_model_path(job, options->output);
    Graph *graph = load_model(job, options->operands.items[0], options);
    Samples samples = load_data_set(source, options->calibration);
    chosen.calibration = samples.tensors;
    QuantizeReport report = quantize_model(graph, &chosen);
    Accuracy check = compare_models(source, graph, samples);
    print_report(job, options->output, save_model(graph, options->output), &report, &check);
    warn_of_large_error(&check);
    return STATUS_SUCCESS;
}

const Command quantize_command = {
    .name = "quantize",
    .usage = "MODEL --calibration X.npy... -o OUT.tenon",
    .summary = "Turn a float model into an integer one",
    .details = "A hundred typical samples, prepared as for the model, are usually enough. It\n"
               "ends with the error that each layer adds, worst first. Check the result with\n"
               "'tenon eval'.\n",
    .example = "tenon quantize model.onnx --calibration samples.npy -o small.tenon",
    .options =
        "output force calibration method percentile weight-bits activation-bits accumulator-bits per-tensor "
        "no-equalize no-bias-correction keep-float integer-io entry shape set state kernel array include",
    .run = quantize,
};
