// Between values and their names.
#include "formats/names.h"

#include "base/text.h"

void scope_define(name_scope *names, optp_value *value)
{
    const char *name = value->label.name;
    void **slot = optp_map_slot(names->values, name, strlen(name));
    if (*slot)
        fail(value->region->model->context, OPTP_BAD_MODEL, "the value '%s' is defined twice",
             name);
    *slot = value;
}

optp_value *scope_find_local(const name_scope *names, const char *name)
{
    return optp_map_get(names->values, name, strlen(name));
}

optp_value *scope_find(const name_scope *names, const char *name)
{
    optp_value *value = NULL;
    for (; names && !value; names = names->outer)
        value = scope_find_local(names, name);
    return value;
}

// A region that is written.
typedef struct region_layout {
    const optp_region *region;
    struct region_layout *outer, *root;
    int depth;
    optp_list weights;
    output_layout *outputs;

    // In a root, while a weight is being placed: the weight, and its place so far.
    const optp_value *placing;
    struct region_layout *place;
} region_layout;

typedef struct {
    const char *name;
    const region_layout *owner; // the region that defines it, in the root that was named last
    bool is_output;
} value_layout;

// A name that is wanted, and where to put the one that is given.
typedef struct {
    const char *wanted;
    const char **given;
} request;

// Names that must differ from each other.
typedef struct {
    optp_arena *arena;
    optp_map *taken; // each with the last number that was tried after it
    request *refused;
    int refused_count;
} name_pool;

struct model_layout {
    optp_arena *arena;
    optp_model *model;
    layout_options options;
    optp_map *regions;
    value_layout *values;
    const char **node_names;
    name_pool value_pool, node_pool;
};

// NULL for a region that has been erased.
static region_layout *layout_of(const model_layout *layout, const optp_region *region)
{
    return optp_map_get(layout->regions, (const void *)&region, sizeof(void *));
}

static void add_region(model_layout *layout, const optp_region *region, region_layout *outer)
{
    region_layout *self = OPTP_NEW(layout->arena, region_layout, 1);
    *self =
        (region_layout){region, outer, outer ? outer->root : self, outer ? outer->depth + 1 : 0};
    self->outputs = OPTP_NEW(layout->arena, output_layout, region->sink.operand_count);
    *optp_map_slot(layout->regions, (const void *)&region, sizeof(void *)) = self;
    EACH_NODE_IN (node, region)
        EACH_REGION_OF (inner, node)
            add_region(layout, inner, self);
}

static region_layout *common_ancestor(region_layout *a, region_layout *b)
{
    while (a != b) {
        if (a->depth < b->depth)
            b = b->outer;
        else
            a = a->outer;
    }
    return a;
}

// Widens the weight's place in this region's root, and lists the root if it is new.
static void cover(model_layout *layout, const optp_value *weight, region_layout *region,
                  optp_list *roots)
{
    if (!region)
        return;
    region_layout *root = region->root;
    if (root->placing != weight) {
        root->placing = weight;
        root->place = region;
        optp_list_add(layout->arena, roots, root);
    }
    root->place = common_ancestor(root->place, region);
}

// `roots` is only room to work in.
static void place_weight(model_layout *layout, const optp_value *weight, optp_list *roots)
{
    region_layout *home = layout_of(layout, weight->region);
    roots->count = 0;
    if (!layout->options.as_read)
        for (const optp_use *use = weight->first_use; use; use = use->next)
            cover(layout, weight, layout_of(layout, use->node->region), roots);
    // A root that no longer reads a weight does not store it for the sake of those that do.
    if (home && (roots->count == 0 || home->root->placing == weight || weight->is_input))
        cover(layout, weight, home, roots);

    for (int i = 0; i < roots->count; i++) {
        region_layout *root = roots->items[i];
        bool hoisted = layout->options.weights_in_main && !layout->options.as_read &&
                       root->region == optp_model_graph(layout->model);
        optp_list_add(layout->arena, hoisted ? &root->weights : &root->place->weights, weight);
    }
}

model_layout *layout_create(optp_arena *arena, optp_model *model, const layout_options *options)
{
    model_layout *self = OPTP_NEW(arena, model_layout, 1);
    *self = (model_layout){arena, model, *options, optp_map_create(arena)};
    if (!options->as_read) {
        self->values = OPTP_NEW(arena, value_layout, model->value_id_limit);
        self->node_names = OPTP_NEW(arena, const char *, model->node_id_limit);
    }
    for (int i = 0; i < model->graphs.count; i++)
        add_region(self, model->graphs.items[i], NULL);
    for (int i = 0; i < model->functions.count; i++)
        add_region(self, ((const function *)model->functions.items[i])->body, NULL);

    optp_list roots = {0};
    OPTP_EACH_WEIGHT (weight, model)
        place_weight(self, weight, &roots);
    for (int i = 0; i < options->more_weights.count; i++)
        place_weight(self, options->more_weights.items[i], &roots);
    return self;
}

static bool take_name(name_pool *pool, const char *name)
{
    void **slot = optp_map_slot(pool->taken, name, strlen(name));
    if (*slot)
        return false;
    *slot = OPTP_NEW(pool->arena, int, 1);
    return true;
}

