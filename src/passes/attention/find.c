// Recognizing Softmax(scale * Q K' + mask) V, from the second product back to the first.
#include "attention.h"

enum { MAX_SCORE_NODES = 10 };

typedef struct {
    attention *found;
    const optp_node *first_product;
    const optp_value *with_heads; // any form of the scores that has four axes
    bool has_hidden_heads;        // see hides_heads
} search;

static const optp_node *producer_near(const optp_value *value, const optp_node *user)
{
    const optp_node *node = optp_value_producer(value);
    return node && optp_node_region(node) == optp_node_region(user) ? node : NULL;
}

static bool same_length(const optp_value *a, const optp_value *b, int axis)
{
    return optp_dim_equal(optp_length(a, axis), optp_length(b, axis));
}

// The last axis is left out: the second product sees to it that a mask has not widened that one.
static bool same_rows(const optp_value *a, const optp_value *b)
{
    for (int axis = 0; axis < optp_rank(a) - 1; axis++)
        if (!same_length(a, b, axis))
            return false;
    return optp_rank(a) == optp_rank(b);
}

// A reshape that only merges or splits batch and heads.
static bool keeps_matrices(const optp_node *node)
{
    if (!only_reshapes(node))
        return false;
    const optp_value *from = optp_node_operand(node, 0), *to = optp_node_result(node, 0);
    return same_length(from, to, -1) && same_length(from, to, -2);
}

static bool note_shape(search *s, const optp_value *scores)
{
    if (optp_rank(scores) == 4 && !s->with_heads)
        s->with_heads = scores;
    return optp_rank(scores) == 3 || (optp_rank(scores) == 4 && same_rows(scores, s->with_heads));
}

// Filling is the same as adding only with a number that swallows the score.
static bool can_mask(const optp_node *node, int scores_index)
{
    double fill;
    if (optp_node_is(node, "Add"))
        return scores_index < 2;
    return optp_node_is(node, "Where") && scores_index > 0 &&
           optp_tensor_is_uniform(optp_value_constant(optp_node_operand(node, 3 - scores_index)),
                                  &fill) &&
           fill <= SWALLOWS_SCORES;
}

// Whether a mask has batch and heads in one axis, whose length may or may not be 1.
static bool hides_heads(const optp_node *node)
{
    const optp_value *scores = optp_node_result(node, 0);
    for (int i = 0; optp_rank(scores) == 3 && i < optp_node_operand_count(node); i++) {
        const optp_value *mask = optp_node_operand(node, i);
        if (optp_rank(mask) == 3 && !optp_dim_is(optp_length(mask, 0), 1) &&
            !same_length(mask, scores, 0))
            return true;
    }
    return false;
}

// Either operand of an Add may be the scores, so a dead end must leave the search as it was.
static bool find_product(search *s, const optp_node *user, int index, double scale, int maskings,
                         int depth)
{
    const optp_value *scores = optp_node_operand(user, index);
    const optp_node *node = producer_near(scores, user);
    search tried = *s;
    if (!node || depth > MAX_SCORE_NODES || optp_value_use_count(scores) > 1 ||
        !note_shape(&tried, scores))
        return false;

    bool reached = optp_node_is(node, "MatMul");
    const optp_value *unscaled = scaled_operand(node, &scale);
    if (reached) {
        tried.first_product = node;
        s->found->scale = scale;
        s->found->masking_count = maskings;
        s->found->node_count += depth;
    } else if (unscaled || keeps_matrices(node)) {
        int next = unscaled && unscaled != optp_node_operand(node, 0);
        reached = find_product(&tried, node, next, scale, maskings, depth + 1);
    }
    for (int i = 0; !reached && maskings < MAX_MASKINGS && i < 3; i++) {
        reached = can_mask(node, i) && same_rows(scores, optp_node_operand(node, i)) &&
                  find_product(&tried, node, i, scale, maskings + 1, depth + 1);
        if (reached) {
            s->found->maskings[maskings] = (masking){node, i, scale};
            tried.has_hidden_heads |= hides_heads(node);
        }
    }
    if (reached)
        *s = tried;
    return reached;
}

static bool is_nan_guard(const optp_node *node)
{
    if (!optp_node_is(node, "Where"))
        return false;
    const optp_value *is_nan = optp_node_operand(node, 0), *weights = optp_node_operand(node, 2);
    const optp_node *test = optp_value_producer(is_nan);
    return optp_node_is(test, "IsNaN") && optp_node_operand(test, 0) == weights &&
           optp_value_use_count(is_nan) == 1 && optp_is_all(optp_node_operand(node, 1), 0) &&
           optp_type_same_shape(optp_value_type(weights),
                                optp_value_type(optp_node_result(node, 0)));
}

// The Softmax whose result only the second product reads.
static const optp_node *find_softmax(search *s, const optp_node *node)
{
    int index = 0, readers = 1;
    for (int depth = 0; depth < MAX_SCORE_NODES; depth++) {
        const optp_value *weights = optp_node_operand(node, index);
        node = producer_near(weights, node);
        if (!node || optp_value_use_count(weights) != readers || !note_shape(s, weights))
            return NULL;
        s->found->node_count += readers;
        if (optp_node_is(node, "Softmax"))
            return node;
        bool is_guard = is_nan_guard(node);
        if (!is_guard && !keeps_matrices(node) && !optp_node_is(node, "Cast"))
            return NULL;
        optp_dtype dtype = optp_value_type(weights)->dtype;
        if (dtype != s->found->dtype && dtype != OPTP_FLOAT)
            return NULL;
        s->found->zeroes_nans |= is_guard;
        index = is_guard ? 2 : 0;
        readers = is_guard ? 2 : 1;
    }
    return NULL;
}

