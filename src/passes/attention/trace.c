// Walking from the two products back along each operand, and on along the result, over whatever a
// fused op can do itself: scaling, moving heads, repeating them, unpacking, and growing a cache.
#include <math.h>

#include "attention.h"

enum { MAX_PARTS = 3 };

// What may be absorbed, besides changes of arrangement.
enum { SCALES = 1, REPEATS = 2, CACHE = 4, ROTATION = 8 };

stop first_stop(optp_value *value, optp_dim batch, optp_dim heads, optp_dim time, optp_dim width)
{
    stop first = {value, heads_apart((optp_dim[]){batch, heads, time, width, optp_dim_of(1)}),
                  .scale = 1};
    arrange_as(&first.layout, value);
    return first;
}

optp_value *scaled_operand(const optp_node *node, double *scale)
{
    bool divides = optp_node_is(node, "Div");
    for (int i = divides; i < 2 && (divides || optp_node_is(node, "Mul")); i++) {
        const optp_tensor *factor = optp_value_constant(optp_node_operand(node, i));
        optp_value *other = optp_node_operand(node, 1 - i);
        if (!factor || !optp_dtype_is_float(factor->dtype) || factor->count != 1 ||
            factor->rank > optp_rank(other))
            continue;
        double number = optp_float_at(factor, 0);
        if (number > 0 && isfinite(number)) {
            *scale *= divides ? 1 / number : number;
            return other;
        }
    }
    return NULL;
}

// The only axis in which two shapes of one rank differ, or -1.
static int changed_axis(const optp_value *from, const optp_value *to)
{
    int changed = -1;
    if (optp_rank(from) != optp_rank(to))
        return -1;
    for (int axis = 0; axis < optp_rank(to); axis++) {
        if (optp_dim_equal(optp_length(from, axis), optp_length(to, axis)))
            continue;
        if (changed >= 0)
            return -1;
        changed = axis;
    }
    return changed;
}

// How many times one length holds another, or 0.
static int64_t times_as_long(optp_dim longer, optp_dim shorter)
{
    if (!optp_dim_is_constant(longer) || !optp_dim_is_constant(shorter) || shorter.offset < 1)
        return 0;
    return longer.offset % shorter.offset ? 0 : longer.offset / shorter.offset;
}

static bool undo_repeat(stop *at, const optp_node *node)
{
    bool gathers = optp_node_is(node, "Gather");
    if (!gathers && !optp_node_is_any(node, "Expand|Tile"))
        return false;
    const optp_value *source = optp_node_operand(node, 0);
    int axis = changed_axis(source, at->value);
    int64_t times = times_as_long(optp_length(at->value, axis), optp_length(source, axis));
    if (axis < 0 || !times)
        return false;
    const optp_tensor *indices = optp_value_constant(optp_node_operand(node, 1));
    if (gathers ? !indices || !optp_dtype_is_integer(indices->dtype)
                : !optp_dim_is(optp_length(source, axis), 1))
        return false;
    for (int64_t i = 0; gathers && i < indices->count; i++)
        if (optp_int_at(indices, i) != i / times)
            return false;
    return arrange_unrepeated(&at->layout, axis, times);
}

// One of a few equal parts: a result of a Split, or a Gather of a single index.
static bool undo_unpacking(stop *at, const optp_node *node)
{
    bool splits = optp_node_is(node, "Split");
    if (!splits && !optp_node_is(node, "Gather"))
        return false;
    const optp_value *source = optp_node_operand(node, 0);
    int64_t axis = optp_node_int(node, "axis", 0), part = optp_value_index(at->value);
    axis += axis < 0 ? optp_rank(source) : 0;
    if (axis < 0 || axis >= optp_rank(source))
        return false;
    optp_dim length = optp_length(at->value, axis);
    for (int i = 0; splits && i < optp_node_result_count(node); i++)
        if (!optp_node_result(node, i) ||
            !optp_dim_equal(optp_length(optp_node_result(node, i), axis), length))
            return false;
    if (!splits) {
        const optp_tensor *index = optp_value_constant(optp_node_operand(node, 1));
        if (optp_read_list(index, 1, &part) != 1 || index->rank > 1)
            return false;
        length = optp_dim_of(1);
    }
    int64_t parts = times_as_long(optp_length(source, axis), length);
    at->part = (int)part;
    return parts > 1 && parts <= MAX_PARTS && part >= 0 && part < parts &&
           arrange_packed(&at->layout, (int)axis, parts);
}

