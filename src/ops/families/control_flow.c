// Ops that run regions: If, Loop, Scan and SequenceMap. Their kernels run without their shape
// rules.
#include "ops/either.h"
#include "ops/pieces.h"

// Gives up unless the region fits the node.
static optp_region *region_named(optp_call *call, const char *name, int inputs, int outputs)
{
    const optp_attribute *attribute = optp_node_attribute(optp_call_node(call), name);
    optp_region *region = attribute ? optp_attribute_region(attribute) : NULL;
    if (!region || optp_region_input_count(region) != inputs ||
        optp_region_output_count(region) != outputs)
        optp_give_up(call, "a region does not fit its node");
    return region;
}

static const optp_type **new_types(optp_call *call, int count)
{
    return OPTP_TEMPORARY(call, const optp_type *, count);
}

static const optp_type *type_holding(optp_call *call, const optp_tensor *tensor)
{
    return optp_type_of_tensor(optp_call_arena(call), tensor);
}

static int64_t sole_number(optp_call *call, const optp_type *type)
{
    optp_dim number = sole_element(type);
    if (!optp_dim_is_constant(number))
        optp_give_up(call, "a condition or a count is not one number");
    return number.offset;
}

// If

static optp_region *branch(optp_call *call, bool condition)
{
    return region_named(call, condition ? "then_branch" : "else_branch", 0,
                        optp_output_count(call));
}

static void infer_if(optp_call *call)
{
    const optp_type *given = optp_input_type(call, 0);
    optp_dim condition = sole_element(given);
    bool is_known = optp_dim_is_constant(condition) && !given->rounded;
    const optp_type *const *taken =
        optp_infer_region(call, branch(call, !is_known || condition.offset), NULL);
    const optp_type *const *other =
        is_known ? NULL : optp_infer_region(call, branch(call, false), NULL);
    for (int i = 0; i < optp_output_count(call); i++)
        optp_set_type(call, i, other ? either_type(call, taken[i], other[i]) : taken[i]);
}

static void compute_if(optp_call *call)
{
    optp_region *taken = branch(call, sole_number(call, optp_input_type(call, 0)));
    const optp_type *const *outputs = optp_run_region(call, taken, NULL);
    for (int i = 0; i < optp_output_count(call); i++)
        optp_set_output(call, i, outputs[i]->contents);
}

// What Loop and Scan share

// A body whose first outputs come back as some of its inputs, and whose others are collected.
typedef struct {
    optp_region *region;
    const optp_type **inputs, **state; // `state` is a part of `inputs`
    int state_count, collected_count;
    optp_list *collected; // in a kernel: the tensors of each collected output, trip by trip
} iteration;

static iteration start_iteration(optp_call *call, int input_count, int first_state, int state_count,
                                 int output_count)
{
    if (state_count < 0 || output_count < state_count)
        optp_give_up(call, "the operands do not fit the results");
    iteration body = {region_named(call, "body", input_count, output_count),
                      new_types(call, input_count), NULL, state_count, output_count - state_count};
    body.state = body.inputs + first_state;
    body.collected = OPTP_TEMPORARY(call, optp_list, body.collected_count);
    return body;
}

// Forgets what changes between trips until the state's types hold for all of them. Returns the
// types of the collected outputs.
static const optp_type *const *settle_state(optp_call *call, iteration *body)
{
    for (;;) {
        const optp_type *const *outputs = optp_infer_region(call, body->region, body->inputs);
        bool settled = true;
        for (int i = 0; i < body->state_count; i++) {
            const optp_type *joined = either_type(call, body->state[i], outputs[i]);
            settled &= joined == body->state[i];
            body->state[i] = joined;
        }
        if (settled)
            return outputs + body->state_count;
    }
}

static void run_trip(optp_call *call, iteration *body)
{
    // What each trip makes is kept until the end, so an endless loop is cut short early.
    enum { STEPS_PER_TRIP = 10000 };
    optp_spend(call, STEPS_PER_TRIP);
    const optp_type *const *outputs = optp_run_region(call, body->region, body->inputs);
    for (int i = 0; i < body->state_count; i++)
        body->state[i] = outputs[i];
    for (int i = 0; i < body->collected_count; i++)
        optp_list_add(optp_call_arena(call), &body->collected[i],
                      outputs[body->state_count + i]->contents);
}

