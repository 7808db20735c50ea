// Making a model from a host's own structures, with no file in between. Passes use rewrite.h.
#ifndef OPTPIPE_BUILD_H
#define OPTPIPE_BUILD_H

#include "optpipe/graph.h"

// An empty model that imports this version of the standard ops.
OPTP_API optp_model *optp_model_create(optp_context *context, int opset);
OPTP_API void optp_model_free(optp_model *model);

// For tensors and types that must last as long as the model.
OPTP_API optp_arena *optp_model_arena(optp_model *model);

// Import a domain before adding its nodes.
OPTP_API bool optp_model_import(optp_model *model, const char *domain, int version);

// The symbolic dim with this name.
OPTP_API optp_dim optp_model_dim(optp_model *model, const char *name);

// What a file can say of an inferred dim. An expression becomes a name, such as "seq + 1", or else
// unknown, if that name would be long or a length in it has none.
OPTP_API optp_dim optp_declarable_dim(optp_model *model, optp_dim dim);

// A tensor of another arena is copied; borrowed elements stay borrowed.
OPTP_API optp_value *optp_add_weight(optp_model *model, const char *name,
                                     const optp_tensor *tensor);

// `type` comes from optp_model_arena, and may be NULL.
OPTP_API optp_value *optp_add_input(optp_region *region, const char *name, const optp_type *type);
OPTP_API bool optp_add_output(optp_region *region, const char *name, optp_value *value,
                              const optp_type *type);

// Appends a node. `op_name` is a full name, and a NULL operand is an empty slot.
OPTP_API optp_node *optp_add_node(optp_region *region, const char *op_name, int operand_count,
                                  optp_value *const *operands, int result_count);

// The kind of attribute follows from the op's signature, or else from the tensor.
OPTP_API bool optp_set_attribute(optp_node *node, const char *name, const optp_tensor *tensor);

// Gives the node an attribute that is a new, empty region.
OPTP_API optp_region *optp_add_region(optp_node *node, const char *name);

// Checks that use lists agree, that every value is defined before it is read, and that each node
// fits its op's signature. The error names the node.
OPTP_API bool optp_model_verify(optp_model *model);

#endif
