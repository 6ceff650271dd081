/* The scalar functions that a map applies. */
#ifndef TENON_IR_FUNCTION_H
#define TENON_IR_FUNCTION_H

#include "ir/tensor.h"

/* Operands share one element type, which is the result's, unless a comment says otherwise.
 * Integer arithmetic wraps, and no input is undefined. */
typedef enum Function {
    FN_ADD,
    FN_SUB,
    FN_MUL,
    FN_DIV, /* integers: toward zero, and x / 0 is 0 */
    FN_REM, /* the dividend's sign; for integers x % 0 is 0 */
    FN_POW, /* integers: a negative exponent gives 0 unless the base is 1 or -1 */
    FN_MIN, /* NaN if either is */
    FN_MAX,
    FN_NEG,
    FN_ABS,

    /* Floats only. */
    FN_SQRT,
    FN_EXP,
    FN_EXPM1,
    FN_LOG,
    FN_LOG1P,
    FN_SIGMOID,
    FN_TANH,
    FN_ERF,
    FN_SIN,
    FN_COS,
    FN_TAN,
    FN_ASIN,
    FN_ACOS,
    FN_ATAN,
    FN_ATAN2,
    FN_SINH,
    FN_COSH,
    FN_ASINH,
    FN_ACOSH,
    FN_ATANH,
    FN_FMA,   /* a * b + c, rounded once */
    FN_ROUND, /* to a whole number, by the map's rounding */

    /* These give bool. */
    FN_EQUAL,
    FN_LESS,
    FN_LESS_EQUAL,

    /* Integers, bit by bit, and bool. */
    FN_AND,
    FN_OR,
    FN_XOR,
    FN_NOT,

    /* Integers only. A negative count, or one past the width, shifts everything out. */
    FN_SHIFT_LEFT,
    FN_SHIFT_RIGHT, /* toward minus infinity */
    FN_BIT_LENGTH,  /* 0 for 0 and for negative values */

    FN_SELECT,  /* (bool, if_true, if_false) */
    FN_CAST,    /* see scalar_cast() */
    FN_BITCAST, /* between types of one width */

    /* (x, table): table[x - element_min(x's type)]. x is an integer of at most 16 bits; the table is not
     * broadcast, but has one entry for each value of that type. */
    FN_LOOKUP,

    /* (x, scale, zero): clamp(round(x / scale) + zero, low, high), dividing in the float type that x and
     * scale share. NaN gives `low`. zero is of any integer type. The result has at most 32 bits. */
    FN_QUANTIZE,

    /* (code, scale, zero): (code - zero) * scale, in scale's float type. code and zero are of any integer
     * types, and their difference is exact before it is converted. */
    FN_DEQUANTIZE,

    /* (x, multiplier, shift, zero), all of any integer types: clamp(round(x * multiplier / 2^shift) + zero,
     * low, high). The product wraps at 64 bits, and the shift is clamped to [0, 62]. */
    FN_RESCALE,

    FUNCTION_COUNT
} Function;

typedef enum Rounding {
    ROUND_HALF_EVEN,
    ROUND_HALF_AWAY, /* ties away from zero */
    ROUND_HALF_UP,   /* ties toward plus infinity */
    ROUND_HALF_TOWARD_ZERO,
    ROUND_FLOOR,
    ROUND_CEILING,
    ROUND_TOWARD_ZERO,
    ROUND_AWAY,
    /* FN_RESCALE only. TFLite's: HALF_UP by the first 31 bits of the shift, then HALF_AWAY by the rest.
     * So with its (m, e), multiplier = m and shift = 31 - e. */
    ROUND_TWICE,
    ROUNDING_COUNT
} Rounding;

enum { MAX_OPERANDS = 4 };

typedef struct Map {
    Function function;
    Rounding rounding; /* FN_ROUND, FN_QUANTIZE, FN_RESCALE */
    int64_t low, high; /* FN_QUANTIZE, FN_RESCALE; within the result's type */
} Map;

typedef enum Signature {
    TAKES_NUMBERS,
    TAKES_FLOATS,
    TAKES_INTEGERS,
    TAKES_BITS,  /* integers or bool */
    COMPARES,    /* any one type, to bool */
    TAKES_MIXED, /* see the function's comment */
} Signature;

typedef struct FunctionInfo {
    const char *name;
    int operand_count;
    Signature signature;
} FunctionInfo;

extern const FunctionInfo function_info[FUNCTION_COUNT];
extern const char *const rounding_names[ROUNDING_COUNT];

/* The definition of every function but FN_LOOKUP. */
Scalar function_apply(const Map *map, Element result, const Element *elements, const Scalar *operands);

double round_real(double value, Rounding rounding);
int64_t round_shift(int64_t value, int64_t shift, Rounding rounding); /* value / 2^shift */

#endif
