// Questions about paths, and writing a plain file.
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "cli.h"

bool is_same_file(const char *a, const char *b)
{
    struct stat left, right;
    return strcmp(a, b) == 0 || (stat(a, &left) == 0 && stat(b, &right) == 0 &&
                                 left.st_dev == right.st_dev && left.st_ino == right.st_ino);
}

const char *extension_of(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot && !strchr(dot, '/') ? dot : "";
}

bool write_file(optp_context *context, const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "wb");
    bool written = file && fwrite(bytes, 1, size, file) == size;
    if ((file && fclose(file)) || !written)
        optp_set_error(context, OPTP_IO_ERROR, "%s: %s", path, strerror(errno));
    return !optp_error(context);
}
