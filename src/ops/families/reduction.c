// The Reduce ops, and running totals along an axis.
#include <math.h>

#include "ops/symbolic.h"
#include "ops/wide.h"

typedef struct {
    const operation *step; // from the total so far and an element
    double identity;       // the total of no elements
    optp_dim (*symbols)(optp_dim a, optp_dim b);
    double (*finish)(double total); // may be NULL
    bool averages;
} reduction;

static double add_magnitude(double total, double x)
{
    return total + fabs(x);
}

static double add_square(double total, double x)
{
    return total + x * x;
}

static const operation magnitudes = {add_magnitude}, squares = {add_square},
                       exponentials = {log_add_exp};

static void find_reduced_axes(optp_call *call, int rank, bool *reduced)
{
    optp_ints axes = optp_arg_ints(call, "axes");
    bool all = axes.count == 0 && !optp_arg_int(call, "noop_with_empty_axes", 0);
    for (int axis = 0; axis < rank; axis++)
        reduced[axis] = all;
    for (int i = 0; i < axes.count; i++) {
        if (axes.at[i] < -rank || axes.at[i] >= rank)
            optp_give_up(call, "an axis is out of range");
        reduced[optp_axis(call, axes.at[i], rank)] = true;
    }
}

static void infer_without_axes(optp_call *call, bool keeps_dims)
{
    dim_list shape = dims_of_input(call, 0);
    if (keeps_dims) {
        for (int axis = 0; axis < shape.rank; axis++)
            if (!optp_dim_is(shape.dims[axis], 1))
                shape.dims[axis] = optp_dim_unknown();
    } else if (shape.rank > 0 && optp_dim_is(optp_type_count(optp_arg_type(call, "axes")), 1)) {
        shape = unknown_dims(call, shape.rank - 1);
    } else {
        return; // an axis may be listed twice
    }
    set_dims(call, 0, &shape);
}

static void reduce_symbols(optp_call *call, const dim_list *shape, const bool *reduced)
{
    const reduction *op = optp_call_data(call);
    int64_t count, total_count = 0;
    optp_dim *totals = op->symbols ? start_contents(call, shape, &count) : NULL;
    if (!totals)
        return;
    for (int64_t i = 0; i < count; i++) {
        int64_t place = 0, rest = i, stride = 1;
        for (int axis = shape->rank - 1; axis >= 0; rest /= shape->dims[axis--].offset) {
            if (!reduced[axis]) {
                place += rest % shape->dims[axis].offset * stride;
                stride *= shape->dims[axis].offset;
            }
        }
        optp_dim element = broadcast_element(call, 0, shape, i);
        totals[place] = place == total_count ? element : op->symbols(totals[place], element);
        total_count += place == total_count;
    }
    finish_contents(call, optp_input_type(call, 0)->dtype, totals, total_count);
}

static void infer_reduce(optp_call *call)
{
    bool keeps_dims = optp_arg_int(call, "keepdims", 1);
    if (!arg_is_settled(call, "axes")) {
        infer_without_axes(call, keeps_dims);
        return;
    }
    if (!keeps_dims && !optp_has_arg(call, "axes") &&
        !optp_arg_int(call, "noop_with_empty_axes", 0) &&
        !is_ranked_tensor(optp_input_type(call, 0))) {
        set_dims(call, 0, &(dim_list){0});
        return;
    }
    dim_list input = dims_of_input(call, 0), shape = {0};
    bool reduced[OPTP_MAX_RANK];
    find_reduced_axes(call, input.rank, reduced);
    for (int axis = 0; axis < input.rank; axis++)
        if (!reduced[axis] || keeps_dims)
            shape.dims[shape.rank++] = reduced[axis] ? optp_dim_of(1) : input.dims[axis];
    set_dims(call, 0, &shape);
    reduce_symbols(call, &input, reduced);
}

static bool selects(const reduction *op)
{
    return op->step == &minimum || op->step == &maximum;
}

static wide_number identity_of(const number_kind *kind, const reduction *op)
{
    if (kind->is_real)
        return (wide_number){.real = op->identity};
    int bits = kind->dtype == OPTP_BOOL ? 1 : optp_dtype_bits(kind->dtype);
    bool is_signed = optp_dtype_is_signed(kind->dtype);
    int64_t highest = (int64_t)(UINT64_MAX >> (64 - bits + is_signed));
    return (wide_number){.integer = op->identity > 0 ? highest : is_signed ? ~highest : 0};
}

static wide_number reduce_step(const number_kind *kind, const reduction *op, wide_number total,
                               wide_number x)
{
    total = apply_operation(kind, op->step, total, x);
    if (selects(op)) {
        if (kind->is_real && isnan(total.real))
            optp_give_up(kind->call, "runtimes order NaN differently");
    } else if (!optp_dtype_is_float(kind->dtype)) {
        check_integer_range(kind->call, kind->dtype, total.real);
        check_exact_integers(kind->call, &total, 1);
    }
    return total;
}

