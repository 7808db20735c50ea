// Printing for people and for programs.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"

const char *printable(optp_context *context, const char *text)
{
    return optp_make_printable(optp_format(optp_context_arena(context), "%s", text));
}

void print_notice(void *stream, optp_log_level level, const char *line)
{
    if (level != OPTP_LOG_DETAIL)
        fprintf(stream, "%s\n", line);
}

const char *styled(const char *sequence)
{
    return isatty(STDOUT_FILENO) && !getenv("NO_COLOR") ? sequence : "";
}

void print_json(cJSON *tree)
{
    char *text = cJSON_Print(tree);
    if (text)
        puts(text);
    cJSON_free(text);
    cJSON_Delete(tree);
}

cJSON *append_object(cJSON *array)
{
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToArray(array, object);
    return object;
}

const char *amount_text(optp_arena *arena, double amount, const char *unit)
{
    static const char prefixes[] = "kMGTP";
    if (amount < 1000)
        return optp_format(arena, "%.0f%s%s", amount, *unit ? " " : "", unit);
    const char *prefix = prefixes;
    for (amount /= 1000; amount >= 1000 && prefix[1]; prefix++)
        amount /= 1000;
    return optp_format(arena, "%.1f %c%s", amount, *prefix, unit);
}

static void print_row(int width, const char *label, const char *before, const char *after,
                      bool is_gain)
{
    printf("%-*s %10s %s%10s%s\n", width, label, before, styled(is_gain ? "\033[32m" : ""), after,
           styled("\033[0m"));
}

static void print_counts(optp_arena *arena, int width, const char *label, int64_t before,
                         int64_t after)
{
    print_row(width, label, optp_format(arena, "%lld", (long long)before),
              optp_format(arena, "%lld", (long long)after), after < before);
}

void print_summary(optp_context *context, const optp_pipeline *pipeline, int64_t size_before,
                   int64_t size_after)
{
    optp_arena *arena = optp_context_arena(context);
    const optp_list *counts = optp_pipeline_op_counts(pipeline);
    int width = (int)strlen("all nodes");
    for (int i = 0; i < counts->count; i++) {
        const optp_op_count *count = counts->items[i];
        if (count->before != count->after && (int)strnlen(count->op, 48) > width)
            width = (int)strnlen(count->op, 48);
    }
    printf("%s%-*s %10s %10s%s\n", styled("\033[1m"), width, "", "before", "after",
           styled("\033[0m"));
    int64_t before = 0, after = 0;
    for (int i = 0; i < counts->count; i++) {
        const optp_op_count *count = counts->items[i];
        before += count->before;
        after += count->after;
        if (count->before != count->after)
            print_counts(arena, width, printable(context, count->op), count->before, count->after);
    }
    print_counts(arena, width, "all nodes", before, after);
    if (size_before >= 0 && size_after >= 0)
        print_row(width, "file", amount_text(arena, (double)size_before, "B"),
                  amount_text(arena, (double)size_after, "B"), size_after < size_before);
}
