// The rule notation, parsed. Patterns and replacements share it; docs/rules.md has the grammar.
#ifndef REWRITE_NOTATION_H
#define REWRITE_NOTATION_H

#include "graph/op.h"

enum { MAX_NAMES = 48, MAX_ARGUMENTS = 16 };

typedef enum {
    TERM_ANYTHING, // _
    TERM_NONE,     // none
    TERM_NAME,     // x, #x, x:term
    TERM_SPREAD,   // *list
    TERM_LITERAL,  // 1, ~0.707, [1,0], 'constant'
    TERM_CALL,     // Op(...), A|B(...), elementwise(...), name(...)
    TERM_EITHER,   // term | term
} term_kind;

typedef struct term term;

struct term {
    term_kind kind;
    const char *key;      // as an argument: the name that it is passed under, or NULL
    bool optional;        // as an argument: it may be absent
    const term *fallback; // what its name then stands for

    const char *name;       // also the callee of a call that names no op
    int slot;               // of the name, among its program's
    bool constant;          // #
    const term *definition; // what the name must match too
    bool inline_definition; // rather than a statement's

    const optp_tensor *literal;
    bool approximate; // ~

    optp_list families; // of op_family: the ops that a call names
    bool is_any;        // any(...)
    unsigned traits;    // elementwise(...), reshape(...)
    int since;          // Op@13
    bool shared;        // &
    bool has_rest;      // ...
    const char *rest;   // ...name
    int ways;           // of alternatives, with those behind names counted too
    optp_list parts;    // a call's arguments, or the alternatives
};

typedef struct {
    const char *text;
    optp_list statements; // TERM_NAME terms with definitions
    const term *result;
    const char *names[MAX_NAMES];
    int name_count;
} program;

// Cached by text, for the life of the context.
const program *notation_parse(optp_context *context, const char *text);

// The slot of a name, or -1.
int program_slot(const program *program, const char *name, size_t length);

// What an op's version calls the argument that the notation knows as `name`.
const char *argument_name(const optp_op *op, const char *name);

// The default that a later version gives an attribute, which is how earlier ones behave; or NULL.
const optp_tensor *later_default(optp_context *context, const optp_op *op, const char *name);

// Whether two tensors hold the same numbers or strings, whatever their dtypes and ranks.
bool same_elements(const optp_tensor *a, const optp_tensor *b);

#endif
