// How far the types that a file declares are believed.
#include <ctype.h>

#include "base/text.h"
#include "infer/sweep.h"

typedef struct {
    const optp_value *last_seen_in;
    bool repeated; // within one input: there it was meant as "any length"
} input_name;

static bool is_placeholder(const char *name)
{
    if (name[0] == '-' && isdigit((unsigned char)name[1]))
        return !name[1 + strspn(name + 1, "0123456789")];
    return !name[0] || same(name, "?") || same(name, "None") || same(name, "unk");
}

void survey_input_names(inference *state)
{
    const optp_region *graph = optp_model_graph(state->model);
    state->names = optp_map_create(state->types);
    for (int i = 0; i < graph->input_count; i++) {
        const optp_type *declared = graph->inputs[i]->label.declared;
        for (int axis = 0; declared && axis < declared->rank; axis++) {
            const char *name = optp_dim_name(declared->dims[axis]);
            if (!name)
                continue;
            void **slot = optp_map_slot(state->names, name, strlen(name));
            if (!*slot)
                *slot = OPTP_NEW(state->types, input_name, 1);
            input_name *seen = *slot;
            seen->repeated |= seen->last_seen_in == graph->inputs[i];
            seen->last_seen_in = graph->inputs[i];
        }
    }
}

// In a region, a name that no input has may stand for another length in each iteration.
static optp_dim believed_dim(const place *at, optp_dim dim)
{
    if (!dim.expr)
        return dim.offset < 0 ? optp_dim_unknown() : dim;
    const char *name = optp_dim_name(dim);
    if (!name)
        return dim_level(dim) == LEVEL_INPUT ? dim_resolved(dim) : optp_dim_unknown();
    const input_name *seen = optp_map_get(at->state->names, name, strlen(name));
    if (is_placeholder(name) || (seen ? seen->repeated : at->level > LEVEL_GRAPH))
        return optp_dim_unknown();
    return dim_resolved(dim);
}

// A sequence's items need not agree on a named dim, so only their constants count.
static optp_type believed(const place *at, const optp_type *declared, bool shapes, bool names)
{
    optp_type type = {.rank = OPTP_UNRANKED};
    if (!declared)
        return type;
    optp_arena *arena = at->state->types;
    type.kind = declared->kind;
    type.dtype = declared->dtype;
    if (shapes && declared->rank >= 0 && declared->rank <= OPTP_MAX_RANK) {
        optp_dim *dims = OPTP_NEW(arena, optp_dim, declared->rank);
        for (int i = 0; i < declared->rank; i++)
            dims[i] = names || !declared->dims[i].expr ? believed_dim(at, declared->dims[i])
                                                       : optp_dim_unknown();
        type.rank = declared->rank;
        type.dims = dims;
    }
    if (declared->item) {
        optp_type item =
            believed(at, declared->item, shapes, names && declared->kind == OPTP_TYPE_OPTIONAL);
        type.item = type_copy(arena, &item);
    }
    return type;
}

optp_type believed_type(const place *at, const optp_type *declared, bool shapes)
{
    return believed(at, declared, shapes, true);
}

const optp_type *declaration_of(const optp_value *value)
{
    for (const optp_use *use = value->first_use; use && !value->label.declared; use = use->next)
        if (!optp_use_node(use))
            return use->node->region->output_labels[optp_use_index(use)].declared;
    return value->label.declared;
}
