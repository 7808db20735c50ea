// Cuts the text syntax into tokens, and words its errors.
#include "formats/text/scanner.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/text.h"

scanner scanner_create(optp_arena *arena, optp_text text)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    const char *start = arena_string(arena, text.bytes, text.size);
    const char *end = start + text.size;
    if (strncmp(start, byte_order_mark, strlen(byte_order_mark)) == 0)
        start += strlen(byte_order_mark);
    return (scanner){arena, start, start, end};
}

char peek_char(scanner *in)
{
    for (;;) {
        while (*in->at == ' ' || (*in->at >= '\t' && *in->at <= '\r'))
            in->at++;
        if (*in->at != '#')
            return *in->at;
        const char *line_end = memchr(in->at, '\n', (size_t)(in->end - in->at));
        in->at = line_end ? line_end : in->end;
    }
}

bool at_end(scanner *in)
{
    peek_char(in);
    return in->at == in->end;
}

void fail_at(scanner *in, const char *message)
{
    size_t line = 1;
    size_t column = 1;
    peek_char(in);
    for (const char *c = in->start; c < in->at; c++) {
        bool continues_character = (*c & 0xC0) == 0x80;
        line += *c == '\n';
        column = *c == '\n' ? 1 : column + !continues_character;
    }
    fail(in->arena->context, OPTP_BAD_MODEL, "line %zu, column %zu: %s", line, column, message);
}

void fail_expecting(scanner *in, const char *wanted)
{
    enum { LONGEST_QUOTE = 40 };
    if (at_end(in))
        fail_at(in, optp_format(in->arena, "expected %s, but the text ends", wanted));
    size_t length = strcspn(in->at, " \t\r\n,()[]{}<>");
    length = length > LONGEST_QUOTE ? LONGEST_QUOTE : length + !length;
    fail_at(in, optp_format(in->arena, "expected %s, not '%.*s'", wanted, (int)length, in->at));
}

bool accept_char(scanner *in, char wanted)
{
    bool found = peek_char(in) == wanted;
    in->at += found;
    return found;
}

void expect_char(scanner *in, char wanted)
{
    if (!accept_char(in, wanted))
        fail_expecting(in, optp_format(in->arena, "'%c'", wanted));
}

bool list_opens(scanner *in, char open, char close)
{
    expect_char(in, open);
    return !accept_char(in, close);
}

bool list_continues(scanner *in, char close)
{
    if (accept_char(in, ','))
        return true;
    if (!accept_char(in, close))
        fail_expecting(in, optp_format(in->arena, "',' or '%c'", close));
    return false;
}

optp_text peek_word(scanner *in)
{
    peek_char(in);
    optp_text rest = {in->at, (size_t)(in->end - in->at)};
    return (optp_text){in->at, identifier_length(rest)};
}

optp_text scan_word(scanner *in)
{
    optp_text word = peek_word(in);
    in->at += word.size;
    return word;
}

// A backslash only protects the character after it: \n is the letter n.
static optp_text without_backslashes(optp_arena *arena, optp_text quoted)
{
    char *plain = optp_allocate(arena, quoted.size, 1);
    size_t size = 0;
    for (size_t i = 0; i < quoted.size; i++) {
        i += quoted.bytes[i] == '\\';
        plain[size++] = quoted.bytes[i];
    }
    return (optp_text){plain, size};
}

optp_text scan_string(scanner *in)
{
    if (peek_char(in) != '"')
        fail_expecting(in, "a string");
    const char *first = in->at + 1;
    const char *last = first;
    while (last < in->end && *last != '"')
        last += *last == '\\' ? 2 : 1;
    if (last >= in->end)
        fail_at(in, "this string has no closing quote");
    in->at = last + 1;
    optp_text text = {first, (size_t)(last - first)};
    return memchr(first, '\\', text.size) ? without_backslashes(in->arena, text) : text;
}

bool at_name(scanner *in)
{
    return peek_char(in) == '"' || peek_word(in).size;
}

optp_text scan_name(scanner *in)
{
    if (!at_name(in))
        fail_expecting(in, "a name");
    return *in->at == '"' ? scan_string(in) : scan_word(in);
}

bool at_integer(scanner *in)
{
    bool negative = peek_char(in) == '-';
    const char *digits = in->at + negative;
    size_t count = strspn(digits, "0123456789");
    return count && digits[count] != '.' && digits[count] != 'e' && digits[count] != 'E';
}

static void finish_number(scanner *in, const char *end, bool out_of_range)
{
    if (end == in->at)
        fail_expecting(in, "a number");
    if (out_of_range)
        fail_at(in, "this number is out of range");
    in->at = end;
}

static void start_integer(scanner *in)
{
    if (!at_integer(in))
        fail_expecting(in, "an integer");
    errno = 0;
}

int64_t scan_int(scanner *in)
{
    start_integer(in);
    char *end;
    int64_t number = strtoll(in->at, &end, 10);
    finish_number(in, end, errno == ERANGE);
    return number;
}

uint64_t scan_unsigned(scanner *in)
{
    start_integer(in);
    char *end;
    uint64_t number = strtoull(in->at, &end, 10);
    finish_number(in, end, errno == ERANGE || *in->at == '-');
    return number;
}

// Not by way of a double, which would round twice.
float scan_float(scanner *in)
{
    peek_char(in);
    errno = 0;
    char *end;
    float number = strtof(in->at, &end);
    finish_number(in, end, errno == ERANGE && isinf(number));
    return number;
}

double scan_double(scanner *in)
{
    peek_char(in);
    errno = 0;
    char *end;
    double number = strtod(in->at, &end);
    finish_number(in, end, errno == ERANGE && isinf(number));
    return number;
}
