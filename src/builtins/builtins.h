// The tables that the build generates from the source tree.
#ifndef BUILTINS_BUILTINS_H
#define BUILTINS_BUILTINS_H

#include "ops/ops.h"
#include "optpipe/pass.h"

typedef struct {
    const char *name;
    const char *text;
} builtin_file;

extern const behaviour_table *const builtin_families[];
extern const optp_pass_def *const builtin_passes[];
extern const builtin_file builtin_pipelines[], builtin_targets[];

#endif
