// RNN, GRU and LSTM: one loop over time, and a step function for each kind of cell.
#include <math.h>
#include <string.h>

#include "ops/activation.h"
#include "ops/matrix.h"
#include "ops/ranked.h"

enum {
    INPUT,
    INPUT_WEIGHTS,
    STATE_WEIGHTS,
    BIASES,
    LENGTHS,
    INITIAL_STATE,
    INITIAL_MEMORY,
    PEEPHOLES,
};

// One direction's parameters, and one sequence's state.
typedef struct {
    optp_call *call;
    int64_t size;
    activation f[3];
    double clip;
    bool linear_before_reset, input_forget;
    const double *weights, *bias, *peepholes; // for the state
    multiplier plan;
    double *state, *memory, *scratch;
} cell;

// `gates` holds what the input contributes to each gate, and may be overwritten.
typedef void step_fn(const cell *c, double *gates);

typedef struct {
    int gate_count, activation_count;
    const char *activations[3];
    step_fn *step;
} cell_kind;

// Adds what `state` contributes to a gate.
static void add_recurrence(const cell *c, int gate, const double *state, double *sums)
{
    for (int64_t i = 0; i < c->size; i++)
        sums[i] += c->bias[gate * c->size + i];
    multiply_add(&c->plan, sums, matrix_of(state, 0),
                 matrix_of(c->weights + gate * c->size * c->size, c->size));
}

static double fire(const cell *c, int which, double x)
{
    return activate(c->f[which], fabs(x) > c->clip ? copysign(c->clip, x) : x);
}

static void rnn_step(const cell *c, double *gates)
{
    add_recurrence(c, 0, c->state, gates);
    for (int64_t i = 0; i < c->size; i++)
        c->state[i] = fire(c, 0, gates[i]);
}

static void gru_step(const cell *c, double *gates)
{
    double *update = gates, *reset = gates + c->size, *candidate = gates + 2 * c->size;
    add_recurrence(c, 0, c->state, update);
    add_recurrence(c, 1, c->state, reset);
    if (c->linear_before_reset) {
        memset(c->scratch, 0, (size_t)c->size * sizeof(double));
        add_recurrence(c, 2, c->state, c->scratch);
        for (int64_t i = 0; i < c->size; i++)
            candidate[i] += fire(c, 0, reset[i]) * c->scratch[i];
    } else {
        for (int64_t i = 0; i < c->size; i++)
            c->scratch[i] = fire(c, 0, reset[i]) * c->state[i];
        add_recurrence(c, 2, c->scratch, candidate);
    }
    for (int64_t i = 0; i < c->size; i++) {
        double kept = fire(c, 0, update[i]);
        c->state[i] = (1 - kept) * fire(c, 1, candidate[i]) + kept * c->state[i];
    }
}

// The gates are in the order input, output, forget, cell.
static void lstm_step(const cell *c, double *gates)
{
    int64_t n = c->size;
    for (int gate = 0; gate < 4; gate++)
        add_recurrence(c, gate, c->state, gates + gate * n);
    for (int64_t i = 0; i < n; i++) {
        double in = fire(c, 0, gates[i] + c->peepholes[i] * c->memory[i]);
        double kept = fire(c, 0, gates[2 * n + i] + c->peepholes[2 * n + i] * c->memory[i]);
        c->memory[i] =
            (c->input_forget ? 1 - in : kept) * c->memory[i] + in * fire(c, 1, gates[3 * n + i]);
        expect(c->call, !(fabs(c->memory[i]) > c->clip), "runtimes differ on clipping the cell");
        double out = fire(c, 0, gates[n + i] + c->peepholes[n + i] * c->memory[i]);
        c->state[i] = out * fire(c, 2, c->memory[i]);
    }
}

static const cell_kind rnn = {1, 1, {"Tanh"}, rnn_step};
static const cell_kind gru = {3, 2, {"Sigmoid", "Tanh"}, gru_step};
static const cell_kind lstm = {4, 3, {"Sigmoid", "Tanh", "Tanh"}, lstm_step};

