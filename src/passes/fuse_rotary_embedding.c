// Fuses rotary position embeddings. Each lane of the result is followed back to the lanes that it
// is made of, which proves the rotation however its halves or pairs were cut and joined.
#include "optpipe/lanes.h"
#include "optpipe/movement.h"
#include "optpipe/pass.h"

#define VENDOR_OP "com.microsoft.RotaryEmbedding"

enum { MAX_HEAD_SIZE = 1024, MAX_DEPTH = 8 };

// One of the two products that make a rotated lane.
typedef struct {
    optp_value *value;
    optp_lane factors[2];
    bool is_negated;
} product;

// The cosines or the sines, one for each pair.
typedef struct {
    optp_lane first;
    int64_t stride;
    int offset; // how many leading axes broadcasting adds to them
} table;

typedef struct {
    optp_value *x, *y;
    int lead;               // the axes before a head's lanes: batch, sequence and perhaps heads
    int64_t width, rotated; // lanes in a head, and those of them that turn
    bool is_interleaved;
    table cos, sin;
} rotation;

// The proof

// Whether the value has the leading axes of the result, and then only rows of this width.
static bool has_rows(const rotation *r, const optp_value *value, int64_t width)
{
    for (int i = 0; i < r->lead; i++)
        if (!optp_dim_equal(optp_length(value, i), optp_length(r->y, i)))
            return false;
    const optp_type *type = optp_value_type(value);
    return optp_dim_is(optp_dim_product(type->dims + r->lead, type->rank - r->lead), width);
}

// Whether lane `index` of the result is the sum or the difference of two products.
static bool read_products(const rotation *r, int64_t index, product products[2])
{
    optp_lane sum = optp_lane_source((optp_lane){r->y, r->width, index});
    const optp_node *node = optp_value_producer(sum.value);
    if (!optp_node_is_any(node, "Add|Sub") || !has_rows(r, sum.value, sum.width))
        return false;
    for (int i = 0; i < 2; i++) {
        optp_lane lane = sum;
        lane.value = optp_node_operand(node, i);
        lane.is_negated ^= i && optp_node_is(node, "Sub");
        if (!optp_type_same_shape(optp_value_type(lane.value), optp_value_type(sum.value)))
            return false;
        lane = optp_lane_source(lane);
        const optp_node *mul = optp_value_producer(lane.value);
        if (!optp_node_is(mul, "Mul") || !has_rows(r, lane.value, lane.width))
            return false;
        products[i] = (product){lane.value, .is_negated = lane.is_negated};
        for (int j = 0; j < 2; j++)
            products[i].factors[j] = (optp_lane){optp_node_operand(mul, j), lane.width, lane.index};
    }
    return true;
}

// Whether `lane` holds lane `index` of x, or its negative if `is_negated`.
static bool is_lane_of_x(const rotation *r, optp_lane lane, int64_t index, bool is_negated)
{
    optp_lane wanted = optp_lane_source((optp_lane){r->x, r->width, index, is_negated});
    lane = optp_lane_source(lane);
    return optp_same_lane(lane, wanted) && lane.is_negated == wanted.is_negated;
}

// The operand from which a node makes each lane alone, in the same way for all; or NULL.
static optp_value *lanewise_operand(const optp_node *node, int64_t width)
{
    optp_value *x = node ? optp_node_operand(node, 0) : NULL;
    int row = x ? optp_row_axis(x, width) : -1;
    if (row < 0)
        return NULL;
    if (optp_node_has_trait(node, OPTP_ELEMENTWISE)) {
        const optp_tensor *number = optp_value_constant(optp_node_operand(node, 1));
        int count = optp_node_operand_count(node);
        return count == 1 || (count == 2 && number && number->count == 1) ? x : NULL;
    }
    if (optp_node_is(node, "Gather"))
        return optp_axis_of(node) >= 0 && optp_axis_of(node) < row ? x : NULL;
    if (optp_node_is(node, "Slice")) {
        int64_t axes[OPTP_MAX_RANK];
        int count = optp_read_axes(optp_node_argument(node, "axes"), optp_rank(x), axes);
        return count == 1 && axes[0] < row ? x : NULL;
    }
    bool keeps_rows = optp_node_is_any(node, "Unsqueeze|Squeeze");
    return keeps_rows ? x : NULL;
}

static bool are_equal_columns(const optp_tensor *constant, optp_lane a, optp_lane b)
{
    for (int64_t row = 0; row + a.width <= constant->count; row += a.width)
        if (optp_float_at(constant, row + a.index) != optp_float_at(constant, row + b.index))
            return false;
    return true;
}

