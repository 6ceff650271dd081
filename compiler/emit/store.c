/* Stores of finished values. */
#include "emit/formula.h"
#include "emit/values.h"

static void store_lane_by_lane(Nest *nest, const Access *output, int lanes, Slot slot)
{
    Job *job = nest->job;
    Element element = access_element(output);
    int64_t offset = shift_offset(nest, output, &slot.shift);
    const char *vector = kernel_let(nest->kernel, value_type(element, lanes), "result", slot.value);
    for (int lane = 0; lane < slot.count; lane++)
        text_line(&nest->kernel->body, "%s = %s;",
                  nest_element(nest, output, offset + lane * output->strides[nest->lane_axis]),
                  to_stored(job, element, format(job, "%s[%d]", vector, lane)));
}

/* Up to four vectors are packed together, and neighbours among them are stored together. */
static void store_bytes(Nest *nest, const Access *output, int lanes, SlotList slots)
{
    Job *job = nest->job;
    const char *values[4] = {0};
    for (int i = 0; i < slots.count; i++)
        values[i] = kernel_let(nest->kernel, "tn_ints", "result", slots.items[i].value);
    for (int i = slots.count; i < 4; i++)
        values[i] = values[slots.count == 2 ? i - 2 : 0];
    Element element = output->table ? output->table_index : access_element(output);
    const char *bytes = format(job, "tn_pack_%s(%s, %s, %s, %s)", stored_suffix(job, element), values[0],
                               values[1], values[2], values[3]);
    if (output->table)
        bytes = format(job, "tn_translate_bytes(%s, %s%s)", nest_address(nest, output->table, 0), bytes,
                       is_signed(element) ? " ^ (int32_t)0x80808080" : "");
    bytes = kernel_let(nest->kernel, "tn_ints", "bytes", bytes);
    for (int first = 0, end = 0; first < slots.count; first = end) {
        int64_t offset = shift_offset(nest, output, &slots.items[first].shift);
        int size = 0;
        while (end < slots.count && size == (end - first) * lanes &&
               shift_offset(nest, output, &slots.items[end].shift) == offset + size)
            size += slots.items[end++].count;
        text_line(&nest->kernel->body, "tn_store_bytes(%s, %s, %d, %d);", nest_address(nest, output, offset),
                  bytes, first * lanes, size);
    }
}

void store_slots(Nest *nest, const Access *output, int lanes, SlotList slots)
{
    Job *job = nest->job;
    Text *body = &nest->kernel->body;
    Element element = access_element(output);
    bool is_dense =
        lanes > 1 && (output->strides[nest->lane_axis] == 1 || nest->shape.dims[nest->lane_axis] == 1);
    if (is_dense && element_size(element) == 1 && !nest->kernel->machine->stores_narrow) {
        store_bytes(nest, output, lanes, slots);
        return;
    }
    bool as_words = element_size(element) == 2 && !is_float(element);
    for (int i = 0; i < slots.count; i++) {
        Slot slot = slots.items[i];
        int64_t offset = shift_offset(nest, output, &slot.shift);
        if (lanes == 1)
            text_line(body, "%s = %s;", nest_element(nest, output, offset),
                      to_stored(job, element, slot.value));
        else if (is_dense)
            text_line(body, "tn_store_%s(%s, %s, %d);", as_words ? "words" : stored_suffix(job, element),
                      nest_address(nest, output, offset), slot.value, slot.count);
        else
            store_lane_by_lane(nest, output, lanes, slot);
    }
}
