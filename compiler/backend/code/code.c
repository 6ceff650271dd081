#include "backend/code/code.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static Code *new_code(Job *job, Code prototype, Code *const *operands)
{
    Code *code = NEW(job, Code);
    *code = prototype;
    code->operands = NEW_ARRAY(job, Code *, prototype.operand_count);
    for (int i = 0; i < prototype.operand_count; i++)
        code->operands[i] = operands[i];
    return code;
}

Code *code_text(Job *job, const char *text)
{
    return new_code(job, (Code){.kind = CODE_TEXT, .text = text}, NULL);
}

Code *code_number(Job *job, int64_t number)
{
    return new_code(job, (Code){.kind = CODE_SUM, .number = number}, NULL);
}

Code *code_itself(Job *job, Code *code)
{
    (void)job;
    ASSERT(code);
    return code;
}

Code *code_pattern(Job *job, const char *pattern, const char *letters, Code *const *operands)
{
    Code prototype = {.kind = CODE_PATTERN, .text = pattern, .letters = letters};
    prototype.operand_count = (int)strlen(letters);
    return new_code(job, prototype, operands);
}

Code *code_of_parts(Job *job, Code *const *parts)
{
    Code prototype = {.kind = CODE_PATTERN, .text = parts[0]->text, .letters = "012345"};
    while (parts[1 + prototype.operand_count])
        prototype.operand_count++;
    return new_code(job, prototype, parts + 1);
}

Code *code_list(Job *job, CodeList items)
{
    Code *list = items.count ? items.items[0] : code_text(job, "");
    for (int i = 1; i < items.count; i++)
        list = CODE(job, "$0, $1", list, items.items[i]);
    return list;
}

Code *code_add(Job *job, const Code *sum, Code *term, int64_t factor)
{
    Code result = *sum;
    if (!term || !factor) {
        result.number += term ? 0 : factor;
        return new_code(job, result, sum->operands);
    }
    result.operand_count = 2;
    result.factor = factor;
    return new_code(job, result, (Code *[]){term, (Code *)sum});
}

Code *code_element(Job *job, Code *pointer, Code *index)
{
    return CODE(job, "$0[$1]", pointer, index);
}

Code *code_address(Job *job, Code *pointer, Code *index)
{
    bool is_zero = index->kind == CODE_SUM && !index->operand_count && !index->number;
    return is_zero ? pointer : CODE(job, "&$0[$1]", pointer, index);
}

static Code *operand_at(const Code *pattern, const char *dollar)
{
    const char *letter = strchr(pattern->letters, dollar[1]);
    ASSERT(letter && letter - pattern->letters < pattern->operand_count);
    return pattern->operands[letter - pattern->letters];
}

void code_visit_variables(Code *code, void (*visit)(Code *variable, void *argument), void *argument)
{
    if (code->kind == CODE_VARIABLE)
        visit(code, argument);
    for (int i = 0; code->kind == CODE_SUM && i < code->operand_count; i++)
        code_visit_variables(code->operands[i], visit, argument);
    for (const char *at = code->text; code->kind == CODE_PATTERN && (at = strchr(at, '$')); at++)
        code_visit_variables(operand_at(code, at), visit, argument);
}

static void print_sign(Text *text, int64_t number, bool is_first)
{
    text_print(text, "%s", number < 0 ? (is_first ? "-" : " - ") : is_first ? "" : " + ");
}

static void print_terms(Text *text, const Code *sum)
{
    if (!sum->operand_count)
        return;
    print_terms(text, sum->operands[1]);
    print_sign(text, sum->factor, !sum->operands[1]->operand_count);
    code_print(text, sum->operands[0]);
    if (llabs(sum->factor) != 1)
        text_print(text, " * %lld", llabs(sum->factor));
}

static void print_sum(Text *text, const Code *sum)
{
    print_terms(text, sum);
    if (sum->number == INT64_MIN || (sum->number == INT32_MIN && !sum->operand_count)) {
        text_print(text, "%s", sum->number == INT64_MIN ? "INT64_MIN" : "INT32_MIN");
    } else if (sum->number || !sum->operand_count) {
        print_sign(text, sum->number, !sum->operand_count);
        text_print(text, "%lld", llabs(sum->number));
    }
}

void code_print(Text *text, const Code *code)
{
    if (code->kind == CODE_SUM) {
        print_sum(text, code);
        return;
    }
    const char *rest = code->kind == CODE_VARIABLE ? code->variable->name : code->text;
    for (const char *at; code->kind == CODE_PATTERN && (at = strchr(rest, '$')); rest = at + 2) {
        text_append(text, rest, (size_t)(at - rest));
        code_print(text, operand_at(code, at));
    }
    text_append(text, rest, strlen(rest));
}

const char *code_string(Job *job, const Code *code)
{
    Text text = {.job = job};
    code_print(&text, code);
    return text_string(&text);
}
