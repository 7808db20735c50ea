// Overriding the shapes of a model's inputs, and freezing those that have defaults.
#include "optpipe/inputs.h"

#include <inttypes.h>

#include "base/text.h"
#include "graph/dim.h"
#include "graph/graph.h"

// A copy whose dims may be changed.
static optp_dim *redeclare(optp_model *model, value_label *label)
{
    optp_type *type = arena_copy(model->arena, label->declared, sizeof *type);
    optp_dim *dims = arena_copy(model->arena, type->dims, (size_t)type->rank * sizeof *dims);
    type->dims = dims;
    label->declared = type;
    return dims;
}

static bool has_shape(const value_label *label)
{
    return label->declared && label->declared->rank != OPTP_UNRANKED;
}

static bool mentions(const value_label *label, optp_dim dim)
{
    for (int i = 0; has_shape(label) && i < label->declared->rank; i++)
        if (optp_dim_equal(label->declared->dims[i], dim))
            return true;
    return false;
}

static bool is_dim_of_an_input(const optp_region *graph, optp_dim dim)
{
    for (int i = 0; i < graph->input_count; i++)
        if (mentions(&graph->inputs[i]->label, dim))
            return true;
    return false;
}

static void replace_dim(optp_model *model, value_label *label, optp_dim old_dim, optp_dim new_dim)
{
    if (!mentions(label, old_dim))
        return;
    optp_dim *dims = redeclare(model, label);
    for (int i = 0; i < label->declared->rank; i++)
        if (optp_dim_equal(dims[i], old_dim))
            dims[i] = new_dim;
}

static void replace_in_outputs(optp_region *graph, optp_dim old_dim, optp_dim new_dim)
{
    for (int i = 0; i < graph->sink.operand_count; i++)
        replace_dim(graph->model, &graph->output_labels[i], old_dim, new_dim);
}

static void forget_shape(optp_model *model, value_label *label)
{
    if (!has_shape(label))
        return;
    optp_type *type = arena_copy(model->arena, label->declared, sizeof *type);
    type->rank = OPTP_UNRANKED;
    label->declared = type;
}

static void mark_overridden(optp_model *model)
{
    if (model->frozen_because)
        fail(model->context, OPTP_BAD_CONFIG, "the model's shapes cannot be changed: %s",
             model->frozen_because);
    dim_keep_first_facts(model, 0);
    model->touched = true;
    if (model->inputs_overridden)
        return;
    model->inputs_overridden = true;
    OPTP_EACH_NODE (node, model)
        for (int i = 0; i < node->result_count; i++)
            if (node->results[i])
                forget_shape(model, &node->results[i]->label);
}

static optp_value *input_named(optp_model *model, const char *name)
{
    const optp_region *graph = optp_model_graph(model);
    optp_arena *arena = scratch(model->context);
    optp_list names = {0};
    for (int i = 0; i < graph->input_count; i++) {
        if (same(graph->inputs[i]->label.name, name))
            return graph->inputs[i];
        optp_list_add(arena, &names, graph->inputs[i]->label.name);
    }
    fail(model->context, OPTP_BAD_CONFIG, "the model has no input '%s'%s", name,
         suggest_name(arena, name, &names));
}

static bool is_fixed(optp_dim dim)
{
    return !dim.expr && dim.offset >= 0;
}

static void check_shape(optp_context *context, const value_label *input, int rank,
                        const optp_dim *dims)
{
    const optp_type *old = input->declared;
    if (!old || old->kind != OPTP_TYPE_TENSOR)
        fail(context, OPTP_BAD_CONFIG, "the input '%s' is not declared as a tensor", input->name);
    if (rank < 0 || (has_shape(input) && old->rank != rank))
        fail(context, OPTP_BAD_CONFIG, "the input '%s' has rank %d, not %d: it is %s", input->name,
             old->rank, rank, optp_type_text(scratch(context), old));
    for (int i = 0; i < rank; i++) {
        if (!dims[i].expr && dims[i].offset < 0)
            fail(context, OPTP_BAD_CONFIG, "dim %d of the input '%s' cannot be negative", i,
                 input->name);
        if (has_shape(input) && is_fixed(old->dims[i]) && is_fixed(dims[i]) &&
            old->dims[i].offset != dims[i].offset)
            fail(context, OPTP_BAD_CONFIG,
                 "dim %d of the input '%s' is fixed at %" PRId64 ", so it cannot be %" PRId64, i,
                 input->name, old->dims[i].offset, dims[i].offset);
    }
}

