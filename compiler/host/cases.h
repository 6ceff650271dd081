/* Golden cases: folders of input_K and output_K files, K being the position in the source model. */
#ifndef TENON_HOST_CASES_H
#define TENON_HOST_CASES_H

#include "host/samples.h"

bool is_folder(Job *job, const char *path);

/* The test_* folders inside `folder`, in the order of their names and numbers. */
StringList find_cases(Job *job, const char *folder);

Samples load_case_inputs(const Graph *graph, const char *folder);

/* A tensor per output, in the type and shape that its file has. */
const Tensor **load_case_outputs(const Graph *graph, const char *folder);

/* Adds ROLE_K.npy under `folder` for each port. The role is "input" or "output". */
void add_case_files(Job *job, OutputFileList *files, const char *folder, const char *role, PortList ports,
                    Samples samples);

#endif
