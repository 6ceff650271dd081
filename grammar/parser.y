/* Tokens to the syntax tree. */
%require "3.6"
%define api.pure full
%define api.token.prefix {TOKEN_}
%define api.location.type {Span}
%define parse.error custom
%define parse.lac full
%locations
%param {Reader *reader}
%expect 0

%code requires {
#include "reader.h"
}

%code {
/* A stack that never grows holds no memory for a refusal to leak. */
#define YYINITDEPTH 3000
#define YYMAXDEPTH YYINITDEPTH
#define YYSTACK_USE_ALLOCA 1

#define JOB (reader->source->job)
#define NODE(...) new_syntax(reader, (Syntax){.kind = __VA_ARGS__})
#define NO_ITEMS ((SyntaxList){0})
#define YYLLOC_DEFAULT(span, parts, count) \
    ((span) = (Span){(count) ? YYRHSLOC(parts, 1).start : YYRHSLOC(parts, 0).end, YYRHSLOC(parts, count).end})

static int yylex(YYSTYPE *value, Span *span, Reader *reader)
{
    return reader_next(reader, &value->text, span);
}

/* Bison calls this only when its stack is full. */
static void yyerror(const Span *span, Reader *reader, const char *message)
{
    (void)message;
    source_error(reader->source, *span, format(JOB, "expressions nest past the limit of %d", 4 * MAX_NESTING));
}

static Syntax *new_syntax(Reader *reader, Syntax prototype)
{
    Syntax *syntax = NEW(JOB, Syntax);
    *syntax = prototype;
    return syntax;
}

static SyntaxList append(Reader *reader, SyntaxList list, Syntax *item)
{
    PUSH(JOB, list, item);
    return list;
}

/* A long sum stays flat, so that its length is no depth. */
static Syntax *chain(Reader *reader, Syntax *left, const char *sign, Span sign_span, Syntax *right)
{
    Syntax *result = left->kind == SYNTAX_CHAIN ? left : NODE(SYNTAX_CHAIN, left->span, .value = left);
    result->items = append(reader, result->items, NODE(SYNTAX_OPERATION, sign_span, sign, .value = right));
    result->span.end = right->span.end;
    return result;
}

static Syntax *range(Reader *reader, Span span, Syntax *start, Syntax *stop, Syntax *step)
{
    return NODE(SYNTAX_RANGE, span, .items = append(reader, append(reader, append(reader, NO_ITEMS, start), stop), step));
}
}

%union {
    const char *text;
    Syntax *syntax;
    SyntaxList list;
}

%token YYEOF 0 "the end of the file"
%token <text> NAME "a name" PRIMITIVE "a primitive" NUMBER "a number" STRING "a string"
%token <text> COMPARISON "an operator" '+' '-' '*' '/'
%token NEWLINE "the end of the line" ARROW "'->'" DOTS "'..'"
%token TENON "'tenon 1'" WEIGHTS "'weights'" DEF "'def'" EXTERN "'extern'" IMPORT "'import'" MODEL "'model'"
%token CONST "'const'" STATE "'state'" LAYER "'layer'" RETURN "'return'"
%token SIZE "'size'" ARCHITECTURE "'architecture'" ALIAS "'alias'" IGNORE "'ignore'"
%token ASSUME "'assume'" REQUIRE "'require'" FOR "'for'" IN "'in'" IF "'if'" FINAL "'final'"
%token QUANT "'quant'" AS "'as'" AT "'at'" FROM "'from'" DO "'do'" ELSE "'else'"

%nonassoc COMPARISON
%left '+' '-'
%left '*' '/'
%precedence NEGATION

%type <text> model_name label header
%type <syntax> declaration constant check statement choice sizes state_label target parameter port named_port argument position annotation type
%type <syntax> expression operand subscript bound body
%type <list> declarations block statements last_statement targets expressions items subscripts subscript_list
%type <list> parameters parameter_list ports port_list arguments argument_list bodies strings names

/* Bison counts errors, but never reads the count; clang warns of that. */
%initial-action { (void)yynerrs; }

%%

file:
    TENON NUMBER NEWLINE declarations   { reader->file = NODE(SYNTAX_FILE, @2, $2, .body = $4); (void)yynerrs; }
    ;

