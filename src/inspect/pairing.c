// Nodes whose hashes single them out are paired first, and pairs then spread to their neighbours.
#include "inspect/pairing.h"

#include "base/text.h"

typedef struct {
    optp_arena *arena;
    optp_list nodes;
    node_facts *facts;
    optp_map *bodies; // the key of each function
} side;

static uint64_t mix(uint64_t hash, uint64_t item)
{
    return optp_hash(&item, sizeof item, hash);
}

static uint64_t text_key(const char *text)
{
    return optp_hash(text, strlen(text), 0);
}

uint64_t tensor_key(const optp_tensor *tensor)
{
    enum { FIRST_BYTES = 256 };
    return tensor ? optp_tensor_hash(tensor, FIRST_BYTES) : 0;
}

uint64_t attribute_key(const optp_node *node, const optp_attribute *attribute)
{
    if (!attribute || optp_attribute_is_default(node, attribute))
        return 0;
    return mix(text_key(attribute->name), attribute->reference ? text_key(attribute->reference)
                                                               : tensor_key(attribute->tensor));
}

static uint64_t *keys_of(const side *side, const optp_node *node)
{
    return side->facts[node->id].keys;
}

static uint64_t upstream_key(const side *side, const optp_value *value)
{
    if (!value)
        return 0;
    if (value->tensor)
        return tensor_key(value->tensor);
    return mix(value->producer ? keys_of(side, value->producer)[KEY_UPSTREAM]
                               : (uint64_t)value->region->depth,
               (uint64_t)value->index);
}

static void hash_upstream(side *side, const optp_node *node);

static uint64_t body_key(side *side, const optp_region *body)
{
    void **slot = optp_map_slot(side->bodies, &body, sizeof(void *));
    if (!*slot) {
        uint64_t key = 0;
        for (const optp_node *node = optp_region_first_node(body); node; node = node_walk(node)) {
            hash_upstream(side, node);
            key += keys_of(side, node)[KEY_UPSTREAM];
        }
        for (int i = 0; i < body->sink.operand_count; i++)
            key = mix(key, upstream_key(side, optp_region_output(body, i)));
        *slot = arena_copy(side->arena, &key, sizeof key);
    }
    return *(uint64_t *)*slot;
}

// A call's op is the body of its function.
static void hash_upstream(side *side, const optp_node *node)
{
    uint64_t *keys = keys_of(side, node);
    keys[KEY_OP] =
        node->op->function ? body_key(side, node->op->function->body) : text_key(node->op->name);
    keys[KEY_NODE] = keys[KEY_OP];
    for (int i = 0; i < node->attribute_count; i++)
        keys[KEY_NODE] += attribute_key(node, &node->attributes[i]);
    keys[KEY_UPSTREAM] = keys[KEY_NODE];
    for (int i = 0; i < node->operand_count; i++) {
        const optp_value *value = node->operands[i].value;
        uint64_t key = upstream_key(side, value);
        keys[KEY_UPSTREAM] = mix(keys[KEY_UPSTREAM], key);
        if (value && value->tensor)
            keys[KEY_NODE] = mix(keys[KEY_NODE], key);
    }
}

static void hash_downstream(const side *side, const optp_node *node)
{
    uint64_t *keys = keys_of(side, node);
    keys[KEY_DOWNSTREAM] = keys[KEY_NODE];
    keys[KEY_PLACE] = keys[KEY_UPSTREAM];
    for (int i = 0; i < node->result_count; i++) {
        for (optp_use *use = node->results[i] ? node->results[i]->first_use : NULL; use;
             use = use->next) {
            const optp_node *user = optp_use_node(use);
            uint64_t slot = mix((uint64_t)i, (uint64_t)optp_use_index(use));
            keys[KEY_DOWNSTREAM] += mix(slot, user ? keys_of(side, user)[KEY_DOWNSTREAM] : 0);
            keys[KEY_PLACE] += mix(slot, user ? keys_of(side, user)[KEY_PLACE] : 0);
        }
    }
}

static side survey(optp_arena *arena, const optp_model *model)
{
    side side = {
        arena, {0}, OPTP_NEW(arena, node_facts, model->node_id_limit), optp_map_create(arena)};
    OPTP_EACH_NODE (node, model) {
        optp_list_add(arena, &side.nodes, node);
        hash_upstream(&side, node);
    }
    for (int i = side.nodes.count; i--;)
        hash_downstream(&side, side.nodes.items[i]);
    return side;
}

typedef struct {
    side sides[2];
    optp_arena *buckets;
    optp_list paired; // nodes of the first side
    int spread;       // how many of them have had their neighbours looked at
} matcher;

static void pair(matcher *m, const optp_node *a, const optp_node *b)
{
    if (!a || !b || m->sides[0].facts[a->id].partner || m->sides[1].facts[b->id].partner ||
        keys_of(&m->sides[0], a)[KEY_OP] != keys_of(&m->sides[1], b)[KEY_OP])
        return;
    m->sides[0].facts[a->id].partner = b;
    m->sides[1].facts[b->id].partner = a;
    optp_list_add(m->sides[0].arena, &m->paired, a);
}

