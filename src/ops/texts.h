// String elements in kernels.
#ifndef OPS_TEXTS_H
#define OPS_TEXTS_H

#include "ops/ops.h"

// Gives up unless the tensor holds strings. Pays for reading the bytes.
optp_text text_element(optp_call *call, const optp_tensor *tensor, int64_t index);

// The string of an operand that broadcasts to place `index` of `result`.
optp_text broadcast_text(optp_call *call, int operand, const optp_tensor *result, int64_t index);

// Gives up unless the tensor holds strings. The bytes are not copied.
void set_text(optp_call *call, optp_tensor *tensor, int64_t index, optp_text text);

// Byte by byte, as strcmp does.
int compare_texts(optp_text a, optp_text b);

#endif