declarations:
    %empty                              { $$ = NO_ITEMS; }
  | declarations declaration NEWLINE    { $$ = append(reader, $1, $2); }
  | declarations error NEWLINE          { $$ = $1; yyerrok; }
    ;

declaration:
    constant
  | check
  | SIZE NAME label '=' sizes           { $$ = NODE(SYNTAX_SIZE, @2, $2, $3, .value = $5); }
  | SIZE NAME label '=' sizes FINAL     { $$ = NODE(SYNTAX_SIZE, @2, $2, $3, .value = $5, .is_final = true); }
  | ARCHITECTURE strings                { $$ = NODE(SYNTAX_ARCHITECTURE, @1, .items = $2); }
  | ALIAS STRING '=' strings            { $$ = NODE(SYNTAX_ALIAS, @2, $2, .items = $4); }
  | IGNORE strings                      { $$ = NODE(SYNTAX_IGNORE, @1, .items = $2); }
  | WEIGHTS STRING                      { $$ = NODE(SYNTAX_WEIGHTS, @2, $2); }
  | WEIGHTS STRING FROM NAME            { $$ = NODE(SYNTAX_WEIGHTS, @2, $2, .value = NODE(SYNTAX_NAME, @4, $4)); }
  | DEF NAME parameters block           { $$ = NODE(SYNTAX_DEF, @2, $2, .items = $3, .body = $4); }
  | DEF NAME parameters '=' expressions {
        Syntax *statement = NODE(SYNTAX_RETURN, @5, .results = $5);
        $$ = NODE(SYNTAX_DEF, @2, $2, .items = $3, .body = append(reader, NO_ITEMS, statement));
    }
  | EXTERN NAME parameters ARROW parameters header {
        $$ = NODE(SYNTAX_EXTERN, @2, $2, $6, .items = $3, .results = $5);
    }
  | IMPORT NAME FROM STRING             { $$ = NODE(SYNTAX_IMPORT, @2, $2, $4); }
  | MODEL model_name ports ARROW ports block {
        $$ = NODE(SYNTAX_MODEL, @2, $2, .items = $3, .results = $5, .body = $6);
    }
    ;

sizes:
    expression                          { $$ = range(reader, @$, $1, NULL, NULL); }
  | expression DOTS expression          { $$ = range(reader, @$, $1, $3, NULL); }
    ;

strings:
    STRING                              { $$ = append(reader, NO_ITEMS, NODE(SYNTAX_STRING, @1, $1)); }
  | strings ',' STRING                  { $$ = append(reader, $1, NODE(SYNTAX_STRING, @3, $3)); }
    ;

check:
    ASSUME STRING '=' expressions       { $$ = NODE(SYNTAX_ASSUME, @2, $2, .results = $4); }
  | REQUIRE expression                  { $$ = NODE(SYNTAX_REQUIRE, @2, .value = $2); }
  | REQUIRE expression ',' expression {
        $$ = NODE(SYNTAX_REQUIRE, @2, .value = $2, .results = append(reader, NO_ITEMS, $4));
    }
    ;

model_name: NAME | STRING ;
header:     %empty { $$ = NULL; } | FROM STRING { $$ = $2; } ;
label:      %empty { $$ = NULL; } | AS STRING   { $$ = $2; } ;
state_label: %empty { $$ = NULL; } | AS expression { $$ = $2; } ;
position:   %empty { $$ = NULL; } | AT NUMBER   { $$ = NODE(SYNTAX_NUMBER, @2, $2); } ;
annotation: %empty { $$ = NULL; } | ':' type    { $$ = $2; } ;
comma:      %empty | ',' ;

type:
    NAME                                { $$ = NODE(SYNTAX_NAME, @1, $1); }
  | type subscripts                     { $$ = NODE(SYNTAX_INDEX, @$, .value = $1, .items = $2); }
  | type QUANT arguments                { $$ = NODE(SYNTAX_QUANT, @$, .value = $1, .items = $3); }
    ;

parameters: '(' ')' { $$ = NO_ITEMS; } | '(' parameter_list comma ')' { $$ = $2; } ;
parameter_list:
    parameter                           { $$ = append(reader, NO_ITEMS, $1); }
  | parameter_list ',' parameter        { $$ = append(reader, $1, $3); }
    ;
parameter: target | target '=' expression { $$ = $1; $$->value = $3; } ;

