// How each op refers to axes, and so what it takes to run it in another layout.
#include "optpipe/layout.h"

typedef enum { FIXED, NO_AXES, NAMES_AXES, LISTS_PER_AXIS } axis_use;

// The one argument of a node that depends on the layout.
typedef struct {
    axis_use use;
    const char *term; // rebuilds the node `old` from `data`, with the argument as `new`
    const optp_tensor *list;
    int count;
    int64_t axes[OPTP_MAX_RANK];
    bool drops_axes;
} axis_argument;

#define REBUILT_WITH(name) "old(*data, " name "=new, ...old)"

static const axis_argument no_axes = {NO_AXES, "old(*data, ...old)"};

static bool is_among(const optp_node *node, const char *const *ops)
{
    while (*ops && !optp_node_is(node, *ops))
        ops++;
    return *ops;
}
#define IS_AMONG(node, ...) is_among(node, (const char *const[]){__VA_ARGS__, NULL})

static int rank_of(const optp_node *node)
{
    bool broadcasts = optp_node_has_trait(node, OPTP_ELEMENTWISE);
    return optp_rank(broadcasts ? optp_node_result(node, 0) : optp_node_operand(node, 0));
}

static axis_argument naming(const optp_node *node, const char *name, const char *term)
{
    axis_argument a = {.term = term};
    a.count = optp_read_axes(optp_node_argument(node, name), rank_of(node), a.axes);
    a.use = a.count > 0 ? NAMES_AXES : FIXED;
    return a;
}
#define NAMING(node, name) naming(node, name, REBUILT_WITH(name))

static axis_argument listing(const optp_node *node, const char *name, const char *term, int rows)
{
    const optp_tensor *list = optp_node_argument(node, name);
    bool fits = list && list->rank == 1 && list->count == (int64_t)rows * rank_of(node);
    return (axis_argument){fits ? LISTS_PER_AXIS : FIXED, term, list};
}
#define LISTING(node, name, rows) listing(node, name, REBUILT_WITH(name), rows)

static axis_argument slice_argument(const optp_node *node)
{
    if (optp_node_has_argument(node, "axes"))
        return NAMING(node, "axes");
    const optp_tensor *starts = optp_node_argument(node, "starts");
    if (!starts || starts->count > rank_of(node))
        return (axis_argument){FIXED};
    axis_argument a = {NAMES_AXES, REBUILT_WITH("axes"), .count = (int)starts->count};
    for (int i = 0; i < a.count; i++)
        a.axes[i] = i;
    return a;
}

// Runtimes resize fast only where the batch and the channels come first.
static bool keeps_length(const optp_node *resize, int64_t axis)
{
    const optp_tensor *scales = optp_node_argument(resize, "scales");
    if (scales && scales->count == rank_of(resize))
        return optp_float_at(scales, axis) == 1;
    return optp_dim_equal(optp_length(optp_node_operand(resize, 0), axis),
                          optp_length(optp_node_result(resize, 0), axis));
}

static axis_argument resize_argument(const optp_node *node)
{
    const optp_tensor *mode = optp_node_argument(node, "coordinate_transformation_mode");
    if (optp_node_has_argument(node, "axes") || optp_tensor_is_text(mode, "tf_crop_and_resize") ||
        (keeps_length(node, 0) && keeps_length(node, 1)))
        return (axis_argument){FIXED};
    axis_argument scales = LISTING(node, "scales", 1);
    return scales.use ? scales : LISTING(node, "sizes", 1);
}

static axis_argument quantizer_argument(const optp_node *node)
{
    const optp_value *scale = optp_node_operand(node, 1);
    if (optp_node_int(node, "block_size", 0) || optp_rank(scale) > 1)
        return (axis_argument){FIXED};
    if (optp_dim_is(optp_type_count(optp_value_type(scale)), 1))
        return no_axes;
    return NAMING(node, "axis");
}

static axis_argument reduction_argument(const optp_node *node, axis_argument a)
{
    a.drops_axes = !optp_node_int(node, "keepdims", 1);
    // Runtimes fuse a spelled-out norm over the last axis, and over no other.
    if (optp_node_is(node, "ReduceMean") && !a.drops_axes && a.count == 1 &&
        a.axes[0] == rank_of(node) - 1)
        a.use = FIXED;
    return a;
}

