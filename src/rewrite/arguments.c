// What lets one term stand for an op at all of its versions.
#include "base/text.h"
#include "rewrite/notation.h"

const char *argument_name(const optp_op *op, const char *name)
{
    // The one argument that was renamed as it became an operand.
    bool old_pad = same(name, "constant_value") && signature_attribute(op->signature, "value");
    return old_pad ? "value" : name;
}

const optp_tensor *later_default(optp_context *context, const optp_op *op, const char *name)
{
    for (int i = 0; i < op->family->version_count; i++) {
        op_version *version = &op->family->versions[i];
        if (version->checkpoint->version <= op->version)
            continue;
        const op_attribute *later =
            signature_attribute(op_version_signature(context, version), name);
        if (later)
            return later->default_value;
    }
    return NULL;
}

bool same_elements(const optp_tensor *a, const optp_tensor *b)
{
    if (!a || !b || a->count != b->count)
        return false;
    if (a->dtype == OPTP_STRING || b->dtype == OPTP_STRING)
        return optp_tensor_equal(a, b);
    bool floats = optp_dtype_is_float(a->dtype) || optp_dtype_is_float(b->dtype);
    for (int64_t i = 0; i < a->count; i++)
        if (floats ? optp_float_at(a, i) != optp_float_at(b, i)
                   : optp_int_at(a, i) != optp_int_at(b, i))
            return false;
    return true;
}
