// Writes the inferred types into the model: for inner values in place of what was declared, and for
// outputs merged with it. Only declarations change.
#include <string.h>

#include "optpipe/build.h"
#include "optpipe/infer.h"
#include "optpipe/pass.h"

enum {
    // Estimates of a declaration's size in a file. A value may get its name only when it is saved.
    BYTES_OF_VALUE_NAME = 32,
    BYTES_OF_DECLARATION = 14,
    BYTES_OF_DIM = 6,
};

typedef struct {
    optp_rewriter *rw;
    optp_model *model;
    optp_map *names; // what each symbolic dim is written as
    int stale_outputs, made_up_names;
} annotator;

static optp_dim written_dim(annotator *a, optp_dim dim)
{
    if (!dim.expr)
        return dim;
    void **slot = optp_map_slot(a->names, &dim, sizeof dim);
    if (!*slot) {
        *slot = OPTP_NEW(optp_pass_arena(a->rw), optp_dim, 1);
        *(optp_dim *)*slot = optp_declarable_dim(a->model, dim);
    }
    return *(const optp_dim *)*slot;
}

typedef struct {
    optp_type type;
    optp_dim dims[OPTP_MAX_RANK];
} declaration;

// NULL unless the value is known to be a tensor of some dtype.
static const optp_type *inferred(annotator *a, const optp_value *value, declaration *room)
{
    const optp_type *type = optp_value_type(value);
    if (type->kind != OPTP_TYPE_TENSOR || type->dtype == OPTP_UNDEFINED)
        return NULL;
    room->type = (optp_type){type->kind, type->dtype, type->rank, .dims = room->dims};
    for (int i = 0; i < type->rank; i++)
        room->dims[i] = written_dim(a, type->dims[i]);
    return &room->type;
}

// Inner values

static const optp_type *inner_declaration(annotator *a, const optp_value *value, declaration *room)
{
    return optp_value_constant(value) || optp_value_fills_output(value) ? NULL
                                                                        : inferred(a, value, room);
}

static size_t size_in_file(const optp_value *value, const optp_type *type)
{
    size_t name_size = strlen(optp_value_name(value));
    size_t size =
        BYTES_OF_DECLARATION + (name_size > BYTES_OF_VALUE_NAME ? name_size : BYTES_OF_VALUE_NAME);
    for (int i = 0; i < type->rank; i++)
        size += BYTES_OF_DIM +
                (optp_dim_name(type->dims[i]) ? strlen(optp_dim_name(type->dims[i])) : 0);
    return size;
}

static bool inner_declarations_fit(annotator *a)
{
    double room_left = optp_option(a->rw, "max_bytes");
    OPTP_EACH_NODE (node, a->model)
        for (int i = 0; i < optp_node_result_count(node); i++) {
            declaration room;
            const optp_value *result = optp_node_result(node, i);
            const optp_type *type = result ? inner_declaration(a, result, &room) : NULL;
            if (type && (room_left -= (double)size_in_file(result, type)) < 0)
                return false;
        }
    return true;
}

// ONNX's checker takes sizes of an unknown length for none, and refuses them once it knows a rank.
static bool has_sizes_of_unknown_length(const optp_node *resize)
{
    const optp_value *sizes = optp_node_operand_named(resize, "sizes");
    return sizes && !optp_type_is_static(optp_value_type(sizes));
}

// Before opset 11, it infers a wrong shape from these, which the right one would contradict.
static bool has_unsorted_axes(const optp_node *squeeze)
{
    const optp_tensor *axes = optp_node_argument(squeeze, "axes");
    for (int i = 1; axes && optp_op_version(optp_node_op(squeeze)) < 11 && i < axes->count; i++)
        if (optp_int_at(axes, i) < optp_int_at(axes, i - 1))
            return true;
    return false;
}

static bool would_mislead_checker(const optp_model *model)
{
    OPTP_EACH_NODE_OF (resize, model, "Resize")
        if (has_sizes_of_unknown_length(resize))
            return true;
    OPTP_EACH_NODE_OF (squeeze, model, "Squeeze")
        if (has_unsorted_axes(squeeze))
            return true;
    return false;
}

// Where a dim is left blank, ONNX takes Slice 10 to keep its operand's. A runtime that believes
// that reuses a buffer of the wrong size.
static bool needs_every_dim(const optp_node *node)
{
    return optp_node_is(node, "Slice") && optp_op_version(optp_node_op(node)) == 10;
}

