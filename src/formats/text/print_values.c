// Translates names, numbers, types and tensors from protobuf to text.
#include "formats/text/printer.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "formats/digits.h"

void print_plain(printer *p, const char *text)
{
    rope_add(p->out, text, strlen(text));
}

void print_separator(printer *p, const char **next, const char *between)
{
    print_plain(p, *next);
    *next = between;
}

void refuse_unless_displaying(printer *p, const char *what)
{
    if (!p->for_display)
        fail(p->input.context, OPTP_BAD_MODEL, "ONNX's text syntax cannot hold %s", what);
}

void descend(printer *p)
{
    if (++p->depth > MAX_TEXT_DEPTH)
        fail(p->input.context, OPTP_BAD_MODEL, "graphs or types are nested too deeply");
}

// Names

// How many leading bytes are one character that a terminal shows as text; 0 if there is none.
static size_t printable_length(const char *bytes, size_t size)
{
    unsigned char lead = (unsigned char)bytes[0];
    size_t length = 1U + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0);
    char character[5] = "";
    if (!lead || length > size)
        return 0;
    memcpy(character, bytes, length);
    return memcmp(optp_make_printable(character), bytes, length) == 0 ? length : 0;
}

void print_quoted(printer *p, optp_text text)
{
    print_plain(p, "\"");
    for (size_t at = 0; at < text.size;) {
        const char *next = text.bytes + at;
        size_t length = p->for_display ? printable_length(next, text.size - at) : 1;
        if (*next == '"' || *next == '\\')
            print_plain(p, "\\");
        rope_add(p->out, next, length);
        if (!length) {
            char escape[8];
            snprintf(escape, sizeof escape, "\\x%02x", (unsigned char)*next);
            print_plain(p, escape);
        }
        at += length ? length : 1;
    }
    print_plain(p, "\"");
}

static bool is_identifier(optp_text name)
{
    return name.size && identifier_length(name) == name.size;
}

bool is_plain_name(optp_text name)
{
    return is_identifier(name) && !type_field_of_word(name) && !is_float_word(name);
}

void print_name(printer *p, optp_text name)
{
    if (is_plain_name(name))
        rope_add(p->out, name.bytes, name.size);
    else
        print_quoted(p, name);
}

// Numbers

static void print_integer(printer *p, uint64_t bits, bool is_signed)
{
    char digits[NUMBER_TEXT_SIZE];
    spell_integer(digits, bits, is_signed);
    print_plain(p, digits);
}

void print_int(printer *p, int64_t number)
{
    print_integer(p, (uint64_t)number, true);
}

static void spell_any_float(char digits[NUMBER_TEXT_SIZE], double number, bool single)
{
    // %g drops trailing zeros, so for a normal number no smaller precision can be shorter.
    int precision = single ? FLT_DIG : DBL_DIG;
    if (fabs(number) < (single ? FLT_MIN : DBL_MIN))
        precision = 1;
    do {
        snprintf(digits, NUMBER_TEXT_SIZE, "%.*g", precision, number);
    } while (precision++ < DBL_DECIMAL_DIG &&
             (single ? strtof(digits, NULL) : strtod(digits, NULL)) != number);
}

void print_float(printer *p, uint64_t bits, wire_type width, bool marked)
{
    bool single = width == WIRE_FIXED32;
    float narrow;
    double number;
    memcpy(&narrow, &(uint32_t){(uint32_t)bits}, sizeof narrow);
    memcpy(&number, &bits, sizeof number);
    number = single ? narrow : number;

    char digits[NUMBER_TEXT_SIZE];
    if (!single || !spell_usual_float(digits, narrow))
        spell_any_float(digits, number, single);
    print_plain(p, digits);
    if (marked && isfinite(number) && !strpbrk(digits, ".e"))
        print_plain(p, ".0");
}

// Types

