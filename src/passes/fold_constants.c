// Computes what depends on constants alone, and stores the results as weights. A constant subgraph
// is judged as a whole by what it would leave behind, before any of it is computed. A node that
// cannot be run, as on a division by zero, is left to the runtime.
#include <math.h>

#include "fold/subgraphs.h"
#include "optpipe/infer.h"

// Folds that grow the file are made all or none within a class of size, so that a second run
// decides alike. Each class has a share of max_growth_bytes, and of the weights' size.
static const struct {
    double largest, share, share_of_weights;
} classes[] = {{4 << 10, 0.15, 0}, {64 << 10, 0.2, 0.001}, {INFINITY, 0.65, 0.008}};

typedef struct {
    optp_rewriter *rw;
    optp_arena *arena;
    constant_survey found;
    double allowance[OPTP_COUNT(classes)];
    const optp_tensor **tensors; // by value
    bool found_failure;
} folder;

static const optp_tensor *computed(void *user, const optp_value *value)
{
    return ((const folder *)user)->tensors[optp_value_id(value)];
}

// A few lines can ask for any amount of work. The model is then refused: stopping halfway would
// leave the rest to a second run.
static void charge_run(const folder *f, double work)
{
    optp_model *model = optp_rewriter_model(f->rw);
    double *spent = optp_run_counter(f->rw, "fold work");
    *spent += work;
    if (*spent > 4 * optp_fold_budget().steps + 1000 * f->found.constant_bytes +
                     1e4 * optp_model_node_id_limit(model))
        optp_set_error(optp_model_context(model), OPTP_BAD_MODEL,
                       "the model's constants take too much work to compute; --skip fold-constants "
                       "leaves them");
}

// `room` is what the subgraph may still take: its results are all kept until it is done.
static bool evaluate(folder *f, optp_evaluator *evaluator, const candidate *c, double *room,
                     const optp_tensor **results)
{
    optp_budget given = optp_fold_budget();
    given.bytes = fmin(fmin(given.bytes, *room), 4 * (c->source_bytes + LARGEST_PASSING_RESULT));
    evaluator->budget = given;
    bool ran = optp_evaluate(evaluator, c->node, results);
    double bytes = given.bytes - evaluator->budget.bytes;
    *room -= bytes;
    charge_run(f, given.steps - evaluator->budget.steps + bytes);
    return ran;
}

// Returns why the node must be left, or NULL.
static const char *compute(folder *f, optp_evaluator *evaluator, const candidate *c, double *room)
{
    int count = optp_node_result_count(c->node);
    const optp_tensor **results = OPTP_NEW(evaluator->arena, const optp_tensor *, count);
    if (!evaluate(f, evaluator, c, room, results))
        return evaluator->failure;
    if (evaluator->rounded && optp_must_be_exact(f->rw))
        return "a runtime may round it differently";
    for (int i = 0; i < count; i++) {
        optp_value *result = optp_node_result(c->node, i);
        if (result)
            f->tensors[optp_value_id(result)] = results[i];
        if (!outlives_folding(&f->found, result))
            continue;
        double expected = fmax(expected_bytes(result), c->source_bytes) + classes[0].largest;
        if (results[i]->dtype == OPTP_NESTED || optp_tensor_footprint(results[i]) > expected)
            return "its result is too large, or is no tensor";
        optp_replace(f->rw, result, optp_constant(f->rw, results[i]));
    }
    return NULL;
}

static bool fold(folder *f, const candidate *subgraph)
{
    optp_rewriter *rw = f->rw;
    const optp_list *members = &subgraph->members;
    optp_begin(rw, ((const candidate *)members->items[members->count - 1])->node);
    optp_evaluator evaluator = {
        .arena = optp_scratch(rw), .lookup = computed, .user = f, .may_defer = true};
    double room =
        6.0 * LARGEST_PASSING_RESULT + 16 * f->found.constant_bytes + 1024.0 * members->count;
    for (int i = 0; i < members->count; i++) {
        const candidate *c = members->items[i];
        const char *failure = compute(f, &evaluator, c, &room);
        if (failure) {
            note_failed_fold(&f->found, c->node);
            f->found_failure = true;
            return optp_decline(rw, failure);
        }
    }
    optp_allow_growth(rw);
    return optp_commit(rw);
}

