#include "ops/fourier.h"

#include "ir/learned.h"
#include "ops/common.h"
#include "ops/rearrange.h"

#include <math.h>

static Node *with_length(Graph *graph, Node *x, int64_t length)
{
    Pad pad = {0};
    int axis = x->type.shape.rank - 1;
    pad.after[axis] = length - x->type.shape.dims[axis];
    if (pad.after[axis] <= 0)
        return build_slice(graph, x, axis, 0, length, 1);
    return build_pad(graph, x, as_literal(build_real(graph, x->type.element, 0)), pad);
}

static Complex both_with_length(Graph *graph, Complex x, int64_t length)
{
    Node *real = with_length(graph, x.real, length);
    return (Complex){real, with_length(graph, x.imaginary, length)};
}

static Complex both_with(Graph *graph, Function function, Complex x, Node *operand)
{
    Node *real = build_binary(graph, function, x.real, operand);
    return (Complex){real, build_binary(graph, function, x.imaginary, operand)};
}

static Complex as_complex(Graph *graph, Node *x)
{
    return (Complex){x, op_zeros(graph, x->type.element, x->type.shape)};
}

static Complex as_table(Graph *graph, Complex x, Element element)
{
    Node *real = as_literal(op_folded(graph, build_cast(graph, x.real, element)));
    return (Complex){real, as_literal(op_folded(graph, build_cast(graph, x.imaginary, element)))};
}

/* exp(sign * i * pi * n * n / length) for n < length. In a longer table, the negative n wrap round to its
 * end.
 */
static Complex chirp(Graph *graph, int64_t length, int64_t size, double sign)
{
    Tensor *cosines = table_tensor(graph->job, F64, SHAPE(size));
    Tensor *sines = table_tensor(graph->job, F64, SHAPE(size));
    for (int64_t at = 0; at < size; at++) {
        int64_t n = at < length ? at : size - at;
        double angle = sign * M_PI * (double)(n * n % (2 * length)) / (double)length;
        tensor_set_real(cosines, at, n < length ? cos(angle) : 0);
        tensor_set_real(sines, at, n < length ? sin(angle) : 0);
    }
    Node *real = build_const(graph, cosines);
    return (Complex){real, build_const(graph, sines)};
}

/* A length with a large prime factor goes by Bluestein's method: as a convolution, of a length that has none.
 */
static Complex transform(Graph *graph, Complex x, bool inverse)
{
    Element element = x.real->type.element;
    int64_t length = shape_channels(x.real->type.shape);
    if (has_butterflies(element, length))
        return op_butterflies(graph, x, inverse);
    int64_t size = 1;
    while (size < 2 * length - 1)
        size *= 2;
    Complex turns = as_table(graph, chirp(graph, length, length, inverse ? 1 : -1), element);
    Complex filter = op_butterflies(graph, chirp(graph, length, size, inverse ? -1 : 1), false);
    filter = as_table(graph, both_with(graph, FN_DIV, filter, build_integer(graph, F64, size)), element);
    x = op_butterflies(graph, both_with_length(graph, op_complex_product(graph, x, turns), size), false);
    x = op_butterflies(graph, op_complex_product(graph, x, filter), true);
    return op_complex_product(graph, both_with_length(graph, x, length), turns);
}

Complex op_from_pairs(Graph *graph, Node *x)
{
    int64_t count = shape_channels(x->type.shape) / 2;
    Node *real = build_slice(graph, x, -1, 0, count, 2);
    return (Complex){real, build_slice(graph, x, -1, 1, count, 2)};
}

Node *op_to_pairs(Graph *graph, Complex x)
{
    int rank = x.real->type.shape.rank;
    return op_merge_axes(graph, op_stack(graph, (Node *[]){x.real, x.imaginary}, 2, rank), rank - 1,
                         rank + 1);
}

Complex op_real_fourier(Graph *graph, Node *x, int64_t length)
{
    x = with_length(graph, x, length);
    if (length % 2)
        return both_with_length(graph, transform(graph, as_complex(graph, x), false), length / 2 + 1);
    return op_unpack_bins(graph, transform(graph, op_from_pairs(graph, x), false));
}

Node *op_inverse_real_fourier(Graph *graph, Complex bins, int64_t length)
{
    Element element = bins.real->type.element;
    bins = both_with_length(graph, bins, length / 2 + 1);
    if (length % 2 == 0) {
        Node *x = op_to_pairs(graph, transform(graph, op_pack_bins(graph, bins), true));
        return is_float(element) ? build_with_number(graph, FN_DIV, x, (double)length) : x;
    }
    Tensor *weights = table_tensor(graph->job, element, SHAPE(length / 2 + 1));
    for (int64_t bin = 0; bin < tensor_count(weights); bin++) /* all but the first have a mirror image */
        tensor_set_real(weights, bin, (bin ? 2 : 1) / (double)length);
    bins = both_with(graph, FN_MUL, bins, as_literal(build_const(graph, weights)));
    return transform(graph, both_with_length(graph, bins, length), true).real;
}

Node *op_fourier(Graph *graph, Node *x, Fourier fourier)
{
    Shape shape = x->type.shape;
    int64_t parts = shape_channels(shape);
    for (int back = 1; back <= 2 && back <= shape.rank; back++)
        fixed_dim(graph->job, shape, -back, "the signal of a Fourier transform");
    if (shape.rank < 2 || (parts != 1 && parts != 2))
        refuse(graph->job, "a signal's last axis must hold 1 or 2 parts, unlike that of %s",
               shape_text(graph->job, shape));
    Node *wide = op_widen(graph, x);
    Complex y = as_complex(graph, op_pick(graph, wide, -1, 0));
    y.imaginary = parts == 2 ? op_pick(graph, wide, -1, 1) : y.imaginary;
    int64_t half = fourier.length / 2 + 1;
    if (fourier.one_sided && fourier.inverse) {
        y = (Complex){op_inverse_real_fourier(graph, y, fourier.length), NULL};
    } else if (fourier.one_sided && parts == 1) {
        y = op_real_fourier(graph, y.real, fourier.length);
    } else {
        y = transform(graph, both_with_length(graph, y, fourier.length), fourier.inverse);
        y = fourier.one_sided ? both_with_length(graph, y, half) : y;
        if (fourier.inverse)
            y = both_with(graph, FN_DIV, y, build_integer(graph, wide->type.element, fourier.length));
    }
    Node *stacked = op_stack(graph, (Node *[]){y.real, y.imaginary}, y.imaginary ? 2 : 1, -1);
    return build_cast(graph, stacked, x->type.element);
}
