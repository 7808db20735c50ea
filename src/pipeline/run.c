// Running a pipeline: steps in order, groups until they settle, and types kept current.
#include <time.h>

#include "base/text.h"
#include "graph/dim.h"
#include "infer/infer.h"
#include "pipeline/pipeline.h"

typedef struct {
    optp_pipeline *pipeline;
    optp_rewriter rw;

    // The number of rewrites when types were last inferred afresh, and last brought up to date.
    int64_t inferred_at, refreshed_at;
    int64_t forgotten_at; // and when they were last inferred without earlier facts
    int64_t inferences;
    bool wants_fresh_types;

    // Passes whose rules wait to share a worklist.
    optp_list waiting;
} run;

static void activate(optp_pass *pass, void *user)
{
    const run *run = user;
    const optp_pipeline *pipeline = run->pipeline;
    registered_pass *registered = (registered_pass *)pass->registered;
    bool suits = !run->rw.model->frozen_because && pass_suits_target(pass, pipeline->target) &&
                 pass_suits_model(registered->def, run->rw.model);
    if (suits && registered->is_waiting)
        pass_compile(pipeline->context, registered);
    active_pass *active = &pass->active;
    int count = 1 + registered->rules.count;
    *active = (active_pass){.def = registered->def,
                            .options = pass->options,
                            .is_exact = pass->is_exact,
                            .rules = OPTP_NEW(pipeline->run_arena, active_rule, count),
                            .rule_count = count};
    for (int i = 0; i < count; i++) {
        active_rule *rule = &active->rules[i];
        rule->pass = active;
        rule->compiled = i ? registered->rules.items[i - 1] : NULL;
        rule->name = i ? rule->compiled->def->name : registered->def->name;
        rule->skipped =
            names_contain(&pipeline->skipped, rule->name) ||
            (pass->is_exact && !(registered->def->flags & (OPTP_KEEPS_BITS | OPTP_IS_NEEDED))) ||
            (i ? active->rules[0].skipped : !suits);
        rule->explained =
            active->rules[0].explained || names_contain(&pipeline->explained, rule->name);
    }
}

static void infer(run *run, bool forgets_facts)
{
    optp_rewriter *rw = &run->rw;
    if (forgets_facts || !inference_remembers(rw->model))
        run->forgotten_at = rw->rewrites;
    infer_model(rw->model, forgets_facts);
    run->inferred_at = run->refreshed_at = rw->rewrites;
    run->inferences++;
}

// Each step and each round starts from types inferred afresh, as a second run would see them. So
// a group that has settled leaves nothing for that run to do.
static void provide_types(run *run, const active_pass *pass)
{
    optp_rewriter *rw = &run->rw;
    if (pass->def->flags & OPTP_IGNORES_TYPES && !pass->is_exact)
        return;
    bool forgets_facts = pass->def->flags & OPTP_FORGETS_FACTS && run->forgotten_at != rw->rewrites;
    if (forgets_facts || (run->wants_fresh_types && run->inferred_at != rw->rewrites)) {
        infer(run, forgets_facts);
        mark_what_feeds_phases(rw);
    } else if (run->refreshed_at != rw->rewrites) {
        refresh_types(rw);
    }
    run->refreshed_at = rw->rewrites;
    run->wants_fresh_types = false;
    rw->types_are_kept = true;
}

static void verify_after(const run *run, const active_pass *pass)
{
    optp_context *context = run->rw.context;
    if (!run->pipeline->verify_each)
        return;
    set_error_subject(context, optp_format(scratch(context), "after %s", pass->def->name));
    optp_model_verify(run->rw.model);
    set_error_subject(context, NULL);
}

// A pass that found nothing to do will find nothing until the model or its types change. Returns
// whether they have since `*seen`.
static bool look_again(const run *run, int64_t *seen)
{
    int64_t before = *seen;
    *seen = 1 + run->rw.model->revision + run->inferences;
    return *seen != before;
}

static void run_waiting_rules(run *run)
{
    optp_list *waiting = &run->waiting;
    active_pass *const *passes = (active_pass *const *)waiting->items;
    for (int i = 0; i < waiting->count; i++)
        provide_types(run, passes[i]);
    bool is_due = false;
    for (int i = 0; i < waiting->count; i++)
        is_due |= look_again(run, &passes[i]->seen_by_rules);
    if (is_due) {
        drive_rules(&run->rw, passes, waiting->count);
        verify_after(run, passes[waiting->count - 1]);
    }
    waiting->count = 0;
}

static void run_group(run *run, optp_pass *repeat);

// Its rules, if it has any, are left waiting.
static void start_step(run *run, optp_pass *step)
{
    active_pass *pass = &step->active;
    if (step->group) {
        run_waiting_rules(run);
        run_group(run, step);
        return;
    }
    if (pass->rules[0].skipped)
        return;
    if (pass->def->run) {
        run_waiting_rules(run);
        provide_types(run, pass);
        if (look_again(run, &pass->seen_by_function)) {
            drive_function(&run->rw, pass);
            verify_after(run, pass);
        }
    }
    if (pass->rule_count > 1)
        optp_list_add(scratch(run->rw.context), &run->waiting, pass);
}

// A pass that awaits settling is the last to see the forms that the others work on.
static bool sits_out(run *run, const optp_pass *step, int64_t rewrites_before_round)
{
    if (step->group || step->active.rules[0].skipped ||
        !(step->active.def->flags & OPTP_AWAITS_SETTLING))
        return false;
    run_waiting_rules(run);
    return run->rw.rewrites != rewrites_before_round;
}

