// The keys of the ONNX dialect.
#include "formats/json/onnx_keys.h"

#include "base/text.h"

// clang-format off
static const onnx_key keys[][MOST_KEYS] = {
    [AS_MODEL] = {
        {"ir_version", MODEL_IR_VERSION, AS_NUMBER, ONE, OPTP_INT64},
        {"opsets", MODEL_OPSET_IMPORT, AS_OPSET, MANY},
        {"producer_name", MODEL_PRODUCER_NAME, AS_TEXT},
        {"producer_version", MODEL_PRODUCER_VERSION, AS_TEXT},
        {"domain", MODEL_DOMAIN, AS_TEXT},
        {"model_version", MODEL_VERSION, AS_NUMBER, ONE, OPTP_INT64},
        {"doc", MODEL_DOC_STRING, AS_TEXT},
        {"metadata", MODEL_METADATA_PROPS, AS_ENTRY, MANY},
        {"graph", MODEL_GRAPH, AS_GRAPH},
        {"functions", MODEL_FUNCTIONS, AS_FUNCTION, MANY},
    },
    [AS_OPSET] = {
        {"domain", OPSET_DOMAIN, AS_TEXT},
        {"version", OPSET_VERSION, AS_NUMBER, ONE, OPTP_INT64},
    },
    [AS_ENTRY] = {
        {"key", ENTRY_KEY, AS_TEXT},
        {"value", ENTRY_VALUE, AS_TEXT},
    },
    [AS_FUNCTION] = {
        {"name", FUNCTION_NAME, AS_TEXT},
        {"domain", FUNCTION_DOMAIN, AS_TEXT},
        {"overload", FUNCTION_OVERLOAD, AS_TEXT},
        {"doc", FUNCTION_DOC_STRING, AS_TEXT},
        {"metadata", FUNCTION_METADATA_PROPS, AS_ENTRY, MANY},
        {"opsets", FUNCTION_OPSET_IMPORT, AS_OPSET, MANY},
        {"inputs", FUNCTION_INPUT, AS_TEXT, MANY},
        {"outputs", FUNCTION_OUTPUT, AS_TEXT, MANY},
        {"parameters", FUNCTION_ATTRIBUTE, AS_TEXT, MANY},
        {"attributes", FUNCTION_ATTRIBUTE_PROTO, AS_ATTRIBUTE, MANY},
        {"nodes", FUNCTION_NODE, AS_NODE, MANY},
        {"value_info", FUNCTION_VALUE_INFO, AS_VALUE, MANY},
    },
    [AS_GRAPH] = {
        {"name", GRAPH_NAME, AS_TEXT},
        {"doc", GRAPH_DOC_STRING, AS_TEXT},
        {"metadata", GRAPH_METADATA_PROPS, AS_ENTRY, MANY},
        {"inputs", GRAPH_INPUT, AS_VALUE, MANY},
        {"outputs", GRAPH_OUTPUT, AS_VALUE, MANY},
        {"nodes", GRAPH_NODE, AS_NODE, MANY},
        {"weights", GRAPH_INITIALIZER, AS_TENSOR, MANY},
        {"sparse_weights", GRAPH_SPARSE_INITIALIZER, AS_SPARSE, MANY},
        {"value_info", GRAPH_VALUE_INFO, AS_VALUE, MANY},
    },
    [AS_NODE] = {
        {"op", NODE_OP_TYPE, AS_TEXT},
        {"domain", NODE_DOMAIN, AS_TEXT},
        {"overload", NODE_OVERLOAD, AS_TEXT},
        {"name", NODE_NAME, AS_TEXT},
        {"inputs", NODE_INPUT, AS_TEXT, MANY},
        {"outputs", NODE_OUTPUT, AS_TEXT, MANY},
        {"attributes", NODE_ATTRIBUTE, AS_ATTRIBUTE, MANY},
        {"doc", NODE_DOC_STRING, AS_TEXT},
        {"metadata", NODE_METADATA_PROPS, AS_ENTRY, MANY},
    },
    [AS_ATTRIBUTE] = {
        {"name", ATTRIBUTE_NAME, AS_TEXT},
        {"float", ATTRIBUTE_F, AS_NUMBER, ONE, OPTP_FLOAT},
        {"int", ATTRIBUTE_I, AS_NUMBER, ONE, OPTP_INT64},
        {"string", ATTRIBUTE_S, AS_TEXT},
        {"tensor", ATTRIBUTE_T, AS_TENSOR},
        {"graph", ATTRIBUTE_G, AS_GRAPH},
        {"floats", ATTRIBUTE_FLOATS, AS_NUMBER, MANY, OPTP_FLOAT},
        {"ints", ATTRIBUTE_INTS, AS_NUMBER, MANY, OPTP_INT64},
        {"strings", ATTRIBUTE_STRINGS, AS_TEXT, MANY},
        {"tensors", ATTRIBUTE_TENSORS, AS_TENSOR, MANY},
        {"graphs", ATTRIBUTE_GRAPHS, AS_GRAPH, MANY},
        {"sparse_tensor", ATTRIBUTE_SPARSE_TENSOR, AS_SPARSE},
        {"sparse_tensors", ATTRIBUTE_SPARSE_TENSORS, AS_SPARSE, MANY},
        {"type", ATTRIBUTE_TP, AS_TYPE},
        {"types", ATTRIBUTE_TYPE_PROTOS, AS_TYPE, MANY},
        {"kind", ATTRIBUTE_TYPE, AS_KIND},
        {"ref", ATTRIBUTE_REF_ATTR_NAME, AS_TEXT},
        {"doc", ATTRIBUTE_DOC_STRING, AS_TEXT},
    },
    [AS_VALUE] = {
        {"name", VALUE_INFO_NAME, AS_TEXT},
        {"type", VALUE_INFO_TYPE, AS_TYPE},
        {"doc", VALUE_INFO_DOC_STRING, AS_TEXT},
        {"metadata", VALUE_INFO_METADATA_PROPS, AS_ENTRY, MANY},
    },
    [AS_TENSOR] = {
        {"name", TENSOR_NAME, AS_TEXT},
        {"dtype", TENSOR_DATA_TYPE, AS_DTYPE},
        {"shape", TENSOR_DIMS, AS_NUMBER, MANY, OPTP_INT64},
        {"values", TENSOR_RAW_DATA, AS_VALUES},
        {"float_data", TENSOR_FLOAT_DATA, AS_NUMBER, MANY, OPTP_FLOAT},
        {"double_data", TENSOR_DOUBLE_DATA, AS_NUMBER, MANY, OPTP_DOUBLE},
        {"int32_data", TENSOR_INT32_DATA, AS_NUMBER, MANY, OPTP_INT32},
        {"int64_data", TENSOR_INT64_DATA, AS_NUMBER, MANY, OPTP_INT64},
        {"uint64_data", TENSOR_UINT64_DATA, AS_NUMBER, MANY, OPTP_UINT64},
        {"strings", TENSOR_STRING_DATA, AS_TEXT, MANY},
        {"doc", TENSOR_DOC_STRING, AS_TEXT},
        {"metadata", TENSOR_METADATA_PROPS, AS_ENTRY, MANY},
    },
    [AS_SPARSE] = {
        {"shape", SPARSE_DIMS, AS_NUMBER, MANY, OPTP_INT64},
        {"values", SPARSE_VALUES, AS_TENSOR},
        {"indices", SPARSE_INDICES, AS_TENSOR},
    },
    [AS_TYPE] = {
        {"tensor", TYPE_TENSOR, AS_TENSOR_TYPE},
        {"sparse_tensor", TYPE_SPARSE_TENSOR, AS_TENSOR_TYPE},
        {"sequence", TYPE_SEQUENCE, AS_CONTAINER_TYPE},
        {"optional", TYPE_OPTIONAL, AS_CONTAINER_TYPE},
        {"map", TYPE_MAP, AS_MAP_TYPE},
        {"denotation", TYPE_DENOTATION, AS_TEXT},
    },
    [AS_TENSOR_TYPE] = {
        {"dtype", TENSOR_TYPE_ELEM_TYPE, AS_DTYPE},
        {"shape", TENSOR_TYPE_SHAPE, AS_SHAPE},
    },
    [AS_CONTAINER_TYPE] = {
        {"item", CONTAINER_TYPE_ELEM_TYPE, AS_TYPE},
    },
    [AS_MAP_TYPE] = {
        {"key", MAP_TYPE_KEY, AS_DTYPE},
        {"item", MAP_TYPE_VALUE, AS_TYPE},
    },
    [AS_SHAPE] = {
        {"dims", SHAPE_DIM, AS_DIM, MANY},
    },
    [AS_DIM] = {
        {"length", DIM_VALUE, AS_NUMBER, ONE, OPTP_INT64},
        {"name", DIM_PARAM, AS_TEXT},
        {"denotation", DIM_DENOTATION, AS_TEXT},
    },
};
// clang-format on

