// Constraints on a version, such as ">=9, !=14".
#ifndef PIPELINE_CONSTRAINT_H
#define PIPELINE_CONSTRAINT_H

#include "base/arena.h"

typedef struct {
    struct comparison *comparisons;
    int count;
} constraint;

// False if the text is not comparisons joined by commas.
bool constraint_parse(optp_arena *arena, const char *text, constraint *parsed);
constraint constraint_between(optp_arena *arena, long first, long last);
bool constraint_allows(const constraint *constraint, int version);
const char *constraint_text(optp_arena *arena, const constraint *constraint);

#endif
