/* The quantizer's stages, in order. */
#include "quantize/quantize.h"

#include "ir/data_set.h"
#include "ir/interpret.h"
#include "ir/intervals.h"
#include "ir/sums.h"
#include "passes/constants.h"
#include "passes/passes.h"
#include "quantize/embeddings.h"
#include "quantize/errors.h"
#include "quantize/insert.h"
#include "support/numbers.h"
#include "support/table.h"
#include "support/text.h"

#include <inttypes.h>
#include <math.h>

enum {
    ROOMY_FACTOR = 4,
    MOST_LAYERS_NAMED = 12,
};

const QuantizeOptions default_quantize_options = {
    .percentile = 99.99,
    .weight_bits = 8,
    .activation_bits = 8,
    .accumulator_bits = 32,
    .equalize = true,
    .correct_biases = true,
};

typedef struct Quantizer {
    Graph *model;
    const QuantizeOptions *options;
    int64_t sample_count, samples_done;
    Site *sites;
    int site_count;
    NodeList *users;
    RoundedWeights *weights; /* by node id */
} Quantizer;

static void show(const Quantizer *quantizer, const char *stage, int64_t done, int64_t total)
{
    if (quantizer->options->show_progress)
        quantizer->options->show_progress(stage, done, total);
}

/* "'a', 'b' and 3 more": the layers of the nodes that `matches`, each once. Empty if there is none. */
static const char *name_layers(const Quantizer *quantizer,
                               bool (*matches)(const Node *, const QuantizeOptions *))
{
    const Graph *model = quantizer->model;
    Text text = {.job = model->job};
    Table seen = {0};
    for (int id = 0; id < model->nodes.count; id++) {
        Node *node = model->nodes.items[id];
        if (!matches(node, quantizer->options) || table_get(&seen, node->layer->name))
            continue;
        if (seen.count < MOST_LAYERS_NAMED)
            text_print(&text, "%s'%s' (%s)", seen.count ? ", " : "", short_name(model->job, node->layer),
                       node->layer->op);
        table_set(model->job, &seen, node->layer->name, node);
    }
    if (seen.count > MOST_LAYERS_NAMED)
        text_print(&text, " and %zu more", seen.count - MOST_LAYERS_NAMED);
    return text_string(&text);
}

static bool is_float_dot(const Node *node, const QuantizeOptions *options)
{
    (void)options;
    return node->op == OP_DOT && is_float(node->type.element);
}

static bool is_unusable_dot(const Node *node, const QuantizeOptions *options)
{
    for (int k = 1; k < node->input_count && is_float_dot(node, options) && !is_kept_float(node, options);
         k++)
        if (node->inputs[k]->is_constant && !tensor_is_finite(node_value(node->inputs[k])))
            return true;
    return false;
}

static void check_layer_names(const Quantizer *quantizer)
{
    const Graph *model = quantizer->model;
    StringList names = quantizer->options->float_layers;
    for (int i = 0; i < names.count; i++) {
        int id = 0;
        while (id < model->nodes.count && (model->nodes.items[id]->is_constant ||
                                           !layer_is_named(model->nodes.items[id]->layer, names.items[i])))
            id++;
        if (id == model->nodes.count)
            refuse(model->job, "there is no layer '%s' to keep in float; those with weights are %s",
                   names.items[i], name_layers(quantizer, is_float_dot));
    }
}

static void check_samples(const Quantizer *quantizer)
{
    const Graph *model = quantizer->model;
    for (int k = 0; k < model->inputs.count; k++) {
        const Tensor *samples = quantizer->options->calibration[k];
        for (int64_t i = 0, count = tensor_count(samples); i < count; i++)
            if (isnan(tensor_real(samples, i)))
                refuse(model->job, "calibration sample %" PRId64 " of the input '%s' holds a NaN",
                       i / (count / quantizer->sample_count), model->inputs.items[k].name);
    }
}

