// Whether a float goes on to a step function, which makes a whole unit of its last digit. That
// matters most where a model computes lengths in floats, because those land right on the steps.
#include "graph/graph.h"
#include "optpipe/affine.h"

static bool could_be_lengths(const optp_value *value)
{
    optp_dim count = optp_type_count(optp_value_type(value));
    return optp_dim_is_constant(count) && count.offset <= OPTP_MAX_RANK;
}

static bool is_step(const optp_use *use)
{
    const optp_node *node = optp_use_node(use);
    if (optp_node_is_any(node, "Cast|CastLike"))
        return !optp_is_float(optp_node_result(node, 0));
    if (optp_node_is_any(node, "Resize|Upsample"))
        return optp_use_index(use) > 0;
    if (optp_node_is_any(node, "Equal|Less|LessOrEqual|Greater|GreaterOrEqual"))
        return could_be_lengths(use->value);
    return optp_node_is_any(node, "Floor|Ceil|Round|Mod|Range");
}

// The node whose results may carry on a change in the last digit, or NULL.
static const optp_node *carrier(const optp_use *use)
{
    const optp_node *node = optp_use_node(use);
    if (!node)
        return use->node->region->owner;
    bool carries = optp_node_has_trait(node, OPTP_ELEMENTWISE | OPTP_RESHAPES | OPTP_MOVES_DATA) ||
                   could_be_lengths(use->value);
    return carries ? node : NULL;
}

bool optp_is_rounded_later(const optp_value *value)
{
    enum { MAX_USES = 24 };
    const optp_value *reached[MAX_USES] = {value};
    int count = 1, uses = 0;
    for (int i = 0; i < count; i++) {
        OPTP_EACH_USE (use, reached[i]) {
            if (uses++ == MAX_USES)
                return false;
            if (is_step(use))
                return true;
            const optp_node *next = carrier(use);
            for (int j = 0; next && j < next->result_count && j < MAX_USES && count < MAX_USES; j++)
                if (optp_is_float(next->results[j]))
                    reached[count++] = next->results[j];
        }
    }
    return false;
}
