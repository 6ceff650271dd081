#include "report/columns.h"

#include "report/words.h"

#include <string.h>

enum { GAP = 2, KEPT_START = 12, KEPT_END = 27 };

static bool continues_character(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

static int width_of(const char *cell)
{
    int width = 0;
    for (; *cell; cell++)
        width += !continues_character(*cell);
    return width;
}

const char *shortened(Job *job, const char *name)
{
    if (width_of(name) <= KEPT_START + KEPT_END + 3)
        return name;
    const char *start_end = name + KEPT_START;
    const char *end = name + strlen(name) - KEPT_END;
    while (continues_character(*start_end))
        start_end++;
    while (continues_character(*end))
        end++;
    return format(job, "%.*s...%s", (int)(start_end - name), name, end);
}

void add_row(Columns *columns, const char *const *cells)
{
    for (size_t i = 0; i < strlen(columns->alignment); i++)
        PUSH(columns->job, columns->cells, one_line(columns->job, cells[i]));
}

void print_columns(Text *text, const Columns *columns)
{
    int count = (int)strlen(columns->alignment);
    int *widths = NEW_ARRAY(text->job, int, count);
    for (int i = columns->cells.count - 1; i >= 0; i--) {
        int width = width_of(columns->cells.items[i]);
        if (width > widths[i % count] && (i >= count || widths[i] || !columns->has_heading))
            widths[i % count] = width;
    }
    int pending_spaces = 0;
    for (int i = 0; i < columns->cells.count; i++) {
        const char *cell = columns->cells.items[i];
        int width = widths[i % count];
        int room = width - width_of(cell);
        int before = columns->alignment[i % count] == 'r' ? room : 0;
        if (width && *cell) {
            text_print(text, "%*s%s", pending_spaces + before, "", cell);
            pending_spaces = room - before + GAP;
        } else if (width) {
            pending_spaces += width + GAP;
        }
        if (i % count == count - 1) {
            text_print(text, "\n");
            pending_spaces = 0;
        }
    }
}
