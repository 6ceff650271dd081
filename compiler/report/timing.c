#include "report/timing.h"

#include "report/columns.h"
#include "report/inspection.h"
#include "report/json.h"
#include "report/words.h"

#include <inttypes.h>
#include <math.h>

/* The share of its largest that a length has in the timed run. One that depends on the data counts in full.
 */
static double share_of_room(Job *job, const Length *length, SizeValues sizes)
{
    if (!length || length_depends_on_data(job, length))
        return 1;
    return (double)length_value(length, sizes) / (double)length_room(length);
}

static int64_t timed_macs(Job *job, const EmittedLayer *layer, Timing timing)
{
    const Node *dot = layer->anchor;
    if (!layer->macs || !timing.sizes.count)
        return layer->macs;
    double share = 1;
    for (int axis = 0; axis < dot->type.shape.rank; axis++)
        share *= share_of_room(job, shape_open(&dot->type.shape, axis), timing.sizes);
    const Shape *weights = &dot->inputs[1]->type.shape;
    for (int axis = dot->dot.batch_rank + 1; axis < weights->rank; axis++)
        share *= share_of_room(job, shape_open(weights, axis), timing.sizes);
    for (const Graph *body = dot->graph; body && body->parent; body = body->parent) {
        NodeList outer = body->parent->nodes;
        for (int id = 0; id < outer.count; id++)
            if (outer.items[id]->op == OP_LOOP && outer.items[id]->bodies[0] == body)
                share *= share_of_room(job, outer.items[id]->loop.length, timing.sizes);
    }
    return llround((double)layer->macs * share);
}

static int64_t all_timed_macs(Job *job, const Emitted *code, Timing timing)
{
    int64_t macs = 0;
    for (int i = 0; i < code->layers.count; i++)
        macs += timed_macs(job, &code->layers.items[i], timing);
    return macs;
}

/* " at tokens = 7, past = 0", or "". */
static const char *sizes_text(Job *job, Timing timing)
{
    Text text = {.job = job};
    for (int i = 0; i < timing.sizes.count; i++)
        text_print(&text, "%s %s = %" PRId64, i ? "," : " at",
                   one_line(job, timing.sizes.items[i].size->name), timing.sizes.items[i].value);
    return text_string(&text);
}

/* NULL if there are none. */
static json_t *sizes_json(Job *job, Timing timing)
{
    json_t *sizes = timing.sizes.count ? json_object() : NULL;
    for (int i = 0; i < timing.sizes.count; i++)
        json_object_set_new(sizes, printable(job, timing.sizes.items[i].size->name),
                            json_integer(timing.sizes.items[i].value));
    return sizes;
}

/* Billions of multiply-adds in a second, or instructions for each. */
static const char *rate_text(Job *job, Timing timing, int64_t macs, double cost)
{
    if (!macs || cost <= 0)
        return "";
    return timing.is_counted ? format(job, "%.2f", cost / (double)macs)
                             : format(job, "%.1f", (double)macs / cost * 1e-9);
}

static void print_layers(Text *text, const Emitted *code, Timing timing)
{
    Job *job = text->job;
    double sum = 0;
    for (int i = 0; i < code->layers.count; i++)
        sum += timing.layers[i];
    Columns table = {.job = job, .alignment = "rlllrrrl", .has_heading = true};
    ADD_ROW(&table, "#", "layer", "op", "result", timing.is_counted ? "instructions" : "time", "share",
            timing.is_counted ? "per MAC" : "GMAC/s", "kernel");
    for (int i = 0; i < code->layers.count; i++) {
        const EmittedLayer *layer = &code->layers.items[i];
        double cost = timing.layers[i];
        ADD_ROW(&table, format(job, "%d", i), shortened(job, layer->layer->name), layer->layer->op,
                result_text(job, layer),
                timing.is_counted ? count_text(job, (int64_t)cost) : duration_text(job, cost),
                format(job, "%.1f%%", sum > 0 ? 100 * cost / sum : 0),
                rate_text(job, timing, timed_macs(job, layer, timing), cost), layer->kernel);
    }
    print_columns(text, &table);
    text_print(text, "\n");
}

