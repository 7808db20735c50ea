// Finds an undefined name in the ONNX dialect while its JSON path is still known.
#include "base/text.h"
#include "formats/json/onnx_keys.h"

typedef struct name_set {
    const struct name_set *outer;
    optp_map *names;
    optp_list in_order;
} name_set;

static const cJSON *member(const cJSON *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

// Of a string, a value or a weight. NULL if it has none, or one in base64.
static const char *name_of(const cJSON *item)
{
    if (member(member(item, "values"), "name"))
        item = member(item, "values");
    return cJSON_GetStringValue(cJSON_IsObject(item) ? member(item, "name") : item);
}

static void define_all(optp_arena *arena, name_set *set, const cJSON *list)
{
    for (const cJSON *item = list ? list->child : NULL; item; item = item->next) {
        const char *name = name_of(item);
        if (name && *name) {
            *optp_map_slot(set->names, name, strlen(name)) = set;
            optp_list_add(arena, &set->in_order, name);
        }
    }
}

static bool is_defined(const name_set *set, const char *name)
{
    return set && (optp_map_get(set->names, name, strlen(name)) || is_defined(set->outer, name));
}

static void check_reads(const name_set *set, json_place list)
{
    if (list.json)
        EACH_JSON_CHILD (item, list) {
            const char *name = name_of(item.json);
            if (name && *name && !is_defined(set, name))
                json_fail(item, "'%s' is not defined%s", name,
                          suggest_name(item.arena, name, &set->in_order));
        }
}

static void check_graph(const name_set *outer, json_place graph);

static void check_node(const name_set *set, json_place node)
{
    check_reads(set, json_member(node, "inputs"));
    json_place attributes = json_member(node, "attributes");
    if (attributes.json)
        EACH_JSON_CHILD (attribute, attributes)
            if (member(attribute.json, "graph") && !member(attribute.json, "kind"))
                check_graph(set, json_member(attribute, "graph"));
}

static void check_graph(const name_set *outer, json_place graph)
{
    optp_arena *arena = graph.arena = optp_arena_create(graph.arena);
    name_set set = {outer, optp_map_create(arena)};
    json_place nodes = json_member(graph, "nodes");
    define_all(arena, &set, member(graph.json, "inputs"));
    define_all(arena, &set, member(graph.json, "weights"));
    define_all(arena, &set, member(graph.json, "sparse_weights"));
    if (nodes.json) {
        for (const cJSON *node = nodes.json->child; node; node = node->next)
            define_all(arena, &set, member(node, "outputs"));
        EACH_JSON_CHILD (node, nodes)
            check_node(&set, node);
    }
    check_reads(&set, json_member(graph, "outputs"));
    optp_arena_free(arena);
}

void check_names(json_place model)
{
    check_graph(NULL, json_member(model, "graph"));
    json_place functions = json_member(model, "functions");
    if (functions.json)
        EACH_JSON_CHILD (body, functions)
            check_graph(NULL, body);
}