static void accumulate(const number_kind *kind, const reduction *op, const optp_tensor *input,
                       wide_number *totals)
{
    bool reduced[OPTP_MAX_RANK];
    find_reduced_axes(kind->call, input->rank, reduced);
    int64_t kept[OPTP_MAX_RANK] = {0};
    for (int axis = 0; axis < input->rank; axis++)
        kept[axis] = reduced[axis] ? 1 : input->dims[axis];
    strided_layout layout = broadcast_layout(input->rank, kept, input->rank);
    wide_number block[NUMBER_BLOCK];
    int64_t next = 0;
    for (strided_walk w = walk_start(input->rank, input->dims, 1, &layout); walk_next(&w);) {
        for (int64_t i = 0; i < w.length; i++, next++) {
            if (next % NUMBER_BLOCK == 0)
                read_numbers(kind, input, next, block_size(next, input->count), block);
            wide_number *total = &totals[w.at[0] + i * w.step[0]];
            *total = reduce_step(kind, op, *total, block[next % NUMBER_BLOCK]);
        }
    }
}

// Runtimes total integers in different types, so those are done only while all would be exact.
static void compute_reduce(optp_call *call)
{
    const reduction *op = optp_call_data(call);
    const optp_tensor *input = optp_input(call, 0);
    optp_tensor *result = optp_output(call, 0);
    number_kind kind = kind_of_dtype(call, input->dtype);
    if (!kind.is_real && op->step == &exponentials)
        optp_give_up(call, "runtimes round integer exponentials differently");
    if (op->averages && input->count == 0 && result->count > 0)
        optp_give_up(call, "the mean of nothing is not defined");
    kind.is_real |= !selects(op);
    optp_spend(call, (double)input->count * (op->step == &exponentials ? 20 : 2));

    wide_number *totals = OPTP_TEMPORARY(call, wide_number, result->count);
    for (int64_t i = 0; i < result->count; i++)
        totals[i] = identity_of(&kind, op);
    accumulate(&kind, op, input, totals);
    for (int64_t i = 0; op->averages && i < result->count; i++)
        totals[i].real /= (double)(input->count / result->count);
    for (int64_t i = 0; op->finish && i < result->count; i++)
        totals[i].real = op->finish(totals[i].real);
    write_numbers(&kind, result, 0, result->count, totals);
}

static void compute_running(optp_call *call)
{
    const reduction *op = optp_call_data(call);
    const optp_tensor *input = optp_input(call, 0);
    number_kind kind = kind_of_dtype(call, input->dtype);
    axis_view view = view_around(input, axis_of(call, 0, input->rank));
    bool exclusive = optp_arg_int(call, "exclusive", 0), reverse = optp_arg_int(call, "reverse", 0);
    wide_number *numbers = all_numbers(&kind, input);
    for (int64_t lane = 0; lane < view.outer * view.inner; lane++) {
        wide_number *first = numbers + lane_start(view, lane), total = {.real = op->identity};
        if (!kind.is_real)
            total.integer = op->identity == 1;
        for (int64_t i = 0; i < view.length; i++) {
            wide_number *x = first + (reverse ? view.length - 1 - i : i) * view.inner;
            wide_number before = total;
            total = apply_operation(&kind, op->step, total, *x);
            *x = exclusive ? before : total;
        }
    }
    write_numbers(&kind, optp_output(call, 0), 0, input->count, numbers);
}

#define REDUCE(...)                                                                                \
    infer_reduce, compute_reduce, &(const reduction)                                               \
    {                                                                                              \
        __VA_ARGS__                                                                                \
    }
#define RUNNING(...)                                                                               \
    infer_like_input, compute_running, &(const reduction)                                          \
    {                                                                                              \
        __VA_ARGS__                                                                                \
    }

// clang-format off
OP_FAMILY(reduction,
    {"ReduceSum", 0, REDUCE(&addition, 0, optp_dim_add)},
    {"ReduceProd", 0, REDUCE(&multiplication, 1, optp_dim_mul)},
    {"ReduceMin", OPTP_EXACT, REDUCE(&minimum, INFINITY, optp_dim_min)},
    {"ReduceMax", OPTP_EXACT, REDUCE(&maximum, -INFINITY, optp_dim_max)},
    {"ReduceMean", 0, REDUCE(&addition, .averages = true)},
    {"ReduceL1", 0, REDUCE(&magnitudes)},
    {"ReduceL2", 0, REDUCE(&squares, .finish = sqrt)},
    {"ReduceSumSquare", 0, REDUCE(&squares)},
    {"ReduceLogSum", 0, REDUCE(&addition, .finish = log)},
    {"ReduceLogSumExp", 0, REDUCE(&exponentials, -INFINITY)},
    {"CumSum", 0, RUNNING(&addition, 0)},
    {"CumProd", 0, RUNNING(&multiplication, 1)},
    {"LogCumSumExp", 0, RUNNING(&exponentials, -INFINITY)});
