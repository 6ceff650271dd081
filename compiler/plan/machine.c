#include "plan/machine.h"

#include "ir/interpret.h"

int registers_for(const Machine *machine, Element sum)
{
    return sum == F32 && machine->float_registers ? machine->float_registers : machine->registers;
}

bool moves_runs(const Machine *machine)
{
    return machine->lanes > 1 || machine->byte_tiles;
}

bool fits_lanes(Element element)
{
    return element_bits(element) <= 32 && element != U32;
}

bool is_depthwise(const Node *dot)
{
    int64_t groups = dot->dot.groups;
    return groups > 1 && groups == shape_channels(dot->inputs[0]->type.shape) &&
           groups == shape_channels(dot->type.shape) && !dot->dot.batch_rank && dot->inputs[1]->is_constant;
}

bool constant_fits(Node *node, Element element)
{
    const Tensor *values = node_value(node);
    if (!values || !is_integer(values->type.element) || values->type.element == U64)
        return false;
    int64_t low = element_min(element);
    int64_t high = element_max(element);
    if (element_min(values->type.element) >= low && element_max(values->type.element) <= high)
        return true;
    for (int64_t i = 0, count = tensor_count(values); i < count; i++) {
        int64_t value = tensor_get(values, i).integer;
        if (value < low || value > high)
            return false;
    }
    return true;
}

Multiplier choose_multiplier(const Machine *machine, const Node *dot)
{
    Element input = dot->inputs[0]->type.element;
    if (machine->lanes == 1 || !fits_lanes(dot->type.element) || !fits_lanes(input) ||
        !fits_lanes(dot->inputs[1]->type.element))
        return MULTIPLY_SCALARS;
    if (is_float(input) || dot->dot.input_zero)
        return MULTIPLY_LANES;
    bool takes_bytes = input == machine->byte_input && !machine->byte_tiles;
    if (takes_bytes && constant_fits(dot->inputs[1], I8) &&
        !(is_depthwise(dot) && machine->byte_dot_saturates))
        return MULTIPLY_BYTES;
    /* A depthwise kernel widens the bytes itself, as it pairs rows. */
    if (machine->has_word_dot && (is_depthwise(dot) ? takes_bytes : input == I16) &&
        constant_fits(dot->inputs[1], I16))
        return MULTIPLY_WORDS;
    return MULTIPLY_LANES;
}
