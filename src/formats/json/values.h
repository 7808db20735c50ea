// How numbers, strings and lists of elements are spelled, without loss, in both dialects. A number
// is passed as its bits, with an integer's sign extended. All of it expects the "C" locale.
#ifndef FORMATS_JSON_VALUES_H
#define FORMATS_JSON_VALUES_H

#include "base/json.h"
#include "optpipe/dtype.h"

// The others are written only as base64.
static inline bool has_number_spelling(optp_dtype dtype)
{
    bool is_real = optp_dtype_is_float(dtype) || optp_dtype_is_integer(dtype) || dtype == OPTP_BOOL;
    return is_real && optp_dtype_bits(dtype) % 8 == 0 && dtype != OPTP_COMPLEX64 &&
           dtype != OPTP_COMPLEX128;
}

extern const char base64_alphabet[65];

// Element `index` of little-endian elements.
uint64_t element_at(optp_dtype dtype, const char *elements, size_t index);

// Between a float's bits and its number.
double float_of_bits(optp_dtype dtype, uint64_t bits);
uint64_t bits_of_float(optp_dtype dtype, double number);

// read_values.c

uint64_t get_number(json_place at, optp_dtype dtype);

// From a string, or from {"base64": ...}.
optp_text get_string(json_place at);

// From a list, or from {"base64": ...}. The bytes are never NULL.
optp_text get_elements(json_place at, optp_dtype dtype);

// The same for a tensor, whose list may be nested and has to match the list of numbers `shape`.
optp_text get_tensor_elements(json_place at, optp_dtype dtype, const cJSON *shape);

// The place of the string among `names`; fails with the nearest of them. `noun` is what they name.
int get_choice(json_place at, const optp_list *names, const char *noun);

optp_dtype get_dtype_by_name(json_place at);

// write_values.c

typedef struct {
    optp_arena *arena;
    uint64_t text_size; // of the strings so far
} json_writer;

// Each adds to an object, under a `key` that outlasts it, or to a list if `key` is NULL.
cJSON *put_item(json_writer *w, cJSON *parent, const char *key, cJSON *item);
void put_name(json_writer *w, cJSON *parent, const char *key, const char *name);
void put_number(json_writer *w, cJSON *parent, const char *key, optp_dtype dtype, uint64_t bits);
void put_string(json_writer *w, cJSON *parent, const char *key, optp_text text);
void put_base64(json_writer *w, cJSON *parent, const char *key, optp_text bytes);
void put_elements(json_writer *w, cJSON *parent, const char *key, optp_dtype dtype,
                  optp_text elements);

// Whether it is UTF-8 without a NUL.
bool is_plain_text(optp_text text);

#endif
