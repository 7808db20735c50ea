// Fuses attention into ONNX Runtime's MultiHeadAttention, which every opset can use, and then the
// projections before it: their biases, or all three whole, which makes it that runtime's Attention.
#include "attention/attention.h"

static bool groups_queries(const attention *found)
{
    const arrangement *keys = &found->key.at[found->key.count - 1].layout;
    return !optp_dim_equal(keys->length[HEADS], found->query.at[0].layout.length[HEADS]);
}

OPTP_RULE(fuse_multi_head_attention, WEIGHTS_TIMES_VALUES, root)
{
    const attention *found = attention_find(rw);
    if (!found)
        return false;
    if (groups_queries(found) && optp_can_emit(rw, "Attention", found->dtype))
        return optp_decline(rw, "the standard Attention need not repeat the keys");
    attention_form forms[] = {{.flat_query = true, .flat_keys = true, .keeps_cache = true},
                              {.flat_query = true}};
    // The kernel takes keys with their heads apart only if the values are as wide.
    bool is_uniform = optp_dim_equal(found->key.at[0].layout.length[WIDTH],
                                     found->value.at[0].layout.length[WIDTH]);
    connection way = attention_connect(found, is_uniform ? 2 : 1, forms);
    return attention_emit(rw, found, &way,
                          "com.microsoft.MultiHeadAttention(q, k, v, attention_bias=mask,"
                          "    past_key=past_key, past_value=past_value, num_heads=heads,"
                          "    scale=scale, unidirectional=causal)");
}

#define SETTINGS "attention_bias=mask?, num_heads=heads, scale=scale?, unidirectional=causal"
#define PROJECTION(w, b) "Add(MatMul(x, #" w "), #" b ") | MatMul(x, #" w ")"
#define PACKED_ATTENTION                                                                           \
    "com.microsoft.Attention(x, w, b, attention_bias=mask, num_heads=heads, scale=scale,"          \
    "                        unidirectional=causal, qkv_hidden_sizes=widths)"

// Names the bias of a projection, or zeros if it has none. False unless it is one number a column.
static bool name_bias(optp_rewriter *rw, const char *name, optp_value *bias,
                      const optp_value *projected)
{
    optp_dim width = optp_length(projected, -1);
    if (optp_rank(projected) != 3 || !optp_dim_is_constant(width))
        return false;
    optp_dtype dtype = optp_value_type(projected)->dtype;
    optp_let(
        rw, name,
        bias ? bias
             : optp_constant(rw, optp_tensor_create(optp_scratch(rw), dtype, 1, &width.offset)));
    return !bias || (optp_rank(bias) == 1 && optp_dim_equal(optp_length(bias, 0), width));
}

static void name_widths(optp_rewriter *rw, const optp_value *q, const optp_value *v)
{
    int64_t width = optp_length(q, 2).offset;
    optp_let_ints(rw, "widths", 3, (int64_t[]){width, width, optp_length(v, 2).offset});
}

// Whether `projected` is x times the matrix w, which no bias has widened.
static bool projects(const optp_value *x, const optp_value *w, const optp_value *projected)
{
    return optp_rank(x) == 3 && optp_rank(w) == 2 && !optp_dim_is(optp_length(w, 0), 0) &&
           optp_dim_equal(optp_length(w, 1), optp_length(projected, 2));
}

// clang-format off
OPTP_RULE(pack_projections,
          "q = " PROJECTION("wq", "bq") "; k = " PROJECTION("wk", "bk") ";"
          "v = " PROJECTION("wv", "bv") ";"
          "com.microsoft.MultiHeadAttention(q, k, v, " SETTINGS ")",
          x, q, k, v, wq, wk, wv, bq, bk, bv)
// clang-format on
{
    if (!projects(m.x, m.wq, m.q) || !projects(m.x, m.wk, m.k) || !projects(m.x, m.wv, m.v) ||
        !name_bias(rw, "bq", m.bq, m.q) || !name_bias(rw, "bk", m.bk, m.k) ||
        !name_bias(rw, "bv", m.bv, m.v))
        return optp_decline(rw, "a projection is not by a matrix and a row of biases");
    name_widths(rw, m.q, m.v);
    return optp_emit(rw, "w = Concat(wq, wk, wv, axis=1); b = Concat(bq, bk, bv, axis=0);" //
                     PACKED_ATTENTION);
}

// clang-format off
OPTP_RULE(absorb_packed_projection,
          "packed = " PROJECTION("w", "b") "; q = Split(packed, axis=2|-1, ...);"
          "com.microsoft.MultiHeadAttention(q, k, v, " SETTINGS ")",
          x, w, b, packed, q, k, v)
// clang-format on
{
    const optp_node *split = optp_value_producer(m.q);
    if (optp_node_result_count(split) != 3 || optp_node_result(split, 1) != m.k ||
        optp_node_result(split, 2) != m.v || !optp_dim_is_constant(optp_length(m.q, 2)) ||
        !optp_dim_is_constant(optp_length(m.v, 2)))
        return optp_decline(rw, "the parts are not queries, keys and values, in that order");
    if (!projects(m.x, m.w, m.packed) || !name_bias(rw, "b", m.b, m.packed))
        return optp_decline(rw, "the projection is not by a matrix and a row of biases");
    name_widths(rw, m.q, m.v);
    return optp_emit(rw, PACKED_ATTENTION);
}

OPTP_RULE(absorb_projection_biases,
          "com.microsoft.MultiHeadAttention(Add(q, #bq) | q, Add(k, #bk) | k, Add(v, #bv) | v," //
          SETTINGS ")",
          q, k, v, bq, bk, bv)
{
    if (!(m.bq || m.bk || m.bv) || !name_bias(rw, "bq", m.bq, m.q) ||
        !name_bias(rw, "bk", m.bk, m.k) || !name_bias(rw, "bv", m.bv, m.v))
        return optp_decline(rw, "no operand has a row of biases added");
    return optp_emit(
        rw, "com.microsoft.MultiHeadAttention(q, k, v, Concat(bq, bk, bv, axis=0), ...root)");
}

OPTP_PASS(fuse_vendor_attention, .name = "fuse-vendor-attention", .version = 1,
          .description = "Fuses attention and its projections into ONNX Runtime's own ops.",
          .ops = ATTENTION_OPS ", com.microsoft.MultiHeadAttention 1-1", .targets = "onnxruntime",
          .flags = OPTP_AWAITS_SETTLING,
          .rules = OPTP_RULES(&fuse_multi_head_attention, &pack_projections,
                              &absorb_packed_projection, &absorb_projection_biases));
