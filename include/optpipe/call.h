// Writing shape rules and kernels.
//
// A shape rule sees its operands' types, and states its results' types. To run a node, the engine
// calls the shape rule with constant operands, makes zeroed tensors of the stated shapes, and has
// the kernel fill them: so a kernel works out no shape, unless it depends on the data.
//
// Neither checks for errors. A call that lacks what it needs does not return: a shape rule then
// keeps what it has stated so far, and a kernel leaves its node unfolded.
#ifndef OPTPIPE_CALL_H
#define OPTPIPE_CALL_H

#include "optpipe/graph.h"

OPTP_API const optp_node *optp_call_node(const optp_call *call);
OPTP_API int optp_call_version(const optp_call *call);
OPTP_API const void *optp_call_data(const optp_call *call);

// For working memory. It counts toward a fold's limit, and is freed when the call ends.
OPTP_API void *optp_call_allocate(optp_call *call, int64_t count, size_t item_size);
#define OPTP_TEMPORARY(call, type, count) ((type *)optp_call_allocate(call, count, sizeof(type)))

// For what the results keep: item types, a sequence's tensors, the bytes of strings.
OPTP_API optp_arena *optp_call_arena(optp_call *call);

// Too little is known, or the case is not implemented. `reason` is a literal.
OPTP_API OPTP_NORETURN void optp_give_up(optp_call *call, const char *reason);

// Whether any result will do where the standard defines none. True in a run, and never in a fold.
OPTP_API bool optp_call_may_guess(const optp_call *call);

// No runtime could run the node on these operands. Inference learns from this, so be sure.
OPTP_API OPTP_NORETURN void optp_reject(optp_call *call, const char *reason);

// Announces about this many arithmetic steps, and gives up if that is over the limit. The engine
// itself charges one for each element of a result.
OPTP_API void optp_spend(optp_call *call, double steps);

// Operands

OPTP_API int optp_input_count(const optp_call *call);
OPTP_API bool optp_has_input(const optp_call *call, int index);
OPTP_API const optp_type *optp_input_type(optp_call *call, int index);

// The type of a tensor whose rank is known.
OPTP_API const optp_type *optp_input_shape(optp_call *call, int index);

// The elements. A kernel always has them.
OPTP_API const optp_tensor *optp_input(optp_call *call, int index);

// Arguments, by name: an attribute, an operand or a default, as the op's version has it.

typedef struct {
    int count;
    const int64_t *at;
} optp_ints;

typedef struct {
    int count;
    const optp_dim *at;
} optp_dims;

// Whether it is given, or has a default.
OPTP_API bool optp_has_arg(const optp_call *call, const char *name);
OPTP_API const optp_type *optp_arg_type(optp_call *call, const char *name);
OPTP_API const optp_tensor *optp_arg(optp_call *call, const char *name);

// An absent argument gives the fallback, false, or an empty list.
OPTP_API int64_t optp_arg_int(optp_call *call, const char *name, int64_t fallback);
OPTP_API double optp_arg_float(optp_call *call, const char *name, double fallback);
OPTP_API bool optp_arg_is(optp_call *call, const char *name, const char *text);
OPTP_API optp_ints optp_arg_ints(optp_call *call, const char *name);

// Needs only the number of elements: those that are not known are optp_dim_unknown.
OPTP_API optp_dims optp_arg_dims(optp_call *call, const char *name);

// An axis counted from the front; one that is out of range is rejected.
OPTP_API int optp_axis(optp_call *call, int64_t axis, int rank);

// Results, in a shape rule. Their dtypes start as the signature implies.

OPTP_API int optp_output_count(const optp_call *call);
OPTP_API bool optp_has_output(const optp_call *call, int index);

// These four do nothing for a result that the node lacks. Each unknown dim becomes a new symbol.
// optp_set_type takes the contents too only in a node that has regions.
OPTP_API void optp_set_dtype(optp_call *call, int index, optp_dtype dtype);
OPTP_API void optp_set_shape(optp_call *call, int index, int rank, const optp_dim *dims);
OPTP_API void optp_set_type(optp_call *call, int index, const optp_type *type);

// After optp_set_shape: the elements of a small integer or boolean result, some perhaps unknown.
// The engine does this itself for ops that move data, and for ops whose operands are all constant.
OPTP_API void optp_set_elements(optp_call *call, int index, const optp_dim *elements);

// Results with more elements than this have no contents inferred.
enum { OPTP_MAX_CONTENTS = 64 };

// Facts: what must hold for the node to run. One that cannot hold is rejected.

// Returns the simpler of the two.
OPTP_API optp_dim optp_require_equal(optp_call *call, optp_dim a, optp_dim b);
OPTP_API void optp_require_at_most(optp_call *call, optp_dim a, optp_dim b);

// Broadcasts the shape `dims`, which has room for OPTP_MAX_RANK, against another, in place.
OPTP_API void optp_broadcast(optp_call *call, int *rank, optp_dim *dims, int other_rank,
                             const optp_dim *other_dims);

// Results, in a kernel

// The zeroed tensor to fill; NULL for a result that the node lacks. In a fold that is computed
// wide, a float result's dtype may differ from the operands'.
OPTP_API optp_tensor *optp_output(optp_call *call, int index);

// The same, where the shape depends on the data.
OPTP_API optp_tensor *optp_output_shaped(optp_call *call, int index, int rank, const int64_t *dims);

// Hands over a finished tensor: an operand, a view of one, or one from optp_call_arena.
OPTP_API void optp_set_output(optp_call *call, int index, const optp_tensor *tensor);

// Regions. Each takes one type for each input of the region, and returns one for each output.

OPTP_API const optp_type *const *optp_infer_region(optp_call *call, optp_region *region,
                                                   const optp_type *const *inputs);

// The inputs and outputs have constant contents.
OPTP_API const optp_type *const *optp_run_region(optp_call *call, optp_region *region,
                                                 const optp_type *const *inputs);

#endif
