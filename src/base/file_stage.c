// Files that are written beside their destination and then renamed to it.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "base/rope.h"
#include "base/text.h"

struct staged_file {
    optp_context *context;
    const char *destination;
    const char *path; // where it is now; NULL if there is nothing to remove
    int descriptor;
    bool durable;
};

static void discard(void *argument)
{
    staged_file *file = argument;
    if (file->descriptor >= 0)
        close(file->descriptor);
    if (file->path)
        unlink(file->path);
}

OPTP_NORETURN static void fail_to_write(const staged_file *file, int cause)
{
    set_error_subject(file->context, file->destination);
    fail(file->context, OPTP_IO_ERROR, "cannot be written: %s", strerror(cause));
}

static void check(const staged_file *file, int result)
{
    if (result < 0)
        fail_to_write(file, errno);
}

// Not mkstemp, whose files ignore the umask and the folder's default permissions.
static void create_beside(optp_arena *arena, staged_file *file, mode_t mode)
{
    for (int attempt = 0; file->descriptor < 0; attempt++) {
        const char *name = optp_format(arena, ".optpipe-%ld-%d.tmp", (long)getpid(), attempt);
        const char *path = path_beside(arena, file->destination, name);
        file->descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (file->descriptor >= 0)
            file->path = path;
        else if (errno != EEXIST)
            fail_to_write(file, errno);
    }
}

// Finds a full disk before anything is written, and makes the writing faster.
static void reserve(const staged_file *file, uint64_t size)
{
    // Going past this limit would kill the host with SIGXFSZ.
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur)
        fail_to_write(file, EFBIG);
    int cause = posix_fallocate(file->descriptor, 0, (off_t)size);
    if (cause == ENOSPC || cause == EDQUOT || cause == EFBIG)
        fail_to_write(file, cause);
}

staged_file *file_stage(optp_arena *arena, const char *path, const rope *contents,
                        const char *permissions_of, bool durable)
{
    staged_file *file = OPTP_NEW(arena, staged_file, 1);
    *file = (staged_file){arena->context, path, .descriptor = -1, .durable = durable};
    arena_defer(arena, discard, file);

    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        file->descriptor = open(path, O_WRONLY | O_CLOEXEC);
        check(file, file->descriptor);
    } else {
        bool inherits = stat(permissions_of, &status) == 0 && S_ISREG(status.st_mode);
        create_beside(arena, file, inherits ? status.st_mode & 0777 : 0666);
        // This undoes the umask. Where it fails, the file is no more open than it should be.
        if (inherits)
            fchmod(file->descriptor, status.st_mode & 0777);
        reserve(file, rope_size(contents));
    }

    int cause = rope_write(contents, file->descriptor, file->path != NULL);
    if (cause)
        fail_to_write(file, cause);
    if (durable)
        check(file, fsync(file->descriptor));
    int closed = close(file->descriptor);
    file->descriptor = -1;
    check(file, closed);
    return file;
}

// Makes a rename last. Not every file system can.
static void sync_folder(const char *folder)
{
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor >= 0) {
        fsync(descriptor);
        close(descriptor);
    }
}

void file_place(staged_file *file)
{
    if (!file->path)
        return;
    const char *folder = path_beside(scratch(file->context), file->destination, ".");
    check(file, rename(file->path, file->destination));
    file->path = file->destination;
    if (file->durable)
        sync_folder(folder);
}

void file_keep(staged_file *file)
{
    file->path = NULL;
}
