#include "backend/plan/trees.h"
#include "backend/select/selector.h"
#include "support/numbers.h"

/* A sum of up to this many blocks of terms loses too little to be worth carrying. */
enum { MOST_PLAIN_BLOCKS = 8 };

static void (*const selectors[STEP_KIND_COUNT])(Selector *) = {
    [STEP_MAP] = select_map,
    [STEP_BORDER] = select_border,
    [STEP_DOT] = select_dot,
    [STEP_DEPTHWISE] = select_depthwise,
    [STEP_WINDOW] = select_window,
    [STEP_REDUCE] = select_reduce,
    [STEP_GATHER] = select_gather,
    [STEP_SCATTER] = select_scatter,
    [STEP_SORT] = select_sort,
    [STEP_TREES] = select_trees,
    [STEP_BLOCK_DOT] = select_block_dot,
    [STEP_BLOCK_ROWS] = select_block_rows,
};

static int64_t vector_operations(const Machine *machine, const Step *step)
{
    const Node *anchor = step->anchor;
    Shape written = step->kind == STEP_SCATTER ? step->inputs.items[2].shape : step->output.shape;
    int64_t work = shape_count(written) * (2 + step->epilogue.nodes.count);
    if (step->weights)
        work += node_macs(anchor) /
                (next_instruction(machine, NULL, anchor, &step->weights->facts)->k >= 4 ? 4 : 1);
    if (step->kind == STEP_BLOCK_DOT)
        work += node_macs(anchor) / 4;
    if (step->kind == STEP_WINDOW)
        work += shape_count(step->output.shape) * geometry_tap_count(&anchor->window.geometry);
    if (step->kind == STEP_REDUCE)
        work += shape_count(anchor->inputs[0]->type.shape);
    if (step->trees) /* which are scalar */
        return 2 * written.dims[0] * step->trees->groups * step->trees->trees *
               min64(step->trees->depth + 1, 32);
    return work / machine->lanes;
}

void start_kernel(Selector *s, KernelKind kind)
{
    *s->kernel = (Kernel){.kind = kind, .step = s->step, .cost = s->kernel->cost, .parts = 1};
}

Nest *add_nest(Selector *s, Shape shape)
{
    s->nest = new_nest(s->job, shape);
    PUSH(s->job, s->kernel->nests, s->nest);
    return s->nest;
}

void offer_splits(const Selector *s, int end)
{
    for (int axis = 0; axis < end; axis++)
        nest_offer_split(s->nest, axis, s->threads);
    nest_split_unevenly(s->nest, end, s->threads);
    s->kernel->parts = s->nest->split_axis == NO_AXIS ? 1 : s->threads;
}

Access *add_scratch(Selector *s, const char *name, Element element, int64_t count)
{
    Buffer *buffer = NEW(s->job, Buffer);
    *buffer = (Buffer){.storage = IN_ARENA,
                       .name = "scratch",
                       .element = element,
                       .size = s->kernel->parts * count * element_size(element),
                       .first_step = -1,
                       .last_step = -1};
    PUSH(s->job, s->kernel->scratch, buffer);
    Access *access = nest_access(s->nest, name, dense_place(buffer, SHAPE(count)), true);
    clear_strides(access);
    access->part_stride = s->kernel->parts > 1 ? count : 0;
    return access;
}

bool is_long_sum(Element element, int64_t terms, int block)
{
    return is_float(element) && element != F64 && terms > (int64_t)MOST_PLAIN_BLOCKS * block;
}

Kernel *select_kernel(const Entry *entry, const Step *step, const Step *whole, Sharing sharing)
{
    Job *job = entry->graph->job;
    int64_t work = vector_operations(entry->machine, step);
    int64_t slice = entry->options->slice_work;
    int64_t at_once = slice ? min64(work, slice / entry->machine->lanes) : work;
    if (step->codebook && sharing == OWN_LAYOUT) /* a portion has weights alone, and no biases between them */
        sharing = COMMON_LAYOUT;
    Selector s = {.job = job,
                  .entry = entry,
                  .machine = entry->machine,
                  .favor = entry->options->favor,
                  .step = step,
                  .whole = whole,
                  .sharing = sharing,
                  .threads = entry->options->threads > 1 && at_once >= LEAST_PARALLEL_WORK
                                 ? entry->options->threads
                                 : 1,
                  .kernel = NEW(job, Kernel)};
    s.kernel->cost = (double)work;
    selectors[step->kind](&s);
    cut_into_pieces(&s);
    return s.kernel;
}
