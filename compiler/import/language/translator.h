/* From the syntax tree to the graph: the state of one translation, and what its parts offer each other. */
#ifndef TENON_IMPORT_LANGUAGE_TRANSLATOR_H
#define TENON_IMPORT_LANGUAGE_TRANSLATOR_H

#include "import/cut/cut.h"
#include "import/language/value.h"
#include "support/table.h"

/* Of expressions and layers. Blocks that use blocks add their depths up. */
enum { MAX_DEPTH = 4 * MAX_NESTING };

typedef enum Role { ROLE_VARIABLE, ROLE_CONSTANT, ROLE_STATE } Role;

typedef struct Variable {
    const char *name;
    Role role;
    Value value;
    int state_index;
    const Pattern *declared; /* of a state */
} Variable;

typedef struct Scope {
    struct Scope *parent;
    bool is_body;   /* of a loop or a branch: it reads its parent's variables, and cannot assign them */
    bool is_repeat; /* one turn of a `for`: it assigns its parent's variables as if they were its own */
    Table by_name;
    LIST(Variable *) variables;
} Scope;

/* One use of a block. */
typedef struct Expansion {
    const struct Expansion *outer;
    const Syntax *definition, *call;
    int depth;
} Expansion;

/* Where the translation stands. An error puts it back as it was before the statement. */
typedef struct Place {
    Graph *graph;
    Scope *scope;
    const Expansion *expansion;
    const char *prefix; /* of names that are made up for layers and states */
    bool in_layer;      /* of the user's naming */
    int depth;          /* of expressions, through all expansions */
} Place;

typedef struct Supply Supply;

typedef struct Translator {
    Job *job;
    Source *source;
    const Syntax *file;
    ImportOptions *options;
    Cut *cut; /* of the model at hand; NULL if none is asked for */
    Place place;
    Span span;         /* what a refusal is blamed on */
    bool is_follow_up; /* the refusal stems from an error that was reported already */
    Scope globals;
    Table functions; /* the file's blocks, externs and imports */
    LIST(const Syntax *) function_list;
    Table operators;
    Table layers, made_up_names;
    Table files; /* of tensors, by path */
    Table c_arrays;
    LIST(const struct TensorFile *) weight_files;
    Supply *supply;     /* what the file's checkpoint offers; NULL if it has none */
    bool lacks_weights; /* a declared file could not be read */
    bool has_pytorch_weights;
    SizeList final_sizes; /* those whose ranges no option can change */
    Table zeros;          /* that states start as, by their type */
    int64_t steps_left;
} Translator;

/* What a statement asks of its expression. Either part may be NULL. */
typedef struct Demand {
    const char *name;
    const Pattern *type;
} Demand;

/* scopes.c */
_Noreturn void fail_at(Translator *translator, const Syntax *syntax, const char *pattern, ...) PRINTF_LIKE(3);
_Noreturn void fail_again(Translator *translator);
void spend_steps(Translator *translator, int64_t steps);
bool try_part(Translator *translator, void (*action)(Translator *, const Syntax *, void *),
              const Syntax *syntax, void *argument);
Scope *scope_new(Translator *translator, Scope *parent, bool is_body);
Variable *find_variable(const Scope *scope, const char *name);
Variable *define_variable(Translator *translator, const Syntax *name, Role role, Value value);
_Noreturn void fail_undefined(Translator *translator, const Syntax *syntax, const char *name);
const char *made_up_name(Translator *translator, const char *stem);

/* values.c: each refuses a value of another kind. */
const char *describe_value(Translator *translator, const Value *value);
_Noreturn void fail_expecting(Translator *translator, const Value *value, const char *wanted);
int64_t as_integer(Translator *translator, const Value *value, int64_t low, int64_t high);
double as_real(Translator *translator, const Value *value);
bool as_bool(Translator *translator, const Value *value);
const char *as_string(Translator *translator, const Value *value);
int as_choice(Translator *translator, const Value *value, const char *const *choices, int count);
const Pattern *as_pattern(Translator *translator, const Value *value);
Shape as_integers(Translator *translator, const Value *value); /* a list of at most MAX_RANK, or one */

