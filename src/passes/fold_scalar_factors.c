// Folds a scalar factor into constants further up, through any ops that are linear in what they
// pass on. This takes attention's scale into a projection, even through rotary embeddings.
#include "optpipe/affine.h"
#include "optpipe/pass.h"

// Bounds on one search: the operands on its way, and the nodes that it tries.
enum { MAX_EDGES = 32, MAX_VISITS = 96 };

// A constant that others read too is copied only up to this size.
enum { MAX_SHARED_BYTES = 4096 };

// Sets of operands, a bit for each.
enum { FIRST = 1, SECOND = 2, THIRD = 4, ALL = 0xff };

// To scale an op's result, scale all the operands of either set.
static const struct linear_op {
    const char *name;
    unsigned ways[2];
} linear_ops[] = {
    {"MatMul", {FIRST, SECOND}},
    {"Mul", {FIRST, SECOND}},
    {"Div", {FIRST}},
    {"Add", {ALL}},
    {"Sub", {ALL}},
    {"Concat", {ALL}},
    {"Neg", {FIRST}},
    {"Reshape", {FIRST}},
    {"Flatten", {FIRST}},
    {"Squeeze", {FIRST}},
    {"Unsqueeze", {FIRST}},
    {"Transpose", {FIRST}},
    {"Slice", {FIRST}},
    {"Split", {FIRST}},
    {"Gather", {FIRST}},
    {"Expand", {FIRST}},
    {"Conv", {SECOND | THIRD}},
    {"ConvTranspose", {SECOND | THIRD}},
    {"Gemm", {SECOND | THIRD}},
    {"LayerNormalization", {SECOND | THIRD}},
    {"RMSNormalization", {SECOND}},
    {"RotaryEmbedding", {FIRST}},
};

typedef struct {
    optp_node *node;
    int index;
} edge;

// The operands that would be scaled. Those that are no constants get that way through their source.
typedef struct {
    edge edges[MAX_EDGES];
    int count;
    double bytes; // of the constants
} flow;

typedef struct {
    optp_rewriter *rw;
    int visits;
    flow best; // empty until one is found
    double max_bytes;
} search;

static optp_value *value_at(edge at)
{
    return optp_node_operand(at.node, at.index);
}

static optp_node *source_at(edge at)
{
    return optp_value_constant(value_at(at)) ? NULL : optp_value_producer(value_at(at));
}

static bool add_edge(flow *path, edge at)
{
    const optp_value *value = value_at(at);
    const optp_tensor *constant = optp_value_constant(value);
    if (path->count == MAX_EDGES)
        return false;
    path->edges[path->count++] = at;
    if (!constant)
        return source_at(at) && optp_node_region(source_at(at)) == optp_node_region(at.node);
    path->bytes += (double)optp_tensor_size(constant);
    // The 1 of 1 / Sqrt(...) is how a norm is known.
    return !optp_node_is(at.node, "Div") && !optp_is_part_of_activation(at.node) &&
           (optp_value_use_count(value) == 1 || optp_tensor_size(constant) <= MAX_SHARED_BYTES);
}

static bool add_operands(flow *path, optp_node *node, unsigned way)
{
    for (int i = 0; i < optp_node_operand_count(node); i++)
        if ((way == ALL || (i < 3 && way >> i & 1)) && optp_node_operand(node, i) &&
            !add_edge(path, (edge){node, i}))
            return false;
    return true;
}

// The last source before `done`, so that a node comes after all of its users on the way.
static optp_node *next_source(const flow *path, const optp_node *done)
{
    optp_node *next = NULL;
    for (int i = 0; i < path->count; i++) {
        optp_node *source = source_at(path->edges[i]);
        if (source && optp_node_precedes(source, done) &&
            (!next || optp_node_precedes(next, source)))
            next = source;
    }
    return next;
}

