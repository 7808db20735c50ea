// A built-in config wins over a file of the same name, so that a stray file changes nothing.
#include "base/config.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

optp_text config_text(optp_context *context, const registry *builtins, const char *noun,
                      const char *name, const char **path)
{
    const char *builtin = registry_find(builtins, name);
    *path = builtin ? NULL : name;
    if (builtin) {
        set_error_subject(context, name);
        return (optp_text){builtin, strlen(builtin)};
    }
    struct stat status;
    int cause = stat(name, &status) || access(name, R_OK) ? errno
                : S_ISDIR(status.st_mode)                 ? EISDIR
                                                          : 0;
    if (cause)
        fail(context, OPTP_BAD_CONFIG, "cannot read the %s '%s': %s%s", noun, name, strerror(cause),
             strchr(path_name(name), '.') ? ""
                                          : registry_suggest(context, builtins, path_name(name)));
    const file_view *file = file_open(scratch(context), name, true);
    set_error_subject(context, name);
    return (optp_text){file->size ? file->bytes : "", file->size};
}
