/* The reader's own state, for the files that walk graphs. Plain lowerings need only lowering.h. */
#ifndef TENON_IMPORT_ONNX_READER_H
#define TENON_IMPORT_ONNX_READER_H

#include "import/import.h"
#include "import/onnx/file.h"
#include "import/onnx/lowering.h"

enum { OLDEST_OPSET = 7, NEWEST_OPSET = 27, BYTES_PER_STEP = 256 };

/* A tensor, a sequence of tensors, or (with neither) an optional that is empty. */
typedef struct OnnxValue {
    Node *tensor;
    const NodeList *sequence;
    bool omitted; /* an input of a function that its caller left out */
    /* It comes from something refused, and is a guess that lets the reader go on and find more to refuse. */
    bool doubtful;
} OnnxValue;

typedef LIST(OnnxValue) OnnxValueList;

typedef struct OnnxProblem {
    const char *kind; /* "layer", "input", ... */
    const char *name;
    const char *op; /* NULL but for a layer */
    const char *message;
} OnnxProblem;

typedef struct OnnxReader {
    Job *job;
    OnnxFile file;
    ImportOptions *options;
    Table operators; /* OnnxOperator, by onnx_operator_key() */
    Table functions; /* Wire__Function, likewise */
    Table symbols;   /* the size of each named dimension of the inputs; -1 if they disagree */
    LIST(OnnxProblem) problems;
    int64_t steps;     /* nodes lowered and names bound, each time that a body or a function is expanded */
    int64_t unknowns;  /* how often a value was refused for not being known at compile time */
    const char *fatal; /* why reading cannot go on */
} OnnxReader;

/* One expansion of the model's graph, a body or a function. */
typedef struct OnnxScope OnnxScope;
struct OnnxScope {
    OnnxReader *reader;
    const OnnxScope *outer; /* whose names it sees too */
    Graph *graph;
    Table values;           /* OnnxValue */
    Table declarations;     /* Wire__Declaration */
    const Table *opsets;    /* Wire__Opset, by domain */
    const Table *arguments; /* Wire__Attribute, as the function's caller gave them */
    const char *prefix;     /* of layer names */
    int depth;
};

typedef struct OnnxAttribute {
    const char *name;
    const Wire__Attribute *stored;
    bool read;
} OnnxAttribute;

struct OnnxSite {
    OnnxScope *scope;
    const Wire__Node *stored;
    LIST(OnnxAttribute) attributes;
    const OnnxValue **inputs; /* NULL where omitted */
    bool *inputs_read;
    OnnxValue **outputs; /* NULL until set */
    bool doubtful;       /* an input is, so a refusal may be a mere consequence... */
    bool certain;        /* ...unless this is set */
};

/* model.c */
Type onnx_declared_type(const OnnxReader *reader,
                        const Wire__Declaration *declaration); /* symbols filled in */

/* custom.c: false if the user gave no function for the operator. Its attributes follow its inputs, by name.
 */
bool onnx_lower_custom(OnnxNode *node);

/* walk.c */
void onnx_take_steps(OnnxReader *reader, size_t count); /* refuses past the limit on expansion */
void onnx_add_opsets(Job *job, Table *table, Wire__Opset *const *opsets, size_t count);
void onnx_bind(OnnxScope *scope, const char *name, OnnxValue value);
const OnnxValue *onnx_find(const OnnxScope *scope, const char *name); /* NULL if nothing gives it */
OnnxValue onnx_guess(Graph *graph, Type type);
void onnx_bind_initializers(OnnxScope *scope, const Wire__Graph *graph);
void onnx_lower_graph(OnnxScope *scope, const Wire__Graph *graph);

/* Lowers the body in the attribute `name` into `graph`, and gives its outputs. */
OnnxValueList onnx_expand_body(OnnxNode *node, const char *name, Graph *graph, OnnxValueList inputs);

/* operators.c */
const char *onnx_operator_key(Job *job, const char *domain, const char *name, const char *overload);
void onnx_register_operators(OnnxReader *reader);
void onnx_check_opset(OnnxNode *node);
_Noreturn void onnx_refuse_operator(OnnxNode *node);

/* lowering.c */
const Wire__Graph *onnx_body(OnnxNode *node, const char *name);
OnnxValue onnx_input_value(OnnxNode *node, int index);
void onnx_set_output_value(OnnxNode *node, int index, OnnxValue value);

_Noreturn void onnx_refuse_unknown(OnnxNode *node, Node *value, const char *what);

#endif
