// The ops of ONNX Runtime that its optimizers and quantizers commonly leave in a model.
#include "ops/ops.h"

static const optp_checkpoint checkpoints[] = {
#include "ops/generated/vendor_checkpoints.inc"
};

void register_vendor_checkpoints(optp_context *context)
{
    optp_register_domain(context, "com.microsoft", 1);
    optp_register_checkpoints(context, checkpoints, OPTP_COUNT(checkpoints));
}
