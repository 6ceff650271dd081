/* Stores of finished values. */
#include "backend/print/formula.h"

static void store_lane_by_lane(Loops *loops, const Binding *binding, Slot slot)
{
    Job *job = loops->job;
    Element element = access_element(binding->output);
    Code *vector = let(loops->body, value_type(element, binding->lanes), "result", slot.value);
    for (int lane = 0; lane < slot.count; lane++, slot.shift.along[loops->lane_axis]++)
        LINE(loops->body, "$0 = $1;", loops_element(loops, binding->output, &slot.shift),
             to_stored(job, element, CODE(job, "$0[$1]", vector, lane)));
}

/* The slots' values are in one vector. Neighbours among them are stored together. */
static void store_packed(Loops *loops, const Binding *binding, SlotList slots, Code *packed)
{
    const Access *output = binding->output;
    int size = element_size(access_element(output));
    Code *bytes = let(loops->body, "tn_ints", "bytes", packed);
    for (int first = 0, end = 0; first < slots.count; first = end) {
        int64_t offset = loops_offset(loops, output, &slots.items[first].shift);
        int count = 0;
        while (end < slots.count && count == (end - first) * binding->lanes &&
               loops_offset(loops, output, &slots.items[end].shift) == offset + count)
            count += slots.items[end++].count;
        LINE(loops->body, "tn_store_bytes($0, $1, $2, $3);",
             loops_address(loops, output, &slots.items[first].shift), bytes, first * binding->lanes * size,
             count * size);
    }
}

static void store_bytes(Loops *loops, const Binding *binding, SlotList slots)
{
    Job *job = loops->job;
    const Access *output = binding->output;
    Code *values[VECTORS_OF_BYTES] = {0};
    for (int i = 0; i < VECTORS_OF_BYTES; i++)
        values[i] = i < slots.count ? let(loops->body, "tn_ints", "result", slots.items[i].value)
                                    : values[slots.count == 2 ? i - 2 : 0];
    Element element =
        binding->table ? binding->formula.result->inputs[0]->type.element : access_element(output);
    Code *bytes =
        CODE(job, binding->to_words ? "tn_pack_low_$0($1, $2, $3, $4)" : "tn_pack_$0($1, $2, $3, $4)",
             stored_suffix(job, element), values[0], values[1], values[2], values[3]);
    if (binding->table)
        bytes = CODE(job, "tn_translate_bytes($0, $1$2)", loops_address(loops, binding->table, &no_shift),
                     bytes, is_signed(element) ? " ^ (int32_t)0x80808080" : "");
    store_packed(loops, binding, slots, bytes);
}

bool packs_words(const Loops *loops, const Binding *binding)
{
    return loops->machine->features & PACKS_WORDS && stores_whole_vectors(loops->nest, binding) &&
           access_element(binding->output) == I16;
}

/* A rescale leaves its clamp to this, where it takes half the instructions. */
static void store_words(Loops *loops, const Binding *binding, SlotList slots)
{
    const Node *result = binding->formula.result;
    bool clamps = binding->formula.nodes.count && node_is_map(result, FN_RESCALE);
    for (int first = 0; first < slots.count; first += 2) {
        SlotList pair = {.items = slots.items + first, .count = first + 1 < slots.count ? 2 : 1};
        Code *low = let(loops->body, "tn_ints", "result", pair.items[0].value);
        Code *high = pair.count == 2 ? let(loops->body, "tn_ints", "result", pair.items[1].value) : low;
        store_packed(loops, binding, pair,
                     CODE(loops->job, "tn_pack_i16($0, $1, $2, $3)", low, high,
                          clamps ? result->map.low : INT16_MIN, clamps ? result->map.high : INT16_MAX));
    }
}

void store_slots(Loops *loops, const Binding *binding, SlotList slots)
{
    Job *job = loops->job;
    const Access *output = binding->output;
    Element element = access_element(output);
    bool is_dense = stores_whole_vectors(loops->nest, binding);
    if (is_dense && element_size(element) == 1 && loops->machine->features & PACKS_BYTES) {
        store_bytes(loops, binding, slots);
        return;
    }
    if (packs_words(loops, binding)) {
        store_words(loops, binding, slots);
        return;
    }
    const char *suffix =
        element_size(element) == 2 && !is_float(element) ? "words" : stored_suffix(job, element);
    for (const Slot *slot = slots.items; slot < LIST_END(slots); slot++) {
        if (binding->lanes == 1)
            LINE(loops->body, "$0 = $1;", loops_element(loops, output, &slot->shift),
                 to_stored(job, element, slot->value));
        else if (is_dense)
            LINE(loops->body, "tn_store_$0($1, $2, $3);", suffix, loops_address(loops, output, &slot->shift),
                 slot->value, slot->count);
        else
            store_lane_by_lane(loops, binding, *slot);
    }
}
