// Times one call of the C API, from a new context on: call_api file IN OUT, or call_api buffer IN
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <optpipe/job.h>

static double now(void)
{
    struct timespec time;
    timespec_get(&time, TIME_UTC);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static optp_buffer read_whole(const char *path)
{
    FILE *file = fopen(path, "rb");
    long size = file && !fseek(file, 0, SEEK_END) ? ftell(file) : 0;
    void *bytes = size > 0 && !fseek(file, 0, SEEK_SET) ? malloc((size_t)size) : NULL;
    if (!bytes || !fread(bytes, (size_t)size, 1, file)) {
        perror(path);
        exit(EXIT_FAILURE);
    }
    fclose(file);
    return (optp_buffer){bytes, (size_t)size};
}

int main(int argc, char **argv)
{
    bool in_memory = argc > 1 && strcmp(argv[1], "buffer") == 0;
    if (argc != (in_memory ? 3 : 4))
        return EXIT_FAILURE;
    optp_buffer model = in_memory ? read_whole(argv[2]) : (optp_buffer){0}, result = {0};

    double start = now();
    optp_context *context = optp_context_create(NULL);
    bool done = in_memory ? optp_optimize(context, model.bytes, model.size, NULL, &result)
                          : optp_optimize_file(context, argv[2], argv[3], NULL);
    if (!done)
        fprintf(stderr, "%s\n", optp_error_message(context));
    optp_buffer_free(context, &result);
    optp_context_free(context);
    printf("seconds=%f\n", now() - start);

    free(model.bytes);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}
