/* The taps of a depthwise tile or a pool's. */
#include "backend/print/tile.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_TAPS_TOGETHER = 6, MOST_COLUMNS = 24 };

typedef struct Taps {
    Tile *tile;
    int vector;
    Table inputs; /* that have been loaded, by where they lie */
} Taps;

static Shift tap_shift(const Taps *t, const Tap *tap, int half, int column)
{
    Shift shift = tap->at[half];
    int channel_axis = t->tile->tiling->channel_axis;
    shift.pixel = column;
    shift.along[channel_axis - 1] = column;
    shift.along[channel_axis] = (int64_t)t->vector * t->tile->instruction->n;
    return shift;
}

/* Equal for two products that have the same input. */
static const char *input_key(const Taps *t, const Tap *tap, int column)
{
    const Loops *loops = t->tile->loops;
    const Access *source = t->tile->tiling->source;
    Shift shifts[] = {tap_shift(t, tap, 0, column), tap_shift(t, tap, tap->has_pair, column)};
    return format(loops->job, "%" PRId64 " %" PRId64 " %d", loops_offset(loops, source, &shifts[0]),
                  loops_offset(loops, source, &shifts[1]),
                  loops->cursors[source->number].pointer_count > 1 ? column : 0);
}

static Operand read_input(Taps *t, const Tap *tap, int column)
{
    Tile *tile = t->tile;
    const char *key = input_key(t, tap, column);
    Code *value = table_get(&t->inputs, key);
    if (value)
        return (Operand){value, tap->part};
    int n = tile->instruction->n;
    int count = tile->tiling->panel ? n : (int)min64(tile->channels - (int64_t)t->vector * n, n);
    Shift shifts[] = {tap_shift(t, tap, 0, column), tap_shift(t, tap, 1, column)};
    Operand x = read_operand(tile, &tile->input, 0, &shifts[0], tap->has_pair ? &shifts[1] : NULL, count);
    table_set(tile->job, &t->inputs, key, x.value);
    return (Operand){x.value, tap->part};
}

static void flush_column(Tile *tile, int column)
{
    finish_products(tile);
    add_statement(tile->loops->body,
                  code_pattern(tile->job, tile->instruction->flush, "s", &tile->sums[column].variable));
    tile->sums[column].fresh_in = tile->loops->block;
}

/* The weights of these taps are in registers together. Each input is loaded once, and does all its products
 * at once. */
static void print_together(Taps *t, int first, int count)
{
    Tile *tile = t->tile;
    const Tiling *tiling = tile->tiling;
    const Tap *taps = tiling->taps.items + first;
    Code *weights[MOST_TAPS_TOGETHER] = {0};
    for (int i = 0; i < count && tiling->weights; i++) {
        const LayoutForm *form = &tiling->weights->place.buffer->layout->form;
        Shift shift = stream_shift(tile, tiling->weights, t->vector, form->head_bytes, form->k);
        shift.extra += taps[i].load * tile->weights.size * (form->n / tile->instruction->n);
        weights[i] = read_weights(tile, &shift, tile->instruction->n);
    }
    bool flushes_each = tile->instruction->flush && tile->instruction->taps_together;
    const char *keys[MOST_TAPS_TOGETHER * MOST_COLUMNS] = {0};
    for (int i = 0; i < count * tiling->columns; i++)
        keys[i] = input_key(t, &taps[i % count], i / count);
    for (int i = 0; i < count * tiling->columns; i++) {
        const char *key = keys[i];
        for (int same = i; key && same < count * tiling->columns; same++) {
            if (!keys[same] || strcmp(keys[same], key) != 0)
                continue;
            const Tap *tap = &taps[same % count];
            Accumulator *sum =
                &tile->sums[(tap->row * tiling->columns + same / count) * tile->vectors + t->vector];
            add_product(tile, (Product){sum, read_input(t, tap, same / count), weights[same % count]});
            keys[same] = NULL;
        }
        if (flushes_each && i % count == count - 1)
            flush_column(tile, i / count);
    }
}

static void print_vector(Tile *tile, int vector)
{
    const Tiling *tiling = tile->tiling;
    const Instruction *instruction = tile->instruction;
    Taps t = {tile, vector, {0}};
    for (int first = 0, end = 1; first < tiling->taps.count; first = end++) {
        while (instruction->taps_together && !tiling->taps.items[end - 1].ends_batch)
            end++;
        print_together(&t, first, end - first);
        if (instruction->taps_together && !instruction->flush) { /* no register is left to keep anything */
            t.inputs = (Table){0};
            tile->weights.latest->value = NULL;
        }
        for (int column = 0; instruction->settle && column < tile->pixels; column++)
            add_statement(tile->loops->body,
                          code_pattern(tile->job, instruction->settle, "s", &tile->sums[column].variable));
        bool flushes =
            instruction->flush && !instruction->taps_together && tiling->taps.items[end - 1].ends_batch;
        for (int column = 0; flushes && column < tile->pixels; column++)
            flush_column(tile, column);
    }
    finish_products(tile);
}

void print_taps(Tile *tile)
{
    Loops *loops = tile->loops;
    const Tiling *tiling = tile->tiling;
    const Access *pinned[] = {tiling->source, tiling->weights};
    bool moves = tile->instruction->moves_pointers;
    int pins = !tiling->pins_operands && !moves ? 0 : tiling->weights ? 2 : 1;
    tile->input = new_reader(tile, tiling->source, tile->instruction->load_input, tile->instruction->n,
                             tile->instruction->streams ? "input" : "x");
    loops_open_axes(loops, tiling->first_depth_axis, tiling->listed_axis);
    if (tile->instruction->taps_together && tile->instruction->streams)
        LINE(loops->body, "TN_FORGET($0);", loops->cursors[tiling->source->number].pointers->variable);
    for (int i = 0; i < pins; i++)
        loops_pin(loops, pinned[i], "at", moves ? PIN_STREAM : PIN_HIDDEN);
    for (int vector = 0; vector < tile->vectors; vector++)
        print_vector(tile, vector);
    for (int i = 0; i < pins; i++)
        loops_unpin(loops, pinned[i]);
    carry_long_sums(&tile->long_sums);
    loops_close_axes(loops, tiling->first_depth_axis, tiling->listed_axis);
}
