// The checkpoints at which a node needs more than a new version number to keep its meaning.
#include <float.h>

#include "base/text.h"
#include "opset/move.h"
#include "optpipe/rewrite.h"

static optp_value *data_of(const move *m)
{
    return optp_node_operand(m->node, 0);
}

static bool says(const optp_node *node, const char *name, const char *text)
{
    return optp_tensor_is_text(optp_node_argument(node, name), text);
}

static optp_value *add_list_of(move *m, int64_t item)
{
    return add_constant(m, optp_tensor_of_ints(m->arena, 1, &item));
}

static void put_float(optp_node *node, const char *name, double number)
{
    node_set_attribute(node, name,
                       optp_tensor_of_float(node->region->model->arena, OPTP_FLOAT, number));
}

// Normalization

static const char *has_statistics_per_element(const optp_node *node)
{
    return optp_node_int(node, "spatial", 1) ? NULL : "its statistics are per element";
}

static void drop_spatial(move *m)
{
    drop_attribute(m->node, "spatial");
}

static const char *trains(const optp_node *node)
{
    for (int i = 1; i < node->result_count; i++)
        if (node->results[i])
            return "it is in training mode, whose results changed";
    return NULL;
}

static void keep_first_result(move *m)
{
    if (m->node->result_count > 1)
        m->node->result_count = 1;
}

static void spread_groups_over_channels(move *m)
{
    optp_node *channels = add_node(m, "Shape", data_of(m), NULL);
    put_int(channels, "start", 1);
    put_int(channels, "end", 2);
    optp_value *groups = add_list_of(m, optp_node_int(m->node, "num_groups", 1));
    optp_value *per_group = add_value(m, "Div", channels->results[0], groups);
    for (int i = 1; i <= 2; i++) {
        optp_value *column =
            add_value(m, "Unsqueeze", optp_node_operand(m->node, i), add_list_of(m, 1));
        optp_value *spread = add_value(m, "Expand", column, per_group);
        put_operand(m->node, i, add_value(m, "Reshape", spread, add_list_of(m, -1)));
    }
    if (optp_value_type(data_of(m))->dtype == OPTP_DOUBLE)
        put_int(m->node, "stash_type", OPTP_DOUBLE);
}

// The one axis from `first` on that may be longer than 1, or else the last. False if there are
// more.
static bool find_long_axis(const optp_type *type, int64_t first, int64_t *axis)
{
    *axis = -1;
    if (first == -1)
        return true;
    if (type->rank < 0 || first < -type->rank || first >= type->rank)
        return false;
    int long_axes = 0;
    for (int64_t i = first < 0 ? first + type->rank : first; i < type->rank; i++) {
        if (!optp_dim_is(type->dims[i], 1)) {
            *axis = i == type->rank - 1 ? -1 : i;
            long_axes++;
        }
    }
    return long_axes <= 1;
}

static void work_along_one_axis(move *m)
{
    optp_value *data = data_of(m);
    int64_t first = optp_node_int(m->node, "axis", 1), axis;
    if (!find_long_axis(optp_value_type(data), first, &axis) && optp_node_result(m->node, 0)) {
        optp_node *flatten = add_node(m, "Flatten", data, NULL);
        put_int(flatten, "axis", first);
        put_operand(m->node, 0, flatten->results[0]);
        optp_node *reshape = add_follower(m, "Reshape", add_value(m, "Shape", data, NULL));
        if (m->opset >= 14)
            put_int(reshape, "allowzero", 1);
        axis = -1;
    }
    put_int(m->node, "axis", axis);
}

// Resizing

static void mark_as_enlarging(move *m)
{
    m->only_enlarges = true;
}

// Whether some scale may be below 1, for a sign of -1, or above it.
static bool may_scale(const optp_value *scales, int sign)
{
    const optp_tensor *known = optp_type_constant(optp_value_type(scales));
    if (!known)
        known = optp_value_constant(scales);
    for (int64_t i = 0; known && known->dtype == OPTP_FLOAT && i < known->count; i++)
        if (sign * (optp_float_at(known, i) - 1) > 0)
            return true;
    return !known;
}

static void sample_at_corners(move *m, optp_node *resize, optp_value *scales, const char *rounding)
{
    put_operand(resize, 2, scales);
    put_operand(resize, 1, NULL);
    put_text(resize, "coordinate_transformation_mode", "asymmetric");
    if (rounding)
        put_text(resize, "nearest_mode", rounding);
    if (m->opset < 13) {
        move beside = *m;
        beside.node = resize;
        put_operand(
            resize, 1,
            add_constant(&beside, optp_tensor_create(m->arena, OPTP_FLOAT, 1, &(int64_t){0})));
    }
}

// Resize 10 rounds up along the axes that shrink and down along the others, so if there may be both
// kinds, each gets a node.
static void state_old_sampling(move *m)
{
    optp_value *scales = optp_node_operand(m->node, 1);
    bool is_nearest = says(m->node, "mode", "nearest");
    bool shrinks = is_nearest && !m->only_enlarges && may_scale(scales, -1);
    if (shrinks && may_scale(scales, +1)) {
        optp_value *one = add_constant(m, optp_tensor_of_float(m->arena, OPTP_FLOAT, 1));
        optp_value *down = add_value(m, "Min", scales, one);
        optp_node *shrink = add_node(m, "Resize", data_of(m), NULL);
        sample_at_corners(m, shrink, down, "ceil");
        put_operand(m->node, 0, shrink->results[0]);
        scales = add_value(m, "Max", scales, one);
        shrinks = false;
    }
    sample_at_corners(m, m->node, scales, !is_nearest ? NULL : shrinks ? "ceil" : "floor");
}

