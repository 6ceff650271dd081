/* Stockham's order: a stage reads [done, radix, rest] and writes [radix, done, rest], so nothing is permuted.
 * All of a butterfly's results are built before any is read, which lets the backend make them one step. */
#include "ops/butterflies.h"

#include "ir/learned.h"
#include "ops/common.h"
#include "ops/rearrange.h"

#include <math.h>

enum { LARGEST_RADIX = 7, LARGEST_INTEGER_RADIX = 5 };

typedef struct Arithmetic {
    Graph *graph;
    Element stored, wide; /* the latter holds a product */
    int fraction_bits;    /* 0 for floats */
    bool inverse;
} Arithmetic;

static Arithmetic arithmetic_of(Graph *graph, Complex x, bool inverse)
{
    Element element = x.real->type.element;
    if (is_float(element))
        return (Arithmetic){graph, element, element, 0, inverse};
    return (Arithmetic){graph, element, element == I16 ? I32 : I64, element_bits(element) - 1, inverse};
}

static double coefficient(const Arithmetic *a, double value)
{
    return a->fraction_bits ? floor(0.5 + (double)element_max(a->stored) * value) : value;
}

static double turned(const Arithmetic *a, double phase)
{
    return a->inverse ? -phase : phase;
}

static double phase_of(const Arithmetic *a, int64_t step, int64_t length)
{
    return turned(a, -2 * M_PI * (double)step / (double)length);
}

static Node *with_literal(const Arithmetic *a, Function function, Node *x, double number)
{
    return build_binary(a->graph, function, x, as_literal(build_real(a->graph, a->wide, number)));
}

/* A product, back at the scale of its factors. */
static Node *rounded(const Arithmetic *a, Node *x)
{
    if (!a->fraction_bits)
        return x;
    x = with_literal(a, FN_ADD, x, ldexp(1, a->fraction_bits - 1));
    return with_literal(a, FN_SHIFT_RIGHT, x, a->fraction_bits);
}

static Node *halved(const Arithmetic *a, Node *x)
{
    return a->fraction_bits ? with_literal(a, FN_SHIFT_RIGHT, x, 1) : with_literal(a, FN_MUL, x, 0.5);
}

static Node *wrapped(const Arithmetic *a, Node *x, Element element)
{
    return a->fraction_bits ? build_cast(a->graph, build_cast(a->graph, x, element), a->wide) : x;
}

static Complex each_cast(const Arithmetic *a, Complex x, Element element)
{
    Node *real = build_cast(a->graph, x.real, element);
    return (Complex){real, build_cast(a->graph, x.imaginary, element)};
}

static Complex each_with(const Arithmetic *a, Function function, Complex x, Complex y)
{
    Node *real = build_binary(a->graph, function, x.real, y.real);
    return (Complex){real, build_binary(a->graph, function, x.imaginary, y.imaginary)};
}

static Complex scaled(const Arithmetic *a, Complex x, double factor)
{
    Node *real = rounded(a, with_literal(a, FN_MUL, x.real, factor));
    return (Complex){real, rounded(a, with_literal(a, FN_MUL, x.imaginary, factor))};
}

/* In the wide type. Integers are divided, so that a sum of `radix` of them fits. */
static Complex with_headroom(const Arithmetic *a, Complex x, int radix)
{
    x = each_cast(a, x, a->wide);
    return a->fraction_bits ? scaled(a, x, floor((double)element_max(a->stored) / radix)) : x;
}

static Complex product(const Arithmetic *a, Complex x, Complex y)
{
    Node *parts[2];
    for (int side = 0; side < 2; side++) {
        Node *first = build_binary(a->graph, FN_MUL, x.real, side ? y.imaginary : y.real);
        Node *second = build_binary(a->graph, FN_MUL, x.imaginary, side ? y.real : y.imaginary);
        parts[side] = rounded(a, build_binary(a->graph, side ? FN_ADD : FN_SUB, first, second));
    }
    return (Complex){parts[0], parts[1]};
}

