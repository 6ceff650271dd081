/* A lone pixel uses each weight once, so it waits for memory. A core reads several distant runs at once much
 * faster than one: on Zen 3, 28 GB/s from four, against 17 from one with any prefetching. So the channels are
 * cut into sections, and the tile has a row for each. The weights' layout stays as it is. */
#include "backend/select/selector.h"
#include "support/numbers.h"

enum {
    MOST_SECTIONS = 4,
    /* Floats of half the size or less are a sign of a model that no cache holds. */
    LEAST_NARROW_BYTES = 32 << 10,
    LEAST_BYTES = 1 << 20,
    PREFETCH_DISTANCE = 640, /* a twentieth faster than none on Zen 3; twice as far was no better */
};

bool wants_sections(const Selector *s)
{
    const Tiling *tiling = &s->kernel->tiling;
    const Buffer *weights = s->step->inputs.items[1].buffer;
    const Axis *axes = s->nest->axes;
    bool is_narrow = s->step->kind == STEP_BLOCK_DOT || is_half(weights->element);
    return weights->storage == IN_CONSTANT &&
           weights->size >= (is_narrow ? LEAST_NARROW_BYTES : LEAST_BYTES) && s->machine->cache_bytes &&
           s->favor != FAVOR_FLASH && s->step == s->whole && !s->step->total && !s->step->picks &&
           !tiling->scales && tiling->instruction.input_form == INPUT_IN_PLACE &&
           (tiling->instruction.m == 1 || s->step->kind == STEP_BLOCK_DOT) && !tiling->first_pixel_axis &&
           tiling->channel_axis == 2 && axes[0].size == 1 && nest_length(s->nest, 1)->low <= 1 &&
           !axes[2].length && fits_slice(s, 2 * step_work(s->step)); /* uncut, with any unpacking */
}

int most_section_vectors(const Instruction *instruction)
{
    return (instruction->registers - instruction->temporaries - 4) / MOST_SECTIONS;
}

/* Along the depth, more channels would each be a run of their own, and one that soon ends. */
static int lone_vectors(const Tiling *tiling)
{
    return tiling->instruction.is_along_depth ? 1 : tiling->vectors;
}

/* It is best if no tile is left over, and threads get equal shares. */
static int count_sections(const Kernel *kernel, int64_t tiles)
{
    const Tiling *tiling = &kernel->tiling;
    int fitting = MOST_SECTIONS * most_section_vectors(&tiling->instruction) / lone_vectors(tiling);
    int most = (int)min64(min64(fitting, MOST_SECTIONS), tiles);
    for (int parts = kernel->parts; parts; parts = parts > 1 ? 1 : 0)
        for (int sections = most; sections >= MOST_SECTIONS - 1; sections--)
            if (tiles % ((int64_t)sections * parts) == 0)
                return sections;
    return most;
}

/* Its nest is a copy, in which the accesses keep their numbers. */
static void add_lone_kernel(const Selector *s, int64_t first, int sections, int64_t length)
{
    Kernel *lone = NEW(s->job, Kernel);
    *lone = *s->kernel;
    Nest *nest = copy_nest(s->nest);
    Tiling *tiling = &lone->tiling;
    int axis = tiling->channel_axis;
    nest->axes[axis - 2].size = nest->axes[axis - 2].step = sections;
    nest->axes[axis - 1] = (Axis){.size = 1, .step = 1, .name = "column"};
    tiling->vectors = lone_vectors(tiling);
    nest->axes[axis].size = length;
    nest->axes[axis].step = (int64_t)tiling->vectors * tiling->instruction.n;
    if (tiling->instruction.is_along_depth && !lone->carry_period && nest->axes[nest->run_axis].unroll)
        nest->axes[nest->run_axis].unroll = divide_up(
            CACHE_LINE, (int64_t)tiling->instruction.k * element_size(access_element(tiling->weights)));
    nest->split_axis = lone->parts > 1 ? axis : NO_AXIS;
    for (int i = 0; i < nest->accesses.count; i++) {
        Access *access = nest->accesses.items[i];
        access->offset += first * access->strides[axis];
        access->strides[axis - 2] = length * access->strides[axis];
    }
    tiling->rows = sections;
    tiling->columns = tiling->splits = 1;
    tiling->channels_outside = tiling->pins_operands = false;
    tiling->has_sections = true;
    tiling->unpacked = NULL;
    tiling->prefetch_step = NULL;
    tiling->prefetch_distance = PREFETCH_DISTANCE;
    tiling->lone_kernels = (KernelList){0};
    lone->nests = (NestList){0};
    PUSH(s->job, lone->nests, nest);
    PUSH(s->job, s->kernel->tiling.lone_kernels, lone);
}

void add_sections(const Selector *s)
{
    Kernel *kernel = s->kernel;
    Axis channels = s->nest->axes[kernel->tiling.channel_axis];
    channels.step = (int64_t)lone_vectors(&kernel->tiling) * kernel->tiling.instruction.n;
    int64_t tiles = channels.size / channels.step;
    int sections = count_sections(kernel, tiles);
    if (sections < 2)
        return;
    int64_t length = tiles / sections * channels.step;
    add_lone_kernel(s, 0, sections, length);
    if (sections * length < channels.size)
        add_lone_kernel(s, sections * length, 1, channels.size - sections * length);
    kernel->description = format(s->job, "%s, a lone pixel in %d sections", kernel->description, sections);
}