// A request that is refused waits for settle_names, so that no new name displaces an old one.
static void request_name(name_pool *pool, const char *wanted, const char **given)
{
    *given = wanted = wanted ? wanted : "";
    if (!*wanted || !take_name(pool, wanted))
        *APPEND(pool->arena, pool->refused, pool->refused_count) = (request){wanted, given};
}

static void settle_names(name_pool *pool, optp_arena *arena)
{
    int nameless = 0;
    for (int i = 0; i < pool->refused_count; i++) {
        const char *wanted = pool->refused[i].wanted, *name;
        int *number = *wanted ? optp_map_get(pool->taken, wanted, strlen(wanted)) : &nameless;
        do
            name = optp_format(arena, *wanted ? "%s_%d" : "%st%d", wanted, ++*number);
        while (!take_name(pool, name));
        *pool->refused[i].given = name;
    }
}

static void name_value(model_layout *layout, const optp_value *value, const char *wanted)
{
    request_name(&layout->value_pool, wanted, &layout->values[value->id].name);
}

static void own_value(model_layout *layout, const region_layout *region, const optp_value *value)
{
    layout->values[value->id] = (value_layout){.owner = region};
}

static void own_values(model_layout *layout, const region_layout *self)
{
    for (int i = 0; i < self->weights.count; i++)
        own_value(layout, self, self->weights.items[i]);
    for (int i = 0; i < self->region->input_count; i++)
        own_value(layout, self, self->region->inputs[i]);
    EACH_NODE_IN (node, self->region)
        for (int i = 0; i < node->result_count; i++)
            if (node->results[i])
                own_value(layout, self, node->results[i]);
}

// `listed` has the first output of each name. An output that is not copied has no name of its own.
static void name_output(model_layout *layout, region_layout *self, int index, optp_map *listed)
{
    const optp_region *region = self->region;
    optp_value *value = region->sink.operands[index].value;
    value_layout *named = &layout->values[value->id];
    const char *wanted = region->output_labels[index].name ? region->output_labels[index].name : "";
    output_layout *output = &self->outputs[index];
    *output = (output_layout){0};

    // A graph may list one output twice, and its interface has to stay so.
    void **first = optp_map_slot(listed, wanted, strlen(wanted));
    if (*first == value && *wanted && !self->outer) {
        output->name = wanted;
        return;
    }
    *first = *first ? *first : value;

    bool is_local = named->owner == self && !named->is_output;
    if (is_local && (!value->is_input || same(wanted, optp_value_name(value)))) {
        named->is_output = true;
        if (!value->is_input)
            name_value(layout, value, *wanted ? wanted : value->label.name);
    } else {
        output->copied = true;
        request_name(&layout->value_pool, wanted, &output->name);
    }
}

static void name_unless_named(model_layout *layout, const optp_value *value)
{
    if (value && !layout->values[value->id].name)
        name_value(layout, value, value->label.name);
}

// A region's names come before those of the regions within it.
static void name_region(model_layout *layout, const optp_region *region)
{
    region_layout *self = layout_of(layout, region);
    own_values(layout, self);
    for (int i = 0; i < region->input_count; i++)
        name_unless_named(layout, region->inputs[i]);
    optp_map *listed = optp_map_create(layout->value_pool.arena);
    for (int i = 0; i < region->sink.operand_count; i++)
        name_output(layout, self, i, listed);
    for (int i = 0; i < self->weights.count; i++)
        name_unless_named(layout, self->weights.items[i]);

    optp_list inner = {0};
    EACH_NODE_IN (node, region) {
        for (int i = 0; i < node->result_count; i++)
            name_unless_named(layout, node->results[i]);
        if (*optp_node_name(node))
            request_name(&layout->node_pool, node->name, &layout->node_names[node->id]);
        EACH_REGION_OF (nested, node)
            optp_list_add(layout->value_pool.arena, &inner, nested);
    }
    for (int i = 0; i < inner.count; i++)
        name_region(layout, inner.items[i]);
}

void layout_name_root(model_layout *layout, const optp_region *root)
{
    if (layout->options.as_read)
        return;
    optp_arena *arena = optp_arena_create(layout->arena);
    layout->value_pool = (name_pool){arena, optp_map_create(arena)};
    layout->node_pool = (name_pool){arena, optp_map_create(arena)};
    name_region(layout, root);
    settle_names(&layout->value_pool, layout->arena);
    settle_names(&layout->node_pool, layout->arena);
    optp_arena_free(arena);
}

const optp_list *layout_weights(const model_layout *layout, const optp_region *region)
{
    return &layout_of(layout, region)->weights;
}

const char *layout_value_name(const model_layout *layout, const optp_value *value)
{
    if (!value)
        return "";
    return layout->options.as_read ? optp_value_name(value) : layout->values[value->id].name;
}

const char *layout_node_name(const model_layout *layout, const optp_node *node)
{
    const char *given = layout->options.as_read ? NULL : layout->node_names[node->id];
    return given ? given : optp_node_name(node);
}

output_layout layout_output(const model_layout *layout, const optp_region *region, int index)
{
    output_layout output = layout_of(layout, region)->outputs[index];
    if (!output.name)
        output.name = layout_value_name(layout, region->sink.operands[index].value);
    return output;
}

bool layout_is_output(const model_layout *layout, const optp_value *value)
{
    return !layout->options.as_read && layout->values[value->id].is_output;
}
