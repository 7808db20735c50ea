// One use of a shape rule or a kernel, as inference and evaluation both make it.
#ifndef INFER_CALL_H
#define INFER_CALL_H

#include <setjmp.h>

#include "graph/graph.h"
#include "optpipe/call.h"
#include "optpipe/infer.h"

// Regions and function calls together nest no deeper while being inferred or run.
enum { MAX_NESTING = MAX_REGION_DEPTH + MAX_CALL_DEPTH };

typedef struct {
    optp_type type; // its dims are among the call's temporaries
    const optp_tensor *tensor;
    optp_tensor *writable; // the same, if it was made for the kernel to fill
} call_result;

struct optp_call {
    const optp_node *node;
    const optp_type **inputs; // NULL in an empty slot
    call_result *results;
    optp_arena *arena;
    optp_budget *budget;
    double steps, steps_for_data; // that this call alone has taken, and that its data may take

    // Inference sets the first, and evaluation the second.
    const struct place *place;
    const struct frame *frame;

    bool learns; // the node runs whenever the model does
    const optp_region *inferred_regions[2];
    const char *failure;
    bool rejected;
    jmp_buf escape;

    optp_arena *scratch; // made when `room` runs out
    size_t room_used;
    _Alignas(16) char room[1024];
};

// The inputs are left for the caller to fill in. What a failure leaves behind goes with `arena`.
void call_begin(optp_call *call, const optp_node *node, optp_arena *arena, optp_budget *budget);
void call_end(optp_call *call);

// False if the step gave up or rejected.
bool call_attempt(optp_call *call, optp_call_fn *step);

optp_arena *call_scratch(optp_call *call);
void call_spend_bytes(optp_call *call, double bytes);

// Gives the results the dtypes that the signature implies, and gives up on a node that does not fit
// it. With `mixed_floats`, any float dtype stands for any other.
void call_apply_signature(optp_call *call, bool mixed_floats);

// Whether the signature says that this operand and this result have one dtype.
bool call_shares_dtype(const optp_call *call, int input, int output);

// Runs the kernel, after the shape rule, so that each result has a tensor.
void call_compute(optp_call *call);

static inline bool has_kernel(const optp_op *op)
{
    return op->behaviour && (op->behaviour->compute || op->traits & OPTP_RESHAPES);
}

static inline bool only_moves_data(const optp_op *op)
{
    return op->traits & (OPTP_MOVES_DATA | OPTP_RESHAPES);
}

// Whether the kernel may leave its work until the result is read.
bool call_may_defer(const optp_call *call);

// Whether a runtime may get other bits than the kernel did.
bool call_may_round(const optp_call *call);

// A node of a function body as `caller` makes it: with the caller's attributes, and without the
// operands that the caller leaves out. NULL if it takes a region from the caller.
const optp_node *node_bound_to(optp_arena *arena, const optp_node *node, const optp_node *caller);

// Says that more could be inferred if `dim` were known not to be 0.
void call_doubt_zero(optp_call *call, optp_dim dim);

#endif
