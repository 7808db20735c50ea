// Output that is put together before it is written: bytes of its own, and between them large runs
// that stay where they are.
#ifndef BASE_ROPE_H
#define BASE_ROPE_H

#include <string.h>

#include "base/file.h"
#include "optpipe/dtype.h"

// Bytes that are made only when they are needed.
typedef struct {
    void (*produce)(const void *user, size_t offset, size_t size, void *to);
    const void *user;
    size_t size;
    size_t piece_size; // how many are best made at a time
} byte_source;

typedef struct {
    size_t at; // how many of the rope's own bytes come before it
    optp_text run;
    const file_view *file;
    const byte_source *source; // in place of the run's bytes
} rope_loan;

// Start one as `{.arena = arena}`.
typedef struct rope {
    optp_arena *arena;
    char *own;
    size_t own_size, capacity;
    rope_loan *loans;
    int loan_count;
    uint64_t loaned_size;
} rope;

static inline uint64_t rope_size(const rope *self)
{
    return self->own_size + self->loaned_size;
}

void rope_make_room(rope *self, size_t size);

static inline void rope_add(rope *self, const void *bytes, size_t size)
{
    if (size == 0)
        return;
    if (size > self->capacity - self->own_size)
        rope_make_room(self, size);
    memcpy(self->own + self->own_size, bytes, size);
    self->own_size += size;
}

// The same for bytes that outlast the rope, which are not copied unless they are few. `file` is
// the one that they lie in, or NULL.
void rope_borrow(rope *self, const void *bytes, size_t size, const file_view *file);

// The same for bytes that are yet to be made.
void rope_promise(rope *self, const byte_source *source);

// Inserts bytes after the first `at` of its own, ahead of any run that was borrowed there.
void rope_insert(rope *self, size_t at, const void *bytes, size_t size);

// A stretch of a rope, ready to be shown. That allocates nothing, so it can be done on any thread.
typedef struct {
    const rope *rope;
    int first_loan, end_loan; // with the rope's own bytes before each, and at its end
    uint64_t offset;
    char *piece; // room for what a source makes at a time
} rope_part;

rope_part rope_whole(const rope *self);

// Ends a whole rope's part at the loan nearest its middle, and returns the rest.
rope_part rope_halve(rope_part *whole);

typedef void rope_visitor(void *user, optp_text piece);

// Shows it in order and in pieces, and releases the pages of files behind it.
void rope_visit(const rope_part *part, rope_visitor *visit, void *user);

// Writes it to a new file, or else to a device or a pipe. Returns 0, or an errno.
int rope_write(const rope *self, int descriptor, bool is_file);

// `to` has room for rope_size bytes. Cannot fail.
void rope_copy(const rope *self, void *to);

// All of it in one piece.
optp_text rope_flatten(optp_arena *arena, const rope *self);

#endif
