#include "quantize/sites.h"

#include "ir/interpret.h"
#include "passes/constants.h"
#include "passes/integers/affine.h"
#include "support/numbers.h"

#include <string.h>

enum { TABLE_BITS = 8, ROOMY_BITS = 16 };

typedef struct Planner {
    const QuantizeOptions *options;
    Site *sites;
    const NodeList *users;
} Planner;

bool has_constant_rows(const Node *dot)
{
    return !dot->dot.batch_rank && dot->inputs[1]->is_constant &&
           (dot->input_count == 2 || dot->inputs[2]->is_constant);
}

static size_t short_name_length(const Layer *layer)
{
    return strcspn(layer->name, ";");
}

const char *short_name(Job *job, const Layer *layer)
{
    return copy_string(job, layer->name, short_name_length(layer));
}

bool layer_is_named(const Layer *layer, const char *name)
{
    size_t length = short_name_length(layer);
    return !strcmp(name, layer->name) || (strlen(name) == length && !strncmp(name, layer->name, length));
}

bool is_kept_float(const Node *node, const QuantizeOptions *options)
{
    for (int i = 0; i < options->float_layers.count; i++)
        if (layer_is_named(node->layer, options->float_layers.items[i]))
            return true;
    return false;
}

static Site *operand_site(const Planner *planner, const Node *node, int k)
{
    return &planner->sites[node->inputs[k]->id];
}

static void narrow(Site *site, int bits)
{
    site = grid_owner(site);
    site->bits = (int)min64(site->bits, max64(bits, 2));
}

static void store(Site *site)
{
    if (site->kind == KIND_CODES || !is_float(site->node->type.element))
        return;
    site->is_stored = true;
    site->kind = KIND_CODES;
    site->source = site;
}

static int variable_count(const Node *node)
{
    int count = 0;
    for (int k = 0; k < node->input_count; k++)
        count += !node->inputs[k]->is_constant;
    return count;
}

/* Whether the map is a scaling, a shift or a clamp by constants, which a rescale can take in. */
static bool is_straight(const Node *node)
{
    if (node->op != OP_MAP || variable_count(node) != 1 || !is_float(node->type.element))
        return false;
    Function function = node->map.function;
    return function == FN_ADD || function == FN_SUB || function == FN_MUL || function == FN_NEG ||
           function == FN_MIN || function == FN_MAX || function == FN_CAST ||
           (function == FN_DIV && node->inputs[1]->is_constant);
}

static bool carries_sum_on(const Planner *planner, const Node *node)
{
    NodeList users = planner->users[node->id];
    if (node->use_count != 1 || users.count != 1 || is_kept_float(users.items[0], planner->options))
        return false;
    const Node *user = users.items[0];
    return shape_count(user->type.shape) == shape_count(node->type.shape) &&
           (is_straight(user) || user->op == OP_VIEW);
}

/* The codes of which the map is a function alone, or NULL. */
static Site *sole_source(const Planner *planner, const Node *node)
{
    Site *source = NULL;
    for (int k = 0; k < node->input_count; k++) {
        double value;
        if (node_is_uniform(node->inputs[k], &value))
            continue;
        Site *own = operand_site(planner, node, k)->source;
        if (!own || (source && own != source))
            return NULL;
        source = own;
    }
    return source && shape_equal(source->node->type.shape, node->type.shape) ? source : NULL;
}

static int count_real_operands(const Planner *planner, const Node *node)
{
    int count = 0;
    for (int k = 0; k < node->input_count; k++)
        count += !node->inputs[k]->is_constant && is_float(node->inputs[k]->type.element) &&
                 operand_site(planner, node, k)->kind == KIND_REAL;
    return count;
}

static Kind store_operands(const Planner *planner, const Node *node)
{
    for (int k = 0; k < node->input_count; k++)
        if (!node->inputs[k]->is_constant)
            store(operand_site(planner, node, k));
    return KIND_SUM;
}