// The op has one angle for a pair, where exporters often have it twice.
static bool are_equal_lanes(optp_lane a, optp_lane b)
{
    for (int depth = 0; depth < MAX_DEPTH; depth++) {
        a = optp_lane_source(a);
        b = optp_lane_source(b);
        if (a.value != b.value || a.width != b.width || a.is_negated != b.is_negated)
            return false;
        if (a.index == b.index)
            return true;
        if (optp_value_constant(a.value))
            return are_equal_columns(optp_value_constant(a.value), a, b);
        a.value = b.value = lanewise_operand(optp_value_producer(a.value), a.width);
        if (!a.value)
            return false;
    }
    return false;
}

// The table may carry the signs, as a factor of 1 or -1 for each lane.
static optp_lane before_signs(optp_lane entry)
{
    const optp_node *mul = optp_value_producer(entry.value);
    const optp_tensor *signs =
        optp_node_is(mul, "Mul") ? optp_value_constant(optp_node_operand(mul, 1)) : NULL;
    if (!signs || signs->rank != 1 || signs->count != entry.width)
        return entry;
    double sign = optp_float_at(signs, entry.index);
    if (sign != 1 && sign != -1)
        return entry;
    return (optp_lane){optp_node_operand(mul, 0), entry.width, entry.index, sign < 0};
}

// Whether the product is lane `index` of x, with that sign, times the table's entry for a pair.
// The first two pairs say where the table's entries are.
static bool is_product(const rotation *r, const product *p, int64_t index, bool is_negated,
                       table *t, int64_t pair)
{
    for (int i = 0; i < 2; i++) {
        optp_lane data = p->factors[i], entry = before_signs(p->factors[!i]);
        if (!optp_type_same_shape(optp_value_type(data.value), optp_value_type(p->value)) ||
            !is_lane_of_x(r, data, index, is_negated ^ p->is_negated ^ entry.is_negated))
            continue;
        entry.is_negated = false;
        int offset = optp_rank(p->value) - optp_rank(entry.value);
        int row = optp_row_axis(entry.value, entry.width);
        if (row < 0 || row + offset != r->lead)
            return false;
        if (!t->first.value)
            *t = (table){entry, 0, offset};
        if (pair == 1 && !t->stride)
            t->stride = entry.index - t->first.index;
        optp_lane wanted = t->first;
        wanted.index += pair * t->stride;
        return entry.value == wanted.value && (!pair || t->stride > 0) &&
               wanted.index < wanted.width && are_equal_lanes(entry, wanted);
    }
    return false;
}

static bool is_rotation(rotation *r)
{
    r->cos = r->sin = (table){0};
    int64_t half = r->rotated / 2;
    for (int64_t i = 0; i < r->rotated; i++) {
        int64_t pair = r->is_interleaved ? i / 2 : i % half;
        int64_t partner = r->is_interleaved ? i ^ 1 : (i + half) % r->rotated;
        product p[2];
        if (!read_products(r, i, p))
            return false;
        int straight = !is_product(r, &p[0], i, false, &r->cos, pair);
        if ((straight && !is_product(r, &p[1], i, false, &r->cos, pair)) ||
            !is_product(r, &p[!straight], partner, i < partner, &r->sin, pair))
            return false;
    }
    return true;
}

// Tries each value behind a factor that has the result's rows, as the input.
static bool find_rotation(rotation *r, optp_lane factor)
{
    for (int depth = 0; factor.width != r->width || !has_rows(r, factor.value, r->width); depth++)
        if (depth == MAX_DEPTH || !optp_lane_step(&factor))
            return false;
    r->x = factor.value;
    r->rotated = r->width;
    while (r->rotated &&
           is_lane_of_x(r, (optp_lane){r->y, r->width, r->rotated - 1}, r->rotated - 1, false))
        r->rotated--;
    if (r->rotated < 4 || r->rotated % 2)
        return false;
    r->is_interleaved = false;
    if (is_rotation(r))
        return true;
    r->is_interleaved = true;
    return is_rotation(r);
}

// The op

static optp_dim table_length(const table *t, int axis)
{
    return axis < t->offset ? optp_dim_of(1) : optp_length(t->first.value, axis - t->offset);
}

// Whether both tables have a row for each position on this axis, and the same for all heads.
static bool is_sequence_axis(const rotation *r, int axis)
{
    for (const table *t = &r->cos; t; t = t == &r->cos ? &r->sin : NULL)
        if (!optp_dim_equal(table_length(t, axis), optp_length(r->y, axis)) ||
            (r->lead == 3 && !optp_dim_is(table_length(t, 3 - axis), 1)))
            return false;
    return true;
}

