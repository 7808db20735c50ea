// Reading float arithmetic by what it computes. A value is multiplied out into a sum of terms, so
// that a rule need not list the ways to order, group and scale them.
#ifndef OPTPIPE_FORMULA_H
#define OPTPIPE_FORMULA_H

#include "optpipe/movement.h"

enum { OPTP_MAX_VARIABLES = 3, OPTP_MAX_TERMS = 4, OPTP_MAX_FORMULA_DEPTH = 8 };

// coefficient * factor * each variable to its power
typedef struct {
    double coefficient;
    optp_value *factor; // a value that was not taken apart, or NULL
    int powers[OPTP_MAX_VARIABLES];
} optp_term;

typedef struct {
    int count;
    optp_term terms[OPTP_MAX_TERMS];
} optp_formula;

// What a formula is about.
typedef struct {
    const optp_value *variables[OPTP_MAX_VARIABLES];

    // Knows further values as terms. May be NULL.
    bool (*recognize)(const void *context, optp_value *value, optp_term *term);
    const void *context;

    bool through_reshapes; // the caller then proves that the elements still line up
} optp_variables;

// Reads through Add, Sub, Mul, Div, Neg, Reciprocal, whole powers, and Casts that keep the value's
// precision, in the root's region. A part that has no variable in it is a factor.
OPTP_API optp_formula optp_read_formula(optp_rewriter *rw, optp_value *value,
                                        const optp_variables *variables);

// The term with these powers of the three variables, or NULL.
OPTP_API const optp_term *optp_find_term(const optp_formula *formula, int first, int second,
                                         int third);

// The coefficient of the term with these powers and no factor, or 0.
OPTP_API double optp_coefficient(const optp_formula *formula, int first, int second, int third);

// The result of a node that reads `value` and that a formula could read through, or NULL.
OPTP_API optp_value *optp_formula_user(const optp_value *value);

// An operand, other than a constant, of such a node that makes `value`, or NULL.
OPTP_API optp_value *optp_formula_operand(const optp_value *value);

// The value before any Casts between floats that lose nothing.
OPTP_API optp_value *optp_before_widening(optp_value *value);

// Whether two numbers differ by no more than a rounding to the dtype of `like`.
OPTP_API bool optp_is_near(double number, double wanted, const optp_value *like);

// Whether `statistic` is proved to have the shape of `x`, but for length 1 on these axes.
OPTP_API bool optp_lines_up(const optp_value *statistic, const optp_value *x, unsigned axes);

// Whether both the value and its square are read, and the value is summed over other axes than the
// last. Values often barely vary over positions, and a variance that is taken from those two sums
// then cancels: it magnifies any change in how the value or the sums are rounded.
OPTP_API bool optp_feeds_unstable_variance(const optp_value *value);

// Whether it is the Add of two [batch, sequence, width] tensors of one shape, with a fixed width.
OPTP_API bool optp_is_residual_sum(const optp_value *value);

// Replaces such a sum, and `result`, which is its norm, with ONNX Runtime's op for both, and
// commits. The norm has the names `scale`, `epsilon` and, if it is centered, `bias`.
OPTP_API bool optp_emit_skip_norm(optp_rewriter *rw, optp_value *sum, optp_value *result,
                                  bool is_centered);

// Replaces `result`, which the root leads to, with a term, and commits. The root must fall unused,
// and staging must have begun with optp_insert_before at the producer of `result`.
OPTP_API bool optp_emit_for(optp_rewriter *rw, optp_value *result, const char *term);

// The ops that formulas read through, for a pass's `.ops`.
#define OPTP_FORMULA_OPS                                                                           \
    "Add 7-14, Sub 7-14, Mul 7-14, Div 7-14, Pow 7-15, Neg 6-13, Reciprocal 6-13, Cast 6-28"

#endif
