// What changed at each checkpoint, found by comparing its signature with the one before.
#include "base/text.h"
#include "graph/op.h"

// The kinds come in threes.
enum { NEW, MODIFIED, DELETED };

typedef struct {
    optp_arena *arena;
    optp_list *updates;
} history;

const char *optp_update_kind_name(optp_update_kind kind)
{
    static const char *const names[] = {
        "new input",         "modified input",   "deleted input", "new output",
        "modified output",   "deleted output",   "new attribute", "modified attribute",
        "deleted attribute", "behaviour changed"};
    return names[kind];
}

static void add_update(history *history, int kind, const char *name, const char *note)
{
    optp_update update = {(optp_update_kind)kind, name, note};
    optp_list_add(history->arena, history->updates,
                  arena_copy(history->arena, &update, sizeof update));
}

static void add_phrase(string_builder *note, const char *phrase)
{
    string_printf(note, "%s%s", note->size ? "; " : "", phrase);
}

static void describe_types(string_builder *note, const char *verb, type_set types)
{
    static const char *const containers[] = {"sequence", "optional", "map"};
    if (!types)
        return;
    add_phrase(note, verb);
    const char *separator = " ";
    for (int bit = 1; bit < 64; bit++) {
        const char *name = DTYPE_BIT(bit) >= SEQUENCE_BIT ? containers[bit - 61]
                                                          : optp_dtype_name((optp_dtype)bit);
        if (name && (types & DTYPE_BIT(bit))) {
            string_printf(note, "%s%s", separator, name);
            separator = ", ";
        }
    }
}

static int port_index(const op_port *ports, int count, const char *name)
{
    while (count > 0 && !same(ports[count - 1].name, name))
        count--;
    return count - 1;
}

static void compare_ports(history *history, int kinds, const op_port *before, int before_count,
                          const op_port *after, int after_count)
{
    for (int i = 0; i < after_count; i++) {
        const op_port *port = &after[i];
        int old = port_index(before, before_count, port->name);
        if (old < 0) {
            add_update(history, kinds + NEW, port->name, port->optional ? "optional" : "required");
            continue;
        }
        string_builder note = {.arena = history->arena};
        if (old != i)
            add_phrase(&note, optp_format(history->arena, "moved from place %d to %d", old, i));
        if (before[old].optional != port->optional)
            add_phrase(&note, port->optional ? "now optional" : "now required");
        if (before[old].repeats != port->repeats)
            add_phrase(&note, port->repeats ? "now repeats" : "no longer repeats");
        describe_types(&note, "adds", port->types & ~before[old].types);
        describe_types(&note, "drops", before[old].types & ~port->types);
        if (note.size)
            add_update(history, kinds + MODIFIED, port->name, note.bytes);
    }
    for (int i = 0; i < before_count; i++)
        if (port_index(after, after_count, before[i].name) < 0)
            add_update(history, kinds + DELETED, before[i].name, "");
}

static const char *describe_attribute(optp_arena *arena, const op_attribute *attribute)
{
    const char *kind = attribute_kind_name(attribute->kind);
    if (attribute->default_text)
        return optp_format(arena, "%s, default %s", kind, attribute->default_text);
    return optp_format(arena, "%s, %s", kind, attribute->required ? "required" : "optional");
}

static void compare_attributes(history *history, const op_signature *before,
                               const op_signature *after)
{
    for (int i = 0; i < after->attribute_count; i++) {
        const char *name = after->attributes[i].name;
        const char *now = describe_attribute(history->arena, &after->attributes[i]);
        const op_attribute *old = signature_attribute(before, name);
        const char *was = old ? describe_attribute(history->arena, old) : NULL;
        if (!was)
            add_update(history, OPTP_NEW_ATTRIBUTE, name, now);
        else if (!same(was, now))
            add_update(history, OPTP_MODIFIED_ATTRIBUTE, name,
                       optp_format(history->arena, "%s; was %s", now, was));
    }
    for (int i = 0; i < before->attribute_count; i++)
        if (!signature_attribute(after, before->attributes[i].name))
            add_update(history, OPTP_DELETED_ATTRIBUTE, before->attributes[i].name, "");
}

const optp_list *optp_checkpoint_updates(optp_context *context, const optp_checkpoint *checkpoint)
{
    ENTER_API(context, NULL);
    static const op_signature nothing;
    history history = {&context->arena, OPTP_NEW(&context->arena, optp_list, 1)};
    const op_family *family = op_family_find(context, checkpoint->name);
    op_version *previous = op_family_at(family, checkpoint->version - 1);
    const op_signature *before = previous ? op_version_signature(context, previous) : NULL;
    const op_signature *after =
        op_version_signature(context, op_family_at(family, checkpoint->version));
    if (!before)
        before = &nothing;

    if (after) {
        compare_ports(&history, OPTP_NEW_INPUT, before->inputs, before->input_count, after->inputs,
                      after->input_count);
        compare_ports(&history, OPTP_NEW_OUTPUT, before->outputs, before->output_count,
                      after->outputs, after->output_count);
        compare_attributes(&history, before, after);
    } else {
        add_update(&history, OPTP_BEHAVIOUR_CHANGED, "", "the op was removed");
    }
    for (int i = 0; i < family->behaviour_changes.count; i++) {
        const optp_behaviour_change *change = family->behaviour_changes.items[i];
        if (change->version == checkpoint->version)
            add_update(&history, OPTP_BEHAVIOUR_CHANGED, "", change->note);
    }
    return history.updates;
}
