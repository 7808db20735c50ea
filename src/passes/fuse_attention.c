// Fuses Softmax(scale * Q K' + mask) V into Attention, with the splitting and merging of heads, the
// repeating of keys and the cache around it. Symbolic shapes prove which axis is which.
#include <math.h>

#include "attention/attention.h"

static connection connect_attention(const attention *found)
{
    attention_form apart = {.groups_queries = true, .keeps_cache = true, .mistakes_lowest = true};
    attention_form flat = apart;
    flat.flat_query = flat.flat_keys = true;
    return attention_connect(found, 2, (attention_form[]){apart, flat});
}

#define OPERANDS                                                                                   \
    "past_key, past_value, q_num_heads=heads, kv_num_heads=kv_heads, scale=scale, "                \
    "is_causal=causal, softmax_precision=precision"

OPTP_RULE(fuse_attention, WEIGHTS_TIMES_VALUES, root)
{
    if (!optp_can_emit(rw, "Attention", optp_value_type(m.root)->dtype))
        return optp_decline(rw, "the opset or the target has no Attention");
    const attention *found = attention_find(rw);
    if (!found)
        return false;
    optp_let(rw, "precision", NULL);
    if (found->widens_softmax)
        optp_let_int(rw, "precision", OPTP_FLOAT);
    connection way = connect_attention(found);
    return attention_emit(rw, found, &way, "Attention(q, k, v, mask, " OPERANDS ")");
}

static bool start_at(trail *path, optp_value *value)
{
    optp_dim heads = optp_length(value, 1), width = optp_length(value, 3);
    path->at[0] = first_stop(value, optp_length(value, 0), heads, optp_length(value, 2), width);
    return optp_rank(value) == 4 && optp_dim_is_constant(heads) && heads.offset > 0 &&
           optp_dim_is_constant(width) && width.offset > 0;
}

// An exporter's own Attention has its heads apart, and leaves all the rest outside.
OPTP_RULE(widen_attention,
          "Attention(query, key, value, given?, scale=factor?, is_causal=is_causal, softcap=cap,"
          "          softmax_precision=precision?, q_num_heads=_, kv_num_heads=_)",
          root, query, key, value, given, factor, is_causal)
{
    attention *found = OPTP_NEW(optp_scratch(rw), attention, 1);
    if (!start_at(&found->query, m.query) || !start_at(&found->key, m.key) ||
        !start_at(&found->value, m.value) || !start_at(&found->result, m.root))
        return optp_decline(rw, "its heads are not apart, or not of a known size");
    found->node_count = 1;
    found->scale = m.factor ? optp_float_at(optp_value_constant(m.factor), 0)
                            : 1 / sqrt((double)optp_length(m.query, 3).offset);
    found->is_causal = !optp_is_all(m.is_causal, 0);
    found->masks_each_head =
        m.given && optp_rank(m.given) != 2 && !optp_dim_is(optp_length(m.given, -3), 1);
    attention_trace(found);
    connection way = connect_attention(found);
    return attention_emit(rw, found, &way, "Attention(q, k, v, given, " OPERANDS ", softcap=cap)");
}

OPTP_PASS(fuse_attention, .name = "fuse-attention", .version = 1,
          .description = "Fuses scaled dot-product attention, and the moving of its heads, into "
                         "Attention.",
          .ops = ATTENTION_OPS ", Attention 23-25", .flags = OPTP_AWAITS_SETTLING,
          .rules = OPTP_RULES(&fuse_attention, &widen_attention));
