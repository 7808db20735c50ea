// What the rules of `lower` build with. These calls read and set the names of the rule's terms.
#ifndef PASSES_LOWER_LOWER_H
#define PASSES_LOWER_LOWER_H

#include "optpipe/pass.h"

// terms.c

optp_dtype dtype_of(const optp_value *value);

optp_value *cast_to(optp_rewriter *rw, optp_value *value, optp_dtype dtype);

// Names a list of one item, the length of an axis: a constant where it is known, so that a model
// with fixed shapes needs no Shape.
void let_length(optp_rewriter *rw, const char *name, optp_value *value, int64_t axis);

// `shape` is a term for lengths, among which a 0 means 0.
optp_value *reshaped(optp_rewriter *rw, optp_value *value, const char *shape);

// The same to the shape of `like`.
optp_value *reshaped_like(optp_rewriter *rw, optp_value *value, optp_value *like);

// Replaces the root's first result, and commits.
bool emit_result(optp_rewriter *rw, optp_value *result);

// Along the list named `axes`, in basic ops.
optp_value *spelled_out_softmax(optp_rewriter *rw, optp_value *logits);

// normalization.c

// Names as `axes` those from `first` to the last.
bool let_axes_from(optp_rewriter *rw, int64_t first, int rank);

// The squares of 16-bit floats overflow, so statistics are taken of floats where the target can.
optp_value *widened(optp_rewriter *rw, optp_value *value);

// Names as `unit` the value with a mean square of 1 from an axis on, and with a mean of 0 if asked.
bool let_unit(optp_rewriter *rw, optp_value *value, int64_t first_axis, bool centres);

// Replaces a further result of the root, if it has it.
void provide_result(optp_rewriter *rw, int index, const char *term);

// Multiplies `unit` by `scale` and adds `bias`, which both run along its axis 1.
optp_value *scaled_by_channel(optp_rewriter *rw, int rank);

// attention.c

typedef struct {
    optp_value *q, *k, *v, *mask, *past_k, *past_v, *valid, *scale, *cap;
} attention_operands;

// Both replace the root, and commit. The pattern has named `scale` and `cap`; or else `cos`, `sin`
// and `positions`.
bool emit_attention(optp_rewriter *rw, attention_operands m);
bool emit_rotary_embedding(optp_rewriter *rw, optp_value *input, bool has_positions);

#endif
