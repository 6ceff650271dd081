/* "Did you mean". */
#ifndef TENON_SUPPORT_SPELLING_H
#define TENON_SUPPORT_SPELLING_H

#include "support/job.h"

/* Make one with `Suggestion suggestion = {.typed = word}`. */
typedef struct Suggestion {
    const char *typed;
    const char *best; /* NULL while no candidate is close */
    int distance;
} Suggestion;

void suggestion_consider(Suggestion *suggestion, const char *candidate);
const char *suggestion_text(Job *job, const Suggestion *suggestion); /* "; did you mean 'x'?", or "" */

const char *alternatives_text(Job *job, StringList names); /* "a, b or c"; a long list is cut short */

#endif
