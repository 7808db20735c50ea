// Running a whole model.
#ifndef CHECK_RUN_H
#define CHECK_RUN_H

#include "graph/graph.h"
#include "optpipe/check.h"

// As optp_model_run, but returns why it could not, in scratch memory, or else NULL.
const char *model_try_run(optp_model *model, optp_arena *arena, const optp_tensor *const *inputs,
                          const optp_tensor **outputs);

// Makes the baseline go with `owner`, instead of with its context.
void baseline_hand_over(optp_baseline *baseline, optp_arena *owner);

// The bytes that a run may hold at once: half of what the machine, or the process, can have.
double memory_for_running(void);

// Why no input could make the model run, or NULL.
const char *model_unrunnable(optp_model *model);

#endif
