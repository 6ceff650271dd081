#include "emit/formula.h"

#include "emit/expression.h"
#include "emit/values.h"
#include "ir/interpret.h"
#include "plan/fuse.h"
#include "support/numbers.h"

#include <string.h>

static bool is_literal(const Leaf *leaf)
{
    const Buffer *buffer = leaf->place.buffer;
    return !leaf->is_table && buffer->storage == IN_CONSTANT && tensor_is_uniform(buffer->values);
}

BoundFormula *bind_formula(Nest *nest, const Formula *formula)
{
    Job *job = nest->job;
    const Step *step = nest->kernel->step;
    bool is_last = formula == &step->after;
    BoundFormula *bound = NEW(job, BoundFormula);
    *bound = (BoundFormula){.nest = nest, .formula = formula};
    bound->leaves = NEW_ARRAY(job, Access *, formula->leaves.count);
    bound->is_read = NEW_ARRAY(job, bool, formula->leaves.count);
    for (int i = 0; i < formula->leaves.count; i++) {
        const Leaf *leaf = &formula->leaves.items[i];
        const char *name = format(job, "%s%d", leaf->is_table ? "table" : is_last ? "operand" : "input", i);
        if (leaf->is_table) {
            bound->leaves[i] = NEW(job, Access);
            *bound->leaves[i] = (Access){.name = name, .place = leaf->place};
        } else if (!is_literal(leaf)) {
            bound->leaves[i] = nest_access(nest, name, leaf->place, false);
        }
    }
    if (is_last)
        bound->output = nest_access(nest, "output", step->output, true);
    return bound;
}

bool formula_fits_lanes(const Formula *formula)
{
    bool fits = fits_lanes(formula->result->type.element);
    for (int i = 0; i < formula->nodes.count; i++)
        fits = fits && node_fits_lanes(formula->nodes.items[i]);
    return fits;
}

int formula_lanewise_count(Job *job, const Formula *formula)
{
    int count = 0;
    for (int i = 0; i < formula->nodes.count; i++) {
        Node *node = formula->nodes.items[i];
        Expression expression = {job, node, {"a", "b", "c", "d"}, 2, node == formula->result, false};
        count += !map_expression(&expression);
    }
    return count;
}

static const char *leaf_literal(Job *job, const Leaf *leaf, int lanes)
{
    const Tensor *values = leaf->place.buffer->values;
    return literal(job, values->type.element, tensor_get(values, 0), lanes);
}

static const char *operand_name(const BoundFormula *bound, const Node *node, bool as_table)
{
    const Formula *formula = bound->formula;
    for (int i = 0; i < formula->leaves.count; i++)
        if (formula->leaves.items[i].node == node && formula->leaves.items[i].is_table == as_table)
            return format(bound->nest->job, "x%d", i);
    for (int i = 0; i < formula->nodes.count; i++)
        if (formula->nodes.items[i] == node)
            return format(bound->nest->job, "t%d", i);
    return "sum";
}

static bool stores_whole_vectors(const BoundFormula *bound)
{
    const Nest *nest = bound->nest;
    return bound->output && bound->lanes > 1 &&
           (bound->output->strides[nest->lane_axis] == 1 || nest->shape.dims[nest->lane_axis] == 1);
}

/* A last look-up from bytes to bytes is left to the store, which does four vectors' worth at once. */
static void leave_lookup_to_store(const BoundFormula *bound)
{
    const Formula *formula = bound->formula;
    const Node *node = formula->result;
    if (!stores_whole_vectors(bound) || !bound->nest->kernel->machine->translates_bytes ||
        !node_is_map(node, FN_LOOKUP) || element_bits(node->inputs[0]->type.element) != 8 ||
        element_size(node->type.element) != 1)
        return;
    for (int i = 0; i < formula->leaves.count; i++)
        if (formula->leaves.items[i].is_table && formula->leaves.items[i].node == node->inputs[1])
            bound->output->table = bound->leaves[i];
    bound->output->table_index = node->inputs[0]->type.element;
}

static void write_map(const BoundFormula *bound, Text *body, int index)
{
    Job *job = body->job;
    Node *node = bound->formula->nodes.items[index];
    Expression expression = {.job = job, .node = node, .lanes = bound->lanes};
    const Node *result = bound->formula->result;
    bool store_looks_up = bound->output && bound->output->table;
    expression.store_saturates =
        store_looks_up ? node == result->inputs[0] : node == result && stores_whole_vectors(bound);
    int table = node_is_map(node, FN_LOOKUP) ? 1 : -1;
    for (int k = 0; k < node->input_count; k++) {
        expression.operands[k] = operand_name(bound, node->inputs[k], k == table);
        /* Compilers warn of a value that is compared with itself. */
        if (k && node->inputs[k] == node->inputs[k - 1] && node->map.function != FN_MUL && k != table) {
            text_line(body, "const %s same%d_%d = %s;",
                      value_type(node->inputs[k]->type.element, bound->lanes), index, k,
                      expression.operands[k]);
            expression.operands[k] = format(job, "same%d_%d", index, k);
            text_line(body, "(void)%s;", expression.operands[k]);
        }
    }
    const char *type = value_type(node->type.element, bound->lanes);
    const char *value =
        store_looks_up && node == result ? expression.operands[0] : map_expression(&expression);
    if (value) {
        text_line(body, "const %s t%d = %s;", type, index, value);
        return;
    }
    for (int k = 0; k < node->input_count; k++)
        if (k != table)
            expression.operands[k] = format(job, "%s[lane]", expression.operands[k]);
    expression.lanes = 1;
    expression.store_saturates = false;
    expression.in_idle_lanes = true;
    text_line(body, "%s t%d = {0};", type, index);
    text_line(body, "for (int lane = 0; lane < TN_LANES; lane++)");
    text_line(body, "    t%d[lane] = %s;", index, map_expression(&expression));
}

