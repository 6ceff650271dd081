#include "import/kernels.h"

#include "ir/print.h"

#include <string.h>

#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_"

static bool is_c_keyword(const char *word)
{
    static const char *const keywords[] = {
        "auto",   "bool",   "break",    "case",     "char",     "const", "continue", "default", "do",
        "double", "else",   "enum",     "extern",   "float",    "for",   "goto",     "if",      "inline",
        "int",    "long",   "register", "restrict", "return",   "short", "signed",   "sizeof",  "static",
        "struct", "switch", "typedef",  "union",    "unsigned", "void",  "volatile", "while"};
    for (int i = 0; i < COUNT_OF(keywords); i++)
        if (!strcmp(word, keywords[i]))
            return true;
    return false;
}

static bool is_includable(const char *header)
{
    for (const char *at = header; *at; at++)
        if ((unsigned char)*at < ' ')
            return false;
    return *header && !strpbrk(header, "\"\\<>?");
}

void require_callable(Job *job, const Call *call)
{
    const char *symbol = call->symbol;
    if (!strspn(symbol, LETTERS) || symbol[strspn(symbol, LETTERS "0123456789")] || is_c_keyword(symbol))
        refuse(job, "%s cannot be the name of a C function", print_string(job, symbol));
    if (call->header && !is_includable(call->header))
        refuse(job, "%s cannot be named in an #include; rename the header", print_string(job, call->header));
}

CustomOperator custom_operator_from(Job *job, Setting setting)
{
    const char *colon = strchr(setting.text, ':');
    Call call = {.symbol = copy_string(job, setting.text, strcspn(setting.text, ":")),
                 .header = colon ? colon + 1 : NULL};
    require_callable(job, &call);
    return (CustomOperator){setting.input, call.symbol, call.header};
}
