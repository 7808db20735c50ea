// Showing a model one part at a time, at a cost that does not grow with the rest of it.
#ifndef GRAPH_SHOWCASE_H
#define GRAPH_SHOWCASE_H

#include "graph/graph.h"

// What stays for every part: the functions and the further graphs.
typedef struct {
    optp_model *model;
    int node_id_limit, value_id_limit;
    optp_value *last_weight;
} showcase;

// An input or an output of a part.
typedef struct {
    optp_value *value;
    value_label label;
} showcase_port;

// Empties the main graph.
showcase showcase_create(optp_model *model);

// Makes the main graph hold just these of its former nodes, and the constants that they read. The
// ports are lists of showcase_port. A node cannot be shown once its result has been an input.
void showcase_show(const showcase *self, const optp_list *nodes, const optp_list *inputs,
                   const optp_list *outputs);

// Gives an absent value an id of its own, until the next part is shown. It may be NULL.
void showcase_number_if_absent(optp_value *value);

#endif
