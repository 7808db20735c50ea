// The pass registry, the pass manager and the rule engine, through the public API alone.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "optpipe/optpipe.h"

OPTP_REWRITE(abs_of_neg, "Abs(Neg(x))", "Abs(x)");
OPTP_PASS(own, .name = "own-pass", .version = 1, .ops = "Abs 6-13, Neg 6-13",
          .rules = OPTP_RULES(&abs_of_neg));

static optp_context *context;

static int make_context(void **state)
{
    (void)state;
    context = optp_context_create(NULL);
    return optp_error(context);
}

static int free_context(void **state)
{
    (void)state;
    optp_context_free(context);
    return 0;
}

static void assert_error(optp_status status, const char *part)
{
    assert_int_equal(optp_error(context), status);
    if (!strstr(optp_error_message(context), part))
        fail_msg("'%s' is not in: %s", part, optp_error_message(context));
    optp_clear_error(context);
}

// y = Abs(Neg(Identity(x)))
static optp_model *build_chain(optp_context *in)
{
    optp_model *model = optp_model_create(in, 17);
    optp_region *graph = optp_model_graph(model);
    const optp_type *type = optp_type_create(optp_model_arena(model), OPTP_FLOAT, 1,
                                             (optp_dim[]){optp_model_dim(model, "n")});
    optp_value *value = optp_add_input(graph, "x", type);
    const char *const ops[] = {"Identity", "Neg", "Abs"};
    for (int i = 0; i < OPTP_COUNT(ops); i++)
        value = optp_node_result(optp_add_node(graph, ops[i], 1, &value, 1), 0);
    optp_add_output(graph, "y", value, type);
    return model;
}

static const char *ops_of(optp_model *model)
{
    const char *text = "";
    OPTP_EACH_NODE (node, model)
        text =
            optp_format(optp_model_arena(model), "%s%s ", text, optp_op_name(optp_node_op(node)));
    return text;
}

static void a_pass_registers_itself_and_is_made_by_name(void **state)
{
    (void)state;
    assert_string_equal(optp_pass_name(optp_pass_create(context, "own-pass")), "own-pass");
    assert_null(optp_pass_create(context, "no-such-pass"));
    assert_int_equal(optp_error(context), OPTP_OK);
    int listed = 0;
    for (int i = 0; optp_registered_pass(context, i); i++)
        listed += optp_registered_pass(context, i) == &own_pass;
    assert_int_equal(listed, 1);
    assert_false(optp_register_pass(context, &own_pass));
    assert_error(OPTP_BAD_CONFIG, "'own-pass' is already registered");
}

static void a_bad_rule_is_refused_at_registration(void **state)
{
    (void)state;
    const char *const cases[][2] = {
        {"Abs(x", "expected ',', at column 6"}, {"Abbs(x)", "did you mean 'Abs'?"},
        {"Abs(Exp(x))", "it matches Exp"},      {"x", "must end in an op"},
        {"unary(x)", "neither an op nor any"},
    };
    for (int i = 0; i < OPTP_COUNT(cases); i++) {
        const optp_rule rule = {"bad", cases[i][0], "x"};
        assert_false(optp_register_pass(
            context, &(optp_pass_def){"p", 1, .ops = "Abs 6-13", .rules = OPTP_RULES(&rule)}));
        assert_error(OPTP_BAD_CONFIG, cases[i][1]);
    }
}

static void steps_are_added_inserted_found_and_removed(void **state)
{
    (void)state;
    optp_pipeline *pipeline = optp_pipeline_create(context);
    assert_true(optp_pipeline_add(pipeline, optp_pass_create(context, "own-pass")));
    assert_true(optp_pipeline_add_named(pipeline, "eliminate-dead-code"));
    assert_true(optp_pipeline_insert(pipeline, 1, optp_pass_create(context, "fold-constants")));
    assert_int_equal(optp_pipeline_count(pipeline), 3);
    assert_int_equal(optp_pipeline_find(pipeline, "eliminate-dead-code"), 2);
    assert_true(optp_pipeline_remove(pipeline, 0));
    assert_string_equal(optp_pass_name(optp_pipeline_at(pipeline, 0)), "fold-constants");
    assert_null(optp_pipeline_at(pipeline, 2));
    assert_int_equal(optp_pipeline_find(pipeline, "own-pass"), -1);
    assert_false(optp_pipeline_remove(pipeline, 2));
    assert_error(OPTP_BAD_CONFIG, "no place 2");
    optp_pipeline_clear(pipeline);
    assert_int_equal(optp_pipeline_count(pipeline), 0);
    optp_pipeline_free(pipeline);
}

