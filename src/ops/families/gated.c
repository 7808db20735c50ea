// Activations that come with a gate or a bias, from the feed-forward layers of transformers.
#include "ops/activation.h"
#include "ops/ranked.h"

static void infer_gated(optp_call *call)
{
    copy_input_shape(call, 0, input_rank(call, 0) == OPTP_UNRANKED);
}

static void store_gated(optp_call *call, numbers gate)
{
    numbers x = shaped_input(call, 1, 1, gate.rank, gate.dims);
    for (int64_t i = 0; i < x.count; i++)
        x.at[i] *= gate.at[i];
    store_numbers(call, 0, x);
}

// QuickGelu is the gate alone.
static void compute_swiglu(optp_call *call)
{
    numbers gate = input_numbers(call, 0);
    double alpha = optp_arg_float(call, "alpha", 1);
    for (int64_t i = 0; i < gate.count; i++)
        gate.at[i] = swish_of(gate.at[i], alpha);
    store_gated(call, gate);
}

static numbers gelu_numbers(numbers x, bool by_tanh)
{
    for (int64_t i = 0; i < x.count; i++)
        x.at[i] = gelu_of(x.at[i], by_tanh);
    return x;
}

static void compute_geglu(optp_call *call)
{
    bool by_tanh = CHOICE_ARG(call, "approximate", "none", "tanh");
    store_gated(call, gelu_numbers(input_numbers(call, 0), by_tanh));
}

static numbers biased_input(optp_call *call)
{
    numbers x = input_numbers(call, 0);
    add_input(call, x, 1, 1);
    return x;
}

static void compute_bias_gelu(optp_call *call)
{
    store_numbers(call, 0, gelu_numbers(biased_input(call), false));
}

static void compute_fast_gelu(optp_call *call)
{
    store_numbers(call, 0, gelu_numbers(biased_input(call), true));
}

static void compute_bias_add(optp_call *call)
{
    numbers x = biased_input(call);
    add_input(call, x, 2, 1);
    store_numbers(call, 0, x);
}

static void infer_split_gelu(optp_call *call)
{
    const optp_dim *x = expected_dims(call, 0, 3);
    optp_set_shape(call, 0, DIMS(x[0], x[1], optp_dim_floor_div(x[2], optp_dim_of(2))));
}

OP_FAMILY(gated, {"SwiGLU", 0, infer_gated, compute_swiglu},
          {"GeGLU", 0, infer_gated, compute_geglu},
          {"com.microsoft.Gelu", OPTP_ELEMENTWISE, infer_like_input, compute_bias_gelu},
          {"com.microsoft.QuickGelu", OPTP_ELEMENTWISE, infer_like_input, compute_swiglu},
          {"com.microsoft.BiasGelu", 0, infer_like_input, compute_bias_gelu},
          {"com.microsoft.FastGelu", 0, infer_like_input, compute_fast_gelu},
          {"com.microsoft.BiasAdd", 0, infer_like_input, compute_bias_add},
          {"com.microsoft.BiasSplitGelu", 0, infer_split_gelu});
