/* What dots, depthwise dots and pools share. */
#include "backend/select/selector.h"
#include "ir/intervals.h"
#include "support/numbers.h"

void select_by_instruction(Selector *s, bool (*try_instruction)(Selector *, const Instruction *, void *),
                           void *argument)
{
    const Instruction *instruction = NULL;
    do
        instruction = next_instruction(s->machine, instruction, s->step->anchor, &s->step->weights->facts);
    while (!try_instruction(s, instruction, argument));
}

/* To the rest of the formula, the rescale's result is then the anchor's value. */
static Formula formula_after(Job *job, Formula formula, const Node *rescale)
{
    Formula rest = {.result = formula.result};
    for (int i = 0; i < formula.nodes.count; i++)
        if (formula.nodes.items[i] != rescale)
            PUSH(job, rest.nodes, formula.nodes.items[i]);
    for (int i = 0; i < formula.leaves.count; i++) {
        bool is_used = false;
        for (int at = 0; at < rest.nodes.count; at++)
            for (int k = 0; k < rest.nodes.items[at]->input_count; k++)
                is_used = is_used || rest.nodes.items[at]->inputs[k] == formula.leaves.items[i].node;
        if (is_used)
            PUSH(job, rest.leaves, formula.leaves.items[i]);
    }
    return rest;
}

static bool sums_fit(const Node *dot, int first, int step, int bits)
{
    for (int64_t channel = first; channel < shape_channels(dot->type.shape); channel += step)
        if (interval_signed_bits(node_channel_interval(dot, channel)) > bits)
            return false;
    return true;
}

/* Vectors of half the length take twice the instructions, so they must save a whole one in three. */
static bool fills_vectors(const Selector *s, const Instruction *instruction)
{
    const Node *dot = s->step->anchor;
    int64_t outputs = shape_channels(dot->type.shape) / dot->dot.groups;
    return 3 * round_up(outputs, instruction->n / 2) > 2 * round_up(outputs, instruction->n) &&
           s->sharing == OWN_LAYOUT;
}

static bool has_plain_operands(const Selector *s)
{
    const Place *operands = s->step->inputs.items;
    return !is_half(operands[0].buffer->element) && !is_half(operands[1].buffer->element) &&
           !s->step->weights->scales && choose_storage(s).per_element == 1;
}

/* Sums that are put aside have a type of no fixed size, which cannot wait in the context. */
static bool tile_fits_slice(const Selector *s, const Instruction *instruction)
{
    double outputs = (double)max64(shape_count(s->step->output.shape), 1);
    double share = (double)(instruction->registers * instruction->n * s->threads) / outputs;
    return fits_slice(s, step_work(s->step) * (share < 1 ? share : 1));
}

static bool meets_needs(const Selector *s, const Instruction *instruction,
                        const Requantization *requantization)
{
    const Node *dot = s->step->anchor;
    if (instruction->needs & NEEDS_REQUANTIZER && (!requantization || !sums_fit(dot, 0, 1, 31)))
        return false;
    if (instruction->needs & NEEDS_PLAIN_OPERANDS && !has_plain_operands(s))
        return false;
    if (instruction->put_aside && !tile_fits_slice(s, instruction))
        return false;
    if (instruction->needs & NEEDS_FULL_VECTORS && !fills_vectors(s, instruction))
        return false;
    if (instruction->raises_to) {
        int raise = (int)choose_storage(s).raise;
        return raise && sums_fit(dot, 0, 1, 32 - raise);
    }
    if (!(instruction->needs & NEEDS_PACKED_PAIRS))
        return true;
    /* Packed pairs are cheaper, but not worth losing the requantizer for. */
    Instruction unpacked = *instruction;
    unpacked.needs = 0;
    return s->sharing == OWN_LAYOUT && s->step->weights->facts.pairs_can_pack &&
           choose_storage(s).per_element == 1 &&
           sums_fit(dot, dot->dot.groups == 1, dot->dot.groups == 1 ? 2 : 1, 24) &&
           (requantization || !find_requantization(s, &unpacked));
}

Tiling *new_tiling(Selector *s, KernelKind kind, const Instruction *instruction)
{
    start_kernel(s, kind);
    Tiling *tiling = &s->kernel->tiling;
    *tiling = (Tiling){
        .instruction = *instruction, .rows = 1, .columns = 1, .vectors = 1, .passes = 1, .splits = 1};
    Instruction *own = &tiling->instruction;
    int lanes = s->machine->lanes;
    bool packs = s->step->weights && s->step->weights->facts.is_constant;
    tiling->least_block = own->n == ALL_LANES && packs ? s->machine->layout_lanes : 0;
    own->n = own->n == ALL_LANES ? lanes : own->n;
    own->k *= own->is_along_depth ? lanes : 1;
    own->result_channels = own->result_channels ? own->result_channels : lanes;
    own->registers = own->registers ? own->registers : s->machine->registers;
    return tiling;
}

