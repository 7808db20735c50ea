// Between values and their names.
#include "formats/names.h"

#include <stdio.h>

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

    // Only in a root.
    optp_list regions;           // itself and all within it, each before those that it holds
    const optp_value *placing;   // the weight that is being placed
    struct region_layout *place; // and its place so far
} region_layout;

// A name that is wanted, and where to put the one that is given.
typedef struct {
    const char *wanted;
    const char **given;
} request;

// Names that must differ from each other.
typedef struct {
    optp_arena *arena;
    optp_map *taken;
    request *refused;
    int refused_count;
} name_pool;

struct model_layout {
    optp_arena *arena;
    optp_model *model;
    layout_options options;
    optp_map *regions;
    int region_count;
    const char **value_names, **node_names; // by id; the second is made when a node needs it
    bool *is_output;                        // by the id of the value
    optp_map *places; // of the weights that fill outputs, in the root that was named last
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
    optp_list_add(layout->arena, &self->root->regions, self);
    layout->region_count++;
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
    bool has_one_region = layout->region_count == 1 && home;
    if (!layout->options.as_read && !has_one_region)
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
        self->value_names = OPTP_NEW(arena, const char *, model->value_id_limit);
        self->is_output = OPTP_NEW(arena, bool, model->value_id_limit);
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

// Adds a name to a set, and says whether it is new there.
static bool take_name(optp_map *taken, const char *name)
{
    void **slot = optp_map_slot(taken, name, strlen(name));
    bool is_new = !*slot;
    *slot = taken;
    return is_new;
}

// A request that is refused waits for settle_names, so that no new name displaces an old one.
// Given `rivals`, only the names in that set stand in its way.
static void request_name(name_pool *pool, const char *wanted, const char **given, optp_map *rivals)
{
    *given = wanted = wanted ? wanted : "";
    if (!*wanted || !take_name(rivals ? rivals : pool->taken, wanted))
        *APPEND(pool->arena, pool->refused, pool->refused_count) = (request){wanted, given};
    else if (rivals)
        take_name(pool->taken, wanted);
}

static void settle_names(name_pool *pool, optp_arena *arena)
{
    optp_map *last_numbers = optp_map_create(pool->arena);
    for (int i = 0; i < pool->refused_count; i++) {
        const char *wanted = pool->refused[i].wanted;
        size_t size = strlen(wanted), room = size + sizeof "_2147483647";
        void **slot = optp_map_slot(last_numbers, wanted, size);
        int *number = *slot = *slot ? *slot : OPTP_NEW(pool->arena, int, 1);
        char *name = OPTP_NEW(arena, char, room);
        do
            snprintf(name, room, "%s%c%d", wanted, size ? '_' : 't', ++*number);
        while (!take_name(pool->taken, name));
        *pool->refused[i].given = name;
    }
}

static void name_value(model_layout *layout, const optp_value *value, optp_map *rivals)
{
    if (value && !layout->value_names[value->id])
        request_name(&layout->value_pool, value->label.name, &layout->value_names[value->id],
                     rivals);
}

// `listed` has the first value under each name. An output that is no copy has its value's name.
static void name_output(model_layout *layout, region_layout *self, int index, optp_map *listed,
                        optp_map *rivals)
{
    optp_value *value = optp_region_output(self->region, index);
    const char *wanted = optp_region_output_name(self->region, index);
    bool *is_output = &layout->is_output[value->id];
    output_layout *output = &self->outputs[index];

    // A graph may list one output twice, and its interface has to stay so.
    void **first = optp_map_slot(listed, wanted, strlen(wanted));
    if (*first == value && *wanted && !self->outer) {
        output->name = wanted;
        return;
    }
    *first = *first ? *first : value;

    const region_layout *place = optp_map_get(layout->places, &value->id, sizeof value->id);
    bool is_local = place ? place == self : value->region == self->region;
    // A Loop's condition can be handed on under the name that it came in with.
    bool needs_name = index > 0 || !optp_node_is(self->region->owner, "Loop") || value->index != 1;
    output->copied = !is_local || *is_output ||
                     (value->is_input && needs_name && !same(wanted, value->label.name));
    if (output->copied)
        request_name(&layout->value_pool, wanted, &output->name, rivals);
    else if (!value->is_input)
        request_name(&layout->value_pool, *wanted ? wanted : value->label.name,
                     &layout->value_names[value->id], rivals);
    *is_output |= !output->copied;
}

static void name_interface(model_layout *layout, region_layout *self, optp_map *rivals)
{
    for (int i = 0; i < self->region->input_count; i++)
        name_value(layout, self->region->inputs[i], rivals);
    optp_map *listed = optp_map_create(layout->value_pool.arena);
    for (int i = 0; i < self->region->sink.operand_count; i++)
        name_output(layout, self, i, listed, rivals);
}

static void name_node(model_layout *layout, const optp_node *node)
{
    if (!*node->name)
        return;
    if (!layout->node_names)
        layout->node_names = OPTP_NEW(layout->arena, const char *, layout->model->node_id_limit);
    request_name(&layout->node_pool, node->name, &layout->node_names[node->id], NULL);
}

static void name_contents(model_layout *layout, const region_layout *self)
{
    for (int i = 0; i < self->weights.count; i++)
        name_value(layout, self->weights.items[i], NULL);
    EACH_NODE_IN (node, self->region) {
        for (int i = 0; i < node->result_count; i++)
            name_value(layout, node->results[i], NULL);
        name_node(layout, node);
    }
}

// Vendor ops, such as BeamSearch, find their regions' inputs and outputs by name.
static bool has_fixed_names(const optp_region *region)
{
    return !region->owner || !region->owner->op->family ||
           *canonical_domain(region->owner->op->domain);
}

// Collects the names given so far to values that the region reads, and so must not hide.
static void add_names_read(const model_layout *layout, const optp_region *region, optp_map *names)
{
    for (const optp_node *node = region->first; node; node = node->next) {
        for (int i = 0; i < node->operand_count; i++) {
            const char *name = layout_value_name(layout, node->operands[i].value);
            if (name)
                take_name(names, name);
        }
        EACH_REGION_OF (inner, node)
            add_names_read(layout, inner, names);
    }
}

static void name_fixed_interface(model_layout *layout, region_layout *self)
{
    optp_map *rivals = optp_map_create(layout->value_pool.arena);
    if (self->outer)
        add_names_read(layout, self->region, rivals);
    name_interface(layout, self, rivals);
}

// A weight that several roots store is named anew in each.
static void note_place(model_layout *layout, const optp_value *weight, const region_layout *place)
{
    layout->value_names[weight->id] = NULL;
    layout->is_output[weight->id] = false;
    for (const optp_use *use = weight->first_use; use; use = use->next)
        if (!use->node->op)
            *optp_map_slot(layout->places, &weight->id, sizeof weight->id) = (void *)place;
}

void layout_name_root(model_layout *layout, const optp_region *root)
{
    if (layout->options.as_read)
        return;
    optp_arena *arena = optp_arena_create(layout->arena);
    layout->value_pool = (name_pool){arena, optp_map_create(arena)};
    layout->node_pool = (name_pool){arena, optp_map_create(arena)};
    layout->places = optp_map_create(arena);

    const optp_list *regions = &layout_of(layout, root)->regions;
    for (int i = 0; i < regions->count; i++) {
        const region_layout *self = regions->items[i];
        for (int w = 0; w < self->weights.count; w++)
            note_place(layout, self->weights.items[w], self);
    }
    for (int i = 0; i < regions->count; i++) {
        region_layout *self = regions->items[i];
        if (has_fixed_names(self->region))
            name_fixed_interface(layout, self);
    }
    for (int i = 0; i < regions->count; i++) {
        region_layout *self = regions->items[i];
        if (!has_fixed_names(self->region))
            name_interface(layout, self, NULL);
        name_contents(layout, self);
    }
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
    return layout->options.as_read ? optp_value_name(value) : layout->value_names[value->id];
}

const char *layout_node_name(const model_layout *layout, const optp_node *node)
{
    const char *given = layout->node_names ? layout->node_names[node->id] : NULL;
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
    return !layout->options.as_read && layout->is_output[value->id];
}