static const optp_tensor *stacked_tensor(optp_call *call, const optp_list *layers, int64_t axis,
                                         bool reversed)
{
    const optp_tensor **pieces = OPTP_TEMPORARY(call, const optp_tensor *, layers->count);
    for (int i = 0; i < layers->count; i++)
        pieces[i] = layers->items[reversed ? layers->count - 1 - i : i];
    return join_pieces(call, pieces, layers->count, axis, true);
}

// With no layers, runtimes make up the lengths that they could not infer.
static const optp_type *stacked_type(optp_call *call, const optp_type *layer, int64_t axis,
                                     optp_dim count, bool may_be_empty)
{
    optp_arena *arena = optp_call_arena(call);
    if (!is_ranked_tensor(layer))
        return optp_type_create(arena, layer->dtype, OPTP_UNRANKED, NULL);
    dim_list shape = dims_of_type(call, layer);
    for (int i = 0; may_be_empty && i < shape.rank; i++)
        if (!optp_dim_is_constant(shape.dims[i]))
            shape.dims[i] = optp_dim_unknown();
    insert_dim(call, &shape, optp_axis(call, axis, shape.rank + 1), count);
    return optp_type_create(arena, layer->dtype, shape.rank, shape.dims);
}

// Loop. The condition is its first state.

// The trip number and the first condition are scalars, unless the body declares them as vectors.
static const optp_type *trip_scalar(optp_call *call, const iteration *body, int index,
                                    optp_dtype dtype, int64_t number)
{
    const optp_type *declared = optp_value_declared_type(optp_region_input(body->region, index));
    int rank = declared && declared->rank == 1;
    optp_tensor *tensor = optp_tensor_create(optp_call_arena(call), dtype, rank, (int64_t[]){1});
    optp_write_ints(tensor, 0, 1, &number);
    return type_holding(call, tensor);
}

static iteration start_loop(optp_call *call)
{
    int carried = optp_input_count(call) > 2 ? optp_input_count(call) - 2 : 0;
    iteration body =
        start_iteration(call, carried + 2, 1, carried + 1, optp_output_count(call) + 1);
    body.inputs[0] = without_contents(call, trip_scalar(call, &body, 0, OPTP_INT64, 0));
    body.state[0] = trip_scalar(call, &body, 1, OPTP_BOOL, true);
    for (int i = 0; i < carried; i++)
        body.state[1 + i] = optp_input_type(call, 2 + i);
    return body;
}

static void infer_loop(optp_call *call)
{
    iteration body = start_loop(call);
    for (int i = 1; i < body.state_count; i++)
        body.state[i] = without_contents(call, body.state[i]);
    const optp_type *const *layers = settle_state(call, &body);

    optp_dim limit = optp_has_input(call, 0) ? arg_scalar(call, "M") : optp_dim_unknown();
    bool enters = !optp_has_input(call, 1) || optp_dim_is(arg_scalar(call, "cond"), 1);
    bool runs_to_limit = enters && optp_dim_is(sole_element(body.state[0]), 1);
    optp_dim trips = runs_to_limit ? optp_dim_max(limit, optp_dim_of(0)) : optp_dim_unknown();
    bool has_trips = enters && (!optp_has_input(call, 0) || optp_dim_is_positive(limit));
    for (int i = 1; i < body.state_count; i++)
        optp_set_type(call, i - 1, body.state[i]);
    for (int i = 0; i < body.collected_count; i++)
        optp_set_type(call, body.state_count - 1 + i,
                      stacked_type(call, layers[i], 0, trips, !has_trips));
}

