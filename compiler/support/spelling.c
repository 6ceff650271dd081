#include "support/spelling.h"

#include "support/numbers.h"
#include "support/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_WORD = 80, MOST_EDITS = 3, MOST_ALTERNATIVES = 16 };

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, changes, and swaps of neighbours. Case is ignored. */
static int edit_distance(const char *a, int a_length, const char *b, int b_length)
{
    int64_t rows[3][LONGEST_WORD + 1] = {{0}};
    for (int i = 0; i <= a_length; i++) {
        int64_t *row = rows[i % 3];
        const int64_t *above = rows[(i + 2) % 3];
        const int64_t *two_above = rows[(i + 1) % 3];
        for (int k = 0; k <= b_length; k++) {
            row[k] = i + k;
            if (i && k)
                row[k] =
                    min64(min64(row[k - 1], above[k]) + 1, above[k - 1] + !same_letter(a[i - 1], b[k - 1]));
            if (i > 1 && k > 1 && a[i - 1] == b[k - 2] && a[i - 2] == b[k - 1])
                row[k] = min64(row[k], two_above[k - 2] + 1);
        }
    }
    return (int)rows[a_length % 3][b_length];
}

void suggestion_consider(Suggestion *suggestion, const char *candidate)
{
    int typed_length = (int)strnlen(suggestion->typed, LONGEST_WORD + 1);
    int length = (int)strnlen(candidate, LONGEST_WORD + 1);
    int allowed = (int)min64(max64(typed_length, length) / 3, MOST_EDITS);
    if (max64(typed_length, length) > LONGEST_WORD || abs(typed_length - length) > allowed)
        return;
    int distance = edit_distance(suggestion->typed, typed_length, candidate, length);
    if (distance <= allowed && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

const char *suggestion_text(Job *job, const Suggestion *suggestion)
{
    return suggestion->best ? format(job, "; did you mean '%s'?", suggestion->best) : "";
}

const char *alternatives_text(Job *job, StringList names)
{
    Text text = {.job = job};
    int shown = names.count > MOST_ALTERNATIVES ? MOST_ALTERNATIVES / 2 : names.count;
    for (int i = 0; i < shown; i++)
        text_print(&text, "%s%s", !i ? "" : i + 1 < names.count ? ", " : " or ", names.items[i]);
    if (shown < names.count)
        text_print(&text, " or %d others", names.count - shown);
    return text_string(&text);
}
