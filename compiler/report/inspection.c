#include "report/inspection.h"

#include "host/cases.h"
#include "host/worst_cases.h"
#include "ir/interval_math.h"
#include "ir/intervals.h"

static OutputFileList worst_files(const Graph *model, const Node *sum)
{
    Job *job = model->job;
    OutputFileList files = {0};
    Witness witness = sum_widest_witness(sum);
    Samples inputs;
    if (witness_as_inputs(model, &witness, &inputs))
        add_case_files(job, &files, ".", "input", model->inputs, inputs);
    else
        for (int i = 0; i < witness.nodes.count; i++)
            PUSH(job, files,
                 (OutputFile){format(job, "operand_%d.npy", i), write_npy(job, witness.values[i]), NULL});
    return files;
}

typedef struct Survey {
    Inspection *inspection;
    const Graph *entry;
    bool with_worst_files;
} Survey;

static SumFacts *facts_of(const Survey *survey, const Node *node)
{
    SumFacts *facts = NEW(node->graph->job, SumFacts);
    *facts =
        (SumFacts){node, node->layer, survey->entry, sum_bits_from_types(node), sum_bounds(node).hull, {0}};
    if (survey->with_worst_files && shape_count(node->type.shape))
        facts->worst_files = worst_files(survey->entry, node);
    return facts;
}

static Node *noted_for(const Table *by_layer, const Node *node)
{
    return table_get_bytes(by_layer, (const void *)&node->layer, sizeof(Layer *));
}

static void note_sums(Graph *graph, void *argument)
{
    const Survey *survey = argument;
    Table chosen = {0}; /* by layer: a dot or a pool, or else the widest add */
    for (int i = 0; i < graph->nodes.count; i++) {
        Node *node = graph->nodes.items[i];
        const Node *rival = noted_for(&chosen, node);
        bool accumulates = node->op != OP_MAP && node_is_sum(node);
        if (accumulates) {
            SumFacts *facts = facts_of(survey, node);
            table_set_bytes(graph->job, &survey->inspection->sums, (const void *)&facts->node, sizeof(Node *),
                            facts);
        }
        if (accumulates ||
            (node_is_add_of_terms(node) && shape_count(node->type.shape) &&
             (!rival || (rival->op == OP_MAP && sum_proven_bits(node) >= sum_proven_bits(rival)))))
            table_set_bytes(graph->job, &chosen, (const void *)&node->layer, sizeof(Layer *), node);
    }
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = graph->nodes.items[i];
        if (node->op == OP_MAP && noted_for(&chosen, node) == node)
            PUSH(graph->job, survey->inspection->adds, facts_of(survey, node));
    }
}

Inspection begin_inspection(GraphList entries, const char *title, const EmitOptions *options,
                            bool with_worst_files)
{
    Inspection inspection = {.title = title, .options = options};
    for (int i = 0; i < entries.count; i++) {
        infer_intervals(entries.items[i]);
        graph_visit_nested(entries.items[i], note_sums,
                           &(Survey){&inspection, entries.items[i], with_worst_files});
    }
    return inspection;
}

const SumFacts *layer_sum(const Inspection *inspection, int index)
{
    const EmittedLayer *layer = &inspection->code->layers.items[index];
    return layer->sum ? table_get_bytes(&inspection->sums, (const void *)&layer->sum, sizeof(Node *)) : NULL;
}

const Type *layer_result_type(const EmittedLayer *layer)
{
    return layer->result && layer->result->op != OP_CALL ? &layer->result->type : NULL;
}

const char *result_text(Job *job, const EmittedLayer *layer)
{
    return layer_result_type(layer) ? type_text(job, *layer_result_type(layer)) : "";
}

bool has_single_scale(const Port *port)
{
    return port->quantization && tensor_count(port->quantization->scale) == 1;
}

int proven_bits(const SumFacts *add)
{
    return interval_is_unbounded(add->range) ? 65 : interval_signed_bits(add->range);
}
