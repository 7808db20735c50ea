// Takes out of an If whatever does not depend on its condition: the branch that is always taken,
// the nodes that both branches run, and the results that are the same either way or are not read.
#include "optpipe/infer.h"
#include "optpipe/pass.h"

// NULL unless the branch fits the node.
static optp_region *branch_of(const optp_node *node, bool condition)
{
    const optp_attribute *attribute =
        optp_node_attribute(node, condition ? "then_branch" : "else_branch");
    optp_region *branch = attribute ? optp_attribute_region(attribute) : NULL;
    bool fits = branch && !optp_region_input_count(branch) &&
                optp_region_output_count(branch) == optp_node_result_count(node);
    return fits ? branch : NULL;
}

static bool is_sound_if(const optp_node *node)
{
    return optp_node_is(node, "If") && branch_of(node, true) && branch_of(node, false);
}

// An If on the same condition, further out, has already decided it.
static optp_dim condition_at(const optp_node *node, const optp_value *condition)
{
    const optp_region *region = optp_node_region(node);
    for (const optp_node *outer; (outer = optp_region_owner(region));
         region = optp_node_region(outer))
        if (is_sound_if(outer) && optp_node_operand(outer, 0) == condition)
            return optp_dim_of(region == branch_of(outer, true));
    return optp_sole_element(condition);
}

static bool inline_branch(optp_rewriter *rw, bool condition)
{
    optp_node *node = optp_root(rw);
    int count = optp_node_result_count(node);
    optp_value **outputs = OPTP_NEW(optp_scratch(rw), optp_value *, count);
    optp_inline(rw, branch_of(node, condition), NULL, outputs);
    for (int i = 0; i < count; i++)
        optp_replace(rw, optp_node_result(node, i), outputs[i]);
    optp_erase(rw, node);
    return optp_commit(rw);
}

OPTP_RULE(inline_taken_branch, "If(condition, ...)", condition)
{
    optp_dim condition = condition_at(optp_root(rw), m.condition);
    if (!is_sound_if(optp_root(rw)) || !optp_dim_is_constant(condition))
        return optp_decline(rw, "the condition is not known");
    return inline_branch(rw, condition.offset);
}

static bool ranks_differ(const optp_node *node)
{
    for (int i = 0; i < optp_node_result_count(node); i++)
        if (optp_rank(optp_region_output(branch_of(node, true), i)) !=
            optp_rank(optp_region_output(branch_of(node, false), i)))
            return true;
    return false;
}

// PyTorch squeezes an axis only if its length is 1, though what follows seldom takes both ranks.
OPTP_RULE(inline_viable_branch, "If(...)", root)
{
    optp_node *node = optp_root(rw);
    if (!is_sound_if(node) || !ranks_differ(node))
        return optp_decline(rw, "the branches give the same ranks");
    bool then_fails = optp_region_leads_to_failure(node, branch_of(node, true));
    bool else_fails = optp_region_leads_to_failure(node, branch_of(node, false));
    if (then_fails == else_fails)
        return optp_decline(rw, "the nodes that follow do not rule out one branch");
    return inline_branch(rw, else_fails);
}

// For each result that is read, the first one that has the same two outputs; for the others, -1.
static int *first_alike(optp_rewriter *rw, const optp_node *node)
{
    int *first = OPTP_NEW(optp_scratch(rw), int, optp_node_result_count(node));
    optp_map *seen = optp_map_create(optp_scratch(rw));
    for (int i = 0; i < optp_node_result_count(node); i++) {
        const optp_value *outputs[] = {optp_region_output(branch_of(node, true), i),
                                       optp_region_output(branch_of(node, false), i)};
        first[i] = -1;
        if (!optp_value_use_count(optp_node_result(node, i)))
            continue;
        void **slot = optp_map_slot(seen, (const void *)outputs, sizeof outputs);
        *slot = *slot ? *slot : optp_node_result(node, i);
        first[i] = optp_value_index(*slot);
    }
    return first;
}

