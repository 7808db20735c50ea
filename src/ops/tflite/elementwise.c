// TFLite's elementwise ops and reductions.
#include <math.h>

#include "infer/call.h"
#include "ops/numbers.h"
#include "ops/symbolic.h"
#include "ops/tflite/tflite_ops.h"
#include "ops/wide.h"

static void require_floats(optp_call *call)
{
    if (optp_input_type(call, 0)->dtype != OPTP_FLOAT)
        optp_give_up(call, "the operand is no float");
}

static void map_cast(optp_call *call, onnx_form *form)
{
    form_int(call, form, "to", call->results[0].type.dtype);
}

static void map_square(optp_call *call, onnx_form *form)
{
    form->operands[form->operand_count++] = optp_input_type(call, 0);
}

static void map_leaky_relu(optp_call *call, onnx_form *form)
{
    form_attribute(form, "alpha", optp_arg(call, "alpha"));
}

static void map_gelu(optp_call *call, onnx_form *form)
{
    if (optp_arg_int(call, "approximate", 0))
        form_attribute(form, "approximate", optp_tensor_of_text(call_scratch(call), "tanh"));
}

static void clip_between(optp_call *call, onnx_form *form, double low, double high)
{
    optp_arena *arena = call_scratch(call);
    require_floats(call);
    form->operands[1] = optp_type_of_tensor(arena, optp_tensor_of_float(arena, OPTP_FLOAT, low));
    form->operands[2] = optp_type_of_tensor(arena, optp_tensor_of_float(arena, OPTP_FLOAT, high));
    form->operand_count = 3;
}

static void map_relu6(optp_call *call, onnx_form *form)
{
    clip_between(call, form, 0, 6);
}

static void map_relu_n1_to_1(optp_call *call, onnx_form *form)
{
    clip_between(call, form, -1, 1);
}

static void map_relu_0_to_1(optp_call *call, onnx_form *form)
{
    clip_between(call, form, 0, 1);
}

// The older SELECT lines a list of conditions up with the first axis.
static void map_select(optp_call *call, onnx_form *form)
{
    dim_list shape = dims_of_input(call, 0);
    while (shape.rank && shape.rank < optp_input_shape(call, 1)->rank)
        insert_dim(call, &shape, shape.rank, optp_dim_of(1));
    form->operands[0] = reshaped_type(call, form->operands[0], &shape);
}

static void compute_zeros(optp_call *call)
{
    optp_output(call, 0);
}

static void compute_rsqrt(optp_call *call)
{
    require_floats(call);
    numbers y = input_numbers(call, 0);
    for (int64_t i = 0; i < y.count; i++)
        y.at[i] = 1 / sqrt(y.at[i]);
    store_numbers(call, 0, y);
}

static void combine_as_reals(optp_call *call, double (*combine)(double a, double b))
{
    number_kind reals = kind_of_dtype(call, OPTP_DOUBLE);
    combine_inputs(&reals, &(operation){combine}, 1);
}

static double squared_difference(double a, double b)
{
    return (a - b) * (a - b);
}

static void compute_squared_difference(optp_call *call)
{
    require_floats(call);
    combine_as_reals(call, squared_difference);
}

static double differs(double a, double b)
{
    return a != b;
}

static void compute_not_equal(optp_call *call)
{
    combine_as_reals(call, differs);
}

static optp_dim floor_div_element(optp_call *call, const dim_list *shape, int64_t index)
{
    return optp_dim_floor_div(broadcast_element(call, 0, shape, index),
                              broadcast_element(call, 1, shape, index));
}

static void infer_floor_div(optp_call *call)
{
    set_each_element(call, broadcast_inputs(call), optp_input_type(call, 0)->dtype,
                     floor_div_element);
}

static int64_t floor_quotient(const number_kind *kind, int64_t a, int64_t b)
{
    check_divisor(kind, b);
    return a / b - (a % b && (a < 0) != (b < 0));
}

static void compute_floor_div(optp_call *call)
{
    if (optp_input(call, 0)->dtype != OPTP_INT32 || optp_output(call, 0)->dtype != OPTP_INT32)
        optp_give_up(call, "only int32 is divided");
    number_kind kind = kind_of_dtype(call, OPTP_INT32);
    combine_inputs(&kind, &(operation){.integer = floor_quotient}, 1);
}