Complex op_complex_product(Graph *graph, Complex a, Complex b)
{
    Arithmetic floats = arithmetic_of(graph, a, false);
    return product(&floats, a, b);
}

/* x + i * y if `adds`, else x - i * y. */
static Complex with_turned(const Arithmetic *a, Complex x, Complex y, bool adds)
{
    Node *real = build_binary(a->graph, adds ? FN_SUB : FN_ADD, x.real, y.imaginary);
    return (Complex){real, build_binary(a->graph, adds ? FN_ADD : FN_SUB, x.imaginary, y.real)};
}

typedef struct Twiddles {
    Tensor *cosines, *sines;
} Twiddles;

static Twiddles new_twiddles(const Arithmetic *a, Shape shape)
{
    Tensor *cosines = table_tensor(a->graph->job, a->wide, shape);
    return (Twiddles){cosines, table_tensor(a->graph->job, a->wide, shape)};
}

static void set_twiddle(const Arithmetic *a, Twiddles twiddles, int64_t index, double phase)
{
    tensor_set_real(twiddles.cosines, index, coefficient(a, cos(phase)));
    tensor_set_real(twiddles.sines, index, coefficient(a, sin(phase)));
}

static Complex twiddled(const Arithmetic *a, Complex x, Twiddles twiddles)
{
    Node *cosines = as_literal(build_const(a->graph, twiddles.cosines));
    return product(a, x, (Complex){cosines, as_literal(build_const(a->graph, twiddles.sines))});
}

static void butterfly_of_four(const Arithmetic *a, const Complex *x, Complex *y)
{
    Complex even_sum = each_with(a, FN_ADD, x[0], x[2]);
    Complex even_difference = each_with(a, FN_SUB, x[0], x[2]);
    Complex odd_sum = each_with(a, FN_ADD, x[1], x[3]);
    Complex odd_difference = each_with(a, FN_SUB, x[1], x[3]);
    y[0] = each_with(a, FN_ADD, even_sum, odd_sum);
    y[2] = each_with(a, FN_SUB, even_sum, odd_sum);
    y[1] = with_turned(a, even_difference, odd_difference, a->inverse);
    y[3] = with_turned(a, even_difference, odd_difference, !a->inverse);
}

/* Inputs j and radix - j have conjugate factors, so their sum takes the cosine and their difference the sine.
 */
static void odd_butterfly(const Arithmetic *a, const Complex *x, Complex *y, int radix, int64_t length)
{
    Complex sums[LARGEST_RADIX] = {0};
    Complex differences[LARGEST_RADIX] = {0};
    for (int j = 1; 2 * j < radix; j++) {
        sums[j] = each_with(a, FN_ADD, x[j], x[radix - j]);
        differences[j] = each_with(a, FN_SUB, x[j], x[radix - j]);
        y[0] = j == 1 ? sums[j] : each_with(a, FN_ADD, y[0], sums[j]);
    }
    y[0] = each_with(a, FN_ADD, x[0], y[0]);
    for (int q = 1; 2 * q < radix; q++) {
        Complex even = x[0];
        Complex odd = {0};
        for (int j = 1; 2 * j < radix; j++) {
            int turn = j * q % radix;
            bool is_mirrored = 2 * turn > radix;
            double phase = phase_of(a, (is_mirrored ? radix - turn : turn) * (length / radix), length);
            if (radix == 3) {
                Node *real = halved(a, sums[j].real);
                even = each_with(a, FN_SUB, even, (Complex){real, halved(a, sums[j].imaginary)});
            } else {
                even = each_with(a, FN_ADD, even, scaled(a, sums[j], coefficient(a, cos(phase))));
            }
            Complex term = scaled(a, differences[j], coefficient(a, sin(phase)));
            odd = j == 1 ? term : each_with(a, is_mirrored ? FN_SUB : FN_ADD, odd, term);
        }
        y[q] = with_turned(a, even, odd, true);
        y[radix - q] = with_turned(a, even, odd, false);
    }
}

