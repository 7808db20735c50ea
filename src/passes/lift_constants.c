// Turns Constant nodes into weights, which hold the same tensor without being a node.
#include "optpipe/pass.h"

OPTP_RULE(constant_to_weight, "Constant(...)", root)
{
    const optp_tensor *tensor = optp_value_constant(m.root);
    if (!tensor)
        return optp_decline(rw, "its tensor is sparse, or of an unknown dtype");
    optp_let_tensor(rw, "weight", tensor);
    return optp_emit(rw, "weight");
}

OPTP_PASS(lift_constants, .name = "lift-constants", .version = 1,
          .description = "Turns Constant nodes into initializers.", .ops = "Constant 1-25",
          .rules = OPTP_RULES(&constant_to_weight), .flags = OPTP_KEEPS_BITS | OPTP_IGNORES_TYPES);
