#include "backend/print/formula.h"

#include "backend/code/expression.h"
#include "support/numbers.h"

#include <inttypes.h>

static Code *leaf_literal(Job *job, const Leaf *leaf, int lanes)
{
    const Tensor *values = leaf->place.buffer->values;
    return literal(job, values->type.element, tensor_get(values, 0), lanes);
}

static Code *find_operand(const FormulaCode *code, Code *const *maps, const Node *node, bool as_table)
{
    const Formula *formula = &code->binding->formula;
    for (int i = 0; i < formula->leaves.count; i++)
        if (formula->leaves.items[i].node == node && formula->leaves.items[i].is_table == as_table)
            return code->leaves[i];
    for (int i = 0; i < formula->nodes.count; i++)
        if (formula->nodes.items[i] == node)
            return maps[i];
    return code->sum;
}

static Code *write_lane_by_lane(CFunction *function, Expression expression, const char *type, int table)
{
    Job *job = function->job;
    for (int k = 0; k < expression.node->input_count; k++)
        if (k != table)
            expression.operands[k] = CODE(job, "$0[lane]", expression.operands[k]);
    expression.lanes = 1;
    expression.store_saturates = expression.store_clamps = false;
    expression.in_idle_lanes = true;
    Code *result = declare(function, type, "value", code_text(job, "{0}"));
    add_assignment(function, result, code_text(job, "for (int lane = 0; lane < TN_LANES; lane++)"));
    add_assignment(function, result, CODE(job, "    $0[lane] = $1;", result, map_expression(&expression)));
    return result;
}

static Code *write_map(const FormulaCode *code, Code *const *maps, Node *node)
{
    const Binding *binding = code->binding;
    const Node *result = binding->formula.result;
    Expression expression = {.job = code->loops->job, .node = node, .lanes = binding->lanes};
    expression.store_saturates = binding->table
                                     ? node == result->inputs[0]
                                     : node == result && stores_whole_vectors(code->loops->nest, binding);
    expression.store_clamps = node == result && packs_words(code->loops, binding);
    int table = node_is_map(node, FN_LOOKUP) ? 1 : -1;
    for (int k = 0; k < node->input_count; k++) {
        expression.operands[k] = find_operand(code, maps, node->inputs[k], k == table);
        /* Compilers warn of a value that is compared with itself. */
        if (k && node->inputs[k] == node->inputs[k - 1] && node->map.function != FN_MUL && k != table)
            expression.operands[k] =
                let(code->function, value_type(node->inputs[k]->type.element, binding->lanes), "same",
                    expression.operands[k]);
    }
    if (node == binding->to_words || (node == result && (binding->table || binding->to_words)))
        return expression.operands[0];
    const char *type = value_type(node->type.element, binding->lanes);
    Code *value = map_expression(&expression);
    return value ? let(code->function, type, "value", value)
                 : write_lane_by_lane(code->function, expression, type, table);
}

FormulaCode *define_formula(Loops *loops, const Binding *binding)
{
    Job *job = loops->job;
    const Formula *formula = &binding->formula;
    const Node *anchor = binding->sum;
    FormulaCode *code = NEW(job, FormulaCode);
    *code = (FormulaCode){loops, binding, .leaves = NEW_ARRAY(job, Code *, formula->leaves.count)};
    if (!formula->nodes.count)
        return code;
    CFunction *function = code->function = new_function(job, loops->body->file);
    code->sum = anchor
                    ? new_parameter(function, value_type(anchor->type.element, binding->lanes), "sum", NULL)
                    : NULL;
    for (int i = 0; i < formula->leaves.count; i++) {
        const Leaf *leaf = &formula->leaves.items[i];
        const char *type = leaf->is_table ? pointer_type(job, binding->leaves[i])
                                          : value_type(leaf->node->type.element, binding->lanes);
        code->leaves[i] = binding->leaves[i]
                              ? new_parameter(function, type, leaf->is_table ? "table" : "x", NULL)
                              : let(function, type, "constant", leaf_literal(job, leaf, binding->lanes));
    }
    Code **maps = NEW_ARRAY(job, Code *, formula->nodes.count);
    for (int i = 0; i < formula->nodes.count; i++)
        maps[i] = write_map(code, maps, formula->nodes.items[i]);
    LINE(function, "return $0;", maps[formula->nodes.count - 1]);
    /* An expression leaves out what the intervals prove to have no effect, but the caller's sums must be
     * used. */
    function->kept_parameter = code->sum;
    define_function(
        function, format(job, "TN_INLINE %s", value_type(formula->result->type.element, binding->lanes)),
        format(job, "%s_%s", anchor && binding->output ? "finish" : "compute", loops->parameters->name),
        NULL);
    return code;
}

