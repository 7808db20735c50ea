// The one door to igraph. It keeps global state and aborts on errors, so each question is asked
// behind a lock and with a handler. Nothing here may leave by longjmp while the lock is held.
#include "digraph.h"

#include <igraph.h>
#include <pthread.h>

typedef struct {
    int vertex, steps;
    direction way;
    const int *layers;
    void *answer;
} question;

typedef igraph_error_t answer_fn(const igraph_t *graph, const question *asked);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void digraph_connect(digraph *graph, int from, int to)
{
    optp_list_add(graph->arena, &graph->ends, (void *)(intptr_t)from);
    optp_list_add(graph->arena, &graph->ends, (void *)(intptr_t)to);
}

static void *ask(const digraph *graph, answer_fn *answer, question asked, size_t item_size)
{
    asked.answer = optp_allocate(graph->arena, (size_t)graph->vertex_count + 1, item_size);
    igraph_integer_t *ends = OPTP_NEW(graph->arena, igraph_integer_t, graph->ends.count + 1);
    for (int i = 0; i < graph->ends.count; i++)
        ends[i] = (intptr_t)graph->ends.items[i];

    pthread_mutex_lock(&lock);
    igraph_error_handler_t *on_error = igraph_set_error_handler(igraph_error_handler_ignore);
    igraph_warning_handler_t *on_warning =
        igraph_set_warning_handler(igraph_warning_handler_ignore);
    igraph_t built;
    igraph_vector_int_t view;
    igraph_error_t error =
        igraph_create(&built, igraph_vector_int_view(&view, ends, graph->ends.count),
                      graph->vertex_count, IGRAPH_DIRECTED);
    if (!error) {
        error = answer(&built, &asked);
        igraph_destroy(&built);
    }
    igraph_set_warning_handler(on_warning);
    igraph_set_error_handler(on_error);
    pthread_mutex_unlock(&lock);

    if (error)
        optp_set_error(graph->context, error == IGRAPH_ENOMEM ? OPTP_OUT_OF_MEMORY : OPTP_BAD_MODEL,
                       "igraph failed: %s", igraph_strerror(error));
    return asked.answer;
}

static igraph_error_t find_reach(const igraph_t *graph, const question *asked)
{
    igraph_vector_int_list_t found;
    IGRAPH_CHECK(igraph_vector_int_list_init(&found, 0));
    igraph_error_t error =
        igraph_neighborhood(graph, &found, igraph_vss_1(asked->vertex), asked->steps,
                            asked->way == UPSTREAM ? IGRAPH_IN : IGRAPH_OUT, 0);
    const igraph_vector_int_t *near = error ? NULL : igraph_vector_int_list_get_ptr(&found, 0);
    for (igraph_integer_t i = 0; near && i < igraph_vector_int_size(near); i++)
        ((bool *)asked->answer)[VECTOR(*near)[i]] = true;
    igraph_vector_int_list_destroy(&found);
    return error;
}

bool *digraph_reach(const digraph *graph, int start, direction way, int steps)
{
    return ask(graph, find_reach, (question){start, steps, way}, sizeof(bool));
}

static igraph_error_t find_dominators(const igraph_t *graph, const question *asked)
{
    igraph_vector_int_t found;
    IGRAPH_CHECK(igraph_vector_int_init(&found, 0));
    igraph_error_t error =
        igraph_dominator_tree(graph, asked->vertex, &found, NULL, NULL, IGRAPH_OUT);
    for (igraph_integer_t i = 0; !error && i < igraph_vcount(graph); i++)
        ((int *)asked->answer)[i] = (int)VECTOR(found)[i];
    igraph_vector_int_destroy(&found);
    return error;
}

int *digraph_dominators(const digraph *graph, int root)
{
    return ask(graph, find_dominators, (question){root}, sizeof(int));
}

static igraph_error_t lay_out(const igraph_t *graph, const igraph_vector_int_t *layers,
                              double *places)
{
    enum { ROUNDS = 16 };
    igraph_matrix_t found;
    IGRAPH_CHECK(igraph_matrix_init(&found, 0, 0));
    igraph_error_t error =
        igraph_layout_sugiyama(graph, &found, NULL, NULL, layers, 1, 1, ROUNDS, NULL);
    for (igraph_integer_t i = 0; !error && i < igraph_vcount(graph); i++)
        places[i] = MATRIX(found, i, 0);
    igraph_matrix_destroy(&found);
    return error;
}

static igraph_error_t find_arrangement(const igraph_t *graph, const question *asked)
{
    igraph_vector_int_t layers;
    IGRAPH_CHECK(igraph_vector_int_init(&layers, igraph_vcount(graph)));
    for (igraph_integer_t i = 0; i < igraph_vcount(graph); i++)
        VECTOR(layers)[i] = asked->layers[i];
    igraph_error_t error = lay_out(graph, &layers, asked->answer);
    igraph_vector_int_destroy(&layers);
    return error;
}

double *digraph_arrange(const digraph *graph, const int *layers)
{
    return ask(graph, find_arrangement, (question){.layers = layers}, sizeof(double));
}
