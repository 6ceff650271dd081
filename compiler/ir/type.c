#include "ir/type.h"

#include "support/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

int64_t element_min(Element element)
{
    return is_signed(element) ? -element_max(element) - 1 : 0;
}

int64_t element_max(Element element)
{
    int value_bits = element_bits(element) - is_signed(element);
    return value_bits >= 63 ? INT64_MAX : (INT64_C(1) << value_bits) - 1;
}

const char *element_name(Job *job, Element element)
{
    if (element == BOOL || element == BF16)
        return element == BOOL ? "bool" : "bf16";
    return format(job, "%c%d",
                  is_float(element)    ? 'f'
                  : is_signed(element) ? 'i'
                                       : 'u',
                  element_bits(element));
}

Element element_named(const char *name)
{
    static const struct {
        const char *name;
        Element element;
    } named[] = {{"bool", BOOL}, {"f16", F16}, {"bf16", BF16}, {"f32", F32}, {"f64", F64}};
    for (int i = 0; i < COUNT_OF(named); i++)
        if (!strcmp(name, named[i].name))
            return named[i].element;
    if ((name[0] != 'i' && name[0] != 'u') || name[1] < '1' || name[1] > '9')
        return NO_ELEMENT;
    char *end;
    long bits = strtol(name + 1, &end, 10);
    return *end || bits > 64 ? NO_ELEMENT : integer_element(name[0] == 'i', (int)bits);
}

void shape_check_within(Job *job, Shape shape, int64_t limit)
{
    if (shape.rank < 0 || shape.rank > MAX_RANK)
        refuse(job, "rank %d passes the limit of %d", shape.rank, MAX_RANK);
    int64_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t dim = shape.dims[axis];
        if (dim < 0)
            refuse(job, "the shape %s has a negative dimension", shape_text(job, shape));
        if (dim > MAX_ELEMENTS || dim > limit / count)
            refuse(job, "the shape %s passes the limit of %" PRId64 " elements", shape_text(job, shape),
                   dim > MAX_ELEMENTS ? MAX_ELEMENTS : limit);
        count *= dim ? dim : 1;
    }
}

void shape_check(Job *job, Shape shape)
{
    shape_check_within(job, shape, MAX_ELEMENTS);
}

void shape_append(Job *job, Shape *shape, int64_t dim)
{
    if (shape->rank == MAX_RANK)
        refuse(job, "rank %d passes the limit of %d", MAX_RANK + 1, MAX_RANK);
    shape->dims[shape->rank++] = dim;
}

int64_t shape_count(Shape shape)
{
    return shape_product(shape, 0, shape.rank);
}

int64_t shape_product(Shape shape, int first, int end)
{
    int64_t product = 1;
    for (int axis = first; axis < end; axis++)
        product *= shape.dims[axis];
    return product;
}

int64_t shape_channels(Shape shape)
{
    return shape.rank ? shape.dims[shape.rank - 1] : 1;
}

bool shape_equal(Shape a, Shape b)
{
    return a.rank == b.rank && !memcmp(a.dims, b.dims, (size_t)a.rank * sizeof *a.dims);
}

Shape shape_broadcast(Job *job, Shape a, Shape b)
{
    Shape result = a.rank > b.rank ? a : b;
    for (int back = 1; back <= a.rank && back <= b.rank; back++) {
        int64_t left = a.dims[a.rank - back];
        int64_t right = b.dims[b.rank - back];
        if (left != right && left != 1 && right != 1)
            refuse(job, "the shapes %s and %s do not broadcast", shape_text(job, a), shape_text(job, b));
        result.dims[result.rank - back] = left == 1 ? right : left;
    }
    return result;
}

void shape_strides(Shape shape, int64_t *strides)
{
    int64_t stride = 1;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        strides[axis] = stride;
        stride *= shape.dims[axis];
    }
}

int shape_axis(Job *job, Shape shape, int64_t axis)
{
    if (axis < -shape.rank || axis >= shape.rank)
        refuse(job, "the shape %s has no axis %" PRId64, shape_text(job, shape), axis);
    return (int)(axis < 0 ? axis + shape.rank : axis);
}

const char *shape_text(Job *job, Shape shape)
{
    Text text = {.job = job};
    for (int axis = 0; axis < shape.rank; axis++)
        text_print(&text, "%s%" PRId64, axis ? ", " : "", shape.dims[axis]);
    return format(job, "[%s]", text_string(&text));
}

void shape_broadcast_strides(Shape operand, Shape result, int64_t *strides)
{
    int64_t stride = 1;
    for (int back = 1; back <= result.rank; back++) {
        int64_t dim = back <= operand.rank ? operand.dims[operand.rank - back] : 1;
        strides[result.rank - back] = dim == 1 ? 0 : stride;
        stride *= dim;
    }
}

bool shape_next_index(const Shape *shape, int64_t *index)
{
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        if (++index[axis] < shape->dims[axis])
            return true;
        index[axis] = 0;
    }
    return false;
}

int64_t type_bytes(Type type)
{
    return shape_count(type.shape) * element_size(type.element);
}

bool type_equal(Type a, Type b)
{
    return a.element == b.element && shape_equal(a.shape, b.shape);
}

const char *type_text(Job *job, Type type)
{
    return format(job, "%s%s", element_name(job, type.element), shape_text(job, type.shape));
}
