// What reading and writing the TFLite dialect share. Its keys are the schema's names for fields.
#ifndef FORMATS_JSON_TFLITE_KEYS_H
#define FORMATS_JSON_TFLITE_KEYS_H

#include "formats/json/values.h"
#include "formats/tflite/extras.h"

// The slot that holds the file offset of bytes after the flatbuffer, or -1. The next has their
// size.
int outside_slot(int layout);

bool lists_tensors(int layout, int index);

// How many values of a scalar have names, and the name of one, which may be NULL.
int named_value_count(int layout, int index);
const char *value_name(int layout, int index, int64_t value);

// Finds the first tensor of a name, or the first operator code of an op. Absent is -1.
void index_add(optp_map *map, optp_text key, size_t index);
int64_t index_find(const optp_map *map, optp_text key);
optp_map *index_tensors(optp_arena *arena, flat_field tensors);
optp_map *index_operator_codes(optp_arena *arena, flat_field codes);
optp_text operator_code_key(optp_arena *arena, const flat_table *code);

#endif
