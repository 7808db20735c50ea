// Making symbols, and keeping the facts that are known about them. Every symbol is a length.
#ifndef GRAPH_DIM_H
#define GRAPH_DIM_H

#include "optpipe/graph.h"

// A symbol's level says where it has one value. Each region or call within the graph adds one.
enum {
    LEVEL_INPUT, // in a whole run, however the graph is rewritten
    LEVEL_GRAPH,
};

// The model's one symbol with this name, which is copied. In a declared type it stands for the name
// as written, placeholder or not; a declared dim may also be negative, or optp_dim_unknown.
optp_dim dim_named(optp_model *model, const char *name);

// The nameless symbol for the length of one axis of one value.
optp_dim dim_anonymous(optp_model *model, int value_id, int axis, int level);

// The highest level among its symbols.
int dim_level(optp_dim dim);

// Of two spellings of one number, whether `a` is the one to keep.
bool dim_is_simpler(optp_dim a, optp_dim b);

// Adds the symbols that it is made of to `symbols`, until there are `room`. Returns the new count.
int dim_collect_symbols(optp_dim dim, optp_dim *symbols, int count, int room);

// Whether `a` is proved to be `b` times an integer.
bool dim_is_multiple(optp_dim a, optp_dim b);

// Whether the two can only broadcast against each other by being equal.
bool dim_broadcast_needs_equal(optp_dim a, optp_dim b);

// Facts. Learning changes no dim that exists: it changes what can be proved, and what dim_resolved
// returns. What cannot be put to use is dropped. A false return means that it cannot be true.
bool dim_learn_equal(optp_dim a, optp_dim b);
bool dim_learn_at_most(optp_dim a, optp_dim b);

// The same number, without the symbols that facts express by others.
optp_dim dim_resolved(optp_dim dim);

// False if the equalities among the facts put some expression outside its bounds.
bool dim_facts_agree(const optp_model *model);

// Facts are counted, so that the later ones can be taken back.
int dim_fact_count(const optp_model *model);
void dim_keep_first_facts(optp_model *model, int count);

// The same for the same facts, in whatever order they were learned.
uint64_t dim_facts_hash(const optp_model *model);

// Takes back those that involve a symbol above LEVEL_INPUT.
void dim_keep_input_facts(optp_model *model);

#endif
