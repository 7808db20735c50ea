// Type inference, as the rewriter and the pass manager drive it.
#ifndef INFER_INFER_H
#define INFER_INFER_H

#include "graph/graph.h"
#include "optpipe/infer.h"

// Infers every type afresh from the inputs, learning facts as it goes. Earlier types are freed.
// Bounds on the inputs' dims that earlier runs proved are kept, unless `forget_facts`.
void infer_model(optp_model *model, bool forget_facts);

// Whether there is anything for `forget_facts` to forget.
bool inference_remembers(const optp_model *model);

// After infer_model: the first node that always runs and cannot, or NULL.
const optp_node *infer_first_failure(const optp_model *model, const char **reason);

// As infer_model, for a TFLite model whose inputs are not resized. Passes must not see these types.
void infer_at_declared_sizes(optp_model *model);

// Infers the results of one node, linked or not, from its operands' types as they stand. Learns no
// facts. What a result's type already says is true, so it is only made more precise. Returns
// whether any of them changed.
bool infer_node(optp_node *node);

// A type that says all that either of two true descriptions of one value says; one of the two, if
// that will do.
const optp_type *infer_merged(optp_model *model, const optp_type *preferred,
                              const optp_type *other);

#endif
