// A model: its life, its imports, the ops that it uses, and its weights.
#include "base/text.h"
#include "graph/graph.h"

optp_model *model_create(optp_context *context)
{
    optp_arena *arena = optp_arena_create(scratch(context));
    optp_model *model = OPTP_NEW(arena, optp_model, 1);
    model->context = context;
    model->arena = arena;
    model->node_arena = optp_arena_create(arena);
    model->part_arena = optp_arena_create(arena);
    model->part_arena->adopts_nothing = true;
    model->ops = optp_map_create(arena);
    optp_list_add(arena, &model->graphs, region_create(model, NULL));
    return model;
}

optp_model *model_publish(optp_model *model)
{
    arena_move(model->arena, &model->context->arena);
    return model;
}

model_mark model_here(const optp_model *model)
{
    return (model_mark){arena_here(model->node_arena), arena_here(model->part_arena),
                        model->node_id_limit, model->value_id_limit, model->revision};
}

void model_rewind(optp_model *model, const model_mark *mark)
{
    if (model->revision != mark->revision)
        return;
    arena_rewind(model->node_arena, mark->nodes);
    arena_rewind(model->part_arena, mark->parts);
    model->node_id_limit = mark->node_id_limit;
    model->value_id_limit = mark->value_id_limit;
}

void model_touch(optp_model *model)
{
    model->touched = true;
    model->revision++;
}

void optp_model_free(optp_model *model)
{
    if (model)
        optp_arena_free(model->arena);
}

optp_context *optp_model_context(const optp_model *model)
{
    return model ? model->context : NULL;
}

optp_arena *optp_model_arena(optp_model *model)
{
    return model ? model->arena : NULL;
}

optp_region *optp_model_graph(const optp_model *model)
{
    return model ? model->graphs.items[0] : NULL;
}

int optp_model_node_id_limit(const optp_model *model)
{
    return model->node_id_limit;
}

int optp_model_value_id_limit(const optp_model *model)
{
    return model->value_id_limit;
}

int imports_version(const opset_imports *imports, const char *domain)
{
    for (int i = imports->count - 1; i >= 0; i--)
        if (same(canonical_domain(imports->items[i].domain), canonical_domain(domain)))
            return imports->items[i].version;
    return 0;
}

int optp_model_opset(const optp_model *model, const char *domain)
{
    return imports_version(&model->imports, domain);
}

bool optp_model_is_tflite(const optp_model *model)
{
    return optp_model_opset(model, TFLITE_DOMAIN) && !optp_model_opset(model, "");
}

// Ops are kept by this key; so are functions under opset -1, and opaque twins under -2.
static void **op_slot(optp_model *model, int opset, const char *domain, const char *type,
                      const char *overload)
{
    char brief[128];
    size_t size = sizeof opset + strlen(domain) + strlen(type) + strlen(overload) + 3;
    char *key = size <= sizeof brief ? brief : optp_allocate(scratch(model->context), size, 1);
    memcpy(key, &opset, sizeof opset);
    stpcpy(stpcpy(stpcpy(key + sizeof opset, domain) + 1, type) + 1, overload);
    return optp_map_slot(model->ops, key, size);
}

function **model_function_slot(optp_model *model, const char *domain, const char *name,
                               const char *overload)
{
    return (function **)op_slot(model, -1, canonical_domain(domain), name, overload);
}

static void resolve_in_registry(optp_context *context, optp_op *op, int opset)
{
    int newest = domain_newest_version(context, op->domain);
    // Runtimes take a domain that is used but not imported; with one version, there is no doubt.
    if (!opset && newest == 1)
        opset = 1;
    if (newest && opset > newest)
        opset = *canonical_domain(op->domain) ? 0 : context->assumed_opset;
    // A dot in the type would make another domain's full name.
    const op_family *family = strchr(op->type, '.') ? NULL : op_family_find(context, op->name);
    op_version *version = family ? op_family_at(family, opset) : NULL;
    if (!version || !op_version_signature(context, version))
        return;
    op->family = family;
    op->version = version->checkpoint->version;
    op->signature = version->signature;
    op->behaviour = family->behaviour;
    if (op->behaviour)
        op->traits = op->behaviour->traits;
    // Before opset 7, two operands were aligned by attributes, and not as they broadcast now.
    if (!*canonical_domain(op->domain) && op->version < 7 && op->signature->input_count == 2)
        op->traits &= ~(unsigned)(OPTP_ELEMENTWISE | OPTP_COMMUTATIVE);
}

