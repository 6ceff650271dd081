/* Gives a step's fused maps their operands. The same epilogue ends every kind of kernel. */
#include "backend/select/selector.h"
#include "ir/interpret.h"
#include "ir/learned.h"

#include <string.h>

static bool is_literal(const Job *job, const Leaf *leaf)
{
    const Buffer *buffer = leaf->place.buffer;
    return !leaf->is_table && buffer->storage == IN_CONSTANT && holds_one_literal(job, buffer);
}

static const char *leaf_role(const Binding *binding, const Leaf *leaf)
{
    if (leaf->is_table)
        return "table";
    if (leaf->place.buffer->storage == IN_CONSTANT)
        return "terms";
    return binding->sum ? "operand" : "input";
}

/* `role`, with a number after it if the nest has one of that name. */
static const char *free_name(const Nest *nest, const char *role)
{
    int taken = 0;
    for (int i = 0; i < nest->accesses.count; i++)
        taken += !strncmp(nest->accesses.items[i]->name, role, strlen(role));
    return taken ? format(nest->job, "%s_%d", role, taken + 1) : role;
}

/* A step with siblings has too many places to give each a register, but most lie side by side. */
static Access *bind_place(const Selector *s, const char *role, Place place, bool is_written)
{
    Nest *nest = s->nest;
    Access *access = nest_access(nest, free_name(nest, role), place, is_written);
    for (int i = 0; i < access->number && s->step->siblings.count; i++) {
        const Access *earlier = nest->accesses.items[i];
        Place shifted = earlier->place;
        shifted.view = place.view;
        if (earlier->is_written == is_written && places_equal(shifted, place)) {
            access->name = earlier->name;
            access->from_parameter = place.view.offset - earlier->place.view.offset;
            break;
        }
    }
    return access;
}

void bind_formula(const Selector *s, Binding *binding, Formula formula)
{
    *binding = (Binding){
        .formula = formula, .leaves = NEW_ARRAY(s->job, Access *, formula.leaves.count), .lanes = 1};
    const Step *step = s->step;
    if (binding == &s->kernel->epilogue)
        binding->sum = step->total ? step->total : step->anchor;
    else if (step->total)
        binding->sum = step->anchor;
    for (int i = 0; i < formula.leaves.count; i++) {
        const Leaf *leaf = &formula.leaves.items[i];
        if (is_literal(s->job, leaf))
            continue;
        Access *access = bind_place(s, leaf_role(binding, leaf), leaf->place, false);
        if (leaf->is_table) {
            clear_strides(access);
            access->reach = shape_count(leaf->place.shape) - 1;
        }
        binding->leaves[i] = access;
    }
    if (binding == &s->kernel->epilogue)
        binding->output = nest_access(s->nest, "output", s->step->output, true);
    binding->siblings = NEW_ARRAY(s->job, Access *, step->siblings.count);
    for (int i = 0; i < step->siblings.count; i++)
        binding->siblings[i] = bind_place(s, "output", step->siblings.items[i].place, true);
}

bool formula_fits_lanes(const Formula *formula)
{
    bool fits = fits_lanes(formula->result->type.element);
    for (int i = 0; i < formula->nodes.count; i++)
        fits = fits && node_fits_lanes(formula->nodes.items[i]);
    return fits;
}

bool stores_whole_vectors(const Nest *nest, const Binding *binding)
{
    return binding->output && binding->lanes > 1 &&
           (binding->output->strides[nest->lane_axis] == 1 || nest->axes[nest->lane_axis].size == 1);
}

static const Node *find_cast_to_words(const Formula *formula)
{
    const Node *last = formula->result;
    if (formula->nodes.count < 2 || !saturates_to_bytes(last))
        return NULL;
    for (int k = 1; k < last->input_count; k++) {
        double value;
        if (node_is_learned(last->inputs[k]) || !node_is_uniform(last->inputs[k], &value) ||
            value != (k == 1))
            return NULL;
    }
    const Node *cast = formula->nodes.items[formula->nodes.count - 2];
    return cast == last->inputs[0] && node_is_map(cast, FN_CAST) && cast->type.element == I16 &&
                   cast->inputs[0]->type.element == I32
               ? cast
               : NULL;
}

/* A store packs four vectors of bytes into one, so a look-up is four times cheaper after that. */
void set_binding_lanes(const Selector *s, Binding *binding, int lanes)
{
    const Formula *formula = &binding->formula;
    const Node *last = formula->result;
    binding->lanes = lanes;
    bool packs = !s->step->siblings.count && stores_whole_vectors(s->nest, binding);
    binding->to_words = packs && s->machine->features & PACKS_LOW_WORDS ? find_cast_to_words(formula) : NULL;
    if (!formula->nodes.count || !packs || !(s->machine->features & TRANSLATES_BYTES) ||
        !node_is_map(last, FN_LOOKUP) || element_bits(last->inputs[0]->type.element) != 8 ||
        element_size(last->type.element) != 1)
        return;
    for (int i = 0; i < formula->leaves.count; i++)
        if (formula->leaves.items[i].is_table && formula->leaves.items[i].node == last->inputs[1])
            binding->table = binding->leaves[i];
}