bool start_tiling(Selector *s, KernelKind kind, const Instruction *instruction)
{
    Tiling *tiling = new_tiling(s, kind, instruction);
    Instruction *own = &tiling->instruction;
    const Node *anchor = s->step->anchor;
    bool is_narrow = is_float(anchor->type.element) && anchor->type.element != F64;
    own->sum = is_narrow && anchor->op == OP_DOT ? F32 : anchor->type.element;
    tiling->requantization = own->streams ? find_requantization(s, own) : NULL;
    if (!meets_needs(s, own, tiling->requantization))
        return false;

    add_nest(s, s->step->total ? anchor->type.shape : s->step->output.shape);
    tiling->source = tiling->input =
        access_window_input(s, anchor->op == OP_DOT ? &anchor->dot.geometry : &anchor->window.geometry);
    if (anchor->op == OP_DOT) {
        tiling->weights = nest_access(s->nest, "weights", s->step->inputs.items[1], false);
        clear_strides(tiling->weights);
        tiling->bias = own->streams ? NULL : access_bias(s);
    }
    const Requantization *requantization = tiling->requantization;
    bind_formula(s, &s->kernel->epilogue,
                 requantization ? formula_after(s->job, s->step->epilogue, requantization->rescale->node)
                                : s->step->epilogue);
    if (s->step->total)
        bind_formula(s, &s->kernel->prologue, s->step->prologue);
    return true;
}

/* It follows the window's first tap. */
Access *access_window_input(const Selector *s, const Geometry *geometry)
{
    Access *access = nest_access(s->nest, "input", s->step->inputs.items[0], false);
    int first = s->nest->rank - 1 - geometry->rank;
    for (int i = 0; i < geometry->rank; i++)
        access->strides[first + i] *= geometry->axes[i].stride;
    return access;
}

Access *access_bias(const Selector *s)
{
    Place bias = s->step->inputs.items[2];
    return bias.buffer ? nest_access(s->nest, "bias", broadcast_place(bias, s->step->output.shape), false)
                       : NULL;
}

void set_tile_steps(const Selector *s)
{
    Tiling *tiling = &s->kernel->tiling;
    Axis *axes = &s->nest->axes[tiling->channel_axis - 2];
    int64_t channels = (int64_t)tiling->passes * tiling->vectors * tiling->instruction.n;
    axes[0] = (Axis){.size = axes[0].size, .step = tiling->rows, .name = "row", .length = axes[0].length};
    axes[1] =
        (Axis){.size = axes[1].size, .step = tiling->columns, .name = "column", .length = axes[1].length};
    axes[2] = (Axis){.size = axes[2].size, .step = channels, .name = "channel", .length = axes[2].length};
    set_binding_lanes(s, &s->kernel->epilogue,
                      tiling->instruction.result_channels > 1 ? s->machine->lanes : 1);
    s->kernel->prologue.lanes = s->kernel->epilogue.lanes;
    const char *kind = s->step->kind == STEP_WINDOW ? "pool"
                       : s->step->total             ? "dot by blocks"
                                                    : step_kind_info[s->step->kind].name;
    s->kernel->description = format(s->job, "%s, tiles of %d x %d pixels by %d channels", kind, tiling->rows,
                                    tiling->columns, (int)channels);
}

const Length *count_pixel_tiles(const Selector *s)
{
    Job *job = s->job;
    const Length *tiles = length_constant(job, 1);
    for (int axis = s->kernel->tiling.first_pixel_axis; axis < s->kernel->tiling.channel_axis; axis++) {
        const Length *along = length_divide_up(job, nest_length(s->nest, axis), s->nest->axes[axis].step);
        tiles = length_multiply(job, tiles, length_max(job, along, length_constant(job, 1)));
    }
    return tiles;
}

const Length *prefetch_pace(const Selector *s, int64_t step_bytes)
{
    const Length *tiles = count_pixel_tiles(s);
    return length_quotient(s->job, length_plus(s->job, tiles, step_bytes - 1), tiles);
}

bool may_overread(const Selector *s)
{
    return is_in_context(s->entry, s->step->inputs.items[0].buffer);
}

int64_t channel_unit(const Tiling *tiling)
{
    const Instruction *instruction = &tiling->instruction;
    if (tiling->input_scales)
        return tiling->weights->place.buffer->layout->form.block;
    if (instruction->pairs_lanes)
        return instruction->n;
    return instruction->is_along_depth ? 1 : max64(instruction->n, instruction->result_channels);
}

int64_t layout_unit(const Tiling *tiling)
{
    return max64(channel_unit(tiling), tiling->least_block);
}