static int direction_count(optp_call *call)
{
    return CHOICE_ARG(call, "direction", "forward", "reverse", "bidirectional") == 2 ? 2 : 1;
}

static void infer_recurrent(optp_call *call)
{
    bool batch_first = optp_arg_int(call, "layout", 0);
    const optp_dim *x = required_dims(call, INPUT, 3);
    optp_dim directions = optp_dim_of(direction_count(call)), batch = x[!batch_first];
    optp_dim size = optp_has_arg(call, "hidden_size")
                        ? optp_dim_of(positive_arg(call, "hidden_size"))
                        : expected_dims(call, STATE_WEIGHTS, 3)[2];
    for (int i = INITIAL_STATE; i <= INITIAL_MEMORY; i++)
        if (optp_has_input(call, i))
            batch = optp_require_equal(call, batch, required_dims(call, i, 3)[!batch_first]);

    if (batch_first)
        optp_set_shape(call, 0, DIMS(batch, x[1], directions, size));
    else
        optp_set_shape(call, 0, DIMS(x[0], directions, batch, size));
    for (int i = 1; i <= 2; i++)
        optp_set_shape(
            call, i,
            DIMS(batch_first ? batch : directions, batch_first ? directions : batch, size));
}

// Everything here has time, or the direction, before the batch.
typedef struct {
    const cell_kind *kind;
    int64_t steps, batch, size, directions;
    numbers x, input_weights, state_weights, biases, peepholes, lengths, states, memories, y;
    numbers alphas, betas;
} layer;

static numbers swap_leading_axes(optp_call *call, numbers x)
{
    bool batch_first = optp_arg_int(call, "layout", 0);
    return batch_first ? transposed_numbers(call, x, 3, x.dims, (int64_t[]){1, 0, 2}) : x;
}

static numbers initial_state(optp_call *call, const layer *l, int index)
{
    int64_t dims[] = {l->directions, l->batch, l->directions};
    int at = optp_arg_int(call, "layout", 0) != 0;
    return swap_leading_axes(call,
                             shaped_input(call, index, 0, SIZES(dims[at], dims[at + 1], l->size)));
}

static layer read_layer(optp_call *call)
{
    layer l = {optp_call_data(call), .x = swap_leading_axes(call, input_numbers(call, INPUT))};
    l.steps = l.x.dims[0];
    l.batch = l.x.dims[1];
    l.directions = direction_count(call);
    numbers weights = input_numbers(call, STATE_WEIGHTS);
    expect(call, weights.rank == 3 && l.x.count, "an operand is empty, or has the wrong rank");
    l.size = weights.dims[2];
    int64_t width = l.kind->gate_count * l.size;
    l.input_weights = shaped_input(call, INPUT_WEIGHTS, 0, SIZES(l.directions, width, l.x.dims[2]));
    weights = shaped_input(call, STATE_WEIGHTS, 0, SIZES(l.directions, width, l.size));
    int64_t by_gate[] = {l.directions * l.kind->gate_count, l.size, l.size};
    l.state_weights = transposed_numbers(call, weights, 3, by_gate, (int64_t[]){0, 2, 1});
    l.biases = shaped_input(call, BIASES, 0, SIZES(l.directions, 2 * width));
    l.peepholes = shaped_input(call, PEEPHOLES, 0, SIZES(l.directions, 3 * l.size));
    l.lengths = shaped_input(call, LENGTHS, (double)l.steps, SIZES(l.batch));
    l.states = initial_state(call, &l, INITIAL_STATE);
    l.memories = initial_state(call, &l, INITIAL_MEMORY);
    l.y = zero_numbers(call, SIZES(l.steps, l.directions, l.batch, l.size));
    l.alphas = floats_arg(call, "activation_alpha");
    l.betas = floats_arg(call, "activation_beta");
    return l;
}