/* An expression leaves out an operand that the intervals prove to have no effect. */
static void silence_unused(const BoundFormula *bound, Text *maps)
{
    for (int i = 0; i < bound->formula->nodes.count - 1; i++) {
        const char *name = format(maps->job, "t%d", i);
        const char *next = strstr(text_string(maps), format(maps->job, " %s = ", name));
        if (!mentions(strchr(next, '\n'), name))
            text_line(maps, "(void)%s;", name);
    }
}

void define_formula(BoundFormula *bound, int lanes)
{
    Job *job = bound->nest->job;
    const Formula *formula = bound->formula;
    const Step *step = bound->nest->kernel->step;
    bound->lanes = lanes;
    if (!formula->nodes.count)
        return;
    leave_lookup_to_store(bound);
    Text maps = {.job = job, .depth = 1};
    for (int i = 0; i < formula->nodes.count; i++)
        write_map(bound, &maps, i);
    silence_unused(bound, &maps);
    text_line(&maps, "return t%d;", formula->nodes.count - 1);

    Text parameters = {.job = job};
    Text body = {.job = job, .depth = 1};
    if (bound->output && step->anchor) {
        text_print(&parameters, "%s sum", value_type(step->anchor->type.element, lanes));
        if (!mentions(text_string(&maps), "sum"))
            text_line(&body, "(void)sum;");
    }
    for (int i = 0; i < formula->leaves.count; i++) {
        const Leaf *leaf = &formula->leaves.items[i];
        Element element = leaf->node->type.element;
        const char *comma = parameters.length ? ", " : "";
        if (!mentions(text_string(&maps), format(job, "x%d", i)))
            continue;
        bound->is_read[i] = bound->leaves[i];
        if (!bound->leaves[i])
            text_line(&body, "const %s x%d = %s;", value_type(element, lanes), i,
                      leaf_literal(job, leaf, lanes));
        else if (leaf->is_table)
            text_print(&parameters, "%sconst %s *x%d", comma, stored_type(element), i);
        else
            text_print(&parameters, "%s%s x%d", comma, value_type(element, lanes), i);
    }
    text_append(&body, maps.bytes, maps.length);
    bound->function =
        define_function(bound->nest->kernel->emitter, NULL,
                        format(job, "TN_INLINE %s", value_type(formula->result->type.element, lanes)),
                        "formula", text_string(&parameters), text_string(&body));
}

/* What several slots read is loaded once: a store between them would make the C compiler load it again. */
static const char *leaf_value(BoundFormula *bound, int leaf, SlotList slots, int index, Table *shared)
{
    Nest *nest = bound->nest;
    const Access *access = bound->leaves[leaf];
    if (!access)
        return leaf_literal(nest->job, &bound->formula->leaves.items[leaf], bound->lanes);
    if (bound->formula->leaves.items[leaf].is_table)
        return nest_address(nest, access, 0);
    Slot slot = slots.items[index];
    int64_t offset = shift_offset(nest, access, &slot.shift);
    const char *key = format(nest->job, "%d %lld %d", leaf, (long long)offset, slot.count);
    const char *value = table_get(shared, key);
    if (value)
        return value;
    value = nest_load(nest, access, offset, bound->lanes, slot.count);
    for (int later = index + 1; later < slots.count; later++) {
        if (shift_offset(nest, access, &slots.items[later].shift) == offset) {
            value =
                kernel_let(nest->kernel, value_type(access_element(access), bound->lanes), "shared", value);
            table_set(nest->job, shared, key, (void *)value);
            break;
        }
    }
    return value;
}

static const char *slot_value(BoundFormula *bound, SlotList slots, int index, Table *shared)
{
    const char *sum = slots.items[index].value;
    if (!bound->function)
        return sum ? sum : leaf_value(bound, 0, slots, index, shared);
    Text arguments = {.job = bound->nest->job};
    text_print(&arguments, "%s", sum ? sum : "");
    for (int i = 0; i < bound->formula->leaves.count; i++)
        if (bound->is_read[i])
            text_print(&arguments, "%s%s", arguments.length ? ", " : "",
                       leaf_value(bound, i, slots, index, shared));
    return format(arguments.job, "%s(%s)", bound->function, text_string(&arguments));
}

const char *formula_value(BoundFormula *bound, Slot slot)
{
    Table shared = {0};
    return slot_value(bound, (SlotList){&slot, 1, 1}, 0, &shared);
}

SlotList slots_of_run(const Nest *nest, int64_t length, int lanes)
{
    SlotList slots = {0};
    for (int64_t at = 0; at < length; at += lanes) {
        Slot slot = {.count = (int)min64(length - at, lanes)};
        slot.shift.along[nest->lane_axis] = at;
        PUSH(nest->job, slots, slot);
    }
    return slots;
}

void finish_slots(BoundFormula *bound, SlotList slots)
{
    enum { TOGETHER = 4 }; /* as many vectors as are packed into one of bytes */
    Table shared = {0};
    for (int first = 0; first < slots.count; first += TOGETHER) {
        Slot group[TOGETHER];
        int count = 0;
        for (; count < TOGETHER && first + count < slots.count; count++) {
            group[count] = slots.items[first + count];
            group[count].value = slot_value(bound, slots, first + count, &shared);
        }
        store_slots(bound->nest, bound->output, bound->lanes, (SlotList){group, count, count});
    }
}
