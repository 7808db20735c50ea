// Computes each dim once in a region, from the earliest value that has it. Nodes that only pick and
// regroup dims are replaced all together, if that takes fewer. Inference has proved their elements
// equal to the dims that stand in for them.
#include <string.h>

#include "optpipe/pass.h"

// A Shape of an activation also keeps its producer from being fused.
enum { COST_OF_NODE = 4, COST_OF_INPUT_SHAPE = 5, COST_OF_ACTIVATION_SHAPE = 13 };

// Where dims can be had: a value's shape, or the elements that it computes.
typedef struct {
    optp_value *value;
    bool is_shape;
} source;

typedef struct scope {
    const struct scope *outer;
    optp_map *inputs; // the source of each dim among the region's inputs
} scope;

typedef struct {
    optp_rewriter *rw;
    optp_arena *arena;
    const scope *scope;
    optp_map *sources; // of the dims that no input has
    optp_map *built;   // by `list`
    bool *replaced;    // by node id
    optp_list owners;  // the nodes that have regions
    int64_t saving;
} plan;

// What an integer scalar or vector holds. It serves as a key, so it has no padding.
typedef struct {
    optp_dtype dtype;
    int16_t rank, count;
    optp_dim items[2 * OPTP_MAX_RANK];
} list;

static list part_of(const list *whole, int first, int count)
{
    list part = {OPTP_INT64, 1, (int16_t)count};
    memcpy(part.items, whole->items + first, (size_t)count * sizeof(optp_dim));
    return part;
}

static bool holds_dims(const optp_type *type)
{
    return type->contents && type->contents->dtype == OPTP_SYMBOLIC && !type->rounded &&
           (type->dtype == OPTP_INT64 || type->dtype == OPTP_INT32) &&
           type->contents->count <= 2 * OPTP_MAX_RANK;
}

static list list_of(source from)
{
    const optp_type *type = optp_value_type(from.value);
    list all = {OPTP_INT64, 1, (int16_t)(type->rank > 0 ? type->rank : 0)};
    if (!from.is_shape)
        all = (list){type->dtype, (int16_t)type->rank, (int16_t)type->contents->count};
    for (int i = 0; i < all.count; i++)
        all.items[i] = from.is_shape ? type->dims[i] : optp_type_element(type, i);
    return all;
}

// Sources

static const source *input_source(const scope *within, optp_dim dim)
{
    const source *outer = within->outer ? input_source(within->outer, dim) : NULL;
    return outer ? outer : optp_map_get(within->inputs, &dim, sizeof dim);
}

static const source *source_of(const plan *p, optp_dim dim)
{
    const source *input = input_source(p->scope, dim);
    return input ? input : optp_map_get(p->sources, &dim, sizeof dim);
}

static void offer(optp_arena *arena, optp_map *sources, source offered)
{
    if (optp_value_type(offered.value)->kind != OPTP_TYPE_TENSOR)
        return;
    list all = list_of(offered);
    for (int i = 0; i < all.count; i++) {
        if (!all.items[i].expr || optp_dim_is_unknown(all.items[i]))
            continue;
        void **slot = optp_map_slot(sources, &all.items[i], sizeof(optp_dim));
        if (!*slot)
            *slot = memcpy(OPTP_NEW(arena, source, 1), &offered, sizeof offered);
    }
}

static bool has_sources(const plan *p, const optp_node *node)
{
    for (int i = 0; i < optp_node_result_count(node); i++) {
        const optp_type *type = optp_value_type(optp_node_result(node, i));
        if (!holds_dims(type))
            return false;
        for (int j = 0; j < type->contents->count; j++)
            if (optp_type_element(type, j).expr && !source_of(p, optp_type_element(type, j)))
                return false;
    }
    return optp_node_result_count(node) && !optp_node_region_count(node) &&
           optp_node_is_pure(node) && optp_understands(p->rw, node);
}

