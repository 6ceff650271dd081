#include "report/words.h"

#include <inttypes.h>
#include <string.h>

const char *count_text(Job *job, int64_t count)
{
    if (count < 1000)
        return format(job, "%" PRId64, count);
    return format(job, "%s,%03d", count_text(job, count / 1000), (int)(count % 1000));
}

const char *duration_text(Job *job, double seconds)
{
    static const char *const units[] = {"s", "ms", "us", "ns"};
    int unit = 0;
    for (; seconds < 1 && unit < COUNT_OF(units) - 1; unit++)
        seconds *= 1000;
    return format(job, "%.*f %s", seconds < 10 ? 2 : seconds < 100 ? 1 : 0, seconds, units[unit]);
}

const char *markup_text(Job *job, const char *text)
{
    Text markup = {.job = job};
    for (const char *at = printable(job, text); *at; at++) {
        if (strchr("<>&\"'", *at))
            text_print(&markup, "&#%d;", *at);
        else
            text_append(&markup, at, 1);
    }
    return text_string(&markup);
}
