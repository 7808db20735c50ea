// A layered layout. Boxes go into layers, and an arrow gets a slot in each layer that it passes.
// igraph orders the slots; as it takes them all to be of one width, they are then packed here.
#include <math.h>
#include <stdlib.h>

#include "digraph.h"
#include "picture.h"

enum { LONGEST_ARROW = 48 }; // in layers
enum { MOST_SLOTS = 100000 };
enum { LAYER_GAP = 18, BOX_GAP = 14, ARROW_WIDTH = 10, STRAY = 150 }; // in pixels
enum { SWEEPS = 24 }; // down and up in turn; one more, down, straightens

typedef struct slot {
    int index, layer;
    double x, width;
    optp_list above, below; // the slots that it is joined to
} slot;

typedef struct {
    optp_list slots;
    double top, height;
} layer;

typedef struct {
    picture *picture;
    optp_list slots; // those of the boxes, and then those of each arrow in turn
    layer *layers;
    int layer_count;
    digraph graph;
} layout;

// As early as it can be, and then down to just above its first reader. Arrows come in the order of
// the boxes that they point at.
static int *assign_layers(const picture *picture)
{
    int *layers = OPTP_NEW(picture->arena, int, picture->boxes.count);
    bool *is_lowered = OPTP_NEW(picture->arena, bool, picture->boxes.count);
    for (int i = 0; i < picture->arrows.count; i++) {
        const arrow *a = picture->arrows.items[i];
        if (layers[a->to->index] <= layers[a->from->index])
            layers[a->to->index] = layers[a->from->index] + 1;
    }
    for (int i = picture->arrows.count; i--;) {
        const arrow *a = picture->arrows.items[i];
        if (!is_lowered[a->from->index] || layers[a->from->index] >= layers[a->to->index])
            layers[a->from->index] = layers[a->to->index] - 1;
        is_lowered[a->from->index] = true;
    }
    return layers;
}

static void name_far_arrows(const picture *picture, const int *layers)
{
    optp_arena *arena = picture->arena;
    optp_map *named = optp_map_create(arena);
    for (int i = 0; i < picture->arrows.count; i++) {
        arrow *a = picture->arrows.items[i];
        a->is_far = layers[a->to->index] - layers[a->from->index] > LONGEST_ARROW;
        if (!a->is_far)
            continue;
        optp_list_add(arena, &a->to->notes, optp_format(arena, "\u2190 %s", a->name));
        void **is_named = optp_map_slot(named, &a->name, sizeof a->name);
        if (!*is_named)
            optp_list_add(arena, &a->from->notes, optp_format(arena, "\u2192 %s", a->name));
        *is_named = a;
    }
}

static slot *add_slot(layout *l, int layer, double width)
{
    optp_arena *arena = l->picture->arena;
    if (l->slots.count == MOST_SLOTS)
        optp_set_error(l->picture->context, OPTP_BAD_CONFIG,
                       "the graph is too large to lay out; draw a part with --around, or write DOT "
                       "or GraphML");
    slot *added = OPTP_NEW(arena, slot, 1);
    *added = (slot){l->slots.count, layer, .width = width};
    optp_list_add(arena, &l->slots, added);
    optp_list_add(arena, &l->layers[layer].slots, added);
    return added;
}

static void add_route(layout *l, const arrow *a)
{
    slot *upper = l->slots.items[a->from->index], *end = l->slots.items[a->to->index];
    while (upper != end) {
        slot *lower =
            upper->layer + 1 == end->layer ? end : add_slot(l, upper->layer + 1, ARROW_WIDTH);
        optp_list_add(l->picture->arena, &upper->below, lower);
        optp_list_add(l->picture->arena, &lower->above, upper);
        digraph_connect(&l->graph, upper->index, lower->index);
        upper = lower;
    }
}

static int by_place(const void *a, const void *b)
{
    const slot *left = *(const slot *const *)a, *right = *(const slot *const *)b;
    return left->x != right->x ? (left->x > right->x) - (left->x < right->x)
                               : left->index - right->index;
}

static void order_layers(layout *l)
{
    l->graph.vertex_count = l->slots.count;
    int *layers = OPTP_NEW(l->picture->arena, int, l->slots.count);
    for (int i = 0; i < l->slots.count; i++)
        layers[i] = ((const slot *)l->slots.items[i])->layer;
    const double *places = digraph_arrange(&l->graph, layers);
    for (int i = 0; i < l->slots.count; i++)
        ((slot *)l->slots.items[i])->x = places[i];
    for (int i = 0; i < l->layer_count; i++)
        if (l->layers[i].slots.count)
            qsort(l->layers[i].slots.items, (size_t)l->layers[i].slots.count, sizeof(void *),
                  by_place);
}

// Slots that touch, and so move as one: to the weighted mean of where each would have the first.
typedef struct {
    double sum, weight;
    int first;
} cluster;

