// Lowering Attention and RotaryEmbedding.
#include <math.h>

#include "lower.h"

enum { MAX_HEADS = 1 << 16 };

// From [batch, sequence, hidden] to [batch, sequence, heads, size].
static optp_value *split_heads(optp_rewriter *rw, optp_value *value, const char *attribute)
{
    int64_t heads = optp_node_int(optp_root(rw), attribute, 0);
    if (heads < 1 || heads > MAX_HEADS) {
        optp_decline(rw, "the number of heads is not given");
        return NULL;
    }
    optp_let(rw, "joined", value);
    optp_let_ints(rw, "heads", 1, &heads);
    let_length(rw, "hidden", value, 2);
    return optp_build(rw, "Reshape(joined, Concat([0,0], heads, Div(hidden, heads), axis=0))");
}

static optp_value *join_last_axes(optp_rewriter *rw, optp_value *value, int kept_axes)
{
    optp_let(rw, "split", value);
    optp_let_ints(rw, "kept", kept_axes, (const int64_t[]){0, 0, 0});
    let_length(rw, "outer", value, kept_axes);
    let_length(rw, "inner", value, kept_axes + 1);
    return optp_build(rw, "Reshape(split, Concat(kept, Mul(outer, inner), axis=0))");
}

static optp_value *swap_heads_and_sequence(optp_rewriter *rw, optp_value *value)
{
    optp_let(rw, "swapped", value);
    return optp_build(rw, "Transpose(swapped, perm=[0,2,1,3])");
}

// As [batch, heads, sequence, size], with the past in front.
static optp_value *by_head(optp_rewriter *rw, optp_value *value, const char *heads,
                           optp_value *past)
{
    if (optp_rank(value) == 3)
        value = swap_heads_and_sequence(rw, split_heads(rw, value, heads));
    else if (optp_rank(value) != 4)
        optp_decline(rw, "the rank is not known");
    optp_let(rw, "past", past);
    optp_let(rw, "new", value);
    return past ? optp_build(rw, "Concat(past, new, axis=2)") : value;
}

// Gives each head of the query its own copy of the keys or values that its group shares.
static optp_value *repeat_for_groups(optp_rewriter *rw, optp_value *shared, const optp_value *query)
{
    optp_dim have = optp_length(shared, 1), want = optp_length(query, 1);
    if (optp_dim_equal(have, want) || optp_dim_is(have, 1))
        return shared;
    if (have.expr || want.expr || have.offset < 1 || want.offset < 1 || want.offset > MAX_HEADS ||
        want.offset % have.offset) {
        optp_decline(rw, "the numbers of heads are not known");
        return NULL;
    }
    int64_t *owners = OPTP_NEW(optp_scratch(rw), int64_t, want.offset);
    for (int64_t head = 0; head < want.offset; head++)
        owners[head] = head / (want.offset / have.offset);
    optp_let_ints(rw, "owners", (int)want.offset, owners);
    optp_let(rw, "shared", shared);
    return optp_build(rw, "Gather(shared, owners, axis=1)");
}

// Sets the scores to -inf where a comparison holds. It is left to fold-constants to say whether a
// table of every query and key is worth storing.
static void hide(optp_rewriter *rw, const char *comparison)
{
    optp_let(rw, "hidden", optp_node_result(optp_build_node(rw, comparison, 1), 0));
    optp_let(rw, "scores", optp_build(rw, "Where(hidden, never, scores)"));
}