static Kind plan_map(const Planner *planner, Site *site)
{
    const Node *node = site->node;
    Function function = node->map.function;
    site->source = sole_source(planner, node);
    if (site->source) {
        if (planner->options->integer_io && !is_straight(node))
            narrow(site->source, TABLE_BITS);
        return KIND_POINTWISE;
    }
    int reals = count_real_operands(planner, node);
    bool adds = function == FN_ADD || function == FN_SUB;
    if (reals && !planner->options->integer_io && !(adds && reals < variable_count(node)))
        return KIND_REAL;
    bool has_integer_form = adds || is_straight(node) || function == FN_MUL || function == FN_MIN ||
                            function == FN_MAX || function == FN_SELECT || function == FN_LESS ||
                            function == FN_LESS_EQUAL;
    return has_integer_form ? store_operands(planner, node) : KIND_REAL;
}

static Kind plan_dot(const Planner *planner, const Site *site)
{
    const Node *node = site->node;
    store(operand_site(planner, node, 0));
    if (has_constant_rows(node))
        return KIND_SUM;
    Shape weights = node->inputs[1]->type.shape;
    int term_bits = bit_length((uint64_t)shape_product(weights, node->dot.batch_rank + 1, weights.rank));
    store(operand_site(planner, node, 1));
    grid_owner(operand_site(planner, node, 1))->is_symmetric = true;
    for (int k = 0; k < 2; k++)
        narrow(operand_site(planner, node, k), (planner->options->accumulator_bits - 1 - term_bits + k) / 2);
    return KIND_SUM;
}

/* Squares and exponentials span too much for one grid, so a norm's sum of them is best left to floats. */
static bool has_wide_span(const Node *node)
{
    return node_is_map(node, FN_EXP) || node_is_map(node, FN_POW) ||
           (node_is_map(node, FN_MUL) && node->inputs[0] == node->inputs[1]);
}

static Kind plan_sum(const Planner *planner, const Node *node)
{
    const QuantizeOptions *options = planner->options;
    if (has_wide_span(node->inputs[0]) && !options->integer_io && options->accumulator_bits == 32)
        return KIND_REAL;
    int64_t terms = node->op == OP_WINDOW
                        ? geometry_tap_count(&node->window.geometry)
                        : shape_count(node->inputs[0]->type.shape) / shape_count(node->type.shape);
    store(operand_site(planner, node, 0));
    narrow(operand_site(planner, node, 0), options->accumulator_bits - bit_length((uint64_t)terms));
    return KIND_SUM;
}

/* The result holds some of the operand's elements, so it keeps that grid. */
static Kind plan_move(const Planner *planner, Site *site)
{
    Site *operand = operand_site(planner, site->node, 0);
    store(operand);
    site->owner = grid_owner(operand);
    site->source = site;
    return KIND_CODES;
}

/* Parts that nothing else uses go straight to the grid of the whole. */
static Kind plan_concat(const Planner *planner, Site *site)
{
    store_operands(planner, site->node);
    for (int k = 0; k < site->node->input_count; k++) {
        Site *part = operand_site(planner, site->node, k);
        if (part->is_stored && part->node->use_count == 1 && part->node->input_count)
            part->owner = site;
    }
    store(site);
    return KIND_CODES;
}

static Kind plan_structure(const Planner *planner, Site *site)
{
    const Node *node = site->node;
    double fill = 0;
    bool has_codes = !node->inputs[0]->is_constant &&
                     count_real_operands(planner, node) < variable_count(node) &&
                     (node->op != OP_GATHER || !count_real_operands(planner, node));
    if (!is_float(node->inputs[0]->type.element) || (!has_codes && !planner->options->integer_io))
        return KIND_REAL;
    switch (node->op) {
    case OP_VIEW:
    case OP_GATHER: return plan_move(planner, site);
    case OP_CONCAT: return plan_concat(planner, site);
    case OP_PAD:
        return node_is_uniform(node->inputs[1], &fill) && fill == 0 ? plan_move(planner, site)
                                                                    : plan_concat(planner, site);
    case OP_REDUCE:
    case OP_WINDOW: break;
    default: return KIND_REAL;
    }
    Reduction reduction = node->op == OP_WINDOW ? node->window.reduction : node->reduce.reduction;
    if (reduction == REDUCE_PRODUCT || (node->op == OP_REDUCE && node->reduce.running))
        return KIND_REAL;
    return reduction == REDUCE_SUM ? plan_sum(planner, node) : plan_move(planner, site);
}

