// Ops that pick elements by their values: ArgMax, ArgMin, TopK, Unique, NonZero and Compress.
#include <math.h>
#include <stdlib.h>

#include "ops/pieces.h"
#include "ops/texts.h"
#include "ops/wide.h"

// A row of ordering keys, and where it came from. Ties go to the earlier place.
typedef struct {
    const int64_t *keys;
    int64_t width, place;
} candidate;

static int compare_keys(const candidate *a, const candidate *b)
{
    for (int64_t i = 0; i < a->width; i++)
        if (a->keys[i] != b->keys[i])
            return a->keys[i] < b->keys[i] ? -1 : 1;
    return 0;
}

static int compare_candidates(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    int order = compare_keys(a, b);
    return order != 0 ? order : (a->place > b->place) - (a->place < b->place);
}

static void pay_for_sorting(optp_call *call, int64_t count, int64_t width)
{
    optp_spend(call, (double)count * (10 + (double)width) * log2((double)count + 1));
}

static void sort_candidates(optp_call *call, candidate *candidates, int64_t count)
{
    pay_for_sorting(call, count, count > 0 ? candidates->width : 0);
    qsort(candidates, (size_t)count, sizeof *candidates, compare_candidates);
}

// Keys under which the wanted end of the order comes first.
static const int64_t *preference_keys(optp_call *call, const optp_tensor *tensor, bool largest)
{
    int64_t *keys = ordering_keys(call, tensor);
    for (int64_t i = 0; largest && i < tensor->count; i++)
        keys[i] = ~keys[i];
    return keys;
}

static void put_int(optp_tensor *tensor, int64_t index, int64_t number)
{
    if (tensor)
        optp_write_ints(tensor, index, 1, &number);
}

static void infer_arg_extreme(optp_call *call)
{
    dim_list shape = dims_of_input(call, 0);
    if (shape.rank == 0)
        optp_give_up(call, "only some runtimes take a scalar");
    int axis = axis_of(call, 0, shape.rank);
    shape.dims[axis] = optp_dim_of(1);
    if (!optp_arg_int(call, "keepdims", 1))
        remove_dim(&shape, axis);
    set_dims(call, 0, &shape);
}

static void compute_arg_extreme(optp_call *call)
{
    const optp_tensor *input = optp_input(call, 0);
    optp_tensor *result = optp_output(call, 0);
    axis_view view = view_around(input, axis_of(call, 0, input->rank));
    if (view.length == 0)
        optp_give_up(call, "the axis is empty");
    const int64_t *keys = preference_keys(call, input, *(const bool *)optp_call_data(call));
    bool takes_last = optp_arg_int(call, "select_last_index", 0);
    for (int64_t lane = 0; lane < result->count; lane++) {
        const int64_t *first = keys + lane_start(view, lane);
        int64_t best = 0;
        for (int64_t i = 1; i < view.length; i++) {
            int64_t key = first[i * view.inner], best_key = first[best * view.inner];
            best = key < best_key || (takes_last && key == best_key) ? i : best;
        }
        put_int(result, lane, best);
    }
}

static optp_dim top_count(optp_call *call)
{
    return arg_scalar(call, optp_call_version(call) == 1 ? "k" : "K");
}

static void infer_top_k(optp_call *call)
{
    dim_list shape = dims_of_input(call, 0);
    optp_dim *length = &shape.dims[axis_of(call, -1, shape.rank)];
    optp_require_at_most(call, top_count(call), *length);
    *length = top_count(call);
    set_dims(call, 0, &shape);
    set_dims(call, 1, &shape);
}

static void compute_top_k(optp_call *call)
{
    optp_tensor *values = optp_output(call, 0), *indices = optp_output(call, 1);
    const optp_tensor *input = input_for(call, 0, values);
    int axis = axis_of(call, -1, input->rank);
    axis_view from = view_around(input, axis), to = view_around(values, axis);
    if (to.length > 1 && !optp_arg_int(call, "sorted", 1))
        optp_give_up(call, "the order is left to the runtime");
    const int64_t *keys = preference_keys(call, input, optp_arg_int(call, "largest", 1));
    candidate *candidates = OPTP_TEMPORARY(call, candidate, from.length);
    for (int64_t lane = 0; lane < to.outer * to.inner; lane++) {
        for (int64_t i = 0; i < from.length; i++)
            candidates[i] = (candidate){keys + lane_start(from, lane) + i * from.inner, 1, i};
        sort_candidates(call, candidates, from.length);
        for (int64_t i = 0; i < to.length; i++) {
            int64_t at = lane_start(to, lane) + i * to.inner;
            optp_copy_elements(values, at, input, candidates[i].keys - keys, 1);
            put_int(indices, at, candidates[i].place);
        }
    }
}

