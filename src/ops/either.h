// What is known of a value that may have either of two types.
#ifndef OPS_EITHER_H
#define OPS_EITHER_H

#include "ops/ops.h"

// Says only what both say. It is `a` itself if that takes nothing away. NULL says nothing.
const optp_type *either_type(optp_call *call, const optp_type *a, const optp_type *b);

const optp_type *without_contents(optp_call *call, const optp_type *type);

// A sequence or optional of `count` items, which may be unknown.
const optp_type *container_type(optp_call *call, optp_type_kind kind, const optp_type *item,
                                optp_dim count);

// Of a sequence or optional; both may say nothing.
const optp_type *item_type(const optp_type *container);
optp_dim item_count(const optp_type *container);

#endif
