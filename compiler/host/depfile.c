#include "host/depfile.h"

#include "support/outputs.h"
#include "support/table.h"
#include "support/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *make_word(Job *job, const char *path)
{
    /* Make has no way to quote these, or none that Ninja shares. */
    const char *bad = strpbrk(path, "\n\r\t;=|\\");
    if (bad || (strchr(path, '(') && path[strlen(path) - 1] == ')'))
        refuse(job, "%s: a depfile cannot name a path with %s in it; rename it", path,
               !bad         ? "that closing bracket"
               : *bad < ' ' ? "a tab or a line break"
                            : format(job, "'%c'", *bad));
    Text word = {.job = job};
    for (const char *at = path; *at; at++)
        text_print(&word, "%s%c", *at == '$' ? "$" : strchr(" #:", *at) ? "\\" : "", *at);
    return text_string(&word);
}

Bytes depfile_for(Job *job, const char *target)
{
    Text rule = {.job = job};
    Text empty_rules = {.job = job}; /* so that Make carries on when a file is no longer there */
    Table seen = {0};
    char base[PATH_MAX] = ".";
    if (*target == '/' && !getcwd(base, sizeof base))
        refuse(job, "cannot name the current folder: %s", strerror(errno));
    text_print(&rule, "%s:", make_word(job, target));
    for (int i = 0; i < job->files_read.count; i++) {
        const char *path = path_join(job, base, job->files_read.items[i]);
        if (table_get(&seen, path))
            continue;
        table_set(job, &seen, path, &seen);
        text_print(&rule, " \\\n  %s", make_word(job, path));
        text_print(&empty_rules, "\n%s:\n", make_word(job, path));
    }
    text_print(&rule, "\n%s", text_string(&empty_rules));
    return text_bytes(&rule);
}

void touch_file(Job *job, const char *path)
{
    if (!path_exists(path))
        write_file(job, path, (Bytes){0});
    if (utimensat(AT_FDCWD, path, NULL, 0))
        refuse(job, "%s: cannot write: %s", path, strerror(errno));
}
