// Reads the items of a sequence or an optional from where they were put in, so that the container
// is never built. Elements are only moved.
#include "optpipe/pass.h"

// Each edit of a list copies it.
enum { MAX_ITEMS = 256 };

#define LISTED "list = &SequenceConstruct|SequenceEmpty(...);"

// A place among `count` items, which counts from the end if negative; -1 unless it is known and at
// most `last`.
static int64_t place_of(const optp_value *position, int count, int last)
{
    optp_dim given = position ? optp_sole_element(position) : optp_dim_of(last);
    int64_t place = given.offset < 0 ? given.offset + count : given.offset;
    return optp_dim_is_constant(given) && place >= 0 && place <= last ? place : -1;
}

static int length_of(const optp_value *list)
{
    return optp_node_operand_count(optp_value_producer(list));
}

// Names as `name` the items from `first` up to `end`.
static void let_items(optp_rewriter *rw, const char *name, const optp_value *list, int64_t first,
                      int64_t end)
{
    optp_value **items = OPTP_NEW(optp_scratch(rw), optp_value *, end - first);
    for (int64_t i = first; i < end; i++)
        items[i - first] = optp_node_operand(optp_value_producer(list), (int)i);
    optp_let_list(rw, name, (int)(end - first), items);
}

// A sequence cannot be stored as a constant, so it is built as a node whatever its items are.
static bool emit_list(optp_rewriter *rw, const char *term)
{
    optp_replace_node(rw, optp_root(rw), optp_build_node(rw, term, 1));
    return optp_commit(rw);
}

OPTP_RULE(insert_into_list, LISTED "SequenceInsert(list, item, position?)", list, position)
{
    int count = length_of(m.list);
    int64_t place = place_of(m.position, count, count);
    if (place < 0 || count >= MAX_ITEMS)
        return optp_decline(rw, "the position is not known, or the list is long");
    let_items(rw, "before", m.list, 0, place);
    let_items(rw, "after", m.list, place, count);
    return emit_list(rw, "SequenceConstruct(*before, item, *after)");
}

OPTP_RULE(erase_from_list, LISTED "SequenceErase(list, position?)", list, position)
{
    int count = length_of(m.list);
    int64_t place = place_of(m.position, count, count - 1);
    if (place < 0 || count < 2 || count > MAX_ITEMS)
        return optp_decline(rw, "the position is not known, or the list is long or would be empty");
    let_items(rw, "before", m.list, 0, place);
    let_items(rw, "after", m.list, place + 1, count);
    return emit_list(rw, "SequenceConstruct(*before, *after)");
}

OPTP_RULE(pick_from_list, LISTED "SequenceAt(list, position)", list, position)
{
    int64_t place = place_of(m.position, length_of(m.list), length_of(m.list) - 1);
    if (place < 0)
        return optp_decline(rw, "the position is not known to be in the list");
    optp_let(rw, "item", optp_node_operand(optp_value_producer(m.list), (int)place));
    return optp_emit(rw, "item");
}

OPTP_RULE(concat_list, "list = &SequenceConstruct(...); ConcatFromSequence(list, axis=a)", list)
{
    if (length_of(m.list) > MAX_ITEMS && !optp_value_sole_user(m.list))
        return optp_decline(rw, "the list is long, and shared");
    let_items(rw, "items", m.list, 0, length_of(m.list));
    return optp_emit(rw, "Concat(*items, axis=a)");
}

// Stacking before an axis lays elements out as joining along that axis does.
OPTP_RULE(stack_list,
          "list = SequenceConstruct(first, ...); ConcatFromSequence(list, axis=#a, new_axis=1)",
          list, a, root)
{
    int rank = optp_rank(m.root);
    int64_t axis[OPTP_MAX_RANK], shape[OPTP_MAX_RANK];
    if (optp_read_axes(optp_value_constant(m.a), rank, axis) != 1)
        return optp_decline(rw, "the rank is not known");
    optp_let_ints(rw, "axes", 1, axis);
    if (length_of(m.list) == 1)
        return optp_emit(rw, "Unsqueeze(first, axes=axes)");
    if (axis[0] == rank - 1)
        return optp_decline(rw, "the items would be interleaved");
    for (int i = 0; i < rank; i++) {
        optp_dim length = optp_length(m.root, i);
        shape[i] = i < axis[0] ? 0 : length.offset;
        if (i >= axis[0] && (!optp_dim_is_constant(length) || !length.offset))
            return optp_decline(rw, "a length after the new axis is not a positive constant");
    }
    optp_let_int(rw, "axis", axis[0]);
    optp_let_ints(rw, "shape", rank, shape);
    let_items(rw, "items", m.list, 0, length_of(m.list));
    return optp_emit(rw, "Reshape(Concat(*items, axis=axis), shape)");
}

