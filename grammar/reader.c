/* Between the lexer and the parser: keywords, line breaks, brackets and the wording of syntax errors. */
#include "parser.h"
#include "support/spelling.h"

#include <string.h>

typedef struct Keyword {
    const char *word;
    int token;
    bool starts_line; /* otherwise it follows an operand */
} Keyword;

static const Keyword keywords[] = {
    {"tenon", TOKEN_TENON, true},   {"weights", TOKEN_WEIGHTS, true},
    {"def", TOKEN_DEF, true},       {"extern", TOKEN_EXTERN, true},
    {"import", TOKEN_IMPORT, true}, {"model", TOKEN_MODEL, true},
    {"const", TOKEN_CONST, true},   {"state", TOKEN_STATE, true},
    {"layer", TOKEN_LAYER, true},   {"return", TOKEN_RETURN, true},
    {"size", TOKEN_SIZE, true},     {"for", TOKEN_FOR, true},
    {"if", TOKEN_IF, true},         {"require", TOKEN_REQUIRE, true},
    {"assume", TOKEN_ASSUME, true}, {"architecture", TOKEN_ARCHITECTURE, true},
    {"alias", TOKEN_ALIAS, true},   {"ignore", TOKEN_IGNORE, true},
    {"in", TOKEN_IN, false},        {"final", TOKEN_FINAL, false},
    {"quant", TOKEN_QUANT, false},  {"as", TOKEN_AS, false},
    {"at", TOKEN_AT, false},        {"from", TOKEN_FROM, false},
    {"do", TOKEN_DO, false},        {"else", TOKEN_ELSE, false},
    {"for", TOKEN_FOR, false},
};

static bool is_one_of(int kind, const char *characters)
{
    return kind > 0 && kind < 128 && strchr(characters, kind);
}

static bool ends_operand(int kind)
{
    return kind == TOKEN_NAME || kind == TOKEN_NUMBER || kind == TOKEN_STRING || is_one_of(kind, ")]}");
}

static bool at_line_start(const Reader *reader)
{
    return reader->current.kind == TOKEN_NEWLINE || reader->current.kind == '{';
}

static int word_token(const Reader *reader, const char *word)
{
    const char *rest = reader->source->text + reader->offset;
    bool is_assigned = is_one_of(rest[strspn(rest, " \t")], "=,:");
    bool starts_statement = at_line_start(reader) || reader->current.kind == TOKEN_ELSE;
    for (int i = 0; i < COUNT_OF(keywords); i++) {
        bool fits =
            keywords[i].starts_line ? starts_statement && !is_assigned : ends_operand(reader->current.kind);
        if (fits && !strcmp(word, keywords[i].word))
            return keywords[i].token;
    }
    return TOKEN_NAME;
}

/* The innermost ( or [ of the current statement, or NULL. */
static const Token *open_bracket(const Reader *reader)
{
    const Token *innermost = reader->bracket_count ? &reader->brackets[reader->bracket_count - 1] : NULL;
    return innermost && innermost->kind != '{' ? innermost : NULL;
}

static bool line_continues(const Reader *reader)
{
    int last = reader->current.kind;
    bool is_blank = at_line_start(reader) && reader->recovery_braces < 0;
    return open_bracket(reader) || is_blank || last == TOKEN_COMPARISON || last == TOKEN_ARROW ||
           is_one_of(last, "+-*/,=");
}

static void track_brackets(Reader *reader, Token token)
{
    Source *source = reader->source;
    if (is_one_of(token.kind, "([{")) {
        if (reader->bracket_count == MAX_BRACKETS) {
            source_error(source, token.span,
                         format(source->job, "brackets nest past the limit of %d", MAX_BRACKETS));
            source_refuse_errors(source);
        }
        reader->brackets[reader->bracket_count++] = token;
        reader->brace_count += token.kind == '{';
    } else if (is_one_of(token.kind, ")]") && open_bracket(reader)) {
        reader->bracket_count--;
    } else if (token.kind == '}' && reader->brace_count) {
        while (reader->brackets[--reader->bracket_count].kind != '{')
            continue;
        reader->brace_count--;
    }
}

static bool is_skipped(Reader *reader, int kind)
{
    if (reader->recovery_braces >= 0 && reader->brace_count > reader->recovery_braces)
        return kind != TOKEN_YYEOF;
    return kind == TOKEN_NEWLINE && line_continues(reader);
}

int reader_next(Reader *reader, const char **text, Span *span)
{
    Token token;
    bool skipped;
    do {
        token.kind = reader_scan(reader, text, &token.span);
        skipped = is_skipped(reader, token.kind);
        track_brackets(reader, token);
    } while (skipped);
    if (token.kind == TOKEN_NAME)
        token.kind = word_token(reader, *text);
    if (token.kind == TOKEN_YYEOF && reader->current.kind != TOKEN_NEWLINE && !reader->bracket_count)
        token.kind = TOKEN_NEWLINE;
    if (token.kind == TOKEN_NEWLINE || token.kind == '}')
        reader->recovery_braces = -1;
    reader->previous_starts_line = reader->current_starts_line;
    reader->current_starts_line = at_line_start(reader);
    reader->previous = reader->current;
    reader->current = token;
    *span = token.span;
    return token.kind;
}

void reader_error(Reader *reader, Span span, const char *message)
{
    if (reader->recovery_braces >= 0)
        return;
    source_error(reader->source, span, message);
    if (reader->source->error_count > MAX_ERRORS)
        source_refuse_errors(reader->source);
    reader->recovery_braces = reader->brace_count;
}

static const char *token_text(const Reader *reader, Token token)
{
    int length = token.span.end - token.span.start;
    return format(reader->source->job, "%.*s", length < 40 ? length : 40,
                  reader->source->text + token.span.start);
}

static const char *keyword_hint(const Reader *reader, Token token, bool starts_line)
{
    Suggestion suggestion = {.typed = token_text(reader, token)};
    for (int i = 0; i < COUNT_OF(keywords) && token.kind == TOKEN_NAME; i++)
        if (keywords[i].starts_line == starts_line && strcmp(keywords[i].word, suggestion.typed) != 0)
            suggestion_consider(&suggestion, keywords[i].word);
    return suggestion_text(reader->source->job, &suggestion);
}

static const char *hint(const Reader *reader)
{
    const char *text = "";
    if (reader->previous_starts_line && !reader->current_starts_line)
        text = keyword_hint(reader, reader->previous, true);
    return *text ? text : keyword_hint(reader, reader->current, reader->current_starts_line);
}

void reader_unexpected(Reader *reader, const char *found, StringList expected)
{
    Source *source = reader->source;
    Token token = reader->current;
    if (reader->recovery_braces >= 0)
        return;
    if (token.kind != TOKEN_NEWLINE && token.kind != TOKEN_YYEOF)
        found = format(source->job, "'%s'", token_text(reader, token));
    reader_error(reader, token.span,
                 format(source->job, "found %s, but expected %s%s", found,
                        alternatives_text(source->job, expected), hint(reader)));
    int open_count = reader->bracket_count - is_one_of(token.kind, "([{");
    const Token *open = open_count ? &reader->brackets[open_count - 1] : NULL;
    bool is_suspect = open && (open->kind != '{' || token.kind == TOKEN_YYEOF);
    if (is_suspect && source_line(source, open->span.start) != source_line(source, token.span.start))
        source_note(source, open->span, format(source->job, "this '%c' is still open", open->kind));
    bool ends_statement = token.kind == TOKEN_NEWLINE || token.kind == '}';
    reader->recovery_braces = ends_statement ? -1 : reader->brace_count - (token.kind == '{');
}
