// Reading and writing elements at given indices: the Gather and Scatter ops.
#include <math.h>

#include "ops/pieces.h"
#include "ops/wide.h"

// The runs of the data that a node's indices address, in order.
typedef struct {
    int64_t count, width;
    int64_t *starts;
} addressed_runs;

// GatherElements and ScatterElements: each index replaces one coordinate of its own place.
static addressed_runs runs_by_element(optp_call *call)
{
    const optp_tensor *data = optp_input(call, 0), *indices = optp_input(call, 1);
    if (indices->rank != data->rank)
        optp_give_up(call, "the ranks differ");
    int axis = axis_of(call, 0, data->rank);
    for (int i = 0; i < data->rank; i++)
        if (i != axis && indices->dims[i] > data->dims[i])
            optp_give_up(call, "the indices are larger than the data");
    strided_layout layout = dense_layout(data->rank, data->dims);
    int64_t stride = layout.strides[axis];
    layout.strides[axis] = 0;
    int64_t *starts = input_ints(call, 1), *next = starts;
    for (strided_walk w = walk_start(indices->rank, indices->dims, 1, &layout); walk_next(&w);)
        for (int64_t i = 0; i < w.length; i++, next++)
            *next = w.at[0] + i * w.step[0] + wrapped_index(call, *next, data->dims[axis]) * stride;
    return (addressed_runs){indices->count, 1, starts};
}

// GatherND and ScatterND: the last axis of the indices holds leading coordinates.
static addressed_runs runs_by_tuple(optp_call *call, int batch_rank)
{
    const optp_tensor *data = optp_input(call, 0), *indices = optp_input(call, 1);
    int64_t depth = indices->rank > 0 ? indices->dims[indices->rank - 1] : 0;
    if (depth < 1 || depth > data->rank - batch_rank)
        optp_give_up(call, "the index tuples have a wrong length");
    strided_layout layout = dense_layout(data->rank, data->dims);
    addressed_runs runs = {indices->count / depth, layout.strides[batch_rank + depth - 1],
                           input_ints(call, 1)};
    int64_t per_batch = runs.count;
    for (int i = 0; i < batch_rank; i++) {
        if (indices->dims[i] != data->dims[i])
            optp_give_up(call, "the batch dims differ");
        per_batch /= runs.count > 0 ? indices->dims[i] : 1;
    }
    for (int64_t run = 0; run < runs.count; run++) {
        int64_t start = batch_rank > 0 ? run / per_batch * layout.strides[batch_rank - 1] : 0;
        for (int k = 0; k < depth; k++)
            start += wrapped_index(call, runs.starts[run * depth + k], data->dims[batch_rank + k]) *
                     layout.strides[batch_rank + k];
        runs.starts[run] = start;
    }
    return runs;
}

// Gather

static void require_indices_within(optp_call *call, const optp_type *indices, optp_dim length)
{
    const optp_tensor *known = optp_type_constant(indices);
    if (!known || known->count > OPTP_MAX_CONTENTS || !optp_dtype_is_integer(known->dtype))
        return;
    int64_t furthest = -1;
    for (int64_t i = 0; i < known->count; i++) {
        int64_t index = optp_int_at(known, i), depth = index < 0 ? -(index + 1) : index;
        furthest = depth > furthest ? depth : furthest;
    }
    optp_require_at_most(call, optp_dim_of(furthest), optp_dim_sub(length, optp_dim_of(1)));
}

static void infer_gather(optp_call *call)
{
    const optp_type *data = optp_input_shape(call, 0), *indices = optp_input_shape(call, 1);
    int axis = axis_of(call, 0, data->rank);
    dim_list shape = {0};
    append_dims(call, &shape, data->dims, axis);
    append_dims(call, &shape, indices->dims, indices->rank);
    append_dims(call, &shape, data->dims + axis + 1, data->rank - axis - 1);
    set_dims(call, 0, &shape);
    require_indices_within(call, indices, data->dims[axis]);
}

