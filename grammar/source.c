#include "source.h"

#include <limits.h>
#include <string.h>

/* Bytes shown on either side of the caret. */
enum { EXCERPT_REACH = 100, MAX_SOURCE_BYTES = INT_MAX / 2 };

Source *source_new(Job *job, const char *path, Bytes contents)
{
    if (contents.size > MAX_SOURCE_BYTES)
        refuse(job, "%s: the text passes the limit of %d bytes", path, MAX_SOURCE_BYTES);
    const char *text = copy_string(job, (const char *)contents.data, contents.size);
    if (!strncmp(text, "\xFF\xFE", 2) || !strncmp(text, "\xFE\xFF", 2))
        refuse(job, "%s: the text is in UTF-16; save it as UTF-8", path);
    int mark = (int)(after_byte_order_mark(text) - text);
    Source *source = NEW(job, Source);
    *source = (Source){job, path, text + mark, (int)contents.size - mark, {.job = job}, 0};
    return source;
}

static bool ends_line(char byte)
{
    return byte == '\n' || byte == '\r';
}

static bool continues_character(char byte)
{
    return (byte & 0xC0) == 0x80;
}

int source_line(const Source *source, int offset)
{
    int line = 1;
    for (int at = 0; at < offset; at++)
        line += source->text[at] == '\n' || (source->text[at] == '\r' && source->text[at + 1] != '\n');
    return line;
}

/* The line, cut to the caret's neighbourhood, and under it the marks. Tabs are kept, so the two align. */
static void print_excerpt(Source *source, Span span, int line_start)
{
    const char *text = source->text;
    int first = span.start - line_start > EXCERPT_REACH ? span.start - EXCERPT_REACH : line_start;
    while (first < span.start && continues_character(text[first]))
        first++;
    int end = span.start;
    while (end < source->size && !ends_line(text[end]) &&
           end - span.start < EXCERPT_REACH + 3 * continues_character(text[end]))
        end++;
    Text *out = &source->messages;
    text_print(out, "\n    %s", first > line_start ? "..." : "");
    for (int at = first; at < end; at++) {
        bool is_control = ((unsigned char)text[at] < ' ' && text[at] != '\t') || text[at] == 0x7F;
        text_append(out, is_control ? "?" : &text[at], 1);
    }
    text_print(out, "%s\n    %s", end < source->size && !ends_line(text[end]) ? "..." : "",
               first > line_start ? "   " : "");
    for (int at = first; at < span.start; at++)
        text_append(out, text[at] == '\t' ? "\t" : " ", !continues_character(text[at]));
    text_append(out, "^", 1);
    for (int at = span.start + 1; at < span.end && at < end; at++)
        text_append(out, "~", !continues_character(text[at]));
}

static void add_message(Source *source, Span span, const char *severity, const char *message)
{
    if (source->error_count > MAX_ERRORS)
        return;
    int line_start = span.start;
    int column = 1;
    while (line_start > 0 && !ends_line(source->text[line_start - 1]))
        column += !continues_character(source->text[--line_start]);
    text_print(&source->messages, "%s%s:%d:%d: %s: %s", source->messages.length ? "\n" : "", source->path,
               source_line(source, span.start), column, severity, message);
    print_excerpt(source, span, line_start);
}

void source_error(Source *source, Span span, const char *message)
{
    source->error_count++;
    add_message(source, span, "error", message);
}

void source_note(Source *source, Span span, const char *message)
{
    add_message(source, span, "note", message);
}

void source_refuse_errors(const Source *source)
{
    if (source->error_count > MAX_ERRORS)
        refuse(source->job, "%s\n%s: stopped after %d errors", text_string(&source->messages), source->path,
               MAX_ERRORS);
    if (source->error_count)
        refuse(source->job, "%s", text_string(&source->messages));
}