static bool find_scores(search *s, const optp_node *softmax)
{
    const optp_value *scores = optp_node_operand(softmax, 0);
    int64_t axis = optp_node_int(softmax, "axis", 0);
    if (axis != -1 && axis != optp_rank(scores) - 1)
        return false;
    const optp_node *user = softmax;
    if (optp_value_type(scores)->dtype != s->found->dtype) {
        user = producer_near(scores, softmax);
        s->found->widens_softmax = true;
        if (!optp_node_is(user, "Cast") || optp_value_use_count(scores) > 1 ||
            optp_value_type(scores)->dtype != OPTP_FLOAT)
            return false;
    }
    return optp_value_type(optp_node_operand(user, 0))->dtype == s->found->dtype &&
           find_product(s, user, 0, 1, 0, 1);
}

// With batch and heads in one axis, the width that the result is merged to tells the heads.
static int64_t heads_in_result(const optp_value *result)
{
    const optp_value *merged = result;
    for (int i = 0; i < MAX_STOPS; i++) {
        const optp_node *user = optp_value_sole_user(merged);
        if (!only_reshapes(user) && !optp_node_is(user, "Transpose"))
            break;
        merged = optp_node_result(user, 0);
    }
    optp_dim heads = optp_dim_floor_div(optp_length(merged, -1), optp_length(result, -1));
    return optp_dim_is_constant(heads) && heads.offset > 0 ? heads.offset : 1;
}

static void find_batch_and_heads(const search *s, const optp_value *result, optp_dim *batch,
                                 optp_dim *heads)
{
    if (s->with_heads) {
        *batch = optp_length(s->with_heads, 0);
        *heads = optp_length(s->with_heads, 1);
        return;
    }
    optp_dim both = optp_length(result, 0);
    *heads = optp_dim_of(s->has_hidden_heads ? 1 : heads_in_result(result));
    *batch = optp_dim_floor_div(both, *heads);
    if (!optp_dim_equal(optp_dim_mul(*batch, *heads), both)) {
        *batch = both;
        *heads = optp_dim_of(1);
    }
}

// Of the heads or of one head. The two are multiplied, so neither may be absurd.
static bool is_sound_length(optp_dim dim)
{
    return optp_dim_is_constant(dim) && dim.offset > 0 && dim.offset <= 1 << 24;
}

// A stack of matrices, one for each head. With `may_share`, one matrix may serve all heads.
static bool start_trail(trail *path, optp_value *matrices, optp_dim batch, optp_dim heads,
                        bool may_share)
{
    int rank = optp_rank(matrices);
    if (rank == 4 && may_share && optp_dim_is(optp_length(matrices, 1), 1))
        heads = optp_dim_of(1);
    path->at[0] =
        first_stop(matrices, batch, heads, optp_length(matrices, -2), optp_length(matrices, -1));
    if (rank == 3)
        return optp_dim_equal(optp_length(matrices, 0), optp_dim_mul(batch, heads));
    return rank == 4 && optp_dim_equal(optp_length(matrices, 0), batch) &&
           optp_dim_equal(optp_length(matrices, 1), heads);
}

static bool start_trails(const search *s, const optp_node *second)
{
    attention *found = s->found;
    optp_value *q = optp_node_operand(s->first_product, 0), *v = optp_node_operand(second, 1);
    optp_value *k = optp_node_operand(s->first_product, 1), *result = optp_node_result(second, 0);
    optp_dim batch, heads;
    find_batch_and_heads(s, result, &batch, &heads);
    if (!is_sound_length(heads) || (s->has_hidden_heads && heads.offset > 1) ||
        !start_trail(&found->query, q, batch, heads, false) ||
        !start_trail(&found->key, k, batch, heads, true) ||
        !start_trail(&found->value, v, batch, heads, true) ||
        !start_trail(&found->result, result, batch, heads, false))
        return false;

    arrangement *keys = &found->key.at[0].layout;
    keys->order[2] = WIDTH;
    keys->order[3] = TIME;
    keys->length[WIDTH] = optp_length(k, -2);
    keys->length[TIME] = optp_length(k, -1);
    // A product of three axes by four would broadcast batch against heads.
    return optp_rank(q) == optp_rank(k) &&
           optp_rank(v) == optp_rank(optp_node_operand(second, 0)) &&
           optp_dim_equal(keys->length[TIME], optp_length(v, -2)) &&
           optp_dim_equal(keys->length[WIDTH], optp_length(q, -1)) && same_length(q, result, -2) &&
           is_sound_length(optp_length(q, -1)) && is_sound_length(optp_length(v, -1));
}

static bool is_empty(const optp_value *value)
{
    return optp_dim_is(optp_type_count(optp_value_type(value)), 0);
}

attention *attention_find(optp_rewriter *rw)
{
    const optp_node *second = optp_root(rw);
    search s = {.found = OPTP_NEW(optp_scratch(rw), attention, 1)};
    s.found->dtype = optp_value_type(optp_node_result(second, 0))->dtype;
    s.found->node_count = 1;
    const optp_node *softmax = find_softmax(&s, second);
    const char *fault = NULL;
    if (!softmax)
        fault = "the weights are not a Softmax that nothing else reads";
    else if (!find_scores(&s, softmax))
        fault = "the Softmax is not over the keys of a scaled and masked product";
    else if (!start_trails(&s, second) || is_empty(optp_node_result(softmax, 0)))
        fault = "the operands are not proved to agree in batch, heads and length";
    if (fault) {
        optp_decline(rw, fault);
        return NULL;
    }
    attention_trace(s.found);
    attention_study_mask(s.found);
    return s.found;
}
