// Files as views of memory, and files that appear whole or not at all.
#ifndef BASE_FILE_H
#define BASE_FILE_H

#include <sys/stat.h>

#include "base/arena.h"

// The contents of a file, or of a host's buffer.
typedef struct file_view {
    const char *path; // NULL for a buffer
    const char *bytes;
    size_t size;
    bool mapped;
    struct stat status;
} file_view;

struct rope;

// Maps the file for as long as the arena lives. With `copy`, or for a pipe, it is read instead.
const file_view *file_open(optp_arena *arena, const char *path, bool copy);

// Other contents that stand for the file, under its path.
const file_view *file_translated(optp_arena *arena, const file_view *file, const char *bytes,
                                 size_t size);

// Lets the pages of this range leave memory; they come back if they are read again. Does nothing
// unless the range lies in `file`, and that is mapped. `file` may be NULL.
void file_release(const file_view *file, const void *bytes, size_t size);

// Whether `path`, with links followed, is the file that was opened.
bool file_is_at(const file_view *file, const char *path);

// The last part of a path, and what follows its last dot, or "".
const char *path_name(const char *path);
const char *path_extension(const char *path);

// The path of `name` in the folder that holds `path`.
const char *path_beside(optp_arena *arena, const char *path, const char *name);

// The absolute path without links, or NULL with errno set.
const char *path_resolve(optp_arena *arena, const char *path);

// A file that has been written beside its destination. Until file_keep, it is removed when its
// arena is cleared.
typedef struct staged_file staged_file;

// It gets the permissions of the file at `permissions_of`, if any. With `durable`, it is synced
// to the disk. A device or a pipe is written to directly.
staged_file *file_stage(optp_arena *arena, const char *path, const struct rope *contents,
                        const char *permissions_of, bool durable);

// Renames it to its destination.
void file_place(staged_file *file);
void file_keep(staged_file *file);

#endif
