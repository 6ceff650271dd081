#include "import/kernels.h"

#include "ir/build.h"
#include "ir/print.h"
#include "support/numbers.h"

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

/* Moves past the word, if the text starts with it. */
static bool take_word(const char **text, const char *word)
{
    bool is_there = !strncmp(*text, word, strlen(word));
    *text += is_there ? strlen(word) : 0;
    return is_there;
}

/* Likewise for a number. It is -1 if there is none, and stops growing past any size. */
static int64_t take_number(const char **text)
{
    int64_t number = -1;
    for (; **text >= '0' && **text <= '9'; ++*text)
        number = min64(10 * max64(number, 0) + (**text - '0'), MAX_ELEMENTS + 1);
    return number;
}

static _Noreturn void refuse_size(Job *job, const char *size)
{
    refuse(job,
           "--kernel: '%s' is no size; write sums and products of numbers and of names such as "
           "input_0_count, input_0_bytes and output_0_dim_2",
           size);
}

/* A number, or a fact of one of the layer's tensors. With no layer, each of those is 1. */
static int64_t take_factor(Job *job, const char *size, const char **text, const CustomLayer *layer)
{
    bool is_input = take_word(text, "input_");
    bool is_output = !is_input && take_word(text, "output_");
    int64_t number = take_number(text);
    if (number < 0)
        refuse_size(job, size);
    if (!is_input && !is_output)
        return number;
    bool is_count = take_word(text, "_count");
    int64_t axis = !is_count && take_word(text, "_dim_") ? take_number(text) : -1;
    if (!is_count && axis < 0 && !take_word(text, "_bytes"))
        refuse_size(job, size);
    if (!layer)
        return 1;
    if (number >= (is_input ? layer->inputs.count : layer->outputs.count))
        refuse(job, "--kernel: '%s' names an %s that this layer lacks", size, is_input ? "input" : "output");
    Type type = is_input ? layer->inputs.items[number]->type : layer->outputs.items[number];
    if (axis >= type.shape.rank)
        refuse(job, "--kernel: '%s' names a dimension that %s lacks", size, type_text(job, type));
    return axis >= 0 ? type.shape.dims[axis] : is_count ? shape_count(type.shape) : type_bytes(type);
}

static Type bytes_of_size(Job *job, const char *size, const CustomLayer *layer)
{
    const char *text = size;
    double sum = 0;
    do {
        double product = 1;
        do
            product *= (double)take_factor(job, size, &text, layer);
        while (take_word(&text, "*"));
        sum += product;
    } while (take_word(&text, "+"));
    if (*text)
        refuse_size(job, size);
    if (!(sum <= (double)MAX_ELEMENTS))
        refuse(job, "--kernel: '%s' is past the limit of %lld bytes", size, (long long)MAX_ELEMENTS);
    return (Type){U8, SHAPE((int64_t)sum), NULL};
}

static void take_need(Job *job, CustomOperator *custom, const char *need)
{
    const char *size = need;
    if (!strcmp(need, "facts") && !custom->takes_facts)
        custom->takes_facts = true;
    else if (!custom->scratch && take_word(&size, "scratch="))
        bytes_of_size(job, custom->scratch = size, NULL);
    else if (!custom->state && take_word(&size, "state="))
        bytes_of_size(job, custom->state = size, NULL);
    else
        refuse(job,
               "--kernel: after the function may come facts, scratch=BYTES and state=BYTES, each once, but "
               "not '%s'",
               need);
}

CustomOperator custom_operator_from(Job *job, Setting setting)
{
    const char *text = setting.text;
    const char *colon = strchr(text, ':');
    Call call = {.symbol = copy_string(job, text, strcspn(text, ",:")), .header = colon ? colon + 1 : NULL};
    require_callable(job, &call);
    CustomOperator custom = {setting.input, call.symbol, call.header, .states_named = NEW(job, int)};
    for (text += strlen(call.symbol); take_word(&text, ","); text += strcspn(text, ",:"))
        take_need(job, &custom, copy_string(job, text, strcspn(text, ",:")));
    return custom;
}

const CustomOperator *find_custom_operator(const ImportOptions *options, const char *name)
{
    for (int i = 0; i < options->custom_operators.count; i++)
        if (!strcmp(options->custom_operators.items[i].name, name))
            return &options->custom_operators.items[i];
    return NULL;
}

Type custom_state_type(Job *job, const CustomLayer *layer)
{
    return bytes_of_size(job, layer->custom->state, layer);
}

const char *custom_state_name(Job *job, const CustomOperator *custom)
{
    return format(job, "%s_state_%d", custom->name, (*custom->states_named)++);
}

/* Scratch is a result that nothing reads. */
Node *build_custom_call(Graph *graph, CustomLayer layer, Node **state)
{
    Job *job = graph->job;
    const CustomOperator *custom = layer.custom;
    CustomLayer all = layer;
    if (custom->scratch)
        PUSH(job, all.outputs, bytes_of_size(job, custom->scratch, &layer));
    if (custom->state)
        PUSH(job, all.outputs, (*state)->type);
    if (custom->takes_facts)
        PUSH(job, all.inputs, build_facts(graph, layer.inputs, all.outputs.items, all.outputs.count));
    if (custom->state)
        PUSH(job, all.inputs, *state);
    Node *call = build_call(
        graph, all.inputs.items, all.inputs.count,
        (Call){custom->symbol, custom->header, all.outputs.items, all.outputs.count, custom->state != NULL});
    if (custom->state)
        *state = build_result(graph, call, all.outputs.count - 1);
    return call;
}