bool optp_set_input_shape(optp_model *model, const char *input_name, int rank, const optp_dim *dims)
{
    ENTER_API(model ? model->context : NULL, false);
    optp_region *graph = optp_model_graph(model);
    value_label *input = &input_named(model, input_name)->label;
    check_shape(model->context, input, rank, dims);
    mark_overridden(model);

    const optp_type *old = input->declared;
    optp_type *type = optp_type_create(model->arena, old->dtype, rank, dims);
    type->notes = old->notes;
    input->declared = type;
    input->is_fixed = true;
    for (int i = 0; i < old->rank; i++)
        if (optp_dim_is_unknown(dims[i]))
            ((optp_dim *)type->dims)[i] = old->dims[i];

    // An output's dim may have followed one that is now gone.
    for (int i = 0; i < old->rank; i++)
        if (!optp_dim_equal(old->dims[i], type->dims[i]) &&
            (is_fixed(old->dims[i]) || !is_dim_of_an_input(graph, old->dims[i])))
            replace_in_outputs(graph, old->dims[i], optp_dim_unknown());
    return true;
}

static OPTP_NORETURN void fail_on_dim_name(const optp_region *graph, const char *name)
{
    optp_context *context = graph->model->context;
    optp_list names = {0};
    for (int i = 0; i < graph->input_count; i++) {
        const optp_type *type = graph->inputs[i]->label.declared;
        for (int axis = 0; type && axis < type->rank; axis++)
            if (optp_dim_name(type->dims[axis]))
                optp_list_add(scratch(context), &names, optp_dim_name(type->dims[axis]));
    }
    fail(context, OPTP_BAD_CONFIG, "no input has a dim named '%s'%s", name,
         suggest_name(scratch(context), name, &names));
}

// TFLite names no dims. The inputs' other lengths become promises too.
static void set_batch(optp_region *graph, int64_t length)
{
    optp_model *model = graph->model;
    mark_overridden(model);
    for (int i = 0; i < graph->input_count; i++) {
        value_label *input = &graph->inputs[i]->label;
        input->is_fixed = true;
        if (!has_shape(input) || !input->declared->rank)
            continue;
        optp_dim *batch = redeclare(model, input);
        if (!is_fixed(*batch))
            *batch = optp_dim_of(length);
        else if (batch->offset != length)
            optp_log(model->context, OPTP_LOG_NOTICE,
                     "dim 0 of the input '%s' is not dynamic, and stays %" PRId64, input->name,
                     batch->offset);
    }
}

bool optp_set_named_dim(optp_model *model, const char *dim_name, int64_t length)
{
    ENTER_API(model ? model->context : NULL, false);
    optp_region *graph = optp_model_graph(model);
    optp_dim named = dim_named(model, dim_name);
    bool is_batch = optp_model_is_tflite(model) && same(dim_name, "batch");
    if (!is_batch && !is_dim_of_an_input(graph, named))
        fail_on_dim_name(graph, dim_name);
    if (length < 0)
        fail(model->context, OPTP_BAD_CONFIG, "the dim '%s' cannot be negative", dim_name);
    for (int i = 0; is_batch && i < model->graphs.count; i++)
        if (!i || ((optp_region *)model->graphs.items[i])->is_entry)
            set_batch(model->graphs.items[i], length);
    mark_overridden(model);
    for (int i = 0; i < graph->input_count; i++)
        replace_dim(model, &graph->inputs[i]->label, named, optp_dim_of(length));
    replace_in_outputs(graph, named, optp_dim_of(length));
    return true;
}

int optp_model_overridable_count(const optp_model *model)
{
    const optp_region *graph = optp_model_graph(model);
    int count = 0;
    for (int i = 0; i < graph->input_count; i++)
        count += graph->inputs[i]->tensor && graph->inputs[i]->use_count;
    return count;
}

bool optp_freeze_weights(optp_model *model)
{
    ENTER_API(model ? model->context : NULL, false);
    optp_region *graph = optp_model_graph(model);
    for (int i = 0; i < graph->input_count; i++)
        if (graph->inputs[i]->tensor)
            graph->inputs[i]->type = optp_type_of_tensor(model->arena, graph->inputs[i]->tensor);

    // Nothing below can fail, so the list of inputs is never left half changed.
    int kept = 0;
    for (int i = 0; i < graph->input_count; i++) {
        optp_value *input = graph->inputs[i];
        if (input->tensor) {
            input->is_input = false;
            input->label.declared = NULL;
            model->touched = true;
        } else {
            input->index = kept;
            graph->inputs[kept++] = input;
        }
    }
    graph->input_count = kept;
    return true;
}
