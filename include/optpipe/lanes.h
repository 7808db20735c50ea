// Following single elements back through the ops that only move data within a row.
//
// A row is what the last axes of a tensor hold, where their lengths are fixed. A lane is one place
// in every row.
#ifndef OPTPIPE_LANES_H
#define OPTPIPE_LANES_H

#include "optpipe/rewrite.h"

typedef struct {
    optp_value *value;
    int64_t width; // of a row
    int64_t index;
    bool is_negated;
} optp_lane;

// The first of the last axes that hold `width` elements together; -1 if there are no such axes.
OPTP_API int optp_row_axis(const optp_value *value, int64_t width);

// Moves a lane to the operand that it is a copy of, through a Neg, reshape, Concat, Split, Slice,
// Gather, Expand or Tile that keeps the rows as they are. False if there is no such node.
OPTP_API bool optp_lane_step(optp_lane *lane);

// Where a lane comes from, after a bounded number of such steps.
OPTP_API optp_lane optp_lane_source(optp_lane lane);

// Whether they are one place in one value, whatever their signs.
OPTP_API bool optp_same_lane(optp_lane a, optp_lane b);

// The ops that lanes are followed through, for a pass's `.ops`, besides the reshapes.
#define OPTP_LANE_OPS                                                                              \
    "Neg 6-13, Concat 4-13, Split 2-18, Slice 1-13, Gather 1-13, Expand 8-13, Tile 6-13"

#endif
