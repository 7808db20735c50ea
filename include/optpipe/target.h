// Targets: tables of the ops, versions and dtypes that a runtime has. Rules emit only what a
// pipeline's target has, and the `lower` pass rewrites what it lacks. docs/targets.md has the
// format of a profile.
//
// A version is that of an op's checkpoint. A dtype is that of the op's first operand, or else
// result, for which its signature leaves a choice: the data of Gather, and the values of Where.
#ifndef OPTPIPE_TARGET_H
#define OPTPIPE_TARGET_H

#include <limits.h>

#include "optpipe/graph.h"

typedef struct optp_target optp_target;

#define OPTP_DEFAULT_TARGET "onnx"

#define OPTP_DTYPE_BIT(dtype) ((uint64_t)1 << (dtype))
#define OPTP_ALL_DTYPES UINT64_MAX
#define OPTP_LAST_VERSION INT_MAX

// A range of an op's versions, and the dtypes that run at them.
typedef struct {
    int first_version, last_version;
    uint64_t dtypes; // an OPTP_DTYPE_BIT for each
    int last_opset;  // for an op that does not load in every opset of its version; otherwise 0
} optp_support;

// A target with no ops, or with a copy of those of `base`.
OPTP_API optp_target *optp_target_create(optp_context *context, const char *name,
                                         const optp_target *base);

// A built-in profile by name, or else a JSON file.
OPTP_API optp_target *optp_target_load(optp_context *context, const char *name_or_path);
OPTP_API optp_target *optp_target_parse(optp_context *context, const char *json, size_t size);
OPTP_API void optp_target_free(optp_target *target);

OPTP_API const char *optp_target_name(const optp_target *target);

// Adds to what the target has of a registered op, which goes by its full name.
OPTP_API bool optp_target_insert(optp_target *target, const char *op, optp_support support);
OPTP_API bool optp_target_remove(optp_target *target, const char *op);

// Version 0 and OPTP_UNDEFINED each stand for any.
OPTP_API bool optp_target_has(const optp_target *target, const char *op, int version,
                              optp_dtype dtype);

// Whether it has a node's op at the node's version and inferred dtypes; regions are not looked at.
OPTP_API bool optp_target_has_node(const optp_target *target, const optp_node *node);

// What it has of an op, in the order of insertion. Past the end comes NULL.
OPTP_API const optp_support *optp_target_get(const optp_target *target, const char *op, int index);

// The names of its ops, in the order of their registration. The list lasts until the target
// changes.
OPTP_API const optp_list *optp_target_list(optp_target *target);

#endif
