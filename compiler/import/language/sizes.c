/* Open sizes as values: their declarations, their arithmetic, and what a run requires of them. */
#include "import/language/operators.h"

#include "ir/build_open.h"
#include "ir/sizes.h"
#include "support/numbers.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

Value size_value(const Length *length)
{
    return length_is_constant(length) ? integer_value(length->constant)
                                      : (Value){.kind = VALUE_SIZE, .size = {length, NULL}};
}

const Length *open_part(const Translator *translator, const Value *value)
{
    if (value->kind == VALUE_CONDITION)
        return length_subtract(translator->job, value->condition.right, value->condition.left);
    if (value->kind != VALUE_SIZE)
        return NULL;
    return length_is_constant(value->size.dividend) ? value->size.divisor : value->size.dividend;
}

/* Of a size or a whole number. The divisor is never NULL here. */
static Fraction as_fraction(Translator *translator, const Value *value)
{
    Job *job = translator->job;
    Fraction fraction =
        value->kind == VALUE_SIZE
            ? value->size
            : (Fraction){length_constant(job, as_integer(translator, value, -INT64_MAX, INT64_MAX)), NULL};
    fraction.divisor = fraction.divisor ? fraction.divisor : length_constant(job, 1);
    return fraction;
}

static const Length *rounded_down(Translator *translator, Fraction fraction)
{
    const Length *quotient = length_quotient(translator->job, fraction.dividend, fraction.divisor);
    if (!quotient)
        refuse_open(translator->job, fraction.divisor,
                    "%s may be negative, so it cannot be divided by an open size",
                    length_text(translator->job, fraction.dividend));
    return quotient;
}

/* With the size fixed, a fraction would be refused here. With it open, the run is. */
const Length *as_length(Translator *translator, const Value *value)
{
    if (value->kind != VALUE_SIZE)
        return length_constant(translator->job, as_integer(translator, value, -MAX_ELEMENTS, MAX_ELEMENTS));
    if (!value->size.divisor)
        return value->size.dividend;
    const Length *quotient = rounded_down(translator, value->size);
    require_equal(translator->place.graph, length_multiply(translator->job, quotient, value->size.divisor),
                  value->size.dividend);
    return quotient;
}

Shape as_shape(Translator *translator, const Value *value)
{
    ValueList items = value->kind == VALUE_LIST ? value->list : (ValueList){(Value *)value, 1, 1};
    bool is_open = false;
    for (int i = 0; i < items.count; i++)
        is_open = is_open || items.items[i].kind == VALUE_SIZE;
    if (!is_open)
        return as_integers(translator, value);
    Shape shape = SCALAR_SHAPE;
    for (int i = 0; i < items.count; i++)
        append_dimension(translator, &shape, &items.items[i], -MAX_ELEMENTS);
    return shape;
}

void append_dimension(Translator *translator, Shape *shape, const Value *value, int64_t lowest)
{
    Job *job = translator->job;
    if (value->kind != VALUE_SIZE) {
        shape_append(job, shape, as_integer(translator, value, lowest, MAX_ELEMENTS));
        return;
    }
    const Length *length = as_length(translator, value);
    if (length->high > MAX_ELEMENTS)
        fail_expecting(translator, value, format(job, "a size within the limit of %" PRId64, MAX_ELEMENTS));
    shape_append_length(job, shape, length);
}

static Value fraction_value(Translator *translator, const Length *dividend, const Length *divisor)
{
    Job *job = translator->job;
    if (divisor->high < 0)
        return fraction_value(translator, length_times(job, dividend, -1), length_times(job, divisor, -1));
    if (divisor->low <= 0)
        refuse_open(job, divisor, "this may divide by zero");
    const Length *quotient = length_exact_quotient(job, dividend, divisor);
    if (!quotient && length_is_constant(dividend) && length_is_constant(divisor))
        return real_value((double)dividend->constant / (double)divisor->constant);
    return quotient ? size_value(quotient) : (Value){.kind = VALUE_SIZE, .size = {dividend, divisor}};
}

static void require_whole_numbers(Translator *translator, const Value *a, const Value *b)
{
    const Value *number = a->kind == VALUE_NUMBER ? a : b;
    if (number->kind == VALUE_NUMBER && number->number.kind == NUMBER_REAL)
        refuse_open(translator->job, open_part(translator, number == a ? b : a),
                    "an open size cannot meet %s, unless f32(...) makes it a tensor",
                    describe_value(translator, number));
}

