// Paths, and files as views of memory.
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"

// A page fault maps its neighbours too, but never beyond an aligned block of this size.
enum { FAULT_REACH = 2 << 20 };

typedef struct {
    file_view view;
    int descriptor;
} open_file;

static void close_file(void *argument)
{
    open_file *file = argument;
    if (file->descriptor >= 0)
        close(file->descriptor);
    if (file->view.mapped)
        munmap((void *)file->view.bytes, file->view.size);
}

OPTP_NORETURN static void fail_to_read(optp_arena *arena)
{
    fail(arena->context, OPTP_IO_ERROR, "cannot be read: %s", strerror(errno));
}

static void read_whole(optp_arena *arena, open_file *file)
{
    // One byte more than is expected lets the last read see the end.
    size_t capacity = (size_t)file->view.status.st_size + 1, size = 0;
    char *bytes = OPTP_NEW(arena, char, capacity);
    for (ssize_t got; (got = read(file->descriptor, bytes + size, capacity - size)) != 0;) {
        if (got < 0 && errno != EINTR)
            fail_to_read(arena);
        size += got < 0 ? 0 : (size_t)got;
        if (size == capacity) {
            capacity *= 2;
            char *larger = memcpy(OPTP_NEW(arena, char, capacity), bytes, size);
            arena_discard(arena, bytes);
            bytes = larger;
        }
    }
    file->view.bytes = bytes;
    file->view.size = size;
}

static void map_whole(optp_arena *arena, open_file *file)
{
    size_t size = (size_t)file->view.status.st_size;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file->descriptor, 0);
    if (bytes == MAP_FAILED)
        fail_to_read(arena);
    file->view.bytes = bytes;
    file->view.size = size;
    file->view.mapped = true;
}

const file_view *file_open(optp_arena *arena, const char *path, bool copy)
{
    open_file *file = OPTP_NEW(arena, open_file, 1);
    file->view.path = arena_string(arena, path, strlen(path));
    file->descriptor = -1;
    arena_defer(arena, close_file, file);

    file->descriptor = open(path, O_RDONLY | O_CLOEXEC);
    const struct stat *status = &file->view.status;
    if (file->descriptor < 0 || fstat(file->descriptor, &file->view.status) != 0)
        fail_to_read(arena);
    if (S_ISCHR(status->st_mode) || S_ISBLK(status->st_mode))
        fail(arena->context, OPTP_IO_ERROR, "cannot be read: it is a device");
    if (copy || !S_ISREG(status->st_mode) || status->st_size == 0)
        read_whole(arena, file);
    else
        map_whole(arena, file);
    close(file->descriptor);
    file->descriptor = -1;
    return &file->view;
}

void file_release(const file_view *file, const void *bytes, size_t size)
{
    if (!file || !file->mapped)
        return;
    uintptr_t base = (uintptr_t)file->bytes, first = (uintptr_t)bytes;
    if (first < base || first - base > file->size)
        return;
    uintptr_t block = first / FAULT_REACH * FAULT_REACH;
    size_t start = block > base ? block - base : 0;
    size_t end = (first + size + FAULT_REACH - 1) / FAULT_REACH * FAULT_REACH - base;
    madvise((void *)(file->bytes + start), (end < file->size ? end : file->size) - start,
            MADV_DONTNEED);
}

bool file_is_at(const file_view *file, const char *path)
{
    struct stat status;
    return file && file->path && stat(path, &status) == 0 && status.st_dev == file->status.st_dev &&
           status.st_ino == file->status.st_ino;
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_extension(const char *path)
{
    const char *dot = strrchr(path_name(path), '.');
    return dot ? dot + 1 : "";
}

const char *path_beside(optp_arena *arena, const char *path, const char *name)
{
    return optp_format(arena, "%.*s%s", (int)(path_name(path) - path), path, name);
}

const char *path_resolve(optp_arena *arena, const char *path)
{
    char resolved[PATH_MAX];
    return realpath(path, resolved) ? arena_string(arena, resolved, strlen(resolved)) : NULL;
}

const file_view *file_translated(optp_arena *arena, const file_view *file, const char *bytes,
                                 size_t size)
{
    return arena_copy(arena, &(file_view){file->path, bytes, size, .status = file->status},
                      sizeof *file);
}
