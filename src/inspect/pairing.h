// Finding, for each node of one model, the node of another that stands for it.
#ifndef INSPECT_PAIRING_H
#define INSPECT_PAIRING_H

#include "graph/graph.h"

// Hashes that no name goes into.
typedef enum {
    KEY_PLACE,      // all that lies upstream and downstream
    KEY_UPSTREAM,   // the node and all that it depends on
    KEY_DOWNSTREAM, // the node and all that depends on it
    KEY_NODE,       // its op, attributes and constant operands
    KEY_OP,
    KEY_ANCHOR, // its op, and the nearest paired node upstream; set last
    KEY_COUNT,
} key_kind;

typedef struct {
    uint64_t keys[KEY_COUNT];
    const optp_node *partner; // or NULL
} node_facts;

// By node id.
typedef struct {
    node_facts *before, *after;
} pairing;

pairing pair_nodes(optp_arena *arena, const optp_model *before, const optp_model *after);

// Neither reads more than the first bytes of a tensor.
uint64_t tensor_key(const optp_tensor *tensor);
uint64_t attribute_key(const optp_node *node, const optp_attribute *attribute);

#endif
