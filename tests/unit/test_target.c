// Targets and opsets, as a host uses them.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "optpipe/optpipe.h"

static int create_context(void **state)
{
    *state = optp_context_create(NULL);
    return !*state;
}

static int free_context(void **state)
{
    optp_context_free(*state);
    return 0;
}

static optp_model *load(optp_context *context, const char *text)
{
    return optp_model_load_buffer(context, text, strlen(text), "onnxtxt");
}

static void the_default_has_what_onnx_runtime_runs(void **state)
{
    const optp_target *onnx = optp_target_load(*state, OPTP_DEFAULT_TARGET);
    assert_true(optp_target_has(onnx, "Gemm", 13, OPTP_FLOAT16));
    assert_false(optp_target_has(onnx, "Gemm", 13, OPTP_INT64));
    assert_false(optp_target_has(onnx, "HardSigmoid", 0, OPTP_DOUBLE));
    assert_false(optp_target_has(onnx, "com.microsoft.BiasGelu", 0, OPTP_UNDEFINED));
    assert_false(optp_target_has(onnx, "NoSuchOp", 0, OPTP_UNDEFINED));

    const optp_target *runtime = optp_target_load(*state, "onnxruntime");
    assert_true(optp_target_has(runtime, "com.microsoft.BiasGelu", 1, OPTP_FLOAT));
    assert_true(optp_target_has(runtime, "Gemm", 13, OPTP_FLOAT));
}

static void a_host_builds_a_target_on_another(void **state)
{
    optp_target *base = optp_target_create(*state, "base", NULL);
    assert_true(
        optp_target_insert(base, "Relu", (optp_support){6, 13, OPTP_DTYPE_BIT(OPTP_FLOAT)}));
    assert_true(
        optp_target_insert(base, "Add", (optp_support){7, OPTP_LAST_VERSION, OPTP_ALL_DTYPES}));
    optp_target *mine = optp_target_create(*state, "mine", base);
    optp_target_free(base);
    assert_true(optp_target_remove(mine, "Add"));

    assert_string_equal(optp_target_name(mine), "mine");
    assert_true(optp_target_has(mine, "Relu", 13, OPTP_FLOAT));
    assert_false(optp_target_has(mine, "Relu", 14, OPTP_FLOAT));
    assert_int_equal(optp_target_get(mine, "Relu", 0)->first_version, 6);
    assert_null(optp_target_get(mine, "Relu", 1));
    const optp_list *ops = optp_target_list(mine);
    assert_int_equal(ops->count, 1);
    assert_string_equal(ops->items[0], "Relu");

    assert_false(optp_target_insert(mine, "Rellu", (optp_support){1, 1, OPTP_ALL_DTYPES}));
    assert_string_equal(optp_error_message(*state), "unknown op 'Rellu'; did you mean 'Relu'?");
}

static void a_refused_move_changes_nothing(void **state)
{
    optp_model *model = load(*state, "<ir_version: 5, opset_import: [\"\" : 10]>"
                                     "g (int32[1,2] x) => (int32[2] y) {"
                                     "  s = Squeeze <axes = [0]> (x)  y = Erf (s) }");
    assert_false(optp_model_raise_opset(model, 13, NULL));
    assert_int_equal(optp_error(*state), OPTP_VERSION_MISMATCH);
    assert_int_equal(optp_model_opset(model, ""), 10);
    assert_non_null(optp_node_attribute(optp_model_first_node(model), "axes"));

    optp_clear_error(*state);
    assert_true(optp_model_raise_opset(model, 12, NULL));
    assert_int_equal(optp_op_version(optp_node_op(optp_model_first_node(model))), 11);
    assert_true(optp_model_verify(model));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, create_context, free_context)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_default_has_what_onnx_runtime_runs),
        TEST(a_host_builds_a_target_on_another),
        TEST(a_refused_move_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
