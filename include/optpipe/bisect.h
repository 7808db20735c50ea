// Finding the one rewrite that changes what a model computes.
#ifndef OPTPIPE_BISECT_H
#define OPTPIPE_BISECT_H

#include "optpipe/graph.h"

// Whether the model is still right. An error in the context ends the search.
typedef bool optp_judge_fn(void *user, optp_model *model);

typedef struct {
    int64_t rewrite, rewrite_count; // counted from 1; `rewrite` is 0 if the result is right
    const char *pass, *rule;
    optp_list nodes; // those that it matched, each described as "Conv 'name'"

    // Just those nodes as they were before it, with random weights; NULL if they cannot be cut out.
    optp_model *reproducer;
} optp_culprit;

// Optimizes the file again and again, with the options of job.h, each time stopping after some
// number of rewrites. A NULL judge is the built-in check. The texts last as long as the context.
OPTP_API bool optp_bisect(optp_context *context, const char *path, const char *const *options,
                          optp_judge_fn *judge, void *user, optp_culprit *culprit);

#endif
