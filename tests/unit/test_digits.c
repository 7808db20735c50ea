// The quick spellings of numbers are those of printf.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/digits.h"

// Returns whether the quick way took it.
static bool expect_as_printf(float number)
{
    char quick[NUMBER_TEXT_SIZE], slow[400];
    if (!spell_usual_float(quick, number))
        return false;
    int precision = 6;
    do
        snprintf(slow, sizeof slow, "%.*g", precision++, number);
    while (strtof(slow, NULL) != number);
    assert_string_equal(quick, slow);
    return true;
}

static void floats_of_every_size(void **state)
{
    (void)state;
    int usual = 0, taken = 0;
    for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 20011) {
        float number;
        memcpy(&number, &(uint32_t){(uint32_t)bits}, sizeof number);
        bool is_taken = expect_as_printf(number);
        if (fabsf(number) > 1e-9F && fabsf(number) < 10) {
            usual++;
            taken += is_taken;
        }
    }
    assert_true(taken > usual * 0.99);
}

static void floats_around_round_numbers(void **state)
{
    (void)state;
    for (int power = -50; power <= 80; power++) {
        float round[] = {(float)pow(10, power), (float)pow(2, power), 1.5F * (float)pow(10, power)};
        for (int i = 0; i < 3; i++) {
            expect_as_printf(nextafterf(round[i], 0));
            expect_as_printf(-round[i]);
            expect_as_printf(nextafterf(round[i], INFINITY));
        }
    }
    assert_true(expect_as_printf(-0.0F));
    assert_false(expect_as_printf(NAN));
}

static void the_extreme_integers(void **state)
{
    (void)state;
    char text[NUMBER_TEXT_SIZE];
    spell_integer(text, (uint64_t)INT64_MIN, true);
    assert_string_equal(text, "-9223372036854775808");
    spell_integer(text, UINT64_MAX, false);
    assert_string_equal(text, "18446744073709551615");
    spell_integer(text, 0, true);
    assert_string_equal(text, "0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(floats_of_every_size),
                                       cmocka_unit_test(floats_around_round_numbers),
                                       cmocka_unit_test(the_extreme_integers)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
