#include "support/text.h"

#include <stdio.h>
#include <string.h>

enum { INDENT = 4 };

static char *make_room(Text *text, size_t length)
{
    if (text->length + length >= text->capacity) {
        size_t capacity = 2 * text->capacity + length + 64;
        char *larger = allocate(text->job, capacity, 1);
        memcpy(larger, text_string(text), text->length);
        text->bytes = larger;
        text->capacity = capacity;
    }
    return text->bytes + text->length;
}

void text_reserve(Text *text, size_t length)
{
    make_room(text, length);
}

void text_append(Text *text, const void *bytes, size_t length)
{
    if (!length)
        return;
    memcpy(make_room(text, length), bytes, length);
    text->length += length;
    text->bytes[text->length] = '\0';
}

__attribute__((format(printf, 2, 0))) static void print_list(Text *text, const char *pattern,
                                                             va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    size_t room = text->capacity - text->length;
    int length = vsnprintf(room ? text->bytes + text->length : NULL, room, pattern, again);
    va_end(again);
    if (length < 0)
        refuse(text->job, "out of memory");
    if ((size_t)length >= room)
        vsnprintf(make_room(text, (size_t)length), (size_t)length + 1, pattern, arguments);
    text->length += (size_t)length;
}

void text_print(Text *text, const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    print_list(text, pattern, arguments);
    va_end(arguments);
}

void text_line(Text *text, const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    text_print(text, "%*s", INDENT * text->depth, "");
    print_list(text, pattern, arguments);
    text_append(text, "\n", 1);
    va_end(arguments);
}

void text_open(Text *text, const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    const char *head = format_list(text->job, pattern, arguments);
    va_end(arguments);
    text_line(text, "%s%s{", head, *head ? " " : "");
    text->depth++;
}

void text_close(Text *text)
{
    text->depth--;
    text_line(text, "}");
}

const char *text_string(const Text *text)
{
    return text->bytes ? text->bytes : "";
}

Bytes text_bytes(const Text *text)
{
    return (Bytes){(const uint8_t *)text_string(text), text->length};
}
