// Scaled dot-product attention, and the rotary embedding that precedes it.
#include <math.h>
#include <string.h>

#include "ops/matrix.h"
#include "ops/ranked.h"

enum {
    QUERY,
    KEY,
    VALUE,
    MASK,
    PAST_KEY,
    PAST_VALUE,
    KEY_LENGTHS,
};

// The stages at which the scores can be a result.
enum {
    AFTER_PRODUCT,
    AFTER_CAP,
    AFTER_MASK,
    AFTER_SOFTMAX,
};

static const int64_t swap_heads_and_time[] = {0, 2, 1, 3};

static const char *head_count_name(int index)
{
    return index == QUERY ? "q_num_heads" : "kv_num_heads";
}

// As [batch, heads, time, width], also for an operand whose heads lie side by side.
static void head_dims(optp_call *call, int index, int rank, optp_dim *dims)
{
    const optp_dim *given = expected_dims(call, index, rank);
    memcpy(dims, given, (size_t)rank * sizeof *dims);
    if (rank == 4)
        return;
    dims[1] = optp_dim_of(positive_arg(call, head_count_name(index)));
    dims[2] = given[1];
    dims[3] = optp_dim_floor_div(given[2], dims[1]);
}

static void infer_attention(optp_call *call)
{
    int rank = optp_input_shape(call, QUERY)->rank;
    expect(call, rank == 3 || rank == 4, "the query has the wrong rank");
    optp_dim q[4], k[4], v[4];
    head_dims(call, QUERY, rank, q);
    head_dims(call, KEY, rank, k);
    head_dims(call, VALUE, rank, v);
    if (rank == 3)
        optp_set_shape(call, 0, DIMS(q[0], q[2], optp_dim_mul(q[1], v[3])));
    else
        optp_set_shape(call, 0, DIMS(q[0], q[1], q[2], v[3]));
    if (optp_has_input(call, PAST_KEY))
        k[2] = optp_dim_add(k[2], expected_dims(call, PAST_KEY, 4)[2]);
    if (optp_has_input(call, PAST_VALUE))
        v[2] = optp_dim_add(v[2], expected_dims(call, PAST_VALUE, 4)[2]);
    optp_set_shape(call, 1, 4, k);
    optp_set_shape(call, 2, 4, v);
    optp_set_shape(call, 3, DIMS(q[0], q[1], q[2], k[2]));
}

static numbers split_heads(optp_call *call, int index, const char *count_name)
{
    numbers x = input_numbers(call, index);
    if (x.rank == 4)
        return x;
    int64_t heads = positive_arg(call, count_name);
    expect(call, x.rank == 3 && x.dims[2] % heads == 0, "an operand does not divide into heads");
    int64_t dims[] = {x.dims[0], x.dims[1], heads, x.dims[2] / heads};
    return transposed_numbers(call, x, 4, dims, swap_heads_and_time);
}

// Stores result 0 in the layout of operand 0.
static void store_heads(optp_call *call, numbers y)
{
    if (optp_input(call, 0)->rank == 3)
        y = transposed_numbers(call, y, 4, y.dims, swap_heads_and_time);
    store_numbers(call, 0, y);
}

static numbers heads_with_past(optp_call *call, int index, int past_index)
{
    numbers x = split_heads(call, index, head_count_name(index));
    if (!optp_has_input(call, past_index))
        return x;
    int64_t time = optp_input(call, past_index)->dims[2];
    numbers past = shaped_input(call, past_index, 0, SIZES(x.dims[0], x.dims[1], time, x.dims[3]));
    numbers all = zero_numbers(call, SIZES(x.dims[0], x.dims[1], time + x.dims[2], x.dims[3]));
    int64_t old = axis_span(past, 2, 4), new = axis_span(x, 2, 4);
    for (int64_t head = 0; head < axis_span(x, 0, 2); head++) {
        double *to = all.at + head * (old + new);
        memcpy(to, past.at + head * old, (size_t)old * sizeof *to);
        memcpy(to + old, x.at + head * new, (size_t) new * sizeof *to);
    }
    return all;
}

// Each head of `a` times a head of `b`, which neighbouring heads of `a` may share.
static numbers multiply_heads(optp_call *call, numbers a, numbers b, bool transposed)
{
    int64_t m = a.dims[2], k = a.dims[3], n = b.dims[3 - transposed];
    expect(call,
           a.dims[0] == b.dims[0] && b.dims[1] && a.dims[1] % b.dims[1] == 0 &&
               k == b.dims[2 + transposed],
           "the operands' shapes do not match");
    numbers y = zero_numbers(call, SIZES(a.dims[0], a.dims[1], m, n));
    multiplier plan = plan_products(call, m, n, k, (double)axis_span(a, 0, 2));
    for (int64_t head = 0; head < axis_span(a, 0, 2); head++) {
        const double *shared = b.at + head / (a.dims[1] / b.dims[1]) * k * n;
        multiply_add(&plan, y.at + head * m * n, matrix_of(a.at + head * m * k, k),
                     transposed ? transpose_of(shared, k) : matrix_of(shared, n));
    }
    return y;
}

