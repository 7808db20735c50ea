// The rewriter's state: beginning, naming, staging and declining.
#include "rewrite/rewriter.h"

#include "base/text.h"
#include "infer/infer.h"

void rewriter_init(optp_rewriter *rw, optp_model *model, optp_arena *arena)
{
    *rw = (optp_rewriter){
        .model = model,
        .context = model->context,
        .scratch = optp_arena_create(arena),
        .pass_arena = optp_arena_create(arena),
        .counters = optp_map_create(arena),
        .emitted_ops = OPTP_NEW(arena, emitted_op, EMITTED_OPS),
        .named_ops = OPTP_NEW(arena, const op_family *, NAMED_OPS),
        .is_tflite = optp_model_is_tflite(model),
        .stop_after = -1,
    };
}

optp_model *optp_rewriter_model(const optp_rewriter *rw)
{
    return rw->model;
}

optp_arena *optp_scratch(optp_rewriter *rw)
{
    return rw->scratch;
}

optp_arena *optp_pass_arena(optp_rewriter *rw)
{
    return rw->pass_arena;
}

double optp_option(const optp_rewriter *rw, const char *name)
{
    const active_pass *pass = rw->rule->pass;
    for (int i = 0; pass->def->options && pass->def->options[i].name; i++)
        if (same(pass->def->options[i].name, name))
            return pass->options[i];
    fail(rw->context, OPTP_BAD_CONFIG, "the pass '%s' has no option '%s'", pass->def->name, name);
}

double *optp_run_counter(optp_rewriter *rw, const char *name)
{
    void **slot = optp_map_slot(rw->counters, name, strlen(name));
    if (!*slot)
        *slot = OPTP_NEW(rw->scratch->parent, double, 1);
    return *slot;
}

bool optp_understands(const optp_rewriter *rw, const optp_node *node)
{
    const optp_list *blocked = &rw->rule->pass->blocked;
    for (int i = 0; i < blocked->count; i++) {
        const optp_op *op = blocked->items[i];
        if (op->family == node->op->family && op->version == node->op->version)
            return false;
    }
    return true;
}

void rewriter_open(optp_rewriter *rw, active_rule *rule)
{
    rw->rule = rule;
    rw->attempts = 0;
    memset(rw->emitted_ops, 0, EMITTED_OPS * sizeof(emitted_op));
}

void rewriter_close(optp_rewriter *rw)
{
    rewriter_restart(rw, NULL);

    arena_reset(rw->pass_arena);
}

void rewriter_restart(optp_rewriter *rw, optp_node *root)
{
    if (rw->edits.has_made_parts)
        model_rewind(rw->model, &rw->edits.before);
    rw->edits = (staged_edits){.root = root, .position = root};
}

void optp_begin(optp_rewriter *rw, optp_node *root)
{
    enum { ATTEMPTS_PER_REPORT = 256 };
    const optp_context *context = rw->context;
    if (context->progress && rw->attempts++ % ATTEMPTS_PER_REPORT == 0 &&
        !context->progress(context->progress_user, rw->rule->pass->def->name, rw->rewrites))
        fail(rw->context, OPTP_CANCELLED, "the run was cancelled");
    arena_reset(rw->scratch);
    rewriter_restart(rw, root);
}

optp_node *optp_root(const optp_rewriter *rw)
{
    return rw->edits.root;
}

static const char *describe_root(optp_rewriter *rw)
{
    return rw->edits.root ? node_describe(rw->scratch, rw->edits.root) : "the model";
}

bool optp_decline(optp_rewriter *rw, const char *reason)
{
    if (!rw->edits.declined && rw->rule->explained)
        optp_log(rw->context, OPTP_LOG_EXPLANATION, "%s declined at %s: %s", rw->rule->name,
                 describe_root(rw), reason);
    if (!rw->edits.declined)
        rw->edits.declined = reason;
    return false;
}

void note_matched(optp_rewriter *rw, const optp_node *node)
{
    optp_list *matched = &rw->edits.matched;
    if (!node || !rw->last_rewrite.see || rw->rewrites + 1 != rw->stop_after)
        return;
    for (int i = 0; i < matched->count; i++)
        if (matched->items[i] == node)
            return;
    optp_list_add(rw->scratch, matched, node);
}

bool rewriter_admit(optp_rewriter *rw)
{
    if (rw->rewrites == rw->stop_after)
        return optp_decline(rw, "the limit on rewrites is reached");
    if (rw->edits.declined)
        return false;
    if (rw->rule->explained)
        optp_log(rw->context, OPTP_LOG_EXPLANATION, "%s fired at %s, as rewrite %lld",
                 rw->rule->name, describe_root(rw), (long long)rw->rewrites + 1);
    if (rw->last_rewrite.see && rw->rewrites + 1 == rw->stop_after) {
        note_matched(rw, rw->edits.root);
        rw->last_rewrite.see(rw->last_rewrite.user, rw->rule, &rw->edits.matched);
    }
    rw->model->revision++;
    rw->rewrites++;
    rw->rule->rewrites++;
    return true;
}