static void compute_loop(optp_call *call)
{
    iteration body = start_loop(call);
    int64_t limit =
        optp_has_input(call, 0) ? sole_number(call, optp_input_type(call, 0)) : INT64_MAX;
    bool has_condition = optp_has_input(call, 1);
    bool goes_on = !has_condition || sole_number(call, optp_input_type(call, 1));
    for (int64_t trip = 0; goes_on && trip < limit; trip++) {
        body.inputs[0] = trip_scalar(call, &body, 0, OPTP_INT64, trip);
        run_trip(call, &body);
        goes_on = sole_number(call, body.state[0]);
        if (!goes_on && !has_condition && trip + 1 < limit)
            optp_give_up(call,
                         "runtimes differ on whether a loop with no condition can stop early");
    }
    for (int i = 1; i < body.state_count; i++)
        optp_set_output(call, i - 1, body.state[i]->contents);
    for (int i = 0; i < body.collected_count; i++)
        optp_set_output(call, body.state_count - 1 + i,
                        stacked_tensor(call, &body.collected[i], 0, false));
}

// Scan. At version 8, every operand and result has a leading batch axis, after one more operand.

static bool is_batched(optp_call *call)
{
    return optp_call_version(call) == 8;
}

// One entry of a list that says something of each scanned operand or collected result.
static int64_t scan_setting(optp_call *call, const char *name, int index)
{
    if (!optp_has_arg(call, name))
        return 0;
    const optp_tensor *list = optp_arg(call, name);
    if (index >= list->count)
        optp_give_up(call, "a list of axes or directions is too short");
    return optp_int_at(list, index);
}

static iteration start_scan(optp_call *call)
{
    int count = optp_input_count(call) - is_batched(call);
    int64_t scanned = optp_arg_int(call, "num_scan_inputs", 0);
    if (scanned < 1 || scanned > count)
        optp_give_up(call, "num_scan_inputs is out of range");
    return start_iteration(call, count, 0, count - (int)scanned, optp_output_count(call));
}

// Takes an axis off a type, and requires its length to be `*length`.
static const optp_type *layer_type(optp_call *call, const optp_type *type, int64_t axis,
                                   optp_dim *length)
{
    if (!is_ranked_tensor(type))
        return type;
    dim_list shape = dims_of_type(call, type);
    int at = optp_axis(call, axis, shape.rank);
    *length = optp_require_equal(call, *length, shape.dims[at]);
    remove_dim(&shape, at);
    return optp_type_create(optp_call_arena(call), type->dtype, shape.rank, shape.dims);
}

static void infer_scan(optp_call *call)
{
    iteration body = start_scan(call);
    optp_dim batch = optp_dim_unknown(), trips = optp_dim_unknown();
    for (int i = 0; i < optp_region_input_count(body.region); i++) {
        const optp_type *type = without_contents(call, optp_input_type(call, i + is_batched(call)));
        if (is_batched(call))
            type = layer_type(call, type, 0, &batch);
        if (i >= body.state_count)
            type = layer_type(call, type,
                              scan_setting(call, "scan_input_axes", i - body.state_count), &trips);
        body.inputs[i] = type;
    }
    const optp_type *const *layers = settle_state(call, &body);
    for (int i = 0; i < optp_output_count(call); i++) {
        int k = i - body.state_count;
        const optp_type *type =
            k < 0 ? body.state[i]
                  : stacked_type(call, layers[k], scan_setting(call, "scan_output_axes", k), trips,
                                 false);
        optp_set_type(call, i, is_batched(call) ? stacked_type(call, type, 0, batch, false) : type);
    }
}

// Replaces the operands in `tensors` with the results.
static void run_scan(optp_call *call, const optp_tensor **tensors)
{
    iteration body = start_scan(call);
    const optp_tensor **scanned = tensors + body.state_count;
    const char *directions = is_batched(call) ? "directions" : "scan_input_directions";
    for (int i = 0; i < body.state_count; i++)
        body.state[i] = type_holding(call, tensors[i]);
    for (int64_t trip = 0, trips = 1; trip < trips; trip++) {
        for (int k = 0; body.state_count + k < optp_region_input_count(body.region); k++) {
            int axis = optp_axis(call, scan_setting(call, "scan_input_axes", k), scanned[k]->rank);
            trips = k == 0 ? scanned[k]->dims[axis] : trips;
            if (trips == 0 || scanned[k]->dims[axis] != trips)
                optp_give_up(call, "the scanned lengths are zero, or differ");
            int64_t place = scan_setting(call, directions, k) ? trips - 1 - trip : trip;
            body.inputs[body.state_count + k] =
                type_holding(call, cut_layer(call, scanned[k], axis, place));
        }
        run_trip(call, &body);
    }
    for (int i = 0; i < body.state_count; i++)
        tensors[i] = body.state[i]->contents;
    for (int k = 0; k < body.collected_count; k++)
        scanned[k] =
            stacked_tensor(call, &body.collected[k], scan_setting(call, "scan_output_axes", k),
                           scan_setting(call, "scan_output_directions", k));
}