Value calculate_sizes(Translator *translator, char sign, const Value *left, const Value *right)
{
    Job *job = translator->job;
    require_whole_numbers(translator, left, right);
    Fraction a = as_fraction(translator, left);
    Fraction b = as_fraction(translator, right);
    spend_steps(translator, 16);
    const Length *first = length_multiply(job, a.dividend, sign == '*' ? b.dividend : b.divisor);
    const Length *divisor = length_multiply(job, a.divisor, sign == '/' ? b.dividend : b.divisor);
    if (sign == '+' || sign == '-')
        first = (sign == '+' ? length_add : length_subtract)(job, first,
                                                             length_multiply(job, b.dividend, a.divisor));
    return fraction_value(translator, first, divisor);
}

/* True or false, if that is so in every run. */
static Value condition_value(Job *job, Requirement condition)
{
    const Length *slack = length_subtract(job, condition.right, condition.left);
    if (slack->high < 0 || (condition.is_equality && slack->low > 0))
        return bool_value(false);
    if (slack->low >= 0 && (!condition.is_equality || !slack->high))
        return bool_value(true);
    return (Value){.kind = VALUE_CONDITION, .condition = condition};
}

/* An infinity is past any size. */
static Fraction compared_fraction(Translator *translator, const Value *value, const Value *other)
{
    if (value->kind != VALUE_NUMBER)
        return as_fraction(translator, value);
    Value number =
        isinf(value->number.real) ? integer_value((value->number.real < 0 ? -1 : 1) * MAX_SCORES) : *value;
    require_whole_numbers(translator, &number, other);
    return as_fraction(translator, &number);
}

Value compare_sizes(Translator *translator, Function function, const Value *left, const Value *right)
{
    Job *job = translator->job;
    Fraction a = compared_fraction(translator, left, right);
    Fraction b = compared_fraction(translator, right, left);
    spend_steps(translator, 16);
    return condition_value(
        job, (Requirement){length_plus(job, length_multiply(job, a.dividend, b.divisor), function == FN_LESS),
                           length_multiply(job, b.dividend, a.divisor), function == FN_EQUAL});
}

Value floor_size(Translator *translator, const Value *value)
{
    return size_value(rounded_down(translator, as_fraction(translator, value)));
}

Value extreme_size(Translator *translator, Function function, const Value *a, const Value *b)
{
    const Value *number = a->kind == VALUE_NUMBER ? a : b;
    if (number->kind == VALUE_NUMBER && isinf(number->number.real))
        return (number->number.real < 0) == (function == FN_MIN) ? *number : number == a ? *b : *a;
    Fraction left = compared_fraction(translator, a, b);
    Fraction right = compared_fraction(translator, b, a);
    Job *job = translator->job;
    const Length *extreme = (function == FN_MIN ? length_min : length_max)(
        job, length_multiply(job, left.dividend, right.divisor),
        length_multiply(job, right.dividend, left.divisor));
    return fraction_value(translator, extreme, length_multiply(job, left.divisor, right.divisor));
}

Node *size_node(Translator *translator, const Value *value, Element element)
{
    Graph *graph = translator->place.graph;
    if (value->kind == VALUE_CONDITION && element == BOOL)
        return build_binary(graph, value->condition.is_equality ? FN_EQUAL : FN_LESS_EQUAL,
                            build_length(graph, I64, value->condition.left),
                            build_length(graph, I64, value->condition.right));
    if (value->kind == VALUE_CONDITION || element == BOOL)
        fail_expecting(translator, value,
                       format(graph->job, "a value of type %s", element_name(graph->job, element)));
    if (is_float(element) && value->size.divisor) {
        Element wide = element == F64 ? F64 : F32;
        return build_cast(graph,
                          build_binary(graph, FN_DIV, build_length(graph, wide, value->size.dividend),
                                       build_length(graph, wide, value->size.divisor)),
                          element);
    }
    const Length *length = as_length(translator, value);
    if (!is_float(element) && (length->low < element_min(element) || length->high > element_max(element)))
        fail_expecting(translator, value,
                       format(graph->job, "a number that fits %s", element_name(graph->job, element)));
    return build_length(graph, element, length);
}

void require_of_runs(Translator *translator, const Value *condition)
{
    Requirement wanted = condition->condition;
    (wanted.is_equality ? require_equal : require_at_most)(translator->place.graph, wanted.left,
                                                           wanted.right);
}

