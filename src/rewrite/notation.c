// A recursive-descent parser for the rule notation.
#include "rewrite/notation.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"

enum { MAX_NESTING = 32, MAX_LIST = 32, MAX_STATEMENTS = 200, MAX_ALTERNATIVES = 200 };

typedef struct {
    optp_context *context;
    optp_arena *arena;
    program *program;
    const char *at;
    int depth;
} parser;

OPTP_NORETURN static void refuse(const parser *p, const char *complaint)
{
    fail(p->context, OPTP_BAD_CONFIG, "%s, at column %d of \"%s\"", complaint,
         (int)(p->at - p->program->text) + 1, p->program->text);
}

static char peek(parser *p)
{
    while (isspace((unsigned char)*p->at))
        p->at++;
    return *p->at;
}

static inline bool accept(parser *p, const char *token)
{
    if (peek(p) != *token || (token[1] && strncmp(p->at, token, strlen(token)) != 0))
        return false;
    p->at += strlen(token);
    return true;
}

static void expect(parser *p, const char *token)
{
    if (!accept(p, token))
        refuse(p, optp_format(p->arena, "expected '%s'", token));
}

static size_t word_length(parser *p)
{
    size_t length = 0;
    if (isalpha((unsigned char)peek(p)) || *p->at == '_')
        while (isalnum((unsigned char)p->at[length]) || p->at[length] == '_' ||
               p->at[length] == '.')
            length++;
    return length;
}

static const char *parse_word(parser *p)
{
    size_t length = word_length(p);
    if (!length)
        refuse(p, "expected a name");
    p->at += length;
    return arena_string(p->arena, p->at - length, length);
}

// The word in "word =", or NULL if something else comes next.
static const char *parse_label(parser *p)
{
    size_t length = word_length(p);
    parser ahead = {.at = p->at + length};
    if (!length || peek(&ahead) != '=')
        return NULL;
    const char *label = parse_word(p);
    expect(p, "=");
    return label;
}

static term *new_term(parser *p, term_kind kind)
{
    term *made = OPTP_NEW(p->arena, term, 1);
    made->kind = kind;
    return made;
}

int program_slot(const program *program, const char *name, size_t length)
{
    for (int i = 0; i < program->name_count; i++)
        if (*program->names[i] == *name && strncmp(program->names[i], name, length) == 0 &&
            !program->names[i][length])
            return i;
    return -1;
}

static term *name_term(parser *p, term_kind kind, const char *name)
{
    program *program = p->program;
    term *named = new_term(p, kind);
    named->name = name;
    named->slot = program_slot(program, name, strlen(name));
    if (named->slot < 0) {
        if (program->name_count == MAX_NAMES)
            refuse(p, "too many names");
        named->slot = program->name_count++;
        program->names[named->slot] = name;
    }
    for (int i = 0; i < program->statements.count; i++) {
        const term *statement = program->statements.items[i];
        if (statement->slot == named->slot)
            named->definition = statement->definition;
    }
    return named;
}

// Integers are int64 and all else double.
static const optp_tensor *parse_numbers(parser *p, bool is_list)
{
    double floats[MAX_LIST];
    int64_t ints[MAX_LIST], count = 0;
    bool integers = true;
    while (is_list ? !accept(p, "]") : count == 0) {
        if (count)
            expect(p, ",");
        if (count == MAX_LIST)
            refuse(p, "too long a list");
        char *float_end, *int_end;
        floats[count] = parse_double(p->at, &float_end);
        ints[count++] = strtoll(p->at, &int_end, 10);
        if (float_end == p->at)
            refuse(p, "expected a term");
        integers = integers && int_end == float_end;
        p->at = float_end;
    }
    optp_tensor *tensor =
        optp_tensor_create(p->arena, integers ? OPTP_INT64 : OPTP_DOUBLE, is_list, &count);
    if (integers)
        optp_write_ints(tensor, 0, count, ints);
    else
        optp_write_floats(tensor, 0, count, floats);
    return tensor;
}

static term *parse_literal(parser *p)
{
    term *literal = new_term(p, TERM_LITERAL);
    if (accept(p, "'")) {
        size_t length = strcspn(p->at, "'");
        literal->literal = optp_tensor_of_text(p->arena, arena_string(p->arena, p->at, length));
        p->at += length;
        expect(p, "'");
    } else {
        literal->approximate = accept(p, "~");
        literal->literal = parse_numbers(p, accept(p, "["));
    }
    return literal;
}

static term *parse_term(parser *p);

