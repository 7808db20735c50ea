// A library for LD_PRELOAD that numbers the calls which change files, and makes one of them go
// wrong.
//
//   INTERRUPT_LOG    a file that gets the name of each such call
//   INTERRUPT_AT     the number of the call, from 0
//   INTERRUPT_WITH   an errno, or 0 to be killed
//   INTERRUPT_LASTS  if set, every later call fails too
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#pragma GCC visibility push(default)

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static long setting(const char *name)
{
    return getenv(name) ? strtol(getenv(name), NULL, 10) : -1;
}

// Sets errno if so.
static bool goes_wrong(const char *call)
{
    static atomic_long calls;
    long number = calls++, at = setting("INTERRUPT_AT");
    FILE *log = getenv("INTERRUPT_LOG") ? fopen(getenv("INTERRUPT_LOG"), "a") : NULL;
    if (log) {
        fprintf(log, "%s\n", call);
        fclose(log);
    }
    if (at < 0 || number < at || (number > at && !getenv("INTERRUPT_LASTS")))
        return false;
    errno = (int)setting("INTERRUPT_WITH");
    if (!errno)
        raise(SIGKILL);
    return true;
}

// Each write is cut in two, so that a file can also be left with half of it.
static size_t half(size_t size)
{
    return size > 4096 ? size / 2 : size;
}

#define INTERRUPT(type, name, parameters, arguments)                                               \
    type name parameters                                                                           \
    {                                                                                              \
        return goes_wrong(#name) ? -1 : REAL(name) arguments;                                      \
    }

INTERRUPT(ssize_t, write, (int file, const void *bytes, size_t size), (file, bytes, half(size)))
INTERRUPT(ssize_t, pwrite, (int file, const void *bytes, size_t size, off_t at),
          (file, bytes, half(size), at))
INTERRUPT(ssize_t, writev, (int file, const struct iovec *parts, int count), (file, parts, count))
INTERRUPT(ssize_t, sendfile, (int to, int from, off_t *at, size_t size), (to, from, at, half(size)))
INTERRUPT(ssize_t, copy_file_range,
          (int from, off64_t *from_at, int to, off64_t *to_at, size_t size, unsigned flags),
          (from, from_at, to, to_at, half(size), flags))
INTERRUPT(int, ftruncate, (int file, off_t size), (file, size))
INTERRUPT(int, fallocate, (int file, int mode, off_t at, off_t size), (file, mode, at, size))
INTERRUPT(int, fchmod, (int file, mode_t mode), (file, mode))
INTERRUPT(int, fsync, (int file), (file))
INTERRUPT(int, fdatasync, (int file), (file))
INTERRUPT(int, rename, (const char *from, const char *to), (from, to))
INTERRUPT(int, link, (const char *from, const char *to), (from, to))
INTERRUPT(int, unlink, (const char *path), (path))

int posix_fallocate(int file, off_t at, off_t size)
{
    return goes_wrong("posix_fallocate") ? errno : REAL(posix_fallocate)(file, at, size);
}

int open(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return (flags & O_ACCMODE) != O_RDONLY && goes_wrong("open") ? -1
                                                                 : REAL(open)(path, flags, mode);
}

// A network file system reports a failed write here.
int close(int file)
{
    bool was_written = (fcntl(file, F_GETFL) & O_ACCMODE) != O_RDONLY;
    int result = REAL(close)(file);
    return was_written && goes_wrong("close") ? -1 : result;
}
