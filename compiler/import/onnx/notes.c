/* The notes that Tenon leaves on the inputs and outputs of a file that it writes. */
#include "import/onnx/onnx.h"
#include "import/onnx/reader.h"
#include "ir/interpret.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *onnx_note(const Wire__Declaration *port, const char *key)
{
    for (size_t i = 0; i < port->n_notes; i++)
        if (!strcmp(port->notes[i]->key, key))
            return port->notes[i]->value;
    return NULL;
}

static double noted_number(const Wire__Declaration *port, const char *key)
{
    const char *text = onnx_note(port, key);
    char *end = NULL;
    double number = text && *text ? strtod(text, &end) : NAN;
    return end && !*end ? number : NAN;
}

const Quantization *onnx_noted_quantization(Job *job, const Wire__Declaration *port, Element element)
{
    if (!onnx_note(port, NOTE_SCALE) || !is_integer(element))
        return NULL;
    float scale = (float)noted_number(port, NOTE_SCALE);
    double zero = noted_number(port, NOTE_ZERO_POINT);
    if (!(scale > 0) || isinf(scale) || zero != rint(zero) || fabs(zero) > INT32_MAX)
        refuse(job, "its notes %s and %s must be a positive number and an integer", NOTE_SCALE,
               NOTE_ZERO_POINT);
    return quantization_per_tensor(job, scale, (int32_t)zero);
}

void onnx_add_noted_state(OnnxScope *scope, const Wire__Declaration *port)
{
    const OnnxValue *first = onnx_find(scope, port->name);
    const Tensor *initial = first && first->tensor ? node_value(first->tensor) : NULL;
    if (!initial)
        refuse(scope->reader->job, "its note %s makes it a state, but no initializer gives its first value",
               NOTE_NEXT);
    graph_set_layer(scope->graph, port->name, "Input");
    int index = graph_add_state(scope->graph, port->name, initial);
    onnx_bind(scope, port->name, (OnnxValue){.tensor = scope->graph->states.items[index].node});
}
