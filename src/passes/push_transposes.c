// Removes Transposes by changing the layout of what lies between them. A connected group of nodes
// that work in any layout is rebuilt in another, if that cancels more Transposes at its border than
// it adds there. Only reductions and interpolations can round differently.
#include <stdlib.h>
#include <string.h>

#include "optpipe/layout.h"
#include "optpipe/pass.h"

enum { MAX_LAYOUTS_TRIED = 4 };

typedef struct {
    optp_rewriter *rw;
    int id_limit;  // nodes from here on are new, and wait for the next run
    int *group_of; // by node id: 0, or the number of its group
    int number;    // of the present group, which the rest describes
    int rank;
    optp_list members, inputs;
    optp_map *inner_uses; // for each input, how many of its uses are the members'
    optp_map *rebuilt;    // for a value, its twin in the new layout
} group;

static void **slot_of(optp_map *map, const optp_value *value)
{
    return optp_map_slot(map, (const void *)&value, sizeof(void *));
}

static bool is_member(const group *g, const optp_node *node)
{
    return node && optp_node_id(node) < g->id_limit && g->group_of[optp_node_id(node)] == g->number;
}

// Whether the node is a Transpose of this rank, beside the group; if so, gives its permutation.
static bool borders(const group *g, const optp_node *node, int rank, int64_t *perm)
{
    return optp_read_perm(node, perm) == rank && optp_understands(g->rw, node) &&
           optp_node_region(node) == optp_node_region(g->members.items[0]);
}

// Finding a group

static void admit(group *g, optp_node *node, const optp_region *region)
{
    if (!node || optp_node_id(node) >= g->id_limit || g->group_of[optp_node_id(node)] ||
        optp_node_region(node) != region || optp_layout_rank(node) != g->rank ||
        !optp_understands(g->rw, node))
        return;
    g->group_of[optp_node_id(node)] = g->number;
    optp_list_add(optp_scratch(g->rw), &g->members, node);
}

static void admit_users(group *g, const optp_value *value, const optp_region *region)
{
    OPTP_EACH_USE (use, value)
        if (optp_use_node(use) && optp_rank(value) == g->rank)
            admit(g, optp_use_node(use), region);
}

// A Transpose goes only if all of its users change, so they belong together.
static void admit_around(group *g, const optp_node *transpose)
{
    const optp_region *region = optp_node_region(transpose);
    optp_map *seen = optp_map_create(optp_scratch(g->rw));
    for (int next = 0; next < g->members.count; next++) {
        const optp_node *node = g->members.items[next];
        for (int i = 0; i < optp_node_result_count(node); i++)
            admit_users(g, optp_node_result(node, i), region);
        for (int i = 0; i < optp_layout_operand_count(node); i++) {
            optp_value *operand = optp_node_operand(node, i);
            optp_node *producer = optp_value_producer(operand);
            if (!producer || optp_rank(operand) != g->rank || optp_node_region(producer) != region)
                continue;
            admit(g, producer, region);
            if (optp_node_is(producer, "Transpose") && !*slot_of(seen, operand)) {
                *slot_of(seen, operand) = operand;
                admit_users(g, operand, region);
            }
        }
    }
}

static int in_graph_order(const void *a, const void *b)
{
    const optp_node *left = *(void *const *)a, *right = *(void *const *)b;
    return left == right ? 0 : optp_node_precedes(left, right) ? -1 : 1;
}

// Whether rebuilding the group replaces the value.
static bool is_replaced(const group *g, const optp_value *value)
{
    const optp_node *producer = optp_value_producer(value);
    if (optp_node_is(producer, "Transpose"))
        producer = optp_value_producer(optp_node_operand(producer, 0));
    return is_member(g, producer);
}

// False if the group reads one of its own values in another layout, or not as data.
static bool list_inputs(group *g)
{
    g->inner_uses = optp_map_create(optp_scratch(g->rw));
    for (int next = 0; next < g->members.count; next++) {
        const optp_node *node = g->members.items[next];
        for (int i = 0; i < optp_node_operand_count(node); i++) {
            optp_value *operand = optp_node_operand(node, i);
            const optp_node *producer = optp_value_producer(operand);
            bool is_data = operand && i < optp_layout_operand_count(node);
            if (is_data && is_member(g, producer) && optp_rank(operand) == g->rank)
                continue;
            if (is_replaced(g, operand) || (optp_node_is(producer, "Transpose") &&
                                            is_replaced(g, optp_node_operand(producer, 0))))
                return false;
            if (!is_data)
                continue;
            void **uses = slot_of(g->inner_uses, operand);
            if (!*uses) {
                *uses = OPTP_NEW(optp_scratch(g->rw), int, 1);
                optp_list_add(optp_scratch(g->rw), &g->inputs, operand);
            }
            ++*(int *)*uses;
        }
    }
    return true;
}

