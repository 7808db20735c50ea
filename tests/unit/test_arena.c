// Rewinding an arena, and a model with it.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>

#undef fail // the library has its own
#include "graph/graph.h"

static void *allocate(void *user, size_t size)
{
    ++*(int *)user;
    return malloc(size);
}

static void release(void *user, void *memory)
{
    --*(int *)user;
    free(memory);
}

static void test_a_rewind_frees_only_what_came_after(void **state)
{
    (void)state;
    int blocks = 0;
    optp_context *context = optp_context_create(&(optp_allocator){allocate, release, &blocks});
    optp_arena *arena = optp_arena_create(optp_context_arena(context));
    const char *earlier = optp_format(arena, "earlier");
    int before = blocks;
    for (int round = 0; round < 100; round++) {
        arena_mark mark = arena_here(arena);
        for (size_t size = 1; size < 4 << 20; size *= 3)
            assert_int_equal(OPTP_NEW(arena, char, size)[size - 1]++, 0);
        arena_rewind(arena, mark);
        assert_in_range(blocks, before, before + 1); // one is spare
    }
    assert_string_equal(earlier, "earlier");
    optp_context_free(context);
    assert_int_equal(blocks, 0);
}

static void test_a_model_rewinds_unless_it_was_revised(void **state)
{
    (void)state;
    optp_context *context = optp_context_create(NULL);
    optp_model *model = optp_model_create(context, 18);
    optp_region *graph = optp_model_graph(model);
    optp_value *x = optp_add_input(graph, "x", NULL);
    model_mark mark = model_here(model);

    value_create(graph, "staged");
    model_rewind(model, &mark);
    assert_int_equal(optp_model_value_id_limit(model), 1);

    const optp_node *node = optp_add_node(graph, "Relu", 1, &x, 1);
    model_rewind(model, &mark);
    value_create(graph, "later");
    assert_int_equal(optp_model_value_id_limit(model), 3);
    assert_ptr_equal(optp_node_operand(node, 0), x);
    optp_context_free(context);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_rewind_frees_only_what_came_after),
        cmocka_unit_test(test_a_model_rewinds_unless_it_was_revised),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
