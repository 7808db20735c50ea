// Writes an Einsum of two operands that sums over one axis as a MatMul between Transposes. More
// runtimes have a fast MatMul, but one with a good Einsum needs no copies.
#include <string.h>

#include "optpipe/pass.h"

// A letter for each axis, none twice.
typedef struct {
    char letters[OPTP_MAX_RANK + 1];
    int rank;
} labels;

static int axis_of(const labels *of, char letter)
{
    const char *at = strchr(of->letters, letter);
    return at ? (int)(at - of->letters) : -1;
}

static bool append(labels *to, char letter)
{
    bool is_letter = (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
    if (!is_letter || to->rank == OPTP_MAX_RANK || axis_of(to, letter) >= 0)
        return false;
    to->letters[to->rank++] = letter;
    return true;
}

// Reads "left,right->result" into three terms.
static bool parse(optp_text equation, labels *terms)
{
    const char *separators = ",->";
    int term = 0;
    for (size_t i = 0; i < equation.size; i++) {
        char c = equation.bytes[i];
        if (c && c == *separators)
            term += *separators++ != '-';
        else if (c != ' ' && !append(&terms[term], c))
            return false;
    }
    return !*separators;
}

// The letters of `term` that are, or are not, in each of two others.
static labels select_letters(labels term, const labels *a, bool in_a, const labels *b, bool in_b)
{
    labels selected = {0};
    for (const char *c = term.letters; *c; c++)
        if ((axis_of(a, *c) >= 0) == in_a && (axis_of(b, *c) >= 0) == in_b)
            append(&selected, *c);
    return selected;
}

static labels joined(labels first, labels second, labels third)
{
    for (const char *c = second.letters; *c; c++)
        append(&first, *c);
    for (const char *c = third.letters; *c; c++)
        append(&first, *c);
    return first;
}

// Stages `value` with its axes in another order.
static optp_value *arranged(optp_rewriter *rw, optp_value *value, labels from, labels to)
{
    int64_t perm[OPTP_MAX_RANK];
    for (int i = 0; i < to.rank; i++)
        perm[i] = axis_of(&from, to.letters[i]);
    if (optp_is_identity_perm(to.rank, perm))
        return value;
    optp_let(rw, "value", value);
    optp_let_ints(rw, "perm", to.rank, perm);
    return optp_build(rw, "Transpose(value, perm=perm)");
}

OPTP_RULE(contraction_to_matmul, "Einsum(a, b, equation=equation)", a, b, equation)
{
    labels terms[3] = {0};
    const optp_tensor *equation = optp_value_constant(m.equation);
    if (equation->dtype != OPTP_STRING || equation->count != 1 ||
        !parse(optp_text_at(equation, 0), terms))
        return optp_decline(rw, "the equation has an ellipsis, a diagonal or no result");
    labels left = terms[0], right = terms[1], result = terms[2];
    labels batch = select_letters(result, &left, true, &right, true);
    labels rows = select_letters(result, &left, true, &right, false);
    labels columns = select_letters(result, &left, false, &right, true);
    labels summed = select_letters(left, &right, true, &result, false);
    labels a = joined(batch, rows, summed), b = joined(batch, summed, columns);
    labels product = joined(batch, rows, columns);
    if (summed.rank != 1 || columns.rank != 1 || (batch.rank && rows.rank != 1) ||
        a.rank != left.rank || b.rank != right.rank || product.rank != result.rank)
        return optp_decline(rw, "it is not a product of matrices");
    // Einsum would stretch a summed axis of length 1.
    if (!optp_dim_equal(optp_length(m.a, axis_of(&left, summed.letters[0])),
                        optp_length(m.b, axis_of(&right, summed.letters[0]))))
        return optp_decline(rw, "the summed axes are not known to be equally long");
    optp_let(rw, "a", arranged(rw, m.a, left, a));
    optp_let(rw, "b", arranged(rw, m.b, right, b));
    optp_let(rw, "result", arranged(rw, optp_build(rw, "MatMul(a, b)"), product, result));
    return optp_emit(rw, "result");
}

OPTP_PASS(einsum_to_matmul, .name = "einsum-to-matmul", .version = 1,
          .description = "Writes an Einsum that is a product of matrices as MatMul.",
          .ops = "Einsum 12-28", .rules = OPTP_RULES(&contraction_to_matmul));
