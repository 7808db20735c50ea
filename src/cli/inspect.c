// optpipe inspect: what models are made of and what they cost, side by side.
#include <stdlib.h>
#include <string.h>

#include "cli.h"

enum { DEFAULT_LENGTH = 128, WIDEST_LABEL = 48 };

typedef struct {
    const char *path;
    optp_model *model;
    const optp_summary *summary;
    const optp_list *sized_inputs; // of optp_port: the sizes that the cost holds at
    optp_cost cost;
    const optp_list *cuts; // of values; NULL unless asked for
} subject;

typedef struct {
    optp_context *context;
    optp_arena *arena;
    subject *subjects;
    int count;
} inspection;

static bool run_job(optp_context *context, optp_model *model, const char *passes,
                    const char *option)
{
    optp_job *job = optp_job_create(context, (const char *[]){passes, option, NULL});
    bool done = optp_job_run(job, model);
    optp_job_free(job);
    return done;
}

// An optimized model may have lost a dim that its original has, so fitting one model is enough.
static void apply_size(const inspection *in, const char *option)
{
    int refusals = 0;
    for (int i = 0; i < in->count; i++)
        if (!run_job(in->context, in->subjects[i].model, "passes=", option) &&
            optp_error(in->context) == OPTP_BAD_CONFIG && ++refusals < in->count)
            optp_clear_error(in->context);
}

static bool has_calls(const optp_model *model)
{
    OPTP_EACH_NODE (node, model)
        if (optp_node_callee(node))
            return true;
    return false;
}

static void measure(optp_context *context, subject *s, bool with_cuts)
{
    // Before inlining, so that these are values of the file.
    s->cuts = with_cuts ? ANALYSIS(context, optp_cut_points)(s->model) : NULL;
    stop_on_error(context);
    if (has_calls(s->model))
        run_job(context, s->model, "passes=inline-functions", NULL);
    optp_fix_dynamic_dims(s->model, DEFAULT_LENGTH);
    optp_model_cost(s->model, &s->cost);
    const optp_summary *sized = optp_model_summarize(s->model);
    stop_on_error(context);
    s->sized_inputs = &sized->inputs;
}

static const char *domain_of(const optp_import *import)
{
    return *import->domain ? import->domain : "ai.onnx";
}

static const char *type_of(optp_context *context, const optp_value *value)
{
    return printable(context, optp_type_text(optp_context_arena(context), optp_value_type(value)));
}

// Text

static void print_interface(const inspection *in, const subject *s)
{
    const optp_summary *summary = s->summary;
    printf("%s%s%s", styled("\033[1m"), printable(in->context, s->path), styled("\033[0m"));
    if (summary->ir_version)
        printf(": IR %lld", (long long)summary->ir_version);
    for (int i = 0; i < summary->imports.count; i++) {
        const optp_import *import = summary->imports.items[i];
        printf(", %s %d", printable(in->context, domain_of(import)), import->version);
    }
    printf("\n");
    for (int i = 0; i < summary->inputs.count; i++) {
        const optp_port *port = summary->inputs.items[i], *sized = s->sized_inputs->items[i];
        printf("  input   %s: %s", printable(in->context, port->name),
               printable(in->context, port->type));
        if (strcmp(port->type, sized->type) != 0)
            printf(", counted as %s", printable(in->context, sized->type));
        printf("\n");
    }
    for (int i = 0; i < summary->outputs.count; i++) {
        const optp_port *port = summary->outputs.items[i];
        printf("  output  %s: %s\n", printable(in->context, port->name),
               printable(in->context, port->type));
    }
    printf("\n");
}

// A row is its label, and then a cell for each model.
static const char **add_row(const inspection *in, optp_list *rows, const char *label)
{
    const char **row = OPTP_NEW(in->arena, const char *, in->count + 1);
    row[0] = printable(in->context, label);
    for (int i = 0; i < in->count; i++)
        row[i + 1] = "-";
    optp_list_add(in->arena, rows, row);
    return row;
}

static int by_label(const void *a, const void *b)
{
    return strcmp(**(const char **const *)a, **(const char **const *)b);
}

