// Reading a graph. A model holds regions; a region holds nodes in an order that they can run in; a
// node has operands, results and attributes, some of which are regions again. A value has one
// definition, and knows its uses. Names are only labels.
//
// Handles last as long as their model, even once erased; but what a declined rewrite made is gone
// when the next begins. Only a call that takes an arena can fail.
#ifndef OPTPIPE_GRAPH_H
#define OPTPIPE_GRAPH_H

#include "optpipe/context.h"
#include "optpipe/op.h"
#include "optpipe/type.h"

typedef struct optp_model optp_model;
typedef struct optp_region optp_region;
typedef struct optp_node optp_node;
typedef struct optp_value optp_value;
typedef struct optp_use optp_use;
typedef struct optp_attribute optp_attribute;

// Models

OPTP_API optp_context *optp_model_context(const optp_model *model);

// The main graph.
OPTP_API optp_region *optp_model_graph(const optp_model *model);

// The version that the model imports of a domain, or 0. The standard domain is "".
OPTP_API int optp_model_opset(const optp_model *model, const char *domain);

// Whether it is made of TFLite's ops, such as "tfl.CONV_2D", and not of ONNX's.
OPTP_API bool optp_model_is_tflite(const optp_model *model);

// Every node at every depth, each before the nodes in its regions; function bodies are left out.
// The current node may be erased along the way.
OPTP_API optp_node *optp_model_first_node(const optp_model *model);
OPTP_API optp_node *optp_model_next_node(const optp_node *node);
#define OPTP_EACH_NODE(node, model)                                                                \
    for (optp_node *node = optp_model_first_node(model); node; node = optp_model_next_node(node))

// The same for just the nodes of some ops, such as "Loop|Scan". `after` is NULL to find the first.
OPTP_API optp_node *optp_model_find_node(const optp_model *model, const optp_node *after,
                                         const char *op_names);
#define OPTP_EACH_NODE_OF(node, model, op_names)                                                   \
    for (optp_node *node = NULL; (node = optp_model_find_node(model, node, op_names));)

// The weights: values with a stored tensor and no producer. They belong to no region, and any node
// may read them. The current one may be erased along the way.
OPTP_API optp_value *optp_model_first_weight(const optp_model *model);
OPTP_API optp_value *optp_model_next_weight(const optp_value *weight);
#define OPTP_EACH_WEIGHT(weight, model)                                                            \
    for (optp_value *weight = optp_model_first_weight(model); weight;                              \
         weight = optp_model_next_weight(weight))

// The bytes that all of its weights take.
OPTP_API double optp_weight_bytes(const optp_model *model);

// Ids are dense and below these limits, so an array can serve as a side table.
OPTP_API int optp_model_node_id_limit(const optp_model *model);
OPTP_API int optp_model_value_id_limit(const optp_model *model);

// Regions

// The node that has this region as an attribute; NULL for a graph or a function body.
OPTP_API optp_node *optp_region_owner(const optp_region *region);
OPTP_API int optp_region_input_count(const optp_region *region);
OPTP_API optp_value *optp_region_input(const optp_region *region, int index);
OPTP_API int optp_region_output_count(const optp_region *region);
OPTP_API optp_value *optp_region_output(const optp_region *region, int index);

// An output keeps its name, whichever value comes to fill it.
OPTP_API const char *optp_region_output_name(const optp_region *region, int index);
OPTP_API const optp_type *optp_region_output_declared_type(const optp_region *region, int index);
OPTP_API optp_node *optp_region_first_node(const optp_region *region);

// Whether `inner` is `outer`, or lies within it at any depth.
OPTP_API bool optp_region_encloses(const optp_region *outer, const optp_region *inner);

// Nodes

// The next in its region, or NULL. Works on an erased node too.
OPTP_API optp_node *optp_node_next(const optp_node *node);
OPTP_API optp_region *optp_node_region(const optp_node *node);
OPTP_API int optp_node_id(const optp_node *node);
OPTP_API const char *optp_node_name(const optp_node *node); // "" if it has none
OPTP_API const optp_op *optp_node_op(const optp_node *node);
OPTP_API bool optp_node_is_erased(const optp_node *node);

// Whether it is the op with this full name, at a version that the registry knows. NULL is nothing.
OPTP_API bool optp_node_is(const optp_node *node, const char *op_name);
OPTP_API bool optp_node_is_any(const optp_node *node, const char *op_names); // as "Add|Sub"

// Whether its op has any of these traits.
OPTP_API bool optp_node_has_trait(const optp_node *node, unsigned traits);

// Whether its results follow from its operands alone, in its regions and function body too.
OPTP_API bool optp_node_is_pure(const optp_node *node);

// Whether it may be dropped once nothing reads its results: it is pure, or only random.
OPTP_API bool optp_node_is_droppable(const optp_node *node);

// Whether `a` comes before `b`. Both are in one region.
OPTP_API bool optp_node_precedes(const optp_node *a, const optp_node *b);