static void print_dtype(printer *p, int64_t dtype)
{
    if (dtype > OPTP_UNDEFINED && dtype < OPTP_DTYPE_COUNT) {
        print_plain(p, optp_dtype_name((optp_dtype)dtype));
    } else if (dtype == OPTP_UNDEFINED) {
        print_plain(p, "undefined");
    } else {
        refuse_unless_displaying(p, "an unknown element type");
        print_plain(p, "dtype_");
        print_int(p, dtype);
    }
}

static void print_dim(printer *p, optp_text bytes)
{
    wire_message dim = open_message(p, bytes);
    optp_text name = wire_bytes(&dim, DIM_PARAM);
    if (wire_count(&dim, DIM_VALUE))
        print_int(p, wire_int(&dim, DIM_VALUE));
    else if (is_identifier(name))
        rope_add(p->out, name.bytes, name.size);
    else if (wire_count(&dim, DIM_PARAM))
        print_quoted(p, name);
    else
        print_plain(p, "?");
}

static void print_tensor_type(printer *p, const wire_message *type)
{
    print_dtype(p, wire_int(type, TENSOR_TYPE_ELEM_TYPE));
    if (!wire_count(type, TENSOR_TYPE_SHAPE)) {
        print_plain(p, "[]");
        return;
    }
    wire_message shape = open_message(p, wire_child(type, TENSOR_TYPE_SHAPE));
    const char *separator = "[";
    WIRE_EACH (dim, &shape, SHAPE_DIM) {
        print_separator(p, &separator, ",");
        print_dim(p, dim);
    }
    print_plain(p, wire_count(&shape, SHAPE_DIM) ? "]" : "");
}

static void print_type_arguments(printer *p, int kind, const wire_message *details)
{
    if (kind == TYPE_SPARSE_TENSOR) {
        print_tensor_type(p, details);
    } else if (kind == TYPE_MAP) {
        print_dtype(p, wire_int(details, MAP_TYPE_KEY));
        print_plain(p, ", ");
        print_type(p, wire_child(details, MAP_TYPE_VALUE));
    } else if (kind == TYPE_OPAQUE) {
        print_name(p, wire_bytes(details, OPAQUE_TYPE_DOMAIN));
        print_plain(p, ", ");
        print_name(p, wire_bytes(details, OPAQUE_TYPE_NAME));
    } else {
        print_type(p, wire_child(details, CONTAINER_TYPE_ELEM_TYPE));
    }
}

void print_type(printer *p, optp_text bytes)
{
    descend(p);
    wire_message type = open_message(p, bytes);
    if (wire_count(&type, TYPE_TENSOR)) {
        wire_message details = open_message(p, wire_child(&type, TYPE_TENSOR));
        print_tensor_type(p, &details);
    }
    for (const type_word *kind = type_words; kind->word; kind++) {
        if (wire_count(&type, kind->field)) {
            wire_message details = open_message(p, wire_child(&type, kind->field));
            print_plain(p, kind->word);
            print_plain(p, "(");
            print_type_arguments(p, kind->field, &details);
            print_plain(p, ")");
        }
    }
    p->depth--;
}

// Tensors

enum { LARGE_TENSOR = 64 << 10 };

// Returns the number of elements.
static uint64_t print_dims(printer *p, const wire_message *tensor, int field)
{
    uint64_t count = 1;
    const char *separator = "[";
    wire_cursor dims = wire_items(tensor, field);
    for (uint64_t dim; wire_next_number(&dims, WIRE_VARINT, &dim); count *= dim) {
        print_separator(p, &separator, ",");
        print_int(p, (int64_t)dim);
    }
    print_plain(p, *separator == ',' ? "]" : "");
    return count;
}

static void print_entry(printer *p, typed_field storage, uint64_t entry)
{
    if (storage.type != WIRE_VARINT)
        print_float(p, entry, storage.type, false);
    else if (storage.field == TENSOR_INT32_DATA)
        print_int(p, (int32_t)entry);
    else
        print_integer(p, entry, storage.field != TENSOR_UINT64_DATA);
}