ports: '(' ')' { $$ = NO_ITEMS; } | '(' port_list comma ')' { $$ = $2; } ;
port_list:
    named_port                          { $$ = append(reader, NO_ITEMS, $1); }
  | port_list ',' named_port            { $$ = append(reader, $1, $3); }
    ;
named_port:
    port
  | port IN names                       { $$ = $1; $$->value = NODE(SYNTAX_LIST, @2, "in", .items = $3); }
  | port FOR names                      { $$ = $1; $$->value = NODE(SYNTAX_LIST, @2, "for", .items = $3); }
  ;
names: '[' ']' { $$ = NO_ITEMS; } | '[' strings comma ']' { $$ = $2; } ;
port: NAME label position annotation    { $$ = NODE(SYNTAX_BINDING, @1, $1, $2, .position = $3, .type = $4); }
  | NAME AS STRING STRING position annotation
        { $$ = NODE(SYNTAX_BINDING, @1, $1, $3, $4, .position = $5, .type = $6); }
  ;

block: '{' last_statement '}'           { $$ = $2; } ;
last_statement:
    statements
  | statements statement                { $$ = append(reader, $1, $2); }
  | statements error                    { $$ = $1; }
    ;
statements:
    %empty                              { $$ = NO_ITEMS; }
  | statements statement NEWLINE        { $$ = append(reader, $1, $2); }
  | statements error NEWLINE            { $$ = $1; yyerrok; }
    ;

statement:
    constant
  | targets '=' expressions             { $$ = NODE(SYNTAX_ASSIGN, @$, .items = $1, .results = $3); }
  | STATE NAME state_label ':' type '=' expression {
        $$ = NODE(SYNTAX_STATE, @2, $2, .position = $3, .type = $5, .value = $7);
    }
  | check
  | choice
  | FOR NAME IN expression block        { $$ = NODE(SYNTAX_FOR, @2, $2, .value = $4, .body = $5); }
  | LAYER STRING block                  { $$ = NODE(SYNTAX_LAYER, @2, $2, .body = $3); }
  | LAYER STRING STRING block           { $$ = NODE(SYNTAX_LAYER, @2, $2, $3, .body = $4); }
  | RETURN expressions                  { $$ = NODE(SYNTAX_RETURN, @1, .results = $2); }
    ;

choice:
    IF expression block                 { $$ = NODE(SYNTAX_IF, @1, .value = $2, .body = $3); }
  | IF expression block ELSE block      { $$ = NODE(SYNTAX_IF, @1, .value = $2, .body = $3, .results = $5); }
  | IF expression block ELSE choice {
        $$ = NODE(SYNTAX_IF, @1, .value = $2, .body = $3, .results = append(reader, NO_ITEMS, $5));
    }
    ;

constant: CONST NAME annotation '=' expression { $$ = NODE(SYNTAX_CONST, @2, $2, .type = $3, .value = $5); } ;

targets:
    target                              { $$ = append(reader, NO_ITEMS, $1); }
  | targets ',' target                  { $$ = append(reader, $1, $3); }
    ;
target: NAME annotation                 { $$ = NODE(SYNTAX_BINDING, @1, $1, .type = $2); } ;

expressions:
    expression                          { $$ = append(reader, NO_ITEMS, $1); }
  | expressions ',' expression          { $$ = append(reader, $1, $3); }
    ;

expression:
    operand
  | '-' expression %prec NEGATION       { $$ = NODE(SYNTAX_NEGATE, @$, .value = $2); }
  | expression '+' expression           { $$ = chain(reader, $1, $2, @2, $3); }
  | expression '-' expression           { $$ = chain(reader, $1, $2, @2, $3); }
  | expression '*' expression           { $$ = chain(reader, $1, $2, @2, $3); }
  | expression '/' expression           { $$ = chain(reader, $1, $2, @2, $3); }
  | expression COMPARISON expression    { $$ = chain(reader, $1, $2, @2, $3); }
    ;