static void check_model(const Quantizer *quantizer)
{
    Job *job = quantizer->model->job;
    if (!*name_layers(quantizer, is_float_dot))
        refuse(job, "there is nothing to quantize: the model has no float convolution or matrix product "
                    "outside a loop or a branch");
    check_layer_names(quantizer);
    const char *unusable = name_layers(quantizer, is_unusable_dot);
    if (*unusable)
        refuse(job, "weights that are infinite or NaN cannot be quantized: %s", unusable);
}

/* Even activations cost the weights some evenness, which narrow weights can spare less. */
static void equalize_channels(const Quantizer *quantizer)
{
    PassOptions passes = default_pass_options;
    passes.calibration = quantizer->options->calibration;
    passes.alpha = quantizer->options->weight_bits > 5 ? 0.5 : 0.3;
    show(quantizer, "equalizing", 0, 2);
    equalize(quantizer->model, &passes);
    show(quantizer, "equalizing", 1, 2);
    equalize_activations_in_place(quantizer->model, &passes);
    show(quantizer, "equalizing", 2, 2);
}

static void observe(const Node *node, const Tensor *value, void *argument)
{
    Quantizer *quantizer = argument;
    if (node->graph != quantizer->model)
        return;
    if (!node->id)
        show(quantizer, "calibrating", ++quantizer->samples_done, quantizer->sample_count);
    const Site *site = &quantizer->sites[node->id];
    if (site->histogram && !(node->is_constant && site->histogram->count))
        histogram_add(site->histogram, value);
    NodeList users = quantizer->users[node->id];
    for (int i = 0; i < users.count; i++) {
        Moments *moments = quantizer->sites[users.items[i]->id].moments;
        if (moments && users.items[i]->inputs[0] == node)
            moments_add(moments, value);
    }
}

static void calibrate(Quantizer *quantizer)
{
    Graph *model = quantizer->model;
    for (int id = 0; id < quantizer->site_count; id++) {
        Site *site = &quantizer->sites[id];
        if (site->is_stored)
            site->histogram = NEW(model->job, Histogram);
        if (site->is_quantized_dot && has_constant_rows(site->node))
            site->moments = moments_new(site->node, quantizer->sample_count);
    }
    quantizer->users = graph_users(model);
    observe_samples(model, quantizer->options->calibration, observe, quantizer);
    for (int i = 0; i < model->states.count;
         i++) { /* a state must also hold what the last sample left in it */
        Histogram *state = quantizer->sites[model->states.items[i].node->id].histogram;
        const Histogram *next = grid_owner(&quantizer->sites[model->states.items[i].next->id])->histogram;
        if (state && next) {
            state->least = fmin(state->least, next->least);
            state->most = fmax(state->most, next->most);
        }
    }
}

static Site *input_owner(const Quantizer *quantizer, const Site *dot)
{
    return grid_owner(&quantizer->sites[dot->node->inputs[0]->id]);
}

static Grid grid_for(const Site *site, const QuantizeOptions *options)
{
    const Histogram *histogram = site->histogram;
    double room = ROOMY_FACTOR * fmax(-histogram->least, histogram->most);
    if (site->fit == FIT_ROOMY)
        return grid_spanning(-room, room, site->bits);
    RangeMethod method = site->fit == FIT_WHOLE ? RANGE_MIN_MAX : options->method;
    Grid grid = choose_grid(histogram, site->bits, method, options->percentile);
    return site->is_symmetric ? symmetric_grid(grid) : grid;
}

static void choose_grids(const Quantizer *quantizer)
{
    for (int id = 0; id < quantizer->site_count; id++) {
        const Site *dot = &quantizer->sites[id];
        if (!dot->moments)
            continue;
        moments_finish(dot->moments);
        Site *input = input_owner(quantizer, dot);
        input->bits =
            (int)min64(input->bits, choose_input_bits(dot->moments, input->histogram, quantizer->options));
    }
    for (int id = 0; id < quantizer->site_count; id++) {
        Site *site = &quantizer->sites[id];
        if (site->is_stored && !site->owner)
            site->grid = grid_for(site, quantizer->options);
    }
}

