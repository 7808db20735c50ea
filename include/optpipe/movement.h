// What rules ask about the ops that only move data, and how they give a value another shape.
#ifndef OPTPIPE_MOVEMENT_H
#define OPTPIPE_MOVEMENT_H

#include "optpipe/rewrite.h"

// Whether the value is proved to have these dims.
OPTP_API bool optp_has_shape(const optp_value *value, int rank, const optp_dim *dims);

// Whether one node with constant arguments, or none, can give `x` these dims on every input.
OPTP_API bool optp_can_reshape(const optp_value *x, int rank, const optp_dim *dims);

// Stages that node, or returns `x` if it has the dims already. Declines if there is no such node.
// The dims must hold as many elements as `x` does.
OPTP_API optp_value *optp_reshape(optp_rewriter *rw, optp_value *x, int rank, const optp_dim *dims);

// Fills in a target with which a Reshape gives `x` these dims on every input; or returns why there
// is none. `computed` may be NULL. It is the type of a target that does so now, without
// `allowzero`: the inputs on which that one fails need not work.
OPTP_API const char *optp_constant_target(const optp_value *x, int rank, const optp_dim *dims,
                                          const optp_type *computed, int64_t *target);

// Replaces the root with `x` in the root's shape, and commits.
OPTP_API bool optp_emit_reshaped(optp_rewriter *rw, optp_value *x);

// A bit for each axis that a node reduces; 0 if there are none or they are not known.
OPTP_API unsigned optp_reduced_axes(const optp_node *reduction);

// Whether a reduction makes the value, and would give it these dims with the other `keepdims`.
OPTP_API bool optp_keepdims_gives(const optp_value *reduced, int rank, const optp_dim *dims);

// Stages the reduction with the other `keepdims`. The rewrite must leave the old one unused.
OPTP_API optp_value *optp_flip_keepdims(optp_rewriter *rw, optp_value *reduced);

// Whether it is a Transpose that leaves the elements in their order.
OPTP_API bool optp_moves_only_unit_axes(const optp_node *transpose);

// The node's `axis`, counted from the front of operand 0; -1 if that is not known.
OPTP_API int optp_axis_of(const optp_node *node);

// Whether the elements are proved to be 0, 1, 2 and so on, `count` in all.
OPTP_API bool optp_counts_up(const optp_value *indices, optp_dim count);

// Whether the index tuples of a GatherND or ScatterND are proved to name all of `data`, in order.
OPTP_API bool optp_tuples_count_up(const optp_value *tuples, const optp_value *data);

// What a Slice takes of one axis. Where the axis has a fixed length, `start` is within it, and so
// is `end` if the step is positive.
typedef struct {
    bool is_partial; // false if the axis is proved to stay as it is
    int64_t start, end, step;
} optp_cut;

// Fills in a cut for each axis, and returns how many are partial. -1 unless the node is a Slice
// with constant arguments.
OPTP_API int optp_read_cuts(const optp_node *slice, optp_cut cuts[OPTP_MAX_RANK]);

// The axis of a Slice that takes one unbroken run of one axis, with that cut; otherwise -1.
OPTP_API int optp_read_run(const optp_node *slice, optp_cut *cut);

// Stages the Slice that makes these cuts, or returns `x` if none is partial.
OPTP_API optp_value *optp_slice(optp_rewriter *rw, optp_value *x,
                                const optp_cut cuts[OPTP_MAX_RANK]);

// The same for the run from `start` up to `end` on one axis.
OPTP_API optp_value *optp_slice_run(optp_rewriter *rw, optp_value *x, int axis, int64_t start,
                                    int64_t end);

#endif
