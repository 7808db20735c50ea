// Facts about a model: what it is made of, what it costs to run, and whether it is sound. None of
// these reads a large weight. Results last as long as the model.
#ifndef OPTPIPE_INSPECT_H
#define OPTPIPE_INSPECT_H

#include "optpipe/pipeline.h"

typedef struct {
    const char *name;
    const char *type; // as declared, such as "float[batch,3]"
} optp_port;

typedef struct {
    const char *domain;
    int version;
} optp_import;

typedef struct {
    int64_t ir_version;        // 0 in a format that has none
    optp_list imports;         // of optp_import
    optp_list inputs, outputs; // of optp_port; inputs that have a default are left out
    optp_list ops;             // of optp_op_count, by name, with the count in `before`
    double nodes;
    double parameters, parameter_bytes; // in weights and Constant nodes
} optp_summary;

OPTP_API const optp_summary *optp_model_summarize(optp_model *model);

// Changes the model: fixes each dynamic dim of its inputs at 1 on a first axis and at `length` on
// any other, or else at the lowest length that the model is not known to refuse.
OPTP_API bool optp_fix_dynamic_dims(optp_model *model, int64_t length);

// Of one run of the main graph. Inline functions and fix dynamic dims first: what they hide is
// not counted.
typedef struct {
    double flops;      // two for a multiply-add, one for an element of other arithmetic
    double peak_bytes; // of the inputs and results alive at once, with nodes run in order
    int uncounted; // nodes with regions, unknown ops or unknown shapes; they add to both figures
} optp_cost;

OPTP_API bool optp_model_cost(optp_model *model, optp_cost *cost);

// From the inferred type. Negative if it is not known.
OPTP_API double optp_value_bytes(const optp_value *value);

// As optp_model_verify, and also fails on a standard op that the model's opset lacks, on a dtype
// that an op does not take, and on a node that no input lets run. The error names the node.
OPTP_API bool optp_model_validate(optp_model *model);

// For messages: "Conv 'conv1'", or "Conv that makes 'y'".
OPTP_API const char *optp_node_text(optp_arena *arena, const optp_node *node);

#endif
