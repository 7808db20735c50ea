// The edits that need no staging: unread results, uncalled functions and unused imports.
#include "base/text.h"
#include "rewrite/rewriter.h"

void optp_drop_result(optp_rewriter *rw, optp_node *node, int index)
{
    optp_value *result = optp_node_result(node, index);
    const op_port *port = signature_output(node->op->signature, index);
    optp_begin(rw, node);
    if (!result || result->use_count || !port || !port->optional || port->repeats ||
        !optp_understands(rw, node) || !rewriter_admit(rw))
        return;
    result->erased = true;
    node->results[index] = NULL;
    while (node->result_count && !node->results[node->result_count - 1])
        node->result_count--;
}

typedef struct {
    bool *ops;         // those seen, by number
    optp_map *domains; // those used
    optp_map *functions;
} usage;

static bool note(optp_map *seen, const void *key, size_t size)
{
    void **slot = optp_map_slot(seen, key, size);
    bool is_first = !*slot;
    *slot = seen;
    return is_first;
}

static void note_usage(usage *used, const optp_region *region)
{
    for (const optp_node *node = optp_region_first_node(region); node; node = node_walk(node)) {
        const optp_op *op = node->op;
        if (used->ops[op->number])
            continue;
        used->ops[op->number] = true;
        note(used->domains, op->domain, strlen(op->domain));
        if (op->function && note(used->functions, &op->function, sizeof(void *)))
            note_usage(used, op->function->body);
    }
}

static void erase_body(optp_region *body)
{
    for (int i = 0; i < body->sink.operand_count; i++)
        node_set_operand(&body->sink, i, NULL);
    EACH_NODE_IN (node, body)
        node_erase(node);
}

// Whether something unused may go, as a rewrite of its own.
static bool goes(optp_rewriter *rw, bool is_used)
{
    rewriter_restart(rw, NULL);
    return !is_used && rewriter_admit(rw);
}

void optp_drop_unused_definitions(optp_rewriter *rw)
{
    optp_model *model = rw->model;
    if (!model->functions.count && model->imports.count < 2)
        return;
    optp_begin(rw, NULL);
    usage used = {OPTP_NEW(rw->scratch, bool, model->met_ops.count), optp_map_create(rw->scratch),
                  optp_map_create(rw->scratch)};
    for (int i = 0; i < model->graphs.count; i++)
        note_usage(&used, model->graphs.items[i]);

    int kept = 0;
    for (int i = 0; i < model->functions.count; i++) {
        function *defined = model->functions.items[i];
        if (goes(rw, optp_map_get(used.functions, &defined, sizeof(void *))))
            erase_body(defined->body);
        else
            model->functions.items[kept++] = defined;
    }
    model->functions.count = kept;

    kept = 0;
    for (int i = 0; i < model->imports.count; i++) {
        const char *domain = model->imports.items[i].domain;
        bool is_last = !kept && i == model->imports.count - 1;
        if (!goes(rw, is_last || !*canonical_domain(domain) ||
                          optp_map_get(used.domains, domain, strlen(domain))))
            model->imports.items[kept++] = model->imports.items[i];
    }
    model->imports.count = kept;
}
