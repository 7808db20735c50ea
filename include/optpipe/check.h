// Running whole models on the built-in kernels, to see whether two of them agree.
#ifndef OPTPIPE_CHECK_H
#define OPTPIPE_CHECK_H

#include "optpipe/graph.h"

// Takes a tensor for each input of the main graph, NULL for one that is to have its default, and
// gives a tensor from `arena` for each output. Fails, naming the node, if one cannot be run.
OPTP_API bool optp_model_run(optp_model *model, optp_arena *arena, const optp_tensor *const *inputs,
                             const optp_tensor **outputs);

// A tensor from a file in NumPy's .npy format.
OPTP_API const optp_tensor *optp_tensor_load(optp_arena *arena, const char *path);

typedef struct {
    const char *name;
    const optp_tensor *tensor;
} optp_feed;

// Some inputs, and what a model made of them.
typedef struct optp_baseline optp_baseline;

// Runs the model on seeded inputs, at two sizes if it has dynamic dims. Inputs that are in `feeds`
// take those tensors. Dims that `narrower` fixes, if it is not NULL, have its lengths.
OPTP_API optp_baseline *optp_baseline_create(optp_model *model, const optp_model *narrower,
                                             const optp_feed *feeds, int feed_count);
OPTP_API void optp_baseline_free(optp_baseline *baseline);

// Runs another model on the same inputs, and logs the error of each output. Fails with
// OPTP_OUTPUTS_DIFFER unless integers are equal, and floats within `tolerance` of the largest; a
// negative one means 2e-4, or 1e-2 if either model computes in half precision.
OPTP_API bool optp_baseline_compare(const optp_baseline *baseline, optp_model *model,
                                    double tolerance);

#endif
