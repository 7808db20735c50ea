// Running nodes on the kernels, through regions and function calls.
#include "base/error.h"
#include "infer/call.h"

// What running any node costs, so that a loop of cheap ones ends too.
enum {
    STEPS_PER_NODE = 400,
    BYTES_PER_NODE = 256,
};

// Trips and calls, at every depth within one node. What each makes is kept until the node ends.
enum { MAX_BODY_RUNS = 100000 };

typedef struct frame {
    optp_evaluator *evaluator;
    int *body_runs;
    optp_map *tensors;       // of the values in regions and bodies, by their address
    const optp_node *caller; // of the function being run, or NULL
    int depth;
} frame;

optp_budget optp_fold_budget(void)
{
    return (optp_budget){.steps = 2e9, .bytes = 2e9};
}

static const optp_tensor *tensor_of(optp_call *call, const frame *in, const optp_value *value)
{
    const optp_tensor *tensor = optp_value_constant(value);
    if (!tensor && in->tensors)
        tensor = optp_map_get(in->tensors, &value, sizeof value);
    if (!tensor && value && in->evaluator->lookup)
        tensor = in->evaluator->lookup(in->evaluator->user, value);
    if (!tensor || tensor->dtype == OPTP_SYMBOLIC || record_of(tensor)->opaque)
        optp_give_up(call, "the elements of an operand are not known");
    return tensor;
}

bool optp_call_may_guess(const optp_call *call)
{
    return call->frame && call->frame->evaluator->may_guess;
}

// Within a region, it could leave a record behind in each iteration.
bool call_may_defer(const optp_call *call)
{
    return call->frame && call->frame->evaluator->may_defer && !call->frame->depth;
}

// A kernel reads a deferred operand into memory that is freed with the results.
static const optp_tensor *operand_of(optp_call *call, const optp_value *value)
{
    const optp_tensor *tensor = tensor_of(call, call->frame, value);
    if (!tensor_deferral(tensor) || call->node->op->traits & OPTP_RESHAPES ||
        optp_node_is(call->node, "Shape"))
        return tensor;
    call_spend_bytes(call, (double)optp_tensor_size(tensor));
    return tensor_copy(call->arena, tensor);
}

static void remember(const frame *in, const optp_value *value, const optp_tensor *tensor)
{
    *optp_map_slot(in->tensors, &value, sizeof value) = (void *)tensor;
}

static const char *run_node(const frame *in, const optp_node *node, const optp_tensor **results);

static frame frame_within(optp_call *call)
{
    frame inner = *call->frame;
    if (++inner.depth > MAX_NESTING)
        optp_give_up(call, "regions and calls nest too deeply");
    if (++*inner.body_runs > MAX_BODY_RUNS)
        optp_give_up(call, "it would take more than 100,000 trips or calls");
    if (!inner.tensors)
        inner.tensors = optp_map_create(call_scratch(call));
    return inner;
}

static void run_nodes(optp_call *call, const frame *inner, const optp_region *region)
{
    optp_spend(call, STEPS_PER_NODE);
    call_spend_bytes(call, BYTES_PER_NODE * (1.0 + region->sink.operand_count));
    optp_arena *arena = optp_arena_create(call_scratch(call));
    EACH_NODE_IN (node, region) {
        const optp_node *bound = node_bound_to(arena, node, inner->caller);
        const optp_tensor **results = OPTP_NEW(arena, const optp_tensor *, node->result_count);
        const char *failure = bound ? run_node(inner, bound, results) : "a region is an argument";
        if (failure)
            optp_give_up(call, failure);
        for (int i = 0; i < node->result_count; i++)
            if (node->results[i])
                remember(inner, node->results[i], results[i]);
    }
    optp_arena_free(arena);
}

const optp_type *const *optp_run_region(optp_call *call, optp_region *region,
                                        const optp_type *const *inputs)
{
    if (!call->frame || !region)
        optp_give_up(call, "a region cannot be run");
    frame inner = frame_within(call);
    for (int i = 0; i < region->input_count; i++)
        remember(&inner, region->inputs[i], inputs[i] ? inputs[i]->contents : NULL);
    run_nodes(call, &inner, region);
    const optp_type **outputs =
        OPTP_NEW(call->arena, const optp_type *, region->sink.operand_count);
    for (int i = 0; i < region->sink.operand_count; i++)
        outputs[i] = optp_type_of_tensor(call->arena,
                                         tensor_of(call, &inner, optp_region_output(region, i)));
    return outputs;
}

