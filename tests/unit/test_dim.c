// Symbolic dims: their normal form, their proofs and their facts.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "graph/dim.h"
#include "optpipe/build.h"

#define N optp_dim_of
#define ADD optp_dim_add
#define SUB optp_dim_sub
#define MUL optp_dim_mul
#define DIV optp_dim_floor_div

static optp_model *model;
static optp_dim a, b, c;

static int make_symbols(void **context)
{
    *context = optp_context_create(NULL);
    model = optp_model_create(*context, 18);
    a = optp_model_dim(model, "a");
    b = optp_model_dim(model, "b");
    c = optp_model_dim(model, "c");
    return 0;
}

static int free_context(void **context)
{
    optp_context_free(*context);
    return 0;
}

#define assert_reads(dim, text)                                                                    \
    assert_string_equal(optp_dim_text(optp_model_arena(model), dim), text)

static void polynomials_have_one_form(void **state)
{
    (void)state;
    assert_true(optp_dim_equal(MUL(ADD(a, b), SUB(a, b)), SUB(MUL(a, a), MUL(b, b))));
    assert_true(optp_dim_is(SUB(ADD(a, N(3)), a), 3));
    assert_reads(ADD(MUL(b, a), N(-1)), "a*b - 1");
    assert_false(optp_dim_equal(optp_dim_unknown(), optp_dim_unknown()));
    assert_true(optp_dim_is_unknown(MUL(MUL(a, N(INT64_MAX)), N(2))));
    optp_dim power = a;
    for (int i = 0; i < 10; i++)
        power = MUL(power, a);
    assert_true(optp_dim_is_unknown(power));
}

static void division_is_exact_where_it_can_be(void **state)
{
    (void)state;
    assert_reads(DIV(MUL(MUL(a, ADD(b, c)), N(768)), MUL(ADD(b, c), N(64))), "12*a");
    assert_reads(DIV(ADD(MUL(a, N(4)), N(7)), N(2)), "2*a + 3");
    assert_reads(optp_dim_ceil_div(optp_dim_ceil_div(a, N(2)), N(2)), "floor((a + 3)/4)");
    assert_reads(DIV(a, b), "floor(a/b)");
    assert_true(optp_dim_is(DIV(N(-7), N(2)), -4));
    assert_true(optp_dim_is_unknown(DIV(a, N(0))));
}

static void choices_are_made_only_with_proof(void **state)
{
    (void)state;
    assert_reads(optp_dim_min(a, N(INT64_MAX)), "a");
    assert_reads(optp_dim_max(SUB(a, N(INT64_MAX)), N(-1)), "-1");
    assert_reads(optp_dim_min(a, ADD(a, b)), "a");
    assert_reads(optp_dim_min(DIV(a, N(2)), a), "floor(a/2)");
    assert_reads(optp_dim_broadcast(a, optp_dim_min(a, N(512))), "a");
    assert_reads(optp_dim_broadcast(a, optp_dim_min(a, N(1))), "broadcast(a, min(1, a))");
    assert_reads(optp_dim_broadcast(b, optp_dim_broadcast(a, b)), "broadcast(a, b)");
    assert_false(optp_dim_at_most(a, optp_dim_broadcast(a, b)));
    assert_false(optp_dim_is_positive(a));
    assert_false(optp_dim_differ(a, b));
}

static void facts_are_learned_and_taken_back(void **state)
{
    (void)state;
    assert_true(dim_learn_equal(ADD(a, b), c));
    assert_reads(dim_resolved(SUB(c, a)), "b");
    assert_true(dim_learn_at_most(N(1), MUL(MUL(a, b), N(64))));
    assert_true(optp_dim_is_positive(a) && optp_dim_at_most(a, MUL(a, b)));
    assert_true(dim_learn_at_most(c, N(100)));
    assert_reads(optp_dim_min(ADD(a, b), N(512)), "a + b");
    assert_false(dim_learn_equal(a, N(0)));
    dim_keep_first_facts(model, 0);
    assert_reads(dim_resolved(c), "c");
    assert_false(optp_dim_is_positive(a));
}