// The nodes whose results could all be put together from earlier sources.
static optp_list find_candidates(plan *p, const optp_region *region)
{
    optp_list candidates = {0};
    for (optp_node *node = optp_region_first_node(region); node; node = optp_node_next(node)) {
        if (optp_node_region_count(node))
            optp_list_add(p->arena, &p->owners, node);
        optp_value *result = optp_node_result(node, 0);
        const optp_type *type = optp_value_type(result);
        if (!holds_dims(type))
            continue;
        if (optp_node_is(node, "Shape"))
            offer(p->arena, p->sources, (source){optp_node_operand(node, 0), true});
        if (has_sources(p, node))
            optp_list_add(p->arena, &candidates, node);
        else if (type->dtype == OPTP_INT64 && type->rank <= 1)
            offer(p->arena, p->sources, (source){result, false});
    }
    return candidates;
}

// Building

static int64_t cost_of_shape(const optp_value *of)
{
    return optp_value_producer(of) ? COST_OF_ACTIVATION_SHAPE : COST_OF_INPUT_SHAPE;
}

static optp_value *add_node(plan *p, optp_value *x, const char *term, int64_t cost)
{
    p->saving -= cost;
    optp_let(p->rw, "x", x);
    return optp_build(p->rw, term);
}

static optp_value *whole_of(plan *p, const source *from)
{
    if (!from->is_shape)
        return from->value;
    void **slot = optp_map_slot(p->built, &from->value, sizeof(void *));
    if (!*slot)
        *slot = add_node(p, from->value, "Shape(x)", cost_of_shape(from->value));
    return *slot;
}

// Its own place if it is there too, so that a whole shape is recognized; -1 if it is nowhere.
static int position_in(const list *all, optp_dim dim, int own_place)
{
    if (own_place < all->count && optp_dim_equal(all->items[own_place], dim))
        return own_place;
    for (int i = 0; i < all->count; i++)
        if (optp_dim_equal(all->items[i], dim))
            return i;
    return -1;
}

static bool has_every_item(const source *from, const list *wanted)
{
    list all = list_of(*from);
    for (int i = 0; i < wanted->count; i++)
        if (position_in(&all, wanted->items[i], i) < 0)
            return false;
    return all.rank == 1 || wanted->count == 1;
}

static optp_value *picked_from(plan *p, const source *from, const list *wanted)
{
    list all = list_of(*from);
    int64_t indices[OPTP_COUNT(all.items)];
    bool is_whole = wanted->count == all.count;
    for (int i = 0; i < wanted->count; i++) {
        indices[i] = position_in(&all, wanted->items[i], i);
        is_whole &= indices[i] == i;
    }
    if (is_whole && wanted->rank == all.rank)
        return whole_of(p, from);
    if (all.rank == 0)
        return add_node(p, from->value, "Unsqueeze(x, axes=[0])", COST_OF_NODE);
    optp_arena *arena = optp_scratch(p->rw);
    optp_let_tensor(p->rw, "indices",
                    wanted->rank ? optp_tensor_of_ints(arena, wanted->count, indices)
                                 : optp_tensor_of_int(arena, indices[0]));
    return add_node(p, whole_of(p, from), "Gather(x, indices)", COST_OF_NODE);
}

static optp_value *build(plan *p, const list *wanted);

static optp_value *constant_of(plan *p, const list *wanted)
{
    int64_t numbers[OPTP_COUNT(wanted->items)];
    for (int i = 0; i < wanted->count; i++)
        numbers[i] = wanted->items[i].offset;
    return optp_constant(p->rw, optp_tensor_of_ints(optp_scratch(p->rw), wanted->count, numbers));
}

static bool come_together(const plan *p, optp_dim a, optp_dim b)
{
    if (!a.expr || !b.expr)
        return !a.expr && !b.expr;
    const source *first = source_of(p, a), *second = source_of(p, b);
    return first->value == second->value && first->is_shape && second->is_shape &&
           !optp_dim_equal(a, b);
}

static optp_value *concatenated(plan *p, const list *wanted)
{
    optp_value *parts[OPTP_COUNT(wanted->items)];
    int count = 0;
    for (int first = 0, end = 1; first < wanted->count; first = end++) {
        while (end < wanted->count && come_together(p, wanted->items[first], wanted->items[end]))
            end++;
        list part = part_of(wanted, first, end - first);
        parts[count++] = part.items[0].expr ? build(p, &part) : constant_of(p, &part);
    }
    optp_let_list(p->rw, "parts", count, parts);
    return add_node(p, NULL, "Concat(*parts, axis=0)", COST_OF_NODE);
}