/* literals.c */
Number parse_number(Translator *translator, const Syntax *syntax);
bool is_literal(const Value *value);
/* The literal as a node. One number fills the shape, whose rank may be negative. */
Node *literal_node(Translator *translator, const Value *value, Element element, Shape shape);
/* Numbers become `element`, and a tensor stays as it is. With NO_ELEMENT, only a tensor will do. */
Node *as_node(Translator *translator, const Value *value, Element element);
/* A literal in the given type, or a constant tensor, which must have it. The shape's rank may be negative. */
const Tensor *as_tensor(Translator *translator, const Value *value, Element element, Shape shape);

/* sizes.c */
void declare_size(Translator *translator, const Syntax *syntax, void *model);
Value size_value(const Length *length); /* a number, if it is constant */
const Length *open_part(const Translator *translator,
                        const Value *value); /* NULL but for a size or a condition */
const Length *as_length(Translator *translator, const Value *value);
Shape as_shape(Translator *translator, const Value *value); /* as_integers(), with open sizes */
void append_dimension(Translator *translator, Shape *shape, const Value *value, int64_t lowest);
Node *size_node(Translator *translator, const Value *value, Element element); /* of a size or a condition */
void require_of_runs(Translator *translator, const Value *condition);
/* These take sizes and whole numbers. */
Value calculate_sizes(Translator *translator, char sign, const Value *left, const Value *right);
Value compare_sizes(Translator *translator, Function function, const Value *left, const Value *right);
Value extreme_size(Translator *translator, Function function, const Value *a, const Value *b);
Value floor_size(Translator *translator, const Value *value);

/* model.c */
PortNames port_names(const Syntax *port);

/* types.c */
Value evaluate_type(Translator *translator, const Syntax *syntax, bool may_be_symbolic);
const Pattern *evaluate_annotation(Translator *translator, const Syntax *binding); /* NULL if it has none */
const char *pattern_text(Translator *translator, const Pattern *pattern);
Type pattern_type(Translator *translator, const Pattern *pattern, Shape shape);
bool pattern_matches(const Pattern *pattern, Type type);
/* Defines the symbolic dimensions that --size has, and tells whether there were any. */
bool bind_sizes(Translator *translator, const Pattern *pattern);
void bind_dimensions(Translator *translator, const Pattern *pattern, Shape shape);
/* Checks the value against a declaration, and gives it the declared quantization if it has none.
 * Nodes from `first_new` on belong to this value alone. */
Value conform(Translator *translator, const Syntax *binding, const Pattern *pattern, Value value,
              int first_new);
/* The node for a port or a state of the given type. A state may change its length along an open axis. */
Node *hand_over(Translator *translator, const Syntax *binding, const Value *value, Type type);

/* expressions.c */
Value evaluate(Translator *translator, const Syntax *syntax, Demand demand);
Value evaluate_list(Translator *translator, SyntaxList items, ValueKind kind);
Value node_results(Translator *translator, Node *source);

/* statements.c */
void run_statement(Translator *translator, const Syntax *syntax, void *unused);
void mark_failed(Translator *translator, const Syntax *name);
void run_model_statements(Translator *translator, SyntaxList statements);
/* Gives what `return` does, or no results. `demand` is for that. */
Value run_statements(Translator *translator, SyntaxList statements, Demand demand);

/* blocks.c */
Value expand_block(Translator *translator, const Syntax *definition, const Syntax *call, Demand demand);
/* Defines the parameters in a new scope, which becomes the current one, and gives their values. */
ValueList enter_function(Translator *translator, const Syntax *definition, const Syntax *call);

/* externs.c */
void check_extern(Translator *translator, const Syntax *definition, void *unused);
Value call_extern(Translator *translator, const Syntax *definition, const Syntax *call, Demand demand);

/* imports.c */
void check_import(Translator *translator, const Syntax *definition);
Value call_import(Translator *translator, const Syntax *definition, const Syntax *call);

/* weights.c */
void declare_weights(Translator *translator, const Syntax *syntax, void *unused);

/* shapes.c: the tensor, if it has one scale at most, so that its elements can be moved. */
Node *movable(Translator *translator, const Value *value);

/* subscripts.c */
Value subscript_tensor(Translator *translator, const Value *tensor, SyntaxList subscripts);

#endif
