// Moving a model to a later version of the standard ops, so that a pipeline can use the newer ones.
#ifndef OPTPIPE_OPSET_H
#define OPTPIPE_OPSET_H

#include "optpipe/graph.h"
#include "optpipe/target.h"

// Takes each node, in regions and functions too, through its op's checkpoints up to `opset`, and
// raises the IR version to match. Functions are inlined if a node of theirs can be moved no other
// way. `target` may be NULL for the default.
//
// Fails with OPTP_VERSION_MISMATCH, and leaves the opset as it was, if the model has a later one,
// if a node's meaning cannot be kept, or if the target has a node's op only at its older version.
// After OPTP_OUT_OF_MEMORY, the model is good only for being freed.
OPTP_API bool optp_model_raise_opset(optp_model *model, int opset, const optp_target *target);

#endif
