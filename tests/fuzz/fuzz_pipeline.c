// Fuzzes the readers of pipelines and of target profiles.
#include "harness.h"

// Both can name other files. With no slash, plain or escaped, those are in the working folder.
static bool may_have_slash(const uint8_t *data, size_t size)
{
    return memchr(data, '/', size) || memmem(data, size, "u002", 4);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (may_have_slash(data, size))
        return 0;
    optp_context *context = fuzz_context();
    optp_target *target = optp_target_parse(context, (const char *)data, size);
    optp_clear_error(context);
    optp_pipeline *pipeline = target ? optp_pipeline_load(context, "default")
                                     : optp_pipeline_parse(context, (const char *)data, size);
    if (target)
        optp_pipeline_set_target(pipeline, target);
    fuzz_pipeline(pipeline);
    optp_target_free(target);
    return 0;
}