// To straighten, a slot follows only those above it, and an arrow gives way to a box.
static cluster pull_on(const layout *l, const slot *s, int place, bool straighten)
{
    const double inertia = 1e-6, arrow_weight = straighten ? 0.01 : 1;
    cluster pull = {inertia * s->x, inertia, place};
    int boxes = l->picture->boxes.count;
    for (int i = 0; i < s->above.count + (straighten ? 0 : s->below.count); i++) {
        const slot *other =
            i < s->above.count ? s->above.items[i] : s->below.items[i - s->above.count];
        double weight = s->index < boxes && other->index < boxes ? 1 : arrow_weight;
        pull.sum += weight * other->x;
        pull.weight += weight;
    }
    // Without a pull to the middle, a long graph wanders sideways.
    if (!straighten)
        pull.sum *= 0.98;
    else if (s->above.count > 1 && fabs(pull.sum / pull.weight) > STRAY)
        pull.sum *= 0.8;
    return pull;
}

// Moves each slot of a layer as near to its neighbours as it can get without an overlap.
static void settle(const layout *l, const optp_list *slots, cluster *clusters, double *offsets,
                   bool straighten)
{
    int count = 0;
    double edge = 0;
    for (int i = 0; i < slots->count; i++) {
        const slot *s = slots->items[i];
        offsets[i] = edge + s->width / 2;
        edge += s->width;
        cluster next = pull_on(l, s, i, straighten);
        next.sum -= next.weight * offsets[i];
        for (;
             count && clusters[count - 1].sum / clusters[count - 1].weight > next.sum / next.weight;
             count--)
            next = (cluster){next.sum + clusters[count - 1].sum,
                             next.weight + clusters[count - 1].weight, clusters[count - 1].first};
        clusters[count++] = next;
    }
    for (int i = slots->count; i--;) {
        count -= i < clusters[count - 1].first;
        ((slot *)slots->items[i])->x =
            clusters[count - 1].sum / clusters[count - 1].weight + offsets[i];
    }
}

static void pack(const layout *l)
{
    cluster *clusters = OPTP_NEW(l->picture->arena, cluster, l->slots.count);
    double *offsets = OPTP_NEW(l->picture->arena, double, l->slots.count);
    for (int i = 0; i < l->slots.count; i++)
        ((slot *)l->slots.items[i])->x = 0;
    for (int sweep = 0; sweep <= SWEEPS; sweep++)
        for (int i = 0; i < l->layer_count; i++)
            settle(l, &l->layers[sweep % 2 ? l->layer_count - 1 - i : i].slots, clusters, offsets,
                   sweep == SWEEPS);

    double left = INFINITY;
    for (int i = 0; i < l->slots.count; i++) {
        const slot *s = l->slots.items[i];
        left = fmin(left, s->x - s->width / 2);
    }
    for (int i = 0; i < l->slots.count; i++) {
        slot *s = l->slots.items[i];
        s->x -= left;
        l->picture->width = fmax(l->picture->width, s->x + s->width / 2);
    }
}

// Arrows that lean far get more room.
static void stack_layers(const layout *l)
{
    enum { LEAN_PER_PIXEL = 12, MOST_EXTRA = 60 };
    for (int i = 0; i < l->layer_count; i++) {
        layer *row = &l->layers[i];
        double lean = 0;
        for (int k = 0; k < row->slots.count; k++) {
            const slot *s = row->slots.items[k];
            for (int j = 0; j < s->above.count; j++)
                lean = fmax(lean, fabs(s->x - ((const slot *)s->above.items[j])->x));
        }
        row->top =
            i ? l->picture->height + LAYER_GAP + round(fmin(lean / LEAN_PER_PIXEL, MOST_EXTRA)) : 0;
        l->picture->height = row->top + row->height;
    }
}

static void place_all(const layout *l, const int *layers)
{
    const picture *picture = l->picture;
    for (int i = 0; i < picture->boxes.count; i++) {
        box *b = picture->boxes.items[i];
        b->x = ((const slot *)l->slots.items[i])->x;
        b->y = l->layers[layers[i]].top;
    }
    for (int i = 0, next = picture->boxes.count; i < picture->arrows.count; i++) {
        arrow *a = picture->arrows.items[i];
        int first = layers[a->from->index];
        a->route_length = a->is_far ? 0 : layers[a->to->index] - first + 1;
        a->route = OPTP_NEW(picture->arena, passage, a->route_length);
        for (int k = 0; k < a->route_length; k++) {
            const layer *row = &l->layers[first + k];
            const slot *s = l->slots.items[!k                         ? a->from->index
                                           : k + 1 == a->route_length ? a->to->index
                                                                      : next++];
            a->route[k] = (passage){s->x, row->top, row->top + row->height};
        }
    }
}

void picture_lay_out(picture *picture, void (*measure)(box *box))
{
    if (!picture->boxes.count)
        return;
    const int *layers = assign_layers(picture);
    name_far_arrows(picture, layers);
    layout l = {picture, .layers = OPTP_NEW(picture->arena, layer, picture->boxes.count),
                .graph = {picture->context, picture->arena}};
    for (int i = 0; i < picture->boxes.count; i++) {
        box *b = picture->boxes.items[i];
        measure(b);
        add_slot(&l, layers[i], b->width + BOX_GAP);
        l.layers[layers[i]].height = fmax(l.layers[layers[i]].height, b->height);
        l.layer_count = layers[i] < l.layer_count ? l.layer_count : layers[i] + 1;
    }
    for (int i = 0; i < picture->arrows.count; i++)
        if (!((const arrow *)picture->arrows.items[i])->is_far)
            add_route(&l, picture->arrows.items[i]);
    order_layers(&l);
    pack(&l);
    stack_layers(&l);
    place_all(&l, layers);
}