static bool samples_as_tensorflow(const optp_node *node)
{
    return says(node, "coordinate_transformation_mode", "tf_half_pixel_for_nn");
}

static const char *has_no_later_sampling(const optp_node *node)
{
    return !samples_as_tensorflow(node) ||
                   (says(node, "mode", "nearest") && says(node, "nearest_mode", "floor"))
               ? NULL
               : "tf_half_pixel_for_nn was removed";
}

// Empty operands were placeholders. And floor(x) is x - 0.5 rounded, with halves going up.
static void drop_placeholders(move *m)
{
    for (int i = m->node->operand_count - 1; i >= 1; i--) {
        const optp_value *operand = optp_node_operand(m->node, i);
        if (operand && optp_dim_is(optp_type_count(optp_value_type(operand)), 0))
            put_operand(m->node, i, NULL);
    }
    if (samples_as_tensorflow(m->node)) {
        put_text(m->node, "coordinate_transformation_mode", "half_pixel");
        put_text(m->node, "nearest_mode", "round_prefer_ceil");
    }
}

static void rename_modes(move *m)
{
    if (says(m->node, "mode", "bicubic"))
        put_text(m->node, "mode", "cubic");
    else if (says(m->node, "mode", "bilinear"))
        drop_attribute(m->node, "mode");
}

// Defaults that changed

static void keep_float_bounds(move *m)
{
    if (optp_value_type(data_of(m))->dtype != OPTP_DOUBLE)
        return;
    if (!optp_node_attribute(m->node, "min"))
        put_float(m->node, "min", -FLT_MAX);
    if (!optp_node_attribute(m->node, "max"))
        put_float(m->node, "max", FLT_MAX);
}

static void state_axis(move *m)
{
    put_int(m->node, "axis", optp_node_int(m->node, "axis", 1));
}

// From opset 18 on, onnx's checker cannot expand the op without them.
static void state_axes(move *m)
{
    if (!optp_node_attribute(m->node, "axes"))
        node_set_attribute(m->node, "axes", optp_node_argument(m->node, "axes"));
}

static void state_old_coefficients(move *m)
{
    put_float(m->node, "alpha", 25.0 / 46);
    put_float(m->node, "beta", 21.0 / 46);
}

static void state_unshifted_boxes(move *m)
{
    put_text(m->node, "coordinate_transformation_mode", "output_half_pixel");
}

static void count_parts(move *m)
{
    const optp_value *split = optp_node_operand(m->node, 1);
    if (split && !optp_dim_is(optp_type_count(optp_value_type(split)), 0))
        return;
    put_operand(m->node, 1, NULL);
    put_int(m->node, "num_outputs", m->node->result_count);
}

// The rest

static const char *mask_is_read(const optp_node *node)
{
    const optp_value *mask = optp_node_result(node, 1);
    return mask && mask->use_count ? "its mask is read, and that changed" : NULL;
}

static const char *scans_batches(const optp_node *node)
{
    (void)node;
    return "it scans a batch of sequences, which later versions cannot";
}

// The mean of an even number of quantized values often lies halfway between two steps.
static const char *rounds_ties(const optp_node *node)
{
    const optp_tensor *kernel = optp_node_argument(node, "kernel_shape");
    for (int64_t i = 0; kernel && i < kernel->count && optp_is_quantized_unit(node); i++)
        if (optp_int_at(kernel, i) % 2 == 0)
            return "it is quantized, and from there on a runtime rounds its ties differently";
    return NULL;
}

static const opset_step steps[] = {
    {"AveragePool", 19, rounds_ties},
    {"BatchNormalization", 9, has_statistics_per_element, drop_spatial},
    {"BatchNormalization", 14, trains, keep_first_result},
    {"Clip", 11, NULL, keep_float_bounds},
    {"DFT", 20, NULL, state_axis},
    {"Dropout", 10, mask_is_read, keep_first_result},
    {"Dropout", 12, mask_is_read, keep_first_result},
    {"GridSample", 20, NULL, rename_modes},
    {"GroupNormalization", 21, NULL, spread_groups_over_channels},
    {"HammingWindow", 29, NULL, state_old_coefficients},
    {"Hardmax", 13, NULL, work_along_one_axis},
    {"LogSoftmax", 13, NULL, work_along_one_axis},
    {"MeanVarianceNormalization", EVERY_MOVE, NULL, state_axes},
    {"Resize", 11, NULL, state_old_sampling},
    {"Resize", 13, has_no_later_sampling, drop_placeholders},
    {"RoiAlign", 16, NULL, state_unshifted_boxes},
    {"Scan", 9, scans_batches},
    {"Scatter", 11, .successor = "ScatterElements"},
    {"Softmax", 13, NULL, work_along_one_axis},
    {"Split", 18, NULL, count_parts},
    {"Upsample", 10, NULL, mark_as_enlarging, "Resize"},
};

const opset_step *opset_step_for(const char *op, int version)
{
    static const opset_step nothing;
    for (int i = 0; i < OPTP_COUNT(steps); i++)
        if (steps[i].version == version && same(steps[i].op, op))
            return &steps[i];
    return &nothing;
}
