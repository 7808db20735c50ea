// Rewrites that are exact on paper, but after which a runtime takes a path that rounds differently.
#include "rewrite/rewriter.h"

bool optp_must_be_exact(const optp_rewriter *rw)
{
    const active_pass *pass = rw->rule->pass;
    bool is_sensitive = rw->edits.root && rw->edits.root->is_sensitive;
    return (pass->is_exact || is_sensitive) && !(pass->def->flags & OPTP_IS_NEEDED);
}

static bool is_half(const optp_value *value)
{
    optp_dtype dtype = optp_value_type(value)->dtype;
    return dtype == OPTP_FLOAT16 || dtype == OPTP_BFLOAT16;
}

// A runtime without half-precision kernels computes a run of such nodes in float, and rounds only
// at its ends. Any change can move those.
const char *inexact_removal(const optp_node *node)
{
    bool computes_in_half =
        is_half(optp_node_result(node, 0)) || is_half(optp_node_operand(node, 0));
    return computes_in_half && !optp_node_is(node, "Constant")
               ? "it could move where half precision is rounded"
               : NULL;
}

static bool packs_its_weights(const optp_node *node)
{
    static const char *const ops[] = {"MatMul", "Gemm", "Conv", "ConvTranspose",
                                      "LSTM",   "GRU",  "RNN"};
    for (int i = 0; node && i < OPTP_COUNT(ops); i++)
        if (optp_node_is(node, ops[i]))
            return true;
    return node && *canonical_domain(node->op->domain);
}

// A runtime packs a constant weight ahead of time, and then sums in another order.
const char *inexact_replacement(const replacement *r)
{
    if (r->use || r->old_value->tensor || !r->new_value->tensor || !optp_is_float(r->new_value))
        return NULL;
    OPTP_EACH_USE (use, r->old_value)
        if (optp_use_index(use) > 0 && packs_its_weights(optp_use_node(use)))
            return "a runtime sums in another order once a weight is constant";
    return NULL;
}