/* What several slots read is loaded once: a store between them would make the C compiler load it again. */
static Code *leaf_value(const FormulaCode *code, int leaf, const Slot *slot, const Slot *end, Table *shared)
{
    Loops *loops = code->loops;
    const Binding *binding = code->binding;
    const Access *access = binding->leaves[leaf];
    if (!access)
        return leaf_literal(loops->job, &binding->formula.leaves.items[leaf], binding->lanes);
    if (binding->formula.leaves.items[leaf].is_table)
        return loops_address(loops, access, &no_shift);
    int64_t offset = loops_offset(loops, access, &slot->shift);
    if (loops->cursors[access->number].pointer_count > 1)
        return loops_load(loops, access, &slot->shift, binding->lanes, slot->count);
    const char *key = format(loops->job, "%d %" PRId64 " %d", leaf, offset, slot->count);
    Code *value = table_get(shared, key);
    if (value)
        return value;
    value = loops_load(loops, access, &slot->shift, binding->lanes, slot->count);
    for (const Slot *later = slot + 1; later < end; later++) {
        if (loops_offset(loops, access, &later->shift) == offset) {
            value = let(loops->body, value_type(access_element(access), binding->lanes), "shared", value);
            table_set(loops->job, shared, key, value);
            break;
        }
    }
    return value;
}

Code *slot_value(const FormulaCode *code, const Slot *slot, const Slot *end, Table *shared)
{
    Job *job = code->loops->job;
    if (!code->function)
        return slot->value ? slot->value : leaf_value(code, 0, slot, end, shared);
    CodeList arguments = {0};
    for (int i = 0, leaf = 0; i < code->function->parameters.count; i++) {
        Code *parameter = code->function->parameters.items[i];
        while (parameter != code->sum && parameter != code->leaves[leaf])
            leaf++;
        Code *argument = parameter == code->sum ? slot->value : leaf_value(code, leaf, slot, end, shared);
        PUSH(job, arguments, argument);
    }
    return CODE(job, "$0($1)", code->function->name, code_list(job, arguments));
}

Code *formula_value(const FormulaCode *formula, Slot slot)
{
    Table shared = {0};
    return slot_value(formula, &slot, &slot + 1, &shared);
}

SlotList slots_of_run(const Loops *loops, int64_t length, int lanes)
{
    SlotList slots = {0};
    for (int64_t at = 0; at < length; at += lanes) {
        Slot slot = {.count = (int)min64(length - at, lanes)};
        slot.shift.along[loops->lane_axis] = at;
        PUSH(loops->job, slots, slot);
    }
    return slots;
}

void finish_slots(const FormulaCode *formula, SlotList slots)
{
    Table shared = {0};
    for (int first = 0; first < slots.count; first += VECTORS_OF_BYTES) {
        Slot group[VECTORS_OF_BYTES];
        int count = 0;
        for (; count < VECTORS_OF_BYTES && first + count < slots.count; count++) {
            group[count] = slots.items[first + count];
            group[count].value =
                slot_value(formula, &slots.items[first + count], slots.items + slots.count, &shared);
        }
        store_slots(formula->loops, formula->binding, (SlotList){group, count, count});
    }
}

/* Each operand is loaded just before its first use, and each result is stored at once, to spare registers. */
void finish_siblings(Loops *loops, Slot slot)
{
    Job *job = loops->job;
    const Step *step = loops->kernel->step;
    const Binding *binding = &loops->kernel->epilogue;
    const Formula *formula = &binding->formula;
    FormulaCode code = {loops, binding, loops->body, .leaves = NEW_ARRAY(job, Code *, formula->leaves.count)};
    Code **maps = NEW_ARRAY(job, Code *, formula->nodes.count);
    for (int i = 0, leaf = 0, sibling = 0; i < formula->nodes.count; i++) {
        Node *node = formula->nodes.items[i];
        for (int k = 0; k < node->input_count && leaf < formula->leaves.count; k++) {
            const Leaf *next = &formula->leaves.items[leaf];
            if (next->node != node->inputs[k])
                continue;
            Code *value = leaf_value(&code, leaf, &slot, &slot + 1, &(Table){0});
            const char *type = next->is_table ? pointer_type(job, binding->leaves[leaf])
                                              : value_type(next->node->type.element, binding->lanes);
            code.leaves[leaf] = let(loops->body, type, binding->leaves[leaf] ? "x" : "constant", value);
            leaf++;
        }
        Slot stored = slot;
        stored.value = maps[i] = write_map(&code, maps, node);
        Binding target = *binding;
        if (sibling < step->siblings.count && node == step->siblings.items[sibling].node)
            target.output = binding->siblings[sibling++];
        else if (node != formula->result)
            continue;
        store_slots(loops, &target, (SlotList){&stored, 1, 1});
    }
}
