// What a run did, as JSON.
#include "base/json.h"
#include "pipeline/pipeline.h"

// An object or a list that is being filled.
typedef struct {
    optp_context *context;
    cJSON *json;
} container;

// `key` is NULL in a list.
static container add(container to, const char *key, cJSON *item)
{
    if (key ? cJSON_AddItemToObject(to.json, key, item) : cJSON_AddItemToArray(to.json, item))
        return (container){to.context, item};
    cJSON_Delete(item);
    fail(to.context, OPTP_OUT_OF_MEMORY, "out of memory");
}

static void add_number(container to, const char *key, double number)
{
    add(to, key, cJSON_CreateNumber(number));
}

static void report_pass(optp_pass *pass, void *passes)
{
    const active_pass *active = &pass->active;
    if (!active->def || active->rules[0].skipped)
        return;
    container entry = add(*(container *)passes, NULL, cJSON_CreateObject());
    add(entry, "name", cJSON_CreateString(active->def->name));
    add_number(entry, "version", active->def->version);
    container rules = add(entry, "rules", cJSON_CreateObject());
    int64_t rewrites = 0;
    for (int i = 0; i < active->rule_count; i++) {
        rewrites += active->rules[i].rewrites;
        if (active->rules[i].rewrites)
            add_number(rules, active->rules[i].name, (double)active->rules[i].rewrites);
    }
    add_number(entry, "rewrites", (double)rewrites);
    container mismatches = add(entry, "version_mismatches", cJSON_CreateArray());
    for (int i = 0; i < pass->mismatches.count; i++)
        add(mismatches, NULL, cJSON_CreateString(pass->mismatches.items[i]));
}

static void report_steps(container steps, const optp_pipeline *pipeline)
{
    for (int i = 0; i < pipeline->steps.count; i++) {
        const optp_pass *step = pipeline->steps.items[i];
        container entry = add(steps, NULL, cJSON_CreateObject());
        add(entry, "name", cJSON_CreateString(optp_pass_name(step)));
        add_number(entry, "seconds", (double)(int64_t)(step->seconds * 1e6) / 1e6);
        if (step->group)
            add_number(entry, "rounds", step->rounds);
    }
}

static void report_counts(container report, const optp_pipeline *pipeline, bool is_after)
{
    container side = add(report, is_after ? "after" : "before", cJSON_CreateObject());
    container ops = add(side, "ops", cJSON_CreateObject());
    double nodes = 0;
    for (int i = 0; i < pipeline->op_counts.count; i++) {
        const optp_op_count *counts = pipeline->op_counts.items[i];
        int count = is_after ? counts->after : counts->before;
        nodes += count;
        if (count)
            add_number(
                ops, optp_make_printable(optp_format(scratch(pipeline->context), "%s", counts->op)),
                count);
    }
    add_number(side, "nodes", nodes);
}

const char *optp_pipeline_report(optp_pipeline *pipeline)
{
    ENTER_API(pipeline ? pipeline->context : NULL, NULL);
    container report = {pipeline->context, json_create_object(scratch(pipeline->context))};
    if (pipeline->name)
        add(report, "pipeline", cJSON_CreateString(pipeline->name));
    add_number(report, "rewrites", (double)pipeline->rewrites);
    report_counts(report, pipeline, false);
    report_counts(report, pipeline, true);
    report_steps(add(report, "steps", cJSON_CreateArray()), pipeline);
    container passes = add(report, "passes", cJSON_CreateArray());
    each_pass(pipeline, report_pass, &passes);
    return json_print(pipeline->run_arena, report.json);
}
