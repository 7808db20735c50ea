// The built-in ops. Each file in ops/families/ defines its table with OP_FAMILY, under the file's
// own name, and the build collects them.
#ifndef OPS_OPS_H
#define OPS_OPS_H

#include "optpipe/call.h"

typedef struct {
    const optp_behaviour *behaviours;
    int count;
} behaviour_table;

#define OP_FAMILY(file_name, ...)                                                                  \
    static const optp_behaviour file_name##_behaviours[] = {__VA_ARGS__};                          \
    const behaviour_table builtin_family_##file_name = {file_name##_behaviours,                    \
                                                        OPTP_COUNT(file_name##_behaviours)}

// Checkpoints of the standard domains, with their changes of behaviour.
void register_onnx_checkpoints(optp_context *context);

// Checkpoints of the common ops of ONNX Runtime.
void register_vendor_checkpoints(optp_context *context);

// TFLite's builtins, with their behaviours.
bool register_tflite_ops(optp_context *context);

#endif
