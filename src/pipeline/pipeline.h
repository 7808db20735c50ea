// The records behind pipelines and their passes.
#ifndef PIPELINE_PIPELINE_H
#define PIPELINE_PIPELINE_H

#include "optpipe/pipeline.h"
#include "pipeline/constraint.h"
#include "rewrite/rewriter.h"

typedef struct {
    const op_family *family;
    constraint versions;
} op_constraint;

// All of them must hold.
typedef struct {
    op_constraint *items;
    int count;
} op_constraints;

typedef struct {
    const optp_pass_def *def;
    op_constraints ops;
    optp_list rules; // of compiled_rule
    bool is_waiting; // to be compiled, until a model needs it
} registered_pass;

void register_builtin_pass(optp_context *context, const optp_pass_def *def);
void pass_compile(optp_context *context, registered_pass *pass);

// Whether the pass is for the model's format.
bool pass_suits_model(const optp_pass_def *def, const optp_model *model);

struct optp_pass {
    optp_arena *arena;
    const registered_pass *registered; // NULL in a group
    double *options;
    op_constraints *alternatives; // from the pipeline; any one must hold
    int alternative_count;
    bool mismatch_is_error, is_exact;
    const char *targets, *excluded_targets; // from the pipeline, as in optp_pass_def

    optp_pipeline *group;
    int max_rounds;

    // In the last run
    active_pass active;
    optp_list mismatches; // of messages
    double seconds;
    int rounds;
};

typedef struct {
    optp_hook_fn *before, *after;
    void *user;
} hook_pair;

struct optp_pipeline {
    optp_context *context;
    optp_arena *arena;
    const char *name;
    optp_list steps;
    optp_list skipped, explained; // names of passes and rules
    optp_list hooks;
    const optp_target *target; // NULL for the default
    int64_t stop_after;
    rewrite_observer last_rewrite;
    bool verify_each;

    optp_arena *run_arena; // all that the last run left
    optp_list op_counts;
    optp_map *reported_mismatches;
    int64_t rewrites;
};

// Registers the passes that the process has announced.
void register_announced_passes(optp_context *context);

// Fails unless the pass has a range for every op that the rule matches.
void pass_add_rule(optp_arena *arena, registered_pass *pass, const optp_rule *rule);

// Each is freed when the innermost public call ends, unless it has been given a longer life.
optp_pipeline *pipeline_create(optp_context *context);
optp_pass *pass_create(optp_context *context, const registered_pass *registered);

// Returns what is wrong with the name or the value, or NULL.
const char *pass_set_option(optp_pass *pass, const char *name, double value, bool is_bool);

// Calls `visit` for each pass that is no group, in order.
void each_pass(const optp_pipeline *pipeline, void (*visit)(optp_pass *pass, void *user),
               void *user);

// Whether both the pass and its step allow the target.
bool pass_suits_target(const optp_pass *pass, const optp_target *target);

void mention_unsupported_ops(const optp_pipeline *pipeline, optp_model *model);

// Finds the ops that each pass must leave alone in this model, and reports or refuses them.
void check_versions(optp_pipeline *pipeline, optp_model *model);

// Adds the model's nodes to a list of optp_op_count that lives in `home`.
void count_ops(optp_arena *home, optp_list *counts, optp_model *model, bool is_after);

#endif