// Whether all that read the node's results expect them scaled.
static bool stays_within(const flow *path, const optp_node *node)
{
    int64_t uses = 0;
    for (int i = 0; i < optp_node_result_count(node); i++)
        uses += optp_node_result(node, i) ? optp_value_use_count(optp_node_result(node, i)) : 0;
    for (int i = 0; i < path->count; i++)
        uses -= source_at(path->edges[i]) == node;
    return uses == 0 && (optp_node_result_count(node) == 1 || optp_node_is(node, "Split"));
}

static void explore(search *state, const flow *path, const optp_node *done)
{
    if (path->bytes > state->max_bytes || (state->best.count && path->bytes >= state->best.bytes))
        return;
    optp_node *node = next_source(path, done);
    if (!node) {
        state->best = *path;
        return;
    }
    if (state->visits++ >= MAX_VISITS || !stays_within(path, node) ||
        !optp_understands(state->rw, node))
        return;
    for (size_t i = 0; i < sizeof linear_ops / sizeof *linear_ops; i++) {
        const struct linear_op *op = &linear_ops[i];
        for (int way = 0; way < 2 && op->ways[way] && optp_node_is(node, op->name); way++) {
            flow longer = *path;
            if (add_operands(&longer, node, op->ways[way]))
                explore(state, &longer, node);
        }
    }
}

static void explore_from(search *state, edge start)
{
    flow path = {0};
    if (add_edge(&path, start) && source_at(start))
        explore(state, &path, start.node);
}

OPTP_RULE(fold_scalar_factor, "Mul|Div(x, #k)", root, x, k)
{
    optp_node *root = optp_root(rw), *user = optp_value_sole_user(m.root);
    if (optp_value_constant(m.k)->count != 1 || !optp_is_wide_float(m.k) ||
        !optp_is_mild_factor(m.k) ||
        !optp_type_broadcasts_into(optp_value_type(m.k), optp_value_type(m.x)))
        return optp_decline(rw, "the factor is not one moderate, wide float");
    if (optp_is_part_of_activation(root) || optp_is_rounded_later(m.root))
        return optp_decline(rw, "what follows depends on the factor being here");

    search state = {.rw = rw, .max_bytes = optp_option(rw, "max_weight_bytes")};
    explore_from(&state, (edge){root, optp_node_operand(root, 0) != m.x});
    // Queries and keys often have a factor each, and one weight can take both.
    if (optp_node_is(user, "MatMul") && optp_node_region(user) == optp_node_region(root)) {
        state.visits = 0;
        explore_from(&state, (edge){user, optp_node_operand(user, 0) == m.root});
    }
    if (!state.best.count)
        return optp_decline(rw, "no small enough constants reach only this factor");

    optp_let_float(rw, "k", optp_float_at(optp_value_constant(m.k), 0));
    for (int i = 0; i < state.best.count; i++) {
        edge at = state.best.edges[i];
        optp_let(rw, "constant", value_at(at));
        if (!source_at(at))
            optp_replace_operand(rw, at.node, at.index, optp_build(rw, "root(constant, k)"));
    }
    return optp_emit(rw, "x");
}

OPTP_PASS(
    fold_scalar_factors, .name = "fold-scalar-factors", .version = 1,
    .description = "Folds a scalar factor, such as attention's scale, into earlier constants.",
    .ops = "MatMul 1-13, Mul 7-14, Div 7-14, Add 7-14, Sub 7-14, Concat 4-13, Neg 6-13, "
           "Reshape 5-25, Flatten 1-25, Squeeze 1-25, Unsqueeze 1-25, Transpose 1-25, "
           "Slice 1-13, Split 2-18, Gather 1-13, Expand 8-13, Conv 1-22, "
           "ConvTranspose 1-22, Gemm 7-29, LayerNormalization 17, RMSNormalization 23, "
           "RotaryEmbedding 23",
    .rules = OPTP_RULES(&fold_scalar_factor),
    .options = OPTP_OPTIONS({"max_weight_bytes", OPTP_OPTION_INT, 2500000,
                             "The most bytes of weights to rewrite for one factor."}));
