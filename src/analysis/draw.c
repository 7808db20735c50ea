// Drawing one model, or two with their differences coloured.
#include <string.h>

#include "optpipe/optpipe.h"
#include "picture.h"

typedef struct {
    optp_model *models[2]; // the second may be NULL
    optp_draw_options options;
} request;

typedef void writer(document *out, picture *pictures, int count);

static writer *writer_for(optp_context *context, const char *format)
{
    if (!format || strcmp(format, "svg") == 0)
        return write_svg;
    if (strcmp(format, "dot") == 0 || strcmp(format, "gv") == 0)
        return write_dot;
    if (strcmp(format, "graphml") != 0)
        optp_set_error(context, OPTP_BAD_CONFIG, "a drawing is svg, dot or graphml, not '%s'",
                       format);
    return write_graphml;
}

// A change within a region shows in the nodes that hold it too.
static void mark(box_style *styles, const optp_node *node, box_style style)
{
    for (; node; node = optp_region_owner(optp_node_region(node)), style = STYLE_CHANGED)
        if (!styles[optp_node_id(node)])
            styles[optp_node_id(node)] = style;
}

static void mark_changes(const request *r, box_style *const styles[2])
{
    const optp_list *changes = optp_model_diff(r->models[0], r->models[1], false);
    for (int i = 0; i < changes->count; i++) {
        const optp_change *change = changes->items[i];
        mark(styles[0], change->before, change->after ? STYLE_CHANGED : STYLE_REMOVED);
        mark(styles[1], change->after, change->before ? STYLE_CHANGED : STYLE_ADDED);
    }
}

static char *joined(optp_arena *arena, const optp_list *pieces)
{
    size_t size = 1;
    for (int i = 0; i < pieces->count; i++)
        size += strlen(pieces->items[i]);
    char *text = optp_allocate(arena, size, 1), *end = text;
    for (int i = 0; i < pieces->count; i++)
        end = stpcpy(end, pieces->items[i]);
    return text;
}

static void *draw(optp_arena *scratch, void *user)
{
    const request *r = user;
    optp_context *context = optp_model_context(r->models[0]);
    writer *write = writer_for(context, r->options.format);
    int count = r->models[1] ? 2 : 1;
    if (r->options.radius < 0 || optp_model_context(r->models[count - 1]) != context)
        optp_set_error(context, OPTP_BAD_CONFIG,
                       "a drawing needs a radius of 0 or more, and models of one context");
    box_style *styles[2];
    for (int i = 0; i < count; i++)
        styles[i] = OPTP_NEW(scratch, box_style, optp_model_node_id_limit(r->models[i]));
    if (count == 2)
        mark_changes(r, styles);

    picture pictures[2];
    for (int i = 0; i < count; i++) {
        pictures[i] = picture_create(scratch, r->models[i], styles[i], &r->options);
        if (count == 2)
            pictures[i].caption = i ? "after" : "before";
    }
    document out = {scratch};
    write(&out, pictures, count);
    return joined(optp_model_arena(r->models[0]), &out.pieces);
}

const char *optp_draw(optp_model *model, optp_model *after, const optp_draw_options *options)
{
    request r = {{model, after}, options ? *options : (optp_draw_options){0}};
    return optp_attempt(optp_model_context(model), draw, &r);
}
