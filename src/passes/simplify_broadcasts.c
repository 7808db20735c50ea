// Leaves stretching to the ops that broadcast. An Expand or a ConstantOfShape goes where the other
// operands are proved to give the result its shape without it.
#include "optpipe/pass.h"

#define BROADCASTING_OPS                                                                           \
    "Add|Sub|Mul|Div|Pow|Mod|And|Or|Xor|Equal|Less|Greater|LessOrEqual|GreaterOrEqual|Where|"      \
    "BitShift|BitwiseAnd|BitwiseOr|BitwiseXor|Min|Max|Sum|Mean|MatMul"

// More operands are not looked at, since each is held against all the others.
enum { MAX_OPERANDS = 8 };

static bool broadcasts(const optp_node *node)
{
    bool is_variadic = optp_node_is_any(node, "Min|Max|Sum|Mean");
    return optp_node_is(node, "MatMul") || optp_op_version(optp_node_op(node)) >= 7 + is_variadic;
}

// Whether one of the operands has the result's rank, and one has each of its lengths.
static bool give_shape(optp_value *const *operands, int count, const optp_value *result,
                       int skipped)
{
    int rank = optp_rank(result);
    for (int axis = -rank; axis < -skipped; axis++) {
        optp_dim length = optp_length(result, axis);
        bool given = axis > -rank && optp_dim_is(length, 1);
        for (int i = 0; i < count; i++)
            given |= optp_dim_equal(optp_length(operands[i], axis), length);
        if (!given)
            return false;
    }
    return rank != OPTP_UNRANKED;
}

static bool has_same_matrices(const optp_value *a, const optp_value *b)
{
    return optp_dim_equal(optp_length(a, -1), optp_length(b, -1)) &&
           optp_dim_equal(optp_length(a, -2), optp_length(b, -2));
}

// What a value repeats, or NULL.
static optp_value *unstretched(optp_rewriter *rw, const optp_value *value)
{
    const optp_node *producer = optp_value_producer(value);
    if (optp_node_is(producer, "Expand"))
        return optp_node_operand(producer, 0);
    if (!optp_node_is(producer, "ConstantOfShape"))
        return NULL;
    optp_arena *arena = optp_scratch(rw);
    const optp_tensor *filler = optp_node_has_argument(producer, "value")
                                    ? optp_node_argument(producer, "value")
                                    : optp_tensor_of_float(arena, OPTP_FLOAT, 0);
    if (!filler || filler->count != 1)
        return NULL;
    return optp_constant(rw, optp_tensor_reshaped(arena, filler, 0, NULL));
}

// Returns their number, or 0 if there are too many.
static int read_operands(const optp_node *node, optp_value *operands[MAX_OPERANDS])
{
    int count = optp_node_operand_count(node) <= MAX_OPERANDS ? optp_node_operand_count(node) : 0;
    for (int i = 0; i < count; i++)
        operands[i] = optp_node_operand(node, i);
    return count;
}

// A runtime rounds an op such as Softplus or Pow by whether the element fills a vector register.
static bool could_change_bits(const optp_rewriter *rw, const optp_node *node)
{
    return optp_must_be_exact(rw) && !optp_node_has_trait(node, OPTP_EXACT) &&
           optp_is_float(optp_node_result(node, 0));
}

OPTP_RULE(expand_before_broadcast, BROADCASTING_OPS "(...)", root)
{
    optp_node *node = optp_root(rw);
    optp_value *operands[MAX_OPERANDS];
    int count = read_operands(node, operands);
    for (int i = 0; i < count; i++) {
        optp_value *stretched = operands[i], *plain = unstretched(rw, stretched);
        if (!plain || !broadcasts(node) || could_change_bits(rw, node))
            continue;
        bool multiplies = optp_node_is(node, "MatMul");
        if (multiplies &&
            (count != 2 || optp_rank(operands[1 - i]) < 2 || !has_same_matrices(plain, stretched)))
            continue;
        operands[i] = plain;
        if (give_shape(operands, count, m.root, multiplies ? 2 : 0)) {
            optp_replace_operand(rw, node, i, plain);
            return optp_commit(rw);
        }
        operands[i] = stretched;
    }
    return optp_decline(rw, "no operand is stretched to a shape that the others give");
}

// The op then works on fewer elements, and the Expand may come to stand before a broadcast.
OPTP_RULE(expand_after_elementwise, "elementwise(...)", root)
{
    optp_node *node = optp_root(rw), *expand = NULL;
    optp_value *operands[MAX_OPERANDS];
    int count = read_operands(node, operands);
    for (int i = 0; i < count; i++) {
        optp_node *producer = optp_value_producer(operands[i]);
        if (!expand && optp_node_is(producer, "Expand") && optp_value_sole_user(operands[i])) {
            expand = producer;
            operands[i] = optp_node_operand(expand, 0);
        } else if (operands[i] && optp_rank(operands[i]) != 0) {
            return optp_decline(rw, "an operand is neither a scalar nor the one Expand");
        }
    }
    if (!expand || optp_node_region(expand) != optp_node_region(node) || !optp_node_is_pure(node) ||
        optp_node_has_trait(node, OPTP_QUANTIZES))
        return optp_decline(rw, "there is no Expand that can move");
    if (could_change_bits(rw, node))
        return optp_decline(rw, "a runtime may round fewer elements differently");
    const optp_node *copy = optp_copy_node(rw, node, count, operands, 1, NULL);
    optp_let(rw, "small", copy ? optp_node_result(copy, 0) : NULL);
    optp_let(rw, "target", optp_node_operand(expand, 1));
    return optp_emit(rw, "Expand(small, target)");
}

OPTP_RULE(merge_expands, "Expand(Expand(x, _), target)", root, x, target)
{
    const optp_type *target = optp_value_type(m.target);
    int rank = optp_rank(m.root);
    if (rank == OPTP_UNRANKED || !optp_dim_is(optp_type_count(target), rank))
        return optp_decline(rw, "the last target does not give the rank");
    for (int i = 0; i < rank; i++)
        if (!optp_dim_equal(optp_length(m.root, i), optp_type_element(target, i)) &&
            !optp_dim_equal(optp_length(m.root, i), optp_length(m.x, i - rank)))
            return optp_decline(rw, "only the first target gives one of the lengths");
    return optp_emit(rw, "Expand(x, target)");
}

OPTP_PASS(simplify_broadcasts, .name = "simplify-broadcasts", .version = 1,
          .description = "Drops an Expand or ConstantOfShape whose work a broadcast does.",
          .ops = "Expand 8-13, ConstantOfShape 9-25, Add 7-14, Sub 7-14, Mul 7-14, Div 7-14, "
                 "Pow 7-15, Mod 10-28, And 7, Or 7, Xor 7, Equal 7-19, Less 7-13, Greater 7-13, "
                 "LessOrEqual 12-16, GreaterOrEqual 12-16, Where 9-16, BitShift 11-28, "
                 "BitwiseAnd 18, BitwiseOr 18, BitwiseXor 18, Min 6-13, Max 6-13, Sum 6-13, "
                 "Mean 6-13, MatMul 1-13",
          .rules = OPTP_RULES(&expand_before_broadcast, &expand_after_elementwise, &merge_expands),
          .flags = OPTP_KEEPS_BITS);
