// Splitting a graph into parts that a target runs and parts that it does not.
//
// Nodes go into stages that alternate between the two kinds, each into the earliest that it can.
// A stage only reads from earlier ones, so there is no cycle; and a path that changes kind at every
// stage proves that no fewer would do.
#include <string.h>

#include "flow.h"
#include "optpipe/analysis.h"
#include "optpipe/optpipe.h"

typedef struct {
    optp_model *model;
    const optp_target *target;
    optp_arena *scratch;
    optp_map *verdicts; // on function bodies
    flow flow;
    optp_list nodes;    // those that an output needs, in order
    bool *is_supported; // by node id
    bool *is_varying;   // by vertex: it depends on an input
} partitioner;

static bool runs(partitioner *p, const optp_node *node);

static bool runs_region(partitioner *p, const optp_region *region)
{
    for (const optp_node *node = optp_region_first_node(region); node; node = optp_node_next(node))
        if (!optp_node_is(node, "Constant") && !runs(p, node))
            return false;
    return true;
}

static bool runs(partitioner *p, const optp_node *node)
{
    for (int i = 0; i < optp_node_region_count(node); i++)
        if (!runs_region(p, optp_node_region_at(node, i)))
            return false;
    const optp_region *body = optp_node_callee(node);
    if (!body)
        return optp_target_has_node(p->target, node);
    void **slot = optp_map_slot(p->verdicts, &body, sizeof(void *));
    if (!*slot) {
        *slot = OPTP_NEW(p->scratch, bool, 1);
        *(bool *)*slot = runs_region(p, body);
    }
    return *(bool *)*slot;
}

typedef struct {
    bool first_is_supported;
    int *stages; // by node id
    int count;
} staging;

static bool stage_is_supported(const staging *s, int stage)
{
    return s->first_is_supported == (stage % 2 == 0);
}

static bool is_misfit(const partitioner *p, const staging *s, const optp_node *node, int stage)
{
    return p->is_supported[optp_node_id(node)] != stage_is_supported(s, stage);
}

static staging stage_early(const partitioner *p, bool first_is_supported)
{
    staging s = {first_is_supported, OPTP_NEW(p->scratch, int, optp_model_node_id_limit(p->model)),
                 1};
    for (int i = 0; i < p->nodes.count; i++) {
        const optp_node *node = p->nodes.items[i];
        optp_list reads = flow_reads(&p->flow, node);
        int stage = 0;
        for (int k = 0; k < reads.count; k++) {
            const optp_node *producer = optp_value_producer(reads.items[k]);
            if (producer && s.stages[optp_node_id(producer)] > stage)
                stage = s.stages[optp_node_id(producer)];
        }
        stage += is_misfit(p, &s, node, stage);
        s.stages[optp_node_id(node)] = stage;
        s.count = stage < s.count ? s.count : stage + 1;
    }
    return s;
}

// Starting with the other kind never takes more supported stages, but may take one stage more.
static staging choose_staging(const partitioner *p)
{
    staging supported = stage_early(p, true), other = stage_early(p, false);
    bool is_better = (supported.count + 1) / 2 <= other.count / 2 && supported.count < other.count;
    return is_better ? supported : other;
}

// What is computed from weights alone goes with its first reader, and so need not be passed along.
static void delay_constant_work(const partitioner *p, staging *s)
{
    int *slack =
        OPTP_NEW(p->scratch, int, optp_model_node_id_limit(p->model)); // from the last stage
    for (int i = p->nodes.count; i--;) {
        const optp_node *node = p->nodes.items[i];
        int id = optp_node_id(node), latest = s->count - 1 - slack[id];
        if (!p->is_varying[node_vertex(node)])
            s->stages[id] = latest - is_misfit(p, s, node, latest);
        optp_list reads = flow_reads(&p->flow, node);
        for (int k = 0; k < reads.count; k++) {
            const optp_node *producer = optp_value_producer(reads.items[k]);
            if (producer && slack[optp_node_id(producer)] < s->count - 1 - s->stages[id])
                slack[optp_node_id(producer)] = s->count - 1 - s->stages[id];
        }
    }
}

