// Turning what was done to the scores into one additive mask. Runtimes disagree on a query that
// sees no key, so the result must never depend on what they make of one.
#include <math.h>

#include "attention.h"

enum { MAX_VISITS = 64, BLOCK = 256 };

// What a mask can hold. One that only gets there by overflow does not count as infinite.
enum { HUGE_NUMBERS = 1, INFINITIES = 2, ANYTHING = HUGE_NUMBERS | INFINITIES };

static unsigned extremes_in(const optp_tensor *tensor)
{
    double huge = tensor->dtype == OPTP_FLOAT16 ? 3e4 : -SWALLOWS_SCORES, block[BLOCK];
    unsigned extremes = 0;
    for (int64_t first = 0; first < tensor->count; first += BLOCK) {
        int64_t count = tensor->count - first < BLOCK ? tensor->count - first : BLOCK;
        optp_read_floats(tensor, first, count, block);
        for (int i = 0; i < count; i++)
            extremes |= isinf(block[i]) ? INFINITIES : fabs(block[i]) >= huge ? HUGE_NUMBERS : 0;
    }
    return extremes;
}

static bool keeps_numbers_finite(const optp_node *node)
{
    return optp_node_is_any(node, "Add|Sub|Mul|Neg|Abs|Min|Max|Where|Trilu|Cast") ||
           optp_node_has_trait(node, OPTP_MOVES_DATA | OPTP_RESHAPES);
}

static unsigned extremes_of(const optp_value *value, int *visits)
{
    if (!value || (optp_value_type(value)->dtype && !optp_is_float(value)))
        return 0;
    const optp_node *node = optp_value_producer(value);
    const optp_tensor *constant = optp_node_is(node, "ConstantOfShape")
                                      ? optp_node_argument(node, "value")
                                      : optp_value_constant(value);
    if (constant)
        return extremes_in(constant);
    if (optp_node_is_any(node, "MatMul|Einsum"))
        return 0; // scores of their own
    if (!keeps_numbers_finite(node))
        return ANYTHING;
    unsigned extremes = 0;
    for (int i = 0; i < optp_node_operand_count(node) && extremes != ANYTHING; i++)
        extremes |=
            ++*visits > MAX_VISITS ? ANYTHING : extremes_of(optp_node_operand(node, i), visits);
    return extremes;
}

static void study_operand(attention *found, const optp_value *mask)
{
    int visits = 0, rank = optp_rank(mask);
    unsigned extremes = extremes_of(mask, &visits);
    found->may_hold_lowest |= (extremes & HUGE_NUMBERS) != 0;
    found->may_see_no_key |= (extremes & INFINITIES) != 0;
    found->masks_each_head |= !optp_dim_is(found->query.at[0].layout.length[HEADS], 1) &&
                              rank > 2 && !optp_dim_is(optp_length(mask, -3), 1);
}

void attention_study_mask(attention *found)
{
    found->is_causal = attention_is_causal(found);
    if (found->is_causal)
        found->masking_count = 0;
    for (const masking *step = found->maskings; step < found->maskings + found->masking_count;
         step++)
        for (int i = 0; i < optp_node_operand_count(step->node); i++)
            if (i != step->scores_index)
                study_operand(found, optp_node_operand(step->node, i));
}

// Never folded, since the layers share a constant mask: each would get a copy of its own.
static optp_value *update(optp_rewriter *rw, const char *name, const char *term)
{
    optp_value *value = optp_node_result(optp_build_node(rw, term, 1), 0);
    optp_let(rw, name, value);
    return value;
}

static void let_number(optp_rewriter *rw, const attention *found, const char *name, double number)
{
    optp_let_tensor(rw, name, optp_tensor_of_float(optp_scratch(rw), found->dtype, number));
}

// Where the scores have batch and heads in one axis, their mask needs them apart.
static optp_value *name_operand(optp_rewriter *rw, const attention *found, const char *name,
                                const masking *step, int index)
{
    optp_value *value = optp_node_operand(step->node, index);
    optp_let(rw, name, value);
    if (optp_rank(value) != 3 || optp_rank(optp_node_result(step->node, 0)) != 3)
        return value;
    int64_t heads = found->query.at[0].layout.length[HEADS].offset;
    optp_let(rw, "merged", value);
    if (heads == 1 || optp_dim_is(optp_length(value, 0), 1))
        return update(rw, name, "Unsqueeze(merged, axes=[1])");
    optp_let_ints(rw, "stack", 2, (int64_t[]){-1, heads});
    return update(rw, name, "Reshape(merged, Concat(stack, Gather(Shape(merged), [1,2]), axis=0))");
}

