// Joining tensors along an axis and cutting them apart, for Concat, Split, sequences and loops.
#ifndef OPS_PIECES_H
#define OPS_PIECES_H

#include "ops/operands.h"

// Copies `length` places along an axis between tensors that agree on the other axes.
void copy_along(optp_tensor *to, int64_t to_first, const optp_tensor *from, int64_t from_first,
                int64_t length, int axis);

// Fills `to` with the given places along the middle axis of `from`.
void copy_layers(optp_tensor *to, const optp_tensor *from, axis_view view, const int64_t *places,
                 int64_t count);

// Gives up unless `piece` has the shape of `whole` on all axes but one.
void check_piece(optp_call *call, const optp_tensor *whole, const optp_tensor *piece, int axis);

// A new tensor that has `length` places of `whole` along an axis.
const optp_tensor *cut_piece(optp_call *call, const optp_tensor *whole, int axis, int64_t first,
                             int64_t length);

// The same for one place, without the axis.
const optp_tensor *cut_layer(optp_call *call, const optp_tensor *whole, int axis, int64_t place);

// At least one tensor, joined along one of their axes or stacked along a new one.
const optp_tensor *join_pieces(optp_call *call, const optp_tensor *const *pieces, int64_t count,
                               int64_t axis, bool new_axis);

// Makes a result a sequence or an optional, and returns its items for the caller to fill in.
const optp_tensor **set_nested_output(optp_call *call, int index, int64_t count);

// The items of a sequence or an optional.
const optp_tensor *const *nested_items(optp_call *call, const optp_tensor *nested);

#endif
