#include "report/accuracy.h"

#include "report/json.h"
#include "report/words.h"

#include <inttypes.h>
#include <math.h>

/* The first of the largest; -1 if any is NaN, which then matches no label. */
static int64_t largest_in_row(const Tensor *rows, int64_t row, int64_t length)
{
    int64_t best = 0;
    for (int64_t i = 0; i < length; i++) {
        double value = tensor_real(rows, row * length + i);
        if (isnan(value))
            return -1;
        best = value > tensor_real(rows, row * length + best) ? i : best;
    }
    return best;
}

/* One plain integer is the class itself, as an argmax gives it. */
static bool gives_class(const Port *output)
{
    return shape_count(output->node->type.shape) == 1 && !is_float(output->node->type.element) &&
           !output->quantization;
}

const int64_t *read_labels(const Graph *model, const char *path, const Tensor *labels, int64_t sample_count)
{
    Job *job = model->job;
    const Port *output = model->outputs.items;
    int64_t classes = !model->outputs.count ? 0
                      : gives_class(output) ? INT32_MAX
                                            : shape_count(output->node->type.shape);
    if (classes < 2)
        refuse(job, "top-1 needs a first output that is a class, or a score for each of several; use "
                    "--against instead");
    Shape shape = labels->type.shape;
    bool is_one_hot = tensor_count(labels) == sample_count * classes && shape.dims[0] == sample_count;
    if (!is_one_hot && tensor_count(labels) != sample_count)
        refuse(job, "%s: its shape is %s, but %" PRId64 " samples need a class number or a one-hot row each",
               path, shape_text(job, shape), sample_count);
    int64_t *numbers = NEW_ARRAY(job, int64_t, sample_count);
    for (int64_t i = 0; i < sample_count; i++) {
        double label = is_one_hot ? (double)largest_in_row(labels, i, classes) : tensor_real(labels, i);
        if (!(label >= 0 && label < (double)classes) || label != floor(label))
            refuse(job, "%s: label %" PRId64 " is %g, but classes are whole numbers from 0 to %" PRId64, path,
                   i, label, classes - 1);
        numbers[i] = (int64_t)label;
    }
    return numbers;
}

static int64_t class_of(const Accuracy *accuracy, Samples outputs, int64_t sample)
{
    const Port *port = accuracy->ports.items;
    return gives_class(port)
               ? tensor_integer(outputs.tensors[0], sample)
               : largest_in_row(outputs.tensors[0], sample, shape_count(port->node->type.shape));
}

static int64_t count_correct(const Accuracy *accuracy, Samples outputs)
{
    int64_t correct = 0;
    for (int64_t i = 0; i < accuracy->sample_count; i++)
        correct += class_of(accuracy, outputs, i) == accuracy->labels[i];
    return correct;
}

static double percent_of_samples(const Accuracy *accuracy, int64_t count)
{
    return 100 * (double)count / (double)accuracy->sample_count;
}

typedef struct Difference {
    double relative; /* root mean square, as a fraction of that of the wanted values */
    double largest;
} Difference;

/* Equal infinities, and NaN in both, do not differ. NaN in one is an infinite error. */
static Difference difference_at(const Accuracy *accuracy, int output)
{
    const Tensor *actual = accuracy->outputs.tensors[output];
    double noise = 0;
    double power = 0;
    double largest = 0;
    for (int64_t i = 0, count = tensor_count(actual); i < count; i++) {
        double wanted = tensor_real(accuracy->wanted.tensors[output], i);
        double value = tensor_real(actual, i);
        double error =
            value == wanted || (isnan(value) && isnan(wanted)) ? 0 : fmin(fabs(value - wanted), INFINITY);
        noise += error * error;
        power += isfinite(wanted) ? wanted * wanted : 0;
        largest = fmax(largest, error);
    }
    return (Difference){noise ? sqrt(noise / power) : 0, largest};
}

double worst_relative_error(const Accuracy *accuracy)
{
    double worst = 0;
    for (int i = 0; i < accuracy->ports.count; i++)
        worst = fmax(worst, difference_at(accuracy, i).relative);
    return worst;
}

static void print_top_1(Text *text, const char *title, const Accuracy *accuracy, Samples outputs)
{
    int64_t correct = count_correct(accuracy, outputs);
    text_line(text, "%s: %.2f %% (%" PRId64 " of %" PRId64 ")", title, percent_of_samples(accuracy, correct),
              correct, accuracy->sample_count);
}

const char *accuracy_text(Job *job, const Accuracy *accuracy)
{
    Text text = {.job = job};
    if (accuracy->labels)
        print_top_1(&text, "top-1", accuracy, accuracy->outputs);
    if (accuracy->labels && accuracy->wanted.tensors)
        print_top_1(&text, "top-1 of the other model", accuracy, accuracy->wanted);
    for (int i = 0; i < accuracy->ports.count && accuracy->wanted.tensors; i++) {
        Difference difference = difference_at(accuracy, i);
        text_line(&text, "error in '%s': %.3g %% (root mean square), and at most %.3g",
                  one_line(job, accuracy->ports.items[i].name), 100 * difference.relative,
                  difference.largest);
    }
    return text_string(&text);
}

/* JSON has no infinity. */
static json_t *finite_or_null(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

const char *accuracy_json(Job *job, const Accuracy *accuracy)
{
    const char **names = NEW_ARRAY(job, const char *, accuracy->ports.count);
    for (int i = 0; i < accuracy->ports.count; i++)
        names[i] = printable(job, accuracy->ports.items[i].name);
    json_t *result = json_pack("{sI}", "samples", (json_int_t)accuracy->sample_count);
    if (accuracy->labels)
        json_object_set_new(
            result, "top_1",
            json_real(percent_of_samples(accuracy, count_correct(accuracy, accuracy->outputs))));
    if (accuracy->labels && accuracy->wanted.tensors)
        json_object_set_new(
            result, "other_top_1",
            json_real(percent_of_samples(accuracy, count_correct(accuracy, accuracy->wanted))));
    if (accuracy->wanted.tensors)
        json_object_set_new(result, "outputs", json_array());
    for (int i = 0; i < accuracy->ports.count && accuracy->wanted.tensors; i++) {
        Difference difference = difference_at(accuracy, i);
        json_array_append_new(json_object_get(result, "outputs"),
                              json_pack("{sssoso}", "name", names[i], "relative_error",
                                        finite_or_null(difference.relative), "largest_error",
                                        finite_or_null(difference.largest)));
    }
    return json_text(job, result);
}
