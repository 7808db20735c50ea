// What a file says about a type beyond what the core models, still encoded.
#ifndef GRAPH_TYPE_NOTES_H
#define GRAPH_TYPE_NOTES_H

#include "optpipe/type.h"

// Notes may be carried over to any other type: a writer leaves out the parts that no longer fit.
typedef struct optp_type_notes {
    optp_text on_type;

    optp_type_kind kind; // that the notes below are about
    optp_text on_kind;
    optp_text on_shape;

    int rank;
    const optp_text *on_dims; // `rank` of them, or NULL
} type_notes;

#endif
