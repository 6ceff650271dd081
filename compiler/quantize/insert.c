#include "quantize/insert.h"

#include "ir/build.h"
#include "ir/interpret.h"

typedef struct Inserter {
    Site *sites;
    const RoundedWeights *weights;
    int next_id; /* as it was when the sites were planned */
} Inserter;

static Node *to_codes(Graph *graph, Node *x, Grid grid)
{
    return build_quantize(graph, build_cast(graph, x, F32), build_real(graph, F32, grid.scale),
                          build_integer(graph, I32, grid.zero),
                          (Codes){grid.element, ROUND_HALF_UP, grid.low, grid.high});
}

static Node *from_codes(Graph *graph, Node *codes, Grid grid)
{
    return build_dequantize(graph, codes, build_real(graph, F32, grid.scale),
                            build_integer(graph, I32, grid.zero));
}

/* A rescale can clamp only to one pair of bounds. Bounds per channel are applied to its codes instead. */
static Node *store(Graph *graph, Node *x, Grid grid)
{
    double bound;
    bool is_bound = (node_is_map(x, FN_MIN) || node_is_map(x, FN_MAX)) && x->inputs[1]->is_constant;
    if (!is_bound || node_is_uniform(x->inputs[1], &bound))
        return to_codes(graph, x, grid);
    Node *bounds = build_const(graph, node_value(to_codes(graph, x->inputs[1], grid)));
    return build_binary(graph, x->map.function, to_codes(graph, x->inputs[0], grid), bounds);
}

/* In f32, whatever the dot's own type, since a half type cannot hold a scale or a bias exactly. */
static Node *with_rounded_weights(Graph *graph, const Node *dot, RoundedWeights weights)
{
    Shape column = weights.codes->type.shape;
    for (int axis = 1; axis < column.rank; axis++)
        column.dims[axis] = 1;
    Tensor *bias = tensor_new(graph->job, F32, weights.bias->type.shape);
    for (int64_t row = 0; row < tensor_count(bias); row++)
        tensor_set_real(bias, row,
                        tensor_real(weights.bias, row) * tensor_real(weights.scales, row) *
                            weights.input_scale);
    Node *scales = build_const(graph, tensor_reshaped(graph->job, weights.scales, column));
    Node *values =
        build_dequantize(graph, build_const(graph, weights.codes), scales, build_integer(graph, I32, 0));
    return build_dot(graph, build_cast(graph, dot->inputs[0], F32), values, build_const(graph, bias),
                     dot->dot, F32);
}

/* find-integers would turn a sum of codes into integers again, here and in every later compilation. It does
 * not follow a fused multiply-add, and this one changes no value. */
static Node *hide_codes(Graph *graph, Node *x)
{
    Node *operands[] = {x, build_real(graph, x->type.element, 1), build_real(graph, x->type.element, -0.0)};
    return graph_add(
        graph,
        (Node){.op = OP_MAP, .inputs = operands, .input_count = COUNT_OF(operands), .map.function = FN_FMA});
}

static Node *insert_at(Graph *graph, Node *node, void *argument)
{
    Inserter *inserter = argument;
    int id = inserter->next_id++;
    Site *site = &inserter->sites[id];
    ASSERT(site->node == node);
    Element element = node->type.element;
    Node *value = node;
    if (site->is_kept_sum)
        node->inputs[0] = hide_codes(graph, node->inputs[0]);
    if (site->moments)
        value = with_rounded_weights(graph, node, inserter->weights[id]);
    else if (node_is_map(node, FN_CAST) && is_float(element) && is_integer(node->inputs[0]->type.element) &&
             element_bits(node->inputs[0]->type.element) <= 16)
        value = from_codes(graph, node->inputs[0], (Grid){.scale = 1});
    /* After a pool, a pad or a gather the pair changes nothing, but gives a table codes to start from. */
    if (site->is_stored || (site->kind == KIND_CODES && node->op != OP_VIEW)) {
        Grid grid = grid_owner(site)->grid;
        value = from_codes(graph, store(graph, value, grid), grid);
    }
    return build_cast(graph, value, element);
}

static const Quantization *quantization_of(Job *job, Grid grid)
{
    return quantization_per_tensor(job, grid.scale, (int32_t)grid.zero);
}

/* The input or state behind each quantizer already holds codes. */
static Node *skip_quantizer(Graph *graph, Node *node, void *unused)
{
    (void)unused;
    if (!node_is_map(node, FN_QUANTIZE))
        return node;
    Node *codes = node_is_map(node->inputs[0], FN_CAST) ? node->inputs[0]->inputs[0] : node->inputs[0];
    if (codes->input_count || codes->type.element != node->type.element || !codes->type.quantization)
        return node;
    Element element = codes->type.element;
    bool is_whole = node->map.low == element_min(element) && node->map.high == element_max(element);
    return is_whole ? codes : build_clamp(graph, codes, (double)node->map.low, (double)node->map.high);
}

static void retype(Node *node, Grid grid)
{
    node->type.element = grid.element;
    node->type.quantization = quantization_of(node->graph->job, grid);
}

/* The grids of the ports, found before rewriting renumbers the nodes. A float port has an element. */
static Grid *port_grids(Job *job, Site *sites, PortList ports)
{
    Grid *grids = NEW_ARRAY(job, Grid, ports.count);
    for (int i = 0; i < ports.count; i++)
        grids[i] = grid_owner(&sites[ports.items[i].node->id])->grid;
    return grids;
}

static void make_state_integer(Graph *model, State *state, Grid grid)
{
    model->layer = state->next->layer;
    state->next = to_codes(model, state->next, grid);
    state->initial = node_value(to_codes(model, build_const(model, state->initial), grid));
    retype(state->node, grid);
}

void insert_quantizers(Graph *model, Site *sites, const RoundedWeights *weights, bool integer_io)
{
    Job *job = model->job;
    const Grid *inputs = port_grids(job, sites, model->inputs);
    const Grid *outputs = port_grids(job, sites, model->outputs);
    Grid *states = NEW_ARRAY(job, Grid, model->states.count);
    for (int i = 0; i < model->states.count; i++)
        states[i] = sites[model->states.items[i].node->id].grid;
    graph_rewrite(model, insert_at, &(Inserter){sites, weights, 0});
    if (!integer_io)
        return;
    for (int i = 0; i < model->outputs.count; i++) {
        Port *port = &model->outputs.items[i];
        model->layer = port->node->layer;
        if (outputs[i].element) {
            port->node = to_codes(model, port->node, outputs[i]);
            port->quantization = quantization_of(job, outputs[i]);
        }
    }
    for (int i = 0; i < model->states.count; i++)
        if (states[i].element)
            make_state_integer(model, &model->states.items[i], states[i]);
    for (int i = 0; i < model->inputs.count; i++) {
        Port *port = &model->inputs.items[i];
        if (inputs[i].element) {
            retype(port->node, inputs[i]);
            port->quantization = port->node->type.quantization;
        }
    }
    graph_rewrite(model, skip_quantizer, NULL);
}