/* Joins transforms of length `done` into ones that are `radix` times as long. */
static Complex stage(const Arithmetic *a, Complex whole, int64_t done, int radix)
{
    Graph *graph = a->graph;
    int64_t length = shape_channels(whole.real->type.shape);
    int64_t rest = length / done / radix;
    Node *parts[2 * LARGEST_RADIX] = {whole.real, whole.imaginary};
    for (int side = 0; side < 2; side++)
        parts[side] =
            op_split_axis(graph, op_split_axis(graph, parts[side], -1, done, radix * rest), -1, radix, rest);
    Complex x[LARGEST_RADIX] = {0};
    Complex y[LARGEST_RADIX] = {0};
    for (int j = 0; j < radix; j++) {
        Node *real = op_pick(graph, parts[0], -2, j);
        x[j] = with_headroom(a, (Complex){real, op_pick(graph, parts[1], -2, j)}, radix);
        if (!j || done == 1) /* a factor of 1 changes no integer that has headroom */
            continue;
        Twiddles twiddles = new_twiddles(a, SHAPE(done, 1));
        for (int64_t k = 0; k < done; k++)
            set_twiddle(a, twiddles, k, phase_of(a, j * k * rest, length));
        x[j] = twiddled(a, x[j], twiddles);
    }
    if (radix == 4)
        butterfly_of_four(a, x, y);
    else if (radix % 2)
        odd_butterfly(a, x, y, radix, length);
    for (int q = 0; q < radix; q++) {
        Complex result =
            each_cast(a, radix == 2 ? each_with(a, q ? FN_SUB : FN_ADD, x[0], x[1]) : y[q], a->stored);
        parts[q] = result.real;
        parts[radix + q] = result.imaginary;
    }
    int axis = whole.real->type.shape.rank - 1;
    Node *joined = op_merge_axes(graph, build_concat(graph, parts, 2 * radix, axis), axis, axis + 2);
    Node *real = build_slice(graph, joined, axis, 0, length, 1);
    return (Complex){real, build_slice(graph, joined, axis, length, length, 1)};
}

bool has_butterflies(Element element, int64_t length)
{
    for (int radix = 2; radix <= (is_float(element) ? LARGEST_RADIX : LARGEST_INTEGER_RADIX); radix++)
        while (length > 1 && length % radix == 0)
            length /= radix;
    return length == 1;
}

Complex op_butterflies(Graph *graph, Complex x, bool inverse)
{
    static const int radices[] = {7, 5, 3, 2, 4}; /* their order decides how integers round */
    Arithmetic a = arithmetic_of(graph, x, inverse);
    int64_t length = shape_channels(x.real->type.shape);
    int64_t done = 1;
    for (int i = 0; i < COUNT_OF(radices); i++) {
        int radix = radices[i];
        for (; length / done % radix == 0 && (radix != 2 || __builtin_ctzll((uint64_t)(length / done)) % 2);
             done *= radix)
            x = stage(&a, x, done, radix);
    }
    return x;
}

static Complex bins_from(const Arithmetic *a, Complex x, int64_t first, int64_t count, int64_t step)
{
    Node *real = build_slice(a->graph, x.real, -1, first, count, step);
    return (Complex){real, build_slice(a->graph, x.imaginary, -1, first, count, step)};
}

/* A sum of two is halved before it is cut to 16 bits, but after it is cut to 32. */
static Node *half_of(const Arithmetic *a, Function function, Node *x, Node *y)
{
    return halved(a, wrapped(a, build_binary(a->graph, function, x, y), I32));
}