static void print_slices(Text *text, Timing timing)
{
    Job *job = text->job;
    if (timing.slices)
        text_line(text, "%s slice%s, the longest of %s", count_text(job, timing.slices),
                  timing.slices == 1 ? "" : "s",
                  timing.is_counted
                      ? format(job, "%s instructions", count_text(job, (int64_t)timing.longest_slice))
                      : duration_text(job, timing.longest_slice));
}

static void print_counts(Text *text, const char *target, const Emitted *code, Timing timing)
{
    Job *job = text->job;
    const char *rate = rate_text(job, timing, all_timed_macs(job, code, timing), timing.whole);
    text_line(text, "%s instructions per run on %s%s%s", count_text(job, (int64_t)timing.whole), target,
              sizes_text(job, timing), *rate ? format(job, ", %s per multiply-add", rate) : "");
    print_slices(text, timing);
    if (!timing.has_footprint)
        return;
    text_line(text, "RAM    %s bytes, of which %s are the context", count_text(job, timing.ram_bytes),
              count_text(job, code->context_bytes));
    text_line(text, "flash  %s bytes, of which %s are weights", count_text(job, timing.flash_bytes),
              count_text(job, code->weight_bytes));
    text_line(text, "stack  %s bytes", count_text(job, timing.stack_bytes));
}

const char *timing_text(Job *job, const char *target, const Emitted *code, Timing timing)
{
    Text text = {.job = job};
    if (timing.layers)
        print_layers(&text, code, timing);
    if (timing.is_counted) {
        print_counts(&text, target, code, timing);
        return text_string(&text);
    }
    const char *rate = rate_text(job, timing, all_timed_macs(job, code, timing), timing.whole);
    text_print(&text, "%s per run on %s%s%s", duration_text(job, timing.whole), target,
               sizes_text(job, timing), *rate ? format(job, ", %s GMAC/s", rate) : "");
    text_line(&text, " (the fastest of %s batches of %s)", count_text(job, timing.batches),
              count_text(job, timing.runs_per_batch));
    print_slices(&text, timing);
    return text_string(&text);
}

static json_t *cost_json(Timing timing, double cost)
{
    return timing.is_counted ? json_integer((json_int_t)cost) : json_real(cost);
}

const char *timing_json(Job *job, const char *target, const Emitted *code, Timing timing)
{
    const char *unit = timing.is_counted ? "instructions" : "seconds";
    json_t *layers = timing.layers ? json_array() : NULL;
    for (int i = 0; layers && i < code->layers.count; i++) {
        const EmittedLayer *layer = &code->layers.items[i];
        json_array_append_new(layers, json_pack("{s:o, s:o, s:s, s:I, s:o}", "name",
                                                json_name(job, layer->layer->name), "op",
                                                json_name(job, layer->layer->op), "kernel", layer->kernel,
                                                "macs", (json_int_t)timed_macs(job, layer, timing), unit,
                                                cost_json(timing, timing.layers[i])));
    }
    json_t *all = json_pack("{s:s, s:o, s:I}", "target", target, unit, cost_json(timing, timing.whole),
                            "macs", (json_int_t)all_timed_macs(job, code, timing));
    if (timing.has_footprint)
        json_object_update_new(all, json_pack("{s:I, s:I, s:I}", "ram_bytes", (json_int_t)timing.ram_bytes,
                                              "flash_bytes", (json_int_t)timing.flash_bytes, "stack_bytes",
                                              (json_int_t)timing.stack_bytes));
    if (!timing.is_counted)
        json_object_update_new(all, json_pack("{s:I, s:I}", "batches", (json_int_t)timing.batches,
                                              "runs_per_batch", (json_int_t)timing.runs_per_batch));
    if (timing.slices)
        json_object_update_new(all, json_pack("{s:I, s:o}", "slices", (json_int_t)timing.slices,
                                              format(job, "longest_slice_%s", unit),
                                              cost_json(timing, timing.longest_slice)));
    json_object_update_new(all,
                           json_pack("{s:o*, s:o*}", "layers", layers, "sizes", sizes_json(job, timing)));
    return json_text(job, all);
}
