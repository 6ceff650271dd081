/* The walk over a model's subgraphs, as the operators with bodies and variables see it. */
#ifndef TENON_IMPORT_TFLITE_READER_H
#define TENON_IMPORT_TFLITE_READER_H

#include "import/cut/cut.h"
#include "import/noise.h"
#include "import/tflite/schema.h"
#include "ops/counts.h"
#include "support/table.h"

/* A variable tensor, or a resource variable. It becomes a state once its type is known. */
typedef struct Variable {
    const char *name;
    int state;   /* index in the model's states */
    Node *value; /* at this point of the run; NULL until it is a state */
} Variable;

/* What the entries of one file know of each other's variables. */
typedef struct SharedVariables {
    Table names;        /* by key; no two keys have the same */
    Table repeats;      /* by name: how many keys have wanted it */
    Table first_values; /* by name */
} SharedVariables;

typedef struct BlockWeights BlockWeights;
typedef struct OpenSlice OpenSlice;

/* What a tensor holds: a node, or a variable. Both are NULL before it is computed. */
typedef struct Value {
    Node *node;
    Variable *variable;
    const OpenSlice *open_slice; /* instead of either; see row_update.h */
    Node *imaginary;             /* of a complex tensor, whose real part is `node` */
    const BlockWeights *blocks;  /* the codes behind `node`; may be NULL */
    /* Of a list of tensors, which `node` stacks. That is NULL until their shape is known: they are zeros. */
    const Length *list_length;
    Compression compression; /* of a constant, in the file */
    bool is_stand_in;        /* for what a refused layer would have given */
} Value;

typedef struct Failure {
    const Layer *layer;
    const char *cause;
    const CutLayer *place; /* the entry's own operator, in which it lies */
} Failure;

typedef LIST(Failure) FailureList;

enum { MOST_FAILURES = 500 }; /* reading stops there */

typedef struct Reader {
    Job *job;
    ImportOptions *options;
    Graph *model;
    Counts *counts;
    Cut *cut;
    Noise noise;
    FlatVector codes, subgraphs, buffers;
    Table table_codes; /* see compressed.h */
    Table builtins, variables_by_name;
    LIST(Variable *) variables; /* in the order of the model's states */
    SharedVariables *shared;    /* NULL unless several entries are read */
    bool initializing;          /* inside CALL_ONCE */
    int depth;
    int strided_buffers;     /* CIRCULAR_BUFFERs in a row that state no period */
    int64_t tensors_visited; /* bodies can be lowered many times over */
    FailureList failures;
} Reader;

/* One lowering of a subgraph. */
typedef struct Scope {
    Reader *reader;
    Graph *graph;
    int64_t index;
    FlatVector tensors, inputs, outputs, operators;
    Value *values;      /* by tensor */
    const char **names; /* likewise, and all different; NULL but for an entry's own subgraph */
    Node *goes_on;      /* if the latest operator may end the run: whether it does not */
} Scope;

Scope scope_open(Reader *reader, Graph *graph, int64_t subgraph);
FlatTable scope_tensor(const Scope *scope, int64_t index);
Value scope_value(Scope *scope, int64_t index); /* refuses a tensor that has none yet */
void scope_set(Scope *scope, int64_t index, Value value);
Variable *scope_tensor_variable(Scope *scope, int64_t index); /* the state that holds it */

/* Lowers each operator in turn. What is refused is added to the reader's failures. */
void scope_lower(Scope *scope);

/* Made on first use. */
Variable *variable_named(Reader *reader, const char *key, const char *name);

/* Makes the variable a state, unless it is one. It starts as real zeros, or else as codes of 0. */
void variable_declare(Reader *reader, Variable *variable, Type type, bool starts_at_real_zero);
void variable_assign(Reader *reader, Variable *variable, Node *value);

/* A variable has one first value, though only one entry may initialize it. */
void agree_on_first_values(const SharedVariables *shared, GraphList entries);

#endif
