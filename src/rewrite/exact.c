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
    return optp_node_is_any(node, "MatMul|Gemm|Conv|ConvTranspose|LSTM|GRU|RNN") ||
           (node && *canonical_domain(node->op->domain));
}

static bool is_packed_if_constant(const optp_use *use)
{
    return optp_is_float(use->value) && optp_use_index(use) > 0 &&
           packs_its_weights(optp_use_node(use));
}

static bool is_packed_from_depth(const optp_value *value, int depth)
{
    OPTP_EACH_USE (use, value)
        if (use->node->region->depth >= depth && is_packed_if_constant(use))
            return true;
    return false;
}

// A runtime packs a constant weight ahead of time, and then sums in another order. It looks for the
// weight in the node's region and in the one around that, and no further.
enum { OUT_OF_SIGHT = 2 };

const char *inexact_replacement(const replacement *r)
{
    const optp_value *old_value = r->old_value, *new_value = r->new_value;
    if (r->use || !new_value->tensor)
        return NULL;
    if (!old_value->tensor && is_packed_from_depth(old_value, 0))
        return "a runtime sums in another order once a weight is constant";
    if (old_value->region != new_value->region && (is_packed_from_depth(old_value, OUT_OF_SIGHT) ||
                                                   is_packed_from_depth(new_value, OUT_OF_SIGHT)))
        return "a runtime sums in another order once a weight is further out";
    return NULL;
}

const char *inexact_move(const optp_node *node)
{
    for (const optp_use *use = node->operands; use < node->operands + node->operand_count; use++)
        if (use->value && use->value->tensor && is_packed_if_constant(use) &&
            node->region->depth >= use->value->region->depth + OUT_OF_SIGHT)
            return "a runtime sums in another order once a weight is nearer";
    const char *fault = NULL;
    EACH_REGION_OF (region, node)
        EACH_NODE_IN (inner, region)
            fault = fault ? fault : inexact_move(inner);
    return fault;
}
