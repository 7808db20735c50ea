// Turning a term into staged nodes, each in the form that its op has in the model.
#include "base/text.h"
#include "rewrite/rewriter.h"

enum { ONE_RESULT_OR_FOLDED = 0 };

// A call's arguments, evaluated but not yet in their slots.
typedef struct {
    optp_list positional;
    struct named_argument named[MAX_ARGUMENTS];
    int named_count;
    bool all_constant;
} call_arguments;

static optp_value *build_term(optp_rewriter *rw, const term *term);

static void add_argument(optp_rewriter *rw, call_arguments *arguments, const char *key,
                         optp_value *value)
{
    if (key)
        arguments->named[arguments->named_count++] = (struct named_argument){key, value};
    else
        optp_list_add(rw->scratch, &arguments->positional, value);
    if (value && !optp_value_constant(value))
        arguments->all_constant = false;
}

static call_arguments build_arguments(optp_rewriter *rw, const term *call)
{
    call_arguments arguments = {.all_constant = true};
    for (int i = 0; i < call->parts.count; i++) {
        const term *part = call->parts.items[i];
        const binding *spread = part->kind == TERM_SPREAD ? binding_find(rw, part->name) : NULL;
        for (int item = 0; spread && item < spread->list_count; item++)
            add_argument(rw, &arguments, NULL, spread->list[item]);
        if (!spread)
            add_argument(rw, &arguments, part->key, build_term(rw, part));
    }
    return arguments;
}

static const optp_node *node_named(optp_rewriter *rw, const char *name)
{
    const optp_node *node = optp_value_producer(binding_find(rw, name)->value);
    if (!node && same(name, "root"))
        node = rw->edits.root;
    if (!node)
        fail(rw->context, OPTP_BAD_CONFIG, "in the rule '%s', '%s' is not a node", rw->rule->name,
             name);
    return node;
}

// Each argument goes where this version of the op takes it. `like` fills the slots that are left.
static placed_call place(optp_rewriter *rw, const optp_op *op, const call_arguments *arguments,
                         const optp_node *like)
{
    int given = arguments->positional.count,
        inherited = like && like->op == op ? like->operand_count : 0;
    int room = given + inherited + op->signature->input_count;
    placed_call call = {op, OPTP_NEW(rw->scratch, optp_value *, room), room};
    for (int i = 0; i < given || i < inherited; i++)
        call.operands[i] = i < given ? arguments->positional.items[i] : like->operands[i].value;

    for (int i = 0; i < arguments->named_count; i++) {
        const char *name = argument_name(op, arguments->named[i].name);
        optp_value *value = arguments->named[i].value;
        int index = signature_input_index(op->signature, name);
        if (index >= 0)
            call.operands[index] = value;
        else if (signature_attribute(op->signature, name))
            call.attributes[call.attribute_count++] = (struct named_argument){name, value};
        else if (value &&
                 !same_elements(optp_value_constant(value), later_default(rw->context, op, name)))
            optp_decline(
                rw, optp_format(rw->scratch, "%s %d has no '%s'", op->name, op->version, name));
    }
    while (call.operand_count && !call.operands[call.operand_count - 1])
        call.operand_count--;
    if (call.operand_count && !signature_input(op->signature, call.operand_count - 1))
        optp_decline(rw,
                     optp_format(rw->scratch, "%s %d takes fewer operands", op->name, op->version));
    return call;
}

void set_attributes(optp_rewriter *rw, optp_node *node, const placed_call *call)
{
    for (int i = 0; i < call->attribute_count && !rw->edits.declined; i++) {
        const optp_value *value = call->attributes[i].value;
        const op_attribute *declared =
            signature_attribute(call->op->signature, call->attributes[i].name);
        const optp_tensor *tensor = optp_value_constant(value);
        if (!value || same_elements(tensor, declared->default_value))
            continue;
        if (tensor && declared->kind == OPTP_ATTRIBUTE_TENSOR)
            tensor = constant_narrowed(rw, value, OPTP_UNDEFINED);
        if (tensor &&
            (declared->kind == OPTP_ATTRIBUTE_FLOAT || declared->kind == OPTP_ATTRIBUTE_FLOATS))
            tensor = constant_narrowed(rw, value, OPTP_FLOAT);
        if (!tensor || !node_set_attribute(node, declared->name, tensor))
            optp_decline(rw, optp_format(rw->scratch, "%s %d needs a fitting constant for '%s'",
                                         call->op->name, call->op->version, declared->name));
    }
}

// The dtype that an operand's slot calls for, or OPTP_UNDEFINED if it leaves the choice open.
static optp_dtype slot_dtype(optp_rewriter *rw, const placed_call *call, int index)
{
    const op_port *port = signature_input(call->op->signature, index);
    bool dtype_is_unknown = false;
    for (int i = 0; port->variable && i < call->operand_count; i++) {
        const optp_value *other = call->operands[i];
        if (!other || as_loose(other) ||
            signature_input(call->op->signature, i)->variable != port->variable)
            continue;
        if (optp_value_type(other)->dtype)
            return optp_value_type(other)->dtype;
        dtype_is_unknown = true;
    }
    if (dtype_is_unknown && !as_loose(call->operands[index])->nominal)
        optp_decline(rw, "the dtype that a number must have is not known");
    return type_set_only(port->types);
}

static bool is_given(const placed_call *call, const char *attribute)
{
    for (int i = 0; i < call->attribute_count; i++)
        if (same(call->attributes[i].name, attribute))
            return true;
    return false;
}

