// The context's table of ops and domains.
#include "base/text.h"
#include "graph/op.h"

bool op_is_tflite(const optp_op *op)
{
    return same(op->domain, TFLITE_DOMAIN);
}

// To a caller, they have been there all along.
static void register_late_ops(const optp_context *context)
{
    optp_context *own = (optp_context *)context;
    bool (*add_ops)(optp_context *) = own->register_late_ops;
    own->register_late_ops = NULL;
    if (add_ops)
        add_ops(own);
}

op_family *op_family_find(const optp_context *context, const char *name)
{
    if (context->register_late_ops && !strncmp(name, TFLITE_DOMAIN ".", sizeof TFLITE_DOMAIN))
        register_late_ops(context);
    return registry_find(&context->ops, name);
}

op_family *op_family_require(optp_context *context, const char *name)
{
    op_family *family = op_family_find(context, name);
    if (!family)
        fail(context, OPTP_BAD_CONFIG, "unknown op '%s'%s", name,
             registry_suggest(context, &context->ops, name));
    return family;
}

static void add_checkpoint(optp_context *context, const optp_checkpoint *checkpoint)
{
    op_family *family = op_family_find(context, checkpoint->name);
    if (!family) {
        family = OPTP_NEW(&context->arena, op_family, 1);
        *family = (op_family){.name = checkpoint->name, .id = context->ops.entries.count};
        registry_add(context, &context->ops, "op", family->name, family);
    }
    int count = family->version_count;
    int previous = count ? family->versions[count - 1].checkpoint->version : 0;
    if (checkpoint->version <= previous)
        fail(context, OPTP_BAD_CONFIG, "the op '%s' needs a version above %d, not %d", family->name,
             previous, checkpoint->version);
    APPEND(&context->arena, family->versions, family->version_count)->checkpoint = checkpoint;
}

bool optp_register_checkpoints(optp_context *context, const optp_checkpoint *checkpoints, int count)
{
    ENTER_API(context, false);
    for (int i = 0; i < count; i++)
        add_checkpoint(context, &checkpoints[i]);
    return true;
}

bool optp_register_behaviours(optp_context *context, const optp_behaviour *behaviours, int count)
{
    ENTER_API(context, false);
    for (int i = 0; i < count; i++) {
        op_family *family = op_family_require(context, behaviours[i].name);
        if (family->behaviour)
            fail(context, OPTP_BAD_CONFIG, "the op '%s' already has a behaviour", family->name);
        family->behaviour = &behaviours[i];
    }
    return true;
}

bool optp_register_behaviour_changes(optp_context *context, const optp_behaviour_change *changes,
                                     int count)
{
    ENTER_API(context, false);
    for (int i = 0; i < count; i++)
        optp_list_add(&context->arena,
                      &op_family_require(context, changes[i].name)->behaviour_changes, &changes[i]);
    return true;
}

bool optp_register_domain(optp_context *context, const char *domain, int newest_version)
{
    ENTER_API(context, false);
    registry_add(context, &context->domains, "domain", canonical_domain(domain),
                 arena_copy(&context->arena, &newest_version, sizeof newest_version));
    return true;
}

int domain_newest_version(const optp_context *context, const char *domain)
{
    const int *newest = registry_find(&context->domains, canonical_domain(domain));
    return newest ? *newest : 0;
}

bool optp_assume_opset(optp_context *context, int opset)
{
    ENTER_API(context, false);
    int newest = domain_newest_version(context, "");
    if (opset < 1 || opset > newest)
        fail(context, OPTP_BAD_CONFIG, "cannot assume opset %d: the known ones are 1 to %d", opset,
             newest);
    context->assumed_opset = opset;
    return true;
}

const char *canonical_domain(const char *domain)
{
    return same(domain, "ai.onnx") ? "" : domain;
}

op_version *op_family_at(const op_family *family, int opset)
{
    for (int i = family->version_count - 1; i >= 0; i--)
        if (family->versions[i].checkpoint->version <= opset)
            return &family->versions[i];
    return NULL;
}

const op_signature *op_version_signature(optp_context *context, op_version *version)
{
    if (!version->signature && !same(version->checkpoint->signature, "removed"))
        version->signature = signature_parse(context, version->checkpoint);
    return version->signature;
}

const char *optp_op_name(const optp_op *op)
{
    return op->name;
}

int optp_op_version(const optp_op *op)
{
    return op->version;
}

unsigned optp_op_traits(const optp_op *op)
{
    return op->traits;
}

const char *optp_registered_op(const optp_context *context, int index)
{
    register_late_ops(context);
    const optp_list *families = &context->ops.entries;
    return index < families->count ? ((const op_family *)families->items[index])->name : NULL;
}

const optp_checkpoint *optp_op_checkpoint(const optp_context *context, const char *name, int index)
{
    const op_family *family = op_family_find(context, name);
    return family && index < family->version_count ? family->versions[index].checkpoint : NULL;
}

bool optp_require_op(optp_context *context, const char *name)
{
    ENTER_API(context, false);
    return op_family_require(context, name);
}
