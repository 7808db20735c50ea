// Inferring a whole model: sweeps in graph order, repeated while they learn facts, and trials that
// rule out empty inputs.
#include <string.h>

#include "base/error.h"
#include "infer/sweep.h"

enum {
    MAX_SWEEPS = 5,
    MAX_TRIALS = 8,
};

static inference *inference_of(optp_model *model)
{
    if (!model->inference) {
        inference state = {model, optp_arena_create(model->arena), optp_arena_create(model->arena)};
        state.may_resize = optp_model_is_tflite(model);
        model->inference = arena_copy(model->arena, &state, sizeof state);
    }
    return model->inference;
}

static void begin_sweep(inference *state)
{
    arena_reset(state->types);
    arena_reset(state->passing);
    memset(state->recent_types, 0, sizeof state->recent_types);
    survey_input_names(state);
    state->nested_work = 1000000 + 8 * (int64_t)state->model->node_id_limit;
    state->rejected = false;
    state->doubt_count = 0;
}

// Graphs beside the main one are called with other arguments each time, like regions.
static void sweep(inference *state)
{
    const optp_list *graphs = &state->model->graphs;
    begin_sweep(state);
    for (int i = 0; i < graphs->count; i++) {
        place at = {state, NULL, LEVEL_GRAPH + (i > 0), i == 0};
        infer_from_declared_inputs(&at, graphs->items[i], true);
    }
}

static void sweep_until_settled(inference *state, bool stop_at_rejection)
{
    for (int i = 0; i < MAX_SWEEPS; i++) {
        int fact_count = dim_fact_count(state->model);
        sweep(state);
        if (fact_count == dim_fact_count(state->model) || (stop_at_rejection && state->rejected))
            return;
    }
}

void call_doubt_zero(optp_call *call, optp_dim dim)
{
    if (!call->place)
        return;
    inference *state = call->place->state;
    optp_dim symbols[MAX_DOUBTS];
    int count = dim_collect_symbols(dim, symbols, 0, MAX_DOUBTS);
    for (int i = 0; i < count; i++)
        if (dim_level(symbols[i]) == LEVEL_INPUT && !optp_dim_is_positive(symbols[i]))
            state->doubt_count =
                dim_collect_symbols(symbols[i], state->doubts, state->doubt_count, MAX_DOUBTS);
}

// Whether some node is sure to fail if the symbol is 0.
static bool cannot_be_zero(inference *state, optp_dim symbol)
{
    int fact_count = dim_fact_count(state->model);
    bool impossible = !dim_learn_equal(symbol, optp_dim_of(0));
    if (!impossible)
        sweep_until_settled(state, true);
    dim_keep_first_facts(state->model, fact_count);
    return impossible || state->rejected;
}

// Changes when a trial that failed may succeed: with a new fact, or with a region gone that hid a
// shape.
static void *trial_stamp(const optp_model *model)
{
    uintptr_t stamp = (uintptr_t)dim_fact_count(model) + 1;
    EACH_NODE_IN (node, optp_model_graph(model))
        stamp += (uintptr_t)optp_node_region_count(node) << 20;
    return (void *)stamp;
}

// Settles the first doubt that it can. Returns whether it tried any, which spoils the types.
static bool try_doubts(inference *state, int *trials_left)
{
    const inference before = *state;
    int trials_before = *trials_left;
    void *stamp = before.doubt_count ? trial_stamp(state->model) : NULL;
    for (int i = 0; i < before.doubt_count && *trials_left; i++) {
        optp_dim symbol = before.doubts[i];
        if (!state->failed_trials)
            state->failed_trials = optp_map_create(state->model->arena);
        void **failed_at = optp_map_slot(state->failed_trials, &symbol.expr, sizeof symbol.expr);
        if (*failed_at == stamp)
            continue;
        --*trials_left;
        if (cannot_be_zero(state, symbol)) {
            dim_learn_at_most(optp_dim_of(1), symbol);
            break;
        }
        *failed_at = stamp;
    }
    return *trials_left < trials_before;
}

void infer_model(optp_model *model, bool forget_facts)
{
    inference *state = inference_of(model);
    if (forget_facts) {
        dim_keep_first_facts(model, 0);
        state->failed_trials = NULL;
    }
    dim_keep_input_facts(model);
    int trials_left = MAX_TRIALS;
    do
        sweep_until_settled(state, false);
    while (!state->rejected && try_doubts(state, &trials_left));
}

bool inference_remembers(const optp_model *model)
{
    return dim_fact_count(model) || (model->inference && model->inference->failed_trials);
}

const optp_node *infer_first_failure(const optp_model *model, const char **reason)
{
    *reason = model->inference->failure_reason;
    return model->inference->rejected ? model->inference->first_failure : NULL;
}

static place place_of(const optp_node *node)
{
    inference *state = inference_of(node->region->model);
    if (!state->names)
        begin_sweep(state);
    const optp_region *root = node->region;
    while (root->owner)
        root = root->owner->region;
    bool is_beside = root != optp_model_graph(state->model);
    return (place){state, NULL, LEVEL_GRAPH + is_beside + node->region->depth};
}

void infer_at_declared_sizes(optp_model *model)
{
    inference *state = inference_of(model);
    bool may_resize = state->may_resize;
    state->may_resize = false;
    infer_model(model, true);
    state->may_resize = may_resize;
}

bool infer_node(optp_node *node)
{
    place at = place_of(node);
    return infer_results(&at, node, true);
}

static const optp_type **types_of_results(optp_arena *arena, const optp_node *node)
{
    const optp_type **types = OPTP_NEW(arena, const optp_type *, node->result_count);
    for (int i = 0; i < node->result_count; i++)
        types[i] = node->results[i] ? node->results[i]->type : NULL;
    return types;
}

bool optp_region_leads_to_failure(optp_node *owner, const optp_region *region)
{
    enum { MAX_LOOKAHEAD = 32 };
    place at = place_of(owner);
    const optp_type **saved[MAX_LOOKAHEAD] = {types_of_results(at.state->types, owner)};
    for (int i = 0; i < owner->result_count; i++)
        if (owner->results[i])
            owner->results[i]->type = type_below_level(
                at.state->types, optp_value_type(optp_region_output(region, i)), at.level + 1);
    int count = 1;
    bool fails = false;
    for (optp_node *node = optp_node_next(owner); node && !fails && count < MAX_LOOKAHEAD;
         node = optp_node_next(node)) {
        saved[count++] = types_of_results(at.state->types, node);
        at.state->last_rejected = NULL;
        infer_results(&at, node, false);
        fails = at.state->last_rejected == node && optp_node_is_read(node);
    }
    optp_node *node = owner;
    for (int i = 0; i < count; i++, node = optp_node_next(node)) {
        // The types within its regions were part of the trial too.
        if (i > 0 && optp_node_region_count(node))
            infer_results(&at, node, false);
        for (int j = 0; j < node->result_count; j++)
            if (node->results[j])
                node->results[j]->type = saved[i][j];
    }
    return fails;
}

const optp_type *infer_merged(optp_model *model, const optp_type *preferred, const optp_type *other)
{
    return merged_type(inference_of(model)->types, preferred, other);
}

bool optp_model_infer(optp_model *model)
{
    ENTER_API(model ? model->context : NULL, false);
    infer_model(model, false);
    return true;
}