// Pairs the free nodes of two lists that have one key: in order, or only if no others have it.
static void pair_by_key(matcher *m, const optp_list lists[2], key_kind kind, bool only_unique)
{
    optp_map *by_key = optp_map_create(m->buckets);
    optp_list buckets = {0};
    for (int s = 0; s < 2; s++) {
        for (int i = 0; i < lists[s].count; i++) {
            const optp_node *node = lists[s].items[i];
            const node_facts *facts = &m->sides[s].facts[node->id];
            if (facts->partner)
                continue;
            void **slot = optp_map_slot(by_key, &facts->keys[kind], sizeof(uint64_t));
            if (!*slot)
                optp_list_add(m->buckets, &buckets, *slot = OPTP_NEW(m->buckets, optp_list, 2));
            optp_list_add(m->buckets, (optp_list *)*slot + s, node);
        }
    }
    for (int i = 0; i < buckets.count; i++) {
        const optp_list *both = buckets.items[i];
        if (!only_unique || (both[0].count == 1 && both[1].count == 1))
            for (int k = 0; k < both[0].count && k < both[1].count; k++)
                pair(m, both[0].items[k], both[1].items[k]);
    }
}

static void pair_users(matcher *m, const optp_value *a, const optp_value *b)
{
    const optp_value *values[2] = {a, b};
    optp_list users[2] = {{0}};
    for (int s = 0; s < 2; s++)
        for (optp_use *use = values[s] ? values[s]->first_use : NULL; use; use = use->next)
            if (optp_use_node(use) && !m->sides[s].facts[use->node->id].partner)
                optp_list_add(m->buckets, &users[s], use->node);
    for (key_kind kind = 0; users[0].count && users[1].count && kind <= KEY_OP; kind++)
        pair_by_key(m, users, kind, kind != KEY_PLACE);
    arena_reset(m->buckets);
}

static void pair_producers(matcher *m, const optp_node *a, const optp_node *b)
{
    for (int i = 0; i < a->operand_count; i++)
        pair(m, optp_value_producer(optp_node_operand(a, i)),
             optp_value_producer(optp_node_operand(b, i)));
}

static void pair_edges_of_regions(matcher *m, const optp_region *a, const optp_region *b)
{
    pair_producers(m, &a->sink, &b->sink);
    for (int i = 0; i < a->input_count && i < b->input_count; i++)
        pair_users(m, a->inputs[i], b->inputs[i]);
}

static void spread(matcher *m)
{
    for (; m->spread < m->paired.count; m->spread++) {
        const optp_node *a = m->paired.items[m->spread], *b = m->sides[0].facts[a->id].partner;
        pair_producers(m, a, b);
        for (int i = 0; i < a->result_count; i++)
            pair_users(m, a->results[i], optp_node_result(b, i));
        const optp_region *other = b->first_region;
        for (const optp_region *region = a->first_region; region && other;
             region = region->next_sibling, other = other->next_sibling)
            pair_edges_of_regions(m, region, other);
    }
}

// Follows first operands, which carry the data.
static void hash_anchors(const side *side, int id_limit, bool is_first)
{
    uint64_t *anchors = OPTP_NEW(side->arena, uint64_t, id_limit);
    for (int i = 0; i < side->nodes.count; i++) {
        const optp_node *node = side->nodes.items[i], *partner = side->facts[node->id].partner;
        const optp_value *data = optp_node_operand(node, 0);
        if (partner)
            anchors[node->id] = (uint64_t)(is_first ? node : partner)->id;
        else if (data && data->producer)
            anchors[node->id] = anchors[data->producer->id];
        else
            anchors[node->id] = data ? upstream_key(side, data) : keys_of(side, node)[KEY_NODE];
        keys_of(side, node)[KEY_ANCHOR] = mix(anchors[node->id], keys_of(side, node)[KEY_OP]);
    }
}

pairing pair_nodes(optp_arena *arena, const optp_model *before, const optp_model *after)
{
    matcher m = {{survey(arena, before), survey(arena, after)}, optp_arena_create(arena)};
    const optp_list all[2] = {m.sides[0].nodes, m.sides[1].nodes};
    pair_by_key(&m, all, KEY_PLACE, false);
    for (key_kind kind = KEY_UPSTREAM; kind <= KEY_NODE; kind++)
        pair_by_key(&m, all, kind, true);
    pair_edges_of_regions(&m, optp_model_graph(before), optp_model_graph(after));
    spread(&m);
    for (key_kind kind = KEY_UPSTREAM; kind <= KEY_NODE; kind++) {
        pair_by_key(&m, all, kind, kind == KEY_NODE);
        spread(&m);
    }
    hash_anchors(&m.sides[0], before->node_id_limit, true);
    hash_anchors(&m.sides[1], after->node_id_limit, false);
    pair_by_key(&m, all, KEY_ANCHOR, false);
    return (pairing){m.sides[0].facts, m.sides[1].facts};
}
