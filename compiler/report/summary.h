/* What `tenon compile` prints, and `tenon inspect` ends with. */
#ifndef TENON_REPORT_SUMMARY_H
#define TENON_REPORT_SUMMARY_H

#include "backend/backend.h"

const char *compile_summary(Job *job, const EmitOptions *options, const Emitted *code);

#endif
