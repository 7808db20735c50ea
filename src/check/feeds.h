// Made-up inputs for a model.
#ifndef CHECK_FEEDS_H
#define CHECK_FEEDS_H

#include "graph/graph.h"
#include "optpipe/check.h"

// How many ways of choosing the lengths of dynamic dims there are to try.
enum { SIZE_PLAN_COUNT = 10 };

// A tensor for each input of the main graph, or NULL for one with a default; see
// optp_baseline_create. The model's types must have been inferred.
const optp_tensor **make_feeds(optp_model *model, optp_arena *arena, const optp_model *narrower,
                               const optp_feed *given, int given_count, int size_plan);

// Gives each symbol in the dim a length, or else the first that the facts allow.
int64_t choose_length(optp_model *model, optp_dim dim, int64_t length);

// Floats about as a normal distribution has them, and small integers. The seed is advanced.
optp_tensor *random_tensor(optp_arena *arena, optp_dtype dtype, int rank, const int64_t *dims,
                           uint64_t *seed);

// The input of the main graph with this name, or NULL.
optp_value *input_named(const optp_model *model, const char *name);

#endif
