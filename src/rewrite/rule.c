// Checking a rule once, when its pass is registered.
#include "base/text.h"
#include "rewrite/rewriter.h"

typedef void term_visitor(const term *term, const void *user);

static void visit_within(const term *term, term_visitor *visit, const void *user)
{
    visit(term, user);
    for (int i = 0; i < term->parts.count; i++)
        visit_within(term->parts.items[i], visit, user);
    if (term->definition && term->inline_definition)
        visit_within(term->definition, visit, user);
}

static void each_term(const program *program, term_visitor *visit, const void *user)
{
    for (int i = 0; i < program->statements.count; i++)
        visit_within(((const term *)program->statements.items[i])->definition, visit, user);
    visit_within(program->result, visit, user);
}

typedef struct {
    void (*visit)(const void *user, const op_family *family);
    const void *user;
} op_visitor;

static void visit_ops(const term *term, const void *user)
{
    const op_visitor *visitor = user;
    for (int i = 0; i < term->families.count; i++)
        visitor->visit(visitor->user, term->families.items[i]);
}

void pattern_each_op(const program *pattern,
                     void (*visit)(const void *user, const op_family *family), const void *user)
{
    each_term(pattern, visit_ops, &(op_visitor){visit, user});
}

static void check_pattern_term(const term *term, const void *user)
{
    optp_context *context = (optp_context *)user;
    if (term->kind == TERM_SPREAD || term->rest)
        fail(context, OPTP_BAD_CONFIG, "'*name' and '...name' belong in a replacement");
    if (term->kind == TERM_CALL && term->name && !term->is_any && !term->traits)
        fail(context, OPTP_BAD_CONFIG, "'%s' is neither an op nor any, elementwise or reshape",
             term->name);
}

// False if the root may be any op.
static bool collect_roots(optp_arena *arena, const term *root, optp_list *families)
{
    if (root->kind == TERM_NAME && root->definition)
        return collect_roots(arena, root->definition, families);
    if (root->kind != TERM_CALL && root->kind != TERM_EITHER)
        fail(arena->context, OPTP_BAD_CONFIG, "a pattern must end in an op");
    bool named = !root->name;
    for (int i = 0; root->kind == TERM_EITHER && i < root->parts.count; i++)
        named &= collect_roots(arena, root->parts.items[i], families);
    for (int i = 0; i < root->families.count; i++)
        optp_list_add(arena, families, root->families.items[i]);
    return named;
}

static void find_fields(optp_context *context, compiled_rule *rule)
{
    for (const char *at = rule->def->fields; at && *at; at += strspn(at, ", ")) {
        size_t length = strcspn(at, ", ");
        int slot = program_slot(rule->pattern, at, length);
        if (slot < 0 || rule->field_count == MAX_NAMES)
            fail(context, OPTP_BAD_CONFIG, "its pattern has no name '%.*s'", (int)length, at);
        rule->field_slots[rule->field_count++] = (uint8_t)slot;
        at += length;
    }
}

typedef struct {
    optp_context *context;
    const program *pattern, *replacement;
} rule_parts;

static void require_defined(const rule_parts *parts, const char *name)
{
    if (!name || same(name, "Along") || program_slot(parts->pattern, name, strlen(name)) >= 0)
        return;
    for (int i = 0; i < parts->replacement->statements.count; i++)
        if (same(((const term *)parts->replacement->statements.items[i])->name, name))
            return;
    fail(parts->context, OPTP_BAD_CONFIG,
         "its replacement uses the name '%s', which nothing defines", name);
}

static void check_replacement_term(const term *term, const void *user)
{
    const rule_parts *parts = user;
    if (term->kind == TERM_ANYTHING || term->kind == TERM_EITHER || term->kind == TERM_SPREAD ||
        term->families.count > 1)
        fail(parts->context, OPTP_BAD_CONFIG,
             "its replacement has a '_', '|' or '*', which it cannot build");
    require_defined(parts, term->name);
    require_defined(parts, term->rest);
}

const compiled_rule *rule_compile(optp_arena *arena, const optp_rule *def)
{
    optp_context *context = arena->context;
    compiled_rule *rule = OPTP_NEW(arena, compiled_rule, 1);
    rule->def = def;
    rule->pattern = notation_parse(context, def->pattern);
    each_term(rule->pattern, check_pattern_term, context);
    if (!collect_roots(arena, rule->pattern->result, &rule->root_families))
        rule->root_families.count = 0;
    rule->screen = screen_of_pattern(rule->pattern->result);
    find_fields(context, rule);
    if (!def->body) {
        rule_parts parts = {context, rule->pattern, notation_parse(context, def->replacement)};
        each_term(parts.replacement, check_replacement_term, &parts);
    }
    return rule;
}
