// Eight contexts on eight threads, each of which must make the same bytes. For ThreadSanitizer.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include <optpipe/optpipe.h>

enum { THREADS = 8, ROUNDS = 4 };

typedef struct {
    pthread_t thread;
    const char *path;
    uint64_t hash;
} worker;

static void *work(void *argument)
{
    worker *self = argument;
    for (int i = 0; i < ROUNDS; i++) {
        optp_context *context = optp_context_create(NULL);
        optp_job *job = optp_job_create(context, (const char *[]){"target=onnxruntime", NULL});
        optp_model *model = optp_model_load(context, self->path, NULL);
        optp_job_run(job, model);
        optp_pipeline_report(optp_job_pipeline(job));
        optp_buffer saved = {0};
        self->hash =
            optp_model_save_buffer(model, NULL, &saved) ? optp_hash(saved.bytes, saved.size, 0) : 0;
        optp_buffer_free(context, &saved);
        optp_context_free(context);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i].path = argv[argc - 1];
        pthread_create(&workers[i].thread, NULL, work, &workers[i]);
    }
    int agreeing = 0;
    for (int i = 0; i < THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
        agreeing += workers[i].hash && workers[i].hash == workers[0].hash;
    }
    printf("%d threads agree\n", agreeing);
    return agreeing == THREADS ? EXIT_SUCCESS : EXIT_FAILURE;
}