static void annotate_result(annotator *a, optp_value *result, bool writes_inner)
{
    declaration room;
    bool needs_names = needs_every_dim(optp_value_producer(result));
    bool writes = writes_inner || (needs_names && optp_value_declared_type(result));
    const optp_type *type = writes ? inner_declaration(a, result, &room) : NULL;
    for (int i = 0; type && needs_names && i < type->rank; i++)
        if (optp_dim_is_unknown(room.dims[i]))
            room.dims[i] =
                optp_model_dim(a->model, optp_format(optp_pass_arena(a->rw), "sliced_length_%d",
                                                     ++a->made_up_names));
    optp_declare(a->rw, result, type);
}

// Inputs of regions, and outputs

static bool is_number(optp_dim dim)
{
    return !dim.expr && dim.offset >= 0;
}

// A declared number that is known to vary is as stale as one that is wrong.
static bool is_stale(const optp_type *declared, const optp_type *known)
{
    if (declared->rank == OPTP_UNRANKED || known->rank == OPTP_UNRANKED)
        return false;
    for (int i = 0; i < known->rank && known->rank == declared->rank; i++)
        if (is_number(declared->dims[i]) && !optp_dim_is_unknown(known->dims[i]) &&
            !optp_dim_equal(declared->dims[i], known->dims[i]))
            return true;
    return known->rank != declared->rank;
}

// What to declare instead, or NULL. The user's names stay wherever the length is not a constant.
static const optp_type *refined(annotator *a, const optp_value *value, const optp_type *declared,
                                bool only_if_stale, declaration *room)
{
    const optp_type *known = inferred(a, value, room);
    if (!known || !declared || declared->kind != OPTP_TYPE_TENSOR ||
        declared->dtype != known->dtype)
        return NULL;
    bool stale = is_stale(declared, known);
    if (known->rank == OPTP_UNRANKED || (only_if_stale && !stale))
        return NULL;
    a->stale_outputs += stale && !only_if_stale;
    for (int i = 0; i < known->rank && known->rank == declared->rank; i++)
        if (optp_dim_is_unknown(room->dims[i]) ||
            (room->dims[i].expr && optp_dim_name(declared->dims[i])))
            room->dims[i] = declared->dims[i];
    return known;
}

static void annotate_interface(annotator *a, optp_region *region)
{
    declaration room;
    bool is_nested = optp_region_owner(region);
    for (int i = 0; is_nested && i < optp_region_input_count(region); i++) {
        optp_value *input = optp_region_input(region, i);
        const optp_type *type = refined(a, input, optp_value_declared_type(input), true, &room);
        if (type)
            optp_declare(a->rw, input, type);
    }
    for (int i = 0; i < optp_region_output_count(region); i++) {
        const optp_type *type =
            refined(a, optp_region_output(region, i), optp_region_output_declared_type(region, i),
                    is_nested, &room);
        if (type)
            optp_declare_output(a->rw, region, i, type);
    }
}

static void annotate_shapes(optp_rewriter *rw)
{
    annotator a = {rw, optp_rewriter_model(rw), optp_map_create(optp_pass_arena(rw))};
    bool writes_inner = inner_declarations_fit(&a) && !would_mislead_checker(a.model);
    OPTP_EACH_NODE (node, a.model) {
        for (int i = 0; i < optp_node_result_count(node); i++) {
            optp_value *result = optp_node_result(node, i);
            if (result && !optp_value_is_taken_as_declared(result))
                annotate_result(&a, result, writes_inner);
        }
        for (int i = 0; i < optp_node_region_count(node); i++)
            annotate_interface(&a, optp_node_region_at(node, i));
    }
    OPTP_EACH_WEIGHT (weight, a.model)
        if (!optp_value_is_input(weight))
            optp_declare(rw, weight, NULL);
    annotate_interface(&a, optp_model_graph(a.model));
    if (a.stale_outputs)
        optp_log(optp_model_context(a.model), OPTP_LOG_NOTICE,
                 "replaced the declared shape of %d output%s: the inputs give another",
                 a.stale_outputs, a.stale_outputs == 1 ? "" : "s");
}

OPTP_PASS(
    annotate_shapes, .name = "annotate-shapes", .version = 1,
    .description = "Writes the inferred shapes of inner values and outputs into the model.",
    .ops = "", // for ONNX alone: a TFLite file must have every shape, so its writer sees to them
    .run = annotate_shapes, .flags = OPTP_KEEPS_BITS | OPTP_FORGETS_FACTS,
    .options = OPTP_OPTIONS({"max_bytes", OPTP_OPTION_INT, 200000,
                             "Inner shapes are left out, all of them, if they take more"}));
