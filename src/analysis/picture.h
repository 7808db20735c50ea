// A drawing of one model as boxes and arrows, and the formats that it is written in.
#ifndef ANALYSIS_PICTURE_H
#define ANALYSIS_PICTURE_H

#include "optpipe/analysis.h"

typedef enum {
    STYLE_NODE,
    STYLE_PORT,    // an input or output
    STYLE_OUTSIDE, // stands for what is not drawn
    STYLE_FOCUS,   // the node that the drawing is around
    STYLE_REMOVED,
    STYLE_CHANGED,
    STYLE_ADDED,
    STYLE_COUNT,
} box_style;

typedef struct {
    const char *name, *fill, *border;
} style_look;

extern const style_look style_looks[STYLE_COUNT];

// Its texts are as the model has them: writers escape them.
typedef struct {
    int index;
    box_style style;
    const char *title, *type, *name;
    optp_list notes;            // further lines
    double x, y, width, height; // x is the middle, and y the top
} box;

typedef struct {
    double x, top, bottom;
} passage;

typedef struct {
    box *from, *to;
    const char *name; // of the value
    bool is_far;      // too long for the eye to follow, so its ends name the value instead
    passage *route;   // through each layer, from that of `from` to that of `to`
    int route_length;
} arrow;

typedef struct {
    optp_context *context;
    optp_arena *arena;
    const char *caption;
    optp_list boxes; // each after those that point at it
    optp_list arrows;
    double width, height;
} picture;

// `styles` is by node id.
picture picture_create(optp_arena *arena, optp_model *model, const box_style *styles,
                       const optp_draw_options *options);

// Fills in all places and sizes. `measure` sets the width and height of a box.
void picture_lay_out(picture *picture, void (*measure)(box *box));

// Text in pieces. Start one as `{arena}`.
typedef struct {
    optp_arena *arena;
    optp_list pieces;
} document;

#define EMIT(out, ...)                                                                             \
    optp_list_add((out)->arena, &(out)->pieces, optp_format((out)->arena, __VA_ARGS__))

// Each gives printable text that is safe within double quotes.
const char *xml_escaped(optp_arena *arena, const char *text);
const char *dot_escaped(optp_arena *arena, const char *text);

// Each writes one picture, or two that are a before and an after.
void write_svg(document *out, picture *pictures, int count);
void write_dot(document *out, picture *pictures, int count);
void write_graphml(document *out, picture *pictures, int count);

#endif
