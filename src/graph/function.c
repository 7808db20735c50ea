// A model's own functions, and what calling one may do.
#include "graph/graph.h"

enum { IMPURE = OPTP_OPAQUE | OPTP_RANDOM | OPTP_STATEFUL };

function *function_declare(optp_model *model, const char *domain, const char *name,
                           const char *overload)
{
    function **slot = model_function_slot(model, domain, name, overload);
    if (*slot)
        fail(model->context, OPTP_BAD_MODEL, "the function '%s.%s' is defined twice", domain, name);
    function *declared = OPTP_NEW(model->arena, function, 1);
    *declared = (function){domain, name, overload, region_create(model, NULL)};
    optp_list_add(model->arena, &model->functions, declared);
    *slot = declared;
    return declared;
}

static unsigned impure_traits(const optp_node *node)
{
    unsigned traits = node->op->function ? node->op->function->traits : node->op->traits & IMPURE;
    EACH_REGION_OF (region, node)
        EACH_NODE_IN (inner, region)
            traits |= impure_traits(inner);
    return traits;
}

bool optp_node_is_pure(const optp_node *node)
{
    return !impure_traits(node);
}

bool optp_node_is_droppable(const optp_node *node)
{
    return !(impure_traits(node) & ~(unsigned)OPTP_RANDOM);
}

static void summarize(optp_model *model, function *callee, int depth)
{
    if (callee->call_depth < 0)
        fail(model->context, OPTP_BAD_MODEL, "the function '%s.%s' calls itself", callee->domain,
             callee->name);
    if (depth + callee->call_depth > MAX_CALL_DEPTH)
        fail(model->context, OPTP_BAD_MODEL, "calls of functions nest more than %d deep",
             MAX_CALL_DEPTH);
    if (callee->call_depth)
        return;

    int deepest = 0;
    callee->call_depth = -1;
    for (optp_node *node = optp_region_first_node(callee->body); node; node = node_walk(node)) {
        function *inner = node->op->function;
        if (inner) {
            summarize(model, inner, depth + 1);
            deepest = inner->call_depth > deepest ? inner->call_depth : deepest;
        }
        callee->traits |= inner ? inner->traits : node->op->traits & IMPURE;
    }
    callee->call_depth = deepest + 1;
}

void functions_summarize(optp_model *model)
{
    for (int i = 0; i < model->functions.count; i++)
        summarize(model, model->functions.items[i], 0);
}

optp_region *optp_node_callee(const optp_node *node)
{
    return node->op->function ? node->op->function->body : NULL;
}
