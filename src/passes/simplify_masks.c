// Shortens the arithmetic of masks. A value that a condition picks from two numbers is, after
// an elementwise op with other numbers, still one of two: (1 - Cast(c)) * k is Where(c, 0, k).
#include "optpipe/affine.h"
#include "optpipe/pass.h"

#define ARITHMETIC "Add|Sub|Mul|Div|Equal|Less|Greater|LessOrEqual|GreaterOrEqual"
#define MASK "mask = Where(c, #yes, #no) | Cast(c, to=_);"

// Names the two numbers, if that is all that the mask holds.
static bool let_choices(optp_rewriter *rw, const optp_value *mask, const optp_value *condition,
                        const optp_value *yes, const optp_value *no)
{
    optp_dtype dtype = optp_value_type(mask)->dtype;
    if (optp_value_type(condition)->dtype != OPTP_BOOL ||
        !(optp_dtype_is_float(dtype) || optp_dtype_is_integer(dtype)))
        return false;
    if (yes)
        return optp_rank(yes) == 0 && optp_rank(no) == 0;
    optp_let_tensor(rw, "yes", optp_tensor_of_float(optp_scratch(rw), dtype, 1));
    optp_let_tensor(rw, "no", optp_tensor_of_float(optp_scratch(rw), dtype, 0));
    return true;
}

// Replaces the root with a choice between what two terms give.
static bool emit_choice(optp_rewriter *rw, const char *if_true, const char *if_false)
{
    optp_value *yes = optp_build(rw, if_true), *no = optp_build(rw, if_false);
    if (!yes || !no)
        return false;
    optp_let(rw, "yes", yes);
    optp_let(rw, "no", no);
    if (optp_value_type(yes)->dtype != OPTP_BOOL)
        return optp_emit(rw, "Where(c, yes, no)");
    if (optp_is_all(yes, 1) == optp_is_all(no, 1))
        return optp_decline(rw, "the result does not depend on the condition");
    return optp_emit(rw, optp_is_all(yes, 1) ? "c" : "Not(c)");
}

OPTP_RULE(fold_mask_arithmetic, MASK ARITHMETIC "(mask, #k) | " ARITHMETIC "(#k, mask)", mask, c,
          yes, no, k)
{
    if (optp_rank(m.k) != 0 || !let_choices(rw, m.mask, m.c, m.yes, m.no))
        return optp_decline(rw, "the operands are not a mask and a scalar");
    if (optp_node_operand(optp_root(rw), 0) == m.mask)
        return emit_choice(rw, "root(yes, k)", "root(no, k)");
    return emit_choice(rw, "root(k, yes)", "root(k, no)");
}

// The mask may have other users, since it is usually also what the new condition picks from.
OPTP_RULE(fold_mask_cast, "Cast(mask:&Where(c, #yes, #no), to=to)", root, mask, c, yes, no)
{
    if (!let_choices(rw, m.mask, m.c, m.yes, m.no))
        return optp_decline(rw, "the operand is not a mask");
    if (optp_value_type(m.root)->dtype != OPTP_BOOL)
        optp_erase(rw, optp_value_producer(m.mask));
    return emit_choice(rw, "Cast(yes, to=to)", "Cast(no, to=to)");
}

static bool counts_from_zero(const optp_value *value)
{
    enum { MAX_MOVES = 4 };
    const optp_node *node = optp_value_producer(value);
    for (int i = 0; i < MAX_MOVES && optp_only_rearranges(node); i++)
        node = optp_value_producer(optp_node_operand(node, 0));
    return optp_node_is(node, "Range") && optp_is_all(optp_node_operand(node, 0), 0) &&
           optp_is_all(optp_node_operand(node, 2), 1);
}

// A mask that hides no position is written as "position >= 0". It gives nothing but its shape.
OPTP_RULE(drop_open_mask, "And(GreaterOrEqual(positions, 0), mask)", positions)
{
    if (!counts_from_zero(m.positions))
        return optp_decline(rw, "a position may be negative");
    return optp_emit(rw, "Expand(mask, Shape(positions))");
}

// Every layer adds the same two, so that their sum comes to be computed once.
OPTP_RULE(add_shared_masks_first, "Add(Add(scores:&MatMul(_, _), a), b)", root, scores, a, b)
{
    if (!optp_is_softmax_of_rows(optp_value_sole_user(m.root)) || !optp_is_wide_float(m.root) ||
        !optp_value_sole_user(m.scores) || optp_value_use_count(m.a) < 2 ||
        optp_value_use_count(m.b) < 2)
        return optp_decline(rw, "the addends are not masks that layers share");
    return optp_emit(rw, "Add(scores, Add(a, b), ...root)");
}

OPTP_PASS(simplify_masks, .name = "simplify-masks", .version = 1,
          .description = "Shortens the arithmetic of attention masks.",
          .ops = "And 7, MatMul 1-13, Range 11-27, Where 9-16, Cast 6-28, Add 7-14, Sub 7-14, "
                 "Mul 7-14, Div 7-14, Equal 7-19, Less 7-13, Greater 7-13, LessOrEqual 12-16, "
                 "GreaterOrEqual 12-16",
          .rules = OPTP_RULES(&fold_mask_arithmetic, &fold_mask_cast, &drop_open_mask,
                              &add_shared_masks_first));
