#include "report/json.h"

#include "report/words.h"

#include <stdlib.h>

enum { INDENT = 2, REAL_DIGITS = 9 };

json_t *json_name(Job *job, const char *name)
{
    json_t *exact = json_string(name);
    return exact ? exact : json_string(printable(job, name));
}

const char *json_text(Job *job, json_t *value)
{
    char *text = json_dumps(value, JSON_INDENT(INDENT) | JSON_REAL_PRECISION(REAL_DIGITS));
    json_decref(value);
    if (!text)
        refuse(job, "out of memory");
    defer(job, free, text);
    return format(job, "%s\n", text);
}