static optp_value *build_anew(plan *p, const list *wanted)
{
    if (wanted->dtype == OPTP_INT32) {
        list wide = *wanted;
        wide.dtype = OPTP_INT64;
        optp_let_int(p->rw, "int32", OPTP_INT32);
        return add_node(p, build(p, &wide), "Cast(x, to=int32)", COST_OF_NODE);
    }
    for (int i = 0; i < wanted->count; i++) {
        const source *from = wanted->items[i].expr ? source_of(p, wanted->items[i]) : NULL;
        if (from && has_every_item(from, wanted))
            return picked_from(p, from, wanted);
    }
    return concatenated(p, wanted);
}

static optp_value *build(plan *p, const list *wanted)
{
    size_t size = offsetof(list, items) + (size_t)wanted->count * sizeof(optp_dim);
    void **slot = optp_map_slot(p->built, wanted, size);
    if (!*slot)
        *slot = build_anew(p, wanted);
    return *slot;
}

// Replacing

static bool is_still_needed(const plan *p, const optp_value *value)
{
    OPTP_EACH_USE (use, value)
        if (!optp_use_node(use) || !p->replaced[optp_node_id(optp_use_node(use))])
            return true;
    return false;
}

static bool can_be_rebuilt(const plan *p, const optp_node *node)
{
    for (int i = 0; i < optp_node_result_count(node); i++)
        if (optp_rank(optp_node_result(node, i)) > 1 &&
            is_still_needed(p, optp_node_result(node, i)))
            return false;
    return true;
}

static void replace_node(plan *p, optp_node *node)
{
    p->saving +=
        optp_node_is(node, "Shape") ? cost_of_shape(optp_node_operand(node, 0)) : COST_OF_NODE;
    optp_insert_before(p->rw, node);
    optp_erase(p->rw, node);
    for (int i = 0; i < optp_node_result_count(node); i++) {
        optp_value *result = optp_node_result(node, i);
        if (is_still_needed(p, result)) {
            list wanted = list_of((source){result, false});
            optp_replace(p->rw, result, build(p, &wanted));
        }
    }
}

static void replace_candidates(plan *p, optp_list candidates)
{
    optp_node **nodes = (optp_node **)candidates.items;
    for (int i = candidates.count - 1; i >= 0; i--)
        p->replaced[optp_node_id(nodes[i])] = can_be_rebuilt(p, nodes[i]);
    optp_begin(p->rw, nodes[0]);
    for (int i = 0; i < candidates.count; i++)
        if (p->replaced[optp_node_id(nodes[i])])
            replace_node(p, nodes[i]);
    if (p->saving <= 0)
        optp_decline(p->rw, "the dims are already computed in as few nodes");
    optp_commit(p->rw);
}

// Outer regions go first, so the nodes that a plan meets are all older than `replaced`.
static void share_in_region(optp_rewriter *rw, optp_region *region, const scope *outer,
                            bool *replaced)
{
    optp_arena *arena = optp_arena_create(optp_pass_arena(rw));
    scope here = {outer, optp_map_create(arena)};
    for (int i = 0; i < optp_region_input_count(region); i++)
        offer(arena, here.inputs, (source){optp_region_input(region, i), true});

    plan p = {rw, arena, &here, optp_map_create(arena), optp_map_create(arena), replaced};
    optp_list candidates = find_candidates(&p, region);
    if (candidates.count)
        replace_candidates(&p, candidates);
    for (int i = 0; i < p.owners.count; i++) {
        const optp_node *owner = p.owners.items[i];
        for (int j = 0; !optp_node_is_erased(owner) && j < optp_node_region_count(owner); j++)
            share_in_region(rw, optp_node_region_at(owner, j), &here, replaced);
    }
    optp_arena_free(arena);
}

static void share_dims(optp_rewriter *rw)
{
    optp_model *model = optp_rewriter_model(rw);
    bool *replaced = OPTP_NEW(optp_pass_arena(rw), bool, optp_model_node_id_limit(model));
    share_in_region(rw, optp_model_graph(model), NULL, replaced);
}

OPTP_PASS(share_dims, .name = "share-dims", .version = 1,
          .description = "Computes each dynamic dim once, from the earliest value that has it.",
          .ops = "Shape 1-25", .run = share_dims, .flags = OPTP_KEEPS_BITS);
