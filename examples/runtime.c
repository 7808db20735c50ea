// A small runtime that embeds optpipe. It has an op of its own and a pass that makes use of it,
// builds a graph from its own weights, optimizes it for itself, and runs the result.
#include <stdio.h>
#include <stdlib.h>

#include <optpipe/optpipe.h>

// The runtime's own op: max(0, x * scale + shift), where version 2 added the shift.

static const optp_checkpoint checkpoints[] = {
    {"tiny.ScaleRelu", 1, "X:T -> Y:T; scale:float=1; T=float"},
    {"tiny.ScaleRelu", 2, "X:T -> Y:T; scale:float=1, shift:float=0; T=float"},
};

static void infer_scale_relu(optp_call *call)
{
    const optp_type *x = optp_input_shape(call, 0);
    optp_set_shape(call, 0, x->rank, x->dims);
}

static void compute_scale_relu(optp_call *call)
{
    const optp_tensor *x = optp_input(call, 0);
    double scale = optp_arg_float(call, "scale", 1), shift = optp_arg_float(call, "shift", 0);
    for (int64_t i = 0; i < x->count; i++) {
        double y = optp_float_at(x, i) * scale + shift;
        optp_write_floats(optp_output(call, 0), i, 1, &(double){y < 0 ? 0 : y});
    }
}

static const optp_behaviour behaviours[] = {
    {"tiny.ScaleRelu", OPTP_ELEMENTWISE, infer_scale_relu, compute_scale_relu},
};

// Its pass, which registers itself

OPTP_RULE(fuse_scale_relu, "Relu(Add(Mul(x, #scale), #shift))", scale, shift)
{
    if (optp_rank(m.scale) != 0 || optp_rank(m.shift) != 0)
        return optp_decline(rw, "the scale and the shift must be scalars");
    return optp_emit(rw, "tiny.ScaleRelu(x, scale=scale, shift=shift)");
}

OPTP_PASS(tiny, .name = "fuse-scale-relu", .version = 1, .ops = "Relu 6-14, Add 7-14, Mul 7-14",
          .rules = OPTP_RULES(&fuse_scale_relu), .targets = "tiny");

// What it can run

static optp_target *describe_runtime(optp_context *context)
{
    optp_register_checkpoints(context, checkpoints, OPTP_COUNT(checkpoints));
    optp_register_behaviours(context, behaviours, OPTP_COUNT(behaviours));
    optp_register_domain(context, "tiny", 2);
    optp_target *target = optp_target_create(context, "tiny", NULL);
    optp_support floats = {1, OPTP_LAST_VERSION, OPTP_DTYPE_BIT(OPTP_FLOAT)};
    optp_target_insert(target, "MatMul", floats);
    optp_target_insert(target, "tiny.ScaleRelu", floats);
    return target;
}

// The graph: Relu(MatMul(x, Transpose(w)) * 2 + 1)

static optp_value *apply(optp_region *graph, const char *op, optp_value *a, optp_value *b)
{
    return optp_node_result(optp_add_node(graph, op, b ? 2 : 1, (optp_value *[]){a, b}, 1), 0);
}

static optp_model *build_model(optp_context *context)
{
    static const float weights[2][3] = {{1, 2, 3}, {-4, -5, -6}};
    optp_model *model = optp_model_create(context, 17);
    optp_arena *arena = optp_model_arena(model);
    optp_region *graph = optp_model_graph(model);
    optp_dim dims[] = {optp_model_dim(model, "batch"), optp_dim_of(3)};

    optp_value *x = optp_add_input(graph, "x", optp_type_create(arena, OPTP_FLOAT, 2, dims));
    optp_value *w = optp_add_weight(
        model, "w", optp_tensor_borrow(arena, OPTP_FLOAT, 2, (int64_t[]){2, 3}, weights));
    optp_value *two = optp_add_weight(model, "two", optp_tensor_of_float(arena, OPTP_FLOAT, 2));
    optp_value *one = optp_add_weight(model, "one", optp_tensor_of_float(arena, OPTP_FLOAT, 1));
    optp_value *y = apply(graph, "MatMul", x, apply(graph, "Transpose", w, NULL));
    y = apply(graph, "Relu", apply(graph, "Add", apply(graph, "Mul", y, two), one), NULL);
    optp_add_output(graph, "y", y, NULL);
    return model;
}

// Running it. A real runtime would call its own kernels here.

static const optp_tensor *tensor_of(void *tensors, const optp_value *value)
{
    return ((const optp_tensor **)tensors)[optp_value_id(value)];
}

static const optp_tensor *run(optp_model *model, const optp_tensor *input)
{
    optp_arena *arena = optp_model_arena(model);
    optp_region *graph = optp_model_graph(model);
    const optp_tensor **tensors =
        OPTP_NEW(arena, const optp_tensor *, optp_model_value_id_limit(model));
    if (!tensors)
        return NULL;
    tensors[optp_value_id(optp_region_input(graph, 0))] = input;
    optp_evaluator evaluator = {arena, optp_fold_budget(), tensor_of, (void *)tensors};
    OPTP_EACH_NODE (node, model) {
        printf("%s\n", optp_op_name(optp_node_op(node)));
        if (!optp_evaluate(&evaluator, node, &tensors[optp_value_id(optp_node_result(node, 0))]))
            return NULL;
    }
    return tensors[optp_value_id(optp_region_output(graph, 0))];
}

int main(void)
{
    optp_context *context = optp_context_create(NULL);
    const optp_target *target = describe_runtime(context);
    optp_model *model = build_model(context);
    optp_pipeline *pipeline = optp_pipeline_load(context, "default");
    optp_pipeline_insert(pipeline, 0, optp_pass_create(context, "fuse-scale-relu"));
    optp_pipeline_set_target(pipeline, target);

    static const float x[] = {1, 1, 1};
    const optp_tensor *y = NULL;
    if (optp_pipeline_run(pipeline, model))
        y = run(model,
                optp_tensor_borrow(optp_model_arena(model), OPTP_FLOAT, 2, (int64_t[]){1, 3}, x));
    if (y)
        printf("y = %g, %g\n", optp_float_at(y, 0), optp_float_at(y, 1));
    else
        fprintf(stderr, "%s\n", optp_error_message(context));
    optp_context_free(context);
    return y ? EXIT_SUCCESS : EXIT_FAILURE;
}