/* Bins k and half - k go together. This gives both, for `count` values of k from `first` on. */
static void convert_pairs(const Arithmetic *a, Complex x, int64_t first, int64_t count, Complex results[2])
{
    Graph *graph = a->graph;
    int64_t half = shape_channels(x.real->type.shape) - a->inverse;
    Complex low = with_headroom(a, bins_from(a, x, first, count, 1), 2);
    Complex high = each_cast(a, bins_from(a, x, half - first, count, -1), a->wide);
    high.imaginary = wrapped(a, build_unary(graph, FN_NEG, high.imaginary), a->stored);
    high = with_headroom(a, high, 2);
    Twiddles twiddles = new_twiddles(a, SHAPE(count));
    for (int64_t i = 0; i < count; i++)
        set_twiddle(a, twiddles, i, turned(a, -M_PI * ((double)(first + i) / (double)half + 0.5)));
    Complex even = each_with(a, FN_ADD, low, high);
    Complex odd = twiddled(a, each_with(a, FN_SUB, low, high), twiddles);
    if (a->inverse) {
        results[0] = each_with(a, FN_ADD, even, odd);
        results[1].real = build_binary(graph, FN_SUB, even.real, odd.real);
        results[1].imaginary = build_binary(graph, FN_SUB, odd.imaginary, even.imaginary);
    } else {
        odd = each_cast(a, each_cast(a, odd, a->stored), a->wide);
        results[0].real = half_of(a, FN_ADD, even.real, odd.real);
        results[1].real = half_of(a, FN_SUB, even.real, odd.real);
        results[0].imaginary = half_of(a, FN_ADD, even.imaginary, odd.imaginary);
        results[1].imaginary = half_of(a, FN_SUB, odd.imaginary, even.imaginary);
    }
    for (int side = 0; side < 2; side++)
        results[side] = each_cast(a, results[side], a->stored);
}

/* All the bins of the result, given the first and, if there is one past the half, the last. */
static Complex convert_bins(const Arithmetic *a, Complex x, Complex first, const Complex *last)
{
    Graph *graph = a->graph;
    int64_t half = shape_channels(x.real->type.shape) - a->inverse;
    Complex parts[5] = {first};
    Complex pairs[2] = {0};
    Complex middle[2];
    int count = 1;
    if (half > 2) {
        convert_pairs(a, x, 1, (half - 1) / 2, pairs);
        parts[count++] = pairs[0];
    }
    if (half % 2 == 0) {
        convert_pairs(a, x, half / 2, 1, middle);
        parts[count++] = middle[1];
    }
    if (half > 2)
        parts[count++] = bins_from(a, pairs[1], (half - 1) / 2 - 1, (half - 1) / 2, -1);
    if (last)
        parts[count++] = *last;
    Node *sides[2][COUNT_OF(parts)];
    for (int i = 0; i < count; i++) {
        sides[0][i] = parts[i].real;
        sides[1][i] = parts[i].imaginary;
    }
    int axis = x.real->type.shape.rank - 1;
    Node *real = build_concat(graph, sides[0], count, axis);
    return (Complex){real, build_concat(graph, sides[1], count, axis)};
}

Complex op_unpack_bins(Graph *graph, Complex packed)
{
    Arithmetic a = arithmetic_of(graph, packed, false);
    Complex totals = with_headroom(&a, bins_from(&a, packed, 0, 1, 1), 2);
    Complex ends[2];
    for (int side = 0; side < 2; side++) {
        Node *end = build_binary(graph, side ? FN_SUB : FN_ADD, totals.real, totals.imaginary);
        ends[side].real = build_cast(graph, end, a.stored);
    }
    Node *zero = as_literal(build_integer(graph, a.stored, 0));
    ends[0].imaginary = ends[1].imaginary = build_broadcast(graph, zero, ends[0].real->type.shape);
    return convert_bins(&a, packed, ends[0], &ends[1]);
}

Complex op_pack_bins(Graph *graph, Complex bins)
{
    Arithmetic a = arithmetic_of(graph, bins, true);
    int64_t half = shape_channels(bins.real->type.shape) - 1;
    Node *first = build_cast(graph, build_slice(graph, bins.real, -1, 0, 1, 1), a.wide);
    Node *last = build_cast(graph, build_slice(graph, bins.real, -1, half, 1, 1), a.wide);
    Node *sum = wrapped(&a, build_binary(graph, FN_ADD, first, last), a.stored);
    Complex totals = {sum, wrapped(&a, build_binary(graph, FN_SUB, first, last), a.stored)};
    return convert_bins(&a, bins, each_cast(&a, with_headroom(&a, totals, 2), a.stored), NULL);
}
