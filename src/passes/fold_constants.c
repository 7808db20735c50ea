// Computes what depends on constants alone, and stores the results as weights. A constant subgraph
// is judged as a whole by what it would leave behind, before any of it is computed. A node that
// cannot be run, as on a division by zero, is left to the runtime.
#include <math.h>

#include "optpipe/infer.h"
#include "optpipe/pass.h"

enum {
    BYTES_OF_A_NODE = 24,              // what removing one saves, at least
    LARGE_WEIGHT = 16 << 10,           // is never copied, and never widened
    LARGEST_PASSING_RESULT = 64 << 20, // even if what reads it is small
};

// Folds that grow the file are made all or none within a class of size, so that a second run
// decides alike. Each class has a share of max_growth_bytes, and of the weights' size.
static const struct {
    double largest, share, share_of_weights;
} classes[] = {{4 << 10, 0.15, 0}, {64 << 10, 0.2, 0.001}, {INFINITY, 0.65, 0.008}};

// A node whose reads are all constants, or results of other candidates.
typedef struct candidate {
    optp_node *node;
    optp_list reads;
    double source_bytes; // of the weights that it comes from

    // Candidates that share a value form a subgraph, which one of them stands for.
    struct candidate *joined_to;
    optp_list members;
    double growth;
    bool keeps_large_weight;
} candidate;

typedef struct {
    optp_rewriter *rw;
    optp_arena *arena;
    double allowance[OPTP_COUNT(classes)];
    optp_list candidates;
    candidate **by_node;         // NULL once a node has been ruled out
    int *inner_uses;             // by value: its uses by candidates
    const optp_tensor **tensors; // by value
    double constant_bytes;       // in the model's weights, and in the Constant nodes met so far
    bool found_failure;
} folder;

// Sizes

// 0 where that shows only once the value is computed.
static double expected_bytes(const optp_value *value)
{
    const optp_type *type = optp_value_type(value);
    double bytes = optp_type_is_static(type) ? optp_dtype_bits(type->dtype) / 8.0 : 0;
    for (int i = 0; i < type->rank; i++)
        bytes *= (double)type->dims[i].offset;
    return bytes;
}

// Finding candidates

static candidate *candidate_of(const folder *f, const optp_value *value)
{
    const optp_node *producer = optp_value_producer(value);
    return producer ? f->by_node[optp_node_id(producer)] : NULL;
}

// False if the node, or one in its regions, reads something from outside that is not constant.
static bool collect_reads(const folder *f, candidate *c)
{
    const optp_value *first = optp_node_operand(c->node, 0);
    if (first && !optp_value_constant(first) && !candidate_of(f, first))
        return false;
    c->reads = optp_outer_reads(f->arena, c->node);
    for (int i = 0; i < c->reads.count; i++) {
        const optp_value *value = c->reads.items[i];
        const candidate *source = candidate_of(f, value);
        if (!source && !optp_value_constant(value))
            return false;
        c->source_bytes += source ? source->source_bytes : expected_bytes(value);
    }
    // A weight is counted once for each way to it, and those can double at every node.
    c->source_bytes = fmin(c->source_bytes, 4 * f->constant_bytes);
    return true;
}

// Quantized and half-precision weights stay as small as they are.
static bool widens_a_weight(const optp_node *node)
{
    const optp_value *operand = optp_node_operand(node, 0), *result = optp_node_result(node, 0);
    if (optp_node_has_trait(node, OPTP_QUANTIZES))
        return optp_is_float(result) && !optp_is_float(operand);
    optp_dtype from = optp_value_type(operand)->dtype;
    return (optp_node_is(node, "Cast") || optp_node_is(node, "CastLike") ||
            optp_node_is(node, "tfl.CAST")) &&
           optp_is_float(result) && from != OPTP_BOOL && optp_dtype_bits(from) <= 16 &&
           expected_bytes(result) > fmax(expected_bytes(operand), LARGE_WEIGHT / 16.0);
}

