// Finding a config by what a user calls it: the name of a built-in one, or a path.
#ifndef BASE_CONFIG_H
#define BASE_CONFIG_H

#include "base/context.h"
#include "optpipe/dtype.h"

// The text, in scratch memory; errors from here on name it. `builtins` holds texts, and `path`
// is set to NULL for one of those.
optp_text config_text(optp_context *context, const registry *builtins, const char *noun,
                      const char *name, const char **path);

#endif
