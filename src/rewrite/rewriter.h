// The inside of the rewriter, shared by the matcher, the builder and the driver.
#ifndef REWRITE_REWRITER_H
#define REWRITE_REWRITER_H

#include "graph/graph.h"
#include "optpipe/pass.h"
#include "rewrite/notation.h"

// What values are made by: a bit for constants, and others for ops and classes of them.
typedef uint64_t origin_set;

// A pattern can match at a node only if, for each need, an operand has one of those origins.
typedef struct {
    origin_set needs[3];
    int count;
} screen;

origin_set operand_origins(const optp_node *node);
screen screen_of_pattern(const term *root);

static inline bool passes_screen(const screen *screen, origin_set origins)
{
    for (int i = 0; i < screen->count; i++)
        if (!(screen->needs[i] & origins))
            return false;
    return true;
}

// A rule with its notation parsed.
typedef struct {
    const optp_rule *def;
    const program *pattern;
    screen screen;
    optp_list root_families; // empty if the root may be any op
    uint8_t field_slots[MAX_NAMES];
    int field_count;
} compiled_rule;

// A rule, or a pass's own function, in one run.
typedef struct {
    const char *name;
    const compiled_rule *compiled; // NULL for the function
    const struct active_pass *pass;
    bool skipped, explained;
    int64_t rewrites;
} active_rule;

// A pass in one run.
typedef struct active_pass {
    const optp_pass_def *def;
    const double *options;
    bool is_exact;
    optp_list blocked;  // of optp_op: in the model at a version that it must leave alone
    active_rule *rules; // the function first, and then the rules
    int rule_count;
    int64_t seen_by_function, seen_by_rules; // the model's state when each last started
} active_pass;

// A constant that exists only within a rewrite. It becomes a weight where a node comes to read it.
typedef struct {
    optp_value value;   // its id is -1
    optp_dtype nominal; // what it narrows to if its place does not say; undefined in a bare number
    optp_value *weight; // what it became
} loose_constant;

typedef struct {
    const char *name;
    optp_value *value;
    optp_value *const *list;
    int list_count; // -1 unless it is a list
} binding;

// Either all uses of a value, or one use.
typedef struct {
    optp_value *old_value, *new_value;
    optp_use *use;
} replacement;

typedef struct {
    optp_node *root;
    optp_node *position; // new nodes go before it
    const char *declined;
    bool may_grow;
    binding *bindings;
    int binding_count, binding_capacity;
    optp_list nodes; // each one's `next` is the node that it will go before
    replacement *replacements;
    int replacement_count;
    optp_list must_die; // nodes
    optp_list matched;  // nodes that the rewrite rests on; kept only for an observer
    optp_list dropped_weights;
    bool has_made_parts; // nodes or values, since `before`
    model_mark before;
} staged_edits;

// Shown the last rewrite that is allowed, with the nodes that it matched, just before it is made.
typedef struct {
    void (*see)(void *user, const active_rule *rule, const optp_list *nodes);
    void *user;
} rewrite_observer;

// What op_to_emit gave, while the model had this many imports.
typedef struct {
    const op_family *family;
    const optp_op *op;
    int import_count;
} emitted_op;

enum { EMITTED_OPS = 64, NAMED_OPS = 61 };

struct optp_rewriter {
    rewrite_observer last_rewrite;
    optp_model *model;
    optp_context *context;
    const optp_target *target; // NULL for the default
    optp_arena *scratch, *pass_arena;
    optp_map *counters;
    emitted_op *emitted_ops;     // the latest in this step, by the id of the family
    const op_family **named_ops; // the latest that rules asked about, by the address of the name

    active_rule *rule;
    staged_edits edits;

    optp_node *queue;
    bool queueing; // only while rules are being driven
    bool types_are_kept;
    bool is_tflite;

    int64_t attempts, rewrites, stop_after;
    int64_t whole_growth; // in bytes, by all rewrites
    int64_t growth; // in bytes of constants, by the rewrites that keep no account of their own
};

void rewriter_init(optp_rewriter *rw, optp_model *model, optp_arena *arena);

void note_matched(optp_rewriter *rw, const optp_node *node);

// Sets is_sensitive. Types must have been inferred.
void mark_what_feeds_phases(optp_rewriter *rw);

