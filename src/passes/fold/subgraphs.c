// Finds the constant subgraphs, and sizes them up from their types alone.
#include "subgraphs.h"

#include <math.h>

enum {
    BYTES_OF_A_NODE = 24,    // what removing one saves, at least
    LARGE_WEIGHT = 16 << 10, // is never copied, and never widened
};

double expected_bytes(const optp_value *value)
{
    const optp_type *type = optp_value_type(value);
    double bytes = optp_type_is_static(type) ? optp_dtype_bits(type->dtype) / 8.0 : 0;
    for (int i = 0; i < type->rank; i++)
        bytes *= (double)type->dims[i].offset;
    return bytes;
}

// Finding candidates

static candidate *candidate_of(const constant_survey *s, const optp_value *value)
{
    const optp_node *producer = optp_value_producer(value);
    return producer ? s->by_node[optp_node_id(producer)] : NULL;
}

// False if the node, or one in its regions, reads something from outside that is not constant.
static bool collect_reads(const constant_survey *s, candidate *c)
{
    const optp_value *first = optp_node_operand(c->node, 0);
    if (first && !optp_value_constant(first) && !candidate_of(s, first))
        return false;
    c->reads = optp_outer_reads(s->arena, c->node);
    for (int i = 0; i < c->reads.count; i++) {
        const optp_value *value = c->reads.items[i];
        const candidate *source = candidate_of(s, value);
        if (!source && !optp_value_constant(value))
            return false;
        c->source_bytes += source ? source->source_bytes : expected_bytes(value);
    }
    // A weight is counted once for each way to it, and those can double at every node.
    c->source_bytes = fmin(c->source_bytes, 4 * s->constant_bytes);
    return true;
}

// Quantized and half-precision weights stay as small as they are.
static bool widens_a_weight(const optp_node *node)
{
    const optp_value *operand = optp_node_operand(node, 0), *result = optp_node_result(node, 0);
    if (optp_node_has_trait(node, OPTP_QUANTIZES))
        return optp_is_float(result) && !optp_is_float(operand);
    optp_dtype from = optp_value_type(operand)->dtype;
    return optp_node_is_any(node, "Cast|CastLike|tfl.CAST") && optp_is_float(result) &&
           from != OPTP_BOOL && optp_dtype_bits(from) <= 16 &&
           expected_bytes(result) > fmax(expected_bytes(operand), LARGE_WEIGHT / 16.0);
}

// Trying again in every round would take the time of the failure again. A node gets another try
// once the size of its result is known.
static double *has_failed(const constant_survey *s, const optp_node *node)
{
    return optp_run_counter(s->rw, optp_format(s->arena, "fold failed at %d of %.0f bytes",
                                               optp_node_id(node),
                                               expected_bytes(optp_node_result(node, 0))));
}

void note_failed_fold(const constant_survey *s, const optp_node *node)
{
    *has_failed(s, node) = 1;
}

static void consider(constant_survey *s, optp_node *node)
{
    candidate found = {.node = node};
    if (optp_node_is(node, "Constant") && optp_value_constant(optp_node_result(node, 0)))
        s->constant_bytes += expected_bytes(optp_node_result(node, 0));
    if (optp_node_is(node, "Constant") || !collect_reads(s, &found) || !optp_node_is_pure(node) ||
        !optp_understands(s->rw, node) || widens_a_weight(node) || *has_failed(s, node))
        return;
    for (int i = 0; i < optp_node_result_count(node); i++)
        if (expected_bytes(optp_node_result(node, i)) > found.source_bytes + LARGEST_PASSING_RESULT)
            return;
    candidate *added = s->by_node[optp_node_id(node)] = OPTP_NEW(s->arena, candidate, 1);
    *added = found;
    optp_list_add(s->arena, &s->candidates, added);
    for (int i = 0; i < added->reads.count; i++)
        s->inner_uses[optp_value_id(added->reads.items[i])]++;
}

bool outlives_folding(const constant_survey *s, const optp_value *value)
{
    return value && optp_value_use_count(value) > s->inner_uses[optp_value_id(value)];
}

