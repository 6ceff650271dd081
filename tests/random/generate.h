/* Makes valid graphs of primitives from a seed. */
#ifndef TENON_TESTS_RANDOM_GENERATE_H
#define TENON_TESTS_RANDOM_GENERATE_H

#include "ir/build.h"

/* Adds the seed's inputs, states, nodes and outputs to a model, which may hold other seeds' already.
 * An output's name starts with a Precision. */
void generate_graph(Graph *model, uint64_t seed);

/* From this seed on, each graph is a network with more layers and rows, which suit bands. */
#define FIRST_TALL_SEED (INT64_C(1) << 32)

/* From this one on, each is a model with open sizes, and maybe several entries. See twins.h. */
#define FIRST_OPEN_SEED (INT64_C(1) << 33)

/* Whether the seed's graph is one of stresses.c. */
static inline bool seed_gives_stress(uint64_t seed)
{
    return seed % 5 == 4 && seed < FIRST_TALL_SEED;
}

/* How far a float output may stray. */
typedef enum Precision {
    PRECISION_SINGLE = 's',
    PRECISION_HALF = 'h',
    PRECISION_BRAIN = 'b',
    PRECISION_JUMPS =
        'j', /* as SINGLE, but it comes through a threshold on floats, so --dtype may change it wholly */
    PRECISION_ZERO = 'z', /* a norm of a flat input, which the default passes make exactly 0 */
} Precision;

enum {
    FLAT_INPUT = 'f', /* an input whose name starts so has one value everywhere */
    LEVEL = 101325,   /* what large readings are near */
};

/* The rest is for the generator's own files. */

typedef struct Dice {
    uint64_t state;
} Dice;

uint64_t roll(Dice *dice);
int64_t between(Dice *dice, int64_t low, int64_t high); /* both included */
double real_between(Dice *dice, double low, double high);
bool one_in(Dice *dice, int chances);

#define ANY_OF(dice, ...) \
    ((int64_t[]){__VA_ARGS__})[between(dice, 0, COUNT_OF(((int64_t[]){__VA_ARGS__})) - 1)]

/* Floats lie within `size` of 0. Integers are small, extreme or anything, by a choice made per tensor. */
Tensor *random_tensor(Job *job, Dice *dice, Element element, Shape shape, double size);

typedef struct Value {
    Node *node;
    double size;     /* of floats: roughly the largest magnitude */
    bool is_rounded; /* implementations may differ in its last bits, so no threshold may read it */
    bool jumps;
} Value;

typedef struct Generator {
    Graph *model;
    Graph *graph; /* the model, or the body being built */
    Dice dice;
    uint64_t seed;
    Element real; /* the one float type in which it computes */
    LIST(Value) values;
    int names;
} Generator;

Node *random_constant(Generator *generator, Element element, Shape shape, double size);
Value random_input(Generator *generator, Element element, Shape shape);
Geometry random_geometry(Dice *dice, int rank, Shape input);
Codes random_codes(Dice *dice, Element element, Rounding rounding);

/* Values that nothing reads become the outputs. */
void keep_value(Generator *generator, Value value);

/* Layers as real models have them, which reach the tuned kernels. */
void generate_network(Generator *generator, bool is_quantized);

/* Special kernels, long sums, cancellation and norms. */
void generate_stress(Generator *generator);

/* States, loops and branches whose tensors are updated in part, with readers before and after. */
void generate_updates(Generator *generator);

/* Maps that share terms and have several results, and then any primitives. */
void generate_siblings(Generator *generator);

/* Any primitive on any type and shape. */
void generate_primitives(Generator *generator, int steps);

/* Parts of the latter. A step may refuse, and is then left out. */
Element random_element(Generator *generator);
Value operand_like(Generator *generator, Element element, Shape shape, bool may_broadcast);
Value derived(Node *node, Value a, Value b);
Value random_map(Generator *generator, Value x);
Value random_loop(Generator *generator, Value x);
Value random_branch(Generator *generator, Value x);
Value random_state(Generator *generator, Value x);

#endif
