// The state of inference, shared by the files that make up one sweep over a model.
#ifndef INFER_SWEEP_H
#define INFER_SWEEP_H

#include "graph/dim.h"
#include "infer/call.h"
#include "infer/infer.h"

enum { MAX_DOUBTS = 16, RECENT_TYPES = 256 };

typedef struct inference {
    optp_model *model;
    optp_arena *types;   // reset by each sweep
    optp_arena *passing; // what a shape rule allocates, until its node is done
    optp_map *names;     // what each name among the inputs' dims is worth; see declared.c
    int64_t nested_work; // how many more nodes of regions and function bodies may be visited
    const optp_node *last_rejected;
    const optp_node *first_failure; // the node that set `rejected`
    const char *failure_reason;
    bool may_resize; // the lengths that the file declares are only where a caller starts from
    bool rejected;   // a node that always runs cannot

    // Symbols of the inputs that this sweep would have liked to know are not 0.
    optp_dim doubts[MAX_DOUBTS];
    int doubt_count;
    optp_map *failed_trials; // for such a symbol, one more than the fact count at the time

    const optp_type *recent_types[RECENT_TYPES]; // by hash
} inference;

// Where in the model a sweep is.
typedef struct place {
    inference *state;
    const optp_node *caller; // of the function whose body this is, or NULL
    int level;               // of the symbols made here
    bool always_runs;
} place;

// node.c

void infer_input(const place *at, optp_value *input, const optp_type *type);

// Infers a region from what the file says of its inputs; without `shapes`, from their dtypes.
void infer_from_declared_inputs(const place *at, optp_region *region, bool shapes);

// With `refine`, the results keep what their types already say. Returns whether any changed.
bool infer_results(const place *at, optp_node *node, bool refine);

// regions.c

void infer_function_call(optp_call *call);

// Gives true types to the regions that the shape rule did not see through to the end.
void infer_remaining_regions(optp_call *call, bool rule_finished, bool has_rule);

// contents.c

// After the shape rule: works out the elements of small results.
void infer_contents(optp_call *call);

// declared.c

void survey_input_names(inference *state);

// What can be believed of a declared type, which may be NULL. The rest is unknown.
optp_type believed_type(const place *at, const optp_type *declared, bool shapes);

// What the file says of a value, or of an output that it fills; or NULL.
const optp_type *declaration_of(const optp_value *value);

// keep.c

// An equal type that lasts until the next sweep. Most values of a model share a few records.
const optp_type *type_kept(inference *state, const optp_type *type);

// merge.c

const optp_type *merged_type(optp_arena *arena, const optp_type *preferred, const optp_type *other);

// The type without what it says in symbols of `level` and above.
const optp_type *type_below_level(optp_arena *arena, const optp_type *type, int level);

// With dims of its own.
optp_type *type_copy(optp_arena *arena, const optp_type *type);

#endif
