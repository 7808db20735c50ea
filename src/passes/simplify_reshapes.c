// Treats any run of nodes that keep their elements in order as one change of shape, which takes one
// node or none. Besides Reshape and its kin, those are a Transpose of unit axes, an Expand or Tile
// that repeats nothing, a Gather or GatherND of everything, and a reduction over unit axes.
#include "optpipe/pass.h"

#define SELECTING_REDUCTIONS "ReduceSum|ReduceMean|ReduceMax|ReduceMin|ReduceProd"
#define REDUCTIONS                                                                                 \
    SELECTING_REDUCTIONS "|ReduceL1|ReduceL2|ReduceLogSum|ReduceLogSumExp|ReduceSumSquare|"        \
                         "ArgMax|ArgMin"
#define RESHAPES "Reshape|Flatten|Squeeze|Unsqueeze|Transpose"

// Runs shrink from the front as they are visited, so a longer look back finds nothing new.
enum { MAX_RUN = 6 };

static bool repeats_nothing(const optp_value *x, const optp_value *result)
{
    int rank = optp_rank(result), added = rank - optp_rank(x);
    if (optp_rank(x) == OPTP_UNRANKED || added < 0)
        return false;
    const optp_dim *dims = optp_value_type(result)->dims;
    return optp_dim_is(optp_dim_product(dims, added), 1) &&
           optp_has_shape(x, rank - added, dims + added);
}

static bool keeps_order(const optp_node *node)
{
    const optp_value *x = optp_node_operand(node, 0);
    if (optp_node_is_any(node, "Expand|Tile"))
        return repeats_nothing(x, optp_node_result(node, 0));
    if (optp_node_is(node, "Gather"))
        return optp_axis_of(node) >= 0 &&
               optp_counts_up(optp_node_operand(node, 1), optp_length(x, optp_axis_of(node)));
    if (optp_node_is(node, "GatherND"))
        return !optp_node_int(node, "batch_dims", 0) &&
               optp_tuples_count_up(optp_node_operand(node, 1), x);
    return optp_node_has_trait(node, OPTP_RESHAPES) || optp_moves_only_unit_axes(node);
}

// Lists what the nodes of the run that ends at the root read, the nearest first.
static int find_sources(optp_rewriter *rw, optp_value *sources[MAX_RUN])
{
    const optp_node *node = optp_root(rw);
    const optp_region *region = optp_node_region(node);
    int count = 0;
    while (count < MAX_RUN && node && optp_node_region(node) == region &&
           optp_understands(rw, node) && keeps_order(node)) {
        sources[count] = optp_node_operand(node, 0);
        node = optp_value_producer(sources[count++]);
    }
    return count;
}

OPTP_RULE(merge_reshapes, RESHAPES "|Expand|Tile|Gather|GatherND(...)", root)
{
    optp_value *sources[MAX_RUN];
    int count = find_sources(rw, sources), rank = optp_rank(m.root);
    const optp_dim *dims = optp_value_type(m.root)->dims;
    for (int i = count - 1; i >= 0; i--)
        if (optp_has_shape(sources[i], rank, dims))
            return optp_emit_reshaped(rw, sources[i]);

    // On its own, a reshape is as good as another, and a Transpose may yet cancel.
    bool stays_if_alone = optp_node_has_trait(optp_root(rw), OPTP_RESHAPES) ||
                          optp_node_is(optp_root(rw), "Transpose");
    for (int i = count - 1; i >= stays_if_alone; i--)
        if (optp_can_reshape(sources[i], rank, dims))
            return optp_emit_reshaped(rw, sources[i]);
    return optp_decline(rw, "it ends no run whose change of shape one node can make");
}

// A 0 in a target reads the direct input, so that input must not matter.
OPTP_RULE(reshape_source, "Reshape(middle, target, ...)", root, middle, target)
{
    optp_value *sources[MAX_RUN];
    if (find_sources(rw, sources) < 2)
        return optp_decline(rw, "its input is not reshaped");
    const optp_type *target = optp_value_type(m.target);
    bool allows_zero = optp_node_int(optp_root(rw), "allowzero", 0);
    if (!allows_zero && optp_rank(m.root) == OPTP_UNRANKED)
        return optp_decline(rw, "the target is of unknown length");
    for (int i = 0; !allows_zero && i < optp_rank(m.root); i++) {
        optp_dim asked = optp_type_element(target, i);
        if (!optp_dim_differ(asked, optp_dim_of(0)) &&
            !optp_dim_equal(optp_length(m.middle, i), optp_length(sources[1], i)))
            return optp_decline(rw, "a 0 in the target would copy another length");
    }
    optp_let(rw, "x", sources[1]);
    return optp_emit(rw, "Reshape(x, target, ...root)");
}

// This holds where no rank is known, too.
OPTP_RULE(undo_squeeze,
          "Squeeze(&Unsqueeze(x, axes=#axes), axes=axes) | "
          "Unsqueeze(&Squeeze(x, axes=#axes), axes=axes)",
          axes)
{
    if (!optp_value_constant(m.axes)->count)
        return optp_decline(rw, "no axes are listed");
    return optp_emit(rw, "x");
}

