// Ops that draw random numbers. Only Dropout has a kernel, for when it draws none.
#include "ops/operands.h"
#include "ops/strided.h"

static void infer_drawn(optp_call *call)
{
    optp_set_dtype(call, 0, dtype_of_arg(call, "dtype", OPTP_FLOAT));
    optp_dims shape = optp_arg_dims(call, "shape");
    optp_set_shape(call, 0, shape.count, shape.at);
}

static void infer_multinomial(optp_call *call)
{
    optp_set_dtype(call, 0, dtype_of_arg(call, "dtype", OPTP_INT32));
    const optp_type *input = optp_input_type(call, 0);
    optp_dim batch = input->rank == 2 ? input->dims[0] : optp_dim_unknown();
    optp_set_shape(call, 0, 2,
                   (optp_dim[]){batch, optp_dim_of(optp_arg_int(call, "sample_size", 1))});
}

static void infer_dropout(optp_call *call)
{
    dim_list shape = dims_of_input(call, 0);
    set_dims(call, 0, &shape);
    set_dims(call, 1, &shape);
}

static void compute_dropout(optp_call *call)
{
    bool trains = optp_arg_int(call, "training_mode", 0) || !optp_arg_int(call, "is_test", 1);
    if (trains && optp_arg_float(call, "ratio", 0.5) != 0)
        optp_give_up(call, "the result is random");
    optp_set_output(call, 0, optp_input(call, 0));
    if (!optp_has_output(call, 1))
        return;
    if (optp_call_version(call) < 12)
        optp_give_up(call, "the mask is not defined outside training");
    copy_broadcast(optp_output(call, 1), optp_tensor_of_float(optp_call_arena(call), OPTP_BOOL, 1));
}

// clang-format off
OP_FAMILY(random,
    {"RandomNormal", OPTP_RANDOM, infer_drawn},
    {"RandomUniform", OPTP_RANDOM, infer_drawn},
    {"RandomNormalLike", OPTP_RANDOM, infer_like_input_as_dtype},
    {"RandomUniformLike", OPTP_RANDOM, infer_like_input_as_dtype},
    {"Bernoulli", OPTP_RANDOM, infer_like_input_as_dtype},
    {"Multinomial", OPTP_RANDOM, infer_multinomial},
    {"Dropout", OPTP_RANDOM, infer_dropout, compute_dropout});
