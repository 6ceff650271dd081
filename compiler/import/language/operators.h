/* The functions that the language offers, and how they read their arguments. */
#ifndef TENON_IMPORT_LANGUAGE_OPERATORS_H
#define TENON_IMPORT_LANGUAGE_OPERATORS_H

#include "import/language/translator.h"
#include "ops/convolution.h"

enum { MAX_PARAMETERS = 16 };

typedef struct Invocation Invocation;

typedef struct Operator {
    const char *name;
    /* Separated by spaces. "name?" is optional, "name..." takes any number, and those after "|" need their
     * names. */
    const char *parameters;
    Value (*apply)(Invocation *call);
    int variant; /* for an `apply` that serves several */
} Operator;

struct Invocation {
    Translator *translator;
    Job *job;
    Graph *graph;
    const Operator *called;
    const Syntax *syntax;
    const Pattern *declared; /* the type of what the result is assigned to, or NULL */
    int first_new;           /* the id of the first node that the call itself makes */
    const Value *arguments[MAX_PARAMETERS];
    ValueList rest; /* for "name..." */
};

/* Each ends with a row of zeros. */
extern const Operator primitive_operators[];
extern const Operator control_operators[];
extern const Operator constant_operators[];
extern const Operator plain_operators[];
extern const Operator setting_operators[];
extern const Operator size_operators[];
extern const Operator elementwise_operators[];
extern const Operator activation_operators[];
extern const Operator dot_operators[];
extern const Operator reduction_operators[];
extern const Operator normalization_operators[];
extern const Operator sequence_operators[];
extern const Operator attention_operators[];
extern const Operator audio_operators[];
extern const Operator shape_operators[];

/* calls.c */
void list_operators(Translator *translator);
Value evaluate_call(Translator *translator, const Syntax *syntax, Demand demand);
/* For infix signs: calls a built-in operator, even if the file has a block of that name. */
Value apply_operator(Translator *translator, const char *name, const Syntax *syntax, ValueList operands,
                     Demand demand);
Value invoke(Invocation *call, Demand demand);
void enter_layer(Translator *translator, const char *name, const char *op);

/* plain.c. False if the call has a tensor, or its operator works only on those. */
bool compute_plainly(const Invocation *call, Value *result);
bool plain_values_equal(Translator *translator, const Value *a, const Value *b);

/* sizes.c: refuses the operator if any of these axes, a bit each, is open. */
void require_fixed_axes(const Invocation *call, const Node *x, unsigned axes);

/* primitives.c */
Operator map_primitive(Job *job, Function function);
void order_argument(const Invocation *call, int rank, int *order);
Pad pad_arguments(const Invocation *call, int rank);

/* dots.c */
Layout layout_argument(const Invocation *call, const char *weights); /* "layout", or that of their file */
Padding window_arguments(const Invocation *call, Geometry *geometry, bool strides_by_size);

/* elementwise.c */
Value apply_element_type(Translator *translator, const Syntax *syntax, Demand demand); /* f32(x) */

/* arguments.c. Those that take `usual` give it if the argument is left out. */
Invocation invocation_from_syntax(Translator *translator, const Operator *called, const Syntax *syntax,
                                  Demand demand);
Invocation invocation_from_values(Translator *translator, const Operator *called, const Syntax *syntax,
                                  ValueList values, Demand demand);
const Value *given_argument(const Invocation *call, const char *name); /* NULL if it is left out */
const Value *argument(const Invocation *call, const char *name); /* and also if it is an optional none */
Node *tensor_argument(const Invocation *call, const char *name); /* likewise */
Node *operand_argument(const Invocation *call, const char *name,
                       Element element); /* numbers become `element` */
int64_t integer_argument(const Invocation *call, const char *name, int64_t usual);
const Length *length_argument(const Invocation *call, const char *name, int64_t usual);
double real_argument(const Invocation *call, const char *name, double usual);
bool flag_argument(const Invocation *call, const char *name, bool usual);
int choice_argument(const Invocation *call, const char *name, const char *const *choices, int count,
                    int usual);
int axis_argument(const Invocation *call, const char *name, int rank, int usual);
unsigned axes_argument(const Invocation *call, const char *name, int rank, unsigned usual);
/* A list of `count`, or one number for all. */
Shape list_argument(const Invocation *call, const char *name, int count, int64_t usual);
/* Sets the stride, the dilation and the padding of each axis from "stride", "dilation", "before", "after". */
void slide_arguments(const Invocation *call, Geometry *geometry);
/* "to", or else the declared type, or else NULL. */
const Pattern *result_pattern(const Invocation *call);
/* The element type of the first tensor among the values, or NO_ELEMENT. */
Element element_among(const Value *const *values, int count);
NodeList rest_nodes(const Invocation *call, Element element);

#endif
