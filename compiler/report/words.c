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

/* 0 unless a character that XML allows and a terminal just shows starts here. */
static int character_length(const unsigned char *at)
{
    static const uint32_t least_of_length[] = {0, ' ', 0xA0, 0x800, 0x10000};
    int length = *at < 0x80 ? 1 : *at < 0xC0 ? 0 : *at < 0xE0 ? 2 : *at < 0xF0 ? 3 : *at < 0xF8 ? 4 : 0;
    uint32_t code = length == 1 ? *at : *at & (0x7FU >> length);
    for (int i = 1; i < length; i++) {
        if ((at[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (at[i] & 0x3F);
    }
    bool excluded = code == 0x7F || (code >= 0xD800 && code < 0xE000) || code == 0xFFFE || code == 0xFFFF ||
                    code > 0x10FFFF;
    return *at == '\n' || (code >= least_of_length[length] && !excluded) ? length : 0;
}

static char *replace_unprintable(Job *job, const char *text)
{
    char *copy = copy_string(job, text, strlen(text));
    for (char *at = copy; *at;) {
        int length = character_length((const unsigned char *)at);
        if (!length)
            *at++ = '?';
        at += length;
    }
    return copy;
}

const char *printable(Job *job, const char *text)
{
    return replace_unprintable(job, text);
}

const char *one_line(Job *job, const char *text)
{
    char *copy = replace_unprintable(job, text);
    for (char *at = copy; (at = strchr(at, '\n'));)
        *at = '?';
    return copy;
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
