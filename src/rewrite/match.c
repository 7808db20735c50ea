// Matching a pattern at a node. The search backtracks over alternatives and the order of
// commutative operands, also when the rule's body declines.
#include <math.h>

#include "base/text.h"
#include "rewrite/rewriter.h"

enum { MAX_MATCHED_NODES = 64 };

// What is still to be matched, as a list on the stack.
typedef struct goal {
    const term *term;
    optp_node *node; // whose argument it is; NULL for the root
    int index;       // among the operands, unless the term has a key
    const struct goal *next;
} goal;

typedef struct {
    optp_rewriter *rw;
    const compiled_rule *rule;
    optp_node *root;
    optp_value *values[MAX_NAMES];
    uint64_t bound; // a bit for each name
    struct {
        optp_node *node;
        bool must_die;
    } matched[MAX_MATCHED_NODES];
    int matched_count;
    const char *near_miss;
} matcher;

static bool solve(matcher *m, const goal *goals);
static bool match_term(matcher *m, const term *term, optp_value *value, const goal *at);

static bool apply(matcher *m)
{
    optp_rewriter *rw = m->rw;
    const program *pattern = m->rule->pattern;
    binding bindings[MAX_NAMES];
    optp_value *fields[MAX_NAMES];
    rewriter_restart(rw, m->root);
    for (int i = 0; i < pattern->name_count; i++)
        bindings[i] =
            (binding){pattern->names[i], m->bound >> i & 1 ? m->values[i] : NULL, NULL, -1};
    rw->edits.bindings = bindings;
    rw->edits.binding_count = pattern->name_count;
    rw->edits.binding_capacity = MAX_NAMES;
    for (int i = 0; i < m->matched_count; i++) {
        note_matched(rw, m->matched[i].node);
        if (m->matched[i].must_die)
            optp_erase(rw, m->matched[i].node);
    }
    for (int i = 0; i < m->rule->field_count; i++)
        fields[i] = bindings[m->rule->field_slots[i]].value;

    int64_t rewrites = rw->rewrites;
    if (m->rule->def->body)
        m->rule->def->body(rw, fields);
    else
        optp_emit(rw, m->rule->def->replacement);
    return rw->rewrites != rewrites;
}

static bool miss(matcher *m, const optp_node *node, const char *fault, const char *detail)
{
    if (m->rw->rule->explained)
        m->near_miss = optp_format(m->rw->scratch, "%s %s%s", node->op->name, fault, detail);
    return false;
}

// Exporters write an irrational constant to a few digits, or to what its dtype holds.
static bool is_rounding_of(double exact, double number, optp_dtype dtype)
{
    return fabs(number - exact) <= 5e-5 * fabs(exact) ||
           (optp_dtype_is_float(dtype) && number == optp_dtype_round(dtype, exact));
}

static bool adds_no_axis_or_length(const optp_value *constant, const optp_node *node)
{
    for (int i = 0; i < node->operand_count; i++) {
        const optp_value *other = node->operands[i].value;
        if (other && other != constant &&
            optp_type_broadcasts_into(constant->type, optp_value_type(other)))
            return true;
    }
    return constant->tensor->rank == 0;
}

static bool matches_literal(const term *term, const optp_value *value, const optp_node *user)
{
    const optp_tensor *tensor = optp_value_constant(value), *literal = term->literal;
    if (!tensor || literal->rank || literal->dtype == OPTP_STRING)
        return same_elements(tensor, literal);
    double number, wanted = optp_float_at(literal, 0);
    if (!optp_tensor_is_uniform(tensor, &number) ||
        !(term->approximate ? is_rounding_of(wanted, number, tensor->dtype) : number == wanted))
        return false;
    return !optp_node_has_trait(user, OPTP_ELEMENTWISE) || adds_no_axis_or_length(value, user);
}

static bool same_value(const optp_value *a, const optp_value *b)
{
    const optp_tensor *constant = optp_value_constant(a);
    return a == b || (constant && optp_tensor_equal(constant, optp_value_constant(b)));
}

static bool bind_name(matcher *m, const term *name, optp_value *value, const goal *at,
                      bool check_definition)
{
    uint64_t bit = (uint64_t)1 << name->slot;
    if (m->bound & bit)
        return same_value(m->values[name->slot], value) && solve(m, at->next);
    m->bound |= bit;
    m->values[name->slot] = value;
    bool matched =
        check_definition ? match_term(m, name->definition, value, at) : solve(m, at->next);
    m->bound &= ~bit;
    return matched;
}

static bool is_mentioned(const term *call, const optp_op *op, const char *name)
{
    for (int i = 0; i < call->parts.count; i++) {
        const term *part = call->parts.items[i];
        if (part->key && same(argument_name(op, part->key), name))
            return true;
    }
    return false;
}

// What the pattern does not mention must be absent, unread or at its default.
static bool rest_is_plain(matcher *m, const term *call, const optp_node *node, int positional)
{
    const op_signature *signature = node->op->signature;
    for (int i = positional; i < node->operand_count; i++) {
        const op_port *port = signature_input(signature, i);
        if (node->operands[i].value && !(port && is_mentioned(call, node->op, port->name)))
            return miss(m, node, "has a further operand ", port ? port->name : "");
    }
    for (int i = 0; i < node->attribute_count; i++) {
        const optp_attribute *attribute = &node->attributes[i];
        if (!optp_attribute_is_default(node, attribute) &&
            !is_mentioned(call, node->op, attribute->name))
            return miss(m, node, "sets ", attribute->name);
    }
    for (int i = 1; i < node->result_count; i++)
        if (node->results[i])
            return miss(m, node, "has a further result", "");
    return true;
}