static optp_list op_rows(const inspection *in)
{
    optp_list rows = {0};
    optp_map *by_op = optp_map_create(in->arena);
    for (int i = 0; i < in->count; i++) {
        const optp_list *ops = &in->subjects[i].summary->ops;
        for (int k = 0; k < ops->count; k++) {
            const optp_op_count *op = ops->items[k];
            const char *label =
                op->version ? optp_format(in->arena, "%s v%d", op->op, op->version) : op->op;
            void **row = optp_map_slot(by_op, label, strlen(label));
            if (!*row)
                *row = add_row(in, &rows, label);
            ((const char **)*row)[i + 1] = optp_format(in->arena, "%d", op->before);
        }
    }
    if (rows.count)
        qsort(rows.items, (size_t)rows.count, sizeof(void *), by_label);
    return rows;
}

static void add_totals(const inspection *in, optp_list *rows)
{
    optp_arena *arena = in->arena;
    const char **nodes = add_row(in, rows, "all nodes"),
               **parameters = add_row(in, rows, "parameters"),
               **bytes = add_row(in, rows, "weights"), **flops = add_row(in, rows, "FLOPs"),
               **peak = add_row(in, rows, "peak activations"), **uncounted = NULL;
    for (int i = 1; i <= in->count; i++) {
        const subject *s = &in->subjects[i - 1];
        const char *bound = s->cost.uncounted ? ">= " : "";
        nodes[i] = optp_format(arena, "%.0f", s->summary->nodes);
        parameters[i] = amount_text(arena, s->summary->parameters, "");
        bytes[i] = amount_text(arena, s->summary->parameter_bytes, "B");
        flops[i] = optp_format(arena, "%s%s", bound, amount_text(arena, s->cost.flops, ""));
        peak[i] = optp_format(arena, "%s%s", bound, amount_text(arena, s->cost.peak_bytes, "B"));
        if (s->cost.uncounted) {
            uncounted = uncounted ? uncounted : add_row(in, rows, "nodes of unknown cost");
            uncounted[i] = optp_format(arena, "%d", s->cost.uncounted);
        }
    }
}

static void print_table(const inspection *in)
{
    optp_list rows = {0}, ops = op_rows(in);
    if (in->count > 1) {
        const char **heading = add_row(in, &rows, "");
        for (int i = 0; i < in->count; i++) {
            const char *slash = strrchr(in->subjects[i].path, '/');
            heading[i + 1] = printable(in->context, slash ? slash + 1 : in->subjects[i].path);
        }
    }
    for (int i = 0; i < ops.count; i++)
        optp_list_add(in->arena, &rows, ops.items[i]);
    add_totals(in, &rows);

    int *widths = OPTP_NEW(in->arena, int, in->count + 1);
    for (int r = 0; r < rows.count; r++) {
        for (int i = 0; i <= in->count; i++) {
            int width = (int)strnlen(((const char **)rows.items[r])[i], WIDEST_LABEL);
            widths[i] = width > widths[i] ? width : widths[i];
        }
    }
    for (int r = 0; r < rows.count; r++) {
        const char **row = rows.items[r];
        printf("%-*s", widths[0], row[0]);
        for (int i = 1; i <= in->count; i++)
            printf("  %*s", widths[i], row[i]);
        printf("\n");
    }
}

static void print_cuts(const inspection *in, const subject *s)
{
    printf("\nvalues that every path crosses in %s:%s\n", printable(in->context, s->path),
           s->cuts->count ? "" : " none");
    for (int i = 0; i < s->cuts->count; i++) {
        const optp_value *value = s->cuts->items[i];
        double bytes = optp_value_bytes(value);
        printf("%10s  %s: %s\n", bytes < 0 ? "?" : amount_text(in->arena, bytes, "B"),
               printable(in->context, optp_value_name(value)), type_of(in->context, value));
    }
}

// JSON

static void add_ports(optp_context *context, cJSON *object, const char *key, const optp_list *ports)
{
    cJSON *array = cJSON_AddArrayToObject(object, key);
    for (int i = 0; i < ports->count; i++) {
        const optp_port *port = ports->items[i];
        cJSON *entry = append_object(array);
        cJSON_AddStringToObject(entry, "name", printable(context, port->name));
        cJSON_AddStringToObject(entry, "type", printable(context, port->type));
    }
}