static void round_all_weights(Quantizer *quantizer)
{
    quantizer->weights = NEW_ARRAY(quantizer->model->job, RoundedWeights, quantizer->site_count);
    int total = 0;
    for (int id = 0; id < quantizer->site_count; id++)
        total += quantizer->sites[id].moments != NULL;
    for (int id = 0, done = 0; id < quantizer->site_count; id++) {
        const Site *dot = &quantizer->sites[id];
        if (!dot->moments)
            continue;
        quantizer->weights[id] =
            round_weights(dot->moments, input_owner(quantizer, dot)->grid, quantizer->options);
        show(quantizer, "rounding weights", ++done, total);
    }
}

static bool is_stray_float(const Node *node, const QuantizeOptions *options)
{
    bool computes = node->op != OP_VIEW && !node_is_map(node, FN_DEQUANTIZE) && !node_is_map(node, FN_CAST);
    return is_float(node->type.element) && !node->is_constant && computes && !is_kept_float(node, options);
}

/* An add of two tensors has only two terms, and keeps its precision in 32 bits. */
static bool accumulates(const Node *node)
{
    return node_is_sum(node) && node->op != OP_MAP;
}

/* A kept layer is left as the model had it, even if that was in integers. */
static bool is_too_wide(const Node *node, const QuantizeOptions *options)
{
    return accumulates(node) && !is_kept_float(node, options) &&
           sum_proven_bits(node) > options->accumulator_bits;
}

static void count_dots(Graph *graph, void *argument)
{
    QuantizeReport *report = argument;
    for (int id = 0; id < graph->nodes.count; id++) {
        const Node *node = graph->nodes.items[id];
        if (node->op == OP_DOT)
            *(is_float(node->type.element) ? &report->float_dots : &report->integer_dots) += 1;
        if (node->op == OP_DOT && node_is_sum(node))
            report->accumulator_bits = (int)max64(report->accumulator_bits, sum_proven_bits(node));
    }
}

/* What was promised is checked on the finished graph, by the analysis that the compiler uses. */
static void check_result(const Quantizer *quantizer, QuantizeReport *report)
{
    Graph *model = quantizer->model;
    const QuantizeOptions *options = quantizer->options;
    const char *floats = options->integer_io ? name_layers(quantizer, is_stray_float) : "";
    if (*floats)
        refuse(model->job,
               "some layers have no integer form: %s; name them with --keep-float, or leave out --integer-io",
               floats);
    infer_intervals(model);
    const char *wide = options->accumulator_bits < 32 ? name_layers(quantizer, is_too_wide) : "";
    if (*wide)
        refuse(model->job,
               "some sums cannot be made to fit %d bits: %s; allow more bits, or name them with --keep-float",
               options->accumulator_bits, wide);
    graph_visit_nested(model, count_dots, report);
}

QuantizeReport quantize_model(Graph *model, const QuantizeOptions *options)
{
    Quantizer quantizer = {model, options, .sample_count = count_samples(model, options->calibration)};
    PassOptions passes = {.keep_dots_apart = true,
                          .sum_bits = options->accumulator_bits < 32 ? options->accumulator_bits : 0};
    check_samples(&quantizer);
    run_default_passes(model, &passes);
    check_model(&quantizer);
    if (options->equalize)
        equalize_channels(&quantizer);
    LayerErrorList embeddings = quantize_embeddings(model, options);

    quantizer.sites = plan_sites(model, options);
    quantizer.site_count = model->nodes.count;
    calibrate(&quantizer);
    choose_grids(&quantizer);
    round_all_weights(&quantizer);
    QuantizeReport report = {.layers = layer_errors(model, quantizer.sites, quantizer.weights, embeddings)};

    insert_quantizers(model, quantizer.sites, quantizer.weights, options->integer_io);
    run_default_passes(model, &passes);
    check_result(&quantizer, &report);
    return report;
}
