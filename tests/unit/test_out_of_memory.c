// Fails each allocation of a task in turn. That must give an error, leave nothing behind, and leave
// the context fit to do the task again.
#include <dirent.h>
#include <errno.h>
#include <locale.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cJSON.h>
#include <cmocka.h>

#include "optpipe/optpipe.h"

// Under the address sanitizer, arenas pass every small request on, which makes far too many to try.
#ifdef __SANITIZE_ADDRESS__
enum { MOST_TRIES = 40 };
#else
enum { MOST_TRIES = 5000 };
#endif

static char folder[] = "/tmp/optpipe-memory-XXXXXX";
static long allocations, failing = -1, live;

static void *allocate_plainly(size_t size)
{
    errno = allocations == failing ? ENOMEM : errno;
    if (allocations++ == failing)
        return NULL;
    live++;
    return malloc(size);
}

static void release_plainly(void *memory)
{
    live -= memory != NULL;
    free(memory);
}

static void *allocate(void *user, size_t size)
{
    (void)user;
    return allocate_plainly(size);
}

static void release(void *user, void *memory)
{
    (void)user;
    release_plainly(memory);
}

static const optp_allocator allocator = {allocate, release, NULL};

// What a task may leave behind

static int count_entries(const char *path, const char *prefix)
{
    DIR *listing = opendir(path);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(listing));)
        count += strncmp(entry->d_name, prefix, strlen(prefix)) == 0;
    closedir(listing);
    return count;
}

static bool has_mapped_file(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    bool found = false;
    for (char line[1024]; fgets(line, sizeof line, maps);)
        found = found || strstr(line, folder);
    fclose(maps);
    return found;
}

static void remove_files(const char *prefix)
{
    DIR *listing = opendir(".");
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (strncmp(entry->d_name, prefix, strlen(prefix)) == 0)
            unlink(entry->d_name);
    closedir(listing);
}

static uint64_t hash_of_file(const char *path)
{
    static char bytes[1 << 16];
    FILE *file = path ? fopen(path, "rb") : NULL;
    size_t size = file ? fread(bytes, 1, sizeof bytes, file) : 0;
    if (file)
        fclose(file);
    return optp_hash(bytes, size, 0);
}

// Tasks

typedef struct task {
    const char *name;
    void (*run)(optp_context *context, const struct task *task);
    const char *in, *out, *options[5];
} task;

static void optimize(optp_context *context, const task *task)
{
    optp_optimize_file(context, task->in, task->out, task->options);
}

static void check(optp_context *context, const task *task)
{
    optp_check_files(context, task->in, task->in, NULL);
}

static void inspect(optp_context *context, const task *task)
{
    optp_model *model = optp_model_load(context, task->in, &(optp_load_options){.copy = true}),
               *other = optp_model_load(context, "model.onnxtxt", NULL);
    optp_buffer text;
    optp_model_print(model, 4, &text);
    optp_buffer_free(context, &text);
    optp_model_validate(model);
    optp_model_summarize(model);
    optp_model_diff(model, other, true);
    optp_fix_dynamic_dims(model, 8);
    optp_model_cost(model, &(optp_cost){0});
    optp_model_free(other);
    optp_model_free(model);
}

// A failure may not pass for a shorter report.
static void report(optp_context *context, const task *task)
{
    optp_model *model = optp_model_load(context, task->in, NULL);
    optp_pipeline *pipeline = optp_pipeline_load(context, "minimal");
    optp_pipeline_run(pipeline, model);
    optp_pipeline_report(pipeline);
    optp_pipeline_free(pipeline);
    if (!optp_error(context)) {
        optp_buffer saved;
        optp_model_save_buffer(model, NULL, &saved);
        optp_buffer_free(context, &saved);
    }
    optp_model_free(model);
}

static const task tasks[] = {
    {"text", optimize, "model.onnxtxt", "out.onnxtxt", {"pipeline=minimal"}},
    {"onnx", optimize, "model.onnx", "out.onnx"},
    {"json", optimize, "model.json", "out.json", {"passes="}},
    {"tflite", optimize, "lite.tflite", "out.tflite"},
    {"tflite as json", optimize, "lite.json", "out.json", {"passes="}},
    {"external data", optimize, "external.onnx", "out.onnx", {"passes=fold-constants"}},
    {"reused data", optimize, "external.onnx", "out.onnx", {"passes=", "external-data=reuse"}},
    {"configs", optimize, "model.onnx", "out.onnx", {"pipeline=rules.json", "target=chip.json"}},
    {"opset", optimize, "model.onnx", "out.onnx", {"passes=", "opset=23", "dtype=fp16"}},
    {"cut", optimize, "model.onnx", "out.onnx", {"passes=", "outputs=y", "dim=n=2", "check"}},
    {"check", check, "model.onnx"},
    {"inspect", inspect, "external.onnx"},
    {"report", report, "model.onnx"},
};

