// A float has 29 bits fewer than a double, so double arithmetic finds its digits. Whatever the
// rounding of that arithmetic could have decided is left to the caller.
#include "formats/digits.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

void spell_integer(char text[NUMBER_TEXT_SIZE], uint64_t bits, bool is_signed)
{
    char digits[NUMBER_TEXT_SIZE], *end = digits + sizeof digits, *first = end;
    bool is_negative = is_signed && (int64_t)bits < 0;
    uint64_t size = is_negative ? -bits : bits;
    *--first = '\0';
    do
        *--first = (char)('0' + size % 10);
    while (size /= 10);
    if (is_negative)
        *--first = '-';
    memcpy(text, first, (size_t)(end - first));
}

// Each of these is exact.
static const double powers_of_ten[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                       1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                       1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

static double shifted(double number, int places)
{
    return places < 0 ? number / powers_of_ten[-places] : number * powers_of_ten[places];
}

// `whole` has `precision` digits, and the first of them stands for ten to the `exponent`.
static void lay_out(char *text, uint64_t whole, int precision, int exponent)
{
    char digits[NUMBER_TEXT_SIZE];
    spell_integer(digits, whole, false);
    int count = precision;
    while (digits[count - 1] == '0')
        count--;
    bool is_scientific = exponent < -4 || exponent >= precision;
    int last_whole = is_scientific ? 0 : exponent;
    for (int i = last_whole < 0 ? last_whole : 0; i < count || i <= last_whole; i++) {
        if (i == last_whole + 1)
            *text++ = '.';
        *text++ = i < 0 ? '0' : digits[i];
    }
    char suffix[] = {'e', exponent < 0 ? '-' : '+', (char)('0' + abs(exponent) / 10),
                     (char)('0' + abs(exponent) % 10), '\0'};
    memcpy(text, is_scientific ? suffix : "", is_scientific ? sizeof suffix : 1);
}

bool spell_usual_float(char text[NUMBER_TEXT_SIZE], float number)
{
    const double doubt = 0x1p-48; // many times the relative error of one operation
    double size = fabsf(number);
    if (number == 0) {
        memcpy(text, signbit(number) ? "-0" : "0\0", 3);
        return true;
    }
    if (!(size > 1e-13 && size < 1e21))
        return false;
    int exponent = (int)floor(ilogb(size) * M_LN2 / M_LN10);
    exponent += shifted(size, -exponent) >= 10;
    for (int precision = FLT_DIG; precision <= FLT_DECIMAL_DIG; precision++) {
        int places = precision - 1 - exponent;
        double scaled = shifted(size, places), whole = (double)(int64_t)(scaled + 0.5);
        double back = shifted(whole, -places);
        float below = (float)(back * (1 - doubt)), above = (float)(back * (1 + doubt));
        if (fabs(scaled - whole) > 0.5 - scaled * doubt || below != above ||
            whole >= powers_of_ten[precision])
            return false;
        if (below == size) {
            *text = '-';
            lay_out(text + (number < 0), (uint64_t)whole, precision, exponent);
            return true;
        }
    }
    return false;
}
