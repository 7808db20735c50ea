// Committing a rewrite: work out what it would leave unused, check it, and only then make it.
#include "infer/infer.h"
#include "rewrite/rewriter.h"

// In bytes of constants. Together with folds and written shapes, they keep a file's growth bounded.
enum { MAX_GROWTH_OF_ONE = 16 << 10, MAX_GROWTH_OF_ALL = 100 << 10 };

typedef struct {
    optp_rewriter *rw;
    int stamp;
    optp_list added;      // the staged nodes that something reads, last first
    optp_list dying;      // nodes, each after its users
    optp_list weights;    // whose uses change
    optp_map *precedents; // the dying nodes by op and dtype, once they are asked for
} plan;

// How many uses a value would have. Below 0 for one that is replaced and also loses a user.
static int *tally(plan *plan, optp_value *value)
{
    if (value->tally_stamp != plan->stamp) {
        value->tally_stamp = plan->stamp;
        value->tally = value->use_count;
        if (!value->producer && !value->is_input)
            optp_list_add(plan->rw->scratch, &plan->weights, value);
    }
    return &value->tally;
}

static bool is_read(plan *plan, const optp_node *node, int index)
{
    optp_value *result = optp_node_result(node, index);
    return result && *tally(plan, result) > 0;
}

// It looks outward from a result, so that it stays quick while a wide Split loses reader after
// reader.
static bool is_unread(plan *plan, const optp_node *node, int from)
{
    for (int distance = 0; distance < node->result_count; distance++)
        if (is_read(plan, node, from + distance) || is_read(plan, node, from - distance - 1))
            return false;
    return true;
}

static void doom(plan *plan, optp_node *node)
{
    node->doom_stamp = plan->stamp;
    optp_list_add(plan->rw->scratch, &plan->dying, node);
}

static void doom_if_unread(plan *plan, optp_node *node, int from)
{
    if (node && node->linked && node->doom_stamp != plan->stamp && is_unread(plan, node, from) &&
        optp_node_is_droppable(node))
        doom(plan, node);
}

// Counts the reads of a node, and of those in its regions, in or out.
static void count_reads(plan *plan, const optp_node *node, const optp_region *home, int change)
{
    for (int i = 0; i < node->operand_count; i++) {
        optp_value *value = node->operands[i].value;
        if (value && (*tally(plan, value) += change) == 0 && value->producer &&
            value->region->depth <= home->depth)
            doom_if_unread(plan, value->producer, value->index);
    }
    EACH_REGION_OF (region, node)
        for (const optp_node *inner = region->first; inner; inner = inner->next)
            count_reads(plan, inner, home, change);
}

static void count_replacements(plan *plan)
{
    const staged_edits *edits = &plan->rw->edits;
    for (int i = 0; i < edits->replacement_count; i++) {
        const replacement *r = &edits->replacements[i];
        int moved = r->use ? 1 : r->old_value->use_count;
        if (r->old_value)
            *tally(plan, r->old_value) -= moved;
        if (r->new_value)
            *tally(plan, r->new_value) += moved;
    }
}

static void make_plan(plan *plan)
{
    const staged_edits *edits = &plan->rw->edits;
    count_replacements(plan);
    for (int i = edits->nodes.count - 1; i >= 0; i--) {
        optp_node *node = edits->nodes.items[i];
        if (!is_unread(plan, node, 0) || !optp_node_is_droppable(node)) {
            optp_list_add(plan->rw->scratch, &plan->added, node);
            count_reads(plan, node, node->region, +1);
        }
    }
    // A root that is erased by name has been replaced, with whatever effects it has.
    for (int i = 0; i < edits->must_die.count; i++) {
        optp_node *node = edits->must_die.items[i];
        if (node == edits->root && node->doom_stamp != plan->stamp && is_unread(plan, node, 0))
            doom(plan, node);
        doom_if_unread(plan, node, 0);
    }
    for (int i = 0; i < edits->replacement_count; i++) {
        const optp_value *replaced = edits->replacements[i].old_value;
        if (replaced)
            doom_if_unread(plan, replaced->producer, replaced->index);
    }
    for (int i = 0; i < plan->dying.count; i++) {
        const optp_node *node = plan->dying.items[i];
        count_reads(plan, node, node->region, -1);
    }
    for (int i = 0; i < edits->dropped_weights.count; i++)
        tally(plan, edits->dropped_weights.items[i]);
}

// As optp_value_reaches, where either side may be staged.
static bool will_reach(const optp_value *value, const optp_node *reader)
{
    const optp_node *producer = value->producer;
    if (!reader->linked)
        reader = reader->next;
    if (!producer || producer->linked)
        return !value->erased && optp_value_reaches(value, reader);
    while (reader && reader->region != producer->region)
        reader = reader->region->owner;
    return reader && !producer->erased && !optp_node_precedes(reader, producer->next);
}