// Returns the number of allocations that the task made.
static long attempt(const task *task, long to_fail, uint64_t *expected)
{
    int descriptors = count_entries("/proc/self/fd", "");
    long live_before = live;
    optp_context *context = optp_context_create(&allocator);
    allocations = 0;
    failing = to_fail;
    task->run(context, task);
    long made = allocations;
    failing = -1;
    if (optp_error(context) != (to_fail < 0 ? OPTP_OK : OPTP_OUT_OF_MEMORY))
        fail_msg("allocation %ld gave '%s'", to_fail, optp_error_message(context));
    assert_int_equal(count_entries("/proc/self/fd", ""), descriptors);
    assert_int_equal(count_entries(".", ".optpipe"), 0);
    assert_false(has_mapped_file());
    assert_true(uselocale((locale_t)0) == LC_GLOBAL_LOCALE);

    if (to_fail >= 0) {
        assert_int_equal(count_entries(".", "out"), 0);
        optp_clear_error(context);
        task->run(context, task);
        if (optp_error(context) || hash_of_file(task->out) != *expected)
            fail_msg("after allocation %ld, a second try gave another result: '%s'", to_fail,
                     optp_error_message(context));
    }
    *expected = hash_of_file(task->out);
    remove_files("out");
    optp_context_free(context);
    assert_int_equal(live, live_before);
    return made;
}

static long stride_for(long count)
{
    const char *asked = getenv("OPTPIPE_MEMORY_TRIES");
    return 1 + count / (asked ? strtol(asked, NULL, 10) : MOST_TRIES);
}

static void each_allocation_of_a_task_may_fail(void **state)
{
    uint64_t expected;
    long count = attempt(*state, -1, &expected);
    print_message("%ld allocations\n", count);
    for (long i = stride_for(count) / 2; i < count; i += stride_for(count))
        attempt(*state, i, &expected);
}

static void each_allocation_of_a_context_may_fail(void **state)
{
    (void)state;
    allocations = 0;
    optp_context_free(optp_context_create(&allocator));
    long count = allocations;
    for (failing = 0; failing < count; failing += stride_for(count)) {
        allocations = 0;
        assert_null(optp_context_create(&allocator));
        assert_int_equal(live, 0);
    }
    failing = -1;
}

// Inputs

static void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    fputs(text, file);
    fclose(file);
}

static const char *model_with_large_weight(optp_arena *arena)
{
    const char *numbers = "0";
    for (int i = 1; i < 300; i++)
        numbers = optp_format(arena, "%s, %d", numbers, i);
    return optp_format(arena,
                       "<ir_version: 8, opset_import: [\"\" : 17, \"my\" : 1]>"
                       "g (float[300] x) => (float[300] y) <float[300] w = {%s}>"
                       "{ n = Neg (w) s = Add (x, n) y = my.Scale (s, w) }"
                       "<domain: \"my\", opset_import: [\"\" : 17]>"
                       "Scale (a, b) => (c) { c = Mul (a, b) }",
                       numbers);
}

static int make_inputs(void **state)
{
    (void)state;
    optp_context *context = optp_context_create(NULL);
    optp_model *model = optp_model_load(context, "tests/fuzz/sample.onnxtxt", NULL),
               *lite = optp_model_load(context, "tests/json/tflite-v1.json", NULL);
    if (!mkdtemp(folder) || chdir(folder))
        return 1;
    optp_model_save(model, "model.onnxtxt", NULL);
    optp_model_save(model, "model.onnx", NULL);
    optp_model_save(model, "model.json", NULL);
    optp_model_save(lite, "lite.tflite", NULL);
    optp_model_save(lite, "lite.json", NULL);
    write_file("large.onnxtxt", model_with_large_weight(optp_context_arena(context)));
    optp_optimize_file(context, "large.onnxtxt", "external.onnx",
                       (const char *[]){"passes=", "external-data=always", NULL});
    write_file("chip.json", "{\"extends\": \"embedded\", \"ops\": {\"Softmax\": false, \"Exp\": "
                            "true, \"ReduceMax\": true, \"If\": \"1-: float bool\"}}");
    write_file(
        "rules.json",
        "{\"passes\": [{\"include\": \"minimal\"}, {\"repeat\": [\"lower\"]},"
        "{\"name\": \"own\", \"ops\": {\"Abs\": \">=6\", \"Neg\": 13}, \"rules\": "
        "[{\"name\": \"r\", \"pattern\": \"Abs(&Neg(x))\", \"replacement\": \"Abs(x)\"}]}]}");
    optp_status status = optp_error(context);
    optp_context_free(context);
    cJSON_InitHooks(&(cJSON_Hooks){allocate_plainly, release_plainly});
    return status;
}

static int remove_inputs(void **state)
{
    (void)state;
    remove_files("");
    return rmdir(folder);
}

int main(void)
{
    struct CMUnitTest tests[1 + OPTP_COUNT(tasks)] = {
        cmocka_unit_test(each_allocation_of_a_context_may_fail)};
    for (int i = 0; i < OPTP_COUNT(tasks); i++)
        tests[1 + i] = (struct CMUnitTest){tasks[i].name, each_allocation_of_a_task_may_fail,
                                           .initial_state = (void *)&tasks[i]};
    return cmocka_run_group_tests(tests, make_inputs, remove_inputs);
}
