// Merges MatMuls, or Convs, that read one value into one wider layer and a Split. One large product
// keeps an accelerator busier than several, but on a CPU the Split is an extra copy.
#include "optpipe/pass.h"

enum { MAX_SIBLINGS = 8, MAX_USES = 64 };

typedef struct {
    optp_node *layers[MAX_SIBLINGS], *first;
    optp_value *weights[MAX_SIBLINGS], *biases[MAX_SIBLINGS], *results[MAX_SIBLINGS];
    int64_t widths[MAX_SIBLINGS];
    int count, biased;
} siblings;

static bool same_argument(const optp_node *a, const optp_node *b, const char *name)
{
    const optp_tensor *left = optp_node_argument(a, name), *right = optp_node_argument(b, name);
    return left && right ? optp_tensor_equal(left, right) : left == right;
}

// Whether two layers differ only in their constants, and in their number of outputs.
static bool are_alike(const optp_node *a, const optp_node *b, int axis)
{
    const optp_tensor *v = optp_value_constant(optp_node_operand(a, 1));
    const optp_tensor *w = optp_value_constant(optp_node_operand(b, 1));
    if (optp_node_op(a) != optp_node_op(b) || optp_node_region(a) != optp_node_region(b) || !w ||
        !w->count || v->rank != w->rank || optp_node_int(b, "group", 1) != 1 ||
        optp_is_quantized_unit(b))
        return false;
    for (int i = 0; i < v->rank; i++)
        if (i != axis && v->dims[i] != w->dims[i])
            return false;
    return same_argument(a, b, "auto_pad") && same_argument(a, b, "pads") &&
           same_argument(a, b, "strides") && same_argument(a, b, "dilations");
}

// A Conv has its bias as an operand, and a MatMul in the Add after it.
static void add_sibling(siblings *group, optp_node *layer, int axis)
{
    optp_value *weights = optp_node_operand(layer, 1), *bias = optp_node_operand(layer, 2);
    optp_value *result = optp_node_result(layer, 0);
    const optp_node *add = optp_value_sole_user(result);
    if (optp_node_is(layer, "MatMul") && optp_node_is(add, "Add")) {
        optp_value *addend = optp_node_operand(add, optp_node_operand(add, 0) == result);
        if (optp_value_constant(addend) && optp_rank(addend) == 1 &&
            optp_dim_equal(optp_length(addend, 0), optp_length(weights, axis))) {
            bias = addend;
            result = optp_node_result(add, 0);
        }
    }
    if (bias && !optp_value_constant(bias))
        return;
    int i = group->count++;
    group->layers[i] = layer;
    group->weights[i] = weights;
    group->biases[i] = bias;
    group->results[i] = result;
    group->widths[i] = optp_length(weights, axis).offset;
    group->biased += bias != NULL;
    if (!group->first || optp_node_precedes(layer, group->first))
        group->first = layer;
}

static optp_value *joined_biases(optp_rewriter *rw, siblings *group, optp_dtype dtype)
{
    for (int i = 0; i < group->count; i++)
        if (!group->biases[i])
            group->biases[i] = optp_constant(
                rw, optp_tensor_create(optp_scratch(rw), dtype, 1, &group->widths[i]));
    optp_let_list(rw, "biases", group->count, group->biases);
    return optp_build(rw, "Concat(*biases, axis=0)");
}

OPTP_RULE(merge_siblings, "MatMul|Conv(x, #w, ...)", x, w)
{
    bool is_conv = optp_node_is(optp_root(rw), "Conv");
    int axis = is_conv ? 0 : 1;
    if ((is_conv ? optp_rank(m.w) < 3 : optp_rank(m.w) != 2) || optp_rank(m.x) < 1 ||
        !optp_is_float(m.w) || !optp_value_constant(m.w)->count ||
        optp_value_use_count(m.x) > MAX_USES)
        return optp_decline(rw, "it is not a plain layer");
    siblings group = {0};
    OPTP_EACH_USE (use, m.x)
        if (optp_use_node(use) && optp_use_index(use) == 0 && group.count < MAX_SIBLINGS &&
            are_alike(optp_root(rw), optp_use_node(use), axis))
            add_sibling(&group, optp_use_node(use), axis);
    if (group.count < 2)
        return optp_decline(rw, "no layer like it reads the same value");

    optp_insert_before(rw, group.first);
    optp_let_list(rw, "weights", group.count, group.weights);
    optp_let_ints(rw, "widths", group.count, group.widths);
    optp_let_int(rw, "axis", axis);
    optp_let_int(rw, "channels", is_conv ? 1 : optp_rank(m.x) - 1);
    optp_let(rw, "b", group.biased ? joined_biases(rw, &group, optp_value_type(m.w)->dtype) : NULL);
    optp_let(rw, "w", optp_build(rw, "Concat(*weights, axis=axis)"));
    optp_let(rw, "wide",
             optp_build(rw, is_conv        ? "Conv(x, w, b, ...root)"
                            : group.biased ? "Add(MatMul(x, w, ...root), b)"
                                           : "MatMul(x, w, ...root)"));
    const optp_node *split =
        optp_build_node(rw, "Split(wide, split=widths, axis=channels)", group.count);
    for (int i = 0; split && i < group.count; i++) {
        optp_replace(rw, group.results[i], optp_node_result(split, i));
        optp_erase(rw, group.layers[i]);
    }
    optp_erase(rw, optp_root(rw));
    return optp_commit(rw);
}

OPTP_PASS(merge_sibling_layers, .name = "merge-sibling-layers", .version = 1,
          .description = "Merges MatMuls or Convs of one value into one layer and a Split.",
          .ops = "MatMul 1-13, Conv 1-22, Add 7-14", .rules = OPTP_RULES(&merge_siblings));
