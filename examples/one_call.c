// Optimizes a model in memory with one call: one_call [OPTION...] < in.onnx > out.onnx
#include <stdio.h>
#include <stdlib.h>

#include <optpipe/job.h>

int main(int argc, char **argv)
{
    (void)argc;
    static char model[64 << 20];
    size_t size = fread(model, 1, sizeof model, stdin);

    optp_context *context = optp_context_create(NULL);
    optp_buffer result = {0};
    bool done = optp_optimize(context, model, size, (const char *const *)argv + 1, &result);
    if (done)
        fwrite(result.bytes, 1, result.size, stdout);
    else
        fprintf(stderr, "%s\n", optp_error_message(context));

    optp_buffer_free(context, &result);
    optp_context_free(context);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
