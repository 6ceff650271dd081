#include "import/c/attributes.h"

#include "support/table.h"

#include <ctype.h>
#include <string.h>

/* A word with any arguments in parentheses, a literal, a pair of square brackets, or one other character. */
typedef struct Piece {
    char *start, *end;
    size_t word_length; /* 0 if it is no word */
} Piece;

/* The pieces of a declaration or a statement, up to its value or body. */
typedef LIST(Piece) Head;

static bool is_word_character(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/* Passes over spaces, comments and the preprocessor's lines. */
static char *skip_blanks(char *at)
{
    for (;;) {
        if (isspace((unsigned char)*at)) {
            at++;
        } else if (!strncmp(at, "/*", 2)) {
            for (at += 2; *at && strncmp(at, "*/", 2) != 0;)
                at++;
            at += *at ? 2 : 0;
        } else if (*at == '#' || !strncmp(at, "//", 2)) {
            for (bool continues = false; *at && (*at != '\n' || continues); at++)
                continues = *at == '\\' || (continues && *at == '\r');
        } else {
            return at;
        }
    }
}

static char *skip_token(char *at)
{
    char first = *at++;
    if (first == '"' || first == '\'') {
        while (*at && *at != first && *at != '\n')
            at += *at == '\\' && at[1] ? 2 : 1;
        return at + (*at == first);
    }
    while (is_word_character(first) && is_word_character(*at))
        at++;
    return at;
}

static char *skip_brackets(char *at)
{
    for (int depth = 0; *at; at = skip_blanks(skip_token(at))) {
        depth += (*at == '(' || *at == '[') - (*at == ')' || *at == ']');
        if (!depth)
            return at + 1;
    }
    return at;
}

static Piece piece_at(char *start)
{
    if (*start == '(' || *start == '[')
        return (Piece){start, skip_brackets(start), 0};
    char *end = skip_token(start);
    if (!is_word_character(*start))
        return (Piece){start, end, 0};
    char *next = skip_blanks(end);
    return (Piece){start, *next == '(' ? skip_brackets(next) : end, (size_t)(end - start)};
}

/* Returns where the next head starts. */
static char *read_head(Job *job, char *at, Head *head)
{
    head->count = 0;
    for (at = skip_blanks(at); *at && !strchr("=,;{}", *at); at = skip_blanks(at)) {
        PUSH(job, *head, piece_at(at));
        at = head->items[head->count - 1].end;
    }
    bool ends_in_value = *at == '=';
    while (ends_in_value && *at && *at != ';')
        at = skip_blanks(skip_token(at));
    return at + (*at != '\0');
}

static bool is_among(Piece piece, const char *const *words)
{
    for (; *words; words++)
        if (strlen(*words) == piece.word_length && !strncmp(*words, piece.start, piece.word_length))
            return true;
    return false;
}

/* In the head of an array of bytes, every word is an attribute but its name and those of its type. */
static void note_attributes(Job *job, Head head, Table *attributes)
{
    static const char *const byte_types[] = {"char", "int8_t", "uint8_t", NULL};
    static const char *const keywords[] = {"const",  "constexpr", "extern",   "inline",   "signed",
                                           "static", "typedef",   "unsigned", "volatile", NULL};
    int name = -1;
    bool holds_bytes = false;
    for (int i = 0; i + 1 < head.count && name < 0; i++) {
        const char *next = head.items[i + 1].start;
        if (holds_bytes && head.items[i].word_length && next[0] == '[' && next[1] != '[')
            name = i;
        holds_bytes = holds_bytes || is_among(head.items[i], byte_types);
    }
    for (int i = 0; i < head.count && name >= 0; i++) {
        Piece piece = head.items[i];
        bool is_namespace = i + 1 < head.count && *head.items[i + 1].start == ':';
        if (piece.word_length && i != name && !is_namespace && !is_among(piece, byte_types) &&
            !is_among(piece, keywords))
            table_set_bytes(job, attributes, copy_string(job, piece.start, piece.word_length),
                            piece.word_length, attributes);
    }
}

Bytes without_attributes(Job *job, Bytes source)
{
    char *text = copy_string(job, (const char *)source.data, source.size);
    Head head = {0};
    Table attributes = {0};
    for (char *at = text; *at;) {
        at = read_head(job, at, &head);
        note_attributes(job, head, &attributes);
    }
    for (char *at = text; *at;) {
        at = read_head(job, at, &head);
        for (int i = 0; i < head.count; i++) {
            Piece piece = head.items[i];
            if (table_get_bytes(&attributes, piece.start, piece.word_length))
                memset(piece.start, ' ', (size_t)(piece.end - piece.start));
        }
    }
    return (Bytes){(const uint8_t *)text, source.size};
}
