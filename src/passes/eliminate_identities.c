// Removes nodes that only hand their operand on. An output keeps its name, whichever value fills
// it.
#include "optpipe/pass.h"

OPTP_REWRITE(drop_identity, "Identity(x)", "x");

// Before version 7, Dropout trained unless told otherwise.
OPTP_REWRITE(drop_inference_dropout, "Dropout@7(x, training_mode=0?, ...)", "x");

OPTP_PASS(eliminate_identities, .name = "eliminate-identities", .version = 1,
          .description = "Removes Identity, and Dropout outside of training.",
          .ops = "Identity 1-25, Dropout 1-22",
          .rules = OPTP_RULES(&drop_identity, &drop_inference_dropout),
          .flags = OPTP_KEEPS_BITS | OPTP_IGNORES_TYPES);
