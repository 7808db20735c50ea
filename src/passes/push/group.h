// A connected group of nodes that work in any layout, between Transposes.
#ifndef PASSES_PUSH_GROUP_H
#define PASSES_PUSH_GROUP_H

#include "optpipe/layout.h"
#include "optpipe/pass.h"

typedef struct {
    optp_rewriter *rw;
    int id_limit;  // nodes from here on are new, and wait for the next run
    int *group_of; // by node id: 0, or the number of its group
    int number;    // of the present group, which the rest describes
    int rank;
    optp_list members, inputs;
    optp_map *inner_uses; // for each input, how many of its uses are the members'
    optp_map *rebuilt;    // for a value, its twin in the new layout
} group;

static inline void **slot_of(optp_map *map, const optp_value *value)
{
    return optp_map_slot(map, (const void *)&value, sizeof(void *));
}

static inline bool has_one_element(const optp_value *value)
{
    return optp_dim_is(optp_type_count(optp_value_type(value)), 1);
}

// group.c

bool group_has(const group *g, const optp_node *node);

// Whether the node is a Transpose of this rank, beside the group; if so, gives its permutation.
bool group_is_bordered_by(const group *g, const optp_node *node, int rank, int64_t *perm);

// Whether something other than a member or a bordering Transpose reads the result.
bool is_needed_as_it_is(const group *g, const optp_value *result, int rank);

// Lists the members, in order, of the group that `seed` is in. False if it can join none.
bool group_gather(group *g, const optp_node *transpose, optp_node *seed);

// False if the group reads one of its own values in another layout, or not as data.
bool group_list_inputs(group *g);

// gain.c

// False if no layout saves anything.
bool find_best_layout(const group *g, optp_layout *best);

#endif
