// optpipe IN OUT: load, run a pipeline, save.
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"

typedef struct {
    optp_context *context;
    const char *in, *out, *report, *dump_dir;
    optp_list options; // for the job
    bool quiet, verbose;
} request;

static request parse_request(optp_context *context, int argc, char **argv)
{
    request r = {.context = context};
    optp_list *job = &r.options;
    const flag flags[] = {
        JOB_FLAGS(job),
        {"check", NULL, "run the model before and after, and write it only if they agree",
         .options = job},
        CHECK_FLAGS(job),
        {"external-data", "MODE", "auto, always, never or reuse", .options = job},
        {"report", "FILE", "write what was done as JSON", .text = &r.report},
        {"explain", "RULE", "say where a rule or pass fires, and why it declines", .options = job},
        {"verify-each", NULL, "run the verifier after each pass", .options = job},
        {"dump-dir", "DIR", "write the model as text there after each step", .text = &r.dump_dir},
        {"stop-after", "N", "make only the first N rewrites", .options = job},
        {"quiet", NULL, "print no table and no notices", .is_set = &r.quiet, .letter = 'q'},
        {"verbose", NULL, "print each step too", .is_set = &r.verbose, .letter = 'v'},

        // As onnxsim and onnxslim spell them
        {"overwrite-input-shape", "X:DIMS", .options = job, .option = "input-shape",
         .takes_several = true},
        {"input-shapes", "X:DIMS", .options = job, .option = "input-shape", .takes_several = true},
        {"model-check", .options = job, .option = "check"},
        {"save-as-external-data", .options = job, .option = "external-data=always"},
        {NULL},
    };
    optp_list files = parse_flags(context, &optimize_command, flags, argc, argv, 2, 2);
    r.in = files.items[0];
    r.out = files.items[1];
    optp_list_add(optp_context_arena(context), job, NULL);
    return r;
}

static void log_line(void *user, optp_log_level level, const char *line)
{
    const request *r = user;
    if (level == OPTP_LOG_NOTICE ? !r->quiet : level == OPTP_LOG_EXPLANATION || r->verbose)
        fprintf(stderr, "%s%s\n", isatty(STDERR_FILENO) ? "\r\033[K" : "", line);
}

static bool dump(const request *r, optp_model *model, int number, const char *name)
{
    enum { MOST_ELEMENTS = 64 };
    optp_buffer text = {0};
    const char *path =
        optp_format(optp_context_arena(r->context), "%s/%02d-%s.txt", r->dump_dir, number, name);
    bool dumped = optp_model_print(model, MOST_ELEMENTS, &text) &&
                  write_file(r->context, path, text.bytes, text.size);
    optp_buffer_free(r->context, &text);
    return dumped;
}

static bool dump_step(void *user, const optp_pass *step, int index, optp_model *model)
{
    return dump(user, model, index + 1, optp_pass_name(step));
}

static bool show_progress(void *user, const optp_pass *step, int index, optp_model *model)
{
    (void)model;
    fprintf(stderr, "step %d of %d: %s\r", index + 1, optp_pipeline_count(user),
            optp_pass_name(step));
    return true;
}

static bool clear_progress(void *user, const optp_pass *step, int index, optp_model *model)
{
    (void)user, (void)step, (void)index, (void)model;
    fputs("\033[K", stderr);
    return true;
}

static int64_t file_size(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : -1;
}

static void optimize(optp_context *context, int argc, char **argv)
{
    request r = parse_request(context, argc, argv);
    if (r.report && (is_same_file(r.report, r.in) || is_same_file(r.report, r.out)))
        refuse(context, OPTP_BAD_CONFIG, "the report would overwrite the model '%s'", r.report);
    optp_context_set_log(context, log_line, &r);
    optp_job *job = optp_job_create(context, (const char *const *)r.options.items);
    optp_pipeline *pipeline = optp_job_pipeline(job);
    if (!r.quiet && isatty(STDERR_FILENO))
        optp_pipeline_add_hooks(pipeline, show_progress, clear_progress, pipeline);

    int64_t size_before = file_size(r.in);
    optp_model *model = optp_model_load(context, r.in, NULL);
    stop_on_error(context);
    if (r.dump_dir) {
        if (mkdir(r.dump_dir, 0777) && errno != EEXIST)
            refuse(context, OPTP_IO_ERROR, "%s: %s", r.dump_dir, strerror(errno));
        dump(&r, model, 0, "input");
        optp_pipeline_add_hooks(pipeline, NULL, dump_step, &r);
    }
    optp_job_run(job, model);

    // The model goes last, so that any failure leaves OUT as it was.
    const char *report = r.report ? optp_pipeline_report(pipeline) : NULL;
    if (report)
        write_file(context, r.report, report, strlen(report));
    if (optp_job_save(job, model, r.out) && !r.quiet)
        print_summary(context, pipeline, size_before, file_size(r.out));
}

const subcommand optimize_command = {
    "", "IN OUT [options]",
    "Optimizes a model. Each file's extension picks its format, and IN may be OUT.", optimize};
