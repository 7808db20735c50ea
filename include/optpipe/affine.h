// For passes that move a constant factor or addend from one place in a graph to another.
#ifndef OPTPIPE_AFFINE_H
#define OPTPIPE_AFFINE_H

#include "optpipe/rewrite.h"

// Whether a constant may move

// Whether it is a float of at least single precision, which has range and digits to spare.
OPTP_API bool optp_is_wide_float(const optp_value *value);

// Whether a constant is finite, and too near 1 to cause or prevent an overflow in practice.
OPTP_API bool optp_is_mild_factor(const optp_value *constant);

// Whether a constant is too small to round away what it is added to.
OPTP_API bool optp_is_mild_addend(const optp_value *constant);

// Whether the value is soon rounded to an integer or to a length, where a change in its last digit
// can make a difference of one.
OPTP_API bool optp_is_rounded_later(const optp_value *value);

// Whether the node is the `* 0.5` of a spelled-out Gelu or the `+ 3` of a hard sigmoid. Runtimes
// and other passes know these activations by their constants.
OPTP_API bool optp_is_part_of_activation(const optp_node *node);

// Whether the node is a Softmax over the last axis alone. NULL is not.
OPTP_API bool optp_is_softmax_of_rows(const optp_node *node);

// Moving it

// What a node does if it computes `x * scale + shift` with constants. They broadcast into `x`, and
// one of them may be NULL.
typedef struct {
    optp_value *x, *scale, *shift;
} optp_affine;

// The pattern of the nodes that optp_read_affine can read.
#define OPTP_AFFINE_STEP                                                                           \
    "Add|Sub|Mul|Div(x, #k) | Sub(#k, x) | Neg(x) |"                                               \
    "BatchNormalization(x, #gamma, #beta, #mean, #var, epsilon=eps, momentum=_)"

// Reads a root that has matched OPTP_AFFINE_STEP with this `x`, unless it must stay where it is.
// This and the calls below return false after declining.
OPTP_API bool optp_read_affine(optp_rewriter *rw, optp_value *x, optp_affine *step);

// Whether the node is a Transpose or only changes a shape.
OPTP_API bool optp_only_rearranges(const optp_node *node);

// Moves a step from one side of such a node to the other: `to` is its operand or its result, and
// becomes the step's `x`. A step can also go from a part of a Split to the whole.
OPTP_API bool optp_carry_affine(optp_rewriter *rw, const optp_node *node, optp_value *to,
                                optp_affine *step);

// Names the step's constants `scale` and `shift`, as vectors as long as that axis of its `x`. They
// must vary along no other. A missing one is ones or zeros.
OPTP_API bool optp_let_channels(optp_rewriter *rw, const optp_affine *step, int axis,
                                int64_t length);

#endif