OPTP_RULE(drop_branch_results, "If(condition, ...)", condition)
{
    optp_node *node = optp_root(rw);
    if (!is_sound_if(node))
        return optp_decline(rw, "a branch does not fit the node");
    int count = optp_node_result_count(node), kept = 0;
    const int *first = first_alike(rw, node);
    bool *drop = OPTP_NEW(optp_scratch(rw), bool, count);
    optp_value **heirs = OPTP_NEW(optp_scratch(rw), optp_value *, count);
    for (int i = 0; i < count; i++) {
        optp_value *output = optp_region_output(branch_of(node, true), i);
        if (output == optp_region_output(branch_of(node, false), i))
            heirs[i] = output;
        drop[i] = heirs[i] || first[i] != i;
        kept += !drop[i];
    }
    if (kept == count || (!kept && !optp_node_is_droppable(node)))
        return optp_decline(rw, "every result is needed");

    const optp_node *narrow = kept ? optp_copy_node(rw, node, 1, &m.condition, kept,
                                                    &(optp_region_trim){.drop_output = drop})
                                   : NULL;
    for (int i = 0, next = 0; i < count; i++) {
        if (!heirs[i] && first[i] >= 0)
            heirs[i] = drop[i] ? heirs[first[i]] : optp_node_result(narrow, next++);
        optp_replace(rw, optp_node_result(node, i), heirs[i]);
    }
    optp_erase(rw, node);
    return optp_commit(rw);
}

// `movable` holds, by hash, the nodes of one branch that could run before the If.
static void **twin_slot(optp_map *movable, const optp_node *node)
{
    uint64_t hash = optp_node_hash(node);
    return optp_map_slot(movable, &hash, sizeof hash);
}

static void offer(optp_map *movable, const optp_region *branch, optp_node *node)
{
    if (node && optp_node_region(node) == branch && optp_is_invariant(node))
        *twin_slot(movable, node) = node;
}

// Returns the node that now runs before the If, or NULL.
static optp_node *hoist_twins(optp_rewriter *rw, optp_node *owner, optp_node *node, optp_node *twin)
{
    optp_begin(rw, owner);
    if (!twin || optp_node_is_erased(twin) || !optp_node_equal(optp_scratch(rw), twin, node))
        return NULL;
    optp_node *shared = optp_clone_node(rw, twin);
    optp_replace_node(rw, twin, shared);
    optp_replace_node(rw, node, shared);
    return optp_commit(rw) ? shared : NULL;
}

static void hoist_shared_nodes(optp_rewriter *rw, optp_node *owner)
{
    optp_map *movable = optp_map_create(optp_pass_arena(rw));
    const optp_region *branch = branch_of(owner, true);
    for (optp_node *node = optp_region_first_node(branch); node; node = optp_node_next(node))
        offer(movable, branch, node);
    for (optp_node *node = optp_region_first_node(branch_of(owner, false)); node;
         node = optp_node_next(node)) {
        const optp_node *shared = optp_is_invariant(node)
                                      ? hoist_twins(rw, owner, node, *twin_slot(movable, node))
                                      : NULL;
        for (int i = 0; shared && i < optp_node_result_count(shared); i++)
            OPTP_EACH_USE (use, optp_node_result(shared, i))
                offer(movable, branch, optp_use_node(use));
    }
}

static void hoist(optp_rewriter *rw)
{
    OPTP_EACH_NODE_OF (node, optp_rewriter_model(rw), "If")
        if (is_sound_if(node) && optp_understands(rw, node))
            hoist_shared_nodes(rw, node);
}

OPTP_PASS(simplify_branches, .name = "simplify-branches", .version = 1,
          .description = "Inlines an If whose condition is known, and moves out of the others "
                         "what both branches share.",
          .ops = "If 1-25", .run = hoist,
          .rules = OPTP_RULES(&inline_taken_branch, &inline_viable_branch, &drop_branch_results),
          .flags = OPTP_KEEPS_BITS);