// Applies the causal mask, the window and the padding. Returns whether a query may be left no key.
static bool hide_by_position(optp_rewriter *rw, optp_value *past, optp_value *valid_lengths)
{
    const optp_node *node = optp_root(rw);
    int64_t left = optp_node_int(node, "left_window_size", -1);
    int64_t right =
        optp_node_int(node, "is_causal", 0) ? 0 : optp_node_int(node, "right_window_size", -1);
    if (left < 0 && right < 0 && !valid_lengths)
        return false;
    optp_let(rw, "keys", optp_build(rw, "Range(0, Gather(key_count, 0), 1)"));
    optp_let(rw, "queries",
             optp_build(rw, "Unsqueeze(Range(0, Gather(query_count, 0), 1), axes=[1])"));
    if (valid_lengths) {
        optp_let(rw, "queries",
                 optp_build(rw, "valid = Unsqueeze(valid, axes=[1,2,3]);"
                                "Add(queries, Sub(valid, query_count))"));
        hide(rw, "Greater(Add(keys, 1), valid)");
    } else if (past) {
        let_length(rw, "past_count", past, 2);
        optp_let(rw, "queries", optp_build(rw, "Add(queries, past_count)"));
    }
    optp_let_int(rw, "left", left);
    optp_let_int(rw, "right", right);
    if (right >= 0)
        hide(rw, right ? "Greater(Sub(keys, right), queries)" : "Greater(keys, queries)");
    if (left >= 0)
        hide(rw, "Greater(Sub(queries, left), keys)");
    return valid_lengths || left >= 0;
}

// Returns whether a query may be left no key.
static bool add_mask(optp_rewriter *rw, optp_value *mask, const optp_value *keys, optp_dtype dtype)
{
    if (!mask)
        return false;
    optp_let_tensor(rw, "zero", optp_tensor_of_float(optp_scratch(rw), dtype, 0));
    optp_let(rw, "bias",
             dtype_of(mask) == OPTP_BOOL
                 ? optp_node_result(optp_build_node(rw, "Where(mask, zero, never)", 1), 0)
                 : cast_to(rw, mask, dtype));
    bool may_be_short = optp_op_version(optp_node_op(optp_root(rw))) >= 24 &&
                        !optp_dim_equal(optp_length(mask, -1), optp_length(keys, 2));
    if (may_be_short) {
        let_length(rw, "covered", mask, -1);
        optp_let(
            rw, "bias",
            optp_build(rw, "Pad(bias, Concat([0], Sub(key_count, covered), axis=0), never, [-1])"));
    }
    optp_let(rw, "scores", optp_build(rw, "Add(scores, bias)"));
    const optp_tensor *known = optp_value_constant(mask);
    return may_be_short || !known || known->dtype == OPTP_BOOL || !optp_tensor_is_finite(known);
}

// The fourth result shows the scores at one of four stages.
static void show_stage(optp_rewriter *rw, int stage)
{
    if (optp_node_int(optp_root(rw), "qk_matmul_output_mode", 0) == stage)
        optp_replace(rw, optp_node_result(optp_root(rw), 3), optp_build(rw, "scores"));
}

// A query with no key attends to nothing.
static void turn_scores_into_weights(optp_rewriter *rw, optp_dtype dtype, bool may_have_no_key)
{
    int64_t precision = optp_node_int(optp_root(rw), "softmax_precision", 0);
    optp_value *logits =
        cast_to(rw, optp_build(rw, "scores"),
                precision > 0 && precision < OPTP_DTYPE_COUNT ? (optp_dtype)precision : dtype);
    optp_let(rw, "logits", logits);
    optp_let_ints(rw, "axes", 1, &(int64_t){-1});
    optp_value *weights = optp_can_emit(rw, "Softmax", dtype_of(logits))
                              ? optp_build(rw, "Softmax(logits, axis=-1)")
                              : spelled_out_softmax(rw, logits);
    optp_let(rw, "weights", cast_to(rw, weights, dtype));
    optp_let(rw, "scores",
             optp_build(rw, may_have_no_key
                                ? "Where(Equal(ReduceMax(scores, axes=axes), never), 0, weights)"
                                : "weights"));
}

