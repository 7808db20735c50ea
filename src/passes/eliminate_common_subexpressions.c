// Merges pure nodes that apply one op to the same operands, with equal attributes and regions. The
// earlier one stays, and it may be in an outer region.
#include "optpipe/pass.h"

static void merge(optp_rewriter *rw, optp_node *node, const optp_node *earlier)
{
    optp_begin(rw, node);
    if (!optp_node_equal(optp_scratch(rw), earlier, node))
        return;
    optp_replace_node(rw, node, earlier);
    optp_commit(rw);
}

// The nodes with one hash that are still in reach, latest first.
typedef struct candidate {
    const optp_node *node;
    struct candidate *next;
} candidate;

static bool is_in_reach(const optp_node *earlier, const optp_node *node)
{
    return !optp_node_is_erased(earlier) &&
           optp_region_encloses(optp_node_region(earlier), optp_node_region(node));
}

static void eliminate(optp_rewriter *rw)
{
    // Different nodes seldom share a hash; the limit keeps the time linear if they do.
    enum { MOST_COMPARISONS = 8 };
    optp_map *seen = optp_map_create(optp_pass_arena(rw));
    OPTP_EACH_NODE (node, optp_rewriter_model(rw)) {
        if (!optp_node_is_pure(node))
            continue;
        uint64_t hash = optp_node_hash(node);
        candidate **latest = (candidate **)optp_map_slot(seen, &hash, sizeof hash);
        while (*latest && !is_in_reach((*latest)->node, node))
            *latest = (*latest)->next;
        int tried = 0;
        for (const candidate *c = *latest;
             c && tried++ < MOST_COMPARISONS && !optp_node_is_erased(node); c = c->next)
            if (is_in_reach(c->node, node))
                merge(rw, node, c->node);
        if (!optp_node_is_erased(node)) {
            candidate *added = OPTP_NEW(optp_pass_arena(rw), candidate, 1);
            *added = (candidate){node, *latest};
            *latest = added;
        }
    }
}

OPTP_PASS(eliminate_common_subexpressions, .name = "eliminate-common-subexpressions", .version = 1,
          .description = "Merges nodes that compute the same thing, across subgraphs too.",
          .run = eliminate, .flags = OPTP_KEEPS_BITS | OPTP_IGNORES_TYPES);
