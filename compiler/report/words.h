/* Numbers and the user's names, made fit to show. */
#ifndef TENON_REPORT_WORDS_H
#define TENON_REPORT_WORDS_H

#include "support/text.h"

const char *count_text(Job *job, int64_t count);     /* "1,234,567" */
const char *duration_text(Job *job, double seconds); /* "12.3 us" */

/* As text or as an attribute's value, in XML or HTML. */
const char *markup_text(Job *job, const char *text);

#endif