// The values that it reads, itself or in its regions, and does not define; one for each use.
OPTP_API optp_list optp_outer_reads(optp_arena *arena, const optp_node *node);

// The body of the function that it calls, or NULL.
OPTP_API optp_region *optp_node_callee(const optp_node *node);

// An empty slot, or an index past the end, gives NULL.
OPTP_API int optp_node_operand_count(const optp_node *node);
OPTP_API optp_value *optp_node_operand(const optp_node *node, int index);
OPTP_API int optp_node_result_count(const optp_node *node);
OPTP_API optp_value *optp_node_result(const optp_node *node, int index);

OPTP_API int optp_node_attribute_count(const optp_node *node);
OPTP_API const optp_attribute *optp_node_attribute_at(const optp_node *node, int index);
OPTP_API const optp_attribute *optp_node_attribute(const optp_node *node, const char *name);

// The regions of all its attributes, in order.
OPTP_API int optp_node_region_count(const optp_node *node);
OPTP_API optp_region *optp_node_region_at(const optp_node *node, int index);

// Arguments: what an op takes under a name, whether as an attribute or as an operand at the node's
// version.

// Whether the node itself gives the argument.
OPTP_API bool optp_node_has_argument(const optp_node *node, const char *name);

// The argument, or its default. NULL if there is neither, or if it is an operand and no constant.
OPTP_API const optp_tensor *optp_node_argument(const optp_node *node, const char *name);

// The first number of optp_node_argument, or `fallback`.
OPTP_API int64_t optp_node_int(const optp_node *node, const char *name, int64_t fallback);

// The operand under this name, or NULL.
OPTP_API optp_value *optp_node_operand_named(const optp_node *node, const char *name);

// Attributes

OPTP_API const char *optp_attribute_name(const optp_attribute *attribute);
OPTP_API optp_attribute_kind optp_attribute_kind_of(const optp_attribute *attribute);

// Whether it only repeats the default that its node's op has for it.
OPTP_API bool optp_attribute_is_default(const optp_node *node, const optp_attribute *attribute);

// Numbers and strings are tensors too, of rank 0 or 1. NULL for any other kind.
OPTP_API const optp_tensor *optp_attribute_tensor(const optp_attribute *attribute);

// NULL unless the kind is OPTP_ATTRIBUTE_GRAPH.
OPTP_API optp_region *optp_attribute_region(const optp_attribute *attribute);

// NULL unless the kind is OPTP_ATTRIBUTE_TYPE.
OPTP_API const optp_type *optp_attribute_type(const optp_attribute *attribute);

// Values

OPTP_API int optp_value_id(const optp_value *value);
OPTP_API const char *optp_value_name(const optp_value *value); // "" if it has none yet

// NULL for an input or a weight, and for NULL.
OPTP_API optp_node *optp_value_producer(const optp_value *value);

// Its place among its producer's results, or among its region's inputs.
OPTP_API int optp_value_index(const optp_value *value);

// The region that defines it; NULL for a weight that is no input.
OPTP_API optp_region *optp_value_region(const optp_value *value);
OPTP_API bool optp_value_is_input(const optp_value *value);

// Where a file stores a weight: the innermost region that holds its uses and the place it came
// from.
OPTP_API const optp_region *optp_weight_scope(const optp_value *weight);

// The tensor of a weight or of a Constant node. NULL for all else: for NULL, for a weight that the
// caller may override, and for one that is quantized or cannot be read as plain elements.
OPTP_API const optp_tensor *optp_value_constant(const optp_value *value);

// In TFLite, a value may carry quantization parameters, which say what its elements stand for.
// Two values without any have the same. NULL has none.
OPTP_API bool optp_is_quantized(const optp_value *value);
OPTP_API bool optp_same_quantization(const optp_value *a, const optp_value *b);

// What has been inferred. Never NULL, but it may say nothing. It lasts until the end of the pass.
OPTP_API const optp_type *optp_value_type(const optp_value *value);

// What the file says, which may be stale, or NULL.
OPTP_API const optp_type *optp_value_declared_type(const optp_value *value);

// Whether a node inserted before `node` could read the value.
OPTP_API bool optp_value_reaches(const optp_value *value, const optp_node *node);

// Uses. Being a region's output is one, and so is a read from a nested region.

// Whether any of its results has a use.
OPTP_API bool optp_node_is_read(const optp_node *node);

// Whether it is an output of some graph or region.
OPTP_API bool optp_value_fills_output(const optp_value *value);

OPTP_API int optp_value_use_count(const optp_value *value);
OPTP_API optp_use *optp_value_first_use(const optp_value *value);
OPTP_API optp_use *optp_use_next(const optp_use *use);
#define OPTP_EACH_USE(use, value)                                                                  \
    for (optp_use *use = optp_value_first_use(value); use; use = optp_use_next(use))

// NULL where the use is a region's output.
OPTP_API optp_node *optp_use_node(const optp_use *use);
OPTP_API int optp_use_index(const optp_use *use);

// The node that has the value's only use, or NULL.
OPTP_API optp_node *optp_value_sole_user(const optp_value *value);

#endif