static bool reaches_every_use(const plan *plan, const replacement *r)
{
    if (!r->new_value || r->use)
        return !r->new_value || will_reach(r->new_value, r->use->node);
    if (r->old_value->producer && will_reach(r->new_value, r->old_value->producer))
        return true;
    for (const optp_use *use = r->old_value->first_use; use; use = use->next)
        if (use->node->doom_stamp != plan->stamp && !will_reach(r->new_value, use->node))
            return false;
    return true;
}

static const char *replacement_fault(const plan *plan, const replacement *r)
{
    if (!reaches_every_use(plan, r))
        return "a replacement is not defined where it would be read";
    if (!r->use &&
        optp_type_contradicts(optp_value_type(r->old_value), optp_value_type(r->new_value)))
        return "the replacement has another type or shape";
    return identity_fault(plan->rw, r);
}

static void **precedent_slot(const plan *plan, const optp_node *node)
{
    uintptr_t key[] = {(uintptr_t)node->op, optp_value_type(optp_node_operand(node, 0))->dtype};
    return optp_map_slot(plan->precedents, key, sizeof key);
}

// Whatever ran the node that it replaces can run it too.
static bool has_precedent(plan *plan, const optp_node *node)
{
    if (!plan->precedents) {
        plan->precedents = optp_map_create(plan->rw->scratch);
        for (int i = 0; i < plan->dying.count; i++)
            *precedent_slot(plan, plan->dying.items[i]) = plan->dying.items[i];
    }
    return *precedent_slot(plan, node);
}

static const char *added_fault(plan *plan, const optp_node *node)
{
    for (int i = 0; i < node->operand_count; i++)
        if (node->operands[i].value && !will_reach(node->operands[i].value, node))
            return "an operand is not defined where the new node would go";
    const char *fault = dialect_fault(plan->rw, node);
    if (fault || node->is_copy || has_precedent(plan, node) || optp_target_runs(plan->rw, node))
        return fault;
    return optp_format(plan->rw->scratch, "the target has no %s for these dtypes", node->op->name);
}

static const char *dying_fault(const plan *plan, const optp_node *node)
{
    if (!optp_understands(plan->rw, node))
        return optp_format(plan->rw->scratch, "%s is at a version outside the pass's range",
                           node->op->name);
    bool rebuilds =
        plan->added.count && !(plan->rw->rule->pass->def->flags & OPTP_REWRITES_QUANTIZED);
    return rebuilds && optp_is_quantized_unit(node) ? "it would break up a quantized op" : NULL;
}

static int64_t growth_of(const plan *plan)
{
    int64_t growth = 0;
    for (int i = 0; i < plan->weights.count; i++) {
        const optp_value *weight = plan->weights.items[i];
        growth += ((weight->tally > 0) - weight_is_linked(weight)) *
                  (int64_t)optp_tensor_size(weight->tensor);
    }
    for (int i = 0; i < plan->added.count; i++)
        growth += bytes_of_node(plan->added.items[i]);
    for (int i = 0; i < plan->dying.count; i++)
        growth -= bytes_of_node(plan->dying.items[i]);
    for (int i = 0; !plan->rw->is_tflite && i < plan->rw->edits.replacement_count; i++)
        growth += growth_by_renaming(&plan->rw->edits.replacements[i]);
    return growth;
}

static const char *exactness_fault(const plan *plan)
{
    const staged_edits *edits = &plan->rw->edits;
    if (!(plan->rw->rule->pass->def->flags & OPTP_KEEPS_BITS))
        return "it rounds differently, which a phase further on would amplify";
    const char *fault = NULL;
    for (int i = 0; !fault && i < edits->replacement_count; i++)
        fault = inexact_replacement(&edits->replacements[i]);
    for (int i = 0; !fault && edits->replacement_count && i < plan->dying.count; i++)
        fault = inexact_removal(plan->dying.items[i]);
    for (int i = 0; !fault && plan->added.count && i < plan->dying.count; i++)
        fault = inexact_move(plan->dying.items[i]);
    return fault;
}

static const char *plan_fault(plan *plan, int64_t growth)
{
    optp_rewriter *rw = plan->rw;
    const staged_edits *edits = &rw->edits;
    const char *fault = NULL;
    for (int i = 0; i < edits->must_die.count; i++) {
        const optp_node *node = edits->must_die.items[i];
        if (node->doom_stamp != plan->stamp)
            return optp_format(rw->scratch, "%s has another user", node->op->name);
    }
    for (int i = 0; !fault && i < edits->replacement_count; i++)
        fault = replacement_fault(plan, &edits->replacements[i]);
    for (int i = 0; !fault && i < plan->added.count; i++)
        fault = added_fault(plan, plan->added.items[i]);
    for (int i = 0; !fault && i < plan->dying.count; i++)
        fault = dying_fault(plan, plan->dying.items[i]);
    if (!fault && optp_must_be_exact(rw))
        fault = exactness_fault(plan);
    if (!fault && growth > 0 &&
        (growth > MAX_GROWTH_OF_ONE || rw->growth + growth > MAX_GROWTH_OF_ALL))
        fault = "it would copy a shared weight, or make the file grow";
    if (!fault && !edits->replacement_count && !plan->dying.count && !plan->weights.count)
        fault = "it changes nothing";
    return fault;
}

