// Removes the bias of attention's keys. It adds the same amount to all of a query's scores, and
// Softmax takes no notice of that.
#include "optpipe/affine.h"
#include "optpipe/pass.h"

enum { MAX_STEPS = 8 };

// Whether, if all of a row of `scores` rises by one amount, so does that row of the node's result.
static bool keeps_rows_level(const optp_node *node, const optp_value *scores)
{
    if (!optp_node_is_any(node, "Add|Mul|Div|Sub"))
        // A reshape keeps the rows if it keeps their length.
        return node && optp_node_has_trait(node, OPTP_RESHAPES) &&
               optp_dim_equal(optp_length(scores, -1), optp_length(optp_node_result(node, 0), -1));
    bool is_first = optp_node_operand(node, 0) == scores;
    const optp_tensor *factor = optp_value_constant(optp_node_operand(node, is_first));
    if (optp_node_is_any(node, "Add|Sub"))
        return true;
    return factor && factor->count == 1 && (is_first || optp_node_is(node, "Mul"));
}

static bool only_softmax_reads(const optp_value *scores)
{
    const optp_node *user = optp_value_sole_user(scores);
    for (int steps = 0; steps < MAX_STEPS && keeps_rows_level(user, scores); steps++) {
        scores = optp_node_result(user, 0);
        user = optp_value_sole_user(scores);
    }
    return optp_is_softmax_of_rows(user);
}

OPTP_RULE(drop_key_bias, "Add(x:&MatMul(_, _), #k)", root, x)
{
    optp_value *keys = m.root;
    for (int steps = 0; steps < MAX_STEPS && optp_only_rearranges(optp_value_sole_user(keys));
         steps++)
        keys = optp_node_result(optp_value_sole_user(keys), 0);
    const optp_node *product = optp_value_sole_user(keys);
    if (!optp_node_is(product, "MatMul") || optp_node_operand(product, 1) != keys ||
        optp_rank(keys) < 2 || !only_softmax_reads(optp_node_result(product, 0)))
        return optp_decline(rw, "the sum is not just the keys of an attention");

    optp_affine step;
    if (!optp_read_affine(rw, m.x, &step))
        return false;
    for (step.x = m.root; step.x != keys;) {
        const optp_node *move = optp_value_sole_user(step.x);
        if (!optp_carry_affine(rw, move, optp_node_result(move, 0), &step))
            return false;
    }
    if (optp_rank(step.shift) > 0 && !optp_dim_is(optp_length(step.shift, -1), 1))
        return optp_decline(rw, "the bias differs from key to key");
    return optp_emit(rw, "x");
}

OPTP_PASS(eliminate_key_bias, .name = "eliminate-key-bias", .version = 1,
          .description = "Removes the bias of attention's keys, which Softmax cancels.",
          .ops = "Add 7-14, MatMul 1-13, Softmax 1-13, Transpose 1-25",
          .rules = OPTP_RULES(&drop_key_bias));
