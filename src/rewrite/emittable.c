// Which ops a rule may emit: those of the model's opset and of the target, whose vendor domains the
// model comes to import when a rewrite first uses them.
#include "base/text.h"
#include "rewrite/rewriter.h"
#include "target/target.h"

const optp_target *optp_rewriter_target(const optp_rewriter *rw)
{
    return target_or_default(rw->context, rw->target);
}

// The version at which a domain is imported for the sake of this op.
static int version_to_import(const optp_context *context, const char *domain,
                             const op_family *family)
{
    int newest = domain_newest_version(context, domain);
    return newest ? newest : family->versions[family->version_count - 1].checkpoint->version;
}

static const optp_op *op_in_model(const optp_rewriter *rw, const op_family *family)
{
    const optp_op *op = model_op_named(rw->model, family->name);
    if (!*op->domain || optp_model_opset(rw->model, op->domain))
        return op;
    opset_import import = {op->domain, version_to_import(rw->context, op->domain, family)};
    return model_op(rw->model, &(opset_imports){&import, 1}, op->domain, op->type, "");
}

const optp_op *op_to_emit(const optp_rewriter *rw, const op_family *family)
{
    const optp_node *root = rw->edits.root;
    if (root && root->op->family && root->op->family->twin == family)
        return root->op;
    emitted_op *known = &rw->emitted_ops[family->id % EMITTED_OPS];
    if (known->family != family || known->import_count != rw->model->imports.count)
        *known = (emitted_op){family, op_in_model(rw, family), rw->model->imports.count};
    return known->op;
}

opset_imports imports_with(optp_rewriter *rw, const optp_list *nodes)
{
    opset_imports imports = rw->model->imports;
    for (int i = 0; i < nodes->count; i++) {
        const optp_node *node = nodes->items[i];
        const optp_op *op = node->op;
        if (node->is_copy || !op->family || !*canonical_domain(op->domain) ||
            imports_version(&imports, op->domain))
            continue;
        opset_imports longer = {0};
        for (int j = 0; j < imports.count; j++)
            *APPEND(rw->model->arena, longer.items, longer.count) = imports.items[j];
        *APPEND(rw->model->arena, longer.items, longer.count) =
            (opset_import){op->domain, version_to_import(rw->context, op->domain, op->family)};
        imports = longer;
    }
    return imports;
}

bool optp_can_emit(const optp_rewriter *rw, const char *op, optp_dtype dtype)
{
    const op_family **named = &rw->named_ops[(uintptr_t)op % NAMED_OPS];
    if (!*named || !same((*named)->name, op))
        *named = op_family_require(rw->context, op);
    return target_has_op(optp_rewriter_target(rw), rw->model, op_to_emit(rw, *named), dtype);
}

bool optp_target_runs(const optp_rewriter *rw, const optp_node *node)
{
    return optp_target_has_node(optp_rewriter_target(rw), node);
}
