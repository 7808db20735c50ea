// Directed graphs over numbered vertices, and all that is asked of igraph about them.
#ifndef ANALYSIS_DIGRAPH_H
#define ANALYSIS_DIGRAPH_H

#include "optpipe/context.h"

// Start one as `{context, arena, vertex_count}`.
typedef struct {
    optp_context *context;
    optp_arena *arena; // holds the edges and the answers below
    int vertex_count;
    optp_list ends; // two for each edge
} digraph;

void digraph_connect(digraph *graph, int from, int to);

// Each answer has an item for every vertex.

typedef enum { DOWNSTREAM, UPSTREAM } direction;

// Whether it lies within `steps` edges of `start`.
bool *digraph_reach(const digraph *graph, int start, direction way, int steps);

// The last other vertex that every path from `root` to it crosses; negative if there is none.
int *digraph_dominators(const digraph *graph, int root);

// Its place across its layer, in an arrangement with few crossings and with neighbours about 1
// apart. Every edge leads to the next layer.
double *digraph_arrange(const digraph *graph, const int *layers);

#endif