// An axis may be listed twice, and an empty list reduces nothing.
static unsigned reduced_axes(optp_call *call)
{
    optp_ints axes = optp_arg_ints(call, "axes");
    int rank = optp_input_shape(call, 0)->rank;
    unsigned set = 0;
    for (int i = 0; rank && i < axes.count; i++)
        set |= 1U << optp_axis(call, axes.at[i], rank);
    return set;
}

static void map_reduction(optp_call *call, onnx_form *form)
{
    unsigned set = reduced_axes(call);
    optp_dim axes[OPTP_MAX_RANK];
    int count = 0;
    for (int axis = 0; axis < OPTP_MAX_RANK; axis++)
        if (set >> axis & 1)
            axes[count++] = optp_dim_of(axis);
    form_list(call, form, 1, (optp_dims){count, axes});
    form_int(call, form, "keepdims", optp_arg_int(call, "keep_dims", 0));
    form_int(call, form, "noop_with_empty_axes", 1);
}

// Runtimes round the mean of integers in their own ways.
static void map_mean(optp_call *call, onnx_form *form)
{
    require_floats(call);
    map_reduction(call, form);
}

static void infer_reduction(optp_call *call)
{
    unsigned set = reduced_axes(call);
    dim_list shape = dims_of_input(call, 0);
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        if (set >> axis & 1 && optp_arg_int(call, "keep_dims", 0))
            shape.dims[axis] = optp_dim_of(1);
        else if (set >> axis & 1)
            remove_dim(&shape, axis);
    }
    set_dims(call, 0, &shape);
}

static void map_arg_extreme(optp_call *call, onnx_form *form)
{
    form->operand_count = 1;
    form_int(call, form, "axis", optp_arg_int(call, "axis", 0));
    form_int(call, form, "keepdims", 0);
}

#define UNARY "x:T -> y:T", OPTP_ELEMENTWISE, infer_like_input
#define EXACT_UNARY "x:T -> y:T", OPTP_ELEMENTWISE | OPTP_EXACT, infer_like_input
#define BINARY "a:T, b:T -> y:T", OPTP_ELEMENTWISE | OPTP_EXACT
#define COMPARISON "a:T, b:T -> y:bool", OPTP_ELEMENTWISE | OPTP_EXACT
#define SELECTION "condition:bool, a:T, b:T -> y:T"
#define REDUCTION "x:T, axes:any -> y:T", 0