// Facts that were learned from nodes that are now gone mostly help, but they also change how dims
// are spelled, and a second run will not have them. Returns whether the facts are now others.
static bool forget_old_facts(run *run)
{
    optp_rewriter *rw = &run->rw;
    if (!inference_remembers(rw->model) || !rw->types_are_kept || run->forgotten_at == rw->rewrites)
        return false;
    uint64_t facts = dim_facts_hash(rw->model);
    infer(run, true);
    return dim_facts_hash(rw->model) != facts;
}

static void run_group(run *run, optp_pass *repeat)
{
    const optp_list *steps = &repeat->group->steps;
    int64_t before = -1;
    for (repeat->rounds = 0; repeat->rounds < repeat->max_rounds && before != run->rw.rewrites;
         repeat->rounds++) {
        before = run->rw.rewrites;
        run->wants_fresh_types = true;
        bool is_last = repeat->rounds + 1 == repeat->max_rounds;
        for (int i = 0; i < steps->count; i++)
            if (is_last || !sits_out(run, steps->items[i], before))
                start_step(run, steps->items[i]);
        run_waiting_rules(run);
        if (before == run->rw.rewrites && !is_last && forget_old_facts(run))
            before = -1;
    }
    if (before != run->rw.rewrites)
        optp_log(run->rw.context, OPTP_LOG_DETAIL,
                 "a group was still changing the model after %d rounds", repeat->max_rounds);
}

static void call_hooks(const run *run, int index, bool after)
{
    optp_pipeline *pipeline = run->pipeline;
    optp_context *context = pipeline->context;
    for (int i = 0; i < pipeline->hooks.count; i++) {
        const hook_pair *pair = pipeline->hooks.items[i];
        optp_hook_fn *hook = after ? pair->after : pair->before;
        scope *own = scope_suspend(context);
        bool goes_on =
            !hook || hook(pair->user, pipeline->steps.items[index], index, run->rw.model);
        scope_resume(own);
        if (!goes_on || context->error)
            fail(context, OPTP_CANCELLED, "the run was cancelled");
    }
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static uint64_t imports_fingerprint(const optp_model *model)
{
    uint64_t hash = 0;
    for (int i = 0; i < model->imports.count; i++)
        hash = optp_hash(&model->imports.items[i].version, sizeof(int), hash);
    return hash;
}

static void run_step(run *run, int index)
{
    optp_pass *step = run->pipeline->steps.items[index];
    optp_rewriter *rw = &run->rw;
    if (rw->model->frozen_because || (!step->group && step->active.rules[0].skipped))
        return;
    call_hooks(run, index, false);
    uint64_t imports = imports_fingerprint(rw->model);
    int64_t rewrites = rw->rewrites;
    double start = now();
    rw->model->touched = true;
    run->wants_fresh_types = true;
    start_step(run, step);
    run_waiting_rules(run);
    step->seconds = now() - start;
    run->pipeline->rewrites = rw->rewrites;
    optp_log(rw->context, OPTP_LOG_DETAIL, "%s: %lld rewrites in %.2f ms", optp_pass_name(step),
             (long long)(rw->rewrites - rewrites), step->seconds * 1e3);
    call_hooks(run, index, true);
    if (imports != imports_fingerprint(rw->model))
        check_versions(run->pipeline, rw->model);
}

static bool has_hidden_state(const optp_node *node)
{
    for (int i = 0; i < node->operand_count || i < node->result_count; i++) {
        const optp_value *operand = optp_node_operand(node, i), *result = optp_node_result(node, i);
        if ((operand && operand->label.is_variable) || (result && result->label.is_variable))
            return !(node->op->traits & OPTP_STATEFUL);
    }
    return false;
}

// A node that breaks its op's signature, touches a variable, or broadcasts as ops did before opset
// 7, becomes opaque. Passes can then trust every node that claims to be an op.
static void set_aside_odd_nodes(const optp_region *region)
{
    optp_model *model = region->model;
    for (optp_node *node = optp_region_first_node(region); node; node = node_walk(node)) {
        const char *detail;
        node->queued = false;
        if (node->op->signature && (node_signature_fault(node, &detail) || has_hidden_state(node) ||
                                    optp_node_attribute(node, "broadcast")))
            node->op = model_opaque_op(model, node->op);
    }
}

bool optp_pipeline_run(optp_pipeline *pipeline, optp_model *model)
{
    ENTER_API(pipeline && model ? pipeline->context : NULL, false);
    arena_clear(pipeline->run_arena);
    pipeline->op_counts = (optp_list){0};
    pipeline->reported_mismatches = NULL;
    pipeline->rewrites = 0;
    run run = {.pipeline = pipeline, .inferred_at = -1, .forgotten_at = -1};
    rewriter_init(&run.rw, model, scratch(pipeline->context));
    each_pass(pipeline, activate, &run);
    if (model->frozen_because && pipeline->steps.count)
        optp_log(pipeline->context, OPTP_LOG_NOTICE, "the model is left as it is: %s",
                 model->frozen_because);
    for (int i = 0; i < model->graphs.count; i++)
        set_aside_odd_nodes(model->graphs.items[i]);
    for (int i = 0; i < model->functions.count; i++)
        set_aside_odd_nodes(((const function *)model->functions.items[i])->body);
    check_versions(pipeline, model);
    count_ops(pipeline->run_arena, &pipeline->op_counts, model, false);

    run.rw.target = pipeline->target;
    run.rw.stop_after = pipeline->stop_after;
    run.rw.last_rewrite = pipeline->last_rewrite;
    for (int i = 0; i < pipeline->steps.count; i++)
        run_step(&run, i);
    count_ops(pipeline->run_arena, &pipeline->op_counts, model, true);
    mention_unsupported_ops(pipeline, model);
    return true;
}
