// The inside of a job.
#ifndef JOB_JOB_H
#define JOB_JOB_H

#include "job/options.h"
#include "optpipe/optpipe.h"

struct optp_job {
    optp_context *context;
    optp_arena *arena;
    job_options options;
    optp_save_options saving;
    double tolerance;

    // These are freed with it.
    optp_pipeline *pipeline;
    optp_target *target;
    optp_model *own_model;
    optp_baseline *baseline;
};

// It is freed when the innermost public call ends, unless it has been given a longer life.
optp_job *job_create(optp_context *context, const char *const *options);

// The steps of optp_job_run.
void job_change_interface(const optp_job *job, optp_model *model);
void job_record_baseline(optp_job *job, optp_model *model, const optp_model *narrower);
void job_rewrite(const optp_job *job, optp_model *model);
bool job_compare(const optp_job *job, optp_model *model);

#endif
