/* The machines' own ways from sums to codes. select/requantize.c has their constants. */
#include "backend/print/tile.h"

/* Where the constants of a vector's channels begin. */
static Shift tail_shift(const Tile *tile, int vector)
{
    const Access *constants = tile->tiling->constants;
    const Layout *layout = constants->place.buffer->layout;
    return stream_shift(tile, constants, vector, layout->form.head_bytes + layout_weight_size(layout),
                        layout->form.tail_bytes);
}

static Code *next_constant(Tile *tile, Reader *reader, Shift *at)
{
    Code *value = read_word(tile, reader, at);
    at->extra += reader->size;
    return value;
}

/* `shift` is NULL where that is known, and so can be part of the saturation. */
static Code *code_by_smmla(const Tile *tile, Code *raised, Code *const line[2], Code *shift, int known_shift)
{
    Job *job = tile->job;
    const Requantization *r = tile->tiling->requantization;
    const SumRescale *rescale = r->rescale;
    raised = rescale->minds_sign ? let(tile->loops->body, "int32_t", "raised", raised) : raised;
    Code *value = CODE(job, "tn_scale($0, $1, $2)", raised, line[0], line[1]);
    if (rescale->minds_sign)
        value = CODE(job, "$0 + ($1 >> 31) * $2", value, raised, 1 << (r->raise - 1));
    if (shift)
        value = CODE(job, "tn_shift_down($0, $1)", value, shift);
    value = CODE(job, "tn_saturate_$0($1, $2)", stored_suffix(job, rescale->element), value,
                 shift ? 0 : known_shift);
    if (rescale->low > element_min(rescale->element))
        value = CODE(job, "tn_clamp32($0, $1, INT32_MAX)", value, rescale->low);
    if (rescale->high < element_max(rescale->element))
        value = CODE(job, "tn_clamp32($0, INT32_MIN, $1)", value, rescale->high);
    return let(tile->loops->body, "int32_t", "code", value);
}

/* The last channel of a vector is first, since a packed sum needs its neighbour's. */
static void scale_by_smmla(Tile *tile, Slot *slots, int per_pixel, int vector)
{
    Job *job = tile->job;
    Loops *loops = tile->loops;
    const Requantization *r = tile->tiling->requantization;
    int n = tile->instruction->n;
    int known_shift = r->is_uniform ? r->lines->shift : r->common_shift;
    Shift at = tail_shift(tile, vector);
    Load words = {
        .code = "tn_next_words($a, $n, $d)", .type = "tn_pair", .parts = 1, .part = "tn_part($v, $i)"};
    Reader reader = new_reader(tile, tile->tiling->constants, words, 4, "line");
    Code *shifts = !known_shift         ? next_constant(tile, &reader, &at)
                   : takes_sizes(loops) ? loops_size(loops, "shift", known_shift)
                                        : NULL;
    for (int index = vector * n + n - 1; index >= vector * n; index--) {
        Code *line[2] = {0};
        reader.load.parts = 2;
        reader.latest->value = NULL;
        for (int i = 0; i < 2 && slots[index].count > 0; i++)
            line[i] = r->is_uniform ? loops_size(loops, i ? "offset" : "multiplier",
                                                 i ? r->lines->offset : r->lines->multiplier)
                                    : next_constant(tile, &reader, &at);
        at.extra += line[0] ? 0 : 8;
        Code *shift = !known_shift && index % n != n - 1 ? CODE(job, "$0 >> 8", shifts) : shifts;
        for (int pixel = 0; pixel < tile->pixels && line[0]; pixel++) {
            Slot *slot = &slots[pixel * per_pixel + index];
            Code *raised = r->raises ? slot->value
                           : tile->instruction->raised_result
                               ? gather_result(tile, tile->instruction->raised_result, pixel, index)
                               : CODE(job, "tn_raise($0, $1)", slot->value, r->raise);
            slot->value = code_by_smmla(tile, raised, line, shift, known_shift);
        }
    }
}