static void run_function(optp_call *call)
{
    const optp_node *node = call->node;
    const optp_region *body = node->op->function->body;
    frame inner = frame_within(call);
    inner.caller = node;
    for (int i = 0; i < body->input_count; i++)
        remember(&inner, body->inputs[i], optp_has_input(call, i) ? optp_input(call, i) : NULL);
    run_nodes(call, &inner, body);
    for (int i = 0; i < node->result_count; i++)
        if (node->results[i])
            optp_set_output(call, i, tensor_of(call, &inner, optp_region_output(body, i)));
}

// A kernel that copies elements needs them all in one dtype.
static void widen_moved_operands(optp_call *call, optp_dtype wide)
{
    bool mixed = false;
    for (int i = 0; i < call->node->operand_count; i++)
        mixed |=
            call_shares_dtype(call, i, 0) && call->inputs[i]->dtype != call->results[0].type.dtype;
    for (int i = 0; mixed && i < call->node->operand_count; i++) {
        if (!call_shares_dtype(call, i, 0) || !optp_dtype_is_float(call->inputs[i]->dtype))
            continue;
        const optp_tensor *narrow = optp_input(call, i);
        call_spend_bytes(call, (double)narrow->count * optp_dtype_bits(wide) / 8);
        call->inputs[i] =
            optp_type_of_tensor(call->arena, optp_tensor_converted(call->arena, narrow, wide));
    }
    if (mixed)
        call_apply_signature(call, true);
}

static void widen_results(optp_call *call, optp_dtype wide)
{
    for (int i = 0; i < call->node->result_count; i++)
        for (int j = 0; j < call->node->operand_count; j++)
            if (optp_dtype_is_float(call->results[i].type.dtype) && call_shares_dtype(call, j, i)) {
                call->results[i].type.dtype = wide;
                break;
            }
}

// A stray region on an op that takes none must not spare the node its shape rule's checks.
static bool runs_regions(const optp_node *node)
{
    const op_signature *signature = node->op->signature;
    for (int i = 0; i < signature->attribute_count; i++)
        if (signature->attributes[i].kind == OPTP_ATTRIBUTE_GRAPH)
            return optp_node_region_count(node);
    return false;
}

static void run_kernel(optp_call *call)
{
    const optp_op *op = call->node->op;
    optp_evaluator *evaluator = call->frame->evaluator;
    optp_dtype wide = evaluator->float_result;
    call_apply_signature(call, wide != OPTP_UNDEFINED);
    if (wide && only_moves_data(op) && call->node->result_count)
        widen_moved_operands(call, wide);
    // The shapes that a region gives are found by running it.
    if (op->behaviour->infer && !runs_regions(call->node))
        op->behaviour->infer(call);
    if (wide && !only_moves_data(op))
        widen_results(call, wide);
    call_compute(call);
    // Copies of a string share its bytes, but whatever reads them goes through each.
    for (int i = 0; i < call->node->result_count; i++)
        if (call->results[i].tensor && call->results[i].tensor->dtype == OPTP_STRING)
            call_spend_bytes(call, optp_tensor_footprint(call->results[i].tensor));
    evaluator->rounded |= call_may_round(call);
}

static void run_call(optp_call *call)
{
    const optp_node *node = call->node;
    if (!node->op->function && !has_kernel(node->op))
        optp_give_up(call, "the op has no kernel");
    optp_spend(call, STEPS_PER_NODE * (1.0 + node->operand_count));
    call_spend_bytes(call, BYTES_PER_NODE * (1.0 + node->result_count));
    for (int i = 0; i < node->operand_count; i++)
        if (node->operands[i].value)
            call->inputs[i] =
                optp_type_of_tensor(call_scratch(call), operand_of(call, node->operands[i].value));
    if (node->op->function)
        run_function(call);
    else
        run_kernel(call);
}

// Returns why it failed, or NULL.
static const char *run_node(const frame *in, const optp_node *node, const optp_tensor **results)
{
    if (node->result_count == 1 && (results[0] = optp_value_constant(node->results[0])))
        return NULL;
    optp_call call;
    call_begin(&call, node, in->evaluator->arena, &in->evaluator->budget);
    call.frame = in;
    bool ran = call_attempt(&call, run_call);
    for (int i = 0; i < node->result_count; i++)
        results[i] = ran ? call.results[i].tensor : NULL;
    call_end(&call);
    return ran ? NULL : call.failure;
}

bool optp_evaluate(optp_evaluator *evaluator, const optp_node *node, const optp_tensor **results)
{
    ENTER_API(evaluator->arena->context, false);
    evaluator->failure = run_node(&(frame){evaluator, &(int){0}}, node, results);
    return !evaluator->failure;
}
