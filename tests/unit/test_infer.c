// Inference and evaluation, on small models in the text syntax.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "optpipe/build.h"
#include "optpipe/infer.h"
#include "optpipe/io.h"

#define IMPORTS "<ir_version: 8, opset_import: [\"\" : 18, \"local\" : 1, \"vendor\" : 1]>\n"
#define FUNCTION "<domain: \"local\", opset_import: [\"\" : 18, \"local\" : 1]>\n"

static optp_model *load(optp_context *context, const char *text)
{
    optp_model *model = optp_model_load_buffer(context, text, strlen(text), "onnxtxt");
    assert_string_equal(optp_error_message(context), "");
    return model;
}

// The type of the first output, and its elements if they are known.
static const char *describe_output(optp_model *model)
{
    optp_arena *arena = optp_model_arena(model);
    const optp_type *type = optp_value_type(optp_region_output(optp_model_graph(model), 0));
    const char *text = optp_type_text(arena, type);
    for (int i = 0; type->contents && i < type->contents->count; i++)
        text = optp_format(arena, "%s %s", text, optp_dim_text(arena, optp_type_element(type, i)));
    return text;
}

static const struct {
    const char *name, *expected, *model;
} cases[] = {
    {"shape arithmetic carries symbols", "int64[3] M 7 2*N",
     IMPORTS
     "g (float[N,M] x) => (int64[?] y) <int64[1] k = {7}, int64[1] two = {2}> {"
     "n = Shape<end=1>(x) m = Shape<start=1>(x) d = Mul(n, two) y = Concat<axis=0>(m, k, d) }"},
    {"a -1 is divided out", "float[N,M,12,64]",
     IMPORTS
     "g (float[N,M,768] x) => (float[] y) <int64[4] t = {0,0,-1,64}> { y = Reshape(x, t) }"},
    {"a computed 0 would copy another dim", "float[?,?,2]",
     IMPORTS
     "g (float[N,M,2] x, float[M,N,2] u) => (float[] y) { t = Shape(u) y = Reshape(x, t) }"},
    {"allowzero leaves no doubt", "float[M,N,2]",
     IMPORTS "g (float[N,M,2] x, float[M,N,2] u) => (float[] y) {"
             "t = Shape(u) y = Reshape<allowzero=1>(x, t) }"},
    {"a trial rules out an empty input", "float[N,M,8]",
     IMPORTS "g (float[N,M,8] x) => (float[] y, float[] z) { f = Flatten<axis=2>(x) t = Shape(x)"
             "y = Reshape(f, t) z = Add(x, y) }"},
    {"a fact reaches back", "int64[2] N 5",
     IMPORTS "g (float[N,K] x, float[5,3] w) => (int64[?] y, float[] z) {"
             "y = Shape(x) z = MatMul(x, w) }"},
    {"a fact in a branch stays there", "int64[2] N K",
     IMPORTS "g (float[N,K] x, float[5,3] w, bool c) => (int64[?] y, float[] z) { y = Shape(x)"
             "z = If(c) <then_branch = t () => (float[] a) { a = MatMul(x, w) },"
             "else_branch = e () => (float[] b) { b = Neg(x) }> }"},
    {"an unread node teaches nothing", "int64[2] N K",
     IMPORTS "g (float[N,K] x, float[5,3] w) => (int64[?] y) { y = Shape(x) z = MatMul(x, w) }"},
    {"a sliced table bounds a length", "float[S]",
     IMPORTS "g (float[S] x, float[512] w) => (float[] y, float[] z) <int64[1] zero = {0}> {"
             "s = Shape(x) y = Slice(w, zero, s) z = Add(x, y) }"},
    {"placeholders and repeated names mean nothing", "float[?,?,?,N]",
     IMPORTS "g (float[None,size,size,N] x) => (float[] y) { y = Neg(x) }"},
    {"a stale declaration is ignored", "float[N]",
     IMPORTS "g (float[N] x) => (float[1] y) <float[1] r> { r = Relu(x) y = Neg(r) }"},
    {"a declaration counts after an opaque op", "float[N,9]",
     IMPORTS "g (float[N] x) => (float[] y) <float[N,9] r> { r = vendor.Op(x) y = Neg(r) }"},
    {"a default can be overridden", "float[?]",
     IMPORTS "g (int64[1] n) => (float[] y) <int64[1] n = {3}> { y = ConstantOfShape(n) }"},
    {"a call binds attributes and leaves out operands", "float[6,4]",
     IMPORTS "g (float[2,3,1,4] x) => (float[] y) { y = local.F<at=2>(x) }" FUNCTION
             "F <at> (p, axes) => (r) { q = Squeeze(p, axes) r = Flatten<axis: int = @at>(q) }"},
    {"two calls do not share a length", "int64[1,broadcast(?, ?)]",
     IMPORTS "g (float[9] p, float[9] q) => (int64[] y) { a = local.F(p) b = local.F(q)"
             "y = Add(a, b) }" FUNCTION "F (x) => (r) { r = NonZero(x) }"},
    {"a range is as long as its limit", "int64[N]",
     IMPORTS "g (float[N] x) => (int64[] y) <int64 zero = {0}, int64 one = {1}> {"
             "n = Size(x) y = Range(zero, n, one) }"},
    {"an unknown length may be squeezed", "float[...]",
     IMPORTS "g (float[N,1] x) => (float[] y) { y = Squeeze(x) }"},
    {"a node that cannot run has no shape", "float[...]",
     IMPORTS "g (float[6] x) => (float[] y) <int64[2] t = {4,-1}> { y = Reshape(x, t) }"},
};

