/* Finds the first layer at which two ways to compute a model part. Both add outputs to the graphs. */
#ifndef TENON_HOST_LAYERS_H
#define TENON_HOST_LAYERS_H

#include "host/compare.h"
#include "host/runner.h"

/* Makes an output of each step of the generated code, and returns the position of the first. */
int expose_emitted_layers(Graph *graph, const EmitOptions *options);

/* The program, built after that, against the interpreter. */
void compare_program_layers(Text *findings, Runner runner, int first_probe, Samples inputs,
                            Tolerance tolerance);

/* Two models in the interpreter, at the layers that have the same name and shape in both. */
void compare_model_layers(Text *findings, Graph *subject, Graph *reference, Samples inputs,
                          Tolerance tolerance);

#endif