static optp_op *op_create(optp_model *model, optp_op op)
{
    op.number = model->met_ops.count;
    optp_op *made = arena_copy(model->arena, &op, sizeof op);
    optp_list_add(model->arena, &model->met_ops, made);
    return made;
}

const optp_op *model_opaque_op(optp_model *model, const optp_op *like)
{
    void **slot = op_slot(model, -2, like->domain, like->type, "");
    if (!*slot)
        *slot = op_create(
            model, (optp_op){like->name, like->type, like->domain, "", .traits = OPTP_OPAQUE});
    return *slot;
}

const optp_op *model_op(optp_model *model, const opset_imports *imports, const char *domain,
                        const char *type, const char *overload)
{
    int imported = imports_version(imports, domain), opset = imported < 0 ? 0 : imported;
    void **slot = op_slot(model, opset, domain, type, overload);
    if (*slot)
        return *slot;

    optp_op *op = op_create(model, (optp_op){.traits = OPTP_OPAQUE});
    op->domain = map_key(slot) + sizeof opset;
    op->type = op->domain + strlen(domain) + 1;
    op->overload = op->type + strlen(type) + 1;
    op->name =
        *canonical_domain(domain) ? optp_format(model->arena, "%s.%s", domain, type) : op->type;
    if (!*overload)
        resolve_in_registry(model->context, op, opset);
    // As in runtimes, an op of the registry wins over a function of its name.
    if (!op->family)
        op->function = *model_function_slot(model, domain, type, overload);
    if (op->function)
        op->traits = 0;
    *slot = op;
    return op;
}

const optp_op *model_op_named(optp_model *model, const char *full_name)
{
    const char *dot = strrchr(full_name, '.');
    const char *domain =
        dot ? arena_string(scratch(model->context), full_name, (size_t)(dot - full_name)) : "";
    return model_op(model, &model->imports, domain, dot ? dot + 1 : full_name, "");
}

optp_value *weight_create(optp_region *home, const char *name, const optp_tensor *tensor)
{
    optp_value *weight = value_create(home, name);
    value_set_tensor(weight, tensor);
    return weight;
}

void weight_link(optp_value *weight)
{
    optp_model *model = weight->region->model;
    weight->previous_weight = model->last_weight;
    weight->next_weight = NULL;
    *(model->last_weight ? &model->last_weight->next_weight : &model->first_weight) = weight;
    model->last_weight = weight;
    weight->erased = false;
}

bool weight_is_linked(const optp_value *weight)
{
    return !weight->erased &&
           (weight->previous_weight || weight->region->model->first_weight == weight);
}

void weight_unlink(optp_value *weight)
{
    optp_model *model = weight->region->model;
    optp_value *previous = weight->previous_weight, *next = weight->next_weight;
    *(previous ? &previous->next_weight : &model->first_weight) = next;
    *(next ? &next->previous_weight : &model->last_weight) = previous;
    weight->erased = true;
}

optp_value *optp_model_first_weight(const optp_model *model)
{
    return model->first_weight;
}

optp_value *optp_model_next_weight(const optp_value *weight)
{
    optp_value *next = weight->next_weight;
    while (next && next->erased)
        next = next->next_weight;
    return next;
}

double optp_weight_bytes(const optp_model *model)
{
    double bytes = 0;
    OPTP_EACH_WEIGHT (weight, model)
        bytes += record_of(weight->tensor)->opaque ? 0 : (double)optp_tensor_size(weight->tensor);
    return bytes;
}
