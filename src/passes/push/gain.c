// Weighs layouts for a group, by the Transposes that each would remove and add at its border.
#include <string.h>

#include "group.h"

enum { MAX_LAYOUTS_TRIED = 4 };

// Transposes, and the elements that they move.
typedef struct {
    double nodes, elements;
    optp_dim varying; // the product of the lengths that were guessed; unknown if that is not one
} cost;

typedef struct {
    cost added, removed;
    bool is_barred;
} balance;

static const int64_t as_it_is[OPTP_MAX_RANK] = {0, 1, 2,  3,  4,  5,  6,  7,
                                                8, 9, 10, 11, 12, 13, 14, 15};

static bool same_order(int rank, const int64_t *a, const int64_t *b)
{
    return memcmp(a, b, (size_t)rank * sizeof *a) == 0;
}

// A lower rank lines up from the end.
static bool is_unit_axis(const optp_value *x, int rank, int64_t axis)
{
    return axis < rank - optp_rank(x) || optp_dim_is(optp_length(x, axis - rank), 1);
}

// Adds the Transpose that takes the axes of `x` from one order to another, and returns whether
// there is one. Moving unit axes moves no element.
static bool charge(cost *total, const optp_value *x, int rank, const int64_t *before,
                   const int64_t *after)
{
    enum { GUESSED_LENGTH = 16 };
    if (same_order(rank, before, after))
        return false;
    double elements = 1;
    optp_dim varying = optp_dim_of(1);
    bool reorders = false;
    for (int i = 0, j = 0; i < rank; i++) {
        if (is_unit_axis(x, rank, before[i]))
            continue;
        while (is_unit_axis(x, rank, after[j]))
            j++;
        reorders |= before[i] != after[j++];
        optp_dim length = optp_length(x, before[i] - rank);
        elements *= optp_dim_is_constant(length) ? (double)length.offset : GUESSED_LENGTH;
        if (!optp_dim_is_constant(length))
            varying = optp_dim_mul(varying, length);
    }
    if (reorders)
        total->varying = !total->elements || optp_dim_equal(total->varying, varying)
                             ? varying
                             : optp_dim_unknown();
    total->nodes++;
    total->elements += reorders ? elements : 0;
    return true;
}

// A runtime finds a quantized op by the nodes next to it, so no Transpose may come between them.
static bool is_dequantized(const optp_value *value)
{
    return optp_node_is(optp_value_producer(value), "DequantizeLinear");
}

static void weigh_input(const group *g, const optp_value *x, const optp_layout *layout, balance *b)
{
    int64_t perm[OPTP_MAX_RANK];
    if (has_one_element(x) || optp_value_constant(x))
        return;
    if (group_is_bordered_by(g, optp_value_producer(x), g->rank, perm)) {
        optp_layout made = optp_layout_of(g->rank, perm);
        if (*(int *)*slot_of(g->inner_uses, x) == optp_value_use_count(x))
            charge(&b->removed, x, g->rank, made.to, as_it_is);
        charge(&b->added, x, g->rank, made.to, layout->from);
        return;
    }
    charge(&b->added, x, g->rank, as_it_is, layout->from);
    b->added.nodes += optp_rank(x) < g->rank;
    b->is_barred |= is_dequantized(x);
}

static void weigh_result(const group *g, const optp_value *result, const optp_layout *layout,
                         balance *b)
{
    int64_t perm[OPTP_MAX_RANK];
    OPTP_EACH_USE (use, result) {
        if (!group_is_bordered_by(g, optp_use_node(use), layout->rank, perm))
            continue;
        charge(&b->removed, result, layout->rank, as_it_is, perm);
        charge(&b->added, result, layout->rank, layout->from, perm);
    }
    if (is_needed_as_it_is(g, result, layout->rank) &&
        charge(&b->added, result, layout->rank, layout->from, as_it_is))
        b->is_barred |= is_dequantized(result);
}

// Whether a Transpose would come between an op and the QuantizeLinear of its result.
static bool would_be_cut_off(const group *g, const optp_node *node)
{
    const optp_node *producer = optp_value_producer(optp_node_operand(node, 0));
    if (group_has(g, producer) && optp_node_is_any(producer, "Relu|Clip"))
        producer = optp_value_producer(optp_node_operand(producer, 0));
    return optp_node_is(node, "QuantizeLinear") && producer && !group_has(g, producer) &&
           !optp_node_is(producer, "Transpose");
}

// How many nodes the layout saves. Saving none is worth a half, if far fewer elements are moved.
static double gain_of(const group *g, const optp_layout *layout)
{
    balance b = {0};
    for (int i = 0; i < g->inputs.count; i++)
        weigh_input(g, g->inputs.items[i], layout, &b);
    for (int i = 0; i < g->members.count; i++) {
        const optp_node *node = g->members.items[i];
        optp_layout after = optp_layout_after(node, layout);
        b.is_barred |= !optp_layout_suits(node, layout) || would_be_cut_off(g, node);
        for (int j = 0; j < optp_node_result_count(node); j++)
            weigh_result(g, optp_node_result(node, j), &after, &b);
    }
    if (b.is_barred || b.added.elements > b.removed.elements)
        return 0;
    bool is_sure = !b.added.elements || optp_dim_equal(b.added.varying, b.removed.varying);
    if (b.added.nodes == b.removed.nodes && is_sure && 2 * b.added.elements < b.removed.elements)
        return 0.5;
    return b.removed.nodes - b.added.nodes;
}

typedef struct {
    optp_layout tried[MAX_LAYOUTS_TRIED], best;
    int count;
    double gain;
} search;

static void try_layout(const group *g, search *s, const int64_t *perm)
{
    for (int i = 0; i < s->count; i++)
        if (same_order(g->rank, s->tried[i].from, perm))
            return;
    if (s->count == MAX_LAYOUTS_TRIED || optp_is_identity_perm(g->rank, perm))
        return;
    s->tried[s->count] = optp_layout_of(g->rank, perm);
    double gain = gain_of(g, &s->tried[s->count]);
    if (gain > s->gain) {
        s->gain = gain;
        s->best = s->tried[s->count];
    }
    s->count++;
}

// Tries the layouts that cancel some Transpose at the border.
bool find_best_layout(const group *g, optp_layout *best)
{
    search s = {0};
    int64_t perm[OPTP_MAX_RANK];
    for (int i = 0; i < g->inputs.count; i++)
        if (group_is_bordered_by(g, optp_value_producer(g->inputs.items[i]), g->rank, perm))
            try_layout(g, &s, optp_layout_of(g->rank, perm).to);
    for (int i = 0; i < g->members.count; i++)
        for (int j = 0; j < optp_node_result_count(g->members.items[i]); j++)
            OPTP_EACH_USE (use, optp_node_result(g->members.items[i], j))
                if (group_is_bordered_by(g, optp_use_node(use), g->rank, perm))
                    try_layout(g, &s, perm);
    *best = s.best;
    return s.gain > 0;
}
