// The version check: each pass's op ranges, as the pipeline narrows them, against a model.
#include "base/text.h"
#include "pipeline/pipeline.h"

typedef struct {
    optp_pipeline *pipeline;
    optp_list ops;      // those in the model that the registry knows
    optp_map *reported; // messages
} version_check;

static void collect_ops(version_check *check, bool *seen, const optp_region *region)
{
    for (const optp_node *node = optp_region_first_node(region); node; node = node_walk(node)) {
        if (!seen[node->op->number] && node->op->family)
            optp_list_add(scratch(check->pipeline->context), &check->ops, node->op);
        seen[node->op->number] = true;
    }
}

// The checkpoint nearest to the op's own that the constraint allows, or 0.
static int nearest_allowed(const optp_op *op, const constraint *versions)
{
    int nearest = 0;
    for (int i = 0; i < op->family->version_count; i++) {
        int version = op->family->versions[i].checkpoint->version;
        if (constraint_allows(versions, version) && (version < op->version || !nearest))
            nearest = version;
    }
    return nearest;
}

static void describe_checkpoint(string_builder *text, optp_context *context,
                                const optp_checkpoint *checkpoint)
{
    enum { MOST_SHOWN = 3 };
    const optp_list *updates = optp_checkpoint_updates(context, checkpoint);
    string_printf(text, " %d", checkpoint->version);
    for (int i = 0; i < updates->count && i < MOST_SHOWN; i++) {
        const optp_update *update = updates->items[i];
        string_printf(text, "%s%s%s%s", i ? ", " : " (", optp_update_kind_name(update->kind),
                      *update->name ? " " : "", update->name);
    }
    if (updates->count)
        string_printf(text, "%s)", updates->count > MOST_SHOWN ? ", ..." : "");
}

static const char *describe_mismatch(optp_arena *arena, const optp_pass *pass, const optp_op *op,
                                     const constraint *versions)
{
    string_builder text = {.arena = arena};
    string_printf(&text, "%s needs %s %s, and the model has %s %d", optp_pass_name(pass), op->name,
                  constraint_text(arena, versions), op->name, op->version);
    int nearest = nearest_allowed(op, versions);
    int low = nearest < op->version ? nearest : op->version, high = nearest + op->version - low;
    const char *separator = "; checkpoints between them:";
    for (int i = 0; i < op->family->version_count; i++) {
        const optp_checkpoint *checkpoint = op->family->versions[i].checkpoint;
        if (checkpoint->version > low && checkpoint->version <= high) {
            string_printf(&text, "%s", separator);
            describe_checkpoint(&text, arena->context, checkpoint);
            separator = ",";
        }
    }
    return text.bytes;
}

static void block(version_check *check, optp_pass *pass, const optp_op *op,
                  const constraint *versions)
{
    optp_pipeline *pipeline = check->pipeline;
    const char *message = describe_mismatch(pipeline->run_arena, pass, op, versions);
    if (pass->mismatch_is_error)
        fail(pipeline->context, OPTP_VERSION_MISMATCH, "%s", message);
    optp_list_add(pipeline->run_arena, &pass->active.blocked, op);
    optp_list_add(pipeline->run_arena, &pass->mismatches, message);
    void **reported = optp_map_slot(check->reported, message, strlen(message));
    if (!*reported)
        optp_log(pipeline->context, OPTP_LOG_NOTICE, "%s; it is left alone", message);
    *reported = pass;
}

// Whether every op in the model meets the constraints. Those that do not are blocked in `blocking`.
static bool all_hold(version_check *check, const op_constraints *constraints, optp_pass *blocking)
{
    bool hold = true;
    for (int i = 0; i < constraints->count; i++) {
        const op_constraint *wanted = &constraints->items[i];
        for (int j = 0; j < check->ops.count; j++) {
            const optp_op *op = check->ops.items[j];
            if (op->family != wanted->family || constraint_allows(&wanted->versions, op->version))
                continue;
            hold = false;
            if (blocking)
                block(check, blocking, op, &wanted->versions);
        }
    }
    return hold;
}

static void check_pass(optp_pass *pass, void *user)
{
    version_check *check = user;
    pass->active.blocked = pass->mismatches = (optp_list){0};
    if (pass->active.rules[0].skipped)
        return;
    all_hold(check, &pass->registered->ops, pass);
    for (int i = 0; i < pass->alternative_count; i++)
        if (all_hold(check, &pass->alternatives[i], NULL))
            return;
    for (int i = 0; i < pass->alternative_count; i++)
        all_hold(check, &pass->alternatives[i], pass);
}

void check_versions(optp_pipeline *pipeline, optp_model *model)
{
    if (!pipeline->reported_mismatches)
        pipeline->reported_mismatches = optp_map_create(pipeline->run_arena);
    version_check check = {.pipeline = pipeline, .reported = pipeline->reported_mismatches};
    bool *seen = OPTP_NEW(scratch(pipeline->context), bool, model->met_ops.count);
    for (int i = 0; i < model->graphs.count; i++)
        collect_ops(&check, seen, model->graphs.items[i]);
    for (int i = 0; i < model->functions.count; i++)
        collect_ops(&check, seen, ((const function *)model->functions.items[i])->body);
    each_pass(pipeline, check_pass, &check);
}