static bool has_heads_apart(const stop *at)
{
    arrangement apart = heads_apart(at->layout.length);
    return at->layout.count == 4 && rearranging_cost(&at->layout, &apart) == 0;
}

// A cache leaves the graph, and nothing but the attention reads it. The fused op must write it:
// ONNX Runtime takes no past without a present.
static bool is_cache(const optp_node *node)
{
    if (!optp_node_is(node, "Concat") || optp_node_operand_count(node) != 2)
        return false;
    int readers = 0;
    OPTP_EACH_USE (use, optp_node_result(node, 0))
        if (optp_use_node(use) && ++readers > 1)
            return false;
    int64_t axis = optp_node_int(node, "axis", 0);
    return optp_value_use_count(optp_node_result(node, 0)) > readers && (axis == 2 || axis == -2);
}

static bool is_rotation(const optp_node *node)
{
    return optp_node_is_any(node, "RotaryEmbedding|com.microsoft.RotaryEmbedding");
}

// Moves a stop to before its producer, and drops from `*allowed` what cannot come before that.
static bool step_back(stop *at, const optp_node *node, unsigned *allowed, bool is_needed_elsewhere)
{
    optp_value *source = *allowed & SCALES ? scaled_operand(node, &at->scale) : NULL;
    if (source) {
        at->value = source;
        return true;
    }
    source = optp_node_operand(node, 0);
    if (*allowed & CACHE && !is_needed_elsewhere && is_cache(node) && has_heads_apart(at)) {
        at->past = source;
        at->present = at->value;
        source = optp_node_operand(node, 1);
        at->layout.length[TIME] = optp_length(source, 2);
        *allowed &= ROTATION;
    } else if (*allowed & ROTATION && !is_needed_elsewhere && is_rotation(node) &&
               optp_value_use_count(at->value) == 1 && has_heads_apart(at)) {
        at->rotated = at->value;
        *allowed &= SCALES;
    } else if (undo_unpacking(at, node)) {
        *allowed &= SCALES;
    } else if (!(*allowed & REPEATS && undo_repeat(at, node)) &&
               !arrange_before(&at->layout, node)) {
        return false;
    }
    at->value = source;
    return arrange_as(&at->layout, source);
}

static void trace_back(trail *path, unsigned allowed, const optp_region *region)
{
    bool is_needed_elsewhere = false;
    for (path->count = 1; path->count < MAX_STOPS; path->count++) {
        const stop *last = &path->at[path->count - 1];
        stop next = *last;
        const optp_node *node = optp_value_producer(last->value);
        if (!node || optp_node_region(node) != region ||
            !step_back(&next, node, &allowed, is_needed_elsewhere))
            return;
        int own_uses = (int)last->layout.length[PART].offset;
        is_needed_elsewhere |=
            optp_value_use_count(last->value) > own_uses && next.present != last->value;
        next.saved += !is_needed_elsewhere;
        path->at[path->count] = next;
    }
}

static void trace_on(trail *path, const optp_region *region)
{
    for (path->count = 1; path->count < MAX_STOPS; path->count++) {
        stop next = path->at[path->count - 1];
        const optp_node *user = optp_value_sole_user(next.value);
        if (!user || optp_node_region(user) != region || optp_node_operand(user, 0) != next.value ||
            !arrange_after(&next.layout, user))
            return;
        next.value = optp_node_result(user, 0);
        next.saved++;
        path->at[path->count] = next;
    }
}

void attention_trace(attention *found)
{
    const optp_region *region = optp_value_region(found->result.at[0].value);
    trace_back(&found->query, SCALES | ROTATION, region);
    trace_back(&found->key, SCALES | ROTATION | REPEATS | CACHE, region);
    trace_back(&found->value, REPEATS | CACHE, region);
    trace_on(&found->result, region);
}
