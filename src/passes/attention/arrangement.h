// How the four axes of an attention operand lie in a tensor. A reshape leaves their order alone,
// and a Transpose moves whole groups of them, so a run of either comes down to one order.
#ifndef PASSES_ATTENTION_ARRANGEMENT_H
#define PASSES_ATTENTION_ARRANGEMENT_H

#include "optpipe/pass.h"

// PART tells queries, keys and values apart where they are packed into one tensor.
typedef enum { BATCH, HEADS, TIME, WIDTH, PART, HEAD_AXIS_COUNT } head_axis;

typedef struct {
    optp_dim length[HEAD_AXIS_COUNT]; // of each axis
    head_axis order[HEAD_AXIS_COUNT]; // outermost first
    int count;                        // in `order`
    int rank;                         // the tensor's own shape, which may merge or split axes
    optp_dim dims[OPTP_MAX_RANK];
} arrangement;

// The two that fused ops take: [batch, heads, time, width], and [batch, time, heads * width].
arrangement heads_apart(const optp_dim length[HEAD_AXIS_COUNT]);
arrangement heads_side_by_side(const optp_dim length[HEAD_AXIS_COUNT]);

// Each of these changes the arrangement in place, and returns false if it cannot.

// The same order, under the shape of `value`.
bool arrange_as(arrangement *layout, const optp_value *value);

// From a reshape's or Transpose's operand to its result, and back.
bool arrange_after(arrangement *layout, const optp_node *node);
bool arrange_before(arrangement *layout, const optp_node *node);

// Before each head was repeated `times` in a row, along this axis of the tensor.
bool arrange_unrepeated(arrangement *layout, int axis, int64_t times);

// Before the tensor was cut out of `parts` like it, along this axis.
bool arrange_packed(arrangement *layout, int axis, int64_t parts);

bool same_axis_order(const arrangement *a, const arrangement *b);

// Whether the node only gives its operand another shape, or the same.
bool only_reshapes(const optp_node *node);

// The number of nodes that lead from one arrangement to another, or NO_WAY.
enum { NO_WAY = 1000 };
int rearranging_cost(const arrangement *from, const arrangement *to);
optp_value *rearrange(optp_rewriter *rw, optp_value *value, const arrangement *from,
                      const arrangement *to);

#endif