static bool trace(void *user, const optp_pass *step, int index, optp_model *model)
{
    const char **log = user;
    *log = optp_format(optp_context_arena(context), "%s%d %s: %s| ", *log, index,
                       optp_pass_name(step), ops_of(model));
    return true;
}

static bool cancel(void *user, const optp_pass *step, int index, optp_model *model)
{
    (void)user, (void)step, (void)model;
    return index == 0;
}

static optp_pipeline *two_steps(void)
{
    const char json[] = "{\"passes\": [\"own-pass\", {\"repeat\": [\"eliminate-identities\"]}]}";
    return optp_pipeline_parse(context, json, strlen(json));
}

static void hooks_see_each_step_in_order(void **state)
{
    (void)state;
    const char *log = "";
    optp_pipeline *pipeline = two_steps();
    optp_pipeline_add_hooks(pipeline, trace, trace, &log);
    assert_true(optp_pipeline_run(pipeline, build_chain(context)));
    assert_string_equal(log, "0 own-pass: Identity Neg Abs | 0 own-pass: Identity Abs | "
                             "1 repeat: Identity Abs | 1 repeat: Abs | ");
}

static const char *sightings;

static void list_ops_but_abs(optp_rewriter *rw)
{
    optp_arena *arena = optp_context_arena(context);
    OPTP_EACH_NODE_OF (node, optp_rewriter_model(rw), "Loop|Neg|Identity|Ab")
        sightings = optp_format(arena, "%s%s ", sightings, optp_op_name(optp_node_op(node)));
    sightings = optp_format(arena, "%s| ", sightings);
}

OPTP_PASS(onlooker, .name = "onlooker", .version = 1, .run = list_ops_but_abs,
          .flags = OPTP_IGNORES_TYPES);

static const char *sightings_in(const char *json)
{
    sightings = "";
    assert_true(
        optp_pipeline_run(optp_pipeline_parse(context, json, strlen(json)), build_chain(context)));
    return sightings;
}

static void a_pass_runs_again_only_on_a_changed_model(void **state)
{
    (void)state;
    assert_string_equal(
        sightings_in("{\"passes\": [{\"repeat\": [\"onlooker\", \"eliminate-identities\"]}]}"),
        "Identity Neg | Neg | ");
    assert_string_equal(
        sightings_in("{\"passes\": [{\"repeat\": [\"eliminate-identities\", \"onlooker\"]}]}"),
        "Neg | ");
}

static void a_hook_cancels_and_leaves_the_model_whole(void **state)
{
    (void)state;
    optp_model *model = build_chain(context);
    optp_pipeline *pipeline = two_steps();
    optp_pipeline_add_hooks(pipeline, cancel, NULL, NULL);
    assert_false(optp_pipeline_run(pipeline, model));
    assert_error(OPTP_CANCELLED, "cancelled");
    assert_true(optp_model_verify(model));
    assert_string_equal(ops_of(model), "Identity Abs ");
}

static bool until_a_rewrite(void *user, const char *pass, int64_t rewrites)
{
    *(const char **)user = pass;
    return rewrites == 0;
}

static void progress_is_reported_and_can_cancel(void **state)
{
    (void)state;
    const char *last_pass = NULL;
    optp_context_set_progress(context, until_a_rewrite, (void *)&last_pass);
    assert_false(optp_pipeline_run(two_steps(), build_chain(context)));
    assert_error(OPTP_CANCELLED, "cancelled");
    assert_string_equal(last_pass, "eliminate-identities");
}

