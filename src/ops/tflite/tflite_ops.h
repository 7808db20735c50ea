// TFLite's builtins. They are registered when one is first asked for, so that other models do not
// pay for them.
#ifndef OPS_TFLITE_TFLITE_OPS_H
#define OPS_TFLITE_TFLITE_OPS_H

#include "ops/ranked.h"

// A node as the ONNX op that it means, at that op's newest version.
typedef struct {
    const char *name;
    const optp_type **operands; // at first the node's own, with room for four more
    int operand_count;
    struct {
        const char *name;
        const optp_tensor *tensor;
    } attributes[3];
    int attribute_count;
} onnx_form;

// Puts the node's arguments where the ONNX op takes them.
typedef void operand_map(optp_call *call, onnx_form *form);

typedef struct {
    const char *name;  // without the domain
    const char *ports; // the part of a signature before its attributes; T is any dtype
    unsigned traits;

    // Either or both. With both, the ONNX op only computes, and its results take the stated shapes.
    optp_call_fn *infer;
    const char *means;

    operand_map *map; // NULL if the operands are in the same places
    optp_call_fn *compute;
} tflite_op;

// Each ends in an entry without a name. A builtin that none lists is opaque.
extern const tflite_op tflite_elementwise_ops[], tflite_movement_ops[], tflite_layer_ops[],
    tflite_other_ops[];

// A behaviour's two functions. Its data is the tflite_op.
void infer_tflite_op(optp_call *call);
void compute_tflite_op(optp_call *call);

// For operand maps

void form_attribute(onnx_form *form, const char *name, const optp_tensor *tensor);
void form_int(optp_call *call, onnx_form *form, const char *name, int64_t number);

// Makes the operand at `index` the last, and a list of int64.
void form_list(optp_call *call, onnx_form *form, int index, optp_dims items);

// The same type under another shape.
const optp_type *reshaped_type(optp_call *call, const optp_type *type, const dim_list *shape);

// For shape rules

// An argument that lists a shape.
dim_list shape_arg(optp_call *call, const char *name);

// The shape that the ONNX op gives result 0.
dim_list onnx_shape(optp_call *call);

#endif
