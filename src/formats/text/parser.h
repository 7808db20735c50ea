// The parts of the translation from text to protobuf. Each parse_ call adds the fields of one
// message to `out`; those that take a `field` add the message itself.
#ifndef FORMATS_TEXT_PARSER_H
#define FORMATS_TEXT_PARSER_H

#include "formats/text/scanner.h"

static inline void put_text(rope *out, int field, optp_text text)
{
    wire_put_bytes(out, field, text.bytes, text.size);
}

void check_depth(scanner *in, int depth);

bool at_type(scanner *in);
void parse_type(scanner *in, rope *out, int field, int depth);

// Steps over a type, to see what it belongs to.
void skip_type(scanner *in);

// "float[2] name = {1, 2}", of which the name and the = may be left out.
void parse_tensor(scanner *in, rope *out, int field);

// ["key" : "value", ...], as one field for each pair.
void parse_pairs(scanner *in, rope *out, int field);

#endif