static optp_text activation_name(optp_call *call, const cell_kind *kind, int64_t direction, int i)
{
    if (!optp_has_arg(call, "activations"))
        return (optp_text){kind->activations[i], strlen(kind->activations[i])};
    const optp_tensor *names = optp_arg(call, "activations");
    int64_t index = direction * kind->activation_count + i;
    expect(call, names->dtype == OPTP_STRING && index < names->count, "an activation is missing");
    return optp_text_at(names, index);
}

static cell read_cell(optp_call *call, layer *l, int64_t direction)
{
    int64_t width = l->kind->gate_count * l->size;
    double products = (double)(l->steps * l->batch) * l->kind->gate_count;
    cell c = {call,
              l->size,
              .clip = optp_arg_float(call, "clip", INFINITY),
              .linear_before_reset = optp_arg_int(call, "linear_before_reset", 0),
              .input_forget = optp_arg_int(call, "input_forget", 0),
              .weights = l->state_weights.at + direction * width * l->size,
              .bias = l->biases.at + (2 * direction + 1) * width,
              .peepholes = l->peepholes.at + direction * 3 * l->size,
              .plan = plan_products(call, 1, l->size, l->size, products),
              .scratch = OPTP_TEMPORARY(call, double, l->size)};
    expect(call, c.clip > 0, "the clipping threshold is not positive");
    for (int i = 0; i < l->kind->activation_count; i++)
        c.f[i] = activation_named(call, activation_name(call, l->kind, direction, i), &l->alphas,
                                  &l->betas);
    return c;
}

static void run_direction(optp_call *call, layer *l, int64_t direction, bool reverse)
{
    int64_t width = l->kind->gate_count * l->size, depth = l->x.dims[2];
    numbers gates = zero_numbers(call, SIZES(l->steps * l->batch, width));
    for (int64_t i = 0; i < gates.count; i++)
        gates.at[i] = l->biases.at[2 * direction * width + i % width];
    multiplier plan = plan_products(call, gates.dims[0], width, depth, 1);
    multiply_add(&plan, gates.at, matrix_of(l->x.at, depth),
                 transpose_of(l->input_weights.at + direction * width * depth, depth));

    cell c = read_cell(call, l, direction);
    for (int64_t b = 0; b < l->batch; b++) {
        c.state = l->states.at + (direction * l->batch + b) * l->size;
        c.memory = l->memories.at + (direction * l->batch + b) * l->size;
        // Runtimes differ on the final state of an empty sequence.
        int64_t last = index_below(call, l->lengths.at[b] - 1, l->steps);
        for (int64_t i = 0; i <= last; i++) {
            int64_t t = reverse ? last - i : i;
            l->kind->step(&c, gates.at + (t * l->batch + b) * width);
            memcpy(l->y.at + ((t * l->directions + direction) * l->batch + b) * l->size, c.state,
                   (size_t)l->size * sizeof(double));
        }
    }
}

static void compute_recurrent(optp_call *call)
{
    layer l = read_layer(call);
    for (int64_t direction = 0; direction < l.directions; direction++)
        run_direction(call, &l, direction, direction || optp_arg_is(call, "direction", "reverse"));
    if (optp_arg_int(call, "layout", 0))
        l.y = transposed_numbers(call, l.y, 4, l.y.dims, (int64_t[]){2, 0, 1, 3});
    store_numbers(call, 0, l.y);
    store_numbers(call, 1, swap_leading_axes(call, l.states));
    store_numbers(call, 2, swap_leading_axes(call, l.memories));
}

OP_FAMILY(recurrent, {"RNN", 0, infer_recurrent, compute_recurrent, &rnn},
          {"GRU", 0, infer_recurrent, compute_recurrent, &gru},
          {"LSTM", 0, infer_recurrent, compute_recurrent, &lstm},
          {"com.microsoft.DynamicQuantizeLSTM", OPTP_QUANTIZES, infer_recurrent});
