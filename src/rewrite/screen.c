// A test of a few instructions that rules out most rules at most nodes, by what makes the operands.
#include "rewrite/rewriter.h"

// The other bits stand for ops, several to a bit.
enum { CONSTANT_BIT, ELEMENTWISE_BIT, RESHAPE_BIT, FIRST_OP_BIT };

static const origin_set any_origin = ~(origin_set)0;

static origin_set origin_of_op(const op_family *family)
{
    return family ? (origin_set)1 << (FIRST_OP_BIT + family->id % (64 - FIRST_OP_BIT)) : 0;
}

static origin_set origin_of_traits(unsigned traits)
{
    return (traits & OPTP_ELEMENTWISE ? 1 << ELEMENTWISE_BIT : 0) |
           (traits & OPTP_RESHAPES ? 1 << RESHAPE_BIT : 0);
}

origin_set operand_origins(const optp_node *node)
{
    if (node->operand_count > MAX_ARGUMENTS)
        return any_origin;
    origin_set origins = 0;
    for (int i = 0; i < node->operand_count; i++) {
        const optp_value *value = node->operands[i].value;
        if (value && value->tensor)
            origins |= 1 << CONSTANT_BIT;
        const optp_op *op = value && value->producer ? value->producer->op : NULL;
        if (op && op->family)
            origins |= origin_of_op(op->family) | origin_of_op(op->family->twin) |
                       origin_of_traits(op->traits);
    }
    return origins;
}

// Of the values that a term can match.
static origin_set origins_matching(const term *term)
{
    origin_set origins = 0;
    switch (term->kind) {
    case TERM_LITERAL:
        return 1 << CONSTANT_BIT;
    case TERM_NAME:
        return term->constant     ? 1 << CONSTANT_BIT
               : term->definition ? origins_matching(term->definition)
                                  : any_origin;
    case TERM_CALL:
        for (int i = 0; i < term->families.count; i++)
            origins |= origin_of_op(term->families.items[i]);
        origins |= origin_of_traits(term->traits);
        return origins ? origins : any_origin;
    case TERM_EITHER:
        for (int i = 0; i < term->parts.count; i++)
            origins |= origins_matching(term->parts.items[i]);
        return origins;
    default:
        return any_origin;
    }
}

// An argument with a key may be an attribute.
static screen screen_of_call(const term *call)
{
    screen made = {0};
    for (int i = 0; i < call->parts.count && made.count < OPTP_COUNT(made.needs); i++) {
        const term *part = call->parts.items[i];
        origin_set origins = part->key || part->optional ? any_origin : origins_matching(part);
        if (origins != any_origin)
            made.needs[made.count++] = origins;
    }
    return made;
}

screen screen_of_pattern(const term *root)
{
    if (root->kind == TERM_NAME)
        return screen_of_pattern(root->definition);
    if (root->kind == TERM_CALL)
        return screen_of_call(root);
    screen either = screen_of_pattern(root->parts.items[0]);
    for (int i = 1; i < root->parts.count; i++) {
        screen other = screen_of_pattern(root->parts.items[i]);
        either.count = other.count < either.count ? other.count : either.count;
        for (int j = 0; j < either.count; j++)
            either.needs[j] |= other.needs[j];
    }
    return either;
}
