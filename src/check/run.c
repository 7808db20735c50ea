// The interpreter: each node in turn, with each result freed after its last read.
#include "check/run.h"

#include <math.h>
#include <sys/resource.h>
#include <unistd.h>

#include "optpipe/infer.h"

// The results of one node.
typedef struct storage {
    optp_arena *arena;
    int holders; // reads to come, and results that are views of these
    double bytes;
    optp_list borrowed; // the storage that these may be views of
} storage;

typedef struct {
    optp_arena *arena;
    const optp_tensor **tensors; // by value
    storage *storages;           // by node
    double room;                 // the bytes that results may still take
    optp_list unheld;
} interpreter;

double memory_for_running(void)
{
    struct rlimit limit = {RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &limit);
    double physical = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    return fmin(physical, (double)limit.rlim_cur) / 2;
}

static const optp_tensor *tensor_of(void *user, const optp_value *value)
{
    const optp_tensor *computed = ((const interpreter *)user)->tensors[value->id];
    return computed ? computed : value->tensor;
}

static storage *storage_of(const interpreter *run, const optp_value *value)
{
    return value->producer ? &run->storages[value->producer->id] : NULL;
}

static void let_go(interpreter *run, storage *held)
{
    optp_list_add(run->arena, &run->unheld, held);
    while (run->unheld.count) {
        held = run->unheld.items[--run->unheld.count];
        if (!held || --held->holders)
            continue;
        optp_arena_free(held->arena);
        run->room += held->bytes;
        for (int i = 0; i < held->borrowed.count; i++)
            optp_list_add(run->arena, &run->unheld, held->borrowed.items[i]);
    }
}

static bool stands_alone(const optp_tensor *tensor, const optp_arena *arena)
{
    const tensor_record *record = record_of(tensor);
    return record->arena == arena && !record->base && !record->borrowed &&
           tensor->dtype != OPTP_STRING && tensor->dtype != OPTP_NESTED;
}

// Returns why it failed, or NULL.
static const char *run_node(interpreter *run, const optp_node *node)
{
    // Enough for any real model's largest node.
    const optp_budget for_one_node = {.steps = 1e12, .bytes = run->room};
    storage *own = &run->storages[node->id];
    *own = (storage){optp_arena_create(run->arena), 1};
    const optp_tensor **results = OPTP_NEW(own->arena, const optp_tensor *, node->result_count);
    optp_evaluator evaluator = {own->arena, for_one_node, tensor_of, run, .may_guess = true};
    if (!optp_evaluate(&evaluator, node, results))
        return evaluator.failure;

    own->bytes = run->room - evaluator.budget.bytes;
    run->room -= own->bytes;
    bool has_views = false;
    for (int i = 0; i < node->result_count; i++) {
        if (node->results[i]) {
            run->tensors[node->results[i]->id] = results[i];
            own->holders += node->results[i]->use_count;
            has_views = has_views || !stands_alone(results[i], own->arena);
        }
    }
    optp_list reads = optp_outer_reads(own->arena, node);
    for (int i = 0; i < reads.count; i++) {
        const optp_value *value = reads.items[i];
        if (has_views) {
            optp_list_add(run->arena, &own->borrowed, storage_of(run, value));
            continue;
        }
        let_go(run, storage_of(run, value));
        if (value->tensor)
            tensor_release(value->tensor);
    }
    let_go(run, own);
    return NULL;
}

static const char *cannot_run(const optp_node *node, const char *cause)
{
    optp_arena *arena = scratch(node->region->model->context);
    return optp_format(arena, "%s: %s", node_describe(arena, node), cause);
}

const char *model_unrunnable(optp_model *model)
{
    EACH_NODE_IN (node, optp_model_graph(model)) {
        const optp_op *op = node->op;
        bool is_written = op->behaviour && (op->behaviour->compute || (op->traits & OPTP_RESHAPES));
        if (!is_written && !op->function && !optp_value_constant(optp_node_result(node, 0)))
            return cannot_run(node, op->traits & OPTP_RANDOM ? "its results are random"
                                                             : "the op has no kernel");
    }
    return NULL;
}

const char *model_try_run(optp_model *model, optp_arena *arena, const optp_tensor *const *inputs,
                          const optp_tensor **outputs)
{
    optp_arena *own = optp_arena_create(scratch(model->context));
    interpreter run = {own, OPTP_NEW(own, const optp_tensor *, model->value_id_limit),
                       OPTP_NEW(own, storage, model->node_id_limit), memory_for_running()};
    const optp_region *graph = optp_model_graph(model);
    const char *failure = NULL;
    for (int i = 0; i < graph->input_count; i++)
        run.tensors[graph->inputs[i]->id] = inputs[i];
    for (const optp_node *node = optp_region_first_node(graph); node && !failure;
         node = optp_node_next(node)) {
        const char *cause = run_node(&run, node);
        failure = cause ? cannot_run(node, cause) : NULL;
    }
    for (int i = 0; !failure && i < graph->sink.operand_count; i++) {
        const optp_tensor *output = tensor_of(&run, optp_region_output(graph, i));
        if (!output || record_of(output)->opaque)
            failure = "an output has no elements";
        else
            outputs[i] = tensor_copy(arena, output);
    }
    optp_arena_free(own);
    return failure;
}

bool optp_model_run(optp_model *model, optp_arena *arena, const optp_tensor *const *inputs,
                    const optp_tensor **outputs)
{
    ENTER_API(optp_model_context(model), false);
    const char *failure = model_try_run(model, arena, inputs, outputs);
    if (failure)
        fail(model->context, OPTP_BAD_MODEL, "could not run %s", failure);
    return true;
}