static void add_cuts(optp_context *context, cJSON *object, const optp_list *cuts)
{
    cJSON *array = cJSON_AddArrayToObject(object, "cuts");
    for (int i = 0; i < cuts->count; i++) {
        const optp_value *value = cuts->items[i];
        cJSON *entry = append_object(array);
        cJSON_AddStringToObject(entry, "name", printable(context, optp_value_name(value)));
        cJSON_AddStringToObject(entry, "type", type_of(context, value));
        if (optp_value_bytes(value) >= 0)
            cJSON_AddNumberToObject(entry, "bytes", optp_value_bytes(value));
    }
}

static void describe(optp_context *context, cJSON *object, const subject *s)
{
    const optp_summary *summary = s->summary;
    cJSON_AddStringToObject(object, "file", printable(context, s->path));
    cJSON_AddNumberToObject(object, "ir_version", (double)summary->ir_version);
    cJSON *opsets = cJSON_AddObjectToObject(object, "opsets");
    for (int i = 0; i < summary->imports.count; i++) {
        const optp_import *import = summary->imports.items[i];
        cJSON_AddNumberToObject(opsets, printable(context, domain_of(import)), import->version);
    }
    add_ports(context, object, "inputs", &summary->inputs);
    add_ports(context, object, "outputs", &summary->outputs);
    cJSON *ops = cJSON_AddObjectToObject(object, "ops");
    for (int i = 0; i < summary->ops.count; i++) {
        const optp_op_count *op = summary->ops.items[i];
        cJSON *entry = cJSON_AddObjectToObject(ops, printable(context, op->op));
        cJSON_AddNumberToObject(entry, "version", op->version);
        cJSON_AddNumberToObject(entry, "count", op->before);
    }
    cJSON_AddNumberToObject(object, "nodes", summary->nodes);
    cJSON_AddNumberToObject(object, "parameters", summary->parameters);
    cJSON_AddNumberToObject(object, "parameter_bytes", summary->parameter_bytes);
    add_ports(context, object, "counted_at", s->sized_inputs);
    cJSON_AddNumberToObject(object, "flops", s->cost.flops);
    cJSON_AddNumberToObject(object, "peak_activation_bytes", s->cost.peak_bytes);
    cJSON_AddNumberToObject(object, "uncounted_nodes", s->cost.uncounted);
    if (s->cuts)
        add_cuts(context, object, s->cuts);
}

static void inspect(optp_context *context, int argc, char **argv)
{
    bool json = false, cuts = false;
    optp_list sizes = {0};
    const flag flags[] = {
        {"input-shape", "X:1,3,H,W", "count with an input of this shape", .options = &sizes,
         .takes_several = true},
        {"dim", "NAME=N", "count with a named dim at this length", .options = &sizes},
        {"cuts", NULL, "list the values that every path crosses", .is_set = &cuts},
        {"json", NULL, "print JSON", .is_set = &json},
        {NULL}};
    optp_list files = parse_flags(context, &inspect_command, flags, argc, argv, 1, argc);
    optp_arena *arena = optp_context_arena(context);
    inspection in = {context, arena, OPTP_NEW(arena, subject, files.count), files.count};
    for (int i = 0; i < in.count; i++) {
        optp_model *model = optp_model_load(context, files.items[i], NULL);
        in.subjects[i] = (subject){files.items[i], model, optp_model_summarize(model)};
    }
    stop_on_error(context);
    for (int i = 0; i < sizes.count; i++)
        apply_size(&in, sizes.items[i]);
    for (int i = 0; i < in.count; i++)
        measure(context, &in.subjects[i], cuts);

    if (json) {
        cJSON *tree = cJSON_CreateArray();
        for (int i = 0; i < in.count; i++)
            describe(context, append_object(tree), &in.subjects[i]);
        print_json(tree);
        return;
    }
    for (int i = 0; i < in.count; i++)
        print_interface(&in, &in.subjects[i]);
    print_table(&in);
    for (int i = 0; cuts && i < in.count; i++)
        print_cuts(&in, &in.subjects[i]);
}

const subcommand inspect_command = {
    "inspect", "inspect MODEL... [options]",
    "Shows the interface, ops, parameters, FLOPs and memory of models.", inspect};