// Unique and Compress work on the layers along an axis, or without one on the flattened elements.

static dim_list dims_with_layers_picked(optp_call *call, optp_dim *layer_count)
{
    if (!optp_has_arg(call, "axis")) {
        *layer_count = optp_type_count(optp_input_type(call, 0));
        return unknown_dims(call, 1);
    }
    dim_list shape = dims_of_input(call, 0);
    optp_dim *length = &shape.dims[axis_of(call, 0, shape.rank)];
    *layer_count = *length;
    *length = optp_dim_unknown();
    return shape;
}

static axis_view layers_of(optp_call *call, const optp_tensor *input)
{
    return optp_has_arg(call, "axis") ? view_around(input, axis_of(call, 0, input->rank))
                                      : (axis_view){1, input->count, 1};
}

static void output_layers(optp_call *call, const int64_t *places, int64_t count)
{
    const optp_tensor *input = optp_input(call, 0);
    bool has_axis = optp_has_arg(call, "axis");
    int64_t dims[OPTP_MAX_RANK];
    for (int i = 0; i < input->rank; i++)
        dims[i] = input->dims[i];
    dims[has_axis ? axis_of(call, 0, input->rank) : 0] = count;
    optp_tensor *result = optp_output_shaped(call, 0, has_axis ? input->rank : 1, dims);
    copy_layers(result, input_for(call, 0, result), layers_of(call, input), places, count);
}

static void infer_compress(optp_call *call)
{
    optp_dim layer_count;
    dim_list shape = dims_with_layers_picked(call, &layer_count);
    const optp_tensor *condition = optp_type_constant(optp_input_type(call, 1));
    if (condition && optp_dim_at_most(optp_dim_of(condition->count), layer_count)) {
        const int64_t *holds = input_ints(call, 1);
        int64_t count = 0;
        for (int64_t i = 0; i < condition->count; i++)
            count += holds[i];
        shape.dims[optp_has_arg(call, "axis") ? axis_of(call, 0, shape.rank) : 0] =
            optp_dim_of(count);
    }
    set_dims(call, 0, &shape);
}

static void compute_compress(optp_call *call)
{
    int64_t length = layers_of(call, optp_input(call, 0)).length;
    int64_t *places = input_ints(call, 1), count = 0;
    for (int64_t i = 0; i < optp_input(call, 1)->count; i++)
        if (places[i])
            places[count++] = wrapped_index(call, i, length);
    output_layers(call, places, count);
}

static void infer_unique(optp_call *call)
{
    optp_dim layer_count, unknown = optp_dim_unknown();
    optp_set_shape(call, 1, 1, &unknown);
    optp_set_shape(call, 3, 1, &unknown);
    dim_list shape = dims_with_layers_picked(call, &layer_count);
    set_dims(call, 0, &shape);
    optp_set_shape(call, 2, 1, &layer_count);
}

typedef struct {
    optp_text text;
    int64_t place;
} placed_text;

static int compare_placed_texts(const void *a, const void *b)
{
    return compare_texts(((const placed_text *)a)->text, ((const placed_text *)b)->text);
}

static const int64_t *text_keys(optp_call *call, const optp_tensor *tensor)
{
    placed_text *texts = OPTP_TEMPORARY(call, placed_text, tensor->count);
    for (int64_t i = 0; i < tensor->count; i++)
        texts[i] = (placed_text){text_element(call, tensor, i), i};
    pay_for_sorting(call, tensor->count, 10);
    qsort(texts, (size_t)tensor->count, sizeof *texts, compare_placed_texts);
    int64_t *keys = OPTP_TEMPORARY(call, int64_t, tensor->count);
    for (int64_t i = 1; i < tensor->count; i++)
        keys[texts[i].place] =
            keys[texts[i - 1].place] + (compare_placed_texts(&texts[i - 1], &texts[i]) != 0);
    return keys;
}

