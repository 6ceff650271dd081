/* Whose a golden case is. --record leaves a file tenon.owner in it, which names the model. */
#ifndef TENON_CLI_OWNERS_H
#define TENON_CLI_OWNERS_H

#include "cli/model.h"

/* The model that is being recorded. */
typedef struct Claimant {
    const char *path;
    const Options *options;
    Runner runner;
    bool has_met_rivals; /* the models beside it have been tried on a case with no mark */
} Claimant;

OutputFile owner_file(Job *job, const Claimant *claimant, const char *folder);

/* These give NULL, or why the case seems to be another model's. A case that is to be replaced must fit the
 * model, and must not be marked as another's. For one that only gains neighbours, the model's mark is enough.
 */
const char *objection_to_replacing(Job *job, Claimant *claimant, const char *folder);
const char *objection_to_joining(Job *job, Claimant *claimant, const char *folder);

#endif
