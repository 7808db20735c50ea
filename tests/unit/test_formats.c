// Saving models that were built or edited in memory, and loading them from buffers.
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/text.h"
#include "formats/onnx/records.h"

#include <cmocka.h>

#define HEADER "<ir_version: 10, opset_import: [\"\" : 21, \"my\" : 1]>"

static const char branches[] = HEADER
    "g (float[2] x, bool c) => (float[2] y) {"
    "  y = If (c) <then_branch = a () => (float[2] t) <float[2] w = {1, 2}> { t = Add (x, w) },"
    "              else_branch = b () => (float[2] e) { e = my.F (x) }>"
    "}"
    "<domain: \"my\", opset_import: [\"\" : 21]> F (p) => (q) { q = Neg (p) }";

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

static optp_model *parse(optp_context *context, const char *text)
{
    optp_model *model = optp_model_load_buffer(context, text, strlen(text), "onnxtxt");
    assert_string_equal(optp_error_message(context), "");
    model->touched = true;
    return model;
}

// The model after a trip through protobuf, which a second trip must not change.
static optp_model *reloaded(optp_model *model)
{
    optp_context *context = model->context;
    optp_buffer first, second;
    assert_true(optp_model_save_buffer(model, "onnx", &first));
    const void *bytes = arena_copy(model->arena, first.bytes, first.size);
    optp_model *again = optp_model_load_buffer(context, bytes, first.size, "onnx");
    assert_string_equal(optp_error_message(context), "");
    again->touched = true;
    assert_true(optp_model_save_buffer(again, NULL, &second));
    assert_int_equal(first.size, second.size);
    assert_memory_equal(first.bytes, second.bytes, first.size);
    optp_buffer_free(context, &first);
    optp_buffer_free(context, &second);
    return again;
}

static optp_region *branch(optp_model *model, int index)
{
    return optp_node_region_at(optp_model_graph(model)->first, index);
}

static void a_built_model_gets_names_and_copies(void **state)
{
    optp_model *model = optp_model_create(*state, 21);
    optp_region *graph = optp_model_graph(model);
    const optp_tensor *ints = optp_tensor_of_ints(model->arena, 2, (int64_t[]){7, -8});
    optp_value *operands[] = {optp_add_input(graph, "t1", NULL),
                              optp_add_weight(model, NULL, ints)};
    optp_value *sum = optp_node_result(optp_add_node(graph, "Add", 2, operands, 1), 0);
    optp_add_output(graph, "a", sum, NULL);
    optp_add_output(graph, "b", sum, NULL);
    optp_add_output(graph, "c", operands[0], NULL);

    graph = optp_model_graph(reloaded(model));
    optp_node *add = graph->first;
    assert_string_equal(optp_value_name(optp_node_operand(add, 1)), "t2");
    assert_true(optp_tensor_equal(optp_value_constant(optp_node_operand(add, 1)), ints));
    assert_ptr_equal(optp_region_output(graph, 0), optp_node_result(add, 0));
    for (int i = 1; i < 3; i++) {
        const optp_node *copy = optp_region_output(graph, i)->producer;
        assert_true(optp_node_is(copy, "Identity"));
        assert_string_equal(optp_value_name(optp_node_operand(copy, 0)), i == 1 ? "a" : "t1");
        assert_string_equal(optp_region_output_name(graph, i), i == 1 ? "b" : "c");
    }
}

static void a_weight_stays_in_the_region_that_reads_it(void **state)
{
    optp_model *model = reloaded(parse(*state, branches));
    assert_ptr_equal(model->first_weight->region, branch(model, 0));
}

static void a_weight_of_two_regions_moves_out(void **state)
{
    optp_model *model = parse(*state, branches);
    node_set_operand(branch(model, 1)->first, 0, model->first_weight);
    model = reloaded(model);
    assert_ptr_equal(model->first_weight->region, optp_model_graph(model));
    assert_int_equal(model->first_weight->use_count, 2);
}

static void a_weight_outlives_its_region(void **state)
{
    optp_model *model = parse(*state, branches);
    optp_region *graph = optp_model_graph(model);
    node_set_operand(&graph->sink, 0, model->first_weight);
    node_erase(graph->first);
    model = reloaded(model);
    assert_null(optp_model_first_node(model));
    assert_string_equal(optp_value_name(model->first_weight), "y");
}

