// Small steps that the reader and the writer both take.
#include "formats/tflite/extras.h"

#include <string.h>

bool is_tflite_file(optp_text bytes)
{
    return bytes.size >= 8 && !memcmp(bytes.bytes + 4, TFLITE_IDENTIFIER, 4);
}

flat_table *extras_table(optp_arena *arena, optp_text extras, int layout)
{
    return extras.size ? flat_decode(arena, extras, layout, NULL) : flat_create(arena, layout);
}

flat_table *inner_table(optp_arena *arena, flat_table *outer, int slot)
{
    if (!outer->at[slot].table)
        outer->at[slot].table = flat_create(arena, slot_at(outer->layout, slot)->target);
    return outer->at[slot].table;
}

int builtin_code_of(const flat_table *operator_code)
{
    int64_t narrow = operator_code->at[OPERATOR_CODE_DEPRECATED_BUILTIN_CODE].number,
            wide = operator_code->at[OPERATOR_CODE_BUILTIN_CODE].number;
    return (int)(narrow > wide ? narrow : wide);
}

flat_table *details_with_indices(const flat_table *quantization)
{
    flat_table *details =
        quantization ? quantization->at[QUANTIZATION_PARAMETERS_DETAILS].table : NULL;
    return details && details->layout != TABLE_CUSTOM_QUANTIZATION ? details : NULL;
}
