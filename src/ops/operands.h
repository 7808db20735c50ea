// Small steps that many shape rules and kernels take with their operands and results.
#ifndef OPS_OPERANDS_H
#define OPS_OPERANDS_H

#include "ops/ops.h"

// A shape being put together.
typedef struct {
    int rank;
    optp_dim dims[OPTP_MAX_RANK];
} dim_list;

dim_list dims_of_type(optp_call *call, const optp_type *type);
dim_list dims_of_input(optp_call *call, int index);
dim_list unknown_dims(optp_call *call, int64_t rank);
void append_dims(optp_call *call, dim_list *shape, const optp_dim *dims, int count);
void insert_dim(optp_call *call, dim_list *shape, int axis, optp_dim dim);
void remove_dim(dim_list *shape, int axis);
void set_dims(optp_call *call, int index, const dim_list *shape);

// Shape rules: result 0 has the shape of operand 0, or that of all operands broadcast together.
void infer_like_input(optp_call *call);
void infer_broadcast(optp_call *call);

// The same as the first, in the dtype that the argument "dtype" names, if it is given.
void infer_like_input_as_dtype(optp_call *call);

dim_list broadcast_inputs(optp_call *call);

bool is_ranked_tensor(const optp_type *type);
bool is_never_negative(optp_dim dim);

// Whether the argument is absent, or has plain contents.
bool arg_is_settled(optp_call *call, const char *name);

// Whether the argument is absent, or has a static shape.
bool arg_has_known_count(optp_call *call, const char *name);

// The one element of a type or an argument, symbolic or not; perhaps unknown.
optp_dim sole_element(const optp_type *type);
optp_dim arg_scalar(optp_call *call, const char *name);

// The argument "axis", counted from the front.
int axis_of(optp_call *call, int64_t fallback, int rank);

// The distinct axes that the argument "axes" lists; without it, the first `count`.
const int *listed_axes(optp_call *call, int count, int rank);

// The dtype that an argument names.
optp_dtype dtype_of_arg(optp_call *call, const char *name, optp_dtype fallback);

// The tensor in `dtype`, which may differ from its own only as one float does from another.
const optp_tensor *tensor_as(optp_call *call, const optp_tensor *tensor, optp_dtype dtype);

// An operand whose elements are to be copied into `result`.
const optp_tensor *input_for(optp_call *call, int index, const optp_tensor *result);

// A zeroed tensor that the results may keep, paid for from the budget.
optp_tensor *new_tensor(optp_call *call, optp_dtype dtype, int rank, const int64_t *dims);

// An index counted from the front. Gives up on one that is out of range.
int64_t wrapped_index(optp_call *call, int64_t index, int64_t length);

// The elements of an operand of any integer or boolean dtype, in working memory.
int64_t *input_ints(optp_call *call, int index);

// A tensor seen as having three axes, around one of its own. An empty one has no outer or inner.
typedef struct {
    int64_t outer, length, inner;
} axis_view;

axis_view view_around(const optp_tensor *tensor, int axis);

// Where lane number `lane`, of the outer * inner that run along the axis, starts.
static inline int64_t lane_start(axis_view view, int64_t lane)
{
    return lane / view.inner * view.length * view.inner + lane % view.inner;
}

#endif
