// The parts of the translation from protobuf to text. Each takes the bytes of one message.
#ifndef FORMATS_TEXT_PRINTER_H
#define FORMATS_TEXT_PRINTER_H

#include "formats/text/syntax.h"

typedef struct {
    wire_input input;
    rope *out;
    bool for_display;
    int depth; // of graphs and types
} printer;

static inline wire_message open_message(printer *p, optp_text bytes)
{
    wire_message message;
    wire_parse(&message, &p->input, bytes);
    return message;
}

void print_plain(printer *p, const char *text);

// For lists: prints what `*next` holds, and leaves `between` there.
void print_separator(printer *p, const char **next, const char *between);

// Fails unless the text is for display.
void refuse_unless_displaying(printer *p, const char *what);

// To be undone with `p->depth--`.
void descend(printer *p);

void print_quoted(printer *p, optp_text text);

// Whether it is an identifier that cannot be taken for a type or a number.
bool is_plain_name(optp_text name);
void print_name(printer *p, optp_text name);

void print_int(printer *p, int64_t number);

// The fewest digits that read back as these bits. `marked` keeps it from looking like an integer.
void print_float(printer *p, uint64_t bits, wire_type width, bool marked);

void print_type(printer *p, optp_text bytes);

typedef enum { AS_INITIALIZER, AS_ATTRIBUTE } tensor_role;

void print_tensor(printer *p, optp_text bytes, tensor_role role);
void print_sparse_tensor(printer *p, optp_text bytes);

#endif