static void bind(optp_rewriter *rw, binding added)
{
    staged_edits *edits = &rw->edits;
    if (edits->binding_count == edits->binding_capacity) {
        edits->binding_capacity = 2 * edits->binding_count + 8;
        edits->bindings =
            arena_enlarge(rw->scratch, edits->bindings, (size_t)edits->binding_count * sizeof added,
                          (size_t)edits->binding_capacity * sizeof added);
    }
    edits->bindings[edits->binding_count++] = added;
}

const binding *binding_find(optp_rewriter *rw, const char *name)
{
    for (int i = rw->edits.binding_count - 1; i >= 0; i--)
        if (same(rw->edits.bindings[i].name, name))
            return &rw->edits.bindings[i];
    fail(rw->context, OPTP_BAD_CONFIG, "the rule '%s' uses the name '%s' without giving it a value",
         rw->rule->name, name);
}

void optp_let(optp_rewriter *rw, const char *name, optp_value *value)
{
    bind(rw, (binding){name, value, NULL, -1});
}

void optp_let_list(optp_rewriter *rw, const char *name, int count, optp_value *const *values)
{
    bind(rw, (binding){name, NULL, arena_copy(rw->scratch, values, (size_t)count * sizeof *values),
                       count});
}

void optp_let_tensor(optp_rewriter *rw, const char *name, const optp_tensor *tensor)
{
    optp_let(rw, name, optp_constant(rw, tensor));
}

void optp_let_int(optp_rewriter *rw, const char *name, int64_t number)
{
    optp_let(rw, name, loose_create(rw, optp_tensor_of_int(rw->scratch, number), OPTP_UNDEFINED));
}

void optp_let_ints(optp_rewriter *rw, const char *name, int count, const int64_t *items)
{
    optp_let(rw, name,
             loose_create(rw, optp_tensor_of_ints(rw->scratch, count, items), OPTP_UNDEFINED));
}

void optp_let_float(optp_rewriter *rw, const char *name, double number)
{
    optp_let(
        rw, name,
        loose_create(rw, optp_tensor_of_float(rw->scratch, OPTP_DOUBLE, number), OPTP_UNDEFINED));
}

void optp_insert_before(optp_rewriter *rw, optp_node *node)
{
    rw->edits.position = node;
}

optp_region *staging_region(optp_rewriter *rw)
{
    if (!rw->edits.has_made_parts)
        rw->edits.before = model_here(rw->model);
    rw->edits.has_made_parts = true;
    return rw->edits.position ? rw->edits.position->region : optp_model_graph(rw->model);
}

void stage_node(optp_rewriter *rw, optp_node *node)
{
    if (!rw->edits.position)
        fail(rw->context, OPTP_BAD_CONFIG, "the rule '%s' makes a node without a place for it",
             rw->rule->name);
    node->next = rw->edits.position;
    node->is_sensitive = rw->edits.root && rw->edits.root->is_sensitive;
    node->is_rewritten = true;
    if (node->op->traits & OPTP_RESHAPES && optp_is_quantized(optp_node_operand(node, 0)))
        node->results[0]->label.quantization = node->operands[0].value->label.quantization;
    optp_list_add(rw->scratch, &rw->edits.nodes, node);
    if (rw->types_are_kept)
        infer_node(node);
}

static void stage_replacement(optp_rewriter *rw, optp_value *old_value, optp_value *new_value,
                              optp_use *use)
{
    // What takes the place of a value has that value's dtype.
    new_value = settle(rw, new_value, use ? OPTP_UNDEFINED : optp_value_type(old_value)->dtype);
    if (!rw->edits.declined && old_value != new_value)
        *APPEND(rw->scratch, rw->edits.replacements, rw->edits.replacement_count) =
            (replacement){old_value, new_value, use};
}

void optp_replace(optp_rewriter *rw, optp_value *old_value, optp_value *new_value)
{
    if (old_value && old_value->use_count && !new_value)
        optp_decline(rw, "a value that is read would have no replacement");
    if (old_value && new_value)
        stage_replacement(rw, old_value, new_value, NULL);
}

void optp_replace_node(optp_rewriter *rw, optp_node *node, const optp_node *heir)
{
    for (int i = 0; i < node->result_count; i++)
        optp_replace(rw, node->results[i], optp_node_result(heir, i));
    optp_erase(rw, node);
}

void optp_replace_operand(optp_rewriter *rw, optp_node *node, int index, optp_value *value)
{
    if (index < 0 || index >= node->operand_count || !optp_understands(rw, node))
        optp_decline(rw, "the operand cannot be replaced at this op's version");
    else
        stage_replacement(rw, node->operands[index].value, value, &node->operands[index]);
}

void optp_replace_output(optp_rewriter *rw, optp_region *region, int index, optp_value *value)
{
    if (!value || !optp_region_output(region, index))
        optp_decline(rw, "there is no such output, or no value for it");
    else
        stage_replacement(rw, optp_region_output(region, index), value,
                          &region->sink.operands[index]);
}

void optp_erase(optp_rewriter *rw, optp_node *node)
{
    optp_list_add(rw->scratch, &rw->edits.must_die, node);
}

void optp_erase_weight(optp_rewriter *rw, optp_value *weight)
{
    optp_list_add(rw->scratch, &rw->edits.dropped_weights, weight);
}

void optp_allow_growth(optp_rewriter *rw)
{
    rw->edits.may_grow = true;
}

double optp_growth_so_far(const optp_rewriter *rw)
{
    return (double)rw->whole_growth;
}