static void parse_arguments(parser *p, term *call)
{
    expect(p, "(");
    while (!accept(p, ")")) {
        if (call->parts.count)
            expect(p, ",");
        if (accept(p, "...")) {
            call->has_rest = true;
            call->rest = word_length(p) ? parse_word(p) : NULL;
            expect(p, ")");
            return;
        }
        if (call->parts.count == MAX_ARGUMENTS)
            refuse(p, "too many arguments");
        const char *key = parse_label(p);
        term *argument = parse_term(p);
        argument->key = key;
        argument->optional = accept(p, "?");
        if (argument->optional && peek(p) != ',' && peek(p) != ')')
            argument->fallback = parse_literal(p);
        optp_list_add(p->arena, &call->parts, argument);
    }
}

static bool is_op_name(const char *word)
{
    return strchr(word, '.') || (isupper((unsigned char)*word) && !same(word, "Along"));
}

static void add_op(parser *p, term *call, const char *name)
{
    const op_family *family = op_family_find(p->context, name);
    if (!family)
        refuse(p, optp_format(p->arena, "there is no op '%s'%s", name,
                              registry_suggest(p->context, &p->context->ops, name)));
    optp_list_add(p->arena, &call->families, family);
}

static term *parse_call(parser *p, const char *callee)
{
    term *call = new_term(p, TERM_CALL);
    if (is_op_name(callee)) {
        add_op(p, call, callee);
        while (accept(p, "|"))
            add_op(p, call, parse_word(p));
    } else {
        call->name = callee;
        call->is_any = same(callee, "any");
        call->traits = same(callee, "elementwise") ? OPTP_ELEMENTWISE
                       : same(callee, "reshape")   ? OPTP_RESHAPES
                                                   : 0;
    }
    if (accept(p, "@"))
        call->since = (int)optp_int_at(parse_numbers(p, false), 0);
    parse_arguments(p, call);
    return call;
}

static term *parse_atom(parser *p)
{
    if (++p->depth > MAX_NESTING)
        refuse(p, "too deep a term");
    term *atom;
    if (accept(p, "&")) {
        atom = parse_call(p, parse_word(p));
        atom->shared = true;
    } else if (accept(p, "*")) {
        atom = name_term(p, TERM_SPREAD, parse_word(p));
    } else if (accept(p, "#")) {
        atom = name_term(p, TERM_NAME, parse_word(p));
        atom->constant = true;
    } else if (accept(p, "(")) {
        atom = parse_term(p);
        expect(p, ")");
    } else if (!word_length(p) || strncmp(p->at, "inf)", 4) == 0 ||
               strncmp(p->at, "inf,", 4) == 0) {
        atom = parse_literal(p);
    } else {
        const char *word = parse_word(p);
        if (is_op_name(word) || peek(p) == '(') {
            atom = parse_call(p, word);
        } else if (same(word, "_") || same(word, "none")) {
            atom = new_term(p, *word == '_' ? TERM_ANYTHING : TERM_NONE);
        } else {
            atom = name_term(p, TERM_NAME, word);
            atom->inline_definition = accept(p, ":");
            if (atom->inline_definition)
                atom->definition = parse_atom(p);
        }
    }
    p->depth--;
    return atom;
}

// Alternatives of names that are alternatives themselves could double with each statement.
static void add_alternative(parser *p, term *either, const term *alternative)
{
    const term *defined = alternative;
    while (defined->definition)
        defined = defined->definition;
    either->ways += defined->kind == TERM_EITHER ? defined->ways : 1;
    if (either->ways > MAX_ALTERNATIVES)
        refuse(p, "too many alternatives");
    optp_list_add(p->arena, &either->parts, alternative);
}

static term *parse_term(parser *p)
{
    term *first = parse_atom(p);
    if (peek(p) != '|')
        return first;
    term *either = new_term(p, TERM_EITHER);
    add_alternative(p, either, first);
    while (accept(p, "|"))
        add_alternative(p, either, parse_atom(p));
    return either;
}

const program *notation_parse(optp_context *context, const char *text)
{
    if (!context->parsed_terms)
        context->parsed_terms = optp_map_create(&context->arena);
    void **cached = optp_map_slot(context->parsed_terms, text, strlen(text));
    if (*cached)
        return *cached;

    program *parsed = OPTP_NEW(&context->arena, program, 1);
    parsed->text = map_key(cached);
    parser p = {context, &context->arena, parsed, parsed->text, 0};
    name_term(&p, TERM_NAME, "root");
    for (const char *label; (label = parse_label(&p)); expect(&p, ";")) {
        if (parsed->statements.count == MAX_STATEMENTS)
            refuse(&p, "too many statements");
        term *statement = name_term(&p, TERM_NAME, label);
        statement->definition = parse_term(&p);
        optp_list_add(p.arena, &parsed->statements, statement);
    }
    parsed->result = parse_term(&p);
    if (peek(&p))
        refuse(&p, "expected the end");
    *cached = parsed;
    return parsed;
}
