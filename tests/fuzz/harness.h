// What the fuzz targets share. Each is a file that defines LLVMFuzzerTestOneInput.
#ifndef FUZZ_HARNESS_H
#define FUZZ_HARNESS_H

#include <string.h>

#include "optpipe/optpipe.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// The context for the next input, with no error. Running out of its memory is a finding.
optp_context *fuzz_context(void);

// Reads a model, optimizes it with the default pipeline, writes it and reads that back.
void fuzz_model(const char *format, const uint8_t *data, size_t size);

// The same for sample.onnxtxt, with `first` ahead of the default pipeline. Frees `first`.
void fuzz_pipeline(optp_pipeline *first);

#endif