static optp_node *stage_call(optp_rewriter *rw, const placed_call *call, const optp_node *like,
                             int result_count)
{
    optp_node *node = node_create(staging_region(rw), call->op, call->operand_count, result_count);
    for (int i = 0; i < call->operand_count; i++) {
        if (as_loose(call->operands[i]))
            call->operands[i] = settle(rw, call->operands[i], slot_dtype(rw, call, i));
        node_set_operand(node, i, call->operands[i]);
    }
    for (int i = 0; i < result_count; i++)
        node_add_result(node, i, "");
    set_attributes(rw, node, call);
    if (like) {
        for (int i = 0; i < like->attribute_count; i++)
            if (!is_given(call, like->attributes[i].name))
                copy_attribute(rw, node, &like->attributes[i]);
        node->name = like->name;
        node->extras = like->extras;
        inherit_result_types(rw, node, like);
    }
    const char *detail, *fault = node_signature_fault(node, &detail);
    if (fault)
        optp_decline(rw,
                     optp_format(rw->scratch, "the new %s %s %s", call->op->name, fault, detail));
    if (rw->edits.declined)
        return NULL;
    stage_node(rw, node);
    return node;
}

// A fold leaves no node, so it can use an op or a dtype that the model's opset lacks.
static const optp_op *op_for_folding(optp_rewriter *rw, const optp_op *op)
{
    if (*op->domain || (op->family && op->family->behaviour_changes.count))
        return op;
    opset_import newest = {"", domain_newest_version(rw->context, "")};
    return model_op(rw->model, &(opset_imports){&newest, 1}, "", op->type, "");
}

static const optp_op *callee_op(optp_rewriter *rw, const term *call)
{
    if (call->name)
        return node_named(rw, call->name)->op;
    return op_to_emit(rw, call->families.items[0]);
}

// The first result of the new node, or the folded constant.
static optp_value *build_call(optp_rewriter *rw, const term *call, int result_count)
{
    call_arguments arguments = build_arguments(rw, call);
    if (rw->edits.declined)
        return NULL;
    if (call->name && same(call->name, "Along") && arguments.positional.count == 3)
        return fold_along(rw, arguments.positional.items[0], arguments.positional.items[1],
                          arguments.positional.items[2]);

    const optp_node *like = call->rest ? node_named(rw, call->rest) : NULL;
    const optp_op *op = callee_op(rw, call);
    bool folds = result_count == ONE_RESULT_OR_FOLDED && arguments.all_constant && !like;
    if (folds && !call->name)
        op = op_for_folding(rw, op);
    if (!op->behaviour || op->version < call->since) {
        optp_decline(rw,
                     optp_format(rw->scratch, "the model's opset has no suitable %s", op->name));
        return NULL;
    }
    placed_call placed = place(rw, op, &arguments, like);
    if (rw->edits.declined)
        return NULL;
    if (folds && !(op->traits & (OPTP_QUANTIZES | OPTP_RANDOM | OPTP_STATEFUL)))
        return fold_call(rw, &placed);
    if (result_count == ONE_RESULT_OR_FOLDED)
        result_count = like && like->op == op ? like->result_count : 1;
    optp_node *node = stage_call(rw, &placed, like, result_count);
    for (int i = 1; node && like && like->op == op && i < result_count && i < like->result_count;
         i++)
        if (!like->results[i])
            node->results[i] = NULL;
    return optp_node_result(node, 0);
}

static optp_value *build_term(optp_rewriter *rw, const term *term)
{
    if (rw->edits.declined)
        return NULL;
    switch (term->kind) {
    case TERM_NONE:
        return NULL;
    case TERM_NAME:
        return binding_find(rw, term->name)->value;
    case TERM_LITERAL:
        return loose_create(rw, term->literal, OPTP_UNDEFINED);
    case TERM_CALL:
        return build_call(rw, term, ONE_RESULT_OR_FOLDED);
    default:
        fail(rw->context, OPTP_BAD_CONFIG,
             "the rule '%s' builds a term that only a pattern can have", rw->rule->name);
    }
}

// Runs the statements, and returns the term that is left.
static const term *build_statements(optp_rewriter *rw, const char *text)
{
    const program *program = notation_parse(rw->context, text);
    if (rw->edits.root && !rw->rule->compiled)
        optp_let(rw, "root", optp_node_result(rw->edits.root, 0));
    for (int i = 0; i < program->statements.count; i++) {
        const term *statement = program->statements.items[i];
        optp_let(rw, statement->name, build_term(rw, statement->definition));
    }
    return program->result;
}

optp_value *optp_build(optp_rewriter *rw, const char *text)
{
    return build_term(rw, build_statements(rw, text));
}

optp_node *optp_build_node(optp_rewriter *rw, const char *text, int result_count)
{
    const term *call = build_statements(rw, text);
    if (call->kind != TERM_CALL || result_count < 1)
        fail(rw->context, OPTP_BAD_CONFIG, "\"%s\" does not make a node", text);
    return optp_value_producer(build_call(rw, call, result_count));
}

bool optp_emit(optp_rewriter *rw, const char *text)
{
    optp_node *root = rw->edits.root;
    const term *result = build_statements(rw, text);
    optp_value *value = build_term(rw, result);
    optp_replace(rw, optp_node_result(root, 0), value);

    // A new version of the root stands for its other results too.
    const optp_node *node = optp_value_producer(value);
    if (node && result->rest && node->op == root->op && node_named(rw, result->rest) == root)
        for (int i = 1; i < root->result_count; i++)
            optp_replace(rw, root->results[i], node->results[i]);
    optp_erase(rw, root);
    return optp_commit(rw);
}