bool emit_attention(optp_rewriter *rw, attention_operands m)
{
    optp_dtype dtype = dtype_of(m.q);
    optp_value *q = by_head(rw, m.q, "q_num_heads", NULL);
    optp_value *k = by_head(rw, m.k, "kv_num_heads", m.past_k);
    optp_value *v = by_head(rw, m.v, "kv_num_heads", m.past_v);
    optp_dim size = optp_length(q, 3);
    if (!optp_is_float(m.q) || (!m.scale && (size.expr || size.offset < 1)))
        return optp_decline(rw, "the dtype or the size of a head is not known");
    if (!m.scale)
        optp_let_float(rw, "scale", 1 / sqrt((double)size.offset));
    optp_replace(rw, optp_node_result(optp_root(rw), 1), k);
    optp_replace(rw, optp_node_result(optp_root(rw), 2), v);
    let_length(rw, "query_count", q, 2);
    let_length(rw, "key_count", k, 2);
    optp_let_tensor(rw, "never", optp_tensor_of_float(optp_scratch(rw), dtype, -INFINITY));
    optp_let(rw, "q", q);
    optp_let(rw, "k", repeat_for_groups(rw, k, q));
    optp_let(rw, "v", cast_to(rw, repeat_for_groups(rw, v, q), dtype));

    optp_let(rw, "scores", optp_build(rw, "MatMul(Mul(q, scale), Transpose(k, perm=[0,1,3,2]))"));
    show_stage(rw, 0);
    if (!optp_is_all(m.cap, 0))
        optp_let(rw, "scores", optp_build(rw, "Mul(Tanh(Div(scores, cap)), cap)"));
    show_stage(rw, 1);
    bool may_have_no_key = add_mask(rw, m.mask, k, dtype);
    may_have_no_key |= hide_by_position(rw, m.past_k, m.valid);
    show_stage(rw, 2);
    turn_scores_into_weights(rw, dtype, may_have_no_key);
    show_stage(rw, 3);
    optp_value *y = optp_build(rw, "MatMul(scores, v)");
    return emit_result(
        rw, optp_rank(m.q) == 3 ? join_last_axes(rw, swap_heads_and_sequence(rw, y), 2) : y);
}

#define ROTATE "real = Sub(Mul(a, cos), Mul(b, sin)); imaginary = Add(Mul(a, sin), Mul(b, cos));"

// Turns the first `turned` elements of the last axis of `x`.
static optp_value *rotated(optp_rewriter *rw)
{
    if (!optp_node_int(optp_root(rw), "interleaved", 0))
        return optp_build(rw, "half = Div(turned, [2]); a = Slice(x, [0], half, [3]);"
                              "b = Slice(x, half, turned, [3]);" ROTATE
                              "Concat(real, imaginary, axis=3)");
    optp_value *pairs = optp_build(
        rw, "a = Slice(x, [0], turned, [3], [2]); b = Slice(x, [1], turned, [3], [2]);" ROTATE
            "Concat(Unsqueeze(real, [4]), Unsqueeze(imaginary, [4]), axis=4)");
    return join_last_axes(rw, pairs, 3);
}

bool emit_rotary_embedding(optp_rewriter *rw, optp_value *input, bool has_positions)
{
    int rank = optp_rank(input);
    int64_t turned = optp_node_int(optp_root(rw), "rotary_embedding_dim", 0);
    if (rank != 3 && rank != 4)
        return optp_decline(rw, "the rank is not known");
    optp_value *x = rank == 3 ? split_heads(rw, input, "num_heads") : input;
    optp_let(rw, "x", x);
    if (turned)
        optp_let_ints(rw, "turned", 1, &turned);
    else
        let_length(rw, "turned", x, 3);
    if (has_positions)
        optp_let(rw, "sin", optp_build(rw, "cos = Gather(cos, positions); Gather(sin, positions)"));
    optp_let_ints(rw, "head_axis", 1, &(int64_t){rank == 3 ? 2 : 1});
    optp_let(rw, "sin",
             optp_build(rw, "cos = Unsqueeze(cos, head_axis); Unsqueeze(sin, head_axis)"));
    optp_value *y = rotated(rw);
    if (turned && !optp_dim_is(optp_length(x, 3), turned)) {
        optp_let(rw, "y", y);
        let_length(rw, "size", x, 3);
        y = optp_build(rw, "Concat(y, Slice(x, turned, size, [3]), axis=3)");
    }
    return emit_result(rw, rank == 3 ? join_last_axes(rw, y, 2) : y);
}
