// Changing what a model takes. A pipeline keeps the interface as it finds it, so fixing a length or
// a weight here first lets it do more.
#ifndef OPTPIPE_INPUTS_H
#define OPTPIPE_INPUTS_H

#include "optpipe/graph.h"

// Each dim is a number, a name from optp_model_dim, or optp_dim_unknown to keep what the model has.
// Fails on a wrong rank, and on a number where the model has another. Shapes that the file declares
// for inner values are dropped.
OPTP_API bool optp_set_input_shape(optp_model *model, const char *input_name, int rank,
                                   const optp_dim *dims);

// Fixes the dim with this name in every input and output. Fails if no input has it.
OPTP_API bool optp_set_named_dim(optp_model *model, const char *dim_name, int64_t length);

// How many inputs have a default and are read. They are no constants: a caller may override them.
OPTP_API int optp_model_overridable_count(const optp_model *model);

// Makes each input that has a default a plain weight.
OPTP_API bool optp_freeze_weights(optp_model *model);

// Makes the main graph compute just the values with these names, from just those. Either list may
// be empty, to keep the outputs, or the inputs that are still read. An incomplete cut fails, naming
// the value that is missing; the model is then of no further use.
OPTP_API bool optp_model_cut(optp_model *model, const optp_list *input_names,
                             const optp_list *output_names);

#endif
