// What a run did, as JSON.
#include "base/json.h"
#include "pipeline/pipeline.h"

static cJSON *add_object(cJSON *array)
{
    cJSON *object = array ? cJSON_CreateObject() : NULL;
    cJSON_AddItemToArray(array, object);
    return object;
}

static void report_pass(optp_pass *pass, void *passes)
{
    const active_pass *active = &pass->active;
    if (!active->def || active->rules[0].skipped)
        return;
    cJSON *entry = add_object(passes);
    cJSON_AddStringToObject(entry, "name", active->def->name);
    cJSON_AddNumberToObject(entry, "version", active->def->version);
    cJSON *rules = cJSON_AddObjectToObject(entry, "rules");
    int64_t rewrites = 0;
    for (int i = 0; i < active->rule_count; i++) {
        rewrites += active->rules[i].rewrites;
        if (active->rules[i].rewrites)
            cJSON_AddNumberToObject(rules, active->rules[i].name,
                                    (double)active->rules[i].rewrites);
    }
    cJSON_AddNumberToObject(entry, "rewrites", (double)rewrites);
    cJSON *mismatches = cJSON_AddArrayToObject(entry, "version_mismatches");
    for (int i = 0; mismatches && i < pass->mismatches.count; i++)
        cJSON_AddItemToArray(mismatches, cJSON_CreateString(pass->mismatches.items[i]));
}

static void report_steps(cJSON *steps, const optp_pipeline *pipeline)
{
    for (int i = 0; i < pipeline->steps.count; i++) {
        const optp_pass *step = pipeline->steps.items[i];
        cJSON *entry = add_object(steps);
        cJSON_AddStringToObject(entry, "name", optp_pass_name(step));
        cJSON_AddNumberToObject(entry, "seconds", (double)(int64_t)(step->seconds * 1e6) / 1e6);
        if (step->group)
            cJSON_AddNumberToObject(entry, "rounds", step->rounds);
    }
}

static void report_counts(cJSON *report, const optp_pipeline *pipeline, bool is_after)
{
    cJSON *side = cJSON_AddObjectToObject(report, is_after ? "after" : "before");
    cJSON *ops = cJSON_AddObjectToObject(side, "ops");
    double nodes = 0;
    for (int i = 0; i < pipeline->op_counts.count; i++) {
        const optp_op_count *counts = pipeline->op_counts.items[i];
        int count = is_after ? counts->after : counts->before;
        nodes += count;
        if (count)
            cJSON_AddNumberToObject(
                ops, optp_make_printable(optp_format(scratch(pipeline->context), "%s", counts->op)),
                count);
    }
    cJSON_AddNumberToObject(side, "nodes", nodes);
}

const char *optp_pipeline_report(optp_pipeline *pipeline)
{
    ENTER_API(pipeline ? pipeline->context : NULL, NULL);
    cJSON *report = json_create_object(scratch(pipeline->context));
    cJSON_AddStringToObject(report, "pipeline", pipeline->name);
    cJSON_AddNumberToObject(report, "rewrites", (double)pipeline->rewrites);
    report_counts(report, pipeline, false);
    report_counts(report, pipeline, true);
    report_steps(cJSON_AddArrayToObject(report, "steps"), pipeline);
    each_pass(pipeline, report_pass, cJSON_AddArrayToObject(report, "passes"));
    return json_print(pipeline->run_arena, report);
}