static Kind plan_softmax(const Planner *planner, Site *site, Site *logits)
{
    const QuantizeOptions *options = planner->options;
    store(logits);
    grid_owner(logits)->fit = FIT_WHOLE;
    if (options->integer_io)
        narrow(logits, TABLE_BITS);
    store(site);
    return KIND_CODES;
}

static Kind plan_node(const Planner *planner, Site *site)
{
    Node *node = site->node;
    if (site->is_quantized_dot)
        return plan_dot(planner, site);
    for (int k = 0; k < node->input_count; k++) {
        const Site *operand = operand_site(planner, node, k);
        if (operand->kind == KIND_SUM) {
            site->origin = operand->origin;
            return KIND_SUM;
        }
    }
    if (node->is_constant || !node->input_count || !shape_count(node->type.shape) || site->in_softmax ||
        is_kept_float(node, planner->options) || !(site->feeds_dot || planner->options->integer_io))
        return KIND_REAL;
    unsigned axes;
    const Node *logits = softmax_operand(node, &axes);
    if (logits)
        return plan_softmax(planner, site, &planner->sites[logits->id]);
    return node->op == OP_MAP ? plan_map(planner, site) : plan_structure(planner, site);
}

static void plan_site(const Planner *planner, Site *site)
{
    const Node *node = site->node;
    bool integer_io = planner->options->integer_io;
    site->kind = plan_node(planner, site);
    if (site->kind == KIND_SUM && !site->origin)
        site->origin = node;
    if (!is_float(node->type.element) && site->kind != KIND_POINTWISE) {
        *site = (Site){.node = site->node};
    } else if (integer_io && (node->op == OP_INPUT || node->op == OP_STATE)) {
        store(site);
    } else if (site->kind == KIND_SUM && !carries_sum_on(planner, node)) {
        store(site);
        site->fit = site->feeds_dot || integer_io ? FIT_CLIPPED : FIT_ROOMY;
        site->bits = site->fit == FIT_ROOMY ? ROOMY_BITS : site->bits;
    }
}

static void mark_softmax(Site *sites, Node *node)
{
    unsigned axes;
    if (!softmax_operand(node, &axes))
        return;
    const Node *powers = node->inputs[0];
    const Node *divisor = node->inputs[1];
    const Node *steps[] = {powers, powers->inputs[0], powers->inputs[0]->inputs[1], divisor,
                           divisor->op == OP_MAP ? divisor->inputs[1] : divisor};
    for (int i = 0; i < COUNT_OF(steps); i++)
        sites[steps[i]->id].in_softmax = true;
}

static void store_result(Site *site)
{
    store(site);
    grid_owner(site)->fit = FIT_WHOLE;
}

static bool could_sum_codes(const Node *node)
{
    if (!is_float(node->type.element) || node->is_constant)
        return false;
    return (node->op == OP_DOT && !(node->inputs[1]->is_constant && plain_constant(node->inputs[1]))) ||
           (node->op == OP_REDUCE && node->reduce.reduction == REDUCE_SUM) ||
           (node->op == OP_WINDOW && node->window.reduction == REDUCE_SUM);
}

Site *plan_sites(Graph *model, const QuantizeOptions *options)
{
    Planner planner = {options, NEW_ARRAY(model->job, Site, model->nodes.count), graph_users(model)};
    for (int id = model->nodes.count - 1; id >= 0; id--) {
        Site *site = &planner.sites[id];
        Node *node = site->node = model->nodes.items[id];
        site->bits = options->activation_bits;
        site->is_quantized_dot = node->op == OP_DOT && is_float(node->type.element) && !node->is_constant &&
                                 node_macs(node) && !is_kept_float(node, options);
        site->is_kept_sum = could_sum_codes(node) && is_kept_float(node, options);
        mark_softmax(planner.sites, node);
        for (int k = 0; k < node->input_count; k++)
            operand_site(&planner, node, k)->feeds_dot |= site->feeds_dot || site->is_quantized_dot;
    }
    for (int id = 0; id < model->nodes.count; id++)
        plan_site(&planner, &planner.sites[id]);
    for (int i = 0; i < model->outputs.count && options->integer_io; i++)
        store_result(&planner.sites[model->outputs.items[i].node->id]);
    for (int i = 0; i < model->states.count && options->integer_io; i++)
        store_result(&planner.sites[model->states.items[i].next->id]);
    return planner.sites;
}
