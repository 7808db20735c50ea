// Choosing the boxes and arrows that show a region, or the part of it around one node.
#include "picture.h"

#include <string.h>

#include "flow.h"
#include "optpipe/infer.h"

const style_look style_looks[STYLE_COUNT] = {
    [STYLE_NODE] = {"node", "#f3f5f8", "#8c96a3"},
    [STYLE_PORT] = {"port", "#ddebff", "#4b82d0"},
    [STYLE_OUTSIDE] = {"outside", "#ffffff", "#b4bcc6"},
    [STYLE_FOCUS] = {"focus", "#ece0ff", "#7c4dcc"},
    [STYLE_REMOVED] = {"removed", "#ffe3e0", "#d1493f"},
    [STYLE_CHANGED] = {"changed", "#fff1c2", "#b88700"},
    [STYLE_ADDED] = {"added", "#d7f5dd", "#2c974b"},
};

typedef struct {
    picture picture;
    flow flow;
    bool *is_shown; // by vertex; NULL shows all
    box **origins;  // by value id
} sketch;

static box *add_box(picture *picture, box_style style, const char *title, const char *name,
                    const optp_value *typed)
{
    box *added = OPTP_NEW(picture->arena, box, 1);
    const optp_type *type = optp_value_type(typed);
    *added = (box){picture->boxes.count, style, title,
                   type->kind ? optp_type_text(picture->arena, type) : "", name};
    optp_list_add(picture->arena, &picture->boxes, added);
    return added;
}

// A value that no drawn node makes gets a box of its own.
static box *origin_of(sketch *s, const optp_value *value)
{
    box **origin = &s->origins[optp_value_id(value)];
    const char *name = optp_value_name(value);
    const optp_node *producer = optp_value_producer(value);
    if (!*origin && producer)
        *origin =
            add_box(&s->picture, STYLE_OUTSIDE, optp_op_name(optp_node_op(producer)), name, NULL);
    else if (!*origin)
        *origin = add_box(&s->picture, STYLE_PORT, name, name, value);
    return *origin;
}

static void add_arrow(picture *picture, box *from, box *to, const optp_value *value)
{
    arrow *added = OPTP_NEW(picture->arena, arrow, 1);
    *added = (arrow){from, to, optp_value_name(value)};
    optp_list_add(picture->arena, &picture->arrows, added);
}

static bool is_shown(const sketch *s, const optp_node *node)
{
    return !s->is_shown || s->is_shown[node_vertex(node)];
}

// The node of the drawn region that holds this one.
static const optp_node *holder_of(const sketch *s, const optp_node *node)
{
    while (node && optp_node_region(node) != s->flow.region)
        node = optp_region_owner(optp_node_region(node));
    return node;
}

static void mark_hidden_readers(sketch *s, box *from, const optp_value *value)
{
    int hidden = 0;
    OPTP_EACH_USE (use, value) {
        const optp_node *reader = holder_of(s, optp_use_node(use));
        hidden += reader && !is_shown(s, reader);
    }
    if (hidden)
        add_arrow(&s->picture, from,
                  add_box(&s->picture, STYLE_OUTSIDE,
                          optp_format(s->picture.arena, "%d more", hidden), "", NULL),
                  value);
}

static void add_node(sketch *s, const optp_node *node, box_style style, bool with_name)
{
    optp_list reads = flow_reads(&s->flow, node);
    for (int i = 0; i < reads.count; i++)
        origin_of(s, reads.items[i]);
    const optp_value *first = optp_node_result(node, 0);
    const char *name =
        *optp_node_name(node) || !first ? optp_node_name(node) : optp_value_name(first);
    box *added = add_box(&s->picture, style, optp_op_name(optp_node_op(node)), name, first);
    if (with_name && *name)
        optp_list_add(s->picture.arena, &added->notes, name);
    for (int i = 0; i < reads.count; i++)
        add_arrow(&s->picture, origin_of(s, reads.items[i]), added, reads.items[i]);
    for (int i = 0; i < optp_node_result_count(node); i++) {
        const optp_value *result = optp_node_result(node, i);
        if (result) {
            s->origins[optp_value_id(result)] = added;
            mark_hidden_readers(s, added, result);
        }
    }
}

static void add_outputs(sketch *s)
{
    for (int i = 0; i < optp_region_output_count(s->flow.region); i++) {
        const optp_value *value = optp_region_output(s->flow.region, i);
        if (!value || (s->is_shown && !s->origins[optp_value_id(value)]))
            continue;
        const char *name = optp_region_output_name(s->flow.region, i);
        box *from = origin_of(s, value);
        add_arrow(&s->picture, from, add_box(&s->picture, STYLE_PORT, name, name, value), value);
    }
}

static bool has_name(const optp_value *value, const char *name)
{
    return value && strcmp(optp_value_name(value), name) == 0;
}

// The node with this name, or that makes a value with it, or else the first that reads one.
static const optp_node *node_named(const optp_model *model, const char *name)
{
    const optp_node *reader = NULL;
    OPTP_EACH_NODE (node, model) {
        if (optp_node_is(node, "Constant"))
            continue;
        if (strcmp(optp_node_name(node), name) == 0)
            return node;
        for (int i = 0; i < optp_node_result_count(node); i++)
            if (has_name(optp_node_result(node, i), name))
                return node;
        for (int i = 0; !reader && i < optp_node_operand_count(node); i++)
            reader = has_name(optp_node_operand(node, i), name) ? node : NULL;
    }
    if (!reader)
        optp_set_error(optp_model_context(model), OPTP_BAD_CONFIG, "no node or value is named '%s'",
                       name);
    return reader;
}

static bool *surroundings(const digraph *graph, const optp_node *node, int radius)
{
    // From one node to the next is two edges.
    int steps = radius < graph->vertex_count / 2 ? 2 * radius : graph->vertex_count;
    bool *near = digraph_reach(graph, node_vertex(node), UPSTREAM, steps);
    const bool *below = digraph_reach(graph, node_vertex(node), DOWNSTREAM, steps);
    for (int i = 0; i < graph->vertex_count; i++)
        near[i] |= below[i];
    return near;
}

picture picture_create(optp_arena *arena, optp_model *model, const box_style *styles,
                       const optp_draw_options *options)
{
    optp_model_infer(model);
    const optp_node *focus = options->around ? node_named(model, options->around) : NULL;
    const optp_region *region = focus ? optp_node_region(focus) : optp_model_graph(model);
    sketch s = {{optp_model_context(model), arena},
                flow_create(arena, model, region),
                NULL,
                OPTP_NEW(arena, box *, optp_model_value_id_limit(model))};
    if (focus)
        s.is_shown = surroundings(&s.flow.graph, focus, options->radius);
    for (int i = 0; !focus && i < optp_region_input_count(region); i++)
        if (flow_carries(&s.flow, optp_region_input(region, i)))
            origin_of(&s, optp_region_input(region, i));
    EACH_FLOW_NODE (node, &s.flow) {
        box_style style = styles[optp_node_id(node)];
        if (is_shown(&s, node))
            add_node(&s, node, node == focus && !style ? STYLE_FOCUS : style, options->names);
    }
    add_outputs(&s);
    return s.picture;
}
