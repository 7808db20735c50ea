// Between an op's table of options and its node's attributes.
#include "base/text.h"
#include "formats/tflite/extras.h"

// The slot of the Operator's union that has such tables, or 0; and their kind there.
static int union_for(int code, int *kind)
{
    static const int unions[] = {OPERATOR_BUILTIN_OPTIONS, OPERATOR_BUILTIN_OPTIONS_2};
    int layout = code >= 0 && code < BUILTIN_COUNT ? schema_builtins[code].options : NO_TABLE;
    for (int i = 0; layout && i < OPTP_COUNT(unions); i++) {
        const flat_slot *slot = slot_at(TABLE_OPERATOR, unions[i]);
        for (*kind = 1; *kind < slot->target_count; ++*kind)
            if (schema_members[slot->target + *kind] == layout)
                return unions[i];
    }
    return 0;
}

void add_text_attribute(optp_node *node, const char *name, optp_text text)
{
    optp_tensor *tensor = optp_tensor_create(node->region->model->arena, OPTP_STRING, 0, NULL);
    *(optp_text *)optp_tensor_data(tensor) = text;
    node_add_attribute(node, name, OPTP_ATTRIBUTE_STRING)->tensor = tensor;
}

flat_field text_attribute(const optp_node *node, const char *name)
{
    const optp_tensor *tensor = optp_attribute_tensor(optp_node_attribute(node, name));
    if (!tensor || tensor->dtype != OPTP_STRING || tensor->count != 1)
        return (flat_field){0};
    optp_text text = optp_text_at(tensor, 0);
    return flat_bytes(text.size ? text : (optp_text){""});
}

static bool holds_text(const flat_slot *slot)
{
    return slot->form != FLAT_SCALAR && slot->dtype == OPTP_UINT8;
}

static void add_numbers(optp_node *node, const flat_slot *slot, const flat_field *field)
{
    optp_arena *arena = node->region->model->arena;
    bool is_list = slot->form == FLAT_VECTOR, is_float = slot->dtype == OPTP_FLOAT;
    const void *elements =
        is_list ? field->bytes : arena_copy(arena, &field->number, sizeof field->number);
    const optp_tensor *stored = optp_tensor_borrow(arena, slot->dtype, is_list,
                                                   &(int64_t){(int64_t)field->count}, elements);
    optp_attribute_kind kind = is_list ? (is_float ? OPTP_ATTRIBUTE_FLOATS : OPTP_ATTRIBUTE_INTS)
                                       : (is_float ? OPTP_ATTRIBUTE_FLOAT : OPTP_ATTRIBUTE_INT);
    node_add_attribute(node, slot->name, kind)->tensor =
        is_float ? stored : optp_tensor_converted(arena, stored, OPTP_INT64);
}

static void add_option(optp_node *node, const flat_slot *slot, const flat_field *field)
{
    if (!field->bytes && field->number == slot->fallback)
        return;
    if (holds_text(slot)) {
        add_text_attribute(node, slot->name, flat_text(*field));
    } else if (field->number >= 0 && field->number < slot->target_count) {
        const char *name = schema_value_names[slot->target + field->number];
        add_text_attribute(node, slot->name, (optp_text){name, strlen(name)});
    } else {
        add_numbers(node, slot, field);
    }
}

// Runtimes ignore a table that is not the op's own, so that stays where it is.
void options_to_attributes(optp_node *node, flat_table *op, int code)
{
    int kind, at = union_for(code, &kind);
    const flat_table *options = at && op->at[at - 1].number == kind ? op->at[at].table : NULL;
    if (!options)
        return;
    for (int i = 0; i < schema_layouts[options->layout].slot_count; i++)
        add_option(node, slot_at(options->layout, i), &options->at[i]);
    op->at[at].table = NULL;
}

static OPTP_NORETURN void fail_on_option(optp_arena *arena, const optp_node *node, const char *name)
{
    fail(arena->context, OPTP_BAD_MODEL, "%s has a '%s' that its options cannot hold",
         node_describe(arena, node), name);
}

static flat_field option_of(optp_arena *arena, const optp_node *node, const flat_slot *slot)
{
    flat_field text = text_attribute(node, slot->name);
    if (text.bytes && holds_text(slot))
        return text;
    for (int i = 0; i < slot->target_count; i++)
        if (flat_text_is(text, schema_value_names[slot->target + i]))
            return (flat_field){i};

    const optp_tensor *given = optp_attribute_tensor(optp_node_attribute(node, slot->name));
    if (!given || given->dtype == OPTP_STRING || (slot->form == FLAT_SCALAR && given->count != 1))
        fail_on_option(arena, node, slot->name);
    const char *elements =
        given->count ? optp_tensor_bytes(optp_tensor_converted(arena, given, slot->dtype)) : "";
    if (slot->form != FLAT_SCALAR)
        return (flat_field){.bytes = elements, .count = (size_t)given->count};
    flat_field scalar = {0};
    memcpy(&scalar.number, elements, slot_width(slot));
    return scalar;
}

// An op that had no table gets one only if it needs one.
void options_from_attributes(optp_arena *arena, const optp_node *node, flat_table *op, int code)
{
    int kind, at = union_for(code, &kind);
    if (!at)
        return;
    flat_table *options = flat_create(arena, schema_builtins[code].options);
    bool is_needed = op->at[at - 1].number == kind;
    for (int i = 0; i < schema_layouts[options->layout].slot_count; i++) {
        const flat_slot *slot = slot_at(options->layout, i);
        if (slot->form != FLAT_UNUSED && optp_node_attribute(node, slot->name)) {
            options->at[i] = option_of(arena, node, slot);
            is_needed = true;
        }
    }
    if (is_needed) {
        op->at[at - 1].number = kind;
        op->at[at].table = options;
    }
}