static bool op_fits(const term *call, const optp_op *op)
{
    if (call->name)
        return op->behaviour && (call->is_any || op->traits & call->traits);
    for (int i = 0; i < call->families.count; i++)
        if (call->families.items[i] == op->family ||
            (op->family && call->families.items[i] == op->family->twin))
            return op->behaviour;
    return false;
}

static bool match_arguments(matcher *m, const term *call, optp_node *node, const goal *then)
{
    goal goals[MAX_ARGUMENTS];
    int count = call->parts.count, positional = 0;
    for (int i = 0; i < count; i++) {
        const term *part = call->parts.items[i];
        goals[i] =
            (goal){part, node, part->key ? -1 : positional++, i + 1 < count ? &goals[i + 1] : then};
    }
    if (!call->has_rest && !rest_is_plain(m, call, node, positional))
        return false;
    if (solve(m, count ? goals : then))
        return true;
    if (!(node->op->traits & OPTP_COMMUTATIVE) || node->operand_count != 2 || positional != 2)
        return false;
    for (int i = 0; i < count; i++)
        if (goals[i].index >= 0)
            goals[i].index ^= 1;
    return solve(m, goals);
}

static bool match_call(matcher *m, const term *call, const optp_value *value, const goal *at)
{
    bool is_root = !at->node;
    optp_node *node = is_root ? m->root : value && !value->index ? value->producer : NULL;
    // Work that is outside a loop or a branch must not be drawn into it.
    if (!node || !op_fits(call, node->op) || node->region != m->root->region)
        return false;
    if (node->op->version < call->since || !optp_understands(m->rw, node))
        return miss(m, node, "is at a version outside the rule's range", "");
    // A rule that starts at any node reads no elements there; the commit sees to the rest.
    if (!(is_root && call->is_any) && !may_touch(m->rw, node))
        return miss(m, node, "works on quantized values", "");
    if (m->matched_count == MAX_MATCHED_NODES)
        return false;
    m->matched[m->matched_count].node = node;
    m->matched[m->matched_count++].must_die = !is_root && !call->shared;
    bool matched = match_arguments(m, call, node, at->next);
    m->matched_count--;
    return matched;
}

static bool match_term(matcher *m, const term *term, optp_value *value, const goal *at)
{
    switch (term->kind) {
    case TERM_ANYTHING:
        return solve(m, at->next);
    case TERM_NONE:
        return !value && solve(m, at->next);
    case TERM_NAME:
        if (value && term->constant && !optp_value_constant(value))
            return miss(m, at->node ? at->node : m->root, "needs a constant for ", term->name);
        return value && bind_name(m, term, value, at, term->definition);
    case TERM_LITERAL:
        return matches_literal(term, value, at->node) && solve(m, at->next);
    case TERM_CALL:
        return match_call(m, term, value, at);
    default:
        for (int i = 0; i < term->parts.count; i++)
            if (match_term(m, term->parts.items[i], value, at))
                return true;
        return false;
    }
}

// False if the node has the argument in a form that cannot be read.
static bool find_argument(matcher *m, const goal *at, optp_value **value)
{
    const optp_node *node = at->node;
    const char *name = at->term->key ? argument_name(node->op, at->term->key) : NULL;
    int index = name ? signature_input_index(node->op->signature, name) : at->index;
    if (index >= 0) {
        *value = optp_node_operand(node, index);
        return true;
    }
    const op_attribute *declared = signature_attribute(node->op->signature, name);
    const optp_attribute *given = optp_node_attribute(node, name);
    const optp_tensor *tensor = !declared ? later_default(m->rw->context, node->op, name)
                                : given   ? optp_attribute_tensor(given)
                                          : declared->default_value;
    // A number in an attribute takes the dtype of the place where it lands.
    *value = loose_create(m->rw, tensor,
                          tensor && given && given->kind == OPTP_ATTRIBUTE_TENSOR ? tensor->dtype
                                                                                  : OPTP_UNDEFINED);
    return tensor || !given;
}

static bool solve(matcher *m, const goal *goals)
{
    if (!goals)
        return apply(m);
    const term *term = goals->term;
    optp_value *value;
    if (!find_argument(m, goals, &value))
        return false;
    if (value || !term->optional)
        return match_term(m, term, value, goals);
    if (term->kind != TERM_NAME)
        return solve(m, goals->next);
    value = term->fallback ? loose_create(m->rw, term->fallback->literal, OPTP_UNDEFINED) : NULL;
    return bind_name(m, term, value, goals, false);
}

bool rule_try(optp_rewriter *rw, active_rule *rule, optp_node *node)
{
    matcher m;
    m.rw = rw;
    m.rule = rule->compiled;
    m.root = node;
    m.values[0] = optp_node_result(node, 0);
    m.bound = 1;
    m.matched_count = 0;
    m.near_miss = NULL;
    rw->rule = rule;
    if (match_term(&m, m.rule->pattern->result, m.values[0], &(goal){0}))
        return true;
    if (m.near_miss) {
        rewriter_restart(rw, node);
        optp_decline(rw, m.near_miss);
    }
    return false;
}