static const candidate *sorted_layers(optp_call *call, const optp_tensor *input, axis_view view)
{
    const int64_t *keys =
        input->dtype == OPTP_STRING ? text_keys(call, input) : ordering_keys(call, input);
    int64_t width = view.outer * view.inner, *rows = OPTP_TEMPORARY(call, int64_t, input->count);
    candidate *layers = OPTP_TEMPORARY(call, candidate, view.length);
    for (int64_t place = 0; place < view.length; place++) {
        layers[place] = (candidate){rows + place * width, width, place};
        for (int64_t lane = 0; lane < width; lane++)
            rows[place * width + lane] = keys[lane_start(view, lane) + place * view.inner];
    }
    sort_candidates(call, layers, view.length);
    return layers;
}

static void compute_unique(optp_call *call)
{
    const optp_tensor *input = optp_input(call, 0);
    axis_view view = layers_of(call, input);
    const candidate *layers = sorted_layers(call, input, view);

    // For each layer, the first that equals it; and for those firsts, their number in the result.
    int64_t *first_of = OPTP_TEMPORARY(call, int64_t, view.length);
    int64_t *number_of = OPTP_TEMPORARY(call, int64_t, view.length);
    for (int64_t i = 0; i < view.length; i++) {
        bool repeats = i > 0 && compare_keys(&layers[i - 1], &layers[i]) == 0;
        first_of[layers[i].place] = repeats ? first_of[layers[i - 1].place] : layers[i].place;
    }
    int64_t *places = OPTP_TEMPORARY(call, int64_t, view.length), count = 0;
    bool sorted = optp_arg_int(call, "sorted", 1);
    for (int64_t i = 0; i < view.length; i++) {
        int64_t place = sorted ? layers[i].place : i;
        if (first_of[place] == place) {
            number_of[place] = count;
            places[count++] = place;
        }
    }

    output_layers(call, places, count);
    optp_tensor *firsts = optp_output_shaped(call, 1, 1, &count), *inverse = optp_output(call, 2);
    optp_tensor *counts = optp_output_shaped(call, 3, 1, &count);
    for (int64_t i = 0; i < view.length; i++) {
        int64_t number = number_of[first_of[i]];
        put_int(firsts, number, first_of[i]);
        put_int(inverse, i, number);
        put_int(counts, number, counts ? optp_int_at(counts, number) + 1 : 0);
    }
}

// For a scalar, the spec has no rows and ONNX Runtime has one.
static void infer_non_zero(optp_call *call)
{
    int rank = optp_input_type(call, 0)->rank;
    optp_dim rows = rank > 0 ? optp_dim_of(rank) : optp_dim_unknown();
    optp_set_shape(call, 0, 2, (optp_dim[]){rows, optp_dim_unknown()});
}

static void compute_non_zero(optp_call *call)
{
    const optp_tensor *input = optp_input(call, 0);
    if (input->rank == 0)
        optp_give_up(call, "runtimes differ on a scalar");
    number_kind kind = kind_of_dtype(call, input->dtype);
    wide_number *found = all_numbers(&kind, input);
    int64_t count = 0;
    for (int64_t i = 0; i < input->count; i++)
        if (kind.is_real ? found[i].real != 0 : found[i].integer != 0)
            found[count++].integer = i;
    optp_tensor *result = optp_output_shaped(call, 0, 2, (int64_t[]){input->rank, count});
    for (int64_t i = 0; i < count; i++)
        for (int axis = input->rank - 1; axis >= 0; found[i].integer /= input->dims[axis--])
            put_int(result, axis * count + i, found[i].integer % input->dims[axis]);
}

// clang-format off
OP_FAMILY(searching,
    {"ArgMax", OPTP_EXACT, infer_arg_extreme, compute_arg_extreme, &(const bool){true}},
    {"ArgMin", OPTP_EXACT, infer_arg_extreme, compute_arg_extreme, &(const bool){false}},
    {"TopK", OPTP_EXACT, infer_top_k, compute_top_k},
    {"Unique", OPTP_EXACT, infer_unique, compute_unique},
    {"NonZero", OPTP_EXACT, infer_non_zero, compute_non_zero},
    {"Compress", OPTP_EXACT | OPTP_MOVES_DATA, infer_compress, compute_compress});
