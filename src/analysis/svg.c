// Pictures as SVG, side by side.
#include <math.h>
#include <string.h>

#include "picture.h"

// In pixels.
enum { MARGIN = 20, PANEL_GAP = 40, CAPTION_HEIGHT = 32, LEGEND_HEIGHT = 44, LEGEND_STEP = 96 };
enum { PADDING = 8, TITLE_HEIGHT = 24, NOTE_HEIGHT = 14, HEAD_LENGTH = 6 };
enum { NARROWEST_PANEL = 150, MOST_CHARACTERS = 32 };

// The font is monospaced, so that text fits its box wherever it is shown.
static const double title_advance = 7.3, small_advance = 6.1;

static bool starts_character(char byte)
{
    return (byte & 0xc0) != 0x80;
}

static int character_count(const char *text)
{
    int count = 0;
    for (; *text; text++)
        count += starts_character(*text);
    return count;
}

// Long text loses a piece near its start, as names tend to differ at their ends.
static const char *label(optp_arena *arena, const char *text)
{
    enum { HEAD = 6, TAIL = MOST_CHARACTERS - HEAD - 1 };
    if (character_count(text) > MOST_CHARACTERS) {
        const char *head_end = text, *tail = text + strlen(text);
        for (int count = 0; count < HEAD;)
            count += starts_character(*++head_end);
        for (int count = 0; count < TAIL;)
            count += starts_character(*--tail);
        text = optp_format(arena, "%.*s\u2026%s", (int)(head_end - text), text, tail);
    }
    return xml_escaped(arena, text);
}

static double text_width(const char *text, double advance)
{
    return advance * fmin(character_count(text), MOST_CHARACTERS);
}

static void measure(box *b)
{
    double width = text_width(b->title, title_advance) + (*b->type ? PADDING : 0) +
                   text_width(b->type, small_advance);
    for (int i = 0; i < b->notes.count; i++)
        width = fmax(width, text_width(b->notes.items[i], small_advance));
    b->width = ceil(width) + 2 * PADDING;
    b->height = TITLE_HEIGHT + NOTE_HEIGHT * b->notes.count;
}

static void write_box(document *out, const box *b)
{
    optp_arena *arena = out->arena;
    EMIT(out, "<g class=\"%s\" transform=\"translate(%.0f %.0f)\"><title>%s %s</title>",
         style_looks[b->style].name, b->x - b->width / 2, b->y, xml_escaped(arena, b->name),
         xml_escaped(arena, b->type));
    EMIT(out, "<rect width=\"%.0f\" height=\"%.0f\" rx=\"%d\"/>", b->width, b->height,
         b->style == STYLE_PORT ? TITLE_HEIGHT / 2 : 4);
    EMIT(out, "<text class=\"title\" x=\"%d\" y=\"16\">%s</text>", PADDING, label(arena, b->title));
    if (*b->type)
        EMIT(out, "<text x=\"%.0f\" y=\"16\">%s</text>",
             2 * PADDING + text_width(b->title, title_advance), label(arena, b->type));
    for (int i = 0; i < b->notes.count; i++)
        EMIT(out, "<text x=\"%d\" y=\"%d\">%s</text>", PADDING, 16 + NOTE_HEIGHT * (i + 1),
             label(arena, b->notes.items[i]));
    EMIT(out, "</g>\n");
}

// Where an arrow meets a box: as near to `toward` as the middle part of its edge allows.
static double attachment(const box *b, double toward)
{
    double reach = fmax(b->width / 2 - 2 * PADDING, 0);
    return fmin(fmax(toward, b->x - reach), b->x + reach);
}

static void write_arrow(document *out, const arrow *a)
{
    int last = a->route_length - 1;
    double x = attachment(a->from, last > 1 ? a->route[1].x : (a->from->x + a->to->x) / 2);
    EMIT(out, "<path class=\"arrow\" d=\"M%.0f %.0f", x, a->from->y + a->from->height);
    for (int i = 1; i <= last; i++) {
        double next = i < last ? a->route[i].x : attachment(a->to, x);
        double top = a->route[i - 1].bottom, bottom = a->route[i].top - (i == last) * HEAD_LENGTH;
        double middle = (top + bottom) / 2;
        EMIT(out, "V%.0fC%.0f %.0f %.0f %.0f %.0f %.0f", top, x, middle, next, middle, next,
             bottom);
        x = next;
    }
    EMIT(out, "\"/>\n");
}

