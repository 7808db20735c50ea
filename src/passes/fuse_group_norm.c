// Fuses GroupNormalization from a plain norm of each group, between the reshapes that form the
// groups and undo them. A scale and a bias for each channel follow. ONNX Runtime expands
// the op into slower nodes than these, so only `aggressive` has this pass.
#include "optpipe/formula.h"
#include "optpipe/pass.h"

#define ALL_BUT_CHANNELS (~2U)

// Whether axis 1 of `groups` cuts the channels of x into equal runs.
static bool groups_channels(const optp_value *groups, const optp_value *x)
{
    optp_dim count = optp_length(groups, 1), channels = optp_length(x, 1);
    return optp_rank(x) > 2 && optp_dim_is_constant(count) && optp_dim_is_constant(channels) &&
           count.offset > 0 && channels.offset % count.offset == 0 &&
           optp_dim_equal(optp_length(groups, 0), optp_length(x, 0));
}

OPTP_RULE(fuse_groups,
          "groups = reshape(x, ...);"
          "plain = InstanceNormalization(groups, 1, 0, epsilon=epsilon)"
          "      | LayerNormalization(groups, 1, 0?, axis=axis, epsilon=epsilon);"
          "back = reshape(plain, ...);"
          "Add(Mul(back, scale), bias)",
          x, groups, axis, back, scale, bias)
{
    int64_t axis = m.axis ? optp_int_at(optp_value_constant(m.axis), 0) : 2;
    if (axis != 2 && axis != 2 - optp_rank(m.groups))
        return optp_decline(rw, "the norm is not over whole groups");
    if (!groups_channels(m.groups, m.x) ||
        !optp_type_same_shape(optp_value_type(m.back), optp_value_type(m.x)))
        return optp_decline(rw, "the reshapes do more than form groups of channels");
    if (!optp_lines_up(m.scale, m.x, ALL_BUT_CHANNELS) ||
        !optp_lines_up(m.bias, m.x, ALL_BUT_CHANNELS))
        return optp_decline(rw, "the scale or the bias does not go by channel");
    optp_let_int(rw, "count", optp_length(m.groups, 1).offset);
    // Version 18 has a scale for each group.
    return optp_emit(rw, "GroupNormalization@21(x, Reshape(scale, [-1]), Reshape(bias, [-1]),"
                         "                      num_groups=count, epsilon=epsilon)");
}

OPTP_PASS(fuse_group_norm, .name = "fuse-group-norm", .version = 1,
          .description = "Fuses GroupNormalization.",
          .ops = "InstanceNormalization 6-22, LayerNormalization 17, Mul 7-14, Add 7-14",
          .rules = OPTP_RULES(&fuse_groups));
