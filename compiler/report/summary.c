#include "report/summary.h"

#include "report/pulses.h"
#include "report/words.h"
#include "support/numbers.h"

#include <inttypes.h>

SizeFactsList size_facts(Job *job, const SizeMembers *interface)
{
    SizeFactsList sizes = {0};
    for (int i = 0; i < interface->members.count; i++) {
        SizeMember member = interface->members.items[i];
        PUSH(job, sizes,
             (SizeFacts){member.name,
                         member.is_written ? "written" : "given",
                         {max64(member.length->low, 0), member.length->high}});
    }
    for (int i = 0; i < interface->sizes.kept.count; i++) {
        const Size *size = interface->sizes.kept.items[i].size;
        PUSH(job, sizes, (SizeFacts){size->name, "kept", {size->low, size->high}});
    }
    return sizes;
}

static const char *size_text(Job *job, SizeFacts size)
{
    return format(job, "%" PRId64 "..%" PRId64 ", %s", size.range.low, size.range.high, size.kind);
}

static void print_slices(Text *text, const Emitted *code, const EmittedEntry *entry)
{
    Job *job = text->job;
    Slices slices = entry->slices;
    if (!slices.count)
        return;
    text_print(text, "slices      %s%s, the largest of %s multiply-adds", count_text(job, slices.count),
               code->entries.count > 1 ? format(job, " in %s_run", entry->prefix) : "",
               count_text(job, slices.largest));
    text_line(text, "%s",
              slices.uncut ? format(job, ", since layer '%s' (%s) can be cut no further",
                                    one_line(job, slices.uncut->name), one_line(job, slices.uncut->op))
                           : "");
}

const char *compile_summary(Job *job, const EmitOptions *options, const Emitted *code)
{
    const char *flags = target_flags(options->target);
    Text text = {.job = job};
    text_line(&text, "target      %s", target_name(options->target));
    text_line(&text, "RAM         %s bytes of context", count_text(job, code->context_bytes));
    text_line(&text, "flash       %s bytes of weights%s, and the code", count_text(job, code->weight_bytes),
              options->stowage == STOW_APART ? format(job, " in %s.weights", options->name) : "");
    if (options->self_test.count)
        text_line(&text, "self-test   %d case%s, in %s more bytes of flash", options->self_test.count,
                  options->self_test.count == 1 ? "" : "s", count_text(job, code->golden_bytes));
    bool has_sizes = false;
    for (int i = 0; i < code->entries.count; i++) {
        SizeFactsList sizes = size_facts(job, code->entries.items[i].interface);
        for (int k = 0; k < sizes.count; k++)
            text_line(&text, "size        %s: %s%s", one_line(job, sizes.items[k].name),
                      size_text(job, sizes.items[k]),
                      code->entries.count > 1 ? format(job, ", in %s_run", code->entries.items[i].prefix)
                                              : "");
        has_sizes = has_sizes || sizes.count;
        const Graph *graph = code->entries.items[i].graph;
        if (graph->period > 1)
            text_line(&text,
                      "period      one run in %s is whole, and the others repeat outputs; see %s_PERIOD",
                      count_text(job, graph->period), upper_case(job, code->entries.items[i].prefix));
        for (int k = 0; graph->pulse && k < graph->pulse->inputs.count; k++)
            text_line(&text, "pulse       %s", pulsed_input_text(job, graph, graph->pulse->inputs.items[k]));
        if (graph->pulse)
            text_line(&text, "pulse       %s", pulse_totals_text(job, graph->pulse));
    }
    text_line(&text, "operations  %s%s multiply-adds in %d layer%s", has_sizes ? "at most " : "",
              count_text(job, code->macs), code->layers.count, code->layers.count == 1 ? "" : "s");
    for (int i = 0; i < code->entries.count && code->entries.count > 1; i++)
        text_line(&text, "entry       %s_run: %s multiply-adds", code->entries.items[i].prefix,
                  count_text(job, code->entries.items[i].macs));
    for (int i = 0; i < code->entries.count; i++)
        print_slices(&text, code, &code->entries.items[i]);
    text_line(&text, "C flags     -O2%s%s%s", *flags ? " " : "", flags,
              options->threads > 1 ? " -fopenmp" : "");
    return text_string(&text);
}
