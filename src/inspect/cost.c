// What one run of a model costs, in operations and in memory.
#include <math.h>

#include "check/feeds.h"
#include "infer/infer.h"
#include "inspect/flops.h"
#include "optpipe/inputs.h"
#include "optpipe/inspect.h"

bool optp_fix_dynamic_dims(optp_model *model, int64_t length)
{
    ENTER_API(optp_model_context(model), false);
    const optp_region *graph = optp_model_graph(model);
    infer_at_declared_sizes(model);

    // Setting a shape forgets the facts, so all lengths are chosen first.
    optp_dim **shapes = OPTP_NEW(scratch(model->context), optp_dim *, graph->input_count);
    for (int i = 0; i < graph->input_count; i++) {
        const optp_type *type = graph->inputs[i]->label.declared;
        const optp_type *inferred = optp_value_type(graph->inputs[i]);
        if (!type || type->kind != OPTP_TYPE_TENSOR || type->rank < 0 ||
            type->rank != inferred->rank || optp_type_is_static(inferred))
            continue;
        shapes[i] = OPTP_NEW(scratch(model->context), optp_dim, type->rank);
        for (int axis = 0; axis < type->rank; axis++)
            shapes[i][axis] =
                optp_dim_of(choose_length(model, inferred->dims[axis], axis ? length : 1));
    }
    for (int i = 0; i < graph->input_count; i++) {
        const value_label *input = &graph->inputs[i]->label;
        if (shapes[i])
            optp_set_input_shape(model, input->name, input->declared->rank, shapes[i]);
    }
    return true;
}

double optp_value_bytes(const optp_value *value)
{
    const optp_type *type = optp_value_type(value);
    double bytes = ceil(element_count(value) * optp_dtype_bits(type->dtype) / 8);
    return type->kind == OPTP_TYPE_TENSOR && optp_dtype_bits(type->dtype) && isfinite(bytes) ? bytes
                                                                                             : -1;
}

static double activation_bytes(const optp_value *value)
{
    return value && !value->tensor ? fmax(optp_value_bytes(value), 0) : 0;
}

static double peak_bytes(optp_arena *arena, const optp_region *graph)
{
    int *reads_done = OPTP_NEW(arena, int, graph->model->value_id_limit);
    double alive = 0;
    for (int i = 0; i < graph->input_count; i++)
        alive += activation_bytes(graph->inputs[i]);
    double peak = alive;
    optp_list reads = {0};
    EACH_NODE_IN (node, graph) {
        for (int i = 0; i < node->result_count; i++)
            alive += activation_bytes(node->results[i]);
        peak = fmax(peak, alive);
        for (int i = 0; i < node->result_count; i++)
            if (node->results[i] && !node->results[i]->use_count)
                alive -= activation_bytes(node->results[i]);
        node_outer_reads(arena, node, &reads);
        for (int i = 0; i < reads.count; i++) {
            const optp_value *value = reads.items[i];
            if (++reads_done[value->id] == value->use_count)
                alive -= activation_bytes(value);
        }
    }
    return peak;
}

static bool has_known_results(const optp_node *node)
{
    for (int i = 0; i < node->result_count; i++)
        if (node->results[i] && node->results[i]->use_count &&
            optp_value_bytes(node->results[i]) < 0)
            return false;
    return true;
}

bool optp_model_cost(optp_model *model, optp_cost *cost)
{
    ENTER_API(optp_model_context(model), false);
    const optp_region *graph = optp_model_graph(model);
    infer_at_declared_sizes(model);
    *cost = (optp_cost){.peak_bytes = peak_bytes(scratch(model->context), graph)};
    EACH_NODE_IN (node, graph) {
        double flops = node_flops(node);
        cost->flops += isfinite(flops) ? flops : 0;
        cost->uncounted += !isfinite(flops) || !has_known_results(node);
    }
    return true;
}