static axis_argument argument_of(const optp_node *node)
{
    int version = optp_op_version(optp_node_op(node));
    // Before version 7, operands lined up from an axis of the node's choosing.
    if (optp_node_has_trait(node, OPTP_ELEMENTWISE))
        return version >= 7 || optp_node_operand_count(node) == 1 ? no_axes
                                                                  : (axis_argument){FIXED};
    if (IS_AMONG(node, "Concat", "Split") ||
        (version >= 13 && IS_AMONG(node, "Softmax", "LogSoftmax", "Hardmax")))
        return NAMING(node, "axis");
    if (IS_AMONG(node, "QuantizeLinear", "DequantizeLinear"))
        return quantizer_argument(node);
    if (IS_AMONG(node, "ArgMax", "ArgMin"))
        return reduction_argument(node, NAMING(node, "axis"));
    if (IS_AMONG(node, "ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd",
                 "ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceSumSquare"))
        return reduction_argument(node, NAMING(node, "axes"));
    if (optp_node_is(node, "Squeeze")) {
        axis_argument a = NAMING(node, "axes");
        a.drops_axes = true;
        return a;
    }
    if (optp_node_is(node, "Pad"))
        return optp_node_has_argument(node, "axes") ? NAMING(node, "axes")
                                                    : LISTING(node, "pads", 2);
    if (optp_node_is(node, "Tile"))
        return LISTING(node, "repeats", 1);
    if (optp_node_is(node, "Slice"))
        return slice_argument(node);
    return optp_node_is(node, "Resize") ? resize_argument(node) : (axis_argument){FIXED};
}

optp_layout optp_layout_of(int rank, const int64_t *perm)
{
    optp_layout layout = {rank};
    for (int i = 0; i < rank; i++) {
        layout.from[i] = perm[i];
        layout.to[perm[i]] = i;
    }
    return layout;
}

int optp_layout_operand_count(const optp_node *node)
{
    bool all = optp_node_has_trait(node, OPTP_ELEMENTWISE) || optp_node_is(node, "Concat");
    return all ? optp_node_operand_count(node) : 1;
}

int optp_layout_rank(const optp_node *node)
{
    int rank = rank_of(node);
    if (rank < 2 || !optp_node_result(node, 0) || argument_of(node).use == FIXED)
        return 0;
    for (int i = 0; i < optp_layout_operand_count(node); i++) {
        const optp_value *operand = optp_node_operand(node, i);
        if (operand && (optp_rank(operand) == OPTP_UNRANKED || optp_rank(operand) > rank))
            return 0;
    }
    return rank;
}

bool optp_layout_suits(const optp_node *node, const optp_layout *layout)
{
    return !optp_node_is(node, "Resize") ||
           (keeps_length(node, layout->from[0]) && keeps_length(node, layout->from[1]));
}

optp_layout optp_layout_after(const optp_node *node, const optp_layout *layout)
{
    axis_argument a = argument_of(node);
    if (!a.drops_axes)
        return *layout;
    unsigned kept = (1U << layout->rank) - 1;
    for (int i = 0; i < a.count; i++)
        kept &= ~(1U << a.axes[i]);
    int64_t perm[OPTP_MAX_RANK];
    int rank = 0;
    for (int i = 0; i < layout->rank; i++)
        if (kept >> layout->from[i] & 1)
            perm[rank++] = __builtin_popcount(kept & ((1U << layout->from[i]) - 1));
    return optp_layout_of(rank, perm);
}

optp_node *optp_build_in_layout(optp_rewriter *rw, const optp_node *node,
                                optp_value *const *operands, const optp_layout *layout)
{
    axis_argument a = argument_of(node);
    if (a.use == NAMES_AXES) {
        for (int i = 0; i < a.count; i++)
            a.axes[i] = layout->to[a.axes[i]];
        optp_let_ints(rw, "new", a.count, a.axes);
    } else if (a.use == LISTS_PER_AXIS) {
        optp_tensor *list = optp_tensor_create(optp_scratch(rw), a.list->dtype, 1, a.list->dims);
        for (int64_t row = 0; row < list->count; row += layout->rank)
            for (int i = 0; i < layout->rank; i++)
                optp_copy_elements(list, row + i, a.list, row + layout->from[i], 1);
        optp_let_tensor(rw, "new", list);
    }
    optp_let(rw, "old", optp_node_result(node, 0));
    optp_let_list(rw, "data", optp_layout_operand_count(node), operands);
    return optp_build_node(rw, a.term, optp_node_result_count(node));
}