OPTP_RULE(pick_layer, "SequenceAt(&SplitToSequence(x, axis=a, keepdims=0), position)", position)
{
    if (optp_rank(m.position) != 0)
        return optp_decline(rw, "the position is not known to be a scalar");
    return optp_emit(rw, "Gather(x, position, axis=a)");
}

// Names the lengths of the pieces, and returns how many there are; 0 if that is not known.
static int let_lengths(optp_rewriter *rw, optp_dim whole, optp_value *split)
{
    int64_t lengths[MAX_ITEMS];
    int count = 0;
    if (split && optp_rank(split) == 1) {
        optp_dim listed = optp_length(split, 0);
        bool fits = optp_dim_is_constant(listed) && listed.offset <= MAX_ITEMS;
        optp_let(rw, "lengths", split);
        if (optp_value_type(split)->dtype == OPTP_INT64)
            return fits ? (int)listed.offset : 0;
        count = optp_read_list(optp_value_constant(split), MAX_ITEMS, lengths);
    } else {
        optp_dim each = split ? optp_sole_element(split) : optp_dim_of(1);
        if (!optp_dim_is_constant(whole) || !optp_dim_is_constant(each) || each.offset < 1 ||
            whole.offset / each.offset >= MAX_ITEMS)
            return 0;
        for (int64_t left = whole.offset; left > 0; left -= each.offset)
            lengths[count++] = left < each.offset ? left : each.offset;
    }
    if (count > 0)
        optp_let_ints(rw, "lengths", count, lengths);
    return count;
}

OPTP_RULE(split_to_list, "SplitToSequence(x, split?, axis=#a)", x, split, a, root)
{
    optp_dim whole = optp_length(m.x, optp_int_at(optp_value_constant(m.a), 0));
    int count = let_lengths(rw, whole, m.split);
    if (count < 1)
        return optp_decline(rw, "the number of pieces is not known");
    OPTP_EACH_USE (use, m.root) {
        const optp_node *user = optp_use_node(use);
        if (!optp_node_is(user, "SequenceAt") ||
            place_of(optp_node_operand(user, 1), count, count - 1) < 0)
            return optp_decline(rw, "the sequence is needed whole");
    }
    const optp_node *split = optp_build_node(rw, "Split(x, split=lengths, axis=a)", count);
    OPTP_EACH_USE (use, m.root) {
        optp_node *user = optp_use_node(use);
        int64_t place = place_of(optp_node_operand(user, 1), count, count - 1);
        optp_replace(rw, optp_node_result(user, 0), optp_node_result(split, (int)place));
    }
    return optp_commit(rw);
}

OPTP_REWRITE(rejoin_pieces, "ConcatFromSequence(&SplitToSequence(x, _, axis=a), axis=a)", "x");
OPTP_REWRITE(restack_layers,
             "ConcatFromSequence(&SplitToSequence(x, axis=a, keepdims=0), axis=a, new_axis=1)",
             "x");

OPTP_REWRITE(unwrap_optional, "OptionalGetElement(&Optional(x, ...))", "x");

OPTP_RULE(drop_needless_unwrap, "OptionalGetElement(x)", x)
{
    optp_type_kind kind = optp_value_type(m.x)->kind;
    if (kind != OPTP_TYPE_TENSOR && kind != OPTP_TYPE_SEQUENCE)
        return optp_decline(rw, "the operand may be an optional");
    return optp_emit(rw, "x");
}

OPTP_PASS(simplify_sequences, .name = "simplify-sequences", .version = 1,
          .description = "Replaces sequences and optionals of known items with plain tensors.",
          .ops = "SequenceConstruct 11, SequenceEmpty 11, SequenceInsert 11, SequenceErase 11, "
                 "SequenceAt 11, ConcatFromSequence 11, SplitToSequence 11-24, Optional 15-28, "
                 "OptionalGetElement 15-28",
          .rules = OPTP_RULES(&insert_into_list, &erase_from_list, &pick_from_list, &concat_list,
                              &stack_list, &pick_layer, &split_to_list, &rejoin_pieces,
                              &restack_layers, &unwrap_optional, &drop_needless_unwrap),
          .flags = OPTP_KEEPS_BITS);