// Stages that are empty are dropped, and their neighbours joined.
static optp_list *gather_parts(const partitioner *p, const staging *s, optp_part **part_of)
{
    optp_arena *arena = optp_model_arena(p->model);
    bool *is_used = OPTP_NEW(p->scratch, bool, s->count);
    for (int i = 0; i < p->nodes.count; i++)
        is_used[s->stages[optp_node_id(p->nodes.items[i])]] = true;
    optp_list *parts = OPTP_NEW(arena, optp_list, 1);
    optp_part **by_stage = OPTP_NEW(p->scratch, optp_part *, s->count), *last = NULL;
    for (int stage = 0; stage < s->count; stage++) {
        if (is_used[stage] && (!last || last->is_supported != stage_is_supported(s, stage))) {
            optp_list_add(arena, parts, last = OPTP_NEW(arena, optp_part, 1));
            last->is_supported = stage_is_supported(s, stage);
        }
        by_stage[stage] = last;
    }
    if (!last) {
        optp_list_add(arena, parts, last = OPTP_NEW(arena, optp_part, 1));
        last->is_supported = true;
    }
    for (int i = 0; i < p->nodes.count; i++) {
        int id = optp_node_id(p->nodes.items[i]);
        part_of[id] = by_stage[s->stages[id]];
        optp_list_add(arena, &part_of[id]->nodes, p->nodes.items[i]);
    }
    return parts;
}

typedef struct {
    optp_model *model;
    optp_map *named;   // the value that each name stands for
    optp_map *entries; // a list and a name in it
} wiring;

static void add_name(wiring *w, optp_list *names, const char *name, const optp_value *value)
{
    void **holder = optp_map_slot(w->named, name, strlen(name));
    if (!*name || (*holder && *holder != value))
        optp_set_error(optp_model_context(w->model), OPTP_BAD_MODEL,
                       "values that pass between parts need names of their own, and '%s' is none",
                       name);
    *holder = (void *)value;
    const void *entry[] = {names, holder};
    void **slot = optp_map_slot(w->entries, entry, sizeof entry);
    if (!*slot)
        optp_list_add(optp_model_arena(w->model), names, name);
    *slot = names;
}

static void wire_parts(const partitioner *p, const optp_list *parts, optp_part *const *part_of)
{
    wiring w = {p->model, optp_map_create(p->scratch), optp_map_create(p->scratch)};
    for (int i = 0; i < p->nodes.count; i++) {
        optp_part *part = part_of[optp_node_id(p->nodes.items[i])];
        optp_list reads = flow_reads(&p->flow, p->nodes.items[i]);
        for (int k = 0; k < reads.count; k++) {
            const optp_value *value = reads.items[k];
            const optp_node *producer = optp_value_producer(value);
            optp_part *origin = producer ? part_of[optp_node_id(producer)] : NULL;
            if (origin != part)
                add_name(&w, &part->inputs, optp_value_name(value), value);
            if (origin && origin != part)
                add_name(&w, &origin->outputs, optp_value_name(value), value);
        }
    }
    // The last part also gives the outputs that are constants or inputs.
    for (int i = 0; i < optp_region_output_count(p->flow.region); i++) {
        const optp_value *value = optp_region_output(p->flow.region, i);
        const optp_node *producer = optp_value_producer(value);
        bool is_carried = flow_carries(&p->flow, value);
        optp_part *part = is_carried && producer ? part_of[optp_node_id(producer)]
                                                 : parts->items[parts->count - 1];
        if (is_carried && !producer)
            add_name(&w, &part->inputs, optp_value_name(value), value);
        add_name(&w, &part->outputs, optp_region_output_name(p->flow.region, i), value);
    }
}

static void *partition(optp_arena *scratch, void *user)
{
    partitioner *p = user;
    int node_limit = optp_model_node_id_limit(p->model);
    optp_model_infer(p->model);
    p->scratch = scratch;
    p->verdicts = optp_map_create(scratch);
    p->flow = flow_create(scratch, p->model, optp_model_graph(p->model));
    p->is_supported = OPTP_NEW(scratch, bool, node_limit);
    const digraph *graph = &p->flow.graph;
    p->is_varying = digraph_reach(graph, SOURCE, DOWNSTREAM, graph->vertex_count);
    const bool *is_needed = digraph_reach(graph, SINK, UPSTREAM, graph->vertex_count);
    EACH_FLOW_NODE (node, &p->flow) {
        p->is_supported[optp_node_id(node)] = runs(p, node);
        if (is_needed[node_vertex(node)])
            optp_list_add(scratch, &p->nodes, node);
        else if (!optp_node_result_count(node) || optp_node_has_trait(node, OPTP_STATEFUL))
            optp_set_error(graph->context, OPTP_BAD_MODEL,
                           "cannot partition: %s is there for its side effects, which no part's "
                           "outputs would keep",
                           optp_node_text(scratch, node));
    }

    staging stages = choose_staging(p);
    delay_constant_work(p, &stages);
    optp_part **part_of = OPTP_NEW(scratch, optp_part *, node_limit);
    optp_list *parts = gather_parts(p, &stages, part_of);
    wire_parts(p, parts, part_of);
    return parts;
}

const optp_list *optp_partition(optp_model *model, const optp_target *target)
{
    return optp_attempt(target ? optp_model_context(model) : NULL, partition,
                        &(partitioner){model, target});
}