static void a_function_gets_its_own_constant(void **state)
{
    optp_model *model = parse(*state, branches);
    node_set_operand(optp_node_callee(branch(model, 1)->first)->first, 0, model->first_weight);
    model = reloaded(model);
    const optp_node *constant = optp_node_callee(branch(model, 1)->first)->first;
    assert_true(optp_node_is(constant, "Constant"));
    assert_true(optp_tensor_equal(constant->results[0]->tensor, model->first_weight->tensor));
}

static void a_reshaped_weight_is_written_under_its_new_shape(void **state)
{
    optp_model *model = parse(*state, branches);
    const optp_tensor *column =
        optp_tensor_reshaped(model->arena, model->first_weight->tensor, 2, (int64_t[]){2, 1});
    value_set_tensor(model->first_weight, column);
    assert_true(optp_tensor_equal(reloaded(model)->first_weight->tensor, column));
}

static void a_buffer_cannot_have_external_data(void **state)
{
    static const char text[] =
        HEADER "g () => (float[1] w) <float[1] w = [\"location\": \"w.bin\"]> {}";
    assert_null(optp_model_load_buffer(*state, text, strlen(text), "onnxtxt"));
    assert_int_equal(optp_error(*state), OPTP_BAD_MODEL);
    assert_non_null(strstr(optp_error_message(*state), "'w.bin'"));
}

static void lengths_take_as_many_bytes_as_they_need(void **state)
{
    optp_context *context = *state;
    static const size_t sizes[] = {0, 127, 128, 16383, 16384, 3 << 20};
    for (int i = 0; i < OPTP_COUNT(sizes); i++) {
        char *payload = memset(OPTP_NEW(&context->arena, char, sizes[i]), 'p', sizes[i]);
        rope out = {&context->arena};
        wire_mark outer = wire_begin(&out, 1), inner = wire_begin(&out, 2);
        rope_borrow(&out, payload, sizes[i], NULL);
        wire_end(&out, inner);
        wire_put_int(&out, 3, -1);
        wire_end(&out, outer);

        char *bytes = OPTP_NEW(&context->arena, char, rope_size(&out));
        rope_copy(&out, bytes);
        wire_input input = {context};
        wire_message message;
        wire_parse(&message, &input, (optp_text){bytes, rope_size(&out)});
        wire_parse(&message, &input, wire_child(&message, 1));
        assert_int_equal(wire_bytes(&message, 2).size, sizes[i]);
        assert_memory_equal(wire_bytes(&message, 2).bytes, payload, sizes[i]);
        assert_true(wire_int(&message, 3) == -1);
    }
}

typedef struct {
    int left; // allocations until one fails; negative for never
    int live;
} budget;

static void *allocate_within(void *user, size_t size)
{
    budget *self = user;
    if (self->left-- == 0)
        return NULL;
    self->live++;
    return malloc(size);
}

static void release_within(void *user, void *memory)
{
    ((budget *)user)->live--;
    free(memory);
}

static void any_allocation_may_fail(void **state)
{
    (void)state;
    budget memory = {-1};
    optp_context *context =
        optp_context_create(&(optp_allocator){allocate_within, release_within, &memory});
    int failures = 0;
    for (optp_buffer saved = {0};; failures++) {
        memory.left = failures;
        optp_model *model = optp_model_load_buffer(context, branches, strlen(branches), "onnxtxt");
        if (model)
            model->touched = true;
        bool done = optp_model_save_buffer(model, "onnx", &saved);
        optp_buffer_free(context, &saved);
        optp_model_free(model);
        if (done)
            break;
        assert_int_equal(optp_error(context), OPTP_OUT_OF_MEMORY);
        optp_clear_error(context);
    }
    optp_context_free(context);
    assert_true(failures > 10);
    assert_int_equal(memory.live, 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, create_context, free_context)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_built_model_gets_names_and_copies),
        TEST(a_weight_stays_in_the_region_that_reads_it),
        TEST(a_weight_of_two_regions_moves_out),
        TEST(a_weight_outlives_its_region),
        TEST(a_function_gets_its_own_constant),
        TEST(a_reshaped_weight_is_written_under_its_new_shape),
        TEST(a_buffer_cannot_have_external_data),
        TEST(lengths_take_as_many_bytes_as_they_need),
        cmocka_unit_test(any_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