static numbers scaled_scores(optp_call *call, numbers q, numbers k)
{
    double scale = optp_arg_float(call, "scale", 1 / sqrt((double)q.dims[3]));
    expect(call, scale > 0 && k.count, "the scale is not positive, or there are no keys");
    for (int64_t i = 0; i < q.count; i++)
        q.at[i] *= scale;
    return multiply_heads(call, q, k, true);
}

// A mask that is shorter than the keys hides the rest.
static void apply_mask(optp_call *call, numbers scores)
{
    numbers mask = input_numbers(call, MASK);
    int64_t keys = scores.dims[3], width = mask.rank ? mask.dims[mask.rank - 1] : 0;
    expect(call, width == keys || (width > 1 && width < keys), "the mask has the wrong length");
    mask =
        broadcast_numbers(call, mask, SIZES(scores.dims[0], scores.dims[1], scores.dims[2], width));
    optp_dtype dtype = optp_input(call, MASK)->dtype;
    for (int64_t row = 0; row < axis_span(scores, 0, 3); row++)
        for (int64_t j = 0; j < keys; j++) {
            double *score = &scores.at[row * keys + j];
            if (j >= width || (dtype == OPTP_BOOL && !mask.at[row * width + j]))
                *score = -INFINITY;
            else if (dtype == OPTP_DOUBLE)
                *score += mask.at[row * width + j];
            else if (dtype != OPTP_BOOL) // a large penalty swallows the score, as in a runtime
                *score = (float)(*score + mask.at[row * width + j]);
        }
}

// Hides padding, and the keys outside a query's causal or sliding window.
static void hide_by_position(optp_call *call, numbers scores)
{
    int64_t queries = scores.dims[2], keys = scores.dims[3];
    numbers lengths = shaped_input(call, KEY_LENGTHS, (double)keys, 1, scores.dims);
    int64_t left = optp_arg_int(call, "left_window_size", -1);
    int64_t right = optp_arg_int(call, "right_window_size", -1);
    if (optp_arg_int(call, "is_causal", 0))
        right = 0;
    int64_t past = optp_has_input(call, PAST_KEY) ? optp_input(call, PAST_KEY)->dims[2] : 0;
    bool padded = optp_has_input(call, KEY_LENGTHS);
    expect(call, !padded || !past, "there are two caches");
    for (int64_t row = 0; row < axis_span(scores, 0, 3); row++) {
        int64_t length = index_below(call, lengths.at[row / axis_span(scores, 1, 3)], keys + 1);
        int64_t position = row % queries + (padded ? length - queries : past);
        for (int64_t j = 0; j < keys; j++)
            if (j >= length || (left >= 0 && position - j > left) ||
                (right >= 0 && j - position > right))
                scores.at[row * keys + j] = -INFINITY;
    }
}

// A query that sees no key gets zeros.
static void scores_to_weights(numbers scores)
{
    int64_t keys = scores.dims[3];
    for (double *row = scores.at; row < scores.at + scores.count; row += keys) {
        int64_t hidden = 0;
        while (hidden < keys && row[hidden] == -INFINITY)
            hidden++;
        if (hidden == keys)
            memset(row, 0, (size_t)keys * sizeof *row);
        else
            softmax_in_place(row, keys, 1, false);
    }
}

static void compute_attention(optp_call *call)
{
    numbers k = heads_with_past(call, KEY, PAST_KEY), v = heads_with_past(call, VALUE, PAST_VALUE);
    store_numbers(call, 1, k);
    store_numbers(call, 2, v);
    numbers scores = scaled_scores(call, split_heads(call, QUERY, head_count_name(QUERY)), k);

    int64_t stage = optp_arg_int(call, "qk_matmul_output_mode", 0);
    double cap = optp_arg_float(call, "softcap", 0);
    expect(call, stage >= AFTER_PRODUCT && stage <= AFTER_SOFTMAX, "the output mode is unknown");
    expect(call, stage != AFTER_PRODUCT || cap == 0 || !optp_has_output(call, 3),
           "runtimes differ on whether the product is capped");
    for (int64_t i = 0; cap > 0 && i < scores.count; i++)
        scores.at[i] = cap * tanh(scores.at[i] / cap);
    if (stage <= AFTER_CAP)
        store_numbers(call, 3, scores);
    if (optp_has_input(call, MASK))
        apply_mask(call, scores);
    hide_by_position(call, scores);
    if (stage == AFTER_MASK)
        store_numbers(call, 3, scores);
    scores_to_weights(scores);
    if (stage == AFTER_SOFTMAX)
        store_numbers(call, 3, scores);
    store_heads(call, multiply_heads(call, scores, v, false));
}