static void rule_out(constant_survey *s, const candidate *c)
{
    s->by_node[optp_node_id(c->node)] = NULL;
    for (int i = 0; i < c->reads.count; i++)
        s->inner_uses[optp_value_id(c->reads.items[i])]--;
}

static bool could_be_stored(const constant_survey *s, const candidate *c)
{
    for (int i = 0; i < optp_node_result_count(c->node); i++) {
        const optp_value *result = optp_node_result(c->node, i);
        if (outlives_folding(s, result) &&
            (optp_value_type(result)->kind > OPTP_TYPE_TENSOR ||
             expected_bytes(result) > c->source_bytes + BYTES_OF_A_NODE + s->most_growth))
            return false;
    }
    return true;
}

static bool reads_only_constants(const constant_survey *s, const candidate *c)
{
    for (int i = 0; i < c->reads.count; i++)
        if (!optp_value_constant(c->reads.items[i]) && !candidate_of(s, c->reads.items[i]))
            return false;
    return true;
}

// Rules out what could never be stored, so that what leads up to it still can be.
static void trim_candidates(constant_survey *s)
{
    for (int i = s->candidates.count - 1; i >= 0; i--)
        if (!could_be_stored(s, s->candidates.items[i]))
            rule_out(s, s->candidates.items[i]);
    int kept = 0;
    for (int i = 0; i < s->candidates.count; i++) {
        candidate *c = s->candidates.items[i];
        if (s->by_node[optp_node_id(c->node)] && !reads_only_constants(s, c))
            rule_out(s, c);
        if (s->by_node[optp_node_id(c->node)])
            s->candidates.items[kept++] = c;
    }
    s->candidates.count = kept;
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
static void join_subgraphs(constant_survey *s)
{
    optp_map *first_readers = optp_map_create(s->arena);
    for (int i = 0; i < s->candidates.count; i++) {
        candidate *c = s->candidates.items[i];
        for (int j = 0; j < c->reads.count; j++) {
            const optp_value *value = c->reads.items[j];
            if (candidate_of(s, value)) {
                join(candidate_of(s, value), c);
            } else if (expected_bytes(value) > 4 * BYTES_OF_A_NODE) {
                candidate **first =
                    (candidate **)optp_map_slot(first_readers, &value, sizeof(void *));
                if (!*first) {
                    *first = c;
                    c->growth -= outlives_folding(s, value) ? 0 : expected_bytes(value);
                    c->keeps_large_weight |=
                        outlives_folding(s, value) && expected_bytes(value) > LARGE_WEIGHT;
                }
                join(*first, c);
            }
        }
    }
}

static void add_up_subgraphs(constant_survey *s)
{
    for (int i = 0; i < s->candidates.count; i++) {
        candidate *c = s->candidates.items[i], *subgraph = subgraph_of(c);
        optp_list_add(s->arena, &subgraph->members, c);
        subgraph->growth += (c == subgraph ? 0 : c->growth) - BYTES_OF_A_NODE;
        subgraph->keeps_large_weight |= c->keeps_large_weight;
        for (int j = 0; j < optp_node_result_count(c->node); j++)
            if (outlives_folding(s, optp_node_result(c->node, j)))
                subgraph->growth += expected_bytes(optp_node_result(c->node, j));
    }
}

constant_survey find_constant_subgraphs(optp_rewriter *rw, optp_arena *arena, double weight_bytes,
                                        double most_growth)
{
    optp_model *model = optp_rewriter_model(rw);
    constant_survey s = {rw,
                         arena,
                         most_growth,
                         .by_node = OPTP_NEW(arena, candidate *, optp_model_node_id_limit(model)),
                         .inner_uses = OPTP_NEW(arena, int, optp_model_value_id_limit(model)),
                         .constant_bytes = weight_bytes};
    const optp_node *around = NULL;
    OPTP_EACH_NODE (node, model) {
        // The nodes in a candidate's regions go with it.
        const optp_node *outer = node;
        while (around && outer && outer != around)
            outer = optp_region_owner(optp_node_region(outer));
        if (around && outer)
            continue;
        consider(&s, node);
        around = s.by_node[optp_node_id(node)] && optp_node_region_count(node) ? node : NULL;
    }
    trim_candidates(&s);
    join_subgraphs(&s);
    add_up_subgraphs(&s);
    return s;
}