static void compute_gather(optp_call *call)
{
    optp_tensor *result = optp_output(call, 0);
    const optp_tensor *data = input_for(call, 0, result);
    axis_view view = view_around(data, axis_of(call, 0, data->rank));
    int64_t count = optp_input(call, 1)->count, *indices = input_ints(call, 1);
    for (int64_t i = 0; i < count; i++)
        indices[i] = wrapped_index(call, indices[i], view.length);
    copy_layers(result, data, view, indices, count);
}

static void gather_runs(optp_call *call, addressed_runs runs)
{
    optp_tensor *result = optp_output(call, 0);
    const optp_tensor *data = input_for(call, 0, result);
    for (int64_t run = 0; run < runs.count; run++)
        optp_copy_elements(result, run * runs.width, data, runs.starts[run], runs.width);
}

static void infer_gather_elements(optp_call *call)
{
    dim_list shape = is_ranked_tensor(optp_input_type(call, 1))
                         ? dims_of_input(call, 1)
                         : unknown_dims(call, optp_input_shape(call, 0)->rank);
    set_dims(call, 0, &shape);
}

static void compute_gather_elements(optp_call *call)
{
    gather_runs(call, runs_by_element(call));
}

static void infer_gather_nd(optp_call *call)
{
    const optp_type *data = optp_input_shape(call, 0);
    dim_list shape = dims_of_input(call, 1);
    int64_t batch_rank = optp_arg_int(call, "batch_dims", 0);
    if (batch_rank < 0 || batch_rank >= shape.rank)
        optp_give_up(call, "batch_dims is out of range");
    optp_dim depth = shape.dims[--shape.rank];
    if (!optp_dim_is_constant(depth) || depth.offset > data->rank - batch_rank)
        optp_give_up(call, "the index tuples have an unknown or wrong length");
    int used = (int)(batch_rank + depth.offset);
    if (used < data->rank)
        append_dims(call, &shape, data->dims + used, data->rank - used);
    set_dims(call, 0, &shape);
}

static void compute_gather_nd(optp_call *call)
{
    gather_runs(call, runs_by_tuple(call, (int)optp_arg_int(call, "batch_dims", 0)));
}

// Scatter

// Starts the result as a copy of the data.
static optp_tensor *copied_data(optp_call *call)
{
    optp_tensor *result = optp_output(call, 0);
    optp_copy_elements(result, 0, input_for(call, 0, result), 0, result->count);
    return result;
}

static void replace_runs(optp_call *call, addressed_runs runs)
{
    optp_tensor *result = copied_data(call);
    const optp_tensor *updates = input_for(call, 2, result);
    bool *written = OPTP_TEMPORARY(call, bool, result->count);
    for (int64_t run = 0; runs.width > 0 && run < runs.count; run++) {
        if (written[runs.starts[run]])
            optp_give_up(call, "two updates have one place");
        written[runs.starts[run]] = true;
        optp_copy_elements(result, runs.starts[run], updates, run * runs.width, runs.width);
    }
}

static const operation *scatter_reduction(optp_call *call)
{
    static const struct {
        const char *name;
        const operation *op;
    } reductions[] = {{"add", &addition},
                      {"mean", &addition},
                      {"mul", &multiplication},
                      {"min", &minimum},
                      {"max", &maximum}};
    for (int i = 0; i < OPTP_COUNT(reductions); i++)
        if (optp_arg_is(call, "reduction", reductions[i].name))
            return reductions[i].op;
    optp_give_up(call, "the reduction is unknown");
}

static void take_means(const number_kind *kind, addressed_runs runs, wide_number *totals,
                       int64_t count)
{
    int64_t *updates = OPTP_TEMPORARY(kind->call, int64_t, count);
    for (int64_t i = 0; i < runs.count * runs.width; i++)
        updates[runs.starts[i / runs.width] + i % runs.width]++;
    for (int64_t i = 0; i < count; i++) {
        double mean = totals[i].real / (double)(updates[i] + 1);
        totals[i].real = optp_dtype_is_float(kind->dtype) ? mean : floor(mean);
    }
}

