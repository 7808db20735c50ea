// Shorthands for the shape rules of ops whose operands have a set rank.
#ifndef OPS_RANKED_H
#define OPS_RANKED_H

#include "ops/operands.h"

// A rank and its dims, as two arguments.
#define DIMS(...) OPTP_COUNT(((optp_dim[]){__VA_ARGS__})), ((const optp_dim[]){__VA_ARGS__})

// OPTP_UNRANKED for an absent operand too.
int input_rank(optp_call *call, int index);

// The dims of an operand, all unknown if it is absent or unranked. On another rank, the first
// rejects the node and the second gives up.
const optp_dim *required_dims(optp_call *call, int index, int rank);
const optp_dim *expected_dims(optp_call *call, int index, int rank);

// The one element of an integer operand; unknown if it is not known.
optp_dim scalar_dim(optp_call *call, int index);

// An integer argument that counts something, such as heads or groups.
int64_t positive_arg(optp_call *call, const char *name);

// A dtype that an argument gives by its number, or `fallback` for 0.
optp_dtype dtype_arg(optp_call *call, const char *name, optp_dtype fallback);

// An argument that must be one string.
optp_text text_arg(optp_call *call, const char *name);

// The place of a string argument among `choices`, which end in NULL; 0 if it is absent.
int choice_arg(optp_call *call, const char *name, const char *const *choices);
#define CHOICE_ARG(call, name, ...) choice_arg(call, name, (const char *const[]){__VA_ARGS__, NULL})

// Gives a result the shape of an operand, if that is known.
void copy_input_shape(optp_call *call, int result, int operand);

#endif