// Stages `count` of a value's last axis, from as far back as they can be had. Every layer stages
// the same nodes, which are then merged.
static optp_value *build_entries(optp_rewriter *rw, optp_value *value, const table *t,
                                 int64_t count, int depth)
{
    const optp_node *node = optp_value_producer(value);
    int last = optp_rank(value) - 1;
    if (optp_node_is(node, "Concat") && optp_axis_of(node) == last && !t->first.index &&
        t->stride == 1 && optp_dim_is(optp_length(optp_node_operand(node, 0), last), count))
        return optp_node_operand(node, 0);

    optp_value *operands[5], *source = lanewise_operand(node, t->first.width);
    int operand_count = source ? optp_node_operand_count(node) : 0;
    if (source && depth < MAX_DEPTH && operand_count <= 5 &&
        optp_dim_is(optp_length(source, -1), t->first.width) &&
        optp_node_region(node) == optp_node_region(optp_root(rw))) {
        for (int i = 1; i < operand_count; i++)
            operands[i] = optp_node_operand(node, i);
        operands[0] = build_entries(rw, source, t, count, depth + 1);
        return optp_node_result(optp_copy_node(rw, node, operand_count, operands, 1, NULL), 0);
    }
    optp_let(rw, "table", value);
    optp_let_ints(rw, "start", 1, &t->first.index);
    optp_let_ints(rw, "end", 1, (int64_t[]){t->first.index + (count - 1) * t->stride + 1});
    optp_let_ints(rw, "step", 1, &t->stride);
    return optp_node_result(optp_build_node(rw, "Slice(table, start, end, [-1], step)", 1), 0);
}

// Stages a table as [batch or 1, sequence, pairs].
static optp_value *build_table(optp_rewriter *rw, const rotation *r, const table *t, int sequence)
{
    optp_value *entries = t->first.value;
    int64_t pairs = r->rotated / 2;
    if (t->first.width != pairs) {
        if (!optp_dim_is(optp_length(entries, -1), t->first.width)) {
            optp_decline(rw, "the angles are spread over several axes");
            return NULL;
        }
        entries = build_entries(rw, entries, t, pairs, 0);
    }
    optp_dim dims[] = {table_length(t, 0), table_length(t, sequence), optp_dim_of(pairs)};
    return entries ? optp_reshape(rw, entries, 3, dims) : NULL;
}

// Neither op broadcasts its tables over the batch, but the vendor's can count positions from 0.
static const char *rotation_term(optp_rewriter *rw, const rotation *r)
{
    optp_dim batch = optp_length(r->y, 0);
    optp_dim cos_batch = table_length(&r->cos, 0), sin_batch = table_length(&r->sin, 0);
    if (optp_can_emit(rw, "RotaryEmbedding", OPTP_UNDEFINED))
        return optp_dim_equal(cos_batch, batch) && optp_dim_equal(sin_batch, batch)
                   ? "RotaryEmbedding(x, cos, sin"
                   : "each = Concat(Shape(x, end=1), [1,1], axis=0);"
                     "RotaryEmbedding(x, Expand(cos, each), Expand(sin, each)";
    if (optp_dim_is(cos_batch, 1) && optp_dim_is(sin_batch, 1))
        return VENDOR_OP "(x, [0], Squeeze(cos, axes=[0]), Squeeze(sin, axes=[0])";
    if (!optp_dim_equal(cos_batch, batch) || !optp_dim_equal(sin_batch, batch))
        optp_decline(rw, "the tables are for different batches");
    return "rows = Flatten(cos, axis=2);"
           "ids = Range(0, Gather(Shape(rows), 0), 1);" VENDOR_OP
           "(x, Reshape(ids, Gather(Shape(cos), [0,1])), rows, Flatten(sin, axis=2)";
}

static void let_unless_zero(optp_rewriter *rw, const char *name, int64_t number)
{
    if (number)
        optp_let_int(rw, name, number);
    else
        optp_let(rw, name, NULL);
}

