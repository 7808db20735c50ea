// The contents of small integer and boolean results, as expressions over the inputs' dims.
#ifndef OPS_SYMBOLIC_H
#define OPS_SYMBOLIC_H

#include "ops/operands.h"

// Room for the elements of result 0. NULL if the result is too large to have any, if no operand has
// contents, or if one holds floats or strings.
optp_dim *start_contents(optp_call *call, const dim_list *shape, int64_t *count);

// The element of an operand that broadcasts to place `index` of `shape`; perhaps unknown.
optp_dim broadcast_element(optp_call *call, int operand, const dim_list *shape, int64_t index);

// States the elements of result 0, but for those that might wrap around in `dtype`.
void finish_contents(optp_call *call, optp_dtype dtype, optp_dim *elements, int64_t count);

// States the shape of result 0 and, if it can have contents, each of its elements.
typedef optp_dim element_rule(optp_call *call, const dim_list *shape, int64_t index);
void set_each_element(optp_call *call, dim_list shape, optp_dtype dtype, element_rule *rule);

// 1 or 0, whichever is proved, or else unknown.
optp_dim truth_of(bool proved_true, bool proved_false);

#endif