static void infers_each_case(void **context)
{
    int failures = 0;
    for (int i = 0; i < OPTP_COUNT(cases); i++) {
        optp_model *model = load(*context, cases[i].model);
        for (int run = 0; run < 2; run++) {
            assert_true(optp_model_infer(model));
            if (strcmp(describe_output(model), cases[i].expected)) {
                print_error("%s: %s\n", cases[i].name, describe_output(model));
                failures++;
            }
        }
    }
    assert_int_equal(failures, 0);
}

static void stops_expanding_calls_that_double(void **context)
{
    optp_arena *arena = optp_model_arena(optp_model_create(*context, 18));
    const char *text = IMPORTS "g (float[2] x) => (float[] y) { y = local.F50(x) }" FUNCTION
                               "F0 (x) => (y) { y = Neg(x) }";
    for (int i = 1; i <= 50; i++)
        text =
            optp_format(arena, "%s" FUNCTION "F%d (x) => (y) { t = local.F%d(x) y = local.F%d(t) }",
                        text, i, i - 1, i - 1);
    optp_model *model = load(*context, text);
    assert_true(optp_model_infer(model));
    assert_string_equal(describe_output(model), "float[...]");
}

// Runs the model's first node. Returns why that failed, or NULL.
static const char *run_first_node(optp_model *model, const optp_tensor **result)
{
    optp_evaluator evaluator = {optp_model_arena(model), optp_fold_budget()};
    optp_evaluate(&evaluator, optp_model_first_node(model), result);
    assert_int_equal(optp_error(optp_model_context(model)), OPTP_OK);
    return evaluator.failure;
}

static void runs_through_a_call(void **context)
{
    optp_model *model = load(
        *context, IMPORTS "g () => (int64[] y) <int64 n = {9}> { y = local.F<step=4>(n) }" FUNCTION
                          "F <step> (n) => (r) { s = Constant<value_int: int = @step>()"
                          "r = Range(s, n, s) }");
    const optp_tensor *result;
    assert_null(run_first_node(model, &result));
    assert_int_equal(result->count, 2);
    assert_int_equal(optp_int_at(result, 1), 8);
}

static void refuses_what_it_should_not_run(void **context)
{
    static const char *const refusals[][2] = {
        {"y = ConstantOfShape(huge)", "it would take too long"},
        {"y = Reshape(f)", "an operand is missing"},
        {"y = Reshape(f, f)", "an operand has a type that the op does not take"},
        {"y = Identity(f, f)", "it has too many operands"},
        {"y = Concat<axis=0>(f, huge)", "its operands' dtypes differ"},
        {"y = vendor.Op(f)", "the op has no kernel"},
    };
    for (int i = 0; i < OPTP_COUNT(refusals); i++) {
        char text[512];
        snprintf(text, sizeof text,
                 IMPORTS
                 "g () => (float[] y) <int64[1] huge = {1000000000000}, float[1] f = {1}> {%s}",
                 refusals[i][0]);
        const optp_tensor *result;
        assert_string_equal(run_first_node(load(*context, text), &result), refusals[i][1]);
    }
}

static int make_context(void **context)
{
    return !(*context = optp_context_create(NULL));
}

static int free_context(void **context)
{
    optp_context_free(*context);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(infers_each_case),
        cmocka_unit_test(stops_expanding_calls_that_double),
        cmocka_unit_test(runs_through_a_call),
        cmocka_unit_test(refuses_what_it_should_not_run),
    };
    return cmocka_run_group_tests(tests, make_context, free_context);
}
