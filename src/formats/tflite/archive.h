// The zip of associated files that may follow a model. Its offsets count from the start of the
// file.
#ifndef FORMATS_TFLITE_ARCHIVE_H
#define FORMATS_TFLITE_ARCHIVE_H

#include "base/arena.h"
#include "optpipe/dtype.h"

// The zip that `file` ends in, from its first entry on; empty if there is none that is understood.
optp_text archive_find(optp_text file);

// A copy of such a zip, made to lie at `start` in a file.
optp_text archive_moved(optp_arena *arena, optp_text archive, uint64_t start);

#endif