const onnx_key *keys_of(spelling message)
{
    return keys[message];
}

const onnx_key *key_named(spelling message, const char *name)
{
    for (const onnx_key *key = keys_of(message); key->number; key++)
        if (same(key->name, name))
            return key;
    return NULL;
}

wire_type wire_type_of(const onnx_key *key)
{
    if (optp_dtype_is_float(key->dtype))
        return key->dtype == OPTP_FLOAT ? WIRE_FIXED32 : WIRE_FIXED64;
    bool is_integer =
        key->spelling == AS_NUMBER || key->spelling == AS_DTYPE || key->spelling == AS_KIND;
    return is_integer ? WIRE_VARINT : WIRE_BYTES;
}

optp_attribute_kind declared_kind(optp_context *context, op_family *op, const char *attribute)
{
    for (int i = op ? op->version_count : 0; i-- > 0;) {
        const op_attribute *found =
            signature_attribute(op_version_signature(context, &op->versions[i]), attribute);
        if (found)
            return found->kind;
    }
    return OPTP_ATTRIBUTE_UNDEFINED;
}

op_family *op_of_node(optp_arena *arena, const cJSON *node)
{
    const char *op = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(node, "op"));
    const char *domain = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(node, "domain"));
    if (!op || strchr(op, '.'))
        return NULL;
    bool is_standard = !domain || !*canonical_domain(domain);
    return op_family_find(arena->context,
                          is_standard ? op : optp_format(arena, "%s.%s", domain, op));
}

optp_attribute_kind implied_kind(const cJSON *attribute)
{
    for (optp_attribute_kind kind = OPTP_ATTRIBUTE_FLOAT; attribute_field(kind); kind++)
        if (cJSON_GetObjectItemCaseSensitive(attribute, attribute_kind_name(kind)))
            return kind;
    return OPTP_ATTRIBUTE_UNDEFINED;
}
