// Removes Transposes by changing the layout of what lies between them. A connected group of nodes
// that work in any layout is rebuilt in another, if that cancels more Transposes at its border than
// it adds there. Only reductions and interpolations can round differently.
#include "push/group.h"

// The one permutation that does `first` and then `second`.
static optp_layout composed(int rank, const int64_t *first, const int64_t *second)
{
    int64_t perm[OPTP_MAX_RANK];
    for (int i = 0; i < rank; i++)
        perm[i] = first[second[i]];
    return optp_layout_of(rank, perm);
}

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
    if (group_is_bordered_by(g, optp_value_producer(x), g->rank, perm))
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
        if (group_is_bordered_by(g, optp_use_node(use), layout->rank, perm))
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
    if (g->rank < 2 || !group_gather(g, transpose, seed))
        return;
    optp_layout best;
    if (!group_list_inputs(g) || !find_best_layout(g, &best)) {
        optp_decline(g->rw, "no layout of the nodes beside it saves anything");
        return;
    }
    g->rebuilt = optp_map_create(optp_scratch(g->rw));
    for (int i = 0; i < g->members.count; i++)
        if (!rebuild(g, g->members.items[i], &best))
            return;
    optp_commit(g->rw);
}

static void push(optp_rewriter *rw)
{
    optp_model *model = optp_rewriter_model(rw);
    group g = {rw, optp_model_node_id_limit(model)};
    g.group_of = OPTP_NEW(optp_pass_arena(rw), int, g.id_limit);
    optp_list transposes = {0}, seeds = {0};
    OPTP_EACH_NODE_OF (node, model, "Transpose") {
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
