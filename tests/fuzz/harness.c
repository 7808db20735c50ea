// Takes an input through the library, and aborts on whatever no input should cause.
#include "harness.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MEMORY_CAP = 512 << 20,
    MEMORY_FOR_A_RUN = 8 << 20,
    INPUTS_PER_CONTEXT = 2000, // a context keeps each rule that it has parsed
    MOST_REWRITES = 200,       // for rules that were written to undo each other
};

static optp_context *context;
static optp_pipeline *default_pipeline, *aggressive_pipeline;
static optp_target *targets[2];
static size_t bytes_in_use, refused_above = SIZE_MAX;

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "finding: %s: %s\n", what, context ? optp_error_message(context) : "");
    abort();
}

static void *allocate(void *user, size_t size)
{
    (void)user;
    if (bytes_in_use + size > refused_above)
        return NULL;
    require(size < MEMORY_CAP && bytes_in_use + size < MEMORY_CAP, "too much memory");
    void *memory = malloc(size);
    bytes_in_use += malloc_usable_size(memory);
    return memory;
}

static void release(void *user, void *memory)
{
    (void)user;
    bytes_in_use -= malloc_usable_size(memory);
    free(memory);
}

static void read_line(void *user, optp_log_level level, const char *line)
{
    (void)user, (void)level;
    require(!strpbrk(line, "\n\r\x1b"), "a control character in the log");
}

optp_context *fuzz_context(void)
{
    static unsigned inputs;
    if (inputs++ % INPUTS_PER_CONTEXT == 0) {
        optp_context_free(context);
        context = NULL;
        require(bytes_in_use == 0, "a leak");
        context = optp_context_create(&(optp_allocator){allocate, release, NULL});
        optp_context_set_log(context, read_line, NULL);
        default_pipeline = optp_pipeline_load(context, "default");
        aggressive_pipeline = optp_pipeline_load(context, "aggressive");
        targets[0] = optp_target_load(context, "onnxruntime");
        targets[1] = optp_target_load(context, "embedded");
        require(!optp_error(context), "no built-in configs");
    }
    optp_clear_error(context);
    return context;
}

// Whether the last call succeeded. A refusal is no finding, so long as it gives a cause.
static bool accepted(void)
{
    optp_status status = optp_error(context);
    require(status != OPTP_OUT_OF_MEMORY, "too much memory");
    require(!status || *optp_error_message(context), "an error without a message");
    optp_clear_error(context);
    return !status;
}

// Another format may refuse damage that the model's own carries along unread.
static void write_and_read_back(optp_model *model, const char *format, bool is_own)
{
    optp_buffer written;
    optp_model_save_buffer(model, format, &written);
    if (!accepted())
        return;
    optp_model *again = optp_model_load_buffer(context, written.bytes, written.size, format);
    require(again || !is_own, "what was written cannot be read");
    accepted();
    optp_model_free(again);
    optp_buffer_free(context, &written);
}

static void optimize_and_write(optp_model *model, const char *format)
{
    optp_model_verify(model);
    bool was_sound = accepted();
    if (!optp_pipeline_run(default_pipeline, model))
        require(optp_error(context) != OPTP_BAD_CONFIG, "a fault in a built-in rule");
    accepted();
    require(!was_sound || optp_model_verify(model), "a sound model was broken");
    write_and_read_back(model, format, true);
}

// A run may take half of the machine's memory, so here it is cut short instead.
static void run_if_small(optp_model *model)
{
    optp_cost cost;
    optp_fix_dynamic_dims(model, 3);
    if (!optp_model_cost(model, &cost) || cost.uncounted || cost.flops + cost.peak_bytes > 1e6)
        return;
    refused_above = bytes_in_use + MEMORY_FOR_A_RUN;
    optp_baseline_free(optp_baseline_create(model, NULL, NULL, 0));
    refused_above = SIZE_MAX;
    optp_clear_error(context);
}

// What the other commands ask of a model. One of these for each input keeps a run quick.
static void look_at(optp_model *model, size_t choice)
{
    optp_buffer text;
    switch (choice % 8) {
    case 0:
        optp_model_validate(model);
        break;
    case 1:
        optp_model_summarize(model);
        optp_fix_dynamic_dims(model, 8);
        optp_model_cost(model, &(optp_cost){0});
        break;
    case 2:
        optp_model_print(model, 4, &text);
        optp_buffer_free(context, &text);
        break;
    case 3:
        write_and_read_back(model, "json", false);
        break;
    case 4:
        write_and_read_back(model, "onnxtxt", false);
        break;
    case 5:
        optp_model_raise_opset(model, 23, NULL);
        break;
    case 6:
        optp_pipeline_set_target(aggressive_pipeline, targets[choice / 8 % 2]);
        optp_pipeline_run(aggressive_pipeline, model);
        break;
    default:
        run_if_small(model);
    }
    accepted();
}

void fuzz_model(const char *format, const uint8_t *data, size_t size)
{
    optp_model *model = optp_model_load_buffer(fuzz_context(), data, size, format);
    if (!accepted())
        return;
    look_at(model, size);
    optimize_and_write(model, format);
    optp_model_free(model);
}

void fuzz_pipeline(optp_pipeline *first)
{
    if (accepted()) {
        optp_model *model = optp_model_load(context, SAMPLE_MODEL, NULL);
        require(model, "no sample model");
        optp_pipeline_stop_after(first, MOST_REWRITES);
        optp_pipeline_run(first, model);
        if (accepted())
            optp_pipeline_report(first);
        require(optp_model_verify(model), "a sound model was broken");
        optimize_and_write(model, "onnx");
        optp_model_free(model);
    }
    optp_pipeline_free(first);
}
