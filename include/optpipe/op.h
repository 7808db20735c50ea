// Operators: their signatures, version histories, traits, shape rules and kernels.
//
// An op's full name is "Conv" in the standard domain, and "domain.Name" in any other.
#ifndef OPTPIPE_OP_H
#define OPTPIPE_OP_H

#include "optpipe/context.h"
#include "optpipe/memory.h"
#include "optpipe/tensor.h"

// An op as one model uses it: at one version, and perhaps unknown to the registry.
typedef struct optp_op optp_op;

// What a shape rule or kernel is given; see call.h.
typedef struct optp_call optp_call;
typedef void optp_call_fn(optp_call *call);

// An op that is none of the first three is pure.
typedef enum {
    OPTP_OPAQUE = 1 << 0,      // nothing is known: never folded, merged, dropped or looked through
    OPTP_RANDOM = 1 << 1,      // two runs may differ
    OPTP_STATEFUL = 1 << 2,    // reads or changes something outside its operands
    OPTP_ELEMENTWISE = 1 << 3, // one result, each element from the broadcast operands' at its place
    OPTP_COMMUTATIVE = 1 << 4,
    OPTP_RESHAPES = 1 << 5,   // result 0 is operand 0 under another shape
    OPTP_MOVES_DATA = 1 << 6, // only copies elements, so its kernel works on every dtype
    OPTP_QUANTIZES = 1 << 7,  // makes, takes or computes on quantized numbers
    OPTP_EXACT = 1 << 8,      // on floats too, every runtime gives the same bits
} optp_trait;

// Numbered as in ONNX.
typedef enum {
    OPTP_ATTRIBUTE_UNDEFINED,
    OPTP_ATTRIBUTE_FLOAT,
    OPTP_ATTRIBUTE_INT,
    OPTP_ATTRIBUTE_STRING,
    OPTP_ATTRIBUTE_TENSOR,
    OPTP_ATTRIBUTE_GRAPH,
    OPTP_ATTRIBUTE_FLOATS,
    OPTP_ATTRIBUTE_INTS,
    OPTP_ATTRIBUTE_STRINGS,
    OPTP_ATTRIBUTE_TENSORS,
    OPTP_ATTRIBUTE_GRAPHS,
    OPTP_ATTRIBUTE_SPARSE_TENSOR,
    OPTP_ATTRIBUTE_SPARSE_TENSORS,
    OPTP_ATTRIBUTE_TYPE,
    OPTP_ATTRIBUTE_TYPES,
} optp_attribute_kind;

// One version of an op. Its signature is "inputs -> outputs; attributes; type variables":
//
//   X:T, W:T, B?:T -> Y:T; auto_pad:string='NOTSET', group:int=1, pads?:ints; T=float|double
//
// `?` marks what may be left out, and `*` an input or output that repeats. A type is a variable, or
// dtypes joined by `|`, among them "sequence", "optional", "map" and "any"; repeats under "any" may
// differ. The signature "removed" ends an op's life.
typedef struct {
    const char *name; // the full name
    int version;
    const char *signature;
} optp_checkpoint;

// A change of meaning at a checkpoint, which its signature does not show.
typedef struct {
    const char *name;
    int version;
    const char *note;
} optp_behaviour_change;

// What an op does, at all of its versions.
typedef struct {
    const char *name;
    unsigned traits;
    optp_call_fn *infer;   // the shape rule; without one, only dtypes are inferred
    optp_call_fn *compute; // the kernel; without one, the op is never folded
    const void *data;      // for optp_call_data, so that similar ops can share functions
} optp_behaviour;

// Register before loading the models that use them. The tables are borrowed, and must outlast the
// context. An op's checkpoints come in rising order, and before its behaviour or changes; an op
// with no behaviour is opaque.
OPTP_API bool optp_register_checkpoints(optp_context *context, const optp_checkpoint *checkpoints,
                                        int count);
OPTP_API bool optp_register_behaviours(optp_context *context, const optp_behaviour *behaviours,
                                       int count);
OPTP_API bool optp_register_behaviour_changes(optp_context *context,
                                              const optp_behaviour_change *changes, int count);

// Says how far the registry knows a domain. In a model that imports a later version, the domain's
// ops have no known version and are opaque.
OPTP_API bool optp_register_domain(optp_context *context, const char *domain, int newest_version);

// Treats later standard opsets as `opset`, in the models loaded from now on.
OPTP_API bool optp_assume_opset(optp_context *context, int opset);

OPTP_API const char *optp_op_name(const optp_op *op); // the full name
OPTP_API int optp_op_version(const optp_op *op);      // its checkpoint's; 0 if it has none
OPTP_API unsigned optp_op_traits(const optp_op *op);

// The registered ops, in the order of registration. Past the end comes NULL.
OPTP_API const char *optp_registered_op(const optp_context *context, int index);

// Fails, suggesting the nearest name, unless the op is registered.
OPTP_API bool optp_require_op(optp_context *context, const char *name);

// An op's checkpoints, oldest first. Past the end, or for an unknown op, comes NULL.
OPTP_API const optp_checkpoint *optp_op_checkpoint(const optp_context *context, const char *name,
                                                   int index);

typedef enum {
    OPTP_NEW_INPUT,
    OPTP_MODIFIED_INPUT,
    OPTP_DELETED_INPUT,
    OPTP_NEW_OUTPUT,
    OPTP_MODIFIED_OUTPUT,
    OPTP_DELETED_OUTPUT,
    OPTP_NEW_ATTRIBUTE,
    OPTP_MODIFIED_ATTRIBUTE,
    OPTP_DELETED_ATTRIBUTE,
    OPTP_BEHAVIOUR_CHANGED,
} optp_update_kind;

typedef struct {
    optp_update_kind kind;
    const char *name; // of the input, output or attribute; "" for a change of behaviour
    const char *note;
} optp_update;

// What changed at a checkpoint, as a list of optp_update that lasts as long as the context.
OPTP_API const optp_list *optp_checkpoint_updates(optp_context *context,
                                                  const optp_checkpoint *checkpoint);

// Such as "new input".
OPTP_API const char *optp_update_kind_name(optp_update_kind kind);

#endif