static void reduce_runs(optp_call *call, addressed_runs runs)
{
    const optp_tensor *data = optp_input(call, 0);
    const operation *op = scatter_reduction(call);
    bool is_mean = optp_arg_is(call, "reduction", "mean");
    number_kind kind = kind_of_dtype(call, data->dtype);
    kind.is_real |= is_mean;
    wide_number *totals = all_numbers(&kind, data);
    const wide_number *updates = all_numbers(&kind, optp_input(call, 2));
    for (int64_t i = 0; i < runs.count * runs.width; i++) {
        wide_number *total = &totals[runs.starts[i / runs.width] + i % runs.width];
        *total = apply_operation(&kind, op, *total, updates[i]);
        if (kind.is_real && isnan(total->real) && (op == &minimum || op == &maximum))
            optp_give_up(call, "runtimes order NaN differently");
        if (is_mean && !optp_dtype_is_float(kind.dtype))
            check_exact_integers(call, total, 1);
    }
    if (is_mean)
        take_means(&kind, runs, totals, data->count);
    write_numbers(&kind, optp_output(call, 0), 0, data->count, totals);
}

static void scatter_runs(optp_call *call, addressed_runs runs)
{
    if ((double)runs.count * (double)runs.width != (double)optp_input(call, 2)->count)
        optp_give_up(call, "the updates do not match the indices");
    if (!optp_has_arg(call, "reduction") || optp_arg_is(call, "reduction", "none"))
        replace_runs(call, runs);
    else
        reduce_runs(call, runs);
}

static void compute_scatter_elements(optp_call *call)
{
    if (!optp_type_same_shape(optp_input_type(call, 1), optp_input_type(call, 2)))
        optp_give_up(call, "the updates do not match the indices");
    scatter_runs(call, runs_by_element(call));
}

static void compute_scatter_nd(optp_call *call)
{
    scatter_runs(call, runs_by_tuple(call, 0));
}

static void compute_tensor_scatter(optp_call *call)
{
    optp_tensor *cache = copied_data(call);
    const optp_tensor *update = input_for(call, 1, cache);
    int axis = axis_of(call, -2, cache->rank);
    check_piece(call, cache, update, axis);
    axis_view view = view_around(update, axis);
    int64_t room = cache->dims[axis], batches = cache->dims[0];
    const int64_t *starts = optp_has_input(call, 2) ? input_ints(call, 2) : NULL;
    if (axis == 0 || view.length > room || (starts && optp_input(call, 2)->count != batches))
        optp_give_up(call, "the operands do not fit the cache");
    bool circular = optp_arg_is(call, "mode", "circular");
    for (int64_t outer = 0; outer < view.outer; outer++) {
        int64_t start = starts ? starts[outer / (view.outer / batches)] : 0;
        if (start < 0 || (!circular && start > room - view.length))
            optp_give_up(call, "an index is out of range");
        for (int64_t i = 0; i < view.length; i++)
            optp_copy_elements(cache, (outer * room + (start % room + i) % room) * view.inner,
                               update, (outer * view.length + i) * view.inner, view.inner);
    }
}

#define MOVES (OPTP_MOVES_DATA | OPTP_EXACT)

// clang-format off
OP_FAMILY(indexing,
    {"Gather", MOVES, infer_gather, compute_gather},
    {"GatherElements", MOVES, infer_gather_elements, compute_gather_elements},
    {"GatherND", MOVES, infer_gather_nd, compute_gather_nd},
    {"Scatter", MOVES, infer_like_input, compute_scatter_elements},
    {"TensorScatter", MOVES, infer_like_input, compute_tensor_scatter},
    // With a reduction, these two compute.
    {"ScatterElements", 0, infer_like_input, compute_scatter_elements},
    {"ScatterND", 0, infer_like_input, compute_scatter_nd});
