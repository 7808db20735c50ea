// A target's table, and looking ops and nodes up in it.
#include "target/target.h"

#include "base/text.h"

optp_target *target_create(optp_context *context)
{
    optp_arena *arena = optp_arena_create(scratch(context));
    optp_target *target = OPTP_NEW(arena, optp_target, 1);
    *target = (optp_target){.context = context, .arena = arena, .name = ""};
    return target;
}

op_support *target_entry(optp_target *target, const op_family *family)
{
    if (family->id >= target->op_limit) {
        int limit = target->context->ops.entries.count;
        op_support *ops = OPTP_NEW(target->arena, op_support, limit);
        for (int i = 0; i < target->op_limit; i++)
            ops[i] = target->ops[i];
        target->ops = ops;
        target->op_limit = limit;
    }
    return &target->ops[family->id];
}

static op_support support_of(const optp_target *target, const op_family *family)
{
    return family && family->id < target->op_limit ? target->ops[family->id] : (op_support){0};
}

static void copy_base(optp_target *target, const optp_target *base)
{
    for (int i = 0; i <= base->bases.count; i++) {
        const char *name = i ? base->bases.items[i - 1] : base->name;
        optp_list_add(target->arena, &target->bases, optp_format(target->arena, "%s", name));
    }
    for (int id = 0; id < base->op_limit; id++) {
        const op_family *family = base->context->ops.entries.items[id];
        for (int i = 0; i < base->ops[id].count; i++)
            optp_target_insert(target, family->name, base->ops[id].rows[i]);
    }
}

optp_target *optp_target_create(optp_context *context, const char *name, const optp_target *base)
{
    ENTER_API(context, NULL);
    optp_target *target = target_create(context);
    target->name = optp_format(target->arena, "%s", name);
    if (base)
        copy_base(target, base);
    arena_move(target->arena, &context->arena);
    return target;
}

void optp_target_free(optp_target *target)
{
    if (target)
        optp_arena_free(target->arena);
}

const char *optp_target_name(const optp_target *target)
{
    return target->name;
}

bool optp_target_insert(optp_target *target, const char *op, optp_support support)
{
    ENTER_API(target ? target->context : NULL, false);
    op_support *entry = target_entry(target, op_family_require(target->context, op));
    if (support.first_version < 1 || support.last_version < support.first_version)
        fail(target->context, OPTP_BAD_CONFIG, "%d to %d is no range of versions of %s",
             support.first_version, support.last_version, op);
    *APPEND(target->arena, entry->rows, entry->count) = support;
    return true;
}

bool optp_target_remove(optp_target *target, const char *op)
{
    ENTER_API(target ? target->context : NULL, false);
    *target_entry(target, op_family_require(target->context, op)) = (op_support){0};
    return true;
}

static bool set_allows(type_set types, optp_dtype dtype)
{
    return dtype <= OPTP_UNDEFINED || dtype >= OPTP_DTYPE_COUNT || (types & DTYPE_BIT(dtype));
}

static bool supports(op_support support, int version, optp_dtype dtype, int opset)
{
    for (const optp_support *row = support.rows; support.count--; row++)
        if ((!version || (version >= row->first_version && version <= row->last_version)) &&
            (!row->last_opset || opset <= row->last_opset) && set_allows(row->dtypes, dtype))
            return true;
    return false;
}

bool optp_target_has(const optp_target *target, const char *op, int version, optp_dtype dtype)
{
    return target &&
           supports(support_of(target, op_family_find(target->context, op)), version, dtype, 0);
}

const optp_support *optp_target_get(const optp_target *target, const char *op, int index)
{
    op_support support = support_of(target, op_family_find(target->context, op));
    return index >= 0 && index < support.count ? &support.rows[index] : NULL;
}

const optp_list *optp_target_list(optp_target *target)
{
    ENTER_API(target ? target->context : NULL, NULL);
    target->listed.count = 0;
    for (int id = 0; id < target->op_limit; id++)
        if (target->ops[id].count)
            optp_list_add(target->arena, &target->listed, target->context->ops.names.items[id]);
    return &target->listed;
}

// Counts through the inputs and then the outputs. -1 if no port has a choice of dtypes.
static int main_port(const op_signature *signature, type_set *types)
{
    for (int i = 0; i < signature->input_count + signature->output_count; i++) {
        int output = i - signature->input_count;
        *types = (output < 0 ? signature->inputs[i] : signature->outputs[output]).types;
        if (__builtin_popcountll(*types & (DTYPE_BIT(OPTP_DTYPE_COUNT) - 1)) > 1)
            return i;
    }
    *types = OPTP_ALL_DTYPES;
    return -1;
}

static optp_dtype tensor_dtype(const optp_value *value)
{
    const optp_type *type = optp_value_type(value);
    return type->kind == OPTP_TYPE_TENSOR ? type->dtype : OPTP_UNDEFINED;
}

optp_dtype target_dtype_of(const optp_node *node)
{
    const op_signature *signature = node->op->signature;
    if (!signature)
        return OPTP_UNDEFINED;
    type_set allowed;
    int port = main_port(signature, &allowed), output = port - signature->input_count;
    const optp_value *value = port < 0     ? NULL
                              : output < 0 ? optp_node_operand(node, port)
                                           : optp_node_result(node, output);
    return tensor_dtype(value);
}

// A profile of ONNX runtimes has no say over a model in another dialect altogether.
static bool has_no_say(const optp_target *target, const optp_model *model, const optp_op *op)
{
    size_t length = strlen(op->domain);
    if (optp_model_opset(model, "") || !optp_model_opset(model, op->domain))
        return false;
    for (int id = 0; id < target->op_limit; id++)
        if (target->ops[id].count &&
            strncmp(target->context->ops.names.items[id], op->name, length + 1) == 0)
            return false;
    return true;
}

bool target_has_op_at(const optp_target *target, const optp_op *op, optp_dtype dtype, int opset)
{
    return supports(support_of(target, op->family), op->version, dtype, opset);
}

bool target_has_op(const optp_target *target, const optp_model *model, const optp_op *op,
                   optp_dtype dtype)
{
    if (!op->signature)
        return false;
    type_set allowed;
    main_port(op->signature, &allowed);
    return set_allows(allowed, dtype) &&
           (target_has_op_at(target, op, dtype, optp_model_opset(model, op->domain)) ||
            has_no_say(target, model, op));
}

bool optp_target_has_node(const optp_target *target, const optp_node *node)
{
    const op_signature *signature = node->op->signature;
    if (!signature)
        return false;
    for (int i = 0; i < node->operand_count; i++) {
        const op_port *port = signature_input(signature, i);
        if (port && !set_allows(port->types, tensor_dtype(node->operands[i].value)))
            return false;
    }
    return target_has_op(target, node->region->model, node->op, target_dtype_of(node));
}