static void scale_by_vqrdmulh(Tile *tile, Slot *slots, int per_pixel, int index)
{
    Job *job = tile->job;
    Loops *loops = tile->loops;
    const Requantization *r = tile->tiling->requantization;
    const Instruction *instruction = tile->instruction;
    const Scaling *uniform = r->rescale->channels;
    for (int pixel = 0; pixel < tile->pixels; pixel++)
        slots[pixel * per_pixel + index].value =
            let(loops->body, "tn_ints", "sums", slots[pixel * per_pixel + index].value);
    Shift at = tail_shift(tile, 0);
    at.extra +=
        index * instruction->result_channels * tile->tiling->constants->place.buffer->layout->form.tail_bytes;
    Reader words = new_reader(tile, tile->tiling->constants, (Load){.code = "tn_next_bytes($a, w, $d)"}, 16,
                              "multipliers");
    Reader bytes =
        new_reader(tile, tile->tiling->constants, (Load){.code = "tn_next_lanes($a, w, $d)"}, 4, "shifts");
    Code *multipliers =
        r->is_uniform ? CODE(job, "tn_ints_of($0)", loops_size(loops, "multiplier", uniform->multiplier))
                      : next_constant(tile, &words, &at);
    Code *shifts = r->is_uniform ? CODE(job, "tn_ints_of($0)", loops_size(loops, "shift", -uniform->shift))
                                 : next_constant(tile, &bytes, &at);
    for (int pixel = 0; pixel < tile->pixels; pixel++) {
        Slot *slot = &slots[pixel * per_pixel + index];
        Code *value = let(loops->body, "tn_ints", "product",
                          CODE(job, "tn_q31_$0product($1, $2)", r->rescale->rounds_twice ? "" : "floor_",
                               slot->value, multipliers));
        if (r->rescale->minds_sign) /* a factor of 2^-31 leaves just the sign */
            value = CODE(job, "tn_add_scaled($0, $0, 1)", value);
        slot->value =
            let(loops->body, "tn_ints", "scaled", CODE(job, "tn_rounding_shift($0, $1)", value, shifts));
    }
}

void scale_sums(Tile *tile, Slot *slots, int per_pixel, int count)
{
    bool is_scalar = tile->loops->machine->requantizer == REQUANTIZE_SMMLA;
    for (int i = 0; i < (is_scalar ? tile->vectors : count); i++)
        (is_scalar ? scale_by_smmla : scale_by_vqrdmulh)(tile, slots, per_pixel, i);
}

static Code *bounded(Job *job, Code *halves, const char *function, int bound)
{
    return CODE(job, "tn_$0_halves($1, tn_ints_of($2))", function, halves,
                (int32_t)((uint16_t)bound * 0x10001U));
}

/* One or two vectors become one of halves, which takes the zero point and the clamp. Whole ones are stored
 * from there. */
void narrow_sums(Tile *tile, Slot *slots, int per_pixel)
{
    Job *job = tile->job;
    Loops *loops = tile->loops;
    const Binding *epilogue = tile->epilogue->binding;
    const SumRescale *rescale = tile->tiling->requantization->rescale;
    bool is_wide = per_pixel > 1;
    bool gives_bytes = rescale->element != I16;
    bool stores = !epilogue->formula.nodes.count && epilogue->output->strides[loops->lane_axis] == 1 &&
                  tile->channels == 4 * per_pixel;
    for (Slot *own = slots;
         loops->machine->requantizer == REQUANTIZE_VQRDMULH && own < slots + tile->pixels * per_pixel;
         own += per_pixel) {
        Code *halves = CODE(job, "tn_narrow_to_low_halves($0)", own[0].value);
        if (is_wide)
            halves = CODE(job, "tn_set_high_halves($0, $1)", halves, own[1].value);
        if (rescale->zero)
            halves = CODE(job, "tn_offset_halves($0, $1)", halves, loops_size(loops, "zero", rescale->zero));
        if (rescale->low > element_min(rescale->element) || (gives_bytes && !stores))
            halves = bounded(job, halves, "max", rescale->low);
        if (rescale->high < element_max(rescale->element) || (gives_bytes && !stores))
            halves = bounded(job, halves, "min", rescale->high);
        halves = let(loops->body, "tn_ints", "codes",
                     stores && gives_bytes
                         ? CODE(job, "tn_halves_to_$0($1)", stored_suffix(job, rescale->element), halves)
                         : halves);
        if (stores) {
            Code *step;
            Code *to = loops_stream(loops, epilogue->output, &own->shift, tile->channels, &step);
            LINE(loops->body, "tn_put_$0$1($2, $3, $4);", gives_bytes ? "" : "wide_",
                 is_wide ? "halves" : "lanes", to, halves, step);
        }
        for (int i = 0; i < per_pixel; i++) {
            own[i].value = CODE(job, is_wide ? "tn_four_halves($0, $1)" : "tn_low_halves($0)", halves, i);
            own[i].count *= !stores;
        }
    }
}
