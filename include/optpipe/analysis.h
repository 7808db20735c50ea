// Cut points, partitions and drawings. These calls are in liboptpipe-analysis, which links igraph.
// A host that uses igraph itself must not do so while one of them runs.
//
// Results last as long as the (first) model.
#ifndef OPTPIPE_ANALYSIS_H
#define OPTPIPE_ANALYSIS_H

#include "optpipe/parts.h"
#include "optpipe/target.h"

// The inner values that every path from an input to an output crosses, in order.
OPTP_API const optp_list *optp_cut_points(optp_model *model);

// A list of optp_part in an order that they can run in, with as few supported parts as there can
// be. Nodes that no output needs are left out.
OPTP_API const optp_list *optp_partition(optp_model *model, const optp_target *target);

typedef struct {
    const char *format; // "svg", "dot" or "graphml"; NULL is "svg"
    const char *around; // the name of a node or value, to draw only the nodes near it; or NULL
    int radius;         // how many steps up and down from there
    bool names;         // whether each node shows its name
} optp_draw_options;

// The text of a drawing. With `after`, which may be NULL, both models are drawn, and what changed
// is coloured. NULL options are all zero.
OPTP_API const char *optp_draw(optp_model *model, optp_model *after,
                               const optp_draw_options *options);

#endif
