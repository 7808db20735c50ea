// Choosing where on each trail a fused op is connected, so that the fewest nodes are left, and
// building it there.
#include <math.h>

#include "attention.h"

static arrangement wanted_at(const stop *at, bool flat)
{
    return flat ? heads_side_by_side(at->layout.length) : heads_apart(at->layout.length);
}

static bool is_packed(const stop *at)
{
    return at->layout.count == HEAD_AXIS_COUNT;
}

static int operand_cost(const stop *at, bool flat)
{
    arrangement wanted = wanted_at(at, flat);
    if ((at->rotated && !flat) ||
        (is_packed(at) && !(flat && same_axis_order(&at->layout, &wanted))))
        return NO_WAY;
    return rearranging_cost(&at->layout, &wanted) + is_packed(at) + !!at->rotated - at->saved;
}

static int result_cost(const stop *at, bool flat)
{
    arrangement given = wanted_at(at, flat);
    return rearranging_cost(&given, &at->layout) - at->saved;
}

static const stop *cheapest(const trail *path, bool flat, int (*cost)(const stop *, bool))
{
    const stop *best = &path->at[0];
    for (int i = 1; i < path->count; i++)
        if (cost(&path->at[i], flat) < cost(best, flat))
            best = &path->at[i];
    return best;
}

static int64_t heads_at(const stop *at)
{
    return at->layout.length[HEADS].offset;
}

static bool go_together(const attention *found, attention_form form, const stop *key,
                        const stop *value)
{
    // ONNX Runtime 1.24 fails on grouped queries with a mask for each head.
    bool may_group = form.groups_queries && !found->masks_each_head;
    // With a cache, the causal mask starts after the past.
    bool may_cache = form.keeps_cache && !found->is_causal;
    return heads_at(key) == heads_at(value) &&
           (may_group || heads_at(key) == heads_at(&found->query.at[0])) &&
           !key->past == !value->past && (may_cache || !key->past) &&
           (!key->past || key->present != value->present) &&
           optp_dim_equal(key->layout.length[TIME], value->layout.length[TIME]);
}

static connection connect_as(const attention *found, attention_form form)
{
    connection way = {form, .query = cheapest(&found->query, form.flat_query, operand_cost),
                      .result = cheapest(&found->result, form.flat_query, result_cost),
                      .cost = NO_WAY};
    if (form.flat_query && found->may_see_no_key && found->masks_each_head)
        return way;
    int fixed = 1 + found->may_see_no_key - found->node_count +
                operand_cost(way.query, form.flat_query) + result_cost(way.result, form.flat_query);
    for (const stop *key = found->key.at; key < found->key.at + found->key.count; key++) {
        int with_key = fixed + operand_cost(key, form.flat_keys);
        for (const stop *value = found->value.at; value < found->value.at + found->value.count;
             value++) {
            if (!go_together(found, form, key, value))
                continue;
            int cost = with_key + operand_cost(value, form.flat_keys);
            if (cost < way.cost) {
                way.key = key;
                way.value = value;
                way.cost = cost;
            }
        }
    }
    return way;
}

connection attention_connect(const attention *found, int count, const attention_form *forms)
{
    connection best = {.cost = NO_WAY};
    for (int i = 0; i < count; i++) {
        connection way = connect_as(found, forms[i]);
        if (way.cost < best.cost)
            best = way;
    }
    return best;
}

// The Split that the last packed operand came from, which the next is likely to share.
typedef struct {
    const stop *source;
    optp_node *split;
} unpacking;

static optp_value *unpack(optp_rewriter *rw, const stop *at, optp_value *packed, unpacking *last)
{
    int64_t parts = at->layout.length[PART].offset;
    int64_t size = heads_at(at) * at->layout.length[WIDTH].offset;
    bool is_shared = last->source && last->source->value == at->value &&
                     optp_node_result_count(last->split) == parts &&
                     optp_type_same_shape(optp_value_type(optp_node_operand(last->split, 0)),
                                          optp_value_type(packed));
    if (!is_shared) {
        optp_let(rw, "packed", packed);
        optp_let_ints(rw, "sizes", (int)parts, (int64_t[]){size, size, size});
        last->split = optp_build_node(rw, "Split(packed, split=sizes, axis=2)", (int)parts);
        last->source = last->split ? at : NULL;
    }
    return optp_node_result(last->split, at->part);
}

static optp_value *build_operand(optp_rewriter *rw, const stop *at, bool flat, unpacking *last)
{
    arrangement wanted = wanted_at(at, flat);
    optp_value *value = rearrange(rw, at->value, &at->layout, &wanted);
    if (value && is_packed(at))
        value = unpack(rw, at, value, last);
    if (!at->rotated)
        return value;
    optp_let(rw, "unrotated", value);
    optp_let(rw, "rotation", at->rotated);
    optp_let_int(rw, "heads", heads_at(at));
    return optp_build(rw, "rotation(unrotated, num_heads=heads, ...rotation)");
}

static void name_operands(optp_rewriter *rw, const connection *way)
{
    unpacking last = {0};
    optp_let(rw, "q", build_operand(rw, way->query, way->form.flat_query, &last));
    optp_let(rw, "k", build_operand(rw, way->key, way->form.flat_keys, &last));
    optp_let(rw, "v", build_operand(rw, way->value, way->form.flat_keys, &last));
    optp_let(rw, "past_key", way->key->past);
    optp_let(rw, "past_value", way->value->past);
    optp_let(rw, "heads", NULL);
    optp_let(rw, "kv_heads", NULL);
    if (way->form.flat_query) {
        optp_let_int(rw, "heads", heads_at(way->query));
        optp_let_int(rw, "kv_heads", heads_at(way->key));
    }
}

bool attention_emit(optp_rewriter *rw, const attention *found, const connection *way,
                    const char *term)
{
    if (way->cost >= 0)
        return optp_decline(rw, "it would save no node");
    double scale = found->scale * way->query->scale * way->key->scale;
    if (!isnormal((float)scale))
        return optp_decline(rw, "the scale is beyond a float's range");
    name_operands(rw, way);
    optp_let_float(rw, "scale", scale);
    optp_let_int(rw, "causal", found->is_causal);
    optp_let(rw, "mask", attention_build_mask(rw, found, way));
    optp_node *fused = optp_build_node(rw, term, way->key->past ? 3 : 1);
    if (!fused)
        return false;

    optp_value *result = optp_node_result(fused, 0);
    if (found->may_see_no_key)
        result = attention_restore_blind_rows(rw, found, way, result);
    arrangement given = wanted_at(way->result, way->form.flat_query);
    optp_replace(rw, way->result->value, rearrange(rw, result, &given, &way->result->layout));
    if (way->key->past) {
        optp_replace(rw, way->key->present, optp_node_result(fused, 1));
        optp_replace(rw, way->value->present, optp_node_result(fused, 2));
    }
    optp_erase(rw, optp_root(rw));
    return optp_commit(rw);
}
