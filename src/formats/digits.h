// Numbers as text, for formats that write millions of them.
#ifndef FORMATS_DIGITS_H
#define FORMATS_DIGITS_H

#include <stdbool.h>
#include <stdint.h>

enum { NUMBER_TEXT_SIZE = 32 };

// Of a signed integer, pass the bits.
void spell_integer(char text[NUMBER_TEXT_SIZE], uint64_t bits, bool is_signed);

// As "%.6g" would, or the lowest precision above 6 that reads back as the same float. Returns
// false, having written nothing, for the few that take printf to settle: those not finite, very
// large, very small, or close to a tie.
bool spell_usual_float(char text[NUMBER_TEXT_SIZE], float number);

#endif
