// The tokens of the text syntax. Every call first skips white space and comments.
#ifndef FORMATS_TEXT_SCANNER_H
#define FORMATS_TEXT_SCANNER_H

#include "formats/text/syntax.h"

// A copy of one marks a place, to return to or to report an error at.
typedef struct {
    optp_arena *arena;
    const char *start, *at, *end; // a NUL lies at `end`
} scanner;

scanner scanner_create(optp_arena *arena, optp_text text);

// Both name the line and column of the next token.
OPTP_NORETURN void fail_at(scanner *in, const char *message);
OPTP_NORETURN void fail_expecting(scanner *in, const char *wanted);

bool at_end(scanner *in);
char peek_char(scanner *in);
bool accept_char(scanner *in, char wanted);
void expect_char(scanner *in, char wanted);

bool list_opens(scanner *in, char open, char close);
bool list_continues(scanner *in, char close);

// Runs its body once for each item of a list with commas, which may be empty.
#define EACH_ITEM(in, open, close)                                                                 \
    for (bool more = list_opens(in, open, close); more; more = list_continues(in, close))

// Empty unless an identifier comes next.
optp_text peek_word(scanner *in);
optp_text scan_word(scanner *in);

optp_text scan_string(scanner *in);

// An identifier or a string.
bool at_name(scanner *in);
optp_text scan_name(scanner *in);

bool at_integer(scanner *in);
int64_t scan_int(scanner *in);
uint64_t scan_unsigned(scanner *in);
float scan_float(scanner *in);
double scan_double(scanner *in);

#endif