// -1 for a subgraph that does not grow, and past the last class for one that must be left.
static int class_of(const folder *f, const candidate *subgraph)
{
    int class = 0;
    while (subgraph->growth > classes[class].largest)
        class ++;
    if (subgraph->growth <= 0)
        return -1;
    return subgraph->growth > f->allowance[class] || (class && subgraph->keeps_large_weight)
               ? OPTP_COUNT(classes)
               : class;
}

static double *spent_by_class(const folder *f, int class)
{
    return optp_run_counter(f->rw, optp_format(f->arena, "fold growth %d", class));
}

static void fold_subgraphs(folder *f)
{
    double totals[OPTP_COUNT(classes) + 1] = {0};
    bool fits[OPTP_COUNT(classes) + 1] = {0};
    for (int i = 0; i < f->found.candidates.count; i++) {
        const candidate *subgraph = f->found.candidates.items[i];
        if (!subgraph->joined_to && subgraph->growth > 0)
            totals[class_of(f, subgraph)] += subgraph->growth;
    }
    // What earlier folds spent no longer counts once other rewrites have won it back.
    double outstanding = fmax(optp_growth_so_far(f->rw), 0);
    for (int i = 0; i < OPTP_COUNT(classes); i++)
        fits[i] = fmin(*spent_by_class(f, i), outstanding) + totals[i] <= f->allowance[i];

    for (int i = 0; i < f->found.candidates.count; i++) {
        const candidate *subgraph = f->found.candidates.items[i];
        if (subgraph->joined_to)
            continue;
        int class = class_of(f, subgraph);
        if (class >= 0 && !fits[class]) {
            optp_begin(f->rw, subgraph->node);
            optp_decline(f->rw, "it would copy a shared weight, or make the file grow");
        } else if (fold(f, subgraph) && class >= 0) {
            *spent_by_class(f, class) += subgraph->growth;
        }
    }
}

// False if a node failed, so that the rest of its subgraph is still to be done.
static bool sweep(optp_rewriter *rw)
{
    optp_model *model = optp_rewriter_model(rw);
    optp_arena *arena = optp_arena_create(optp_pass_arena(rw));
    folder f = {rw, arena,
                .tensors = OPTP_NEW(arena, const optp_tensor *, optp_model_value_id_limit(model))};
    double limit = optp_option(rw, "max_growth_bytes"), weights = optp_weight_bytes(model);
    for (int i = 0; i < OPTP_COUNT(classes); i++)
        f.allowance[i] =
            limit ? classes[i].share * limit + classes[i].share_of_weights * weights : 0;
    f.found = find_constant_subgraphs(rw, arena, weights, f.allowance[OPTP_COUNT(classes) - 1]);
    fold_subgraphs(&f);
    optp_arena_free(arena);
    return !f.found_failure;
}

static void fold_constants(optp_rewriter *rw)
{
    enum { MOST_SWEEPS = 8 };
    for (int i = 0; i < MOST_SWEEPS && !sweep(rw);)
        i++;
}

OPTP_PASS(fold_constants, .name = "fold-constants", .version = 1,
          .description = "Computes what depends on constants alone, unless the file would grow.",
          .run = fold_constants,
          .options = OPTP_OPTIONS({"max_growth_bytes", OPTP_OPTION_INT, 650000,
                                   "what all folds may add to the file, beyond 0.9% of its "
                                   "weights; 0 allows no growth at all"}),
          .flags = OPTP_KEEPS_BITS | OPTP_REWRITES_QUANTIZED);