// Trying again in every round would take the time of the failure again. A node gets another try
// once the size of its result is known.
static double *has_failed(const folder *f, const optp_node *node)
{
    return optp_run_counter(f->rw, optp_format(f->arena, "fold failed at %d of %.0f bytes",
                                               optp_node_id(node),
                                               expected_bytes(optp_node_result(node, 0))));
}

static void consider(folder *f, optp_node *node)
{
    candidate found = {.node = node};
    if (optp_node_is(node, "Constant") && optp_value_constant(optp_node_result(node, 0)))
        f->constant_bytes += expected_bytes(optp_node_result(node, 0));
    if (optp_node_is(node, "Constant") || !collect_reads(f, &found) || !optp_node_is_pure(node) ||
        !optp_understands(f->rw, node) || widens_a_weight(node) || *has_failed(f, node))
        return;
    for (int i = 0; i < optp_node_result_count(node); i++)
        if (expected_bytes(optp_node_result(node, i)) > found.source_bytes + LARGEST_PASSING_RESULT)
            return;
    candidate *added = f->by_node[optp_node_id(node)] = OPTP_NEW(f->arena, candidate, 1);
    *added = found;
    optp_list_add(f->arena, &f->candidates, added);
    for (int i = 0; i < added->reads.count; i++)
        f->inner_uses[optp_value_id(added->reads.items[i])]++;
}

// Whether something that stays reads it.
static bool is_needed(const folder *f, const optp_value *value)
{
    return value && optp_value_use_count(value) > f->inner_uses[optp_value_id(value)];
}

static void rule_out(folder *f, const candidate *c)
{
    f->by_node[optp_node_id(c->node)] = NULL;
    for (int i = 0; i < c->reads.count; i++)
        f->inner_uses[optp_value_id(c->reads.items[i])]--;
}

static bool could_be_stored(const folder *f, const candidate *c)
{
    for (int i = 0; i < optp_node_result_count(c->node); i++) {
        const optp_value *result = optp_node_result(c->node, i);
        if (is_needed(f, result) &&
            (optp_value_type(result)->kind > OPTP_TYPE_TENSOR ||
             expected_bytes(result) >
                 c->source_bytes + BYTES_OF_A_NODE + f->allowance[OPTP_COUNT(classes) - 1]))
            return false;
    }
    return true;
}

static bool reads_only_constants(const folder *f, const candidate *c)
{
    for (int i = 0; i < c->reads.count; i++)
        if (!optp_value_constant(c->reads.items[i]) && !candidate_of(f, c->reads.items[i]))
            return false;
    return true;
}

// Rules out what could never be stored, so that what leads up to it still can be.
static void trim_candidates(folder *f)
{
    for (int i = f->candidates.count - 1; i >= 0; i--)
        if (!could_be_stored(f, f->candidates.items[i]))
            rule_out(f, f->candidates.items[i]);
    int kept = 0;
    for (int i = 0; i < f->candidates.count; i++) {
        candidate *c = f->candidates.items[i];
        if (f->by_node[optp_node_id(c->node)] && !reads_only_constants(f, c))
            rule_out(f, c);
        if (f->by_node[optp_node_id(c->node)])
            f->candidates.items[kept++] = c;
    }
    f->candidates.count = kept;
}

// Forming subgraphs

static candidate *subgraph_of(candidate *c)
{
    while (c->joined_to) {
        if (c->joined_to->joined_to)
            c->joined_to = c->joined_to->joined_to;
        c = c->joined_to;
    }
    return c;
}

static void join(candidate *a, candidate *b)
{
    a = subgraph_of(a);
    b = subgraph_of(b);
    if (a != b)
        b->joined_to = a;
}

