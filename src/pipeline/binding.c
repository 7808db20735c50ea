// Passes that are bound to targets, or excluded from them.
#include "base/text.h"
#include "pipeline/pipeline.h"
#include "target/target.h"

void optp_pipeline_set_target(optp_pipeline *pipeline, const optp_target *target)
{
    if (pipeline)
        pipeline->target = target;
}

static bool is_among(const char *names, const char *name)
{
    for (size_t length; *(names += strspn(names, ", ")); names += length) {
        length = strcspn(names, ", ");
        if (length == strlen(name) && strncmp(names, name, length) == 0)
            return true;
    }
    return false;
}

// The default target is known by its name alone, so that nothing here has to parse it.
static bool suits(const optp_target *target, const char *bound, const char *excluded)
{
    const char *name = target ? target->name : OPTP_DEFAULT_TARGET;
    if (excluded && is_among(excluded, name))
        return false;
    for (int i = 0; bound && target && i < target->bases.count; i++)
        if (is_among(bound, target->bases.items[i]))
            return true;
    return !bound || is_among(bound, name);
}

bool pass_suits_target(const optp_pass *pass, const optp_target *target)
{
    const optp_pass_def *def = pass->registered->def;
    return suits(target, def->targets, def->excluded_targets) &&
           suits(target, pass->targets, pass->excluded_targets);
}
