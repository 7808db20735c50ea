// The changes between two models, once their nodes are paired.
#include "optpipe/diff.h"

#include "base/text.h"
#include "inspect/pairing.h"
#include "optpipe/inspect.h"

typedef struct {
    optp_arena *arena; // of the result
    optp_list *changes;
    pairing pairs;
    const optp_value **known_equal; // by id of a constant, so that a shared one is read once
    bool whole_weights;
    string_builder detail; // of the change at hand
} comparison;

static void note(comparison *c, const char *format, ...) OPTP_PRINTF(2);
static void note(comparison *c, const char *format, ...)
{
    if (c->detail.size)
        string_printf(&c->detail, ", ");
    va_list arguments;
    va_start(arguments, format);
    string_vprintf(&c->detail, format, arguments);
    va_end(arguments);
}

// Records the notes so far, or a node with no partner.
static void record(comparison *c, const optp_node *before, const optp_node *after)
{
    if (!c->detail.size && !before == !after)
        return;
    optp_change change = {
        before, after,
        arena_string(c->arena, c->detail.size ? c->detail.bytes : "", c->detail.size)};
    optp_list_add(c->arena, c->changes, arena_copy(c->arena, &change, sizeof change));
    c->detail.size = 0;
}

static bool same_tensor(const comparison *c, const optp_tensor *a, const optp_tensor *b)
{
    return tensor_key(a) == tensor_key(b) && (!c->whole_weights || !a || optp_tensor_equal(a, b));
}

static bool same_constant(const comparison *c, const optp_value *a, const optp_value *b)
{
    if (c->known_equal[a->id] != b && same_tensor(c, a->tensor, b->tensor) &&
        optp_same_quantization(a, b))
        c->known_equal[a->id] = b;
    return c->known_equal[a->id] == b;
}

// The node that makes the value, or whose region takes it.
static const optp_node *source_of(const optp_value *value)
{
    return value->producer ? value->producer : value->tensor ? NULL : value->region->owner;
}

// A value from a removed or added node is no further change in the nodes that read it.
static bool corresponds(const comparison *c, const optp_value *a, const optp_value *b)
{
    if (!a || !b)
        return a == b;
    if (a->tensor && b->tensor)
        return same_constant(c, a, b);
    const optp_node *from_a = source_of(a), *from_b = source_of(b);
    const optp_node *partner = from_a ? c->pairs.before[from_a->id].partner : NULL;
    if ((from_a && !partner) || (from_b && !c->pairs.after[from_b->id].partner))
        return true;
    return partner == from_b && a->is_input == b->is_input && a->index == b->index;
}

static void compare_operands(comparison *c, const optp_node *a, const optp_node *b,
                             const char *noun)
{
    for (int i = 0; i < a->operand_count || i < b->operand_count; i++) {
        const optp_value *left = optp_node_operand(a, i), *right = optp_node_operand(b, i);
        if (!corresponds(c, left, right))
            note(c, "%s %s %d",
                 !left                           ? "new"
                 : !right                        ? "no"
                 : left->tensor && right->tensor ? "other constant as"
                                                 : "other value as",
                 noun, i);
    }
}

static void compare_attributes(comparison *c, const optp_node *a, const optp_node *b)
{
    for (int i = 0; i < a->attribute_count; i++) {
        const optp_attribute *left = &a->attributes[i], *right = optp_node_attribute(b, left->name);
        if (attribute_key(a, left) != attribute_key(b, right) ||
            (right && !same_tensor(c, left->tensor, right->tensor)))
            note(c, "attribute '%s'", left->name);
    }
    for (int i = 0; i < b->attribute_count; i++)
        if (!optp_node_attribute(a, b->attributes[i].name) && attribute_key(b, &b->attributes[i]))
            note(c, "attribute '%s'", b->attributes[i].name);
}

static void compare_nodes(comparison *c, const optp_node *a, const optp_node *b)
{
    if (a->op->version != b->op->version)
        note(c, "version %d to %d", a->op->version, b->op->version);
    compare_attributes(c, a, b);
    compare_operands(c, a, b, "operand");
    if (a->result_count != b->result_count)
        note(c, "%d results to %d", a->result_count, b->result_count);
    else if (!optp_same_quantization(optp_node_result(a, 0), optp_node_result(b, 0)))
        note(c, "quantization");
    for (int i = 0; i < a->attribute_count; i++) {
        const optp_attribute *left = &a->attributes[i];
        const optp_attribute *right =
            left->region_count ? optp_node_attribute(b, left->name) : NULL;
        for (int k = 0; right && k < left->region_count && k < right->region_count; k++)
            compare_operands(c, &left->regions[k]->sink, &right->regions[k]->sink, "region output");
    }
}

// The names of dims are names too.
static bool same_declaration(const optp_type *a, const optp_type *b)
{
    if (!a || !b)
        return a == b;
    if (a->kind != b->kind || a->dtype != b->dtype || a->rank != b->rank)
        return false;
    for (int i = 0; i < a->rank; i++)
        if ((!a->dims[i].expr || !b->dims[i].expr) && !optp_dim_equal(a->dims[i], b->dims[i]))
            return false;
    return same_declaration(a->item, b->item);
}

static void compare_ports(comparison *c, const char *noun, int index, const value_label *a,
                          const value_label *b)
{
    if (!same_declaration(a->declared, b->declared))
        note(c, "%s %d from %s to %s", noun, index,
             a->declared ? optp_type_text(c->detail.arena, a->declared) : "?",
             b->declared ? optp_type_text(c->detail.arena, b->declared) : "?");
    record(c, NULL, NULL);
}

static void compare_interfaces(comparison *c, const optp_region *a, const optp_region *b)
{
    for (int i = 0; i < a->input_count && i < b->input_count; i++)
        compare_ports(c, "input", i, &a->inputs[i]->label, &b->inputs[i]->label);
    for (int i = 0; i < a->sink.operand_count && i < b->sink.operand_count; i++)
        compare_ports(c, "output", i, &a->output_labels[i], &b->output_labels[i]);
    if (a->input_count != b->input_count)
        note(c, "%d inputs to %d", a->input_count, b->input_count);
    compare_operands(c, &a->sink, &b->sink, "output");
    record(c, NULL, NULL);
}

static void compare_imports(comparison *c, const optp_model *a, const optp_model *b)
{
    for (int i = 0; i < a->imports.count; i++) {
        const char *domain = a->imports.items[i].domain;
        int old = optp_model_opset(a, domain), new = optp_model_opset(b, domain);
        if (new &&old != new)
            note(c, "%s%sopset %d to %d", domain, *domain ? " " : "", old, new);
    }
    record(c, NULL, NULL);
}

const optp_list *optp_model_diff(optp_model *before, optp_model *after, bool whole_weights)
{
    ENTER_API(after ? optp_model_context(before) : NULL, NULL);
    optp_arena *arena = scratch(before->context);
    comparison c = {before->arena,
                    OPTP_NEW(before->arena, optp_list, 1),
                    pair_nodes(arena, before, after),
                    OPTP_NEW(arena, const optp_value *, before->value_id_limit),
                    whole_weights,
                    {.arena = arena}};
    compare_imports(&c, before, after);
    compare_interfaces(&c, optp_model_graph(before), optp_model_graph(after));
    OPTP_EACH_NODE (node, before) {
        const optp_node *partner = c.pairs.before[node->id].partner;
        if (partner)
            compare_nodes(&c, node, partner);
        record(&c, node, partner);
    }
    OPTP_EACH_NODE (node, after)
        if (!c.pairs.after[node->id].partner)
            record(&c, NULL, node);
    return c.changes;
}
