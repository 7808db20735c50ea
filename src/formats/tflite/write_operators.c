// Writing operators, and the operator codes that they use.
#include "base/text.h"
#include "formats/tflite/writer.h"

// A builtin that is newer than the schema is known only by the code that it was read with.
static int code_of(const tflite_writer *w, const optp_node *node, int code_as_read)
{
    const optp_op *op = node->op;
    bool is_listed = code_as_read >= 0 && code_as_read < BUILTIN_COUNT;
    if (is_listed ? same(op->type, schema_builtins[code_as_read].name)
                  : same(op->type, optp_format(w->arena, "BUILTIN_%d", code_as_read)))
        return code_as_read;
    for (int code = 0; same(op->domain, TFLITE_DOMAIN) && code < BUILTIN_COUNT; code++)
        if (same(op->type, schema_builtins[code].name))
            return code;
    fail(w->model->context, OPTP_BAD_MODEL, "TFLite has no op for %s",
         node_describe(w->arena, node));
}

static int64_t place_code(tflite_writer *w, int code, int version, flat_field custom_code)
{
    string_builder key = {.arena = w->arena};
    string_add(&key, (int[]){code, version}, 2 * sizeof(int));
    if (custom_code.count)
        string_add(&key, custom_code.bytes, custom_code.count);
    void **slot = optp_map_slot(w->code_indices, key.bytes, key.size);
    if (!*slot) {
        flat_table *entry = flat_create(w->arena, TABLE_OPERATOR_CODE);
        entry->at[OPERATOR_CODE_BUILTIN_CODE].number = code;
        entry->at[OPERATOR_CODE_DEPRECATED_BUILTIN_CODE].number = code < INT8_MAX ? code : INT8_MAX;
        entry->at[OPERATOR_CODE_VERSION].number = version;
        entry->at[OPERATOR_CODE_CUSTOM_CODE] = custom_code;
        flat_append(w->arena, &w->root->at[MODEL_OPERATOR_CODES], entry);
        *slot = (void *)w->root->at[MODEL_OPERATOR_CODES].count;
    }
    return (intptr_t)*slot - 1;
}

// An opaque op has no version but the one that it was read with.
static int version_of(const tflite_writer *w, const optp_node *node, const flat_table *as_read)
{
    uint64_t index = as_read ? (uint64_t)as_read->at[OPERATOR_OPCODE_INDEX].number : UINT64_MAX;
    if (node->op->version || index >= w->old_codes.count)
        return node->op->version ? node->op->version : 1;
    return (int)w->old_codes.tables[index]->at[OPERATOR_CODE_VERSION].number;
}

static void write_operand_indices(const tflite_writer *w, flat_field *list, const optp_node *node,
                                  int64_t first, int64_t count)
{
    if (first < 0 || count < 0 || first + count > node->operand_count + (int64_t)UINT16_MAX)
        fail(w->model->context, OPTP_BAD_MODEL, "%s lacks operands", node_describe(w->arena, node));
    int32_t *indices = flat_new_ints(w->arena, list, (int)count);
    for (int i = 0; i < count; i++)
        indices[i] = index_of_value(w, optp_node_operand(node, (int)first + i));
}

// Empty slots at the end stay, because some ops count their inputs.
static void write_connections(const tflite_writer *w, const optp_node *node, flat_field *op,
                              const flat_field *extras)
{
    int64_t first_hidden = extras[NODE_EXTRAS_FIRST_HIDDEN].number,
            count = first_hidden ? first_hidden : node->operand_count,
            count_as_read = extras[NODE_EXTRAS_INPUT_COUNT].number;
    while (count > count_as_read && count > 0 && !optp_node_operand(node, (int)count - 1))
        count--;
    write_operand_indices(w, &op[OPERATOR_INPUTS], node, 0,
                          count > count_as_read ? count : count_as_read);
    if (extras[NODE_EXTRAS_INTERMEDIATE_COUNT].number)
        write_operand_indices(w, &op[OPERATOR_INTERMEDIATES], node, first_hidden,
                              extras[NODE_EXTRAS_INTERMEDIATE_COUNT].number);
    int32_t *outputs = flat_new_ints(w->arena, &op[OPERATOR_OUTPUTS], node->result_count);
    for (int i = 0; i < node->result_count; i++)
        outputs[i] = index_of_value(w, node->results[i]);
}

static void write_custom_options(const optp_node *node, flat_field *op)
{
    flat_field options = text_attribute(node, "custom_options");
    if ((uint64_t)op[OPERATOR_LARGE_CUSTOM_OPTIONS_OFFSET].number <= 1) {
        op[OPERATOR_CUSTOM_OPTIONS] = options;
        return;
    }
    op[OPERATOR_LARGE_CUSTOM_OPTIONS_OFFSET] = options;
    op[OPERATOR_LARGE_CUSTOM_OPTIONS_SIZE].number = (int64_t)options.count;
}

flat_table *write_operator(tflite_writer *w, const optp_node *node)
{
    flat_table *extras = extras_table(w->arena, node->extras, TABLE_NODE_EXTRAS);
    int code = code_of(w, node, (int)extras->at[NODE_EXTRAS_CODE].number);
    // A new node has the extras of the one that it replaced, which may have been another op.
    if (code != extras->at[NODE_EXTRAS_CODE].number)
        extras = flat_create(w->arena, TABLE_NODE_EXTRAS);
    int version = version_of(w, node, extras->at[NODE_EXTRAS_OPERATOR].table);
    flat_table *op = inner_table(w->arena, extras, NODE_EXTRAS_OPERATOR);
    if (!w->keeps_indices)
        op->at[OPERATOR_OPCODE_INDEX].number = place_code(
            w, code, node->is_rewritten ? raised_version(w, node, code, version) : version,
            text_attribute(node, "custom_code"));
    write_connections(w, node, op->at, extras->at);
    options_from_attributes(w->arena, node, op, code);
    write_custom_options(node, op->at);
    return op;
}