static bool emit_rotation(optp_rewriter *rw, const rotation *r)
{
    int sequence = r->lead == 3 && is_sequence_axis(r, 2) ? 2 : 1;
    if (!is_sequence_axis(r, sequence))
        return optp_decline(rw, "the angles are not proved to go by position alone");
    optp_dim dims[] = {optp_length(r->y, 0), optp_length(r->y, 1), optp_length(r->y, 2),
                       optp_dim_of(r->width)};
    optp_dim heads = r->lead == 2 ? optp_dim_of(1) : dims[3 - sequence];
    if (!optp_dim_is_constant(heads))
        return optp_decline(rw, "the number of heads is not fixed");
    // With the sequence first, the op takes the heads of a position as one axis.
    if (sequence == 1)
        dims[2] = optp_dim_mul(heads, dims[3]);
    bool is_partial = r->rotated < r->width;

    optp_value *x = optp_reshape(rw, r->x, sequence + 2, dims);
    optp_value *cos = build_table(rw, r, &r->cos, sequence);
    optp_let(rw, "sin", build_table(rw, r, &r->sin, sequence));
    optp_let(rw, "cos", cos);
    optp_let(rw, "x", x);
    let_unless_zero(rw, "heads", sequence == 1 || is_partial ? heads.offset : 0);
    let_unless_zero(rw, "rotated", is_partial ? r->rotated : 0);
    let_unless_zero(rw, "interleaved", r->is_interleaved);
    optp_value *y = optp_build(
        rw,
        optp_format(optp_scratch(rw),
                    "%s, num_heads=heads, rotary_embedding_dim=rotated, interleaved=interleaved)",
                    rotation_term(rw, r)));
    return y && optp_emit_reshaped(rw, y);
}

// Whether `y` is proved to be a rotation. If so, `products` are those of its first lane.
static bool read_rotation(optp_value *y, rotation *r, product products[2])
{
    int rank = optp_rank(y);
    if (rank < 3)
        return false;
    *r = (rotation){.y = y, .lead = rank == 3 ? 2 : 3};
    optp_dim width = optp_dim_product(optp_value_type(y)->dims + r->lead, rank - r->lead);
    r->width = width.offset;
    if (!optp_dim_is_constant(width) || r->width < 4 || r->width > MAX_HEAD_SIZE ||
        !read_products(r, 0, products))
        return false;
    for (int i = 0; i < 4; i++)
        if (find_rotation(r, products[i / 2].factors[i % 2]))
            return true;
    return false;
}

// Whether lanes that do not turn are joined to `y`, so that one op can take the whole head.
static bool is_part_of_rotation(const optp_value *y)
{
    const optp_node *user = optp_value_sole_user(y);
    if (optp_node_is(user, "Reshape"))
        user = optp_value_sole_user(optp_node_result(user, 0));
    rotation whole;
    product products[2];
    return optp_node_is(user, "Concat") && optp_node_region(user) == optp_value_region(y) &&
           read_rotation(optp_node_result(user, 0), &whole, products);
}

OPTP_RULE(fuse_rotation, "Add|Concat(_, _, ...)", root)
{
    rotation r;
    product products[2];
    if (!optp_can_emit(rw, "RotaryEmbedding", OPTP_UNDEFINED) &&
        !optp_can_emit(rw, VENDOR_OP, OPTP_UNDEFINED))
        return optp_decline(rw, "the opset or the target has no RotaryEmbedding");
    if (!optp_is_float(m.root) || !read_rotation(m.root, &r, products))
        return optp_decline(rw, "it is not proved to turn pairs of lanes by one angle each");
    if (is_part_of_rotation(m.root))
        return optp_decline(rw, "it is fused with the rest of its head");
    for (int i = 0; i < 2; i++)
        optp_erase(rw, optp_value_producer(products[i].value));
    return emit_rotation(rw, &r);
}

// Rotating the projection itself leaves the split into heads next to the attention that absorbs it.
OPTP_RULE(rotate_before_heads,
          "heads = Reshape(x, _, ...);"
          "turned = RotaryEmbedding|" VENDOR_OP "(Transpose(heads, perm=[0,2,1,3]), ...); turned",
          x, heads)
{
    optp_dim count = optp_length(m.heads, 2);
    optp_dim flat[] = {optp_length(m.heads, 0), optp_length(m.heads, 1),
                       optp_dim_mul(count, optp_length(m.heads, 3))};
    if (!optp_dim_is_constant(count) || !optp_has_shape(m.x, 3, flat))
        return optp_decline(rw, "the Reshape does more than split a fixed number of heads");
    optp_let_int(rw, "count", count.offset);
    return optp_emit(rw, "Transpose(Reshape(turned(x, num_heads=count, ...turned), ...heads),"
                         "          perm=[0,2,1,3])");
}

OPTP_PASS(fuse_rotary_embedding, .name = "fuse-rotary-embedding", .version = 1,
          .description = "Fuses RotaryEmbedding: by halves or interleaved, whole or partial.",
          .ops = OPTP_LANE_OPS ", Add 7-14, Sub 7-14, Mul 7-14, Reshape 5-25, Transpose 1-25,"
                               "RotaryEmbedding 23, " VENDOR_OP " 1",
          .rules = OPTP_RULES(&fuse_rotation, &rotate_before_heads));