// What the maskings would make of scores that are all 0.
static optp_value *combine_maskings(optp_rewriter *rw, const attention *found)
{
    optp_value *mask = NULL;
    let_number(rw, found, "mask", 0);
    for (int i = found->masking_count - 1; i >= 0; i--) {
        const masking *step = &found->maskings[i];
        if (optp_node_is(step->node, "Where")) {
            name_operand(rw, found, "condition", step, 0);
            name_operand(rw, found, "fill", step, 3 - step->scores_index);
            mask = update(rw, "mask",
                          step->scores_index == 1 ? "Where(condition, mask, fill)"
                                                  : "Where(condition, fill, mask)");
        } else {
            optp_value *bias =
                name_operand(rw, found, mask ? "bias" : "mask", step, !step->scores_index);
            mask = mask ? update(rw, "mask", "Add(mask, bias)") : bias;
        }
        double factor = step->scale / (i ? step[-1].scale : 1);
        let_number(rw, found, "factor", factor);
        if (factor != 1)
            mask = update(rw, "mask", "Mul(mask, factor)");
    }
    return mask;
}

// ONNX Runtime broadcasts a mask over batch and heads only.
static optp_value *spell_out_rows(optp_rewriter *rw, const attention *found, const connection *way,
                                  optp_value *mask)
{
    bool has_rows = optp_dim_equal(optp_length(mask, -2), found->query.at[0].layout.length[TIME]);
    bool has_columns = optp_dim_equal(optp_length(mask, -1), found->key.at[0].layout.length[TIME]);
    if (has_rows && has_columns) {
        optp_let_ints(rw, "new_axes", 4 - optp_rank(mask), (int64_t[]){0, 1});
        return optp_rank(mask) < 4 ? update(rw, "mask", "Unsqueeze(mask, axes=new_axes)") : mask;
    }
    optp_let_ints(rw, "query_time", 1, (int64_t[]){way->form.flat_query ? 1 : 2});
    optp_let_ints(rw, "key_time", 1, (int64_t[]){way->form.flat_keys ? 1 : 2});
    optp_let(rw, "rows", optp_build(rw, has_rows ? "[1]" : "Gather(Shape(q), query_time)"));
    optp_let(rw, "columns", optp_build(rw, has_columns ? "[1]" : "Gather(Shape(k), key_time)"));
    if (!has_columns && way->key->past)
        update(rw, "columns", "Add(columns, Gather(Shape(past_key), [2]))");
    return update(rw, "mask", "Expand(mask, Concat([1,1], rows, columns, axis=0))");
}

optp_value *attention_build_mask(optp_rewriter *rw, const attention *found, const connection *way)
{
    optp_value *mask = combine_maskings(rw, found);
    if (mask && found->may_hold_lowest && way->form.mistakes_lowest) {
        // One step towards 0 keeps the order of all numbers, and is only a rounding.
        let_number(rw, found, "almost_one",
                   found->dtype == OPTP_FLOAT16 ? 1 - 0x1p-11 : 1 - 0x1p-24);
        mask = update(rw, "mask", "Mul(mask, almost_one)");
    }
    return mask ? spell_out_rows(rw, found, way, mask) : NULL;
}

optp_value *attention_restore_blind_rows(optp_rewriter *rw, const attention *found,
                                         const connection *way, optp_value *result)
{
    let_number(rw, found, "hidden", -INFINITY);
    let_number(rw, found, "nothing", found->zeroes_nans ? 0 : NAN);
    optp_let(rw, "attended", result);
    update(rw, "best", "ReduceMax(mask, axes=[3])");
    if (way->form.flat_query)
        update(rw, "best", "Squeeze(best, axes=[1])");
    return optp_build(rw, "Where(Greater(best, hidden), attended, nothing)");
}
