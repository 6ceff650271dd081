/* The user's own C functions, which a model may call. */
#ifndef TENON_IMPORT_KERNELS_H
#define TENON_IMPORT_KERNELS_H

#include "import/import.h"

/* Refuses a symbol or a header that could not stand in generated C as just that. */
void require_callable(Job *job, const Call *call);

/* From --kernel OP=FUNCTION[,facts][,scratch=BYTES][,state=BYTES][:HEADER]. */
CustomOperator custom_operator_from(Job *job, Setting setting);

/* NULL unless --kernel names the operator. */
const CustomOperator *find_custom_operator(const ImportOptions *options, const char *name);

/* One layer of a custom operator, as its file has it. */
typedef struct CustomLayer {
    const CustomOperator *custom;
    NodeList inputs; /* and then its options */
    LIST(Type) outputs;
} CustomLayer;

/* What the reader needs to declare the layer's state, if the operator has one. No two names are the same. */
Type custom_state_type(Job *job, const CustomLayer *layer);
const char *custom_state_name(Job *job, const CustomOperator *custom);

/* Its first results are the layer's outputs. `*state`, if the operator has one, becomes its next value. */
Node *build_custom_call(Graph *graph, CustomLayer layer, Node **state);

/* kernel_facts.c */
Node *build_facts(Graph *graph, NodeList inputs, const Type *outputs, int output_count);

#endif
