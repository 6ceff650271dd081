#include "report/json.h"

#include <stdlib.h>

enum { INDENT = 2, REAL_DIGITS = 9 };

const char *json_text(Job *job, json_t *value)
{
    char *text = json_dumps(value, JSON_INDENT(INDENT) | JSON_REAL_PRECISION(REAL_DIGITS));
    json_decref(value);
    if (!text)
        refuse(job, "out of memory");
    defer(job, free, text);
    return format(job, "%s\n", text);
}
