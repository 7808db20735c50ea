// The subgraphs that depend on constants alone, and what folding each would do to the file's size.
#ifndef PASSES_FOLD_SUBGRAPHS_H
#define PASSES_FOLD_SUBGRAPHS_H

#include "optpipe/pass.h"

enum { LARGEST_PASSING_RESULT = 64 << 20 }; // even if what reads it is small

// A node whose reads are all constants, or results of other candidates.
typedef struct candidate {
    optp_node *node;
    optp_list reads;
    double source_bytes; // of the weights that it comes from

    // Candidates that share a value form a subgraph, which one of them stands for.
    struct candidate *joined_to;
    optp_list members;
    double growth;
    bool keeps_large_weight;
} candidate;

typedef struct {
    optp_rewriter *rw;
    optp_arena *arena;
    double most_growth; // of any one fold
    optp_list candidates;
    candidate **by_node;   // NULL once a node has been ruled out
    int *inner_uses;       // by value: its uses by candidates
    double constant_bytes; // in the model's weights, and in the Constant nodes met so far
} constant_survey;

constant_survey find_constant_subgraphs(optp_rewriter *rw, optp_arena *arena, double weight_bytes,
                                        double most_growth);

// 0 where that shows only once the value is computed.
double expected_bytes(const optp_value *value);

// Whether something that stays reads it.
bool outlives_folding(const constant_survey *s, const optp_value *value);

// Keeps the node out of later surveys.
void note_failed_fold(const constant_survey *s, const optp_node *node);

#endif
