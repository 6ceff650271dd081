/* What `tenon bench` prints. */
#ifndef TENON_REPORT_TIMING_H
#define TENON_REPORT_TIMING_H

#include "host/program.h"

const char *timing_text(Job *job, const char *target, const Emitted *code, Timing timing);
const char *timing_json(Job *job, const char *target, const Emitted *code, Timing timing);

#endif
