// optpipe IN OUT: load, run a pipeline, save.
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"

typedef struct {
    optp_context *context;
    const char *in, *out;
    const char *pipeline, *report, *dump_dir, *stop_after, *assume_opset, *external_data;
    const char *target, *opset;
    optp_list plugins, passes, skipped, explained;
    bool verify_each, quiet, verbose;
    input_changes inputs;
} request;

static request parse_request(optp_context *context, int argc, char **argv)
{
    request r = {.context = context, .external_data = "auto"};
    const flag flags[] = {
        {"pipeline", "NAME|FILE", "minimal, exact, default, aggressive, or a JSON file",
         .text = &r.pipeline},
        {"passes", "A,B", "run just these passes, once; \"\" for none", .texts = &r.passes},
        {"skip", "A,B", "leave out these passes or rules", .texts = &r.skipped},
        {"plugin", "FILE", "load the passes of a shared library", .texts = &r.plugins},
        {"input-shape", "X:1,3,H,W", "set an input's dims to numbers or names",
         .texts = &r.inputs.shapes},
        {"dim", "NAME=N", "fix a named dim in every input", .texts = &r.inputs.dims},
        {"freeze-weights", NULL, "make constants of the inputs that have defaults",
         .is_set = &r.inputs.freeze_weights},
        {"target", "NAME|FILE", "the runtime: onnx, onnxruntime, embedded, or a JSON profile",
         .text = &r.target},
        {"opset", "N", "move the model up to this opset first", .text = &r.opset},
        {"assume-opset", "N", "treat a newer opset than optpipe knows as N",
         .text = &r.assume_opset},
        {"external-data", "MODE", "auto, always, never or reuse", .text = &r.external_data},
        {"report", "FILE", "write what was done as JSON", .text = &r.report},
        {"explain", "RULE", "say where a rule or pass fires, and why it declines",
         .texts = &r.explained},
        {"verify-each", NULL, "run the verifier after each pass", .is_set = &r.verify_each},
        {"dump-dir", "DIR", "write the model as text there after each step", .text = &r.dump_dir},
        {"stop-after", "N", "make only the first N rewrites", .text = &r.stop_after},
        {"quiet", NULL, "print only errors", .is_set = &r.quiet, .letter = 'q'},
        {"verbose", NULL, "print each step too", .is_set = &r.verbose, .letter = 'v'},
        {NULL},
    };
    optp_list files = parse_flags(context, &optimize_command, flags, argc, argv, 2, 2);
    r.in = files.items[0];
    r.out = files.items[1];
    if (r.pipeline && r.passes.count)
        refuse(context, OPTP_BAD_CONFIG, "give --pipeline or --passes, not both");
    return r;
}

static optp_external_data external_data_mode(const request *r)
{
    static const char *const modes[] = {"auto", "always", "never", "reuse"};
    for (int i = 0; i < OPTP_COUNT(modes); i++)
        if (strcmp(modes[i], r->external_data) == 0)
            return (optp_external_data)i;
    refuse(r->context, OPTP_BAD_CONFIG, "--external-data is auto, always, never or reuse, not '%s'",
           r->external_data);
}

static void log_line(void *user, optp_log_level level, const char *line)
{
    const request *r = user;
    if (level == OPTP_LOG_NOTICE ? !r->quiet || r->explained.count : r->verbose)
        fprintf(stderr, "%s%s\n", isatty(STDERR_FILENO) ? "\r\033[K" : "", line);
}

static bool write_file(optp_context *context, const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "wb");
    bool written = file && fwrite(bytes, 1, size, file) == size;
    if ((file && fclose(file)) || !written)
        optp_set_error(context, OPTP_IO_ERROR, "%s: %s", path, strerror(errno));
    return !optp_error(context);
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

static void apply_to_each(optp_pipeline *pipeline, bool (*apply)(optp_pipeline *, const char *),
                          optp_list names)
{
    for (int i = 0; i < names.count; i++)
        apply(pipeline, names.items[i]);
}

static optp_pipeline *make_pipeline(request *r)
{
    optp_context *context = r->context;
    optp_pipeline *pipeline =
        r->passes.count ? optp_pipeline_create(context)
                        : optp_pipeline_load(context, r->pipeline ? r->pipeline : "default");
    stop_on_error(context);
    apply_to_each(pipeline, optp_pipeline_add_named, split_at_commas(context, &r->passes));
    apply_to_each(pipeline, optp_pipeline_skip, split_at_commas(context, &r->skipped));
    apply_to_each(pipeline, optp_pipeline_explain, split_at_commas(context, &r->explained));
    optp_pipeline_verify_each(pipeline, r->verify_each);
    if (r->stop_after)
        optp_pipeline_stop_after(pipeline, parse_number(context, "stop-after", r->stop_after));
    if (!r->quiet && isatty(STDERR_FILENO))
        optp_pipeline_add_hooks(pipeline, show_progress, clear_progress, pipeline);
    if (r->dump_dir)
        optp_pipeline_add_hooks(pipeline, NULL, dump_step, r);
    return pipeline;
}

static int64_t file_size(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : -1;
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat left, right;
    return strcmp(a, b) == 0 || (stat(a, &left) == 0 && stat(b, &right) == 0 &&
                                 left.st_dev == right.st_dev && left.st_ino == right.st_ino);
}

static void optimize(optp_context *context, int argc, char **argv)
{
    request r = parse_request(context, argc, argv);
    optp_save_options saving = {.external_data = external_data_mode(&r)};
    if (r.report && (is_same_file(r.report, r.in) || is_same_file(r.report, r.out)))
        refuse(context, OPTP_BAD_CONFIG, "the report would overwrite the model '%s'", r.report);
    optp_context_set_log(context, log_line, &r);
    load_plugins(context, &r.plugins);
    if (r.assume_opset)
        optp_assume_opset(context, (int)parse_number(context, "assume-opset", r.assume_opset));
    optp_pipeline *pipeline = make_pipeline(&r);
    const optp_target *target = r.target ? optp_target_load(context, r.target) : NULL;
    optp_pipeline_set_target(pipeline, target);

    int64_t size_before = file_size(r.in);
    optp_model *model = optp_model_load(context, r.in, NULL);
    stop_on_error(context);
    change_inputs(model, &r.inputs);
    if (r.opset)
        optp_model_raise_opset(model, (int)parse_number(context, "opset", r.opset), target);
    if (r.dump_dir && mkdir(r.dump_dir, 0777) && errno != EEXIST)
        refuse(context, OPTP_IO_ERROR, "%s: %s", r.dump_dir, strerror(errno));
    if (r.dump_dir)
        dump(&r, model, 0, "input");
    if (optp_pipeline_run(pipeline, model) && optp_pipeline_count(pipeline))
        mention_overridable_inputs(model);

    // The model goes last, so that any failure leaves OUT as it was.
    const char *report = r.report ? optp_pipeline_report(pipeline) : NULL;
    if (report)
        write_file(context, r.report, report, strlen(report));
    if (optp_model_save(model, r.out, &saving) && !r.quiet)
        print_summary(context, pipeline, size_before, file_size(r.out));
}

const subcommand optimize_command = {
    "", "IN OUT [options]",
    "Optimizes a model. Each file's extension picks its format, and IN may be OUT.", optimize};