// clang-format off
const tflite_op tflite_elementwise_ops[] = {
    {"ABS", EXACT_UNARY, "Abs"},
    {"CEIL", EXACT_UNARY, "Ceil"},
    {"COS", UNARY, "Cos"},
    {"ELU", UNARY, "Elu"},
    {"EXP", UNARY, "Exp"},
    {"FLOOR", EXACT_UNARY, "Floor"},
    {"GELU", UNARY, "Gelu", map_gelu},
    {"HARD_SWISH", UNARY, "HardSwish"},
    {"LEAKY_RELU", UNARY, "LeakyRelu", map_leaky_relu},
    {"LOG", UNARY, "Log"},
    {"LOGICAL_NOT", EXACT_UNARY, "Not"},
    {"LOGISTIC", UNARY, "Sigmoid"},
    {"NEG", EXACT_UNARY, "Neg"},
    {"RELU", EXACT_UNARY, "Relu"},
    {"RELU6", EXACT_UNARY, "Clip", map_relu6},
    {"RELU_0_TO_1", EXACT_UNARY, "Clip", map_relu_0_to_1},
    {"RELU_N1_TO_1", EXACT_UNARY, "Clip", map_relu_n1_to_1},
    {"ROUND", EXACT_UNARY, "Round"},
    {"RSQRT", UNARY, .compute = compute_rsqrt},
    {"SIGN", EXACT_UNARY, "Sign"},
    {"SIN", UNARY, "Sin"},
    {"SQRT", UNARY, "Sqrt"},
    {"SQUARE", EXACT_UNARY, "Mul", map_square},
    {"TANH", UNARY, "Tanh"},
    {"ZEROS_LIKE", EXACT_UNARY, .compute = compute_zeros},
    {"CAST", "x:any -> y:any", OPTP_ELEMENTWISE | OPTP_EXACT, NULL, "Cast", map_cast},
    {"COMPLEX_ABS", "x:any -> y:any", OPTP_ELEMENTWISE, infer_like_input},
    {"IMAG", "x:any -> y:any", OPTP_ELEMENTWISE, infer_like_input},
    {"REAL", "x:any -> y:any", OPTP_ELEMENTWISE, infer_like_input},
    {"BUCKETIZE", "x:any -> y:int32", OPTP_ELEMENTWISE, infer_like_input},

    {"ADD", BINARY | OPTP_COMMUTATIVE, NULL, "Add"},
    {"MUL", BINARY | OPTP_COMMUTATIVE, NULL, "Mul"},
    {"SUB", BINARY, NULL, "Sub"},
    {"DIV", BINARY, NULL, "Div"},
    {"MAXIMUM", BINARY, NULL, "Max"},
    {"MINIMUM", BINARY, NULL, "Min"},
    {"FLOOR_DIV", BINARY, infer_floor_div, .compute = compute_floor_div},
    {"FLOOR_MOD", BINARY, infer_broadcast, "Mod"},
    {"PRELU", BINARY, infer_broadcast, "PRelu"},
    {"LOGICAL_AND", BINARY | OPTP_COMMUTATIVE, NULL, "And"},
    {"LOGICAL_OR", BINARY | OPTP_COMMUTATIVE, NULL, "Or"},
    {"BITWISE_XOR", BINARY | OPTP_COMMUTATIVE, NULL, "BitwiseXor"},
    {"RIGHT_SHIFT", BINARY, infer_broadcast},
    {"SQUARED_DIFFERENCE", "a:T, b:T -> y:T", OPTP_ELEMENTWISE, infer_broadcast, .compute = compute_squared_difference},
    {"ATAN2", "a:T, b:T -> y:T", OPTP_ELEMENTWISE, infer_broadcast},
    {"POW", "a:T, b:T -> y:T", OPTP_ELEMENTWISE, infer_broadcast, "Pow"},
    {"ADD_N", "terms*:T -> y:T", OPTP_ELEMENTWISE, infer_like_input, "Sum"},
    {"EQUAL", COMPARISON | OPTP_COMMUTATIVE, NULL, "Equal"},
    {"NOT_EQUAL", COMPARISON | OPTP_COMMUTATIVE, infer_broadcast, .compute = compute_not_equal},
    {"LESS", COMPARISON, NULL, "Less"},
    {"LESS_EQUAL", COMPARISON, NULL, "LessOrEqual"},
    {"GREATER", COMPARISON, NULL, "Greater"},
    {"GREATER_EQUAL", COMPARISON, NULL, "GreaterOrEqual"},
    {"SELECT", SELECTION, OPTP_EXACT, NULL, "Where", map_select},
    {"SELECT_V2", SELECTION, OPTP_ELEMENTWISE | OPTP_EXACT, NULL, "Where"},

    {"SUM", REDUCTION, infer_reduction, "ReduceSum", map_reduction},
    {"REDUCE_PROD", REDUCTION, NULL, "ReduceProd", map_reduction},
    {"REDUCE_MAX", REDUCTION, infer_reduction, "ReduceMax", map_reduction},
    {"REDUCE_MIN", REDUCTION, infer_reduction, "ReduceMin", map_reduction},
    {"REDUCE_ANY", REDUCTION, infer_reduction, "ReduceMax", map_reduction},
    {"REDUCE_ALL", REDUCTION, infer_reduction, "ReduceMin", map_reduction},
    {"MEAN", REDUCTION, infer_reduction, "ReduceMean", map_mean},
    {"ARG_MAX", "x:any, axis:any -> y:any", OPTP_EXACT, NULL, "ArgMax", map_arg_extreme},
    {"ARG_MIN", "x:any, axis:any -> y:any", OPTP_EXACT, NULL, "ArgMin", map_arg_extreme},
    {"CUMSUM", "x:T, axis:any -> y:T", 0, infer_like_input},
    {NULL}};
// clang-format on