static void write_style(document *out)
{
    EMIT(out, "<style>\n"
              "text{font-family:'DejaVu Sans "
              "Mono',Menlo,Consolas,monospace;font-size:10px;fill:#4d5661}\n"
              ".title{font-size:12px;font-weight:bold;fill:#1c2128}\n"
              ".caption{font-size:15px;font-weight:bold;fill:#1c2128;text-anchor:middle}\n"
              ".arrow{fill:none;stroke:#6b7683;stroke-width:1.2;marker-end:url(#head)}\n"
              ".outside rect{stroke-dasharray:4 3}\n"
              ".outside .title{font-weight:normal;fill:#4d5661}\n");
    for (int i = 0; i < STYLE_COUNT; i++)
        EMIT(out, ".%s rect{fill:%s;stroke:%s}\n", style_looks[i].name, style_looks[i].fill,
             style_looks[i].border);
    EMIT(out,
         "</style>\n<marker id=\"head\" markerUnits=\"userSpaceOnUse\" markerWidth=\"8\" "
         "markerHeight=\"8\" refX=\"4\"><path d=\"M0 0H8L4 %dZ\" fill=\"#6b7683\"/></marker>\n",
         HEAD_LENGTH);
}

static double panel_width(const picture *p)
{
    return fmax(p->width, NARROWEST_PANEL);
}

static void write_panel(document *out, const picture *p, double left, double top)
{
    EMIT(out, "<g transform=\"translate(%.0f %.0f)\">\n", left + (panel_width(p) - p->width) / 2,
         top);
    if (p->caption)
        EMIT(out, "<text class=\"caption\" x=\"%.0f\" y=\"-16\">%s</text>\n",
             p->boxes.count ? ((const box *)p->boxes.items[0])->x : 0, p->caption);
    for (int i = 0; i < p->arrows.count; i++)
        if (!((const arrow *)p->arrows.items[i])->is_far)
            write_arrow(out, p->arrows.items[i]);
    for (int i = 0; i < p->boxes.count; i++)
        write_box(out, p->boxes.items[i]);
    EMIT(out, "</g>\n");
}

static void write_legend(document *out, double middle, double top)
{
    for (box_style style = STYLE_REMOVED; style <= STYLE_ADDED; style++) {
        box key = {.style = style,
                   .title = style_looks[style].name,
                   .type = "",
                   .name = "",
                   .x = middle + LEGEND_STEP * ((int)style - STYLE_CHANGED),
                   .y = top};
        measure(&key);
        write_box(out, &key);
    }
}

void write_svg(document *out, picture *pictures, int count)
{
    bool is_pair = count > 1;
    double width = 2 * MARGIN - PANEL_GAP, height = 0, top = MARGIN + is_pair * CAPTION_HEIGHT;
    for (int i = 0; i < count; i++) {
        picture_lay_out(&pictures[i], measure);
        width += panel_width(&pictures[i]) + PANEL_GAP;
        height = fmax(height, top + pictures[i].height + is_pair * LEGEND_HEIGHT + MARGIN);
    }
    EMIT(out,
         "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%.0f\" height=\"%.0f\" "
         "viewBox=\"0 0 %.0f %.0f\">\n",
         width, height, width, height);
    write_style(out);
    EMIT(out, "<rect width=\"100%%\" height=\"100%%\" fill=\"#ffffff\"/>\n");
    double left = MARGIN;
    for (int i = 0; i < count; i++) {
        write_panel(out, &pictures[i], left, top);
        left += panel_width(&pictures[i]) + PANEL_GAP;
    }
    if (is_pair)
        write_legend(out, width / 2, height - MARGIN - TITLE_HEIGHT);
    EMIT(out, "</svg>\n");
}
