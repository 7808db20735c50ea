// Loading liboptpipe-analysis on demand: igraph's many libraries would slow every other command.
#include <dlfcn.h>

#include "cli.h"

void *analysis_function(optp_context *context, const char *name)
{
#ifdef ANALYSIS_LIBRARY
    void *library = dlopen(ANALYSIS_LIBRARY, RTLD_LAZY);
    void *function = library ? dlsym(library, name) : NULL;
    if (!function)
        refuse(context, OPTP_IO_ERROR, "%s", dlerror());
    return function;
#else
    (void)name;
    refuse(context, OPTP_BAD_CONFIG,
           "this needs igraph, and optpipe was built without it; build with -DOPTPIPE_ANALYSIS=ON");
#endif
}
