#include "report/timing.h"

#include "report/columns.h"
#include "report/inspection.h"
#include "report/json.h"
#include "report/words.h"

static const char *rate_text(Job *job, int64_t macs, double seconds)
{
    return macs && seconds > 0 ? format(job, "%.1f", (double)macs / seconds * 1e-9) : "";
}

static void print_layers(Text *text, const Emitted *code, Timing timing)
{
    Job *job = text->job;
    double sum = 0;
    for (int i = 0; i < code->layers.count; i++)
        sum += timing.layers[i];
    Columns table = {.job = job, .alignment = "rlllrrrl", .has_heading = true};
    ADD_ROW(&table, "#", "layer", "op", "result", "time", "share", "GMAC/s", "kernel");
    for (int i = 0; i < code->layers.count; i++) {
        const EmittedLayer *layer = &code->layers.items[i];
        double seconds = timing.layers[i];
        ADD_ROW(&table, format(job, "%d", i), shortened(job, layer->layer->name), layer->layer->op,
                result_text(job, layer), duration_text(job, seconds),
                format(job, "%.1f%%", sum > 0 ? 100 * seconds / sum : 0),
                rate_text(job, layer->macs, seconds), layer->kernel);
    }
    print_columns(text, &table);
    text_print(text, "\n");
}

const char *timing_text(Job *job, const char *target, const Emitted *code, Timing timing)
{
    Text text = {.job = job};
    if (timing.layers)
        print_layers(&text, code, timing);
    const char *rate = rate_text(job, code->macs, timing.whole);
    text_print(&text, "%s per run on %s%s", duration_text(job, timing.whole), target,
               *rate ? format(job, ", %s GMAC/s", rate) : "");
    text_line(&text, " (the fastest of %s batches of %s)", count_text(job, timing.batches),
              count_text(job, timing.runs_per_batch));
    return text_string(&text);
}

const char *timing_json(Job *job, const char *target, const Emitted *code, Timing timing)
{
    json_t *layers = timing.layers ? json_array() : NULL;
    for (int i = 0; layers && i < code->layers.count; i++) {
        const EmittedLayer *layer = &code->layers.items[i];
        json_array_append_new(
            layers, json_pack("{s:o, s:o, s:s, s:I, s:f}", "name", json_name(job, layer->layer->name), "op",
                              json_name(job, layer->layer->op), "kernel", layer->kernel, "macs",
                              (json_int_t)layer->macs, "seconds", timing.layers[i]));
    }
    return json_text(job,
                     json_pack("{s:s, s:f, s:I, s:I, s:I, s:o*}", "target", target, "seconds", timing.whole,
                               "macs", (json_int_t)code->macs, "batches", (json_int_t)timing.batches,
                               "runs_per_batch", (json_int_t)timing.runs_per_batch, "layers", layers));
}
