// One node's way through its op's checkpoints, and the edits that the steps along it make.
#ifndef OPSET_MOVE_H
#define OPSET_MOVE_H

#include "graph/graph.h"

typedef struct {
    optp_node *node; // its op is that of the checkpoint being left
    optp_arena *arena;
    const opset_imports *imports; // as they will be; nodes that are added have their final form
    int opset;
    bool only_enlarges; // a Resize that was an Upsample
} move;

// The version of a step that is taken even if no checkpoint is passed.
enum { EVERY_MOVE = 0 };

// What a checkpoint asks of a node, beyond turning attributes into the operands of their names.
typedef struct {
    const char *op;
    int version;

    // Why the node cannot pass, or NULL. It sees the node as the model has it, before any step.
    const char *(*obstacle)(const optp_node *node);
    void (*take)(move *m);
    const char *successor; // the op that stands in for a removed one
} opset_step;

// A step that does nothing, if the checkpoint has none.
const opset_step *opset_step_for(const char *op, int version);

// Each of these nodes goes before the moving one. Constants are nodes too, since a function's body
// cannot read a weight.
optp_node *add_node(move *m, const char *type, optp_value *first, optp_value *second);
optp_value *add_value(move *m, const char *type, optp_value *first, optp_value *second);
optp_value *add_constant(move *m, const optp_tensor *tensor);

// Puts a node after the moving one, which reads its result and takes over that result's users.
optp_node *add_follower(move *m, const char *type, optp_value *second);

// Grows the node's list of operands as needed, and drops empty slots at its end.
void put_operand(optp_node *node, int index, optp_value *value);
void put_int(optp_node *node, const char *name, int64_t number);
void put_text(optp_node *node, const char *name, const char *text);
void drop_attribute(optp_node *node, const char *name);

#endif