operand:
    NUMBER                              { $$ = NODE(SYNTAX_NUMBER, @1, $1); }
  | STRING                              { $$ = NODE(SYNTAX_STRING, @1, $1); }
  | NAME                                { $$ = NODE(SYNTAX_NAME, @1, $1); }
  | '(' expression ')'                  { $$ = $2; }
  | '[' items ']'                       { $$ = NODE(SYNTAX_LIST, @$, .items = $2); }
  | NAME arguments                      { $$ = NODE(SYNTAX_CALL, @1, $1, .items = $2); }
  | PRIMITIVE arguments bodies          { $$ = NODE(SYNTAX_CALL, @1, $1, .items = $2, .results = $3); }
  | operand subscripts                  { $$ = NODE(SYNTAX_INDEX, @$, .value = $1, .items = $2); }
  | operand QUANT arguments             { $$ = NODE(SYNTAX_QUANT, @$, .value = $1, .items = $3); }
    ;

items: %empty { $$ = NO_ITEMS; } | expressions comma ;

arguments: '(' ')' { $$ = NO_ITEMS; } | '(' argument_list comma ')' { $$ = $2; } ;
argument_list:
    argument                            { $$ = append(reader, NO_ITEMS, $1); }
  | argument_list ',' argument          { $$ = append(reader, $1, $3); }
    ;
argument:
    expression                          { $$ = NODE(SYNTAX_BINDING, @1, .value = $1); }
  | NAME '=' expression                 { $$ = NODE(SYNTAX_BINDING, @1, $1, .value = $3); }
    ;

subscripts: '[' ']' { $$ = NO_ITEMS; } | '[' subscript_list comma ']' { $$ = $2; } ;
subscript_list:
    subscript                           { $$ = append(reader, NO_ITEMS, $1); }
  | subscript_list ',' subscript        { $$ = append(reader, $1, $3); }
    ;
subscript:
    expression
  | bound ':' bound                     { $$ = range(reader, @$, $1, $3, NULL); }
  | bound ':' bound ':' bound           { $$ = range(reader, @$, $1, $3, $5); }
    ;
bound: %empty { $$ = NULL; } | expression ;

bodies:
    %empty                              { $$ = NO_ITEMS; }
  | DO body                             { $$ = append(reader, NO_ITEMS, $2); }
  | DO body ELSE body                   { $$ = append(reader, append(reader, NO_ITEMS, $2), $4); }
    ;
body: parameters block                  { $$ = NODE(SYNTAX_BODY, @1, .items = $1, .body = $2); } ;

%%

static bool is_among(const yysymbol_kind_t *symbols, int count, int token)
{
    while (count--)
        if (symbols[count] == YYTRANSLATE(token))
            return true;
    return false;
}

/* Leaves out the tokens that would only continue a complete value, and sums up those that start one. */
static StringList describe_symbols(Reader *reader, const yysymbol_kind_t *symbols, int count)
{
    static const int continue_value[] = {'+', '-', '*', '/', '(', '[', TOKEN_COMPARISON, TOKEN_QUANT, TOKEN_DO};
    static const int start_value[] = {'-', '(', '[', TOKEN_NAME, TOKEN_PRIMITIVE, TOKEN_NUMBER, TOKEN_STRING};
    bool wants_value = is_among(symbols, count, TOKEN_PRIMITIVE);
    bool has_value = is_among(symbols, count, TOKEN_QUANT);
    StringList names = {0};
    if (wants_value)
        PUSH(JOB, names, "a value");
    for (int i = 0; i < count; i++) {
        bool is_implied = false;
        for (int k = 0; k < COUNT_OF(start_value) && wants_value; k++)
            is_implied = is_implied || is_among(&symbols[i], 1, start_value[k]);
        for (int k = 0; k < COUNT_OF(continue_value) && has_value; k++)
            is_implied = is_implied || is_among(&symbols[i], 1, continue_value[k]);
        if (!is_implied)
            PUSH(JOB, names, yysymbol_name(symbols[i]));
    }
    return names;
}

static int yyreport_syntax_error(const yypcontext_t *context, Reader *reader)
{
    yysymbol_kind_t symbols[YYNTOKENS];
    int count = yypcontext_expected_tokens(context, symbols, YYNTOKENS);
    if (count < 0)
        return count;
    reader_unexpected(reader, yysymbol_name(yypcontext_token(context)), describe_symbols(reader, symbols, count));
    return 0;
}

const Syntax *parse_source(Source *source)
{
    Reader *reader = NEW(source->job, Reader);
    *reader = (Reader){.source = source, .current.kind = TOKEN_NEWLINE, .recovery_braces = -1};
    reader_start(reader);
    yyparse(reader);
    source_refuse_errors(source);
    return reader->file;
}