// Why an exact pipeline must not do this, or NULL.
const char *inexact_removal(const optp_node *node);
const char *inexact_replacement(const replacement *r);
const char *inexact_move(const optp_node *node);

// Estimates, in bytes of the file.
int64_t bytes_of_node(const optp_node *node);
int64_t growth_by_renaming(const replacement *r);

// Counts and logs a rewrite. False, with nothing counted, if it must not be made.
bool rewriter_admit(optp_rewriter *rw);

// Before and after a pass's function, or a worklist.
void rewriter_open(optp_rewriter *rw, active_rule *rule);
void rewriter_close(optp_rewriter *rw);

// Clears what is staged, and leaves the scratch arena alone.
void rewriter_restart(optp_rewriter *rw, optp_node *root);

const binding *binding_find(optp_rewriter *rw, const char *name);

static inline loose_constant *as_loose(const optp_value *value)
{
    return value && value->id < 0 ? (loose_constant *)value : NULL;
}

optp_value *loose_create(optp_rewriter *rw, const optp_tensor *tensor, optp_dtype nominal);

// A constant's tensor in `dtype`, or in its own if that is undefined. Declines if it does not fit.
const optp_tensor *constant_narrowed(optp_rewriter *rw, const optp_value *constant,
                                     optp_dtype dtype);

// The value itself, or the weight that a loose constant becomes.
optp_value *settle(optp_rewriter *rw, optp_value *value, optp_dtype dtype);

// A node's arguments, with each of them in its slot.
typedef struct {
    const optp_op *op;
    optp_value **operands;
    int operand_count;
    struct named_argument {
        const char *name;
        optp_value *value;
    } attributes[MAX_ARGUMENTS];
    int attribute_count;
} placed_call;

// Runs an op on constants, wide, and gives a loose constant.
optp_value *fold_call(optp_rewriter *rw, const placed_call *call);
optp_value *fold_along(optp_rewriter *rw, optp_value *vector, const optp_value *like,
                       const optp_value *axis);

// Sets the call's attributes, but for those at their default.
void set_attributes(optp_rewriter *rw, optp_node *node, const placed_call *call);

// Copies an attribute onto a staged node, unless it has one of that name.
void copy_attribute(optp_rewriter *rw, optp_node *to, const optp_attribute *attribute);

// The op as the model has it, or will once it imports the op's domain.
const optp_op *op_to_emit(const optp_rewriter *rw, const op_family *family);

// The model's imports, and those that these staged nodes add.
opset_imports imports_with(optp_rewriter *rw, const optp_list *nodes);

// The region that new nodes and values go in. Unless the rewrite is made, they are freed at the
// next restart.
optp_region *staging_region(optp_rewriter *rw);

// Adds a finished node to the rewrite, and infers its results.
void stage_node(optp_rewriter *rw, optp_node *node);

// Whether a rewrite that is being staged made it.
bool is_new(const optp_value *value);

// False for a node on quantized values, unless the pass takes those.
bool may_touch(const optp_rewriter *rw, const optp_node *node);

// Why a replacement or a new node cannot be had, though its elements are right; or NULL.
const char *identity_fault(const optp_rewriter *rw, const replacement *r);
const char *dialect_fault(const optp_rewriter *rw, const optp_node *node);

// A new version of a TFLite node gives the same kind of numbers, which only its results tell.
void inherit_result_types(const optp_rewriter *rw, optp_node *node, const optp_node *like);

const compiled_rule *rule_compile(optp_arena *arena, const optp_rule *rule);

// Calls `visit` for each op that a pattern names.
void pattern_each_op(const program *pattern,
                     void (*visit)(const void *user, const op_family *family), const void *user);

// Tries one rule at one node. True if it made a rewrite.
bool rule_try(optp_rewriter *rw, active_rule *rule, optp_node *node);

void queue_node(optp_rewriter *rw, optp_node *node);

// Infers again the nodes whose operands have changed.
void refresh_types(optp_rewriter *rw);

// Runs a pass's own function.
void drive_function(optp_rewriter *rw, active_pass *pass);

// Applies the rules of these passes from one worklist, until none fires.
void drive_rules(optp_rewriter *rw, active_pass *const *passes, int count);

#endif