// A bit for each axis in a list; 0 unless all count from the front.
static unsigned front_axes(const optp_value *list)
{
    int64_t axes[OPTP_MAX_RANK];
    unsigned set = 0;
    for (int i = optp_read_list(optp_value_constant(list), OPTP_MAX_RANK, axes) - 1; i >= 0; i--) {
        if (axes[i] < 0 || axes[i] >= OPTP_MAX_RANK)
            return 0;
        set |= 1U << axes[i];
    }
    return set;
}

// Where no rank is known, axes that count from the front can still be merged. The `inner` ones are
// numbered among those that the `outer` ones leave.
static bool merge_axes(optp_rewriter *rw, const optp_value *x, const optp_value *outer,
                       const optp_value *inner)
{
    unsigned outer_set = front_axes(outer), inner_set = front_axes(inner);
    if (optp_rank(x) != OPTP_UNRANKED || !outer_set || !inner_set)
        return false;
    int64_t axes[2 * OPTP_MAX_RANK];
    int count = 0;
    for (int axis = 0; outer_set || inner_set; axis++, outer_set >>= 1) {
        if ((outer_set | inner_set) & 1)
            axes[count++] = axis;
        inner_set >>= !(outer_set & 1);
    }
    optp_let_ints(rw, "axes", count, axes);
    return true;
}

OPTP_RULE(merge_unranked_squeezes,
          "Unsqueeze(Unsqueeze(x, axes=#inner), axes=#outer) | "
          "Squeeze(Squeeze(x, axes=#outer), axes=#inner)",
          x, outer, inner)
{
    if (!merge_axes(rw, m.x, m.outer, m.inner))
        return optp_decline(rw, "the rank is known, or the axes do not count from the front");
    return optp_emit(rw, "root(x, axes=axes)");
}

// Before opset 11, ONNX's checker infers a wrong shape from axes that are out of order. It would
// refuse the model as soon as it can tell the operand's rank.
OPTP_RULE(sort_squeezed_axes, "Squeeze(x, axes=#axes)", axes)
{
    int64_t sorted[OPTP_MAX_RANK];
    int count = 0;
    unsigned set = optp_op_version(optp_node_op(optp_root(rw))) < 11 ? front_axes(m.axes) : 0;
    bool is_sorted = true;
    for (int axis = 0; axis < OPTP_MAX_RANK; axis++) {
        if (set >> axis & 1) {
            is_sorted &= optp_int_at(optp_value_constant(m.axes), count) == axis;
            sorted[count++] = axis;
        }
    }
    if (is_sorted)
        return optp_decline(rw, "their order does no harm");
    optp_let_ints(rw, "sorted", count, sorted);
    return optp_emit(rw, "Squeeze(x, axes=sorted)");
}

OPTP_RULE(reduce_unit_axes, SELECTING_REDUCTIONS "(x, ...)", x)
{
    unsigned axes = optp_reduced_axes(optp_root(rw));
    for (int i = 0; i < optp_rank(m.x); i++)
        if (axes >> i & 1 && !optp_dim_is(optp_length(m.x, i), 1))
            return optp_decline(rw, "a reduced axis may be longer than 1");
    return axes ? optp_emit_reshaped(rw, m.x) : optp_decline(rw, "the axes are not known");
}

OPTP_RULE(reshape_by_keepdims, "reduced = " REDUCTIONS "(...);" RESHAPES "(reduced, ...)", root,
          reduced)
{
    if (!keeps_order(optp_root(rw)) ||
        !optp_keepdims_gives(m.reduced, optp_rank(m.root), optp_value_type(m.root)->dims))
        return optp_decline(rw, "the other keepdims gives another shape");
    optp_let(rw, "flipped", optp_flip_keepdims(rw, m.reduced));
    return optp_emit(rw, "flipped");
}

OPTP_PASS(simplify_reshapes, .name = "simplify-reshapes", .version = 1,
          .description = "Makes one node, or none, of each run of nodes that only change a shape.",
          .ops = "Reshape 5-25, Flatten 1-25, Squeeze 1-25, Unsqueeze 1-25, Transpose 1-25, "
                 "Expand 8-13, Tile 6-13, Gather 1-13, GatherND 11-29, ReduceSum 1-13, "
                 "ReduceMean 1-18, ReduceMax 1-20, ReduceMin 1-20, ReduceProd 1-18, "
                 "ReduceL1 1-18, ReduceL2 1-18, ReduceLogSum 1-28, ReduceLogSumExp 1-28, "
                 "ReduceSumSquare 1-18, ArgMax 1-13, ArgMin 1-13",
          .rules = OPTP_RULES(&undo_squeeze, &merge_reshapes, &reshape_source,
                              &merge_unranked_squeezes, &sort_squeezed_axes, &reduce_unit_axes,
                              &reshape_by_keepdims),
          .flags = OPTP_KEEPS_BITS);
