// The words of the text syntax, and the protobuf fields behind them.
#include "formats/text/syntax.h"

#include <strings.h>

#include "base/text.h"

const attribute_syntax attribute_syntaxes[ATTRIBUTE_KIND_LIMIT] = {
    {"undefined"},
    {"float", OPTP_ATTRIBUTE_FLOAT},
    {"int", OPTP_ATTRIBUTE_INT},
    {"string", OPTP_ATTRIBUTE_STRING},
    {"tensor", OPTP_ATTRIBUTE_TENSOR},
    {"graph", OPTP_ATTRIBUTE_GRAPH},
    {"floats", OPTP_ATTRIBUTE_FLOAT},
    {"ints", OPTP_ATTRIBUTE_INT},
    {"strings", OPTP_ATTRIBUTE_STRING},
    {"tensors", OPTP_ATTRIBUTE_TENSOR},
    {"graphs", OPTP_ATTRIBUTE_GRAPH},
    {"sparse_tensor", OPTP_ATTRIBUTE_SPARSE_TENSOR},
    {"sparse_tensors", OPTP_ATTRIBUTE_SPARSE_TENSOR},
    {"type_proto", OPTP_ATTRIBUTE_TYPE},
    {"type_protos", OPTP_ATTRIBUTE_TYPE},
};

const type_word type_words[] = {
    {"seq", TYPE_SEQUENCE},      {"map", TYPE_MAP},
    {"optional", TYPE_OPTIONAL}, {"sparse_tensor", TYPE_SPARSE_TENSOR},
    {"opaque", TYPE_OPAQUE},     {NULL},
};

const header_key model_keys[] = {
    {"ir_version", MODEL_IR_VERSION, HEADER_INT},
    {"opset_import", MODEL_OPSET_IMPORT, HEADER_IMPORTS},
    {"producer_name", MODEL_PRODUCER_NAME, HEADER_STRING},
    {"producer_version", MODEL_PRODUCER_VERSION, HEADER_STRING},
    {"domain", MODEL_DOMAIN, HEADER_STRING},
    {"model_version", MODEL_VERSION, HEADER_INT},
    {"doc_string", MODEL_DOC_STRING, HEADER_STRING},
    {"metadata_props", MODEL_METADATA_PROPS, HEADER_PAIRS},
    {NULL},
};

const header_key function_keys[] = {
    {"domain", FUNCTION_DOMAIN, HEADER_STRING},
    {"overload", FUNCTION_OVERLOAD, HEADER_STRING},
    {"opset_import", FUNCTION_OPSET_IMPORT, HEADER_IMPORTS},
    {"doc_string", FUNCTION_DOC_STRING, HEADER_STRING},
    {NULL},
};

size_t identifier_length(optp_text text)
{
    size_t length = 0;
    for (; length < text.size; length++) {
        char c = text.bytes[length];
        bool is_letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
        if (!is_letter && !(length && c >= '0' && c <= '9'))
            break;
    }
    return length;
}

bool text_is(optp_text text, const char *word)
{
    return text.size == strlen(word) && memcmp(text.bytes, word, text.size) == 0;
}

int dtype_of_word(optp_text word)
{
    char name[32] = "";
    if (!word.size || word.size >= sizeof name)
        return -1;
    memcpy(name, word.bytes, word.size);
    optp_dtype dtype = optp_dtype_named(name);
    return dtype > OPTP_UNDEFINED || same(name, "undefined") ? (int)dtype : -1;
}

int type_field_of_word(optp_text word)
{
    for (const type_word *kind = type_words; kind->word; kind++)
        if (text_is(word, kind->word))
            return kind->field;
    return dtype_of_word(word) >= 0 ? TYPE_TENSOR : 0;
}

bool is_float_word(optp_text word)
{
    if (word.size == 3 && strncasecmp(word.bytes, "nan", 3) == 0)
        return true;
    return (word.size == 3 || word.size == 8) &&
           strncasecmp(word.bytes, "infinity", word.size) == 0;
}

uint64_t entry_count(optp_dtype dtype, uint64_t element_count)
{
    int bits = optp_dtype_bits(dtype);
    if (bits == 2 || bits == 4)
        return (element_count + 8 / bits - 1) / (8 / bits);
    return dtype == OPTP_COMPLEX64 || dtype == OPTP_COMPLEX128 ? 2 * element_count : element_count;
}
