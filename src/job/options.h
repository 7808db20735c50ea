// A job's options, read from their text.
#ifndef JOB_OPTIONS_H
#define JOB_OPTIONS_H

#include "base/error.h"
#include "optpipe/graph.h"

// A list gathers the values of an option that is given again. Of the others, the last counts.
typedef struct {
    const char *pipeline, *target, *format, *external_data, *opset, *assume_opset, *stop_after;
    const char *dtype, *tolerance;
    optp_list cut_inputs, cut_outputs, feeds;
    optp_list plugins, passes, skipped, explained, input_shapes, dims;
    bool check, freeze_weights, verify_each;
} job_options;

job_options options_read(optp_arena *arena, const char *const *texts);

// A whole number from 0 to INT32_MAX.
int option_number(optp_context *context, const char *option, const char *text);

// The items of lists such as "a,b", each without the spaces around it; in scratch memory.
optp_list split_at_commas(optp_context *context, const optp_list *lists);

// Carries out input-shape, dim and freeze-weights.
void change_inputs(optp_model *model, const job_options *options);

#endif