static uint64_t hash_of_bounds(optp_dim first, optp_dim second)
{
    dim_keep_first_facts(model, 0);
    assert_true(dim_learn_at_most(N(1), first) && dim_learn_at_most(N(1), second));
    return dim_facts_hash(model);
}

static void as_many_facts_need_not_be_the_same_facts(void **state)
{
    (void)state;
    assert_true(hash_of_bounds(a, b) == hash_of_bounds(b, a));
    assert_true(hash_of_bounds(a, b) != hash_of_bounds(a, c));
}

static void facts_about_inner_symbols_do_not_last(void **state)
{
    (void)state;
    optp_dim inner = dim_anonymous(model, 7, 0, LEVEL_GRAPH);
    assert_true(dim_learn_equal(a, inner) && dim_learn_at_most(N(1), b));
    assert_reads(dim_resolved(inner), "a");
    dim_keep_input_facts(model);
    assert_reads(dim_resolved(inner), "?");
    assert_true(optp_dim_is_positive(b));
}

// A random expression, and its number for one choice of the symbols.
typedef struct {
    optp_dim dim, number;
} sample;

static int draw(uint64_t *seed, int limit)
{
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    return (int)(*seed >> 33) % limit;
}

static sample random_sample(uint64_t *seed, const sample *symbols, int depth)
{
    static optp_dim (*const operations[])(optp_dim, optp_dim) = {
        ADD, SUB, MUL, DIV, optp_dim_ceil_div, optp_dim_min, optp_dim_max, optp_dim_broadcast};
    if (!depth || !draw(seed, 4)) {
        optp_dim number = N(draw(seed, 9) - 2);
        return draw(seed, 3) ? symbols[draw(seed, 3)] : (sample){number, number};
    }
    sample x = random_sample(seed, symbols, depth - 1), y = random_sample(seed, symbols, depth - 1);
    optp_dim (*operation)(optp_dim, optp_dim) = operations[draw(seed, OPTP_COUNT(operations))];
    int64_t p = x.number.offset, q = y.number.offset;
    bool broadcasts = p >= 0 && q >= 0 && (p == q || p == 1 || q == 1);
    sample made = {operation(x.dim, y.dim), operation(x.number, y.number)};
    return made.number.expr || (operation == optp_dim_broadcast && !broadcasts) ? x : made;
}

static void proofs_and_true_facts_agree_with_numbers(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 30000; round++) {
        sample symbols[] = {{a, N(draw(&seed, 5))}, {b, N(draw(&seed, 5))}, {c, N(draw(&seed, 9))}};
        sample x, y;
        for (int i = 0; i < 4; i++) {
            x = random_sample(&seed, symbols, 3), y = random_sample(&seed, symbols, 2);
            int64_t p = x.number.offset, q = y.number.offset;
            assert_true(p <= q || !optp_dim_at_most(x.dim, y.dim));
            assert_true(p != q || !optp_dim_differ(x.dim, y.dim));
            assert_true(p != q || dim_learn_equal(x.dim, y.dim));
            assert_true(p > q || dim_learn_at_most(x.dim, y.dim));
        }
        for (int i = 0; i < OPTP_COUNT(symbols); i++)
            assert_true(dim_learn_equal(symbols[i].dim, symbols[i].number));
        optp_dim resolved = dim_resolved(x.dim);
        assert_true(resolved.expr || resolved.offset == x.number.offset);
        dim_keep_first_facts(model, 0);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, make_symbols, free_context)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(polynomials_have_one_form),
        TEST(division_is_exact_where_it_can_be),
        TEST(choices_are_made_only_with_proof),
        TEST(facts_are_learned_and_taken_back),
        TEST(as_many_facts_need_not_be_the_same_facts),
        TEST(facts_about_inner_symbols_do_not_last),
        TEST(proofs_and_true_facts_agree_with_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
