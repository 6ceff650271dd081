/* Inputs that drive integer sums to their proven bounds. */
#ifndef TENON_HOST_WORST_CASES_H
#define TENON_HOST_WORST_CASES_H

#include "host/samples.h"
#include "ir/sums.h"

typedef LIST(Samples) SamplesList;

/* Fills `inputs` if the witness's values can be given through the model's inputs. */
bool witness_as_inputs(const Graph *graph, const Witness *witness, Samples *inputs);

/* For the highest and the lowest value of each of the first few sums that the inputs control. */
SamplesList worst_case_inputs(Graph *graph);

/* The stream of pulses that ends with that window. Inputs that are not pulsed repeat. */
Samples window_as_pulses(const Graph *pulsed, Samples window);

#endif
