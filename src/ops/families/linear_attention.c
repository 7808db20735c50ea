// LinearAttention: a recurrence over one matrix of state for each head.
#include <math.h>
#include <string.h>

#include "ops/matrix.h"
#include "ops/ranked.h"

enum {
    QUERY,
    KEY,
    VALUE,
    PAST_STATE,
    DECAY,
    RATE,
};

typedef struct {
    int64_t query, key, state, output;
} head_counts;

static head_counts read_head_counts(optp_call *call)
{
    int64_t query = positive_arg(call, "q_num_heads"), key = positive_arg(call, "kv_num_heads");
    if (!optp_arg_int(call, "v_num_heads", 0)) {
        expect(call, query % key == 0, "the heads do not divide");
        return (head_counts){query, key, key, query};
    }
    int64_t value = positive_arg(call, "v_num_heads");
    expect(call, query == key && value % key == 0, "the heads do not divide");
    return (head_counts){query, key, value, value};
}

static void infer_linear_attention(optp_call *call)
{
    for (int i = 1; i <= 2 && !optp_has_input(call, PAST_STATE); i++)
        optp_set_dtype(call, i, optp_input_type(call, QUERY)->dtype);
    head_counts heads = read_head_counts(call);
    const optp_dim *q = expected_dims(call, QUERY, 3), *v = expected_dims(call, VALUE, 3);
    optp_dim states = optp_dim_of(heads.state), width = optp_dim_floor_div(v[2], states);
    optp_dim depth = optp_dim_floor_div(q[2], optp_dim_of(heads.query));
    optp_set_shape(call, 0, DIMS(q[0], q[1], optp_dim_mul(optp_dim_of(heads.output), width)));
    optp_set_shape(call, 1, DIMS(q[0], states, depth, width));
    optp_set_shape(call, 2, DIMS(q[0], q[1], states, depth, width));
}

typedef struct {
    head_counts heads;
    int64_t depth, width;
    numbers k, v, decay, rate;
    bool gated, delta;
    multiplier read_out; // a vector times a state
    double *recalled;
} recurrence;

// An operand that has `few` or `many` numbers for each token.
static numbers token_input(optp_call *call, int index, numbers q, int64_t few, int64_t many)
{
    const optp_tensor *given = optp_input(call, index);
    int64_t width = given->rank == 3 && given->dims[2] == few ? few : many;
    return shaped_input(call, index, 0, SIZES(q.dims[0], q.dims[1], width));
}

// The number that goes with item `i` of `count`, where neighbours may share one.
static double token_number(numbers x, int64_t token, int64_t i, int64_t count)
{
    return x.at[token * x.dims[2] + i / (count / x.dims[2])];
}

static void update_state(const recurrence *r, double *state, int64_t token, int64_t head)
{
    int64_t key_head = head / (r->heads.state / r->heads.key), width = r->width;
    const double *k = r->k.at + (token * r->heads.key + key_head) * r->depth;
    double *v = r->v.at + (token * r->heads.state + head) * width;
    for (int64_t i = 0; r->gated && i < r->depth; i++) {
        double kept =
            exp(token_number(r->decay, token, head * r->depth + i, r->heads.state * r->depth));
        for (int64_t j = 0; j < width; j++)
            state[i * width + j] *= kept;
    }
    if (r->delta) {
        memset(r->recalled, 0, (size_t)width * sizeof(double));
        multiply_add(&r->read_out, r->recalled, matrix_of(k, 0), matrix_of(state, width));
        for (int64_t j = 0; j < width; j++)
            v[j] = token_number(r->rate, token, head, r->heads.state) * (v[j] - r->recalled[j]);
    }
    for (int64_t i = 0; i < r->depth; i++)
        for (int64_t j = 0; j < width; j++)
            state[i * width + j] += k[i] * v[j];
}

static recurrence read_recurrence(optp_call *call, numbers q)
{
    head_counts heads = read_head_counts(call);
    recurrence r = {heads, q.dims[2] / heads.query, optp_input(call, VALUE)->dims[2] / heads.state};
    expect(call, r.depth && r.width && r.depth * heads.query == q.dims[2], "a width is wrong");
    r.k = shaped_input(call, KEY, 0, SIZES(q.dims[0], q.dims[1], heads.key * r.depth));
    r.v = shaped_input(call, VALUE, 0, SIZES(q.dims[0], q.dims[1], heads.state * r.width));
    int rule = CHOICE_ARG(call, "update_rule", "linear", "gated", "delta", "gated_delta");
    r.gated = rule & 1;
    r.delta = rule & 2;
    if (r.gated)
        r.decay = token_input(call, DECAY, q, heads.state, heads.state * r.depth);
    if (r.delta)
        r.rate = token_input(call, RATE, q, 1, heads.state);
    double products = 4 * (double)axis_span(q, 0, 2) * (double)heads.output;
    r.read_out = plan_products(call, 1, r.width, r.depth, products);
    r.recalled = OPTP_TEMPORARY(call, double, r.width);
    return r;
}

static void compute_linear_attention(optp_call *call)
{
    numbers q = input_numbers(call, QUERY), y = result_numbers(call, 0);
    recurrence r = read_recurrence(call, q);
    head_counts heads = r.heads;
    numbers states =
        shaped_input(call, PAST_STATE, 0, SIZES(q.dims[0], heads.state, r.depth, r.width));
    double scale = optp_arg_float(call, "scale", 0);
    for (int64_t i = 0; i < q.count; i++)
        q.at[i] *= scale != 0 ? scale : 1 / sqrt((double)r.depth);

    optp_tensor *history = optp_output(call, 2);
    int64_t size = r.depth * r.width, batch_size = heads.state * size;
    for (int64_t token = 0; token < axis_span(q, 0, 2); token++) {
        double *state = states.at + token / q.dims[1] * batch_size;
        for (int64_t head = 0; head < heads.state; head++)
            update_state(&r, state + head * size, token, head);
        for (int64_t head = 0; head < heads.output; head++) {
            int64_t query = token * heads.query + head / (heads.output / heads.query);
            multiply_add(&r.read_out, y.at + (token * heads.output + head) * r.width,
                         matrix_of(q.at + query * r.depth, 0),
                         matrix_of(state + head / (heads.output / heads.state) * size, r.width));
        }
        if (history)
            optp_write_floats(history, token * batch_size, batch_size, state);
    }
    store_numbers(call, 0, y);
    store_numbers(call, 1, states);
}

OP_FAMILY(linear_attention,
          {"LinearAttention", 0, infer_linear_attention, compute_linear_attention});
