// The inside of a target, and what the rewriter asks of one.
#ifndef TARGET_TARGET_H
#define TARGET_TARGET_H

#include "graph/graph.h"
#include "optpipe/target.h"

typedef struct {
    optp_support *rows;
    int count;
} op_support;

struct optp_target {
    optp_context *context;
    optp_arena *arena;
    const char *name;
    optp_list bases; // the names of the targets that it extends, at any remove
    op_support *ops; // by the id of the family
    int op_limit;
    optp_list listed;
};

// It is freed when the innermost public call ends, unless it has been given a longer life.
optp_target *target_create(optp_context *context);

// What it has of an op, to be changed.
op_support *target_entry(optp_target *target, const op_family *family);

// NULL stands for the default target, which is parsed the first time that this needs it.
const optp_target *target_or_default(optp_context *context, const optp_target *target);

// Whether the table has an op, in a model that imports its domain at `opset`.
bool target_has_op_at(const optp_target *target, const optp_op *op, optp_dtype dtype, int opset);

// Whether the target has an op, for a dtype that its signature allows too.
bool target_has_op(const optp_target *target, const optp_model *model, const optp_op *op,
                   optp_dtype dtype);

// The dtype under which a node of a known op is looked up.
optp_dtype target_dtype_of(const optp_node *node);

#endif