static void infer_flex_attention(optp_call *call)
{
    expected_dims(call, KEY, 4);
    const optp_dim *q = expected_dims(call, QUERY, 4);
    optp_set_shape(call, 0, DIMS(q[0], q[1], q[2], expected_dims(call, VALUE, 4)[3]));
}

// Passes the scores through the region in an attribute, if the node has one.
static numbers modified_scores(optp_call *call, numbers scores, const char *name)
{
    const optp_attribute *attribute = optp_node_attribute(optp_call_node(call), name);
    if (!attribute)
        return scores;
    optp_region *region = optp_attribute_region(attribute);
    expect(call,
           region && optp_region_input_count(region) == 1 && optp_region_output_count(region) == 1,
           "a modifier is not a function of the scores");
    optp_dtype dtype = optp_input(call, QUERY)->dtype == OPTP_DOUBLE ? OPTP_DOUBLE : OPTP_FLOAT;
    dtype = dtype_arg(call, "softmax_precision", dtype);
    expect(call, optp_dtype_is_float(dtype), "the precision is no float type");
    optp_tensor *tensor = optp_tensor_create(optp_call_arena(call), dtype, 4, scores.dims);
    optp_write_floats(tensor, 0, scores.count, scores.at);
    const optp_type *input = optp_type_of_tensor(optp_call_arena(call), tensor);
    const optp_tensor *output = optp_type_constant(optp_run_region(call, region, &input)[0]);
    expect(call, output, "a modifier gives no tensor");
    return broadcast_numbers(call, widened_numbers(call, output), 4, scores.dims);
}

static void compute_flex_attention(optp_call *call)
{
    infer_flex_attention(call); // the engine leaves this to a kernel that has regions
    numbers k = input_numbers(call, KEY);
    numbers scores = scaled_scores(call, input_numbers(call, QUERY), k);
    scores = modified_scores(call, scores, "score_mod");
    scores_to_weights(scores);
    scores = modified_scores(call, scores, "prob_mod");
    store_heads(call, multiply_heads(call, scores, input_numbers(call, VALUE), false));
}

// The cosines or sines as [batch, time, half].
static numbers rotation_table(optp_call *call, int index, numbers x, int64_t half)
{
    numbers cache = input_numbers(call, index);
    expect(call, cache.rank && cache.dims[cache.rank - 1] == half, "a cache has the wrong width");
    if (!optp_has_input(call, 3))
        return broadcast_numbers(call, cache, SIZES(x.dims[0], x.dims[2], half));
    expect(call, cache.rank == 2, "a cache has the wrong rank");
    numbers positions = shaped_input(call, 3, 0, SIZES(x.dims[0], x.dims[2]));
    numbers table = zero_numbers(call, SIZES(x.dims[0], x.dims[2], half));
    for (int64_t i = 0; i < positions.count; i++)
        memcpy(table.at + i * half,
               cache.at + index_below(call, positions.at[i], cache.dims[0]) * half,
               (size_t)half * sizeof(double));
    return table;
}

static void compute_rotary_embedding(optp_call *call)
{
    numbers x = split_heads(call, 0, "num_heads");
    int64_t time = x.dims[2], width = x.dims[3];
    int64_t rotated = optp_arg_int(call, "rotary_embedding_dim", 0);
    rotated = rotated ? rotated : width;
    expect(call, rotated > 0 && rotated <= width && rotated % 2 == 0, "the width is wrong");
    int64_t half = rotated / 2;
    numbers cosines = rotation_table(call, 1, x, half), sines = rotation_table(call, 2, x, half);
    bool interleaved = optp_arg_int(call, "interleaved", 0);
    for (int64_t row = 0; row < axis_span(x, 0, 3); row++) {
        int64_t first = (row / axis_span(x, 1, 3) * time + row % time) * half;
        for (int64_t i = 0; i < half; i++) {
            double *real = x.at + row * width + (interleaved ? 2 * i : i);
            double *imaginary = real + (interleaved ? 1 : half);
            double a = *real, b = *imaginary;
            *real = cosines.at[first + i] * a - sines.at[first + i] * b;
            *imaginary = sines.at[first + i] * a + cosines.at[first + i] * b;
        }
    }
    store_heads(call, x);
}

OP_FAMILY(attention, {"Attention", 0, infer_attention, compute_attention},
          {"RotaryEmbedding", 0, infer_like_input, compute_rotary_embedding},
          {"ai.onnx.preview.FlexAttention", 0, infer_flex_attention, compute_flex_attention},
          {"com.microsoft.RotaryEmbedding", 0, infer_like_input});
