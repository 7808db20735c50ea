// What reading and writing the text syntax have in common: its words, and the fields behind them.
#ifndef FORMATS_TEXT_SYNTAX_H
#define FORMATS_TEXT_SYNTAX_H

#include "formats/onnx/records.h"

// Graphs and types together may nest this deep.
enum { MAX_TEXT_DEPTH = 2 * MAX_REGION_DEPTH };

// How many of the leading bytes make an identifier.
size_t identifier_length(optp_text text);
bool text_is(optp_text text, const char *word);

// -1 unless the word is a dtype's name or "undefined".
int dtype_of_word(optp_text word);

// The types that are written as "word(arguments)".
typedef struct {
    const char *word; // NULL ends the table
    int field;
} type_word;

extern const type_word type_words[];

// The field of a TypeProto that a type starting with this word sets, or 0.
int type_field_of_word(optp_text word);

// "inf", "infinity" or "nan", in any case.
bool is_float_word(optp_text word);

typedef struct {
    const char *word;
    optp_attribute_kind item; // of a list; otherwise the kind itself
} attribute_syntax;

enum { ATTRIBUTE_KIND_LIMIT = OPTP_ATTRIBUTE_TYPES + 1 };

// By optp_attribute_kind.
extern const attribute_syntax attribute_syntaxes[ATTRIBUTE_KIND_LIMIT];

static inline optp_attribute_kind item_kind(optp_attribute_kind kind)
{
    return attribute_syntaxes[kind].item;
}

// The "key: value" pairs between < and > ahead of a model or a function.
typedef struct {
    const char *word; // NULL ends a table
    int field;
    enum { HEADER_INT, HEADER_STRING, HEADER_IMPORTS, HEADER_PAIRS } kind;
} header_key;

extern const header_key model_keys[], function_keys[];

// The text lists a tensor as the entries of its typed field. So a small float is written as its
// bits, a complex number as two entries, and elements of 2 or 4 bits as the bytes that they fill.
uint64_t entry_count(optp_dtype dtype, uint64_t element_count);

#endif