void require_fixed_axes(const Invocation *call, const Node *x, unsigned axes)
{
    for (int axis = 0; axis < x->type.shape.rank; axis++)
        if (axes >> axis & 1 && shape_open(&x->type.shape, axis))
            refuse_open(call->job, x->type.shape.lengths[axis], "%s needs the size of axis %d of %s",
                        call->called->name, axis, type_text(call->job, x->type));
}

/* The length that --shape gives the first input's axis that has just this name, or NULL. */
static const Length *length_from_shapes(Translator *translator, const Syntax *model, const char *identifier,
                                        const char *name)
{
    for (int i = 0; i < model->items.count; i++) {
        const Syntax *port = model->items.items[i];
        const Setting *setting = take_setting(translator->options->shapes, port_names(port));
        const Syntax *type = port->type && port->type->kind == SYNTAX_QUANT ? port->type->value : port->type;
        for (int axis = 0; setting && type && axis < type->items.count && axis < MAX_RANK; axis++) {
            const Syntax *dim = type->items.items[axis];
            if (dim->kind != SYNTAX_NAME || strcmp(dim->text, identifier) != 0)
                continue;
            const char *names[MAX_RANK] = {0};
            names[axis] = name;
            Shape shape = parse_shape(translator->job, "--shape", setting,
                                      (PortNames){.dim_names = names, .dim_count = MAX_RANK}, 0);
            return axis < shape.rank ? shape_length(translator->job, shape, axis) : NULL;
        }
    }
    return NULL;
}

static int64_t range_end(Translator *translator, const Syntax *syntax, bool is_upper)
{
    Value end = evaluate(translator, syntax, (Demand){0});
    if (end.kind != VALUE_SIZE || end.size.divisor)
        return as_integer(translator, &end, 0, MAX_ELEMENTS);
    return clamp64(is_upper ? end.size.dividend->high : end.size.dividend->low, 0, MAX_ELEMENTS);
}

static const Length *declared_length(Translator *translator, const Syntax *range, const char *name)
{
    Job *job = translator->job;
    Syntax *const *ends = range->items.items;
    int64_t low = range_end(translator, ends[0], false);
    int64_t high = range_end(translator, ends[1] ? ends[1] : ends[0], true);
    if (low > high)
        fail_at(translator, range, "the range %" PRId64 "..%" PRId64 " holds no size", low, high);
    return low == high ? length_constant(job, low)
                       : length_of_size(job, size_like(job, (Size){name, low, high, false}));
}

void declare_size(Translator *translator, const Syntax *syntax, void *model)
{
    Job *job = translator->job;
    const char *name = syntax->label ? syntax->label : syntax->text;
    const Length *given = import_size(job, translator->options, name);
    given = given ? given : length_from_shapes(translator, model, syntax->text, name);
    const Length *declared = declared_length(translator, syntax->value, name);
    const Length *length = given && !syntax->is_final ? given : declared;
    if (given && given != length)
        fail_at(translator, syntax,
                "this model was written for %s=%" PRId64 "..%" PRId64
                " alone; for another size, write it again from its source",
                one_line(job, name), length->low, length->high);
    if (syntax->is_final)
        length_list_sizes(job, length, &translator->final_sizes);
    define_variable(translator, syntax, ROLE_CONSTANT, size_value(length));
}

static Value apply_size(Invocation *call)
{
    return tensor_value(build_length(call->graph, I64, as_length(call->translator, argument(call, "size"))));
}

static Value apply_find_size(Invocation *call)
{
    int64_t low =
        argument(call, "low") ? as_integer(call->translator, argument(call, "low"), 0, MAX_ELEMENTS - 1) : 0;
    int64_t high = as_integer(call->translator, argument(call, "high"), low + 1, MAX_ELEMENTS);
    const Length *length = build_found_size(call->graph, tensor_argument(call, "count"), low, high);
    length_list_sizes(call->job, length, &call->translator->final_sizes);
    Value results = {.kind = VALUE_RESULTS};
    PUSH(call->job, results.list, tensor_value(call->graph->nodes.items[call->graph->nodes.count - 1]));
    PUSH(call->job, results.list, size_value(length));
    return results;
}

const Operator size_operators[] = {
    {"@size", "size", apply_size, 0},
    {"@find_size", "count | low? high", apply_find_size, 0},
    {0},
};