// Weighing a layout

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

// The one permutation that does `first` and then `second`.
static optp_layout composed(int rank, const int64_t *first, const int64_t *second)
{
    int64_t perm[OPTP_MAX_RANK];
    for (int i = 0; i < rank; i++)
        perm[i] = first[second[i]];
    return optp_layout_of(rank, perm);
}

static bool has_one_element(const optp_value *value)
{
    return optp_dim_is(optp_type_count(optp_value_type(value)), 1);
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
    if (borders(g, optp_value_producer(x), g->rank, perm)) {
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

// Whether something other than a member or a bordering Transpose reads the result.
static bool is_needed_as_it_is(const group *g, const optp_value *result, int rank)
{
    int64_t perm[OPTP_MAX_RANK];
    OPTP_EACH_USE (use, result)
        if (!is_member(g, optp_use_node(use)) && !borders(g, optp_use_node(use), rank, perm))
            return true;
    return false;
}

static void weigh_result(const group *g, const optp_value *result, const optp_layout *layout,
                         balance *b)
{
    int64_t perm[OPTP_MAX_RANK];
    OPTP_EACH_USE (use, result) {
        if (!borders(g, optp_use_node(use), layout->rank, perm))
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
    if (is_member(g, producer) &&
        (optp_node_is(producer, "Relu") || optp_node_is(producer, "Clip")))
        producer = optp_value_producer(optp_node_operand(producer, 0));
    return optp_node_is(node, "QuantizeLinear") && producer && !is_member(g, producer) &&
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
static search search_layouts(const group *g)
{
    search s = {0};
    int64_t perm[OPTP_MAX_RANK];
    for (int i = 0; i < g->inputs.count; i++)
        if (borders(g, optp_value_producer(g->inputs.items[i]), g->rank, perm))
            try_layout(g, &s, optp_layout_of(g->rank, perm).to);
    for (int i = 0; i < g->members.count; i++)
        for (int j = 0; j < optp_node_result_count(g->members.items[i]); j++)
            OPTP_EACH_USE (use, optp_node_result(g->members.items[i], j))
                if (borders(g, optp_use_node(use), g->rank, perm))
                    try_layout(g, &s, perm);
    return s;
}

// Rebuilding

static optp_value *transposed(optp_rewriter *rw, optp_value *x, int rank, const int64_t *perm)
{
    if (optp_is_identity_perm(rank, perm))
        return x;
    optp_let(rw, "x", x);
    optp_let_ints(rw, "perm", rank, perm);
    return optp_build(rw, "Transpose(x, perm=perm)");
}

static optp_value *input_in_layout(const group *g, optp_value *x, const optp_layout *layout)
{
    int64_t perm[OPTP_MAX_RANK];
    if (has_one_element(x))
        return x;
    if (borders(g, optp_value_producer(x), g->rank, perm))
        return transposed(g->rw, optp_node_operand(optp_value_producer(x), 0), g->rank,
                          composed(g->rank, perm, layout->from).from);
    int missing = g->rank - optp_rank(x);
    if (missing) {
        for (int i = 0; i < missing; i++)
            perm[i] = i;
        optp_let(g->rw, "x", x);
        optp_let_ints(g->rw, "leading", missing, perm);
        x = optp_build(g->rw, "Unsqueeze(x, axes=leading)");
    }
    return transposed(g->rw, x, g->rank, layout->from);
}

static void hand_over(const group *g, optp_value *result, optp_value *twin,
                      const optp_layout *layout)
{
    int64_t perm[OPTP_MAX_RANK];
    *slot_of(g->rebuilt, result) = twin;
    OPTP_EACH_USE (use, result)
        if (borders(g, optp_use_node(use), layout->rank, perm))
            optp_replace(g->rw, optp_node_result(optp_use_node(use), 0),
                         transposed(g->rw, twin, layout->rank,
                                    composed(layout->rank, layout->to, perm).from));
    if (is_needed_as_it_is(g, result, layout->rank))
        optp_replace(g->rw, result, transposed(g->rw, twin, layout->rank, layout->to));
}

static bool rebuild(const group *g, optp_node *node, const optp_layout *layout)
{
    int count = optp_layout_operand_count(node);
    optp_value **operands = OPTP_NEW(optp_scratch(g->rw), optp_value *, count);
    optp_insert_before(g->rw, node);
    for (int i = 0; i < count; i++) {
        optp_value *operand = optp_node_operand(node, i);
        void **twin = slot_of(g->rebuilt, operand);
        if (operand && !*twin)
            *twin = input_in_layout(g, operand, layout);
        operands[i] = *twin;
    }
    const optp_node *twin = optp_build_in_layout(g->rw, node, operands, layout);
    optp_layout after = optp_layout_after(node, layout);
    for (int i = 0; twin && i < optp_node_result_count(node); i++)
        if (optp_node_result(node, i))
            hand_over(g, optp_node_result(node, i), optp_node_result(twin, i), &after);
    optp_erase(g->rw, node);
    return twin;
}

// Works on the group that has `seed` as a member, if it is in none yet.
static void push_through(group *g, optp_node *transpose, optp_node *seed)
{
    optp_begin(g->rw, transpose);
    *g = (group){g->rw, g->id_limit, g->group_of, g->number + 1,
                 optp_rank(optp_node_result(transpose, 0))};
    if (g->rank < 2)
        return;
    admit(g, seed, optp_node_region(transpose));
    if (!g->members.count)
        return;
    admit_around(g, transpose);
    qsort((void *)g->members.items, (size_t)g->members.count, sizeof(void *), in_graph_order);
    search s = list_inputs(g) ? search_layouts(g) : (search){0};
    if (s.gain <= 0) {
        optp_decline(g->rw, "no layout of the nodes beside it saves anything");
        return;
    }
    g->rebuilt = optp_map_create(optp_scratch(g->rw));
    for (int i = 0; i < g->members.count; i++)
        if (!rebuild(g, g->members.items[i], &s.best))
            return;
    optp_commit(g->rw);
}

static void push(optp_rewriter *rw)
{
    optp_model *model = optp_rewriter_model(rw);
    group g = {rw, optp_model_node_id_limit(model)};
    g.group_of = OPTP_NEW(optp_pass_arena(rw), int, g.id_limit);
    optp_list transposes = {0}, seeds = {0};
    OPTP_EACH_NODE (node, model) {
        if (!optp_node_is(node, "Transpose"))
            continue;
        optp_list_add(optp_pass_arena(rw), &seeds, optp_value_producer(optp_node_operand(node, 0)));
        OPTP_EACH_USE (use, optp_node_result(node, 0))
            optp_list_add(optp_pass_arena(rw), &seeds, optp_use_node(use));
        while (transposes.count < seeds.count)
            optp_list_add(optp_pass_arena(rw), &transposes, node);
    }
    for (int i = 0; i < seeds.count; i++)
        if (!optp_node_is_erased(transposes.items[i]))
            push_through(&g, transposes.items[i], seeds.items[i]);
}

OPTP_PASS(push_transposes, .name = "push-transposes", .version = 1,
          .description = "Changes the layout of the nodes between Transposes, so that they cancel.",
          .ops = "Transpose 1-25, Concat 4-13, Split 2-18, Slice 1-13, Pad 2-25, Tile 6-13, "
                 "Squeeze 1-25, Resize 10-19, Softmax 1-13, LogSoftmax 1-13, Hardmax 1-13, "
                 "QuantizeLinear 10-28, DequantizeLinear 10-28, ArgMax 1-13, ArgMin 1-13, "
                 "ReduceSum 1-13, ReduceMean 1-18, ReduceMax 1-20, ReduceMin 1-20, "
                 "ReduceProd 1-18, ReduceL1 1-18, ReduceL2 1-18, ReduceLogSum 1-28, "
                 "ReduceLogSumExp 1-28, ReduceSumSquare 1-18",
          .run = push, .flags = OPTP_REWRITES_QUANTIZED);