// A new value takes over the name of the one that it replaces, and what was known about it.
static void inherit(optp_rewriter *rw, const replacement *r)
{
    optp_value *old_value = r->old_value, *heir = r->new_value;
    if (r->use || !is_new(heir))
        return;
    if (*old_value->label.name || rw->is_tflite)
        heir->label = old_value->label;
    if (!heir->producer)
        return;
    if (!*heir->producer->name && !heir->producer->extras.size && old_value->producer) {
        heir->producer->name = old_value->producer->name;
        heir->producer->extras = old_value->producer->extras;
    }
    if (rw->types_are_kept && !heir->tensor)
        heir->type = infer_merged(rw->model, optp_value_type(old_value), optp_value_type(heir));
}

// The last step that can fail.
static void prepare(const plan *plan)
{
    optp_rewriter *rw = plan->rw;
    for (int i = 0; i < plan->weights.count; i++) {
        optp_value *weight = plan->weights.items[i];
        if (weight->tally && is_new(weight))
            value_set_tensor(weight, tensor_keep(rw->model->arena, weight->tensor));
    }
    for (int i = 0; i < rw->edits.replacement_count; i++)
        inherit(rw, &rw->edits.replacements[i]);
}

static void redirect(optp_rewriter *rw, optp_use *use, optp_value *value)
{
    optp_node *user = use->node;
    // Types are shared, so one that says the same is mostly the same record.
    bool keeps_type =
        user->op && value && use->value && value->type == use->value->type && !user->first_region;
    node_set_operand(user, optp_use_index(use), value);
    while (user->op && user->operand_count && !user->operands[user->operand_count - 1].value &&
           !value)
        user->operand_count--;
    if (!user->op)
        user = user->region->owner;
    if (user) {
        user->stale |= !keeps_type;
        queue_node(rw, user);
    }
}

// A value that has lost a user may now match a rule at the one that is left.
static void queue_remaining_users(optp_rewriter *rw, const optp_node *erased)
{
    for (int i = 0; i < erased->operand_count; i++) {
        const optp_value *value = erased->operands[i].value;
        if (value && value->producer && !value->erased)
            queue_node(rw, optp_value_sole_user(value));
    }
}

static void carry_out(const plan *plan)
{
    optp_rewriter *rw = plan->rw;
    for (int i = 0; i < rw->edits.replacement_count; i++) {
        const replacement *r = &rw->edits.replacements[i];
        if (r->use)
            redirect(rw, r->use, r->new_value);
        while (!r->use && r->old_value->first_use)
            redirect(rw, r->old_value->first_use, r->new_value);
    }
    for (int i = plan->added.count - 1; i >= 0; i--) {
        optp_node *node = plan->added.items[i];
        node_link(node, node->next);
    }
    for (int i = 0; i < plan->dying.count; i++)
        if (!optp_node_is_erased(plan->dying.items[i]))
            node_erase(plan->dying.items[i]);
    for (int i = 0; i < plan->weights.count; i++) {
        optp_value *weight = plan->weights.items[i];
        if (weight->use_count && !weight_is_linked(weight)) {
            weight_link(weight);
        } else if (!weight->use_count && weight_is_linked(weight)) {
            weight_unlink(weight);
            tensor_release(weight->tensor);
        }
    }
    for (int i = 0; rw->queueing && i < plan->dying.count; i++)
        queue_remaining_users(rw, plan->dying.items[i]);
    for (int i = 0; i < plan->added.count; i++)
        queue_node(rw, plan->added.items[i]);
}

bool optp_commit(optp_rewriter *rw)
{
    if (rw->edits.declined)
        return false;
    plan plan = {rw, ++rw->model->last_stamp};
    make_plan(&plan);
    int64_t growth = growth_of(&plan);
    const char *fault = plan_fault(&plan, rw->edits.may_grow ? 0 : growth);
    if (fault)
        return optp_decline(rw, fault);
    prepare(&plan);
    if (plan.added.count)
        growth = growth_of(&plan); // now with the names that were inherited
    opset_imports imports = imports_with(rw, &plan.added);
    for (int i = plan.dying.count - 1; i >= 0; i--)
        note_matched(rw, plan.dying.items[i]);
    if (!rewriter_admit(rw))
        return false;
    rw->model->imports = imports;
    carry_out(&plan);
    rw->growth += rw->edits.may_grow ? 0 : growth;
    rw->whole_growth += growth;
    rw->edits.declined = "the rewrite has been made";
    return true;
}