static void compute_batched_scan(optp_call *call, const optp_tensor **tensors)
{
    if (optp_has_input(call, 0))
        optp_give_up(call, "sequence_lens is not supported");
    optp_list *results = OPTP_TEMPORARY(call, optp_list, optp_output_count(call));
    for (int64_t batch = 0, batches = 1; batch < batches; batch++) {
        for (int i = 1; i < optp_input_count(call); i++) {
            const optp_tensor *operand = optp_input(call, i);
            batches = i == 1 && operand->rank > 0 ? operand->dims[0] : batches;
            if (operand->rank == 0 || batches == 0 || operand->dims[0] != batches)
                optp_give_up(call, "the batch lengths are zero, or differ");
            tensors[i - 1] = cut_layer(call, operand, 0, batch);
        }
        run_scan(call, tensors);
        for (int i = 0; i < optp_output_count(call); i++)
            optp_list_add(optp_call_arena(call), &results[i], tensors[i]);
    }
    for (int i = 0; i < optp_output_count(call); i++)
        tensors[i] = stacked_tensor(call, &results[i], 0, false);
}

static void compute_scan(optp_call *call)
{
    const optp_tensor **tensors =
        OPTP_TEMPORARY(call, const optp_tensor *, optp_input_count(call) + optp_output_count(call));
    if (is_batched(call)) {
        compute_batched_scan(call, tensors);
    } else {
        for (int i = 0; i < optp_input_count(call); i++)
            tensors[i] = optp_input(call, i);
        run_scan(call, tensors);
    }
    for (int i = 0; i < optp_output_count(call); i++)
        optp_set_output(call, i, tensors[i]);
}

// SequenceMap

static iteration start_map(optp_call *call)
{
    return start_iteration(call, optp_input_count(call), 0, 0, optp_output_count(call));
}

static void infer_sequence_map(optp_call *call)
{
    iteration body = start_map(call);
    for (int i = 0; i < optp_input_count(call); i++) {
        const optp_type *type = optp_input_type(call, i);
        body.inputs[i] = type->kind == OPTP_TYPE_SEQUENCE ? item_type(type) : type;
    }
    const optp_type *const *items = settle_state(call, &body);
    optp_dim count = item_count(optp_input_type(call, 0));
    for (int i = 0; i < optp_output_count(call); i++)
        optp_set_type(call, i, container_type(call, OPTP_TYPE_SEQUENCE, items[i], count));
}

static void compute_sequence_map(optp_call *call)
{
    iteration body = start_map(call);
    int64_t count = optp_input(call, 0)->count;
    for (int64_t place = 0; place < count; place++) {
        for (int i = 0; i < optp_input_count(call); i++) {
            const optp_tensor *operand = optp_input(call, i);
            if (i == 0 || operand->dtype == OPTP_NESTED) {
                if (operand->count != count)
                    optp_give_up(call, "the sequences differ in length");
                operand = nested_items(call, operand)[place];
            }
            body.inputs[i] = type_holding(call, operand);
        }
        run_trip(call, &body);
    }
    for (int i = 0; i < body.collected_count; i++) {
        const optp_tensor **items = set_nested_output(call, i, count);
        for (int64_t place = 0; place < count; place++)
            items[place] = body.collected[i].items[place];
    }
}

// clang-format off
OP_FAMILY(control_flow,
    {"If", 0, infer_if, compute_if},
    {"Loop", 0, infer_loop, compute_loop},
    {"Scan", 0, infer_scan, compute_scan},
    {"SequenceMap", 0, infer_sequence_map, compute_sequence_map});
