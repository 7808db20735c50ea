// Escaping, and the formats that leave the layout to another program: DOT and GraphML.
#include <string.h>

#include "picture.h"

typedef struct {
    const char *plain, *escaped;
} escape;

static const char *escaped(optp_arena *arena, const char *text, const escape *escapes)
{
    enum { MOST_GROWTH = 6 };
    text = optp_make_printable(optp_format(arena, "%s", text));
    char *result = optp_allocate(arena, strlen(text) + 1, MOST_GROWTH), *end = result;
    while (*text) {
        const escape *e = escapes;
        while (e->plain && (*e->plain != *text || strncmp(text, e->plain, strlen(e->plain)) != 0))
            e++;
        if (e->plain) {
            end = stpcpy(end, e->escaped);
            text += strlen(e->plain);
        } else {
            *end++ = *text++;
        }
    }
    return result;
}

// XML has no way to write U+FFFE and U+FFFF.
const char *xml_escaped(optp_arena *arena, const char *text)
{
    static const escape escapes[] = {
        {"&", "&amp;"},        {"<", "&lt;"},         {">", "&gt;"}, {"\"", "&quot;"},
        {"\xef\xbf\xbe", "?"}, {"\xef\xbf\xbf", "?"}, {NULL}};
    return escaped(arena, text, escapes);
}

const char *dot_escaped(optp_arena *arena, const char *text)
{
    static const escape escapes[] = {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}, {NULL}};
    return escaped(arena, text, escapes);
}

static void write_dot_box(document *out, int panel, const box *b)
{
    const style_look *look = &style_looks[b->style];
    EMIT(out, "  n%d_%d [label=\"%s\\n%s", panel, b->index, dot_escaped(out->arena, b->title),
         dot_escaped(out->arena, b->type));
    for (int i = 0; i < b->notes.count; i++)
        EMIT(out, "\\n%s", dot_escaped(out->arena, b->notes.items[i]));
    EMIT(out, "\", tooltip=\"%s\", fillcolor=\"%s\", color=\"%s\"];\n",
         dot_escaped(out->arena, b->name), look->fill, look->border);
}

void write_dot(document *out, picture *pictures, int count)
{
    EMIT(out, "digraph model {\nnode [shape=box, style=\"rounded,filled\", fontname=monospace];\n");
    for (int k = 0; k < count; k++) {
        const picture *p = &pictures[k];
        if (p->caption)
            EMIT(out, "subgraph cluster_%d {\n  label=\"%s\";\n", k, p->caption);
        for (int i = 0; i < p->boxes.count; i++)
            write_dot_box(out, k, p->boxes.items[i]);
        for (int i = 0; i < p->arrows.count; i++) {
            const arrow *a = p->arrows.items[i];
            EMIT(out, "  n%d_%d -> n%d_%d [tooltip=\"%s\"];\n", k, a->from->index, k, a->to->index,
                 dot_escaped(out->arena, a->name));
        }
        if (p->caption)
            EMIT(out, "}\n");
    }
    EMIT(out, "}\n");
}

static const char *const graphml_keys[] = {"label", "name", "type", "kind", "color", "model"};

static void write_graphml_box(document *out, int panel, const char *caption, const box *b)
{
    const style_look *look = &style_looks[b->style];
    const char *data[OPTP_COUNT(graphml_keys)] = {b->title,   b->name,    b->type,
                                                  look->name, look->fill, caption};
    EMIT(out, "<node id=\"n%d_%d\">", panel, b->index);
    for (int i = 0; i < OPTP_COUNT(data); i++)
        if (data[i])
            EMIT(out, "<data key=\"%s\">%s</data>", graphml_keys[i],
                 xml_escaped(out->arena, data[i]));
    EMIT(out, "</node>\n");
}

void write_graphml(document *out, picture *pictures, int count)
{
    EMIT(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
              "<graphml xmlns=\"http://graphml.graphdrawing.org/xmlns\">\n"
              "<key id=\"value\" for=\"edge\" attr.name=\"value\" attr.type=\"string\"/>\n");
    for (int i = 0; i < OPTP_COUNT(graphml_keys); i++)
        EMIT(out, "<key id=\"%s\" for=\"node\" attr.name=\"%s\" attr.type=\"string\"/>\n",
             graphml_keys[i], graphml_keys[i]);
    EMIT(out, "<graph edgedefault=\"directed\">\n");
    for (int k = 0; k < count; k++) {
        const picture *p = &pictures[k];
        for (int i = 0; i < p->boxes.count; i++)
            write_graphml_box(out, k, p->caption, p->boxes.items[i]);
        for (int i = 0; i < p->arrows.count; i++) {
            const arrow *a = p->arrows.items[i];
            EMIT(out,
                 "<edge source=\"n%d_%d\" target=\"n%d_%d\"><data key=\"value\">%s</data></edge>\n",
                 k, a->from->index, k, a->to->index, xml_escaped(out->arena, a->name));
        }
    }
    EMIT(out, "</graph>\n</graphml>\n");
}
