// Inferring types, and running nodes on the built-in kernels.
#ifndef OPTPIPE_INFER_H
#define OPTPIPE_INFER_H

#include "optpipe/graph.h"

// Brings optp_value_type up to date for the whole model. A pipeline does this itself.
OPTP_API bool optp_model_infer(optp_model *model);

// Whether a value's type is taken from what the file declares, for want of a shape rule.
OPTP_API bool optp_value_is_taken_as_declared(const optp_value *value);

// Whether a node soon after the If or other `owner` of a region is sure to fail, if the owner's
// results are that region's outputs. For passes, while types are up to date.
OPTP_API bool optp_region_leads_to_failure(optp_node *owner, const optp_region *region);

// What running may still use; it is counted down. Steps stand in for time, so that the same model
// always folds alike.
typedef struct {
    double steps;
    double bytes;
} optp_budget;

// What one fold may use.
OPTP_API optp_budget optp_fold_budget(void);

// The tensor of a value that a node or its regions read, or NULL if there is none.
typedef const optp_tensor *optp_lookup_fn(void *user, const optp_value *value);

typedef struct {
    optp_arena *arena; // holds the results, which may also be views of the operands
    optp_budget budget;
    optp_lookup_fn *lookup; // asked about values that are not constants; may be NULL
    void *user;
    optp_dtype float_result; // if set, the dtype of float results of ops that compute them
    bool rounded;            // set once a kernel has run that a runtime may round differently
    const char *failure;     // why the last node could not be run
    bool may_guess;          // see optp_call_may_guess
    bool may_defer; // a large result may belong to the model, and be computed only when it is read
} optp_evaluator;

// Fills in a tensor for each result that the node has. A false return, for an op with no kernel,
// a bad index or a spent budget, is no error of the context.
OPTP_API bool optp_evaluate(optp_evaluator *evaluator, const optp_node *node,
                            const optp_tensor **results);

#endif