// A small weight joins nothing: unrelated subgraphs share their axes and their scalars.
static void join_subgraphs(folder *f)
{
    optp_map *first_readers = optp_map_create(f->arena);
    for (int i = 0; i < f->candidates.count; i++) {
        candidate *c = f->candidates.items[i];
        for (int j = 0; j < c->reads.count; j++) {
            const optp_value *value = c->reads.items[j];
            if (candidate_of(f, value)) {
                join(candidate_of(f, value), c);
            } else if (expected_bytes(value) > 4 * BYTES_OF_A_NODE) {
                candidate **first =
                    (candidate **)optp_map_slot(first_readers, &value, sizeof(void *));
                if (!*first) {
                    *first = c;
                    c->growth -= is_needed(f, value) ? 0 : expected_bytes(value);
                    c->keeps_large_weight |=
                        is_needed(f, value) && expected_bytes(value) > LARGE_WEIGHT;
                }
                join(*first, c);
            }
        }
    }
}

static void add_up_subgraphs(folder *f)
{
    for (int i = 0; i < f->candidates.count; i++) {
        candidate *c = f->candidates.items[i], *subgraph = subgraph_of(c);
        optp_list_add(f->arena, &subgraph->members, c);
        subgraph->growth += (c == subgraph ? 0 : c->growth) - BYTES_OF_A_NODE;
        subgraph->keeps_large_weight |= c->keeps_large_weight;
        for (int j = 0; j < optp_node_result_count(c->node); j++)
            if (is_needed(f, optp_node_result(c->node, j)))
                subgraph->growth += expected_bytes(optp_node_result(c->node, j));
    }
}

// Folding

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
    if (*spent > 4 * optp_fold_budget().steps + 1000 * f->constant_bytes +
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
        if (!is_needed(f, result))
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
    double room = 6.0 * LARGEST_PASSING_RESULT + 16 * f->constant_bytes + 1024.0 * members->count;
    for (int i = 0; i < members->count; i++) {
        const candidate *c = members->items[i];
        const char *failure = compute(f, &evaluator, c, &room);
        if (failure) {
            *has_failed(f, c->node) = 1;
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
    for (int i = 0; i < f->candidates.count; i++) {
        const candidate *subgraph = f->candidates.items[i];
        if (!subgraph->joined_to && subgraph->growth > 0)
            totals[class_of(f, subgraph)] += subgraph->growth;
    }
    // What earlier folds spent no longer counts once other rewrites have won it back.
    double outstanding = fmax(optp_growth_so_far(f->rw), 0);
    for (int i = 0; i < OPTP_COUNT(classes); i++)
        fits[i] = fmin(*spent_by_class(f, i), outstanding) + totals[i] <= f->allowance[i];

    for (int i = 0; i < f->candidates.count; i++) {
        const candidate *subgraph = f->candidates.items[i];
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
    folder f = {rw, arena, .by_node = OPTP_NEW(arena, candidate *, optp_model_node_id_limit(model)),
                .inner_uses = OPTP_NEW(arena, int, optp_model_value_id_limit(model)),
                .tensors = OPTP_NEW(arena, const optp_tensor *, optp_model_value_id_limit(model))};
    f.constant_bytes = optp_weight_bytes(model);
    double limit = optp_option(rw, "max_growth_bytes"), weights = limit ? f.constant_bytes : 0;
    for (int i = 0; i < OPTP_COUNT(classes); i++)
        f.allowance[i] = classes[i].share * limit + classes[i].share_of_weights * weights;

    const optp_node *around = NULL;
    OPTP_EACH_NODE (node, model) {
        // The nodes in a candidate's regions go with it.
        const optp_node *outer = node;
        while (around && outer && outer != around)
            outer = optp_region_owner(optp_node_region(outer));
        if (around && outer)
            continue;
        consider(&f, node);
        around = f.by_node[optp_node_id(node)] && optp_node_region_count(node) ? node : NULL;
    }
    trim_candidates(&f);
    join_subgraphs(&f);
    add_up_subgraphs(&f);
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