static void print_typed_entries(printer *p, const wire_message *tensor, typed_field storage)
{
    const char *separator = "";
    wire_cursor entries = wire_items(tensor, storage.field);
    if (storage.type == WIRE_BYTES) {
        for (optp_text entry; wire_next_bytes(&entries, &entry);) {
            print_separator(p, &separator, ", ");
            print_quoted(p, entry);
        }
        return;
    }
    for (uint64_t entry; wire_next_number(&entries, storage.type, &entry);) {
        print_separator(p, &separator, ", ");
        print_entry(p, storage, entry);
    }
}

static void print_raw_entries(printer *p, optp_text raw, optp_dtype dtype, uint64_t element_count)
{
    typed_field storage = typed_field_of(dtype);
    int bits = storage.bits;
    int unused_bits = 64 - bits;
    bool is_signed = dtype == OPTP_INT8 || dtype == OPTP_INT16;
    uint64_t count = entry_count(dtype, element_count);
    for (uint64_t i = 0; i < count && (i + 1) * bits <= raw.size * 8; i++) {
        size_t first = i * bits / 8;
        uint64_t entry = 0;
        memcpy(&entry, raw.bytes + first, raw.size - first < 8 ? raw.size - first : 8);
        entry = entry >> (i * bits % 8) << unused_bits;
        entry = is_signed ? (uint64_t)((int64_t)entry >> unused_bits) : entry >> unused_bits;
        print_plain(p, i ? ", " : "");
        print_entry(p, storage, entry);
    }
}

// A rope that grows by doubling would take up to three times the text's size.
static void print_raw_entries_apart(printer *p, optp_text raw, optp_dtype dtype, uint64_t count)
{
    printer apart = *p;
    apart.out = &(rope){.arena = optp_arena_create(p->out->arena)};
    print_raw_entries(&apart, raw, dtype, count);
    optp_text fitted = rope_flatten(p->out->arena, apart.out);
    optp_arena_free(apart.out->arena);
    rope_borrow(p->out, fitted.bytes, fitted.size, NULL);
}

static void print_elements(printer *p, const wire_message *tensor, uint64_t count)
{
    optp_dtype dtype = (optp_dtype)wire_int(tensor, TENSOR_DATA_TYPE);
    typed_field storage = typed_field_of(dtype);
    optp_text raw = wire_bytes(tensor, TENSOR_RAW_DATA);
    if (storage.field && raw.size && dtype != OPTP_STRING) {
        (raw.size < LARGE_TENSOR ? print_raw_entries : print_raw_entries_apart)(p, raw, dtype,
                                                                                count);
    } else if (storage.field && wire_count(tensor, storage.field)) {
        print_typed_entries(p, tensor, storage);
    } else if (count) {
        refuse_unless_displaying(p, "a tensor whose elements cannot be read");
        print_plain(p, "...");
    }
}

void print_tensor(printer *p, optp_text bytes, tensor_role role)
{
    wire_message tensor = open_message(p, bytes);
    print_dtype(p, wire_int(&tensor, TENSOR_DATA_TYPE));
    uint64_t count = print_dims(p, &tensor, TENSOR_DIMS);

    // In an attribute the name means nothing, and ONNX's parser takes a quoted one for a string.
    optp_text name = wire_bytes(&tensor, TENSOR_NAME);
    if (role == AS_INITIALIZER || (!p->for_display && is_plain_name(name))) {
        print_plain(p, " ");
        print_name(p, name);
        print_plain(p, " =");
    }
    print_plain(p, " {");
    print_elements(p, &tensor, count);
    print_plain(p, "}");
}

void print_sparse_tensor(printer *p, optp_text bytes)
{
    refuse_unless_displaying(p, "a sparse tensor");
    wire_message sparse = open_message(p, bytes);
    print_plain(p, "sparse");
    print_dims(p, &sparse, SPARSE_DIMS);
    print_plain(p, "(");
    print_tensor(p, wire_child(&sparse, SPARSE_VALUES), AS_INITIALIZER);
    print_plain(p, " at ");
    print_tensor(p, wire_child(&sparse, SPARSE_INDICES), AS_ATTRIBUTE);
    print_plain(p, ")");
}
