// The worklist: every node once in order, and then only the neighbours of each change.
#include "infer/infer.h"
#include "rewrite/rewriter.h"

void queue_node(optp_rewriter *rw, optp_node *node)
{
    if (!rw->queueing || !node || node->queued)
        return;
    node->queued = true;
    node->next_queued = rw->queue;
    rw->queue = node;
}

static void refresh_node(optp_rewriter *rw, optp_node *node)
{
    if (!node->stale)
        return;
    node->stale = false;
    if (!infer_node(node))
        return;
    for (int i = 0; i < node->result_count; i++) {
        OPTP_EACH_USE (use, node->results[i]) {
            use->node->stale = true;
            queue_node(rw, optp_use_node(use));
        }
    }
}

void refresh_types(optp_rewriter *rw)
{
    OPTP_EACH_NODE (node, rw->model)
        refresh_node(rw, node);
}

void drive_function(optp_rewriter *rw, active_pass *pass)
{
    rewriter_open(rw, &pass->rules[0]);
    optp_begin(rw, NULL);
    pass->def->run(rw);
    rewriter_close(rw);
}

static bool may_have_root(const compiled_rule *rule, const op_family *family)
{
    for (int i = 0; i < rule->root_families.count; i++)
        if (rule->root_families.items[i] == family || rule->root_families.items[i] == family->twin)
            return true;
    return !rule->root_families.count;
}

// Some passes' rules, sorted by the op that they can start at as the ops are met.
typedef struct {
    active_pass *const *passes;
    int count;
    optp_list **by_family;
} rule_index;

// In order of priority.
static const optp_list *rules_for(optp_rewriter *rw, const rule_index *index, const optp_op *op)
{
    static const optp_list none;
    if (!op->family)
        return &none;
    optp_list **rules = &index->by_family[op->family->id];
    if (*rules)
        return *rules;
    *rules = OPTP_NEW(rw->pass_arena, optp_list, 1);
    for (int i = 0; i < index->count; i++) {
        const active_pass *pass = index->passes[i];
        for (active_rule *rule = pass->rules + 1; rule < pass->rules + pass->rule_count; rule++)
            if (!rule->skipped && may_have_root(rule->compiled, op->family))
                optp_list_add(rw->pass_arena, *rules, rule);
    }
    return *rules;
}

static bool any_may_start(optp_rewriter *rw, const rule_index *index)
{
    for (int i = 0; i < rw->model->met_ops.count; i++)
        if (rules_for(rw, index, rw->model->met_ops.items[i])->count)
            return true;
    return false;
}

static void try_rules(optp_rewriter *rw, const optp_list *rules, optp_node *node)
{
    if (!rules->count)
        return;
    optp_begin(rw, node);
    origin_set origins = operand_origins(node);
    for (int i = 0; i < rules->count; i++) {
        active_rule *rule = rules->items[i];
        if ((rule->explained || passes_screen(&rule->compiled->screen, origins)) &&
            rule_try(rw, rule, node))
            return;
    }
}

static int64_t queue_every_node(optp_rewriter *rw)
{
    int64_t count = 0;
    optp_node **end = &rw->queue;
    OPTP_EACH_NODE (node, rw->model) {
        node->queued = true;
        *end = node;
        end = &node->next_queued;
        count++;
    }
    *end = NULL;
    return count;
}

void drive_rules(optp_rewriter *rw, active_pass *const *passes, int count)
{
    rule_index index = {passes, count,
                        OPTP_NEW(rw->pass_arena, optp_list *, rw->context->ops.entries.count)};
    int64_t queued = any_may_start(rw, &index) ? queue_every_node(rw) : 0;
    // Far more than rules that make progress can need.
    int64_t limit = rw->rewrites + 64 * queued + 4096;
    rw->queueing = true;
    rewriter_open(rw, &passes[0]->rules[0]);
    while (rw->queue) {
        optp_node *node = rw->queue;
        rw->queue = node->next_queued;
        node->queued = false;
        if (node->erased)
            continue;
        if (rw->types_are_kept)
            refresh_node(rw, node);
        try_rules(rw, rules_for(rw, &index, node->op), node);
        if (rw->rewrites > limit)
            fail(rw->context, OPTP_BAD_CONFIG,
                 "the rule '%s' keeps firing: it undoes another, or makes what it matches",
                 rw->rule->name);
    }
    rw->queueing = false;
    rewriter_close(rw);
}
