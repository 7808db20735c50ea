// Seeded inputs, in shapes that meet the facts that inference has learned.
#include "check/feeds.h"

#include "base/text.h"
#include "check/run.h"
#include "graph/dim.h"

// The length of a leading dim, and those that the other dims take in turn. Lengths that differ show
// a wrong axis. Later plans have one length as the sum of two, as a cache needs, and then lengths
// for models that shrink their input.
static const struct {
    int64_t leading, others[3];
} size_plans[SIZE_PLAN_COUNT] = {
    {2, {5, 7, 9}}, {1, {8, 12, 16}},  {2, {3, 8, 5}},       {1, {1, 7, 6}},       {2, {3, 5, 8}},
    {1, {1, 6, 7}}, {2, {32, 64, 96}}, {1, {224, 224, 224}}, {1, {512, 512, 512}}, {1, {1, 1, 1}},
};

static double uniform(uint64_t *seed)
{
    *seed += 1;
    return (double)(optp_hash(seed, sizeof *seed, 0) >> 11) * 0x1p-53;
}

// Wide integers may be indices, so they are 0 or 1. They may also be masks, so no row starts with a
// 0: runtimes differ on a row that is all masked.
static double random_element(optp_dtype dtype, bool starts_row, uint64_t *seed)
{
    if (optp_dtype_is_float(dtype))
        return 2 * (uniform(seed) + uniform(seed) + uniform(seed) - 1.5);
    if (dtype == OPTP_INT8 || dtype == OPTP_UINT8)
        return optp_dtype_lowest(dtype) + 255 * uniform(seed);
    return starts_row || uniform(seed) < 0.6;
}

optp_tensor *random_tensor(optp_arena *arena, optp_dtype dtype, int rank, const int64_t *dims,
                           uint64_t *seed)
{
    optp_tensor *tensor = optp_tensor_create(arena, dtype, rank, dims);
    for (int64_t i = 0; i < tensor->count; i++) {
        double element = random_element(dtype, !rank || i % dims[rank - 1] == 0, seed);
        if (dtype == OPTP_STRING)
            ((optp_text *)optp_tensor_data(tensor))[i] = (optp_text){element ? "1" : "0", 1};
        else
            optp_write_floats(tensor, i, 1, &element);
    }
    return tensor;
}

optp_value *input_named(const optp_model *model, const char *name)
{
    const optp_region *graph = optp_model_graph(model);
    for (int i = 0; i < graph->input_count; i++)
        if (same(graph->inputs[i]->label.name, name))
            return graph->inputs[i];
    return NULL;
}

static void fix_length(const optp_value *input, int axis, int64_t length)
{
    if (axis < input->type->rank && length >= 0)
        dim_learn_equal(dim_resolved(input->type->dims[axis]), optp_dim_of(length));
}

static void fix_narrower_dims(const optp_value *input, const optp_model *narrower)
{
    const optp_value *twin = narrower ? input_named(narrower, input->label.name) : NULL;
    const optp_type *type = twin ? twin->label.declared : NULL;
    for (int axis = 0; type && axis < type->rank; axis++)
        if (optp_dim_is_constant(type->dims[axis]))
            fix_length(input, axis, type->dims[axis].offset);
}

static bool try_length(optp_model *model, optp_dim symbol, int64_t length)
{
    int facts = dim_fact_count(model);
    bool fits = dim_learn_equal(symbol, optp_dim_of(length)) && dim_facts_agree(model);
    if (!fits)
        dim_keep_first_facts(model, facts);
    return fits;
}

int64_t choose_length(optp_model *model, optp_dim dim, int64_t length)
{
    enum { MOST_SYMBOLS = 16, MOST_TRIES = 64 };
    optp_dim symbol;
    for (int i = 0; i < MOST_SYMBOLS && dim_collect_symbols(dim_resolved(dim), &symbol, 0, 1); i++)
        for (int tries = 0;
             tries < MOST_TRIES && !try_length(model, symbol, tries ? tries : length);)
            tries++;
    dim = dim_resolved(dim);
    return optp_dim_is_constant(dim) && dim.offset >= 0 ? dim.offset : length;
}

static const optp_tensor *make_feed(optp_arena *arena, const optp_value *input, int plan, int *turn,
                                    uint64_t *seed, double *room)
{
    const optp_type *type = input->type;
    if (type->kind != OPTP_TYPE_TENSOR || type->rank < 0 || !optp_dtype_bits(type->dtype))
        fail(arena->context, OPTP_BAD_MODEL,
             "could not check: the input '%s' is no tensor of known rank and dtype",
             input->label.name);
    int64_t dims[OPTP_MAX_RANK];
    double count = 1;
    for (int axis = 0; axis < type->rank; axis++) {
        bool is_open = !optp_dim_is_constant(dim_resolved(type->dims[axis]));
        dims[axis] =
            choose_length(input->region->model, type->dims[axis],
                          axis ? size_plans[plan].others[*turn % 3] : size_plans[plan].leading);
        *turn += axis && is_open;
        count *= (double)dims[axis];
    }
    *room -= count * optp_dtype_bits(type->dtype) / 8;
    if (!(*room >= 0))
        fail(arena->context, OPTP_BAD_MODEL,
             "could not check: the input '%s' is too large to make up", input->label.name);
    return random_tensor(arena, type->dtype, type->rank, dims, seed);
}

static void take_given(optp_model *model, optp_arena *arena, const optp_feed *given,
                       const optp_tensor **feeds)
{
    const optp_value *input = input_named(model, given->name);
    if (!input)
        fail(model->context, OPTP_BAD_CONFIG, "the model has no input '%s'", given->name);
    const optp_type *type = optp_type_of_tensor(arena, given->tensor);
    if (optp_type_contradicts(input->type, type))
        fail(model->context, OPTP_BAD_CONFIG, "the input '%s' is %s, and was given %s", given->name,
             optp_type_text(arena, input->type), optp_type_text(arena, type));
    feeds[input->index] = tensor_copy(arena, given->tensor);
    for (int axis = 0; axis < given->tensor->rank; axis++)
        fix_length(input, axis, given->tensor->dims[axis]);
}

typedef struct {
    optp_model *model;
    int count;
} known_facts;

static void forget_lengths(void *user)
{
    const known_facts *before = user;
    dim_keep_first_facts(before->model, before->count);
}

const optp_tensor **make_feeds(optp_model *model, optp_arena *arena, const optp_model *narrower,
                               const optp_feed *given, int given_count, int size_plan)
{
    // The lengths are learned as facts, which must be taken back whichever way this ends.
    ENTER_API(model->context, NULL);
    known_facts before = {model, dim_fact_count(model)};
    arena_defer(scratch(model->context), forget_lengths,
                arena_copy(scratch(model->context), &before, sizeof before));

    const optp_region *graph = optp_model_graph(model);
    const optp_tensor **feeds = OPTP_NEW(arena, const optp_tensor *, graph->input_count);
    for (int i = 0; i < given_count; i++)
        take_given(model, arena, &given[i], feeds);
    for (int i = 0; i < graph->input_count; i++)
        fix_narrower_dims(graph->inputs[i], narrower);
    int turn = 0;
    double room = memory_for_running() / 8; // the inputs of several trials are kept
    uint64_t seed = (uint64_t)size_plan << 40;
    for (int i = 0; i < graph->input_count; i++)
        if (!feeds[i] && !graph->inputs[i]->tensor)
            feeds[i] = make_feed(arena, graph->inputs[i], size_plan, &turn, &seed, &room);
    return feeds;
}
