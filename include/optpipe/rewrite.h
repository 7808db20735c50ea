// Changing a graph: rules, and the rewriter that all edits go through. docs/rules.md has the
// notation.
//
// A rewrite is staged and then committed, so one that is declined changes nothing. After a decline
// the other calls do nothing until the next rewrite begins, so they need no checks in between.
// Nodes and weights that a rewrite leaves unused go with it.
#ifndef OPTPIPE_REWRITE_H
#define OPTPIPE_REWRITE_H

#include "optpipe/graph.h"
#include "optpipe/target.h"

typedef struct optp_rewriter optp_rewriter;

// Rules

typedef struct {
    const char *name;
    const char *pattern;
    const char *replacement; // NULL in a rule with a body
    const char *fields;      // the names whose values `body` is given, in order
    bool (*body)(optp_rewriter *rw, optp_value *const *fields);
} optp_rule;

#define OPTP_REWRITE(name, pattern, replacement)                                                   \
    static const optp_rule name = {#name, pattern, replacement, NULL, NULL}

typedef optp_value *optp_field;

// A rule whose body follows. The body sees the rewriter as `rw`, and the pattern's names that are
// listed here as fields of `m`; `root` always names the result that is matched. It returns what
// optp_emit, optp_commit or optp_decline returns.
#define OPTP_RULE(name, pattern, ...)                                                              \
    typedef struct {                                                                               \
        optp_field __VA_ARGS__;                                                                    \
    } name##_match;                                                                                \
    static bool name##_body(optp_rewriter *rw, name##_match m);                                    \
    static bool name##_entry(optp_rewriter *rw, optp_value *const *fields)                         \
    {                                                                                              \
        name##_match m;                                                                            \
        __builtin_memcpy(&m, fields, sizeof m);                                                    \
        return name##_body(rw, m);                                                                 \
    }                                                                                              \
    static const optp_rule name = {#name, pattern, NULL, #__VA_ARGS__, name##_entry};              \
    static bool name##_body(optp_rewriter *rw, __attribute__((unused)) name##_match m)

// What a pass works with

OPTP_API optp_model *optp_rewriter_model(const optp_rewriter *rw);

// Memory that lasts until the next rewrite begins.
OPTP_API optp_arena *optp_scratch(optp_rewriter *rw);

// Memory that lasts until the pass ends.
OPTP_API optp_arena *optp_pass_arena(optp_rewriter *rw);

// The value of one of the pass's options; a boolean is 0 or 1.
OPTP_API double optp_option(const optp_rewriter *rw, const char *name);

// Whether this rewrite must change no bit: the pipeline asks for that, or the model would amplify
// it.
OPTP_API bool optp_must_be_exact(const optp_rewriter *rw);

// Whether the pass may touch this node: its op's version is in the pass's range, as the pipeline
// narrows it. Patterns and commits check this themselves.
OPTP_API bool optp_understands(const optp_rewriter *rw, const optp_node *node);

OPTP_API const optp_target *optp_rewriter_target(const optp_rewriter *rw);

// Whether the model's opset and the target both have an op, for a dtype as target.h means it, or
// for any if that is OPTP_UNDEFINED. The op's domain need not be imported: a commit sees to that.
// A commit also declines what fails this test, so ask only to choose between ops, or to save work.
OPTP_API bool optp_can_emit(const optp_rewriter *rw, const char *op, optp_dtype dtype);

// Whether the target has a node's op, at its version and for its dtypes.
OPTP_API bool optp_target_runs(const optp_rewriter *rw, const optp_node *node);

// Staging

// Starts a rewrite in a pass that has no pattern to match. `root` is where new nodes go, and what
// messages name; it is NULL in a rewrite of weights alone.
OPTP_API void optp_begin(optp_rewriter *rw, optp_node *root);
OPTP_API optp_node *optp_root(const optp_rewriter *rw);

// Drops the rewrite, and returns false. `reason` is shown by --explain.
OPTP_API bool optp_decline(optp_rewriter *rw, const char *reason);

// Name something for the notation. A later use of a name replaces the earlier; NULL is `none`. A
// number takes the dtype of the place where it lands, and a list is spread as `*name`.
OPTP_API void optp_let(optp_rewriter *rw, const char *name, optp_value *value);
OPTP_API void optp_let_tensor(optp_rewriter *rw, const char *name, const optp_tensor *tensor);
OPTP_API void optp_let_int(optp_rewriter *rw, const char *name, int64_t number);
OPTP_API void optp_let_ints(optp_rewriter *rw, const char *name, int count, const int64_t *items);
OPTP_API void optp_let_float(optp_rewriter *rw, const char *name, double number);
OPTP_API void optp_let_list(optp_rewriter *rw, const char *name, int count,
                            optp_value *const *values);

// A constant to use in this rewrite. The tensor is kept only if the rewrite is.
OPTP_API optp_value *optp_constant(optp_rewriter *rw, const optp_tensor *tensor);

// Stages the nodes that a term describes, and returns its value with its type inferred; a constant
// term is folded instead. NULL after a decline.
OPTP_API optp_value *optp_build(optp_rewriter *rw, const char *term);

// The same for an op with several results, which is never folded.
OPTP_API optp_node *optp_build_node(optp_rewriter *rw, const char *term, int result_count);

// Nodes that are staged from now on go before this one, instead of before the root.
OPTP_API void optp_insert_before(optp_rewriter *rw, optp_node *node);

// Stages copies of a region's nodes, reading `inputs` for its inputs, and fills in `outputs`. The
// body of a function takes its attributes from the root.
OPTP_API void optp_inline(optp_rewriter *rw, optp_region *region, optp_value *const *inputs,
                          optp_value **outputs);

// How to copy a region with a smaller interface.
typedef struct {
    const bool *drop_input;          // for each input; NULL keeps them all
    optp_value *const *input_values; // what to read instead of a dropped input that is used
    const bool *drop_output;
} optp_region_trim;

// Stages a copy of a node with other operands and another number of results, each of its regions
// trimmed alike. `trim` may be NULL.
OPTP_API optp_node *optp_copy_node(optp_rewriter *rw, const optp_node *node, int operand_count,
                                   optp_value *const *operands, int result_count,
                                   const optp_region_trim *trim);

// The same with nothing changed.
OPTP_API optp_node *optp_clone_node(optp_rewriter *rw, const optp_node *node);

// Sets an attribute of a staged node.
OPTP_API void optp_set_staged_attribute(optp_rewriter *rw, optp_node *node, const char *name,
                                        const optp_tensor *tensor);

// All present uses of `old_value` will read `new_value`, which must be equal to it.
OPTP_API void optp_replace(optp_rewriter *rw, optp_value *old_value, optp_value *new_value);

// Replaces each result of `node` with that of `heir`, and erases it.
OPTP_API void optp_replace_node(optp_rewriter *rw, optp_node *node, const optp_node *heir);

// One operand will be `value`, or empty, which must leave the node's results as they are.
OPTP_API void optp_replace_operand(optp_rewriter *rw, optp_node *node, int index,
                                   optp_value *value);

// One output of a region will be `value`, which must be equal to it.
OPTP_API void optp_replace_output(optp_rewriter *rw, optp_region *region, int index,
                                  optp_value *value);

// The rewrite pays only if it leaves this node unused, and is declined otherwise.
OPTP_API void optp_erase(optp_rewriter *rw, optp_node *node);
OPTP_API void optp_erase_weight(optp_rewriter *rw, optp_value *weight);

// A rewrite may add only a few kilobytes of constants beyond those that it frees, so that a shared
// weight is never copied. A pass that keeps its own account lifts that limit.
OPTP_API void optp_allow_growth(optp_rewriter *rw);

// About how many bytes this run has added to the file so far; negative if it has shrunk.
OPTP_API double optp_growth_so_far(const optp_rewriter *rw);

// Checks the staged edits and makes them. False if the rewrite was declined.
OPTP_API bool optp_commit(optp_rewriter *rw);

// Builds a term, replaces the root with it, and commits.
OPTP_API bool optp_emit(optp_rewriter *rw, const char *term);

// Edits that are a rewrite each, with nothing to stage

// Empties an optional result that nothing reads.
OPTP_API void optp_drop_result(optp_rewriter *rw, optp_node *node, int index);

// Drops the functions that nothing calls, and the imports of domains that nothing uses.
OPTP_API void optp_drop_unused_definitions(optp_rewriter *rw);

// Sets what the file will say of a value, or of an output: a copy of `type`, or nothing for NULL.
// It is a tensor type with dims that are numbers, names or unknown. This counts as no rewrite.
OPTP_API void optp_declare(optp_rewriter *rw, optp_value *value, const optp_type *type);
OPTP_API void optp_declare_output(optp_rewriter *rw, optp_region *region, int index,
                                  const optp_type *type);

// Numbers that last for a whole run of a pipeline, under a name of the pass's choosing.
OPTP_API double *optp_run_counter(optp_rewriter *rw, const char *name);

// Questions that many rules ask

// Whether a value's dtype is known to be a float.
OPTP_API bool optp_is_float(const optp_value *value);

// Whether it is a constant whose elements all equal `number`, and there is at least one.
OPTP_API bool optp_is_all(const optp_value *value, double number);

// Its rank, or OPTP_UNRANKED.
OPTP_API int optp_rank(const optp_value *value);

// The length of an axis, which counts from the end if negative; unknown if there is no such axis.
OPTP_API optp_dim optp_length(const optp_value *value, int64_t axis);

// Copies a constant list of at most `capacity` integers, and returns its length; otherwise -1.
OPTP_API int optp_read_list(const optp_tensor *list, int capacity, int64_t *items);

// The same for distinct axes of a tensor of this rank, each made to count from the front.
OPTP_API int optp_read_axes(const optp_tensor *list, int rank, int64_t axes[OPTP_MAX_RANK]);

// Copies the permutation of a Transpose, given or not, and returns its length. Gives -1 for any
// other node, and for a permutation that is unknown or invalid.
OPTP_API int optp_read_perm(const optp_node *node, int64_t perm[OPTP_MAX_RANK]);
OPTP_API bool optp_is_identity_perm(int rank, const int64_t *perm);

// The one element of an integer or boolean value, where every runtime agrees on it; else unknown.
OPTP_API optp_dim optp_sole_element(const optp_value *value);

// Whether two nodes apply one op to the same operands, with equal attributes and regions. Equal
// nodes have equal hashes.
OPTP_API bool optp_node_equal(optp_arena *arena, const optp_node *a, const optp_node *b);
OPTP_API uint64_t optp_node_hash(const optp_node *node);

// Whether a pure node gives the same results just outside its region: it reads nothing that the
// region defines, and is no part of a quantized op.
OPTP_API bool optp_is_invariant(const optp_node *node);

// The body of a Loop or an unbatched Scan, if its inputs and outputs fit the node; else NULL.
OPTP_API optp_region *optp_loop_body(const optp_node *node);

// Whether the node sits between DequantizeLinear and QuantizeLinear, where a runtime would take
// the three as one quantized op. The engine keeps such a node from being rebuilt.
OPTP_API bool optp_is_quantized_unit(const optp_node *node);

#endif
