/* The loads of a tile, as its instruction spells them. */
#include "backend/print/tile.h"
#include "support/numbers.h"

static int tile_lanes(const Tile *tile)
{
    return tile->loops->kernel->epilogue.lanes;
}

/* Scalar integers are unsigned, since a partial sum may wrap where the whole does not. */
const char *operand_type(const Tile *tile)
{
    Element sum = tile->instruction->sum;
    if (tile->instruction->is_scalar && !is_float(sum))
        return sum == I32 ? "uint32_t" : "uint64_t";
    return value_type(sum, tile_lanes(tile));
}

Reader new_reader(const Tile *tile, const Access *access, Load load, int64_t size, const char *stem)
{
    return (Reader){access, load, size, stem, NEW_ARRAY(tile->job, struct LatestLoad, tile->pixels)};
}

static Code *write_load(const Tile *tile, const Reader *reader, const Shift *shift, const Shift *second,
                        Code *count)
{
    Job *job = tile->job;
    Loops *loops = tile->loops;
    const Access *access = reader->access;
    Code *operands[8] = {code_text(job, stored_suffix(job, access_element(access))), count,
                         code_number(job, shift->pixel)};
    const char *pattern = reader->load.code;
    const Instruction *instruction = tile->instruction;
    if (instruction->moves_pointers ||
        (instruction->streams && (access != tile->tiling->source || !instruction->taps_together))) {
        operands[3] =
            loops_stream(loops, access, shift, reader->size * max64(reader->load.parts, 1), &operands[4]);
    } else {
        operands[3] = loops_address(loops, access, shift);
        operands[5] = second ? loops_address(loops, access, second) : NULL;
        operands[6] = loops_load(loops, access, shift, tile_lanes(tile), (int)count->number);
        operands[7] = second ? loops_load(loops, access, second, 1, 1) : NULL;
        pattern = pattern && (second || tile->instruction->input_form != INPUT_PAIRED) ? pattern : "$v";
    }
    return code_pattern(job, pattern, "enpadbvu", operands);
}

Operand read_operand(Tile *tile, Reader *reader, int key, const Shift *shift, const Shift *second, int count)
{
    Loops *loops = tile->loops;
    struct LatestLoad *latest = &reader->latest[key];
    int64_t offset = loops_offset(loops, reader->access, shift);
    int64_t ahead = offset - latest->offset;
    if (reader->load.parts < 2 || !latest->value || latest->block != loops->block || ahead < 0 ||
        ahead % reader->size || ahead / reader->size >= reader->load.parts) {
        *latest = (struct LatestLoad){
            .count = code_number(tile->job, count), .offset = offset, .block = loops->block};
        Code *value = write_load(tile, reader, shift, second, latest->count);
        latest->value =
            let(loops->body, reader->load.type ? reader->load.type : operand_type(tile), reader->stem, value);
    }
    int part = (int)((offset - latest->offset) / reader->size);
    latest->count->number = max64(latest->count->number, part + 1);
    if (!reader->load.part)
        return (Operand){latest->value, part};
    return (Operand){code_pattern(tile->job, reader->load.part, "vi",
                                  (Code *[]){latest->value, code_number(tile->job, part)}),
                     0};
}

Code *read_word(Tile *tile, Reader *reader, const Shift *shift)
{
    return read_operand(tile, reader, 0, shift, NULL, 1).value;
}

Reader weight_reader(const Tile *tile, const Access *access)
{
    const Instruction *instruction = tile->instruction;
    Element element = access_element(access);
    Load load = instruction->load_weights;
    if (instruction->load_narrow_weights && element == I8)
        load.code = instruction->load_narrow_weights;
    if (!load.code && !instruction->is_scalar)
        load.code = "tn_load_$e($a, $n)";
    const Layout *layout = access->place.buffer->layout;
    if (tile->tiling->scales && !is_float(element))
        load.type = value_type(I32, tile_lanes(tile));
    int size = instruction->streams ? element_size((Element)layout->form.element) : 1;
    return new_reader(tile, access, load, instruction->n * instruction->k * size, "w");
}

Code *read_weights(Tile *tile, const Shift *shift, int count)
{
    return read_operand(tile, &tile->weights, 0, shift, NULL, tile->weights.load.part ? 1 : count).value;
}

Code *unpack_weights(Tile *tile, Code *packed, int part)
{
    Job *job = tile->job;
    const Layout *layout = tile->weights.access->place.buffer->layout;
    int bits = 8 / (int)layout->form.per_element;
    Code *operands[] = {packed,
                        code_number(job, bits),
                        code_number(job, part * bits),
                        code_number(job, layout->form.low),
                        code_number(job, layout->form.step),
                        code_number(job, (1 << bits) - 1)};
    const char *pattern = tile->instruction->unpack ? tile->instruction->unpack : "($v >> $p & $m) * $t + $l";
    const Load *load = &tile->weights.load;
    const char *type = load->type && !load->part ? load->type : operand_type(tile);
    return let(tile->loops->body, tile->instruction->unpacked_type ? tile->instruction->unpacked_type : type,
               "w", code_pattern(job, pattern, "vbpltm", operands));
}

Shift stream_shift(const Tile *tile, const Access *access, int vector, int64_t skipped, int64_t own)
{
    int64_t n = tile->instruction->n;
    int64_t block = min64(access->place.buffer->layout->form.block,
                          round_up(tile->vectors * n, layout_unit(tile->tiling)));
    Shift shift = {.extra = block * skipped + vector * n % block * own};
    shift.along[tile->tiling->channel_axis] = tile->first_channel + vector * n / block * block;
    return shift;
}

void print_prefetches(const Tile *tile, Code *address, int64_t bytes)
{
    int64_t distance = tile->tiling->prefetch_distance;
    if (distance)
        LINE(tile->loops->body, "tn_prefetch_run((uintptr_t)$0 + $1, $2);", address, distance, bytes);
}

void print_paced_prefetch(const Tile *tile)
{
    const Length *pace = tile->tiling->prefetch_step;
    LINE(tile->loops->body, "tn_prefetch($0 += $1);", tile->ahead,
         length_is_constant(pace) ? code_number(tile->job, pace->constant)
                                  : loops_length(tile->loops, "pace", pace));
}