// Runs one rule on the chain.
static const char *rewritten(const char *pattern, const char *replacement)
{
    const optp_rule rule = {"rule", pattern, replacement};
    optp_context *own = optp_context_create(NULL);
    const optp_pass_def pass = {"p", 1, .ops = "Abs 6-13, Neg 6-13, Exp 6-13, Identity 1-25",
                                .rules = OPTP_RULES(&rule)};
    optp_register_pass(own, &pass);
    optp_pipeline *pipeline = optp_pipeline_create(own);
    optp_pipeline_add_named(pipeline, "p");
    optp_pipeline_verify_each(pipeline, true);
    optp_model *model = build_chain(own);
    const char *result =
        optp_pipeline_run(pipeline, model) ? ops_of(model) : optp_error_message(own);
    result = optp_format(optp_context_arena(context), "%s", result);
    optp_context_free(own);
    return result;
}

static void the_engine_checks_what_a_rule_makes(void **state)
{
    (void)state;
    const char *untouched = "Identity Neg Abs ";
    assert_string_equal(rewritten("Abs(Exp(x) | Neg(x))", "Max(x, Mul(x, Sub(1, 2)))"),
                        "Identity Mul Max ");
    assert_string_equal(rewritten("Abs(n:elementwise(x))", "n(x, ...n)"), "Identity Neg ");
    assert_string_equal(rewritten("Abs(x)", "Gelu(x)"), untouched);
    assert_string_equal(rewritten("Abs(x)", "Not(x)"), untouched);
    assert_string_equal(rewritten("Abs(x)", "Unsqueeze(x, axes=[0])"), untouched);
    assert_string_equal(rewritten("Abs(x)", "Mul(x, Mul(1e30, 1e30))"), untouched);
    assert_string_equal(rewritten("Abs(n:Neg(x))", "Relu(n)"), untouched);
    assert_string_equal(rewritten("Abs(n:&Neg(x))", "Relu(n)"), "Identity Neg Relu ");
    assert_non_null(strstr(rewritten("Abs(x)", "Abs(x)"), "keeps firing"));
    assert_non_null(strstr(rewritten("Abs(x)", "Relu(y)"), "the name 'y'"));
}

static void the_verifier_names_the_node(void **state)
{
    (void)state;
    optp_model *model = build_chain(context);
    optp_value *x = optp_region_input(optp_model_graph(model), 0);
    optp_add_node(optp_model_graph(model), "Concat", 1, &x, 1);
    assert_false(optp_model_verify(model));
    assert_error(OPTP_BAD_MODEL, "Concat lacks the attribute 'axis'");
}

static void *allocate_while_allowed(void *user, size_t size)
{
    return (*(long *)user)-- == 0 ? NULL : malloc(size);
}

static void release(void *user, void *memory)
{
    (void)user;
    free(memory);
}

// The sanitized build sees any leak.
static void each_allocation_may_fail(void **state)
{
    (void)state;
    for (long failing = 0;; failing += 1 + failing / 200) {
        long allowed = failing;
        optp_context *own =
            optp_context_create(&(optp_allocator){allocate_while_allowed, release, &allowed});
        optp_model *model = optp_model_load(own, "examples/classifier.onnxtxt", NULL);
        optp_pipeline_run(optp_pipeline_load(own, "default"), model);
        optp_buffer saved = {0};
        optp_model_save_buffer(model, "onnx", &saved);
        optp_buffer_free(own, &saved);
        assert_int_equal(optp_error(own), allowed < 0 ? OPTP_OUT_OF_MEMORY : OPTP_OK);
        if (model) {
            optp_clear_error(own);
            assert_true(optp_model_verify(model) || optp_error(own) == OPTP_OUT_OF_MEMORY);
        }
        optp_context_free(own);
        if (allowed >= 0)
            break;
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, make_context, free_context)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_pass_registers_itself_and_is_made_by_name),
        TEST(a_bad_rule_is_refused_at_registration),
        TEST(steps_are_added_inserted_found_and_removed),
        TEST(hooks_see_each_step_in_order),
        TEST(a_pass_runs_again_only_on_a_changed_model),
        TEST(a_hook_cancels_and_leaves_the_model_whole),
        TEST(progress_is_reported_and_can_cancel),
        TEST(the_engine_checks_what_a_rule_makes),
        TEST(the_verifier_names_the_node),
        TEST(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
