// Nodes that work in any order of axes, given arguments to match, and how to rebuild them in
// another.
#ifndef OPTPIPE_LAYOUT_H
#define OPTPIPE_LAYOUT_H

#include "optpipe/rewrite.h"

// Axis i of a value in the new layout is axis `from[i]` of the old one; `to` is the inverse.
typedef struct {
    int rank;
    int64_t from[OPTP_MAX_RANK], to[OPTP_MAX_RANK];
} optp_layout;

// The layout that a Transpose with this permutation makes.
OPTP_API optp_layout optp_layout_of(int rank, const int64_t *perm);

// The rank at which the node works in any layout; 0 if it does not.
OPTP_API int optp_layout_rank(const optp_node *node);

// How many of such a node's leading operands have a layout.
OPTP_API int optp_layout_operand_count(const optp_node *node);

// Whether runtimes run it as well in the new layout.
OPTP_API bool optp_layout_suits(const optp_node *node, const optp_layout *layout);

// The layout that its results then have: the same, without the axes that it drops.
OPTP_API optp_layout optp_layout_after(const optp_node *node, const optp_layout *layout);

// Stages the node anew, on leading operands that are in the new layout.
OPTP_API optp_node *optp_build_in_layout(optp_rewriter *rw, const optp_node *node,
                                         optp_value *const *operands, const optp_layout *layout);

#endif
