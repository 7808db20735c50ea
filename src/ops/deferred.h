// Transposes of large weights that are put off, so that they can go from file to file in pieces.
#ifndef OPS_DEFERRED_H
#define OPS_DEFERRED_H

#include "optpipe/call.h"

// The call's first operand with its axes in the order `perm`; or NULL if that must be done now.
const optp_tensor *defer_transpose(optp_call *call, const int64_t *perm);

#endif
